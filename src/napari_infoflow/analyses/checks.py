"""Findings that take more than one input, so no setting replays them: alignment, and one pair.

Each carries all that its plots need, so that an export draws what the page has shown.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.data import Calibration
from ..core.plot import Colour, Marker, Matrix, Plot, Series
from .declaration import Declaration

SCORE = "Alignment score"
PART_COLOURS: tuple[Colour, ...] = ("blue", "orange", "green")  # as the partners' rings
MOST_DOTS = 60
SEARCH_KEY = (
    "The plot starts in the middle, with the pair alone. To the left, taking a neighbour into "
    "account lowers the influence: it relays it. To the right, that raises it. Grey dots are "
    "chance, and a dashed line did not beat it."
)


def check_of(data: Any) -> Declaration | None:
    """The declaration of an alignment score, or of a `pair_table`."""
    if isinstance(data, xr.DataArray) and data.name == "alignment" and "coverage" in data.coords:
        needs: Any = {"t": "radius", "radius": "R0", "window_ratio": "gamma0"}
        return (
            ALIGNMENT
            if needs.get(next(iter(data.dims), "")) in data.attrs and data.count()
            else None
        )
    is_pair = isinstance(data, pd.DataFrame) and "searches" in data.attrs
    return PAIR if is_pair and {"label", "bits"} <= set(data) else None


def _alignment_sentence(score: xr.DataArray) -> str:
    unit = Calibration.of(score).unit
    if "t" in score.dims:
        return (
            f"The alignment score is {float(score.mean()):.2f}, over the "
            f"{float(score['coverage'].mean()):.0%} of arrows with a moving cell within "
            f"{score.attrs['radius']:.3g} {unit}."
        )
    if "radius" in score.dims:
        return (
            f"The upright line is at {score.attrs['R0']:.3g} {unit}, the radius of a circle that "
            "holds one cell. A fall beyond it means that the arrows follow single cells."
        )
    at_one_cell = score.sel(radius_ratio=1, method="nearest")
    best = at_one_cell.isel(window_ratio=int(at_one_cell.fillna(-1).values.argmax()))
    return (
        f"Cells are {score.attrs['gamma0']:.3g} {unit} apart. Within the radius that holds one "
        f"cell, a window of {int(best['window'])} px scores highest ({float(best):.2f})."
    )


def _alignment_plot(score: xr.DataArray) -> Plot:
    if "t" in score.dims:
        return _score_plot(score["t"], "Frame", score)
    if "radius" in score.dims:
        label = f"Cells counted within ({Calibration.of(score).unit})"
        return _score_plot(score["radius"], label, score, Marker(score.attrs["R0"]))
    ratios, windows = score["window_ratio"].values, score["window"].values
    scores = Matrix(
        [f"{ratio:g}\n{window}" for ratio, window in zip(ratios, windows, strict=True)],
        [f"{ratio:g}" for ratio in score["radius_ratio"].values],
        score.T,
        SCORE,
        limits=(min(float(score.min()), 0.9), 1.0),
    )
    return Plot("Window, in cell spacings and in px", "Distance, in cell radii", matrix=scores)


def _score_plot(x: xr.DataArray, x_label: str, score: xr.DataArray, *markers: Marker) -> Plot:
    series = (
        Series(x, score["coverage"], style="dashed", colour="grey", name="share of arrows"),
        Series(x, score, style="dotted line" if len(score) < 30 else "line", name="score"),
    )
    return Plot(x_label, SCORE, series, markers, y_limits=(min(0, float(score.min())), 1))


def pair_table(parts: Any, modes: Any) -> pd.DataFrame:
    """The bars of a `PairDecomposition`, with its searches and any `PairModes` in its attrs."""
    table = parts.bars
    own = modes.bars if getattr(modes, "significant", False) else table[:0]
    table.attrs = {
        "sentence": str(parts),
        "significant": bool(parts.significant),
        "pairwise": float(parts.pairwise),
        "modes": dict(zip(own["label"], map(float, own["bits"]), strict=True)),
        "searches": [
            list(map(_trial, path)) for path in (parts.redundant_path, parts.synergistic_path)
        ],
    }
    return table


def _trial(one: Any) -> list[Any]:
    return [str(one.added), float(one.te), bool(one.accepted), one.surrogates[:MOST_DOTS].tolist()]


def _pair_plots(table: pd.DataFrame) -> dict[str, Plot]:
    """Chance gets no plot."""
    plots, found = {}, table.attrs
    if found["significant"]:
        plots[""] = _bars(dict(zip(table["label"], table["bits"], strict=True)), "other neighbours")
        if any(found["searches"]):
            plots["search"] = _search_plot(found["pairwise"], *found["searches"])
    return plots | ({"modes": _bars(found["modes"], "target's own past")} if found["modes"] else {})


def _bars(bits: Mapping[str, float], beside: str) -> Plot:
    bars = Series(list(bits), list(bits.values()), style="bars")
    return Plot("", "Influence (bit)", (bars,), caption=f"Its parts, with the {beside}.")


def _search_plot(pairwise: float, left: list[Any], right: list[Any]) -> Plot:
    """TE as partners are allowed for one by one. One that chance could give ends the search."""
    middle, series = len(left), []
    for path, side, colour in zip((left, right), (-1, 1), PART_COLOURS[1:], strict=True):
        x, te = middle, pairwise
        for _, given, accepted, chance in path:
            across = x + side + np.linspace(-0.15, 0.15, len(chance))
            style: Any = "line" if accepted else "dashed"
            series.append(Series(across, chance, style="dots", colour="grey"))
            series.append(Series([x, x + side], [te, given], None, style, colour))
            x, te = x + side, given
            series.append(Series([x], [te], style="dots", colour=colour))
    names = [name for name, *_ in (*left[::-1], ["none"], *right)]
    return Plot(
        "relays  ←  neighbour  →  helps",
        "Influence (bit)",
        tuple(series),
        x_limits=(-0.5, len(names) - 0.5),
        x_names=tuple(names),
        zero_line=True,
        caption=SEARCH_KEY,
    )


ALIGNMENT = Declaration(
    name="alignment",
    title="Alignment",
    question="Do the arrows point the way that tracked cells move?",
    function=lambda score: score,
    sentence=_alignment_sentence,
    plots=lambda score: {"": _alignment_plot(score)},
)
PAIR = Declaration(
    name="pair",
    title="One pair",
    question="Is one pair's influence direct or relayed?",
    function=pair_table,
    plots=_pair_plots,
)
