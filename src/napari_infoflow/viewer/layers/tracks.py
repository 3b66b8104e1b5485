"""Between a table of tracks and a Tracks layer."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels, Layer, Points, Tracks

from ...core.data import Calibration, position_columns, rescale_tracks
from ...core.errors import InputError
from ...io import tidy_tracks, tracks_from_labels
from .movies import UNNAMED, image_of_layer, layer_attrs
from .placement import Placement, standard_unit
from .showing import LayerData, kind_of, metadata, record_of

LARGEST_ID = 10**7  # napari keeps a table as long as the largest id
MOST_TRACK_AXES = 4
CIRCLE = 1.3  # diameters, so that it leaves the cell's edge in view


def tracks_layer(
    tracks: pd.DataFrame, placement: Placement | None = None, *, name: str, **record: Any
) -> LayerData:
    """A Tracks layer whose features are the table's numeric columns.

    Beside a movie with five axes it is a Points layer, since napari's Tracks has at most four.
    `record` goes into the layer's record.
    """
    space = position_columns(tracks)
    rows = tracks.dropna(subset=["track_id", "t", *space]).sort_values(["track_id", "t"])
    if rows.empty or rows["t"].min() < 0:
        raise InputError("To be shown, tracks need positions in frames that count from 0.")
    depth = (rows["z"].min(), rows["z"].max()) if "z" in space else None
    placement = (
        with_planes(placement, tracks)
        if placement
        else Placement.alone(Calibration.of(tracks), depth)
    )
    points = placement.coordinates(**{axis: rows[axis] for axis in ("t", *space)})
    features = rows.select_dtypes("number").drop(columns=["t", *space]).reset_index(drop=True)
    if "track_id" not in features:
        features["track_id"] = pd.factorize(rows["track_id"])[0]
    options = {
        "name": name,
        "features": features,
        "metadata": metadata("tracks", tracks, placement=placement, **record),
    } | placement.options("".join(["t", *space]))
    if points.shape[1] > MOST_TRACK_AXES:
        return points, options | {"size": 4}, "points"
    ids = _drawn_ids(features["track_id"].to_numpy(), rows[space], tracks.attrs.get("box"))
    return np.column_stack([ids, points]), options | {"tail_length": 10}, "tracks"


def cells_layer(cells: pd.DataFrame, placement: Placement, *, name: str) -> LayerData:
    """A circle round each cell that `find_cells` gave."""
    axes, placement = [axis for axis in "tzyx" if axis in cells], with_planes(placement, cells)
    options = {
        "name": name,
        "size": CIRCLE * cells.attrs["diameter"] / placement.pixel_size,
        "face_color": "transparent",
        "border_color": "#f0e442",
        "border_width": 0.08,
        "metadata": metadata("preview", cells, placement=placement),
    } | placement.options("".join(axes))
    if "z" in cells:
        options["out_of_slice_display"] = True
    return placement.coordinates(**{axis: cells[axis] for axis in axes}), options, "points"


def with_planes(placement: Placement, tracks: pd.DataFrame) -> Placement:
    """The placement, with the distance between planes that the cells were found at."""
    step = tracks.attrs.get("z_step")
    return replace(placement, steps=placement.steps | {"z": step}) if step else placement


def is_tracks(layer: Layer) -> bool:
    """Whether a layer can give tracks. Labels can, by their numbers or by linking."""
    return (
        isinstance(layer, Tracks)
        or (isinstance(layer, Points) and kind_of(layer) == "tracks")
        or (isinstance(layer, Labels) and layer.ndim >= 3)
    )


def tracks_from_layer(layer: Layer) -> tuple[pd.DataFrame, Placement]:
    """The table of a layer that `is_tracks`, in the layer's units, and where its results go."""
    record = record_of(layer)
    if record.get("kind") == "tracks":
        return record["data"], record["placement"]
    if isinstance(layer, Labels):
        image, axes = image_of_layer(layer)
        if axes == f"t{UNNAMED}yx":  # labels have no channels
            image, axes = image_of_layer(layer, "tzyx")
        tracks = tracks_from_labels(image)
        return tracks, Placement.on(layer, axes, Calibration.of(tracks).pixel_size)
    axes = "tzyx" if layer.ndim == MOST_TRACK_AXES else "tyx"
    attrs = layer_attrs(layer, axes, {})
    width = attrs.get("pixel_size", 1.0)
    steps = {"t": 1.0, "z": attrs.pop("z_step", 1.0), "y": attrs.pop("pixel_height", 1), "x": width}
    table = pd.DataFrame(layer.data * [1, *map(steps.get, axes)], columns=["track_id", *axes])
    table = table.join(layer.features.drop(columns=table.columns, errors="ignore"))
    table.attrs = {"unit": "px", "time_unit": "frame"} | attrs
    roles = {role: role for role in ("track_id", *axes)}
    return tidy_tracks(table, columns=roles), replace(Placement.on(layer, axes, width), steps=steps)


def tracks_onto(layer: Layer, placement: Placement, calibration: Calibration) -> pd.DataFrame:
    """A layer's tracks in the units of a movie or a field, which has this placement."""
    tracks, own = tracks_from_layer(layer)
    if standard_unit(layer.units[-1])[1] == standard_unit(placement.units[-1])[1]:
        matrix = placement.from_layer(layer, "yx")[:2] * placement.pixel_size  # as they are shown
        pixels = tracks[["y", "x"]].to_numpy() / [own.steps["y"], own.steps["x"]]
        y, x = (pixels @ matrix[:, :2].T + matrix[:, 2]).T
        moved = tracks.assign(y=y, x=x)
    else:
        if kind_of(layer) != "tracks" and layer.scale[-1] == 1:  # its positions are not pixels
            tracks.attrs.pop("pixel_size", None)
        moved = rescale_tracks(tracks, calibration)
    moved.attrs = moved.attrs | calibration.attrs
    return moved


def _drawn_ids(ids: np.ndarray, positions: pd.DataFrame, box: Any) -> np.ndarray:
    """Ids that napari can take. A track that wraps round a periodic box is drawn in pieces."""
    starts = np.r_[True, ids[1:] != ids[:-1]]
    if box is not None:
        starts[1:] |= (np.abs(np.diff(positions, axis=0)) > np.divide(box, 2)).any(axis=1)
    elif ids.min() >= 0 and ids.max() <= LARGEST_ID and not (ids % 1).any():
        return ids
    return np.cumsum(starts) - 1
