"""A map of the unique, redundant and synergistic flow that each agent receives."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, chdtri

from ..info.estimators import complete_times
from ..settings.modes import DecompositionSettings
from ..work import map_chunks
from .agents import Agents, as_agents
from .decomposition_search import MAXIMUM, PAIRWISE, PICKS, SAMPLES_PER_COLUMN, SHIFTED, cross_fit
from .modes_maps import finish_map, neighbourhood
from .modes_series import Timeline, distances, neighbour_lists
from .rows import take

MOST_NEIGHBOURS = 48
TARGETS_PER_CHUNK = 32
RUN = 8  # steps in a row that go to the same half of the samples
LONG = 100  # steps, from which two past steps are used
ALPHA = 0.05
COLUMNS = ["unique", "redundant", "synergistic"]


def decomposition_map(
    data: Any, radius: float | None = None, *, order: int | None = None, **options: Any
) -> pd.DataFrame:
    """Split the TE that each agent receives, as the mean over its 4 strongest sources.

    This is a quick Gaussian search among 8 candidates, measured on other samples than it was
    chosen on, with the sampling bias removed. `decompose_pair` does the full search.

    Parameters
    ----------
    data : DataFrame or Dataset
        Tracks, or a field.
    radius : float, optional
        How far sources and partners may be. By default the interaction radius. Labels take all
        the other labels.
    order : int, optional
        Past steps of each series: by default 2, or 1 if a typical agent has under 100 steps.
    **options
        As for `as_agents`.

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``, and ``unique``, ``redundant`` and ``synergistic`` in bits. ``q``,
        ``significant``, NaN and ``attrs["summary"]`` are as in `mode_map`.
    """
    order = DecompositionSettings(order=order).order
    agents = as_agents(data, **options)
    radius, timeline = neighbourhood(agents, radius), Timeline(agents)
    steps = agents.rows.sum_by_agent(agents.responses >= 0) / agents.settings.stride
    long = steps.any() and np.median(steps[steps > 0]) >= LONG
    order = order or max(2 if long else 1, agents.settings.history)
    own, other = agents.target.values.shape[1], agents.source.values.shape[1]
    fewest = max(SAMPLES_PER_COLUMN * (own + 2 * other) * order, 15)  # in each half
    critical = float(chdtri(own * other * order, ALPHA / (PICKS - 1)))
    neighbours = neighbour_lists(agents, radius, MOST_NEIGHBOURS)
    targets = [k for k in np.flatnonzero(steps >= 2 * fewest) if len(neighbours[k])]

    def chunks() -> Iterator[tuple[Any, ...]]:
        for first in range(0, len(targets), TARGETS_PER_CHUNK):
            some = targets[first : first + TARGETS_PER_CHUNK]
            cases = [_case(agents, timeline, k, neighbours[k], radius) for k in some]
            yield cases, agents.settings.lag, order, fewest, critical

    total, label = -(-len(targets) // TARGETS_PER_CHUNK), "Unique and redundant flow"
    parts = map_chunks(_measure, chunks(), total=total, label=label, workers=agents.workers)
    found = np.full((len(steps), 4, 4), np.nan)
    found[targets] = np.concatenate([found[:0], *parts])
    table = finish_map(agents, radius, _columns(found), COLUMNS)
    table.attrs["order"] = order
    return table


def _case(
    agents: Agents, timeline: Timeline, target: int, neighbours: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The target's series, its neighbours' while they are near, and which of those overlap."""
    rows = timeline.rows(np.r_[target, neighbours], target)
    overlapping = np.zeros((len(neighbours),) * 2, bool)
    if agents.rows.grid:
        overlapping = distances(agents, neighbours[:, None], neighbours) <= agents.footprint
    elif agents.rows.kind == "cells":
        rows[1:][distances(agents, rows[1:], rows[:1]) > radius] = -1
    return take(agents.target.values, rows[0]), take(agents.source.values, rows[1:]), overlapping


def _measure(
    cases: list[tuple[np.ndarray, ...]], lag: int, order: int, fewest: int, critical: float
) -> np.ndarray:
    """[case, kind, bits | statistic | freedom | count], summed over sources and both halves."""
    found = np.full((len(cases), 4, 4), np.nan)
    for sums, (target, others, overlapping) in zip(found, cases, strict=True):
        times = complete_times([target], lag, order)
        if len(times) < 2 * fewest:
            continue
        runs = 2 * max(1, len(times) // (2 * RUN * lag))
        odd = np.arange(len(times)) * runs // len(times) % 2 == 1
        series = np.fmin(target, 1e30), np.fmin(others, 1e30), overlapping
        fits = np.concatenate(
            [cross_fit(*series, times[h], times[~h], lag, order, critical) for h in (odd, ~odd)]
        )
        fits = fits[np.isfinite(fits).all((1, 2)) & (fits[:, PAIRWISE, 2] > 0)]
        if len(fits):
            sums[:, :3], sums[:, 3] = fits.sum(0), len(fits)
    return found


def _columns(found: np.ndarray) -> dict[str, np.ndarray]:
    bits, statistic, freedom, count = found.T
    # Series that are smoother than the model allows for raise the statistic beyond its freedom.
    inflation = max(1.0, np.nansum(statistic[SHIFTED]) / max(np.nansum(freedom[SHIFTED]), 1))
    real = 1 - inflation * freedom / np.maximum(statistic, 1e-12)
    pairwise, minimum, maximum, _ = np.maximum(bits * real / count, 0)
    minimum, maximum = np.minimum(minimum, pairwise), np.maximum(maximum, pairwise)
    # The sources' tests share a target and the halves a choice: count them as half as many.
    tested = [PAIRWISE, MAXIMUM]
    p = 2 * chdtrc(freedom[tested] / 2, statistic[tested] / (2 * inflation)).min(0)
    parts = minimum, pairwise - minimum, maximum - pairwise
    return dict(zip(COLUMNS, parts, strict=True)) | {"p": np.minimum(p, 1)}
