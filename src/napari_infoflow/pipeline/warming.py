"""Compile the kernels ahead of their first use, in other processes that fill numba's disk cache.

A thread would not do: compiling holds Python's lock, and cannot be stopped. Work that starts
meanwhile shares each kernel with these processes, so nothing is compiled twice.
"""

import atexit
import hashlib
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Thread

import numba
from llvmlite.binding import get_host_cpu_name

from ..core.kernels import kernel

SWITCH = "INFOFLOW_WARM_UP"  # 0 turns it off
PACKAGE = Path(__file__).parents[1]
# The stages of `rehearsal` that each process takes. Each starts where no other does.
AHEAD_OF_A_CLICK = (
    ("flow", "radius", "leaders", "cells", "movies", "others", "assays", "done"),
    ("cells", "leaders"),
    ("radius",),
)
BESIDE_A_RUN = (("radius", "leaders", "cells"), ("cells",), ("leaders",))  # it starts with flow


@cache
def warm_up() -> None:
    """Start compiling everything, unless that has been done. It returns at once."""
    start(AHEAD_OF_A_CLICK[: max(1, spare_cores())])


def spare_cores(workers: int | None = None) -> int:
    return max(0, min(workers or sys.maxsize, os.cpu_count() or 1) - 1)


def start(plans: tuple[tuple[str, ...], ...]) -> list[subprocess.Popen[bytes]]:
    """A process for each plan, if there is a need and a way. None outlives this one."""
    started: list[subprocess.Popen[bytes]] = []
    if os.getenv(SWITCH) == "0" or getattr(sys, "frozen", False) or not sys.executable:
        return started
    with suppress(OSError):  # then each kernel is compiled when it is first needed
        if (mark := mark_of_completion()) is None or mark.exists():
            return started
        atexit.register(stop, started)
        for stages in plans:
            started.append(process := _rehearsing(stages))
            Thread(target=process.wait, name="infoflow-warm-up", daemon=True).start()  # no zombie
    return started


def stop(processes: list[subprocess.Popen[bytes]]) -> None:
    """What they have compiled so far is kept."""
    for process in processes:
        process.kill()
        process.wait()


@cache
def mark_of_completion() -> Path | None:
    """The file that says that this code is compiled for this computer. None without a cache."""

    def probe() -> None:
        """Never compiled. It shows where numba keeps its files."""

    if not (folder := getattr(getattr(kernel(probe), "stats", None), "cache_path", None)):
        return None
    sources = sorted((str(file), file.stat().st_mtime) for file in PACKAGE.rglob("*.py"))
    state = ascii([sources, sys.version, numba.__version__, get_host_cpu_name()])
    return Path(folder, f"compiled-{hashlib.sha256(state.encode()).hexdigest()[:16]}")


def _rehearsing(stages: tuple[str, ...]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        # With -P and our own path, it imports what we do, and nothing from the current folder.
        [sys.executable, "-P", "-m", f"{__package__}.rehearsal", str(os.getpid()), *stages],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
