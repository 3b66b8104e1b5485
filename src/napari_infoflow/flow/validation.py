"""Which matches to believe."""

import numpy as np

from ..core.kernels import kernel
from .frames import Grid
from .refine import Matches

CONVINCING = 0.9  # a match this good stands even where its neighbours disagree
LARGEST_ERROR = 1.5  # px
NOISE_ERROR = 12.6  # px², over the window: the error that a match of noise with noise reports


def credible(matches: Matches, grainy: np.ndarray, side: int) -> np.ndarray:
    """Matches that are precise enough, and better than chance would give a window of this size."""
    # Shading makes even noise correlate, so grainy windows are judged by their error instead:
    # it falls below that of unrelated noise as the root of the share left unexplained.
    unexplained = min(1 - np.tanh(16 / side), 0.45)
    largest = np.where(grainy, NOISE_ERROR / side * np.sqrt(unexplained), LARGEST_ERROR)
    return (matches.quality > np.clip(12 / side, 0.3, 0.5)) & (matches.error < largest)


def compare(shift: np.ndarray, good: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The median shift of each window's `good` neighbours, and whether its own is far from that.

    "Far" follows the disorder of the whole frame, since cells may well go their own ways.
    """
    known = np.full((good.shape[0] + 2, good.shape[1] + 2, 2), np.inf, np.float32)
    np.copyto(known[1:-1, 1:-1], shift, where=good[..., None])
    expected = np.empty(shift.shape, np.float32)
    _medians(known, np.empty(8, np.float32), expected)
    gap = np.hypot(*np.moveaxis(shift - expected, -1, 0))
    usual = quantile(gap[good & (gap >= 0)], 0.75)
    return expected, gap > min(2 + 4 * usual, 2 + grid.window / 4)


def common_shift(shifts: np.ndarray) -> np.ndarray:
    """The median of (n, 2) finite shifts, or zeros if there are none."""
    return np.array([quantile(each, 0.5) for each in shifts.T])


def quantile(values: np.ndarray, share: float) -> float:
    """The value that `share` of them fall below, or 0 if there are none. Quicker than numpy's."""
    rank = int(share * values.size)
    return np.partition(values, rank)[rank] if values.size else 0.0


@kernel
def _medians(known: np.ndarray, ordered: np.ndarray, medians: np.ndarray) -> None:
    """The median of the finite values among each cell's eight neighbours in padded `known`."""
    for row in range(medians.shape[0]):
        for column in range(medians.shape[1]):
            for axis in range(2):
                count = 0
                for n in range(8):
                    place = n + (n > 3)
                    value = known[row + place // 3, column + place % 3, axis]
                    count += value < np.inf
                    for k in range(n):  # an insertion sort without branches
                        ordered[k], value = min(ordered[k], value), max(ordered[k], value)
                    ordered[n] = value
                middle = (ordered[count // 2 if count else 0] + ordered[max(count - 1, 0) // 2]) / 2
                medians[row, column, axis] = middle if count else np.nan
