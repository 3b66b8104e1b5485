"""What all pages share: buttons whose errors appear beside them, and work in the background.

Signals are connected to methods, never to lambdas or partials. Python's garbage collector frees a
closed dock, and can empty such a function while Qt is still able to call it, which ends napari.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QProgressBar, QPushButton, QWidget

from .forms import SettingError
from .jobs import JobRunner, plain_message
from .parts import Answer, Message, Panel, column, set_tooltip, side_by_side
from .state import State

MAIN_STYLE = "font-weight: bold; padding: 6px;"


class Page(Panel):
    """The base of every page of the workbench.

    A subclass fills the column with ``self.add(widget, label, tooltip)`` and `button`, starts work
    with `run`, and shows the state in `refresh`. Errors appear in ``self.message``.
    """

    uses: tuple[str, ...] = ()  # the shared rows above it: "open", "movie", "data" and "signal"
    left = Signal()  # for another page, or because the dock closes

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state, self.viewer = state, state.viewer
        self.message = self.add(Message())
        self.cancel_button = QPushButton("Cancel")
        set_tooltip(self.cancel_button, "Stop, and keep the layers as they are.")
        self._activity, self._bar = Answer(), QProgressBar()
        self._bar.setTextVisible(False)
        self.progress = column(
            QWidget(), self._activity, side_by_side(self._bar, self.cancel_button)
        )
        self.progress.hide()
        self.jobs = JobRunner(self)
        self.jobs.progressed.connect(self._show_progress)
        self.jobs.busy_changed.connect(self.progress.setVisible)
        self.jobs.failed.connect(self.complain)
        self.cancel_button.clicked.connect(self._cancel)
        self.viewer.layers.events.removed.connect(self._cancel_for_layer)
        state.movie.rescaled.connect(self._cancel_for_scale)
        state.swapped.connect(self.message.clear_text)
        state.changed.connect(self._refresh)

    def refresh(self) -> None:
        """Show the state, which may have changed."""

    def button(
        self, text: str, tooltip: str, action: Callable[[], Any], *, main: bool = False
    ) -> QPushButton:
        """A button whose action may raise: the error becomes a message below it."""
        button = _Button(self, text, action)
        button.setStyleSheet(MAIN_STYLE * main)
        set_tooltip(button, tooltip)
        return button

    def attempt(self, action: Callable[[], Any], cause: QWidget | None = None) -> None:
        """Call `action`. What it has to say, now or once its work is done, goes below `cause`."""
        self.say("")
        if cause is not None:
            self.message.move_below(cause)
        with self.reporting():
            action()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show an error in this block as a message."""
        try:
            yield
        except Exception as error:
            if isinstance(error, SettingError) and error.form.isVisible():
                self.state.revealing.emit(error.form.point_out(error))
            else:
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
        self.message.say(text)

    def complain(self, text: str) -> None:
        self.message.complain(text)
        self.reveal(self.message)

    def reveal(self, widget: QWidget) -> None:
        """Scroll to a widget that has just grown or appeared."""
        self.state.revealing.emit(widget)

    def _refresh(self) -> None:
        with self.reporting():
            self.refresh()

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

    def _cancel_for_scale(self) -> None:
        if any(map(self.jobs.uses, self.state.on_movie())):
            self.jobs.cancel()
            self.say("Cancelled, because the calibration has changed.")


class _Button(QPushButton):
    def __init__(self, page: Page, text: str, action: Callable[[], Any]) -> None:
        super().__init__(text)
        self._page, self._action = page, action
        self.clicked.connect(self._act)

    def _act(self) -> None:
        self._page.attempt(self._action, self)
