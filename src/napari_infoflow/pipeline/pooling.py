"""What the inputs of a batch have in common: one time step, and one answer for each condition."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ..analyses import Settings
from ..influence import Agents, Radius, as_agents, interaction_radius
from ..influence.agents.choosing import best_time_step
from ..io.results import load
from ..io.results.folders import settled, updating
from ..result import Result, settings_fingerprint
from .analysis import prepared, signal_image_of
from .samples import Sample

TIME_STEP = "time_step.json"
MOST_TRIED = 3  # inputs; if none of them shows influence at any step, the shortest is kept
MOST_POOLED_ROWS = 10_000_000  # which take about 2 GB; more would add no precision that matters
FEWEST_FRAMES = 12


def with_time_step(
    settings: Settings, samples: Sequence[Sample], folder: Path, workers: int | None
) -> Settings:
    """The settings with one lag and stride for all inputs, which `folder` keeps for later runs."""
    if settings.influence.lag or settings.influence.stride:
        return settings
    key = settings_fingerprint(settings)
    if not (step := settled(folder, TIME_STEP).content.get(key)):
        if not (step := _chosen(settings, samples, workers)):
            return settings  # no input can be read
        with updating(folder, TIME_STEP) as record:  # another run may have chosen meanwhile
            record.commit({key: step} | record.content, renew=True, overwrite=False)
            step = record.content[key]
    return settings.updated(influence=step)


def _chosen(settings: Settings, samples: Sequence[Sample], workers: int | None) -> dict[str, int]:
    """The choice of the first input that shows influence, with the conditions taking turns."""
    conditions = dict.fromkeys(sample.condition for sample in samples)
    groups = ([sample for sample in samples if sample.condition == name] for name in conditions)
    shortest = []
    for sample in (sample for turn in zip_longest(*groups) for sample in turn if sample):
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
    data: Any = result.tracks if result.field is None else result.field
    options = result.settings.influence.model_dump(exclude={"radius"})
    first, stop = options["frames"] or (0, np.inf)
    first, stop = max(first, int(data["t"].min())), int(min(stop, data["t"].max() + 1))
    n_rows = len(data) if result.field is None else data["vy"].size
    if (n_frames := max(FEWEST_FRAMES, (stop - first) * most_rows // n_rows)) < stop - first:
        options["frames"] = first, first + n_frames
    image = signal_image_of(result)
    agents = as_agents(data, image=image, regions=result.regions, workers=workers, **options)
    empty = data[:0] if result.field is None else data.isel(t=slice(0))
    return replace(agents, data=empty.copy(deep=True))  # only its rows need stay in memory
