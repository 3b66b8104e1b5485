"""Whether the cells of a movie are tracked as well, and which of the two answers stands."""

import numpy as np
import pandas as pd
import xarray as xr

from ..core.errors import InputError
from ..influence import Radius
from ..io import tracks_from_labels
from ..settings.tracking import RouteSettings
from ..tracking import Trackability
from ..tracking.masks import are_labels
from ..tracking.movie import Tracker
from ..tracking.quality import judge

LABELS = Trackability(True, "The movie holds a label for each cell.")
NOT_TRACKED = "Single cells were not tracked."
# Tracks see between neighbours, so only what they leave open is asked of the flow.
OPEN_TO_FLOW = {
    "unresolved": ("edge", "gradual", "together", "none"),
    "together": ("edge", "gradual"),
}


def judged(movie: xr.DataArray, tracker: Tracker) -> Trackability:
    return LABELS if tracker.mask is None and are_labels(movie) else judge(tracker)


def tracked(
    movie: xr.DataArray, mask: np.ndarray | None, settings: RouteSettings, workers: int | None
) -> tuple[pd.DataFrame | None, str]:
    """The tracks, if the settings or the movie call for them, and a sentence on why."""
    if settings.track_cells is False:
        return None, ""
    tracker = Tracker(movie, mask, settings)
    verdict = judged(movie, tracker)
    if not (verdict.reliable or settings.track_cells):
        return None, f"{NOT_TRACKED} {verdict.reason}"
    if verdict is LABELS:
        return tracks_from_labels(movie), f"{verdict.reason} Their centres were tracked."
    try:
        tracks = tracker.tracks(workers)
    except InputError as error:
        if settings.track_cells:
            raise
        return None, f"{NOT_TRACKED} {error}"
    if verdict.reliable:
        return tracks, "The movie shows separate cells, so they were tracked."
    return tracks, f"Warning: cells were tracked as set, but not reliably. {verdict.reason}"


def flow_sees_more(flow: Radius, cells: Radius) -> bool:
    return flow.verdict in OPEN_TO_FLOW.get(cells.verdict, ())
