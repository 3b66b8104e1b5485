"""Label images in, tracks out, with each cell's area and brightness."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage

from ..core.data import as_volumes
from ..core.errors import InputError
from ..flow.movie import read_frames
from ..settings.tracking import TrackingSettings
from ..work import map_chunks
from .linking import link_spots
from .movie import DEFAULT, check_frames, plane_spacing, track_table
from .spots import Spots

RING = 3.0  # px: wide enough to average, and narrow enough to stay within the cell
FLAT = 0.6  # of a mask's pixels have the value of the next, if it is 3 px wide or more
FEWEST_LABELS, SCATTERED = 3, 0.1  # and the share of them that may lie in two pieces
RING_GAP = 1  # px left out between a nucleus and its ring, which its blur lights up


def link(
    masks: Any,
    image: Any = None,
    *,
    ring: float = RING,
    max_gap: int = DEFAULT.max_gap,
    z_spacing: float | None = DEFAULT.z_spacing,
    workers: int | None = None,
) -> pd.DataFrame:
    """Follow the cells of a segmentation that is numbered afresh in each frame.

    Parameters
    ----------
    masks : (t, y, x) or (t, z, y, x) array
        Whole numbers, with 0 as background, as from Cellpose, StarDist or ilastik. Where all
        cells have one value, each separate patch is a cell.
    image : array or list of arrays, optional
        The movie in which to measure brightness: like `masks`, or with one more axis of channels.
    ring : float
        The width in pixels of the band round each mask in which brightness is measured too.
    max_gap, z_spacing, workers
        As for `track`.

    Returns
    -------
    DataFrame
        As from `track`, with one row for every mask: its ``label``, and its ``area`` in pixels.
        With an `image`, also the means ``intensity`` and ``ring``, and ``ring_ratio``, which is
        the second over the first. With several channels these end in ``_0``, ``_1`` and so on.

    Examples
    --------
    >>> masks = np.zeros((2, 20, 40), int)
    >>> masks[0, 5:9, 4:8], masks[0, 5:9, 30:34] = 1, 2
    >>> masks[1, 6:10, 4:8], masks[1, 6:10, 30:34] = 2, 1
    >>> link(masks)[["track_id", "t", "x", "label"]].values.tolist()
    [[1.0, 0.0, 5.5, 1.0], [1.0, 1.0, 5.5, 2.0], [2.0, 0.0, 31.5, 2.0], [2.0, 1.0, 31.5, 1.0]]
    """
    settings = TrackingSettings(max_gap=max_gap, z_spacing=z_spacing)
    if not 1 <= ring < np.inf:
        raise InputError(f"The ring must be at least 1 px wide, not {ring}.")
    movie = as_volumes(masks)
    check_frames(movie)
    depth = plane_spacing(movie, settings)
    channels = [] if image is None else channels_like(image, movie)
    cells = measure_masks(movie, depth, channels, ring, workers, binary=is_binary(movie))
    return link_masks(cells, movie, depth, settings.max_gap)


def measure_masks(
    movie: xr.DataArray,
    depth: float,
    channels: list[xr.DataArray],
    ring: float = RING,
    workers: int | None = None,
    *,
    binary: bool,
) -> pd.DataFrame:
    """One row for each label and frame of `as_volumes`, in pixel widths from its corner.

    In `binary` masks, each separate patch is given a label.
    """
    frames = (
        (t, [read_frames(each, t, t + 1)[0] for each in (movie, *channels)], depth, ring, binary)
        for t in range(len(movie))
    )
    label = "Measuring labels"
    found = map_chunks(_measure, frames, total=len(movie), label=label, workers=workers)
    cells = pd.concat(found, ignore_index=True)
    if cells.empty:
        raise InputError("These label images are empty: every pixel is 0.")
    return cells


def link_masks(
    cells: pd.DataFrame, movie: xr.DataArray, depth: float, max_gap: int = DEFAULT.max_gap
) -> pd.DataFrame:
    """The tracks of the rows of `measure_masks`."""
    ends = np.searchsorted(cells["t"], np.arange(1, len(movie)))
    points, areas = (np.split(cells[name].to_numpy(float), ends) for name in ([*"zyx"], "area"))
    ndim, diameter = 2 + (movie.sizes["z"] > 1), mask_diameter(cells, movie, depth)
    frames = map(Spots, map(np.ascontiguousarray, points), areas)
    links = link_spots(frames, ndim, diameter, max_gap)
    columns = {name: cells[name].to_numpy() for name in cells}
    return track_table(columns, links, np.ones(len(cells), bool), movie, diameter, depth)


def are_labels(movie: xr.DataArray) -> bool:
    """Whether a movie is a segmentation: several flat patches on 0, each with its own value."""
    from skimage.measure import label

    if movie.dtype.kind not in "iu":
        return False
    frame = read_frames(movie, len(movie) // 2, len(movie) // 2 + 1)[0]
    flat = (frame[..., 1:] == frame[..., :-1]) & (frame[..., 1:] != 0)
    if frame.min() < 0 or flat.sum() <= FLAT * np.count_nonzero(frame):
        return False
    values = np.count_nonzero(np.unique(frame))
    return bool(values >= FEWEST_LABELS and label(frame).max() <= (1 + SCATTERED) * values)


def is_binary(movie: xr.DataArray) -> bool:
    """Whether masks give several cells one value, to judge by the first, middle and last frame."""
    frames = [read_frames(movie, t, t + 1)[0] for t in {0, len(movie) // 2, len(movie) - 1}]
    top = max(frame.max() for frame in frames)
    if not all(((frame == 0) | (frame == top)).all() for frame in frames):
        return False
    return any(ndimage.label(frame, np.ones((3, 3, 3)))[1] > 1 for frame in frames)


def mask_diameter(cells: pd.DataFrame, movie: xr.DataArray, depth: float) -> float:
    """That of a disc, or a ball, as large as the median mask."""
    size = cells["area"].median()
    return float(
        np.cbrt(6 / np.pi * size * depth) if movie.sizes["z"] > 1 else np.sqrt(4 / np.pi * size)
    )


def channels_like(image: Any, masks: xr.DataArray) -> list[xr.DataArray]:
    """Each channel of `image`, with the axes of `masks`."""
    if isinstance(image, list | tuple):
        return [channel for each in image for channel in channels_like(each, masks)]
    if isinstance(image, xr.DataArray) and "c" in image.dims:
        return channels_like([image.isel(c=c, drop=True) for c in range(image.sizes["c"])], masks)
    wanted = masks.shape if masks.sizes["z"] > 1 else masks[:, 0].shape
    if (shape := tuple(np.shape(image))) in (wanted, masks.shape):
        return [as_volumes(image)]
    axes = [axis for axis in range(len(shape)) if shape[:axis] + shape[axis + 1 :] == wanted]
    if len(axes) != 1:
        raise InputError(
            f"The image has the shape {shape}, and the masks {wanted}. Give an image like the "
            "masks, or a list with one for each channel."
        )
    return [as_volumes(image[(slice(None),) * axes[0] + (c,)]) for c in range(shape[axes[0]])]


def _measure(
    t: int, frames: list[np.ndarray], depth: float, ring: float, binary: bool
) -> pd.DataFrame:
    labels, *channels = frames
    if binary:
        labels = ndimage.label(labels, np.ones((3, 3, 3)))[0]
    cells = _centres(labels)
    cells["z"] *= depth
    if channels and len(cells["label"]):
        apart, nearest = ndimage.distance_transform_edt(
            labels == 0, (depth, 1, 1), return_indices=True
        )
        around = (apart > RING_GAP) & (apart <= RING_GAP + ring)
        regions = [
            (where, np.searchsorted(cells["label"], labels[*nearest[:, where]]))
            for where in (labels != 0, around)
        ]
        for c, channel in enumerate(channels):
            end = f"_{c}" * (len(channels) > 1)
            inner, outer = (_means(channel[at], cell, len(cells["label"])) for at, cell in regions)
            ratio = outer / np.where(inner > 0, inner, np.nan)
            cells |= {f"intensity{end}": inner, f"ring{end}": outer, f"ring_ratio{end}": ratio}
    return pd.DataFrame({"t": np.full(len(cells["label"]), t), **cells})


def _means(values: np.ndarray, cell: np.ndarray, count: int) -> np.ndarray:
    known = np.isfinite(values)
    pixels = np.bincount(cell, known, count)
    return np.bincount(cell, np.where(known, values, 0), count) / np.where(pixels, pixels, np.nan)


def _centres(frame: np.ndarray) -> dict[str, np.ndarray]:
    flat = frame.ravel()
    # Runs of one label along a row are far fewer than pixels.
    changes = np.append(True, flat[1:] != flat[:-1])
    changes[:: frame.shape[-1]] = True
    starts = np.flatnonzero(changes)
    lengths = np.diff(starts, append=flat.size)
    labelled_runs = flat[starts] != 0
    starts, lengths = starts[labelled_runs], lengths[labelled_runs]
    ids, run_label = np.unique(flat[starts], return_inverse=True)
    if ((ids != np.round(ids * 1)) | (ids < 0)).any():
        raise InputError("Labels must be whole numbers from 0 up. This is an intensity image.")
    *outer, left = np.unravel_index(starts, frame.shape)
    middles = dict(zip("zyx", (*outer, left + (lengths - 1) / 2), strict=True))
    area = np.bincount(run_label, lengths)
    centres = {axis: np.bincount(run_label, at * lengths) / area for axis, at in middles.items()}
    return {**centres, "area": area, "label": ids.astype(np.int64)}
