"""Open space: where a wound or the surround of a colony is, frame by frame.

A place is open if a disc five cells wide fits there between the cells. The disc shrinks with a
wound that closes. The border of the image is no edge.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...core.rows import Rows
from ...work import tell_progress
from .scales import spacing

_MOST_PIXELS = 2000
# Lengths are in cell spacings.
_CLEARANCE = 2.5  # the radius of a hole that is open space, not a missed cell or two
_NARROWEST = 1.25  # that of a wound which is still open; ordinary gaps between cells are smaller
_LOOSE = 0.6  # of the widest disc that fits in a wound, so that its narrower parts stay open
_SURROUNDINGS = 1.5  # over which the density round a cell is taken
# Of the tissue's density, which is a half at a straight edge: a cell has strayed below the first,
# and joins the tissue above the second.
_STRAY, _JOINS = 0.12, 0.33
_SIDE_MOVES = 0.75  # the outermost cell at a border of the image stays closer to it than this
_MINOR = 0.05  # of the largest of its kind: a smaller space is a gap, and a smaller tissue a clump
_LOST_FRAME = 0.6  # of the cells in the frames around it: with fewer, its holes are not real
_PINNED = 0.03, 0.15  # a side that spends this last share of its way in that of the time has hit


class Outline(NamedTuple):
    """One frame's tissue."""

    rows: np.ndarray  # that are part of it
    depth: np.ndarray  # image of the distance from the edge: negative in open space, NaN if unseen


@dataclass(frozen=True, eq=False)
class OpenSpace:
    """Iterate over it for each frame's `Outline`, in the y-x plane."""

    rows: Rows
    frames: list[np.ndarray]  # the rows that are tissue
    cell: float  # the spacing
    pixel: float
    origin: np.ndarray  # the place of the first pixel
    views: np.ndarray  # [frame, low or high, axis]: the pixels that are in view

    @classmethod
    def among(cls, rows: Rows) -> "OpenSpace":
        present = np.ones(len(rows), bool) if rows.steps is None else np.isfinite(rows.steps[:, 0])
        frames = [np.flatnonzero(present[a:b]) + a for a, b in pairwise(rows.starts)]
        sizes = np.array([len(frame) for frame in frames])
        sound = sizes > _LOST_FRAME * ndimage.median_filter(sizes, 7, mode="mirror")
        frames = [frame for frame, kept in zip(frames, sound, strict=True) if kept]
        cell, plane = _cell_spacing(rows, present), rows.points[:, 1:]
        frames = list(_without_strays(plane, frames, cell))
        views = np.tile([plane.min(0), plane.max(0)], (max(len(frames), 1), 1, 1))
        if frames and rows.grid is None and not rows.box.any():
            views = _views(np.array([[plane[f].min(0), plane[f].max(0)] for f in frames]), cell)
        low, high = views.min((0, 1)), views.max((0, 1))
        pixel = max(cell / 3, (high - low).max() / _MOST_PIXELS)
        return cls(rows, frames, cell, pixel, low, np.rint((views - low) / pixel).astype(int))

    def read(self, image: np.ndarray, places: np.ndarray) -> np.ndarray:
        """An image's values at some (n, 2) places."""
        return ndimage.map_coordinates(
            image, ((places - self.origin) / self.pixel).T, order=1, mode="nearest"
        )

    def __iter__(self) -> Iterator[Outline]:
        shape = self.views.max((0, 1)) + 1
        centres = np.zeros(shape, bool)
        for done, (frame, (low, high)) in enumerate(zip(self.frames, self.views, strict=False)):
            tell_progress("Finding the edge", done, len(self.frames))
            seen = np.zeros(shape, bool)
            seen[low[0] : high[0] + 1, low[1] : high[1] + 1] = True
            pixels = np.rint((self.rows.points[frame, 1:] - self.origin) / self.pixel).astype(int)
            vacant = np.ones(shape, bool)
            vacant[*pixels.clip(0, shape - 1).T] = False
            room = ndimage.distance_transform_edt(vacant, self.pixel)
            centres, radius = self._discs(room, seen, centres)
            depth = np.full(shape, np.inf)
            if centres.any():
                to_centres = ndimage.distance_transform_edt(~centres, self.pixel)
                depth = np.where(centres, -room, to_centres - radius)
            yield Outline(frame, np.where(seen, depth, np.nan))

    def _discs(
        self, room: np.ndarray, seen: np.ndarray, before: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The centres and the radius of the discs that make up the open space."""
        radius = clearance = _CLEARANCE * self.cell
        if before.any():
            radius = np.clip(_LOOSE * room[before].max(), _NARROWEST * self.cell, clearance)
        # A gap at the border of the image may be a sliver: only space that is seen whole counts.
        whole = ndimage.binary_erosion(seen, iterations=round(clearance / self.pixel) or 1)
        spaces = ndimage.label(seen & (room > radius))[0]
        found = np.bincount(
            spaces[before | (whole & (room > clearance))], minlength=spaces.max() + 1
        )
        areas = np.bincount(spaces.ravel()) * (found > 0)
        areas[0] = 0
        return (areas > _MINOR * areas.max())[spaces], float(radius)


def _cell_spacing(rows: Rows, present: np.ndarray) -> float:
    """On a grid, cells lie further apart than a window sees if many among them are empty."""
    cell = max(spacing(rows), rows.footprint / 2)
    if rows.grid is None or not present.any():
        return cell
    filled = present.reshape(-1, *map(len, rows.grid))[:: 1 + len(rows.starts) // 8]
    side = 2 * round(rows.footprint / rows.pitch) + 1
    among = ndimage.binary_closing(filled, np.ones((1, side, side)))
    empty = np.mean(~filled[among]) if among.any() else 0
    return max(cell, rows.footprint / np.sqrt(-np.log(empty))) if 0 < empty < 1 else cell


def _without_strays(
    plane: np.ndarray, frames: list[np.ndarray], cell: float
) -> Iterator[np.ndarray]:
    """Each frame's rows, less the lone cells, clumps and specks that lie in the open."""
    pixel = max(cell / 2, np.ptp(plane, axis=0).max() / _MOST_PIXELS)
    pixels = np.rint((plane - plane.min(0)) / pixel).astype(int)
    lately = np.zeros(pixels.max(0) + 1)  # how much tissue there has been, in the last few frames
    for frame in frames:
        cells, own = np.zeros_like(lately), tuple(pixels[frame].T)
        np.add.at(cells, own, 1)
        density = ndimage.gaussian_filter(cells, _SURROUNDINGS * cell / pixel)
        usual = np.median(density[own])
        pieces = ndimage.label(density > _JOINS * usual)[0]
        sizes = np.bincount(pieces[own], minlength=pieces.max() + 1) * (
            np.arange(pieces.max() + 1) > 0
        )
        joins = (sizes > _MINOR * sizes.max())[pieces[own]]
        belongs = ndimage.maximum_filter(lately, 3)[own] > 0.1
        tissue = frame[joins | belongs & (density[own] > _STRAY * usual)]
        lately /= 2
        lately[*pixels[tissue].T] = 1
        yield tissue


def _views(extremes: np.ndarray, cell: float) -> np.ndarray:
    """What is in view of tracks, which do not say where the image ends.

    A side that advances is the tissue's, with open space beyond it. Where the opposite side gives
    way as much, the whole field has drifted. Any other side is the border, wherever that is.
    """
    outward = np.array([[-1], [1]])
    reach, few = extremes * outward, max(1, len(extremes) // 8)
    advance = np.median(reach[-few:], axis=0) - np.median(reach[:few], axis=0)
    free = np.minimum(advance, advance.sum(0)) > _SIDE_MOVES * cell
    last_share, time_share = _PINNED
    pinned = (reach >= reach.max(0) - last_share * advance).sum(0) > 1 + time_share * len(reach)
    beyond = reach.max(0) + 3 * _CLEARANCE * cell * ~pinned
    retreats = advance < -_SIDE_MOVES * cell
    drifts = (advance > _SIDE_MOVES * cell) & ~free
    return outward * np.where(free, beyond, np.where(retreats | drifts, reach, reach.max(0)))
