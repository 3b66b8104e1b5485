"""The further analyses that ``Settings.extras`` can name.

A declaration is imported when it is first needed, so that the command line's help stays quick.
"""

from difflib import get_close_matches
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ..core.errors import InputError

if TYPE_CHECKING:
    from .declaration import Declaration

# Each name, with its declaration or where that is. Widgets list them in this order.
_entries: dict[str, "Declaration | str"] = {
    "influence_by_direction": "radius:BY_DIRECTION",
    "influence_map": "radius:INFLUENCE_MAP",
    "edge_profile": "leaders:EDGE_PROFILE",
    "leader_movie": "leaders:LEADER_MOVIE",
    "strongest_links": "leaders:STRONGEST_LINKS",
    "agent_radii": "radius:AGENT_RADII",
    "onset_times": "leaders:ONSET_TIMES",
    "region_matrix": "leaders:REGION_MATRIX",
    "te_vs_cutoff": "radius:TE_VS_CUTOFF",
    "scan_time_steps": "radius:TIME_STEP_SCAN",
    "front": "front:FRONT",
    "waves": "waves:WAVES",
    "traces": "waves:TRACES",
    "mode_map": "modes:MODE_MAP",
    "decomposition_map": "modes:DECOMPOSITION_MAP",
    "modes_vs_cutoff": "modes:MODES_VS_CUTOFF",
    "modes_vs_lag": "modes:MODES_VS_LAG",
    "track_statistics": "motion:TRACK_STATISTICS",
    "mean_squared_displacement": "motion:MEAN_SQUARED_DISPLACEMENT",
    "speed": "flow:SPEED",
    "divergence": "flow:DIVERGENCE",
    "vorticity": "flow:VORTICITY",
    "strain": "flow:STRAIN",
    "shear": "flow:SHEAR",
    "order": "flow:ORDER",
    "time_average": "flow:TIME_AVERAGE",
    "kymograph": "flow:KYMOGRAPH",
    "velocity_correlation": "flow:VELOCITY_CORRELATION",
}


def register(declaration: "Declaration") -> None:
    """Offer an analysis in the settings, the command line, the widgets, exports and reports."""
    if declaration.name in _entries:
        raise InputError(f"There is an analysis called {declaration.name} already.")
    _entries[declaration.name] = declaration


def unregister(name: str) -> None:
    """Undo `register`."""
    del _entries[name]


def extra_names() -> list[str]:
    """The names of the further analyses, none of which is imported for this."""
    return list(_entries)


def declared(name: str) -> "Declaration":
    """The declaration of the further analysis of this name."""
    if name not in _entries:
        close = get_close_matches(name.lower(), _entries, 1)
        advice = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(_entries)}."
        raise InputError(f"{name} is not one of the extras. {advice}")
    entry = _entries[name]
    return resolve_name(f"{__package__}.{entry}") if isinstance(entry, str) else entry


def extras(topic: str | None = None) -> list["Declaration"]:
    """The declarations of all further analyses, or of those on one `Declaration.topic`."""
    return [found for found in map(declared, _entries) if topic in (None, found.topic)]
