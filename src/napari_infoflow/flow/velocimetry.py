"""Particle image velocimetry: a movie in, a field of velocities out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from ..data import AXES, Calibration, as_stack
from ..errors import InputError
from ..settings.flow import Engine, FlowSettings
from ..work import map_chunks
from .frames import Grid, prepare
from .grain import grain_size
from .pair import Vectors, measure_pair
from .status import STATUS_ATTRS, Status
from .window import suggest_window

DEFAULTS = FlowSettings()
CHUNK_PIXELS, CHUNK_PAIRS = 2**23, 16


def piv(
    stack: Any,
    window: int | None = DEFAULTS.window,
    overlap: float = DEFAULTS.overlap,
    mask: Any = None,
    engine: Engine = DEFAULTS.engine,
    *,
    remove_background: bool = DEFAULTS.remove_background,
    equalise: bool = DEFAULTS.equalise,
    workers: int | None = None,
) -> xr.Dataset:
    """Measure the motion between each frame of a movie and the next."""
    settings = FlowSettings(
        window=window,
        overlap=overlap,
        engine=engine,
        remove_background=remove_background,
        equalise=equalise,
    )
    stack = as_stack(stack)
    if len(stack) < 2:
        raise InputError("A time-lapse of at least 2 frames is needed.")
    grid = Grid.over(stack.shape, settings.window or suggest_window(stack), settings.overlap)
    pairs = len(stack) - 1
    length = int(np.clip(CHUNK_PIXELS // (stack.shape[1] * stack.shape[2]), 1, CHUNK_PAIRS))
    starts = range(0, pairs, length)
    if mask is not None:
        mask = np.broadcast_to(np.asarray(mask) != 0, stack.shape)
    chunks = (
        (
            np.asarray(stack.data[s : s + length + 1]),
            None if mask is None else mask[s : s + length + 1],
            grid,
            settings,
        )
        for s in starts
    )
    parts = map_chunks(
        _measure, chunks, total=len(starts), label="Measuring the flow", workers=workers
    )
    shift, quality, _, status = (
        np.stack(each) for each in zip(*(v for part in parts for v in part), strict=True)
    )
    calibration = Calibration.of(stack)
    y, x = (
        (c + stack[a].values[0]) * calibration.pixel_size
        for a, c in zip("yx", grid.centres(), strict=True)
    )
    step = np.nanmedian(np.hypot(shift[..., 0], shift[..., 1]))
    footprint = grid.window + grain_size(np.asarray(stack[0], np.float32)) + step
    shift *= calibration.pixel_size / calibration.frame_interval
    return xr.Dataset(
        {
            "vy": (AXES, shift[..., 0]),
            "vx": (AXES, shift[..., 1]),
            "quality": (AXES, quality),
            "status": (AXES, status, STATUS_ATTRS),
        },
        {"t": stack["t"].values[:-1], "y": y, "x": x},
        calibration.attrs
        | {
            "window": grid.window,
            "step": grid.step,
            "footprint": float(footprint * calibration.pixel_size),
            "engine": engine,
        },
    )


def _measure(
    images: np.ndarray, mask: np.ndarray | None, grid: Grid, settings: FlowSettings
) -> list[Vectors]:
    out, first = [], prepare(images[0], grid, settings)
    for t in range(1, len(images)):
        second = prepare(images[t], grid, settings)
        out.append(
            measure_pair(
                first, second, None if mask is None else mask[t - 1 : t + 1], grid, settings.engine
            )
        )
        first = second
    return out
