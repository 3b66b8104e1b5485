"""Bands, bars and error bars for a `Plot`."""

import html

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike

from ..plot import BLUE, GREY, Plot


def band(plot: Plot, x: ArrayLike, y: ArrayLike, half: ArrayLike, *, colour: str = BLUE) -> None:
    """Tint `half` either side of a curve."""
    x, y, half = (np.asarray(values, float) for values in (x, y, half))
    if (known := np.isfinite(y + half)).sum() > 1:
        edges = [pg.PlotCurveItem(x[known], (y + side)[known]) for side in (-half, half)]
        plot.addItem(pg.FillBetweenItem(*edges, brush=f"{colour}40"))


def focus(plot: Plot, y: ArrayLike, half: ArrayLike) -> None:
    """Fit the view to zero and to a curve's precise part, which a few wild values would flatten."""
    y, half = np.asarray(y, float), np.asarray(half, float)
    if (known := np.isfinite(y + half)).any():
        precise = known & (half <= 4 * np.median(half[known]))
        plot.setYRange((y - half)[precise].min(initial=0), (y + half)[precise].max(initial=0), 0.1)


def zero_line(plot: Plot) -> None:
    """Draw y = 0, and keep it in view, so that noise is not stretched into a trend."""
    plot.addItem(pg.InfiniteLine(0, angle=0, pen=pg.mkPen(GREY)))


def error_bars(plot: Plot, x: ArrayLike, y: ArrayLike, half: ArrayLike) -> None:
    x, y, half = (np.asarray(values, float) for values in (x, y, half))
    if (known := np.isfinite(y + half)).any():
        pen = pg.mkPen(GREY, width=2)
        plot.addItem(pg.ErrorBarItem(x=x[known], y=y[known], height=2 * half[known], pen=pen))


def bars(plot: Plot, x: ArrayLike, height: ArrayLike, *, width: float = 0.6) -> None:
    heights = np.nan_to_num(np.asarray(height, float))
    plot.addItem(pg.BarGraphItem(x=x, height=heights, width=width, brush=BLUE, pen=BLUE))


def label(plot: Plot, x: float, y: float, text: str, *, colour: str) -> None:
    item = pg.TextItem(html=f'<span style="color:{colour}">{html.escape(text)}</span>')
    item.setAnchor((0.5, 0.5))
    item.setPos(x, y)
    plot.addItem(item, ignoreBounds=True)


def dots(plot: Plot, x: ArrayLike, y: ArrayLike, *, colour: str = GREY, size: int = 3) -> None:
    plot.addItem(
        pg.ScatterPlotItem(np.asarray(x), np.asarray(y), size=size, brush=colour, pen=None)
    )
