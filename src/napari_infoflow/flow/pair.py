"""From two frames to their vectors, each with its state."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from ..core.grid import Status
from ..settings.flow import Engine, FlowSettings
from .frames import PAD, Frame, Grid, prepare
from .multipass import openpiv_shifts
from .refine import Matches, refine
from .search import overall_shift, search
from .texture import find_texture
from .validation import CONVINCING, common_shift, compare, credible, quantile

RETRIES = 3
FLICKER = 0.05  # a change in contrast between frames that is worth fitting again for
SAMPLE = 24  # windows
MANY_LOST, MOSTLY_LOST = 0.25, 0.5  # shares of the occupied windows
SCATTERED = 0.3  # windows


class Vectors(NamedTuple):
    """One pair's (rows, columns) results."""

    shift: np.ndarray  # (rows, columns, 2) px, NaN unless measured
    quality: np.ndarray
    error: np.ndarray
    status: np.ndarray
    margin: int  # pixels around each window that its fit took in, because the frame was dim


class _Pair(NamedTuple):
    """What is to be matched."""

    first: Frame
    second: Frame
    grid: Grid
    margin: int
    usable: np.ndarray | None  # (2, y, x) padded weights of the pixels, unless all are 1
    occupied: np.ndarray  # windows
    grainy: np.ndarray

    def fit(self, seeds: np.ndarray, which: np.ndarray, **how: Any) -> tuple[Matches, np.ndarray]:
        """`refine` some windows, and say which of the matches are credible."""
        frames = self.first.smooth, self.second.smooth, self.usable
        matches = refine(*frames, self.grid, seeds, which, margin=self.margin, **how)
        return matches, credible(matches, self.grainy, self.grid.window + 2 * self.margin)

    def lost(self, good: np.ndarray) -> float:
        """The share of the windows that clearly hold something whose match is not `good`."""
        clear = self.occupied & ~self.grainy
        return float(np.count_nonzero(clear & ~good) / (np.count_nonzero(clear) or 1))


def measure_frames(
    images: list[np.ndarray], masks: list[np.ndarray] | None, grid: Grid, settings: FlowSettings
) -> list[Vectors]:
    """The vectors from each image to the next. `masks` holds booleans for each, or is None."""
    frames = (prepare(image, grid, settings) for image in images)
    return [
        _measure_pair(first, second, masks and masks[t : t + 2], grid, settings.engine)
        for t, (first, second) in enumerate(pairwise(frames))
    ]


def _measure_pair(
    first: Frame, second: Frame, mask: list[np.ndarray] | None, grid: Grid, engine: Engine
) -> Vectors:
    wanted, usable = _where_to_look(first, second, mask, grid)
    empty, faint, grainy, dim = find_texture(first.smooth, grid, wanted)
    margin = grid.window // 8 if dim else 0
    pair = _Pair(first, second, grid, margin, usable, wanted & faint, grainy)
    if not _moves_clearly(pair):
        empty |= faint
    pair = pair._replace(occupied=wanted & ~empty)
    matches, good = _own_engine(pair) if engine == "numba" else _openpiv_engine(pair)
    status = np.where(empty | grainy, Status.EMPTY, Status.REJECTED).astype(np.int8)
    status[good], status[~wanted] = Status.MEASURED, Status.MASKED
    shift = np.where(good[..., None], matches.shift, np.nan)
    return Vectors(shift, matches.quality, matches.error, status, margin)


def _where_to_look(
    first: Frame, second: Frame, mask: list[np.ndarray] | None, grid: Grid
) -> tuple[np.ndarray, np.ndarray | None]:
    """The windows to measure, and padded weights of the pixels to use unless all are."""
    wanted = np.ones((grid.rows, grid.columns), bool)
    if mask is None and first.known is None and second.known is None:
        return wanted, None
    usable = np.ones((2, *first.smooth.shape), np.float32)
    inner = usable[:, PAD:-PAD, PAD:-PAD]
    if mask is not None:
        wanted, inner[0] = grid.sample(mask[0]) & grid.sample(mask[1]), mask[0]
    for weights, known in zip(inner, (first.known, second.known), strict=True):
        if known is not None:
            wanted &= grid.sample(ndimage.uniform_filter(known, grid.window, np.float32)) > 0.5
            weights *= known
    return wanted, usable


def _moves_clearly(pair: _Pair) -> bool:
    """Whether a sample of the windows behaves like cells rather than like background."""
    places = np.flatnonzero(pair.occupied)
    if len(places) < SAMPLE:
        return False
    sample = np.zeros_like(pair.occupied)
    sample.flat[places[:: len(places) // SAMPLE]] = True
    seeds = search(pair.first.small, pair.second.small, pair.grid, sample, (0, 0))
    matches, _ = pair.fit(seeds, sample)
    moving = np.abs(matches.shift).max(-1) > 3 * matches.error + 0.05
    return bool((moving & (matches.quality > CONVINCING))[sample].mean() > 2 / 3)


def _openpiv_engine(pair: _Pair) -> tuple[Matches, np.ndarray]:
    shifts = openpiv_shifts(pair.first.pixels, pair.second.pixels, pair.grid, pair.occupied)
    matches, good = pair.fit(shifts, pair.occupied & np.isfinite(shifts).all(-1), steps=0)
    return matches, _vet(pair, matches, good, compare(matches.shift, good, pair.grid)[1])


def _own_engine(pair: _Pair) -> tuple[Matches, np.ndarray]:
    """Follow the windows, and again from the frames' overall shift if the stage may have moved."""
    matches, good = _follow(pair, (0, 0))
    far = pair.grid.window / 4
    if pair.lost(good) > MANY_LOST or np.abs(common_shift(matches.shift[good])).max() > far:
        jump = overall_shift(pair.first.small, pair.second.small)
        if np.abs(jump).max() * pair.grid.shrink > far:
            other, kept = _follow(pair, jump)
            if (other.quality[kept] ** 4).sum() > (matches.quality[good] ** 4).sum():
                return other, kept
    return matches, good


def _follow(pair: _Pair, around: tuple[int, ...]) -> tuple[Matches, np.ndarray]:
    """Search and refine. Windows that fail or stand out start again from their neighbours' shift.

    Neighbours only ever supply the start: each result is a fit to the window's own pixels.
    """
    seeds = search(pair.first.small, pair.second.small, pair.grid, pair.occupied, around)
    matches, good = pair.fit(seeds, pair.occupied)
    if abs((gain := float(quantile(matches.gain[good], 0.5)) or 1.0) - 1) > FLICKER:
        matches, good = pair.fit(seeds, pair.occupied, gain=gain)
    else:
        gain = 1.0
    expected, odd = compare(matches.shift, good, pair.grid)
    for _ in range(RETRIES):
        untried = np.abs(expected - seeds).sum(-1) > 1
        if not (retry := pair.occupied & (odd | ~good) & untried).any():
            break
        seeds[retry] = expected[retry]
        again, better = pair.fit(seeds, retry, gain=gain)
        better &= ~good | (1 - again.quality < 3 * (1 - matches.quality) + 0.1)
        if not better.any():
            break
        for old, new in zip(matches, again, strict=True):
            old[better] = new[better]
        good |= better
        expected, odd = compare(matches.shift, good, pair.grid)
    return matches, _vet(pair, matches, good, odd)


def _vet(pair: _Pair, matches: Matches, good: np.ndarray, odd: np.ndarray) -> np.ndarray:
    """Keep matches that agree with their neighbours or are convincing.

    Where most fail, the frames are hardly related, and the rest need both. Where many fail and
    the rest scatter all over the range of the search, they are other cells, met by chance.
    """
    convincing = matches.quality > CONVINCING
    kept = good & (~odd | convincing)
    if (lost := pair.lost(kept)) > MANY_LOST:
        scatter = np.hypot(*(matches.shift[good] - common_shift(matches.shift[good])).T)
        if quantile(scatter, 0.5) > SCATTERED * pair.grid.window:
            return np.zeros_like(good)
    return good & ~odd & convincing if lost > MOSTLY_LOST else kept
