"""The interaction radius: how far a cell's direct influence reaches, and by which laws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from ...core.errors import InputError
from ...core.words import count, digits
from ...flow.field import WINDOWS
from ...settings.influence import AgentOptions, with_agent_options
from ..agents.choosing import as_agents
from ..agents.prepared import Agents
from ..agents.scales import diameter, neighbour_distance, shortest_stride
from .curve import convexity_radius, cutoff_curve, default_cutoffs, slope_minima
from .laws import CAUSED, Finding, Survey, Verdict, headline, surveyed

OBSTACLES = {"none": "no influence was found", "unresolved": "the radius is unresolved"}
SMALLER_WINDOW = ", and so may a smaller window"
_FADE_REACH = 1.5  # typical ranges: much of a fade lies beyond the first
_STAND_IN_NEIGHBOURS = 14  # about two shells of cells, for scores where there is no reach
_POOLED_ALIKE = ("kind", "unit", "time_unit", "signal", "target_signal", "lag", "stride")
_INTERVALS_ALIKE = 0.05  # as for time stamps; beyond it, one lag is two different times


@dataclass(frozen=True, eq=False)
class Radius:
    """How far influence reaches. ``str()`` says it in a sentence.

    Attributes
    ----------
    verdict : {"edge", "gradual", "together", "none", "unresolved"}
        Of the farthest law whose cause is shown: it ends sharply, or fades. Otherwise neighbours
        are only alike, as a shared flow would make them; nothing is above chance; or the data
        cannot tell.
    radius, interval
        That law's reach, with a 95% interval; None unless the verdict is "edge" or "gradual".
    laws : DataFrame
        For "push", "pull" and "follow": the ``verdict``; the ``reach`` and its 95% interval,
        ``low`` to ``high``; the ``strength`` of one neighbour, as a speed or, for following, as a
        share of its signal; and the information in ``bits``. A push and a pull are measured only
        on the motion of tracked cells, and are otherwise "unresolved".
    notes : tuple of str
        What was found in the data, such as debris or repeated frames, and done about it.
    radii, convexity_radius
        Second opinions from the slope of `curve`: its clear minima, and its most convex point.
    p_value : float
        Of the test for any influence.
    curve : Dataset
        As from `te_vs_cutoff`. Its attrs hold the unit, the lag and the stride.
    profile : Dataset
        Over distance: the ``weight`` of one neighbour's signal, its ``error`` and, for an edge, the
        fitted ``step``. For tracked motion also ``towards``, the speed that one neighbour adds in
        its own direction, and ``towards_error``.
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
    laws: pd.DataFrame
    notes: tuple[str, ...] = ()

    @property
    def unit(self) -> str:
        return str(self.curve.attrs["unit"])

    @property
    def law(self) -> str | None:
        """The law whose reach is the `radius`."""
        reaches = self.laws["reach"][self.laws["verdict"].isin(CAUSED)]
        return str(reaches[::-1].idxmax()) if len(reaches) else None

    @property
    def resolution(self) -> float:
        """The distance within which cells or windows cannot be told apart, and no law is sought."""
        return float(self.laws.attrs.get("resolution", self.curve.attrs["footprint"]))

    def __str__(self) -> str:
        return self.sentence

    def __repr__(self) -> str:
        return f"<Radius: {self.sentence}>"


@with_agent_options
def interaction_radius(data: Any, **options: Unpack[AgentOptions]) -> Radius:
    """Estimate how far influence reaches, from tracks or a vector field.

    Each agent's next signal is regressed on its own past and on its neighbours in rings of
    distance, all at once, so that far cells get no credit for resembling near ones. The weights of
    the neighbours' signal show following, and those of their direction a push or a pull.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents, or a list of them
        Tracks, or a vector field. Several movies give one pooled answer, at one lag and stride.
    **options

    Returns
    -------
    Radius
        The ``verdict``, the ``radius`` and each of the ``laws``. ``str()`` gives them in words.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> found = nif.interaction_radius(nif.simulate(radius=56))
    >>> found.verdict, 53 < found.radius < 59
    ('edge', True)
    """
    survey = surveyed(_as_movies(data, options))
    movies, findings = survey.movies, survey.findings
    main = findings[headline(findings)]
    curve = cutoff_curve(movies, default_cutoffs(movies[0], survey.reach))
    caused, copied = main.verdict in CAUSED, findings["follow"].verdict in CAUSED
    p_values = [found.p_value for found in findings.values() if np.isfinite(found.p_value)]
    notes, said = _notes(movies)
    attrs = movies[0].attrs | {"resolution": survey.limit, "movies": len(movies)}
    laws = laws_table(findings, movies[0], survey.step)
    laws.attrs = attrs
    return Radius(
        main.verdict,
        main.reach if caused else None,
        (main.low, main.high) if caused else None,
        slope_minima(curve) if copied else (),
        convexity_radius(curve) if copied else None,
        min(1.0, len(p_values) * min(p_values)) if p_values else np.nan,
        " ".join([_sentence(survey), *said]),
        curve,
        _as_dataset(survey).assign_attrs(attrs),
        laws,
        notes,
    )


def _notes(movies: Sequence[Agents]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """All notes on the data, and what the sentence says of them."""
    own = [(*agents.notes, *agents.confusion[1]) for agents in movies]
    if len(own) == 1 or not any(own):
        return own[0], own[0]
    notes = tuple(f"Movie {n}: {note}" for n, each in enumerate(own, 1) for note in each)
    return notes, (f"Artefacts were dealt with in {sum(map(bool, own))} of the movies.",)


def _as_movies(data: Any, options: AgentOptions) -> list[Agents]:
    """The agents of one movie, or of several at the time step that the longest one calls for."""
    if not isinstance(data, list | tuple):
        return [as_agents(data, **options)]
    if not data:
        raise InputError("There is nothing to analyse: the list of movies is empty.")
    if options.get("image") is not None or options.get("regions") is not None:
        raise InputError("Each movie has its own image and regions: pool them as as_agents(...).")
    longest = max(data, key=lambda each: len(each.rows if isinstance(each, Agents) else each))
    first = as_agents(longest, **options)
    timed: AgentOptions = {**options, "lag": first.settings.lag, "stride": first.settings.stride}
    movies = [first if each is longest else as_agents(each, **timed) for each in data]
    for agents in movies:
        own, usual = (each.attrs | {"dimensions": each.rows.ndim} for each in (agents, first))
        differ = [name for name in (*_POOLED_ALIKE, "dimensions") if own[name] != usual[name]]
        if abs(own["frame_interval"] / usual["frame_interval"] - 1) > _INTERVALS_ALIKE:
            differ.append("frame_interval")
        if differ:
            raise InputError(
                f"These movies cannot be pooled: their {differ[0].replace('_', ' ')} differs "
                f"({usual[differ[0]]} and {own[differ[0]]})."
            )
    return movies


def speed_of_weight(agents: Agents, step: float) -> float:
    """The speed that a weight of one typical `step` stands for."""
    return step / agents.settings.stride / agents.rows.calibration.frame_interval


def laws_table(findings: dict[str, Finding], agents: Agents, step: float) -> pd.DataFrame:
    table = pd.DataFrame(findings.values(), pd.Index(findings, name="law"))
    scale = speed_of_weight(agents, step)
    components = agents.regressed[1].shape[1]
    bits = -components / 2 * np.log2(1 - table["correlation"] ** 2)
    return table[["verdict", "reach", "low", "high"]].assign(
        strength=table["weight"] * [-scale, scale, 1], bits=bits.where(table["weight"].notna())
    )


def _as_dataset(survey: Survey) -> xr.Dataset:
    """The weights in pairs of rings, which are less noisy than single ones."""
    bounds = np.r_[0, survey.edges]
    cuts = np.r_[bounds[bounds >= survey.limit * (1 - 1e-9)][:-2:2], survey.reach]
    distance = (cuts[1:] + cuts[:-1]) / 2

    def measured(law: str, scale: float) -> np.ndarray:
        if survey.grams.n_blocks < 2:
            return np.full((2, len(distance)), np.nan)
        fit = survey.profile(law).bands(*cuts[1:-1])
        return scale * np.where(fit.error > 0, [fit.value, fit.error], np.nan)[:, 0]

    columns = dict(zip(("weight", "error"), measured("follow", 1), strict=True))
    follow = survey.findings["follow"]
    level = follow.weight if follow.verdict == "edge" else np.nan
    columns["step"] = level * (distance <= follow.reach)
    profile = xr.Dataset({k: ("distance", v) for k, v in columns.items()}, {"distance": distance})
    if len(survey.grams.towards):
        speeds = measured("pull", speed_of_weight(survey.movies[0], survey.step))
        unit = {"units": survey.movies[0].rows.calibration.speed_unit}
        profile["towards"], profile["towards_error"] = (("distance", v, unit) for v in speeds)
    return profile


def _sentence(survey: Survey) -> str:
    agents, findings = survey.movies[0], survey.findings
    unit, main = agents.rows.calibration.unit, findings[headline(findings)]
    what = agents.wording + f", {count(len(survey.movies), 'movie')}" * (len(survey.movies) > 1)
    limit = f"the resolution limit of {digits(survey.limit)} {unit}"
    if main.verdict == "none":
        beyond = f" beyond {limit}" if survey.limit else ""
        bound = max(found.correlation for found in findings.values() if found.verdict == "none")
        return (
            f"No influence above chance was found{beyond} ({what}). Neighbours explain at most "
            f"{np.format_float_positional(100 * bound**2, 1, False, False, '-')}% of what a cell "
            "does next."
        )
    if main.verdict == "unresolved":
        cause = _obstacle(survey, main, limit)
        return f"This data cannot tell how far influence reaches ({what}): {cause}."
    shown = {
        law: found for law, found in findings.items() if found.verdict in (*CAUSED, "together")
    }
    clauses = [_clause(law, found, survey) for law, found in shown.items()]
    listed = ", ".join([*clauses[:-1], "and " * (len(clauses) > 1) + clauses[-1]])
    doubt = ""
    if main.verdict == "together":
        doubt = " A shared flow, stimulus or drift would do the same, so no radius is given."
    elif any(found.verdict == "together" for found in shown.values()):
        doubt = " What they do together may come from a shared flow or stimulus."
    return f"Cells {listed.replace('(', '(95% interval ', 1)}.{doubt} Measured on {what}."


def _clause(law: str, found: Finding, survey: Survey) -> str:
    agents = survey.movies[0]
    unit, alike = (
        agents.rows.calibration.unit,
        "move" if agents.target.kind.is_direction else "change",
    )
    if np.isnan(found.reach):
        extent = "across the whole field" if found.obstacle == "far" else "over an unclear distance"
        return f"{alike} together {extent}"
    size = f"{digits(found.reach)} {unit} ({digits(found.low)} to {digits(found.high)})"
    if found.verdict == "together":
        verb = {"push": "spread", "pull": "gather", "follow": alike}[law]
        return f"{verb} together over {size}"
    if law != "follow":
        return f"{law} each other {'apart' if law == 'push' else 'closer'} within {size}"
    verb = "follow each other" if found.weight > 0 else "inhibit each other"
    if found.verdict == "edge":
        return f"{verb} up to a sharp edge at {size}"
    return f"{verb} less and less over a typical range of {size}"


def _obstacle(survey: Survey, found: Finding, limit: str) -> str:
    """Why the data cannot tell, and what would really help."""
    agents = survey.movies[0]
    rows, stride = agents.rows, agents.settings.stride
    if stride % (gap := shortest_stride(rows)):
        return f"its frames are {gap} apart. Set the stride to {gap}, or leave it automatic"
    closer = "Tracks of single cells" if rows.grid else "Sharper images, or closer frames,"
    smaller = SMALLER_WINDOW * (agents.data.attrs.get("window", 0) > WINDOWS[0] and bool(rows.grid))
    return {
        "distances": "so few cells or regions have too few distances between them. "
        "The TE matrix shows who influences whom",
        "far": f"it is still there at {digits(survey.reach)} {rows.calibration.unit}, as far as "
        "was searched. A larger field of view would help",
        "near": f"neighbours are alike only at or inside {limit}. {closer} would help{smaller}",
        "jitter": "neighbours shake together from frame to frame, as in a mosaic or a picture "
        "that warps. Registering the movie would help",
    }.get(
        found.obstacle or "",
        "there are too few samples, or the signal hardly changes. "
        f"More frames or more cells would help{smaller}",
    )


def neighbourhood(agents: Agents, radius: float | Radius | None) -> tuple[float, str]:
    """The distance within which agents are neighbours, and what is known of their influence.

    That is "" where a cause is shown or the distance is given, and otherwise the verdict.
    """
    verdict = ""
    if radius is None or isinstance(radius, Radius):
        if agents.rows.kind == "labels":  # drawn regions are compared at any distance
            return diameter(agents.rows), ""
        laws = radius.laws if radius else laws_table(surveyed([agents]).findings, agents, 0)
        fades = (laws.index == "follow") & (laws["verdict"] != "edge")
        reach = (laws["reach"] * np.where(fades, _FADE_REACH, 1)).max()
        if not laws["verdict"].isin(CAUSED).any():
            verdict = (
                "together" if "together" in set(laws["verdict"]) else laws["verdict"]["follow"]
            )
        if np.isnan(reach):
            nearest = neighbour_distance(agents.rows, _STAND_IN_NEIGHBOURS)
            return max(nearest, 1.5 * agents.footprint), verdict
        radius = float(reach)
    if not 0 < radius < np.inf:
        raise InputError(f"The radius must be a positive distance, not {radius}.")
    if radius <= agents.footprint:
        raise InputError(
            f"The radius ({radius:g}) must be larger than the resolution limit of "
            f"{agents.footprint:.3g} {agents.rows.calibration.unit}."
        )
    return float(radius), verdict
