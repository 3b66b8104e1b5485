"""Arrows, tracks and maps, drawn over a frame of the movie."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.patches import Circle
from skimage.segmentation import find_boundaries

from ...core.data import Calibration
from ...core.grid import grid_steps
from ...result import Result
from .canvas import BLUE, GREY, ORANGE, colour_bar, new_axes
from .maps import maps_in

MOST_PIXELS, MOST_ARROWS, MOST_TRACKS, MOST_POINTS = 1024, 32, 2000, 50_000
TRAIL = 20  # frames
ARROW_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.7, 128)))  # no pale yellow


def flow_overlay(result: Result, field: xr.Dataset) -> Axes:
    """The arrows of the frame that has the background, or of the nearest one that has any."""
    axes, calibration = _scene(result), Calibration.of(field)
    counts = field["vy"].count(["y", "x"]).values
    away = abs(np.arange(len(counts)) - (len(counts) + 1) // 2)
    every = -(-max(field.sizes["y"], field.sizes["x"]) // MOST_ARROWS)
    frame = field.isel(t=np.lexsort([away, counts == 0])[0]).thin(y=every, x=every)
    vy, vx = (frame[name].transpose("y", "x").values for name in ("vy", "vx"))
    speed = np.hypot(vy, vx)
    fast = _limit(speed)
    arrows = axes.quiver(
        *(frame["x"], frame["y"], vx, vy, speed),
        angles="xy",
        scale_units="xy",
        scale=fast / (1.4 * grid_steps(frame).max()),
        pivot="middle",
        width=0.0045,
        cmap=ARROW_COLOURS,
        clim=(0, fast),
    )
    colour_bar(axes, arrows, f"Speed ({calibration.speed_unit})")
    axes.set_title(f"Flow in frame {int(frame['t'])}", fontsize="medium")
    return _with_radius(axes, result)


def tracks_overlay(result: Result, tracks: pd.DataFrame) -> Axes:
    """The trails that lead up to the middle frame."""
    axes, last = _scene(result), tracks["t"].quantile(0.5, interpolation="higher")
    heads = tracks[tracks["t"] == last]
    heads = heads[:: 1 + len(heads) // MOST_TRACKS]
    rows = tracks[tracks["t"].between(last - TRAIL, last)]
    rows = rows[rows["track_id"].isin(heads["track_id"])].sort_values(["track_id", "t"])
    points, ids = rows[["x", "y"]].to_numpy(float), rows["track_id"].to_numpy()
    steps = np.stack([points[:-1], points[1:]], 1)[ids[1:] == ids[:-1]]
    wraps = (np.ptp(steps, axis=1) > np.ptp(points, axis=0) / 2).any(1) & (len(heads) > 2)
    lines: Any = steps[~wraps]
    axes.add_collection(LineCollection(lines, colors=BLUE, linewidths=0.7, rasterized=True))
    axes.plot(heads["x"], heads["y"], ".", color=BLUE, markersize=3)
    axes.set_title(f"Tracks up to frame {last:.0f}", fontsize="medium")
    return _with_radius(axes, result)


def agent_overlay(result: Result, table: pd.DataFrame, column: str, label: str) -> Axes:
    """One column of a table by agent. Leader scores fade where they are uncertain."""
    axes, signed = _scene(result), column == "net"
    limit = _limit(table[column].to_numpy(float), 100 if signed else 98)
    style: dict[str, Any] = {"cmap": "RdBu_r" if signed else "viridis"}
    style |= {"vmin": -limit * signed, "vmax": limit}
    confidence = table.get("confidence", pd.Series(1.0, table.index)).fillna(0)
    table = table.assign(opacity=0.12 + 0.73 * confidence)
    if maps := maps_in(table):
        shown = _image(axes, maps[column], alpha=maps["opacity"].fillna(0).values, **style)
        if "is_leader" in maps and (flagged := maps["is_leader"]).any() and min(flagged.shape) > 1:
            axes.contour(flagged["x"], flagged["y"], flagged, [0.5], colors="black", linewidths=1)
    else:
        rows = table.dropna(subset=column).nlargest(MOST_POINTS, "opacity")[::-1]
        size = np.clip(12_000 / max(len(rows), 1), 1, 120)
        ringed = rows.get("is_leader", np.zeros(len(rows), bool))
        axes.scatter(rows["x"][ringed], rows["y"][ringed], size * 2.2, "none", edgecolors="black")
        shown = axes.scatter(
            *(rows["x"], rows["y"], size, rows[column]),
            alpha=rows["opacity"] if len(rows) else None,
            edgecolors="black",
            linewidths=0.3 * (size > 10),
            rasterized=size < 10,
            **style,
        )
    colour_bar(axes, _opaque(shown), label)
    return axes


def map_overlay(result: Result, values: xr.DataArray, label: str) -> Axes:
    """A (y, x) map, or the mean of a (t, y, x) one."""
    axes, mean = _scene(result), values.mean("t") if "t" in values.dims else values
    limit, signed = _limit(mean.values), bool((mean < 0).any())
    colours = "RdBu_r" if signed else "viridis"
    shown = _image(axes, mean, alpha=0.8, cmap=colours, vmin=-limit * signed, vmax=limit)
    colour_bar(axes, _opaque(shown), label)
    return axes


def _scene(result: Result) -> Axes:
    """Axes with y downward, over the background in pale greys, so that colours stand out."""
    unit = result.calibration.unit
    axes = new_axes(f"x ({unit})", f"y ({unit})", picture=True)
    if (frame := result.background) is not None:
        size = result.calibration.pixel_size
        frame = frame.thin(-(-max(frame.shape) // MOST_PIXELS)).astype(np.float32).fillna(0)
        frame = frame.assign_coords(y=frame["y"] * size, x=frame["x"] * size)
        low, high = np.percentile(frame, (0.5, 99.8))
        _image(axes, frame, cmap="Greys", vmin=low, vmax=low + 1.7 * ((high - low) or 1))
    if (labels := result.regions) is not None:
        labels = labels if labels.ndim == 2 else labels[len(labels) // 2]
        borders = np.argwhere(find_boundaries(labels, mode="inner")) * result.calibration.pixel_size
        axes.plot(borders[:, 1], borders[:, 0], ",", color=GREY, rasterized=True)
    axes.set_aspect("equal")
    axes.yaxis.set_inverted(True)
    return axes


def _image(axes: Axes, values: xr.DataArray, **style: Any) -> Any:
    (top, bottom), (left, right) = (
        values[axis].values[[0, -1]] + np.array([-step, step]) / 2
        for axis, step in zip("yx", grid_steps(values.to_dataset(name="map")), strict=True)
    )
    image = axes.imshow(values.transpose("y", "x"), extent=(left, right, bottom, top), **style)
    if len(axes.images) > 1:  # a map covers less than its background
        extent = axes.images[0].get_extent()
        axes.set(xlim=extent[:2], ylim=extent[2:])
    return image


def _opaque(shown: Any) -> ScalarMappable:
    return ScalarMappable(shown.norm, shown.cmap)


def _with_radius(axes: Axes, result: Result) -> Axes:
    if result.radius and result.radius.radius:
        middle = float(np.mean(axes.get_xlim())), float(np.mean(axes.get_ylim()))
        axes.add_artist(Circle(middle, result.radius.radius, fill=False, ec=ORANGE, lw=1.8))
    return axes


def _limit(values: np.ndarray, percentile: float = 98) -> float:
    known = abs(values[np.isfinite(values)])
    return (float(np.percentile(known, percentile)) if known.size else 0) or 1.0
