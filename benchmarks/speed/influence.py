"""The influence pass: threads, growth with the input, and a million cells."""

import subprocess
import sys
from functools import partial

import numpy as np

import napari_infoflow as nif

from .timing import best_time, peak_megabytes, row, timed


def colony(n_agents, frames, radius=50):
    """A flock at the density of the sample movie."""
    return nif.simulate(n_agents, frames, box=384 * np.sqrt(n_agents / 260), radius=radius)


def answer(tracks, workers=None):
    agents = nif.as_agents(tracks, workers=workers)
    radius = nif.interaction_radius(agents)
    return radius, nif.leaders(agents, radius)


def million():
    """Runs in a process of its own, so that its peak memory is its own."""
    import resource

    seconds, (radius, table) = timed(partial(answer, colony(1_000_000, 20)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(seconds, peak, radius.radius, table["net"].count())


def measure():
    tracks = colony(10_000, 60)
    one, two = (best_time(partial(answer, tracks, workers), 2) for workers in (1, 2))
    measured = f"{one:.2f} s against {two:.2f} s: {one / two:.2f} times"
    yield row("Radius and leaders, 10,000 cells, 2 threads", measured, "1.7 times", one > 1.7 * two)

    # A flock bunches up over time, so leaders within a fixed radius are timed on even walkers.
    for name, function, radius in (
        ("Radius", partial(nif.interaction_radius, workers=1), 50),
        ("Leaders", partial(nif.leaders, radius=50, workers=1), 0),
    ):
        for what, size in (("cells", (20_000, 60)), ("frames", (2_000, 600))):
            runs = [partial(function, colony(*each, radius)) for each in (size, (2_000, 60))]
            time = np.divide(*(best_time(run) for run in runs))
            memory = np.divide(*(peak_megabytes(run) for run in runs))
            measured = f"{time:.1f} times the time, {memory:.1f} times the memory"
            yield row(f"{name}, 10 times the {what}", measured, "12 times", max(time, memory) <= 12)

    command = [sys.executable, "-c", f"from {__name__} import million; million()"]
    seconds, peak, radius, ranked = map(float, subprocess.check_output(command).split())
    measured = f"{seconds:.0f} s, {peak:.1f} GB; radius {radius:.1f} for 50; {ranked:,.0f} ranked"
    yield row("1,000,000 cells, 20 frames, 2 threads", measured, "6 GB", peak < 6)
