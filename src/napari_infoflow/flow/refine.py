"""The fine step: each window's shift to a fraction of a pixel, from its own pixels alone.

The second frame, moved back by the current shift, is regressed on eight terms of the first:

====  ======================================  ===========================================
0, 1  a constant, and the window itself       changes of background and brightness
2, 3  its slopes along y and x                the shift that remains (Lucas-Kanade)
4-7   those slopes, each times y and times x  stretch and shear, so that the shift is the
                                              one at the centre, wherever the cells lie
====  ======================================  ===========================================
"""

from typing import NamedTuple

import numpy as np

from ..work import kernel
from .frames import PAD, Grid
from .lanes import LANES, aligned, load, spread, store, total

TERMS = LANES // 2  # so that a row of the Gram matrix and of its inverse share one set of lanes
STEPS = 10
SETTLED = 0.06  # px
STIFFNESS = 0.04  # ridge on stretch and shear, relative to the window's slope energy
RIM = 1  # outermost pixels of a frame, which smoothing distorts
NOISE_AREA = 12.0  # pixels over which smoothing spreads one pixel's noise


class Matches(NamedTuple):
    """What was found for each of (rows, columns) windows. NaN where nothing was."""

    shift: np.ndarray  # (rows, columns, 2) px
    quality: np.ndarray  # correlation of the window with its match
    error: np.ndarray  # standard error of the shift, px


def refine(
    first: np.ndarray,
    second: np.ndarray,
    usable: np.ndarray | None,
    grid: Grid,
    seeds: np.ndarray,
    wanted: np.ndarray,
    *,
    margin: int,
    move: bool,
) -> Matches:
    """Improve the `seeds` of the `wanted` windows between two smoothed frames.

    `usable` is padded like them, and is 0 at pixels to ignore and 1 elsewhere.
    """
    found = np.full((*wanted.shape, 4), np.nan, np.float32)
    length = -(-(grid.window + 2 * margin) // LANES) * (grid.window + 2 * margin)
    ramp = np.arange(LANES, dtype=np.float32)
    scratch = _Scratch(
        aligned(length, TERMS, LANES),
        aligned(length, LANES),
        aligned(TERMS + 1, LANES),
        ramp,
        np.repeat(np.float32([1, 0]), LANES),
    )
    weights = np.empty((0, 0), np.float32) if usable is None else usable
    _refine(first, second, weights, grid, margin, seeds, wanted, STEPS * move, scratch, found)
    return Matches(found[..., :2], found[..., 2], found[..., 3])


class _Scratch(NamedTuple):
    terms: np.ndarray  # (sets, TERMS, LANES)
    moved: np.ndarray  # (sets, LANES) the second frame under the window
    system: np.ndarray  # rows of [Gram | inverse], and a last row for one right-hand side
    ramp: np.ndarray  # 0, 1, 2, ...
    cutoff: np.ndarray  # LANES ones, then LANES zeros


@kernel(fastmath=True)
def _refine(
    first: np.ndarray,
    second: np.ndarray,
    usable: np.ndarray,
    grid: Grid,
    margin: int,
    seeds: np.ndarray,
    wanted: np.ndarray,
    steps: int,
    scratch: _Scratch,
    found: np.ndarray,
) -> None:
    terms, moved, system, ramp, cutoff = scratch
    window, pitch, stride = grid.window, first.shape[1], row_stride(grid.window)
    for row in range(grid.rows):
        for column in range(grid.columns):
            if not wanted[row, column]:
                continue
            dy, dx = seeds[row, column, 0], seeds[row, column, 1]
            top, bottom = _visible(
                row * grid.step - margin, window + 2 * margin, dy, first.shape[0]
            )
            left, right = _visible(column * grid.step - margin, window + 2 * margin, dx, pitch)
            if 3 * min(bottom - top, right - left) < window:
                continue
            cy = row * grid.step + PAD + (window - 1) / 2
            cx = column * grid.step + PAD + (window - 1) / 2
            level = first[(top + bottom) // 2, (left + right) // 2]
            sets = 0
            for x in range(left, right, LANES):
                inside = load(cutoff, max(0, LANES - (right - x)))
                across = (load(ramp, 0) + (x - cx)) * (1 / window)
                for y in range(top, bottom, stride):
                    at, to, down = y * pitch + x, sets * TERMS * LANES, (y - cy) / window
                    weight = inside * load(usable, at) if len(usable) else inside
                    gy = (load(first, at + pitch) - load(first, at - pitch)) * weight * 0.5
                    gx = (load(first, at + 1) - load(first, at - 1)) * weight * 0.5
                    store(terms, to, weight)
                    store(terms, to + LANES, (load(first, at) - level) * weight)
                    store(terms, to + 2 * LANES, gy)
                    store(terms, to + 3 * LANES, gx)
                    store(terms, to + 4 * LANES, gy * down)
                    store(terms, to + 5 * LANES, gy * across)
                    store(terms, to + 6 * LANES, gx * down)
                    store(terms, to + 7 * LANES, gx * across)
                    sets += 1
            for k in range(TERMS):
                store(system, k * LANES, spread(0))
                _project(terms, sets, terms, k * LANES, TERMS * LANES, system, k)
                system[k, TERMS + k] = 1
            count, sum_a = system[0, 0], system[0, 1]
            spread_a = system[1, 1] - sum_a * sum_a / count
            slope = system[2, 2] + system[3, 3]
            if not (count > 2 * TERMS and spread_a > 0 and slope > 0):
                continue
            for k in range(2, TERMS):
                system[k, k] += slope * (STIFFNESS if k > 3 else 1e-4)
            _invert(system)
            for step in range(max(steps, 1)):
                iy, ix = int(np.floor(dy)), int(np.floor(dx))
                fy, fx = np.float32(dy - iy), np.float32(dx - ix)
                level = second[(top + bottom) // 2 + iy, (left + right) // 2 + ix]
                squares, n = spread(0), 0
                for x in range(left, right, LANES):
                    for y in range(top, bottom, stride):
                        at = (y + iy) * pitch + x + ix
                        a, b = load(second, at), load(second, at + pitch)
                        a += (load(second, at + 1) - a) * fx
                        b += (load(second, at + pitch + 1) - b) * fx
                        value = (a - level + (b - a) * fy) * load(terms, n * TERMS * LANES)
                        store(moved, n * LANES, value)
                        squares += value * value
                        n += 1
                _project(terms, sets, moved, 0, LANES, system, TERMS)
                sum_b = system[TERMS, 0]
                spread_b = total(squares) - sum_b * sum_b / count
                if not spread_b > 1e-4 * spread_a:
                    break
                gain = np.sqrt(spread_b / spread_a)
                quality = (system[TERMS, 1] - sum_a * sum_b / count) / (gain * spread_a)
                sy = sx = np.float32(0)
                for k in range(TERMS):
                    sy -= system[2, TERMS + k] * system[TERMS, k]
                    sx -= system[3, TERMS + k] * system[TERMS, k]
                length = np.sqrt(sy * sy + sx * sx) / gain
                if steps:
                    scale = min(1, 2 / length) / gain
                    dy, dx = np.float32(dy + sy * scale), np.float32(dx + sx * scale)
                if (
                    not max(abs(dy - seeds[row, column, 0]), abs(dx - seeds[row, column, 1]))
                    < PAD - 4
                ):
                    break
                if length < SETTLED or step >= steps - 1:
                    noise = 2 * max(1 - quality, 0) * spread_a / count * NOISE_AREA / stride
                    error = np.sqrt(noise * (system[2, TERMS + 2] + system[3, TERMS + 3]))
                    found[row, column, 0], found[row, column, 1] = dy, dx
                    found[row, column, 2], found[row, column, 3] = min(quality, 1), error
                    break


@kernel
def row_stride(window: int) -> int:
    """After smoothing, every second row of a large window holds nearly all its information."""
    return 2 if window >= 24 else 1


@kernel
def _visible(start: int, window: int, shift: float, padded: int) -> tuple[int, int]:
    """The padded range of a window's pixels along one axis that are in view in both frames."""
    whole = int(np.rint(shift))
    low, high = PAD + RIM + max(0, -whole), padded - PAD - RIM - max(0, whole)
    return max(start + PAD, low), min(start + PAD + window, high)


@kernel(fastmath=True)
def _project(
    terms: np.ndarray,
    sets: int,
    values: np.ndarray,
    start: int,
    pitch: int,
    out: np.ndarray,
    row: int,
) -> None:
    """Write the dot product of each term with `values` to a row of `out`."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = spread(0)
    for n in range(sets):
        value, at = load(values, start + n * pitch), n * TERMS * LANES
        s0 += value * load(terms, at)
        s1 += value * load(terms, at + LANES)
        s2 += value * load(terms, at + 2 * LANES)
        s3 += value * load(terms, at + 3 * LANES)
        s4 += value * load(terms, at + 4 * LANES)
        s5 += value * load(terms, at + 5 * LANES)
        s6 += value * load(terms, at + 6 * LANES)
        s7 += value * load(terms, at + 7 * LANES)
    out[row, 0], out[row, 1], out[row, 2], out[row, 3] = total(s0), total(s1), total(s2), total(s3)
    out[row, 4], out[row, 5], out[row, 6], out[row, 7] = total(s4), total(s5), total(s6), total(s7)


@kernel(fastmath=True)
def _invert(system: np.ndarray) -> None:
    """Gauss-Jordan elimination: rows of [Gram | identity] become [identity | inverse]."""
    for k in range(TERMS):
        pivot = load(system, k * LANES) * (np.float32(1) / system[k, k])
        for other in range(TERMS):
            store(system, other * LANES, load(system, other * LANES) - pivot * system[other, k])
        store(system, k * LANES, pivot)
