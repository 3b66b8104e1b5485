"""The front of a wound or a colony."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..assays import Front, front
from ..core.data import Calibration
from ..core.plot import Marker, Matrix, Plot, Series, colour_limits
from ..influence import Agents, Radius
from .declaration import FRAME, LENGTH, POSITION, SPEED, TIME, Column, Declaration, Lines, Measure

DEPTH, TOWARDS = Column("Depth from the edge", LENGTH), Column("Forward speed", SPEED)
CLOCK, AREA = Column("Time", TIME), f"{LENGTH}²"
OPEN_AREA = Column("Open area", AREA)


def _front(agents: Agents, radius: float | Radius | None = None, **options: Any) -> xr.Dataset:
    return front(agents, radius, **options).data


def _plots(data: xr.Dataset) -> dict[str, Plot]:
    if not (found := Front(data)).found:
        return {}
    area, profile, speeds = found.area, found.profile, found.kymograph
    times = area.index.to_numpy() * Calibration.of(data).frame_interval
    time, depth, towards = (column.heading(data) for column in (CLOCK, DEPTH, TOWARDS))
    curve = Series(times, area["open_area"], area["area_margin"])
    caption = "The band allows for an edge that is half a cell off."
    plots = {"": Plot(time, OPEN_AREA.heading(data), (curve,), zero_line=True, caption=caption)}
    if profile.empty:
        return plots
    curve = Series(profile.index, profile["speed"], 2 * profile["speed_error"], colour="green")
    markers = (
        (Marker(found.depth, found.depth_interval, name="Depth of the motion"),)
        if found.depth
        else ()
    )
    forward = "The speed towards the edge, with a line where it has fallen to 1/e."
    cells = Matrix(profile.index, times, speeds, towards, True, colour_limits(speeds, signed=True))
    return plots | {
        "profile": Plot(depth, towards, (curve,), markers, zero_line=True, caption=forward),
        "kymograph": Plot(depth, time, matrix=cells, caption="Red is motion towards the edge."),
    }


def _tables(data: xr.Dataset) -> dict[str, pd.DataFrame | xr.DataArray]:
    found = Front(data)
    return {name: getattr(found, name) for name in ("area", "edge", "profile", "kymograph")}


def _figure(name: str, column: Column) -> Measure:
    return Measure(column, lambda data: data.attrs.get(name, np.nan))


FRONT = Declaration(
    name="front",
    title="Front of a wound or colony",
    question="How fast does the edge advance, how deep does the motion reach, and who leads it?",
    function=_front,
    takes_radius=True,
    topic="assays",
    columns={
        **FRAME,
        **POSITION,
        "open_area": OPEN_AREA,
        "covered_area": Column("Covered area", AREA),
        "area_margin": Column("Margin of the areas", AREA),
        "depth": DEPTH,
        "speed": TOWARDS,
        "speed_error": Column("Standard error of the speed", SPEED),
        "kymograph": TOWARDS,
    },
    layers=lambda data: [Lines("front", Front(data).edge, "green")] if Front(data).found else [],
    plots=_plots,
    tables=_tables,
    measures={
        "front_speed": _figure("speed", Column("Front speed", SPEED)),
        "front_depth": _figure("depth", Column("Depth of the motion", LENGTH)),
    },
)
