"""Each signal's function, and its two forms: continuous to regress, and binned to count."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...core.rows import Rows, length, take
from ...core.signals import SignalKind
from ...info.symbols import as_states, direction_symbols, quantile_bins
from .artefacts import Motion, less_frame_mean, moves_as_one

_REPEATS = 2  # samples a level, on average; with fewer, the tracks are merely short


@dataclass(frozen=True, eq=False)
class Signal:
    """One value for each row. Both forms are missing in the same rows."""

    kind: SignalKind
    values: np.ndarray  # (n, 1) scalars or (n, ndim) directions, centred; NaN where missing
    symbols: np.ndarray  # 0 to bins - 1; -1 where missing
    as_one: bool = False  # whether the whole field changes together, which `values` leave out


def as_signal(
    rows: Rows, kind: SignalKind, motion: Motion | None, crowd: bool, bins: int, stride: int
) -> Signal:
    """A signal from the rows' `motion`, or from its column. In a `crowd`, drift is removed."""
    if motion and kind.origin == "motion":
        values = FROM_MOTION[kind.name](rows, motion, crowd, stride)
    else:
        values = rows.columns[kind.label]
    if kind.is_direction:
        symbols = direction_symbols(values, bins)
    else:
        standardised = _standardise(rows, values)
        symbols = _scalar_symbols(rows.agent, values, standardised, bins)
        values = standardised[:, None]
    values = values.astype(np.float32)
    as_one = bool(motion and motion.as_one and kind.is_direction)
    if crowd:  # what a whole frame has in common is no influence either
        whole, values = values, less_frame_mean(rows, values)
        as_one = as_one or (not kind.is_direction and moves_as_one(rows, whole, values, stride))
    elif (symbols >= 0).any():
        values -= values[symbols >= 0].mean(0, dtype=float)
    symbols[np.isnan(values[:, 0])] = -1
    return Signal(kind, values, symbols, as_one)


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


def unit_vectors(steps: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """The direction of each step. One that was zero, before or after drift removal, has none."""
    lengths, raw_lengths = length(steps), length(raw)
    lengths[(raw_lengths == 0) | (lengths <= 1e-9 * raw_lengths)] = np.nan
    return steps / lengths[:, None]


def _heading(rows: Rows, motion: Motion, remove_drift: bool, stride: int) -> np.ndarray:
    return unit_vectors(motion.own, motion.steps)


def _speed(rows: Rows, motion: Motion, remove_drift: bool, stride: int) -> np.ndarray:
    """Step lengths, with every frame's mean made the same.

    Subtracting the mean step instead would make the speed of a flock a copy of its heading.
    """
    lengths = length(motion.steps)
    if not (remove_drift and np.isfinite(lengths).any()):
        return lengths
    return less_frame_mean(rows, lengths[:, None])[:, 0] + np.nanmean(lengths)


def _turn(rows: Rows, motion: Motion, remove_drift: bool, stride: int) -> np.ndarray:
    """The angle from the step before: signed in 2D, unsigned in 3D."""
    after = _heading(rows, motion, remove_drift, stride)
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
