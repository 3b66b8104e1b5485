"""From a stack to a vector field, and what can be read off that field."""

from .maps import KYMOGRAPH_QUANTITIES, MAP_KINDS, flow_map, kymograph, velocity_correlation
from .score import alignment, alignment_landscape, alignment_map, alignment_vs_radius
from .status import Status
from .summary import FlowSummary, summarise
from .velocimetry import piv
from .window import suggest_window

__all__ = [
    "KYMOGRAPH_QUANTITIES",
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
    "velocity_correlation",
]
