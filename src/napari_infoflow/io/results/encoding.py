"""Tables, arrays and their attrs as netCDF groups, and back without loss."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...result import Extra
from .writing import safe_name, safe_names

LAYOUT, MORE = "infoflow_layout", "infoflow_attrs"
ROW, VALUES = "row", "values"


def to_group(part: Extra) -> xr.Dataset:
    """A Dataset that netCDF can hold, from which `from_group` restores `part`."""
    layout: dict[str, Any]
    if isinstance(part, pd.DataFrame):
        group, layout = _table_group(part)
    elif isinstance(part, xr.DataArray):
        group, layout = part.to_dataset(name=VALUES), {"type": "array", "name": part.name}
    else:
        group, layout = part, {"type": "dataset"}
    group = group.drop_encoding().compute()
    _convert_attrs(group, to_attrs)
    for values in group.data_vars.values():
        if values.ndim and values.size and values.dtype.kind in "biuf":
            compress = {"zlib": True, "complevel": 1} if values.dtype.kind != "f" else {}
            values.encoding = {"fletcher32": True, **compress}
    return group.assign_attrs({LAYOUT: as_json(layout)})


def from_group(group: xr.Dataset) -> Any:
    group = group.drop_encoding()
    layout = json.loads(group.attrs.pop(LAYOUT))
    _convert_attrs(group, from_attrs)
    if layout["type"] == "table":
        return _table(group, layout)
    return group[VALUES].rename(layout["name"]) if layout["type"] == "array" else group


def to_attrs(attrs: dict[Any, Any]) -> dict[str, Any]:
    """Numbers and text stay attributes. Everything else goes into one attribute, as JSON."""
    plain = {key: value for key, value in attrs.items() if _is_plain(key, value)}
    rest = {key: value for key, value in attrs.items() if key not in plain}
    return plain | ({MORE: as_json(rest)} if rest else {})


def from_attrs(attrs: dict[Any, Any]) -> dict[str, Any]:
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in attrs.items()}
    rest = json.loads(plain.pop(MORE, "{}"))
    return plain | rest


def as_json(value: Any) -> str:
    return json.dumps(value, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))


def _convert_attrs(group: Any, convert: Any) -> None:
    for holder in (group, *group.variables.values()):
        holder.attrs = convert(holder.attrs)


def _is_plain(key: Any, value: Any) -> bool:
    if key != safe_name(key) or isinstance(value, bool):
        return False
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.size > 1 and value.dtype.kind in "iuf"
    if isinstance(value, str):
        return value.replace("\n", "").isprintable()
    return isinstance(value, float | np.integer) or (isinstance(value, int) and abs(value) < 2**63)


def _table_group(table: pd.DataFrame) -> tuple[xr.Dataset, dict[str, Any]]:
    """One variable for each column, and for each level of an index that is more than a count."""
    counted = table.index.name is None and table.index.equals(pd.RangeIndex(len(table)))
    levels = [] if counted else map(table.index.get_level_values, range(table.index.nlevels))
    series = [*(pd.Series(level) for level in levels), *(column for _, column in table.items())]
    names = safe_names((column.name for column in series), [ROW])
    columns = [
        {"variable": name, "name": column.name, "dtype": str(column.dtype), "gaps": column.hasnans}
        for name, column in zip(names, series, strict=True)
    ]
    variables = {name: (ROW, _values(column)) for name, column in zip(names, series, strict=True)}
    layout = {"type": "table", "index": len(series) - table.shape[1], "columns": columns}
    return xr.Dataset(variables, attrs=table.attrs), layout


def _values(column: pd.Series) -> np.ndarray:
    """Numbers, with NaN for gaps, or text, with "" for gaps."""
    column = column.astype(object).infer_objects() if column.dtype.kind == "O" else column
    if not pd.api.types.is_numeric_dtype(column):
        return column.astype(object).where(column.notna(), "").to_numpy(str)
    gappy = column.hasnans and not isinstance(column.dtype, np.dtype)
    return column.to_numpy(float, na_value=np.nan) if gappy else column.to_numpy()


def _table(group: xr.Dataset, layout: dict[str, Any]) -> pd.DataFrame:
    series = []
    for column in layout["columns"]:
        values = pd.Series(group[column["variable"]].values)
        if column["gaps"] and values.dtype.kind == "O":
            values = values.mask(values == "")
        series.append(values.astype(column["dtype"]))
    names, levels = [column["name"] for column in layout["columns"]], layout["index"]
    table = pd.DataFrame(dict(enumerate(series)), copy=False)
    if levels:
        table = table.set_index(list(range(levels))).rename_axis(names[:levels])
    table = table.set_axis(names[levels:], axis=1)
    table.attrs = group.attrs
    return table
