"""The grid of a field: its vectors, their spacing, and why a window has no vector."""

from enum import IntEnum

import numpy as np
import xarray as xr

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


def grid_steps(field: xr.Dataset) -> np.ndarray:
    """The spacing of the vectors along y and x. A single row or column takes the other's."""
    steps = np.array([np.ptp(field[a].values) / max(field.sizes[a] - 1, 1) for a in "yx"])
    return np.where(steps > 0, steps, steps.max() or 1)


def grid_step(grid: tuple[np.ndarray, np.ndarray]) -> float:
    """The distance between neighbouring regions."""
    return float(max(abs(axis[1] - axis[0]) for axis in grid if len(axis) > 1))
