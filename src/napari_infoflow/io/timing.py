"""Whether time stamps are evenly spaced, and where they are not."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.words import quantity

UNEVEN = 0.2  # of the median step: a step that is further off would misstate speeds by as much
FINEST_DECIMALS = 4  # of times that were rounded for printing


def usual_step(steps: np.ndarray) -> float:
    """The median, which is one of the steps even where half of them are of another length."""
    return float(np.quantile(steps, 0.5, method="lower"))


def are_even(steps: np.ndarray) -> np.ndarray:
    """Which steps are of the usual length."""
    usual = usual_step(steps)
    even = (np.abs(steps - usual) <= UNEVEN * usual * (1 + 1e-9)) & (steps > 0)
    # Printed with two decimals, 30 frames a second advance by 0.03, 0.04 and 0.03.
    for last_digit in 10.0 ** -np.arange(FINEST_DECIMALS + 1):
        if np.allclose(steps / last_digit, np.round(steps / last_digit), rtol=0, atol=1e-4):
            near = np.abs(steps - usual) < 1.5 * last_digit
            drift = np.cumsum(steps[near] - steps[near].mean())
            rounded = usual > 1.5 * last_digit and np.abs(drift).max() < last_digit
            return even | near if rounded else even
    return even


def stamped_steps(times: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The frames that have a time, and the time that a frame takes from each to the next."""
    times = np.asarray(times, float)
    frames = np.flatnonzero(np.isfinite(times))
    return frames, np.diff(times[frames]) / np.diff(frames)


def even_interval(times: ArrayLike) -> float | None:
    """The time from one frame to the next, or None unless that is always about the same."""
    _, steps = stamped_steps(times)
    return float(f"{steps.mean():.9g}") if len(steps) and are_even(steps).all() else None


def even_ranges(times: ArrayLike, first: int) -> str:
    """The longest time ranges that have one interval each, in words. Frames count from `first`."""
    frames, steps = stamped_steps(times)
    ranges, start = [], 0
    low, high = np.inf, 0.0
    for index, step in enumerate([*steps, np.inf]):
        low, high = min(low, step), max(high, step)
        if high > (1 + UNEVEN) * low:
            if index > start and steps[start] > 0:
                ranges.append((start, index))
            start, low, high = index, step, step
    longest = sorted(ranges, key=lambda ends: ends[0] - ends[1])[:3]
    return " or ".join(
        f"{first + frames[a]}, {first + frames[b] + 1} ({quantity(steps[a:b].mean(), 's')} apart)"
        for a, b in sorted(longest)
    )
