"""Conditional mutual information of Gaussian variables, from their covariance matrix."""

import numpy as np

from ..core.kernels import kernel

NOTHING_LEFT = 1e-10  # of a unit variance: the variable is a linear mix of those before it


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
