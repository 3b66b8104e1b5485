"""The further analyses that ``Settings.extras`` can name."""

from inspect import signature
from typing import Any

import xarray as xr

from .. import flow, influence
from ..errors import InputError
from ..influence import Agents, Radius
from ..result import Extra

OF_FIELDS = (*flow.MAP_KINDS, "kymograph", "velocity_correlation")


def extra(
    name: str, options: dict[str, Any], data: Any, agents: Agents, radius: float | Radius
) -> Extra:
    """Call the function of this name. Those that take a radius get the one of the leaders."""
    if name in OF_FIELDS and not isinstance(data, xr.Dataset):
        raise InputError(f"The extra {name} needs a movie or a vector field, not tracks.")
    try:
        if name in flow.MAP_KINDS:
            return flow.flow_map(data, name, **options)
        if name in OF_FIELDS:
            return getattr(flow, name)(data, **options)
        function = getattr(influence, name)
        # Among the user's own regions, the mode maps take in all the others unless told otherwise.
        everyone = agents.rows.kind == "labels" and isinstance(radius, Radius) and "mode" in name
        if "radius" in signature(function).parameters and not everyone:
            options = {"radius": radius} | options
        return function(agents, **options)
    except TypeError as error:
        if not options.keys() - {"radius"}:
            raise
        raise InputError(f"The options of the extra {name} do not fit: {error}.") from error
