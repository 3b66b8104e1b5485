"""Who leads: the leader score, and where, when and towards whom it shows."""

import numpy as np
import pandas as pd
import xarray as xr

from .. import influence
from ..core.data import Calibration
from ..core.plot import Colour, Matrix, Plot, Series, colour_limits, round_size
from ..core.words import count, quantity
from ..influence import AGENT_NOUNS, FALSE_DISCOVERY_RATE
from ..settings.base import SettingsModel, option
from .declaration import (
    FRAME,
    LENGTH,
    POSITION,
    SPEED,
    TIME,
    AgentValues,
    Column,
    Declaration,
    Drawing,
    Links,
    Outlines,
)

SCORE, ONSET = Column("Leader score", "bit"), Column("Onset", TIME)
Z_SCORE, Q, CONFIDENCE = Column("z score"), Column("False discovery rate"), Column("Confidence")


def _scores(name: str, table: pd.DataFrame) -> AgentValues:
    """The colours span the unfaded scores, so a map of noise stays clear instead of stretching."""
    faded = (table["net"] * table["confidence"]).abs().quantile(0.995)
    top = round_size(max(colour_limits(table["net"])[1], float(faded)))
    return AgentValues(name, table, "net", SCORE.heading(table), (-top, top), "fading")


def _leader_layers(table: pd.DataFrame) -> list[Drawing]:
    flagged = [Outlines("leaders", table, "is_leader")] if table["is_leader"].any() else []
    return [_scores("leader score", table), *flagged]


LEADERS = Declaration(
    name="leaders",
    title="Leaders",
    question="Who leads?",
    function=influence.leaders,
    takes_radius=True,
    columns={
        **POSITION,
        "outflow": Column("TE to a neighbour", "bit"),
        "inflow": Column("TE from a neighbour", "bit"),
        "net": SCORE,
        "z_score": Z_SCORE,
        "q": Q,
        "is_leader": Column("Leads"),
        "confidence": CONFIDENCE,
        "frames": Column("Frames"),
    },
    layers=_leader_layers,
)


class MovieOptions(SettingsModel):
    window: int = option(30, "Window (frames)", "Shorter is noisier.", essential=True, ge=1)


def _movie_sentence(table: pd.DataFrame) -> str:
    if not table["confidence"].any():
        return "No influence was found, so nobody leads at any time, and the layer is left clear."
    return (
        f"Each frame shows the score over {table.attrs['window']} frames round it. These are not "
        "tested, and some colour comes by chance."
    )


LEADER_MOVIE = Declaration(
    name="leader_movie",
    title="Leader movie",
    question="The leader score over a sliding window of time.",
    function=influence.leader_movie,
    takes_radius=True,
    options=MovieOptions,
    columns={**FRAME, **POSITION, "net": SCORE, "confidence": CONFIDENCE},
    sentence=_movie_sentence,
    layers=lambda table: [_scores("leader movie", table)],
)


class LinkOptions(SettingsModel):
    count: int = option(20, "Links", "How many arrows to draw.", essential=True, ge=1)


def _links_sentence(links: pd.DataFrame) -> str:
    if links.empty:
        return "There are no links to draw, since no influence was found."
    arrows = f"The arrows show the {count(len(links), 'link')} with the firmest evidence"
    if "is_significant" not in links:  # as saved in format 1
        return f"{arrows}, from leader to follower. They are ranked, not tested."
    tested = f"significant at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}"
    if not (number := int(links["is_significant"].sum())):
        return f"{arrows}. None is {tested}, so they may be chance, and are drawn in grey."
    others = " The others are grey." * (number < len(links))
    verb = "is" if number == 1 else "are"
    return f"{arrows}, from leader to follower. Of these, {number} {verb} {tested}.{others}"


STRONGEST_LINKS = Declaration(
    name="strongest_links",
    title="Strongest links",
    question="Arrows from the cell that leads to its follower.",
    function=influence.strongest_links,
    takes_radius=True,
    options=LinkOptions,
    columns={
        "source": Column("From"),
        "target": Column("To"),
        **FRAME,
        **{
            f"{end}_{axis}": Column(f"{axis} of the {end}", LENGTH)
            for end in ("source", "target")
            for axis in POSITION
        },
        "net": Column("Net TE", "bit"),
        "z_score": Z_SCORE,
        "frames": Column("Frames"),
    },
    sentence=_links_sentence,
    layers=lambda links: [Links("links", links)] if len(links) else [],
)


def _depth_plots(table: pd.DataFrame) -> dict[str, Plot]:
    def against_depth(name: str, colour: Colour) -> Plot:
        curve = Series(table.index, table[name], 2 * table[f"{name}_error"], "dotted line", colour)
        x_label, y_label = (EDGE_PROFILE.columns[key].heading(table) for key in ("depth", name))
        return Plot(x_label, y_label, (curve,), zero_line=True)

    return {"": against_depth("speed", "green"), "net": against_depth("net", "pink")}


EDGE_PROFILE: Declaration = Declaration(
    name="edge_profile",
    title="Depth from the edge",
    question="For a wound or a colony: speed and leader score behind the front.",
    function=influence.edge_profile,
    takes_radius=True,
    columns={
        "depth": Column("Depth from the edge", LENGTH),
        "speed": Column("Speed", SPEED),
        "speed_error": Column("Standard error of the speed", SPEED),
        "net": SCORE,
        "net_error": Column("Standard error of the score", "bit"),
        "samples": Column("Samples"),
    },
    sentence=lambda _: (
        "The bands are 95% intervals, so one score in twenty is clear of zero by chance."
    ),
    plots=_depth_plots,
)


def _pairs(matrix: xr.Dataset) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The agents' names, the TE [source, target], and where that is above chance."""
    te, q = (matrix[name].transpose("source", "target").to_numpy() for name in ("te", "q"))
    return [str(name) for name in matrix["source"].values], te, q <= FALSE_DISCOVERY_RATE


def _matrix_sentence(matrix: xr.Dataset) -> str:
    names, te, clear = _pairs(matrix)
    if not clear.any():
        return "No transfer entropy between these is above chance."
    source, target = np.unravel_index(np.where(clear, te, -np.inf).argmax(), te.shape)
    return (
        f"Transfer entropy is above chance for {count(int(clear.sum()), 'pair')} (★). "
        f"It is largest from {names[source]} to {names[target]}: {te[source, target]:.3g} bit."
    )


def _matrix_plots(matrix: xr.Dataset) -> dict[str, Plot]:
    names, te, clear = _pairs(matrix)
    top = float(np.nanmax(te)) if clear.any() else 1.0  # chance is not stretched into colour
    cells = Matrix(names, names, te, "Transfer entropy (bit)", limits=(0, top), starred=clear)
    return {"": Plot("To", "From", matrix=cells)}


REGION_MATRIX = Declaration(
    name="region_matrix",
    title="Matrix of your regions",
    question="Who predicts whom, among your own regions or a few cells.",
    function=influence.region_matrix,
    columns={
        "source": Column("From"),
        "target": Column("To"),
        "te": Column("TE", "bit"),
        "te_raw": Column("TE with its baseline", "bit"),
        "baseline": Column("Baseline", "bit"),
        "q": Q,
    },
    sentence=_matrix_sentence,
    plots=_matrix_plots,
)


def _onset_sentence(table: pd.DataFrame) -> str:
    onsets, noun = table["onset"].dropna(), AGENT_NOUNS[table.attrs["kind"]]
    if onsets.empty:
        return f"The signal rises clear of its noise in no {noun}."
    return (
        f"The signal rises in {len(onsets):,} of {count(len(table), noun)}. Purple is early "
        f"and yellow late, up to {quantity(onsets.max(), Calibration.of(table).time_unit)}."
    )


def _onset_layers(table: pd.DataFrame) -> list[Drawing]:
    if table["onset"].isna().all():
        return []
    first, last = table["onset"].quantile([0, 0.98])
    limits = first, last if last > first else first + 1
    return [AgentValues("onset", table, "onset", ONSET.heading(table), limits)]


ONSET_TIMES = Declaration(
    name="onset_times",
    title="Onset of a wave",
    question="When an intensity, a ratio or a track column first rises in each cell.",
    function=influence.onset_times,
    columns={**POSITION, "onset": ONSET},
    sentence=_onset_sentence,
    layers=_onset_layers,
)
