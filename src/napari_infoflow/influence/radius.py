"""The interaction radius: how far a cell's direct influence reaches."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ..core.errors import InputError
from .agents import Agents, as_agents
from .curve import cutoff_curve, default_cutoffs
from .gram import ring_grams
from .precedence import precedes
from .reach import diameter, neighbour_distance
from .regression import regress
from .sentences import radius_sentence
from .slope import convexity_radius, slope_minima
from .step import Finding, Profile, Verdict, ring_edges

_MOST_NEIGHBOURS = 1200
_FEWEST_LABELS = 10
_MOST_PASSES = 5
_SCOUTED_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class Radius:
    """How far influence reaches. ``str()`` says it in a sentence.

    Attributes
    ----------
    verdict : {"edge", "gradual", "none", "unresolved"}
        Direct influence drops sharply, fades, is not above chance, or the data cannot tell.
    radius, interval
        Where it drops, with a 95% interval; None unless the verdict is "edge" or "gradual".
    radii, convexity_radius
        Second opinions from the slope of `curve`: its clear minima, and its most convex point.
    p_value : float
        Of the test for any influence.
    curve : Dataset
        As from `te_vs_cutoff`. Its attrs hold the unit, the lag and the resolution limit.
    profile : Dataset
        Over distance: one neighbour's direct ``weight``, its ``error``, and the fitted ``step``.
    """

    verdict: Verdict
    radius: float | None
    interval: tuple[float, float] | None
    radii: tuple[float, ...]
    convexity_radius: float | None
    p_value: float
    sentence: str
    curve: xr.Dataset
    profile: xr.Dataset

    @property
    def unit(self) -> str:
        return str(self.curve.attrs["unit"])

    def __str__(self) -> str:
        return self.sentence

    def __repr__(self) -> str:
        return f"<Radius: {self.sentence}>"


def interaction_radius(data: Any, **options: Any) -> Radius:
    """Estimate how far influence reaches, from tracks or a vector field.

    Each agent's next signal is regressed on its own present and on its neighbours' signal in rings
    of distance, all at once, so that far cells get no credit for resembling near ones. The radius
    is where the rings' weights drop. `options` are those of `as_agents`.
    """
    agents = as_agents(data, **options)
    profile = fitted_profile(agents)
    finding = judge(agents, profile)
    curve = cutoff_curve(agents, default_cutoffs(agents, profile.reach))
    found = finding.radius is not None
    return Radius(
        finding.verdict,
        finding.radius,
        finding.interval,
        slope_minima(curve) if found else (),
        convexity_radius(curve) if found else None,
        finding.p_value,
        radius_sentence(finding, agents, profile.reach),
        curve,
        _as_dataset(profile, found).assign_attrs(agents.attrs),
    )


def judge(agents: Agents, profile: Profile) -> Finding:
    if agents.rows.kind == "labels" and len(agents.rows.ids) < _FEWEST_LABELS:
        return Finding("unresolved", np.nan, obstacle="distances")
    return profile.finding(agents.settings.seed, partial(precedes, agents))


def fitted_profile(agents: Agents) -> Profile:
    """The profile out to about twice the radius. Large data is scouted on a sample first."""
    reach = agents.reach()
    every = int(agents.targets.sum()) // _SCOUTED_ROWS
    if every > 1:
        scouts = agents.targets & (np.cumsum(agents.targets) % every == 0)
        reach = _adapt(agents, reach, np.where(scouts, 0, -1)).reach
    return _adapt(agents, reach, None)


def _adapt(agents: Agents, reach: float, groups: np.ndarray | None) -> Profile:
    def measure(reach: float) -> Profile:
        edges = ring_edges(agents.footprint, reach)
        return Profile.of(ring_grams(agents, edges, groups), 0, edges, agents.footprint)

    profile = measure(reach)
    for _ in range(_MOST_PASSES):
        if not profile.has_influence:
            break
        if profile.lingers or 1.5 * profile.radius > profile.reach:
            reach = min(1.6 * profile.reach, agents.reach(_MOST_NEIGHBOURS))
            if reach < 1.1 * profile.reach:
                break
        elif 3.2 * profile.radius < profile.reach and not agents.footprint:
            reach = 2.3 * profile.radius
        else:
            break
        if not (other := measure(reach)).has_influence:
            break
        profile = other
    return profile


def _as_dataset(profile: Profile, found: bool) -> xr.Dataset:
    cuts = np.linspace(profile.footprint, profile.reach, 21 if not profile.footprint else 15)
    distance = (cuts[1:] + cuts[:-1]) / 2
    weight, error, step = np.full((3, len(distance)), np.nan)
    if len(profile.grams) > 1:
        fit = regress(profile.direct, profile.bands(cuts[1:-1]))
        weight, error = np.where(fit.error > 0, [fit.value, fit.error], np.nan)
    if found:
        step = np.where(distance <= profile.radius, *profile.levels.value)
    columns = {"weight": weight, "error": error, "step": step}
    return xr.Dataset({k: ("distance", v) for k, v in columns.items()}, {"distance": distance})


def neighbourhood(agents: Agents, radius: float | Radius | None) -> tuple[float, str]:
    """The distance within which agents are neighbours, and why it is a stand-in, if it is one."""
    verdict = ""
    if radius is None or isinstance(radius, Radius):
        if agents.rows.kind == "labels":  # drawn regions are compared at any distance
            return diameter(agents.rows), ""
        found = radius or judge(agents, fitted_profile(agents))
        radius, verdict = found.radius, found.verdict
        if radius and verdict == "gradual":  # much of a fade lies beyond its typical range
            radius *= 1.5
    if radius is None:
        cause = "no influence was found" if verdict == "none" else "the radius is unresolved"
        return max(neighbour_distance(agents.rows, 14), 1.5 * agents.footprint), cause
    if not 0 < radius < np.inf:
        raise InputError(f"The radius must be a positive distance, not {radius}.")
    if radius <= agents.footprint:
        raise InputError(
            f"The radius ({radius:g}) must be larger than the resolution limit of "
            f"{agents.footprint:.3g} {agents.rows.calibration.unit}."
        )
    return float(radius), ""
