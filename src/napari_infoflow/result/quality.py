"""Figures that change what the analysis can see, to be read beside its answer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage
from scipy.spatial import KDTree

from ..core.data import Calibration, position_columns
from ..core.grid import Status, components
from ..core.rows import as_rows, frame_steps, length, take
from ..flow import summarise
from ..settings.influence import SignalSettings

MOST_ROWS = 500_000
NEIGHBOURS = 6


@dataclass(frozen=True)
class Quality:
    """NaN stands for a figure that the data does not give.

    Attributes
    ----------
    speed
        The median, in unit / time_unit.
    density
        Cells per unit² (unit³ in 3D) around a typical cell. In a movie, bright spots are counted.
    noise
        1 less the correlation of one step with the next: 0 for smooth motion, 1 for a random walk,
        and 1.5 for jitter on the spot.
    valid
        The share of the windows with cells in them, or of the tracked positions, that gave a step.
    """

    speed: float = np.nan
    density: float = np.nan
    noise: float = np.nan
    valid: float = np.nan


def field_quality(field: xr.Dataset, background: xr.DataArray | None) -> Quality:
    summary, velocity = summarise(field), np.stack(components(field), -1)
    every = 1 + velocity[..., 0].size // MOST_ROWS
    return Quality(
        summary.median_speed,
        np.nan if background is None else _density(_bright_spots(background, field)),
        _noise(velocity[:-1:every].reshape(-1, 2), velocity[1::every].reshape(-1, 2)),
        summary.valid / ((summary.valid + summary.rejected) or 1),
    )


def track_quality(tracks: pd.DataFrame, settings: SignalSettings) -> Quality:
    middle = tracks[tracks["t"] == tracks["t"].quantile(0.5, interpolation="lower")]
    density = _density(middle[position_columns(tracks)].dropna().to_numpy(float))
    if len(tracks) > MOST_ROWS and len(ids := np.sort(tracks["track_id"].dropna().unique())) > 100:
        tracks = tracks[tracks["track_id"].isin(ids[:: min(len(tracks) // MOST_ROWS, 50)])]
    elif tracks["track_id"].nunique() < 2:
        return Quality()
    rows = as_rows(tracks, set(), None, settings.box)
    steps = frame_steps(rows)
    lengths = length(steps)
    lengths = lengths[np.isfinite(lengths)]
    return Quality(
        float(np.median(lengths)) / rows.calibration.frame_interval if len(lengths) else np.nan,
        density,
        _noise(steps, take(steps, rows.later(1))),
        len(lengths) / len(rows),
    )


def _noise(now: np.ndarray, then: np.ndarray) -> float:
    both = np.isfinite(now.sum(1) + then.sum(1))
    now, then = now[both].astype(float), then[both].astype(float)
    power = np.sum(now**2 + then**2)
    return float(np.sum((then - now) ** 2) / power) if power else np.nan


def _density(points: np.ndarray) -> float:
    """From the distance to near neighbours, so that empty space round a colony does not count."""
    if len(points) <= NEIGHBOURS:
        return np.nan
    probes = points[:: 1 + len(points) // 2000]
    reach = np.median(KDTree(points, balanced_tree=False).query(probes, [NEIGHBOURS + 1])[0])
    ball = np.pi * reach**2 if points.shape[1] == 2 else 4 / 3 * np.pi * reach**3
    return float((NEIGHBOURS - 1 / 3) / ball) if ball else np.nan  # the median of a gamma law


def _bright_spots(background: xr.DataArray, field: xr.Dataset) -> np.ndarray:
    """The (n, 2) positions of the peaks of a frame that lie outside the masked windows."""
    from skimage.filters import threshold_otsu

    smooth = ndimage.gaussian_filter(np.nan_to_num(background.values.astype(np.float32)), 1.5)
    peaks = (smooth == ndimage.maximum_filter(smooth, 5)) & (smooth > threshold_otsu(smooth))
    peaks &= np.roll(smooth, 1, 0) < smooth  # a saturated spot counts by its top left corner
    peaks &= np.roll(smooth, 1, 1) < smooth
    y, x = (
        background[axis][xr.DataArray(index)].drop_vars(axis) * Calibration.of(field).pixel_size
        for axis, index in zip("yx", np.nonzero(peaks), strict=True)
    )
    spots = np.column_stack([y, x])
    if "status" not in field:
        return spots
    status = field["status"].isel(t=field.sizes["t"] // 2).sel(y=y, x=x, method="nearest")
    return spots[status.values != Status.MASKED]
