"""The result file: one netCDF-4 file, with a group for each part."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, fields
from io import BytesIO
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import xarray as xr

from ...analyses import Settings
from ...core.data import AXES
from ...core.errors import InputError
from ...influence import Radius
from ...result import Provenance, Result
from ..files import Location, check_size, existing, reading
from .encoding import from_attrs, from_group, to_attrs, to_group
from .writing import ExistsError, replacing, safe_names

FORMAT = 1
MOST_BYTES = 32 * 10**9
PARTS, LABELS = ("field", "tracks", "leaders", "background"), ("mask", "regions")
CURVES = ("curve", "profile")
AS_STORED: dict[str, Any] = {"engine": "h5netcdf", "decode_times": False, "decode_timedelta": False}


def save(result: Result, path: Location, *, overwrite: bool = False) -> Path:
    """Write a result to one netCDF file, which `load` and ``xarray.open_datatree`` open.

    The file appears whole or not at all. One that holds something else is replaced only with
    `overwrite`. Returns the path.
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
    """Read a result that `save` wrote. Nothing is computed again."""
    path = existing(path)
    header = read_header(path)
    with _opened(path, xr.open_datatree) as tree:
        check_size(path, tree.nbytes, MOST_BYTES)

        def read(name: str) -> Any:
            return from_group(tree[name].to_dataset().load())

        parts = {name: read(name) for name in PARTS if name in tree}
        parts |= {name: read(name).values for name in LABELS if name in tree}
        if "radius" in tree:
            figures = from_attrs(tree["radius"].attrs)
            figures = {k: tuple(v) if isinstance(v, list) else v for k, v in figures.items()}
            parts["radius"] = Radius(**figures, **{n: read(f"radius/{n}") for n in CURVES})
        return Result(
            **parts,
            extras={name: read(f"extras/{group}") for name, group in header["extras"].items()},
            settings=Settings.parse(header["settings"]),
            provenance=Provenance(**{f.name: header[f.name] for f in fields(Provenance)}),
        )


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
        return from_attrs(root.attrs)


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
        "extras": extras,
    }
    groups = {"/": xr.Dataset(attrs=to_attrs(header))}
    if result.radius:
        figures = {field.name: getattr(result.radius, field.name) for field in fields(Radius)}
        parts |= {f"radius/{name}": figures.pop(name) for name in CURVES}
        groups["radius"] = xr.Dataset(attrs=to_attrs(figures))
    return groups | {name: to_group(part) for name, part in parts.items() if part is not None}
