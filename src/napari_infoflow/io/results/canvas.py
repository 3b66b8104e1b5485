"""Figures for print: their common look, a `Plot` drawn in it, and saving them."""

from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...core.plot import Matrix, Plot, Series, colour_limits
from ..files import Location
from .writing import replacing

COLOURS = {
    "blue": "#0072b2",
    "orange": "#d55e00",
    "green": "#009e73",
    "pink": "#cc79a7",
    "grey": "#777777",
}
SIGNED, UNSIGNED = "RdBu_r", "viridis"
STYLES: dict[str, dict[str, Any]] = {
    "line": {"lw": 1.3},
    "dashed": {"lw": 1.3, "ls": "--"},
    "dotted line": {"lw": 1.3, "marker": "."},
    "dots": {"ls": "", "marker": "o", "ms": 5},
    "rings": {"ls": "", "marker": "o", "ms": 5, "mfc": "white"},
}
MOST_NAMES = 20  # along one axis
# Without dates, the same figure gives the same bytes.
FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
    "png": {},
}
EDITABLE_TEXT: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "infoflow"}
_drawing = Lock()  # matplotlib's settings and fonts are shared by all threads


def new_axes(x_label: str, y_label: str, *, picture: bool = False) -> Axes:
    """The axes of a new figure: a curve's, or a picture's with room for a colour bar."""
    # Fixed margins, since an automatic layout draws everything twice.
    size, box = (
        ((6, 4.8), (0.12, 0.11, 0.68, 0.82)) if picture else ((4.6, 3.4), (0.19, 0.15, 0.77, 0.77))
    )
    axes = Figure(size).add_axes(box)
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)
    axes.spines[["top", "right"]].set_visible(picture)
    if not picture:
        axes.locator_params("y", steps=[1, 2, 5, 10])  # short labels
    return axes


def colour_bar(axes: Axes, colours: Any, label: str) -> None:
    bar = axes.figure.colorbar(colours, cax=axes.inset_axes((1.03, 0, 0.035, 1)))
    bar.formatter.set_powerlimits((-3, 4))  # type: ignore[attr-defined]
    bar.set_label(label, parse_math=False)


def rendered(figure: Any, kind: str, dpi: int = 200) -> bytes:
    content = BytesIO()
    with _drawing, mpl.rc_context(EDITABLE_TEXT):
        figure.savefig(content, format=kind, dpi=dpi, metadata=FORMATS[kind])
    return content.getvalue()


def write_plot(figure: Figure, path: Location) -> None:
    """Write one of the `figures` as SVG, PDF or PNG, by the ending of `path`.

    Parameters
    ----------
    figure : matplotlib Figure
    path : str or path
        The file. One of that name is replaced.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> from napari_infoflow.io.results import figures
    >>> nif.write_plot(figures(nif.Result(tracks=nif.simulate(9, 9)))["tracks"], "tracks.svg")
    """
    if (kind := Path(path).suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"A plot's name ends in .svg, .pdf or .png, unlike {Path(path).name}.")
    with replacing(path) as temporary:
        temporary.write_bytes(rendered(figure, kind))


def figure_of(plot: Plot) -> Figure:
    """Draw a plot. Its caption becomes the figure's label."""
    plot = plot.readable()
    axes = new_axes(plot.x_label, plot.y_label, picture=plot.matrix is not None)
    if plot.matrix is not None:
        _draw_matrix(axes, plot.matrix)
    else:
        axes.ticklabel_format(axis="y", scilimits=(-3, 4))
    if plot.zero_line:
        axes.axhline(0, color=COLOURS["grey"], lw=0.6)
    for series in plot.series:
        _draw_series(axes, series)
    for marker in plot.markers:
        colour, lined = COLOURS[marker.colour], marker.at is not None
        if marker.span:
            name = "" if lined else marker.name
            axes.axvspan(*marker.span, color=colour, alpha=0.18, lw=0, label=name)
        if marker.at is not None:
            axes.axvline(marker.at, color=colour, label=marker.name)
    if plot.x_names:
        _places(axes.xaxis, plot.x_names)
    axes.set_xlim(plot.x_limits)
    axes.set_ylim(plot.y_limits)
    if axes.get_legend_handles_labels()[0]:
        for text in axes.legend(fontsize="small", frameon=False).get_texts():
            text.set_parse_math(False)
    return labelled(axes, plot.caption)


def labelled(axes: Axes, caption: str = "") -> Figure:
    figure: Any = axes.figure
    figure.set_label(caption)
    return figure


def _draw_series(axes: Axes, series: Series) -> None:
    x, y, colour = (
        _places(axes.xaxis, series.x),
        np.asarray(series.y, float),
        COLOURS[series.colour],
    )
    if series.style == "bars":
        width = 0.8 * (np.diff(x).min() if len(x) > 1 else 1)
        axes.bar(x, y, width, color=colour, label=series.name)
    else:
        axes.plot(x, y, color=colour, label=series.name, **STYLES[series.style])
    if series.margin is None:
        return
    margin = np.asarray(series.margin, float)
    if series.style in ("bars", "dots", "rings"):
        axes.errorbar(x, y, margin, fmt="none", color="black", lw=1)
    else:
        axes.fill_between(x, y - margin, y + margin, color=colour, alpha=0.25, lw=0)


def _draw_matrix(axes: Axes, matrix: Matrix) -> None:
    x, y = _places(axes.xaxis, matrix.x), _places(axes.yaxis, matrix.y)
    values = np.asarray(matrix.values, float)
    low, high = matrix.limits or colour_limits(values, signed=matrix.signed)
    colours = SIGNED if matrix.signed else UNSIGNED
    cells = axes.pcolormesh(
        _edges(x), _edges(y), values, cmap=colours, vmin=low, vmax=high, rasterized=True
    )
    axes.yaxis.set_inverted(True)
    colour_bar(axes, cells, matrix.label)
    if matrix.starred is not None:
        rows, columns = np.nonzero(np.asarray(matrix.starred))
        size = min(120, 20_000 / values.size)
        axes.scatter(x[columns], y[rows], size, "white", marker="*", edgecolors="black", lw=0.4)


def _edges(centres: np.ndarray) -> np.ndarray:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    padded = np.pad(centres, 1, "reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2


def _places(axis: Axis, values: ArrayLike) -> np.ndarray:
    """Where `values` lie along an axis. Names are counted, and written on it."""
    values = np.asarray(values)
    if values.dtype.kind in "iu":
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if values.dtype.kind in "iuf":
        return values.astype(float)
    places, every = np.arange(len(values)), 1 + (len(values) - 1) // MOST_NAMES
    axis.set_ticks(places[::every], list(map(str, values[::every])), parse_math=False)
    return places
