"""Which declaration describes a table that arrives without its name, as in `write_csv`.

A column's name alone says nothing: a user's ``radius`` may be in any unit. Nor do the attrs alone,
since pandas hands them on to whatever is made from a table. It takes both, and all the columns.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from .checks import check_of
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
    columns = {}
    if "unit" in data.attrs:
        columns = FRAME | POSITION
        if isinstance(data, xr.DataArray):
            columns |= CURVES.get(str(data.name), {})
        if not isinstance(data, pd.DataFrame):
            columns |= {name: QUANTITIES[name] for name in ("vy", "vx")}
    if declaration := declaration or _origin(data):
        columns |= declaration.columns
    return columns


def recognise(data: Any) -> Declaration | None:
    """The declaration of the analysis of which `data` is the whole result."""
    found = _origin(data)
    return found if found and found is not RADIUS and not _lacking(found, data) else check_of(data)


def _origin(data: Any) -> Declaration | None:
    """Columns may have been added since. Only the leaders are still known with some dropped."""
    if not data.attrs.keys() >= OF_AGENTS:
        whole = (found for found in extras("tracks") if not _lacking(found, data))
        return next(whole, None) if "unit" in data.attrs else None
    if "reliability" in data.attrs:
        return LEADERS
    whole = (
        found
        for found in (RADIUS, *extras())
        if found.takes == "agents" and (found.takes_radius or "radius" not in data.attrs)
        if found.columns and not _lacking(found, data)
    )
    return max(whole, key=lambda found: len(found.columns), default=None)


def _lacking(declaration: Declaration, data: Any) -> set[str]:
    flat = {name for name in declaration.columns if name.split("_")[-1] != "z"}
    return flat - _names(data)


def _names(data: Any) -> set[Any]:
    if isinstance(data, pd.DataFrame):
        return {*data.columns, *data.index.names}
    return {data.name, *data.dims} if isinstance(data, xr.DataArray) else {*data, *data.dims}
