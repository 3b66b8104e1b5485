"""Particle image velocimetry: a movie in, a field of velocities out, and the window to use."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.data import AXES, Calibration
from ..core.errors import InputError
from ..core.grid import STATUS_ATTRS, Status
from ..core.rows import length
from ..settings.flow import LARGEST_WINDOW, EngineName, FlowSettings
from ..work import map_chunks, tell_progress
from .movie import (
    Excerpt,
    as_mask,
    as_movie,
    cells_over,
    extent,
    mask_frames,
    planar_steps,
    read_frames,
    sample_pairs,
    spacing_in_pixels,
    typical_grain,
)
from .velocimetry import Grid, common_shift, measure_frames, named_engine, own_method, quantile

DEFAULT = FlowSettings()
CHUNK_PIXELS, CHUNK_PAIRS = 2**23, 8  # a chunk ends at whichever it reaches first
MOST_VECTORS = 10**9

# The automatic window is the smallest that follows the motion, since it resolves the most.
WINDOWS = (16, 24, 32, 48, 64, 96, 128)
GRAINS_IN_WINDOW = 2  # so that a window holds a cell's edges, and not just its flat middle
TOLERATED = 0.16  # share of vectors in trouble: cells that divide or leave cause some at any size
HOPELESS = 0.35, 0.2  # the share after one trial pair, and after two, that ends a window's trial
CONFLUENT = 0.8  # of the windows are occupied: the texture runs on from each to the next
NEARLY_BEST = TOLERATED / 2  # less of a gain is not worth the resolution that a larger window costs
PRECISE_PIXELS, PRECISE_SHARE = 1.0, 0.25  # an error below either leaves a shift its direction
NEAR_LIMIT = 0.4  # windows: the search ends at 0.5, so somewhat faster cells are being missed
FAST = 0.9  # the quantile of tracked steps that must lie within half a window
SMALLEST_FROM_TRACKS = 12  # px: a smaller window matches by chance, however dense the cells


def piv(
    stack: Any,
    window: int | None = DEFAULT.window,
    overlap: float = DEFAULT.overlap,
    mask: Any = None,
    engine: EngineName = DEFAULT.engine,
    *,
    remove_background: bool = DEFAULT.remove_background,
    equalise: bool = DEFAULT.equalise,
    workers: int | None = None,
) -> xr.Dataset:
    """Measure the motion from each frame of a movie to the next.

    Parameters
    ----------
    stack : (t, y, x) array
        A lazy one is read a few frames at a time. NaN pixels are ignored.
    window : int, optional
        The side of each window in pixels. By default `suggest_window` chooses it.
    overlap : float
        The fraction of a window that it shares with the next.
    mask : (y, x) or (t, y, x) array, optional
        Non-zero where to analyse. A window needs its centre inside, in both of its frames.
    engine : {"numba", "openpiv"}
        The fast built-in method, or an independent one to cross-check it.
    remove_background, equalise : bool
        Subtract shading wider than a window; even out the local contrast.
    workers : int, optional
        How many threads to use. By default one for each processor.

    Returns
    -------
    Dataset
        Over (t, y, x): the velocities ``vy`` (downward) and ``vx``, NaN unless measured;
        ``status`` (see `Status`); and ``quality``, each window's correlation with its match.
        ``t`` is the earlier frame, and ``y`` and ``x`` are the windows' centres in it. Besides
        the calibration, ``attrs`` hold ``engine``, ``window`` and ``step`` in pixels, and
        ``footprint``: vectors closer than that can see the same cell.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((96, 128))
    >>> field = piv([image, np.roll(image, (2, -3), (0, 1))], window=32)
    >>> round(float(field.vy.median())), round(float(field.vx.median()))
    (2, -3)
    """
    settings = FlowSettings(
        window=window,
        overlap=overlap,
        engine=engine,
        remove_background=remove_background,
        equalise=equalise,
    )
    stack = as_movie(stack, settings.window)
    mask = as_mask(mask, stack)
    excerpts = sample_pairs(stack, mask)
    grain = typical_grain(excerpts)
    window = settings.window or window_from_images(excerpts, grain, settings)
    grid = Grid.over(stack.shape, window, settings.overlap)
    shift, quality, status, margin = _measure(stack, mask, grid, settings, workers)
    if mask is not None and (status == Status.MASKED).all():
        raise InputError("The mask covers no window's centre. Enlarge it, or use smaller windows.")
    if not grain and np.isin(status, (Status.EMPTY, Status.MASKED)).all():
        raise InputError("The movie is blank: there is nothing in it to follow.")

    moved = np.hypot(*shift[:, :: len(status) // 16 + 1])
    footprint = window + 2 * margin + extent(grain) + quantile(moved[moved >= 0], 0.5)
    footprint += named_engine(engine).blending * grid.step
    calibration = Calibration.of(stack)
    shift *= calibration.pixel_size / calibration.frame_interval
    y, x = (
        (centres + stack[axis].values[0]) * calibration.pixel_size
        for axis, centres in zip("yx", grid.centres(), strict=True)
    )
    speed, place = {"units": calibration.speed_unit}, {"units": calibration.unit}
    return xr.Dataset(
        {
            "vy": (AXES, shift[0], speed),
            "vx": (AXES, shift[1], speed),
            "status": (AXES, status, STATUS_ATTRS),
            "quality": (AXES, quality),
        },
        {"t": stack["t"].values[:-1], "y": ("y", y, place), "x": ("x", x, place)},
        calibration.attrs
        | {"window": window, "step": grid.step, "engine": engine}
        | {"footprint": float(footprint * calibration.pixel_size)},
    )


def frames_in_chunk(stack: xr.DataArray) -> int:
    return min(max(CHUNK_PIXELS * len(stack) // stack.size, 1), CHUNK_PAIRS)


def _measure(
    stack: xr.DataArray, mask: Any, grid: Grid, settings: FlowSettings, workers: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The (2, t, y, x) shifts in pixels, their quality and status, and the widest margin used."""
    shape = (len(stack) - 1, grid.rows, grid.columns)
    if (count := shape[0] * shape[1] * shape[2]) > MOST_VECTORS:
        raise InputError(
            f"That would be {count:,} vectors, and the limit is {MOST_VECTORS:,}. "
            "Use a larger window, less overlap or fewer frames."
        )
    pairs = frames_in_chunk(stack)
    starts = range(0, shape[0], pairs)

    def chunks() -> Iterator[tuple[Any, ...]]:
        images = [*read_frames(stack, 0, 1)]
        for start in starts:  # each begins with the last frame of the one before
            end = start + pairs + 1
            images = [images[-1], *read_frames(stack, start + 1, end)]
            yield images, mask_frames(mask, start, end), grid, settings

    shift, quality = np.empty((2, *shape), np.float32), np.empty(shape, np.float32)
    status, margin = np.empty(shape, np.int8), 0
    label = "Measuring the flow"
    parts = map_chunks(measure_frames, chunks(), total=len(starts), label=label, workers=workers)
    for t, vectors in enumerate(vectors for part in parts for vectors in part):
        shift[:, t] = vectors.shift.transpose(2, 0, 1)
        quality[t], status[t], margin = vectors.quality, vectors.status, max(margin, vectors.margin)
    return shift, quality, status, margin


def suggest_window(stack: Any, tracks: pd.DataFrame | None = None, *, mask: Any = None) -> int:
    """Choose a PIV window for a movie.

    Parameters
    ----------
    stack : (t, y, x) array
    tracks : DataFrame, optional
        With them, the window holds one cell on average (γ0), and is at least twice their fast
        steps. Without, it is the smallest that is twice as wide as the cells, and with which a
        trial on a few frames follows the motion reliably.
    mask : (y, x) or (t, y, x) array, optional
        Non-zero where the trial should look.

    Returns
    -------
    int
        The window's side in pixels.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> tracks = nif.simulate(100, 3, 384)
    >>> suggest_window(nif.render(tracks), tracks)
    38
    """
    stack = as_movie(stack, None)
    if tracks is None:
        excerpts = sample_pairs(stack, as_mask(mask, stack))
        return window_from_images(excerpts, typical_grain(excerpts), FlowSettings())
    cells = cells_over(stack, tracks)
    steps = length(planar_steps(cells)) / Calibration.of(stack).pixel_size
    fast = quantile(steps[steps >= 0], FAST)
    window = max(spacing_in_pixels(stack, cells), 2 * fast, SMALLEST_FROM_TRACKS)
    return min(round(window), *stack.shape[1:], LARGEST_WINDOW)


def window_from_images(excerpts: list[Excerpt], grain: float, settings: FlowSettings) -> int:
    """Try ever larger windows on the excerpts. The choice is the same for both engines."""
    side = min(excerpts[0].images[0].shape)
    fitting = [window for window in WINDOWS if 2 * window <= side] or [min(WINDOWS[0], side)]
    candidates = [size for size in fitting if size >= GRAINS_IN_WINDOW * grain] or fitting[-1:]
    middle_first = np.roll(range(len(excerpts)), -(len(excerpts) // 2))
    tried = cache(lambda n, window: _trial(excerpts[n], window, settings))

    def trouble(window: int, pairs: int = len(excerpts)) -> float:
        troubled, occupied = np.sum([tried(n, window) for n in middle_first[:pairs]], 0)
        return troubled / occupied if occupied else 1.0

    for done, window in enumerate(candidates):
        tell_progress("Choosing the window", done, len(candidates))
        hopeful = (trouble(window, n) <= limit for n, limit in enumerate(HOPELESS, 1))
        if all(hopeful) and trouble(window) <= TOLERATED:
            return window
    acceptable = max(min(map(trouble, candidates)) + NEARLY_BEST, TOLERATED)
    return next(window for window in candidates if trouble(window) <= acceptable)


def _trial(excerpt: Excerpt, window: int, settings: FlowSettings) -> np.ndarray:
    """How many occupied windows are in trouble, and how many there are, on a grid without overlap.

    That grid is quick, but harsh on separate cells, which lose the neighbours that see them too.
    So where those fail, they get a second trial with overlap.
    """
    for overlap in 0, 0.5:
        grid = Grid.over(excerpt.images[0].shape, window, overlap)
        troubled, occupied = _count_trouble(excerpt, grid, settings)
        if troubled < TOLERATED * occupied or occupied > CONFLUENT * grid.rows * grid.columns:
            break
    return np.array([troubled, occupied]) * (1 - overlap) ** 2


def _count_trouble(excerpt: Excerpt, grid: Grid, settings: FlowSettings) -> tuple[int, int]:
    """The windows that are lost, imprecise or near the limit of the search, and all occupied."""
    (vectors,) = measure_frames(*excerpt, grid, settings, own_method(named_engine(settings.engine)))
    measured = vectors.status == Status.MEASURED.value
    reach = np.abs(vectors.shift - common_shift(vectors.shift, measured)).max(-1)
    allowed = np.maximum(PRECISE_PIXELS, PRECISE_SHARE * np.abs(vectors.shift).max(-1))
    sound = np.count_nonzero((vectors.error < allowed) & (reach < NEAR_LIMIT * grid.window))
    occupied = np.count_nonzero(measured | (vectors.status == Status.REJECTED.value))
    return int(occupied - sound), int(occupied)
