"""The least conditional mutual information over all channels that blur the condition.

Row y of `cells` lists p(y), p(x, y), p(y', y) and p(x, y', y), which have the `signs`
+, -, -, +. A channel q[y, k] mixes the rows into m = q.T @ cells, and then I(X; Y' | K) is
Σ signs · m log m. That is not convex in q, so descents from many starts race each other.
"""

import numpy as np

from ..core.kernels import kernel

LOWEST_LOGIT = -40.0
HEAT_ITERATIONS = 12  # longer first rounds find no lower minima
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
def _exp(value: float) -> float:
    """exp from `LOWEST_LOGIT` to 0, likewise. It may be rough, as any weights make a channel."""
    x = value / 64
    root = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(6):
        root *= root
    return root


@kernel(fastmath=True, inline="always")
def _softmax(logits: np.ndarray, channel: np.ndarray, n: int) -> None:
    """Write the flat channel from `n` rows of flat logits, and shift each row to end at 0."""
    outputs = np.uint64(len(logits) // n)
    for y in range(n):
        start = np.uint64(y) * outputs
        top = logits[start]
        for i in range(start, start + outputs):
            top = max(top, logits[i])
        for i in range(start, start + outputs):
            logits[i] = max(logits[i] - top, LOWEST_LOGIT)
    for i in range(len(logits)):
        channel[i] = _exp(logits[i])
    for y in range(n):
        start, total = np.uint64(y) * outputs, 0.0
        for i in range(start, start + outputs):
            total += channel[i]
        for i in range(start, start + outputs):
            channel[i] *= 1 / total


@kernel(fastmath=True)
def _descend(
    cells: np.ndarray, signed: np.ndarray, logits: np.ndarray, iterations: int, tolerance: float
) -> float:
    """Exponentiated-gradient descent with momentum and an adaptive rate, on flat `logits` in place.

    `signed` is the `cells` times their signs. Rows are too short to vectorise, so all is flat.
    """
    (n, width), size = cells.shape, len(logits)
    channel, mixed = np.empty((n, size // n)), np.empty((width, size // n))
    slope, columns = np.empty((n, size // n)), cells.T
    shares, terms, slopes = channel.ravel(), mixed.ravel(), slope.ravel()
    trial, velocity = np.empty(size), np.empty(size)
    downhill, per_mass = np.empty(size), np.empty(size)
    for i in range(size):
        trial[i], per_mass[i] = logits[i], 1 / cells[i // (size // n), 0]
    value = earlier = rate = 0.0
    for iteration in range(iterations + 1):
        _softmax(trial, shares, n)
        np.dot(columns, channel, mixed)
        for i in range(len(terms)):
            terms[i] = _log2(terms[i] + 1e-300)
        np.dot(signed, mixed, slope)
        tried = 0.0
        for i in range(size):
            tried += shares[i] * slopes[i]
        if iteration == 0 or tried < value:
            momentum = MOMENTUM if iteration else 0.0
            for i in range(size):
                velocity[i], logits[i] = trial[i] - logits[i], trial[i]
            for i in range(size):
                downhill[i] = -slopes[i] * per_mass[i]
            value, rate = tried, rate * 1.2 if iteration else 1 / (abs(tried) + 1e-9)
        else:
            momentum, rate = 0.0, rate * 0.5
        if iteration % 20 == 0:
            if iteration and earlier - value < tolerance:
                break
            earlier = value
        for i in range(size):
            trial[i] = logits[i] + momentum * velocity[i] + rate * downhill[i]
    return value


def least_information(
    cells: np.ndarray, signs: np.ndarray, starts: np.ndarray, tolerance: float
) -> float:
    """Race descents from the `starts` [start, k, y]: each round keeps a third, for longer."""
    runners = list(starts.transpose(0, 2, 1).copy().reshape(len(starts), -1))
    signed, iterations = cells * signs, HEAT_ITERATIONS
    while len(runners) > 1:
        values = [_descend(cells, signed, logits, iterations, tolerance) for logits in runners]
        runners = [runners[s] for s in np.argsort(values)[: max(len(runners) // 3, 1)]]
        iterations *= 3
    return _descend(cells, signed, runners[0], FINAL_ITERATIONS, tolerance)
