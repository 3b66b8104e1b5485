"""A map of the unique, redundant and synergistic flow that each agent receives."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, chdtri

from ..core.rows import take
from ..info.estimators import complete_times
from ..settings.modes import DecompositionSettings
from ..work import map_chunks
from .agents import Agents, as_agents
from .decomposition_search import GAP, MAXIMUM, PAIRWISE, PICKS, SAMPLES_PER_COLUMN, cross_fit
from .modes_maps import as_map, flows_overall, steadied, too_few_samples
from .modes_series import Timeline, distances, neighbour_lists
from .radius import Radius, neighbourhood

MOST_NEIGHBOURS = 48
TARGETS_PER_CHUNK = 32
RUN = 8  # steps in a row that go to the same half of the samples
LONG = 200  # steps, from which two past steps are used
ALPHA = 0.05
CONTROL = 3  # follows PAIRWISE, MINIMUM and MAXIMUM
CONTROLS = 1000  # about this many targets get one


def decomposition_map(
    data: Any, radius: float | Radius | None = None, *, order: int | None = None, **options: Any
) -> pd.DataFrame:
    """Split the TE that each agent receives, as the mean over its 4 strongest sources.

    This is a quick Gaussian search among 8 candidates, measured on other samples than it was
    chosen on, with the sampling bias removed. `decompose_pair` does the full search.

    Parameters
    ----------
    data : DataFrame or Dataset
        Tracks, or a field.
    radius : float or Radius, optional
        How far sources and partners may be. By default the interaction radius. Labels take all
        the other labels.
    order : int, optional
        Past steps of each series: by default 2, or 1 if a typical agent has under 200 steps.
    **options
        As for `as_agents`.

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``, and ``unique``, ``redundant`` and ``synergistic`` in bits.
        ``noise``, ``q``, ``significant``, NaN and ``attrs["sentence"]`` are as in `mode_map`.
    """
    order = DecompositionSettings(order=order).order
    agents = as_agents(data, **options)
    reach, timeline = neighbourhood(agents, radius)[0], Timeline(agents)
    steps = agents.rows.sum_by_agent(agents.responses >= 0) / agents.settings.stride
    long = steps.any() and np.median(steps[steps > 0]) >= LONG
    order = order or max(2 if long else 1, agents.settings.history)
    own, other = agents.target.values.shape[1], agents.source.values.shape[1]
    fewest = max(SAMPLES_PER_COLUMN * (own + 2 * other) * order, 15)  # in each half
    critical = float(chdtri(own * other * order, ALPHA / (PICKS - 1)))
    neighbours = neighbour_lists(agents, reach, MOST_NEIGHBOURS)
    targets = [k for k in np.flatnonzero(steps >= 2 * fewest).tolist() if len(neighbours[k])]

    def chunks() -> Iterator[tuple[Any, ...]]:
        for first in range(0, len(targets), TARGETS_PER_CHUNK):
            some = targets[first : first + TARGETS_PER_CHUNK]
            cases = [_case(agents, timeline, k, neighbours[k], reach) for k in some]
            yield cases, -(-CONTROLS // total), agents.settings.lag, order, fewest, critical

    total, label = -(-len(targets) // TARGETS_PER_CHUNK), "Unique and redundant flow"
    parts = map_chunks(_measure, chunks(), total=total, label=label, workers=agents.workers)
    found = np.concatenate([np.empty((0, 4, 4)), *parts])
    if not (measured := found[:, PAIRWISE, 2] > 0).any():
        raise too_few_samples(agents)
    table = _as_table(agents, np.array(targets)[measured], found[measured])
    table.attrs |= {"radius": reach, "order": order}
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


def _measure(cases: list[tuple[np.ndarray, ...]], controls: int, *how: Any) -> np.ndarray:
    """[case, kind, bits | statistic | freedom | presence], with a last kind for the control.

    The first few cases are repeated with the neighbours out of step, which shows what chance gives.
    """
    found = np.zeros((len(cases), CONTROL + 1, 4))
    for k, (target, others, overlapping) in enumerate(cases):
        found[k, :CONTROL] = _both_halves(target, others, overlapping, *how)
        if k < controls:
            shifted = np.roll(others, len(target) // 2, axis=1)
            found[k, CONTROL] = _both_halves(target, shifted, overlapping, *how)[PAIRWISE]
    return found


def _both_halves(
    target: np.ndarray,
    others: np.ndarray,
    overlapping: np.ndarray,
    lag: int,
    order: int,
    fewest: int,
    critical: float,
) -> np.ndarray:
    """The sum of `cross_fit` over sources and halves."""
    times, total = complete_times([target], lag, order), np.zeros((CONTROL, 4))
    if len(times) < 2 * fewest:
        return total
    runs = 2 * max(1, len(times) // (2 * RUN * lag))
    odd = np.arange(len(times)) * runs // len(times) % 2 == 1
    there, series = np.isfinite(others[:, :, 0]), (np.fmin(target, GAP), np.fmin(others, GAP))
    for train, test in (times[odd], times[~odd]), (times[~odd], times[odd]):
        presence = there[:, test - lag].mean(1)
        fits = cross_fit(*series, presence, overlapping, train, test, lag, order, critical)
        total += fits[np.isfinite(fits).all((1, 2))].sum(0)
    return total


def _as_table(agents: Agents, measured: np.ndarray, found: np.ndarray) -> pd.DataFrame:
    bits, statistic, freedom, presence = found.T
    # Series that are smoother than the model allows for raise the statistic beyond its freedom.
    chance = freedom * max(1.0, statistic[CONTROL].sum() / max(freedom[CONTROL].sum(), 1))
    statistic = np.maximum(statistic, 1e-12)
    # A source passes nothing on while it is away, so values are per step in which it is there.
    per_statistic = bits / statistic / np.maximum(presence, 1)
    values = (per_statistic * (statistic - chance))[:CONTROL]
    # Tests that share a target and a choice vary together. The controls show by how much, and
    # twice that allows for long tails.
    controls = freedom[CONTROL] > 0
    strays = (statistic[CONTROL, controls] / chance[CONTROL, controls] - 1) ** 2
    alike = max(2.0, strays @ freedom[CONTROL, controls] / max(controls.sum(), 1))
    independent = np.maximum(freedom, 1) / alike
    noise = (per_statistic * chance * np.sqrt(2 / independent))[PAIRWISE]
    p = chdtrc(independent, independent * statistic / np.maximum(chance, 1))
    p_values = np.fmin(p[PAIRWISE], p[MAXIMUM])
    pairwise, minimum, maximum = np.maximum(steadied(values, noise), 0)
    minimum, maximum = np.minimum(minimum, pairwise), np.maximum(maximum, pairwise)
    parts = {"unique": minimum, "redundant": pairwise - minimum, "synergistic": maximum - pairwise}
    overall = flows_overall(agents, values[PAIRWISE], noise)
    return as_map(agents, measured, parts, noise, p_values, overall)
