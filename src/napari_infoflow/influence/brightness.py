"""The brightness of an image at each agent."""

from typing import Any

import numpy as np
import xarray as xr
from skimage.transform import integral_image

from ..core.data import as_stack, in_memory
from ..core.errors import InputError
from ..core.rows import Rows
from ..flow import extent, grain_size
from ..work import tell_progress
from .reach import spacing


def brightness(rows: Rows, name: str, image: Any) -> tuple[np.ndarray, float]:
    """The "intensity" of one stack, or the "ratio" of a pair of stacks, at each row.

    Also the footprint: the distance below which two rows can see the light of one cell.
    """
    if image is None:
        raise InputError(f"The signal {name} needs an image to read it from.")
    images = image if isinstance(image, tuple | list) and len(image) == 2 else [image]
    if name == "ratio" and len(images) != 2:
        raise InputError("A ratio needs two channels: image=(numerator, denominator).")
    stacks, apart = [as_stack(each) for each in images], spacing(rows)
    calibrated = stacks[0].attrs["unit"] == rows.calibration.unit != "px"
    pixel_size = stacks[0].attrs["pixel_size"] if calibrated else rows.calibration.pixel_size
    half = min(apart, rows.footprint / 2) if rows.grid else apart / 6
    values, *below = (_sample(rows, stack, pixel_size, half) for stack in stacks)
    if below:
        values /= np.where(below[0] > 0, below[0], np.nan)
    if rows.masked is not None:
        values[rows.masked] = np.nan
    if rows.grid:
        return values, rows.footprint
    middle = np.nan_to_num(in_memory(stacks[0].data[len(stacks[0]) // 2]).astype(np.float32))
    return values, min(2 * half + extent(grain_size(middle)) * pixel_size, 0.8 * apart)


def _sample(rows: Rows, stack: xr.DataArray, pixel_size: float, half: float) -> np.ndarray:
    """The mean of a square round each row: a region's window, or the middle of a cell."""
    reach = max(1, round(half / pixel_size))
    origin = np.array([stack["y"][0], stack["x"][0]])
    pixels = np.rint(rows.points[:, 1:] / pixel_size).astype(int) - origin
    values = np.full(len(rows), np.nan)
    for done, (first, last) in enumerate(zip(rows.starts[:-1], rows.starts[1:], strict=True)):
        tell_progress("Reading intensities", done, len(rows.starts) - 1)
        if 0 <= (t := rows.frame[first] - int(stack["t"][0])) < len(stack):
            frame = in_memory(stack.data[t])
            if frame.any():  # a blank frame is a lost one, not a dark one
                values[first:last] = _box_means(frame, pixels[first:last], reach)
    if np.isnan(values).all():
        raise InputError("No cell lies on the image. Check the pixel size and the time range.")
    return values


def _box_means(frame: np.ndarray, pixels: np.ndarray, half: int) -> np.ndarray:
    top, left = (pixels - half).clip(0, frame.shape).T
    bottom, right = (pixels + half + 1).clip(0, frame.shape).T

    def box_sums(plane: np.ndarray) -> np.ndarray:
        sums = np.pad(integral_image(plane, dtype=float), (1, 0))
        return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]

    known = np.isfinite(frame)
    area = (bottom - top) * (right - left) if known.all() else box_sums(known)
    return box_sums(np.where(known, frame, 0)) / np.where(area > 0, area, np.nan)
