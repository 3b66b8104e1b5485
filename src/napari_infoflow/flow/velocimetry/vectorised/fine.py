"""The fit of `plain.refine`, one window at a time.

Pixels are summed in pairs along x, so one set of lanes holds two rows of 16 pixels. All arrays
are flat, which numba compiles sooner.
"""

from typing import Any

import numpy as np

from ..frames import (
    BOLDEST,
    FINEST,
    LEASH,
    LEAST_GAIN,
    LEAST_IN_VIEW,
    LEAST_WEIGHT,
    LONGEST_MOVE,
    NOISE_AREA,
    PAD,
    RIM,
    ROUGHEST,
    ROUNDS,
    SETTLED,
    SHIFT_RIDGE,
    STEADINESS,
    STIFFNESS,
    Grid,
    Matches,
)
from .lanes import (
    LANES,
    aligned,
    fold,
    inlined_kernel,
    inner_kernel,
    lane_kernel,
    load,
    spread,
    store,
    total,
)

TERMS = LANES // 2  # so that a row of the Gram matrix and of its inverse share one set of lanes
MOVED, WEIGHTS = TERMS, TERMS + 1  # after the terms come the match, and both rows' weights
RECORD = (TERMS + 3) * LANES  # numbers kept for each set of pixels

_ROW = np.repeat(np.array([0, 1], np.float32), LANES // 2)  # where each lane of a set lies
_COLUMN = np.arange(0.5, 2 * LANES, 2, dtype=np.float32) % LANES
_CUTOFF = np.repeat(np.array([1, 0], np.float32), LANES)
_IDENTITY = np.eye(TERMS + 1, LANES, TERMS, np.float32)  # in the right half of each row
_BRIGHTNESS = np.eye(1, LANES, 1, np.float32)  # picks that term
_ALL_USABLE = np.empty(0, np.float32)

Box = tuple[int, int, int, int, int, int]  # top, bottom, left, right, row stride, row length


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
    room = aligned(_IDENTITY.size + -(-side // LANES) * (side // 2) * RECORD)
    found = np.full((5, *wanted.shape), np.nan, np.float32)
    pixels = first.ravel(), second.ravel(), _ALL_USABLE if usable is None else usable.ravel()
    layout = *first.shape, grid.columns, grid.step, grid.row_stride, side, PAD - margin
    windows = wanted.ravel().nonzero()[0], seeds.transpose(2, 0, 1).ravel()
    scratch = room[: _IDENTITY.size], room[_IDENTITY.size :]
    _refine(*pixels, *layout, *windows, gain, rounds, *scratch, found.ravel())
    return Matches.of(found)


@lane_kernel
def _refine(
    first: np.ndarray,
    second: np.ndarray,
    usable: np.ndarray,
    height: int,
    pitch: int,
    columns: int,
    step: int,
    stride: int,
    side: int,
    origin: int,
    wanted: np.ndarray,
    seeds: np.ndarray,
    gain: float,
    rounds: int,
    system: np.ndarray,
    records: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fit the windows whose indices are `wanted`. `seeds` and `found` hold planes of values."""
    for n in wanted:
        y, x = n // columns * step + origin, n % columns * step + origin
        dy, dx = np.float64(seeds[n]), np.float64(seeds[len(seeds) // 2 + n])
        whole_y, whole_x = int(np.rint(dy)), int(np.rint(dx))
        top, bottom = _visible(y, side, whole_y, height)
        left, right = _visible(x, side, whole_x, pitch)
        if min(bottom - top, right - left) >= LEAST_IN_VIEW * side:
            box = top, bottom, left, right, stride, pitch
            jump = len(first) + whole_y * pitch + whole_x
            end = _build_terms(first, usable, jump, box, y, x, side, records)
            _fit(second, box, dy, dx, gain, rounds, records, end, system, found, n)


@inlined_kernel
def _visible(start: int, side: int, shift: int, padded: int) -> tuple[int, int]:
    """The range of a window's pixels along one axis that are in view in both frames."""
    return max(start, RIM - min(shift, 0)), min(start + side, padded - RIM - max(shift, 0))


@inner_kernel
def _build_terms(
    first: np.ndarray,
    usable: np.ndarray,
    jump: int,
    box: Box,
    y0: int,
    x0: int,
    side: int,
    records: np.ndarray,
) -> int:
    """Write the terms of a window with its corner at (y0, x0); return where its records end.

    `jump` leads from a pixel's place in `usable` to that of its seeded match.
    """
    top, bottom, left, right, stride, pitch = box
    middle, to = (side - 1) / 2, 0
    level = first[(top + bottom) // 2 * pitch + (left + right) // 2]  # keeps float32 sums small
    for x in range(left, right, LANES):
        inside = load(_CUTOFF, max(0, LANES - (right - x)))
        across = (load(_COLUMN, 0) + (x - x0 - middle)) * (1 / side)
        for y in range(top, bottom - stride, 2 * stride):
            at, below = y * pitch + x, (y + stride) * pitch + x
            down = (load(_ROW, 0) * stride + (y - y0 - middle)) * (1 / side)
            w1 = w2 = inside
            if len(usable):
                w1 *= load(usable, at) * load(usable, at + jump)
                w2 *= load(usable, below) * load(usable, below + jump)
            a1, gy1, gx1 = _pixels(first, at, pitch, w1, level)
            a2, gy2, gx2 = _pixels(first, below, pitch, w2, level)
            gy, gx = fold(gy1, gy2) * 0.5, fold(gx1, gx2) * 0.5
            store(records, to, fold(w1, w2))
            store(records, to + LANES, fold(a1, a2))
            store(records, to + 2 * LANES, gy)
            store(records, to + 3 * LANES, gx)
            store(records, to + 4 * LANES, gy * down)
            store(records, to + 5 * LANES, gy * across)
            store(records, to + 6 * LANES, gx * down)
            store(records, to + 7 * LANES, gx * across)
            store(records, to + WEIGHTS * LANES, w1)
            store(records, to + (WEIGHTS + 1) * LANES, w2)
            to += RECORD
    return to


@inner_kernel
def _pixels(first: np.ndarray, at: int, pitch: int, weight: Any, level: float) -> Any:
    """One set of pixels' weighted values, and twice their slopes along y and x."""
    gy = load(first, at + pitch) - load(first, at - pitch)
    gx = load(first, at + 1) - load(first, at - 1)
    return (load(first, at) - level) * weight, gy * weight, gx * weight


@inlined_kernel
def _fit(
    second: np.ndarray,
    box: Box,
    seed_y: float,
    seed_x: float,
    usual_gain: float,
    rounds: int,
    records: np.ndarray,
    end: int,
    system: np.ndarray,
    found: np.ndarray,
    n: int,
) -> None:
    """Write window `n`'s dy, dx, quality, error and gain, unless its fit fails.

    `system` has rows of [Gram matrix | identity], and a last row for the right-hand side.
    """
    diagonal, sums = LANES + 1, MOVED * LANES
    for k in range(TERMS):
        _project(records, end, k, system)
    count, sum_a, slope = system[0], system[1], system[2 * diagonal] + system[3 * diagonal]
    spread_a = system[diagonal] - sum_a * (sum_a / count)
    if not (count > LEAST_WEIGHT and spread_a > 0 and slope > 0):
        return
    system[diagonal] += STEADINESS * spread_a
    for k in range(2, TERMS):
        system[k * diagonal] += slope * (STIFFNESS if k > 3 else SHIFT_RIDGE)
    for_y, for_x, variance = _solve(system)
    prior = load(_BRIGHTNESS, 0) * (STEADINESS * spread_a * usual_gain)
    noise = 4 * spread_a / count * NOISE_AREA / box[4] * variance

    dy, dx = seed_y, seed_x
    step_y = step_x = before = 0.0
    for done in range(rounds + 1):
        squares = _move_back(second, box, dy, dx, records)
        products = _project(records, end, np.int64(MOVED), system) + prior
        mean_b = system[sums] / count
        gain = np.sqrt((squares - mean_b * system[sums]) / spread_a)
        quality = min(np.float64(system[sums + 1] - sum_a * mean_b) / (gain * spread_a), 1.0)
        error = np.sqrt(noise * (1 - quality))
        move_y, move_x = -total(for_y * products) / gain, -total(for_x * products) / gain
        length = np.float64(np.sqrt(move_y * move_y + move_x * move_x))
        if done < rounds:  # `before` and `left` are the last move and this one, along the last step
            left, taken = move_y * step_y + move_x * step_x, step_y * step_y + step_x * step_x
            response = (before - left) / taken if done else quality
            share = 1 / max(min(max(response, 1 / BOLDEST), 1.0), length / LONGEST_MOVE)
            step_y, step_x = move_y * share, move_x * share
            dy, dx, before = dy + step_y, dx + step_x, length * length * share
        if not (gain > LEAST_GAIN and abs(dy - seed_y) < LEASH and abs(dx - seed_x) < LEASH):
            return
        if length < min(max(SETTLED * error, FINEST), ROUGHEST) or done == rounds:
            plane = len(found) // 5
            found[n], found[n + plane], found[n + 2 * plane] = dy, dx, quality
            found[n + 3 * plane], found[n + 4 * plane] = error, gain
            return


@inner_kernel
def _move_back(second: np.ndarray, box: Box, dy: float, dx: float, records: np.ndarray) -> float:
    """Write the pixels that a shift lays under a window; return their sum of squares."""
    top, bottom, left, right, stride, pitch = box
    fy, fx = dy - np.floor(dy), dx - np.floor(dx)
    jump = int(np.floor(dy)) * pitch + int(np.floor(dx))
    level = second[(top + bottom) // 2 * pitch + (left + right) // 2 + jump]
    squares, to = spread(0), 0
    for x in range(left, right, LANES):
        for y in range(top, bottom - stride, 2 * stride):
            at, weights = y * pitch + x + jump, to + WEIGHTS * LANES
            upper = _between(second, at, pitch, fy, fx) - level
            lower = _between(second, at + stride * pitch, pitch, fy, fx) - level
            value = fold(upper * load(records, weights), lower * load(records, weights + LANES))
            store(records, to + MOVED * LANES, value)
            squares += value * value
            to += RECORD
    return total(squares)


@inner_kernel
def _between(image: np.ndarray, at: int, pitch: int, fy: float, fx: float) -> Any:
    """One set of pixels, interpolated a fraction of a pixel down and to the right."""
    upper, lower = load(image, at), load(image, at + pitch)
    upper += (load(image, at + 1) - upper) * fx
    lower += (load(image, at + pitch + 1) - lower) * fx
    return upper + (lower - upper) * fy


@inner_kernel
def _project(records: np.ndarray, end: int, row: int, system: np.ndarray) -> Any:
    """Write and return a row of the system: the dot products of one entry with all the terms.

    The Gram matrix is symmetric, so its lower left quarter is left out.
    """
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = spread(0)
    for at in range(0, end, RECORD):
        value = load(records, at + row * LANES)
        if not TERMS // 2 <= row < TERMS:
            s0 += value * load(records, at)
            s1 += value * load(records, at + LANES)
            s2 += value * load(records, at + 2 * LANES)
            s3 += value * load(records, at + 3 * LANES)
        s4 += value * load(records, at + 4 * LANES)
        s5 += value * load(records, at + 5 * LANES)
        s6 += value * load(records, at + 6 * LANES)
        s7 += value * load(records, at + 7 * LANES)
    sums = fold(fold(fold(s0, s1), fold(s2, s3)), fold(fold(s4, s5), fold(s6, s7)))
    sums = fold(sums, spread(0)) + load(_IDENTITY, row * LANES)
    store(system, row * LANES, sums)
    return sums


@inner_kernel
def _solve(system: np.ndarray) -> Any:
    """The two rows of the inverse that give the shift, and the sum of their diagonal entries.

    With the Gram matrix as L D Lᵀ, elimination on its upper half turns the identity into L⁻¹.
    """
    for_y = for_x = spread(0)
    variance = np.float32(0)
    for k in range(TERMS):
        at = k * LANES
        scale, pivot, inverse = (
            np.float32(1) / system[at + k],
            load(system, at),
            load(system, at + TERMS),
        )
        for row in range(k + 1, TERMS):
            store(
                system, row * LANES, load(system, row * LANES) - pivot * (system[at + row] * scale)
            )
        y, x = system[at + TERMS + 2], system[at + TERMS + 3]
        for_y += inverse * (y * scale)
        for_x += inverse * (x * scale)
        variance += (y * y + x * x) * scale
    return for_y, for_x, variance
