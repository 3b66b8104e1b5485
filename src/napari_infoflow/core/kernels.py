"""How every kernel is compiled, and kept for the next start."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from numbers import Number
from pathlib import Path
from typing import Any

import numba
import numpy as np
from filelock import FileLock, Timeout
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

PACKAGE = __name__.partition(".")[0]
LONGEST_WAIT = 60  # seconds; no kernel takes this long, so the other process has been suspended


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that releases the GIL. With `options` alone, give such a decorator.

    Never pass ``parallel``: numba's workqueue layer aborts the process when two threads enter it.
    """
    if function is None:
        return partial(kernel, **options)
    # numba names its cache files after the function, and by itself notices only edits to the
    # function's own file, and those only after unpickling types that may since have moved.
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"
    options |= {"no_cfunc_wrapper": True}  # nothing calls a kernel from C
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    with suppress(RuntimeError, AttributeError):  # no writable folder, or NUMBA_DISABLE_JIT
        compiled.enable_caching()
        compiled.compile = partial(_compile_in_turn, compiled)
    return compiled


def _compile_in_turn(compiled: Any, signature: Any) -> Any:
    """Wait for any process that is compiling this kernel, and then load what it has saved.

    That shares the work. It also keeps numba from saving two signatures under one file name.
    """
    # numba's own lock comes first, as it does when one kernel calls another.
    with global_compiler_lock, ExitStack() as held:
        if signature not in compiled.overloads:
            file = Path(compiled.stats.cache_path, f"{compiled.py_func.__qualname__}.lock")
            with suppress(OSError, NotImplementedError):  # a disk without locks, or too long a wait
                lock = FileLock(file)
                try:
                    held.enter_context(lock.acquire(blocking=False))
                except Timeout:
                    about = {"dispatcher": compiled, "args": signature, "return_type": None}
                    with event.trigger_event("numba:compile", data=about):  # for progress messages
                        held.enter_context(lock.acquire(LONGEST_WAIT))
        return type(compiled).compile(compiled, signature)


@cache
def _fingerprint(name: str) -> str:
    """A digest of a module, and of what its kernels can import: numbers, types and kernels."""
    module = sys.modules[name]
    sources = (Path(file).read_bytes() for file in (__file__, str(module.__file__)))
    digest = hashlib.sha256(name.encode() + b"".join(sources))
    for value in vars(module).values():
        parts = value if isinstance(value, tuple) else [value]
        home = str(getattr(value, "__module__", ""))
        if all(isinstance(part, Number | np.ndarray) for part in parts):
            digest.update(b"".join(np.asarray(part).tobytes() for part in parts))
        elif home != name and home.startswith(PACKAGE) and _can_be_compiled_in(value):
            digest.update(_fingerprint(home).encode())
    return digest.hexdigest()[:8]


def _can_be_compiled_in(value: Any) -> bool:
    """Whether this is a kernel or an intrinsic, a named tuple, or an enumeration."""
    return any(hasattr(value, mark) for mark in ("__wrapped__", "_fields", "__members__"))
