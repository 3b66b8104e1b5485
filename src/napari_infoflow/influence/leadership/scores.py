"""Leaders: agents that predict their neighbours' changes better than they are predicted.

The null hypothesis of the tests is that all have equal influence.
"""

from itertools import pairwise
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import ndimage, special

from ...core.errors import InputError
from ...core.statistics import q_values
from ...core.words import count, digits
from ...settings.influence import AgentOptions, with_agent_options
from ..agents.choosing import as_agents
from ..agents.prepared import Agents
from ..radius.estimate import OBSTACLES, Radius, neighbourhood
from .local import Flows, row_flows

FALSE_DISCOVERY_RATE = 0.05  # the share of false leaders among the flagged, as is usual in screens
CLUSTER_ALPHA = 0.01  # the chance of any false cluster in a map; strict, as one flags many regions
_FEWEST_BLOCKS_SEEN = 5  # that an agent is seen in; fewer give no usable spread
_CLUSTER_THRESHOLD = 0.01  # one-sided p at which a region joins; a laxer one lets noise link up
_FEWEST_COMPARED = 5  # agents seen in both halves; fewer correlate by chance
_CONFIDENT_Z = 4  # drawn without fading: noise hardly reaches it among thousands of agents
_LOWER_CHANCE = 1.1  # the variance that the lower half of a few hundred equals shows by chance
_POWER = 0.8  # the chance of being found, for a leader that "would have been"
_SIGN_FLIPS = 999


@with_agent_options
def leaders(
    data: Any, radius: float | Radius | None = None, **options: Unpack[AgentOptions]
) -> pd.DataFrame:
    """Score every agent as a leader, and flag those that lead by more than chance.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    radius : float or Radius, optional
        Agents this close are neighbours. By default the reach of the farthest law, or 1.5 times
        the typical range of following that fades. Where nothing is above chance, the nearest
        neighbours are scored, and nobody is flagged.
    **options

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``; ``outflow`` and ``inflow``, the mean TE to and from a neighbour in
        bits; ``net``, their difference, free of how cleanly the agent is measured and shrunk
        towards 0 if it has few ``frames``; its ``z_score``; ``q``; ``is_leader``; and
        ``confidence``, from 0 to 1, for fading. Regions are smoothed over a window and tested as
        clusters. ``attrs`` hold the ``sentence``, the ``radius``, the split-half ``reliability``,
        and how many times the usual influence a leader needs to be ``detectable``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> pair = nif.simulate(2, 2000, box=4, radius=3, leaders=1, links="one way", speed=0.3)
    >>> nif.leaders(pair, 3)["is_leader"].tolist()
    [True, False]
    """
    agents = as_agents(data, **options)
    rows = agents.rows
    reach, verdict = neighbourhood(agents, radius)
    obstacle = OBSTACLES.get(verdict, "")
    flows = row_flows(agents, reach)
    sums, weights = _by_block(agents, flows.weight * flows.net), _by_block(agents, flows.weight)
    weight, frames = weights.sum(0, float), rows.sum_by_agent(flows.weight > 0).astype(int)
    weight[weight == 0] = np.nan
    sums, weights = (_smoothed(agents, part) * (frames > 0) for part in (sums, weights))
    fine = rows.sum_by_agent((flows.weight * flows.net) ** 2) if flows.of_laws else None
    errors, freedom = _errors(sums, weights, fine, frames)
    z = sums.sum(0) / errors
    if obstacle:
        q = np.ones(len(z))
    elif rows.grid:
        q = _cluster_q(sums, tuple(map(len, rows.grid)), agents.settings.seed)
    else:
        q = _agent_q(z, freedom)
    flagged = q <= (CLUSTER_ALPHA if rows.grid else FALSE_DISCOVERY_RATE)
    reliability = _split_half(sums, weights)
    # What the map as a whole reproduces may be trusted as far as each agent's own evidence goes.
    trust = 0 if obstacle else max(flagged.any() / 2, np.nan_to_num(reliability))
    table = rows.table(
        outflow=rows.sum_by_agent(flows.weight * flows.outflow) / weight,
        inflow=rows.sum_by_agent(flows.weight * flows.inflow) / weight,
        net=_shrunk(sums.sum(0, float), weights.sum(0, float)),
        z_score=z.astype(float),
        q=q,
        is_leader=flagged,
        confidence=np.where(flagged, 1, trust * np.clip(abs(z) / _CONFIDENT_Z, 0, 1) ** 2),
        frames=frames,
    )
    usual = np.vdot(flows.weight, flows.outflow) / (flows.weight.sum(dtype=float) or 1)
    detectable = _detectable(agents, errors / weights.sum(0).clip(1e-30), freedom, usual)
    found = {"radius": reach, "reliability": reliability, "detectable": detectable}
    table.attrs = agents.attrs | found
    table.attrs["sentence"] = _leader_sentence(table, agents, verdict)
    return table


@with_agent_options
def leader_movie(
    data: Any,
    radius: float | Radius | None = None,
    *,
    window: int = 30,
    **options: Unpack[AgentOptions],
) -> pd.DataFrame:
    """The leader score over a sliding window of frames.

    Short windows are noisy, and are not tested; `leaders` says who leads reliably.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    radius : float or Radius, optional
        Agents this close are neighbours, as for `leaders`.
    window : int
        In frames.
    **options

    Returns
    -------
    DataFrame
        The agent's id, ``t``, its position, ``net`` and ``confidence``, in every frame.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> list(nif.leader_movie(nif.simulate(), 56, window=20))
    ['track_id', 't', 'y', 'x', 'net', 'confidence']
    """
    if window < 1:
        raise InputError(f"The window is at least 1 frame, not {window}.")
    agents = as_agents(data, **options)
    rows = agents.rows
    reach, verdict = neighbourhood(agents, radius)
    sums, squares, weights = _windowed(agents, row_flows(agents, reach), window)
    z = sums / np.sqrt(np.where(squares > 0, squares, np.inf))
    movie = pd.DataFrame(
        {rows.ids.name: rows.ids[rows.agent], "t": rows.frame}
        | rows.coordinates()
        | {
            "net": _shrunk(sums, weights),
            "confidence": np.clip(abs(z) / _CONFIDENT_Z, 0, verdict not in OBSTACLES) ** 2,
        }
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


def _errors(
    sums: np.ndarray, weights: np.ndarray, fine: np.ndarray | None, frames: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The error of each agent's sum over (block, agent), and its degrees of freedom, or 0.

    `fine` is the sum of squares over its `frames`, where these are nearly independent. It is less
    noisy than the blocks are, and is widened by as much as they are wider over all agents.
    """
    n_blocks, total, weight = np.count_nonzero(weights, axis=0), sums.sum(0), weights.sum(0)
    residuals = sums - weights * (total / np.where(weight > 0, weight, 1))
    squares = np.einsum("ba,ba->a", residuals, residuals)
    # Where blocks resemble the next, over all agents together, each is worth less.
    persistence = max(0, np.einsum("ba,ba->", residuals[1:], residuals[:-1]) / (squares.sum() or 1))
    variance = squares * (1 + 2 * persistence) * n_blocks / np.maximum(n_blocks - 1, 1)
    testable, freedom = (n_blocks >= _FEWEST_BLOCKS_SEEN) & (variance > 0), n_blocks - 1.0
    if fine is not None and testable.any():
        widening = max(1, variance[testable].sum() / fine[testable].sum())
        # What lasts longer than a block shows in the lower half of the scores, where none leads.
        z = total[testable] / np.sqrt(fine[testable])
        widening = max(widening, 2 * np.mean((z - np.median(z)).clip(max=0) ** 2) / _LOWER_CHANCE)
        variance, freedom = widening * fine, np.maximum(freedom, frames / widening)
    return np.sqrt(np.where(testable, variance, np.inf)), np.where(testable, freedom, 0)


def _agent_q(t: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg q-values of one-sided t tests; 1 for agents that are too brief to test."""
    q, tested = np.ones(len(t)), freedom > 0
    if tested.any():
        q[tested] = q_values(special.stdtr(freedom[tested], -t[tested]))
    return q


def _detectable(agents: Agents, errors: np.ndarray, freedom: np.ndarray, usual: float) -> float:
    """The multiple of the usual influence at which a lone, typical agent would be flagged.

    Each further share of the usual weight adds twice the `usual` TE to its outflow in a linear
    model. Simulated cells saturate, and add half of that.
    """
    if not ((tested := freedom > 0).any() and usual > 0):
        return np.nan
    level = _CLUSTER_THRESHOLD / 10 if agents.rows.grid else FALSE_DISCOVERY_RATE / tested.sum()
    needed = special.ndtri(_POWER) - special.stdtrit(np.median(freedom[tested]), level)
    return float(1 + needed * np.median(errors[tested]) / usual)


def _cluster_q(sums: np.ndarray, shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Each region's cluster's p-value, against the largest clusters of sign-flipped blocks."""
    n_blocks = len(sums)
    if n_blocks < _FEWEST_BLOCKS_SEEN:
        return np.ones(sums.shape[1])
    # A t threshold, as one on the sum over the root of the squares, which no sign flip changes.
    t = -special.stdtrit(n_blocks - 1, _CLUSTER_THRESHOLD)
    threshold = t * np.sqrt(n_blocks / (n_blocks - 1 + t**2))
    scaled = sums / (np.sqrt((sums**2).sum(0)) + np.float32(1e-30))

    def masses(signs: np.ndarray) -> np.ndarray:
        score = signs @ scaled
        clusters = ndimage.label((score > threshold).reshape(shape))[0].ravel()
        return np.where(clusters > 0, np.bincount(clusters, score)[clusters], 0)

    flips = np.random.default_rng(seed).choice([-1, 1], (_SIGN_FLIPS, n_blocks)).astype(np.float32)
    largest = np.sort([masses(signs).max() for signs in flips])
    exceeded = _SIGN_FLIPS - np.searchsorted(largest, masses(np.ones(n_blocks, np.float32)))
    return (exceeded + 1) / (_SIGN_FLIPS + 1)


def _split_half(sums: np.ndarray, weights: np.ndarray) -> float:
    """The correlation between the agents' scores in the two halves of the movie."""
    halves = slice(len(sums) // 2), slice(len(sums) // 2, None)
    totals, counts = (np.array([part[h].sum(0) for h in halves]) for part in (sums, weights))
    both = (counts > 0).all(0)
    scores = totals[:, both] / np.sqrt(counts[:, both])
    if both.sum() < _FEWEST_COMPARED or not np.ptp(scores, axis=1).all():
        return np.nan
    return float(np.corrcoef(scores)[0, 1])


def _leader_sentence(table: pd.DataFrame, agents: Agents, verdict: str) -> str:
    if obstacle := OBSTACLES.get(verdict):
        return f"There are no reliable leaders: {obstacle} ({agents.wording})."
    noun = "cell" if agents.rows.kind == "cells" else "region"
    flagged, scored = int(table["is_leader"].sum()), count(int(table["net"].count()), noun)
    reliability = table.attrs["reliability"]
    details = f"{agents.wording}, within {digits(table.attrs['radius'])} {table.attrs['unit']}"
    if np.isfinite(reliability):
        details += f"; split-half reliability {reliability:.2f}"
    if not flagged:
        power = "The movie is too short to test anyone."
        if np.isfinite(times := table.attrs["detectable"]):
            times = np.format_float_positional(times, 2, False, False, "-")
            power = f"One with {times} times the usual influence would probably have been found."
        return f"There are no reliable leaders among the {scored} ({details}). {power}"
    one = flagged == 1
    if verdict == "together":
        return (
            f"{flagged:,} of {scored} {'changes' if one else 'change'} first ({details}). A shared "
            "flow or stimulus may arrive there first, so that shows no steering."
        )
    lead = "leads: it predicts its" if one else "lead: they predict their"
    return (
        f"{flagged:,} of {scored} {lead} neighbours' changes better than the other way round "
        f"({details})."
    )
