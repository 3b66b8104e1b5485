"""How wide the nuclei in a movie are: the scale at which each blob stands out most."""

import numpy as np

from ..core.kernels import kernel
from ..settings.tracking import SMALLEST_DIAMETER
from .filters import binned, binning, blobs, noise_gain, peaks, pixel_noise, without_spikes

SIZE_STEP = 2 ** (1 / 3)
LARGEST_DIAMETER = 160  # px, unless one is given
BINNED_WIDTH = 4  # px: enough to place a blob, though not to part it from its neighbour
ABOVE_NOISE = 5  # standard deviations, which noise seldom passes in a frame
ROUNDING = 1e-4  # of the brightest pixel: float32 sums are no more exact
WIDER = 0.1  # the power of its size that favours a hollow nucleus over the parts of its rim
GROUND = 0.05  # the quantile of a frame's pixels that is taken as black
FAINT = 20  # times lower than the highest blob, as square roots: that is the ground's texture
SPECKS, OUTLYING = (
    3,
    1.8,
)  # so many in a frame may be dirt, and count as only so many times brighter
RIVALS = 4.5  # times: blobs that differ more in size are cells in a colony, or specks in a cell
MOST_BLOBS = 2000  # the highest of a frame, which are compared in pairs


def spot_diameter(frames: list[np.ndarray], depth: float) -> float:
    """The typical diameter of the nuclei in the pixels of some frames, or 0 if there are none."""
    size, height = np.concatenate([_sizes(pixels, depth) for pixels in frames]).T
    if not len(size):
        return 0.0
    size, height = (each[height > height.max() / FAINT] for each in (size, height))
    height = without_outliers(height, len(frames), OUTLYING)
    # Weighted, so that specks and the ground's own texture have little say.
    typical = np.quantile(size, 0.5, weights=height**3 * size, method="inverted_cdf")
    return max(float(typical), SMALLEST_DIAMETER)


def without_outliers(heights: np.ndarray, frames: int, times: float) -> np.ndarray:
    """The `heights` of the blobs in some `frames`, of which none is `times` above all but a few."""
    few = SPECKS * frames
    return heights.clip(max=times * np.sort(heights)[-few - 1]) if len(heights) > few else heights


def _sizes(pixels: np.ndarray, depth: float) -> np.ndarray:
    """The diameter and height of each blob that answers more than any that it overlaps."""
    largest = min(LARGEST_DIAMETER, *pixels.shape[1:])
    count = max(int(np.log(largest / SMALLEST_DIAMETER) / np.log(SIZE_STEP)), 0) + 1
    blur = 1 / (2 * np.sqrt(2 + (len(pixels) > 1)))  # at which a disc, or a ball, answers most
    # A square root, so that a nucleus stands out from the ground more than its texture does.
    ground = np.quantile(pixels[:, ::4, ::4], GROUND) - 2 * pixel_noise(pixels)
    pixels = np.sqrt((pixels - np.float32(ground)).clip(0))
    noise, pixels = pixel_noise(pixels), without_spikes(pixels)
    rounding = ROUNDING * float(abs(pixels).max())
    found = []
    for diameter in SMALLEST_DIAMETER * SIZE_STEP ** np.arange(count):
        bins, width = binning(pixels.shape, diameter, depth, BINNED_WIDTH)
        chance = noise / np.sqrt(bins.prod()) * noise_gain(*blur * width)
        tops = peaks(blobs(binned(pixels, bins), blur * width), max(ABOVE_NOISE * chance, rounding))
        places = ((tops[:, :3] + 0.5) * bins - 0.5) * (depth, 1, 1)
        found.append(
            np.column_stack([places, np.full(len(tops), diameter), tops[:, 3] * diameter**WIDER])
        )
    every = np.concatenate(found)
    return _unrivalled(every[np.argsort(-every[:, 4], kind="stable")[:MOST_BLOBS]])


def _unrivalled(seen: np.ndarray) -> np.ndarray:
    """The diameter and height of the (z, y, x, diameter, height) blobs, given from the highest,
    that no higher rival overlaps. The diameter lies between those at which the blob was seen."""
    free, beside = np.ones(len(seen), bool), np.zeros((len(seen), 2))
    _compare(seen, free, beside)
    (diameter, height), (smaller, larger) = seen[free, 3:].T, beside[free].T
    bend = 2 * height - smaller - larger + 1e-30
    steps = np.where(smaller * larger > 0, 0.5 * (larger - smaller) / bend, 0)
    return np.column_stack([diameter * SIZE_STEP**steps, height])


@kernel
def _compare(seen: np.ndarray, free: np.ndarray, beside: np.ndarray) -> None:
    """Clear `free` for a blob with a higher rival, and note its heights at the sizes `beside`."""
    for i in range(len(seen)):
        for k in range(i):
            small, large = min(seen[i, 3], seen[k, 3]), max(seen[i, 3], seen[k, 3])
            squared = 0.0
            for axis in range(3):
                squared += (seen[i, axis] - seen[k, axis]) ** 2
            if squared < (0.5 * large + 0.25 * small) ** 2 and large < RIVALS * small:
                free[i] = False
                if small < large < 1.01 * SIZE_STEP * small:
                    side = int(seen[i, 3] == large)
                    beside[k, side] = max(beside[k, side], seen[i, 4])
