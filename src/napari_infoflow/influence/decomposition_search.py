"""The cheap search behind the decomposition map, for one target.

Sources and partners are chosen on one half of the samples and measured on the other, then the
other way round. Choosing the strongest of many on the same samples would make a map of chance.
"""

import numpy as np

from ..core.kernels import kernel
from ..info.gaussian import conditional_information

GAP = 1e30  # stands for a missing value, since fast arithmetic may not look for NaN
SOURCES = 4
PICKS = 9  # so that each source has 8 candidates
MOST_PARTNERS = 3
SAMPLES_PER_COLUMN = 3
PAIRWISE, MINIMUM, MAXIMUM = range(3)
PRESENCE_COUNTS = 4  # degrees of freedom: among weak sources, prefer those that are mostly there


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
