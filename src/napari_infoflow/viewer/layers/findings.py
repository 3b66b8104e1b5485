"""What was found about each agent, as coloured cells or as a map."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from skimage.measure import find_contours

from ...core.data import Calibration
from ...core.grid import grid_spacing
from ...flow import MAP_KINDS
from ...influence import MODE_WORDS, PART_WORDS
from .images import colour_limits, map_layer
from .showing import LayerData, metadata
from .stage import Stage, lines_layer, links_layer, own_circles_layer, rings_layer

LEADER = "#ffd700"
# Clear at zero, so that a faded score leaves the movie to be seen.
FADING = {
    "name": "blue-clear-red",
    "colors": ["#2f7fe0ff", "#7fb2f0a0", "#c8c8c800", "#f58a70a0", "#e8231aff"],
}
GLOWING = {
    "name": "clear-viridis",
    "colors": ["#44015400", "#3b528b90", "#21918cc0", "#5ec962e0", "#fde725ff"],
}
SPLITS = {"mode_map": MODE_WORDS, "decomposition_map": PART_WORDS}


def extra_layers(stage: Stage, name: str, extra: Any) -> list[LayerData]:
    """No layers for an extra that is a curve, or that found nothing."""
    match name:
        case "agent_radii" if extra["radius"].notna().any():
            title = f"{stage.name} own radii"
            if stage.kind == "regions":
                return [
                    value_layer(
                        stage, extra, "radius", name=title, limits=(0, extra["radius"].max())
                    )
                ]
            return [own_circles_layer(stage, extra, name=title)]
        case "onset_times" if extra["onset"].notna().any():
            first, last = extra["onset"].quantile([0, 0.98])
            limits = (first, last if last > first else first + 1)
            return [value_layer(stage, extra, "onset", name=f"{stage.name} onset", limits=limits)]
        case "leader_movie":
            return [score_layer(stage, extra, name=f"{stage.name} leader movie")]
        case "strongest_links" if len(extra):
            return [links_layer(stage, extra, name=f"{stage.name} links")]
        case "mode_map" | "decomposition_map":
            return _split_layers(stage, name, extra)
        case _ if name in MAP_KINDS:
            signed, title = name in ("divergence", "vorticity"), f"{stage.name} flow {name}"
            return [map_layer(extra, stage.placement, name=title, signed=signed)]
    return []


def part_name(stage: Stage, split: str, part: str) -> str:
    """The name of the layer for one part of one of the `SPLITS`."""
    return f"{stage.name} {SPLITS[split][part].label.lower()}"


def _split_layers(stage: Stage, split: str, table: pd.DataFrame) -> list[LayerData]:
    """The parts share one colour scale, so that they can be compared by eye."""
    limits = 0.0, round_size(colour_limits(table[list(SPLITS[split])].max(axis=1).to_numpy())[1])
    return [
        value_layer(
            stage, table, part, name=part_name(stage, split, part), limits=limits, colormap=GLOWING
        )
        for part in SPLITS[split]
    ]


def score_layer(stage: Stage, table: pd.DataFrame, *, name: str) -> LayerData:
    """``net`` × ``confidence``, for a table from `leaders` or `leader_movie`.

    The colours span the unfaded scores, so a map of noise stays clear instead of being stretched.
    """
    faded = table.assign(faded_net=table["net"] * table["confidence"])
    _, top = colour_limits(table["net"].to_numpy(), signed=True)
    top = round_size(max(top, float(faded["faded_net"].abs().quantile(0.995))))
    return value_layer(stage, faded, "faded_net", name=name, limits=(-top, top), colormap=FADING)


def flagged_layer(stage: Stage, table: pd.DataFrame, *, name: str) -> LayerData | None:
    """Rings round the leading cells, or outlines of the leading regions. None without leaders."""
    if not table["is_leader"].any():
        return None
    flagged = table[table["is_leader"]]
    style: dict[str, Any] = {"name": name, "colour": LEADER}
    style["metadata"] = metadata("marks", table=flagged)
    if stage.kind != "regions":
        return rings_layer(stage, stage.drawn_rows(flagged, "net"), 1.6 * stage.dot, **style)
    flags = as_image(stage, table, "is_leader")
    corner = np.array([flags[axis][0] for axis in "yx"])
    step = grid_spacing(flags["y"], flags["x"], stage.placement.pixel_size)
    outlines = [corner + (line - 1) * step for line in find_contours(np.pad(flags, 1), 0.5)]
    starts, ends = (
        pd.DataFrame(np.concatenate([line[part] for line in outlines]), columns=["y", "x"])
        for part in (slice(-1), slice(1, None))
    )
    return lines_layer(stage, starts, ends, **style)


def value_layer(
    stage: Stage,
    table: pd.DataFrame,
    column: str,
    *,
    name: str,
    limits: tuple[float, float],
    colormap: Any = "viridis",
) -> LayerData:
    """A column of a table by agent: Points on tracked cells, and an Image for regions or labels.

    A table with a ``t`` column has a row for each agent in each frame. NaN is not drawn.
    """
    fades = colormap in (FADING, GLOWING)
    if stage.kind == "regions" or (stage.kind == "labels" and stage.regions is not None):
        image = as_image(stage, table, column)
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


def round_size(size: float) -> float:
    """The nearest of 1, 2, 5, 10 and so on, since napari's colour bar labels only round numbers."""
    sizes = 10 ** np.floor(np.log10(size)) * np.array([1, 2, 5, 10])
    return float(sizes[np.abs(np.log(sizes / size)).argmin()])


def as_image(stage: Stage, table: pd.DataFrame, column: str) -> xr.DataArray:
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
