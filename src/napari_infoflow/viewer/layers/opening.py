"""A user's file as a layer, lined up with a movie where there is one."""

from pathlib import Path

import pandas as pd
import xarray as xr
from napari.layers import Layer

from ...core.data import Calibration
from ...core.errors import InputError
from ...io import align_tracks, kind_of, open_image, read_field, read_tracks
from ...io.files import Location, existing
from ...settings.reading import StackSettings, TrackSettings
from .arrows import field_layer, first_frame, is_field
from .movies import Movie, is_movie, movie_layer, stack_from_layer
from .record import KEY, record_of
from .show import LayerData
from .tracks import is_tracks, tracks_from_layer, tracks_layer


def data_of(
    layer: Layer, settings: StackSettings | None = None
) -> xr.DataArray | pd.DataFrame | xr.Dataset:
    """The stack, tracks or field that a layer holds. `settings` choose the part of a movie."""
    if is_movie(layer):
        return stack_from_layer(layer, settings).stack
    if is_tracks(layer):
        return tracks_from_layer(layer)[0]
    if is_field(layer):
        return record_of(layer)["data"]
    raise InputError(f"The layer “{layer.name}” is not a movie, tracks or a flow.")


def open_layer(
    path: Location, settings: TrackSettings | None = None, movie: Movie | None = None
) -> LayerData:
    """A movie, tracks or a vector field, whichever `path` holds.

    Tracks and fields are placed on `movie`, and take its calibration where they have none.
    """
    path, settings = existing(path), settings or TrackSettings()
    match kind_of(path):
        case "stack":
            return open_movie(path)
        case "tracks":
            return _open_tracks(path, settings, movie)
        case "field":
            return _open_field(path, settings, movie)


def open_movie(path: Path, scene: int = 0) -> LayerData:
    name = f"{path.stem} scene {scene}" if scene else path.stem
    return movie_layer(open_image(path, scene=scene), name=name, source=str(path), scene=scene)


def notes_of(layer_data: LayerData) -> str:
    """What the reader chose or left out."""
    return " ".join(layer_data[1]["metadata"][KEY]["data"].attrs.get("notes", []))


def _open_tracks(path: Path, settings: TrackSettings, movie: Movie | None) -> LayerData:
    tracks, placement = read_tracks(path, **settings.model_dump()), None
    if movie is not None:
        own = Calibration.of(tracks)
        try:
            tracks, placement = align_tracks(tracks, movie.stack), movie.placement
            settings = _borrow(settings, own, Calibration.of(tracks))
        except InputError as error:
            note = f"The tracks were not lined up with the movie. {error}"
            tracks.attrs["notes"] = [*tracks.attrs.get("notes", []), note]
    return tracks_layer(
        tracks, placement, name=path.stem, source=str(path), settings={"tracks": settings}
    )


def _open_field(path: Path, settings: TrackSettings, movie: Movie | None) -> LayerData:
    shared = Calibration.of(movie.stack if movie else None)
    settings = _borrow(settings, Calibration(), shared)
    chosen = StackSettings(pixel_size=settings.pixel_size, frame_interval=settings.frame_interval)
    field = read_field(path, pixel_size=chosen.pixel_size, frame_interval=chosen.frame_interval)
    placement = movie.placement if movie and Calibration.of(field).unit == shared.unit else None
    return field_layer(
        field,
        placement,
        name=path.stem,
        frame=first_frame(field),
        source=str(path),
        settings={"stack": chosen},
    )


def _borrow(settings: TrackSettings, own: Calibration, movie: Calibration) -> TrackSettings:
    """Settings that give the movie's calibration to data with none, so that they replay alone."""
    borrowed = {}
    if own.unit != movie.unit == "µm":
        borrowed["pixel_size"] = settings.pixel_size or movie.pixel_size
    if own.time_unit != movie.time_unit == "s":
        borrowed["frame_interval"] = settings.frame_interval or movie.frame_interval
    return settings.model_copy(update=borrowed)
