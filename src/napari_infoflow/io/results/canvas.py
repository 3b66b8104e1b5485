"""Figures for print: their common look, and saving them."""

from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.errors import InputError
from ..files import Location
from .writing import replacing

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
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
    """Write one of the `figures` as SVG, PDF or PNG, by the ending of `path`."""
    if (kind := Path(path).suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"A plot's name ends in .svg, .pdf or .png, unlike {Path(path).name}.")
    with replacing(path) as temporary:
        temporary.write_bytes(rendered(figure, kind))
