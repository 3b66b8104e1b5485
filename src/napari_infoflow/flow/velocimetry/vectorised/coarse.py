"""The kernels that come before the fit: smoothing, each window's texture, and the search.

In the search, lanes hold the shifts along x, and windows in a row share the sums over their
common columns. All arrays are flat, which numba compiles sooner.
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
from .lanes import (
    LANES,
    aligned,
    inlined_kernel,
    inner_kernel,
    lane_kernel,
    larger,
    load,
    spread,
    store,
    total,
)

ROWS = 4  # shifts along y that are summed at once
AHEAD = PAD + 2  # the row where unblurred pixels start: a row is overwritten once it is used up

assert PAD == LANES, "a frame's padding is written, and overshot, as one set of lanes"


def smooth(pixels: np.ndarray, shrink: int) -> tuple[np.ndarray, np.ndarray]:
    padded = np.empty([size + 2 * PAD for size in pixels.shape], np.float32)
    small = np.empty([-(-size // shrink) for size in pixels.shape], np.float32)
    line = np.zeros(padded.shape[1] + LANES, np.float32)
    # numpy converts the pixels, so that one kernel serves every type.
    padded[AHEAD : AHEAD + len(pixels), PAD:-PAD], padded[AHEAD:, -PAD:] = pixels, 0
    _blur(padded.ravel(), *pixels.shape, line)
    padded[:PAD], padded[-PAD:] = padded[PAD], padded[-PAD - 1]
    _shrink(padded.ravel(), padded.shape[1], shrink, line, *small.shape, small.ravel())
    return padded, small


@lane_kernel
def _blur(padded: np.ndarray, height: int, width: int, line: np.ndarray) -> None:
    """Filter by 1 4 6 4 1 each way, in place, and pad on the left and right."""
    pitch = width + 2 * PAD
    first, last = AHEAD * pitch + PAD, (AHEAD + height - 1) * pitch + PAD
    for at in range(first, last + 1, pitch):
        a, b = max(at - 2 * pitch, first), max(at - pitch, first)
        c, d = min(at + pitch, last), min(at + 2 * pitch, last)
        for x in range(0, width, LANES):
            near = load(padded, b + x) + load(padded, c + x)
            far = load(padded, a + x) + load(padded, d + x)
            store(line, x + 2, far + near * 4 + load(padded, at + x) * 6)
        line[0] = line[1] = line[2]
        line[width + 2] = line[width + 3] = line[width + 1]
        to = at - (AHEAD - PAD) * pitch
        for x in range(0, width, LANES):
            near, far = load(line, x + 1) + load(line, x + 3), load(line, x) + load(line, x + 4)
            store(padded, to + x, (far + near * 4 + load(line, x + 2) * 6) * (1 / 256))
        store(padded, to - PAD, spread(padded[to]))
        store(padded, to + width, spread(padded[to + width - 1]))


@lane_kernel
def _shrink(
    smooth: np.ndarray,
    pitch: int,
    factor: int,
    line: np.ndarray,
    rows: int,
    columns: int,
    small: np.ndarray,
) -> None:
    """Keep every `factor`-th pixel, each summed with eight around it against aliasing."""
    near = factor // 2
    for y in range(rows):
        for x in range(0, pitch, LANES):
            at, apart = (y * factor + PAD) * pitch + x, near * pitch
            store(line, x, load(smooth, at - apart) + load(smooth, at) + load(smooth, at + apart))
        for x in range(columns):
            at = x * factor + PAD
            small[y * columns + x] = line[at - near] + line[at] + line[at + near]


def energies(smooth: np.ndarray, grid: Grid) -> np.ndarray:
    found = np.empty((3, grid.rows, grid.columns), np.float32)
    layout = smooth.shape[1], *grid, grid.row_stride
    _energies(smooth.ravel(), *layout, *_weights(grid.window), found.ravel())
    return found


@lru_cache
def _weights(window: int) -> np.ndarray:
    """`window_weights`, filled up to whole sets of lanes."""
    return np.pad(window_weights(window), [(0, 0), (0, LANES)])


@lane_kernel
def _energies(
    smooth: np.ndarray,
    pitch: int,
    window: int,
    step: int,
    rows: int,
    columns: int,
    stride: int,
    taper: np.ndarray,
    flat: np.ndarray,
    found: np.ndarray,
) -> None:
    for n in range(rows * columns):
        corner = (n // columns * step + PAD) * pitch + n % columns * step + PAD
        mass = mean_y = mean_x = slope = curvature = untapered = spread(0)
        for x in range(0, window, LANES):
            tapered, plain = load(taper, x), load(flat, x) * flat[0]
            for y in range(0, window, stride):
                at, weight = corner + y * pitch + x, tapered * taper[y]
                up, down = load(smooth, at - pitch), load(smooth, at + pitch)
                left, right = load(smooth, at - 1), load(smooth, at + 1)
                gy, gx = down - up, right - left
                steep, bend = gy * gy + gx * gx, (up + down) + (left + right) - load(smooth, at) * 4
                mass += weight
                mean_y += weight * gy
                mean_x += weight * gx
                slope += weight * steep
                untapered += plain * steep
                curvature += weight * bend * bend
        tilt_y, tilt_x = total(mean_y), total(mean_x)
        shading = (tilt_y * tilt_y + tilt_x * tilt_x) / total(mass)
        found[n] = total(slope) - shading
        found[rows * columns + n] = total(curvature)
        found[2 * rows * columns + n] = total(untapered) - shading


def search(
    first: np.ndarray, second: np.ndarray, grid: Grid, wanted: np.ndarray, around: tuple[int, ...]
) -> np.ndarray:
    size, cost = grid.window // grid.shrink, _costs(grid.reach)
    lowest = [each - grid.reach for each in around]
    target = search_target(second, cost.shape, lowest)
    shifts = np.zeros((2, *wanted.shape), np.float32)
    images = (_with_moments(image, size) for image in (first, target))
    layout = first.shape[1], target.shape[1], size, grid.step / grid.shrink, grid.columns
    room = aligned((first.shape[1] + 3) * cost.size)
    scratch = room[2 * cost.size :], room[: 2 * cost.size]
    windows = wanted.ravel().nonzero()[0]
    _search(*images, *layout, windows, cost.ravel(), *cost.shape, *scratch, shifts.ravel())
    return (shifts.transpose(1, 2, 0) + np.array(lowest, np.float32)) * grid.shrink


@lru_cache
def _costs(reach: int) -> np.ndarray:
    """`search_costs`, filled up to whole sets of rows and lanes."""
    cost = search_costs(reach)
    return np.pad(cost, [(0, -len(cost) % n) for n in (ROWS, LANES)], constant_values=OUT_OF_REACH)


def _with_moments(image: np.ndarray, size: int) -> np.ndarray:
    """Three flat planes: the pixels, and the mean and variance of the patch that starts at each."""
    planes = np.zeros((3, image.size + LANES), np.float32)
    planes[0, : image.size] = image.ravel()
    lines = np.zeros(2 * (image.shape[1] + LANES), np.float32)
    _sum_patches(planes.ravel(), *image.shape, size, lines)
    return planes.ravel()


@lane_kernel
def _sum_patches(planes: np.ndarray, height: int, width: int, size: int, lines: np.ndarray) -> None:
    plane, line, share = len(planes) // 3, len(lines) // 2, 1 / (size * size)
    for top in range(0, (height - size + 1) * width, width):
        for left in range(0, width, LANES):
            mean = square = spread(0)
            for y in range(size):
                value = load(planes, top + y * width + left)
                mean += value
                square += value * value
            store(lines, left, mean * share)
            store(lines, line + left, square * share)
        for left in range(0, width - size + 1, LANES):
            mean = square = spread(0)
            for x in range(left, left + size):
                mean += load(lines, x)
                square += load(lines, line + x)
            variance = larger(square - mean * mean, square * ROUNDING + TINY)
            store(planes, plane + top + left, mean)
            store(planes, 2 * plane + top + left, variance)


@lane_kernel
def _search(
    first: np.ndarray,
    target: np.ndarray,
    width: int,
    pitch: int,
    size: int,
    step: float,
    columns: int,
    wanted: np.ndarray,
    cost: np.ndarray,
    down: int,
    across: int,
    running: np.ndarray,
    scores: np.ndarray,
    shifts: np.ndarray,
) -> None:
    """Score `down` by `across` shifts. Rows of `first` have `width`, and of `target` `pitch`."""
    own, other, table, multiplied = len(first) // 3, len(target) // 3, len(cost), -1
    for n in wanted:
        top, left = int(n // columns * step), int(n % columns * step)
        if top != multiplied:
            multiplied = top
            _multiply(first, target, width, pitch, top, size, down, across, running)
        mean, variance = first[own + top * width + left], first[2 * own + top * width + left]
        for dx in range(0, across, LANES):
            best = spread(-OUT_OF_REACH)
            for dy in range(down):
                shift, at = dy * across + dx, other + (top + dy) * pitch + left + dx
                product = load(running, (left + size) * table + shift)
                product -= load(running, left * table + shift)
                covariance = product * (1 / (size * size)) - load(target, at) * mean
                score = covariance * 2 / (load(target, other + at) + variance)
                store(scores, shift, score)
                best = larger(best, score - load(cost, shift))
            store(scores, table + dx, best)
        y, x = _peak(scores, cost, down, across)
        shifts[n] = y + _vertex(scores, y * across + x, across)
        shifts[len(shifts) // 2 + n] = x + _vertex(scores, y * across + x, np.int64(1))


@inlined_kernel
def _multiply(
    first: np.ndarray,
    target: np.ndarray,
    width: int,
    pitch: int,
    top: int,
    size: int,
    down: int,
    across: int,
    running: np.ndarray,
) -> None:
    """For each shift, the running sum along x of the products over `size` rows from `top`."""
    for dy in range(0, down, ROWS):
        for dx in range(0, across, LANES):
            r0 = r1 = r2 = r3 = spread(0)
            for x in range(width):
                s0 = s1 = s2 = s3 = spread(0)
                at = (top + dy) * pitch + x + dx
                t1, t2, t3 = (
                    load(target, at),
                    load(target, at + pitch),
                    load(target, at + 2 * pitch),
                )
                for y in range(size):  # each row of the target is loaded once, for four shifts
                    t0, t1, t2, t3 = t1, t2, t3, load(target, at + (y + 3) * pitch)
                    value = first[np.uint64((top + y) * width + x)]
                    s0 += t0 * value
                    s1 += t1 * value
                    s2 += t2 * value
                    s3 += t3 * value
                r0, r1, r2, r3 = r0 + s0, r1 + s1, r2 + s2, r3 + s3
                to = ((x + 1) * down + dy) * across + dx
                store(running, to, r0)
                store(running, to + across, r1)
                store(running, to + 2 * across, r2)
                store(running, to + 3 * across, r3)


@inlined_kernel
def _peak(scores: np.ndarray, cost: np.ndarray, down: int, across: int) -> tuple[int, int]:
    """The best whole shift. After the scores comes the best net score of each column."""
    y = x = 1
    best = np.float32(-OUT_OF_REACH)
    for dx in range(1, across - 1):
        net = scores[len(cost) + dx]
        x, best = (dx if net > best else x), max(best, net)
    best = np.float32(-OUT_OF_REACH)
    for dy in range(1, down - 1):
        net = scores[dy * across + x] - cost[dy * across + x]
        y, best = (dy if net > best else y), max(best, net)
    return y, x


@inner_kernel
def _vertex(scores: np.ndarray, at: int, apart: int) -> float:
    """Where a parabola through three scores peaks, at most one step from the middle one."""
    before, after = scores[at - apart], scores[at + apart]
    bend = 2 * scores[at] - before - after
    return min(max((after - before) / (2 * bend), -1.0), 1.0) if bend > 0 else 0.0
