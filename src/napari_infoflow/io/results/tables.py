"""CSV files that name their units, and that a spreadsheet opens safely."""

from typing import Any

import pandas as pd
import xarray as xr

from ...data import AXES, Calibration
from ...flow import Status
from ...result import Extra
from ..files import Location
from .writing import replacing

LENGTHS = {"y", "x", "radius", "low", "high", "distance", "cutoff", "depth"} | {
    f"{end}_{axis}" for end in ("source", "target") for axis in "zyx"
}
BITS = {
    *("outflow", "inflow", "net", "te", "te_raw", "baseline", "baseline_spread", "tdmi"),
    *("intrinsic", "shared", "synergistic", "unique", "redundant", "pairwise"),
}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(data: Extra, path: Location) -> None:
    """Write a table, a curve, a map or a field as CSV, with one row for each value or vector."""
    table = as_table(data)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O":
            table.isetitem(position, column.map(_as_text, na_action="ignore"))
    with replacing(path) as temporary:
        # Without the byte-order mark, Excel shows µm as Âµm.
        table.rename(columns=_as_text).to_csv(
            temporary, index=False, encoding="utf-8-sig", errors="backslashreplace"
        )


def as_table(data: Extra) -> pd.DataFrame:
    """A flat table, with each column's unit in its name."""
    stated = data.attrs.get("units")
    units = dict(stated) if isinstance(stated, dict) else {}
    calibration = Calibration.of(data)
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name="value" if data.name in (None, *data.coords) else data.name)
    if isinstance(data, xr.Dataset):
        units |= {k: v.attrs["units"] for k, v in data.variables.items() if "units" in v.attrs}
        table = data.to_dataframe(AXES if set(data.dims) == {*AXES} else None)
        if "status" in table:
            names = [status.name.lower() for status in Status]
            table["status"] = pd.Categorical.from_codes(table["status"], names)
    else:
        table = data
    named = [name for name in table.index.names if name is not None and name not in table]
    table = (table.reset_index(named) if named else table).reset_index(drop=True)
    units = _usual_units(list(table.columns), calibration) | units
    return table.rename(columns=lambda name: f"{name} ({units[name]})" if units.get(name) else name)


def _usual_units(names: list[Any], calibration: Calibration) -> dict[Any, str]:
    units = dict.fromkeys(LENGTHS, calibration.unit) | dict.fromkeys(BITS, "bit")
    units |= dict.fromkeys(("vy", "vx", "speed"), calibration.speed_unit)
    units |= {"t": "frame", "stride": "frame", "onset": calibration.time_unit}
    if "y" in names and "z" in names[: names.index("y")]:  # after the position, z is a score
        units["z"] = calibration.unit
    return units


def _as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and (value[:1] + value.lstrip()[:1]).strip(" ")
    return f"'{value}" if risky and risky.startswith(FORMULA_STARTS) else value
