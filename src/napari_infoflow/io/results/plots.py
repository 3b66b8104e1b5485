"""The figures of a result."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from ...core.words import digits
from ...influence import Radius
from ...result import Extra, Result
from .canvas import BLUE, GREY, ORANGE, colour_bar, new_axes
from .maps import is_map
from .overlays import agent_overlay, flow_overlay, map_overlay, tracks_overlay
from .tables import as_dataset, labels_of

MODES = ("intrinsic", "shared", "synergistic", "unique", "redundant")
MAPPED = ("net", "radius", "onset", *MODES)
MOST_TICKS = 20


def figures(result: Result) -> dict[str, Any]:
    """A matplotlib Figure for each part of a result that can be drawn, by name.

    The names are "flow" or "tracks", "direct_influence", "te_vs_cutoff", "slope" and "leaders",
    and those of the extras, with the column added where one has several maps.
    """
    drawn = {}
    if result.field is not None:
        drawn["flow"] = flow_overlay(result, result.field)
    elif result.tracks is not None:
        drawn["tracks"] = tracks_overlay(result, result.tracks)
    if radius := result.radius:
        drawn["direct_influence"] = _direct_influence(radius)
        drawn["te_vs_cutoff"], drawn["slope"] = _te_vs_cutoff(radius), _slope(radius)
    if result.leaders is not None:
        drawn["leaders"] = agent_overlay(result, result.leaders, "net", "Leader score (bit)")
    for name, part in result.extras.items():
        for column, axes in _extra_plots(result, part):
            label = f"{name}_{column}" if column else name
            drawn[f"extra_{label}" if label in drawn else label] = axes
    return {name: axes.figure for name, axes in drawn.items()}


def _direct_influence(radius: Radius) -> Axes:
    profile = radius.profile
    axes = new_axes(f"Distance ({radius.unit})", "Direct influence of one neighbour")
    distance, error = profile["distance"], 2 * profile["error"]
    if error.notnull().any():  # a ring that holds hardly any pairs would set the scale
        profile = profile.assign(weight=profile["weight"].where(error < 20 * error.median()))
    axes.errorbar(distance, profile["weight"], error, fmt="o", color=BLUE, ms=3, lw=1)
    if radius.radius and len(levels := profile["step"].dropna("distance").values):
        ends = np.r_[distance[0], radius.radius, radius.radius, distance[-1]]
        axes.plot(ends, levels[[0, 0, -1, -1]], color="black", lw=1, label="Fitted step")
    return _marked(axes, radius)


def _te_vs_cutoff(radius: Radius) -> Axes:
    curve = radius.curve
    axes = new_axes(f"Cutoff ({radius.unit})", "Transfer entropy (bit)")
    chance = 2 * curve["baseline_spread"].where(curve["te"].notnull())
    axes.fill_between(curve["cutoff"], -chance, chance, color=BLUE, alpha=0.25, lw=0)
    axes.plot(curve["cutoff"], curve["te"], color=BLUE, label="Less its baseline")
    return _marked(axes, radius)


def _slope(radius: Radius) -> Axes:
    curve = radius.curve
    axes = new_axes(f"Cutoff ({radius.unit})", f"Slope (bit/{radius.unit})")
    slope, error = curve["slope"], 2 * curve["slope_error"]
    axes.fill_between(curve["cutoff"], slope - error, slope + error, color=BLUE, alpha=0.25, lw=0)
    axes.plot(curve["cutoff"], slope, color=BLUE)
    return _marked(axes, radius)


def _marked(axes: Axes, radius: Radius) -> Axes:
    """Add the resolution limit, and the radius with its interval."""
    axes.axhline(0, color=GREY, lw=0.6)
    if footprint := radius.curve.attrs.get("footprint"):
        axes.axvspan(0, footprint, color=GREY, alpha=0.2, lw=0, label="Resolution limit")
    if radius.radius and radius.interval:
        axes.axvspan(*radius.interval, color=ORANGE, alpha=0.15, lw=0)
        name = "Radius" if radius.verdict == "edge" else "Typical range"
        axes.axvline(radius.radius, color=ORANGE, label=name)
    axes.set_xlim(0, float(radius.curve["cutoff"][-1]))
    axes.ticklabel_format(axis="y", scilimits=(-3, 4))
    if axes.get_legend_handles_labels()[0]:
        corner: Any = "lower right" if axes.get_ylabel().startswith("Slope") else "upper right"
        axes.legend(loc=corner, fontsize="small", frameon=False)
    return axes


def _extra_plots(result: Result, part: Extra) -> Iterator[tuple[str, Axes]]:
    """Maps, curves or a matrix, going by the shape of `part`. A long table gives none."""
    if isinstance(part, pd.DataFrame):
        labels = labels_of(list(part), part)
        if {"y", "x"} <= set(part) and "t" not in part:
            for column in (name for name in MAPPED if name in part):
                yield column, agent_overlay(result, part, column, labels[column])
        elif {"setting", "value", "te"} <= set(part):
            for setting, rows in part.groupby("setting", sort=False):
                curve = rows.set_index(rows["value"].rename(setting))[["te", "error"]]
                yield str(setting), _curves(curve.to_xarray(), ["te"])
        elif part.index.name and part.index.is_unique and not {"y", "x"} & set(part):
            yield from _extra_plots(result, part.to_xarray().assign_attrs(part.attrs))
        return
    if isinstance(part, xr.DataArray):
        part = as_dataset(part)
    names = [str(name) for name, values in part.items() if values.dtype.kind == "f" and values.size]
    if not names:
        return
    first, label = part[names[0]], labels_of(names, part)[names[0]]
    if is_map(first):
        yield "", map_overlay(result, first, label)
    elif first.ndim == 2:
        yield "", _matrix(part, first, label)
    elif first.ndim == 1:
        yield "", _curves(part, [name for name in names if name in MODES] or names[:1])
        if "net" in names[1:]:
            yield "net", _curves(part, ["net"])


def _curves(part: xr.Dataset, names: list[str]) -> Axes:
    across = part[part[names[0]].dims[0]]
    labels = labels_of([across.name, *names], part)
    axes = new_axes(labels[across.name], labels[names[0]] if len(names) == 1 else "bit")
    counted = across.dtype.kind not in "iuf"
    places = np.arange(len(across)) if counted else across
    for name in names:
        error = part.get(f"{name}_error", part.get("error"))
        bars = None if error is None else 2 * error
        axes.errorbar(places, part[name], bars, fmt="o" if counted else ".-", label=name)
    if counted and len(across) <= MOST_TICKS:
        axes.set_xticks(places, across.values, parse_math=False)
    if len(names) > 1:
        axes.legend(fontsize="small", frameon=False)
    return axes


def _matrix(part: xr.Dataset, values: xr.DataArray, label: str) -> Axes:
    labels = labels_of(list(values.dims), part)
    axes = new_axes(*(labels[name] for name in values.dims[::-1]), picture=True)
    colour_bar(axes, axes.imshow(values, aspect="auto"), label)
    for axis, name in zip((axes.yaxis, axes.xaxis), values.dims, strict=True):
        ticks = np.arange(0, values.sizes[name], -(-values.sizes[name] // (MOST_TICKS // 2)))
        shown = [
            digits(v) if isinstance(v, float) else v for v in values[name][ticks].values.tolist()
        ]
        axis.set_ticks(ticks, shown, parse_math=False)
    return axes
