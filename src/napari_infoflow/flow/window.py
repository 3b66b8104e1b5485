"""Choosing the window."""

from typing import Any

import numpy as np
import pandas as pd

from ..data import Calibration, as_stack
from .grain import grain_size

WINDOWS = (16, 24, 32, 48, 64, 96, 128)


def suggest_window(stack: Any, tracks: pd.DataFrame | None = None) -> int:
    """The smallest window, in pixels, that follows the motion in a movie."""
    size = grain_size(np.nan_to_num(np.asarray(as_stack(stack)[0], np.float32)))
    return next((window for window in WINDOWS if window >= 2 * size), WINDOWS[-1])


def spacing_in_pixels(stack, steps):
    size = Calibration.of(stack).pixel_size
    corner = np.array([stack["y"][0], stack["x"][0]]) - 0.5
    return steps.spacing(corner * size, np.multiply(stack.shape[1:], size)) / size
