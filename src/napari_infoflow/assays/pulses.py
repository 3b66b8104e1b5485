"""When each cell's reporter rises."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from ..core.kernels import kernel
from ..core.rows import Rows, take

_WIDTHS = (0.7, 1.5, 3.0)  # frames of smoothing; a faint, slow pulse needs more
_ENOUGH = 0.7  # of the most cells that any smoothing finds a pulse in
_ABOVE_NOISE = 6.5  # standard deviations from trough to peak, which noise alone seldom spans
_SMALLEST = 0.25  # of a cell's whole range; less is a ripple on a pulse
_LAMP_FRAMES = 9  # what the whole field does for under half as long is the lamp's
_MAD = 1.4826


class Pulses(NamedTuple):
    """In order of time, which is in frames."""

    time: np.ndarray  # at which the rise is half done
    row: np.ndarray  # just before that
    rise: np.ndarray  # from then to the peak


def pulses(rows: Rows, values: np.ndarray) -> Pulses:
    """Each rise that stands clear of its cell's noise, however bright the cell is."""
    measured = np.flatnonzero(np.isfinite(values))
    steady = _without_lamp(rows.subset(np.isfinite(values)), values[measured])
    order = np.argsort(rows.agent[measured], kind="stable")
    row, traces = measured[order], steady[order]
    starts = np.r_[0, np.flatnonzero(np.diff(rows.agent[row])) + 1, len(row)]
    frames, noise = rows.frame[row].astype(float), _noise(traces, rows.agent[row])
    tries = [_rises(traces, frames, starts, noise, _bell(width)) for width in _WIDTHS]
    cells = np.array([len(np.unique(rows.agent[row[at]])) for _, at, _ in tries])
    time, at, rise = tries[np.argmax(cells >= _ENOUGH * cells.max())]
    order = np.argsort(time, kind="stable")
    return Pulses(time[order], row[at[order]], rise[order])


def _bell(width: float) -> np.ndarray:
    weights = np.exp(-0.5 * (np.arange(-int(3 * width), int(3 * width) + 1) / width) ** 2)
    return weights / weights.sum()


def _without_lamp(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Remove the quick changes that most cells share, scaled to fit each cell."""
    if not len(rows):
        return values
    rows = replace(rows, skipped=None)
    before, sizes = rows.later(-1), np.diff(rows.starts)
    changes = np.nan_to_num(values - take(values, before))
    usual = rows.mean_by_agent(abs(changes))[rows.agent]
    relative = changes / np.where(usual > 0, usual, np.inf)
    shared = np.cumsum([np.median(part) for part in np.split(relative, rows.starts[1:-1])])
    lamp = np.repeat(shared - ndimage.median_filter(shared, _LAMP_FRAMES, mode="nearest"), sizes)
    flicker = np.nan_to_num(lamp - take(lamp, before))
    gain = rows.sum_by_agent(changes * flicker) / (rows.sum_by_agent(flicker**2) + 1e-300)
    return values - gain[rows.agent] * lamp


def _noise(traces: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Each trace's standard deviation, from its median change."""
    changes = pd.Series(
        np.where(np.diff(cell, prepend=-1), np.nan, abs(np.diff(traces, prepend=0)))
    )
    return _MAD * np.nan_to_num(changes.groupby(cell).median().to_numpy()) / np.sqrt(2)


@kernel
def _rises(
    traces: np.ndarray, frames: np.ndarray, starts: np.ndarray, noise: np.ndarray, bell: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Follow each smoothed trace from trough to peak to trough, ignoring smaller turns."""
    most = len(traces) // 2 + 1
    time, at, rise, count = np.empty(most), np.empty(most, np.int64), np.empty(most), 0
    half, smooth = len(bell) // 2, np.empty(len(traces))
    for cell in range(len(noise)):
        first, last = starts[cell], starts[cell + 1]
        if last - first < 3:
            continue
        for i in range(first, last):
            smooth[i] = 0
            for k, weight in enumerate(bell):
                smooth[i] += weight * traces[min(max(i + k - half, first), last - 1)]
        turn = _ABOVE_NOISE * noise[cell] * np.sqrt(np.sum(bell**2))
        turn = max(turn, _SMALLEST * np.ptp(smooth[first:last]), 1e-6 * abs(smooth[first]))
        trough, peak = first, -1
        for i in range(first, last + 1):
            if peak >= 0 and (i == last or smooth[i] < smooth[peak] - turn):
                height, j = smooth[peak] - smooth[trough], trough
                while smooth[j] < smooth[trough] + 0.7 * height:
                    j += 1
                while smooth[j] > smooth[trough] + height / 2:
                    j -= 1
                share = (smooth[trough] + height / 2 - smooth[j]) / (smooth[j + 1] - smooth[j])
                time[count] = frames[j] + share * (frames[j + 1] - frames[j])
                at[count], rise[count] = j, frames[peak] - time[count]
                count += frames[j + 1] - frames[j] <= 3  # after a longer gap, who knows when
                trough, peak = i, -1
            elif i == last:
                break
            elif peak < 0 and smooth[i] <= smooth[trough]:
                trough = i
            elif smooth[i] > (smooth[trough] + turn if peak < 0 else smooth[peak]):
                peak = i
    return time[:count], at[:count], rise[:count]
