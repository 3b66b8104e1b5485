"""Choosing the window: the smallest that follows the motion, since it resolves the most."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.data import Calibration
from ..core.grid import Status
from ..settings.flow import LARGEST_WINDOW, FlowSettings
from ..work import tell_progress
from .frames import Grid
from .movie import Sample, as_mask, as_movie, sample_pairs, typical_grain
from .pair import measure_frames
from .steps import Steps
from .validation import common_shift, quantile

WINDOWS = (16, 24, 32, 48, 64, 96, 128)
TOLERATED = 0.15  # share of a window size's vectors that may be in trouble


def suggest_window(stack: Any, tracks: pd.DataFrame | None = None, *, mask: Any = None) -> int:
    """A window in pixels for a (t, y, x) movie.

    With `tracks`, it holds one cell on average (γ0), and is at least twice their fast steps.
    Without, it is the smallest that is twice as wide as the cells, and with which a trial on a
    few frames (inside the `mask`) follows the motion reliably.
    """
    stack = as_movie(stack, None)
    if tracks is None:
        samples = sample_pairs(stack, as_mask(mask, stack))
        return window_from_images(samples, typical_grain(samples), FlowSettings())
    steps = Steps.of(tracks, stack)
    lengths = np.hypot(*steps.move.T) / Calibration.of(stack).pixel_size
    window = max(spacing_in_pixels(stack, steps), 2 * quantile(lengths[lengths >= 0], 0.9), 12)
    return min(round(window), *stack.shape[1:], LARGEST_WINDOW)


def spacing_in_pixels(stack: xr.DataArray, steps: Steps) -> float:
    """γ0 of the tracks that lie over a stack."""
    size = Calibration.of(stack).pixel_size
    corner = np.array([stack["y"][0], stack["x"][0]]) - 0.5
    return steps.spacing(corner * size, np.multiply(stack.shape[1:], size)) / size


def window_from_images(samples: list[Sample], grain: float, settings: FlowSettings) -> int:
    """Try ever larger windows on the samples. The choice is the same for both engines."""
    side = min(samples[0].images[0].shape)
    fitting = [window for window in WINDOWS if 2 * window <= side] or [min(WINDOWS[0], side)]
    candidates = [window for window in fitting if window >= 2 * grain] or fitting[-1:]
    settings = settings.model_copy(update={"engine": "numba"})
    trouble = {}
    for done, window in enumerate(candidates):
        tell_progress("Choosing the window", done, len(candidates))
        trouble[window] = _trouble(samples, window, settings)
        if trouble[window] <= TOLERATED:
            return window
    return next(w for w in candidates if trouble[w] <= min(trouble.values()) + TOLERATED / 2)


def _trouble(samples: list[Sample], window: int, settings: FlowSettings) -> float:
    """The share of occupied windows that are lost, imprecise, or near the limit of the search."""
    grid = Grid.over(samples[0].images[0].shape, window, 0.5)
    occupied = sound = 0
    for sample in samples:
        (vectors,) = measure_frames(*sample, grid, settings)
        drift = common_shift(vectors.shift[vectors.status == Status.MEASURED])
        reach = np.abs(vectors.shift - drift).max(-1)
        precise = vectors.error < np.maximum(1.0, np.abs(vectors.shift).max(-1) / 4)
        sound += int((precise & (reach < 0.4 * window)).sum())
        occupied += int(np.isin(vectors.status, (Status.MEASURED, Status.REJECTED)).sum())
    return 1 - sound / occupied if occupied else 1.0
