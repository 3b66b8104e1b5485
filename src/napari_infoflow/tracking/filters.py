"""Fast filters on float32 (z, y, x) frames. A flat frame has one plane.

The kernels are plain loops that fill their last arguments, since those compile fastest.
"""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from ..core.kernels import kernel
from ..flow.velocimetry import filled

NOISE_PROBES = 30_000  # pixels, which give the noise to about 1%
MOSTLY_SEEN, BRIGHTER = 0.6, 1.1  # a share, and times black: else the zeros are the ground itself


class RawFrame(NamedTuple):
    """A finite (z, y, x) frame, of which any part is made float32 as the whole would be."""

    values: np.ndarray
    black: float  # what its zeros stand for

    @classmethod
    def of(cls, frame: np.ndarray) -> Self:
        """Registration leaves a border of zeros, whose edge would answer as a row of nuclei does.

        Where the camera's own black lies well above 0, that border is raised to it.
        """
        values = frame.reshape(-1, *frame.shape[-2:])
        values = filled(values)[0] if values.dtype.kind == "f" else values
        if values[:, [0, 0, -1, -1], [0, -1, 0, -1]].all():
            return cls(values, 0)
        probes = values.flat[:: 1 + 2 * (values.size // NOISE_PROBES)].astype(np.float32)
        if np.count_nonzero(probes) > MOSTLY_SEEN * len(probes):
            darkest, black = np.quantile(probes[probes != 0], (0.002, 0.2))
            if darkest > black / 2 > 0 and black < probes.max() / BRIGHTER:
                return cls(values, black)
        return cls(values, 0)

    def pixels(self, *part: slice) -> np.ndarray:
        """The float32 pixels within a y and an x slice, or all of them."""
        pixels = np.require(self.values[:, *part], np.float32, ["C", "W"])
        return np.where(pixels == 0, np.float32(self.black), pixels) if self.black else pixels


def binning(
    shape: tuple[int, ...], diameter: float, depth: float, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """The largest bins that leave `diameter` at `least` pixels, and that width along each axis.

    The planes are `depth` pixel widths apart. The width is 0 along an axis of one pixel.
    """
    width = diameter / np.array([depth, 1, 1])
    bins = np.clip(width // least, 1, shape).astype(int)
    return bins, np.where(shape // bins > 1, width / bins, 0)


def pixel_noise(pixels: np.ndarray) -> float:
    """The standard deviation of the noise, from differences that smooth shapes do not have."""
    if min(pixels.shape[1:]) < 3:
        return 0.0
    apart = max(3, pixels.size // NOISE_PROBES)
    above, row, below = (pixels[:, k : pixels.shape[1] - 2 + k : apart] for k in range(3))
    by_plane = np.median(abs(np.diff(above - 2 * row + below, 2)), axis=(1, 2))
    return float(np.quantile(by_plane, 0.9)) / (6 * 0.6745)  # dark planes have little shot noise


@lru_cache(256)
def noise_gain(*sigma: float) -> float:
    """The standard deviation of `blobs` in white noise of 1."""
    point = np.pad(np.ones((1, 1, 1), np.float32), [(int(np.ceil(4 * s)),) * 2 for s in sigma])
    return float(np.linalg.norm(blobs(point, np.array(sigma))))


def blobs(image: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """The negative Laplacian of Gaussian, scaled so that it does not depend on size."""
    if sigma[0]:
        weights = _gaussian(sigma[0])
        around = np.arange(len(image))[:, None] + np.arange(len(weights)) - len(weights) // 2
        image = _mixed(image, 0, around.clip(0, len(image) - 1), weights)
    down, across = _gaussian(sigma[1]), _gaussian(sigma[2])
    blurred = np.empty(image.shape, np.float32)
    _blur_planes(image, down, across, np.empty(image.shape[2] + len(across), np.float32), blurred)
    bent = np.empty(image.shape, np.float32)
    _curvature(blurred, (sigma**2).astype(np.float32), bent)
    return bent


def _gaussian(sigma: float) -> np.ndarray:
    reach = np.ceil(3.5 * sigma)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (sigma or 1)) ** 2)
    return (weights / weights.sum()).astype(np.float32)


def enlarged(coarse: np.ndarray, bins: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An image that was binned, interpolated back to its `shape`."""

    def stretched(image: np.ndarray, axis: int, times: int, size: int) -> np.ndarray:
        last = image.shape[axis] - 1
        at = ((np.arange(size) + 0.5) / times - 0.5).clip(0, last)
        ends = (at.astype(int)[:, None] + (0, 1)).clip(max=last)
        return _mixed(image, axis, ends, np.column_stack([1 - at % 1, at % 1]))

    # Only whole rows mix quickly, so the columns are stretched as rows, while they are few.
    wide = stretched(coarse.swapaxes(1, 2), 1, bins[2], shape[2]).swapaxes(1, 2)
    deep = stretched(wide, 0, bins[0], shape[0]) if shape[0] > 1 else wide
    return stretched(deep, 1, bins[1], shape[1])


def binned(pixels: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """The means of whole blocks of `bins` pixels."""
    for axis, size in enumerate(bins[:2]):
        if size > 1:
            blocks = np.arange(pixels.shape[axis] // size * size).reshape(-1, size)
            pixels = _mixed(pixels, axis, blocks, np.array(1 / size))
    if (size := int(bins[2])) == 1:
        return pixels
    end = pixels.shape[2] // size * size
    means = pixels[..., 0:end:size] + pixels[..., 1:end:size]
    for k in range(2, size):
        means += pixels[..., k:end:size]
    return np.divide(means, size, out=means)


def _mixed(image: np.ndarray, axis: int, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """An image whose planes or rows are weighted sums of its own: (n, k) `sources` say of which."""
    lines = np.ascontiguousarray(image).reshape(len(image) if axis else 1, image.shape[axis], -1)
    mixed = np.empty((len(lines), len(sources), lines.shape[2]), np.float32)
    _mix(lines, sources, np.full(sources.shape, weights, np.float32), mixed)
    return mixed.reshape(*image.shape[:axis], len(sources), *image.shape[axis + 1 :])


@kernel(fastmath=True)
def _mix(lines: np.ndarray, sources: np.ndarray, weights: np.ndarray, mixed: np.ndarray) -> None:
    for block in range(mixed.shape[0]):
        for i in range(mixed.shape[1]):
            for x in range(mixed.shape[2]):
                mixed[block, i, x] = 0
            for k in range(sources.shape[1]):
                source, weight = sources[i, k], weights[i, k]
                for x in range(mixed.shape[2]):
                    mixed[block, i, x] += weight * lines[block, source, x]


@kernel(fastmath=True)
def _blur_planes(
    image: np.ndarray, down: np.ndarray, across: np.ndarray, line: np.ndarray, blurred: np.ndarray
) -> None:
    """Convolve with two symmetric kernels, by way of one padded `line` that stays in the cache."""
    planes, rows, columns = image.shape
    high, wide = len(down) // 2, len(across) // 2
    inner = line[wide:]
    for z in range(planes):
        for y in range(rows):
            weight = down[high]
            for x in range(columns):
                inner[x] = weight * image[z, y, x]
            for k in range(1, high + 1):
                above, below, weight = max(y - k, 0), min(y + k, rows - 1), down[high + k]
                for x in range(columns):
                    inner[x] += weight * (image[z, above, x] + image[z, below, x])
            for k in range(wide):
                line[k], inner[columns + k] = inner[0], inner[columns - 1]
            weight = across[wide]
            for x in range(columns):
                blurred[z, y, x] = weight * inner[x]
            for k in range(wide):
                left, right, weight = line[k:], line[2 * wide - k :], across[k]
                for x in range(columns):
                    blurred[z, y, x] += weight * (left[x] + right[x])


@kernel(fastmath=True)
def _curvature(image: np.ndarray, scale: np.ndarray, bent: np.ndarray) -> None:
    planes, rows, columns = image.shape
    deep, down, across = scale[0], scale[1], scale[2]
    for z in range(planes):
        near, far = max(z - 1, 0), min(z + 1, planes - 1)
        for y in range(rows):
            above, below = max(y - 1, 0), min(y + 1, rows - 1)
            for x in range(columns):
                twice = image[z, y, x] + image[z, y, x]
                bent[z, y, x] = deep * (twice - image[near, y, x] - image[far, y, x])
                bent[z, y, x] += down * (twice - image[z, above, x] - image[z, below, x])
            for x in range(columns - 1):
                bent[z, y, x] += across * (image[z, y, x] - image[z, y, x + 1])
            for x in range(columns - 1):
                bent[z, y, x + 1] += across * (image[z, y, x + 1] - image[z, y, x])


def without_spikes(pixels: np.ndarray) -> np.ndarray:
    """No pixel stays brighter than all four of its neighbours."""
    calm = np.empty(pixels.shape, np.float32)
    _calm(pixels, calm)
    return calm


@kernel(fastmath=True)
def _calm(pixels: np.ndarray, calm: np.ndarray) -> None:
    planes, rows, columns = pixels.shape
    for z in range(planes):
        for y in range(rows):
            above, below = abs(y - 1) % rows, rows - 1 - abs(rows - 2 - y) % rows
            for x in range(columns):
                calm[z, y, x] = max(pixels[z, above, x], pixels[z, below, x])
            for x in range(columns - 2):
                beside = max(pixels[z, y, x], pixels[z, y, x + 2])
                calm[z, y, x + 1] = max(calm[z, y, x + 1], beside)
            for x in range(columns):
                calm[z, y, x] = min(calm[z, y, x], pixels[z, y, x])


def climb(height: np.ndarray, shore: float) -> tuple[np.ndarray, np.ndarray]:
    """The flat index of the highest pixel round each one, and those of the local maxima.

    It is -1 for pixels that are not above the `shore`. Of equals, the first is the highest.
    """
    uphill, best = np.empty(height.shape, np.int32), np.empty(height.shape[2], np.float32)
    summit = np.empty(height.shape, bool)
    line = np.full(height.shape[2] + 2, -np.inf, np.float32)
    _climb(height, np.float32(shore), line, best, uphill, summit)
    return uphill.ravel(), np.flatnonzero(summit)


@kernel
def _climb(
    height: np.ndarray,
    shore: np.float32,
    line: np.ndarray,
    best: np.ndarray,
    uphill: np.ndarray,
    summit: np.ndarray,
) -> None:
    planes, rows, columns = height.shape
    for z in range(planes):
        for y in range(rows):
            for x in range(columns):
                best[x] = shore
            for k in range(max(z - 1, 0), min(z + 2, planes)):
                for j in range(max(y - 1, 0), min(y + 2, rows)):
                    for x in range(columns):
                        line[x + 1] = height[k, j, x]
                    for x in range(columns):
                        left, middle, right = line[x], line[x + 1], line[x + 2]
                        top, side = (middle, 0) if middle > left else (left, -1)
                        top, side = (right, 1) if right > top else (top, side)
                        at, known = np.int32((k * rows + j) * columns + x + side), uphill[z, y, x]
                        higher = top > best[x]
                        best[x], uphill[z, y, x] = max(best[x], top), at if higher else known
            for x in range(columns):
                at = uphill[z, y, x]
                at = at if height[z, y, x] > shore else np.int32(-1)
                uphill[z, y, x], summit[z, y, x] = at, at == np.int32((z * rows + y) * columns + x)


def peaks(height: np.ndarray, least: float) -> np.ndarray:
    """The z, y, x and height of each local maximum above `least`."""
    summits = climb(height, least)[1]
    return np.column_stack([*np.unravel_index(summits, height.shape), height.ravel()[summits]])
