"""The interaction radius: how far a cell's direct influence reaches."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import xarray as xr

from ...core.errors import InputError
from ...core.words import digits
from ...settings.influence import AgentOptions, with_agent_options
from ..agents.measuring import diameter, neighbour_distance
from ..agents.prepared import Agents, as_agents
from .curve import convexity_radius, cutoff_curve, default_cutoffs, slope_minima
from .profile import Finding, RingProfile, Verdict, precedes, ring_edges
from .regression import regress, ring_grams

_MOST_NEIGHBOURS = 1200
_FEWEST_LABELS = 10  # fewer drawn regions have too few distances between them
_FADE_REACH = 1.5  # typical ranges: much of a fade lies beyond the first
_STAND_IN_NEIGHBOURS = 14  # about two shells of cells, for scores where there is no radius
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
        Over distance: one neighbour's direct ``weight``, its ``error``, and the fit, ``step``.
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


@with_agent_options
def interaction_radius(data: Any, **options: Unpack[AgentOptions]) -> Radius:
    """Coefficients how far influence reaches, from tracks or a vector field.

    Each agent's next signal is regressed on its own present and on its neighbours' signal in rings
    of distance, all at once, so that far cells get no credit for resembling near ones. The radius
    is where the rings' weights drop.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    **options

    Returns
    -------
    Radius
        The ``verdict``, the ``radius`` and its ``interval``. ``str()`` gives them as a sentence.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> found = nif.interaction_radius(nif.simulate(radius=56))
    >>> found.verdict, 53 < found.radius < 59
    ('edge', True)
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
        _radius_sentence(finding, agents, profile.reach),
        curve,
        _as_dataset(profile, found).assign_attrs(agents.attrs),
    )


def judge(agents: Agents, profile: RingProfile) -> Finding:
    if agents.rows.kind == "labels" and len(agents.rows.ids) < _FEWEST_LABELS:
        return Finding("unresolved", np.nan, obstacle="distances")
    return profile.finding(agents.settings.seed, partial(precedes, agents))


def fitted_profile(agents: Agents) -> RingProfile:
    """The profile out to about twice the radius. Large data is scouted on a sample first."""
    reach = agents.reach()
    every = int(agents.targets.sum()) // _SCOUTED_ROWS
    if every > 1:
        scouts = agents.targets & (np.cumsum(agents.targets) % every == 0)
        reach = _adapt(agents, reach, np.where(scouts, 0, -1)).reach
    return _adapt(agents, reach, None)


def _adapt(agents: Agents, reach: float, groups: np.ndarray | None) -> RingProfile:
    def measure(reach: float) -> RingProfile:
        edges = ring_edges(agents.footprint, reach)
        return RingProfile.of(ring_grams(agents, edges, groups), 0, edges, agents.footprint)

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


def _as_dataset(profile: RingProfile, found: bool) -> xr.Dataset:
    cuts = np.linspace(profile.footprint, profile.reach, 21 if not profile.footprint else 15)
    distance = (cuts[1:] + cuts[:-1]) / 2
    weight, error, fitted = np.full((3, len(distance)), np.nan)
    if len(profile.grams) > 1:
        fit = regress(profile.direct, profile.bands(cuts[1:-1]))
        weight, error = np.where(fit.error > 0, [fit.value, fit.error], np.nan)
    if found:
        fitted = np.where(distance <= profile.radius, *profile.levels.value)
    columns = {"weight": weight, "error": error, "step": fitted}
    return xr.Dataset({k: ("distance", v) for k, v in columns.items()}, {"distance": distance})


def neighbourhood(agents: Agents, radius: float | Radius | None) -> tuple[float, str]:
    """The distance within which agents are neighbours, and why it is a stand-in, if it is one."""
    verdict = ""
    if radius is None or isinstance(radius, Radius):
        if agents.rows.kind == "labels":  # drawn regions are compared at any distance
            return diameter(agents.rows), ""
        found = radius or judge(agents, fitted_profile(agents))
        radius, verdict = found.radius, found.verdict
        if radius and verdict == "gradual":
            radius *= _FADE_REACH
    if radius is None:
        cause = "no influence was found" if verdict == "none" else "the radius is unresolved"
        return max(
            neighbour_distance(agents.rows, _STAND_IN_NEIGHBOURS), 1.5 * agents.footprint
        ), cause
    if not 0 < radius < np.inf:
        raise InputError(f"The radius must be a positive distance, not {radius}.")
    if radius <= agents.footprint:
        raise InputError(
            f"The radius ({radius:g}) must be larger than the resolution limit of "
            f"{agents.footprint:.3g} {agents.rows.calibration.unit}."
        )
    return float(radius), ""


def _radius_sentence(finding: Finding, agents: Agents, reach: float) -> str:
    unit, what = agents.rows.calibration.unit, agents.wording
    limit = f"the resolution limit of {digits(agents.footprint)} {unit}"
    if finding.radius is not None and finding.interval is not None:
        low, high = map(digits, finding.interval)
        size = f"{digits(finding.radius)} {unit} (95% interval {low} to {high} {unit}; {what})"
        if finding.verdict == "edge":
            return f"Influence reaches {size}, and drops sharply there."
        return (
            f"Influence fades over a typical range of {size}, and no sharp edge was found. "
            "A flow that carries the cells along together can look the same."
        )
    if finding.verdict == "none":
        beyond = f" beyond {limit}" if agents.footprint else ""
        shared = " What the whole field does together is not counted." * agents.drift_removed
        return f"No influence above chance was found{beyond} ({what}).{shared}"
    gap = np.gcd.reduce(np.diff(agents.rows.frame[agents.rows.starts[:-1]]), initial=0)
    if gap > 1 and agents.settings.stride % gap:
        return f"The frames of this data are {gap} apart. Set the stride to {gap} to analyse it."
    cause = {
        "samples": "there are too few samples, or the signal hardly changes. "
        "More frames or more cells would help",
        "distances": "so few cells or regions have too few distances between them. "
        "The TE matrix shows who influences whom",
        "far": f"it is still there at {digits(reach)} {unit}, as far as was searched. "
        "A larger field of view would help, or drift removal if all cells move together",
        "near": f"direct influence ends at or inside {limit}. "
        "A smaller window, or tracks, would help",
    }[finding.obstacle or "samples"]
    return f"This data cannot tell how far influence reaches ({what}): {cause}."
