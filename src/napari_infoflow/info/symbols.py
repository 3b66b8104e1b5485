"""The one binning: values as symbols 0, 1, 2, ..., with -1 where a value is missing."""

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
        symbols[known] = sectors(values[known], bins or BINS)
    elif (states := as_states(values[known], np.inf if whole else bins or FEW_VALUES)) is not None:
        symbols[known] = states
    else:
        for row, source, present in zip(symbols, values, known, strict=True):
            row[present] = quantile_bins(source[present], bins or BINS)
    return symbols


def as_states(values: np.ndarray, most: float) -> np.ndarray | None:
    """Each value's rank among the distinct ones; None if there are more of those than `most`."""
    if len(np.unique(values[:SMALL_RANGE])) > most:  # spares the sort of a long series
        return None
    levels = np.unique(values)
    return np.searchsorted(levels, values) if len(levels) <= most else None


def quantile_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """Equally full bins of finite values, or one for each value if there are no more than `bins`.

    Equal values share the bin of their middle rank, so a tie at either end is treated alike.
    """
    if (states := as_states(values, bins)) is not None:
        return states
    ranked = np.sort(values)
    cuts = np.arange(1, bins) * (len(values) - 1) // bins  # the last rank below each edge
    edges = ranked[cuts]
    first, stop = (np.searchsorted(ranked, edges, side) for side in ("left", "right"))
    above = (first + stop - 1) * bins > 2 * np.arange(1, bins) * (len(values) - 1)
    starts = np.unique(np.where(above, first, stop))
    return np.searchsorted(ranked[starts[(starts > 0) & (starts < len(values))]], values, "right")


def sectors(angles: np.ndarray, bins: int) -> np.ndarray:
    """Which of `bins` equal sectors of the circle each angle, in radians, lies in."""
    return np.floor(angles * (bins / (2 * np.pi))) % bins


def direction_symbols(directions: np.ndarray, bins: int) -> np.ndarray:
    """(n, 2) unit vectors as sectors, or (n, 3) as the nearest of evenly spread directions."""
    if directions.shape[1] == 2:
        symbols = sectors(np.arctan2(directions[:, 0], directions[:, 1]), bins)
    else:
        symbols = (directions @ _sphere_points(bins).T).argmax(1)
    return np.where(np.isnan(directions[:, 0]), -1, symbols).astype(np.int8)


def _sphere_points(count: int) -> np.ndarray:
    if count == 6:
        return np.vstack([np.eye(3), -np.eye(3)])
    z = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack(
        [z, np.sqrt(1 - z**2) * np.sin(angle), np.sqrt(1 - z**2) * np.cos(angle)]
    )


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
