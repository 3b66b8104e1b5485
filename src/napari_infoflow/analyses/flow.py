"""How the cells move: maps of the flow, a kymograph, and how far velocities stay alike."""

from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from .. import flow
from ..core.data import Calibration
from ..core.plot import Marker, Matrix, Plot, Series, colour_limits
from ..core.words import quantity
from ..settings.base import SettingsModel, option
from . import declaration
from .declaration import FRAME, LENGTH, TIME, Column, Declaration, Drawing, GridMap, Measure
from .radius import DISTANCE, resolution_limit

QUANTITIES = {
    "speed": Column("Speed", declaration.SPEED),
    "divergence": Column("Divergence", f"1/{TIME}"),
    "vorticity": Column("Vorticity", f"1/{TIME}"),
    "strain": Column("Strain rate", f"1/{TIME}"),
    "shear": Column("Shear rate", f"1/{TIME}"),
    "order": Column("Order"),
    "vy": Column("Velocity along y", declaration.SPEED),
    "vx": Column("Velocity along x", declaration.SPEED),
}
MEANINGS = {
    "divergence": " Red is where cells spread out, and blue where they crowd together.",
    "vorticity": " Red is where cells turn anticlockwise, and blue clockwise.",
    "strain": " Red is where the tissue stretches along x, and blue along y.",
    "shear": " Red is where it stretches from top left to bottom right, and blue the other way.",
    "order": " 1 is where neighbours all move the same way.",
}
Quantity = Literal["speed", "divergence", "vorticity", "strain", "shear", "order", "vy", "vx"]
UNSIGNED = ("speed", "order")
GRID = FRAME | {axis: Column(axis, LENGTH) for axis in "yx"}


def _map_layers(values: xr.DataArray, of: str = "flow") -> list[Drawing]:
    kind = str(values.name)
    signed = kind not in UNSIGNED
    limits = (0, 1) if kind == "order" else colour_limits(values, signed=signed)
    return [GridMap(f"{of} {kind}", values, QUANTITIES[kind].heading(values), limits, signed)]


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
STRAIN = _map("strain", "Where does the tissue stretch along one axis and narrow along the other?")
SHEAR = _map("shear", "Where do cells slide past each other?")
ORDER = _map("order", "Where do neighbours move the same way?")


class AverageOptions(SettingsModel):
    quantity: Quantity = option(
        "speed", "Quantity", "What is mapped of the mean flow.", essential=True
    )


def _time_average(field: xr.Dataset | pd.DataFrame, quantity: str = "speed") -> xr.Dataset:
    mean = flow.time_average(field)
    if quantity not in mean:
        mean[quantity] = flow.flow_map(mean, quantity)
    return mean.isel(t=0, drop=True).assign_attrs(quantity=quantity)


def _average_layers(mean: xr.Dataset) -> list[Drawing]:
    return _map_layers(mean[mean.attrs["quantity"]].assign_attrs(mean.attrs), "mean flow")


def _average_sentence(mean: xr.Dataset) -> str:
    name = mean.attrs["quantity"]
    return (
        f"The map shows the {QUANTITIES[name].label.lower()} of the mean flow, in which motion to "
        f"and fro cancels.{MEANINGS.get(name, '')}"
    )


TIME_AVERAGE = Declaration(
    name="time_average",
    title="Mean flow",
    question="Which motion lasts through the whole movie?",
    function=_time_average,
    takes="motion",
    options=AverageOptions,
    topic="flow",
    columns=GRID | QUANTITIES | {"frames": Column("Frames")},
    sentence=_average_sentence,
    layers=_average_layers,
)


class KymographOptions(SettingsModel):
    axis: Literal["x", "y"] = option(
        "x", "Kymograph along", "The other axis is averaged.", essential=True
    )
    quantity: Quantity = option("speed", "Quantity", "What is averaged.", essential=True)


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
    said = quantity(length, curve.attrs["unit"], _interval(curve))
    return f"The correlation length is {said}. {caveat}"


def _interval(curve: xr.DataArray) -> tuple[float, float] | None:
    known = np.isfinite(curve.attrs.get("low", np.nan))  # format 1 has none
    return (curve.attrs["low"], curve.attrs["high"]) if known else None


def _correlation_plots(curve: xr.DataArray) -> dict[str, Plot]:
    markers = resolution_limit(curve.attrs.get("footprint"))
    if np.isfinite(length := curve.attrs["length"]):
        markers += (Marker(length, _interval(curve), name="Correlation length"),)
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
    measures={
        "correlation_length": Measure(
            Column("Correlation length", LENGTH), lambda curve: curve.attrs["length"]
        )
    },
)
