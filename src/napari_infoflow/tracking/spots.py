"""Nuclei in one frame.

A frame is binned until a nucleus is a few pixels wide, its background is taken off, and a logarithm
evens out bright and dim nuclei. Each hill of the Laplacian of Gaussian is then one nucleus.
Frames are (z, y, x) here, with one plane if they are flat, and lengths are in pixel widths.
"""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.kernels import kernel
from .filters import (
    RawFrame,
    binned,
    binning,
    blobs,
    climb,
    enlarged,
    noise_gain,
    peaks,
    pixel_noise,
    without_spikes,
)
from .size import ABOVE_NOISE, ROUNDING, without_outliers

BINNED_WIDTH = 5.5  # px: binning leaves a nucleus at least this wide
BLUR = 0.2  # diameters: a disc answers most at 0.35, but touching nuclei part at less
GAIN = 0.4  # what a nucleus of brightness 1 then answers
BACKGROUND_WIDTH = 4  # diameters: anything wider is glow
FAINTEST = 1 / 60  # of a bright nucleus: fainter things are debris, or out of focus
ABOVE_TEXTURE = 3.7  # times the depth of the ground's pits, which its bumps stay below
VALLEY = 3  # times fewer peaks above that level than at the pits', if those are texture
KNEE = 4  # times the faintest cell: brightness counts in proportion below, and by its log above
# Two hills are one nucleus if their saddle is above a share of the lower, and their centres are
# within so many diameters. Those of two whole nuclei lie further apart than the halves of one.
SHALLOW, NEAR = 0.85, 0.9
NECK, CLOSE = 0.2, 0.97  # the same for the ends of an oval, which are alike in brightness
ALIKE = 1.5  # times
CORE = 0.2  # of a hill's height: what lies above gives its position
EDGE = 0.35  # diameters: nearer to the border, a nucleus is cut and its centre is wrong
TILE_SIDE = 1280  # px: a larger frame is searched in tiles, which need little memory
HALO = 12  # diameters round a tile: the background sees 6 far, and no clump is wider than the rest
TILE_HALOS = 12  # in a tile's side at least, so that little is searched twice


class Spots(NamedTuple):
    """The cells of one frame."""

    points: np.ndarray  # (n, 3) z, y, x
    mass: np.ndarray  # what a division shares out: light, or a mask's area


class Relief(NamedTuple):
    """A binned frame."""

    light: np.ndarray  # above the background
    bins: np.ndarray  # pixels in each of its own, along z, y and x
    width: np.ndarray  # of a nucleus, in its own pixels


def relief_of(pixels: np.ndarray, diameter: float, depth: float) -> Relief:
    """The `pixels` of a frame whose planes are `depth` apart, made ready to find nuclei in."""
    bins, coarse_bins, width = _bins(pixels.shape, diameter, depth)
    light = binned(without_spikes(pixels), bins)
    ground = _background(binned(light, coarse_bins), width / coarse_bins)
    light -= enlarged(ground, coarse_bins, light.shape)
    return Relief(light, bins, width)


def _bins(shape: tuple[int, ...], diameter: float, depth: float) -> tuple[np.ndarray, ...]:
    """The bins of a `Relief`, those of its background in its own pixels, and its width."""
    bins, width = binning(shape, diameter, depth, BINNED_WIDTH)
    return bins, np.clip(np.ceil(width * 0.6), 1, shape // bins).astype(int), width


def _background(coarse: np.ndarray, width: np.ndarray) -> np.ndarray:
    """The smooth floor under everything that is narrower than a few nuclei."""
    window = np.rint(BACKGROUND_WIDTH * width).astype(int) | 1
    window[0] = 1  # each plane has its own
    rim = [(side // 2, side // 2) for side in window]
    floor = np.pad(coarse, np.multiply(rim, 3), "edge")
    for extreme, axis in product((np.minimum, np.maximum), (1, 2)):  # an opening
        floor = _running(extreme, floor, window[axis], axis)
    floor = ndimage.uniform_filter(floor, window // 2 | 1)
    return floor[tuple(slice(a, a + n) for (a, _), n in zip(rim, coarse.shape, strict=True))]


def _running(extreme: np.ufunc, image: np.ndarray, side: int, axis: int) -> np.ndarray:
    """The `extreme` of each whole run of `side` pixels, in a fraction of scipy's time."""
    image, covered = image.swapaxes(0, axis), 1
    while step := min(covered, side - covered):
        image, covered = extreme(image[:-step], image[step:]), covered + step
    return image.swapaxes(0, axis)


def faintest_cell(frames: list[np.ndarray], diameter: float, depth: float) -> float:
    """How bright a nucleus must be to stand out from the noise and texture of some frames."""
    noises, tops, pits = zip(*(_bumps(pixels, diameter, depth) for pixels in frames), strict=True)
    noise, heights, depths = np.median(noises), np.concatenate(tops), np.concatenate(pits)
    rounding = ROUNDING * max(float(abs(pixels).max()) for pixels in frames)
    least = float(max(ABOVE_NOISE * noise, rounding)) or 1.0
    if not len(tall := heights[heights > least]):
        return least
    bright = np.quantile(tall, 0.5, weights=tall**2, method="inverted_cdf")
    if len(depths := depths[ABOVE_TEXTURE * depths < bright / 2]):
        texture = np.median(depths)
        octaves = np.histogram(heights / texture, [0.6, 1.2, ABOVE_TEXTURE, 2 * ABOVE_TEXTURE])[0]
        if octaves[0] > VALLEY * octaves[2]:
            least = max(least, ABOVE_TEXTURE * (texture - noise))
    usual = without_outliers(tall, len(frames), 1).max()
    return float(max(least, FAINTEST * min(bright, usual)))


def _bumps(
    pixels: np.ndarray, diameter: float, depth: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """A frame's noise, the heights of its bumps, and the depths of the pits in its ground.

    Texture has pits as deep as its bumps are high, while the moat round a cell is shallow.
    """
    light, bins, width = relief_of(pixels, diameter, depth)
    noise = pixel_noise(pixels) / np.sqrt(bins.prod()) * noise_gain(*BLUR * width) / GAIN
    response = blobs(light, BLUR * width) / np.float32(GAIN)
    pits = peaks(-response, 0.0)
    around = ndimage.maximum_filter(response, np.rint(1.5 * width).astype(int) | 1)
    lone = pits[:, 3] > around[tuple(pits[:, :3].astype(int).T)]
    return noise, peaks(response, 0.0)[:, 3], pits[lone, 3]


def find_spots(frame: RawFrame, diameter: float, depth: float, faintest: float) -> Spots:
    """The nuclei in a frame that are brighter than `faintest`, in the order of their summits."""
    shape, found = frame.values.shape, []
    bins, coarse_bins, _ = _bins(shape, diameter, depth)
    for tile in product(*(_spans(shape[k], bins[k] * coarse_bins[k], diameter) for k in (1, 2))):
        parts, low, high = zip(*tile, strict=True)
        summits, points, light = _nuclei(frame.pixels(*parts), diameter, depth, faintest)
        corner = (0, *(part.start for part in parts))
        summits += corner
        own = ((summits[:, 1:] >= low) & (summits[:, 1:] < high)).all(1)
        found.append((summits[own], points[own] + corner, light[own]))
    summits, points, light = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(np.ravel_multi_index(tuple(summits.T), shape), kind="stable")
    margin = np.minimum(points + 0.5, np.array(shape) - 0.5 - points)[:, 1:].min(1)
    whole = order[margin[order] >= EDGE * diameter]
    return Spots(points[whole] * (depth, 1, 1), light[whole])


def _spans(size: int, block: int, diameter: float) -> Iterator[tuple[slice, int, int]]:
    """Along one axis, what each tile reads, and from where to where its own summits lie.

    Tiles start at whole blocks, so that they are binned as the frame would be.
    """
    halo = block * int(np.ceil(HALO * diameter / block))
    count = -(-size // max(TILE_SIDE, TILE_HALOS * halo))
    for low, high in pairwise([*(np.arange(count) * size // count // block * block), size]):
        yield slice(max(low - halo, 0), high + halo), low, high


def _nuclei(
    pixels: np.ndarray, diameter: float, depth: float, faintest: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (n, 3) summits and centres of the nuclei, as indices into `pixels`, and their light."""
    light, bins, width = relief_of(pixels, diameter, depth)
    evened = light * np.float32(1 / (KNEE * faintest))
    evened += 1
    np.log(evened.clip(0.5, np.inf, out=evened), out=evened)
    height, least = blobs(evened, BLUR * width), GAIN * np.log1p(1 / KNEE)
    hill, summits = climb(height, CORE * least)
    tops, sums = height.ravel()[summits], np.zeros((len(summits), 6))
    room = np.count_nonzero(width) * np.count_nonzero(hill >= 0)
    passes, saddles = np.empty((room, 2), np.int64), np.empty(room, np.float32)
    hill[summits] = -2 - np.arange(len(summits))
    count = _survey(height.ravel(), light, hill, tops, sums, passes, saddles)
    order, joined = np.argsort(-saddles[:count], kind="stable"), np.arange(len(tops))
    scale = np.divide(1, width, out=np.zeros(3), where=width > 0)
    _join(tops, passes[order], saddles[order], scale, sums, joined)
    kept = (joined == np.arange(len(tops))) & (tops > least) & (sums[:, 5] > 0)
    summits, sums = np.column_stack(np.unravel_index(summits[kept], light.shape)), sums[kept]
    return summits * bins, (sums[:, :3] / sums[:, 3:4] + 0.5) * bins - 0.5, sums[:, 5] * bins.prod()


@kernel
def _summit(uphill: np.ndarray, at: int) -> int:
    while uphill[at] != at:
        uphill[at] = uphill[uphill[at]]
        at = uphill[at]
    return at


@kernel
def _survey(
    height: np.ndarray,
    light: np.ndarray,
    hill: np.ndarray,
    tops: np.ndarray,
    sums: np.ndarray,
    passes: np.ndarray,
    saddles: np.ndarray,
) -> int:
    """Write each hill's `sums`, and the two hills and the height of each high pass. Count those.

    `hill` leads each pixel up to its summit, which holds -2 less its number. The sums are z, y, x,
    1 and the light, all weighted by height, and then the plain light.
    """
    planes, rows, columns = light.shape
    count = 0
    for z in range(planes):
        for y in range(rows):
            for x in range(columns):
                at = (z * rows + y) * columns + x
                mark = hill[at]
                if mark == -1:
                    continue
                while mark >= 0:
                    mark = hill[mark]
                hill[at], n = mark, -2 - mark
                weight = max(height[at] - CORE * tops[n], 0.0)
                sums[n, 0] += weight * z
                sums[n, 1] += weight * y
                sums[n, 2] += weight * x
                sums[n, 3] += weight
                sums[n, 4] += weight * light[z, y, x]
                sums[n, 5] += light[z, y, x]
                for before in at - rows * columns * (z > 0), at - columns * (y > 0), at - (x > 0):
                    if (hill[before] != mark) & (hill[before] != -1):
                        other, saddle = -2 - hill[before], min(height[at], height[before])
                        if saddle > NECK * min(tops[n], tops[other]):
                            passes[count, 0], passes[count, 1], saddles[count] = n, other, saddle
                            count += 1
    return count


@kernel
def _join(
    tops: np.ndarray,
    passes: np.ndarray,
    saddles: np.ndarray,
    scale: np.ndarray,
    sums: np.ndarray,
    uphill: np.ndarray,
) -> None:
    """Add the `sums` of each nucleus's hills to its highest one's, and point `uphill` to that.

    `scale` is the diameters in a pixel, along each axis.
    """
    for k in range(len(passes)):
        one, other = _summit(uphill, passes[k, 0]), _summit(uphill, passes[k, 1])
        saddle = saddles[k]
        low, top = (one, other) if tops[one] < tops[other] else (other, one)
        squared = 0.0
        for axis in range(3):
            apart = sums[low, axis] / sums[low, 3] - sums[top, axis] / sums[top, 3]
            squared += (apart * scale[axis]) ** 2
        ratio = sums[low, 4] * sums[top, 3] / (sums[low, 3] * sums[top, 4])
        oval = squared < CLOSE**2 and 1 / ALIKE < ratio < ALIKE and saddle > NECK * tops[low]
        if low != top and (oval or (squared < NEAR**2 and saddle > SHALLOW * tops[low])):
            uphill[low] = top
            for column in range(sums.shape[1]):
                sums[top, column] += sums[low, column]
