"""The further analyses that ``Settings.extras`` can name."""

from inspect import signature
from typing import Any

import xarray as xr

from .. import flow, influence
from ..core.errors import InputError
from ..influence import Agents, Radius
from ..result import Extra

OF_FIELDS = (*flow.MAP_KINDS, "kymograph", "velocity_correlation")
OVER_TIME_STEPS = ("scan_time_steps", "modes_vs_lag")  # these prepare agents for each step


def extra(
    name: str,
    options: dict[str, Any],
    data: Any,
    agents: Agents,
    radius: float | Radius,
    preparation: dict[str, Any] | None = None,
) -> Extra:
    """Call the function of this name. Those that take a radius get the one of the leaders.

    `preparation` holds the options of `as_agents` that made `agents` from `data`.
    """
    if name in OF_FIELDS and not isinstance(data, xr.Dataset):
        raise InputError(f"The extra {name} needs a movie or a vector field, not tracks.")
    try:
        if name in flow.MAP_KINDS:
            return flow.flow_map(data, name, **options)
        if name in OF_FIELDS:
            return getattr(flow, name)(data, **options)
        function = getattr(influence, name)

        shared = {"radius": radius} if "radius" in signature(function).parameters else {}
        chosen = shared | options
        if name in OVER_TIME_STEPS:
            return function(data, **(preparation or agents.settings.model_dump()) | chosen)
        return function(agents, **chosen)
    except (TypeError, ValueError) as error:
        if not options:
            raise
        raise InputError(f"The extra {name} failed with the options {options}: {error}") from error
