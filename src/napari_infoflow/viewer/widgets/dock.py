"""What all dock widgets share: a scrolling column of rows, and a footer with progress and messages.

Signals are connected to methods, never to lambdas or partials. Python's garbage collector frees a
closed dock, and can empty such a function while Qt is still able to call it, which ends napari.
"""

import html
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from magicgui.widgets import Widget
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QSize, Qt, QTimer, Signal
from qtpy.QtGui import QHideEvent, QIcon
from qtpy.QtWidgets import (
    QApplication,
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMainWindow,
    QOpenGLWidget,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from .jobs import JobRunner, plain_message

W = TypeVar("W", bound=QWidget | Widget)
WIDTH, LABEL_WIDTH, SPACING = 340, 132, 4
PROBLEM_STYLE = "border-left: 3px solid #e69f00; padding-left: 4px;"


class Dock(QWidget):
    """The base of every dock widget.

    A subclass fills the column with ``self.add(widget, label, tooltip)`` and `button`, and starts
    work with `run`. Errors in either appear in ``self.message``.
    """

    closed = Signal()

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.viewer = napari_viewer
        self.rows = Panel()
        self.add = self.rows.add
        self.message = Answer()
        self.cancel_button = self.button(
            "Cancel", "Stop, and keep the layers as they are.", self._cancel
        )
        self._activity, self._bar = Answer(), QProgressBar()
        self._bar.setTextVisible(False)
        self._progress = column(
            QWidget(), self._activity, side_by_side(self._bar, self.cancel_button)
        )
        self._progress.hide()
        self._area = _scrolling(self.rows)
        column(self, self._area, self.message, self._progress)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setMinimumWidth(WIDTH - 20)

        self._revealed: QWidget = self.rows
        self._scroll_soon = QTimer(self)
        self._scroll_soon.setSingleShot(True)
        self._scroll_soon.timeout.connect(self._scroll)
        self.jobs = JobRunner(self)
        self.jobs.progressed.connect(self._show_progress)
        self.jobs.busy_changed.connect(self._progress.setVisible)
        self.jobs.failed.connect(self.complain)
        self.viewer.layers.events.removing.connect(self._claim_canvas)
        self.viewer.layers.events.removed.connect(self._cancel_for_layer)

    def button(self, text: str, tooltip: str, action: Callable[[], Any]) -> QPushButton:
        """A button whose action may raise: the error becomes a message."""
        button = _Button(self, text, action)
        set_tooltip(button, tooltip)
        return button

    def attempt(self, action: Callable[[], Any]) -> None:
        """Clear the message and call `action`. An error becomes the new message."""
        self.say("")
        with self.reporting():
            action()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an error in this block as a message."""
        try:
            yield
        except Exception as error:
            self.complain(plain_message(error))

    def run(
        self,
        work: Callable[[], Any],
        done: Callable[[Any], Any],
        *,
        inputs: Iterable[Layer | None] = (),
    ) -> None:
        """Call ``work()`` in the background, then ``done(result)`` here.

        `work` must not touch widgets or the viewer. Removing one of `inputs` cancels it.
        """
        self.jobs.submit(work, done, inputs=inputs)

    def say(self, text: str) -> None:
        self.message.setStyleSheet("")
        self.message.setText(text)

    def complain(self, text: str) -> None:
        self.message.setStyleSheet(PROBLEM_STYLE)
        self.message.setText(text)

    def reveal(self, widget: QWidget) -> None:
        """Scroll to a widget that has just grown or appeared, once it has been laid out."""
        self._revealed = widget
        self._scroll_soon.start(50)

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 600)

    def hideEvent(self, event: QHideEvent | None) -> None:
        """Work goes on behind another tab, but ends when the dock or the window closes."""
        if not self._main_window().isVisible() or not self.isVisibleTo(self.parentWidget()):
            self.closed.emit()
            for runner in self.findChildren(JobRunner):
                runner.stop()

    def _main_window(self) -> QWidget:
        """Also for a floating dock, which is a window of its own."""
        top: QWidget = self
        while parent := top.parentWidget():
            top = parent
        return top

    def _claim_canvas(self) -> None:
        """napari 0.10 frees a removed layer in whichever OpenGL context is current.

        After any label has been repainted that is the window's, and the next drawing crashes,
        also without a plugin.
        """
        window = self._main_window()
        centre = window.centralWidget() if isinstance(window, QMainWindow) else None
        if centre and (canvas := centre.findChild(QOpenGLWidget)):
            canvas.makeCurrent()

    def _scroll(self) -> None:
        self._area.ensureWidgetVisible(self._revealed, 0, 4)

    def _show_progress(self, label: str, done: int, total: int) -> None:
        self._activity.setText(label)
        self._bar.setMaximum(total)
        self._bar.setValue(done)

    def _cancel(self) -> None:
        self.jobs.cancel()
        self.say("Cancelled.")

    def _cancel_for_layer(self, event: Any) -> None:
        if self.jobs.uses(event.value):
            self.say(f"Cancelled, because the layer “{event.value.name}” was removed.")
        for runner in self.findChildren(JobRunner):
            if runner.uses(event.value):
                runner.cancel()


class _Button(QPushButton):
    def __init__(self, dock: Dock, text: str, action: Callable[[], Any]) -> None:
        super().__init__(text)
        self._dock, self._action = dock, action
        self.clicked.connect(self._act)

    def _act(self) -> None:
        self._dock.attempt(self._action)


def docks_of(viewer: ViewerModel) -> list[Dock]:
    """Our docks that are open on this viewer."""
    widgets: list[QWidget] = QApplication.allWidgets()
    docks = [dock for dock in widgets if isinstance(dock, Dock) and not dock.isHidden()]
    # napari may give each dock its own proxy of the viewer, so `is` cannot tell.
    return [dock for dock in docks if dock.viewer.events == viewer.events]


def open_dock(viewer: Any, name: str) -> None:
    """Bring one of our docks to the front, where the viewer has a window."""
    if window := getattr(viewer, "window", None):
        dock, _ = window.add_plugin_dock_widget("napari-infoflow", name, tabify=True)
        dock.show()
        dock.raise_()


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


def heading(text: str = "") -> Answer:
    title = Answer(text)
    title.setStyleSheet("font-weight: bold; padding-top: 6px;")
    return title


class Panel(QWidget):
    """Qt or magicgui widgets one below the other, with labels as wide as in every other dock."""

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


def _scrolling(rows: Panel) -> QScrollArea:
    page = QWidget()
    layout = QVBoxLayout(page)
    layout.setContentsMargins(4, 4, 4, 4)
    layout.addWidget(rows)
    layout.addStretch()
    area = QScrollArea()
    area.setWidget(page)
    area.setWidgetResizable(True)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area
