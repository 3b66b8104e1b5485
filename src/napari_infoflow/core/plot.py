"""A plot as a description, which pyqtgraph draws on screen and matplotlib for print."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .words import readable_label

# Each library has its own shade of these, to suit the screen's theme or white paper.
Colour = Literal["blue", "orange", "green", "pink", "grey"]
# Colour scales that are clear at zero, so that they leave the movie to be seen.
CLEAR_SCALES = {
    "fading": ["#2f7fe0ff", "#7fb2f0a0", "#c8c8c800", "#f58a70a0", "#e8231aff"],
    "glowing": ["#44015400", "#3b528b90", "#21918cc0", "#5ec962e0", "#fde725ff"],
}


@dataclass(frozen=True, eq=False)
class Series:
    """Values over `x`, which holds numbers or names. NaN leaves a gap."""

    x: ArrayLike
    y: ArrayLike
    margin: ArrayLike | None = None  # above and below: a band round a line, otherwise error bars
    style: Literal["line", "dashed", "dots", "rings", "dotted line", "bars"] = "line"
    colour: Colour = "blue"
    name: str = ""  # for the legend


@dataclass(frozen=True)
class Marker:
    """A vertical line, a shaded span, or a line within its span."""

    at: float | None = None
    span: tuple[float, float] | None = None
    colour: Colour = "orange"
    name: str = ""


@dataclass(frozen=True, eq=False)
class Matrix:
    """Values [y, x] in colour, over numbers or names. A signed one has its colours centred on 0."""

    x: ArrayLike
    y: ArrayLike
    values: ArrayLike
    label: str
    signed: bool = False
    limits: tuple[float, float] | None = None  # of the colours; by default `colour_limits`
    starred: ArrayLike | None = None  # [y, x] is true for the cells that get a star


@dataclass(frozen=True, eq=False)
class Plot:
    """Labelled axes, and what is drawn on them. Limits that are left out follow the data.

    Give it stored numbers, and labels that end with their unit: "Speed (µm/s)". It is drawn as
    `readable` converts it.
    """

    x_label: str
    y_label: str
    series: tuple[Series, ...] = ()
    markers: tuple[Marker, ...] = ()
    matrix: Matrix | None = None
    x_limits: tuple[float, float] | None = None
    y_limits: tuple[float, float] | None = None
    x_names: tuple[str, ...] = ()  # in place of the numbers 0, 1, 2... along x
    zero_line: bool = False
    caption: str = ""  # how to read it

    def readable(self) -> Self:
        """The same plot with its times and speeds in the units that suit their size."""
        cells, drawn = self.matrix, [*self.series, *filter(None, [self.matrix])]
        across, x_label = readable_label(self.x_label, _numbers(drawn, "x"))
        up, y_label = readable_label(self.y_label, _numbers(drawn, "y"))
        if cells:
            factor, label = readable_label(cells.label, cells.values)
            cells = scaled(
                replace(cells, label=label), x=across, y=up, values=factor, limits=factor
            )
        plot = replace(
            self,
            x_label=x_label,
            y_label=y_label,
            series=tuple(scaled(one, x=across, y=up, margin=up) for one in self.series),
            markers=tuple(scaled(one, at=across, span=across) for one in self.markers),
            matrix=cells,
        )
        return scaled(plot, x_limits=across, y_limits=up)


def scaled(described: Any, **factors: float) -> Any:
    """A copy of a dataclass, with each named field that is set times its factor."""
    changes = {}
    for name, factor in factors.items():
        if factor != 1 and (value := getattr(described, name)) is not None:
            product = np.multiply(value, factor)
            changes[name] = tuple(product.tolist()) if isinstance(value, tuple) else product
    return replace(described, **changes)


def _numbers(drawn: list[Any], axis: str) -> np.ndarray:
    arrays = (np.ravel(getattr(one, axis)) for one in drawn)
    return np.concatenate([[], *(values for values in arrays if values.dtype.kind in "iuf")])


def precise_range(*series: Series) -> tuple[float, float] | None:
    """Limits that hold 0 and the precise part of some curves, which wild values would flatten."""
    ends = [0.0]
    for one in series:
        y = np.asarray(one.y, float)
        margin = np.zeros_like(y) if one.margin is None else np.asarray(one.margin, float)
        if (known := np.isfinite(y + margin)).any():
            precise = known & (margin <= 4 * np.median(margin[known]))
            ends += [(y - margin)[precise].min(), (y + margin)[precise].max()]
    room = 0.1 * (max(ends) - min(ends))
    return (float(min(ends) - room), float(max(ends) + room)) if room else None


def colour_limits(
    values: ArrayLike, *, signed: bool = False, percentile: float = 98
) -> tuple[float, float]:
    """Limits that start or centre at zero, and that a few extreme values do not stretch."""
    values = np.asarray(values)
    sizes = np.abs(values[np.isfinite(values)])
    top = float(np.percentile(sizes, percentile) or sizes.max() or 1) if sizes.size else 1.0
    return (-top if signed else 0.0, top)


def round_size(size: float) -> float:
    """The nearest of 1, 2, 5, 10 and so on, since napari's colour bar labels only round numbers."""
    sizes = 10 ** np.floor(np.log10(size)) * np.array([1, 2, 5, 10])
    return float(sizes[np.abs(np.log(sizes / size)).argmin()])


def mark_width(points: np.ndarray, across: float) -> float:
    """For marks at `points` in a field this wide: small enough not to hide each other."""
    from scipy.spatial import KDTree

    if len(points) < 2:
        return across / 30
    gaps = KDTree(points, balanced_tree=False).query(points[:: 1 + len(points) // 500], [2])[0]
    return min(0.9 * float(np.median(gaps)) or np.inf, across / 30)
