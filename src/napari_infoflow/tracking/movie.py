"""A movie of nuclei in, tracks out."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from ..core.data import Calibration, as_volumes
from ..core.errors import InputError
from ..core.words import digits
from ..flow.field import frames_in_chunk
from ..flow.movie import EXCERPT_SIDE, EXCERPTS, as_mask, busiest_part, mask_frames, read_frames
from ..settings.tracking import TrackingSettings
from ..work import map_chunks
from .filters import RawFrame
from .linking import NO_PARENT, GrowingColumns, Linked, link_spots
from .size import spot_diameter
from .spots import Spots, faintest_cell, find_spots

Columns: TypeAlias = dict[str, np.ndarray]
DEFAULT = TrackingSettings()
SHORTEST_TRACK = 3  # frames: what is seen in fewer is noise, or a nucleus found twice
FAINT = 0.05  # of the typical light; specks of noise in empty space have about a hundredth
SHORTEST_FAINT_TRACK = 10  # frames; such specks link up by chance for a few
ERRATIC = 5  # times the usual step; specks that link up for longer jump about ten times as far
PROBED_SPOTS = 100_000
MOST_SPOTS = 50_000_000  # in a movie: their table then takes about 3 GB
CLEAR_ERRORS = 3  # of the difference between two counts
NO_DIVISIONS = "No divisions are named: they cannot be told from cells that overlap and then part."
NO_CELLS = "No cells were found: the movie is blank, or nothing in it stands out from the noise."


class Finder(NamedTuple):
    """What to look for in every frame of one movie. Lengths are in pixel widths."""

    diameter: float
    depth: float  # between planes
    faintest: float

    @classmethod
    def of(cls, movie: xr.DataArray, mask: Any, settings: TrackingSettings) -> Self:
        """From a few frames of `as_volumes`, so that all frames are treated alike."""
        _, _, height, width = movie.shape
        if settings.diameter and settings.diameter > min(height, width):
            raise InputError(
                f"The cell size ({settings.diameter:g} px) is larger than the image ({height} × "
                f"{width} px). Give the width of one nucleus, in pixels."
            )
        depth, frames = plane_spacing(movie, settings), []
        for t in np.unique(np.linspace(0, len(movie) - 1, EXCERPTS, dtype=int)):
            frame = RawFrame.of(read_frames(movie, t, t + 1))
            part = excerpt_of(frame, mask_frames(mask, t, t + 1), settings.diameter or 0)
            frames.append(frame.pixels(*part))
        if not (diameter := settings.diameter or spot_diameter(frames, depth)):
            raise InputError(NO_CELLS)
        return cls(diameter, depth, faintest_cell(frames, diameter, depth) / settings.sensitivity)

    def spots(self, frames: np.ndarray, masks: list[np.ndarray] | None = None) -> list[Spots]:
        """The nuclei in each of some frames whose centres lie inside its mask."""
        found = [find_spots(RawFrame.of(frame), *self) for frame in frames]
        for t, mask in enumerate(masks or []):
            inside = mask[*np.rint(found[t].points[:, 1:]).astype(int).T]
            found[t] = Spots(*(values[inside] for values in found[t]))
        return found


def plane_spacing(movie: xr.DataArray, settings: TrackingSettings) -> float:
    """The distance between planes, in pixel widths."""
    size = Calibration.of(movie).pixel_size
    return float(settings.z_spacing or movie.attrs.get("z_step") or size) / size


def excerpt_of(
    frame: RawFrame, masks: list[np.ndarray] | None, diameter: float
) -> tuple[slice, ...]:
    """The y and x of the busiest part of a frame, which has room for many cells."""
    deep = len(frame.values) > 1
    side = max(EXCERPT_SIDE // (1 + deep), int(8 * diameter))
    image = frame.values.max(0) if deep else frame.values[0]
    image = np.where(image == 0, np.float32(frame.black), image) if frame.black else image
    return busiest_part(image, side, masks[0] if masks else None)


class Tracker:
    """A movie to be judged and tracked. Its cells are sized up once for both."""

    def __init__(self, stack: Any, mask: Any, settings: TrackingSettings) -> None:
        self.movie, self.settings = as_volumes(stack), settings
        check_frames(self.movie)
        self.mask = as_mask(mask, self.movie[:, 0])

    @cached_property
    def finder(self) -> Finder:
        return Finder.of(self.movie, self.mask, self.settings)

    def link(self, frames: Iterable[Spots]) -> Linked:
        ndim = 2 + (self.movie.sizes["z"] > 1)
        return link_spots(frames, ndim, self.finder.diameter, self.settings.max_gap)

    def tracks(self, workers: int | None) -> pd.DataFrame:
        """As from `track`."""
        found = GrowingColumns()
        links = self.link(self._spots(found, workers))
        if not len(links.track):
            raise InputError(NO_CELLS)
        spots, (diameter, depth, _) = found.arrays(), self.finder
        if not (lasting := _lasting(links.track, spots, len(self.movie))).any():
            raise InputError(
                f"No cell of {digits(diameter)} px could be followed from frame to frame. The "
                "movie may hold only noise, or its frames may be too far apart."
            )
        return track_table(spots, links, lasting, self.movie, diameter, depth)

    def _spots(self, found: GrowingColumns, workers: int | None) -> Iterator[Spots]:
        """Those of each frame as they are found. They are added to `found` too."""
        movie, step, total = self.movie, frames_in_chunk(self.movie), 0
        spans = [(t, min(t + step, len(movie))) for t in range(0, len(movie), step)]
        chunks = ((read_frames(movie, *span), mask_frames(self.mask, *span)) for span in spans)
        parts = map_chunks(
            self.finder.spots, chunks, total=len(spans), label="Tracking cells", workers=workers
        )
        for t, spots in enumerate(spots for part in parts for spots in part):
            found.extend(_columns(t, spots))
            if (total := total + len(spots.mass)) / (t + 1) > MOST_SPOTS / len(movie):
                raise InputError(
                    f"At this rate the movie holds over {MOST_SPOTS:,} spots, which is the limit. "
                    "Check the cell size, or use a crop or fewer frames."
                )
            yield spots


def _lasting(track: np.ndarray, spots: Columns, frames: int) -> np.ndarray:
    """Which spots belong to a track that is not noise: too brief, or faint and brief or erratic."""
    lengths, light = np.bincount(track), spots["light"]
    dim = light < FAINT * np.median(light)
    faint = np.bincount(track[dim], minlength=len(lengths)) > lengths / 2
    noise = faint & (lengths < min(SHORTEST_FAINT_TRACK, frames))
    if (suspect := faint & ~noise).any():
        sample = np.arange(len(lengths)) % (1 + len(track) // PROBED_SPOTS) == 0
        rows = np.flatnonzero((suspect | sample)[track])
        places = pd.DataFrame({axis: spots[axis][rows] for axis in "yx"})
        steps = np.hypot(*places.groupby(track[rows]).diff().to_numpy().T)
        steps = pd.Series(steps, track[rows])
        pace = steps.groupby(level=0).median()
        erratic = pace.index[pace > ERRATIC * steps[~faint[steps.index]].median()]
        noise[erratic] |= suspect[erratic]
    return ((lengths >= min(SHORTEST_TRACK, frames)) & ~noise)[track]


def track(
    stack: Any,
    diameter: float | None = DEFAULT.diameter,
    *,
    sensitivity: float = DEFAULT.sensitivity,
    max_gap: int = DEFAULT.max_gap,
    z_spacing: float | None = DEFAULT.z_spacing,
    mask: Any = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """Find the bright nuclei or spots in a movie, and follow them.

    Parameters
    ----------
    stack : (t, y, x) or (t, z, y, x) array
        A lazy one is read a few frames at a time.
    diameter : float, optional
        The width of a typical nucleus in pixels. By default it is chosen from the movie.
    sensitivity : float
        At 2, nuclei half as bright are still found.
    max_gap : int
        For how many frames a cell may be missed and keep its track. It has no rows in those.
    z_spacing : float, optional
        The distance between planes, in the stack's unit. By default ``attrs["z_step"]``, or else
        one pixel's width.
    mask : (y, x) or (t, y, x) array, optional
        Non-zero where to look.
    workers : int, optional
        How many threads to use. By default one for each processor.

    Returns
    -------
    DataFrame
        As from `read_tracks`, with ``light`` (a nucleus's total above the background) and
        ``parent``: the track that divided to start this one, or 0. Tracks count from 1. Besides
        the calibration, ``attrs`` hold ``diameter`` in the table's unit, and ``doubtful``: the
        share of links that were too close a call, and at which a track was ended instead.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> tracks = track(nif.render(nif.simulate(1, 10, box=200, speed=1)))
    >>> tracks.groupby("track_id").size().tolist()
    [10]
    """
    settings = TrackingSettings(
        diameter=diameter, sensitivity=sensitivity, max_gap=max_gap, z_spacing=z_spacing
    )
    return Tracker(stack, mask, settings).tracks(workers)


def find_cells(
    stack: Any,
    frame: int = 0,
    diameter: float | None = DEFAULT.diameter,
    *,
    sensitivity: float = DEFAULT.sensitivity,
    z_spacing: float | None = DEFAULT.z_spacing,
) -> pd.DataFrame:
    """The nuclei that `track` sees in one frame, to try its settings on.

    Parameters
    ----------
    stack, diameter, sensitivity, z_spacing
        As for `track`. A single (y, x) image will do.
    frame : int
        Numbered as in the stack's source.

    Returns
    -------
    DataFrame
        ``t``, any ``z``, ``y``, ``x`` and ``light``, with ``attrs["diameter"]``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> movie = nif.render(pd.DataFrame({"t": 0, "y": [20, 50], "x": 30}), (80, 80))
    >>> find_cells(movie)[["y", "x"]].round().values.tolist()
    [[20.0, 30.0], [50.0, 30.0]]
    """
    settings = TrackingSettings(diameter=diameter, sensitivity=sensitivity, z_spacing=z_spacing)
    movie = as_volumes(np.asarray(stack)[None] if np.ndim(stack) == 2 else stack)
    return cells_in_frame(movie, None, Finder.of(movie, None, settings), frame)


def cells_in_frame(movie: xr.DataArray, mask: Any, finder: Finder, frame: int) -> pd.DataFrame:
    """What `find_cells` gives, without a new look at the whole movie."""
    if not 0 <= (t := frame - int(movie["t"][0])) < len(movie):
        raise InputError(f"Frame {frame} is outside the time range.")
    (spots,) = finder.spots(read_frames(movie, t, t + 1), mask_frames(mask, t, t + 1))
    return in_units(pd.DataFrame(_columns(0, spots)), movie[t:], finder.diameter, finder.depth)


def check_frames(movie: xr.DataArray) -> None:
    if len(movie) < 2:
        raise InputError("This is one frame, and tracking needs a time-lapse of at least 2.")


def _columns(t: int, spots: Spots) -> Columns:
    places = dict(zip("zyx", spots.points.T, strict=True))
    return {"t": np.full(len(spots.mass), t), **places, "light": spots.mass}


def in_units(
    spots: pd.DataFrame, movie: xr.DataArray, diameter: float, depth: float
) -> pd.DataFrame:
    """Spots in pixel widths from the corner of `movie`, in the frames and unit of its source."""
    scale = Calibration.of(movie)
    first = {axis: int(movie[axis][0]) for axis in "tyx"}
    table = spots.assign(
        t=spots["t"] + first["t"],
        **{axis: (spots[axis] + first.get(axis, 0)) * scale.pixel_size for axis in "zyx"},
    )
    attrs = scale.attrs | {"diameter": float(diameter * scale.pixel_size), "notes": []}
    if movie.sizes["z"] == 1:
        del table["z"]
    else:
        attrs["z_step"] = depth * scale.pixel_size
        if depth == 1:
            attrs["notes"] = ["The planes were taken to be one pixel's width apart."]
    table.attrs = attrs
    return table


def track_table(
    spots: Columns,
    links: Linked,
    kept: np.ndarray,
    movie: xr.DataArray,
    diameter: float,
    depth: float,
) -> pd.DataFrame:
    """The `kept` ones of the `spots`, as tracks that count from 1.

    `spots` is emptied column by column, since a long movie leaves no room for copies.
    """
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(links.track[rows], kind="stable")]
    first = rows[np.diff(links.track[rows], prepend=-1) > 0]
    number = np.zeros(links.track.max() + 2, np.int64)
    number[links.track[first]] = np.arange(1, len(first) + 1)
    number[NO_PARENT] = 0
    parents = np.append(0, number[links.parent[first]])
    parents[np.bincount(parents)[parents] != 2] = 0  # a lone daughter shows no division
    if unsure := parents.any() and not _beat_overlaps(parents, links):
        parents[:] = 0
    columns = {"track_id": number[links.track[rows]]}
    columns |= {name: spots.pop(name)[rows] for name in list(spots)}
    columns["parent"] = parents[columns["track_id"]]
    table = in_units(pd.DataFrame(columns, copy=False), movie, diameter, depth)
    if unsure:
        table.attrs["notes"].append(NO_DIVISIONS)
    doubtful = int(links.doubtful.sum())
    table.attrs["doubtful"] = doubtful / max(doubtful + len(table) - len(first), 1)
    return table


def _beat_overlaps(parents: np.ndarray, links: Linked) -> bool:
    """Whether most of the divisions that the tracks' `parents` show are real, beyond chance.

    Overlaps with no known start pass for divisions, and are about as many as those with no end.
    """
    divisions, false = np.count_nonzero(parents) / 2, max(0, links.overlaps.sum(dtype=int))
    return bool(divisions - false > max(false, CLEAR_ERRORS * np.sqrt(2 * false)))
