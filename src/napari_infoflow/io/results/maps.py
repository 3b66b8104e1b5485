"""Maps as TIFF files that Fiji opens at the right scale."""

import numpy as np
import pandas as pd
import tifffile
import xarray as xr

from ...core.data import AXES, Calibration
from ...core.errors import InputError
from ...result import Extra
from ..files import Location
from .writing import replacing

IMAGEJ_UNITS = {"µm": "micron", "px": "pixel"}


def write_map(values: xr.DataArray, path: Location) -> None:
    """Write a (y, x) or (t, y, x) map as a 32-bit ImageJ TIFF, with NaN where it has no value.

    One pixel is one step of the map's grid, and the origin is set so that Fiji shows the same
    coordinates as on the movie.
    """
    if not is_map(values):
        raise InputError(f"A map has the axes (y, x) or (t, y, x), not {values.dims}.")
    values, calibration = values.transpose(*AXES[-values.ndim :]), Calibration.of(values)
    y, x = (values[axis].values.astype(float) for axis in "yx")
    steps = np.array([np.ptp(axis) / max(len(axis) - 1, 1) for axis in (y, x)])
    height, width = np.where(steps > 0, steps, steps.max() or calibration.pixel_size)
    # ImageJ counts from a pixel's corner, and we count from the centre of the movie's first one.
    half = calibration.pixel_size / 2
    metadata = {
        "axes": "TYX"[-values.ndim :],
        "unit": IMAGEJ_UNITS.get(calibration.unit, calibration.unit),
        "xorigin": 0.5 - (x[0] + half) / width,
        "yorigin": 0.5 - (y[0] + half) / height,
    }
    if values.ndim == len(AXES) and calibration.time_unit == "s":
        metadata["finterval"] = calibration.frame_interval
    with replacing(path) as temporary:
        tifffile.imwrite(
            temporary,
            values.values.astype(np.float32),
            imagej=True,
            resolution=(1 / width, 1 / height),
            metadata=metadata,
        )


def is_map(values: xr.DataArray) -> bool:
    return set(values.dims) in ({"y", "x"}, {*AXES}) and values.dtype.kind in "biuf"


def maps_in(part: Extra) -> dict[str, xr.DataArray]:
    """The maps in an array, a Dataset or a table by region, under their variable or column."""
    if isinstance(part, xr.DataArray):
        return {"": part} if is_map(part) else {}
    if isinstance(part, pd.DataFrame):
        if part.attrs.get("kind") != "regions" or not {"y", "x"} <= set(part):
            return {}
        axes = [axis for axis in AXES if axis in part]
        numbers = part.set_index(axes).select_dtypes(["floating", "bool"]).astype(np.float32)
        if not numbers.index.is_unique:
            return {}
        part = numbers.to_xarray().assign_attrs(part.attrs)
    shared = Calibration.of(part).attrs
    return {str(k): v.assign_attrs(shared) for k, v in part.data_vars.items() if is_map(v)}
