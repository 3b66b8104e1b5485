"""A plot as a description, which pyqtgraph draws on screen and matplotlib for print."""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

# Each library has its own shade of these, to suit the screen's theme or white paper.
Colour = Literal["blue", "orange", "green", "pink", "grey"]


@dataclass(frozen=True, eq=False)
class Series:
    """Values over `x`, which holds numbers or names. NaN leaves a gap."""

    x: ArrayLike
    y: ArrayLike
    margin: ArrayLike | None = None  # above and below: a band round a line, otherwise error bars
    style: Literal["line", "dashed", "dots", "dotted line", "bars"] = "line"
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
    """Values [y, x] in colour. A signed matrix has its colours centred on 0."""

    x: ArrayLike
    y: ArrayLike
    values: ArrayLike
    label: str
    signed: bool = False


@dataclass(frozen=True, eq=False)
class Plot:
    """Labelled axes, and what is drawn on them. Limits that are left out follow the data."""

    x_label: str
    y_label: str
    series: tuple[Series, ...] = ()
    markers: tuple[Marker, ...] = ()
    matrix: Matrix | None = None
    x_limits: tuple[float, float] | None = None
    y_limits: tuple[float, float] | None = None
    zero_line: bool = False
    caption: str = ""  # how to read it
