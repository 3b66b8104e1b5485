"""The grid of a field: its vectors, their spacing, and why a window has no vector."""

from enum import IntEnum

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .data import AXES
from .errors import InputError


class Status(IntEnum):
    """The state of one window in one pair of frames. Only measured windows have a velocity."""

    MEASURED = 0
    EMPTY = 1  # nothing to follow
    MASKED = 2  # outside the mask, or mostly missing pixels
    REJECTED = 3  # something is there, but it was not found again reliably


STATUS_ATTRS = {
    "flag_values": np.array(list(Status), np.int8),
    "flag_meanings": " ".join(status.name.lower() for status in Status),
}


def components(field: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """A field's ``vy`` and ``vx`` as (t, y, x) arrays."""
    if not all(name in field and set(field[name].dims) == {*AXES} for name in ("vy", "vx")):
        raise InputError("A flow field holds vy and vx over (t, y, x). Measure the flow first.")
    return field["vy"].transpose(*AXES).values, field["vx"].transpose(*AXES).values


def grid_spacing(y: ArrayLike, x: ArrayLike, lone: float = 1.0) -> np.ndarray:
    """The distance between a grid's points along y and along x, from its two coordinates.

    A single row or column takes the other's, and a single point takes `lone`.
    """
    gaps = np.array([np.ptp(np.asarray(axis)) / max(np.size(axis) - 1, 1) for axis in (y, x)])
    return np.where(gaps > 0, gaps, gaps.max() or lone)
