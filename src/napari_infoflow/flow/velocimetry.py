"""Particle image velocimetry: a movie in, a field of velocities out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from ..core.data import AXES, Calibration
from ..core.errors import InputError
from ..core.grid import STATUS_ATTRS, Status
from ..settings.flow import Engine, FlowSettings
from ..work import map_chunks
from .frames import Grid
from .grain import extent
from .movie import as_mask, as_movie, mask_frames, read_frames, sample_pairs, typical_grain
from .multipass import PREDICTOR_REACH
from .pair import measure_frames
from .validation import quantile
from .window import window_from_images

DEFAULT = FlowSettings()
CHUNK_PIXELS, CHUNK_PAIRS = 2**23, 8  # a chunk ends at whichever it reaches first
MOST_VECTORS = 10**9


def piv(
    stack: Any,
    window: int | None = DEFAULT.window,
    overlap: float = DEFAULT.overlap,
    mask: Any = None,
    engine: Engine = DEFAULT.engine,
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
    remove_background, equalise : bool
        Subtract shading wider than a window; even out the local contrast.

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
    samples = sample_pairs(stack, mask)
    grain = typical_grain(samples)
    window = settings.window or window_from_images(samples, grain, settings)
    grid = Grid.over(stack.shape, window, settings.overlap)
    shift, quality, status, margin = _measure(stack, mask, grid, settings, workers)
    if mask is not None and (status == Status.MASKED).all():
        raise InputError("The mask covers no window's centre. Enlarge it, or use smaller windows.")
    if not grain and np.isin(status, (Status.EMPTY, Status.MASKED)).all():
        raise InputError("The movie is blank: there is nothing in it to follow.")

    steps = np.hypot(*shift[:, :: len(status) // 16 + 1])
    footprint = window + 2 * margin + extent(grain) + quantile(steps[steps >= 0], 0.5)
    footprint += PREDICTOR_REACH * grid.step * (engine == "openpiv")
    calibration = Calibration.of(stack)
    shift *= calibration.pixel_size / calibration.frame_interval
    y, x = (
        (centres + stack[axis].values[0]) * calibration.pixel_size
        for axis, centres in zip("yx", grid.centres(), strict=True)
    )
    speed, length = {"units": calibration.speed_unit}, {"units": calibration.unit}
    return xr.Dataset(
        {
            "vy": (AXES, shift[0], speed),
            "vx": (AXES, shift[1], speed),
            "status": (AXES, status, STATUS_ATTRS),
            "quality": (AXES, quality),
        },
        {"t": stack["t"].values[:-1], "y": ("y", y, length), "x": ("x", x, length)},
        calibration.attrs
        | {"window": window, "step": grid.step, "engine": engine}
        | {"footprint": float(footprint * calibration.pixel_size)},
    )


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
    length = min(max(CHUNK_PIXELS // (stack.shape[1] * stack.shape[2]), 1), CHUNK_PAIRS)
    starts = range(0, shape[0], length)

    def chunks() -> Iterator[tuple[Any, ...]]:
        images = [*read_frames(stack, 0, 1)]
        for start in starts:  # each begins with the last frame of the one before
            end = start + length + 1
            images = [images[-1], *read_frames(stack, start + 1, end)]
            yield images, mask_frames(mask, start, end), grid, settings

    shift, quality = np.empty((2, *shape), np.float32), np.empty(shape, np.float32)
    status, margin = np.empty(shape, np.int8), 0
    label = "Measuring the flow"
    parts = map_chunks(measure_frames, chunks(), total=len(starts), label=label, workers=workers)
    for t, vectors in enumerate(vectors for part in parts for vectors in part):
        shift[:, t] = np.moveaxis(vectors.shift, -1, 0)
        quality[t], status[t], margin = vectors.quality, vectors.status, max(margin, vectors.margin)
    return shift, quality, status, margin
