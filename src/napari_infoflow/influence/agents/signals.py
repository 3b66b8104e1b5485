"""Each signal's function, the removal of drift, and the two forms that the measures take:
continuous for regression, and binned for count tables.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...core.rows import Rows, length, take
from ...core.signals import SignalKind
from ...info.symbols import as_states, direction_symbols, quantile_bins
from ...settings.influence import SignalSettings

_REPEATS = 2  # samples a level, on average; with fewer, the tracks are merely short
DRIFT_FROM = 20  # with fewer agents, the mean motion is the agents' own
_SPARSEST_FRAME = 5  # agents; the mean of fewer would put each one's signal into the others


@dataclass(frozen=True, eq=False)
class Signal:
    """One value for each row. Both forms are missing in the same rows."""

    kind: SignalKind
    values: np.ndarray  # (n, 1) scalars or (n, ndim) directions, centred; NaN where missing
    symbols: np.ndarray  # 0 to bins - 1; -1 where missing


def as_signal(
    rows: Rows, kind: SignalKind, steps: np.ndarray, crowd: bool, settings: SignalSettings
) -> Signal:
    """A signal from the rows' `steps`, or from its column. In a `crowd`, drift is removed."""
    if kind.origin == "motion":
        values = FROM_MOTION[kind.name](rows, steps, crowd, settings.stride)
    else:
        values = rows.columns[kind.label]
    if kind.is_direction:
        symbols = direction_symbols(values, settings.bins)
    else:
        standardised = _standardise(rows, values)
        symbols = _scalar_symbols(rows.agent, values, standardised, settings.bins)
        values = standardised[:, None]
    values = values.astype(np.float32)
    if crowd:  # what a whole frame has in common is no influence either
        values = _less_frame_mean(rows, values)
    elif (symbols >= 0).any():
        values -= values[symbols >= 0].mean(0, dtype=float)
    symbols[np.isnan(values[:, 0])] = -1
    return Signal(kind, values, symbols)


def _standardise(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Give every agent mean 0 and spread 1, since reporter expression varies between cells."""
    mean = rows.mean_by_agent(values)
    deviation = values - mean[rows.agent]
    spread = np.sqrt(rows.mean_by_agent(deviation**2))
    spread[spread <= 1e-6 * abs(mean)] = np.inf  # constant but for rounding
    return deviation / spread[rows.agent]


def _scalar_symbols(
    agent: np.ndarray, values: np.ndarray, standardised: np.ndarray, bins: int
) -> np.ndarray:
    """Quantile bins of the standardised values, unless the values are a few states already."""
    known = np.isfinite(standardised)
    symbols = np.full(len(values), -1, np.int8)
    states = as_states(values[known].astype(np.float32), bins)  # so rounding makes no states
    if states is None:
        states = _own_states(agent[known], standardised[known], bins)
    symbols[known] = quantile_bins(standardised[known], bins) if states is None else states
    return symbols


def _own_states(agent: np.ndarray, values: np.ndarray, bins: int) -> np.ndarray | None:
    """States, if every agent switches between a few levels of its own; common bins merge some."""
    if as_states(values[agent == np.bincount(agent).argmax()], bins) is None:
        return None
    by_agent = pd.Series(values).groupby(agent)
    levels = by_agent.nunique()
    if levels.max() > bins or _REPEATS * levels.sum() > len(values):
        return None
    return by_agent.rank(method="dense").to_numpy() - 1


def is_crowd(rows: Rows, measured: np.ndarray) -> bool:
    """Whether a typical frame has enough independent agents to tell drift from their own motion."""
    if not measured.any():
        return False
    counts = np.median(rows.sum_by_frame(measured)[measured])
    if rows.grid is not None and rows.footprint:
        counts *= min(1, (rows.pitch / rows.footprint) ** 2 * 2)
    return bool(counts >= DRIFT_FROM)


def _less_frame_mean(rows: Rows, values: np.ndarray) -> np.ndarray:
    """(n, k) `values` less their frame's mean; NaN in frames that have too few to take one."""
    measured = np.isfinite(values[:, 0])
    count = rows.sum_by_frame(measured)
    count[count < min(_SPARSEST_FRAME, len(rows.ids))] = np.nan
    centred = values.copy()
    for component in centred.T:
        component -= rows.sum_by_frame(np.where(measured, component, 0)) / count
    return centred


def unit_vectors(steps: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """The direction of each step. One that was zero, before or after drift removal, has none."""
    lengths, raw_lengths = length(steps), length(raw)
    lengths[(raw_lengths == 0) | (lengths <= 1e-9 * raw_lengths)] = np.nan
    return steps / lengths[:, None]


def _heading(rows: Rows, steps: np.ndarray, remove_drift: bool, stride: int) -> np.ndarray:
    return unit_vectors(_less_frame_mean(rows, steps) if remove_drift else steps, steps)


def _speed(rows: Rows, steps: np.ndarray, remove_drift: bool, stride: int) -> np.ndarray:
    """Step lengths, with every frame's mean made the same.

    Subtracting the mean step instead would make the speed of a flock a copy of its heading.
    """
    lengths = length(steps)
    if not (remove_drift and np.isfinite(lengths).any()):
        return lengths
    return _less_frame_mean(rows, lengths[:, None])[:, 0] + np.nanmean(lengths)


def _turn(rows: Rows, steps: np.ndarray, remove_drift: bool, stride: int) -> np.ndarray:
    """The angle from the step before: signed in 2D, unsigned in 3D."""
    after = _heading(rows, steps, remove_drift, stride)
    before = take(after, rows.later(-stride))
    cosine = np.einsum("ij,ij->i", before, after)
    if before.shape[1] == 3:
        return np.arccos(cosine.clip(-1, 1))
    return np.arctan2(before[:, 1] * after[:, 0] - before[:, 0] * after[:, 1], cosine)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)


# The function of each of `core.signals.SIGNALS`. That of an image takes each stack's brightness.
FROM_MOTION = {"heading": _heading, "speed": _speed, "turn": _turn}
FROM_IMAGES: dict[str, Callable[..., np.ndarray]] = {"intensity": np.asarray, "ratio": _ratio}
