"""Series as symbols 0, 1, 2, ..., with -1 where a value is missing."""

import operator
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.kernels import kernel

BINS = 6
FEW_VALUES = 16  # real numbers that take no more values than this are symbols already
SMALL_RANGE = 1024


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """`value` as an int, or an error that names it."""
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return operator.index(value)


def as_symbols(series: Any, bins: int | None = None, circular: bool = False) -> np.ndarray:
    """(time,) or (time, n) values as (n, time) symbols, numbered from 0.

    Integers are symbols already. Real numbers get equally full bins, series by series, or equal
    sectors if they are `circular` (radians). NaN, infinite and masked values are missing.
    """
    values = np.asarray(series)
    if values.dtype.kind not in "biuf":
        raise InputError(f"A series must hold integers or real numbers, not {values.dtype}.")
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"A series has the shape (time,) or (time, n), not {values.shape}.")
    if bins is not None and whole_number("bins", bins, 2) > SMALL_RANGE:
        raise InputError(f"There can be at most {SMALL_RANGE} bins, not {bins}.")
    whole = values.dtype.kind != "f"
    values = values.reshape(len(values), -1).T
    masked = np.ma.is_masked(series)
    if whole and not masked:
        symbols = np.empty(values.shape, np.int32)
        if _renumber(np.ascontiguousarray(values, np.int64), symbols):
            return symbols
    known = np.isfinite(values)
    if masked:
        known &= ~series.mask.reshape(values.T.shape).T
    symbols = np.full(values.shape, -1, np.int32)
    if circular and not whole:
        sectors = np.floor(values[known] % (2 * np.pi) * ((bins or BINS) / (2 * np.pi)))
        symbols[known] = sectors.astype(int) % (bins or BINS)
    elif len(levels := np.unique(values[known])) <= (bins or FEW_VALUES) or whole:
        symbols[known] = np.searchsorted(levels, values[known])
    else:
        for row, source, present in zip(symbols, values, known, strict=True):
            row[present] = _quantile_bins(source[present], bins or BINS)
    return symbols


def _quantile_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """Bins by mid-rank, so that equal values share one, whichever end they lie at."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) <= bins:
        return level
    of_level = (np.cumsum(counts) - counts / 2) * bins // len(values)
    return np.unique(of_level, return_inverse=True)[1][level]


@kernel
def _renumber(values: np.ndarray, symbols: np.ndarray) -> bool:
    """Write each value's rank among the distinct ones, if they span a small range."""
    flat, out = values.ravel(), symbols.ravel()
    low = high = flat[0]
    for i in range(len(flat)):
        low, high = min(low, flat[i]), max(high, flat[i])
    if float(high) - float(low) >= SMALL_RANGE or not 0 <= high - low < SMALL_RANGE:
        return False
    rank = np.zeros(high - low + 1, np.int32)
    for i in range(len(flat)):
        rank[np.uint64(flat[i] - low)] = 1
    seen = 0
    for level in range(len(rank)):
        rank[level], seen = seen, seen + rank[level]
    for i in range(len(flat)):
        out[i] = rank[np.uint64(flat[i] - low)]
    return True
