"""Figures for print: their common look, a `Plot` drawn in it, and saving them."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any

import matplotlib as mpl
import numpy as np
from fontTools import subset
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...core.plot import Matrix, Plot, Series, colour_limits
from ..files import Location
from .tables import plot_table, write_table
from .writing import replacing

# Most journals print figures one or two columns wide, with text of 5 to 8 points, from 300 dpi.
COLUMN, PAGE, INCH = 89, 183, 25.4  # mm
TEXT, THIN, PRINT_DPI = 7, 0.6, 300
PLOT_SHAPE = 0.7
LINE, LETTER_WIDTH, PANEL_WIDTH = 1.35 * TEXT / 72, 0.55 * TEXT / 72, 2.0  # inches, as a rule
EDGE, BAR_ROOM, LABEL_ROOM = 0.05, 0.8, (0.58, 0.36)  # inches
# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = {
    "blue": "#0072b2",
    "orange": "#d55e00",
    "green": "#009e73",
    "pink": "#cc79a7",
    "grey": "#777777",
}
DASHES: dict[str, Any] = {"green": "--", "pink": "-."}  # so that markers differ in grey too
SIGNED, UNSIGNED = "RdBu_r", "viridis"
STYLES: dict[str, dict[str, Any]] = {
    "line": {"lw": 1},
    "dashed": {"lw": 1, "ls": "--"},
    "dotted line": {"lw": 1, "marker": ".", "ms": 4},
    "dots": {"ls": "", "marker": "o", "ms": 3.5},
    "rings": {"ls": "", "marker": "o", "ms": 3.5, "mfc": "white"},
}
MOST_NAMES = 12  # along one axis
# Without dates, the same figure gives the same bytes.
FORMATS: dict[str, dict[str, Any]] = {
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
    "png": {},
}
EDITABLE_TEXT: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "infoflow"}
QUICK_PNG = {"compress_level": 3}  # a third of the time, for a tenth more bytes
LAYOUT_TABLES = ["GDEF", "GPOS", "GSUB", "MATH"]
drawing_lock = Lock()  # matplotlib's settings and fonts are shared by all threads


def new_axes(figure: Figure | None = None) -> Axes:
    """Empty axes, on a figure of their own by default. `place` fits them once they are drawn."""
    axes = (figure or Figure()).add_axes((0, 0, 1, 1))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def margins(axes: Axes) -> tuple[float, float, float, float]:
    """The inches that labels need before, after, above and below axes that have been drawn."""
    # Fixed, since an automatic layout draws everything twice.
    before, below = LABEL_ROOM if axes.axison else (EDGE, 1.5 * EDGE)
    after = EDGE * (1 + axes.axison)
    for bar in axes.child_axes:
        may_break = len(bar.yaxis.label.get_text()) * LETTER_WIDTH > shape_of(axes) * PANEL_WIDTH
        after = BAR_ROOM + LINE * may_break
    return before, after, 2.5 * EDGE, below


def shape_of(axes: Axes) -> float:
    """Height over width: a picture's own, or one that suits a plot."""
    return PLOT_SHAPE if axes.axison else float(np.clip(axes.get_data_ratio(), 0.25, 1.6))


def place(axes: Axes, left: float, top: float, width: float, height: float) -> None:
    """Fit axes and their labels into a box, in inches from the figure's top left corner."""
    before, after, above, below = margins(axes)
    figure: Any = axes.figure
    across, up = figure.get_size_inches()
    size = (width - before - after) / across, (height - above - below) / up
    axes.set_position(((left + before) / across, 1 - (top + height - below) / up, *size))
    tall = min(height - above - below, np.inf if axes.axison else shape_of(axes) * size[0] * across)
    for bar in axes.child_axes:
        _fit_label(bar.yaxis.label, tall)


def _fit_label(label: Text, inches: float) -> None:
    """Break a colour bar's label in two if it is longer than the bar, and shrink it if need be."""
    words, letters = label.get_text(), inches / LETTER_WIDTH
    if len(words) > letters:
        halves = (textwrap.wrap(words, n, break_long_words=False) for n in count(len(words) // 2))
        lines = next(lines for lines in halves if len(lines) <= 2)
        label.set(text="\n".join(lines), size=TEXT * min(1, letters / max(map(len, lines))))


def alone(axes: Axes, caption: str = "") -> Figure:
    """The axes' figure, one column wide, with the caption as its label."""
    width, (before, after, above, below) = COLUMN / INCH, margins(axes)
    height = shape_of(axes) * (width - before - after) + above + below
    figure: Any = axes.figure
    figure.set_size_inches(width, height)
    figure.set_label(caption)
    place(axes, 0, 0, width, height)
    return figure


def colour_bar(axes: Axes, colours: ScalarMappable, label: str) -> None:
    bar: Any = axes.figure.colorbar(colours, cax=axes.inset_axes((1.03, 0, 0.035, 1)))
    bar.locator = MaxNLocator(4, steps=[1, 2, 5, 10])
    bar.formatter.set_powerlimits((-4, 4))
    bar.outline.set_linewidth(THIN)
    bar.solids.set_rasterized(False)
    bar.ax.yaxis.set_offset_position("left")
    _word(bar.ax.yaxis, label)


def rendered(figure: Any, kind: str, dpi: int = PRINT_DPI) -> bytes:
    content, options = BytesIO(), {"pil_kwargs": QUICK_PNG} if kind == "png" else {}
    with drawing_lock, mpl.rc_context(EDITABLE_TEXT), _lean_fonts():
        figure.savefig(content, format=kind, dpi=dpi, metadata=FORMATS[kind], **options)
    return content.getvalue()


@contextmanager
def _lean_fonts() -> Iterator[None]:
    """Leave a font's rules of layout out of a PDF, whose letters are placed already.

    Cutting them down takes longer than drawing the figure, and matplotlib has no setting for it.
    """
    dropped = getattr(subset.Options, "_drop_tables_default", [])
    dropped += LAYOUT_TABLES
    try:
        yield
    finally:
        del dropped[-len(LAYOUT_TABLES) :]


def write_plot(figure: Figure | Plot, path: Location) -> list[Path]:
    """Write a figure or a plot as SVG, PDF or PNG, by the ending of `path`.

    Parameters
    ----------
    figure : matplotlib Figure or Plot
        One of the `figures`, the `summary_figure`, or a plot as an analysis describes it. The
        numbers of a plot go beside it, in ``NAME_numbers.csv`` and in the units of its axes.
    path : str or path
        The file. One of that name is replaced.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> from napari_infoflow.analyses import RADIUS
    >>> plots = RADIUS.plots(nif.interaction_radius(nif.simulate(40, 25, 150, 45, 2)))
    >>> [file.name for file in nif.write_plot(plots["slope"], "slope.svg")]
    ['slope.svg', 'slope_numbers.csv']
    """
    path = Path(path).expanduser()
    if (kind := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"A plot's name ends in .svg, .pdf or .png, unlike {path.name}.")
    numbers = path.with_name(f"{path.stem}_numbers.csv")
    with replacing(path) as temporary:
        if isinstance(figure, Plot):
            temporary.write_bytes(rendered(figure_of(figure), kind))
            write_table(plot_table(figure), numbers, {})
            return [path, numbers]
        temporary.write_bytes(rendered(figure, kind))
    return [path]


def figure_of(plot: Plot) -> Figure:
    """Draw a plot. Its caption becomes the figure's label."""
    axes = new_axes()
    return alone(axes, draw_plot(plot, axes))


def draw_plot(plot: Plot, axes: Axes) -> str:
    """Returns the caption."""
    plot = plot.readable()
    _word(axes.xaxis, plot.x_label)
    _word(axes.yaxis, plot.y_label)
    axes.spines[:].set_linewidth(THIN)
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])  # few and short labels
    if plot.matrix is not None:
        _draw_matrix(axes, plot.matrix)
    else:
        axes.ticklabel_format(axis="y", scilimits=(-3, 6))
    if plot.zero_line:
        axes.axhline(0, color=COLOURS["grey"], lw=THIN)
    for series in plot.series:
        _draw_series(axes, series)
    for marker in plot.markers:
        colour, lined = COLOURS[marker.colour], marker.at is not None
        if marker.span:
            name = "" if lined else marker.name
            axes.axvspan(*marker.span, color=colour, alpha=0.18, lw=0, label=name)
        if marker.at is not None:
            dashes = DASHES.get(marker.colour, "-")
            axes.axvline(marker.at, color=colour, lw=1, ls=dashes, label=marker.name)
    if plot.x_names:
        _places(axes.xaxis, plot.x_names)
    axes.set_xlim(plot.x_limits)
    axes.set_ylim(plot.y_limits)
    if axes.get_legend_handles_labels()[0]:
        for text in axes.legend(fontsize=TEXT - 1, edgecolor="none", borderpad=0.2).get_texts():
            text.set_parse_math(False)
    return plot.caption


def _word(axis: Axis, label: str) -> None:
    axis.set_label_text(label, size=TEXT, parse_math=False)
    axis.set_tick_params(labelsize=TEXT, width=THIN, length=2.5, pad=2)
    axis.get_offset_text().set_fontsize(TEXT)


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
        axes.errorbar(x, y, margin, fmt="none", color="black", lw=THIN)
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
        size = min(50, 8000 / values.size)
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
        axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    if values.dtype.kind in "iuf":
        return values.astype(float)
    places, every = np.arange(len(values)), 1 + (len(values) - 1) // MOST_NAMES
    axis.set_ticks(places[::every], list(map(str, values[::every])), parse_math=False)
    return places
