"""Nuclei in one frame.

A frame is binned until a nucleus is a few pixels wide, its background is taken off, and a logarithm
evens out bright and dim nuclei. Each hill of the Laplacian of Gaussian is then one nucleus.
Frames are (z, y, x) here, with one plane if they are flat, and lengths are in pixel widths.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.kernels import kernel
from .filters import (
    binned,
    blobs,
    climb,
    less_enlarged,
    noise_gain,
    peaks,
    pixel_noise,
    shrunk,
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
    """`pixels_of` a frame whose planes are `depth` apart, made ready to find nuclei in."""
    light, bins, width = shrunk(without_spikes(pixels), diameter, depth, BINNED_WIDTH)
    coarse_bins = np.clip(np.ceil(width * 0.6), 1, light.shape).astype(int)
    ground = _background(binned(light, coarse_bins), width / coarse_bins)
    return Relief(less_enlarged(light, ground, coarse_bins), bins, width)


def _background(coarse: np.ndarray, width: np.ndarray) -> np.ndarray:
    """The smooth floor under everything that is narrower than a few nuclei."""
    window = np.rint(BACKGROUND_WIDTH * width).astype(int) | 1
    window[0] = 1  # each plane has its own
    rim = [(side // 2, side // 2) for side in window]
    floor = ndimage.grey_opening(np.pad(coarse, rim, "edge"), window, mode="nearest")
    floor = ndimage.uniform_filter(floor, window // 2 | 1)
    return floor[tuple(slice(a, a + n) for (a, _), n in zip(rim, coarse.shape, strict=True))]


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


def find_spots(pixels: np.ndarray, diameter: float, depth: float, faintest: float) -> Spots:
    """The nuclei in `pixels_of` a frame that are brighter than `faintest`."""
    light, bins, width = relief_of(pixels, diameter, depth)
    evened = light * np.float32(1 / (KNEE * faintest))
    evened += 1
    np.log(np.maximum(evened, 0.5, out=evened), out=evened)
    least = GAIN * np.log1p(1 / KNEE)
    tops, sums, passes = _hills(blobs(evened, BLUR * width), light, least)
    scale = np.divide(1, width, out=np.zeros(3), where=width > 0)
    highest = _join(tops, sums, passes[np.argsort(-passes[:, 2])], scale)
    sums = sums[highest & (tops > least) & (sums[:, 5] > 0)]
    points = (sums[:, :3] / sums[:, 3:4] + 0.5) * bins - 0.5
    margin = np.minimum(points + 0.5, np.array(pixels.shape) - 0.5 - points)[:, 1:].min(1)
    whole = margin >= EDGE * diameter
    return Spots(points[whole] * (depth, 1, 1), sums[whole, 5] * bins.prod())


@kernel
def _summit(uphill: np.ndarray, at: int) -> int:
    while uphill[at] != at:
        uphill[at] = uphill[uphill[at]]
        at = uphill[at]
    return at


@kernel
def _hills(height: np.ndarray, light: np.ndarray, least: float) -> tuple[np.ndarray, ...]:
    """Each hill's height and sums, and the two hills and the height of each high pass.

    The sums are z, y, x, 1 and the light, all weighted by height, and then the plain light.
    """
    planes, rows, columns = height.shape
    flat, shore = height.ravel(), np.float32(CORE * least)
    hill, summits = climb(height, shore)
    tops, sums = flat[summits], np.zeros((len(summits), 6))
    for n, at in enumerate(summits):
        hill[at] = -2 - n
    passes = [(0.0, 0.0, 0.0)]  # numba needs a first row
    for z, y in np.ndindex(planes, rows):
        start = (z * rows + y) * columns
        for x in range(columns):
            at = top = start + x
            if hill[at] == -1:
                continue
            while hill[top] >= 0:
                top = hill[top]
            hill[at] = hill[top]
            n = -2 - hill[at]
            weight = max(flat[at] - CORE * tops[n], 0)
            for k, value in enumerate((1.0 * z, 1.0 * y, 1.0 * x, 1.0, 1.0 * light[z, y, x])):
                sums[n, k] += weight * value
            sums[n, 5] += light[z, y, x]
            for place, stride in (z, rows * columns), (y, columns), (x, 1):
                if place and hill[at - stride] != hill[at] and hill[at - stride] != -1:
                    other, saddle = -2 - hill[at - stride], min(flat[at], flat[at - stride])
                    if saddle > NECK * min(tops[n], tops[other]):
                        passes.append((1.0 * n, 1.0 * other, 1.0 * saddle))
    return tops, sums, np.array(passes)[1:]


@kernel
def _join(tops: np.ndarray, sums: np.ndarray, passes: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Add the `sums` of each nucleus's hills to its highest one's, and say which those are.

    `scale` is the diameters in a pixel, along each axis.
    """
    uphill = np.arange(len(tops))
    for k in range(len(passes)):
        one, other = _summit(uphill, int(passes[k, 0])), _summit(uphill, int(passes[k, 1]))
        saddle = passes[k, 2]
        low, top = (one, other) if tops[one] < tops[other] else (other, one)
        squared = 0.0
        for axis in range(3):
            apart = sums[low, axis] / sums[low, 3] - sums[top, axis] / sums[top, 3]
            squared += (apart * scale[axis]) ** 2
        ratio = sums[low, 4] * sums[top, 3] / (sums[low, 3] * sums[top, 4])
        oval = squared < CLOSE**2 and 1 / ALIKE < ratio < ALIKE and saddle > NECK * tops[low]
        if low != top and (oval or (squared < NEAR**2 and saddle > SHALLOW * tops[low])):
            uphill[low] = top
            sums[top] += sums[low]
    return uphill == np.arange(len(tops))
