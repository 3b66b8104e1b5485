"""From a movie of nuclei, or from its masks, to tracks, and what can be read off tracks.

filters, size, spots   the nuclei in one frame
prediction, linking    spots into tracks
movie, masks           `track` and `link`
quality                whether a movie can be tracked, and how well it was
motion                 speed, persistence and displacement
"""

from .masks import link
from .motion import mean_squared_displacement, track_statistics
from .movie import find_cells, track
from .quality import Trackability, TrackingQuality, trackability, tracking_quality

__all__ = [
    "Trackability",
    "TrackingQuality",
    "find_cells",
    "link",
    "mean_squared_displacement",
    "track",
    "track_statistics",
    "trackability",
    "tracking_quality",
]
