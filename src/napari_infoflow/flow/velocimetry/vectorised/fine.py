"""The fit of `plain.refine`, one window at a time.

Pixels are summed in pairs along x, so one set of lanes holds two rows of 16 pixels.
"""

from typing import Any

import numpy as np

from ..frames import (
    LEASH,
    LEAST_GAIN,
    LEAST_IN_VIEW,
    LEAST_WEIGHT,
    LONGEST_MOVE,
    NOISE_AREA,
    PAD,
    RIM,
    ROUNDS,
    SETTLED,
    SHIFT_RIDGE,
    STEADINESS,
    STIFFNESS,
    Grid,
    Matches,
)
from .lanes import LANES, aligned, fold, lane_kernel, load, spread, store, total

TERMS = LANES // 2  # so that a row of the Gram matrix and of its inverse share one set of lanes

_ROW = np.repeat(np.array([0, 1], np.float32), LANES // 2)  # where each lane of a set lies
_COLUMN = np.arange(0.5, 2 * LANES, 2, dtype=np.float32) % LANES
_CUTOFF = np.repeat(np.array([1, 0], np.float32), LANES)

Box = tuple[int, int, int, int, int]  # top, bottom, row stride, left, right in padded pixels


def refine(
    first: np.ndarray,
    second: np.ndarray,
    usable: np.ndarray | None,
    grid: Grid,
    seeds: np.ndarray,
    wanted: np.ndarray,
    *,
    margin: int = 0,
    gain: float = 1.0,
    rounds: int = ROUNDS,
) -> Matches:
    side = grid.window + 2 * margin
    sets = -(-side // LANES) * (side // 2)
    scratch = [aligned(*shape, LANES) for shape in ((sets, 2), (sets, TERMS), [sets], [TERMS + 1])]
    usable = np.empty((0, 0, 0), np.float32) if usable is None else usable
    found = np.full((*wanted.shape, 5), np.nan, np.float32)
    stride = grid.row_stride
    _refine(
        first, second, usable, grid, stride, margin, seeds, wanted, gain, rounds, *scratch, found
    )
    return Matches.of(found)


@lane_kernel
def _refine(
    first: np.ndarray,
    second: np.ndarray,
    usable: np.ndarray,
    grid: Grid,
    stride: int,
    margin: int,
    seeds: np.ndarray,
    wanted: np.ndarray,
    gain: float,
    rounds: int,
    weights: np.ndarray,
    terms: np.ndarray,
    moved: np.ndarray,
    system: np.ndarray,
    found: np.ndarray,
) -> None:
    side = grid.window + 2 * margin
    for row in range(grid.rows):
        for column in range(grid.columns):
            if not wanted[row, column]:
                continue
            y, x = row * grid.step - margin + PAD, column * grid.step - margin + PAD
            dy, dx = np.float64(seeds[row, column, 0]), np.float64(seeds[row, column, 1])
            top, bottom = _visible(y, side, dy, first.shape[0])
            left, right = _visible(x, side, dx, first.shape[1])
            if min(bottom - top, right - left) >= LEAST_IN_VIEW * side:
                box = top, bottom, stride, left, right
                jump = int(np.rint(dy)) * first.shape[1] + int(np.rint(dx))
                sets = _build_terms(first, usable, jump, box, y, x, side, weights, terms)
                fit = _fit(second, box, dy, dx, gain, rounds, sets, weights, terms, moved, system)
                for k in range(len(fit)):
                    found[row, column, k] = fit[k]


@lane_kernel
def _visible(start: int, side: int, shift: float, padded: int) -> tuple[int, int]:
    """The range of a window's pixels along one axis that are in view in both frames."""
    whole = int(np.rint(shift))
    return max(start, RIM, RIM - whole), min(start + side, padded - RIM, padded - RIM - whole)


@lane_kernel
def _build_terms(
    first: np.ndarray,
    usable: np.ndarray,
    jump: int,
    box: Box,
    y0: int,
    x0: int,
    side: int,
    weights: np.ndarray,
    terms: np.ndarray,
) -> int:
    """Write the terms of a window with its corner at (y0, x0); return the sets of lanes used.

    `jump` is the seed as a flat offset into the second frame.
    """
    top, bottom, stride, left, right = box
    pitch, middle, sets = first.shape[1], (side - 1) / 2, 0
    level = first[(top + bottom) // 2, (left + right) // 2]  # keeps float32 sums small
    for x in range(left, right, LANES):
        inside = load(_CUTOFF, max(0, LANES - (right - x)))
        across = (load(_COLUMN, 0) + (x - x0 - middle)) * (1 / side)
        for y in range(top, bottom - stride, 2 * stride):
            at, to = y * pitch + x, sets * TERMS * LANES
            down = (load(_ROW, 0) * stride + (y - y0 - middle)) * (1 / side)
            w1, w2, below = inside, inside, at + stride * pitch
            if len(usable):
                w1 *= load(usable, at) * load(usable, first.size + at + jump)
                w2 *= load(usable, below) * load(usable, first.size + below + jump)
            a1, gy1, gx1 = _pixels(first, at, w1, level)
            a2, gy2, gx2 = _pixels(first, below, w2, level)
            gy, gx = fold(gy1, gy2), fold(gx1, gx2)
            store(weights, 2 * sets * LANES, w1)
            store(weights, (2 * sets + 1) * LANES, w2)
            store(terms, to, fold(w1, w2))
            store(terms, to + LANES, fold(a1, a2))
            store(terms, to + 2 * LANES, gy)
            store(terms, to + 3 * LANES, gx)
            store(terms, to + 4 * LANES, gy * down)
            store(terms, to + 5 * LANES, gy * across)
            store(terms, to + 6 * LANES, gx * down)
            store(terms, to + 7 * LANES, gx * across)
            sets += 1
    return sets


@lane_kernel
def _pixels(first: np.ndarray, at: int, weight: Any, level: float) -> Any:
    """One set of pixels' weighted values, and slopes along y and x."""
    pitch = first.shape[1]
    gy = (load(first, at + pitch) - load(first, at - pitch)) * (weight * 0.5)
    gx = (load(first, at + 1) - load(first, at - 1)) * (weight * 0.5)
    return (load(first, at) - level) * weight, gy, gx


@lane_kernel
def _fit(
    second: np.ndarray,
    box: Box,
    seed_y: float,
    seed_x: float,
    usual_gain: float,
    rounds: int,
    sets: int,
    weights: np.ndarray,
    terms: np.ndarray,
    moved: np.ndarray,
    system: np.ndarray,
) -> tuple[float, float, float, float, float]:
    """One window's dy, dx, quality, error and gain, or NaNs.

    `system` has rows of [Gram matrix | its inverse], and a last row for the right-hand side.
    """
    for k in range(TERMS):
        _project(terms, sets, terms, k * LANES, TERMS * LANES, system, k)
        system[k, TERMS + k] = 1
    count, sum_a, slope = system[0, 0], system[0, 1], system[2, 2] + system[3, 3]
    spread_a = system[1, 1] - sum_a * (sum_a / count)
    if not (count > LEAST_WEIGHT and spread_a > 0 and slope > 0):
        return np.nan, np.nan, np.nan, np.nan, np.nan
    system[1, 1] += STEADINESS * spread_a
    for k in range(2, TERMS):
        system[k, k] += slope * (STIFFNESS if k > 3 else SHIFT_RIDGE)
    _invert(system)

    dy, dx = seed_y, seed_x
    for done in range(rounds + 1):
        squares = _move_back(second, box, dy, dx, weights, moved)
        _project(terms, sets, moved, 0, LANES, system, TERMS)
        mean_b = system[TERMS, 0] / count
        gain = np.sqrt((squares - mean_b * system[TERMS, 0]) / spread_a)
        quality = min((system[TERMS, 1] - sum_a * mean_b) / (gain * spread_a), 1.0)
        system[TERMS, 1] += STEADINESS * spread_a * usual_gain
        move_y = move_x = np.float32(0)
        for k in range(TERMS):
            move_y -= system[2, TERMS + k] * system[TERMS, k]
            move_x -= system[3, TERMS + k] * system[TERMS, k]
        length = np.sqrt(move_y**2 + move_x**2) / gain
        share = min(1, LONGEST_MOVE / length) / gain if done < rounds else 0.0
        dy, dx = dy + np.float64(move_y) * share, dx + np.float64(move_x) * share
        if not (gain > LEAST_GAIN and abs(dy - seed_y) < LEASH and abs(dx - seed_x) < LEASH):
            break
        if length < SETTLED or done == rounds:
            noise = 2 * (1 - quality) * spread_a / count * NOISE_AREA * 2 / box[2]
            error = np.sqrt(noise * (system[2, TERMS + 2] + system[3, TERMS + 3]))
            return dy, dx, quality, error, np.float64(gain)
    return np.nan, np.nan, np.nan, np.nan, np.nan


@lane_kernel
def _move_back(
    second: np.ndarray, box: Box, dy: float, dx: float, weights: np.ndarray, moved: np.ndarray
) -> float:
    """Write the pixels that a shift lays under a window; return their sum of squares."""
    top, bottom, stride, left, right = box
    pitch, iy, ix = second.shape[1], int(np.floor(dy)), int(np.floor(dx))
    level = second[(top + bottom) // 2 + iy, (left + right) // 2 + ix]
    squares, sets = spread(0), 0
    for x in range(left, right, LANES):
        for y in range(top, bottom - stride, 2 * stride):
            at, to = (y + iy) * pitch + x + ix, 2 * sets * LANES
            upper = _between(second, at, dy - iy, dx - ix) - level
            lower = _between(second, at + stride * pitch, dy - iy, dx - ix) - level
            value = fold(upper * load(weights, to), lower * load(weights, to + LANES))
            store(moved, sets * LANES, value)
            squares += value * value
            sets += 1
    return total(squares)


@lane_kernel
def _between(image: np.ndarray, at: int, fy: float, fx: float) -> Any:
    """One set of pixels, interpolated a fraction of a pixel down and to the right."""
    upper, lower = load(image, at), load(image, at + image.shape[1])
    upper += (load(image, at + 1) - upper) * fx
    lower += (load(image, at + image.shape[1] + 1) - lower) * fx
    return upper + (lower - upper) * fy


@lane_kernel
def _project(
    terms: np.ndarray,
    sets: int,
    values: np.ndarray,
    start: int,
    pitch: int,
    out: np.ndarray,
    row: int,
) -> None:
    """Fill a row of `out` with the dot product of each term with `values`, and then zeros."""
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
    sums = fold(fold(fold(s0, s1), fold(s2, s3)), fold(fold(s4, s5), fold(s6, s7)))
    store(out, row * LANES, fold(sums, spread(0)))


@lane_kernel
def _invert(system: np.ndarray) -> None:
    """Gauss-Jordan elimination: rows of [Gram | identity] become [identity | inverse]."""
    for k in range(TERMS):
        pivot = load(system, k * LANES) * (np.float32(1) / system[k, k])
        for other in range(TERMS):
            store(system, other * LANES, load(system, other * LANES) - pivot * system[other, k])
        store(system, k * LANES, pivot)
