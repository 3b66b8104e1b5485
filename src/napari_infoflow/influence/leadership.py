"""Leaders: agents that predict their neighbours' changes better than they are predicted."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from ..core.errors import InputError
from .agents import Agents, as_agents
from .local import Flows, row_flows
from .radius import Radius, neighbourhood
from .sentences import leader_sentence
from .significance import (
    CLUSTER_ALPHA,
    FALSE_DISCOVERY_RATE,
    agent_q,
    block_t,
    cluster_q,
    split_half,
)


def leaders(data: Any, radius: float | Radius | None = None, **options: Any) -> pd.DataFrame:
    """Score every agent as a leader, and flag those that lead by more than chance.

    Parameters
    ----------
    data : DataFrame or Dataset
        Tracks or a vector field. `options` are those of `as_agents`.
    radius : float or Radius, optional
        Agents this close are neighbours. By default the interaction radius, or 1.5 times the
        typical range of a gradual fade. Where there is neither, the nearest neighbours are
        scored, and nobody is flagged.

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``; ``outflow`` and ``inflow``, the mean TE to and from a neighbour in
        bits; ``net``, their difference less the same in reversed time, shrunk towards 0 for agents
        with few ``frames``; its ``z_score``; ``q``; ``is_leader``; and ``confidence``, from 0 to
        1, for fading. Regions are smoothed over a window and tested as clusters. ``attrs`` hold
        the ``sentence``, the ``radius`` and the split-half ``reliability``.
    """
    agents = as_agents(data, **options)
    rows = agents.rows
    reach, obstacle = neighbourhood(agents, radius)
    flows = row_flows(agents, reach)
    sums, weights = _by_block(agents, flows.weight * flows.net), _by_block(agents, flows.weight)
    weight, frames = weights.sum(0, float), rows.sum_by_agent(flows.weight > 0).astype(int)
    weight[weight == 0] = np.nan
    sums, weights = (_smoothed(agents, part) * (frames > 0) for part in (sums, weights))
    z, n_blocks = block_t(sums, weights)
    if obstacle:
        q = np.ones(len(z))
    elif rows.grid:
        q = cluster_q(sums, tuple(map(len, rows.grid)), agents.settings.seed)
    else:
        q = agent_q(z, n_blocks)
    flagged = q <= (CLUSTER_ALPHA if rows.grid else FALSE_DISCOVERY_RATE)
    reliability = split_half(sums, weights)
    # What the map as a whole reproduces may be trusted as far as each agent's own evidence goes.
    trust = 0 if obstacle else max(flagged.any() / 2, np.nan_to_num(reliability))
    table = rows.table(
        outflow=rows.sum_by_agent(flows.weight * flows.outflow) / weight,
        inflow=rows.sum_by_agent(flows.weight * flows.inflow) / weight,
        net=_shrunk(sums.sum(0, float), weights.sum(0, float)),
        z_score=z.astype(float),
        q=q,
        is_leader=flagged,
        confidence=np.where(flagged, 1, trust * np.clip(abs(z) / 4, 0, 1) ** 2),
        frames=frames,
    )
    table.attrs = agents.attrs | {"radius": reach, "reliability": reliability}
    table.attrs["sentence"] = leader_sentence(table, agents, obstacle)
    return table


def leader_movie(
    data: Any, radius: float | Radius | None = None, *, window: int = 30, **options: Any
) -> pd.DataFrame:
    """The leader score over a sliding window of `window` frames.

    Returns a table with the agent's id, ``t``, its position, ``net`` and ``confidence`` in every
    frame. Short windows are noisy, and are not tested; `leaders` says who leads reliably.
    """
    if window < 1:
        raise InputError(f"The window is at least 1 frame, not {window}.")
    agents = as_agents(data, **options)
    rows = agents.rows
    reach, obstacle = neighbourhood(agents, radius)
    sums, squares, weights = _windowed(agents, row_flows(agents, reach), window)
    z = sums / np.sqrt(np.where(squares > 0, squares, np.inf))
    movie = pd.DataFrame(
        {rows.ids.name: rows.ids[rows.agent], "t": rows.frame}
        | rows.coordinates()
        | {"net": _shrunk(sums, weights), "confidence": np.clip(abs(z) / 4, 0, not obstacle) ** 2}
    )
    movie.attrs = agents.attrs | {"radius": reach, "window": window}
    return movie


def _by_block(agents: Agents, values: np.ndarray) -> np.ndarray:
    rows = agents.rows
    sums = np.empty((agents.n_blocks, len(rows.ids)), np.float32)
    for block, (first, last) in enumerate(pairwise(rows.starts[agents.block_starts])):
        sums[block] = np.bincount(rows.agent[first:last], values[first:last], len(rows.ids))
    return sums


def _smoothed(agents: Agents, values: np.ndarray) -> np.ndarray:
    """(..., agent) values, blurred over the part of a grid that sees the same cells."""
    if not (grid := agents.rows.grid):
        return values
    sigma = agents.rows.footprint / agents.rows.pitch / 3
    maps = values.reshape(-1, *map(len, grid))
    return ndimage.gaussian_filter(maps, sigma, axes=(1, 2), mode="constant").reshape(values.shape)


def _shrunk(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted means, with a typical agent's weight of evidence for zero added to each."""
    seen = weights > 0
    prior = np.median(weights[seen]) if seen.any() else 1
    return np.where(seen, sums / (weights + prior), np.nan)


def _windowed(agents: Agents, flows: Flows, window: int) -> np.ndarray:
    """Sums of the weighted net flow, its square, and the weight, over a window round each row."""
    rows = agents.rows
    net, weight = (_smoothed(agents, part) for part in (flows.weight * flows.net, flows.weight))
    time = rows.frame.astype(np.int64) - rows.frame[0]
    key = rows.agent * (time[-1] + 2 * window) + time
    order = np.argsort(key)
    running = np.pad(
        np.cumsum([net[order], net[order] ** 2, weight[order]], 1, float), [(0, 0), (1, 0)]
    )
    first, last = (np.searchsorted(key[order], key[order] - window // 2 + n) for n in (0, window))
    sums = np.empty((3, len(key)))
    sums[:, order] = running[:, last] - running[:, first]
    return sums
