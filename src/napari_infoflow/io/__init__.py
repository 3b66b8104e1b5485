"""Stacks, tracks and vector fields, in and out."""

from .fields import read_field
from .files import Location, existing, files_in, is_zarr, reading
from .kinds import kind_of, read_data
from .stacks.opening import SUFFIXES, lazy_frames, open_image
from .stacks.selecting import AmbiguousAxesError, axes_from_labels, read_stack, select_stack
from .tables import EXCEL, TEXT, Cells, read_cells
from .tracks.columns import PATTERNS, UnknownColumnsError, matches, names_positions
from .tracks.labels import tracks_from_labels
from .tracks.opening import read_tracks
from .tracks.scaling import align_tracks
from .tracks.tidying import tidy_tracks
from .units import calibration

__all__ = [
    "EXCEL",
    "PATTERNS",
    "SUFFIXES",
    "TEXT",
    "AmbiguousAxesError",
    "Cells",
    "Location",
    "UnknownColumnsError",
    "align_tracks",
    "axes_from_labels",
    "calibration",
    "existing",
    "files_in",
    "is_zarr",
    "kind_of",
    "lazy_frames",
    "matches",
    "names_positions",
    "open_image",
    "read_cells",
    "read_data",
    "read_field",
    "read_stack",
    "read_tracks",
    "reading",
    "select_stack",
    "tidy_tracks",
    "tracks_from_labels",
]
