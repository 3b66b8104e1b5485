"""What is known of a movie before PIV: its mask, the size of its cells, and their tracks."""

from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import fft
from scipy.spatial import KDTree

from ..core.data import AXES, Calibration, as_stack, in_memory, rescale_tracks
from ..core.errors import InputError
from ..core.rows import Rows, as_rows, take
from ..settings.flow import SMALLEST_WINDOW
from .velocimetry import filled

EXCERPTS, EXCERPT_SIDE = 3, 512  # early, middle and late, with a few hundred cells each
GRAIN_SIDE = 256  # px of a frame that are examined for its grain
SCALES = np.geomspace(0.7, 24, 62)  # px, 6% apart
CLEAR_PEAK = 0.5  # of the highest: a weaker peak at a finer scale is detail within the cells
NOISE_FREQUENCY = 2  # radians a pixel: optics pass little above it, so the rest is the camera's
NEAREST = 6  # neighbours, which say how crowded a cell is
PROBED_FRAMES, PROBED_CELLS = 10, 50_000  # at most so many frames, which hold about so many cells
PROBES = 2000  # cells in a frame: their median is good to 1%
MOST_PLACES = 20_000_000  # in a field that is made from tracks
WIDTH_IN_SIGMAS = 2.355  # a Gaussian's full width at half maximum


class Excerpt(NamedTuple):
    """The busiest part of two consecutive frames."""

    images: list[np.ndarray]
    masks: list[np.ndarray] | None


def as_movie(stack: Any, window: int | None) -> xr.DataArray:
    """A stack that has a pair of frames, and room for the window."""
    stack = as_stack(stack)
    frames, height, width = stack.shape
    if frames < 2:
        raise InputError(f"A time-lapse of at least 2 frames is needed, but this has {frames}.")
    if min(height, width) < SMALLEST_WINDOW:
        raise InputError(
            f"The image ({height} × {width} px) is too small for even the smallest window, "
            f"{SMALLEST_WINDOW} px."
        )
    if window and window > min(height, width):
        raise InputError(
            f"The window ({window} px) is larger than the image ({height} × {width} px). "
            f"Choose a window of at most {min(height, width)} px."
        )
    return stack


def read_frames(stack: xr.DataArray, start: int, end: int) -> np.ndarray:
    """A range of frames. Lazy ones are read here, and not by way of a Dask cluster."""
    return in_memory(stack.variable[start:end])


def as_mask(mask: Any, stack: xr.DataArray) -> Any:
    """None, (y, x) booleans that hold throughout, or a (t, y, x) array that may be lazy."""
    if mask is None:
        return None
    mask = mask if hasattr(mask, "shape") else np.asarray(mask)
    if tuple(mask.shape) not in (stack.shape, stack.shape[1:]):
        raise InputError(
            f"The mask has the shape {tuple(mask.shape)}, but it must match one frame, "
            f"{stack.shape[1:]}, or the whole movie, {stack.shape}."
        )
    return mask if len(mask.shape) == 3 else _inside(mask)


def mask_frames(mask: Any, start: int, end: int) -> list[np.ndarray] | None:
    """The booleans of a range of frames."""
    if mask is None:
        return None
    return [mask] * (end - start) if len(mask.shape) == 2 else [*_inside(mask[start:end])]


def _inside(mask: Any) -> np.ndarray:
    return np.nan_to_num(in_memory(mask)) != 0


def sample_pairs(stack: xr.DataArray, mask: Any) -> list[Excerpt]:
    """A few pairs of frames, spread over the movie."""
    excerpts = []
    for t in np.unique((np.arange(EXCERPTS) + 0.5) * (len(stack) - 1) // EXCERPTS):
        start = int(t)
        images = read_frames(stack, start, start + 2)
        masks = mask_frames(mask, start, start + 2)
        part = busiest_part(images[0], EXCERPT_SIDE, masks[0] if masks else None)
        crops = [image[part].copy() for image in images]
        excerpts.append(Excerpt(crops, masks and [each[part].copy() for each in masks]))
    return excerpts


def typical_grain(excerpts: list[Excerpt]) -> float:
    """The median `grain_size` of the excerpts that are not flat, or 0 if all are."""
    sizes = [
        grain_size(filled(images[0])[0], masks[0] if masks else None) for images, masks in excerpts
    ]
    return float(np.median([size for size in sizes if size] or 0))


def grain_size(image: np.ndarray, mask: np.ndarray | None = None) -> float:
    """The full width at half maximum, in pixels, of the blobs that a finite image is made of.

    It comes from the finest scale at which the energy of a Laplacian of Gaussian peaks. Weighted
    by the cube of the scale, that is at a Gaussian blob's own σ. It is 0 for a flat image.
    """
    part = image[busiest_part(image, GRAIN_SIDE, mask)]
    if not (contrast := np.ptp(part)):
        return 0.0
    fade, bends, fine, blur_y, blur_x = _grain_filters(*part.shape)
    spectrum = fft.rfft2((part - part.mean()) / contrast * fade)
    power = spectrum.real**2 + spectrum.imag**2
    power -= power[fine].mean()
    energy = SCALES**3 * ((blur_y @ (power * bends)) * blur_x).sum(1)
    peaks = (energy >= np.append(energy[1:], 0)) & (energy > max(CLEAR_PEAK * energy.max(), 0))
    return float(WIDTH_IN_SIGMAS * SCALES[peaks.argmax()])


@lru_cache(maxsize=4)
def _grain_filters(height: int, width: int) -> tuple[np.ndarray, ...]:
    """A tile's fade; and over its spectrum the Laplacian, the noise, and each scale's blurs."""
    ky, kx = (2 * np.pi * k for k in (fft.fftfreq(height), fft.rfftfreq(width)))
    blurs = (np.exp(-(np.outer(SCALES, k) ** 2)) for k in (ky, kx))
    fine = np.outer(np.abs(ky) > NOISE_FREQUENCY, kx > NOISE_FREQUENCY)
    return np.outer(_fade(height), _fade(width)), (ky[:, None] ** 2 + kx**2) ** 2, fine, *blurs


def extent(grain: float) -> float:
    """How wide a cell is. Large ones have flat tops, and a disc is 1.4 times its grain size."""
    return max(grain, 1.5 * grain - 3)


def _fade(size: int) -> np.ndarray:
    """Weights that fall to zero at both ends, so that the border is not taken for an edge."""
    inward = np.minimum(np.arange(size), np.arange(size)[::-1]) + 0.5
    return np.sin(np.pi / 2 * np.minimum(8 * inward / size, 1), dtype=np.float32) ** 2


def busiest_part(image: np.ndarray, side: int, mask: np.ndarray | None) -> tuple[slice, slice]:
    """The tile of at most `side` pixels each way that has the most contrast inside the `mask`."""
    if max(image.shape) <= side:
        return slice(0, side), slice(0, side)
    coarse = image[::8, ::8].astype(float)
    coarse[~np.isfinite(coarse)] = np.nan
    contrast = np.fmax(np.abs(np.diff(coarse, append=np.nan)), 0)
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


def cells_over(image: Any, tracks: pd.DataFrame, box: ArrayLike | None = None) -> Rows:
    """Tracks in the plane and the unit of a stack or a field. An unstated unit agrees."""
    tracks = tracks.filter(["track_id", "t", "y", "x"])
    if box is not None:
        tracks.attrs["box"] = box
    if "unit" in tracks.attrs and "unit" in image.attrs and {"y", "x"} <= {*tracks}:
        tracks = rescale_tracks(tracks, Calibration.of(image))
    return as_rows(tracks)


def planar_steps(cells: Rows) -> np.ndarray:
    """Each row's (n, 2) step to the next frame, however long; NaN at a track's end or a gap."""
    steps = (take(cells.points, cells.later(1)) - cells.points)[:, 1:]
    return steps - cells.box[1:] * np.rint(steps / cells.box[1:]) if cells.box.any() else steps


def cell_spacing(cells: Rows, corner: np.ndarray, size: np.ndarray) -> float:
    """γ0: the side of the square that holds one cell, on average.

    Cells are counted over the periodic box if there is one, or else in the given rectangle.
    """
    frames, places = cells.frame, cells.points[:, 1:]
    if cells.box.any():
        size = cells.box[1:]
    else:
        frames = frames[((places >= corner) & (places <= corner + size)).all(1)]
    if not len(frames):
        raise InputError(
            "No track lies within the image. Check that both have the same pixel size."
        )
    return float(np.sqrt(size.prod() * (1 + np.count_nonzero(np.diff(frames))) / len(frames)))


def spacing_in_pixels(stack: xr.DataArray, cells: Rows) -> float:
    """γ0 of the tracks that lie over a stack."""
    size = Calibration.of(stack).pixel_size
    corner = np.array([stack["y"][0], stack["x"][0]]) - 0.5
    return cell_spacing(cells, corner * size, np.multiply(stack.shape[1:], size)) / size


def local_spacing(cells: Rows) -> float:
    """The side of the square that holds one cell where the cells are; NaN if they are too few."""
    count = min(PROBED_FRAMES, 1 + PROBED_CELLS * (len(cells.starts) - 1) // len(cells))
    probed = ((np.arange(count) + 0.5) * len(cells) / count).astype(int)
    frames = np.unique(np.searchsorted(cells.starts, probed, "right") - 1)
    groups = [cells.points[cells.starts[t] : cells.starts[t + 1], 1:] for t in frames]
    apart = [
        KDTree(each, balanced_tree=False).query(each[:: 1 + len(each) // PROBES], [NEAREST + 1])[0]
        for each in groups
        if len(each) > NEAREST
    ]
    return float(np.median(np.vstack(apart)) * np.sqrt(np.pi / NEAREST)) if apart else np.nan


def as_field(data: xr.Dataset | pd.DataFrame, *, spread: bool = True) -> xr.Dataset:
    """A field as it is, or tracks as one: each place takes the step of the nearest cell.

    If `spread`, the places are about a cell apart and have no holes between them. Otherwise they
    are so close that each cell has one of its own, and the rest are empty.
    """
    if not isinstance(data, pd.DataFrame):
        return data
    cells = cells_over(data, data)
    velocity = planar_steps(cells) / cells.calibration.frame_interval
    if not (known := np.isfinite(velocity[:, 0])).any():
        raise InputError("No track is seen in two frames in a row, so there is no velocity.")
    places, velocity = cells.points[known, 1:], velocity[known]
    t, starts = np.unique(cells.frame[known], return_index=True)
    low, size = places.min(0), np.ptp(places, axis=0)
    spacing = next(side for side in (local_spacing(cells), size.max() / 10, 1.0) if side > 0)
    pitch = max(spacing if spread else spacing / 3, size.max() * np.sqrt(len(t) / MOST_PLACES))
    y, x = (np.arange(a, a + n + pitch / 2, pitch) for a, n in zip(low, size, strict=True))
    values = np.empty((2, len(t), len(y), len(x)), np.float32)
    for n, rows in enumerate(np.split(np.arange(len(places)), starts[1:])):
        found = (_nearest if spread else _own)((places[rows] - low) / pitch, (len(y), len(x)))
        values[:, n] = np.vstack([velocity[rows], [np.nan] * 2]).T.take(found, 1)
    components = {"vy": (AXES, values[0]), "vx": (AXES, values[1])}
    return xr.Dataset(components, {"t": t, "y": y, "x": x}, cells.calibration.attrs)


def _nearest(cells: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """For each whole place, the index of the nearest cell within 1, or else their number."""
    places = np.moveaxis(np.indices(shape), 0, -1)
    return KDTree(cells, balanced_tree=False).query(places, distance_upper_bound=1)[1]


def _own(cells: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The same, among the cells that round to that place."""
    whole = np.minimum(np.rint(cells), np.subtract(shape, 1))
    nearest_last = np.argsort(-np.abs(cells - whole).max(1))
    found = np.full(shape, len(cells))
    found[tuple(whole[nearest_last].astype(int).T)] = nearest_last
    return found
