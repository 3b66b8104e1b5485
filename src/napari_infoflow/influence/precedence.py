"""Telling a cause from a shared flow by which comes first."""

from dataclasses import replace

import numpy as np

from ..core.rows import take
from .agents import Agents
from .gram import ring_grams
from .regression import partial_out
from .signals import Signal

_CLEARLY = 1.07


def precedes(agents: Agents, radius: float) -> bool:
    """Whether the neighbours' earlier signal predicts a target better than their current one.

    In a flow that carries all cells along, what the neighbours do at the same moment is always the
    better guide. Where they steer the target, what they did before is.
    """
    after = take(agents.source.values, agents.ahead)
    before = np.where(np.isnan(after), after, agents.source.values)
    return _information(agents, before, radius) > _CLEARLY * _information(agents, after, radius)


def _information(agents: Agents, sources: np.ndarray, radius: float) -> float:
    """What neighbours beyond the resolution limit add to the target's own past, in nats."""
    source = Signal(sources, agents.source.symbols)
    edges = np.linspace(agents.footprint, 1.25 * radius, 6)
    grams = ring_grams(replace(agents, source=source), edges)
    own = 1 + agents.settings.history
    kept = np.r_[:own, 2 + grams.n_own : 1 + grams.n_own + len(edges)]
    gram = grams.matrices[0].sum(0)[None, kept[:, None], kept]
    alone, helped = (partial_out(gram, n - 1)[0, 0, 0] for n in (own, len(kept)))
    return float(np.log(max(alone, 1e-30) / max(helped, 1e-30)) / 2)
