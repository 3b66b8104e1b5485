import numpy as np
import pytest
import xarray as xr
from scipy import ndimage


@pytest.fixture(scope="session")
def sliding():
    """Make a float movie of a random texture that slides by `shift` (dy, dx) each frame."""

    def make(shift=(2, -3), shape=(96, 144), frames=2, grain=2.0, seed=0):
        noise = np.random.default_rng(seed).normal(size=(2 * shape[0], 2 * shape[1]))
        spectrum = ndimage.fourier_gaussian(np.fft.fft2(noise), grain)
        moved = [ndimage.fourier_shift(spectrum, np.multiply(shift, t)) for t in range(frames)]
        movie = np.fft.ifft2(moved).real[:, : shape[0], : shape[1]]
        return 120 + 25 * movie / movie.std()

    return make


@pytest.fixture(scope="session")
def spots():
    """Draw Gaussian spots at (frames, n, 2) positions, with no noise and no background."""

    def draw(positions, shape, sigma=2.5, peak=200.0):
        y, x = (
            np.exp(-((np.arange(size) - np.asarray(positions)[..., [axis]]) ** 2) / (2 * sigma**2))
            for axis, size in enumerate(shape)
        )
        return (y * np.reshape(peak, (-1, 1))).transpose(0, 2, 1) @ x

    return draw


@pytest.fixture(scope="session")
def field_of():
    """Make a bare field from (t, y, x) components."""

    def make(vy, vx, step=4.0, **attrs):
        t, y, x = (np.arange(size) for size in np.shape(vy))
        variables = {"vy": (("t", "y", "x"), vy), "vx": (("t", "y", "x"), vx)}
        return xr.Dataset(variables, {"t": t, "y": y * step, "x": x * step}, attrs)

    return make
