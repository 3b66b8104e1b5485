"""The coarse step: where each window went, to about a pixel, by direct correlation."""

import numpy as np

from ..work import kernel
from .frames import Grid, smoothed, unpadded
from .lanes import LANES, load, spread, store

NEARNESS = 0.15  # what the farthest shift loses in score: of two like cells, the nearer wins


def shrink_factor(window: int) -> int:
    """How much smaller the searched frames are. Past 4, fine texture would be lost."""
    return 1 if window < 14 else 2 if window < 28 else 4


def shrink(smooth: np.ndarray, window: int) -> np.ndarray:
    """A smoothed frame at the scale of the search, with zero mean and unit variance."""
    small = unpadded(smooth)
    if shrink_factor(window) == 4:
        small = unpadded(smoothed(small[::2, ::2].copy()))
    if shrink_factor(window) > 1:
        small = small[::2, ::2]
    small = small.copy()
    small -= small.mean()
    small /= np.sqrt(np.square(small).mean()) or 1
    return small


def search(
    first: np.ndarray, second: np.ndarray, grid: Grid, wanted: np.ndarray, around: np.ndarray
) -> np.ndarray:
    """The (rows, columns, 2) shifts of the `wanted` windows between two shrunken frames.

    The search reaches a little over half a window from the shift `around`, in shrunken pixels.
    """
    factor = shrink_factor(grid.window)
    size = grid.window // factor
    reach = -(-grid.window // (2 * factor)) + 1
    # Pixel (y, x) of `target` is where (y, x) of `first` lands under the most negative shift.
    target = second
    for axis, spare in enumerate((4, LANES)):
        places = np.arange(-reach, second.shape[axis] + reach + spare) + around[axis]
        target = target.take(places, axis, mode="clip")
    span = 2 * reach + 1
    offsets = (np.arange(-(-span // LANES) * LANES, dtype=np.float32) - reach) / reach
    cost = offsets
    shifts = np.zeros((*wanted.shape, 2), np.float32)
    scores = np.zeros((span + 3, len(offsets)), np.float32)
    _search(
        first,
        target,
        grid.step / factor,
        wanted,
        cost,
        np.empty((size, size), np.float32),
        scores,
        shifts,
    )
    return (shifts + (around - reach).astype(np.float32)) * factor


@kernel(fastmath=True)
def _search(
    first: np.ndarray,
    target: np.ndarray,
    step: float,
    wanted: np.ndarray,
    cost: np.ndarray,
    patch: np.ndarray,
    scores: np.ndarray,
    shifts: np.ndarray,
) -> None:
    size, span = len(patch), len(scores) - 3
    pitch, width = target.shape[1], scores.shape[1]
    for row in range(wanted.shape[0]):
        for column in range(wanted.shape[1]):
            if not wanted[row, column]:
                continue
            top, left = int(row * step), int(column * step)
            mean = energy = np.float32(0)
            for y in range(size):
                for x in range(size):
                    mean += first[top + y, left + x]
            mean /= np.float32(size * size)
            for y in range(size):
                for x in range(size):
                    patch[y, x] = first[top + y, left + x] - mean
                    energy += patch[y, x] * patch[y, x]
            for dy in range(span):
                for dx in range(0, span, LANES):
                    cross = sums = squares = spread(0)
                    for y in range(size):
                        for x in range(size):
                            seen = load(target, (top + dy + y) * pitch + left + dx + x) - mean
                            cross += seen * patch[y, x]
                            sums += seen
                            squares += seen * seen
                    both = squares - sums * sums * (1 / size**2) + (energy + 1e-12)
                    store(scores, dy * width + dx, cross * 2 / both)
            best, by, bx = -np.inf, 0, 0
            for dy in range(1, span - 1):
                for dx in range(1, span - 1):
                    score = (
                        scores[dy, dx]
                        - NEARNESS
                        * ((dy - span // 2) ** 2 + (dx - span // 2) ** 2)
                        / (span // 2) ** 2
                    )
                    if score > best:
                        best, by, bx = score, dy, dx
            shifts[row, column, 0] = by + _vertex(
                scores[by - 1, bx], scores[by, bx], scores[by + 1, bx]
            )
            shifts[row, column, 1] = bx + _vertex(
                scores[by, bx - 1], scores[by, bx], scores[by, bx + 1]
            )


@kernel
def _vertex(before: float, peak: float, after: float) -> float:
    """Where a parabola through three scores peaks, at most one step from the middle one."""
    bend = 2 * peak - before - after
    return min(max((after - before) / (2 * bend), -1.0), 1.0) if bend > 0 else 0.0
