"""Stacks, tracks and vector fields, in and out."""

from ..core.units import calibration
from .fields import align_field, read_field
from .kinds import companions, kind_of, read_data, scenes_of
from .stacks.formats import SUFFIXES
from .stacks.images import axes_from_labels, lazy_frames
from .stacks.names import UnknownNamesError
from .stacks.opening import AmbiguousAxesError, open_image, read_stack, select_stack
from .tables import EXCEL, TEXT, Cells, read_cells
from .tracks.columns import UnknownColumnsError, names_positions
from .tracks.opening import align_tracks, read_tracks, tracks_from_labels
from .tracks.tidying import tidy_tracks

__all__ = [
    "EXCEL",
    "SUFFIXES",
    "TEXT",
    "AmbiguousAxesError",
    "Cells",
    "UnknownColumnsError",
    "UnknownNamesError",
    "align_field",
    "align_tracks",
    "axes_from_labels",
    "calibration",
    "companions",
    "kind_of",
    "lazy_frames",
    "names_positions",
    "open_image",
    "read_cells",
    "read_data",
    "read_field",
    "read_stack",
    "read_tracks",
    "scenes_of",
    "select_stack",
    "tidy_tracks",
    "tracks_from_labels",
]
