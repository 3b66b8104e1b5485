"""One number for each agent, as coloured cells or as a map."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ....core.data import Calibration
from ..maps import map_layer
from ..record import metadata
from ..show import LayerData
from .stage import Stage

MOST_POINTS = 300_000  # napari visits every point at each step of the slider
# Clear at zero, so that a faded score leaves the movie to be seen.
FADING = {
    "name": "blue-clear-red",
    "colors": ["#2f7fe0ff", "#7fb2f0a0", "#c8c8c800", "#f58a70a0", "#e8231aff"],
}
GLOWING = {
    "name": "clear-viridis",
    "colors": ["#44015400", "#3b528b90", "#21918cc0", "#5ec962e0", "#fde725ff"],
}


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
    rows = drawn_rows(stage, table.dropna(subset=column), column if fades else None)
    points, options = stage.place(rows)
    style = {
        "name": name,
        "features": rows.drop(columns=["t", *stage.space], errors="ignore").reset_index(drop=True),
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


def drawn_rows(stage: Stage, table: pd.DataFrame, strength: str | None = None) -> pd.DataFrame:
    """`Stage.rows_of`, of as many agents as napari can draw: the strongest, or an even sample."""
    each = 1.0
    if stage.moves and stage.tracks is not None and "t" not in table:
        each = len(stage.tracks) / len(stage.agents)
    if len(table) > (most := int(MOST_POINTS / each) + 1):
        order = -table[strength].abs() if strength else np.arange(len(table)) * most % len(table)
        table = table.iloc[np.sort(np.argpartition(np.asarray(order), most)[:most])]
    return table if "t" in table else stage.rows_of(table)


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
