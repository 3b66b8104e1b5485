"""Radii read from the slope of TE against cutoff, as the review of Sattari et al. proposes."""

import numpy as np
import xarray as xr
from scipy.signal import find_peaks, peak_widths


def _slope(curve: xr.Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slope where it is known, the distance that it belongs to, and its error."""
    cutoff, known = curve["cutoff"].to_numpy(), np.isfinite(curve["slope"].to_numpy())
    middle = cutoff - np.diff(cutoff, prepend=cutoff[0]) / 2
    return middle[known], curve["slope"].to_numpy()[known], curve["slope_error"].to_numpy()[known]


def slope_minima(curve: xr.Dataset) -> tuple[float, ...]:
    """One radius for each minimum of the slope that stands clear of the noise.

    The slope falls at a radius and recovers slowly, so the radius is half-way down that fall.
    """
    distance, slope, error = _slope(curve)
    if len(slope) < 5:
        return ()
    least = np.maximum(5 * error, 0.1 * np.ptp(slope[len(slope) // 10 :]))
    minima, _ = find_peaks(-slope, height=5 * error, prominence=least)
    starts = peak_widths(-slope, minima, rel_height=0.5)[2]
    return tuple(np.interp(starts, np.arange(len(slope)), distance).tolist())


def convexity_radius(curve: xr.Dataset, *, width: int = 8, margin: float = 1e-3) -> float | None:
    """The cutoff at which the slope is most often below its neighbours on both sides.

    `width` cutoffs on each side are compared. Differences below `margin` times the largest slope
    are ties, and equal scores go to the lowest slope.
    """
    distance, slope, _ = _slope(curve)
    if len(slope) < 3:
        return None
    padded, least = np.pad(slope, width, constant_values=np.nan), margin * abs(slope).max()
    rises = np.lib.stride_tricks.sliding_window_view(padded, 2 * width + 1) - slope[:, None]
    before, after = rises[:, :width][:, ::-1], rises[:, width + 1 :]
    convex, concave = np.minimum(before, after) > least, np.maximum(before, after) < -least
    return float(distance[np.lexsort([slope, concave.sum(1) - convex.sum(1)])[0]])
