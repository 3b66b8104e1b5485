"""One frame, made ready for matching: cleaned, lightly smoothed and padded."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..settings.flow import FlowSettings
from .lanes import LANES, lane_kernel, load, spread, store

PAD = LANES  # pixels of repeated edge around a smoothed frame, so that kernels may overshoot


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

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The y and x of the windows' centres, where pixel centres are integers."""
        y, x = (np.arange(count) * self.step for count in (self.rows, self.columns))
        return y + (self.window - 1) / 2, x + (self.window - 1) / 2

    def sample(self, image: np.ndarray) -> np.ndarray:
        """The pixel at the centre of each window."""
        middle = self.window // 2
        return image[middle :: self.step, middle :: self.step][: self.rows, : self.columns]


class Frame(NamedTuple):
    """Finite float32 copies of one image."""

    smooth: np.ndarray  # (y + 2 PAD, x + 2 PAD), blurred by one pixel
    small: np.ndarray  # shrunk for the coarse search, with zero mean and unit variance
    known: np.ndarray | None  # (y, x) which pixels were finite, unless all were

    @property
    def pixels(self) -> np.ndarray:
        return self.smooth[PAD:-PAD, PAD:-PAD]


def prepare(image: np.ndarray, grid: Grid, settings: FlowSettings) -> Frame:
    """Fill in missing pixels, apply the chosen filters, smooth and shrink."""
    pixels, known = image, None
    as_filmed = image.dtype in (np.uint8, np.uint16) and image.flags.c_contiguous
    if not as_filmed or settings.remove_background or settings.equalise:
        pixels, known = filled(image)
    if settings.remove_background:
        pixels = pixels - ndimage.grey_opening(ndimage.uniform_filter(pixels, 3), grid.window | 1)
    if settings.equalise:
        pixels = _equalise(pixels, 2 * grid.window + 1)
    smooth = np.empty([size + 2 * PAD for size in image.shape], np.float32)
    small = np.empty([-(-size // grid.shrink) for size in image.shape], np.float32)
    line = np.zeros(smooth.shape[1], np.float32)
    _blur(pixels, line, smooth)
    smooth[:PAD], smooth[-PAD:] = smooth[PAD], smooth[-PAD - 1]
    _shrink(smooth, grid.shrink, line, small)
    small -= small.mean()
    small /= np.sqrt(np.square(small).mean()) or 1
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
    """Divide by the local contrast, with a floor so that empty areas stay fainter than cells."""
    detail = pixels - ndimage.uniform_filter(pixels, size)
    contrast = ndimage.uniform_filter(np.abs(detail), size)
    return detail / (contrast + (0.25 * contrast.mean() or 1))


@lane_kernel
def _blur(pixels: np.ndarray, line: np.ndarray, padded: np.ndarray) -> None:
    """Filter by 1 4 6 4 1 each way, and pad on the left and right."""
    height, width = pixels.shape
    four, six = np.float32(4), np.float32(6)
    for y in range(height):
        a, b, c, d = max(y - 2, 0), max(y - 1, 0), min(y + 1, height - 1), min(y + 2, height - 1)
        for x in range(width):
            near = np.float32(pixels[b, x]) + np.float32(pixels[c, x])
            far = np.float32(pixels[a, x]) + np.float32(pixels[d, x])
            line[x + 2] = far + four * near + six * np.float32(pixels[y, x])
        line[0] = line[1] = line[2]
        line[width + 2] = line[width + 3] = line[width + 1]
        start = (y + PAD) * padded.shape[1] + PAD
        for x in range(0, width, LANES):
            beside, beyond = (
                load(line, x + 1) + load(line, x + 3),
                load(line, x) + load(line, x + 4),
            )
            store(padded, start + x, (beyond + beside * 4 + load(line, x + 2) * 6) * (1 / 256))
        store(padded, start - PAD, spread(padded[y + PAD, PAD]))
        store(padded, start + width, spread(padded[y + PAD, PAD + width - 1]))


@lane_kernel
def _shrink(smooth: np.ndarray, factor: int, line: np.ndarray, small: np.ndarray) -> None:
    """Keep every `factor`-th pixel, each summed with eight around it against aliasing."""
    near = factor // 2
    for y in range(len(small)):
        row = y * factor + PAD
        for x in range(len(line)):
            line[x] = smooth[row - near, x] + smooth[row, x] + smooth[row + near, x]
        before, at, after = line[PAD - near :], line[PAD:], line[PAD + near :]
        for x in range(small.shape[1]):
            column = np.uint64(x * factor)
            small[y, x] = before[column] + at[column] + after[column]
