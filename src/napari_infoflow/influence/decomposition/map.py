"""A map of the unique, redundant and synergistic influence that each agent receives.

Sources and partners are chosen on one half of the samples and measured on the other, then the
other way round. Choosing the strongest of many on the same samples would make a map of chance.
"""

from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import chdtrc, chdtri

from ...core.kernels import kernel
from ...core.rows import take
from ...info.estimators import SAMPLES_PER_COLUMN, complete_times, conditional_information
from ...settings.influence import AgentOptions, with_agent_options
from ...settings.modes import DecompositionSettings
from ...work import map_chunks
from ..agents.choosing import as_agents
from ..agents.pairs import Timeline, distances, neighbour_lists
from ..agents.prepared import Agents
from ..parts import as_map, flows_overall, steadied, too_few_samples
from ..radius.estimate import Radius, neighbourhood

MOST_NEIGHBOURS = 48
TARGETS_PER_CHUNK = 32
RUN = 8  # steps in a row that go to the same half of the samples
LONG = 200  # steps, from which two past steps are used
_PARTNER_CHANCE = 0.05  # of taking a false partner; lax, since the other half measures it afresh
_FEWEST_IN_HALF = 15  # samples; fewer cannot rank the sources
CONTROL = 3  # follows PAIRWISE, MINIMUM and MAXIMUM
CONTROLS = 1000  # about this many targets get one

GAP = 1e30  # stands for a missing value, since fast arithmetic may not look for NaN
SOURCES = 4
PICKS = 9  # so that each source has 8 candidates
MOST_PARTNERS = 3
PAIRWISE, MINIMUM, MAXIMUM = range(3)
PRESENCE_COUNTS = 4  # degrees of freedom: among weak sources, prefer those that are mostly there


@with_agent_options
def decomposition_map(
    data: Any,
    radius: float | Radius | None = None,
    *,
    order: int | None = None,
    **options: Unpack[AgentOptions],
) -> pd.DataFrame:
    """Split the TE that each agent receives, as the mean over its 4 strongest sources.

    This is a quick Gaussian search among 8 candidates, measured on other samples than it was
    chosen on, with the sampling bias removed. It misses weak partners, so ``unique`` is an upper
    bound. `decompose_pair` does the full search.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    radius : float or Radius, optional
        How far sources and partners may be. By default the interaction radius. Labels take all
        the other labels.
    order : int, optional
        Past steps of each series: by default 2, or 1 if a typical agent has under 200 steps.
    **options

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``, and ``unique``, ``redundant`` and ``synergistic`` in bits.
        ``noise``, ``q``, ``significant``, NaN and ``attrs["sentence"]`` are as in `mode_map`.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> pair = nif.simulate(2, 2000, box=4, radius=3, leaders=1, links="one way", speed=0.3)
    >>> int(nif.decomposition_map(pair, 3)["unique"].idxmax())
    1
    """
    order = DecompositionSettings(order=order).order
    agents = as_agents(data, **options)
    reach, timeline = neighbourhood(agents, radius)[0], Timeline(agents)
    steps = agents.rows.sum_by_agent(agents.responses >= 0) / agents.settings.stride
    long = steps.any() and np.median(steps[steps > 0]) >= LONG
    order = order or max(2 if long else 1, agents.settings.history)
    own, other = agents.target.values.shape[1], agents.source.values.shape[1]
    fewest = max(SAMPLES_PER_COLUMN * (own + 2 * other) * order, _FEWEST_IN_HALF)
    critical = float(chdtri(own * other * order, _PARTNER_CHANCE / (PICKS - 1)))
    neighbours = neighbour_lists(agents, reach, MOST_NEIGHBOURS)
    targets = [k for k in np.flatnonzero(steps >= 2 * fewest).tolist() if len(neighbours[k])]

    def chunks() -> Iterator[tuple[Any, ...]]:
        for first in range(0, len(targets), TARGETS_PER_CHUNK):
            some = targets[first : first + TARGETS_PER_CHUNK]
            cases = [_case(agents, timeline, k, neighbours[k], reach) for k in some]
            yield cases, -(-CONTROLS // total), agents.settings.lag, order, fewest, critical

    total, label = -(-len(targets) // TARGETS_PER_CHUNK), "Unique and redundant influence"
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


@kernel
def cross_fit(
    target: np.ndarray,
    others: np.ndarray,
    presence: np.ndarray,
    overlapping: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    lag: int,
    order: int,
    critical: float,
) -> np.ndarray:
    """found[source, PAIRWISE | MINIMUM | MAXIMUM, bits | statistic | freedom | presence].

    `target` is (time, components), and `others` (n, time, components). `presence` is the share of
    the `test` samples in which each of the others is there.
    """
    picks = _strongest(_strengths(target, others, presence, train, lag, order), overlapping)
    layout = target.shape[1], target.shape[1] * order, others.shape[2] * order
    learned = _covariance(target, others, picks, train, lag, order)
    measured = _covariance(target, others, picks, test, lag, order)
    found = np.empty((min(SOURCES, len(picks)), 3, 4))
    for source in range(len(found)):
        for kind, direction in enumerate((0, -1, 1)):
            members = _search(learned, layout, source, direction, len(train), critical)
            row = found[source, kind]
            row[0], row[1], row[2] = _transfer(measured, layout, members, len(test))
            row[3] = presence[picks[source]]
    return found


@kernel
def _strengths(
    target: np.ndarray,
    others: np.ndarray,
    presence: np.ndarray,
    times: np.ndarray,
    lag: int,
    order: int,
) -> np.ndarray:
    """How promising each of the others is as a source; -inf for one that never changes."""
    design, covariance, row = _start(target, times, lag, order, others.shape[2] * order)
    future, own = np.arange(target.shape[1]), np.arange(target.shape[1], row)
    source, strength = np.arange(row, len(design)), np.full(len(others), -np.inf)
    for k in range(len(others)):
        _write_past(others[k], times, lag, order, design, row)
        _correlate(design, row, len(design), covariance)
        _, statistic, freedom = conditional_information(covariance, source, future, own, len(times))
        if freedom:
            strength[k] = statistic + freedom * (PRESENCE_COUNTS * presence[k] - 1)
    return strength


@kernel
def _strongest(strength: np.ndarray, overlapping: np.ndarray) -> np.ndarray:
    """The strongest few that do not overlap each other. `strength` is used up."""
    picks, count = np.empty(PICKS, np.int64), 0
    while count < PICKS and strength.max() > -np.inf:
        picks[count] = best = np.argmax(strength)
        count += 1
        for other in range(len(strength)):
            if other == best or overlapping[best, other]:
                strength[other] = -np.inf
    return picks[:count]


@kernel
def _search(
    covariance: np.ndarray,
    layout: tuple[int, int, int],
    source: int,
    direction: int,
    samples: int,
    critical: float,
) -> np.ndarray:
    """The source, and the partners that move its TE in `direction` by more than chance.

    An unrelated partner moves the χ² statistic by at most the source's partial correlation with
    the future, times a χ² variable, whose quantile is `critical`.
    """
    futures, owns, width = layout
    members = np.full(1 + MOST_PARTNERS, source)
    bits, statistic, _ = _transfer(covariance, layout, members[:1], samples)
    for size in range(1, len(members)):
        if not direction or SAMPLES_PER_COLUMN * (owns + (size + 1) * width) > samples:
            return members[:size]
        best, best_bits, best_statistic = -1, bits, statistic
        for other in range((len(covariance) - futures - owns) // width):
            if other not in members[:size]:
                members[size] = other
                tried = _transfer(covariance, layout, members[: size + 1], samples)
                if direction * (tried[1] - best_statistic) > 0:
                    best, best_bits, best_statistic = other, tried[0], tried[1]
        correlation = np.sqrt(1 - 2 ** (-2 * max(bits, best_bits) / futures))
        if best < 0 or abs(best_statistic - statistic) <= correlation * critical:
            return members[:size]
        members[size], bits, statistic = best, best_bits, best_statistic
    return members


@kernel
def _transfer(
    covariance: np.ndarray, layout: tuple[int, int, int], members: np.ndarray, samples: int
) -> tuple[float, float, float]:
    """TE from ``members[0]`` given the rest. `layout` is the widths of future, own and other."""
    futures, owns, width = layout
    columns = np.arange(futures + owns + width * len(members))
    for n in range(len(members)):
        for k in range(width):
            columns[futures + owns + (len(members) - 1 - n) * width + k] = (
                futures + owns + members[n] * width + k
            )
    source, given = columns[len(columns) - width :], columns[futures : len(columns) - width]
    return conditional_information(covariance, source, columns[:futures], given, samples)


@kernel
def _covariance(
    target: np.ndarray,
    others: np.ndarray,
    picks: np.ndarray,
    times: np.ndarray,
    lag: int,
    order: int,
) -> np.ndarray:
    design, covariance, first = _start(
        target, times, lag, order, len(picks) * others.shape[2] * order
    )
    row = first
    for k in picks:
        row = _write_past(others[k], times, lag, order, design, row)
    _correlate(design, first, row, covariance)
    return covariance


@kernel
def _start(
    target: np.ndarray, times: np.ndarray, lag: int, order: int, extra: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """A design of the target's future and past with room for more rows, and the first free one."""
    size = target.shape[1] * (1 + order) + extra
    design = np.zeros((size, len(times)))
    row = _write_past(
        target, times, lag, order, design, _write_past(target, times, 0, 1, design, 0)
    )
    covariance = np.empty((size, size))
    _correlate(design, 0, row, covariance)
    return design, covariance, row


@kernel(fastmath=True)
def _write_past(
    series: np.ndarray, times: np.ndarray, lag: int, order: int, design: np.ndarray, row: int
) -> int:
    """Write unit rows of a (time, components) series from `row` on, with 0 in the gaps.

    Returns the next free row.
    """
    for back in range(lag, lag + order):
        for component in range(series.shape[1]):
            out, total, known, squares = design[row], 0.0, 0, 0.0
            for t in range(len(times)):
                out[t] = series[np.uint64(times[t] - back), component]
            for t in range(len(times)):
                total += out[t] if out[t] < GAP / 2 else 0.0
                known += out[t] < GAP / 2
            mean = total / max(known, 1)
            for t in range(len(times)):
                out[t] = out[t] - mean if out[t] < GAP / 2 else 0.0
                squares += out[t] * out[t]
            scale = 1 / np.sqrt(squares) if squares > 1e-20 else 0.0
            for t in range(len(times)):
                out[t] *= scale
            row += 1
    return row


@kernel(fastmath=True)
def _correlate(design: np.ndarray, first: int, last: int, covariance: np.ndarray) -> None:
    """Fill in the covariances of the rows from `first` to `last` with all before them."""
    for i in range(first, last):
        for j in range(i + 1):
            total = 0.0
            for t in range(design.shape[1]):
                total += design[i, t] * design[j, t]
            covariance[i, j] = covariance[j, i] = total
