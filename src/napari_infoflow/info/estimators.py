"""Transfer entropy between two series, given any others: a Gaussian and a discrete estimator.

Series are (time, components) with NaN where missing, listed as target, source, then the others.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ..core.errors import InputError
from ..core.kernels import kernel

TARGET, SOURCE = 0, 1
FEWEST_SAMPLES = 20  # below this, the χ² law of the test is no guide
SAMPLES_PER_COLUMN = 3  # with fewer, a regression mostly fits noise
SAMPLES_PER_STATE = 5  # the usual least count for a cell of a χ² table
SAMPLES_PER_ORDER = 15  # with fewer, BIC cannot tell one order from the next
PLENTY = 100  # samples, down to which gaps may thin the data
LONGEST_ORDER = 8

NOTHING_LEFT = 1e-10  # of a unit variance: the variable is a linear mix of those before it


class TestedTransfer(NamedTuple):
    bits: float
    p_value: float  # of there being no transfer


def complete_times(series: Sequence[np.ndarray], lag: int, order: int) -> np.ndarray:
    """The times at which the target, and the past of every series, are known."""
    known = np.logical_and.reduce([np.isfinite(values).all(1) for values in series])
    times = np.flatnonzero(np.isfinite(series[TARGET]).all(1))
    times = times[times >= lag + order - 1]
    for back in range(lag, lag + order):
        times = times[known[times - back]]
    return times


def _chance(statistic: float, freedom: float) -> float:
    return float(chdtrc(freedom, statistic)) if freedom else 1.0


class Estimator(ABC):
    """Every value comes from the same samples, so that conditioning sets can be compared."""

    def __init__(self, series: Sequence[np.ndarray], lag: int, order: int) -> None:
        self.series, self.order = series, order
        self.times = complete_times(series, lag, order)
        self.earlier = self.times - lag - np.arange(order)[:, None]

    def past(self, values: np.ndarray) -> np.ndarray:
        """(order × components, samples), the latest step first."""
        return values[self.earlier].transpose(0, 2, 1).reshape(-1, len(self.times))

    @abstractmethod
    def fits(self, given: Sequence[int]) -> bool:
        """Whether there are enough samples to condition on these series."""

    @abstractmethod
    def transfer(self, given: Sequence[int]) -> TestedTransfer:
        """TE from the source to the target, given the past of these series."""

    @abstractmethod
    def transfers(self, given: Sequence[int], extras: Iterable[np.ndarray]) -> Iterator[float]:
        """The same in bits, given also each of the `extras` in turn."""

    @abstractmethod
    def rival_p_value(self, other: int) -> float:
        """Small if a series both resembles the source and adds to its prediction of the target."""

    @abstractmethod
    def bic(self, order: int) -> float:
        """The Bayesian information criterion of predicting the target from all the series."""


def choose_order(kind: type[Estimator], series: Sequence[np.ndarray], lag: int) -> int:
    """The longest order that BIC picks for the target with one other series, or with them all.

    The whole system alone would not do: a chain of one-step links has order 1, at which its two
    ends seem unrelated.
    """
    groups = [[series[TARGET], other] for other in series[SOURCE:]] + [list(series)]
    available, chosen = len(complete_times(series, lag, 1)), 1
    longest = 1
    for order in range(2, LONGEST_ORDER + 1):  # gaps cost more samples at each further step
        if len(complete_times(series, lag, order)) >= max(
            min(available / 2, PLENTY), SAMPLES_PER_ORDER * order
        ):
            longest = order
    for group in groups if longest > 1 else []:
        estimator = kind(group, lag, longest)
        chosen = max(chosen, 1 + int(np.argmin([estimator.bic(k + 1) for k in range(longest)])))
    return chosen


class Gaussian(Estimator):
    """Linear prediction, from one covariance matrix."""

    def __init__(self, series: Sequence[np.ndarray], lag: int, order: int) -> None:
        super().__init__(series, lag, order)
        blocks = [*map(self.past, series), series[TARGET][self.times].T]
        self.design = _unit_rows(np.concatenate(blocks))
        self.covariance = self.design @ self.design.T
        ends = np.cumsum([len(block) for block in blocks])
        *self.columns, self.future = np.split(np.arange(ends[-1]), ends[:-1])

    def _conditions(self, given: Sequence[int]) -> np.ndarray:
        return np.concatenate([self.columns[k] for k in (TARGET, *given)])

    def fits(self, given: Sequence[int]) -> bool:
        return len(self.times) >= SAMPLES_PER_COLUMN * len(self._conditions((SOURCE, *given)))

    def transfer(self, given: Sequence[int]) -> TestedTransfer:
        return self._estimate(self.covariance, self._conditions(given))

    def transfers(self, given: Sequence[int], extras: Iterable[np.ndarray]) -> Iterator[float]:
        conditions, n = self._conditions(given), len(self.design)
        used = np.concatenate([conditions, self.columns[SOURCE], self.future])
        design = self.design[used]
        for extra in extras:
            rows = _unit_rows(self.past(extra))
            covariance = np.zeros((n + len(rows),) * 2)
            covariance[:n, :n], covariance[n:, n:] = self.covariance, rows @ rows.T
            covariance[used, n:] = design @ rows.T
            covariance[n:, :n] = covariance[:n, n:].T
            yield self._estimate(covariance, np.append(conditions, n + np.arange(len(rows)))).bits

    def rival_p_value(self, other: int) -> float:
        rival, n = self.columns[other], len(self.times)
        tests = (
            conditional_information(self.covariance, rival, self.columns[SOURCE], rival[:0], n),
            conditional_information(
                self.covariance, rival, self.future, self._conditions([SOURCE]), n
            ),
        )
        return max(_chance(statistic, freedom) for _, statistic, freedom in tests)

    def _estimate(self, covariance: np.ndarray, conditions: np.ndarray) -> TestedTransfer:
        bits, statistic, freedom = conditional_information(
            covariance, self.columns[SOURCE], self.future, conditions, len(self.times)
        )
        if np.isinf(bits):
            raise InputError(
                "The target is an exact linear function of the source's past (alone or with other "
                "series), so the Gaussian transfer entropy is infinite. Use estimator='discrete'."
            )
        return TestedTransfer(bits, _chance(statistic, freedom))

    def bic(self, order: int) -> float:
        pasts = np.concatenate([own[: len(own) * order // self.order] for own in self.columns])
        left = residual_variances(self.covariance, np.append(pasts, self.future))
        n, weights = len(self.times), np.count_nonzero(left[: len(pasts)]) * len(self.future)
        if n < SAMPLES_PER_COLUMN * len(pasts):
            return np.inf
        return n * np.log(np.maximum(left[len(pasts) :], 1e-12)).sum() + weights * np.log(n)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows of mean 0 and length 1, or all 0 where a row is constant but for rounding."""
    size = np.abs(rows).max(1, keepdims=True)
    rows = np.divide(rows, np.where(size > 0, size, 1), order="C")
    rows -= rows.mean(1, keepdims=True)
    length = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    rows /= np.where(length > 1e-14 * np.sqrt(rows.shape[1]), length, np.inf)
    return rows


@kernel
def conditional_information(
    covariance: np.ndarray, source: np.ndarray, future: np.ndarray, given: np.ndarray, samples: int
) -> tuple[float, float, float]:
    """I(source; future | given) in bits, Bartlett's χ² statistic, and its degrees of freedom.

    The arguments are column numbers in a matrix of unit variances. The information is infinite
    where the source fixes the future exactly.
    """
    before = residual_variances(covariance, np.concatenate((given, future)))[len(given) :]
    after = residual_variances(covariance, np.concatenate((given, source, future)))
    conditions = sources = futures = 0
    nats = 0.0
    for k in range(len(given)):
        conditions += after[k] > 0
    for k in range(len(source)):
        sources += after[len(given) + k] > 0
    for k in range(len(future)):
        if before[k] > 0:
            futures += 1
            nats += 0.5 * np.log(before[k] / after[len(given) + len(source) + k])
    free = samples - 1 - conditions - (sources + futures + 1) / 2
    return max(nats, 0.0) / np.log(2), 2 * free * max(nats, 0.0), float(sources * futures)


@kernel
def residual_variances(covariance: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The variance that is left of each column, given those before it; 0 if there is none."""
    n = len(columns)
    part, left = np.empty((n, n)), np.zeros(n)
    for i in range(n):
        for j in range(i, n):
            part[i, j] = covariance[columns[i], columns[j]]
    for k in range(n):
        if eliminate(part, k):
            left[k] = part[k, k]
    return left


@kernel(fastmath=True)
def eliminate(covariance: np.ndarray, k: int) -> bool:
    """Condition the variables after k on k, in the upper triangle. False if k adds nothing."""
    n, variance = len(covariance), covariance[k, k]
    if variance < NOTHING_LEFT:
        return False
    for i in range(k + 1, n):
        slope = covariance[k, i] / variance
        for j in range(i, n):
            covariance[i, j] -= slope * covariance[k, j]
    return True


class Discrete(Estimator):
    """Counts of symbols, less the Miller-Madow bias, which grows with each condition."""

    def __init__(self, series: Sequence[np.ndarray], lag: int, order: int) -> None:
        super().__init__(series, lag, order)
        self.states = [_joint(self.past(values)) for values in series]
        self.future = _joint(series[TARGET][self.times].T)

    def _conditions(self, given: Sequence[int]) -> np.ndarray:
        return _joint(self.states[k] for k in (TARGET, *given))

    def fits(self, given: Sequence[int]) -> bool:
        return len(self.times) >= SAMPLES_PER_STATE * (self._conditions((SOURCE, *given)).max() + 1)

    def transfer(self, given: Sequence[int]) -> TestedTransfer:
        return _counted(self.states[SOURCE], self.future, self._conditions(given))

    def transfers(self, given: Sequence[int], extras: Iterable[np.ndarray]) -> Iterator[float]:
        conditions = self._conditions(given)
        for extra in extras:
            more = _joint([conditions, *self.past(extra)])
            yield _counted(self.states[SOURCE], self.future, more).bits

    def rival_p_value(self, other: int) -> float:
        rival = self.states[other]
        resembles = _counted(rival, self.states[SOURCE], np.zeros_like(rival))
        adds = _counted(rival, self.future, self._conditions([SOURCE]))
        return max(resembles.p_value, adds.p_value)

    def bic(self, order: int) -> float:
        states = _joint(row for values in self.series for row in self.past(values)[:order])
        n, count = len(self.times), states.max() + 1
        if n < SAMPLES_PER_STATE * count:
            return np.inf
        weights = _joint([states, self.future]).max() + 1 - count
        return 2 * _surprise(self.future, states) + weights * np.log(n)


def _counted(source: np.ndarray, future: np.ndarray, conditions: np.ndarray) -> TestedTransfer:
    """I(source; future | conditions), from the states of each sample."""
    informed = _joint([conditions, source])
    nats = _surprise(future, conditions) - _surprise(future, informed)
    futures = _varieties(_joint([conditions, future]), conditions)
    freedom = int((_varieties(informed, conditions) - 1) @ (futures - 1))
    bits = (nats - freedom / 2) / (len(future) * np.log(2))
    return TestedTransfer(bits, _chance(2 * max(nats, 0), freedom))


def _joint(rows: Iterable[np.ndarray]) -> np.ndarray:
    """Number the combinations of symbols that occur."""
    codes = np.zeros(1, np.int64)
    for row in rows:
        codes = pd.factorize(codes * (int(row.max()) + 1) + row.astype(np.int64))[0]
    return codes


def _surprise(outcomes: np.ndarray, states: np.ndarray) -> float:
    """The conditional entropy in nats, times the number of samples."""
    alone, both = np.bincount(states), np.bincount(_joint([states, outcomes]))
    return float(alone @ np.log(alone) - both @ np.log(both))


def _varieties(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """How many `fine` states occur within each `coarse` one."""
    parent = np.empty(fine.max() + 1, np.int64)
    parent[fine] = coarse
    return np.bincount(parent)
