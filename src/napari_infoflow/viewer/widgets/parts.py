"""The pieces that pages are made of: rows, folds, answers and messages."""

import html
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from magicgui.widgets import Widget
from qtpy.QtCore import Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

W = TypeVar("W", bound=QWidget | Widget)
LABEL_WIDTH, SPACING = 132, 4
PROBLEM_STYLE = "border-left: 3px solid #e69f00; padding-left: 4px;"


class Answer(QLabel):
    """Sentences that wrap and can be copied. They are never read as HTML. Hidden while empty."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrap(True)
        self.setMinimumWidth(1)  # a long path must not widen the dock
        super().setText(text)
        if not text:
            self.hide()

    def setText(self, text: str | None) -> None:
        super().setText(text)
        self.setVisible(bool(text))


class Message(Answer):
    """What came of an action. It moves to the control that caused it."""

    def say(self, text: str) -> None:
        self.setStyleSheet("")
        self.setText(text)

    def complain(self, text: str) -> None:
        self.setStyleSheet(PROBLEM_STYLE)
        self.setText(text)

    def clear_text(self) -> None:
        self.setText("")

    def move_below(self, control: QWidget) -> None:
        """Take the row after the control's."""
        row: Any = control
        while not isinstance(panel := row.parentWidget(), Panel):
            row = panel
        self.setParent(None)
        panel.insert_after(row, self)
        self.setVisible(bool(self.text()))


def heading(text: str = "") -> Answer:
    title = Answer(text)
    title.setStyleSheet("font-weight: bold; padding-top: 6px;")
    return title


class Panel(QWidget):
    """Qt or magicgui widgets one below the other, with labels as wide as on every other page."""

    def __init__(self) -> None:
        super().__init__()
        self._layout = _tight(QVBoxLayout(self))
        self._captions: dict[QWidget, QWidget] = {}

    def add(self, widget: W, label: str = "", tooltip: str = "") -> W:
        """Append a widget and return it. Without a label it takes the whole width."""
        native = _native(widget)
        if tooltip:
            set_tooltip(native, tooltip)
        if not label:
            self._layout.addWidget(native)
            return widget
        caption = self._captions[native] = Answer(label)
        caption.setFixedWidth(LABEL_WIDTH)
        set_tooltip(caption, tooltip)
        native.setAccessibleName(label)
        native.setMinimumWidth(60)
        row = _tight(QHBoxLayout())
        self._layout.addLayout(row)
        row.addWidget(caption)
        row.addWidget(native, stretch=1)
        return widget

    def put_first(self, widget: QWidget) -> None:
        self._layout.insertWidget(0, widget)

    def insert_after(self, row: QWidget, widget: QWidget) -> None:
        items: Any = map(self._layout.itemAt, range(self._layout.count()))
        for index, item in enumerate(list(items)):
            if item.widget() is row or (item.layout() and item.layout().indexOf(row) >= 0):
                self._layout.insertWidget(index + 1, widget)

    def show_row(self, widget: QWidget | Widget, visible: bool) -> None:
        native = _native(widget)
        for part in (native, self._captions.get(native, native)):
            part.setVisible(visible)


class Fold(QCollapsible):
    """Rows that are folded away under a title."""

    def __init__(self, title: str) -> None:
        super().__init__(expandedIcon=QIcon(), collapsedIcon=QIcon())  # icons ignore the theme
        self._title = title
        self.rows = Panel()
        self.add = self.rows.add
        rule = QFrame()
        rule.setFixedHeight(1)
        rule.setStyleSheet("background: gray;")
        # Not through addWidget, which would cap the height at every resize.
        self.content().layout().addWidget(column(QWidget(), self.rows, rule))  # type: ignore[union-attr]
        self.setDuration(0)
        self.toggleButton().setStyleSheet("text-align: left; background: none; padding: 2px;")
        for part in (self, self.content()):
            # superqt's own policy and alignment ignore the height of wrapped text.
            part.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
            if layout := part.layout():
                layout.setContentsMargins(0, 0, 0, 0)
                layout.setSpacing(0)
                layout.setAlignment(Qt.AlignmentFlag(0))
        self.toggled.connect(self._turn)
        self._turn(False)

    def expand(self, animate: bool = False) -> None:
        super().expand(animate)
        self.content().setMaximumHeight(2**24 - 1)  # answers and plots may appear later

    def _turn(self, expanded: bool) -> None:
        self.setText(f"{'▾' if expanded else '▸'} {self._title}")


class Answers(Panel):
    """A line for each question, and the whole of each answer in a fold below."""

    def __init__(self) -> None:
        super().__init__()
        self.lines = self.add(Answer())
        self.lines.setTextFormat(Qt.TextFormat.RichText)
        self.fold = self.add(Fold("In full"))
        self._whole = self.fold.add(Answer())
        self.present({})

    def present(self, answers: Mapping[str, str | None], *notes: str) -> None:
        """`answers` are by question, and may be missing. `notes` go only into the fold."""
        given = {question: text for question, text in answers.items() if text}
        lines = (
            f'<p style="margin: 3px 0"><b>{html.escape(question)}</b> {html.escape(gist(text))}</p>'
            for question, text in given.items()
        )
        self.lines.setText("".join(lines))
        self._whole.setText("\n\n".join(filter(None, [*given.values(), *notes])))
        self.fold.setVisible(any(notes) or any(gist(text) != text for text in given.values()))
        self.setVisible(bool(given))

    def text(self) -> str:
        return self._whole.text()


def gist(answer: str) -> str:
    """All that comes before the method, or else the first sentence. An interval stays in it."""
    ends = r" Measured on " if " Measured on " in answer else r"(?<=\.)\s+(?=[A-Z\d“])"
    first = re.split(ends, answer, maxsplit=1)[0]
    first = re.sub(r" \((95% interval[^;)]*)[^)]*\)", r" (\1)", first)
    return re.sub(r" \([^)]*\blag \d[^)]*\)", "", first)


def column(parent: QWidget, *widgets: QWidget | Widget) -> QWidget:
    """Stack widgets in `parent`, with no margin."""
    layout = _tight(QVBoxLayout(parent))
    for widget in widgets:
        layout.addWidget(_native(widget))
    return parent


def side_by_side(*widgets: QWidget | Widget) -> QWidget:
    row = QWidget()
    layout = _tight(QHBoxLayout(row))
    for widget in widgets:
        layout.addWidget(_native(widget))
    return row


def set_tooltip(widget: QWidget, text: str) -> None:
    """A tooltip that wraps, and whose text stays text."""
    widget.setToolTip(f"<p>{html.escape(text)}</p>" if text else "")


def _native(widget: QWidget | Widget) -> QWidget:
    return widget.native if isinstance(widget, Widget) else widget


def _tight(layout: QBoxLayout) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
    return layout
