"""Heavy work: run chunk by chunk on threads or a Dask cluster."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from .core.errors import InputError

T = TypeVar("T")
Watcher = Callable[[str, int, int], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watch(watcher: Watcher) -> Iterator[None]:
    """Call ``watcher(label, done, total)`` as work advances. Raise in it to cancel."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def tell_progress(label: str, done: int, total: int) -> None:
    """Tell the watcher, if there is one, how far the work has come."""
    if watcher := _watcher.get():
        watcher(label, done, total)


def map_chunks(
    function: Callable[..., T],
    chunks: Iterable[tuple[Any, ...]],
    *,
    total: int,
    label: str,
    workers: int | None = None,
) -> Iterator[T]:
    """Yield ``function(*chunk)`` for each of `total` chunks, in order.

    Only a few chunks are in flight at once, so a generator of chunks streams. With an active
    ``distributed.Client`` they run on its cluster, so each chunk must hold just the data it needs.
    """
    tell_progress(label, 0, total)
    with _executor(workers) as (submit, width):
        pending: deque[Any] = deque()
        waiting = iter(chunks)
        try:
            for done in range(total):
                while len(pending) <= width and (chunk := next(waiting, None)) is not None:
                    pending.append(submit(function, *chunk))
                yield pending.popleft().result()
                tell_progress(label, done + 1, total)
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def _executor(workers: int | None) -> Iterator[tuple[Callable[..., Any], int]]:
    """A submit function, and how many chunks keep its workers busy."""
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}.")
    if client := cluster():
        yield partial(client.submit, pure=False), 2 * max(1, sum(client.nthreads().values()))
    else:
        workers = workers or os.cpu_count() or 1
        with ThreadPoolExecutor(workers, thread_name_prefix="infoflow") as pool:
            yield pool.submit, workers


def cluster() -> Any:
    """The active Dask client, unless this is already one of its tasks."""
    distributed = sys.modules.get("distributed")
    if distributed is None or hasattr(distributed.worker.thread_state, "key"):
        return None
    try:
        return distributed.default_client()
    except ValueError:
        return None
