"""Progress, for the command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ..work import watch

LOG_SECONDS = 30


@dataclass(eq=False)
class _CompileNotice(event.Listener):
    console: Console
    given: bool = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            self.console.print("Preparing the fast code for this computer. This happens only once.")

    def on_end(self, _: event.Event) -> None:
        """numba requires this method."""


@contextmanager
def progress() -> Iterator[None]:
    """A progress bar on a terminal. In a log, a line now and then."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, logged = bar.add_task("Reading"), console.get_time()

    def show(label: str, done: int, total: int) -> None:
        nonlocal logged
        bar.update(task, description=label, completed=done, total=total + 1e-9)  # never "finished"
        if bar.disable and console.get_time() > logged + LOG_SECONDS:
            logged = console.get_time()
            console.print(f"[{done / max(total, 1):4.0%}] {label}")

    with bar, watch(show), event.install_listener("numba:compile", _CompileNotice(console)):
        yield
