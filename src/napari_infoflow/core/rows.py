"""Tracks, vector fields and the user's regions, all as one kind of table."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from .data import Calibration, position_columns
from .errors import InputError
from .grid import Status, grid_spacing
from .kernels import kernel
from .neighbours import as_box, as_points

MOST_VECTORS = 4_000_000  # past this, overlapping windows are not worth their memory


@dataclass(frozen=True, eq=False)
class Rows:
    """One row for each agent in each frame that it is seen in, sorted by frame."""

    kind: Literal["cells", "regions", "labels"]  # tracked, on the PIV grid, or drawn by the user
    ids: pd.Index  # the agents' names
    agent: np.ndarray  # index into ids
    frame: np.ndarray
    points: np.ndarray  # (n, 3) z, y, x
    ndim: int
    box: np.ndarray  # z, y, x periods; 0 where open
    calibration: Calibration
    columns: dict[str, np.ndarray]  # measured values, by name
    footprint: float = 0.0  # closer agents may be one cell seen twice
    grid: tuple[np.ndarray, np.ndarray] | None = None  # y and x of the regions, in row-major order
    steps: np.ndarray | None = None  # (n, ndim) to the next frame, where positions do not give them
    masked: np.ndarray | None = None  # the rows of a field that lie outside its mask
    skipped: np.ndarray | None = None  # the repeated frames so far, in which no time passed

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def pitch(self) -> float:
        """The distance between neighbouring regions; NaN for agents that are not on a grid."""
        return float(grid_spacing(*self.grid).max()) if self.grid else np.nan

    @property
    def time(self) -> np.ndarray:
        """Each row's frame, counting only those in which time passed."""
        return self.frame if self.skipped is None else self.frame - self.skipped

    def subset(self, kept: np.ndarray) -> "Rows":
        """Some of the rows, of the same agents."""
        names = ("agent", "frame", "points", "steps", "masked", "skipped")
        parts = {name: part[kept] for name in names if (part := getattr(self, name)) is not None}
        return replace(self, **parts, columns={k: v[kept] for k, v in self.columns.items()})

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each frame that has any, and then the number of rows."""
        return np.r_[0, np.flatnonzero(np.diff(self.frame)) + 1, len(self)]

    @cached_property
    def bounds(self) -> np.ndarray:
        """The least and the greatest z, y, x."""
        return np.transpose([(places.min(), places.max()) for places in self.points.T])

    @cached_property
    def following(self) -> np.ndarray:
        """Each agent's next row, or -1."""
        following = np.empty(len(self), np.int32)
        _link(self.agent, np.full(len(self.ids), -1, np.int32), following)
        return following

    def later(self, frames: int) -> np.ndarray:
        """The same agent's row exactly `frames` later (or earlier, if negative), or -1."""
        _follow(self.following, self.time, abs(frames), ahead := np.empty_like(self.following))
        if frames >= 0:
            return ahead
        behind = np.full_like(ahead, -1)
        behind[ahead[ahead >= 0]] = np.flatnonzero(ahead >= 0)
        return behind

    def sum_by_agent(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.agent, values, len(self.ids))

    def mean_by_agent(self, values: np.ndarray) -> np.ndarray:
        """Each agent's mean of its measured values; NaN if it has none."""
        known = np.isfinite(values)
        count = self.sum_by_agent(known)
        return self.sum_by_agent(np.where(known, values, 0)) / np.where(count > 0, count, np.nan)

    def sum_by_frame(self, values: np.ndarray) -> np.ndarray:
        """The sum over each row's frame, for every row."""
        sums = np.add.reduceat(values, self.starts[:-1], axis=0, dtype=float)
        return np.repeat(sums, np.diff(self.starts), axis=0)

    def coordinates(self, rows: Any = slice(None)) -> dict[str, np.ndarray]:
        """Table columns y, x, and z in 3D, of some rows."""
        return {"zyx"[axis]: self.points[rows, axis] for axis in range(3 - self.ndim, 3)}

    def table(self, **columns: Any) -> pd.DataFrame:
        """A table by agent, of each one's position half-way through its rows and `columns`."""
        middle = np.zeros(len(self.ids), np.int64)
        _find_rows(self.agent, np.bincount(self.agent, minlength=len(middle)) // 2, middle)
        table = pd.DataFrame(self.coordinates(middle) | columns, index=self.ids)
        table.attrs = self.calibration.attrs | {"kind": self.kind}
        return table


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``values[rows]``, missing (NaN, or -1 for integers) where the row is -1."""
    taken = values.take(rows, axis=0)
    taken[np.nonzero(rows < 0)] = np.nan if values.dtype.kind == "f" else -1
    return taken


@kernel
def _link(agent: np.ndarray, upcoming: np.ndarray, following: np.ndarray) -> None:
    for row in range(len(agent) - 1, -1, -1):
        following[row], upcoming[agent[row]] = upcoming[agent[row]], row


@kernel
def _follow(following: np.ndarray, frame: np.ndarray, frames: int, ahead: np.ndarray) -> None:
    for row in range(len(frame)):
        other = row
        while other >= 0 and frame[other] < frame[row] + frames:
            other = following[other]
        ahead[row] = other if other >= 0 and frame[other] == frame[row] + frames else -1


@kernel
def _find_rows(agent: np.ndarray, to_skip: np.ndarray, found: np.ndarray) -> None:
    """Each agent's row after so many of its own."""
    for row in range(len(agent)):
        if to_skip[agent[row]] == 0:
            found[agent[row]] = row
        to_skip[agent[row]] -= 1


def running_mean(rows: Rows, values: np.ndarray, memory: float) -> np.ndarray:
    """Each agent's mean of its (n, k) `values` so far, in which older ones fade by `memory`."""
    means, running = np.zeros((len(rows.ids), values.shape[1])), np.zeros_like(values)
    _running_mean(rows.agent, values, memory, means, np.zeros(len(means)), running)
    return running


@kernel
def _running_mean(
    agent: np.ndarray,
    values: np.ndarray,
    memory: float,
    means: np.ndarray,
    weight: np.ndarray,
    running: np.ndarray,
) -> None:
    for row in range(len(agent)):
        if not np.isnan(values[row, 0]):
            who = agent[row]
            weight[who] = memory * weight[who] + 1
            for k in range(values.shape[1]):
                means[who, k] += (values[row, k] - means[who, k]) / weight[who]
                running[row, k] = means[who, k]


def as_rows(
    data: Any, columns: Collection[str] = (), frames: tuple[int, int] | None = None, box: Any = None
) -> Rows:
    """The rows of a track table or a field, within `frames`, with those of `columns` that it has.

    A periodic `box` is in the data's unit; by default it is the one that tracks state.
    """
    if isinstance(data, pd.DataFrame):
        return _track_rows(data, columns, frames, box)
    if isinstance(data, xr.Dataset) and {"vy", "vx"} <= set(data):
        return _field_rows(data, frames, box)
    raise InputError(
        "Influence is measured on a track table or a vector field. For a movie, run PIV first; "
        "for a file, call read_tracks or analyze."
    )


def _in_range(frame: np.ndarray, frames: tuple[int, int] | None) -> np.ndarray:
    if not len(frame):
        raise InputError("There is nothing to analyse: the data has no frames.")
    if not (np.isfinite(frame) & (frame == np.rint(frame))).all():
        raise InputError("t must count whole frames. Divide times by the frame interval first.")
    inside = np.ones(len(frame), bool)
    if frames and not (inside := (frame >= frames[0]) & (frame < frames[1])).any():
        raise InputError(
            f"The time range {frames[0]} to {frames[1]} holds none of the frames, "
            f"which run from {frame.min():.0f} to {frame.max():.0f}."
        )
    return inside


def _track_rows(
    tracks: pd.DataFrame, columns: Collection[str], frames: tuple[int, int] | None, box: Any
) -> Rows:
    if missing := [name for name in ("track_id", "t", "y", "x") if name not in tracks]:
        raise InputError(f"The tracks lack the column {', '.join(missing)}.")
    axes = position_columns(tracks)
    named = [name for name in columns if name in tracks]
    for name in ("t", *axes, *named):
        if not pd.api.types.is_numeric_dtype(tracks[name]) and len(tracks):
            raise InputError(f"The column {name} of the tracks does not hold numbers.")
    frame = tracks["t"].to_numpy(float, na_value=np.nan)
    points = as_points(tracks[axes].to_numpy(float, na_value=np.nan))
    usable = _in_range(frame, frames) & tracks["track_id"].notna().to_numpy()
    kept = np.flatnonzero(usable & complete(points))
    agent, ids = pd.factorize(tracks["track_id"].iloc[kept], sort=True)
    if not len(ids):
        raise InputError("There is nothing to analyse: no track has a position.")
    key = frame[kept].astype(np.int64) * len(ids) + agent
    order = np.argsort(key, kind="stable")
    kept, agent = kept[order], agent[order].astype(np.int32)
    if len(repeats := np.flatnonzero(np.diff(key[order]) == 0)):
        raise InputError(
            f"Track {ids[agent[repeats[0]]]} has two positions in frame "
            f"{frame[kept[repeats[0]]]:.0f}. Give each cell its own track id."
        )
    sides = as_box(tracks.attrs.get("box") if box is None else box, len(axes))
    span = np.ptp(points[kept[frame[kept] == frame[kept[0]]]], axis=0) if box is not None else 0
    if (span > 1.5 * np.where(sides > 0, sides, np.inf)).any():
        raise InputError(
            f"The box of {box} is smaller than the first frame, which is {np.max(span):.4g} wide. "
            "Give it in the unit of the tracks."
        )
    return Rows(
        "cells",
        pd.Index(ids, name="track_id"),
        agent,
        frame[kept].astype(np.int32),
        points.take(kept, axis=0),
        len(axes),
        sides,
        Calibration.of(tracks),
        {name: tracks[name].to_numpy(float, na_value=np.nan)[kept] for name in named},
    )


def _field_rows(field: xr.Dataset, frames: tuple[int, int] | None, box: Any) -> Rows:
    t = field["t"].to_numpy()
    if (np.diff(t) <= 0).any():
        raise InputError("The field's frames must be in order, each once. Use field.sortby('t').")
    if not (inside := _in_range(t, frames)).all():
        field = field.isel(t=inside)
    field = field.transpose("t", "y", "x", ...)
    if field.sizes["y"] * field.sizes["x"] < 2:
        raise InputError("The field has a single window. Use a smaller window, or a larger image.")
    pitch = float(grid_spacing(field["y"], field["x"]).max())
    # A field that states no footprint is taken to have half-overlapping windows.
    footprint = float(field.attrs.get("footprint", 3 * pitch))
    if field["vy"].size > MOST_VECTORS:
        apart = slice(None, None, windows_apart(footprint, pitch))
        field = field.isel(y=apart, x=apart)
    y, x = field["y"].to_numpy().astype(float), field["x"].to_numpy().astype(float)
    n_frames, n_regions = field.sizes["t"], len(y) * len(x)
    calibration = Calibration.of(field)
    steps = np.column_stack([field[name].to_numpy().ravel() for name in ("vy", "vx")]).astype(float)
    steps *= calibration.frame_interval
    steps[~complete(steps)] = np.nan
    masked = None
    if "status" in field:
        status = field["status"].to_numpy().ravel()
        steps[status != Status.MEASURED], masked = np.nan, status == Status.MASKED
    centres = as_points(np.stack(np.meshgrid(y, x, indexing="ij"), -1).reshape(-1, 2))
    return Rows(
        "regions",
        pd.RangeIndex(n_regions, name="region"),
        np.tile(np.arange(n_regions, dtype=np.int32), n_frames),
        np.repeat(field["t"].to_numpy().astype(np.int32), n_regions),
        np.tile(centres, (n_frames, 1)),
        2,
        as_box(box),
        calibration,
        {},
        footprint,
        (y, x),
        steps,
        masked,
    )


def windows_apart(footprint: float, pitch: float) -> int:
    """How many grid points lie between windows that hardly overlap."""
    return max(1, round(footprint / pitch / 1.4))


def frame_steps(rows: Rows, frames: int = 1) -> np.ndarray:
    """Each row's (n, ndim) displacement over `frames`; NaN at a track's end and across a gap."""
    if rows.steps is not None:
        further = (take(rows.steps, rows.later(n)) for n in range(1, frames))
        return sum(further, start=rows.steps.copy())
    later, steps = rows.later(frames), np.empty((len(rows), rows.ndim))
    unknown = later < 0
    for axis in range(-rows.ndim, 0):
        position = rows.points[:, axis].copy()
        step = position.take(later) - position
        step[later < 0] = np.nan
        if side := rows.box[axis]:
            step -= side * np.rint(step / side)
        elif (leaps := abs(step) > np.ptp(rows.bounds[:, axis]) / 2).any():
            # A leap across the whole field is a wrap round an unknown box, or a tracking error.
            unknown |= leaps & (abs(step) > 10 * np.nanmean(abs(np.where(leaps, 0, step))))
        steps[:, axis] = step
    steps[np.flatnonzero(unknown)] = np.nan
    return steps


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(reduce(np.add, (component**2 for component in vectors.T)))


def complete(vectors: np.ndarray) -> np.ndarray:
    """Which of some (n, k) vectors are finite. numpy is slow to reduce along a short last axis."""
    return reduce(np.logical_and, np.isfinite(vectors).T)
