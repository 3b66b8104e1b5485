"""The state of each window: whether it holds something, and whether to believe its match."""

from typing import NamedTuple

import numpy as np

from ...core.kernels import kernel
from .frames import Grid, Matches

# What a window holds. Contrasts are fractions of that of the frame's well-textured windows.
WELL_TEXTURED = 0.95  # the quantile that stands for those: high, since cells may be few
BACKGROUND = 0.25  # the quantile that stands for the background, where there is any
INVISIBLE = 0.02  # less is the tail of a cell's glow, or rounding
FAINT, FAINT_GRAIN = 0.12, 0.2  # smooth and grainy windows with less may be background
ABOVE_FLOOR = 2.5  # a faint cell counts if it has this many times the background's contrast
DIM = 0.25  # noise with this much contrast makes the fit take in more pixels
GRAINY, NOISE = 0.27, 0.4  # squared curvature over squared slope; white noise has about 0.47
PERIPHERAL = 0.4  # tapered over plain slope energy: below it, a cell only grazes the window

# Whether faint windows hold cells: those are found again elsewhere, unlike noise or fixed dirt.
MOVED_ERRORS, MOVED_PIXELS = 3, 0.05  # a shift past both is neither noise nor the fit's own bias
MOSTLY_MOVING = 2 / 3  # of the windows tried: a clear majority

# One match. Chance falls as a window grows, so those limits are divided by its side.
CHANCE_QUALITY = 12  # px: about the best correlation that a search finds in unrelated texture
LEAST_QUALITY = 0.3, 0.5  # bounds on it: no match is weaker, and small windows keep a chance
CONVINCING = 0.9  # a match this good stands even where its neighbours disagree
LARGEST_ERROR = 1.5  # px: past it, a usual cell's step has no direction
NOISE_ERROR = 12.6  # px²: the error that a match of noise with noise reports
NOISE_FIT = 16  # px: the Fisher z of the share of noise that a fit can explain
MOST_UNEXPLAINED = 0.45  # however large the window, a true match explains most of the grain

# A match among its neighbours. Cells may go their own ways, so the frame's disorder counts.
USUAL_GAP = 0.75  # the quantile of the gaps to the neighbours' median that measures disorder
ODD_PIXELS, ODD_GAPS = 2, 4  # an odd match is farther off than these pixels plus usual gaps
ODD_WINDOWS = 0.25  # or, in any disorder, than those pixels plus half the reach of the search

# A pair of frames, by the share of its clearly occupied windows whose match fails.
MANY_LOST = 0.25  # more than divisions and cells that leave the plane explain
MOSTLY_LOST = 0.5  # the frames are hardly related
SCATTERED = 0.3  # windows: chance matches lie a median 0.4 from the middle of the search


class Texture(NamedTuple):
    """(rows, columns) flags."""

    empty: np.ndarray
    faint: np.ndarray  # either background or dim cells; not among the empty
    grainy: np.ndarray  # either noise or very fine texture: only the next frame can tell which
    dim: bool  # whether cells barely stand out of the noise


def find_texture(energies: np.ndarray, wanted: np.ndarray) -> Texture:
    """Sort a frame's windows by what they hold, compared with the `wanted` ones."""
    slope, curvature, untapered = energies
    grainy = curvature > GRAINY * slope
    strong = quantile(slope[wanted & ~grainy & (slope > 0)], WELL_TEXTURED)
    floor = quantile(slope[slope > 0], BACKGROUND)
    level = np.where(grainy, FAINT_GRAIN, FAINT) ** 2 * strong
    faint = slope < np.minimum(level, ABOVE_FLOOR**2 * floor)
    empty = (slope <= INVISIBLE**2 * strong) | (slope < PERIPHERAL * untapered)
    dim = 0 < DIM**2 * strong < quantile(slope[wanted & (curvature > NOISE * slope)], 0.5)
    return Texture(empty, faint & ~empty, grainy, bool(dim))


def move_clearly(matches: Matches, tried: np.ndarray) -> bool:
    """Whether the `tried` windows behave like cells rather than like background."""
    moving = np.abs(matches.shift).max(-1) > MOVED_ERRORS * matches.error + MOVED_PIXELS
    return bool((moving & (matches.quality > CONVINCING))[tried].mean() > MOSTLY_MOVING)


def credible(matches: Matches, grainy: np.ndarray, side: int) -> np.ndarray:
    """Matches that are precise enough, and better than chance would give a window of this size."""
    # Shading makes even noise correlate, so grainy windows are judged by their error instead:
    # it falls below that of unrelated noise as the root of the share left unexplained.
    unexplained = min(1 - np.tanh(NOISE_FIT / side), MOST_UNEXPLAINED)
    largest = np.where(grainy, NOISE_ERROR / side * np.sqrt(unexplained), LARGEST_ERROR)
    least = np.clip(CHANCE_QUALITY / side, *LEAST_QUALITY)
    return (matches.quality > least) & (matches.error < largest)


def compare(shift: np.ndarray, good: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The median shift of each window's `good` neighbours, and whether its own is odd."""
    known = np.full((good.shape[0] + 2, good.shape[1] + 2, 2), np.inf, np.float32)
    np.copyto(known[1:-1, 1:-1], shift, where=good[..., None])
    expected = np.empty(shift.shape, np.float32)
    _medians(known, np.empty(8, np.float32), expected)
    gap = np.hypot(*np.moveaxis(shift - expected, -1, 0))
    usual = quantile(gap[good & (gap >= 0)], USUAL_GAP)
    return expected, gap > ODD_PIXELS + min(ODD_GAPS * usual, ODD_WINDOWS * grid.window)


def lost(good: np.ndarray, clear: np.ndarray) -> float:
    """The share of the windows that are `clear`ly occupied whose match is not `good`."""
    return float(np.count_nonzero(clear & ~good) / (np.count_nonzero(clear) or 1))


def vet(
    matches: Matches, good: np.ndarray, odd: np.ndarray, clear: np.ndarray, grid: Grid
) -> np.ndarray:
    """Keep matches that agree with their neighbours or are convincing.

    Where most fail, the frames are hardly related, and the rest need both. Where many fail and
    the rest scatter all over the range of the search, they are other cells, met by chance.
    """
    convincing = matches.quality > CONVINCING
    kept = good & (~odd | convincing)
    if (share := lost(kept, clear)) > MANY_LOST:
        scatter = np.hypot(*(matches.shift[good] - common_shift(matches.shift[good])).T)
        if quantile(scatter, 0.5) > SCATTERED * grid.window:
            return np.zeros_like(good)
    return good & ~odd & convincing if share > MOSTLY_LOST else kept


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
