"""A pair's stacked bar with its key, and the path of the search for partners."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from qtpy.QtWidgets import QFrame, QHBoxLayout, QWidget

from ....info import Decomposition
from ..influence.drawing import dots, label, zero_line
from ..parts import Answer, column
from ..plot import BLUE, GREEN, GREY, ORANGE, PINK, Plot

# The parts' colours are those of the partners' rings in the viewer.
COLOURS = {"parts": (BLUE, ORANGE, GREEN), "modes": (BLUE, GREY, PINK)}
MOST_DOTS = 60


def heading(text: str = "") -> Answer:
    title = Answer(text)
    title.setStyleSheet("font-weight: bold; padding-top: 6px;")
    return title


class SplitBar(QWidget):
    """A sentence, one stacked bar, and a line for each of its three segments."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.title, self.sentence = heading(), Answer()
        self._bar = QWidget()
        self._bar.setFixedHeight(18)
        self._segments = QHBoxLayout(self._bar)
        self._segments.setContentsMargins(0, 0, 0, 0)
        self._segments.setSpacing(0)
        self.keys = [Answer() for _ in COLOURS[kind]]
        for key, colour in zip(self.keys, COLOURS[kind], strict=True):
            segment = QFrame()
            segment.setStyleSheet(f"background: {colour};")
            self._segments.addWidget(segment)
            key.setStyleSheet(f"border-left: 8px solid {colour}; padding-left: 3px;")
        column(self, self.title, self.sentence, self._bar, *self.keys)
        self.hide()

    def describe(self, title: str, split: Any) -> None:
        """Show a pair's result, or a reason why there is none. Chance gets no bar."""
        self.title.setText(title)
        self.sentence.setText(str(split))
        real = getattr(split, "significant", False)
        for part in (self._bar, *self.keys):
            part.setVisible(real)
        for index, bar in enumerate(split.bars.itertuples() if real else ()):
            self._segments.setStretch(index, max(0, round(1000 * bar.share)))
            self.keys[index].setText(
                f"{bar.label}: {bar.share:.0%}, {bar.bits:.3f} bit. {bar.meaning}"
            )
        self.show()


class SearchPlot(Plot):
    """TE as partners are allowed for one by one. A step that chance could give ends the search."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(viewer, height=190)

    def draw(self, found: Decomposition) -> None:
        paths = {
            "redundant": (found.redundant_path, ORANGE, -1),
            "synergistic": (found.synergistic_path, GREEN, 1),
        }
        if not any(path for path, _, _ in paths.values()):
            return
        self.start("redundant  ←  allowing for  →  synergy", "TE (bit)")
        zero_line(self)
        ticks = [(0, "nobody")]
        for path, colour, side in paths.values():
            before = found.pairwise
            for number, step in enumerate(path, 1):
                x, chance = side * number, step.surrogates[:MOST_DOTS]
                dots(self, x + np.linspace(-0.15, 0.15, len(chance)), chance)
                ends = [x - side, x], [before, step.te]
                self.line(*ends, colour=colour, dashed=not step.accepted, dots=True)
                if not step.accepted:
                    label(self, x, step.te, "✕", colour=colour)
                ticks.append((x, f"+{step.added}"))
                before = step.te
        self.getAxis("bottom").setTicks([ticks])
        places = [x for x, _ in ticks]
        self.setXRange(min(places) - 0.5, max(places) + 0.5, padding=0)
