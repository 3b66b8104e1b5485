"""The layer for each kind of drawing that an analysis can declare."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from skimage.measure import find_contours

from ...analyses import (
    AgentValues,
    Circles,
    Drawing,
    GridMap,
    Lines,
    Links,
    Outlines,
    Places,
    ScaleCircle,
    readable_drawing,
)
from ...core.data import Calibration
from ...core.grid import grid_spacing
from ...core.plot import CLEAR_SCALES
from ...io.results.scene import key_of
from .images import map_layer
from .showing import LayerData, metadata, record_in
from .stage import (
    CIRCLE_COLOURS,
    Stage,
    circle_layer,
    lines_layer,
    links_layer,
    own_circles_layer,
    places_layer,
    rings_layer,
)

LEADER = "#ffd700"
FADING = {"name": "blue-clear-red", "colors": CLEAR_SCALES["fading"]}
GLOWING = {"name": "clear-viridis", "colors": CLEAR_SCALES["glowing"]}
COLORMAPS: dict[str, Any] = {"viridis": "viridis", "fading": FADING, "glowing": GLOWING}


def drawing_layer(stage: Stage, drawing: Drawing) -> LayerData:
    """A drawing on the data that it came from, named after that and then after the drawing."""
    shown = readable_drawing(drawing)
    layer = _layer_of(stage, shown, f"{stage.name} {drawing.name}")
    if isinstance(shown, AgentValues | GridMap) and (record := record_in(layer))["kind"] == "map":
        if shown is not drawing:  # what is saved or handed on keeps its units
            stored = record_in(_layer_of(stage, drawing, ""))
            record |= {key: stored[key] for key in ("data", "table") if key in stored}
        record["label"] = shown.label if key_of(shown) else None  # as in print
    return layer


def _layer_of(stage: Stage, drawing: Drawing, name: str) -> LayerData:
    match drawing:
        case Circles():
            return own_circles_layer(stage, drawing.table, drawing.column, name=name)
        case AgentValues():
            return _values_layer(stage, drawing, name)
        case Outlines():
            return _outlines_layer(stage, drawing, name)
        case ScaleCircle():
            return circle_layer(stage, drawing, name=name)
        case Links():
            return links_layer(stage, drawing.table, name=name)
        case Lines():
            table = drawing.table
            joined = (table[["t", "line"]] == table[["t", "line"]].shift(-1)).all(axis=1).to_numpy()
            starts, ends = (table.loc[at, [*"tyx"]] for at in (joined, np.roll(joined, 1)))
            colour, record = CIRCLE_COLOURS[drawing.colour], metadata("marks", table=table)
            return lines_layer(stage, starts, ends, name=name, colour=colour, metadata=record)
        case Places():
            return places_layer(stage, drawing.table, drawing.colour, name=name)
        case GridMap():
            values, signed, limits = drawing.values, drawing.signed, drawing.limits
            return map_layer(values, stage.placement, name=name, signed=signed, limits=limits)


def _outlines_layer(stage: Stage, drawing: Outlines, name: str) -> LayerData:
    """Rings round cells, or one outline round neighbouring regions."""
    flagged = drawing.table[drawing.table[drawing.column]]
    style: dict[str, Any] = {"name": name, "colour": LEADER}
    style["metadata"] = metadata("marks", table=flagged)
    if stage.kind != "regions":
        rows = stage.drawn_rows(flagged, "net" if "net" in flagged else None)
        return rings_layer(stage, rows, 1.6 * stage.dot, **style)
    flags = _as_image(stage, drawing.table, drawing.column)
    corner = np.array([flags[axis][0] for axis in "yx"])
    spacing = grid_spacing(flags["y"], flags["x"], stage.placement.pixel_size)
    outlines = [corner + (line - 1) * spacing for line in find_contours(np.pad(flags, 1), 0.5)]
    starts, ends = (
        pd.DataFrame(np.concatenate([line[part] for line in outlines]), columns=["y", "x"])
        for part in (slice(-1), slice(1, None))
    )
    return lines_layer(stage, starts, ends, **style)


def _values_layer(stage: Stage, drawing: AgentValues, name: str) -> LayerData:
    """Points on tracked cells, and an Image for regions or labels. NaN is not drawn."""
    table, column, limits = drawing.table, drawing.column, drawing.limits
    if drawing.colours == "fading":
        table = table.assign(**{f"faded_{column}": drawing.shown})
        column = f"faded_{column}"
    colormap = COLORMAPS[drawing.colours]
    fades = drawing.colours != "viridis"
    if stage.kind == "regions" or (stage.kind == "labels" and stage.regions is not None):
        image = _as_image(stage, table, column)
        data, options, kind = map_layer(
            image, stage.placement, name=name, limits=limits, table=table
        )
        return data, options | {"colormap": colormap, "opacity": 0.85 if fades else 0.6}, kind
    rows = stage.drawn_rows(table.dropna(subset=column), column if fades else None)
    points, options = stage.place(rows)
    style = {
        "name": name,
        "features": stage.features(rows),
        "size": stage.dot / stage.placement.pixel_size,
        "face_colormap": colormap,
        "face_contrast_limits": limits,
        "face_color": column if len(rows) else "transparent",
        "border_color": "#8c8c8c80",
        "border_width": 0.08,
        "metadata": metadata("map", table, table=table, placement=stage.placement),
    }
    return points, style | options, "points"


def _as_image(stage: Stage, table: pd.DataFrame, column: str) -> xr.DataArray:
    """The column over (y, x), or over (t, y, x) where it or the labels change in time."""
    attrs = Calibration.of(table).attrs
    if stage.kind == "regions":
        coords = {axis: np.unique(table[axis]) for axis in "tyx" if axis in table}
        image = np.full([len(values) for values in coords.values()], np.nan, np.float32)
        image[tuple(np.searchsorted(coords[axis], table[axis]) for axis in coords)] = table[column]
        return xr.DataArray(image, coords, list(coords), name=column, attrs=attrs)
    regions: Any = stage.regions
    coords = {
        axis: np.arange(size) * stage.placement.steps[axis]
        for axis, size in zip("tyx"[-regions.ndim :], regions.shape, strict=True)
    }
    if "t" not in table:
        image = _paint(regions, table[column])
    else:
        frames = np.arange(table["t"].min(), table["t"].max() + 1)
        coords = {"t": frames, "y": coords["y"], "x": coords["x"]}
        image = _painted_frames(regions, table.set_index("label"), column, frames)
    return xr.DataArray(image, coords, list(coords), name=column, attrs=attrs)


def _paint(labels: np.ndarray, values: pd.Series) -> np.ndarray:
    which = values.index.get_indexer(labels.ravel()).reshape(labels.shape)
    return np.append(values.to_numpy(np.float32), np.float32(np.nan))[which]


def _painted_frames(
    regions: np.ndarray, table: pd.DataFrame, column: str, frames: np.ndarray
) -> np.ndarray:
    planes = (regions[t] if regions.ndim == 3 else regions for t in frames)
    return np.stack(
        [
            _paint(plane, table.loc[table["t"] == t, column])
            for t, plane in zip(frames, planes, strict=True)
        ]
    )
