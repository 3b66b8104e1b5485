"""Motion that is not the cells' own: the stage's, the optics', the stitching's and the tracker's.

Each of these makes independent cells look alike, or hides how they really act on each other. They
are found from the steps alone, and a note says what was done about each.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from ...core.rows import Rows, frame_steps, length, take
from ...core.words import count, digits
from .nearby import FrameRun, near_pairs, pair_kernel
from .scales import is_crowd, neighbour_distance, shortest_stride

_SPARSEST_FRAME = 5  # agents; the mean of fewer would put each one's signal into the others
_STANDSTILL = 0.03  # of the usual pace; measurement noise alone keeps a real pause above it
_OUTING = 4  # steps, over which a crawling cell gets somewhere and a speck does not
_JITTER_GROWTH = 1.8  # of the squared step over an outing: jitter gives 1, and a random walk 4
_STUCK = 0.1  # of a brisk cell's squared outing
_NOTABLE_WINDOWS = 0.02  # the share of stuck ones that is worth a note; some are so by chance
_WILD = 6  # times the usual step, of all cells and of this one; crawling cells stay below it
_LONG_FRAME = 1.25  # times the pace of the frames around it; a lost frame gives 1.4 to 2
_WOBBLE = 2  # times the share of the changes in step that a fitted zoom takes up by chance
_NOTABLE_WOBBLE = 0.02  # the share that is worth a note
_SEAM = 1.3  # times the jump a little way off, where a smooth flow gives about 1
_HALF_SEAM = 1.1  # the same in half of the field, where it is less sure
_FEWEST_JUMPS = 20
_SEAM_ERRORS = 5  # strict, since every place is a try
_STRIPS = 8  # to a window, so that a seam is placed to a fraction of a cell
_MOSTLY = 0.5  # the share of all motion from which a field moves as one
_SOME = 0.05  # from this share, a course that the cells steer along counts too
_STEERED = 1.5  # times the scatter across the course to that along it; drift gives 1
_CONFUSED = 2.5  # times the rate of mishaps, near a neighbour against elsewhere
_CONFUSION_EVIDENCE = 12  # log likelihood ratio; the best of all distances gives 7 by chance
_PROBED_ROWS = 300_000


class Motion(NamedTuple):
    """(n, ndim) steps, which are NaN where they cannot be trusted."""

    steps: np.ndarray
    own: np.ndarray  # less what the whole field shares
    notes: tuple[str, ...] = ()
    as_one: bool = False  # whether that shared part is a course that the cells keep together


def without_repeats(rows: Rows) -> Rows:
    """The rows less the frames that the next one repeats, with a clock that skips them."""
    lengths = length(frame_steps(rows))
    if not is_crowd(rows, np.isfinite(lengths)):
        return rows
    pace = _frame_means(rows, lengths)
    if not (repeats := pace < _STANDSTILL * np.nanquantile(pace, 0.9)).any():
        return rows
    sizes = np.diff(rows.starts)
    timed = replace(rows, skipped=np.repeat(repeats.cumsum(dtype=np.int32), sizes))
    return timed.subset(np.repeat(~repeats, sizes))


def repeats_note(rows: Rows) -> tuple[str, ...]:
    return () if rows.skipped is None else _left_out(rows.skipped[-1], "repeated frame")


def trusted_motion(rows: Rows, steps: np.ndarray, stride: int, crowd: bool) -> Motion:
    """Clean the rows' `steps` over `stride` frames. Only a `crowd` shows what is shared."""
    notes: tuple[str, ...] = ()
    if rows.kind == "labels" or not np.isfinite(steps[:, 0]).any():
        return Motion(steps, less_frame_mean(rows, steps) if crowd else steps)
    tracked, leaps = rows.kind == "cells", np.isnan(steps[:, 0]) & (rows.later(stride) >= 0)
    if crowd:
        stuck = _stuck(rows, steps, stride)
        steps[stuck[rows.agent]] = np.nan
        if tracked:
            notes += _left_out(stuck.sum(), "stuck track", "debris or dirt")
        elif stuck.mean() > _NOTABLE_WINDOWS:
            notes += _left_out(stuck.sum(), "window", "nothing gets anywhere in them")
    wild = _wild(rows, steps, less_frame_mean(rows, steps) if crowd else steps)
    steps[wild] = np.nan
    if tracked:  # a few wild vectors are in every field
        notes += _left_out(np.sum(wild | leaps), "wild step", "wrong links, or wraps round a box")
    if not crowd:
        return Motion(steps, steps, notes)

    own = less_frame_mean(rows, steps)
    as_one = moves_as_one(rows, steps, own, stride)
    own, wobbles = _less_zoom_and_rotation(rows, own, stride)
    notes += ("A zoom or rotation of the whole picture was removed.",) * wobbles
    if n_tiles := _remove_tile_shifts(rows, own, stride):
        cost = "and with it any motion that a whole tile shares"
        notes += (f"The jitter of {n_tiles} mosaic tiles was removed, {cost}.",)
    long = _long_frames(rows, steps) & _long_frames(rows, own)
    in_long = np.repeat(long, np.diff(rows.starts))
    steps[in_long] = own[in_long] = np.nan
    notes += _left_out(long.sum(), "frame", "every cell jumps, as after a lost frame")
    return Motion(steps, own, notes, as_one)


def _left_out(number: int, noun: str, cause: str = "") -> tuple[str, ...]:
    verb = "was" if number == 1 else "were"
    return (f"{count(number, noun)} {verb} left out{f' ({cause})' * bool(cause)}.",) * bool(number)


def less_frame_mean(rows: Rows, values: np.ndarray) -> np.ndarray:
    """(n, k) `values` less their frame's mean; NaN in frames that have too few to take one."""
    measured = np.isfinite(values[:, 0])
    number = rows.sum_by_frame(measured)
    number[number < min(_SPARSEST_FRAME, len(rows.ids))] = np.nan
    centred = values.copy()
    for component in centred.T:
        component -= rows.sum_by_frame(np.where(measured, component, 0)) / number
    return centred


def _frame_means(rows: Rows, values: np.ndarray) -> np.ndarray:
    known, starts = np.isfinite(values), rows.starts[:-1]
    number = np.add.reduceat(known, starts, dtype=float)
    return np.add.reduceat(np.where(known, values, 0), starts) / np.where(number, number, np.nan)


def moves_as_one(rows: Rows, values: np.ndarray, own: np.ndarray, stride: int) -> bool:
    """Whether what `values` share in each frame lasts, and is more than a slight drift.

    Drift only shifts the picture. Cells that steer one way also scatter more across their course
    than along it.
    """
    probes = np.flatnonzero(np.isfinite(own[:, 0]))[:: 1 + len(rows) // _PROBED_ROWS]
    later = rows.later(stride)[probes]
    shared, then = values[probes] - own[probes], take(values, later) - take(own, later)
    share = np.nansum(shared * then) / (np.sum(values[probes] ** 2) or np.inf)
    if share < _SOME or values.shape[1] == 1:
        return bool(share > _MOSTLY)
    along = np.sum(np.einsum("ij,ij->i", own[probes], shared) ** 2)
    across = (np.sum((length(own[probes]) * length(shared)) ** 2) - along) / (rows.ndim - 1)
    return bool(share > _MOSTLY or across > _STEERED * along)


def _stuck(rows: Rows, steps: np.ndarray, stride: int) -> np.ndarray:
    """The agents that only jitter on the spot, while others get somewhere."""
    outings = length(frame_steps(rows, _OUTING * stride)) ** 2
    outing, step = rows.mean_by_agent(outings), rows.mean_by_agent(length(steps) ** 2)
    if not (seen := rows.sum_by_agent(np.isfinite(outings)) >= _OUTING).any():
        return seen
    brisk = np.quantile(outing[seen], 0.75)
    jitters = (outing <= _JITTER_GROWTH * step) | (outing < _STUCK**2 * brisk)
    return seen & jitters & (outing < _STUCK * brisk)


def _wild(rows: Rows, steps: np.ndarray, own: np.ndarray) -> np.ndarray:
    lengths = np.where(length(steps) > 0, length(own), np.nan)  # whole pixels give many zeros
    if not (known := np.isfinite(lengths)).any():
        return known
    suspects = np.flatnonzero(lengths > _WILD * np.median(lengths[known]))
    total, number = (
        rows.sum_by_agent(part)[rows.agent[suspects]] for part in (np.nan_to_num(lengths), known)
    )
    wild = np.zeros(len(rows), bool)
    wild[suspects] = lengths[suspects] * (number - 1) >= _WILD * (total - lengths[suspects])
    return wild


def _long_frames(rows: Rows, steps: np.ndarray) -> np.ndarray:
    pace = _frame_means(rows, length(steps))
    around = ndimage.rank_filter(np.nan_to_num(pace, nan=np.inf), 1, 5, mode="mirror")
    return pace > around * (_LONG_FRAME + 2 / np.sqrt(np.diff(rows.starts)))


def _less_zoom_and_rotation(rows: Rows, own: np.ndarray, stride: int) -> tuple[np.ndarray, bool]:
    """The steps less each frame's best zoom and rotation in y and x, and whether that is notable.

    They stay unless they wobble: a steady spread or swirl is the cells' own.
    """
    factors, places = _zooms(rows, own)
    probes = np.arange(0, len(rows), 1 + len(rows) // _PROBED_ROWS)
    later = rows.later(stride)[probes]
    changes = length(take(own, later) - own[probes]) ** 2
    wobbles = abs((factors[later] - factors[probes]) * places[probes]) ** 2
    share = wobbles[np.isfinite(changes)].sum() / (np.nansum(changes) or np.inf)
    chance = (len(rows.starts) - 1) / np.isfinite(own[:, 0]).sum().clip(1)
    if rows.grid:
        chance *= max(1, (rows.footprint / rows.pitch) ** 2)
    if share <= _WOBBLE * chance:
        return own, False
    fit = factors * places
    own[:, -2] -= fit.real
    own[:, -1] -= fit.imag
    return own, bool(share > max(_NOTABLE_WOBBLE, _WOBBLE**2 * chance))


def _zooms(rows: Rows, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's factor, and its place from the frame's centre.

    With y and x as one complex number, a zoom and a rotation are one factor.
    """
    sizes, known = np.diff(rows.starts), np.isfinite(own[:, 0])

    def sums(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.where(known, values, 0), rows.starts[:-1])

    def joined(vectors: np.ndarray) -> np.ndarray:
        return np.array(vectors[:, -2:], float, order="C").view(complex)[:, 0]

    number, places = sums(known), joined(rows.points)
    places -= np.repeat(sums(places) / number.clip(1), sizes)
    places = places.astype(np.complex64)  # precise enough once centred, in half the memory
    factors = sums(places.conj() * joined(own).astype(np.complex64))
    factors /= sums(places.real**2 + places.imag**2) + np.float32(1e-30)
    return np.repeat(factors * (number >= 2 * _SPARSEST_FRAME), sizes), places


def _remove_tile_shifts(rows: Rows, own: np.ndarray, stride: int) -> int:
    """Subtract each mosaic tile's mean step from `own`. Returns the number of tiles, or 0."""
    later, gap = rows.later(stride), shortest_stride(rows)
    # Misplaced tiles jump back at once, so they stand out in the steps' second differences.
    jolts = (take(own, rows.later(gap)) - 2 * own + take(own, rows.later(-gap)))[:, -2:].copy()
    if not (known := np.isfinite(jolts[:, 0])).any():
        return 0
    sizes = length(jolts)
    jolts /= np.sqrt(sizes**2 + np.median(sizes[known]) ** 2 + 1e-300)[:, None]
    window = neighbour_distance(rows, 4)
    seams = [_seams(rows, jolts, axis, window) for axis in (1, 2)]
    if (n_tiles := (len(seams[0]) + 1) * (len(seams[1]) + 1)) == 1:
        return 0
    margin = max(window / _STRIPS, rows.footprint / 2)
    tile = np.zeros(len(rows), np.int64)
    for cuts, places in zip(seams, rows.points[:, 1:].T, strict=True):
        own[cuts.searchsorted(places - margin) != cuts.searchsorted(places + margin)] = np.nan
        tile = tile * (len(cuts) + 1) + cuts.searchsorted(places)
    own[(later >= 0) & (tile[later] != tile)] = np.nan
    group = (rows.frame - rows.frame[0]).astype(np.int64) * n_tiles + tile
    number = np.bincount(group, np.isfinite(own[:, 0]))[group]
    number[number < _SPARSEST_FRAME] = np.nan
    for component in own.T:
        component -= np.bincount(group, np.nan_to_num(component))[group] / number
    return n_tiles


def _seams(rows: Rows, jolts: np.ndarray, axis: int, window: float) -> np.ndarray:
    """The places along an axis at which cells on the two sides jolt apart, frame after frame."""
    most = 4 * np.sqrt(np.diff(rows.starts).max())  # windows; stray positions must cost no memory
    low, high = rows.bounds
    window = max(window, (high - low)[1:].max() / most)
    strip = ((rows.points[:, axis] - low[axis]) * (_STRIPS / window)).astype(np.int32)
    band = ((rows.points[:, 3 - axis] - low[3 - axis]) / (2 * window)).astype(np.int32)
    jumps, tries = np.zeros((2, band.max() + 1, strip.max() + 1))
    sums = np.zeros((len(jumps), jumps.shape[1] + 2 * _STRIPS + 1, 3))
    _add_jumps(rows.starts, band, strip, jolts, sums, jumps, tries)
    # A seam runs right across the field, so it must show in each half as well as in the whole.
    cut = tries.sum(1).cumsum().searchsorted(tries.sum() / 2) + 1
    jumps, tries = (np.array([a.sum(0), a[:cut].sum(0), a[cut:].sum(0)]) for a in (jumps, tries))
    jumps /= np.where(tries >= _FEWEST_JUMPS, tries, np.nan)
    padded = np.pad(jumps, [(0, 0), (_STRIPS, _STRIPS)], constant_values=np.nan)
    beside = np.maximum(padded[:, : -2 * _STRIPS], padded[:, 2 * _STRIPS :])
    rise, *halves = np.nan_to_num(jumps / np.where(beside > 0, beside, np.nan))
    peaks = (rise == ndimage.maximum_filter1d(rise, 2 * _STRIPS + 1)) & (
        np.minimum(*halves) > _HALF_SEAM
    )
    peaks &= rise > _SEAM + _SEAM_ERRORS / np.sqrt(tries[0].clip(1))
    tops = [k - 2 + np.nanargmax(jumps[0, k - 2 : k + 3]) for k in np.flatnonzero(peaks)]
    return low[axis] + np.array(tops) * window / _STRIPS


@pair_kernel
def _add_jumps(
    starts: np.ndarray,
    band: np.ndarray,
    strip: np.ndarray,
    jolts: np.ndarray,
    sums: np.ndarray,
    jumps: np.ndarray,
    tries: np.ndarray,
) -> None:
    """[band, strip]: the summed squared difference between the windows before and after it.

    `sums` is room for one frame's running count and jolts along each band.
    """
    for frame in range(len(starts) - 1):
        for i in range(starts[frame], starts[frame + 1]):
            if np.isfinite(jolts[i, 0]):
                slot = sums[band[i], strip[i] + _STRIPS + 1]
                slot[0], slot[1], slot[2] = (
                    slot[0] + 1,
                    slot[1] + jolts[i, 0],
                    slot[2] + jolts[i, 1],
                )
        for at in range(len(sums)):
            line = sums[at]
            for s in range(1, len(line)):
                for k in range(3):
                    line[s, k] += line[s - 1, k]
            for s in range(jumps.shape[1]):
                a, b, c = line[s], line[s + _STRIPS], line[s + 2 * _STRIPS]
                before, after = b[0] - a[0], c[0] - b[0]
                if before and after:
                    y = (b[1] - a[1]) * after - (c[1] - b[1]) * before
                    x = (b[2] - a[2]) * after - (c[2] - b[2]) * before
                    tries[at, s] += 1
                    jumps[at, s] += (y * y + x * x) / (before * after * (before + after))
            for s in range(len(line)):
                line[s, 0] = line[s, 1] = line[s, 2] = 0


def confusion_distance(rows: Rows) -> tuple[float, tuple[str, ...]]:
    """The distance within which the tracker mixes up cells, or 0.

    Swapped and merged spots show as tracks that start, end or jump far more often where a
    neighbour is that close.
    """
    probed = np.zeros(len(rows.starts) - 1, bool)
    probed[1 : -1 : 1 + len(rows) // _PROBED_ROWS] = True
    lengths = length(less_frame_mean(rows, frame_steps(rows)))
    if not (probed.any() and is_crowd(rows, np.isfinite(lengths))):
        return 0.0, ()
    chosen = np.repeat(probed, np.diff(rows.starts))
    nearest = _nearest(rows, chosen, neighbour_distance(rows, 3))
    probes, nearest = np.flatnonzero(chosen)[order := nearest.argsort()], nearest[order]
    before, after = rows.later(-1)[probes], rows.later(1)[probes]
    longest = np.fmax(lengths[probes], take(lengths, before))
    jumps = longest > np.quantile(np.nan_to_num(longest), 0.96)
    distance = max(_where_frequent(nearest, each) for each in ((before < 0) | (after < 0), jumps))
    within = f"{digits(distance)} {rows.calibration.unit}"
    return distance, (f"Tracks break or jump where cells come within {within}.",) * bool(distance)


def _where_frequent(distances: np.ndarray, mishaps: np.ndarray) -> float:
    """The one of the rising `distances` below which mishaps are clearly more frequent, or 0."""

    def likelihood(events: np.ndarray, tries: np.ndarray) -> np.ndarray:
        return -tries * (special.entr(events / tries) + special.entr(1 - events / tries))

    total, events = mishaps.sum(), mishaps.cumsum()[: len(mishaps) * 7 // 10]
    near = np.arange(1, len(events) + 1)
    far = len(mishaps) - near
    gain = likelihood(events, near) + likelihood(total - events, far)
    gain = (gain - likelihood(total, near + far)) * (events * far > (total - events) * near)
    if not len(gain) or gain[best := gain.argmax()] < _CONFUSION_EVIDENCE:
        return 0.0
    frequent = events[best] * far[best] > _CONFUSED * (total - events[best]) * near[best]
    return float(distances[best]) if frequent else 0.0


def _nearest(rows: Rows, chosen: np.ndarray, reach: float) -> np.ndarray:
    """The distance from each `chosen` row to its nearest neighbour, up to `reach`."""
    squared = np.full(len(rows), reach**2)
    for pairs in near_pairs(FrameRun(rows.starts, rows.points, rows.box), chosen, reach):
        np.minimum.at(squared, pairs.owners, pairs.squared)
    return np.sqrt(squared[chosen])
