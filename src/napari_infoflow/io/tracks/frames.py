"""From a table's frame numbers and times to whole frames of one length."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...core.units import seconds
from ..timing import are_even, usual_step
from . import columns

MAX_FRAME = 10**8
FEWEST_TICKS = 5  # with fewer distinct times, whole numbers that skip are gaps rather than a clock
LATEST_START = 10**5  # frames: a clock that started earlier says nothing of the movie's first frame
MOVIE_FRAME = "movie_frame"  # the column of a table's own frames, where pauses have moved them


def clock_seconds(column: pd.Series) -> pd.Series | None:
    """Times such as 00:02:30 or 2024-01-05 14:30 as seconds since the first, or else None."""
    if (
        pd.api.types.is_numeric_dtype(column)
        or not column.head(1).astype(str).str.contains(":").all()
    ):
        return None
    text = column.astype(str).where(column.notna())
    for read in (pd.to_timedelta, partial(pd.to_datetime, format="ISO8601", utc=True)):
        with suppress(ValueError):
            times = read(text)
            return (times - times.min()).dt.total_seconds()
    return None


def count_frames(
    times: pd.Series, unit: str | None, first: int, notes: list[str]
) -> tuple[np.ndarray, float | None]:
    """Whole frames, and their interval in seconds if the column tells it.

    `first` is the table's number for frame 0.
    """
    name, values = str(times.name), times.to_numpy()
    ticks = np.sort(pd.unique(values))
    interval = None
    if _is_clock(name, ticks, unit):
        numbers, step = _number_ticks(name, ticks, notes)
        values = numbers[np.searchsorted(ticks, values)]
        interval = seconds(unit, step)
        if not interval:
            notes.append(
                f"The column {name} advances by {step:g}, which was taken as one frame. It names "
                "no unit, so set the frame interval to get speeds in seconds."
            )
    if first:
        values = values - first
        notes.append(f"Frame {first} of the table is the movie's first, and is now frame 0.")
    if values.min() < 0 or values.max() > MAX_FRAME:
        raise InputError(
            f"The column {name} gives frames from {values.min():.0f} to {values.max():.0f}, but "
            f"they must lie between 0 and {MAX_FRAME:,}. Set the number of the first frame "
            "(first_frame), or choose another column."
        )
    return values.astype(np.int64), interval


def paced(
    tracks: pd.DataFrame, clocks: dict[str, Any], stated: float | None, notes: list[str]
) -> tuple[pd.DataFrame, float | None]:
    """Sorted `tracks` with a gap in their frames at each pause, and their interval in seconds.

    `clocks` are the columns of times beside the frames, with their units. They may count from the
    start of each track. With a `stated` interval, times that make no sense are passed over.
    """
    for name in sorted(clocks, key=lambda name: not seconds(clocks[name])):
        starts, spans, steps = _steps(tracks, name)
        if not len(steps) or usual_step(steps) <= 0:
            continue
        even = are_even(steps)
        if even.mean() < 0.5 and (stated or not seconds(clocks[name])):
            continue
        _check_even(name, steps, even, "Set the frame interval if the times are mistaken.")
        step = float(f"{np.average(steps[even], weights=spans[even]):.9g}")
        if (pauses := ~even & (spans == 1)).any():
            added = np.append(0, np.cumsum(_frames_across(steps[pauses] / step) - 1))
            moved = tracks["t"] + added[np.searchsorted(starts[pauses], tracks["t"])]
            tracks = tracks.assign(**{MOVIE_FRAME: tracks.get(MOVIE_FRAME, tracks["t"])}, t=moved)
            notes.append(_pause_note(name, pauses.sum(), step))
        return tracks, seconds(clocks[name], step)
    return tracks, None


def _steps(tracks: pd.DataFrame, clock: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each frame that a step starts in, the frames that it spans, and the time for each."""
    ids, frames, times = (tracks[name].to_numpy() for name in ("track_id", "t", clock))
    spans, taken = np.diff(frames), np.diff(times)
    linked = (ids[1:] == ids[:-1]) & (spans > 0) & np.isfinite(taken)
    if (single := linked & (spans == 1)).any():
        linked = single
    codes, starts = pd.factorize(frames[:-1][linked], sort=True)
    spanned = np.bincount(codes, spans[linked])
    return starts, spanned / np.bincount(codes), np.bincount(codes, taken[linked]) / spanned


def _is_clock(name: str, ticks: np.ndarray, unit: str | None) -> bool:
    if seconds(unit) or (ticks != np.round(ticks)).any():
        return True
    spaced = len(ticks) >= FEWEST_TICKS and np.gcd.reduce(np.diff(ticks).astype(np.int64)) > 1
    return bool(spaced) and unit is None and columns.matches(name, columns.TIMES)


def _number_ticks(name: str, ticks: np.ndarray, notes: list[str]) -> tuple[np.ndarray, float]:
    """The frame of each distinct time, and the time between frames."""
    if len(ticks) == 1:
        return np.zeros(1), 0.0
    steps = np.diff(ticks)
    even = are_even(steps)
    _check_even(name, steps, even, "If each cell has its own time, add a column named frame.")
    step = float(f"{steps[even].mean():.9g}")
    if not even.all():
        notes.append(_pause_note(name, (~even).sum(), step))
    start = round(ticks[0] / step)
    spans = np.where(even, 1, _frames_across(steps / step))
    return np.append(0, np.cumsum(spans)) + (start if 0 <= start < LATEST_START else 0), step


def _frames_across(pauses: np.ndarray) -> np.ndarray:
    """For steps of so many usual ones. At least 2, so that nothing is measured across them."""
    return np.maximum(np.round(pauses), 2).astype(np.int64)


def _pause_note(name: str, count: int, step: float) -> str:
    return f"{count} of the steps in {name} are not the usual {step:g}, and are gaps in the frames."


def _check_even(name: str, steps: np.ndarray, even: np.ndarray, advice: str) -> None:
    if even.mean() < 0.5:
        raise InputError(
            f"The times in the column {name} are not evenly spaced (steps from {steps.min():g} to "
            f"{steps.max():g}). Keep the rows of a time range that has one interval. {advice}"
        )
