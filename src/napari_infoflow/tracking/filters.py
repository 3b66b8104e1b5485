"""Fast filters on float32 (z, y, x) frames. A flat frame has one plane."""

from functools import lru_cache

import numpy as np

from ..core.kernels import kernel
from ..flow.velocimetry import filled

NOISE_PROBES = 30_000  # pixels, which give the noise to about 1%


def pixels_of(frame: np.ndarray) -> np.ndarray:
    """Finite float32 (z, y, x) pixels."""
    return filled(frame.reshape(-1, *frame.shape[-2:]))[0]


def shrunk(
    pixels: np.ndarray, diameter: float, depth: float, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A frame binned as far as leaves `diameter` at `least` pixels, its bins, and that width.

    The planes are `depth` pixel widths apart. The width is 0 along an axis of one pixel.
    """
    width = diameter / np.array([depth, 1, 1])
    bins = np.clip(width // least, 1, pixels.shape).astype(int)
    small = binned(pixels, bins)
    return small, bins, np.where(np.array(small.shape) > 1, width / bins, 0)


def pixel_noise(pixels: np.ndarray) -> float:
    """The standard deviation of the noise, from differences that smooth shapes do not have."""
    if min(pixels.shape[1:]) < 3:
        return 0.0
    apart = max(3, pixels.size // NOISE_PROBES)
    above, row, below = (pixels[:, k : pixels.shape[1] - 2 + k : apart] for k in range(3))
    return float(np.median(abs(np.diff(above - 2 * row + below, 2)))) / (6 * 0.6745)


@lru_cache(256)
def noise_gain(*sigma: float) -> float:
    """The standard deviation of `blobs` in white noise of 1."""
    point = np.pad(np.ones((1, 1, 1), np.float32), [(int(np.ceil(4 * s)),) * 2 for s in sigma])
    return float(np.linalg.norm(blobs(point, np.array(sigma))))


def blobs(image: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """The negative Laplacian of Gaussian, scaled so that it does not depend on size."""
    for axis in np.flatnonzero(sigma):
        reach = np.ceil(3.5 * sigma[axis])
        weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma[axis]) ** 2)
        weights = (weights / weights.sum()).astype(np.float32)
        lines = image.reshape(int(np.prod(image.shape[:axis])), image.shape[axis], -1)
        blurred = _blur_along(lines[..., 0], weights) if axis == 2 else _blur_across(lines, weights)
        image = blurred.reshape(image.shape)
    return _curvature(image, (sigma**2).astype(np.float32))


def enlarged(coarse: np.ndarray, bins: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Linear interpolation back to the pixels that were binned."""
    for axis in np.flatnonzero(bins > 1)[::-1]:
        at = ((np.arange(shape[axis]) + 0.5) / bins[axis] - 0.5).clip(0, coarse.shape[axis] - 1)
        low = at.astype(int)
        share = (at - low).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        rise = np.diff(coarse, axis=axis, append=np.float32(0))
        coarse = coarse.take(low, axis) + share * rise.take(low, axis)
    return coarse


def binned(pixels: np.ndarray, bins: np.ndarray) -> np.ndarray:
    return _block_means(pixels, *bins) if bins.max() > 1 else pixels


@kernel(fastmath=True)
def _block_means(pixels: np.ndarray, deep: int, high: int, wide: int) -> np.ndarray:
    planes, rows, columns = pixels.shape
    means = np.empty((planes // deep, rows // high, columns // wide), np.float32)
    line = np.empty(columns, np.float32)
    for z, y in np.ndindex(means.shape[:2]):
        line[:] = 0
        for dz, dy in np.ndindex(deep, high):
            _add(line, pixels[z * deep + dz, y * high + dy], np.float32(1 / (deep * high * wide)))
        for x in range(means.shape[2]):
            total = np.float32(0)
            for dx in range(wide):
                total += line[np.uint64(x * wide + dx)]
            means[z, y, x] = total
    return means


@kernel(fastmath=True, inline="always")
def _add(total: np.ndarray, values: np.ndarray, weight: float) -> None:
    for i in range(len(total)):
        total[i] += weight * values[i]


@kernel(fastmath=True)
def _blur_across(lines: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Convolve the middle axis. This and `_blur_along` take a tenth of scipy's time."""
    blurred, count = np.zeros(lines.shape, np.float32), lines.shape[1]
    for block, i in np.ndindex(lines.shape[:2]):
        for k in range(len(weights)):
            source = min(max(i + k - len(weights) // 2, 0), count - 1)
            _add(blurred[block, i], lines[block, source], weights[k])
    return blurred


@kernel(fastmath=True)
def _blur_along(lines: np.ndarray, weights: np.ndarray) -> np.ndarray:
    blurred, count, reach = np.zeros(lines.shape, np.float32), lines.shape[1], len(weights) // 2
    padded = np.empty(count + 2 * reach, np.float32)
    for i in range(len(lines)):
        padded[:reach], padded[reach + count :] = lines[i, 0], lines[i, -1]
        inner = padded[reach:]
        for x in range(count):
            inner[x] = lines[i, x]
        for k in range(len(weights)):
            _add(blurred[i], padded[k:], weights[k])
    return blurred


@kernel(fastmath=True)
def _curvature(image: np.ndarray, scale: np.ndarray) -> np.ndarray:
    planes, rows, _ = image.shape
    bent = np.zeros(image.shape, np.float32)
    for z, y in np.ndindex(planes, rows):
        out, row = bent[z, y], image[z, y]
        _add(out, row, np.float32(2) * scale.sum())
        for side in -1, 1:
            _add(out, image[min(max(z + side, 0), planes - 1), y], -scale[0])
            _add(out, image[z, min(max(y + side, 0), rows - 1)], -scale[1])
        _add(out[1:], row, -scale[2])
        _add(out[:-1], row[1:], -scale[2])
        out[0] -= scale[2] * row[0]
        out[-1] -= scale[2] * row[-1]
    return bent


@kernel(fastmath=True)
def without_spikes(pixels: np.ndarray) -> np.ndarray:
    """No pixel stays brighter than all four of its neighbours."""
    planes, rows, columns = pixels.shape
    calm = np.empty(pixels.shape, np.float32)
    for z, y in np.ndindex(planes, rows):
        row, out = pixels[z, y], calm[z, y]
        above, below = pixels[z, abs(y - 1) % rows], pixels[z, rows - 1 - abs(rows - 2 - y) % rows]
        for x in range(columns - 2):
            around = max(max(row[x], row[x + 2]), max(above[x + 1], below[x + 1]))
            out[x + 1] = min(row[x + 1], around)
        for x in 0, columns - 1:
            out[x] = min(row[x], max(above[x], below[x]))
    return calm


@kernel(inline="always")
def highest_beside(height: np.ndarray, z: int, y: int, x: int) -> int:
    """The flat index of the highest pixel in the cube round one. The first of equals wins."""
    planes, rows, columns = height.shape
    best, top = 0, -np.inf
    for k in range(max(z - 1, 0), min(z + 2, planes)):
        for j in range(max(y - 1, 0), min(y + 2, rows)):
            for i in range(max(x - 1, 0), min(x + 2, columns)):
                if height[k, j, i] > top:
                    best, top = (k * rows + j) * columns + i, height[k, j, i]
    return best


@kernel
def peaks(height: np.ndarray, least: float) -> np.ndarray:
    """The z, y, x and height of each local maximum above `least`."""
    _, rows, columns = height.shape
    flat = height.ravel()
    above = np.flatnonzero(flat > least)
    found, count = np.empty((len(above), 4)), 0
    for at in above:
        if (at + 1) % columns < 2 or flat[at] >= max(flat[at - 1], flat[at + 1]):
            z, y, x = at // (rows * columns), at // columns % rows, at % columns
            if highest_beside(height, z, y, x) == at:
                found[count], count = (1.0 * z, 1.0 * y, 1.0 * x, 1.0 * flat[at]), count + 1
    return found[:count]
