"""Whether a movie shows separate cells that can be tracked, and how well they were."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage

from ..core.errors import InputError
from ..core.words import count, digits
from ..flow import alignment
from ..flow.movie import mask_frames, read_frames
from ..settings.tracking import TrackingSettings
from .filters import RawFrame
from .movie import DEFAULT, Finder, Tracker, excerpt_of
from .spots import Spots, relief_of

TRIALS, TRIAL_FRAMES = 2, 6  # stretches of the movie that are tracked to judge it
FEWEST_CELLS = 2  # in a frame: one alone has no neighbour to act on
ROUND = 0.2  # a nucleus's least curvature over its most is 0.3 to 1, and a line's about 0
DARK = 0.33  # of a cell's brightness: a brighter median pixel means that cells blur together
BREAKS = 0.1  # of the cells in a frame: with more new tracks, few last the frames that a law needs
SETTLED = 3  # frames of a trial in which cells are first picked up


class Trackability(NamedTuple):
    """Whether to track a movie, and why."""

    reliable: bool
    reason: str


def trackability(
    stack: Any,
    diameter: float | None = DEFAULT.diameter,
    *,
    sensitivity: float = DEFAULT.sensitivity,
    max_gap: int = DEFAULT.max_gap,
    z_spacing: float | None = DEFAULT.z_spacing,
    mask: Any = None,
) -> Trackability:
    """Say whether a movie shows separate cells that can be followed, from a few of its frames.

    Parameters
    ----------
    stack, diameter, sensitivity, max_gap, z_spacing, mask
        As for `track`.

    Returns
    -------
    Trackability
        ``reliable``, and the ``reason`` as a sentence.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> trackability(nif.render(nif.simulate(20, 8, box=300))).reliable
    True
    """
    settings = TrackingSettings(
        diameter=diameter, sensitivity=sensitivity, max_gap=max_gap, z_spacing=z_spacing
    )
    return judge(Tracker(stack, mask, settings))


def judge(tracker: Tracker) -> Trackability:
    """As `trackability`."""
    try:
        finder = tracker.finder
    except InputError as error:
        if tracker.settings.diameter:
            raise
        return Trackability(False, str(error))
    last = max(len(tracker.movie) - TRIAL_FRAMES, 0)
    starts = np.linspace(0, last, 2 * TRIALS + 1, dtype=int)[1::2]
    trials = [_trial(tracker, finder, start) for start in np.unique(starts)]
    roundness, ground, new = map(np.concatenate, zip(*trials, strict=True))
    if len(roundness) < FEWEST_CELLS * len(trials):
        return Trackability(False, "The movie shows at most one separate, bright cell.")
    if np.median(roundness) < ROUND:
        return Trackability(
            False, "The movie shows lines or edges, as of membranes or bright field, not nuclei."
        )
    if np.median(ground) > DARK:
        return Trackability(False, "The cells blur together, with no dark ground between them.")
    if (breaks := new.mean() if len(new) else 1) > BREAKS:
        return Trackability(
            False,
            f"In a trial, {breaks:.0%} of the spots could not be followed from frame to frame: "
            "they overlap, flicker or move too far.",
        )
    return Trackability(True, "The movie shows separate cells that can be followed.")


def _trial(tracker: Tracker, finder: Finder, start: int) -> tuple[np.ndarray, ...]:
    """The `_shapes` in one frame, and whether each spot of the next few starts a track."""
    movie = tracker.movie
    end = min(start + TRIAL_FRAMES, len(movie))
    masks = mask_frames(tracker.mask, start, end)
    part = excerpt_of(RawFrame.of(read_frames(movie, start, start + 1)), masks, 2 * finder.diameter)
    frames = read_frames(movie[:, :, *part], start, end)
    found = finder.spots(frames, masks and [each[part] for each in masks])
    tracks = tracker.link(found).track
    new = np.isin(np.arange(len(tracks)), np.unique(tracks, return_index=True)[1])
    places = np.concatenate([spots.points[:, 1:] for spots in found])
    # Cells enter at the border, however well they are followed.
    judged = np.minimum(places, frames.shape[2:] - places).min(1) > 2 * finder.diameter
    judged[: sum(len(spots.mass) for spots in found[: min(SETTLED, len(found) - 1)])] = False
    return *_shapes(RawFrame.of(frames[0]).pixels(), found[0], finder), new[judged]


def _shapes(pixels: np.ndarray, spots: Spots, finder: Finder) -> tuple[np.ndarray, np.ndarray]:
    """How round each spot is in its plane, and how bright the frame's median is beside it."""
    light, bins, width = relief_of(pixels, finder.diameter, finder.depth)
    at = ((spots.points / (finder.depth, 1, 1) + 0.5) / bins - 0.5).T

    def blurred(blur: float, order: Any) -> np.ndarray:
        image = ndimage.gaussian_filter(light, blur * width[2], order, axes=(1, 2))
        return ndimage.map_coordinates(image, at, order=1, mode="nearest")

    yy, xx, xy = (blurred(0.35, order) for order in ((2, 0), (0, 2), (1, 1)))
    bent, uneven = np.maximum(-yy - xx, 1e-30), np.hypot(yy - xx, 2 * xy)
    return (bent - uneven) / (bent + uneven), np.median(light) / blurred(0.2, 0).clip(1e-30)


@dataclass(frozen=True)
class TrackingQuality:
    """How well cells were followed. ``str()`` gives it as sentences."""

    cells: float  # in the median frame
    tracks: int
    length: float  # frames in the track of the median sighting, so that scraps count for little
    divisions: int
    doubtful: float  # the share of links that were not made; NaN for another tracker's
    alignment: float  # with the flow; NaN without one

    def __str__(self) -> str:
        divisions = f", with {count(self.divisions, 'division')}" * bool(self.divisions)
        sentences = [
            f"About {count(round(self.cells), 'cell')} a frame gave {count(self.tracks, 'track')}"
            f"{divisions}, and a typical cell was followed for {digits(self.length)} frames."
        ]
        if self.doubtful > 0:
            share = f"{self.doubtful:.1%}" if self.doubtful >= 0.001 else "Under 0.1%"
            sentences.append(f"{share} of the links were doubtful, and were not made.")
        if np.isfinite(self.alignment):
            sentences.append(f"The tracks and the flow align with a score of {self.alignment:.2f}.")
        return " ".join(sentences)


def tracking_quality(tracks: pd.DataFrame, field: xr.Dataset | None = None) -> TrackingQuality:
    """Say how well cells were followed.

    Parameters
    ----------
    tracks : DataFrame
    field : Dataset, optional
        The flow of the same movie, which is measured without the tracks, and so checks them.

    Returns
    -------
    TrackingQuality
        The cells a frame, the tracks and their typical length, the divisions, the share of
        doubtful links, and the mean `alignment` score. ``str()`` gives them as sentences.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> print(tracking_quality(nif.simulate(20, 8)))
    About 20 cells a frame gave 20 tracks, and a typical cell was followed for 8 frames.
    """
    lengths = tracks["track_id"].value_counts().to_numpy()
    parents = tracks["parent"] if "parent" in tracks else pd.Series([0])
    scores = np.array([] if field is None else alignment(field, tracks))
    scores = scores[np.isfinite(scores)]
    return TrackingQuality(
        cells=float(tracks["t"].value_counts().median()),
        tracks=len(lengths),
        length=float(np.median(np.repeat(lengths, lengths))),
        divisions=parents[parents > 0].nunique(),
        doubtful=float(tracks.attrs.get("doubtful", np.nan)),
        alignment=float(scores.mean()) if len(scores) else np.nan,
    )
