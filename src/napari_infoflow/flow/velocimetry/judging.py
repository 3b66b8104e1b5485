"""The state of each window: whether it holds something, and whether to believe its match."""

import math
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

# A change in contrast between two frames is worth fitting again for if it passes both.
FLICKER = 0.05
FLICKER_SHARE = 0.05  # of the variance that the matches leave unexplained: less is lost in the rest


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
    unexplained = min(1 - math.tanh(NOISE_FIT / side), MOST_UNEXPLAINED)
    largest = np.where(grainy, NOISE_ERROR / side * math.sqrt(unexplained), LARGEST_ERROR)
    least = min(max(CHANCE_QUALITY / side, LEAST_QUALITY[0]), LEAST_QUALITY[1])
    return (matches.quality > least) & (matches.error < largest)


def flicker(matches: Matches, good: np.ndarray) -> float:
    """The usual gain of the `good` matches, or 1 if the change is too slight to affect them."""
    gain = quantile(matches.gain[good], 0.5) or 1.0
    if abs(gain - 1) <= FLICKER:
        return 1.0
    unexplained = 2 * (1 - quantile(matches.quality[good], 0.5))
    return gain if (gain - 1) ** 2 > FLICKER_SHARE * unexplained else 1.0


def compare(shift: np.ndarray, good: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The median shift of each window's `good` neighbours, and whether its own is odd."""
    known = np.full((2, good.shape[0] + 2, good.shape[1] + 2), np.inf, np.float32)
    np.copyto(known[:, 1:-1, 1:-1], shift.transpose(2, 0, 1), where=good)
    medians = np.empty_like(known)
    _medians(known.ravel(), known.shape[2], medians.ravel())
    expected = medians[:, 1:-1, 1:-1].transpose(1, 2, 0)
    gap = distance(shift, expected)
    usual = quantile(gap[good & (gap >= 0)], USUAL_GAP)
    return expected, gap > ODD_PIXELS + min(ODD_GAPS * usual, ODD_WINDOWS * grid.window)


def distance(shifts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How far apart (..., 2) shifts are. Quicker than numpy's norm."""
    squares = np.square(shifts - others)
    return np.sqrt(squares[..., 0] + squares[..., 1])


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
        scatter = distance(matches.shift, common_shift(matches.shift, good))[good]
        if quantile(scatter, 0.5) > SCATTERED * grid.window:
            return np.zeros_like(good)
    return good & ~odd & convincing if share > MOSTLY_LOST else kept


def common_shift(shift: np.ndarray, good: np.ndarray) -> np.ndarray:
    """The median of the `good` shifts, or zeros if there are none."""
    return np.array([quantile(shift[..., axis][good], 0.5) for axis in range(2)])


def quantile(values: np.ndarray, share: float) -> float:
    """The value that `share` of them fall below, or 0 if there are none. Quicker than numpy's."""
    rank, values = int(share * values.size), values.flatten()
    if not values.size:
        return 0.0
    values.partition(rank)
    return float(values[rank])


@kernel(_nrt=False)
def _medians(known: np.ndarray, pitch: int, medians: np.ndarray) -> None:
    """The median of the finite values among each cell's eight neighbours in a flat, padded grid."""
    for at in range(pitch + 1, len(known) - pitch - 1):
        a = b = c = d = e = np.float32(np.inf)  # the five smallest so far, in order
        count = 0
        for n in range(8):
            place = n + (n > 3)
            value = known[np.uint64(at + (place // 3 - 1) * pitch + place % 3 - 1)]
            count += value < np.inf
            e, d = min(e, max(d, value)), min(d, max(c, value))
            c, b, a = min(c, max(b, value)), min(b, max(a, value)), min(a, value)
        low = d if count > 6 else c if count > 4 else b if count > 2 else a
        high = e if count > 7 else d if count > 5 else c if count > 3 else b if count > 1 else a
        medians[at] = (low + high) / 2 if count else np.nan
