"""File > Save on our layers: tables with their units, calibrated maps, and whole results."""

from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from napari.layers import Layer

from ...core.errors import InputError
from ...io.results import save, write_csv, write_map
from .record import KEY
from .show import LayerData
from .tracks import tracks_from_layer


def write_table(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """The table or the field behind a layer, in its own units, as CSV."""
    record = attributes["metadata"].get(KEY, {})
    table = record.get("table", record.get("data"))
    if not isinstance(table, pd.DataFrame | xr.Dataset | xr.DataArray):
        return _write_other(path, data, attributes)
    write_csv(table, path)
    return [path]


def write_image(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """A map as a TIFF that Fiji opens to scale. Any other image is written as napari would."""
    record = attributes["metadata"].get(KEY, {})
    if Path(path).suffix.lower() == ".csv":
        if record.get("kind") != "map":
            raise InputError("Only a map can be saved as a table. Save this image as TIFF.")
        return write_table(path, data, attributes)
    if record.get("kind") != "map":
        from napari_builtins.io import napari_write_image

        return [napari_write_image(path, data, attributes) or path]
    write_map(record["data"], path)
    return [path]


def write_result(path: str, layers: list[LayerData]) -> list[str]:
    """The whole result that the layers belong to. napari has asked before replacing a file."""
    found = {options["metadata"].get(KEY, {}).get("analysis") for _, options, _ in layers} - {None}
    if len(found) != 1:
        raise InputError("Select the layers of one analysis, such as its leader score.")
    save(found.pop().result, path, overwrite=True)
    return [path]


def _write_other(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Points, tracks or vectors that have no table of ours: their coordinates and features."""
    if "face_color" in attributes:
        from napari_builtins.io import napari_write_points

        return [napari_write_points(path, data, attributes) or path]
    if "graph" in attributes:
        table = tracks_from_layer(Layer.create(data, attributes, "tracks"))[0]
    else:
        axes = attributes["axis_labels"]
        columns = [f"{end}_{axis}" for end in ("start", "step") for axis in axes]
        table = pd.DataFrame(data.reshape(len(data), len(columns)), columns=columns)
        table = pd.concat([table, attributes["features"]], axis=1)
    write_csv(table, path)
    return [path]
