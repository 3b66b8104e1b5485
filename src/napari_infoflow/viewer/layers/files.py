"""Files as layers and layers as files: File > Open, Open Sample and Save."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from napari.layers import Layer

from ... import io
from ...core.data import Calibration
from ...core.errors import InputError
from ...io import align_field, align_tracks, open_image, read_field, read_tracks
from ...io.files import Location, existing, sample_path, unpacked
from ...io.results import save, write_csv, write_geff, write_map
from ...io.tracks.columns import has_role
from ...pipeline.warming import warm_up
from ...settings.reading import StackSettings, TrackSettings
from ...settings.simulation import RenderSettings, SimulationSettings
from ...simulation import render, simulate, zone_labels
from .arrows import field_layer, first_frame
from .images import labels_layer
from .movies import Movie, movie_layer
from .placement import Placement
from .showing import KEY, LayerData, record_in
from .tracks import tracks_from_layer, tracks_layer

MOVIE, ZONES, TRACKS = "Simulated movie", "Simulated zones", "Simulated tracks"


def open_layer(
    path: Location,
    settings: TrackSettings | None = None,
    movie: Movie | None = None,
    names: str | None = None,
) -> LayerData:
    """A movie, tracks or a vector field, whichever `path` holds.

    Tracks and fields are placed on `movie`, and take its calibration where they have none. `names`
    is the setting for a folder of images.
    """
    path, settings = existing(path), settings or TrackSettings()
    match io.kind_of(path):
        case "stack":
            return open_movie(path, settings.scene, names)
        case "tracks":
            return _open_tracks(path, settings, movie)
        case "field":
            return _open_field(path, settings, movie)


def open_movie(path: Path, scene: int = 0, names: str | None = None) -> LayerData:
    name = f"{path.stem} scene {scene}" if scene else path.stem
    image = open_image(path, scene=scene, names=names)
    return movie_layer(image, name=name, source=str(path), scene=scene, names=names)


def napari_s_own(path: str) -> list[LayerData]:
    """The layer in a CSV file that napari saved from Points or Shapes. Empty for any other file."""
    from napari_builtins.io import csv_to_layer_data

    if Path(path).suffix.lower() != ".csv":
        return []
    with suppress(ValueError):
        layer: Any = csv_to_layer_data(path)
        if layer and not has_role(list(layer[1].get("properties", {})), "track_id"):
            return [layer]
    return []


def notes_of(layer_data: LayerData) -> str:
    """What the reader chose or left out."""
    return " ".join(record_in(layer_data)["data"].attrs.get("notes", []))


def _open_tracks(path: Path, settings: TrackSettings, movie: Movie | None) -> LayerData:
    tracks, placement = read_tracks(path, **settings.model_dump()), None
    if movie is not None:
        own = Calibration.of(tracks)
        try:
            tracks, placement = align_tracks(tracks, movie.stack), movie.placement
            settings = borrowed(settings, own, Calibration.of(tracks))
        except InputError as error:
            note = f"The tracks were not lined up with the movie. {error}"
            tracks.attrs["notes"] = [*tracks.attrs.get("notes", []), note]
    name = unpacked(path).stem + (f" scene {settings.scene}" if settings.scene else "")
    return tracks_layer(
        tracks, placement, name=name, source=str(path), settings={"tracks": settings}
    )


def _open_field(path: Path, settings: TrackSettings, movie: Movie | None) -> LayerData:
    shared = Calibration.of(movie.stack if movie else None)
    settings = borrowed(settings, Calibration(), shared)
    chosen = StackSettings(pixel_size=settings.pixel_size, frame_interval=settings.frame_interval)
    field = read_field(path, pixel_size=chosen.pixel_size, frame_interval=chosen.frame_interval)
    placement = movie.placement if movie and Calibration.of(field).unit == shared.unit else None
    if movie and placement:
        field = align_field(field, movie.stack)
    return field_layer(
        field,
        placement,
        name=path.stem,
        frame=first_frame(field),
        source=str(path),
        settings={"stack": chosen},
    )


def borrowed(settings: TrackSettings, own: Calibration, movie: Calibration) -> TrackSettings:
    """Settings that give the movie's calibration to data with none, so that they replay alone."""
    taken = {}
    if own.unit != movie.unit == "µm":
        taken["pixel_size"] = settings.pixel_size or movie.pixel_size
    if own.time_unit != movie.time_unit == "s":
        taken["frame_interval"] = settings.frame_interval or movie.frame_interval
    return settings.model_copy(update=taken)


def sample_layers(name: str) -> list[LayerData]:
    """A sample's movie, and its true tracks, hidden at first."""
    warm_up()
    tracks = read_tracks(sample_path(f"{name}_tracks.csv"))
    truth = json.loads(sample_path(f"{name}_truth.json").read_bytes())
    tracks.attrs |= {"box": truth["box"], "truth": truth}
    data, options, kind = tracks_layer(tracks, name=f"{name} tracks")
    return [open_movie(sample_path(f"{name}.tif")), (data, options | {"visible": False}, kind)]


flock = partial(sample_layers, "flock")
leader_zones = partial(sample_layers, "leader_zones")
independent = partial(sample_layers, "independent")
tissue = partial(sample_layers, "tissue")
wound = partial(sample_layers, "wound")
waves = partial(sample_layers, "waves")


def simulated_layers(
    settings: SimulationSettings, camera: RenderSettings | None = None
) -> list[LayerData]:
    """The movie (with a `camera`), any relay or leader zones as Labels, and the tracks."""
    tracks = simulate(**settings.model_dump())
    layers = []
    if camera is not None:
        layers.append(movie_layer(render(tracks, **camera.model_dump()), name=MOVIE))
    if settings.relay or settings.zones:
        placement = Placement.alone(Calibration.of(tracks))
        layers.append(labels_layer(zone_labels(settings), placement, name=ZONES))
    return [*layers, tracks_layer(tracks, name=TRACKS)]


def write_table(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """The table or the field behind a layer, in its own units, as CSV."""
    record = attributes["metadata"].get(KEY, {})
    table = record.get("table", record.get("data"))
    if not isinstance(table, pd.DataFrame | xr.Dataset | xr.DataArray):
        return _write_other(path, data, attributes)
    write_csv(table, path)
    return [path]


def write_graph(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """A layer of tracks, in its own units, as GEFF."""
    write_geff(tracks_from_layer(Layer.create(data, attributes, "tracks"))[0], path)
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
