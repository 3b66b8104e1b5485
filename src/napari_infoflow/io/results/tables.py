"""CSV files that name their units, and that a spreadsheet opens safely."""

from typing import Any

import pandas as pd
import xarray as xr

from ...core.data import AXES, Calibration
from ...core.grid import Status
from ...result import Extra
from ...work import tell_progress
from ..files import Location
from .writing import replacing

LENGTHS = {"z", "y", "x", "radius", "low", "high", "distance", "cutoff", "depth"} | {
    f"{end}_{axis}" for end in ("source", "target") for axis in "zyx"
}
BITS = {
    *("outflow", "inflow", "net", "te", "te_raw", "baseline", "baseline_spread", "tdmi"),
    *("intrinsic", "shared", "synergistic", "unique", "redundant", "pairwise"),
}
PIECE_ROWS = 100_000
FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(data: Extra, path: Location) -> None:
    """Write a table, a curve, a map or a field as CSV, with one row for each value or vector."""
    with (
        replacing(path) as temporary,
        # Without the byte-order mark, Excel shows µm as Âµm.
        temporary.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        for number, piece in enumerate(pieces := _pieces(data)):
            tell_progress("Writing a table", number, len(pieces))
            table = as_table(piece).rename(columns=_as_text)
            for position, (_, column) in enumerate(table.items()):
                if column.dtype.kind == "O":
                    table.isetitem(position, column.map(_as_text, na_action="ignore"))
            table.to_csv(file, index=False, header=not number)


def _pieces(data: Extra) -> list[Any]:
    """Runs of rows or of frames, so that a large field never becomes one table."""
    if isinstance(data, pd.DataFrame):
        return [data.iloc[n : n + PIECE_ROWS] for n in range(0, len(data) or 1, PIECE_ROWS)]
    if set(data.dims) != {*AXES}:
        return [data]
    frames = 1 + PIECE_ROWS // (data.sizes["y"] * data.sizes["x"])
    return [data.isel(t=slice(n, n + frames)) for n in range(0, data.sizes["t"], frames)]


def as_table(data: Extra) -> pd.DataFrame:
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
    return table.rename(columns=labels_of(list(table.columns), data))


def as_dataset(values: xr.DataArray) -> xr.Dataset:
    name = "value" if values.name in (None, *values.dims) else values.name
    return values.to_dataset(name=name).assign_attrs(Calibration.of(values).attrs)


def labels_of(names: list[Any], data: pd.DataFrame | xr.Dataset) -> dict[Any, str]:
    """Each of some columns or variables of `data` as "name (unit)", where it has a unit."""
    units = _usual_units(Calibration.of(data))
    if isinstance(data, xr.Dataset):
        units |= {k: v.attrs["units"] for k, v in data.variables.items() if "units" in v.attrs}
    elif isinstance(stated := data.attrs.get("units"), dict):
        units |= stated
    units = {f"{name}_error": unit for name, unit in units.items()} | units
    return {name: f"{name} ({units[name]})" if units.get(name) else name for name in names}


def _usual_units(calibration: Calibration) -> dict[Any, str]:
    units = dict.fromkeys(LENGTHS, calibration.unit) | dict.fromkeys(BITS, "bit")
    units |= dict.fromkeys(("vy", "vx", "speed"), calibration.speed_unit)
    units |= {"t": "frame", "stride": "frame", "onset": calibration.time_unit}
    return units


def _as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS)
    return f"'{value}" if risky else value
