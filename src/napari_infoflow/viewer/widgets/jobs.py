"""Work off the GUI thread, with progress and Cancel. The newest request wins."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import Any

from numba.core import event
from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal

from ...core.errors import InputError
from ...work import watch

COMPILING = "Preparing the fast code for this computer. This happens only the first time…"
# A quick job is delivered at once. A long one is asked less often, which leaves it Python's lock.
POLL_MS, SLOWEST_POLL_MS, QUICK_POLLS = 5, 50, 100


def plain_message(error: Exception) -> str:
    """What to tell the user. The traceback of an unforeseen error goes to the log."""
    if isinstance(error, InputError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Try a crop or fewer frames."
    logging.getLogger(__name__).info("A job failed", exc_info=error)
    return f"Something unexpected went wrong ({type(error).__name__}: {error})."


class _Cancelled(BaseException):
    """Unwinds a cancelled job, past any ``except Exception`` on the way."""


class _Job(threading.Thread, event.Listener):
    """One request. It touches nothing of Qt, so it is safe whatever becomes of the window."""

    def __init__(self, work: Callable[[], Any], done: Callable[[Any], Any], inputs: list) -> None:
        super().__init__(name="infoflow-job")
        self.work, self.done, self.inputs = work, done, inputs
        self.progress = ("Working", 0, 0)
        self.compiling: list[None] = []  # one entry for each kernel under way
        self.cancelled, self.polls = False, 0
        self.result: Any = None
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            with watch(self._advance), event.install_listener("numba:compile", self):
                self.result = self.work()
        except _Cancelled:
            pass
        except Exception as error:
            self.error = error

    def _advance(self, label: str, done: int, total: int) -> None:
        if self.cancelled:
            raise _Cancelled
        self.progress = (label, done, total)

    def on_start(self, _: event.Event) -> None:
        self.compiling.append(None)

    def on_end(self, _: event.Event) -> None:
        del self.compiling[-1:]


class JobRunner(QObject):
    """Runs one job at a time. A new request cancels the one under way and replaces any that waits.

    A cancelled job never delivers, so it leaves no partial layer.
    """

    progressed = Signal(str, int, int)  # label, done, total; a total of 0 is unknown
    failed = Signal(str)
    busy_changed = Signal(bool)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._jobs: list[_Job] = []  # the one under way, then the one that waits
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        if app := QCoreApplication.instance():
            app.aboutToQuit.connect(self.stop)

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def submit(
        self, work: Callable[[], Any], done: Callable[[Any], Any], *, inputs: Iterable[Any] = ()
    ) -> None:
        """Call ``work()`` on another thread, then ``done(result)`` on the GUI thread.

        `inputs` are the layers whose removal cancels the job.
        """
        self.cancel()
        self._jobs.append(_Job(work, done, list(inputs)))
        if len(self._jobs) == 1:
            self._jobs[0].start()
            self._timer.start(POLL_MS)
            self.busy_changed.emit(True)

    def cancel(self) -> None:
        """Drop every request. The thread ends at its next report of progress."""
        del self._jobs[1:]
        for job in self._jobs:
            job.cancelled = True

    def uses(self, layer: Any) -> bool:
        """Whether the newest request has this layer among its inputs."""
        return any(layer is used for job in self._jobs[-1:] for used in job.inputs)

    def stop(self) -> None:
        """Cancel, and wait for the thread to end."""
        if self.busy:
            self.cancel()
            self._jobs.pop().join()
            self._timer.stop()
            self.busy_changed.emit(False)

    def _poll(self) -> None:
        job = self._jobs[0]
        if job.is_alive():
            job.polls += 1
            if job.polls == QUICK_POLLS:
                self._timer.setInterval(SLOWEST_POLL_MS)
            if job.compiling:
                self.progressed.emit(COMPILING, 0, 0)
            else:
                self.progressed.emit(*(("Stopping", 0, 0) if job.cancelled else job.progress))
            return
        del self._jobs[0]
        if self._jobs:
            self._jobs[0].start()
            self._timer.start(POLL_MS)
            return
        self._timer.stop()
        self.busy_changed.emit(False)
        if not job.cancelled:
            self._deliver(job)

    def _deliver(self, job: _Job) -> None:
        try:
            if job.error:
                raise job.error
            job.done(job.result)
        except Exception as error:
            self.failed.emit(plain_message(error))
