"""The modes of the flow from one chosen agent to another."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..info.intrinsic import THOROUGH, Modes
from .agents import Agents, as_agents
from .modes import SURROGATES, fewest_samples, shifted_modes, shortest_shift
from .modes_series import distances, locate_pair, positions
from .modes_words import AGENT_NOUNS, MODE_WORDS, bars
from .radius import neighbourhood

ALPHA = 0.01


@dataclass(frozen=True, eq=False)
class PairModes(Modes):
    """A pair's modes with the sampling bias removed. ``str()`` gives them as a sentence.

    Attributes
    ----------
    noise
        How much the TE varies by chance, in bits. A smaller mode may be nothing.
    positions
        By id: ``y``, ``x`` and ``role``, which is "source" or "target".
    """

    source: Hashable
    target: Hashable
    noise: float
    samples: int
    p_value: float
    positions: pd.DataFrame
    attrs: dict[str, Any]

    @property
    def significant(self) -> bool:
        return self.p_value <= ALPHA

    @property
    def bars(self) -> pd.DataFrame:
        """By mode: ``label``, ``meaning``, ``bits`` and ``share``."""
        return bars(self, MODE_WORDS)

    def __str__(self) -> str:
        noun, lag = AGENT_NOUNS[self.attrs["kind"]], self.attrs["lag"]
        pair = f"{noun.capitalize()} {self.source} to {noun} {self.target}, at lag {lag}"
        if not self.significant:
            return f"{pair}: nothing above chance in {self.samples} steps."
        amounts = ", ".join(f"{bar.label.lower()} {bar.bits:.3f}" for bar in self.bars.itertuples())
        return f"{pair}: {amounts} bit (chance varies by {self.noise:.3f})."


def pair_modes(
    data: Any, source: Hashable, target: Hashable, radius: float | None = None, **options: Any
) -> PairModes:
    """Split the flow between two agents into its intrinsic, shared and synergistic modes.

    Parameters
    ----------
    data : DataFrame or Dataset
        Tracks, or a field.
    source, target
        Track ids, region numbers, or labels of ``regions=``: the index of `mode_map`.
    radius : float, optional
        Use only the frames in which the two are this close. By default, all frames.
    **options
        As for `as_agents`.
    """
    agents = as_agents(data, **options)
    found = modes_between(agents, source, target, radius)
    return PairModes(
        found["tdmi"],
        found["te"],
        found["intrinsic"],
        source,
        target,
        found["noise"],
        int(found["samples"]),
        found["p_value"],
        positions(agents, [(source, "source"), (target, "target")]),
        agents.attrs,
    )


def modes_between(
    agents: Agents, source: Hashable, target: Hashable, radius: float | None
) -> dict[str, float]:
    """The corrected modes of one pair, with their ``p_value``."""
    rows = agents.rows
    senders, receivers = (
        np.flatnonzero(rows.agent == k) for k in locate_pair(agents, source, target)
    )
    _, i, j = np.intersect1d(rows.frame[senders], rows.frame[receivers], return_indices=True)
    symbols, responses = agents.source.symbols[senders[i]], agents.responses[receivers[j]]
    used = (symbols >= 0) & (responses >= 0)
    if radius is not None:
        used &= distances(agents, senders[i], receivers[j]) <= neighbourhood(agents, radius)[0]
    if (count := int(used.sum())) < (needed := fewest_samples(agents)):
        raise InputError(
            f"Too few samples: '{source}' and '{target}' are measured together in {count} steps, "
            f"and {needed} are needed."
        )
    counts = np.eye(agents.settings.bins, dtype=np.int32)[symbols[used]]
    how = agents.table_shape, shortest_shift(agents), [agents.settings.seed], THOROUGH, SURROGATES
    found = shifted_modes(counts, responses[used], np.array([0, count]), *how)
    # A short series has few distinct shifts, however many surrogates are drawn.
    p_value = float(max(found.p_values[0], 1 / (count - 2 * shortest_shift(agents))))
    return {name: float(values[0]) for name, values in found.modes.items()} | {"p_value": p_value}
