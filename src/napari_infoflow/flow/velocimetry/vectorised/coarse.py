"""The kernels that come before the fit: smoothing, each window's texture, and the search.

In the search, lanes hold the shifts along x, and windows in a row share the sums over their
common columns.
"""

from functools import lru_cache

import numpy as np

from ..frames import (
    OUT_OF_REACH,
    PAD,
    ROUNDING,
    TINY,
    Grid,
    search_costs,
    search_target,
    window_weights,
)
from .lanes import LANES, aligned, lane_kernel, larger, load, spread, store, total

ROWS = 4  # shifts along y that are summed at once

assert PAD == LANES, "a frame's padding is written, and overshot, as one set of lanes"


def smooth(pixels: np.ndarray, shrink: int) -> tuple[np.ndarray, np.ndarray]:
    padded = np.empty([size + 2 * PAD for size in pixels.shape], np.float32)
    small = np.empty([-(-size // shrink) for size in pixels.shape], np.float32)
    line = np.zeros(padded.shape[1], np.float32)
    _blur(pixels, line, padded)
    padded[:PAD], padded[-PAD:] = padded[PAD], padded[-PAD - 1]
    _shrink(padded, shrink, line, small)
    return padded, small


@lane_kernel
def _blur(pixels: np.ndarray, line: np.ndarray, padded: np.ndarray) -> None:
    """Filter by 1 4 6 4 1 each way, and pad on the left and right."""
    height, width = pixels.shape
    four, six = np.float32(4), np.float32(6)
    for y in range(height):
        a, b, c, d = max(y - 2, 0), max(y - 1, 0), min(y + 1, height - 1), min(y + 2, height - 1)
        for x in range(width):
            near = np.float32(pixels[b, x]) + np.float32(pixels[c, x])
            far = np.float32(pixels[a, x]) + np.float32(pixels[d, x])
            line[x + 2] = far + four * near + six * np.float32(pixels[y, x])
        line[0] = line[1] = line[2]
        line[width + 2] = line[width + 3] = line[width + 1]
        start = (y + PAD) * padded.shape[1] + PAD
        for x in range(0, width, LANES):
            beside, beyond = (
                load(line, x + 1) + load(line, x + 3),
                load(line, x) + load(line, x + 4),
            )
            store(padded, start + x, (beyond + beside * 4 + load(line, x + 2) * 6) * (1 / 256))
        store(padded, start - PAD, spread(padded[y + PAD, PAD]))
        store(padded, start + width, spread(padded[y + PAD, PAD + width - 1]))


@lane_kernel
def _shrink(smooth: np.ndarray, factor: int, line: np.ndarray, small: np.ndarray) -> None:
    """Keep every `factor`-th pixel, each summed with eight around it against aliasing."""
    near = factor // 2
    for y in range(len(small)):
        row = y * factor + PAD
        for x in range(len(line)):
            line[x] = smooth[row - near, x] + smooth[row, x] + smooth[row + near, x]
        before, at, after = line[PAD - near :], line[PAD:], line[PAD + near :]
        for x in range(small.shape[1]):
            column = np.uint64(x * factor)
            small[y, x] = before[column] + at[column] + after[column]


def energies(smooth: np.ndarray, grid: Grid) -> np.ndarray:
    weights = np.zeros((2, grid.window + LANES), np.float32)
    weights[:, : grid.window] = window_weights(grid.window)
    found = np.zeros((3, grid.rows, grid.columns), np.float32)
    _energies(smooth, grid, grid.row_stride, weights, found)
    return found


@lane_kernel
def _energies(
    smooth: np.ndarray, grid: Grid, stride: int, weights: np.ndarray, energies: np.ndarray
) -> None:
    pitch = smooth.shape[1]
    for row in range(grid.rows):
        for column in range(grid.columns):
            corner = (row * grid.step + PAD) * pitch + column * grid.step + PAD
            mass = mean_y = mean_x = slope = curvature = untapered = spread(0)
            for x in range(0, grid.window, LANES):
                taper, plain = load(weights, x), load(weights, weights.shape[1] + x) * weights[1, 0]
                for y in range(0, grid.window, stride):
                    at, weight = corner + y * pitch + x, taper * weights[0, y]
                    up, down = load(smooth, at - pitch), load(smooth, at + pitch)
                    left, right = load(smooth, at - 1), load(smooth, at + 1)
                    gy, gx = down - up, right - left
                    bend = (up + down) + (left + right) - load(smooth, at) * 4
                    mass += weight
                    mean_y += weight * gy
                    mean_x += weight * gx
                    slope += weight * (gy * gy + gx * gx)
                    untapered += plain * (gy * gy + gx * gx)
                    curvature += weight * bend * bend
            shading = (total(mean_y) ** 2 + total(mean_x) ** 2) / total(mass)
            energies[0, row, column] = total(slope) - shading
            energies[1, row, column] = total(curvature)
            energies[2, row, column] = total(untapered) - shading


def search(
    first: np.ndarray, second: np.ndarray, grid: Grid, wanted: np.ndarray, around: tuple[int, ...]
) -> np.ndarray:
    size, cost = grid.window // grid.shrink, _costs(grid.reach)
    lowest = np.subtract(around, grid.reach)
    target = search_target(second, cost.shape, lowest)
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
    return (shifts + lowest.astype(np.float32)) * grid.shrink


@lru_cache
def _costs(reach: int) -> np.ndarray:
    """`search_costs`, filled up to whole sets of rows and lanes."""
    cost = search_costs(reach)
    return np.pad(cost, [(0, -len(cost) % n) for n in (ROWS, LANES)], constant_values=OUT_OF_REACH)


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
            variance = larger(square - mean * mean, square * ROUNDING + TINY)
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
                best = spread(-OUT_OF_REACH)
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
    best = np.float32(-OUT_OF_REACH)
    for dx in range(1, cost.shape[1] - 1):
        x, best = (dx if scores[1, 0, dx] > best else x), max(best, scores[1, 0, dx])
    best = np.float32(-OUT_OF_REACH)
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
