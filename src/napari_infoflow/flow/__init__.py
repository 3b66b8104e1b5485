"""From a stack to a vector field, and what can be read off that field."""

from ..core.grid import Status
from .grain import extent, grain_size
from .maps import KYMOGRAPH_QUANTITIES, MAP_KINDS, flow_map, kymograph, velocity_correlation
from .movie import as_mask, sample_pairs, typical_grain
from .score import alignment, alignment_landscape, alignment_map, alignment_vs_radius
from .summary import FlowSummary, summarise
from .velocimetry import piv
from .window import suggest_window, window_from_images

__all__ = [
    "KYMOGRAPH_QUANTITIES",
    "MAP_KINDS",
    "FlowSummary",
    "Status",
    "alignment",
    "alignment_landscape",
    "alignment_map",
    "alignment_vs_radius",
    "as_mask",
    "extent",
    "flow_map",
    "grain_size",
    "kymograph",
    "piv",
    "sample_pairs",
    "suggest_window",
    "summarise",
    "typical_grain",
    "velocity_correlation",
    "window_from_images",
]
