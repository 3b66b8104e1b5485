"""The least conditional mutual information over all channels that blur the condition.

Row y of `cells` lists p(y), p(x, y), p(y', y) and p(x, y', y), which have the `signs`
+, -, -, +. A channel q[k, y] mixes the rows into m = q @ cells, and then I(X; Y' | K) is
Σ signs · m log m. That is not convex in q, so descents from many starts race each other.
"""

import numpy as np

from ..core.kernels import kernel

LOWEST_LOGIT = -40.0
HEAT_ITERATIONS = 20
FINAL_ITERATIONS = 2000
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


@kernel(fastmath=True, inline="always")
def _softmax(logits: np.ndarray, channel: np.ndarray) -> None:
    """Write the channel, and shift the logits to end at 0."""
    outputs, n = logits.shape
    for y in range(n):
        top, total = logits[0, y], 0.0
        for k in range(outputs):
            top = max(top, logits[k, y])
        for k in range(outputs):
            logits[k, y] = max(logits[k, y] - top, LOWEST_LOGIT)
            channel[k, y] = np.exp(logits[k, y])
            total += channel[k, y]
        for k in range(outputs):
            channel[k, y] /= total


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
    (outputs, n), width = logits.shape, len(signs)
    _softmax(logits, channel)
    value = 0.0
    for k in range(outputs):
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
    cells: np.ndarray, signs: np.ndarray, logits: np.ndarray, iterations: int, tolerance: float
) -> float:
    """Exponentiated-gradient descent with momentum and an adaptive rate, in place."""
    outputs, n = logits.shape
    channel, mixed = np.empty((outputs, n)), np.empty(len(signs))
    gradient, trial_gradient = np.empty((outputs, n)), np.empty((outputs, n))
    trial, velocity = np.empty((outputs, n)), np.zeros((outputs, n))
    value = _evaluate(cells, signs, logits, channel, mixed, gradient)
    rate, earlier = 1 / (abs(value) + 1e-9), value
    per_mass = 1 / cells[:, 0]
    for iteration in range(1, iterations + 1):
        for k in range(outputs):
            for y in range(n):
                trial[k, y] = logits[k, y] + MOMENTUM * velocity[k, y]
                trial[k, y] -= rate * gradient[k, y] * per_mass[y]
        tried = _evaluate(cells, signs, trial, channel, mixed, trial_gradient)
        better = tried < value
        for k in range(outputs):
            for y in range(n):
                velocity[k, y] = trial[k, y] - logits[k, y] if better else 0.0
                if better:
                    logits[k, y], gradient[k, y] = trial[k, y], trial_gradient[k, y]
        value, rate = (tried, rate * 1.2) if better else (value, rate * 0.5)
        if iteration % 20 == 0:
            if earlier - value < tolerance:
                break
            earlier = value
    return value


@kernel
def least_information(
    cells: np.ndarray, signs: np.ndarray, starts: np.ndarray, tolerance: float
) -> float:
    """Race descents from the `starts` [start, k, y]: each round keeps a third, for longer."""
    logits, values = starts.copy(), np.zeros(len(starts))
    runners, iterations = len(starts), HEAT_ITERATIONS
    while runners > 1:
        latest = np.full(len(starts), np.inf)
        for _ in range(runners):
            s = np.argmin(values)
            latest[s], values[s] = _descend(cells, signs, logits[s], iterations, tolerance), np.inf
        values, runners, iterations = latest, runners // 3, 3 * iterations
    return _descend(cells, signs, logits[np.argmin(values)], FINAL_ITERATIONS, tolerance)
