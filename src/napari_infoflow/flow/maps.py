"""What can be read off a field: maps, a kymograph, and how far velocities stay alike."""

import numpy as np
import xarray as xr
from scipy import fft, ndimage

from ..core.data import AXES, Calibration
from ..core.errors import InputError
from ..core.grid import components, grid_steps
from ..work import tell_progress

MAP_KINDS = ("speed", "divergence", "vorticity", "order")
KYMOGRAPH_QUANTITIES = (*MAP_KINDS, "vy", "vx")


def flow_map(field: xr.Dataset, kind: str) -> xr.DataArray:
    """One number for each vector.

    Parameters
    ----------
    field : Dataset
        ``vy`` and ``vx`` over (t, y, x).
    kind : {"speed", "divergence", "vorticity", "order"}
        Divergence is positive where cells spread out. Vorticity is ∂vx/∂y - ∂vy/∂x with y
        downward, so it is positive where they turn anticlockwise on screen. Order is the length
        of the mean direction within one window of the vector: 1 where all move the same way.

    Returns
    -------
    DataArray
        (t, y, x), with ``attrs["units"]``. NaN where there is no vector, or too few neighbours.
    """
    calibration, (vy, vx) = Calibration.of(field), components(field)
    y, x = field["y"].values, field["x"].values
    rate = f"1/{calibration.time_unit}"
    match kind:
        case "speed":
            values, units = np.hypot(vy, vx), calibration.speed_unit
        case "divergence":
            values, units = _slope(vy, y, 1) + _slope(vx, x, 2), rate
        case "vorticity":
            values, units = _slope(vx, y, 1) - _slope(vy, x, 2), rate
        case "order":
            reach = round(field.attrs.get("window", 1) / field.attrs.get("step", 1))
            values, units = _order(vy, vx, max(reach, 1)), ""
        case _:
            raise InputError(f"There is no map of {kind!r}. Choose from {', '.join(MAP_KINDS)}.")
    return as_map(field, values, kind, units)


def kymograph(field: xr.Dataset, axis: str = "x", quantity: str = "speed") -> xr.DataArray:
    """A map (see `flow_map`), ``vy`` or ``vx`` over (t, `axis`), averaged along the other axis."""
    if axis not in ("y", "x"):
        raise InputError(f"A kymograph runs along y or x, not {axis!r}.")
    if quantity in ("vy", "vx"):
        values = field[quantity].assign_attrs(units=Calibration.of(field).speed_unit)
    else:
        values = flow_map(field, quantity)
    return values.mean("y" if axis == "x" else "x", keep_attrs=True).transpose("t", axis)


def velocity_correlation(field: xr.Dataset) -> xr.DataArray:
    """How alike two velocities are against their distance, less each frame's mean velocity.

    Returns
    -------
    DataArray
        Over ``distance``, up to half the field, and 1 at distance 0. ``attrs["length"]`` is where
        it first falls to 1/e, in ``attrs["unit"]``, or NaN if it never does.
    """
    vy, vx = components(field)
    padded = [fft.next_fast_len(2 * size) for size in vy.shape[1:]]
    power = np.zeros((2, *padded))
    for t in range(len(vy)):
        velocity = vy[t].astype(float) + 1j * vx[t]
        if (measured := np.isfinite(velocity)).any():
            fluctuation = np.where(measured, velocity - velocity[measured].mean(), 0)
            power += np.abs(fft.fft2([fluctuation, measured], padded)) ** 2
        tell_progress("Correlating velocities", t + 1, len(vy))
    products, pairs = fft.ifft2(power).real.reshape(2, -1)
    pairs = pairs.round()

    steps = grid_steps(field)
    dy, dx = (fft.fftfreq(size, 1 / size) * step for size, step in zip(padded, steps, strict=True))
    apart = np.hypot(dy[:, None], dx).ravel()
    ring = np.rint(apart / steps.min()).astype(int)
    counts = np.bincount(ring, pairs)
    kept = np.flatnonzero(counts[: int((steps * vy.shape[1:]).max() / 2 / steps.min()) + 1])
    distance, mean = (np.bincount(ring, w)[kept] / counts[kept] for w in (apart * pairs, products))
    curve = mean / mean[0] if mean[:1].any() else np.full(len(kept), np.nan)
    attrs = {"length": _crossing(distance, curve), "unit": Calibration.of(field).unit}
    return xr.DataArray(curve, {"distance": distance}, "distance", "correlation", attrs)


def as_map(field: xr.Dataset, values: np.ndarray, name: str, units: str) -> xr.DataArray:
    """(t, y, x) values on a field's grid, with its calibration."""
    coords = {axis: field[axis].values for axis in AXES}
    return xr.DataArray(values, coords, AXES, name, field.attrs | {"units": units})


def _slope(values: np.ndarray, places: np.ndarray, axis: int) -> np.ndarray:
    """Central differences, or one-sided ones beside a gap or the border."""
    gaps = np.diff(places, prepend=np.nan, append=np.nan).astype(np.float32)
    steps = np.diff(np.moveaxis(values, axis, -1), prepend=np.nan, append=np.nan) / gaps
    before, after = steps[..., :-1], steps[..., 1:]
    return np.moveaxis((np.fmin(before, after) + np.fmax(before, after)) / 2, -1, axis)


def _order(vy: np.ndarray, vx: np.ndarray, reach: int) -> np.ndarray:
    """The length of the mean unit vector over a square of `reach` grid steps each way."""
    speed = np.hypot(vy, vx)
    moving, side = speed > 0, 2 * reach + 1
    unit = [np.divide(v, speed, out=np.zeros_like(speed), where=moving) for v in (vy, vx)]
    y, x, share = (
        ndimage.uniform_filter(part, (1, side, side), np.float32, mode="constant")
        for part in (*unit, moving)
    )
    enough = moving & (share * side**2 > 2.5)
    return np.minimum(np.hypot(y, x) / np.where(enough, share, np.nan), 1)


def _crossing(distance: np.ndarray, curve: np.ndarray) -> float:
    below = np.flatnonzero(curve < np.exp(-1))
    if not below.size:
        return np.nan
    ends = [below[0], below[0] - 1]
    return float(np.interp(np.exp(-1), curve[ends], distance[ends]))
