"""Fast filters on float32 (z, y, x) frames. A flat frame has one plane."""

from functools import lru_cache

import numpy as np

from ..core.kernels import kernel
from ..flow.velocimetry import filled

NOISE_PROBES = 30_000  # pixels, which give the noise to about 1%
MOSTLY_SEEN, BRIGHTER = 0.6, 1.1  # a share, and times black: else the zeros are the ground itself


def pixels_of(frame: np.ndarray) -> np.ndarray:
    """Finite float32 (z, y, x) pixels.

    Registration leaves a border of zeros, whose edge would answer as a row of nuclei does. Where
    the camera's own black lies well above 0, that border is raised to it.
    """
    pixels = filled(frame.reshape(-1, *frame.shape[-2:]))[0]
    if pixels[:, [0, 0, -1, -1], [0, -1, 0, -1]].all():
        return pixels
    probes = pixels.ravel()[:: 1 + 2 * (pixels.size // NOISE_PROBES)]
    if np.count_nonzero(probes) > MOSTLY_SEEN * len(probes):
        darkest, black = np.quantile(probes[probes != 0], (0.002, 0.2))
        if darkest > black / 2 > 0 and black < probes.max() / BRIGHTER:
            return np.where(pixels == 0, np.float32(black), pixels)
    return pixels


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
    by_plane = np.median(abs(np.diff(above - 2 * row + below, 2)), axis=(1, 2))
    return float(np.quantile(by_plane, 0.9)) / (6 * 0.6745)  # dark planes have little shot noise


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


def less_enlarged(image: np.ndarray, coarse: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """`image` less a `coarse` one, which is interpolated back to the pixels that were binned."""
    for axis in 2, 0, 1:
        at = (np.arange(image.shape[axis]) + 0.5) / bins[axis] - 0.5
        at = at.clip(0, coarse.shape[axis] - 1)
        lines = coarse.reshape(int(np.prod(coarse.shape[:axis])), coarse.shape[axis], -1)
        shape = (*coarse.shape[:axis], len(at), *coarse.shape[axis + 1 :])
        coarse = _interpolated(lines, at).reshape(shape)
    return np.subtract(image, coarse, out=coarse)


@kernel(fastmath=True)
def _interpolated(lines: np.ndarray, at: np.ndarray) -> np.ndarray:
    found = np.empty((len(lines), len(at), lines.shape[2]), np.float32)
    for block, i in np.ndindex(found.shape[:2]):
        low = int(at[i])
        high, share = min(low + 1, lines.shape[1] - 1), np.float32(at[i] - low)
        for k in range(lines.shape[2]):
            first = lines[block, low, k]
            found[block, i, k] = first + share * (lines[block, high, k] - first)
    return found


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


@kernel
def climb(height: np.ndarray, shore: np.float32) -> tuple[np.ndarray, np.ndarray]:
    """The flat index of the highest pixel round each one, and those of the local maxima.

    It is -1 for pixels that are not above the `shore`. Of equals, the first is the highest.
    """
    planes, rows, columns = height.shape
    uphill, summits = np.empty(height.shape, np.int32), [0][:0]
    best = np.empty(columns, np.float32)
    for z, y in np.ndindex(planes, rows):
        line, start = uphill[z, y], (z * rows + y) * columns
        best[:], line[:] = -np.inf, -1
        for k in range(max(z - 1, 0), min(z + 2, planes)):
            for j in range(max(y - 1, 0), min(y + 2, rows)):
                first, beside = (k * rows + j) * columns, height[k, j]
                _keep_higher(best[1:], line[1:], beside[:-1], first)
                _keep_higher(best, line, beside, first)
                _keep_higher(best[:-1], line[:-1], beside[1:], first + 1)
        own = height[z, y]
        for x in range(columns):
            line[x] = line[x] if own[x] > shore else -1
        for x in range(columns):
            if line[x] == start + x:
                summits.append(start + x)
    return uphill.ravel(), np.array(summits)


@kernel(inline="always")
def _keep_higher(best: np.ndarray, where: np.ndarray, values: np.ndarray, first: int) -> None:
    for x in range(len(values)):
        higher = values[x] > best[x]
        best[x] = values[x] if higher else best[x]
        where[x] = np.int32(first + x) if higher else where[x]


def peaks(height: np.ndarray, least: float) -> np.ndarray:
    """The z, y, x and height of each local maximum above `least`."""
    summits = climb(height, np.float32(least))[1]
    return np.column_stack([*np.unravel_index(summits, height.shape), height.ravel()[summits]])
