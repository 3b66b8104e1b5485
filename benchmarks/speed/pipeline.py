"""The whole analysis beside OpenPIV's PIV alone, on two threads, and a movie larger than memory."""

import json
import os
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile

import napari_infoflow as nif

from .flow import openpiv_time
from .timing import row, timed

FRAMES, SIDE, RADIUS = 200, 1024, 110
SETTINGS = nif.Settings(flow={"window": 32})
LARGE_SIDE, LARGE_FRAMES = 4096, 256


def measure():
    with TemporaryDirectory() as scratch:
        yield from whole_movie(Path(scratch))
        yield from under_a_cap(Path(scratch))


def flock(frames):
    """A periodic 1024² movie of interacting cells, so that every step has its full work to do."""
    tracks = nif.simulate(1850, frames, SIDE, RADIUS, 2)
    return nif.render(tracks).values.astype(np.uint16)


def answer(radius, verdict):
    return f"{verdict}, {radius:.0f} px for a true {RADIUS}" if radius else verdict


def infoflow(source, folder, *options, cap=None):
    """Run the command. Gives its summary or its last words, and its peak memory in bytes."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    command = [sys.executable, "-m", "napari_infoflow", "run", source, "-o", folder, *options]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=cap and limit, **pipes) as process:
        words = process.stderr.read().strip().rpartition("\n")[2]
        _, status, usage = os.wait4(process.pid, 0)
    summary = None if status else json.loads((folder / "summary.json").read_bytes())
    return summary or words or f"exit status {status}", 1024 * usage.ru_maxrss


def whole_movie(scratch):
    movie = flock(FRAMES)
    peer = openpiv_time(movie, 0.5) / 1e3 * (FRAMES - 1)
    nif.analyze(movie[:20], SETTINGS)
    runs = [
        [timed(partial(nif.analyze, movie, SETTINGS, workers=n)) for n in (1, 2)] for _ in range(2)
    ]
    ours, two = (min(seconds for seconds, _ in each) for each in zip(*runs, strict=True))
    result = runs[0][0][1]
    yield row(
        "Whole analysis, 1024², 200 frames, 32/16",
        f"{ours:.1f} s ({answer(result.radius.radius, result.radius.verdict)}); OpenPIV's PIV "
        f"alone {peer:.1f} s (199 times its best pair): {peer / ours:.1f}×",
        "faster than OpenPIV's PIV",
        ours < peer,
    )
    yield row(
        "That analysis on two threads",
        f"{two:.1f} s: {ours / two:.2f} times as fast as on one",
        "1.8 times",
        ours >= 1.8 * two,
    )

    tifffile.imwrite(scratch / "movie.tif", movie)
    arguments = scratch / "movie.tif", scratch / "run", "--window=32", "--workers=1"
    first, again = (timed(lambda: infoflow(*arguments))[0] for _ in range(2))
    yield row(
        "`infoflow run` on that movie, from start-up to all files",
        f"{first:.1f} s; {again:.1f} s to find it unchanged",
    )


def under_a_cap(scratch):
    """The kernel refuses the command any memory past a quarter of the movie's size."""
    tile, repeats = flock(LARGE_FRAMES), LARGE_SIDE // SIDE
    frames = (np.tile(frame, (repeats, repeats)) for frame in tile)
    shape, path = (LARGE_FRAMES, LARGE_SIDE, LARGE_SIDE), scratch / "large.tif"
    tifffile.imwrite(path, frames, shape=shape, dtype=tile.dtype, bigtiff=True)
    size = tile.nbytes * repeats**2
    del tile
    options = scratch / "large", "--window=32", "--workers=2"
    seconds, (outcome, peak) = timed(lambda: infoflow(path, *options, cap=size // 4))
    finished = isinstance(outcome, dict)
    found = answer(outcome["radius"], outcome["verdict"]) if finished else outcome
    yield row(
        f"`infoflow run` on an {size / 1e9:.1f} GB TIFF of 4096² frames, 32 px windows",
        f"{peak / 1e9:.2f} GB at most, {seconds:.0f} s ({found})",
        f"within a cap of {size / 4e9:.2f} GB",
        finished,
    )
