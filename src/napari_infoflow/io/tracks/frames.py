"""Turn a table's frame numbers or times into frames that count from 0."""

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ..units import seconds
from .columns import FRAMES_FROM_ONE, TIMES, matches

MAX_FRAME = 10**8
# With fewer distinct times than this, whole numbers that skip are more likely gaps than a clock.
FEWEST_TICKS = 5
JITTER = 0.25


def count_frames(
    times: pd.Series, unit: str | None, first: int | None, notes: list[str]
) -> tuple[np.ndarray, float | None]:
    """Whole frames, and their interval in seconds if the column tells it.

    `first` is the table's number for frame 0, if known.
    """
    name, values = str(times.name), times.to_numpy()
    ticks = np.sort(pd.unique(values))
    interval = None
    if _is_clock(name, ticks, unit):
        numbers, step = _number_ticks(name, ticks)
        values = numbers[np.searchsorted(ticks, values)]
        interval = seconds(unit, step)
        if not interval:
            notes.append(
                f"The column {name} advances by {step:g}, which was taken as one frame. It names "
                "no unit, so set the frame interval to get speeds in seconds."
            )
    elif first is None and matches(name, FRAMES_FROM_ONE) and ticks[0] >= 1:
        first = 1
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


def interval_from(frames: np.ndarray, times: pd.Series, unit: str | None) -> float | None:
    """The frame interval in seconds, from a column of times beside the frames."""
    early, late = frames.argmin(), frames.argmax()
    span = frames[late] - frames[early]
    return seconds(unit, (times.iloc[late] - times.iloc[early]) / span) if span else None


def _is_clock(name: str, ticks: np.ndarray, unit: str | None) -> bool:
    if seconds(unit) or (ticks != np.round(ticks)).any():
        return True
    spaced = len(ticks) >= FEWEST_TICKS and np.gcd.reduce(np.diff(ticks).astype(np.int64)) > 1
    return bool(spaced) and unit is None and matches(name, TIMES)


def _number_ticks(name: str, ticks: np.ndarray) -> tuple[np.ndarray, float]:
    """The frame of each distinct time, and the time between frames."""
    if len(ticks) == 1:
        return np.zeros(1), 0.0
    gaps = np.diff(ticks)
    steps = gaps / np.median(gaps[gaps < 1.5 * gaps.min()])
    whole = np.round(steps)
    if np.abs(steps - whole).max() > JITTER or np.mean(whole == 1) < 0.5:
        raise InputError(
            f"The times in the column {name} are not evenly spaced (steps from {gaps.min():g} to "
            f"{gaps.max():g}). Add a column of frame numbers, named frame."
        )
    step = float((ticks[-1] - ticks[0]) / whole.sum())
    start = round(ticks[0] / step)
    # A clock that started long before the movie, or after it, says nothing of its first frame.
    return np.append(0, np.cumsum(whole)) + (start if 0 <= start < 10**5 else 0), step
