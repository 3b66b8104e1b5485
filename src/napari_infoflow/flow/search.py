"""The coarse step: where each window went, to about a pixel, by direct correlation.

A shift scores twice the covariance of the two patches over the sum of their variances. That is
their correlation where they have the same contrast, and less where a cell meets mere noise.
Lanes hold the shifts along x, and windows in a row share the sums over their common columns.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from .frames import Grid
from .lanes import LANES, aligned, lane_kernel, larger, load, spread, store

NEARNESS = 0.15  # what the farthest shift loses in score: of two like cells, the nearer wins
ROWS = 4  # shifts along y that are summed at once


def search(
    first: np.ndarray, second: np.ndarray, grid: Grid, wanted: np.ndarray, around: tuple[int, ...]
) -> np.ndarray:
    """The (rows, columns, 2) shifts, in pixels, of the `wanted` windows between shrunken frames.

    The search reaches half a window each way from `around`, which is in shrunken pixels.
    """
    size, reach = grid.window // grid.shrink, -(-grid.window // (2 * grid.shrink)) + 1
    cost = _cost(reach)
    target = second  # its (y, x) is where (y, x) of `first` lands under the most negative shift
    for axis, spare in enumerate(cost.shape):
        places = np.arange(second.shape[axis] + spare) + around[axis] - reach
        target = target.take(places, axis, mode="clip")
    shifts = np.zeros((*wanted.shape, 2), np.float32)
    _search(
        first,
        target,
        _moments(first, size),
        _moments(target, size),
        size,
        grid.step / grid.shrink,
        wanted,
        cost,
        aligned(first.shape[1] + 1, *cost.shape),
        aligned(2, *cost.shape),
        shifts,
    )
    return (shifts + np.subtract(around, reach, dtype=np.float32)) * grid.shrink


def overall_shift(first: np.ndarray, second: np.ndarray) -> tuple[int, ...]:
    """The whole-pixel shift that best lays one frame over the other, however large."""
    spectrum = fft.rfft2(second) * fft.rfft2(first).conj()
    match = fft.irfft2(spectrum / (np.sqrt(np.abs(spectrum)) + 1e-9), first.shape)
    peak = np.unravel_index(match.argmax(), match.shape)
    return tuple(int(at + n // 2) % n - n // 2 for at, n in zip(peak, match.shape, strict=True))


@lru_cache
def _cost(reach: int) -> np.ndarray:
    """What each shift loses in score. The outermost only serve to locate a peak beside them."""
    dy, dx = ((np.arange(-(-(2 * reach + 1) // n) * n) - reach) / reach for n in (ROWS, LANES))
    beyond = np.maximum(np.abs(dy)[:, None], np.abs(dx)) >= 1
    return np.where(beyond, 9, NEARNESS * (dy[:, None] ** 2 + dx**2)).astype(np.float32)


def _moments(image: np.ndarray, size: int) -> np.ndarray:
    """(2, y, x): the mean and the variance of the patch whose corner is at each pixel."""
    moments = np.zeros((2, len(image) + 1, image.shape[1]), np.float32)
    _sum_patches(image, size, np.zeros((2, image.shape[1] + LANES), np.float32), moments)
    return moments


@lane_kernel
def _sum_patches(image: np.ndarray, size: int, lines: np.ndarray, moments: np.ndarray) -> None:
    width, share = image.shape[1], np.float32(1 / size**2)
    for top in range(len(image) - size + 1):
        for x in range(width):
            lines[0, x] = lines[1, x] = 0
        for y in range(top, top + size):
            for x in range(width):
                lines[0, x] += image[y, x]
                lines[1, x] += image[y, x] * image[y, x]
        for left in range(0, width - size + 1, LANES):
            mean = square = spread(0)
            for x in range(left, left + size):
                mean += load(lines, x) * share
                square += load(lines, lines.shape[1] + x) * share
            variance = larger(square - mean * mean, square * 1e-5 + 1e-12)  # above rounding error
            store(moments, top * width + left, mean)
            store(moments, moments.size // 2 + top * width + left, variance)


@lane_kernel
def _search(
    first: np.ndarray,
    target: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    size: int,
    step: float,
    wanted: np.ndarray,
    cost: np.ndarray,
    running: np.ndarray,
    scores: np.ndarray,
    shifts: np.ndarray,
) -> None:
    pitch, width, table = target.shape[1], cost.shape[1], cost.size
    for row in range(wanted.shape[0]):
        top = int(row * step)
        multiplied = False
        for column in range(wanted.shape[1]):
            if not wanted[row, column]:
                continue
            if not multiplied:
                multiplied = True
                _multiply(first, target, top, size, running)
            left = int(column * step)
            mean, variance = own[0, top, left], own[1, top, left]
            for dx in range(0, width, LANES):
                best = spread(-9)
                for dy in range(len(cost)):
                    shift, at = dy * width + dx, (top + dy) * pitch + left + dx
                    product = load(running, (left + size) * table + shift)
                    product -= load(running, left * table + shift)
                    covariance = product * (1 / size**2) - load(other, at) * mean
                    score = covariance * 2 / (load(other, other.size // 2 + at) + variance)
                    store(scores, shift, score)
                    best = larger(best, score - load(cost, shift))
                store(scores, table + dx, best)
            shifts[row, column, 0], shifts[row, column, 1] = _peak(scores, cost)


@lane_kernel
def _multiply(
    first: np.ndarray, target: np.ndarray, top: int, size: int, running: np.ndarray
) -> None:
    """For each shift, the running sum along x of the products over `size` rows from `top`."""
    pitch, (_, height, width) = target.shape[1], running.shape
    for dy in range(0, height, ROWS):
        for dx in range(0, width, LANES):
            r0 = r1 = r2 = r3 = spread(0)
            for x in range(first.shape[1]):
                s0 = s1 = s2 = s3 = spread(0)
                for y in range(top, top + size):
                    value, at = first[np.uint64(y), x], (y + dy) * pitch + x + dx
                    s0 += load(target, at) * value
                    s1 += load(target, at + pitch) * value
                    s2 += load(target, at + 2 * pitch) * value
                    s3 += load(target, at + 3 * pitch) * value
                r0, r1, r2, r3 = r0 + s0, r1 + s1, r2 + s2, r3 + s3
                to = ((x + 1) * height + dy) * width + dx
                store(running, to, r0)
                store(running, to + width, r1)
                store(running, to + 2 * width, r2)
                store(running, to + 3 * width, r3)


@lane_kernel
def _peak(scores: np.ndarray, cost: np.ndarray) -> tuple[float, float]:
    """The best shift, between pixels. ``scores[1, 0]`` holds the best net score of each column."""
    y = x = 1
    best = np.float32(-9)
    for dx in range(1, cost.shape[1] - 1):
        x, best = (dx if scores[1, 0, dx] > best else x), max(best, scores[1, 0, dx])
    best = np.float32(-9)
    for dy in range(1, len(cost) - 1):
        net = scores[0, dy, x] - cost[dy, x]
        y, best = (dy if net > best else y), max(best, net)
    return (
        y + _vertex(scores[0, y - 1, x], scores[0, y, x], scores[0, y + 1, x]),
        x + _vertex(scores[0, y, x - 1], scores[0, y, x], scores[0, y, x + 1]),
    )


@lane_kernel
def _vertex(before: float, peak: float, after: float) -> float:
    """Where a parabola through three scores peaks, at most one step from the middle one."""
    bend = 2 * peak - before - after
    return min(max((after - before) / (2 * bend), -1.0), 1.0) if bend > 0 else 0.0
