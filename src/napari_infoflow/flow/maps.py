"""What can be read off a field: a summary, maps, a kymograph, and how far velocities stay alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import fft, ndimage

from ..core.data import AXES, Calibration
from ..core.errors import InputError
from ..core.grid import Status, components, grid_spacing
from ..core.statistics import errors_in_interval
from ..core.words import quantity
from ..work import tell_progress
from .movie import as_field

MAP_KINDS = ("speed", "divergence", "vorticity", "order", "strain", "shear")
FEWEST_DIRECTIONS = 3  # for an order: one or two agree too easily
MANY_REJECTED = (
    0.25  # of the occupied windows: more than a fitting window loses, so it is warned of
)
FRAMES_NAMED = 8
MOST_BLOCKS, FEWEST_BLOCKS = 8, 3  # of time, for an interval: few, so that each outlasts an eddy


@dataclass(frozen=True)
class FlowSummary:
    """The shares of all windows in each state, which add up to 1. ``str()`` is a sentence."""

    valid: float
    rejected: float
    empty: float
    masked: float
    median_speed: float  # NaN without vectors
    speed_unit: str
    frames_without_vectors: tuple[int, ...]

    @property
    def warning(self) -> str:
        """Advice when much of what is in view could not be followed, and otherwise ""."""
        lost = self.rejected / ((self.valid + self.rejected) or 1)
        if lost <= MANY_REJECTED:
            return ""
        return (
            f"Warning: {lost:.0%} of the windows with cells in them could not be followed. "
            "Try another window size, or frames that are closer in time."
        )

    def __str__(self) -> str:
        others = {"empty": self.empty, "masked": self.masked, "rejected": self.rejected}
        rest = ", ".join(f"{_percent(share)} {name}" for name, share in others.items() if share)
        rest = f" ({rest})" if rest else ""
        if not self.valid:
            return f"No motion could be measured in any window{rest}. {self.warning}".strip()
        sentences = [
            f"Motion was measured in {_percent(self.valid)} of the windows{rest}, "
            f"with a median speed of {quantity(self.median_speed, self.speed_unit)}."
        ]
        if frames := self.frames_without_vectors:
            named = ", ".join(map(str, frames[:FRAMES_NAMED]))
            more = f" and {len(frames) - FRAMES_NAMED} more" if frames[FRAMES_NAMED:] else ""
            sentences.append(
                f"There are no arrows in frame{'s' * (len(frames) > 1)} {named}{more}."
            )
        return " ".join([*sentences, self.warning]).strip()


def _percent(share: float) -> str:
    return f"{share:.0%}" if share > 0.005 else "under 1%"


def summarise(field: xr.Dataset) -> FlowSummary:
    """Say how well the flow was measured.

    Parameters
    ----------
    field : Dataset
        ``vy`` and ``vx`` over (t, y, x).
        If it has no ``status``, its missing vectors count as rejected.

    Returns
    -------
    FlowSummary
        The share of each state, the median speed, and the frames without vectors. ``str()`` is a
        sentence, with a warning if many windows were rejected.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> image = np.random.default_rng(0).random((96, 128))
    >>> field = nif.piv([image, np.roll(image, 3, axis=1)], window=32)
    >>> print(summarise(field))
    Motion was measured in 100% of the windows, with a median speed of 3 px/frame.
    """
    speed = np.hypot(*components(field))
    measured = np.isfinite(speed)
    status = field.get("status", np.where(measured, Status.MEASURED, Status.REJECTED))
    share = {state: np.count_nonzero(np.asarray(status) == state) / speed.size for state in Status}
    return FlowSummary(
        valid=float(share[Status.MEASURED]),
        rejected=float(share[Status.REJECTED]),
        empty=float(share[Status.EMPTY]),
        masked=float(share[Status.MASKED]),
        median_speed=float(np.median(speed[measured])) if measured.any() else np.nan,
        speed_unit=Calibration.of(field).speed_unit,
        frames_without_vectors=tuple(field["t"].values[~measured.any((1, 2))].tolist()),
    )


def flow_map(field: xr.Dataset | pd.DataFrame, kind: str) -> xr.DataArray:
    """One number for each vector.

    Parameters
    ----------
    field : Dataset or DataFrame
        ``vy`` and ``vx`` over (t, y, x). Tracks are seen from above, on a grid about one cell
        apart, where each place has the velocity of the nearest cell.
    kind : {"speed", "divergence", "vorticity", "order", "strain", "shear"}
        Divergence is positive where cells spread out. Vorticity is ∂vx/∂y - ∂vy/∂x with y
        downward, so it is positive where they turn anticlockwise on screen. Order is the length
        of the mean direction within one window of the vector: 1 where all move the same way.
        The strain rate is ∂vx/∂x - ∂vy/∂y, and the shear rate ∂vx/∂y + ∂vy/∂x.

    Returns
    -------
    DataArray
        (t, y, x), with ``attrs["units"]``. NaN where there is no vector, or too few neighbours.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> image = np.random.default_rng(0).random((96, 128))
    >>> field = nif.piv([image, np.roll(image, 3, axis=1)], window=32)
    >>> round(float(flow_map(field, "speed").median()))
    3
    """
    field = as_field(field)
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
        case "strain":
            values, units = _slope(vx, x, 2) - _slope(vy, y, 1), rate
        case "shear":
            values, units = _slope(vx, y, 1) + _slope(vy, x, 2), rate
        case "order":
            reach = round(field.attrs.get("window", 1) / field.attrs.get("step", 1))
            values, units = _order(vy, vx, max(reach, 1)), ""
        case _:
            raise InputError(f"There is no map of {kind!r}. Choose from {', '.join(MAP_KINDS)}.")
    return as_map(field, values, kind, units)


def time_average(field: xr.Dataset | pd.DataFrame) -> xr.Dataset:
    """The mean velocity at each place, over the frames in which it was measured.

    Parameters
    ----------
    field : Dataset or DataFrame
        ``vy`` and ``vx`` over (t, y, x), or tracks.

    Returns
    -------
    Dataset
        A field of one frame, which `flow_map` takes, with the number of ``frames`` in each mean.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> image = np.random.default_rng(0).random((96, 128))
    >>> field = nif.piv([np.roll(image, shift, axis=1) for shift in (0, 1, 4)], window=32)
    >>> round(float(time_average(field)["vx"].median()))
    2
    """
    field = as_field(field)
    measured = np.isfinite(velocity := np.array(components(field))).all(0)
    frames = measured.sum(0, keepdims=True)
    vy, vx = velocity.sum(1, keepdims=True, where=measured) / np.where(frames, frames, np.nan)
    parts = {"vy": (AXES, vy), "vx": (AXES, vx), "frames": (AXES, frames)}
    return xr.Dataset(parts, {"t": field["t"][:1], "y": field["y"], "x": field["x"]}, field.attrs)


def kymograph(
    field: xr.Dataset | pd.DataFrame, axis: str = "x", quantity: str = "speed"
) -> xr.DataArray:
    """A quantity against time and one axis, averaged along the other.

    Parameters
    ----------
    field : Dataset or DataFrame
        ``vy`` and ``vx`` over (t, y, x), or tracks.
    axis : {"x", "y"}
    quantity : str
        A kind of `flow_map`, ``"vy"`` or ``"vx"``.

    Returns
    -------
    DataArray
        Over (t, `axis`), with ``attrs["units"]``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> image = np.random.default_rng(0).random((96, 128))
    >>> field = nif.piv([image, np.roll(image, 3, axis=1)], window=32)
    >>> kymograph(field, "y", "vx").values.round()
    array([[3., 3., 3., 3., 3.]], dtype=float32)
    """
    if axis not in ("y", "x"):
        raise InputError(f"A kymograph runs along y or x, not {axis!r}.")
    field = as_field(field)
    if quantity in ("vy", "vx"):
        values = field[quantity].assign_attrs(units=Calibration.of(field).speed_unit)
    else:
        values = flow_map(field, quantity)
    return values.mean("y" if axis == "x" else "x", keep_attrs=True).transpose("t", axis)


def velocity_correlation(field: xr.Dataset | pd.DataFrame) -> xr.DataArray:
    """How alike two velocities are against their distance, less each frame's mean velocity.

    Parameters
    ----------
    field : Dataset or DataFrame
        ``vy`` and ``vx`` over (t, y, x), or tracks.

    Returns
    -------
    DataArray
        Over ``distance``, up to half the field, and 1 at distance 0. ``attrs["length"]`` is where
        it first falls to 1/e, in ``attrs["unit"]``, or NaN if it never does.
        ``attrs["low"]`` and ``attrs["high"]`` are its 95% interval, from leaving out each of up to
        eight blocks of time; NaN with fewer than three frames.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> image = np.random.default_rng(0).random((96, 128))
    >>> field = nif.piv([image, np.roll(image, 3, axis=1)], window=32)
    >>> float(velocity_correlation(field)[0])
    1.0
    """
    field = as_field(field, spread=False)
    vy, vx = components(field)
    gaps = grid_spacing(field["y"], field["x"])
    n_rings = int((gaps * vy.shape[1:]).max() / 2 / gaps.min()) + 1
    room = np.minimum(vy.shape[1:], np.ceil(n_rings * gaps.min() / gaps)).astype(int)
    padded = [fft.next_fast_len(size, real=True) for size in room + vy.shape[1:]]
    dy, dx = (fft.fftfreq(size, 1 / size) * gap for size, gap in zip(padded, gaps, strict=True))
    apart = np.hypot(dy[:, None], dx).ravel()
    ring = np.rint(apart / gaps.min()).astype(int)
    near = np.flatnonzero(ring < n_rings)

    n_blocks = min(MOST_BLOCKS, len(vy))
    sums, counts, lengths = np.zeros((3, n_blocks, n_rings))
    for block in range(n_blocks):
        power = np.zeros((3, padded[0], padded[1] // 2 + 1))
        for t in np.flatnonzero(np.arange(len(vy)) * n_blocks // len(vy) == block):
            power += _power(vy[t], vx[t], padded)
            tell_progress("Correlating velocities", int(t) + 1, len(vy))
        products, pairs = (
            fft.irfft2(each, padded).take(near) for each in (power[0] + power[1], power[2])
        )
        pairs = pairs.round()
        sums[block], counts[block], lengths[block] = (
            np.bincount(ring[near], each, n_rings)
            for each in (products, pairs, apart[near] * pairs)
        )
    kept = np.flatnonzero(counts.sum(0))
    sums, counts = sums[:, kept], counts[:, kept]
    distance = lengths.sum(0)[kept] / counts.sum(0)
    curve = _normalised(sums.sum(0), counts.sum(0))
    length = _crossing(distance, curve)
    factor = _uncertainty(distance, sums[counts.any(1)], counts[counts.any(1)])
    interval = {"low": length / factor, "high": length * factor}
    attrs = {"length": length, **interval, "unit": Calibration.of(field).unit}
    return xr.DataArray(curve, {"distance": distance}, "distance", "correlation", attrs)


def as_map(field: xr.Dataset, values: np.ndarray, name: str, units: str) -> xr.DataArray:
    """(t, y, x) values on a field's grid, with its calibration."""
    coords = {axis: field[axis].values for axis in AXES}
    return xr.DataArray(values, coords, AXES, name, field.attrs | {"units": units})


def _slope(values: np.ndarray, places: np.ndarray, axis: int) -> np.ndarray:
    """Central differences, or one-sided ones beside a gap or the border."""
    gaps = np.diff(places, prepend=np.nan, append=np.nan).astype(np.float32)
    slopes = np.diff(np.moveaxis(values, axis, -1), prepend=np.nan, append=np.nan) / gaps
    before, after = slopes[..., :-1], slopes[..., 1:]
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
    enough = moving & (np.rint(share * side**2) >= FEWEST_DIRECTIONS)
    return np.minimum(np.hypot(y, x) / np.where(enough, share, np.nan), 1)


def _power(vy: np.ndarray, vx: np.ndarray, padded: list[int]) -> np.ndarray:
    """The power spectra of a frame's two fluctuations, and of where it has a vector."""
    measured = np.isfinite(vy) & np.isfinite(vx)
    planes = np.zeros((3, *vy.shape))
    if measured.any():
        velocity = np.array([vy[measured], vx[measured]], float)
        planes[:2, measured], planes[2] = velocity - velocity.mean(1, keepdims=True), measured
    spectra = fft.fft(fft.rfft(planes, padded[1]), padded[0], axis=1)
    return spectra.real**2 + spectra.imag**2


def _normalised(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    mean = sums / np.where(counts > 0, counts, np.nan)
    return mean / mean[0] if mean[:1].any() else np.full(len(mean), np.nan)


def _uncertainty(distance: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> float:
    """The factor within which the length is known, by a jackknife over [block, ring]."""
    if (n := len(sums)) < FEWEST_BLOCKS:
        return np.nan
    others = zip(sums.sum(0) - sums, counts.sum(0) - counts, strict=True)
    logs = np.log([_crossing(distance, _normalised(*rest)) for rest in others])
    return float(np.exp(errors_in_interval(n - 1) * np.sqrt(n - 1) * logs.std()))


def _crossing(distance: np.ndarray, curve: np.ndarray) -> float:
    below = np.flatnonzero(curve < np.exp(-1))
    if not below.size:
        return np.nan
    ends = [below[0], below[0] - 1]
    return float(np.interp(np.exp(-1), curve[ends], distance[ends]))
