"""What the inputs of a batch have in common: one route, one time step, and pooled answers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ..analyses import Settings
from ..influence import Agents, Radius, as_agents, interaction_radius
from ..influence.agents.choosing import best_time_step
from ..io import kind_of
from ..io.results import load
from ..io.results.folders import settled, updating
from ..provenance import settings_fingerprint
from ..result import Result
from .analysis import prepared, signal_image_of, trackability_of
from .samples import Sample

ROUTE, TIME_STEP = "route.json", "time_step.json"
MOST_JUDGED = 9  # movies; each takes a fraction of a second
MOST_TRIED = 3  # inputs; if none of them shows influence at any step, the shortest is kept
MOST_POOLED_ROWS = 10_000_000  # which take about 2 GB; more would add no precision that matters
FEWEST_FRAMES = 12


def is_movie(sample: Sample) -> bool:
    with suppress(OSError, ValueError):  # its own run will say why
        return kind_of(sample.path) == "stack"
    return False


def with_route(settings: Settings, samples: Sequence[Sample], folder: Path) -> Settings:
    """The settings with all movies tracked or none, which `folder` keeps for later runs."""
    movies = list(filter(is_movie, samples))
    if settings.tracking.track_cells is not None or not movies:
        return settings
    return settings.updated(
        tracking=_kept(settings, folder, ROUTE, partial(_route, settings, movies))
    )


def with_time_step(
    given: Settings, routed: Settings, samples: Sequence[Sample], folder: Path, workers: int | None
) -> Settings:
    """The `routed` settings with one lag and stride for all inputs, which are kept likewise."""
    if given.influence.lag or given.influence.stride:
        return routed
    choose = partial(_time_step, routed, samples, workers)
    return routed.updated(influence=_kept(given, folder, TIME_STEP, choose))


def _kept(
    settings: Settings, folder: Path, file: str, choose: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """What was chosen for these settings before, or else a new choice, if any input can be read."""
    key = settings_fingerprint(settings)
    if not (choice := settled(folder, file).content.get(key)) and (choice := choose()):
        with updating(folder, file) as record:  # another run may have chosen meanwhile
            record.commit({key: choice} | record.content, renew=True, overwrite=False)
            choice = record.content[key]
    return choice


def _in_turns(samples: Sequence[Sample]) -> Iterator[Sample]:
    """The first of each condition, then the second of each, and so on."""
    conditions = dict.fromkeys(sample.condition for sample in samples)
    groups = ([sample for sample in samples if sample.condition == name] for name in conditions)
    return (sample for turn in zip_longest(*groups) for sample in turn if sample)


def _route(settings: Settings, movies: Sequence[Sample]) -> dict[str, bool]:
    """Tracks, if most of the first few movies can be tracked."""
    votes = []
    for sample in _in_turns(movies):
        with suppress(OSError, ValueError):
            votes.append(trackability_of(sample.path, sample.own(settings)).reliable)
        if len(votes) == MOST_JUDGED:
            break
    return {"track_cells": 2 * sum(votes) > len(votes)} if votes else {}


def _time_step(
    settings: Settings, samples: Sequence[Sample], workers: int | None
) -> dict[str, int]:
    """The choice of the first input that shows influence."""
    shortest = []
    for sample in _in_turns(samples):
        with suppress(OSError, ValueError):  # its own run will say why
            agents = prepared(sample.path, sample.own(settings), workers)
            if step := best_time_step(agents):
                return step
            shortest.append({"lag": agents.settings.lag, "stride": agents.settings.stride})
        if len(shortest) == MOST_TRIED:
            break
    return shortest[0] if shortest else {}


def pooled_radius(files: Sequence[Path], workers: int | None) -> Radius:
    """One answer from the saved results of several movies."""
    movies = [_agents(load(file), MOST_POOLED_ROWS // len(files), workers) for file in files]
    return interaction_radius(movies)


def _agents(result: Result, most_rows: int, workers: int | None) -> Agents:
    """Of the result's first frames, if all of them would be more than its share."""
    data: Any = result.tracks if result.from_tracks else result.field
    options = result.settings.influence.model_dump(exclude={"radius"})
    first, stop = options["frames"] or (0, np.inf)
    first, stop = max(first, int(data["t"].min())), int(min(stop, data["t"].max() + 1))
    n_rows = len(data) if result.from_tracks else data["vy"].size
    if (n_frames := max(FEWEST_FRAMES, (stop - first) * most_rows // n_rows)) < stop - first:
        options["frames"] = first, first + n_frames
    image = signal_image_of(result)
    agents = as_agents(data, image=image, regions=result.regions, workers=workers, **options)
    empty = data[:0] if result.from_tracks else data.isel(t=slice(0))
    return replace(agents, data=empty.copy(deep=True))  # only its rows need stay in memory
