"""The two engines, and what both do to a pair of frames before and after matching it."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, ndimage

from ...core.grid import Status
from ...settings.flow import EngineName, FlowSettings
from . import plain
from .frames import PAD, Arithmetic, Frame, Grid, Matches, prepare
from .judging import (
    MANY_LOST,
    common_shift,
    compare,
    credible,
    distance,
    find_texture,
    flicker,
    lost,
    move_clearly,
    vet,
)

MOSTLY_KNOWN = 0.5  # a window with fewer finite pixels is masked: it would be mostly filling
DIM_MARGIN = 1 / 8  # of a window, each side: half as many pixels again for the fit of a dim frame
FAINT_TRIED = 24  # windows: enough to tell whether most of the faint ones move

RETRIES = 3  # each carries sound shifts one window further into a lost patch
NEW_SEED = 1  # px: a fit from a nearer start would end where the last one did
WORSE_TIMES, WORSE_BY = 3, 0.1  # how much more mismatch agreeing with the neighbours is worth
STAGE_JUMP = 0.25  # windows: a common shift that uses up half the reach of the search
QUALITY_POWER = 4  # in comparing two searches, so that many chance matches lose to a few good ones

PASSES = 4  # of OpenPIV
HIGH_PASS = 1 / 8  # windows: else cells cut by a window's edge pull OpenPIV's peak towards zero
FEWEST = 4  # windows each way that OpenPIV's splines need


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
    arithmetic: Arithmetic
    margin: int
    usable: np.ndarray | None  # (2, y, x) padded weights of the pixels, unless all are 1
    occupied: np.ndarray  # windows
    grainy: np.ndarray

    @property
    def clear(self) -> np.ndarray:
        return self.occupied & ~self.grainy

    def search(self, which: np.ndarray, around: tuple[int, ...] = (0, 0)) -> np.ndarray:
        return self.arithmetic.search(self.first.small, self.second.small, self.grid, which, around)

    def fit(self, seeds: np.ndarray, which: np.ndarray, **how: Any) -> tuple[Matches, np.ndarray]:
        """Refine some windows, and say which of the matches are credible."""
        frames = self.first.smooth, self.second.smooth, self.usable
        found = self.arithmetic.refine(*frames, self.grid, seeds, which, margin=self.margin, **how)
        return found, credible(found, self.grainy, self.grid.window + 2 * self.margin)


class Engine(NamedTuple):
    """One way to find where the windows went."""

    arithmetic: Arithmetic
    match: Callable[[_Pair], tuple[Matches, np.ndarray]]  # the matches, and which to keep
    blending: int  # grid steps over which neighbouring windows affect each other's shift


def named_engine(name: EngineName) -> Engine:
    if name == "openpiv":
        return Engine(plain, _match_by_openpiv, blending=1)
    from . import vectorised  # here, so that the cross-check runs without it

    return Engine(vectorised, _match_by_fitting, blending=0)


def own_method(engine: Engine) -> Engine:
    """The search and fit of the numba engine, in another's arithmetic."""
    return Engine(engine.arithmetic, _match_by_fitting, blending=0)


def measure_frames(
    images: list[np.ndarray],
    masks: list[np.ndarray] | None,
    grid: Grid,
    settings: FlowSettings,
    engine: Engine | None = None,
) -> list[Vectors]:
    """The vectors from each image to the next. `masks` holds booleans for each, or is None."""
    engine = engine or named_engine(settings.engine)
    frames = (prepare(image, grid, settings, engine.arithmetic) for image in images)
    return [
        _measure_pair(first, second, masks and masks[t : t + 2], grid, engine)
        for t, (first, second) in enumerate(pairwise(frames))
    ]


def _measure_pair(
    first: Frame, second: Frame, mask: list[np.ndarray] | None, grid: Grid, engine: Engine
) -> Vectors:
    wanted, usable = _where_to_look(first, second, mask, grid)
    empty, faint, grainy, dim = find_texture(engine.arithmetic.energies(first.smooth, grid), wanted)
    margin = int(DIM_MARGIN * grid.window) if dim else 0
    pair = _Pair(first, second, grid, engine.arithmetic, margin, usable, wanted & faint, grainy)
    if not _holds_cells(pair):
        empty |= faint
    pair = pair._replace(occupied=wanted & ~empty)
    matches, good = engine.match(pair)
    status = np.full(good.shape, Status.REJECTED.value, np.int8)
    for state, where in (
        (Status.EMPTY, empty | grainy),
        (Status.MEASURED, good),
        (Status.MASKED, ~wanted),
    ):
        status[where] = state.value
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
        wanted, inner[0] = grid.at_centres(mask[0]) & grid.at_centres(mask[1]), mask[0]
    for weights, known in zip(inner, (first.known, second.known), strict=True):
        if known is not None:
            share = ndimage.uniform_filter(known, grid.window, np.float32)
            wanted &= grid.at_centres(share) > MOSTLY_KNOWN
            weights *= known
    return wanted, usable


def _holds_cells(pair: _Pair) -> bool:
    """Try a few of the windows, spread over the frame."""
    places = np.flatnonzero(pair.occupied)
    if len(places) < FAINT_TRIED:
        return False
    tried = np.zeros_like(pair.occupied)
    tried.flat[places[:: len(places) // FAINT_TRIED]] = True
    return move_clearly(pair.fit(pair.search(tried), tried)[0], tried)


def _match_by_fitting(pair: _Pair) -> tuple[Matches, np.ndarray]:
    """Follow the windows, and again from the frames' overall shift if the stage may have moved."""
    matches, good = _follow(pair, (0, 0))
    far, drift = STAGE_JUMP * pair.grid.window, common_shift(matches.shift, good)
    if lost(good, pair.clear) > MANY_LOST or np.abs(drift).max() > far:
        jump = _overall_shift(pair.first.small, pair.second.small)
        if np.abs(jump).max() * pair.grid.shrink > far:
            other, kept = _follow(pair, jump)
            new, old = other.quality[kept], matches.quality[good]
            if (new**QUALITY_POWER).sum() > (old**QUALITY_POWER).sum():
                return other, kept
    return matches, good


def _follow(pair: _Pair, around: tuple[int, ...]) -> tuple[Matches, np.ndarray]:
    """Search and refine. Windows that fail or stand out start again from their neighbours' shift.

    Neighbours only ever supply the start: each result is a fit to the window's own pixels.
    """
    seeds = pair.search(pair.occupied, around)
    matches, good = pair.fit(seeds, pair.occupied)
    if (gain := flicker(matches, good)) != 1:
        ends = np.where(good[..., None], matches.shift, seeds)
        matches, good = pair.fit(ends, pair.occupied, gain=gain)
    expected, odd = compare(matches.shift, good, pair.grid)
    for _ in range(RETRIES):
        untried = distance(expected, seeds) > NEW_SEED
        if not np.count_nonzero(retry := pair.occupied & (odd | ~good) & untried):
            break
        np.copyto(seeds, expected, where=retry[..., None])
        again, better = pair.fit(seeds, retry, gain=gain)
        better &= ~good | (1 - again.quality < WORSE_TIMES * (1 - matches.quality) + WORSE_BY)
        if not np.count_nonzero(better):
            break
        for old, new in zip(matches, again, strict=True):
            np.copyto(old.T, new.T, where=better.T)
        good |= better
        expected, odd = compare(matches.shift, good, pair.grid)
    return matches, vet(matches, good, odd, pair.clear, pair.grid)


def _overall_shift(first: np.ndarray, second: np.ndarray) -> tuple[int, ...]:
    """The whole-pixel shift that best lays one frame over the other, however large."""
    shape = [fft.next_fast_len(size, real=True) for size in first.shape]
    spectrum = fft.rfft2(second, shape) * fft.rfft2(first, shape).conj()
    match = fft.irfft2(spectrum * (1 / (np.sqrt(np.abs(spectrum)) + 1e-9)), shape)
    peak = np.unravel_index(match.argmax(), match.shape)
    return tuple(int(at + n // 2) % n - n // 2 for at, n in zip(peak, match.shape, strict=True))


def _match_by_openpiv(pair: _Pair) -> tuple[Matches, np.ndarray]:
    """OpenPIV's shifts, unchanged, and judged like our own."""
    shifts = _openpiv_shifts(pair.first.pixels, pair.second.pixels, pair.grid, pair.occupied)
    matches, good = pair.fit(shifts, pair.occupied & np.isfinite(shifts).all(-1), rounds=0)
    _, odd = compare(matches.shift, good, pair.grid)
    return matches, vet(matches, good, odd, pair.clear, pair.grid)


def _openpiv_shifts(
    first: np.ndarray, second: np.ndarray, grid: Grid, occupied: np.ndarray
) -> np.ndarray:
    """The (rows, columns, 2) shifts in pixels, y downward, with none filled in.

    The first pass has windows of twice the size, on the same centres.
    """
    from openpiv import windef
    from openpiv.settings import PIVSettings

    nothing = np.full((*occupied.shape, 2), np.nan, np.float32)
    if not occupied.any():
        return nothing
    half = grid.window // 2
    sizes = (grid.window + 2 * half, *[grid.window] * (PASSES - 1))
    settings = PIVSettings(
        windowsizes=sizes,
        overlap=tuple(size - grid.step for size in sizes),
        deformation_method="second image",
        precision="f32",
        # Both engines share our validation, so OpenPIV's must not replace anything.
        sig2noise_validate=False,
        min_max_u_disp=(-np.inf, np.inf),
        min_max_v_disp=(-np.inf, np.inf),
        std_threshold=1e9,
        median_threshold=np.inf,
    )
    extra = [(0, max(FEWEST - count, 0)) for count in occupied.shape]
    occupied = np.pad(occupied, extra)
    sigma = HIGH_PASS * grid.window
    sharp = (frame - ndimage.gaussian_filter(frame, sigma) for frame in (first, second))
    frames = [np.pad(frame, np.multiply(extra, grid.step)) for frame in sharp]
    wide = (np.pad(frame, half) for frame in frames)
    try:
        x, y, u, v, _ = windef.first_pass(*wide, settings)
        x, y = x - half, y - half
        for n in range(1, PASSES):
            shift = np.stack([np.ma.filled(v, np.nan), np.ma.filled(u, np.nan)], -1)
            v, u = np.ma.array(_predictor(shift, occupied, grid)).transpose(2, 0, 1)
            x, y, u, v, _, flags = windef.multipass_img_deform(*frames, n, x, y, u, v, settings)
    except ValueError:  # how OpenPIV says that no window has a peak, as in a blank frame
        return nothing
    shift = np.where(np.asarray(flags)[..., None], np.nan, np.stack([v, u], -1))
    return np.ascontiguousarray(shift[: grid.rows, : grid.columns], np.float32)


def _predictor(shift: np.ndarray, occupied: np.ndarray, grid: Grid) -> np.ndarray:
    """The shifts to deform the image by: the neighbours' where a window has no sound one."""
    good = occupied & np.isfinite(shift).all(-1)
    expected, odd = compare(shift, good, grid)
    return np.nan_to_num(np.where((good & ~odd)[..., None], shift, expected))
