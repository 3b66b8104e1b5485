"""From a stack to a vector field, and what can be read off that field."""

from ..core.grid import Status
from .field import piv, suggest_window
from .maps import (
    MAP_KINDS,
    FlowSummary,
    flow_map,
    kymograph,
    summarise,
    time_average,
    velocity_correlation,
)
from .movie import extent as extent
from .movie import grain_size as grain_size
from .score import alignment, alignment_landscape, alignment_map, alignment_vs_radius

__all__ = [
    "MAP_KINDS",
    "FlowSummary",
    "Status",
    "alignment",
    "alignment_landscape",
    "alignment_map",
    "alignment_vs_radius",
    "flow_map",
    "kymograph",
    "piv",
    "suggest_window",
    "summarise",
    "time_average",
    "velocity_correlation",
]
