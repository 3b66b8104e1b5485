"""A result's parts for other programs: tables as CSV with their units, and maps as TIFF."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import pandas as pd
import tifffile
import xarray as xr

from ...analyses import Column, columns_of
from ...core.data import AXES, Calibration
from ...core.errors import InputError
from ...core.grid import Status, grid_spacing
from ...core.plot import Plot
from ...result import Extra
from ...work import tell_progress
from ..files import Location
from .writing import replacing

PIECE_ROWS = 100_000
FORMULA_STARTS = ("=", "+", "-", "@")
NEEDS_QUOTES = re.compile(r'[,"\r\n]')
JSON_NUMBERS = [np.dtype(code) for code in "bhiqBHIQfd"]
IMAGEJ_UNITS = {"µm": "micron", "px": "pixel"}


def write_csv(data: Extra, path: Location) -> None:
    """Write a table, a curve, a map or a field as CSV, with one row for each value or vector.

    The columns that this package made have their units in their headers. Your own have none,
    unless a table states them, as in ``table.attrs["units"] = {"area": "px²"}``.

    Parameters
    ----------
    data : DataFrame, Dataset or DataArray
    path : str or path
        The file. One of that name is replaced.

    Examples
    --------
    >>> import pandas as pd
    >>> import napari_infoflow as nif
    >>> nif.write_csv(nif.leaders(nif.simulate(40, 25, 150, 45, 2), 45), "leaders.csv")
    >>> list(pd.read_csv("leaders.csv"))[:4]
    ['track_id', 'y (px)', 'x (px)', 'outflow (bit)']
    """
    write_table(data, path, columns_of(data))


def write_table(data: Extra, path: Location, columns: Mapping[str, Column]) -> None:
    """`write_csv`, for data whose declared `columns` are known."""
    with (
        replacing(path) as temporary,
        # Without the byte-order mark, Excel shows µm as Âµm.
        temporary.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        for number, piece in enumerate(pieces := _pieces(data)):
            tell_progress("Writing a table", number, len(pieces))
            table = as_table(piece, columns).rename(columns=_as_text)
            if not number:
                table[:0].to_csv(file, index=False)
            if len(table):
                rows = zip(*(_cells(column) for _, column in table.items()), strict=True)
                lines = (line or '""' for line in map(",".join, rows))  # a lone gap is a row too
                file.write(os.linesep.join(lines) + os.linesep)


def _cells(column: pd.Series) -> list[str]:
    """Each value as CSV. orjson spells numbers exactly, and ten times as fast as pandas does."""
    if column.dtype in JSON_NUMBERS and not np.isinf(values := column.to_numpy()).any():
        text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
        return text[1:-1].replace(b"null", b"").decode().split(",")
    if isinstance(column.dtype, pd.CategoricalDtype) and len(column.cat.categories):
        kinds = np.array([*_cells(pd.Series(column.cat.categories)), ""], object)
        return kinds[column.cat.codes].tolist()
    if column.dtype.kind == "O":
        words = [str(_as_text(value)) for value in column]
    else:
        words = column.astype(str).tolist()
    return ["" if gap else _quoted(word) for word, gap in zip(words, column.isna(), strict=True)]


def _quoted(word: str) -> str:
    return '"' + word.replace('"', '""') + '"' if NEEDS_QUOTES.search(word) else word


def _pieces(data: Extra) -> list[Any]:
    """Runs of rows or of frames, so that a large field never becomes one table."""
    if isinstance(data, pd.DataFrame):
        return [data.iloc[n : n + PIECE_ROWS] for n in range(0, len(data) or 1, PIECE_ROWS)]
    if set(data.dims) != {*AXES}:
        return [data]
    frames = 1 + PIECE_ROWS // (data.sizes["y"] * data.sizes["x"])
    return [data.isel(t=slice(n, n + frames)) for n in range(0, data.sizes["t"], frames)]


def as_table(data: Extra, columns: Mapping[str, Column]) -> pd.DataFrame:
    """A flat table, with each column's unit in its name."""
    if isinstance(data, xr.DataArray):
        data = as_dataset(data)
    if isinstance(data, xr.Dataset):
        table = data.to_dataframe(AXES if set(data.dims) == {*AXES} else None)
        if "status" in table:
            names = [status.name.lower() for status in Status]
            table["status"] = pd.Categorical.from_codes(table["status"], names)
    else:
        table = data
    named = [name for name in table.index.names if name is not None and name not in table]
    table = (table.reset_index(named) if named else table).reset_index(drop=True)
    return table.rename(columns=headings(data, columns))


def as_dataset(values: xr.DataArray) -> xr.Dataset:
    name = "value" if values.name in (None, *values.dims) else values.name
    return values.to_dataset(name=name).assign_attrs(Calibration.of(values).attrs)


def headings(data: pd.DataFrame | xr.Dataset, columns: Mapping[str, Column]) -> dict[Any, str]:
    """Each name with its unit, where that is declared, or stated in `data`."""
    calibration = Calibration.of(data)
    units: dict[Any, str] = {name: column.unit_in(calibration) for name, column in columns.items()}
    if isinstance(data, xr.Dataset):
        units |= {k: v.attrs["units"] for k, v in data.variables.items() if "units" in v.attrs}
    elif isinstance(stated := data.attrs.get("units"), dict):
        units |= stated
    return {name: f"{name} ({unit})" for name, unit in units.items() if unit}


def plot_table(plot: Plot) -> pd.DataFrame:
    """What a plot draws, in the units of its axes: a row for each point, cell and marker."""
    plot = plot.readable()
    x, y = plot.x_label or "x", plot.y_label or "y"
    y += " (up)" * (x == y)
    parts = []
    for number, series in enumerate(plot.series, 1):
        columns = {"Series": series.name or f"Series {number}", x: series.x, y: series.y}
        columns |= {} if series.margin is None else {"Plus or minus": series.margin}
        parts.append(pd.DataFrame({name: np.asarray(values) for name, values in columns.items()}))
    if cells := plot.matrix:
        across, down = np.meshgrid(np.asarray(cells.x), np.asarray(cells.y))
        columns = {x: across, y: down, cells.label: cells.values}
        columns |= {} if cells.starred is None else {"Starred": cells.starred}
        parts.append(pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}))
    for marker in plot.markers:
        row: dict[str, Any] = {"Series": marker.name or "Marker"}
        row |= {} if marker.at is None else {x: marker.at}
        row |= dict(zip(("Span from", "Span to"), marker.span or (), strict=False))
        parts.append(pd.DataFrame([row]))
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=[x, y])
    if plot.x_names:
        table["Name"] = table[x].round().map(dict(enumerate(plot.x_names)))
    return table


def _as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS)
    return f"'{value}" if risky else value


def write_map(values: xr.DataArray, path: Location) -> None:
    """Write a (y, x) or (t, y, x) map as a 32-bit ImageJ TIFF, with NaN where it has no value.

    One pixel is one point of the map's grid, and the origin is set so that Fiji shows the same
    coordinates as on the movie.

    Parameters
    ----------
    values : DataArray
        With coordinates in the unit of its calibration, as from `flow.flow_map`.
    path : str or path
        The file. One of that name is replaced.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> field = nif.piv(nif.render(nif.simulate(40, 3, 128, 45, 2)), 32)
    >>> nif.write_map(field["vx"].assign_attrs(field.attrs), "vx.tif")
    >>> nif.read_stack("vx.tif").shape
    (2, 7, 7)
    """
    if not is_map(values):
        raise InputError(f"A map has the axes (y, x) or (t, y, x), not {values.dims}.")
    values, calibration = values.transpose(*AXES[-values.ndim :]), Calibration.of(values)
    y, x = (values[axis].values.astype(float) for axis in "yx")
    height, width = grid_spacing(y, x, calibration.pixel_size)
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
        by_region = {"region", "y", "x"} <= {*part.index.names, *part}  # a table of waves is not
        if part.attrs.get("kind") != "regions" or not by_region:
            return {}
        axes = [axis for axis in AXES if axis in part]
        numbers = part.set_index(axes).select_dtypes(["floating", "bool"]).astype(np.float32)
        if not numbers.index.is_unique:
            return {}
        part = numbers.to_xarray().assign_attrs(part.attrs)
    shared = Calibration.of(part).attrs
    return {str(k): v.assign_attrs(shared) for k, v in part.data_vars.items() if is_map(v)}
