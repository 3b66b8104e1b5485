"""Tell whether a path holds a movie, tracks or a vector field, and read it."""

from pathlib import Path
from typing import Literal

import pandas as pd
import xarray as xr

from ..core.errors import InputError
from ..settings.reading import StackSettings, TrackSettings
from . import fields, tables
from .files import Location, existing, files_in, is_zarr, refuse_known, suffix_of
from .stacks import folders, formats, tiff
from .stacks.images import on_disk
from .stacks.opening import open_image, read_stack
from .tracks import labels, layouts, lineages
from .tracks.opening import read_tracks, track_scenes

Kind = Literal["stack", "tracks", "field"]
TRACK_SUFFIXES = {".xml", ".mdf", ".vec", *tables.TEXT, *tables.EXCEL}


def kind_of(path: Location) -> Kind:
    """Whether `path` is a ``"stack"``, ``"tracks"`` or a ``"field"``, without reading it all."""
    path = existing(path)
    suffix = suffix_of(path)
    refuse_known(path)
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
        if len(files_in(path, tables.TEXT)) >= len(images) and layouts.has_track_files(path):
            return "tracks"
        if images or folders.position_folders(path):
            return "stack"
        raise InputError(
            f"The folder {path.name} holds no frames, vector files or files of single tracks. "
            "Choose a file inside it."
        )
    if suffix in formats.SUFFIXES:
        return "stack"
    if suffix in fields.SUFFIXES and fields.is_field(path):
        return "field"
    if suffix in TRACK_SUFFIXES:
        return "tracks"
    raise InputError(
        f"{path.name} is not a kind of file that can be read. Use a movie (TIFF, OME-Zarr, ND2, "
        "CZI, LIF, MP4, AVI), tracks (CSV, Excel, TrackMate XML, MTrackJ, GEFF) or OpenPIV or "
        "PIVlab text."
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


def scenes_of(path: Location, stack: StackSettings, tracks: TrackSettings) -> list[str]:
    """For each scene of an input, its well, or "" if that is not known."""
    match kind_of(path):
        case "stack":
            with on_disk():
                attrs = open_image(path, names=stack.names).attrs
            return list(attrs.get("wells", [""] * attrs["scenes"]))
        case "tracks":
            return track_scenes(existing(path), tracks)
        case "field":
            return [""]


def companions(path: Path) -> list[Path]:
    """The other files that hold planes of a TIFF that is spread over several."""
    if path.suffix.lower() not in tiff.TIFF or not path.is_file():
        return []
    others = (path.parent / name for name in sorted(tiff.files_of_set(path) - {path.name}))
    return [file for file in others if file.is_file()]


def stands_alone(path: Path) -> bool:
    """Whether this is a file to which no other belongs. Micro-Manager may add one at any time."""
    return path.is_file() and "_MMStack" not in path.name and not companions(path)
