"""Starting up: the import, a run from the command line, and compiling for the first time."""

import os
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

from .timing import row, timed

LIBRARIES = "import numba, pandas, xarray, scipy.ndimage, matplotlib"
PACKAGE = (
    "import time; start = time.perf_counter(); import napari_infoflow; "
    "print(time.perf_counter() - start)"
)
SAMPLE = Path(__file__).parents[2] / "sample_stacks" / "flock.tif"
WARM_UP = """
from napari_infoflow.pipeline.warming import AHEAD_OF_A_CLICK, start
raise SystemExit(start(AHEAD_OF_A_CLICK[:1])[0].wait())
"""
CLICK = f"""
import numpy as np, tifffile
from napari.components import ViewerModel
from numba.core import event
from qtpy.QtWidgets import QApplication
from napari_infoflow.viewer.widgets.workbench import Workbench

app, viewer = QApplication([]), ViewerModel()
viewer.add_image(tifffile.imread({str(SAMPLE)!r}).astype(np.uint16))
bench = Workbench(viewer)
page = bench.open("Analyse movie")
with event.install_recorder("numba:compile") as compiled:
    page.run_button.click()
    while page.jobs.busy:
        app.processEvents()
        app.thread().msleep(20)
assert bench.state.shown, page.message.text()
print(sum(one.is_start for _, one in compiled.buffer))
"""
REPEATS = 3


def python(*arguments, **variables):
    """The seconds and the output of a new process, with the bytecode cache on, as users have it."""
    environment = os.environ | variables
    for name in ("PYTHONDONTWRITEBYTECODE", "INFOFLOW_WARM_UP"):
        environment.pop(name, None)
    command = [sys.executable, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, env=environment, check=True, capture_output=True))


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        yield from _measure(Path(scratch))


def _measure(scratch):
    cache = {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
    folders = (scratch / str(number) for number in count())

    def run(folder, *options, **variables):
        command = "-m", "napari_infoflow", "run", SAMPLE, "-o", folder, *options
        return python(*command, **variables)[0]

    quick = min(float(python("-c", PACKAGE)[1].stdout) for _ in range(REPEATS))
    yield row("`import napari_infoflow`", f"{quick * 1e3:.0f} ms", "0.2 s", quick < 0.2)

    warming = python("-c", WARM_UP, **cache)[0]
    compiled = int(python("-c", CLICK, QT_QPA_PLATFORM="offscreen", **cache)[1].stdout)
    yield row(
        "The first **Analyse movie** ever, in napari",
        f"compiles {compiled} kernels, after {warming:.0f} s in the background for all pages",
        "none",
        not compiled,
    )

    rounds = [
        [python("-c", LIBRARIES)[0], *(run(folder, "--workers", 1, **cache) for _ in range(2))]
        for folder in (next(folders) for _ in range(REPEATS))
    ]
    libraries, new, unchanged = map(min, zip(*rounds, strict=True))
    for case, seconds, most in (
        ("`infoflow run` on the Flock sample", new, 4),
        ("The same run, unchanged", unchanged, 1),
    ):
        yield row(
            case,
            f"{seconds:.2f} s: {seconds / libraries:.1f} times the import of numba, pandas, "
            f"xarray, scipy.ndimage and matplotlib ({libraries:.2f} s)",
            f"{most}× that import",
            seconds <= most * libraries,
        )

    later = run(next(folders), **cache)
    compiling = run(next(folders), NUMBA_CACHE_DIR=str(scratch / "empty")) - later
    yield row(
        "The first such run ever, on all cores",
        f"{compiling:.0f} s longer than later ones: {compiling / libraries:.0f} times that import",
        "10 s",
        compiling <= 10,
    )
