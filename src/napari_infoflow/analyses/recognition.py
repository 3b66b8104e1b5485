"""Which declaration describes a table that arrives without its name, as in `write_csv`.

A column's name alone says nothing: a user's ``radius`` may be in any unit. What counts is the
attrs, which say that this package made the table.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from ..core.data import AXES
from .declaration import FRAME, LENGTH, POSITION, Column, Declaration
from .flow import QUANTITIES, VELOCITY_CORRELATION
from .leaders import LEADERS
from .radius import RADIUS
from .registry import extras

OF_AGENTS = {"kind", "footprint", "signal"}  # in the attrs of every analysis of agents
CURVES = {
    "correlation": VELOCITY_CORRELATION.columns,
    "alignment": {"radius": Column("Radius", LENGTH)},
}


def columns_of(data: Any, declaration: Declaration | None = None) -> Mapping[str, Column]:
    """The declared columns of a table or an array: its analysis's, and those of tracks and fields.

    Without a `declaration`, it is that of the analysis which `data` is a result or a part of.
    """
    names, columns = _names(data), {}
    if "unit" in data.attrs or {"track_id", *AXES} <= names or {"vy", "vx", *AXES} <= names:
        columns = FRAME | POSITION
        if isinstance(data, xr.DataArray):
            columns |= CURVES.get(str(data.name), {})
        if not isinstance(data, pd.DataFrame):
            columns |= {name: QUANTITIES[name] for name in ("vy", "vx")}
    if declaration := declaration or _likeliest(data):
        columns |= declaration.columns
    return columns


def recognise(data: Any) -> Declaration | None:
    """The declaration of the analysis of agents of which `data` is the whole result."""
    found = _likeliest(data)
    return found if found and found is not RADIUS and not _lacking(found, data) else None


def _likeliest(data: Any) -> Declaration | None:
    """Columns may have been dropped or added since, so it is the one that has most of them."""
    if not data.attrs.keys() >= OF_AGENTS:
        return None
    names = _names(data)
    return max(
        (
            found
            for found in (LEADERS, RADIUS, *extras())
            if found.takes == "agents" and (found.takes_radius or "radius" not in data.attrs)
        ),
        key=lambda found: (len(names & found.columns.keys()), -len(_lacking(found, data))),
    )


def _lacking(declaration: Declaration, data: Any) -> set[str]:
    flat = {name for name in declaration.columns if name.split("_")[-1] != "z"}
    return flat - _names(data)


def _names(data: Any) -> set[Any]:
    if isinstance(data, pd.DataFrame):
        return {*data.columns, *data.index.names}
    return {data.name, *data.dims} if isinstance(data, xr.DataArray) else {*data, *data.dims}
