"""Checking a movie and its mask, and taking a small sample of them."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..core.data import as_stack, in_memory
from ..core.errors import InputError
from ..settings.flow import SMALLEST_WINDOW
from .frames import filled
from .grain import busiest_part, grain_size

SAMPLE_PAIRS, SAMPLE_SIDE = 3, 512


class Sample(NamedTuple):
    """The busiest part of two consecutive frames."""

    images: list[np.ndarray]
    masks: list[np.ndarray] | None


def as_movie(stack: Any, window: int | None) -> xr.DataArray:
    """A stack that has a pair of frames, and room for the window."""
    stack = as_stack(stack)
    frames, height, width = stack.shape
    if frames < 2:
        raise InputError(f"A time-lapse of at least 2 frames is needed, but this has {frames}.")
    if min(height, width) < SMALLEST_WINDOW:
        raise InputError(
            f"The image ({height} × {width} px) is too small for even the smallest window, "
            f"{SMALLEST_WINDOW} px."
        )
    if window and window > min(height, width):
        raise InputError(
            f"The window ({window} px) is larger than the image ({height} × {width} px). "
            f"Choose a window of at most {min(height, width)} px."
        )
    return stack


def read_frames(stack: xr.DataArray, start: int, end: int) -> np.ndarray:
    """A range of frames. Lazy ones are read here, and not by way of a Dask cluster."""
    return in_memory(stack.variable[start:end])


def as_mask(mask: Any, stack: xr.DataArray) -> Any:
    """None, (y, x) booleans that hold throughout, or a (t, y, x) array that may be lazy."""
    if mask is None:
        return None
    mask = mask if hasattr(mask, "shape") else np.asarray(mask)
    if tuple(mask.shape) not in (stack.shape, stack.shape[1:]):
        raise InputError(
            f"The mask has the shape {tuple(mask.shape)}, but it must match one frame, "
            f"{stack.shape[1:]}, or the whole movie, {stack.shape}."
        )
    return mask if len(mask.shape) == 3 else _inside(mask)


def mask_frames(mask: Any, start: int, end: int) -> list[np.ndarray] | None:
    """The booleans of a range of frames."""
    if mask is None:
        return None
    return [mask] * (end - start) if len(mask.shape) == 2 else [*_inside(mask[start:end])]


def _inside(mask: Any) -> np.ndarray:
    return np.nan_to_num(in_memory(mask)) != 0


def sample_pairs(stack: xr.DataArray, mask: Any) -> list[Sample]:
    """A few pairs of frames, spread over the movie."""
    samples = []
    for t in np.unique((np.arange(SAMPLE_PAIRS) + 0.5) * (len(stack) - 1) // SAMPLE_PAIRS):
        start = int(t)
        images = read_frames(stack, start, start + 2)
        masks = mask_frames(mask, start, start + 2)
        part = busiest_part(images[0], SAMPLE_SIDE, masks[0] if masks else None)
        crops = [image[part].copy() for image in images]
        samples.append(Sample(crops, masks and [each[part].copy() for each in masks]))
    return samples


def typical_grain(samples: list[Sample]) -> float:
    """The median `grain_size` of the samples that are not flat, or 0 if all are."""
    sizes = [
        grain_size(filled(images[0])[0], masks[0] if masks else None) for images, masks in samples
    ]
    return float(np.median([size for size in sizes if size] or 0))
