"""Tell whether a path holds a movie, tracks or a vector field, and read it."""

from typing import Literal

import pandas as pd
import xarray as xr

from ..core.errors import InputError
from ..settings.reading import StackSettings, TrackSettings
from . import fields, tables
from .files import Location, existing, files_in, is_zarr
from .stacks import folders, formats
from .stacks.opening import read_stack
from .tracks import labels, lineages
from .tracks.opening import read_tracks

Kind = Literal["stack", "tracks", "field"]


def kind_of(path: Location) -> Kind:
    """Whether `path` is a ``"stack"``, ``"tracks"`` or a ``"field"``, without reading it all."""
    path = existing(path)
    suffix = path.suffix.lower()
    if labels.lineage_file(path):
        return "tracks"
    if is_zarr(path):
        return "tracks" if lineages.geff_group(path) else "stack"
    if path.is_dir():
        vectors = fields.field_files(path)
        images = files_in(path, folders.FRAME_SUFFIXES)
        # OpenPIV saves a picture of each field beside it.
        if len(vectors) >= max(1, len(images)) and fields.is_field(vectors[0]):
            return "field"
        if images:
            return "stack"
        raise InputError(
            f"The folder {path.name} holds no frames, vector files or Cell Tracking Challenge "
            "tracks. Choose a file inside it."
        )
    if suffix in formats.SUFFIXES:
        return "stack"
    if suffix in fields.SUFFIXES and fields.is_field(path):
        return "field"
    if suffix in {".xml", *tables.TEXT, *tables.EXCEL}:
        return "tracks"
    raise InputError(
        f"{path.name} is not a kind of file that can be read. Use a movie (TIFF, OME-Zarr, ND2, "
        "CZI, LIF), tracks (CSV, Excel, TrackMate XML, GEFF) or OpenPIV or PIVlab text."
    )


def read_data(
    path: Location, stack: StackSettings | None = None, tracks: TrackSettings | None = None
) -> xr.DataArray | pd.DataFrame | xr.Dataset:
    """Read a stack, tracks or a field, whichever `path` holds.

    A field takes its pixel size and frame interval from the `stack` settings.
    """
    stack, tracks = stack or StackSettings(), tracks or TrackSettings()
    match kind_of(path):
        case "stack":
            return read_stack(path, **stack.model_dump())
        case "tracks":
            return read_tracks(path, **tracks.model_dump())
        case "field":
            return fields.read_field(
                path, pixel_size=stack.pixel_size, frame_interval=stack.frame_interval
            )
