"""The least conditional mutual information over all channels that blur the condition.

Row y of `cells` lists p(y), p(x, y), p(y', y) and p(x, y', y), which have the `signs`
+, -, -, +. A channel q[k, y] mixes the rows into m = q @ cells, and then I(X; Y' | K) is
Σ signs · m log m. That is not convex in q, so descents from many starts race each other.
"""

import numpy as np

from ..work import kernel

LOWEST_LOGIT = -40.0
HEAT_STEPS = 25
FINAL_STEPS = 2000
MOMENTUM = 0.8


@kernel(fastmath=True, inline="always")
def _log2(value: float) -> float:
    """log2 of a positive number to 1e-14, in a form that the compiler vectorises."""
    bits = np.float64(value).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between 1/√2 and √2
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    tail = 1 / 9 + z * (1 / 11 + z * (1 / 13 + z * (1 / 15)))
    atanh = s * (1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * tail))))
    return np.int32(exponent) + 2 / np.log(2) * atanh


@kernel(fastmath=True)
def _evaluate(
    cells: np.ndarray,
    signs: np.ndarray,
    logits: np.ndarray,
    channel: np.ndarray,
    mixed: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """The information under the channel softmax(logits); also writes its gradient."""
    n, width = cells.shape
    for y in range(n):
        top, total = logits[0, y], 0.0
        for k in range(n):
            top = max(top, logits[k, y])
        for k in range(n):
            logits[k, y] = max(logits[k, y] - top, LOWEST_LOGIT)
            channel[k, y] = np.exp(logits[k, y])
            total += channel[k, y]
        for k in range(n):
            channel[k, y] /= total
    value = 0.0
    for k in range(n):
        for c in range(width):
            mixed[c] = 1e-300
        for y in range(n):
            share = channel[k, y]
            for c in range(width):
                mixed[c] += share * cells[y, c]
        for c in range(width):
            mixed[c] = signs[c] * _log2(mixed[c])
        for y in range(n):
            slope = 0.0
            for c in range(width):
                slope += cells[y, c] * mixed[c]
            gradient[k, y] = slope
            value += channel[k, y] * slope
    return value


@kernel(fastmath=True)
def _descend(
    cells: np.ndarray, signs: np.ndarray, logits: np.ndarray, steps: int, tolerance: float
) -> float:
    """Exponentiated-gradient descent with momentum and an adaptive step, in place."""
    n = len(cells)
    channel, mixed = np.empty((n, n)), np.empty(len(signs))
    gradient, trial_gradient = np.empty((n, n)), np.empty((n, n))
    trial, velocity = np.empty((n, n)), np.zeros((n, n))
    value = _evaluate(cells, signs, logits, channel, mixed, gradient)
    rate, earlier = 1 / (abs(value) + 1e-9), value
    for step in range(1, steps + 1):
        for k in range(n):
            for y in range(n):
                trial[k, y] = logits[k, y] + MOMENTUM * velocity[k, y]
                trial[k, y] -= rate * gradient[k, y] / cells[y, 0]
        tried = _evaluate(cells, signs, trial, channel, mixed, trial_gradient)
        better = tried < value
        for k in range(n):
            for y in range(n):
                velocity[k, y] = trial[k, y] - logits[k, y] if better else 0.0
                if better:
                    logits[k, y], gradient[k, y] = trial[k, y], trial_gradient[k, y]
        value, rate = (tried, rate * 1.2) if better else (value, rate * 0.5)
        if step % 20 == 0:
            if earlier - value < tolerance:
                break
            earlier = value
    return value


@kernel
def least_information(
    cells: np.ndarray, signs: np.ndarray, starts: np.ndarray, finalists: int, tolerance: float
) -> float:
    """Descend briefly from each of the (s, n, n) `starts`, then finish the best few."""
    logits, values = starts.copy(), np.empty(len(starts))
    for s in range(len(starts)):
        values[s] = _descend(cells, signs, logits[s], HEAT_STEPS, tolerance)
    least = np.inf
    for _ in range(finalists):
        s = int(np.argmin(values))
        least = min(least, _descend(cells, signs, logits[s], FINAL_STEPS, tolerance))
        values[s] = np.inf
    return least
