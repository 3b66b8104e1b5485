"""What all dock widgets share: a scrolling column, and a footer with progress and messages."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QSize, Qt, QTimer, Signal
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import (
    QMainWindow,
    QOpenGLWidget,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from .jobs import JobRunner, plain_message
from .parts import Answer, Rows, column, set_tooltip, side_by_side

WIDTH = 340
PROBLEM_STYLE = "border-left: 3px solid #e69f00; padding-left: 4px;"


class Dock(QWidget):
    """The base of every dock widget.

    A subclass fills the column with ``self.add(widget, label, tooltip)`` and `button`, and starts
    work with `run`. Errors in either appear in ``self.message``.
    """

    closed = Signal()

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        # napari may hand over a proxy, which would wrap every array and table that we read.
        self.viewer: ViewerModel = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.rows = Rows()
        self.add = self.rows.add
        self.message = Answer()
        self.cancel_button = self.button("Cancel", "Stop, and keep the layers as they are.", None)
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

        self.jobs = JobRunner(self)
        self.jobs.progressed.connect(self._show_progress)
        self.jobs.busy_changed.connect(self._progress.setVisible)
        self.jobs.failed.connect(self.complain)
        self.cancel_button.clicked.connect(self._cancel)
        self.viewer.layers.events.removing.connect(self._claim_canvas)
        self.viewer.layers.events.removed.connect(self._cancel_for_layer)

    def button(self, text: str, tooltip: str, action: Callable[[], Any] | None) -> QPushButton:
        """A button whose action may raise: the error becomes a message."""
        button = QPushButton(text)
        set_tooltip(button, tooltip)
        if action:
            button.clicked.connect(lambda: self.attempt(action))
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
        timer = QTimer(self)
        timer.timeout.connect(lambda: self._area.ensureWidgetVisible(widget, 0, 4))
        timer.timeout.connect(timer.deleteLater)
        timer.start(50)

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
        """napari frees a removed layer in any OpenGL context that is current, then crashes."""
        window = self._main_window()
        centre = window.centralWidget() if isinstance(window, QMainWindow) else None
        if centre and (canvas := centre.findChild(QOpenGLWidget)):
            canvas.makeCurrent()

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


def _scrolling(rows: Rows) -> QScrollArea:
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
