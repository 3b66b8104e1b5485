"""The three kinds of data, and the units that they carry in ``attrs``.

stack
    DataArray (t, y, x), possibly lazy. Its coordinates are frame and pixel numbers in the source,
    so a crop or a time range still lines up with it. One that was read with
    ``projection="none"`` is (t, z, y, x): tracking uses its planes, and all else their maximum.
field
    Dataset of ``vy``, ``vx`` (t, y, x) in unit / time_unit, NaN where not measured. ``y`` and ``x``
    are window centres in `unit`, and ``t`` is the earlier frame. ``attrs["footprint"]`` is the
    distance, in `unit`, below which two vectors can see the same cell.
tracks
    DataFrame of ``track_id``, ``t`` (whole frames), ``y``, ``x`` and perhaps ``z``, in `unit`.
    ``attrs["box"]``, where present, is the side of a periodic box that starts at 0, and
    ``attrs["diameter"]`` is the width of the spots that were tracked.
"""

from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from .errors import InputError

AXES = ("t", "y", "x")
UNNAMED_UNIT = "a.u."  # of lengths that were scaled by an unknown factor


@dataclass(frozen=True)
class Calibration:
    """Pixel size and frame interval: µm and seconds where known, otherwise px and frames."""

    pixel_size: float = 1.0
    unit: str = "px"
    frame_interval: float = 1.0
    time_unit: str = "frame"

    @classmethod
    def of(cls, data: Any) -> Self:
        """The calibration in ``data.attrs``. A size with no unit is in µm, an interval in s."""
        attrs = getattr(data, "attrs", {})
        size = float(attrs.get("pixel_size") or 1)
        interval = float(attrs.get("frame_interval") or 1)
        if not (0 < size < np.inf and 0 < interval < np.inf):
            raise InputError(
                f"The pixel size ({size}) and frame interval ({interval}) must be positive."
            )
        unit = attrs.get("unit") or ("px" if size == 1 else "µm")
        time_unit = attrs.get("time_unit") or ("frame" if interval == 1 else "s")
        return cls(size, unit, interval, time_unit)

    @property
    def attrs(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def speed_unit(self) -> str:
        return f"{self.unit}/{self.time_unit}"


def as_stack(movie: Any) -> xr.DataArray:
    """Any (t, y, x) array as a stack with coordinates and calibration. Lazy arrays stay lazy."""
    if isinstance(movie, str | PathLike):
        raise InputError(f"{movie} is a path, not a movie. Open it with read_stack first.")
    if not hasattr(movie, "shape"):
        movie = np.asarray(movie)
    if has_planes(movie):
        movie = movie.reduce(np.max, "z", keep_attrs=True)
    if len(movie.shape) == 2:
        raise InputError("This is a single image. A time-lapse of at least 2 frames is needed.")
    if len(movie.shape) != 3:
        raise InputError(
            f"A movie has the axes (t, y, x), but this one has the shape {tuple(movie.shape)}. "
            "Choose one channel and one z plane."
        )
    if np.dtype(movie.dtype).kind not in "biuf":
        raise InputError(f"A movie holds real numbers, not {movie.dtype}.")
    if not isinstance(movie, xr.DataArray):
        movie = xr.DataArray(_wrappable(movie), dims=AXES)
    names = [str(name).lower() for name in movie.dims]
    if other := {"z", "c", "channel"} & set(names):
        raise InputError(f"This stack has a {other.pop()} axis where the time axis should be.")
    if movie.dims != AXES:
        renamed = dict(zip(movie.dims, names if set(names) == {*AXES} else AXES, strict=True))
        movie = movie.rename(renamed).transpose(*AXES)
    given = {
        axis: movie.coords.variables[axis].values for axis in movie.dims if axis in movie.coords
    }
    counted = {
        axis: np.arange(size)
        for axis, size in movie.sizes.items()
        if axis not in given
        or given[axis].dtype.kind not in "iu"
        or (np.diff(given[axis]) != 1).any()
    }
    return movie.assign_coords(counted).assign_attrs(Calibration.of(movie).attrs)


def has_planes(movie: Any) -> bool:
    """Whether this is a stack that was read with ``projection="none"``, and still has its z."""
    return getattr(movie, "attrs", {}).get("projection") == "none" and "z" in movie.dims


def as_volumes(movie: Any) -> xr.DataArray:
    """Any (t, z, y, x) array, or a (t, y, x) one as a single plane, in the form of a stack."""
    if isinstance(movie, list | tuple):
        movie = np.asarray(movie)
    if len(getattr(movie, "shape", ())) != 4:
        return as_stack(movie).expand_dims("z", 1)
    if not isinstance(movie, xr.DataArray):
        movie = xr.DataArray(_wrappable(movie))
    names = [str(name).lower() for name in movie.dims]
    if {"c", "channel", "s"} & {*names} or (movie.shape[-1] in (3, 4) and names[-1] not in AXES):
        raise InputError(f"This movie of shape {movie.shape} has channels. Choose one of them.")
    axes = names if {*names} == {*"tzyx"} else "tzyx"
    movie = movie.rename(dict(zip(movie.dims, axes, strict=True))).transpose(*"tzyx")
    plane = as_stack(movie.isel(z=0, drop=True))
    return movie.assign_coords(plane.coords).assign_attrs(plane.attrs)


def _wrappable(movie: Any) -> Any:
    """An array as xarray can hold it. One on disk becomes a dask array of whole frames."""
    if isinstance(movie, np.ndarray) or hasattr(movie, "dask"):
        return movie
    import dask.array as da

    return da.from_array(movie, (1, *movie.shape[1:]))


def in_memory(array: Any) -> np.ndarray:
    """The values of an array that may be lazy, read on this thread.

    It bypasses Dask's global callbacks, since napari's cache among them is not thread-safe.
    """
    values = array.data if isinstance(array, xr.DataArray | xr.Variable) else array
    if hasattr(values, "dask"):
        values = values.compute(scheduler="synchronous", callbacks=())
    return np.asarray(values)


def position_columns(tracks: pd.DataFrame) -> list[str]:
    """``["y", "x"]``, with ``"z"`` first where the tracks leave one plane."""
    return (
        ["z", "y", "x"] if "z" in tracks and tracks["z"].max() > tracks["z"].min() else ["y", "x"]
    )


def rescale_tracks(tracks: pd.DataFrame, target: Calibration) -> pd.DataFrame:
    """A copy of `tracks` in the length unit and pixel size of a movie or a field.

    ``attrs["in_image_units"]`` marks positions in whichever unit their movie has.
    """
    own, attrs = Calibration.of(tracks), dict(tracks.attrs)
    pixels_known = "pixel_size" in attrs and target.unit != UNNAMED_UNIT
    if attrs.pop("in_image_units", False) or own.unit == target.unit:
        factor = 1.0
    elif own.unit == "px" or pixels_known:
        factor = target.pixel_size / own.pixel_size
    else:
        raise InputError(
            f"The tracks are in {own.unit}, but the movie is in {target.unit}. Set the movie's "
            "pixel size, so that they can be lined up."
        )
    attrs |= {"unit": target.unit, "pixel_size": target.pixel_size}
    return scale_positions(tracks, {axis: factor for axis in "zyx" if axis in tracks}, attrs)


def scale_positions(
    tracks: pd.DataFrame, factors: dict[str, float], attrs: dict[str, Any]
) -> pd.DataFrame:
    """A copy with each axis times its factor, and with `attrs`, whose lengths are scaled too."""
    tracks = tracks.assign(**{axis: tracks[axis] * f for axis, f in factors.items() if f != 1})
    for name in ("box", "diameter", "z_step"):
        if attrs.get(name) is not None:
            attrs = attrs | {name: np.multiply(attrs[name], factors["x"]).tolist()}
    tracks.attrs = attrs
    return tracks
