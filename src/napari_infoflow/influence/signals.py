"""A signal in its two forms: continuous for regression, and binned for count tables."""

from dataclasses import dataclass

import numpy as np

from ..core.rows import Rows


@dataclass(frozen=True, eq=False)
class Signal:
    """One value for each row. Both forms are missing in the same rows."""

    values: np.ndarray  # (n, 1) scalars or (n, ndim) directions, centred; NaN where missing
    symbols: np.ndarray  # 0 to bins - 1; -1 where missing

    @property
    def is_direction(self) -> bool:
        return self.values.shape[1] > 1


def direction_symbols(directions: np.ndarray, bins: int) -> np.ndarray:
    """Equal sectors of the circle, or the nearest of evenly spread directions in 3D."""
    if directions.shape[1] == 2:
        sectors = np.floor(np.arctan2(directions[:, 0], directions[:, 1]) * (bins / (2 * np.pi)))
        sectors[sectors < 0] += bins
    else:
        sectors = (directions @ _sphere_points(bins).T).argmax(1)
    return np.where(np.isnan(directions[:, 0]), -1, sectors).astype(np.int8)


def _sphere_points(count: int) -> np.ndarray:
    if count == 6:
        return np.vstack([np.eye(3), -np.eye(3)])
    z = 1 - (2 * np.arange(count) + 1) / count
    angle = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack(
        [z, np.sqrt(1 - z**2) * np.sin(angle), np.sqrt(1 - z**2) * np.cos(angle)]
    )


def standardise(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Give every agent mean 0 and spread 1, since reporter expression varies between cells."""
    mean = rows.mean_by_agent(values)
    deviation = values - mean[rows.agent]
    spread = np.sqrt(rows.mean_by_agent(deviation**2))
    spread[spread <= 1e-6 * abs(mean)] = np.inf  # constant but for rounding
    return deviation / spread[rows.agent]


def scalar_symbols(values: np.ndarray, standardised: np.ndarray, bins: int) -> np.ndarray:
    """Quantile bins of the standardised values, unless the values are a few states already."""
    known = np.isfinite(standardised)
    symbols = np.full(len(values), -1, np.int8)
    if known.any():
        whole = (values[known] == np.rint(values[known])).all()
        if whole and len(states := np.unique(values[known])) <= bins:
            symbols[known] = np.searchsorted(states, values[known])
        else:
            edges = np.quantile(standardised[known], np.arange(1, bins) / bins)
            symbols[known] = np.searchsorted(edges, standardised[known])
    return symbols


def without_bleaching(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Remove an exponential decay that the dimmer agents share, scaled to fit each agent."""
    starts = rows.starts[:-1]
    probed = np.unique(np.linspace(0, len(starts) - 1, 200).astype(int))
    frames = [values[rows.starts[i] : rows.starts[i + 1]] for i in probed]
    frames = [frame[np.isfinite(frame)] for frame in frames]
    floor = np.array([np.quantile(frame, 0.25) for frame in frames if len(frame)])
    if len(floor) < 8 or np.ptp(floor) == 0:
        return values
    time = (rows.frame - rows.frame[0]) / (rows.frame[-1] - rows.frame[0])
    probe_time = time[starts[probed]][[len(frame) > 0 for frame in frames]]
    rates = np.geomspace(0.05, 10, 40)
    fits = np.corrcoef(floor, np.exp(-rates[:, None] * probe_time))[0, 1:]
    if fits.max() < 0.7:
        return values
    decay = np.where(np.isfinite(values), np.exp(-rates[fits.argmax()] * time), np.nan)
    decay -= rows.mean_by_agent(decay)[rows.agent]
    variance = rows.mean_by_agent(decay**2)
    amplitude = rows.mean_by_agent(decay * values) / np.where(variance > 0, variance, np.inf)
    return values - amplitude[rows.agent] * decay
