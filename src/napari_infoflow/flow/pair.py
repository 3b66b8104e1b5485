"""From two frames to their vectors, each with its state."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..work import kernel
from .frames import PAD, Frame, Grid
from .refine import Matches, refine
from .search import search, shrink
from .status import Status
from .texture import Texture, find_texture

LEAST_QUALITY = 0.5
CONVINCING = 0.9  # a match this good stands even where its neighbours disagree


class Vectors(NamedTuple):
    shift: np.ndarray  # (..., rows, columns, 2) px
    quality: np.ndarray
    status: np.ndarray


def measure_pair(
    first: Frame, second: Frame, mask: np.ndarray | None, grid: Grid, engine: str
) -> Vectors:
    """Measure the windows whose centre lies in `mask`, (2, y, x) booleans or None for all."""
    wanted, usable = _where_to_look(first, second, mask, grid)
    texture = find_texture(first.smooth, grid, wanted)
    occupied = wanted & ~texture.empty
    seeds = search(
        shrink(first.smooth, grid.window),
        shrink(second.smooth, grid.window),
        grid,
        occupied,
        np.zeros(2, int),
    )
    matches = refine(first.smooth, second.smooth, usable, grid, seeds, occupied)
    good = _credible(matches, texture, grid)
    for _ in range(3):
        expected, odd = _compare(matches, good, occupied, grid)
        retry = occupied & (odd | ~good) & np.isfinite(expected[..., 0])
        if not retry.any():
            break
        again = refine(first.smooth, second.smooth, usable, grid, expected, retry)
        better = _credible(again, texture, grid) & ~(
            good & (1 - again.quality > 3 * (1 - matches.quality) + 0.1)
        )
        better &= ~(good & (np.abs(again.shift - matches.shift).max(-1) < 1))
        if not better.any():
            break
        for old, new in zip(matches, again, strict=True):
            old[better] = new[better]
        good |= better
    good &= ~_compare(matches, good, occupied, grid)[1] | (matches.quality > CONVINCING)
    status = np.full(wanted.shape, Status.REJECTED, np.int8)
    status[texture.empty | texture.grainy] = Status.EMPTY
    status[good], status[~wanted] = Status.MEASURED, Status.MASKED
    return Vectors(np.where(good[..., None], matches.shift, np.nan), matches.quality, status)


def _where_to_look(
    first: Frame, second: Frame, mask: np.ndarray | None, grid: Grid
) -> tuple[np.ndarray, np.ndarray | None]:
    """The windows to measure, and padded weights of the pixels to use unless all are."""
    wanted, usable = np.ones((grid.rows, grid.columns), bool), None
    if mask is not None:
        wanted, usable = grid.sample(mask[0]) & grid.sample(mask[1]), mask[0]
    for known in first.known, second.known:
        if known is not None:
            wanted &= grid.sample(ndimage.uniform_filter(known, grid.window, np.float32)) > 0.5
            usable = known if usable is None else usable & known
    return wanted, None if usable is None else np.pad(usable, PAD).astype(np.float32, order="C")


def _credible(matches: Matches, texture: Texture, grid: Grid) -> np.ndarray:
    """Matches that are precise, and better than noise would find by chance."""
    beyond_chance = max(np.tanh(15 / grid.window), LEAST_QUALITY)
    least = np.where(texture.grainy, beyond_chance, LEAST_QUALITY)
    return (matches.quality > least) & (matches.error < 1.5)


def _compare(
    matches: Matches, good: np.ndarray, wanted: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    expected = np.full(matches.shift.shape, np.nan, np.float32)
    _medians(matches.shift, good, wanted, np.empty(8, np.float32), expected)
    gap = np.hypot(*np.moveaxis(matches.shift - expected, -1, 0))
    known = gap[good & (gap >= 0)]
    typical = np.quantile(known, 0.75) if known.size else 0
    return expected, gap > 2 + 4 * typical


@kernel
def _medians(
    shift: np.ndarray, good: np.ndarray, wanted: np.ndarray, ordered: np.ndarray, out: np.ndarray
) -> None:
    rows, columns = good.shape
    for row in range(rows):
        for column in range(columns):
            for axis in range(2 if wanted[row, column] else 0):
                n = 0
                for y in range(max(row - 1, 0), min(row + 2, rows)):
                    for x in range(max(column - 1, 0), min(column + 2, columns)):
                        if good[y, x] and (y != row or x != column):
                            value = shift[y, x, axis]
                            for k in range(n):
                                ordered[k], value = min(ordered[k], value), max(ordered[k], value)
                            ordered[n] = value
                            n += 1
                if n:
                    out[row, column, axis] = (ordered[n // 2] + ordered[(n - 1) // 2]) / 2
