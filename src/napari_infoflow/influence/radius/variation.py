"""Whether one circle fits all: each agent's own radius, and influence by direction."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from ...core.rows import frame_steps
from ...settings.influence import AgentOptions, with_agent_options
from ...work import tell_progress
from ..agents.prepared import FEWEST_BLOCKS, Agents, as_agents
from ..agents.signals import unit_vectors
from .estimate import Radius, fitted_profile, neighbourhood
from .profile import Finding, RingProfile, precedes, ring_edges
from .regression import SECTORS, partial_out, regress, ring_grams

_FEWEST_SAMPLES = 50  # about as many as the regression has columns
_BATCH = 256


_DIRECTION_ALPHA = 0.01  # the chance of doubting a circle that is true
_ALIKE = 0.1  # in large data a lesser difference is significant, but of no consequence


@with_agent_options
def agent_radii(data: Any, **options: Unpack[AgentOptions]) -> pd.DataFrame:
    """How far each agent listens: `interaction_radius` for the flow into that agent alone.

    One cell needs some hundreds of frames; with fewer, its verdict is "unresolved". The regions of
    a field are pooled in tiles three resolution limits wide.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    **options

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``, ``radius`` and its 95% interval ``low`` to ``high`` (NaN where
        there is none), and ``verdict``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> list(nif.agent_radii(nif.simulate(30, 100, box=130)))
    ['y', 'x', 'radius', 'low', 'high', 'verdict']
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
            profile = RingProfile.of(grams, n, edges, agents.footprint)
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


@with_agent_options
def influence_by_direction(
    data: Any, radius: float | Radius | None = None, **options: Unpack[AgentOptions]
) -> pd.DataFrame:
    """The direct weight of one neighbour within the radius, by where it is as seen by the target.

    Ahead and behind are within 60° of the target's direction of travel, or of its opposite.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    radius : float or Radius, optional
        Agents this close are neighbours, as for `leaders`.
    **options

    Returns
    -------
    DataFrame
        By direction: ``weight`` and its standard ``error``. ``attrs`` hold the ``p_value`` of any
        difference between directions, and a ``sentence``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.influence_by_direction(nif.simulate(), 56).index.tolist()
    ['ahead', 'side', 'behind']
    """
    agents = as_agents(data, **options)
    reach, obstacle = neighbourhood(agents, radius)
    steps = frame_steps(agents.rows, agents.settings.stride)
    facing = unit_vectors(steps, steps)
    hidden = [agents.footprint / 2, agents.footprint] if agents.footprint else []
    groups = np.where(agents.targets & np.isfinite(facing[:, 0]), 0, -1)
    grams = ring_grams(agents, np.array([*hidden, reach]), groups, facing)
    matrices = grams.matrices[0][grams.matrices[0, :, 0, 0] > 0]
    table = pd.DataFrame(np.nan, pd.Index(SECTORS, name="direction"), ["weight", "error"])
    p_value = np.nan
    if len(matrices) >= FEWEST_BLOCKS:
        fit = regress(partial_out(matrices, grams.n_own + 3 * len(hidden)), np.eye(3))
        table["weight"], table["error"] = fit.value, fit.error
        differences = fit.combine(np.eye(3) - np.roll(np.eye(3), 1, axis=0))
        p_value = min(1.0, 3 * float(differences.p.min()))
    sentence = _direction_sentence(table["weight"].abs(), p_value, obstacle)
    table.attrs = agents.attrs | {"radius": reach, "p_value": p_value, "sentence": sentence}
    return table


def _direction_sentence(weights: pd.Series, p_value: float, obstacle: str) -> str:
    if obstacle or np.isnan(p_value):
        return f"Directions cannot be compared: {obstacle or 'there are too few frames'}."
    if p_value > _DIRECTION_ALPHA:
        return "No direction stands out, so a circular domain fits this data."
    if weights.min() > (1 - _ALIKE) * weights.max():
        return (
            f"All directions are within {_ALIKE:.0%} of each other, so a circular domain fits "
            "this data."
        )
    source = {"ahead": "ahead", "side": "the side", "behind": "behind"}
    return (
        f"Influence is strongest from {source[weights.idxmax()]}; from {source[weights.idxmin()]} "
        f"it is {weights.min() / weights.max():.0%} of that, so it is not the same all round."
    )
