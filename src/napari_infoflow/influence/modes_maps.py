"""What the maps of both decompositions have in common."""

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from ..core.errors import InputError
from .agents import Agents
from .modes_words import AGENT_NOUNS

FALSE_DISCOVERIES = 0.01
CROWD = 20  # agents, from which the map as a whole says something about each
CLEAR = 3  # standard errors


def too_few_samples(agents: Agents) -> InputError:
    return InputError(
        f"Too few samples: no {AGENT_NOUNS[agents.rows.kind]} has a changing signal and "
        "neighbours for long enough. Use more frames or a larger radius."
    )


def _mean_and_weights(values: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights favour the precise agents, but no one counts for more than a typical one."""
    weights = 1 / np.maximum(noise, max(float(np.median(noise)), 1e-9)) ** 2
    return values @ weights / weights.sum(), weights


def steadied(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(quantity, agent) values, drawn towards the map's mean as far as chance explains them.

    This is empirical Bayes with limited translation: a few true outliers keep their place.
    """
    if values.shape[1] < CROWD:
        return values
    mean, weights = _mean_and_weights(values, noise)
    deviations = values - mean[:, None]
    real_variance = max(((deviations**2 - noise**2) @ weights).max() / weights.sum(), 1e-18)
    share = noise**2 / (noise**2 + real_variance)
    limit = CLEAR * noise / np.maximum(abs(deviations).max(0), 1e-18)
    return values - np.minimum(share, limit) * deviations


def flows_overall(agents: Agents, values: np.ndarray, noise: np.ndarray) -> bool:
    """Whether the mean of the agents' `values` is clearly above 0."""
    if len(values) < CROWD:
        return False
    mean, weights = _mean_and_weights(values, noise)
    grid = agents.rows.grid
    alike = max(2, (agents.rows.footprint / agents.rows.pitch) ** 2) if grid else 2
    variance = alike * np.square(weights * (values - mean)).sum() / weights.sum() ** 2
    return bool(mean > CLEAR * np.sqrt(variance))


def as_map(
    agents: Agents,
    measured: np.ndarray,
    amounts: dict[str, np.ndarray],
    noise: np.ndarray,
    p_values: np.ndarray,
    overall: bool,
) -> pd.DataFrame:
    """The table of all agents, from the values of the `measured` ones."""
    q, noun = false_discovery_control(p_values), AGENT_NOUNS[agents.rows.kind]
    if count := np.count_nonzero(q <= FALSE_DISCOVERIES):
        sentence = f"The flow into {count:,} of {len(q):,} {noun}s is above chance."
    elif overall:
        sentence = f"There is flow overall, but too few frames to confirm it for any one {noun}."
    else:
        sentence = f"No {noun} receives more than chance in this many frames."
        amounts = dict.fromkeys(amounts, np.zeros(len(q)))  # noise in colour looks like a finding
    found = pd.DataFrame(amounts | {"noise": noise, "q": q}, measured)
    found = found.reindex(range(len(agents.rows.ids)))
    table = agents.rows.table(**{name: found[name].to_numpy() for name in found})
    table["significant"] = table["q"] <= FALSE_DISCOVERIES
    table.attrs = agents.attrs | {"sentence": sentence}
    return table
