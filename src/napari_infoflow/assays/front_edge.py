"""The free edge in each frame, and how fast it advances.

The speed is the area that the tissue gains, over the width of the front. That width is measured
across the general direction of advance, so a rough edge is no slower than a smooth one.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import find_contours

from ..core.rows import length
from ..influence.agents.regression import block_error
from ..influence.agents.space import OpenSpace

N_BLOCKS = 8  # of time: few, so that each outlasts a cell's persistence
# Lengths are in cell spacings.
_POINT_GAP = 0.5
_ROUGHNESS = 8  # fingers and bays up to about this size do not turn the direction of advance
_AHEAD = 3, 1.5  # so far ahead, there must be this much room, or the edge is meeting another
_NEARBY = 1  # beyond the usual step: a change further from either edge is a gap that snaps shut
_STILL = 0.2  # of the advance of the fastest tenth: what moves less is a wall, a rim or a hole
_EDGE_ERROR = 0.25  # by which a sheet that thins or crowds shifts the edge that is found


class Trace(NamedTuple):
    """Tables of where the tissue ends."""

    # By point: frame `t`, `time`, `line`, `y`, `x`, the direction of advance `ny`, `nx`, the
    # `width` that it stands for, the area `gained` in the time `elapsed`, whether it has `room`
    # ahead, and its total `advance`.
    points: pd.DataFrame
    areas: pd.DataFrame  # by frame: `open_area` and `covered_area`
    tissue: np.ndarray  # the rows that are part of it


def trace(space: OpenSpace) -> Trace:
    """Follow every edge, whether it moves or not."""
    rows, tissue = space.rows, np.zeros(len(space.rows), bool)
    times, in_field = rows.time, _in_field(space)
    frames, areas, before = [], {}, None
    depths: list[np.ndarray] = []  # the first with an edge, and the last
    for outline in space:
        first, depth = outline.rows[0], outline.depth - _rim(space)
        tissue[outline.rows] = True
        covered = (depth / space.pixel + 0.5).clip(0, 1)
        areas[rows.frame[first]] = [np.nansum(1 - covered[in_field]), np.nansum(covered)]
        now = _points(space, depth)
        now |= {"t": rows.frame[first], "time": times[first]}
        if before:
            _share_gain(space, covered - before[1], before[0], now)
        if len(now["y"]):
            frames.append(now)
        if frames:
            depths = [*depths[:1], depth.clip(max=space.pixel * max(depth.shape))]
        before = now, covered
    points = pd.concat(map(pd.DataFrame, frames), ignore_index=True) if frames else pd.DataFrame()
    if frames:
        advance = pd.Series(space.read(depths[-1] - depths[0], points[["y", "x"]].to_numpy()))
        along = advance.groupby([points["t"], points["line"]])
        points["advance"] = along.transform(_smoothed)
    table = pd.DataFrame.from_dict(areas, "index", float, ["open_area", "covered_area"])
    return Trace(points, table.rename_axis("t") * space.pixel**2, tissue)


def _rim(space: OpenSpace) -> float:
    """The depth at which the tissue ends: cells reach past their centres, and windows past them."""
    return space.rows.footprint / 4 - space.cell / 2 if space.rows.grid else -space.cell / 2


def _in_field(space: OpenSpace) -> tuple[slice, ...]:
    """The pixels of the rectangle that holds all rows, without the margin that is assumed."""
    plane = space.rows.points[:, 1:]
    ends = np.rint((np.array([plane.min(0), plane.max(0)]) - space.origin) / space.pixel)
    return tuple(slice(low, high + 1) for low, high in ends.astype(int).clip(0).T)


def _smoothed(values: pd.Series) -> np.ndarray:
    size = round(_ROUGHNESS / _POINT_GAP)
    return values.rolling(size, min_periods=1, center=True).mean().to_numpy()


def _points(space: OpenSpace, depth: np.ndarray) -> dict[str, np.ndarray]:
    lines = find_contours(depth, 0) if (depth < 0).any() and min(depth.shape) > 1 else []
    parts = [_along(space.origin + space.pixel * line, space.cell) for line in lines]
    y, x, ny, nx, width = np.hstack([np.empty((5, 0)), *parts])
    distance, room = np.multiply(_AHEAD, space.cell)
    ahead = space.read(depth, np.column_stack([y + distance * ny, x + distance * nx]))
    line = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    found = {"line": line, "y": y, "x": x, "ny": ny, "nx": nx, "width": width}
    return found | {"room": ahead < -room, "gained": 0 * y, "elapsed": 0 * y}


def _along(line: np.ndarray, cell: float) -> np.ndarray:
    """Evenly spaced y and x, the direction of advance, and the width across that."""
    way = np.r_[0, length(np.diff(line, axis=0)).cumsum()]
    if way[-1] < cell:
        return np.empty((5, 0))
    even = np.linspace(0, way[-1], 1 + round(way[-1] / cell / _POINT_GAP))
    ends = np.array([np.interp(even, way, axis) for axis in line.T])
    steps, closed = np.diff(ends), (line[0] == line[-1]).all()
    sigma = min(_ROUGHNESS / _POINT_GAP, len(even) / 8)
    outward = np.array([-steps[1], steps[0]])  # contours keep the open space on one side
    general = ndimage.gaussian_filter1d(outward, sigma, mode="wrap" if closed else "reflect")
    general /= np.hypot(*general).clip(1e-30)
    return np.vstack([ends[:, :-1] + steps / 2, general, (outward * general).sum(0)])


def _share_gain(space: OpenSpace, change: np.ndarray, *edges: dict[str, np.ndarray]) -> None:
    """Credit each pixel's change to the nearest point of both frames, so that flicker cancels."""
    if not all(len(edge["y"]) for edge in edges):
        return
    pixels = np.argwhere(abs(change) > 0)
    old, new = (KDTree(np.column_stack([edge["y"], edge["x"]])) for edge in edges)
    distances, nearest = zip(
        *(tree.query(space.origin + space.pixel * pixels) for tree in (old, new)), strict=True
    )
    reach = _NEARBY * space.cell + 2 * np.median(new.query(old.data)[0])
    gains = change[*pixels.T] * space.pixel**2 * (np.maximum(*distances) < reach)
    for edge, points in zip(edges, nearest, strict=True):
        edge["gained"] += np.bincount(points, gains, len(edge["y"])) / 2
        edge["elapsed"] += (edges[1]["time"] - edges[0]["time"]) / 2


def moving(points: pd.DataFrame) -> pd.DataFrame:
    """The points that are not on a wall, with the lines numbered afresh where that cuts them."""
    advance = points["advance"].abs()
    kept = ~(advance < _STILL * advance.quantile(0.9))
    starts = kept & ~kept.shift(fill_value=False) | points[["t", "line"]].diff().any(axis=1)
    return points.assign(line=starts.groupby(points["t"]).cumsum())[kept]


def time_blocks(times: np.ndarray) -> np.ndarray:
    """The block of each of these times."""
    distinct, rank = np.unique(times, return_inverse=True)
    return rank * min(N_BLOCKS, len(distinct)) // max(len(distinct), 1)


class Advance(NamedTuple):
    """How an edge moves, by the frame."""

    speed: float
    error: float
    duration: float
    agreement: float  # the net advance over that in either direction: 1 if all of it advances


def advance_of(points: pd.DataFrame, cell: float) -> Advance | None:
    """None where no edge with room ahead is seen in two frames."""
    points = points[points["room"] & (points["elapsed"] > 0)]
    if not (duration := np.ptp(points["time"]) if len(points) else 0):
        return None
    block = time_blocks(points["time"].to_numpy())
    gained = np.bincount(block, points["gained"])
    exposed = np.bincount(block, points["width"] * points["elapsed"])
    speed = gained.sum() / exposed.sum()
    error = block_error((gained - speed * exposed) / exposed.sum())
    agreement = points["advance"].sum() / (points["advance"].abs().sum() or np.inf)
    return Advance(speed, np.hypot(error, _EDGE_ERROR * cell / duration), duration, agreement)
