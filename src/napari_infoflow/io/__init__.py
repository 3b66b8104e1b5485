"""Stacks, tracks and vector fields, in and out."""

from .fields import read_field
from .kinds import kind_of, read_data
from .stacks.opening import open_image
from .stacks.selecting import AmbiguousAxesError, read_stack, select_stack
from .tracks.columns import UnknownColumnsError
from .tracks.labels import tracks_from_labels
from .tracks.opening import read_tracks
from .tracks.scaling import align_tracks
from .tracks.tidying import tidy_tracks

__all__ = [
    "AmbiguousAxesError",
    "UnknownColumnsError",
    "align_tracks",
    "kind_of",
    "open_image",
    "read_data",
    "read_field",
    "read_stack",
    "read_tracks",
    "select_stack",
    "tidy_tracks",
    "tracks_from_labels",
]
