"""A movie of nuclei in, tracks out."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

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
from .filters import pixels_of
from .linking import NO_PARENT, Linked, link_spots
from .size import spot_diameter
from .spots import Spots, faintest_cell, find_spots

DEFAULT = TrackingSettings()
SHORTEST_TRACK = 3  # frames: what is seen in fewer is noise, or a nucleus found twice
FAINT = 0.05  # of the typical light; specks of noise in empty space have about a hundredth
SHORTEST_FAINT_TRACK = 10  # frames; such specks link up by chance for a few
MOST_SPOTS = 50_000_000  # in a movie: their table then takes about 3 GB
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
            pixels = pixels_of(read_frames(movie, t, t + 1))
            part = excerpt_of(pixels, mask_frames(mask, t, t + 1), settings.diameter or 0)
            frames.append(np.ascontiguousarray(pixels[:, *part]))
        if not (diameter := settings.diameter or spot_diameter(frames, depth)):
            raise InputError(NO_CELLS)
        return cls(diameter, depth, faintest_cell(frames, diameter, depth) / settings.sensitivity)

    def spots(self, frames: np.ndarray, masks: list[np.ndarray] | None = None) -> list[Spots]:
        """The nuclei in each of some frames whose centres lie inside its mask."""
        found = [find_spots(pixels_of(frame), *self) for frame in frames]
        for t, mask in enumerate(masks or []):
            inside = mask[*np.rint(found[t].points[:, 1:]).astype(int).T]
            found[t] = Spots(*(values[inside] for values in found[t]))
        return found


def plane_spacing(movie: xr.DataArray, settings: TrackingSettings) -> float:
    """The distance between planes, in pixel widths."""
    size = Calibration.of(movie).pixel_size
    return float(settings.z_spacing or movie.attrs.get("z_step") or size) / size


def excerpt_of(
    pixels: np.ndarray, masks: list[np.ndarray] | None, diameter: float
) -> tuple[slice, slice]:
    """The y and x of the busiest part of a frame, which has room for many cells."""
    side = max(EXCERPT_SIDE // (1 + (len(pixels) > 1)), int(8 * diameter))
    return busiest_part(pixels.max(0), side, masks[0] if masks else None)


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
    movie = as_volumes(stack)
    check_frames(movie)
    mask = as_mask(mask, movie[:, 0])
    finder = Finder.of(movie, mask, settings)
    step, frames = frames_in_chunk(movie), []

    def found() -> Iterator[Spots]:
        starts, total = range(0, len(movie), step), 0
        ends = (min(start + step, len(movie)) for start in starts)
        chunks = (
            (read_frames(movie, start, end), mask_frames(mask, start, end))
            for start, end in zip(starts, ends, strict=True)
        )
        label = "Tracking cells"
        for part in map_chunks(
            finder.spots, chunks, total=len(starts), label=label, workers=workers
        ):
            frames.extend(part)
            if (total := total + sum(len(s.mass) for s in part)) > MOST_SPOTS / len(movie) * len(
                frames
            ):
                raise InputError(
                    f"At this rate the movie holds over {MOST_SPOTS:,} spots, which is the limit. "
                    "Check the cell size, or use a crop or fewer frames."
                )
            yield from part

    links = link_spots(found(), 2 + (movie.sizes["z"] > 1), finder.diameter, settings.max_gap)
    if not len(links.track):
        raise InputError(NO_CELLS)
    spots = _spot_table(frames)
    faint = (
        spots["light"].groupby(links.track).transform("median") < FAINT * spots["light"].median()
    )
    shortest = np.minimum(np.where(faint, SHORTEST_FAINT_TRACK, SHORTEST_TRACK), len(movie))
    lasting = np.bincount(links.track)[links.track] >= shortest
    if not lasting.any():
        raise InputError(
            f"No cell of {digits(finder.diameter)} px could be followed from frame to frame. The "
            "movie may hold only noise, or its frames may be too far apart."
        )
    return track_table(spots, links, lasting, movie, finder.diameter, finder.depth)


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
    found = finder.spots(read_frames(movie, t, t + 1), mask_frames(mask, t, t + 1))
    return in_units(_spot_table(found), movie[t:], finder.diameter, finder.depth)


def check_frames(movie: xr.DataArray) -> None:
    if len(movie) < 2:
        raise InputError("This is one frame, and tracking needs a time-lapse of at least 2.")


def _spot_table(frames: list[Spots]) -> pd.DataFrame:
    points, light = map(np.concatenate, zip(*frames, strict=True))
    t = np.repeat(np.arange(len(frames)), [len(spots.mass) for spots in frames])
    return pd.DataFrame({"t": t, **dict(zip("zyx", points.T, strict=True)), "light": light})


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
    spots: pd.DataFrame,
    links: Linked,
    kept: np.ndarray,
    movie: xr.DataArray,
    diameter: float,
    depth: float,
) -> pd.DataFrame:
    """The `kept` ones of the `spots`, as tracks that count from 1."""
    ids, first = np.unique(links.track[kept], return_index=True)
    number = np.zeros(links.track.max() + 2, np.int64)
    number[ids] = np.arange(1, len(ids) + 1)
    number[NO_PARENT] = 0
    parents = np.append(0, number[links.parent[kept][first]])
    parents[np.bincount(parents)[parents] != 2] = 0  # a lone daughter shows no division
    track_id = number[links.track[kept]]
    table = spots[kept].assign(parent=parents[track_id])
    table.insert(0, "track_id", track_id)
    table = in_units(
        table.sort_values(["track_id", "t"], ignore_index=True), movie, diameter, depth
    )
    doubtful = int(links.doubtful.sum())
    table.attrs["doubtful"] = doubtful / max(doubtful + len(table) - len(ids), 1)
    return table
