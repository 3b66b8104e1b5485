"""Each agent's own radius, from the flow into it."""

from typing import Any

import numpy as np
import pandas as pd

from ..work import tell_progress
from .agents import Agents, as_agents
from .gram import ring_grams
from .precedence import precedes
from .radius import fitted_profile
from .step import Finding, Profile, ring_edges

_FEWEST_SAMPLES = 50
_BATCH = 256


def agent_radii(data: Any, **options: Any) -> pd.DataFrame:
    """How far each agent listens: `interaction_radius` for the flow into that agent alone.

    One cell needs some hundreds of frames; with fewer, its verdict is "unresolved". The regions of
    a field are pooled in tiles three resolution limits wide. `options` are those of `as_agents`.

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``, ``radius`` and its 95% interval ``low`` to ``high`` (NaN where
        there is none), and ``verdict``.
    """
    agents = as_agents(data, **options)
    rows, group = agents.rows, _groups(agents)
    samples = np.bincount(group, rows.sum_by_agent(agents.responses >= 0))
    findings = np.full(len(samples), None)
    findings.fill(Finding("unresolved", np.nan))
    worthwhile = np.flatnonzero(samples >= _FEWEST_SAMPLES)
    if len(worthwhile):
        common = fitted_profile(agents)
        # Far enough for agents whose radius is well above the common one.
        reach = np.clip(agents.reach(), common.reach, 1.5 * common.reach)
        edges, caused = ring_edges(agents.footprint, reach), precedes(agents, common.radius)
    for first in range(0, len(worthwhile), _BATCH):
        batch = worthwhile[first : first + _BATCH]
        place = np.full(len(samples), -1)
        place[batch] = np.arange(len(batch))
        grams = ring_grams(agents, edges, place[group][rows.agent])
        for n, index in enumerate(batch):
            tell_progress("Fitting each radius", first + n, len(worthwhile))
            profile = Profile.of(grams, n, edges, agents.footprint)
            findings[index] = profile.finding(agents.settings.seed, lambda _: caused)
    sizes = np.array([(f.radius, *(f.interval or (None, None))) for f in findings], float)
    radius, low, high = sizes[group].T
    verdict = np.array([finding.verdict for finding in findings])[group]
    table = rows.table(radius=radius, low=low, high=high, verdict=verdict)
    table.attrs = agents.attrs
    return table


def _groups(agents: Agents) -> np.ndarray:
    """The regression that each agent belongs to."""
    index = np.arange(len(agents.rows.ids))
    if not (grid := agents.rows.grid):
        return index
    side = max(3 * agents.footprint / agents.rows.pitch, 1)
    tiles = [np.arange(len(axis)) * max(1, round(len(axis) / side)) // len(axis) for axis in grid]
    return (tiles[0][:, None] * (tiles[1][-1] + 1) + tiles[1]).ravel()
