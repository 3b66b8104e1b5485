"""When a wave of activity first reaches each agent."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.rows import take
from ..settings.influence import MOTION_SIGNALS
from .agents import as_agents


def onset_times(data: Any, **options: Any) -> pd.DataFrame:
    """The time at which each agent's signal first rises half-way from its rest to its peak.

    `options` are those of `as_agents`, and must name a signal that is not motion.

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``, and ``onset`` in the data's time unit. It is NaN for an agent that
        never rises clear of its own noise.
    """
    agents = as_agents(data, **options)
    rows, name = agents.rows, agents.settings.signal
    if name in MOTION_SIGNALS:
        raise InputError("Onset times need an intensity, a ratio or a track column as the signal.")
    values = rows.columns[name]
    before = take(values, rows.later(-1))
    by_agent = pd.DataFrame({"value": values, "change": abs(values - before)}).groupby(rows.agent)
    rest, peak = by_agent["value"].quantile(0.25).to_numpy(), by_agent["value"].max().to_numpy()
    noise = by_agent["change"].median().to_numpy()  # about one standard deviation
    level = np.where(peak - rest > 6 * noise, (rest + peak) / 2, np.nan)[rows.agent]
    rising = np.flatnonzero((before < level) & (values >= level))
    agent, first = np.unique(rows.agent[rising], return_index=True)
    at, onset = rising[first], np.full(len(rows.ids), np.nan)
    onset[agent] = rows.frame[at] - (values[at] - level[at]) / (values[at] - before[at])
    table = rows.table(onset=onset * rows.calibration.frame_interval)
    table.attrs = agents.attrs
    return table
