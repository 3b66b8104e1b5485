"""What kind of influence it is: both splits as maps, and the modes against distance and lag."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr
from pydantic import create_model

from .. import influence
from ..core.plot import Colour, Plot, Series, colour_limits, round_size
from ..influence import MODE_WORDS, PART_WORDS
from ..settings.base import SettingsModel, option
from ..settings.modes import DecompositionSettings
from .declaration import POSITION, AgentValues, Column, Declaration, Drawing
from .radius import CUTOFF, TE, CutoffOptions, resolution_limit

MODE_COLOURS: tuple[Colour, ...] = ("blue", "grey", "pink")
LAG = Column("Lag (steps)")


def _in_bits(split: Mapping[str, Any]) -> dict[str, Column]:
    return {part: Column(words.label, "bit") for part, words in split.items()}


MODES = _in_bits(MODE_WORDS) | {"tdmi": Column("Time-delayed mutual information", "bit"), "te": TE}
TESTED = {
    "noise": Column("Spread by chance"),
    "q": Column("False discovery rate"),
    "significant": Column("Above chance"),
}
POOLED = MODES | {"noise": Column("Spread by chance", "bit"), "samples": Column("Samples")}


def _split_layers(split: Mapping[str, Any], table: pd.DataFrame) -> list[Drawing]:
    """The parts share one colour scale, so that they can be compared by eye."""
    top = colour_limits(table[list(split)].max(axis=1))[1]
    limits = 0.0, round_size(1.6 * top)  # never less, or a map of equal values would saturate
    return [
        AgentValues(column.label.lower(), table, part, column.heading(table), limits, "glowing")
        for part, column in _in_bits(split).items()
    ]


MODE_MAP = Declaration(
    name="mode_map",
    title="Intrinsic, shared and synergistic influence",
    question="What does a neighbour tell alone, and what only with the cell's own state?",
    function=influence.mode_map,
    takes_radius=True,
    topic="modes",
    columns=POSITION | MODES | TESTED,
    layers=partial(_split_layers, MODE_WORDS),
)

_order: Any = DecompositionSettings.model_fields["order"]

DECOMPOSITION_MAP = Declaration(
    name="decomposition_map",
    title="Unique, redundant and synergistic influence",
    question="How much of a neighbour's influence do other neighbours carry too, or complete?",
    function=influence.decomposition_map,
    takes_radius=True,
    options=create_model("OrderOptions", __base__=SettingsModel, order=(_order.annotation, _order)),
    topic="modes",
    columns=POSITION | _in_bits(PART_WORDS) | TESTED,
    layers=partial(_split_layers, PART_WORDS),
)


def kinds_in_short(modes: pd.DataFrame | None, parts: pd.DataFrame | None) -> str:
    """One sentence on a `mode_map` and a `decomposition_map`, either of which may be missing."""
    if modes is None and parts is None:
        return ""
    clauses, attrs = [], next(table.attrs for table in (modes, parts) if table is not None)
    noun = influence.AGENT_NOUNS[attrs["kind"]]
    if shares := _shares(modes, MODE_WORDS):
        clauses.append(
            f"of what a neighbour tells about a {noun}'s next step, {shares[0]:.0%} comes from "
            f"that neighbour alone, {shares[1]:.0%} is history that the two share, and "
            f"{shares[2]:.0%} shows only together with the {noun}'s own state"
        )
    if shares := _shares(parts, PART_WORDS):
        part = f"at least {shares[1]:.0%}" if round(shares[1], 2) else "none"
        clauses.append(f"{part} of one neighbour's influence was found in other neighbours too")
    text = "; ".join(clauses) or (
        f"no {noun} is influenced more than by chance, so these data cannot tell the kinds apart"
    )
    return f"{text[0].upper()}{text[1:]}."


def _shares(table: pd.DataFrame | None, split: Mapping[str, Any]) -> list[float]:
    """Of the mean over agents. There are none where nothing is above chance."""
    if table is None or not (means := table[list(split)].mean().clip(lower=0)).sum():
        return []
    return list(means / means.sum())


def _mode_plots(curve: xr.Dataset) -> dict[str, Plot]:
    by_lag = "lag" in curve.dims
    along, column = ("lag", LAG) if by_lag else ("cutoff", CUTOFF)
    style: Any = "dotted line" if by_lag else "line"
    series = tuple(
        Series(curve[along], curve[mode], None, style, colour, words.label)
        for colour, (mode, words) in zip(MODE_COLOURS, MODE_WORDS.items(), strict=True)
    )
    limit = () if by_lag else resolution_limit(curve.attrs.get("footprint"))
    return {"": Plot(column.heading(curve), "Information (bit)", series, limit, zero_line=True)}


MODES_VS_CUTOFF = Declaration(
    name="modes_vs_cutoff",
    title="Modes against cutoff",
    question="The modes of all pairs within each distance.",
    function=influence.modes_vs_cutoff,
    options=CutoffOptions,
    topic="modes",
    columns={"cutoff": CUTOFF} | POOLED,
    plots=_mode_plots,
)


class LagOptions(SettingsModel):
    lags: tuple[int, ...] = option(tuple(range(1, 9)), "Lags", "The lags, in steps.", min_length=1)
    pair: tuple[int | float | str, int | float | str] | None = option(
        None, "Pair", "The ids of one source and one target. By default all neighbours."
    )


MODES_VS_LAG = Declaration(
    name="modes_vs_lag",
    title="Modes against lag",
    question="The modes of all neighbours, as the response is read later and later.",
    function=influence.modes_vs_lag,
    takes_radius=True,
    options=LagOptions,
    topic="modes",
    columns={"lag": LAG} | POOLED,
    plots=_mode_plots,
)
