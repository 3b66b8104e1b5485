"""Heavy work: run chunk by chunk on threads or a Dask cluster."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import cached_property, partial
from threading import Event, Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .core.errors import InputError

T = TypeVar("T")
U = TypeVar("U")
Watcher = Callable[[str, int, int], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_RELAY_SECONDS = 0.1  # between reports of another thread's progress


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
    local: bool = False,
) -> Iterator[T]:
    """Yield ``function(*chunk)`` for each of `total` chunks, in order.

    Only a few chunks are in flight at once, so a generator of chunks streams. With an active
    ``distributed.Client`` they run on its cluster, so each chunk must hold just the data it needs.
    Work that is not worth sending there is `local`.
    """
    tell_progress(label, 0, total)
    with _executor(workers, local) as (submit, width):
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


def side_by_side(
    first: Callable[[], T], second: Callable[[], U], workers: int | None = None
) -> tuple[T, U]:
    """Run two jobs whose chunks share the `workers`, so that each fills the other's pauses.

    With one worker they take turns. The watcher is called on this thread alone:
    it hears of `first`, and then of `second`.
    """
    if (threads := _thread_count(workers)) == 1 or cluster():
        return first(), second()
    latest: deque[tuple[str, int, int]] = deque(maxlen=1)
    ended = Event()

    def note(label: str, done: int, total: int) -> None:
        if ended.is_set():
            raise CancelledError
        latest.append((label, done, total))

    with _new_pool(threads) as pool, _new_pool(1) as aside:
        token = _pool.set(pool)
        try:
            with watch(note):
                other = aside.submit(copy_context().run, second)
            own = first()
            while wait([other], _RELAY_SECONDS).not_done:
                if latest:
                    tell_progress(*latest[0])
            return own, other.result()
        finally:
            ended.set()
            _pool.reset(token)


class _SerialBlas:
    """Keeps BLAS to one thread while any pool is open, since its threads would fight the pool's."""

    def __init__(self) -> None:
        self._lock, self._open = Lock(), 0

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._open:
                self._limits = self._libraries.limit(limits=1, user_api="blas")
            self._open += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._open -= 1
            if not self._open:
                self._limits.restore_original_limits()


_serial_blas = _SerialBlas()


@contextmanager
def _new_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    with _serial_blas, ThreadPoolExecutor(threads, thread_name_prefix="infoflow") as pool:
        yield pool


def _thread_count(workers: int | None) -> int:
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}.")
    return workers or os.cpu_count() or 1


@contextmanager
def _executor(workers: int | None, local: bool) -> Iterator[tuple[Callable[..., Any], int]]:
    """A submit function, and how many chunks keep its workers busy."""
    threads = _thread_count(workers)
    if not local and (client := cluster()):
        yield partial(client.submit, pure=False), 2 * max(1, sum(client.nthreads().values()))
    elif shared := _pool.get():
        yield shared.submit, threads
    elif threads == 1:
        with _serial_blas:
            yield _run_now, 0
    else:
        with _new_pool(threads) as pool:
            yield pool.submit, threads


def _run_now(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """On this thread, so that one worker takes one core. As in a pool, no watcher hears of it."""
    future: Future[T] = Future()
    future.set_result(Context().run(function, *arguments))
    return future


def cluster() -> Any:
    """The active Dask client, unless this is already one of its tasks."""
    distributed = sys.modules.get("distributed")
    if distributed is None or hasattr(distributed.worker.thread_state, "key"):
        return None
    try:
        return distributed.default_client()
    except ValueError:
        return None
