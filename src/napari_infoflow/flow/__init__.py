"""From a stack to a vector field, and what can be read off that field."""

from ..core.grid import Status
from .field import piv, suggest_window, window_from_images
from .maps import MAP_KINDS, FlowSummary, flow_map, kymograph, summarise, velocity_correlation
from .movie import as_mask, extent, grain_size, sample_pairs, typical_grain
from .score import alignment, alignment_landscape, alignment_map, alignment_vs_radius

__all__ = [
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
