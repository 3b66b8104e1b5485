"""Frames made ready for matching, their grid of windows, and the arithmetic done on both.

The numbers here define the search and the fit, so `plain` and `vectorised` share them.
"""

from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import ndimage

from ...settings.flow import FlowSettings

PAD = 16  # pixels of repeated edge around a smoothed frame, so that kernels may overshoot
RIM = PAD + 1  # pixels that no fit uses: smoothing distorts a frame's outermost
CONTRAST_FLOOR = 0.25  # of the mean: after equalising, empty areas stay fainter than cells

# The search.
NEARNESS = 0.15  # what the farthest shift loses in score: of two like cells, the nearer wins
OUT_OF_REACH = 9  # a loss that no score, which lies within ±1, makes up for
ROUNDING, TINY = 1e-5, 1e-12  # relative and absolute: a smaller float32 variance is no signal

# The fit.
ROUNDS = 10  # most fits settle in two or three
SETTLED = 0.3  # of a match's standard error: what remains after a shorter move is lost in that
FINEST, ROUGHEST = 0.06, 0.15  # px, bounds on that move: the errors of a good and of a fair match
LONGEST_MOVE = 2  # px in a round: a smoothed frame's slopes hold no farther
BOLDEST = 4.0  # times the fitted move, which falls short where the two frames are little alike
LEASH = PAD - 4  # px from the seed, which keeps every read within the padding
STIFFNESS = 0.04  # ridge on stretch and shear, relative to the window's slope energy
SHIFT_RIDGE = 1e-4  # the same on the shift, which along a straight edge is otherwise undefined
STEADINESS = 0.15  # ridge on brightness: else the rim of a cell that nears seems to brighten
NOISE_AREA = 12.0  # pixels over which smoothing spreads one pixel's noise
LEAST_IN_VIEW = 1 / 3  # of a window's side: a narrower strip says little about its centre
LEAST_WEIGHT = 32  # eight pairs of pixels, of weight 4 each, are fitted exactly by eight terms
LEAST_GAIN = 0.01  # a match with less of the window's contrast is blank


class Grid(NamedTuple):
    """Square windows, `step` pixels apart, from the top left corner of a frame."""

    window: int
    step: int
    rows: int
    columns: int

    @classmethod
    def over(cls, shape: tuple[int, ...], window: int, overlap: float) -> "Grid":
        step = max(1, round(window * (1 - overlap)))
        return cls(window, step, *((size - window) // step + 1 for size in shape[-2:]))

    @property
    def shrink(self) -> int:
        """How much smaller the frames of the coarse search are. Past 4, fine texture is lost."""
        return 1 if self.window < 14 else 2 if self.window < 28 else 4

    @property
    def reach(self) -> int:
        """How far the search goes each way, in shrunken pixels: just over half a window."""
        return -(-self.window // (2 * self.shrink)) + 1

    @property
    def row_stride(self) -> int:
        """After smoothing, every second row of a large window holds nearly all its information."""
        return 2 if self.window >= 24 else 1

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The y and x of the windows' centres, where pixel centres are integers."""
        y, x = (np.arange(count) * self.step for count in (self.rows, self.columns))
        return y + (self.window - 1) / 2, x + (self.window - 1) / 2

    def at_centres(self, image: np.ndarray) -> np.ndarray:
        """The pixel at the centre of each window."""
        middle = self.window // 2
        return image[middle :: self.step, middle :: self.step][: self.rows, : self.columns]


class Matches(NamedTuple):
    """What was found for each of (rows, columns) windows. NaN where nothing was."""

    shift: np.ndarray  # (rows, columns, 2) px
    quality: np.ndarray  # correlation of the window with its match
    error: np.ndarray  # standard error of the shift, px
    gain: np.ndarray  # contrast of the match over that of the window

    @classmethod
    def of(cls, found: np.ndarray) -> "Matches":
        """From (5, rows, columns) values in the order of the fields.

        Shifts stay in planes, where numpy is several times as fast as along an axis of two.
        """
        return cls(found[:2].transpose(1, 2, 0), found[2], found[3], found[4])


class Arithmetic(Protocol):
    """All the work on pixels. The modules `plain` and `vectorised` each provide it."""

    def smooth(self, pixels: np.ndarray, shrink: int) -> tuple[np.ndarray, np.ndarray]:
        """An image blurred by one pixel and padded, and every `shrink`-th pixel of it."""

    def energies(self, smooth: np.ndarray, grid: Grid) -> np.ndarray:
        """(3, rows, columns): tapered variance of slope, squared curvature, untapered variance."""

    def search(
        self,
        first: np.ndarray,
        second: np.ndarray,
        grid: Grid,
        wanted: np.ndarray,
        around: tuple[int, ...],
    ) -> np.ndarray:
        """The (rows, columns, 2) shifts of the `wanted` windows, to about a pixel.

        The frames are shrunken, and the search reaches half a window each way from `around`,
        which is in their pixels.
        """

    def refine(
        self,
        first: np.ndarray,
        second: np.ndarray,
        usable: np.ndarray | None,
        grid: Grid,
        seeds: np.ndarray,
        wanted: np.ndarray,
        *,
        margin: int = 0,
        gain: float = 1.0,
        rounds: int = ROUNDS,
    ) -> Matches:
        """Improve the `seeds` of the `wanted` windows, each from its own smoothed pixels alone.

        `usable` holds, for both padded frames, 0 at pixels to ignore and 1 elsewhere. The fit
        takes in `margin` pixels around each window, and expects the contrast to change by about
        `gain`. With no `rounds` the seeds are only assessed.
        """


class Frame(NamedTuple):
    """Finite float32 copies of one image."""

    smooth: np.ndarray  # (y + 2 PAD, x + 2 PAD), blurred by one pixel
    small: np.ndarray  # shrunk for the coarse search, with zero mean and unit variance
    known: np.ndarray | None  # (y, x) which pixels were finite, unless all were

    @property
    def pixels(self) -> np.ndarray:
        return self.smooth[PAD:-PAD, PAD:-PAD]


def prepare(image: np.ndarray, grid: Grid, settings: FlowSettings, arithmetic: Arithmetic) -> Frame:
    """Fill in missing pixels, apply the chosen filters, smooth and shrink."""
    pixels, known = image, None
    if image.dtype.kind == "f" or settings.remove_background or settings.equalise:
        pixels, known = filled(image)
    if settings.remove_background:
        pixels = pixels - ndimage.grey_opening(ndimage.uniform_filter(pixels, 3), grid.window | 1)
    if settings.equalise:
        pixels = _equalise(pixels, 2 * grid.window + 1)
    smooth, small = arithmetic.smooth(pixels, grid.shrink)
    small -= small.sum() / small.size
    small /= np.sqrt(np.square(small).sum() / small.size) or 1
    return Frame(smooth, small, known)


def filled(image: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Finite float32 pixels, and which of them are known unless all are.

    A missing pixel takes its nearest neighbour's value, so that holes have no edges.
    """
    if image.dtype.kind != "f":
        return np.require(image, np.float32, ["C", "W"]), None
    if np.isfinite(largest := np.maximum(image.max(), -image.min())):
        if not 1e-9 < float(largest) < 1e9:  # float32 sums of squares would leave their range
            image = image / (largest or 1)
        return np.require(image, np.float32, ["C", "W"]), None
    if not (known := np.isfinite(image)).any():
        return np.zeros(image.shape, np.float32), known
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    return filled(image[tuple(nearest)])[0], known


def _equalise(pixels: np.ndarray, size: int) -> np.ndarray:
    """Divide by the local contrast."""
    detail = pixels - ndimage.uniform_filter(pixels, size)
    contrast = ndimage.uniform_filter(np.abs(detail), size)
    return detail / (contrast + (CONTRAST_FLOOR * contrast.mean() or 1))


def window_weights(window: int) -> np.ndarray:
    """(2, window): tapered and flat weights along one side, each with a sum of 1."""
    taper = np.sin(np.pi * (np.arange(window) + 0.5) / window).astype(np.float32)
    return np.array([taper / taper.sum(), np.full(window, 1 / window)], np.float32)


@lru_cache
def search_costs(reach: int) -> np.ndarray:
    """What each shift loses in score. The outermost only serve to locate a peak beside them."""
    offsets = np.arange(-reach, reach + 1) / reach
    inner = NEARNESS * np.add.outer(offsets**2, offsets**2)[1:-1, 1:-1]
    return np.pad(inner, 1, constant_values=OUT_OF_REACH).astype(np.float32)


def search_target(second: np.ndarray, shifts: tuple[int, ...], lowest: Any) -> np.ndarray:
    """The second frame from the `lowest` shift on, with room for so many `shifts` each way."""
    for axis, count in enumerate(shifts):
        places = np.arange(second.shape[axis] + count) + lowest[axis]
        second = second.take(places, axis, mode="clip")
    return second
