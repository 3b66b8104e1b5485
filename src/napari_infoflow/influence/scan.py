"""Which lag, stride and history suit the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..info.tables import table_transfer
from ..settings.influence import MOST_STATES, MOTION_SIGNALS, SignalSettings
from .agents import as_agents
from .reach import neighbour_distance
from .regression import block_error
from .rings import count_tables, transfer_with_baseline
from .step import FEWEST_BLOCKS

_CLEAR = 4  # standard errors; strict enough that trying every value finds nothing in noise


def scan_time_steps(
    data: Any,
    *,
    strides: Sequence[int] = (1, 2, 3, 4, 6, 8),
    lags: Sequence[int] = (1, 2, 3, 4, 5, 6, 8, 10, 14),
    histories: Sequence[int] = (1, 2, 3),
    **options: Any,
) -> pd.DataFrame:
    """TE between near neighbours as the stride, then the lag, then the history is varied.

    The first of each is kept unless another is clearly better. So data without influence keeps the
    first values, and the choice does not inflate the significance of what is run with it.

    Returns
    -------
    DataFrame
        ``setting``, its ``value``, ``te`` in bits less its baseline, and its ``error``. ``attrs``
        hold the suggested ``stride``, ``lag`` and ``history``, and a ``sentence``.
    """
    settings = SignalSettings(
        **{k: v for k, v in options.items() if k in SignalSettings.model_fields}
    )
    moving = not {settings.signal, settings.target_signal}.isdisjoint(MOTION_SIGNALS)
    candidates = {
        "stride": strides if moving else strides[:1],  # otherwise a stride is only a longer lag
        "lag": lags,
        "history": [n for n in histories if settings.bins ** (n + 2) <= MOST_STATES],
    }
    chosen, tables = {name: values[0] for name, values in candidates.items()}, []
    first = as_agents(data, **options | chosen)
    for name, values in candidates.items():
        trials = [(value, *_transfer(data, options | chosen | {name: value})) for value in values]
        table = pd.DataFrame(trials, columns=["value", "te", "error"])
        chosen[name] = _suggest(table, name == "history")
        tables.append(table.assign(setting=name))
    scan = pd.concat(tables, ignore_index=True)[["setting", "value", "te", "error"]]
    sentence = "Suggested: " + ", ".join(f"{name} {value}" for name, value in chosen.items()) + "."
    scan.attrs = first.attrs | chosen | {"sentence": sentence}
    return scan


def _transfer(data: Any, options: dict[str, Any]) -> tuple[float, float]:
    agents = as_agents(data, **options)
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
    clear = te > _CLEAR * error
    if is_history:
        falls = (te[1:] + 2 * error[1:] < 0.5 * te[:-1]) & clear[:-1] & clear[1:]
        return int(value[np.argmin(np.r_[falls, False])])
    if not clear.any():
        return int(value[0])
    likely = te > 2 * error
    return int(value[np.argmax(likely & (te >= 0.75 * te[likely].max()))])
