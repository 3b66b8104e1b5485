"""The size of the things in a frame: nuclei, cells, or the grain of a texture."""

from itertools import product

import numpy as np
from scipy import fft

SIDE = 256  # of the part that is examined
SCALES = np.geomspace(0.7, 24, 62)


def busiest_part(image: np.ndarray, side: int, mask: np.ndarray | None) -> tuple[slice, slice]:
    """The tile of at most `side` pixels each way that has the most contrast inside the `mask`."""
    coarse = image[::8, ::8].astype(float)
    coarse[~np.isfinite(coarse)] = np.nan
    contrast = np.nan_to_num(np.abs(np.diff(coarse, append=np.nan)))
    if mask is not None:
        contrast *= mask[::8, ::8]
    rows, columns = (
        np.linspace(0, max(size - side, 0), -(-size // side), dtype=int) for size in image.shape
    )
    y, x = max(
        product(rows, columns),
        key=lambda at: contrast[at[0] // 8 :, at[1] // 8 :][: side // 8, : side // 8].sum(),
    )
    return slice(y, y + side), slice(x, x + side)


def grain_size(image: np.ndarray, mask: np.ndarray | None = None) -> float:
    """The full width at half maximum, in pixels, of the blobs that a finite image is made of.

    It comes from the finest scale at which the energy of a Laplacian of Gaussian peaks. Weighted
    by the cube of the scale, that is at a Gaussian blob's own σ. It is 0 for a flat image.
    """
    part = image[busiest_part(image, SIDE, mask)]
    if not (contrast := np.ptp(part)):
        return 0.0
    part = (part - part.mean()) / contrast * np.outer(*(_fade(size) for size in part.shape))
    power = np.abs(fft.rfft2(part)) ** 2
    ky, kx = (2 * np.pi * k for k in (fft.fftfreq(len(part)), fft.rfftfreq(part.shape[1])))
    power -= power[np.abs(ky) > 2][:, kx > 2].mean()  # camera noise
    power *= (ky[:, None] ** 2 + kx**2) ** 2
    blur_y, blur_x = (np.exp(-(np.outer(SCALES, k) ** 2)) for k in (ky, kx))
    energy = SCALES**3 * ((blur_y @ power) * blur_x).sum(1)
    peaks = (energy >= np.append(energy[1:], 0)) & (energy > max(energy.max() / 2, 0))
    return float(2.355 * SCALES[peaks.argmax()])


def extent(grain: float) -> float:
    """How wide a cell is. Large ones have flat tops, and a disc is 1.4 times its grain size."""
    return max(grain, 1.5 * grain - 3)


def _fade(size: int) -> np.ndarray:
    """Weights that fall to zero at both ends, so that the border is not taken for an edge."""
    inward = np.minimum(np.arange(size), np.arange(size)[::-1]) + 0.5
    return np.sin(np.pi / 2 * np.minimum(8 * inward / size, 1), dtype=np.float32) ** 2
