"""Every movie as a point, by condition."""

import textwrap
from typing import Any

import numpy as np

from ..io.results.canvas import BLUE, GREY, new_axes
from .comparison import MEASURES, Comparison, units_of


def comparison_figures(comparison: Comparison) -> dict[str, Any]:
    """A Figure for each measure that any movie has."""
    known = [measure for measure in MEASURES if comparison.movies[measure].notna().any()]
    return {measure: _by_condition(comparison, measure) for measure in known}


def _by_condition(comparison: Comparison, measure: str) -> Any:
    """Bars are means, lines join a replicate's means, and open points are gradual fades."""
    movies, conditions = comparison.movies.dropna(subset=measure), comparison.verdicts.index
    unit = units_of(movies)[measure]
    axes = new_axes("", measure.capitalize() + (f" ({unit})" if unit else ""))
    movies = movies.assign(place=conditions.get_indexer(movies["condition"]))
    for _, rows in movies.groupby("replicate"):
        axes.plot(rows.groupby("place")[measure].mean(), color=GREY, lw=0.6, alpha=0.6)
    for place, rows in movies.groupby("place"):
        across = place + np.linspace(-0.2, 0.2, len(rows) + 2)[1:-1]
        if measure == "radius":
            axes.vlines(across, rows["low"], rows["high"], color=BLUE, lw=0.7)
        faces = np.where((rows["verdict"] == "gradual") & (measure == "radius"), "white", BLUE)
        axes.scatter(across, rows[measure], 24, faces, edgecolors=BLUE, zorder=3)
        units = rows["replicate"].astype(object).fillna(rows["folder"])
        axes.hlines(rows.groupby(units)[measure].mean().mean(), place - 0.28, place + 0.28, "black")
    width = max(4, 44 // len(conditions))
    names = [textwrap.fill(str(name), width, max_lines=2, placeholder="…") for name in conditions]
    axes.set_xticks(range(len(conditions)), names, parse_math=False)
    axes.set(xlim=(-0.6, len(conditions) - 0.4), ylim=(0, 1.08 * axes.get_ylim()[1]))
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))
    return axes.figure
