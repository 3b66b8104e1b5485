"""The figures of a result: each analysis's plots, and its layers over a frame of the movie."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from numpy.typing import ArrayLike
from skimage.segmentation import find_boundaries

from ...analyses import (
    LEADERS,
    RADIUS,
    AgentValues,
    Declaration,
    Drawing,
    GridMap,
    Lines,
    Outlines,
    Places,
    ScaleCircle,
    columns_of,
    recognise,
)
from ...core.data import Calibration
from ...core.grid import grid_spacing
from ...core.plot import Matrix, Plot, Series, colour_limits
from ...result import Extra, Result
from .canvas import COLOURS, SIGNED, UNSIGNED, colour_bar, figure_of, labelled, new_axes
from .tables import as_dataset, headings, is_map, maps_in

MOST_PIXELS, MOST_ARROWS, MOST_TRACKS, MOST_POINTS = 1024, 32, 2000, 50_000
MOST_MOMENTS = 24
TRAIL = 20  # frames
ARROW_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.7, 128)))  # no pale yellow


def figures(result: Result) -> dict[str, Figure]:
    """Draw each part of a result that can be drawn.

    Parameters
    ----------
    result : Result

    Returns
    -------
    dict of matplotlib Figure
        The names are "flow", "tracks", "direct_influence" (following), "push_pull" and perhaps
        "pull" for tracked motion, "te_vs_cutoff", "slope", "leaders" and "cell_leaders", and those
        of the extras, with the column added where one has several.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> list(figures(nif.analyze(nif.simulate(40, 25, 150, 45, 2))))
    ['tracks', 'direct_influence', 'push_pull', 'te_vs_cutoff', 'slope', 'leaders']
    """
    drawn, on_tracks = {}, result.from_tracks
    circles = RADIUS.layers(result.radius) if result.radius else []
    if result.field is not None:
        drawn["flow"] = labelled(_flow(result, result.field, [] if on_tracks else circles))
    if result.tracks is not None:
        drawn["tracks"] = labelled(_tracks(result, result.tracks, circles if on_tracks else []))
    if result.radius:
        drawn |= {name: figure_of(plot) for name, plot in RADIUS.plots(result.radius).items()}
    for name in ("leaders", "cell_leaders"):
        if (leaders := getattr(result, name)) is not None:
            drawn[name] = dict(_overlays(result, LEADERS.layers(leaders)))["net"]
    for name, part in result.extras.items():
        declaration = result.declaration_of(name) or recognise(part) or _by_shape(name, part)
        plots = [(key, figure_of(plot)) for key, plot in declaration.plots(part).items()]
        for key, figure in (*_overlays(result, declaration.layers(part)), *plots):
            figure.set_label(f"{declaration.title}. {figure.get_label()}".strip())
            label = f"{name}_{key}" if key else name
            while label in drawn:
                label = f"extra_{label}"
            drawn[label] = figure
    return drawn


def _by_shape(name: str, part: Extra) -> Declaration:
    """For a user's own extra: its first column of real numbers, as a map, a matrix or a curve."""
    layers: list[Drawing] = []
    plots: dict[str, Plot] = {}
    columns = columns_of(part)
    data: Any = as_dataset(part) if isinstance(part, xr.DataArray) else part
    known = headings(data, columns)
    real = (key for key in data if key not in [*"zyx"] and data[key].dtype.kind == "f")
    if (first := next(real, None)) is not None and data[first].size:
        values, label = data[first], known.get(first, str(first))
        signed = bool((values < 0).any())
        limits = colour_limits(values, signed=signed)
        if isinstance(data, pd.DataFrame):
            if {"y", "x"} <= set(data) and "t" not in data:
                layers.append(AgentValues(name, data, first, label, limits))
            elif (index := data.index.name) and data.index.is_unique:
                curve = Series(data.index, values, style="dots")
                plots[""] = Plot(known.get(index, str(index)), label, (curve,))
        elif is_map(values):
            layers.append(GridMap(name, values, label, limits, signed))
        elif values.ndim in (1, 2):
            x, *y = (values[axis] for axis in values.dims[::-1])
            x_label, *y_label = (known.get(axis, str(axis)) for axis in values.dims[::-1])
            plots[""] = (
                Plot(x_label, y_label[0], matrix=Matrix(x, y[0], values, label, signed))
                if y
                else Plot(x_label, label, (Series(x, values, style="dotted line"),))
            )
    return Declaration(
        name=name,
        title=name,
        question="",
        function=lambda _: part,
        layers=lambda _: layers,
        plots=lambda _: plots,
    )


def _overlays(result: Result, layers: Sequence[Drawing]) -> Iterator[tuple[str, Figure]]:
    """A figure for each layer in colour, by its column. Agents that change in time give none."""
    for layer in layers:
        if isinstance(layer, GridMap):
            caption = f"{layer.label}, as the mean over time." if "t" in layer.values.dims else ""
            yield "", labelled(_marked(_map(result, layer), layers), caption)
        elif isinstance(layer, AgentValues) and "t" not in layer.table:
            yield layer.column, labelled(_marked(_agents(result, layer), layers), f"{layer.label}.")
        elif isinstance(layer, Lines):
            yield (
                "map",
                labelled(_marked(_lines(result, layer), layers), "The colour is the frame."),
            )


def _marked(axes: Axes, layers: Sequence[Drawing], places: ArrayLike = ()) -> Axes:
    """Add the outlines among `layers`, and its circles round the central one of `places`."""
    centre = np.mean([axes.get_xlim(), axes.get_ylim()], axis=1)
    if len(points := np.asarray(places, float)):
        centre = points[np.nanargmin(np.linalg.norm(points - np.nanmean(points, 0), axis=1))]
    for layer in layers:
        if isinstance(layer, ScaleCircle):
            colour, (x, y) = COLOURS[layer.colour], centre
            axes.add_artist(Circle((x, y), layer.radius, fill=False, ec=colour, lw=1.8, zorder=3))
            axes.plot(x, y, "k.", scalex=False, scaley=False)
            box = {"fc": "white", "ec": colour, "pad": 1}
            style: dict[str, Any] = {"ha": "center", "size": "small", "bbox": box}
            side, style["va"] = (1, "top") if layer.below else (-1, "bottom")
            axes.annotate(layer.label or layer.name, (x, y + side * layer.radius), **style)
        elif isinstance(layer, Places):
            for x, y, caption in layer.table[["x", "y", "caption"]].itertuples(index=False):
                axes.plot(x, y, "X", color=COLOURS[layer.colour], markeredgecolor="white", ms=9)
                axes.annotate(caption, (x, y), (5, 5), textcoords="offset points", size="small")
        elif isinstance(layer, Outlines):
            if not (maps := maps_in(layer.table)):
                rows = layer.table[layer.table[layer.column]]
                size = 2.2 * _dot_area(layer.table)
                axes.scatter(rows["x"], rows["y"], size, "none", edgecolors="black")
            elif min((flags := maps[layer.column]).shape) > 1:
                axes.contour(flags["x"], flags["y"], flags, [0.5], colors="black", linewidths=1)
    return axes


def _flow(result: Result, field: xr.Dataset, circles: Sequence[Drawing]) -> Axes:
    """The arrows of the frame that has the background, or of the nearest one that has any."""
    axes, calibration = _scene(result), Calibration.of(field)
    counts = field["vy"].count(["y", "x"]).values
    away = abs(np.arange(len(counts)) - (len(counts) + 1) // 2)
    every = -(-max(field.sizes["y"], field.sizes["x"]) // MOST_ARROWS)
    frame = field.isel(t=np.lexsort([away, counts == 0])[0]).thin(y=every, x=every)
    vy, vx = (frame[name].transpose("y", "x").values for name in ("vy", "vx"))
    speed = np.hypot(vy, vx)
    fast = colour_limits(speed)[1]
    arrows = axes.quiver(
        *(frame["x"], frame["y"], vx, vy, speed),
        angles="xy",
        scale_units="xy",
        scale=fast / (1.4 * grid_spacing(frame["y"], frame["x"]).max()),
        pivot="middle",
        width=0.0045,
        cmap=ARROW_COLOURS,
        clim=(0, fast),
    )
    colour_bar(axes, arrows, f"Speed ({calibration.speed_unit})")
    axes.set_title(f"Flow in frame {int(frame['t'])}", fontsize="medium")
    places = np.stack(np.meshgrid(frame["x"], frame["y"]), -1)
    return _marked(axes, circles, places[np.isfinite(speed)])


def _tracks(result: Result, tracks: pd.DataFrame, circles: Sequence[Drawing]) -> Axes:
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
    axes.add_collection(
        LineCollection(lines, colors=COLOURS["blue"], linewidths=0.7, rasterized=True)
    )
    axes.plot(heads["x"], heads["y"], ".", color=COLOURS["blue"], markersize=3)
    axes.set_title(f"Tracks up to frame {last:.0f}", fontsize="medium")
    return _marked(axes, circles, heads[["x", "y"]].dropna())


def _lines(result: Result, layer: Lines) -> Axes:
    """The curves of evenly spread frames."""
    axes, frames = _scene(result), layer.table["t"].unique()
    shown = layer.table[layer.table["t"].isin(np.sort(frames)[:: 1 + len(frames) // MOST_MOMENTS])]
    curves = [rows for _, rows in shown.groupby(["t", "line"])]
    lines = LineCollection([rows[["x", "y"]] for rows in curves], cmap=ARROW_COLOURS, lw=1.2)
    lines.set_array([rows["t"].iloc[0] for rows in curves])
    axes.add_collection(lines)
    axes.autoscale_view()
    axes.yaxis.set_inverted(True)
    colour_bar(axes, lines, "Frame")
    return axes


def _agents(result: Result, layer: AgentValues) -> Axes:
    axes, table, column = _scene(result), layer.table, layer.column
    fading, (low, high) = layer.colours == "fading", layer.limits
    style: dict[str, Any] = {"cmap": SIGNED if fading else UNSIGNED, "vmin": low, "vmax": high}
    table = table.assign(opacity=0.12 + 0.73 * (table["confidence"].fillna(0) if fading else 1))
    if column in (maps := maps_in(table)):
        shown = _image(axes, maps[column], alpha=maps["opacity"].fillna(0).values, **style)
    else:
        rows = table.dropna(subset=column).nlargest(MOST_POINTS, "opacity")[::-1]
        size = _dot_area(table)
        shown = axes.scatter(
            *(rows["x"], rows["y"], size, rows[column]),
            alpha=rows["opacity"] if len(rows) else None,
            edgecolors="black",
            linewidths=0.3 * (size > 10),
            rasterized=size < 10,
            **style,
        )
    colour_bar(axes, _opaque(shown), layer.label)
    return axes


def _dot_area(table: pd.DataFrame) -> float:
    return float(np.clip(12_000 / max(len(table), 1), 1, 120))


def _map(result: Result, layer: GridMap) -> Axes:
    """A (y, x) map, or the mean of a (t, y, x) one, which spans less than its frames do."""
    axes, values, (low, high) = _scene(result), layer.values, layer.limits
    if "t" in values.dims:
        values = values.mean("t")
        low, high = colour_limits(values, signed=layer.signed)
    colours = SIGNED if layer.signed else UNSIGNED
    shown = _image(axes, values, alpha=0.8, cmap=colours, vmin=low, vmax=high)
    colour_bar(axes, _opaque(shown), layer.label)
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
        axes.plot(borders[:, 1], borders[:, 0], ",", color=COLOURS["grey"], rasterized=True)
    axes.set_aspect("equal")
    axes.yaxis.set_inverted(True)
    return axes


def _image(axes: Axes, values: xr.DataArray, **style: Any) -> Any:
    (top, bottom), (left, right) = (
        values[axis].values[[0, -1]] + np.array([-gap, gap]) / 2
        for axis, gap in zip("yx", grid_spacing(values["y"], values["x"]), strict=True)
    )
    image = axes.imshow(values.transpose("y", "x"), extent=(left, right, bottom, top), **style)
    if len(axes.images) > 1:  # a map covers less than its background
        extent = axes.images[0].get_extent()
        axes.set(xlim=extent[:2], ylim=extent[2:])
    return image


def _opaque(shown: Any) -> ScalarMappable:
    return ScalarMappable(shown.norm, shown.cmap)
