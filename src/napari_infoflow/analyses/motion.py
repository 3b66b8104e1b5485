"""How single cells move: their statistics, and their displacement against time."""

import numpy as np
import pandas as pd

from .. import tracking
from ..core.data import Calibration
from ..core.plot import Plot, Series, colour_limits
from ..core.words import quantity
from ..settings.base import SettingsModel, option
from .declaration import LENGTH, POSITION, SPEED, TIME, AgentValues, Column, Declaration, Measure

CELL_SPEED, PERSISTENCE = Column("Cell speed", SPEED), Column("Persistence time", TIME)
STRAIGHTNESS = Column("Straightness")
LAG, MSD = Column("Lag", TIME), Column("MSD", f"{LENGTH}²")


def _typical(table: pd.DataFrame, column: str) -> float:
    """The median over all sightings, so that scraps of tracks count for little."""
    return float(table[column].repeat(table["frames"]).median())


def _sentence(table: pd.DataFrame) -> str:
    scale, persistence = Calibration.of(table), table.attrs["persistence"]
    if np.isnan(speed := _typical(table, "speed")):
        return "No track is seen in two frames in a row."
    text = f"A typical cell moves at {quantity(speed, scale.speed_unit)}."
    if np.isnan(persistence):
        return f"{text} The tracks are too short, or move too little, to show a persistence time."
    if persistence < scale.frame_interval:
        return f"{text} Cells keep their direction for less than a frame."
    about = "at least" if persistence >= table["duration"].max() else "about"
    return (
        f"{text} Cells keep their direction for {about} {quantity(persistence, scale.time_unit)}."
    )


TRACK_STATISTICS = Declaration(
    name="track_statistics",
    title="Track statistics",
    question="How fast, and how straight, does each cell move?",
    function=tracking.track_statistics,
    takes="tracks",
    topic="tracks",
    columns={
        **POSITION,
        "frames": Column("Frames"),
        "duration": Column("Duration", TIME),
        "speed": CELL_SPEED,
        "displacement": Column("Displacement", LENGTH),
        "straightness": STRAIGHTNESS,
        "persistence": PERSISTENCE,
    },
    sentence=_sentence,
    layers=lambda table: [
        AgentValues(
            "cell speed", table, "speed", CELL_SPEED.heading(table), colour_limits(table["speed"])
        )
    ],
    measures={
        "cell_speed": Measure(CELL_SPEED, lambda table: _typical(table, "speed")),
        "persistence": Measure(PERSISTENCE, lambda table: table.attrs["persistence"]),
        "straightness": Measure(STRAIGHTNESS, lambda table: _typical(table, "straightness")),
    },
)


class DisplacementOptions(SettingsModel):
    max_lag: int | None = option(
        None, "Longest lag (frames)", "By default half the longest track.", essential=True, ge=1
    )


def _displacement_plots(curve: pd.DataFrame) -> dict[str, Plot]:
    line = Series(curve.index, curve["msd"], curve["error"], style="dotted line")
    return {"": Plot(LAG.heading(curve), MSD.heading(curve), (line,))}


MEAN_SQUARED_DISPLACEMENT = Declaration(
    name="mean_squared_displacement",
    title="Mean squared displacement",
    question="How far do cells get in a given time?",
    function=tracking.mean_squared_displacement,
    takes="tracks",
    options=DisplacementOptions,
    topic="tracks",
    columns={
        "lag": LAG,
        "msd": MSD,
        "error": MSD._replace(label="Standard error"),
        "pairs": Column("Pairs"),
    },
    sentence=lambda _: (
        "The curve bends upward while cells keep their direction, is straight for a random walk, "
        "and levels off if they are confined."
    ),
    plots=_displacement_plots,
)
