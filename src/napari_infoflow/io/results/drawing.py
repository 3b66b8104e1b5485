"""The figures of a result: each analysis's plots and layers, and one summary of them all."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
    readable_drawing,
    recognise,
)
from ...core.errors import InputError
from ...core.plot import Matrix, Plot, Series, colour_limits
from ...result import Extra, Result
from .canvas import (
    EDGE,
    INCH,
    LETTER_WIDTH,
    LINE,
    PAGE,
    TEXT,
    alone,
    colour_bar,
    draw_plot,
    margins,
    new_axes,
    place,
    shape_of,
)
from .scene import TRAIL, Key, Scene, key_of
from .tables import as_dataset, headings, is_map

MOST_PANELS = 9
NARROWEST_PANEL, WIDEST = 60, 500  # mm
LOWEST, TALLEST = 42, 65  # mm, of a row of panels
LETTER_ROOM = 0.14  # inches
LEADER_KEY = (
    "Red predicts its neighbours' changes, and blue is predicted by them. Uncertain scores fade, "
    "and reliable leaders are outlined."
)


class Subfigure(NamedTuple):
    """One picture or plot, which can be a figure of its own or a part of the summary."""

    title: str
    draw: Callable[[Axes], str]  # returns how to read it
    answer: str = ""  # the sentence that it supports
    is_main: bool = False  # whether it goes into the summary


def figures(result: Result) -> dict[str, Figure]:
    """Draw each part of a result that can be drawn, one journal column (89 mm) wide.

    Parameters
    ----------
    result : Result

    Returns
    -------
    dict of matplotlib Figure
        The names are "flow", "tracks", "direct_influence" (following), "push_pull" and perhaps
        "pull" for tracked motion, "te_vs_cutoff", "slope", "leaders" and "cell_leaders", and those
        of the extras, with the column added where one has several. Each one's label is its caption.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> list(figures(nif.analyze(nif.simulate(40, 25, 150, 45, 2))))
    ['tracks', 'direct_influence', 'push_pull', 'te_vs_cutoff', 'slope', 'leaders']
    """
    drawn = {}
    for name, panel in _panels(result).items():
        axes = new_axes()
        drawn[name] = alone(axes, _sentences(f"{panel.title}.", panel.draw(axes)))
    return drawn


def summary_figure(result: Result, *, width: float = PAGE, caption: bool = True) -> Figure:
    """Draw the main findings as one figure, with lettered panels and a caption.

    Parameters
    ----------
    result : Result
    width : float
        In mm. The default is two journal columns, and 89 is one.
    caption : bool
        Whether to print the caption below the panels. It is the figure's label in any case.

    Returns
    -------
    matplotlib Figure
        For `write_plot`.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> figure = nif.summary_figure(nif.analyze(nif.simulate(40, 25, 150, 45, 2)))
    >>> figure.get_label()[:11]
    '(A) Tracks.'
    """
    if not NARROWEST_PANEL <= width <= WIDEST:
        raise InputError(f"A figure is {NARROWEST_PANEL} to {WIDEST} mm wide, not {width}.")
    panels = list(_panels(result).values())
    if not (panels := [panel for panel in panels if panel.is_main][:MOST_PANELS] or panels[:1]):
        raise InputError("This result has nothing to draw.")
    figure = Figure()
    axes = [new_axes(figure) for _ in panels]
    text = " ".join(
        _sentences(f"({letter}) {panel.title}.", panel.draw(own), panel.answer)
        for letter, panel, own in zip(ascii_uppercase, panels, axes, strict=False)
    )
    figure.set_label(text := text + " The movie is inverted." * (result.background is not None))

    rows = -(-len(panels) // int(width // NARROWEST_PANEL))
    boxes, top = [], 0.0
    for row in np.array_split(np.arange(len(panels)), rows):
        widths, height = _row([axes[number] for number in row], width / INCH)
        lefts = np.cumsum([0, *widths])
        boxes += [
            (left, top + LETTER_ROOM, own, height) for left, own in zip(lefts, widths, strict=False)
        ]
        top += LETTER_ROOM + height
    # A number stays with its unit, and a letter with its title.
    joined = re.sub(r"(\d|\([A-Z]\)) ", "\\1\N{NO-BREAK SPACE}", text)
    lines = textwrap.wrap(joined, int(width / INCH / LETTER_WIDTH)) if caption else []
    height = top + LINE * (len(lines) + bool(lines))
    figure.set_size_inches(width / INCH, height)
    style: dict[str, Any] = {"transform": figure.dpi_scale_trans, "parse_math": False}
    for letter, own, box in zip(ascii_uppercase, axes, boxes, strict=False):
        place(own, *box)
        figure.text(
            box[0] + EDGE, height - box[1] - EDGE, letter, size=TEXT + 2, weight="bold", **style
        )
    for number, line in enumerate(reversed(lines)):
        figure.text(EDGE, LINE * (number + 0.5), " ".join(line.split()), size=TEXT, **style)
    return figure


def _row(row: Sequence[Axes], width: float) -> tuple[np.ndarray, float]:
    """The widths of panels that fill a row at one height, and that height, in inches."""
    before, after, above, below = np.transpose([margins(axes) for axes in row])
    shapes = np.array([shape_of(axes) for axes in row])
    room = width - (before + after).sum()
    filling = (room + ((above + below) / shapes).sum()) / (1 / shapes).sum()
    height = float(np.clip(filling, LOWEST / INCH, TALLEST / INCH))
    inner = (height - above - below) / shapes
    return inner * min(1, room / inner.sum()) + before + after, height


def _sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def declarations(result: Result) -> Iterator[tuple[str, Declaration, Extra]]:
    """Each of the extras with its name, and with a declaration even if it was added by hand."""
    for name, part in result.extras.items():
        yield name, result.declaration_of(name) or recognise(part) or _by_shape(name, part), part


def _panels(result: Result) -> dict[str, Subfigure]:
    panels, on_tracks, said = {}, result.from_tracks, result.sentences
    circles = RADIUS.layers(result.radius) if result.radius else []
    if result.field is not None:
        draw = partial(_flow, result, [] if on_tracks else circles)
        panels["flow"] = Subfigure("Flow", draw, said["flow"], not on_tracks)
    if result.tracks is not None:
        draw = partial(_tracks, result, circles if on_tracks else [])
        panels["tracks"] = Subfigure("Tracks", draw, str(result.tracking or ""), on_tracks)
    if radius := result.radius:
        plots, forces = RADIUS.plots(radius), radius.laws["reach"][["push", "pull"]].notna().any()
        main = ["direct_influence", *["push_pull"] * bool(forces and "push_pull" in plots)]
        for name, plot in plots.items():
            title = f"{plot.y_label.partition(' (')[0]} against distance"
            answer = said["radius"] * (name == main[-1])
            panels[name] = Subfigure(title, partial(draw_plot, plot), answer, name in main)
    for name, title in (("leaders", "Leaders"), ("cell_leaders", "Leaders among single cells")):
        if (leaders := getattr(result, name)) is not None:
            layers = LEADERS.layers(leaders)
            draw = partial(_overlay, result, layers[0], layers, key=LEADER_KEY)
            is_main = name == "leaders" or bool(leaders["is_leader"].any())
            panels[name] = Subfigure(title, draw, LEADERS.sentence(leaders), is_main)
    for name, declaration, part in declarations(result):
        maps = list(_overlays(result, declaration.layers(part)))
        curves = [(key, partial(draw_plot, one)) for key, one in declaration.plots(part).items()]
        chosen = [draw for _, draw in maps[:1] + curves[:1]]
        for key, sketch in (*maps, *curves):
            label = f"{name}_{key}" if key else name
            while label in panels or label == "summary":
                label = f"extra_{label}"
            answer = declaration.sentence(part) if sketch is chosen[-1] else ""
            panels[label] = Subfigure(declaration.title, sketch, answer, sketch in chosen)
    return panels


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


def _overlays(result: Result, layers: Sequence[Drawing]) -> Iterator[tuple[str, Any]]:
    """A picture for each layer in colour, by its column. Agents that change in time give none."""
    for layer in layers:
        if isinstance(layer, GridMap | Lines):
            yield "map" * isinstance(layer, Lines), partial(_overlay, result, layer, layers)
        elif isinstance(layer, AgentValues) and "t" not in layer.table:
            yield layer.column, partial(_overlay, result, layer, layers)


def _flow(result: Result, circles: Sequence[Drawing], axes: Axes) -> str:
    """The arrows of the frame that has the background, or of the nearest one that has any."""
    scene = Scene.of(result)
    field: Any = result.field
    measured, frames = field["vy"].notnull().transpose("t", "y", "x").values, field["t"].values
    nearest = np.lexsort([abs(frames - scene.middle), ~measured.any((1, 2))])[0]
    scene.open(axes)
    scene.clock(axes, frames[nearest])
    _finish(scene, axes, scene.arrows(axes, frames[nearest]))
    places = np.stack(np.meshgrid(field["x"], field["y"]), -1)[measured[nearest]]
    circled = _circled(scene, axes, circles, places)
    return f"Each arrow is the velocity between two frames.{circled}"


def _tracks(result: Result, circles: Sequence[Drawing], axes: Axes) -> str:
    scene = Scene.of(result)
    scene.open(axes)
    scene.trails(axes, scene.middle)
    scene.clock(axes, scene.middle)
    _finish(scene, axes)
    circled = _circled(scene, axes, circles, scene.cells(scene.middle)[["x", "y"]].to_numpy(float))
    return f"Each cell's path over up to {scene.duration(TRAIL)}, ending in a dot.{circled}"


def _circled(scene: Scene, axes: Axes, circles: Sequence[Any], places: np.ndarray) -> str:
    """Draw the circles round the central one of `places`, and say so."""
    if not (len(places) and circles):
        return ""
    centre = places[np.linalg.norm(places - places.mean(0), axis=1).argmin()]
    for circle in circles:
        scene.circle(axes, circle, centre)
    return " Each circle is a reach, to scale."


def _overlay(
    result: Result, layer: Drawing, layers: Sequence[Drawing], axes: Axes, key: str = ""
) -> str:
    """One layer in colour over a frame of the movie, with the marks among `layers` on top."""
    scene = Scene.of(result, layers)
    scene.open(axes)
    is_mean = isinstance(layer, GridMap) and scene.moves(layer)
    if isinstance(layer, Lines):
        colours, key = scene.history(axes, layer), "The colour of a line is its time."
    else:
        layer = readable_drawing(layer)
        if isinstance(layer, AgentValues):
            layer = replace(layer, table=scene.at(layer.table, scene.middle))
        elif isinstance(layer, GridMap) and is_mean:
            mean = layer.values.mean("t")  # which spans less than its frames do
            layer = replace(layer, values=mean, limits=colour_limits(mean, signed=layer.signed))
            key = "The colour is the mean over time."
        scene.draw(axes, layer, scene.middle)
        if result.field is not None or result.tracks is not None:
            scene.clock(axes, None if is_mean else scene.middle)
        if not (colours := key_of(layer)):
            key = "Nothing here stands out from noise, so the map is clear."
    for mark in layers:
        if isinstance(mark, Outlines | Places | ScaleCircle):
            scene.draw(axes, mark, scene.middle)
        if isinstance(mark, Outlines) and scene.absent(axes, mark, scene.middle):
            key += " A dotted ring is the usual place of a leader that is not in this frame."
    _finish(scene, axes, colours)
    return key


def _finish(scene: Scene, axes: Axes, key: Key | None = None) -> None:
    scene.scale_bar(axes)
    if key:
        colour_bar(axes, *key)
