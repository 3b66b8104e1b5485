"""Influence in time: which lag, stride and history suit the data, and when a wave arrives."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.rows import take
from ..info.transfer import table_transfer
from ..settings.influence import MOST_STATES, AgentOptions, with_agent_options
from .agents.choosing import LAGS, NEAR_PEAK, STRIDES, as_agents
from .agents.counts import count_tables, transfer_with_baseline
from .agents.prepared import FEWEST_BLOCKS, Agents
from .agents.regression import block_error
from .agents.scales import neighbour_distance

_CLEAR_ERRORS = 4  # strict enough that trying every value finds nothing in noise
_LIKELY_ERRORS = 2  # once some value is clear, the usual 95% will do for the others
_HISTORY_GAIN = 0.5  # a longer history must halve the TE, as it multiplies the states


_CLEAR_RISE = 6  # standard deviations, which the highest of many noisy frames stays below


@with_agent_options
def scan_time_steps(
    data: Any,
    *,
    strides: Sequence[int] = STRIDES,
    lags: Sequence[int] = LAGS,
    histories: Sequence[int] = (1, 2, 3),
    **options: Unpack[AgentOptions],
) -> pd.DataFrame:
    """TE between near neighbours as the stride, then the lag, then the history is varied.

    The first of each is kept unless another is clearly better. So data without influence keeps the
    first values, and the choice does not inflate the significance of what is run with it.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    strides, lags, histories : sequence of int
        The values to try, which take the place of `stride`, `lag` and `history`.
    **options

    Returns
    -------
    DataFrame
        ``setting``, its ``value``, ``te`` in bits less its baseline, and its ``error``. ``attrs``
        hold the suggested ``stride``, ``lag`` and ``history``, and a ``sentence``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.scan_time_steps(nif.simulate(), strides=[1, 2], lags=[1, 2]).attrs["sentence"]
    'Suggested: stride 1, lag 1, history 1.'
    """
    if not (len(strides) and len(lags) and len(histories)):
        raise InputError("At least one stride, one lag and one history are needed.")
    start: AgentOptions = {**options, "stride": strides[0], "lag": lags[0], "history": 1}
    first = as_agents(data, **start)
    moving = "motion" in (first.source.kind.origin, first.target.kind.origin)
    fitting = [n for n in histories if first.settings.bins ** (n + 2) <= MOST_STATES]
    candidates = {
        "stride": strides if moving else strides[:1],  # otherwise a stride is only a longer lag
        "lag": lags,
        "history": fitting or histories,  # if none fits, the settings say why
    }
    chosen: dict[str, Any] = {name: values[0] for name, values in candidates.items()}
    tables = []
    for name, values in candidates.items():
        tried: list[dict[str, Any]] = [chosen | {name: value} for value in values]
        trials = [(each[name], *_near_transfer(as_agents(first, **each))) for each in tried]
        table = pd.DataFrame(trials, columns=["value", "te", "error"])
        chosen[name] = _suggest(table, name == "history")
        tables.append(table.assign(setting=name))
    scan = pd.concat(tables, ignore_index=True)[["setting", "value", "te", "error"]]
    sentence = "Suggested: " + ", ".join(f"{name} {value}" for name, value in chosen.items()) + "."
    scan.attrs = first.attrs | chosen | {"sentence": sentence}
    return scan


def _near_transfer(agents: Agents) -> tuple[float, float]:
    if agents.n_blocks < FEWEST_BLOCKS:
        return np.nan, np.nan
    near = neighbour_distance(agents.rows, 6) + agents.footprint - agents.rows.footprint
    tables = count_tables(agents, np.array([near]))[:, 0]
    raw, baseline, spread = transfer_with_baseline(agents, tables)
    left_out = table_transfer(tables.sum(0) - tables)
    return float(raw - baseline), float(np.maximum(spread, block_error(left_out - left_out.mean())))


def _suggest(table: pd.DataFrame, is_history: bool) -> int:
    """The smallest value near the peak, or the history past which the TE no longer falls."""
    value, te, error = (table[name].to_numpy() for name in ("value", "te", "error"))
    clear = te > _CLEAR_ERRORS * error
    if is_history:
        falls = (
            (te[1:] + _LIKELY_ERRORS * error[1:] < _HISTORY_GAIN * te[:-1]) & clear[:-1] & clear[1:]
        )
        return int(value[np.argmin(np.r_[falls, False])])
    if not clear.any():
        return int(value[0])
    likely = te > _LIKELY_ERRORS * error
    return int(value[np.argmax(likely & (te >= NEAR_PEAK * te[likely].max()))])


@with_agent_options
def onset_times(data: Any, **options: Unpack[AgentOptions]) -> pd.DataFrame:
    """The time at which each agent's signal first rises half-way from its rest to its peak.

    The signal must not be one of motion.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    **options

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``, and ``onset`` in the data's time unit. It is NaN for an agent that
        never rises clear of its own noise.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> tracks = nif.simulate(2, 40).eval("calcium = 1.0 * (t > 15 + 5 * track_id)")
    >>> nif.onset_times(tracks, signal="calcium")["onset"].tolist()
    [15.5, 20.5]
    """
    agents = as_agents(data, **options)
    rows, kind = agents.rows, agents.source.kind
    if kind.origin == "motion":
        raise InputError("Onset times need an intensity, a ratio or a track column as the signal.")
    values = rows.columns[kind.label]
    before = take(values, rows.later(-1))
    by_agent = pd.DataFrame({"value": values, "change": abs(values - before)}).groupby(rows.agent)
    rest, peak = by_agent["value"].quantile(0.25).to_numpy(), by_agent["value"].max().to_numpy()
    noise = by_agent["change"].median().to_numpy()  # about one standard deviation
    level = np.where(peak - rest > _CLEAR_RISE * noise, (rest + peak) / 2, np.nan)[rows.agent]
    rising = np.flatnonzero((before < level) & (values >= level))
    agent, first = np.unique(rows.agent[rising], return_index=True)
    at, onset = rising[first], np.full(len(rows.ids), np.nan)
    onset[agent] = rows.frame[at] - (values[at] - level[at]) / (values[at] - before[at])
    table = rows.table(onset=onset * rows.calibration.frame_interval)
    table.attrs = agents.attrs
    return table
