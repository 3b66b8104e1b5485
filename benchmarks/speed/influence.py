"""The influence pass: each question about the same cells, threads, and growth with the input."""

from functools import partial

import numpy as np

import napari_infoflow as nif
from napari_infoflow.simulation import PRESETS

from .timing import best_time, peak_megabytes, row

QUESTIONS = ("leaders", "leader_movie", "strongest_links", "influence_map", "mode_map")
QUESTIONS += ("decomposition_map",)


def colony(n_agents, frames, radius=50):
    """A flock at the density of the sample movie."""
    return nif.simulate(n_agents, frames, box=384 * np.sqrt(n_agents / 260), radius=radius)


def sheet(n_agents, frames):
    """Cells that push and follow, at the density of the preset."""
    preset = PRESETS["Sheet"]
    box = preset.box * np.sqrt(n_agents / preset.n_agents)
    size = {"n_agents": n_agents, "frames": frames, "box": box}
    return nif.simulate(**preset.model_dump() | size)


def answer(tracks, workers=None):
    agents = nif.as_agents(tracks, workers=workers)
    radius = nif.interaction_radius(agents)
    return radius, nif.leaders(agents, radius)


def questions(name, tracks):
    options = {"lag": 1, "workers": 1}
    first = best_time(partial(nif.interaction_radius, tracks, **options), 2)
    radii = best_time(partial(nif.agent_radii, tracks, **options), 1) / first
    found = nif.interaction_radius(tracks, **options)
    others = {
        each: best_time(partial(getattr(nif, each), tracks, found, **options), 1) / first
        for each in QUESTIONS
    }
    slowest = max(others, key=others.get)
    measured = (
        f"{radii:.1f} times `interaction_radius` ({first:.2f} s); the slowest other question, "
        f"`{slowest}`, {others[slowest]:.1f} times"
    )
    case = f"`agent_radii`, {name}"
    return row(case, measured, "4 times", max(radii, others[slowest]) <= 4)


def measure():
    yield questions("a flock of 1,500 cells, 60 frames", colony(1500, 60))
    yield questions("a flock of 1,500 cells, 300 frames", colony(1500, 300))
    yield questions("a sheet of 1,500 cells, 200 frames", sheet(1500, 200))

    tracks = colony(10_000, 60)
    one, two = (best_time(partial(answer, tracks, workers), 2) for workers in (1, 2))
    measured = f"{one:.2f} s against {two:.2f} s: {one / two:.2f} times"
    yield row("Radius and leaders, 10,000 cells, 2 threads", measured, "1.8 times", one > 1.8 * two)

    # A flock bunches up over time, so growth is timed on even walkers.
    def both(tracks):
        return nif.interaction_radius(tracks, workers=1), nif.leaders(tracks, 50, workers=1)

    small = partial(both, colony(2_000, 60, 0))
    for what, size in (("cells", (20_000, 60)), ("frames", (2_000, 600))):
        large = partial(both, colony(*size, 0))
        time = best_time(large, 1) / best_time(small)
        memory = peak_megabytes(large) / peak_megabytes(small)
        measured = f"{time:.1f} times the time, {memory:.1f} times the memory"
        case = f"Radius and leaders, 10 times the {what}"
        yield row(case, measured, "12 times", max(time, memory) <= 12)
