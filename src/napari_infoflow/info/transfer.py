"""Plug-in transfer entropy, between plain series and of count tables.

The last three axes of a count table are [source, target's future, target's present].
"""

import warnings
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..core.kernels import kernel
from ..work import map_chunks
from .symbols import as_symbols, whole_number

MOST_STATES = 2**24
MOST_SERIES = 20_000
ROW_BYTES = 384  # of the source indicators that one pass over a target adds up
TARGETS_PER_CHUNK = 512


def transfer_entropy(
    source: ArrayLike,
    target: ArrayLike,
    lag: int = 1,
    history: int = 1,
    *,
    bins: int | None = None,
    circular: bool = False,
) -> float:
    """What the source's present adds to the target's own past in predicting it, in bits.

    This is the plug-in value, which is biased upward where samples are few.

    Parameters
    ----------
    source, target : (time,) or (time, trials) array
        Integers are symbols, and real numbers are binned. Samples with a NaN are left out.
    lag, history : int
        How many steps ahead the target is predicted, and from how many of its own last values.
    bins : int, optional
        For real numbers. By default 6, unless they take at most 16 values.
    circular : bool
        Real numbers are angles in radians, and get equal sectors in place of quantile bins.

    Returns
    -------
    float

    Examples
    --------
    >>> coin = np.random.default_rng(0).integers(2, size=10_000)
    >>> round(transfer_entropy(coin, np.roll(coin, 1)), 2)
    1.0
    """
    return float(table_transfer(count_table(source, target, lag, history, bins, circular)))


def te_matrix(
    symbols: ArrayLike,
    lag: int = 1,
    history: int = 1,
    *,
    bins: int | None = None,
    circular: bool = False,
    workers: int | None = None,
) -> np.ndarray:
    """The transfer entropy between every two of many series, in bits.

    Parameters
    ----------
    symbols : (time, n) array
        Integers are symbols, and real numbers are binned, column by column.
    lag, history, bins, circular
        As for `transfer_entropy`.
    workers : int, optional
        How many threads to use; by default all cores.

    Returns
    -------
    (n, n) array
        As [source, target]. A pair with no complete sample gets NaN.

    Examples
    --------
    >>> coin = np.random.default_rng(0).integers(2, size=10_000)
    >>> te_matrix(np.column_stack([coin, np.roll(coin, 1)])).round(2).tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    if np.ndim(symbols) != 2 or np.shape(symbols)[1] > MOST_SERIES:
        raise InputError(
            f"The series need the shape (time, n) with n at most {MOST_SERIES:,}, "
            f"not {np.shape(symbols)}."
        )
    series = as_symbols(symbols, bins, circular)
    shape = _table_shape(series, series, lag, history)
    states = _states(series, shape[1], int(lag), int(history))
    _check_samples(int((states >= 0).sum(1).max()), shape, stacklevel=3)
    counts = np.arange(series.shape[1] + 1)
    xlogx = counts * np.log2(np.maximum(counts, 1))
    n, width = len(series), max(1, ROW_BYTES // shape[0])
    blocks = [
        (slice(i, i + width), slice(j, j + TARGETS_PER_CHUNK))
        for i in range(0, n, width)
        for j in range(0, n, TARGETS_PER_CHUNK)
    ]
    chunks = ((series[i], states[j], shape[1], shape[2], xlogx) for i, j in blocks)
    parts: Iterable[np.ndarray]
    if len(blocks) == 1:  # starting a thread would take longer than the work
        parts = [_transfer_block(*next(chunks))]
    else:
        label = "Transfer entropy"
        parts = map_chunks(_transfer_block, chunks, total=len(blocks), label=label, workers=workers)
    matrix = np.empty((n, n))
    for part, block in zip(parts, blocks, strict=True):
        matrix[block] = part
    np.fill_diagonal(matrix, 0)
    return matrix


def table_transfer(counts: ArrayLike) -> np.ndarray:
    """The plug-in transfer entropy of each table, in bits; NaN for a table with no samples."""
    joint = np.asarray(counts, float)
    total = joint.sum((-3, -2, -1))
    bits = (joint * local_transfer(joint)).sum((-3, -2, -1))
    return np.divide(bits, total, out=np.full_like(total, np.nan), where=total > 0)


def local_transfer(counts: ArrayLike) -> np.ndarray:
    """log2 p(future | present, source) / p(future | present) in each cell; 0 where it is empty."""
    joint = np.asarray(counts, float)
    # einsum is several times as fast as sum along such short axes.
    own, with_source = np.einsum("...sfp->...fp", joint), np.einsum("...sfp->...sp", joint)
    above = joint * np.einsum("...fp->...p", own)[..., None, None, :]
    below = with_source[..., None, :] * own[..., None, :, :]
    return np.log2(np.divide(above, below, out=np.ones_like(joint), where=joint > 0))


def count_table(
    source: ArrayLike, target: ArrayLike, lag: int, history: int, bins: int | None, circular: bool
) -> np.ndarray:
    """Counts of [source, target's future, target's past]."""
    sources, targets = as_symbols(source, bins, circular), as_symbols(target, bins, circular)
    if sources.shape != targets.shape:
        raise InputError(
            f"The source and target differ in shape: {np.shape(source)} and {np.shape(target)}."
        )
    shape = _table_shape(sources, targets, lag, history)
    table = _count(sources, _states(targets, shape[1], int(lag), int(history)), *shape)
    _check_samples(int(table.sum()), shape, stacklevel=4)
    return table


def _table_shape(
    sources: np.ndarray, targets: np.ndarray, lag: int, history: int
) -> tuple[int, int, int]:
    lag, history = whole_number("lag", lag), whole_number("history", history)
    if lag + history > targets.shape[1]:
        raise InputError(
            f"Too few samples: a lag of {lag} and a history of {history} need at least "
            f"{lag + history} time points, not {targets.shape[1]}."
        )
    nx, ny = max(int(sources.max()) + 1, 1), max(int(targets.max()) + 1, 1)
    if nx * ny ** (min(history, 64) + 1) > MOST_STATES:
        raise InputError(
            f"{nx} source and {ny} target symbols with a history of {history} make more than "
            f"{MOST_STATES:,} states. Use a shorter history or fewer bins (integers are taken as "
            "symbols, so pass measurements as floats)."
        )
    return nx, ny, ny**history


def _check_samples(samples: int, shape: tuple[int, int, int], stacklevel: int) -> None:
    if not samples:
        raise InputError("Missing values leave no sample with both the source and the target.")
    if samples < (states := shape[0] * shape[1] * shape[2]):
        warnings.warn(
            f"Only {samples} samples for {states} states, so the value is biased upward. "
            "Use fewer bins or a shorter history.",
            stacklevel=stacklevel,
        )


@kernel
def _states(series: np.ndarray, symbols: int, lag: int, history: int) -> np.ndarray:
    """``past * symbols + future`` at each time; -1 where a part of it is missing."""
    n, length = series.shape
    states = np.full((n, length), -1, np.int32)
    for i in range(n):
        state, future = states[i, history - 1 : length - lag], series[i, history - 1 + lag :]
        for t in range(len(state)):
            state[t] = future[t]
        for back in range(history):
            past, place = series[i, history - 1 - back :], symbols ** (back + 1)
            for t in range(len(state)):
                state[t] = state[t] + place * past[t] if min(state[t], past[t]) >= 0 else -1
    return states


@kernel
def _count(sources: np.ndarray, states: np.ndarray, nx: int, ny: int, pasts: int) -> np.ndarray:
    table = np.zeros((nx, pasts * ny))
    for i in range(len(sources)):
        for t in range(sources.shape[1]):
            if sources[i, t] >= 0 and states[i, t] >= 0:
                table[sources[i, t], states[i, t]] += 1
    return table.reshape(nx, pasts, ny).transpose(0, 2, 1)


@kernel
def _transfer_block(
    sources: np.ndarray, states: np.ndarray, futures: int, pasts: int, xlogx: np.ndarray
) -> np.ndarray:
    """(source, target) TE. Adding up indicator rows counts every source's table at once."""
    n, length = sources.shape
    used = n * (max(sources.max(), 0) + 1)
    width = -(-used // 128) * 128
    indicators = np.zeros((length + 1, width), np.uint8)
    for t in range(length):
        for i in range(n):
            if sources[i, t] >= 0:
                indicators[t, sources[i, t] * n + i] = 1
    starts, times = np.empty(futures * pasts + 2, np.uint32), np.empty(length, np.uint32)
    small, joint = np.empty(width, np.uint8), np.empty(width, np.uint32)
    by_past, margin = np.empty(used, np.uint32), np.empty(n, np.uint32)
    result = np.zeros((len(states), n))
    for j in range(len(states)):
        _sort_times(states[j], starts, times)
        bits, samples = result[j], np.zeros(n)
        for past in range(pasts):
            if starts[past * futures] == starts[(past + 1) * futures]:
                continue
            by_past[:] = 0
            for state in range(past * futures, (past + 1) * futures):
                if starts[state] < starts[state + 1]:
                    _add_rows(indicators, times[starts[state] : starts[state + 1]], small, joint)
                    _add_term(joint[:used], 1.0, xlogx, margin, bits)
                    for c in range(used):
                        by_past[c] += joint[c]
            _add_term(by_past, -1.0, xlogx, margin, bits)
            for i in range(n):
                samples[i] += margin[i]
        for i in range(n):
            bits[i] = max(bits[i], 0.0) / samples[i] if samples[i] else np.nan
    return result.T


@kernel
def _sort_times(states: np.ndarray, starts: np.ndarray, times: np.ndarray) -> None:
    """Counting sort: ``times[starts[s]:starts[s + 1]]`` become the times in state s."""
    starts[:] = 0
    for t in range(len(states)):
        starts[np.uint32(states[t] + 2)] += states[t] >= 0
    for s in range(2, len(starts)):
        starts[s] += starts[s - 1]
    for t in range(len(states)):
        if states[t] >= 0:
            slot = np.uint32(states[t] + 1)
            times[starts[slot]] = t
            starts[slot] += 1


@kernel
def _add_rows(rows: np.ndarray, times: np.ndarray, small: np.ndarray, total: np.ndarray) -> None:
    """``total = rows[times].sum(0)``, added as bytes so that one instruction counts many pairs."""
    width, blank = rows.shape[1], np.uint32(len(rows) - 1)
    for c in range(width):
        total[c] = 0
    for first in range(0, len(times), 252):
        last = min(first + 252, len(times))
        for c in range(width):
            small[c] = 0
        for k in range(first, last, 4):
            t0 = times[k]
            t1 = times[k + 1] if k + 1 < last else blank
            t2 = times[k + 2] if k + 2 < last else blank
            t3 = times[k + 3] if k + 3 < last else blank
            for c in range(width):
                small[c] += rows[t0, c] + rows[t1, c] + rows[t2, c] + rows[t3, c]
        for c in range(width):
            total[c] += small[c]


@kernel
def _add_term(
    counts: np.ndarray, sign: float, xlogx: np.ndarray, margin: np.ndarray, bits: np.ndarray
) -> None:
    """Add ±(Σ n log n - N log N) over each source's symbols; leave N in `margin`."""
    n = len(bits)
    for i in range(n):
        margin[i] = 0
    for first in range(0, len(counts), n):
        for i in range(n):
            count = counts[np.uint64(first + i)]
            bits[i] += sign * xlogx[count]
            margin[i] += count
    for i in range(n):
        bits[i] -= sign * xlogx[margin[i]]
