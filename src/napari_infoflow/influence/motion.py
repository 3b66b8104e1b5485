"""Steps, drift, and the signals that come from motion."""

import numpy as np

from ..core.rows import Rows, length

DRIFT_FROM = 20  # with fewer agents, the mean motion is the agents' own
_SPARSEST_FRAME = 5


def is_crowd(rows: Rows, measured: np.ndarray) -> bool:
    """Whether a typical frame has enough independent agents to tell drift from their own motion."""
    if not measured.any():
        return False
    counts = np.median(rows.sum_by_frame(measured)[measured])
    if rows.grid is not None and rows.footprint:
        counts *= min(1, (rows.pitch / rows.footprint) ** 2 * 2)
    return bool(counts >= DRIFT_FROM)


def less_frame_mean(rows: Rows, values: np.ndarray) -> np.ndarray:
    """(n, k) `values` less their frame's mean; NaN in frames that have too few to take one."""
    measured = np.isfinite(values[:, 0])
    count = rows.sum_by_frame(measured)
    count[count < min(_SPARSEST_FRAME, len(rows.ids))] = np.nan
    centred = values.copy()
    for component in centred.T:
        component -= rows.sum_by_frame(np.where(measured, component, 0)) / count
    return centred


def speeds(rows: Rows, steps: np.ndarray, remove_drift: bool) -> np.ndarray:
    """Step lengths, with every frame's mean made the same.

    Subtracting the mean step instead would make the speed of a flock a copy of its heading.
    """
    lengths = length(steps)
    if not (remove_drift and np.isfinite(lengths).any()):
        return lengths
    return less_frame_mean(rows, lengths[:, None])[:, 0] + np.nanmean(lengths)


def unit_vectors(steps: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """The direction of each step. One that was zero, before or after drift removal, has none."""
    lengths, raw_lengths = length(steps), length(raw)
    lengths[(raw_lengths == 0) | (lengths <= 1e-9 * raw_lengths)] = np.nan
    return steps / lengths[:, None]


def turns(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The angle between unit vectors: signed in 2D, unsigned in 3D."""
    cosine = np.einsum("ij,ij->i", before, after)
    if before.shape[1] == 3:
        return np.arccos(cosine.clip(-1, 1))
    return np.arctan2(before[:, 1] * after[:, 0] - before[:, 0] * after[:, 1], cosine)
