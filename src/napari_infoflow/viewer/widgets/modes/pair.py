"""One source and one target, chosen by clicking, and what passes between them."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QLineEdit

from ....core.errors import InputError
from ....core.words import count
from ....influence import AGENT_NOUNS, PairDecomposition, PairModes, decompose_pair, pair_modes
from ....settings.modes import DecompositionSettings
from ...layers.result import ShownResult
from ...layers.showing import show_layer
from ...layers.stage import roles_layer
from ..form import SettingsForm
from ..influence.base import AnalysisDock
from ..influence.request import agents_of
from ..parts import Answer, Rows, side_by_side
from .plots import SearchPlot, SplitBar, heading

DRAG = 4  # screen pixels, past which a press moves the view instead of picking
ENDS = ("source", "target")


class PairPanel(Rows):
    def __init__(self, dock: AnalysisDock) -> None:
        super().__init__()
        self._dock = dock
        self._picked: list[Hashable] = []
        self.decomposition: PairDecomposition | None = None
        self.add(heading("One pair"))
        self.source = self.add(QLineEdit(), "From (source)", "A track, region or label number.")
        self.target = self.add(QLineEdit(), "To (target)", "A track, region or label number.")
        self.form = self.add(SettingsForm(DecompositionSettings, more="Search settings"))
        self.pick_button = dock.button(
            "Click a pair", "Click the source in the viewer, and then the target.", self._toggle
        )
        self.explain_button = dock.button(
            "Explain pair", "Split what passes from the source to the target.", self.explain
        )
        self.add(side_by_side(self.pick_button, self.explain_button))
        self.parts, self.modes = self.add(SplitBar("parts")), SplitBar("modes")
        self.details = self.add(Answer())
        self.path = self.add(SearchPlot(dock.viewer))
        self.add(self.modes)
        dock.closed.connect(self._stop_picking)

    @property
    def picking(self) -> bool:
        return self._click in self._dock.viewer.mouse_drag_callbacks

    def clear(self) -> None:
        self._stop_picking()
        self.decomposition = None
        for part in (self.parts, self.details, self.path, self.modes):
            part.hide()

    def explain(self) -> None:
        names, settings = [self.source.text().strip(), self.target.text().strip()], self.form.get()
        if not all(names):
            raise InputError("Click a pair in the viewer, or type both numbers.")

        def split(analysis: ShownResult) -> None:
            work, done = partial(_split, analysis, names, settings), partial(self._show, analysis)
            self._dock.run(work, done, inputs=[self._dock.choice.picker.get()])

        self.clear()
        self._dock.analyse(split, reuse=True)

    def pick(self, world: Any) -> None:
        """Take the agent at this position in the viewer as the source, or then as the target."""
        if (analysis := self._dock.analysis) is None:
            return
        noun = AGENT_NOUNS[analysis.stage.kind]
        if (agent := analysis.stage.agent_at(self._dock.viewer, world)) is None:
            raise InputError(
                f"There is no {noun} there. Click the {ENDS[len(self._picked)]} again."
            )
        (self.source, self.target)[len(self._picked)].setText(str(agent))
        self._picked.append(agent)
        self._mark(analysis, list(zip(self._picked, ENDS, strict=False)))
        if len(self._picked) < len(ENDS):
            self._dock.say(f"Now click the target {noun}.")
        else:
            self.explain()

    def _toggle(self) -> None:
        if self.picking:
            self._stop_picking()
        else:
            self._dock.analyse(self._start_picking, reuse=True)

    def _start_picking(self, analysis: ShownResult) -> None:
        self.clear()
        viewer = self._dock.viewer
        if viewer.layers.selection.active is not None:
            viewer.layers.selection.active.mode = "pan_zoom"  # or the click would paint
        viewer.mouse_drag_callbacks.append(self._click)
        self.pick_button.setText("Stop picking")
        self._dock.say(f"Click the source {AGENT_NOUNS[analysis.stage.kind]} in the viewer.")

    def _stop_picking(self) -> None:
        if self.picking:
            self._dock.viewer.mouse_drag_callbacks.remove(self._click)
        self._picked.clear()
        self.pick_button.setText("Click a pair")

    def _click(self, _: Any, event: Any) -> Iterator[None]:
        world, start = event.position, np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        if self.picking and np.abs(np.array(event.pos) - start).max() <= DRAG:
            self._dock.attempt(partial(self.pick, world))

    def _mark(self, analysis: ShownResult, roles: list[tuple[Hashable, str]]) -> None:
        rings = roles_layer(analysis.stage, roles, name=f"{analysis.name} pair")
        show_layer(self._dock.viewer, analysis.own(rings), select=False).visible = True

    def _show(
        self, analysis: ShownResult, found: tuple[PairDecomposition, PairModes | str]
    ) -> None:
        if analysis is not self._dock.analysis:
            return
        self.decomposition, modes = parts, _ = found
        self.parts.describe("With the other neighbours", parts)
        self.modes.describe("With the target's own past", modes)
        roles = list(parts.positions["role"].items())
        self._mark(analysis, roles if parts.significant else roles[: len(ENDS)])
        if parts.significant:
            self.details.setText(_details(parts))
            self.path.draw(parts)
        self._dock.reveal(self.parts)


def _details(parts: PairDecomposition) -> str:
    if not parts.candidates:
        return "There is no third neighbour that could relay it."
    return (
        f"The many-body share is {parts.many_body_share:.0%}, with "
        f"{count(len(parts.candidates), 'neighbour')} searched. Below, they are allowed for one by "
        "one. Grey dots are chance, and a dashed step did not beat it."
    )


def _split(
    analysis: ShownResult, names: list[str], settings: DecompositionSettings
) -> tuple[PairDecomposition, PairModes | str]:
    """The decomposition, and the modes or the reason why there are none."""
    agents = agents_of(analysis)
    pair = [_agent_named(analysis, name) for name in names]
    reach = None if analysis.stage.kind == "labels" else analysis.reach
    # The discrete estimator has its own number of bins, so it prepares its own agents.
    data, options = (
        (analysis.data, analysis.options) if settings.estimator == "discrete" else (agents, {})
    )
    parts = decompose_pair(data, pair[0], pair[1], reach, **settings.model_dump(), **options)
    try:
        return parts, pair_modes(agents, pair[0], pair[1])
    except InputError as error:
        return parts, str(error)


def _agent_named(analysis: ShownResult, name: str) -> Hashable:
    ids = analysis.stage.agents.index
    typed: Any = name
    if ids.dtype.kind in "iuf" and name.removeprefix("-").replace(".", "", 1).isdecimal():
        typed = float(name) if "." in name else int(name)
    if typed not in ids:
        raise InputError(f"There is no {AGENT_NOUNS[analysis.stage.kind]} {name} in this data.")
    return ids[[ids.get_loc(typed)]].item()
