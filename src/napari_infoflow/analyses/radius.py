"""How far influence reaches: the radius, and the analyses that take a closer look at it."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from .. import influence
from ..core.data import Calibration
from ..core.plot import Colour, Marker, Matrix, Plot, Series, precise_range
from ..core.words import count, digits
from ..influence import AGENT_NOUNS, LAWS, Radius
from ..settings.base import SettingsModel, option
from .declaration import (
    LENGTH,
    POSITION,
    SPEED,
    AgentValues,
    Circles,
    Column,
    Declaration,
    Drawing,
    Measure,
    ScaleCircle,
)

MILLI = 1000  # slopes are a few millibits for each unit of length
CUTOFF, TE = Column("Neighbours within", LENGTH), Column("Transfer entropy", "bit")
DISTANCE, FOLLOWING = Column("Distance", LENGTH), Column("Following")
TOWARDS = Column("Push or pull", SPEED)
COLOURS: dict[str, Colour] = {"push": "pink", "pull": "green", "follow": "orange"}
TOGETHER = {"push": "spread together", "pull": "gather together", "follow": "together"}
OWN_RADIUS, WEIGHT = Column("Own radius", LENGTH), Column("Weight of one neighbour")
CLEAR_ERRORS = 3  # strict, since a map has dozens of places
SCANNED = {"stride": "Stride (frames)", "lag": "Lag (steps)", "history": "History (steps)"}


def resolution_limit(footprint: float | None) -> tuple[Marker, ...]:
    """The span of distances at which two windows or cells cannot be told apart, if any."""
    return (Marker(None, (0, footprint), "grey", "Resolution limit"),) if footprint else ()


def _shown(radius: Radius) -> pd.DataFrame:
    """The laws that have a reach: the radius first, and then from the farthest."""
    laws = radius.laws.dropna(subset="reach").sort_values("reach", ascending=False)
    return laws.sort_index(key=lambda names: names != radius.law, kind="stable")


def _law_name(law: Any) -> str:
    return TOGETHER[law.Index] if law.verdict == "together" else str(law.Index)


def _reach_markers(radius: Radius, *names: str) -> tuple[Marker, ...]:
    return resolution_limit(radius.resolution) + tuple(
        Marker(law.reach, (law.low, law.high), COLOURS[law.Index], _law_name(law).capitalize())
        for law in _shown(radius).itertuples()
        if law.Index in names
    )


def _force_plots(radius: Radius) -> dict[str, Plot]:
    """A push is often ten times a pull, which then needs a plot of its own."""
    profile, reach = radius.profile, radius.laws["reach"]
    if "towards" not in profile:
        return {}

    def plot(part: xr.Dataset, farthest: float) -> Plot:
        speeds = Series(part["distance"], part["towards"], 2 * part["towards_error"], "dotted line")
        return Plot(
            DISTANCE.heading(profile),
            TOWARDS.heading(profile),
            (speeds,),
            _reach_markers(radius, "push", "pull"),
            x_limits=(0, farthest),
            y_limits=precise_range(speeds),
            zero_line=True,
            caption="The speed that one neighbour at each distance adds in its own direction: "
            "below 0 it pushes, and above 0 it pulls. The band is a 95% interval.",
        )

    farthest = float(np.fmin(profile["distance"][-1], 3 * reach[["push", "pull"]].max()))
    plots = {"push_pull": plot(profile, farthest)}
    if reach["push"] < reach["pull"]:
        plots["pull"] = plot(
            profile.sel(distance=slice(radius.laws["high"]["push"], None)), farthest
        )
    return plots


def radius_plots(radius: Radius, pairs: xr.Dataset | None = None) -> dict[str, Plot]:
    """The plots behind the laws. `pairs` adds the average of single pairs' TE, in pink."""
    curve, profile, follow = radius.curve, radius.profile, radius.laws.loc["follow"]
    fitted: tuple[Series, ...] = ()
    if follow["verdict"] == "edge":
        first, last = profile["distance"].values[[0, -1]]
        corners = [first, follow["reach"], follow["reach"], last]
        levels = profile["step"].values[[0, 0, -1, -1]]
        fitted = (Series(corners, levels, style="dashed", colour="orange", name="Fitted step"),)
    axes: dict[str, Any] = {"x_limits": (0, float(curve["cutoff"][-1])), "zero_line": True}
    markers = _reach_markers(radius, *_shown(radius).index[:1])
    weights = Series(profile["distance"], profile["weight"], 2 * profile["error"], "dotted line")
    slope = Series(curve["cutoff"], MILLI * curve["slope"], 2 * MILLI * curve["slope_error"])

    def compared(name: str, scale: float) -> tuple[Series, ...]:
        if pairs is None:
            return ()
        return (Series(pairs["cutoff"], scale * pairs[name], colour="pink", name="Single pairs"),)

    return {
        "direct_influence": Plot(
            DISTANCE.heading(curve),
            FOLLOWING.label,
            (weights, *fitted),
            _reach_markers(radius, "follow"),
            y_limits=precise_range(weights),
            caption="The share of one neighbour's step or signal that a cell takes on, with all "
            "other neighbours allowed for. The band is a 95% interval.",
            **axes,
        ),
        **_force_plots(radius),
        "te_vs_cutoff": Plot(
            CUTOFF.heading(curve),
            TE.heading(curve),
            (*_above_chance(curve), *compared("te", 1)),
            markers,
            caption="How much a neighbour within each distance tells about a cell's "
            "next step. The band round 0 is chance. It stays above 0 past the radius, since far "
            "pairs dilute the near ones.",
            **axes,
        ),
        "slope": Plot(
            CUTOFF.heading(curve),
            f"Slope (millibit/{radius.unit})",
            (slope, *compared("slope", MILLI)),
            markers,
            y_limits=precise_range(slope, *compared("slope", MILLI)),
            caption="How the transfer entropy changes with distance, with its 95% interval. A "
            "clear dip just past the radius supports it, by another method.",
            **axes,
        ),
    }


def _reach_circles(radius: Radius) -> list[Drawing]:
    return [
        ScaleCircle(
            "radius" if law.Index == radius.law else f"{law.Index} reach",
            law.reach,
            _law_name(law),
            COLOURS[law.Index],
            below=law.Index == "push",
        )
        for law in _shown(radius).itertuples()
    ]


def _law_measures(law: str) -> dict[str, Measure]:
    noun, unit = ("following", "") if law == "follow" else (f"the {law}", SPEED)
    columns = {
        "reach": Column(f"Reach of {noun}", LENGTH),
        "strength": Column(f"Strength of {noun}", unit),
    }
    return {
        f"{law}_{name}": Measure(column, partial(_law_figure, law, name))
        for name, column in columns.items()
    }


def _law_figure(law: str, name: str, radius: Radius) -> float:
    return float(radius.laws.loc[law, name])


def laws_with_units(radius: Radius) -> pd.DataFrame:
    """The table of laws, for a file."""
    calibration = Calibration.of(radius.curve)
    units = [RADIUS.measures[f"{law}_strength"].column.unit_in(calibration) for law in LAWS]
    table = radius.laws.assign(strength_unit=[unit or "share" for unit in units])
    table.attrs = {"units": dict.fromkeys(("reach", "low", "high"), radius.unit)}
    return table


def _above_chance(curve: xr.Dataset) -> tuple[Series, Series]:
    chance = 2 * curve["baseline_spread"].where(curve["te"].notnull())
    return (
        Series(curve["cutoff"], 0 * chance, chance, colour="grey"),
        Series(curve["cutoff"], curve["te"]),
    )


RADIUS = Declaration(
    name="radius",
    title="Interaction radius",
    question="How far does influence reach?",
    function=influence.interaction_radius,
    columns={  # of its profile; its curve is that of TE_VS_CUTOFF
        "distance": DISTANCE,
        "weight": FOLLOWING,
        "error": Column("Standard error"),
        "step": Column("Fitted step"),
    },
    sentence=str,
    layers=_reach_circles,
    plots=radius_plots,
    measures={"radius": Measure(Column("Radius", LENGTH), lambda found: found.radius)}
    | {name: measure for law in LAWS for name, measure in _law_measures(law).items()},
)


class CutoffOptions(SettingsModel):
    cutoffs: list[float] | float | None = option(
        None, "Cutoffs", "Rising distances, in the data's unit. By default they suit the data."
    )


class CurveOptions(CutoffOptions):
    average: Literal["pooled", "pairs"] = option(
        "pooled", "Average", "Pool all pairs' samples, or average each pair's own TE."
    )
    target: int | float | str | None = option(
        None, "Target", "The id of one agent, to count only the influence on it."
    )


def _curve_sentence(curve: xr.Dataset) -> str:
    if curve["te"].isnull().all():
        return "No pair has enough frames for this."
    peak = curve.isel(curve["te"].argmax(...))
    return (
        f"Transfer entropy is highest within {digits(float(peak['cutoff']))} "
        f"{curve.attrs['unit']}, at {float(peak['te']):.3g} bit."
    )


def _curve_plots(curve: xr.Dataset) -> dict[str, Plot]:
    limit = resolution_limit(curve.attrs.get("footprint"))
    labels = CUTOFF.heading(curve), TE.heading(curve)
    return {"": Plot(*labels, _above_chance(curve), limit, caption="The band round 0 is chance.")}


TE_VS_CUTOFF = Declaration(
    name="te_vs_cutoff",
    title="Average of single pairs",
    question="Each pair's own TE, averaged. It takes few cells and many frames.",
    function=influence.te_vs_cutoff,
    options=CurveOptions,
    preset={"average": "pairs"},
    columns={
        "cutoff": CUTOFF,
        "te": TE,
        "te_raw": Column("TE with its baseline", "bit"),
        "baseline": Column("Baseline", "bit"),
        "baseline_spread": Column("Spread of the baseline", "bit"),
        "slope": Column("Slope", f"bit/{LENGTH}"),
        "slope_error": Column("Standard error of the slope", f"bit/{LENGTH}"),
        "samples": Column("Samples"),
    },
    sentence=_curve_sentence,
    plots=_curve_plots,
)


def _own_radii_sentence(table: pd.DataFrame) -> str:
    radii, noun = table["radius"].dropna(), AGENT_NOUNS[table.attrs["kind"]]
    if radii.empty:
        return f"No single {noun} has a radius that this data can tell. More frames would help."
    return (
        f"A radius was found for {len(radii):,} of {count(len(table), noun)}, with a median "
        f"of {digits(radii.median())} {table.attrs['unit']}."
    )


def _own_radii_layers(table: pd.DataFrame) -> list[Drawing]:
    if table["radius"].isna().all():
        return []
    kind = AgentValues if table.attrs["kind"] == "regions" else Circles
    limits = 0, float(table["radius"].max())
    return [kind("own radii", table, "radius", OWN_RADIUS.heading(table), limits)]


def _own_radii_plots(table: pd.DataFrame) -> dict[str, Plot]:
    if (radii := table["radius"].dropna()).empty:
        return {}
    numbers, edges = np.histogram(radii, 20, (0, 1.1 * radii.max()))
    bars = Series((edges[1:] + edges[:-1]) / 2, numbers, style="bars")
    nouns = f"{AGENT_NOUNS[table.attrs['kind']].capitalize()}s"
    return {"": Plot(OWN_RADIUS.heading(table), nouns, (bars,))}


AGENT_RADII = Declaration(
    name="agent_radii",
    title="Each cell's own radius",
    question="How far each cell listens. It takes some hundreds of frames.",
    function=influence.agent_radii,
    columns={
        **POSITION,
        "radius": OWN_RADIUS,
        "low": Column("Start of the 95% interval", LENGTH),
        "high": Column("End of the 95% interval", LENGTH),
        "verdict": Column("Verdict"),
    },
    sentence=_own_radii_sentence,
    layers=_own_radii_layers,
    plots=_own_radii_plots,
)


def _weight_label(found: Any) -> str:
    return (
        FOLLOWING.label if found.attrs.get("law", "follow") == "follow" else TOWARDS.heading(found)
    )


def _direction_plots(table: pd.DataFrame) -> dict[str, Plot]:
    bars = Series(list(table.index), table["weight"], 2 * table["error"], "bars")
    caption = "The error bars are 95% intervals."
    label = _weight_label(table)
    return {"": Plot("The neighbour is", label, (bars,), zero_line=True, caption=caption)}


BY_DIRECTION = Declaration(
    name="influence_by_direction",
    title="Influence by direction",
    question="Does a cell listen more to those ahead, beside or behind it?",
    function=influence.influence_by_direction,
    takes_radius=True,
    columns={"direction": Column("Direction"), "weight": WEIGHT, "error": Column("Standard error")},
    plots=_direction_plots,
)


def _map_plots(weights: xr.Dataset) -> dict[str, Plot]:
    top = float(abs(weights["weight"]).fillna(0).max()) or 1.0
    label = _weight_label(weights)
    cells = Matrix(
        weights["ahead"], weights["beside"], weights["weight"].T, label, True, (-top, top)
    )
    axes = (INFLUENCE_MAP.columns[name].heading(weights) for name in ("ahead", "beside"))
    caption = "The cell is in the middle, and moves to the right. Its two sides are pooled."
    return {"": Plot(next(axes), next(axes), matrix=cells, caption=caption)}


def _map_sentence(weights: xr.Dataset) -> str:
    clear = weights["weight"].where(abs(weights["weight"]) > CLEAR_ERRORS * weights["error"])
    if clear.isnull().all():
        return "No place round a cell stands out from noise."
    return "Each place has the colour of what one neighbour there does to the cell in the middle."


INFLUENCE_MAP: Declaration = Declaration(
    name="influence_map",
    title="Map round a cell",
    question="Where do a cell's neighbours matter: ahead, beside or behind it?",
    function=influence.influence_map,
    takes_radius=True,
    columns={
        "ahead": Column("Ahead", LENGTH),
        "beside": Column("Beside", LENGTH),
        "weight": WEIGHT,
        "error": Column("Standard error"),
    },
    sentence=_map_sentence,
    plots=_map_plots,
)


class ScanOptions(SettingsModel):
    strides: tuple[int, ...] = option(
        (1, 2, 3, 4, 6, 8), "Strides", "The strides to try.", min_length=1
    )
    lags: tuple[int, ...] = option(
        (1, 2, 3, 4, 5, 6, 8, 10, 14), "Lags", "The lags to try.", min_length=1
    )
    histories: tuple[int, ...] = option(
        (1, 2, 3), "Histories", "The histories to try.", min_length=1
    )


def _scan_plots(scan: pd.DataFrame) -> dict[str, Plot]:
    return {
        str(setting): Plot(
            SCANNED[str(setting)],
            TE.heading(scan),
            (Series(trials["value"], trials["te"], 2 * trials["error"], "dotted line"),),
            (Marker(scan.attrs[setting], name="Suggested"),),
            zero_line=True,
            caption=f"TE between near neighbours at each {setting}, with its 95% interval.",
        )
        for setting, trials in scan.groupby("setting", sort=False)
    }


TIME_STEP_SCAN = Declaration(
    name="scan_time_steps",
    title="Scan time steps",
    question="Which stride, lag and history suit this data?",
    function=influence.scan_time_steps,
    options=ScanOptions,
    topic="time steps",
    columns={
        "setting": Column("Setting"),
        "value": Column("Value of the setting"),
        "te": TE,
        "error": Column("Standard error"),
    },
    plots=_scan_plots,
)
