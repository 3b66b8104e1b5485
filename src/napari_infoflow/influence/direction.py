"""Influence from ahead, from the side and from behind: is the domain really a circle?"""

from typing import Any

import numpy as np
import pandas as pd

from ..core.rows import frame_steps
from .agents import as_agents
from .gram import SECTORS, ring_grams
from .motion import unit_vectors
from .radius import Radius, neighbourhood
from .regression import partial_out, regress
from .step import ALPHA, FEWEST_BLOCKS


def influence_by_direction(
    data: Any, radius: float | Radius | None = None, **options: Any
) -> pd.DataFrame:
    """The direct weight of one neighbour within the radius, by where it is as seen by the target.

    Ahead and behind are within 60° of the target's direction of travel, or of its opposite.

    Returns
    -------
    DataFrame
        By direction: ``weight`` and its standard ``error``. ``attrs`` hold the ``p_value`` of any
        difference between directions, and a ``sentence``.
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
    sentence = _sentence(table["weight"].abs(), p_value, obstacle)
    table.attrs = agents.attrs | {"radius": reach, "p_value": p_value, "sentence": sentence}
    return table


def _sentence(weights: pd.Series, p_value: float, obstacle: str) -> str:
    if obstacle or np.isnan(p_value):
        return f"Directions cannot be compared: {obstacle or 'there are too few frames'}."
    if p_value > ALPHA:
        return "No direction stands out, so a circular domain fits this data."
    if weights.min() > 0.9 * weights.max():
        return "All directions are within 10% of each other, so a circular domain fits this data."
    source = {"ahead": "ahead", "side": "the side", "behind": "behind"}
    return (
        f"Influence is strongest from {source[weights.idxmax()]}; from {source[weights.idxmin()]} "
        f"it is {weights.min() / weights.max():.0%} of that, so it is not the same all round."
    )
