"""Tracks drawn as a noisy fluorescence movie."""

from typing import Unpack

import numpy as np
import pandas as pd
import xarray as xr

from ..core.data import AXES, Calibration, as_stack
from ..core.errors import InputError
from ..core.kernels import kernel
from ..core.neighbours import as_box
from ..settings.options import with_options
from ..settings.simulation import RenderOptions, RenderSettings
from ..work import map_chunks

MOST_PIXELS = 4_000_000_000
SPOT_REACH = 4  # standard deviations
MANY_PHOTONS = 30  # from here on, a skewed normal draw stands in for the slower Poisson one


@with_options(RenderSettings)
def render(
    tracks: pd.DataFrame,
    shape: tuple[int, int] | None = None,
    *,
    workers: int | None = None,
    **options: Unpack[RenderOptions],
) -> xr.DataArray:
    """Film tracks as Gaussian spots with shot noise.

    Parameters
    ----------
    tracks : DataFrame
        ``t``, ``y`` and ``x``. A ``reporter`` column multiplies each spot's brightness. Its
        ``attrs`` give the pixel size, and any periodic box.
    shape : (height, width), optional
        In pixels. By default the box, or else all the tracks.
    workers : int, optional
        How many threads to use; by default all cores.
    **options

    Returns
    -------
    DataArray
        A uint16 (t, y, x) stack from frame 0, with the tracks' calibration.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.render(nif.simulate(10, 5, box=64), peak=500).shape
    (5, 64, 64)
    """
    settings, calibration = RenderSettings(**options), Calibration.of(tracks)
    t, spots = _spots(tracks)
    spots[:, :2] /= calibration.pixel_size
    period = as_box(tracks.attrs.get("box"))[1:] / calibration.pixel_size
    extent = np.where(period > 0, period, spots[:, :2].max(0) + SPOT_REACH * settings.sigma)
    sides = np.asarray(extent.clip(1, MOST_PIXELS).round().astype(int) if shape is None else shape)
    if sides.shape != (2,) or sides.dtype.kind not in "iu" or sides.min() < 1:
        raise InputError(f"shape must be a height and a width in whole pixels, not {shape}.")
    size = (int(t[-1]) + 1, *sides.tolist())
    if np.prod(size, dtype=float) > MOST_PIXELS:
        raise InputError(f"A movie of shape {size} is past the limit of {MOST_PIXELS:,} pixels.")
    spots[:, :2] += t[:, None] * settings.drift
    by_frame = np.split(spots, np.searchsorted(t, np.arange(1, size[0])))
    chunks = ((frame, spots, size[1:], period, settings) for frame, spots in enumerate(by_frame))
    movie = np.empty(size, np.uint16)
    images = map_chunks(_film, chunks, total=size[0], label="Drawing frames", workers=workers)
    for frame, image in enumerate(images):
        movie[frame] = image
    return as_stack(xr.DataArray(movie, dims=AXES, attrs=calibration.attrs))


def _spots(tracks: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The frames and the (n, 3) y, x and brightness of the complete rows, in order of time."""
    if missing := [axis for axis in AXES if axis not in tracks]:
        raise InputError(f"The tracks have no column {', '.join(missing)}.")
    glow = pd.to_numeric(tracks["reporter"], errors="coerce") if "reporter" in tracks else 1
    rows = tracks[list(AXES)].assign(glow=glow).fillna({"glow": 1}).to_numpy(float)
    rows = rows[np.isfinite(rows).all(1)]
    if not len(rows):
        raise InputError("The tracks hold no positions to draw.")
    if (rows[:, 0] < 0).any() or (rows[:, 0] % 1).any():
        raise InputError("t must count whole frames from 0.")
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    return rows[:, 0], np.ascontiguousarray(rows[:, 1:])


def _film(
    frame: int,
    spots: np.ndarray,
    shape: tuple[int, ...],
    period: np.ndarray,
    settings: RenderSettings,
) -> np.ndarray:
    light = np.full(shape, settings.background, np.float32)
    _add_spots(light, _wrapped(spots, period, settings.sigma), settings.sigma, settings.peak)
    return _count_photons(light, np.random.default_rng([settings.seed, frame]))


def _wrapped(spots: np.ndarray, period: np.ndarray, sigma: float) -> np.ndarray:
    """Spots inside the box, with a copy of those whose light crosses its side."""
    for axis in np.flatnonzero(period):
        shift = period[axis] * (np.arange(3) == axis)
        spots = spots - np.floor(spots[:, [axis]] / period[axis]) * shift
        low = spots[:, axis] < SPOT_REACH * sigma
        high = spots[:, axis] > period[axis] - SPOT_REACH * sigma
        spots = np.concatenate([spots, spots[low] + shift, spots[high] - shift])
    return spots


@kernel(fastmath=True)
def _add_spots(light: np.ndarray, spots: np.ndarray, sigma: float, peak: float) -> None:
    height, width = light.shape
    reach = SPOT_REACH * sigma
    across = np.empty(width, np.float32)
    for n in range(len(spots)):
        y, x, top = spots[n, 0], spots[n, 1], peak * max(spots[n, 2], 0)
        left, right = int(max(np.ceil(x - reach), 0)), int(min(x + reach + 1, width))
        for column in range(left, right):
            across[column] = np.exp(-0.5 * ((column - x) / sigma) ** 2)
        for row in range(int(max(np.ceil(y - reach), 0)), int(min(y + reach + 1, height))):
            level = np.float32(top * np.exp(-0.5 * ((row - y) / sigma) ** 2))
            for column in range(left, right):
                light[row, column] += level * across[column]


@kernel(fastmath=True)
def _count_photons(light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    counts = np.empty(light.shape, np.uint16)
    for row in range(light.shape[0]):
        for column in range(light.shape[1]):
            mean = np.float64(light[row, column])
            if mean < MANY_PHOTONS:
                photons = float(rng.poisson(mean))
            else:
                z = rng.standard_normal()
                photons = mean + np.sqrt(mean) * z + (z * z - 1) / 6 + 0.5
            counts[row, column] = min(max(photons, 0.0), 65535.0)
    return counts
