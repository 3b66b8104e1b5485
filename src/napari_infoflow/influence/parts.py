"""What the modes and the decomposition share: the names of their parts, and their maps."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.statistics import q_values
from .agents.prepared import AGENT_NOUNS, Agents

_MAP_DISCOVERY_RATE = 0.01  # strict, since one false agent would bring a whole empty map to life
_MANY_AGENTS = 20  # from which the map as a whole says something about each
_CLEAR_ERRORS = 3  # standard errors, which chance passes about once in a thousand


class Words(NamedTuple):
    label: str
    meaning: str


# Both splits have a "synergistic" part. They are different quantities, so their labels differ.
MODE_WORDS = {
    "intrinsic": Words("Intrinsic", "What the source alone tells of the target's next step."),
    "shared": Words("Shared", "Common history: the target's own state tells the same."),
    "synergistic": Words(
        "Synergy with own state", "Shows only together with the target's own state."
    ),
}
PART_WORDS = {
    "unique": Words("Unique", "An upper bound: what no other neighbour was shown to carry."),
    "redundant": Words("Redundant", "Relayed through a neighbour, or carried by one as well."),
    "synergistic": Words("Synergy with neighbours", "Shows only together with another neighbour."),
}
# Only the full search of one pair can earn these. A map never does.
DIRECT_WORDS = Words("Unique", "Direct: no other neighbour accounts for it.")


def bars(result: Any, words: dict[str, Words]) -> pd.DataFrame:
    """The segments of a stacked bar, by name: ``label``, ``meaning``, ``bits`` and ``share``."""
    table = pd.DataFrame(list(words.values()), index=list(words))
    table["bits"] = [getattr(result, name) for name in words]
    table["share"] = table["bits"] / (table["bits"].sum() or 1)
    return table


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
    if values.shape[1] < _MANY_AGENTS:
        return values
    mean, weights = _mean_and_weights(values, noise)
    deviations = values - mean[:, None]
    real_variance = max(((deviations**2 - noise**2) @ weights).max() / weights.sum(), 1e-18)
    share = noise**2 / (noise**2 + real_variance)
    limit = _CLEAR_ERRORS * noise / np.maximum(abs(deviations).max(0), 1e-18)
    return values - np.minimum(share, limit) * deviations


def flows_overall(agents: Agents, values: np.ndarray, noise: np.ndarray) -> bool:
    """Whether the mean of the agents' `values` is clearly above 0."""
    if len(values) < _MANY_AGENTS:
        return False
    mean, weights = _mean_and_weights(values, noise)
    grid = agents.rows.grid
    alike = max(2, (agents.rows.footprint / agents.rows.pitch) ** 2) if grid else 2
    variance = alike * np.square(weights * (values - mean)).sum() / weights.sum() ** 2
    return bool(mean > _CLEAR_ERRORS * np.sqrt(variance))


def as_map(
    agents: Agents,
    measured: np.ndarray,
    amounts: dict[str, np.ndarray],
    noise: np.ndarray,
    p_values: np.ndarray,
    overall: bool,
) -> pd.DataFrame:
    """The table of all agents, from the values of the `measured` ones."""
    q, noun = q_values(p_values), AGENT_NOUNS[agents.rows.kind]
    if count := np.count_nonzero(q <= _MAP_DISCOVERY_RATE):
        sentence = f"The influence on {count:,} of {len(q):,} {noun}s is above chance."
    elif overall:
        sentence = f"There is influence overall, but too few frames to confirm it for any {noun}."
    else:
        sentence = f"No {noun} receives more than chance in this many frames."
        amounts = dict.fromkeys(amounts, np.zeros(len(q)))  # noise in colour looks like a finding
    found = pd.DataFrame(amounts | {"noise": noise, "q": q}, measured)
    found = found.reindex(range(len(agents.rows.ids)))
    table = agents.rows.table(**{name: found[name].to_numpy() for name in found})
    table["significant"] = table["q"] <= _MAP_DISCOVERY_RATE
    table.attrs = agents.attrs | {"sentence": sentence}
    return table
