"""Movies with a known flow: blobs carried by a vortex plus a shear of up to 6 px per frame."""

import numpy as np

BRIGHT = {"per_window": 10, "peak": 200}
DIM = {"per_window": 3, "peak": 50}
SIGMA, BACKGROUND, FASTEST = 3.0, 100, 6.0


def displacement(y, x, side):
    """How far what is at (y, x) moves by the next frame, as (dy, dx) in pixels."""
    y, x = (y - side / 2) / (side / 5), (x - side / 2) / (side / 5)
    swirl = 0.87 * FASTEST * np.exp((1 - y**2 - x**2) / 2)
    return swirl * x, -swirl * y - 0.12 * FASTEST * y


def vortex_movie(frames=2, side=1024, *, per_window=10, peak=200, seed=0):
    """A (frames, side, side) uint16 movie with shot noise, and `per_window` blobs in 32² px."""
    rng = np.random.default_rng(seed)
    margin = 24
    extent = side + 2 * margin
    points = rng.uniform(0, extent, (2, round(per_window * extent**2 / 32**2)))
    movie = np.empty((frames, side, side), np.uint16)
    for frame in movie:
        light = _blobs(points, extent)[margin:-margin, margin:-margin]
        frame[:] = rng.poisson(BACKGROUND + peak * light)
        points = (points + displacement(*(points - margin), side)) % extent
    return movie


def _blobs(points, extent):
    pixels = np.rint(points).astype(int)[..., None] + np.arange(-12, 13)
    down, across = np.exp(-((pixels - points[..., None]) ** 2) / (2 * SIGMA**2))
    y, x = pixels % extent
    index, light = y[:, :, None] * extent + x[:, None], down[:, :, None] * across[:, None]
    return np.bincount(index.ravel(), light.ravel(), extent**2).reshape(extent, extent)


def rms_error(dy, dx, y, x, side):
    """The RMS length of the error of (..., y, x) displacements, over those that were measured."""
    true_y, true_x = displacement(np.asarray(y)[:, None], np.asarray(x), side)
    return float(np.sqrt(np.nanmean((dy - true_y) ** 2 + (dx - true_x) ** 2)))
