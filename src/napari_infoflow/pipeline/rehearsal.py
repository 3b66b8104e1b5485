"""The program that `warming` starts: it analyses a little of a sample, for the compiling alone.

Its arguments are the id of the process that it serves, and the names of the stages to go through.
"""

import gc
import os
import sys
from contextlib import suppress
from functools import cache
from threading import Thread
from typing import Any

import psutil

from .. import influence, io
from ..analyses import extras
from ..assays import waves
from ..core.errors import InputError
from ..flow import piv
from ..io.files import sample_path
from ..simulation import render, simulate
from ..tracking import track, trackability
from .analysis import analyze
from .warming import mark_of_completion

FRAMES, REACH = 40, 56.0  # enough for every test to be run; and the sample's true radius
PIXEL_TYPES = ("uint8", "uint16", "float32")  # kernels are compiled for each


@cache
def _movie() -> Any:
    return io.read_stack(sample_path("flock.tif"), frames=(0, FRAMES))


@cache
def _tracks() -> Any:
    return io.read_tracks(sample_path("flock_tracks.csv")).query(f"t < {FRAMES}")


def flow() -> None:
    piv(_movie()[:3])


def cells() -> None:
    trackability(_movie()[:8])
    track(_movie()[:8])


def radius() -> None:
    influence.interaction_radius(_tracks())


def leaders() -> None:
    influence.leaders(_tracks(), REACH, lag=1)


def movies() -> None:
    """The whole analysis, and its first steps for every usual camera."""
    analyze(_movie(), workers=1).summary()
    analyze(sample_path("tissue_tracks.csv"), workers=1)  # whose cells push
    for kind in PIXEL_TYPES:
        piv(movie := _movie()[:8].astype(kind))
        track(movie)


def others() -> None:
    """What the other pages offer."""
    render(simulate(9, 3))
    simulate(9, 3, model="crawling")
    field, agents = piv(_movie(), 48), influence.as_agents(_tracks(), lag=1, workers=1)
    for declaration in extras():
        data = field if declaration.takes == "field" else _tracks()
        with suppress(InputError):  # this sample has no wound and no reporter
            declaration.run(data, agents, REACH, declaration.preset)


def assays() -> None:
    waves(io.read_tracks(sample_path("waves_tracks.csv")), signal="reporter")


def done() -> None:
    if mark := mark_of_completion():
        mark.touch()


STAGES = {
    stage.__name__: stage for stage in (flow, cells, radius, leaders, movies, others, assays, done)
}


def _end_with(served: int) -> None:
    """Also if that process crashes, and so cannot end this one."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(served).wait()
    os._exit(1)


if __name__ == "__main__":
    gc.freeze()  # compiling makes much garbage, which is then quicker to find
    Thread(target=_end_with, args=[int(sys.argv[1])], daemon=True).start()
    for stage in sys.argv[2:]:
        STAGES[stage]()
