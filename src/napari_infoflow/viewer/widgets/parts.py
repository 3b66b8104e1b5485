"""Small pieces that every dock is laid out from."""

import html
from typing import TypeVar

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

W = TypeVar("W", bound=QWidget)
LABEL_WIDTH = 132
SPACING = 4


def column(parent: W, *widgets: QWidget) -> W:
    """Stack widgets in `parent`, with no margin."""
    layout = _tight(QVBoxLayout(parent))
    for widget in widgets:
        layout.addWidget(widget)
    return parent


def side_by_side(*widgets: QWidget) -> QWidget:
    row = QWidget()
    layout = _tight(QHBoxLayout(row))
    for widget in widgets:
        layout.addWidget(widget)
    return row


def set_tooltip(widget: QWidget, text: str) -> None:
    """A tooltip that wraps, and whose text stays text."""
    widget.setToolTip(f"<p>{html.escape(text)}</p>" if text else "")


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


class Rows(QWidget):
    """Widgets one below the other, with their labels in a column that all docks share."""

    def __init__(self) -> None:
        super().__init__()
        self._layout = _tight(QVBoxLayout(self))
        self._captions: dict[QWidget, QWidget] = {}

    def add(self, widget: W, label: str = "", tooltip: str = "") -> W:
        """Append a widget and return it. Without a label it takes the whole width."""
        if tooltip:
            set_tooltip(widget, tooltip)
        if not label:
            self._layout.addWidget(widget)
            return widget
        caption = self._captions[widget] = Answer(label)
        caption.setFixedWidth(LABEL_WIDTH)
        set_tooltip(caption, tooltip)
        widget.setAccessibleName(label)
        widget.setMinimumWidth(60)
        row = _tight(QHBoxLayout())
        self._layout.addLayout(row)
        row.addWidget(caption)
        row.addWidget(widget, stretch=1)
        return widget

    def show_row(self, widget: QWidget, visible: bool) -> None:
        for part in (widget, self._captions.get(widget, widget)):
            part.setVisible(visible)


class Fold(QCollapsible):
    """Rows that are folded away under a title."""

    def __init__(self, title: str) -> None:
        super().__init__(expandedIcon=QIcon(), collapsedIcon=QIcon())  # icons ignore the theme
        self._title = title
        self.rows = Rows()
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


def _tight(layout: QBoxLayout) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
    return layout
