"""Importing the package, and compiling its kernels for the first time."""

import os
import subprocess
import sys
import tempfile

from .timing import row

TIMED = "import time; start = time.perf_counter(); {}; print(time.perf_counter() - start)"
IMPORT = "import napari_infoflow as nif"
MAIN_JOB = f"{IMPORT}; nif.analyze('sample_stacks/flock.tif')"


def seconds(code, **environment):
    command = [sys.executable, "-c", TIMED.format(code)]
    return float(subprocess.check_output(command, env=os.environ | environment))


def measure():
    quick = min(seconds(IMPORT) for _ in range(3))
    yield row("`import napari_infoflow`", f"{quick * 1e3:.0f} ms", "0.2 s", quick < 0.2)
    with tempfile.TemporaryDirectory() as cache:
        first, later = (seconds(MAIN_JOB, NUMBA_CACHE_DIR=cache) for _ in range(2))
    measured = f"{first:.1f} s the first time ever, with compilation; then {later:.1f} s"
    yield row("The Flock sample in a new process", measured, "30 s", first < 30)
