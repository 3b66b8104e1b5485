"""Small pieces that every dock is laid out from."""

import html
from typing import TypeVar

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFormLayout, QHBoxLayout, QLabel, QSizePolicy, QVBoxLayout, QWidget
from superqt import QCollapsible

W = TypeVar("W", bound=QWidget)
LABEL_WIDTH = 124
SPACING = 4


def column(parent: W, *widgets: QWidget) -> W:
    """Stack widgets in `parent`, with no margin."""
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
    for widget in widgets:
        layout.addWidget(widget)
    return parent


def side_by_side(*widgets: QWidget) -> QWidget:
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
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
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setSpacing(SPACING)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add(self, widget: W, label: str = "", tooltip: str = "") -> W:
        """Append a widget and return it. Without a label it takes the whole width."""
        if tooltip:
            set_tooltip(widget, tooltip)
        if not label:
            self._form.addRow(widget)
            return widget
        caption = Answer(label)
        caption.setFixedWidth(LABEL_WIDTH)
        set_tooltip(caption, tooltip)
        widget.setAccessibleName(label)
        widget.setMinimumWidth(60)
        widget.setSizePolicy(QSizePolicy.Policy.Expanding, widget.sizePolicy().verticalPolicy())
        self._form.addRow(caption, widget)
        return widget

    def show_row(self, widget: QWidget, visible: bool) -> None:
        widget.setVisible(visible)
        if caption := self._form.labelForField(widget):
            caption.setVisible(visible)


class Fold(QCollapsible):
    """Rows that are folded away under a title."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.rows = Rows()
        self.add = self.rows.add
        self.addWidget(self.rows)
        self.setDuration(0)
        for layout in (self.layout(), self.content().layout()):
            if layout:
                layout.setContentsMargins(0, 0, 0, 0)
        self.toggled.connect(self._unbound)

    def _unbound(self, expanded: bool) -> None:
        if expanded:  # the rows may grow later, as answers and plots appear
            self.content().setMaximumHeight(2**24 - 1)
