"""One plot as a picture, with the numbers behind it."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...core.plot import Plot
from .canvas import figure_of, write_plot
from .tables import write_table


def write_plot_with_numbers(plot: Plot, path: Path) -> Path:
    """Write the picture, and a table with ".csv" added to its name, whose path is returned."""
    write_plot(figure_of(plot), path)
    write_table(numbers_of(plot), table := path.with_name(f"{path.name}.csv"), {})
    return table


def numbers_of(plot: Plot) -> pd.DataFrame:
    """A row for each point, marker and coloured cell. The columns are named after the axes."""
    across, up, parts = plot.x_label or "x", plot.y_label or "y", []
    if (cells := plot.matrix) is not None:
        x, y = np.meshgrid(np.asarray(cells.x), np.asarray(cells.y))
        parts.append({across: x.ravel(), up: y.ravel(), cells.label: np.ravel(cells.values)})
    for number, series in enumerate(plot.series, 1):
        margin = {} if series.margin is None else {"Margin": np.asarray(series.margin)}
        points = {across: np.asarray(series.x), up: np.asarray(series.y)}
        parts.append({"Series": series.name or f"Series {number}"} | points | margin)
    for marker in plot.markers:
        places = zip(("", ", from", ", to"), (marker.at, *(marker.span or ())), strict=False)
        parts += [
            {"Series": f"{marker.name or 'Marker'}{end}", across: [place]}
            for end, place in places
            if place is not None
        ]
    return pd.concat(map(pd.DataFrame, parts or [{}]), ignore_index=True)
