"""How the cells move: maps of the flow, a kymograph, and how far velocities stay alike."""

from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from .. import flow
from ..core.data import Calibration
from ..core.plot import Marker, Matrix, Plot, Series, colour_limits
from ..settings.base import StepSettings, option
from . import declaration
from .declaration import FRAME, LENGTH, TIME, Column, Declaration, Drawing, GridMap
from .radius import DISTANCE, resolution_limit

QUANTITIES = {
    "speed": Column("Speed", declaration.SPEED),
    "divergence": Column("Divergence", f"1/{TIME}"),
    "vorticity": Column("Vorticity", f"1/{TIME}"),
    "order": Column("Order"),
    "vy": Column("Velocity along y", declaration.SPEED),
    "vx": Column("Velocity along x", declaration.SPEED),
}
MEANINGS = {
    "divergence": " Red is where cells spread out, and blue where they crowd together.",
    "vorticity": " Red is where cells turn anticlockwise, and blue clockwise.",
    "order": " 1 is where neighbours all move the same way.",
}
UNSIGNED = ("speed", "order")
GRID = FRAME | {axis: Column(axis, LENGTH) for axis in "yx"}


def _map_layers(values: xr.DataArray) -> list[Drawing]:
    kind = str(values.name)
    signed = kind not in UNSIGNED
    limits = (0, 1) if kind == "order" else colour_limits(values, signed=signed)
    return [GridMap(f"flow {kind}", values, QUANTITIES[kind].heading(values), limits, signed)]


def _map(kind: str, question: str) -> Declaration:
    return Declaration(
        name=kind,
        title=QUANTITIES[kind].label,
        question=question,
        function=partial(flow.flow_map, kind=kind),
        takes="motion",
        topic="flow",
        columns=GRID | {kind: QUANTITIES[kind]},
        sentence=lambda _: f"The map shows the {kind}.{MEANINGS.get(kind, '')}",
        layers=_map_layers,
    )


SPEED = _map("speed", "Where do the cells move fast?")
DIVERGENCE = _map("divergence", "Where do the cells spread out or crowd together?")
VORTICITY = _map("vorticity", "Where do the cells turn?")
ORDER = _map("order", "Where do neighbours move the same way?")


class KymographOptions(StepSettings):
    axis: Literal["x", "y"] = option(
        "x", "Kymograph along", "The other axis is averaged.", essential=True
    )
    quantity: Literal["speed", "divergence", "vorticity", "order", "vy", "vx"] = option(
        "speed", "Quantity", "What is averaged.", essential=True
    )


def _kymograph_plots(values: xr.DataArray) -> dict[str, Plot]:
    axis, signed = str(values.dims[1]), values.name not in UNSIGNED
    label, limits = (
        QUANTITIES[str(values.name)].heading(values),
        colour_limits(values, signed=signed),
    )
    times = values["t"] * Calibration.of(values).frame_interval
    cells = Matrix(values[axis], times, values, label, signed, limits)
    place, time = Column(f"Position along {axis}", LENGTH), Column("Time", TIME)
    return {"": Plot(place.heading(values), time.heading(values), matrix=cells)}


KYMOGRAPH = Declaration(
    name="kymograph",
    title="Kymograph",
    question="How does the flow change with place and time?",
    function=flow.kymograph,
    takes="motion",
    options=KymographOptions,
    topic="flow",
    columns=GRID | QUANTITIES,
    sentence=lambda values: (
        f"Mean {values.name} along {values.dims[1]}.{MEANINGS.get(values.name, '')}"
    ),
    plots=_kymograph_plots,
)


def _correlation(field: xr.Dataset | pd.DataFrame) -> xr.DataArray:
    """The curve with the field's resolution limit, which it is read against."""
    return flow.velocity_correlation(field).assign_attrs(footprint=field.attrs.get("footprint", 0))


def _correlation_sentence(curve: xr.DataArray) -> str:
    if np.isnan(length := curve.attrs["length"]):
        return "The correlation length is longer than this field can show."
    caveat = (
        "It is not the interaction radius, since order spreads from neighbour to neighbour."
        if length > curve.attrs.get("footprint", 0)
        else "That is in the grey range, where arrows are alike because they see the same cell."
    )
    return f"The correlation length is {length:.3g} {curve.attrs['unit']}. {caveat}"


def _correlation_plots(curve: xr.DataArray) -> dict[str, Plot]:
    markers = resolution_limit(curve.attrs.get("footprint"))
    if np.isfinite(length := curve.attrs["length"]):
        markers += (Marker(length, name="Correlation length"),)
    line = Series(curve["distance"], curve)
    return {"": Plot(DISTANCE.heading(curve), "Velocity correlation", (line,), markers)}


VELOCITY_CORRELATION = Declaration(
    name="velocity_correlation",
    title="Velocity correlation",
    question="How far apart do cells still move alike?",
    function=_correlation,
    takes="motion",
    topic="flow",
    columns={"distance": DISTANCE, "correlation": Column("Velocity correlation")},
    sentence=_correlation_sentence,
    plots=_correlation_plots,
)
