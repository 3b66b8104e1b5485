"""The result file: one netCDF-4 file, with a group for each part."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, fields
from io import BytesIO
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import pandas as pd
import xarray as xr

from ...analyses import Settings
from ...core.data import AXES
from ...core.errors import InputError
from ...influence import LAWS, Radius
from ...provenance import Provenance
from ...result import Extra, Result
from ..files import Location, check_size, existing, reading
from .writing import ExistsError, replacing, safe_name, safe_names

FORMAT = 2
MOST_BYTES = 32 * 10**9
PARTS = ("field", "tracks", "leaders", "cell_leaders", "background")
LABELS, RADII = ("mask", "regions"), ("radius", "other_radius")
RADIUS_PARTS = ("curve", "profile", "laws")
LAYOUT, MORE = "infoflow_layout", "infoflow_attrs"
ROW, VALUES = "row", "values"
AS_STORED: dict[str, Any] = {"engine": "h5netcdf", "decode_times": False, "decode_timedelta": False}


def save(result: Result, path: Location, *, overwrite: bool = False) -> Path:
    """Write a result to one netCDF file, which `load` and ``xarray.open_datatree`` open.

    Parameters
    ----------
    result : Result
    path : str or path
        The file, which appears whole or not at all.
    overwrite : bool
        Replace a file that holds something else. Otherwise that is refused.

    Returns
    -------
    Path

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.save(nif.Result(tracks=nif.simulate(9, 9)), "tracks.nc").name
    'tracks.nc'
    """
    if not isinstance(result, Result):
        raise InputError("Only a Result is saved. Wrap a part in one: Result(field=field).")
    path = Path(path).expanduser()
    # HDF5 does not recover from a full disk, so it writes to memory.
    content = BytesIO()
    with h5netcdf.File(content, "w") as file:
        for name, group in _groups(result).items():
            # Unlike to_netcdf, this asks no active Dask cluster for a lock.
            group.dump_to_store(xr.backends.H5NetCDFStore(file, name, "w"))
    with replacing(path) as temporary:
        if path.exists() and not overwrite and not holds(path, result):
            raise ExistsError(
                f"{path} exists, and is not this result. Choose another name, or overwrite it."
            )
        temporary.write_bytes(content.getbuffer())
    return path


def load(path: Location) -> Result:
    """Read a result that `save` wrote. Nothing is computed again.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Result

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> result = nif.Result(tracks=nif.simulate(9, 9))
    >>> nif.load(nif.save(result, "tracks.nc")) == result
    True
    """
    path = existing(path)
    header = read_header(path)
    with _opened(path, xr.open_datatree) as tree:
        check_size(path, tree.nbytes, MOST_BYTES)

        def read(name: str) -> Any:
            return _from_group(tree[name].to_dataset().load())

        parts = {name: read(name) for name in PARTS if name in tree}
        parts |= {name: read(name).values for name in LABELS if name in tree}
        for radius in (name for name in RADII if name in tree):
            figures = _from_attrs(tree[radius].attrs)
            figures = {k: tuple(v) if isinstance(v, list) else v for k, v in figures.items()}
            figures |= {name: read(f"{radius}/{name}") for name in tree[radius].children}
            if header["infoflow_format"] == 1:
                figures["laws"] = _laws_of_format_1(figures)
            parts[radius] = Radius(**figures)
        return Result(
            **parts,
            route=header.get("route", ""),
            extras={name: read(f"extras/{group}") for name, group in header["extras"].items()},
            settings=Settings.parse(header["settings"]),
            provenance=Provenance(**{f.name: header[f.name] for f in fields(Provenance)}),
        )


def _laws_of_format_1(radius: dict[str, Any]) -> pd.DataFrame:
    """Only following was measured. It keeps the verdict that it was saved with."""
    low, high = radius["interval"] or (np.nan, np.nan)
    follow = {"verdict": radius["verdict"], "reach": radius["radius"], "low": low, "high": high}
    follow |= {"strength": float(radius["profile"]["step"][0]), "bits": np.nan}
    laws = pd.DataFrame([{"verdict": "unresolved"}] * 2 + [follow], pd.Index(LAWS, name="law"))
    laws = laws.astype({"reach": float})
    laws.attrs = radius["curve"].attrs
    return laws


def read_header(path: Path) -> dict[str, Any]:
    """The attributes of a result file, once it is known to be one that this release can read."""
    with _opened(path, xr.open_dataset) as root:
        if "infoflow_format" not in root.attrs:
            raise InputError(f"{path.name} is not a result that napari-infoflow saved.")
        if (version := root.attrs["infoflow_format"]) > FORMAT:
            raise InputError(
                f"{path.name} has format {version}, from a newer napari-infoflow; this one reads "
                f"up to format {FORMAT}. Update the plugin to open it."
            )
        return _from_attrs(root.attrs)


def is_result(path: Location) -> bool:
    """Whether `path` is a result file of any format."""
    with suppress(InputError), _opened(Path(path), xr.open_dataset) as root:
        return "infoflow_format" in root.attrs
    return False


def holds(path: Path, result: Result) -> bool:
    with suppress(InputError):
        return load(path) == result
    return False


@contextmanager
def _opened(path: Path, opener: Callable[..., Any]) -> Iterator[Any]:
    """The file is opened here, since xarray would leave a damaged one open and locked."""
    with reading(path), path.open("rb") as stream, opener(stream, **AS_STORED) as content:
        yield content


def _groups(result: Result) -> dict[str, xr.Dataset]:
    parts = {name: getattr(result, name) for name in PARTS}
    for name in LABELS:
        if (labels := getattr(result, name)) is not None:
            parts[name] = xr.DataArray(np.asarray(labels), dims=AXES[-np.ndim(labels) :])
    extras = dict(zip(result.extras, safe_names(result.extras), strict=True))
    parts |= {f"extras/{group}": result.extras[name] for name, group in extras.items()}
    header = {
        "infoflow_format": FORMAT,
        **asdict(result.provenance),
        **result.calibration.attrs,
        "seed": result.settings.influence.seed,
        "settings": result.settings.to_toml(),
        "route": result.route,
        "extras": extras,
    }
    groups = {"/": xr.Dataset(attrs=_to_attrs(header))}
    for radius in RADII:
        if found := getattr(result, radius):
            figures = {field.name: getattr(found, field.name) for field in fields(Radius)}
            parts |= {f"{radius}/{name}": figures.pop(name) for name in RADIUS_PARTS}
            groups[radius] = xr.Dataset(attrs=_to_attrs(figures))
    return groups | {name: _to_group(part) for name, part in parts.items() if part is not None}


def _to_group(part: Extra) -> xr.Dataset:
    """A Dataset that netCDF can hold, from which `_from_group` restores `part`."""
    layout: dict[str, Any]
    if isinstance(part, pd.DataFrame):
        group, layout = _table_group(part)
    elif isinstance(part, xr.DataArray):
        group, layout = part.to_dataset(name=VALUES), {"type": "array", "name": part.name}
    else:
        group, layout = part, {"type": "dataset"}
    group = group.drop_encoding().compute()
    _convert_attrs(group, _to_attrs)
    for values in group.data_vars.values():
        if values.ndim and values.size and values.dtype.kind in "biuf":
            compress = {"zlib": True, "complevel": 1} if values.dtype.kind != "f" else {}
            values.encoding = {"fletcher32": True, **compress}
    return group.assign_attrs({LAYOUT: _as_json(layout)})


def _from_group(group: xr.Dataset) -> Any:
    group = group.drop_encoding()
    layout = json.loads(group.attrs.pop(LAYOUT))
    _convert_attrs(group, _from_attrs)
    if layout["type"] == "table":
        return _table(group, layout)
    return group[VALUES].rename(layout["name"]) if layout["type"] == "array" else group


def _to_attrs(attrs: dict[Any, Any]) -> dict[str, Any]:
    """Numbers and text stay attributes. Everything else goes into one attribute, as JSON."""
    plain = {key: value for key, value in attrs.items() if _is_plain(key, value)}
    rest = {key: value for key, value in attrs.items() if key not in plain}
    return plain | ({MORE: _as_json(rest)} if rest else {})


def _from_attrs(attrs: dict[Any, Any]) -> dict[str, Any]:
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in attrs.items()}
    rest = json.loads(plain.pop(MORE, "{}"))
    return plain | rest


def _as_json(value: Any) -> str:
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
