"""Which neighbours relay, or complete, the influence from one chosen agent to another."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ...core.rows import take
from ...info.decomposition import Decomposition, decompose_series
from ...settings.influence import AgentInputs, SignalSettings
from ...settings.modes import DecompositionSettings, PairOptions
from ...settings.options import with_options
from ..agents.choosing import as_agents
from ..agents.pairs import Timeline, distances, locate_pair, neighbour_lists, positions
from ..agents.prepared import AGENT_NOUNS, Agents
from ..agents.signals import Signal
from ..parts import DIRECT_WORDS, PART_WORDS, bars
from ..radius.estimate import Radius, neighbourhood

MOST_NEIGHBOURS = 100
DISCRETE_BINS = 3


@dataclass(frozen=True, eq=False)
class PairDecomposition(Decomposition):
    """A `Decomposition` of two agents' influence. ``str()`` gives it as a sentence.

    Attributes
    ----------
    positions
        By id: ``y``, ``x`` and ``role``, which is "source", "target", "redundant" or "synergistic".
    candidates
        The ids of the agents among which the partners were sought.
    """

    positions: pd.DataFrame
    candidates: tuple[Hashable, ...]
    attrs: dict[str, Any]

    @property
    def bars(self) -> pd.DataFrame:
        """By part: ``label``, ``meaning``, ``bits`` and ``share`` (of the `maximum`)."""
        return bars(self, PART_WORDS | ({"unique": DIRECT_WORDS} if self.direct else {}))

    def __str__(self) -> str:
        return self._sentence(AGENT_NOUNS[self.attrs["kind"]])


@with_options(SignalSettings, AgentInputs, DecompositionSettings)
def decompose_pair(
    data: Any,
    source: Hashable,
    target: Hashable,
    radius: float | Radius | None = None,
    **options: Unpack[PairOptions],
) -> PairDecomposition:
    """Split the TE between two agents into unique, redundant and synergistic parts.

    The discrete estimator takes 3 `bins` by default, unless the agents are prepared already.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    source, target
        Track ids, region numbers, or labels of ``regions=``: the index of `decomposition_map`.
    radius : float or Radius, optional
        Partners are sought this far from the target; by default, within the interaction radius.
        For labels they are sought among all the others.
    **options

    Returns
    -------
    PairDecomposition
        ``unique``, ``redundant`` and ``synergistic`` in bits, with the partners in
        ``redundant_set`` and ``synergistic_set``. ``unique`` is an upper bound, whose range goes
        down to ``least``; ``direct`` says whether the other neighbours were ruled out. ``str()``
        gives all this as a sentence.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> from napari_infoflow.simulation import PRESETS, zone_labels
    >>> relay = PRESETS["Relay"]  # zone 1 steers zone 2, which steers zone 3
    >>> tracks = nif.simulate(**relay.model_dump())
    >>> nif.decompose_pair(tracks, 1, 3, regions=zone_labels(relay)).redundant_set
    (2,)
    """
    shared: dict[str, Any] = dict(options)
    own = {name: shared.pop(name) for name in DecompositionSettings.model_fields if name in shared}
    settings = DecompositionSettings(**own)
    discrete = settings.estimator == "discrete"
    if discrete and not isinstance(data, Agents):
        shared.setdefault("bins", DISCRETE_BINS)
    agents = as_agents(data, **shared)
    sender, receiver = locate_pair(agents, source, target)
    reach = neighbourhood(agents, radius)[0]
    others = _candidates(agents, reach, sender, receiver)
    rows = Timeline(agents).rows(np.r_[receiver, sender, others], receiver)
    names = agents.rows.ids[others].tolist()
    series = {
        target: _values(agents.target, rows[0], discrete),
        source: _values(agents.source, rows[1], discrete),
    }
    for name, row in zip(names, rows[2:], strict=True):
        values = _values(agents.source, row, discrete)
        # Among many neighbours one is always missing, so a gap only means that it tells nothing.
        fill = agents.settings.bins if discrete else 0
        series[name] = values if agents.rows.kind == "labels" else np.nan_to_num(values, nan=fill)
    lag, seed = agents.settings.lag, agents.settings.seed
    result = decompose_series(series, source, target, settings, lag=lag, seed=seed)
    roles = [(source, "source"), (target, "target")]
    roles += [(name, "redundant") for name in result.redundant_set]
    roles += [(name, "synergistic") for name in result.synergistic_set]
    return PairDecomposition(
        **vars(result),
        positions=positions(agents, roles),
        candidates=tuple(names),
        attrs=agents.attrs | {"radius": reach},
    )


def _candidates(agents: Agents, radius: float, sender: int, receiver: int) -> np.ndarray:
    (others,) = neighbour_lists(agents, radius, MOST_NEIGHBOURS, only=receiver)
    if agents.rows.grid:  # a region that sees the source's cells would trivially repeat it
        others = others[distances(agents, others, np.array([sender])) > agents.footprint]
    return others[others != sender]


def _values(signal: Signal, rows: np.ndarray, discrete: bool) -> np.ndarray:
    if not discrete:
        return take(signal.values, rows).astype(float)
    symbols = take(signal.symbols, rows)[:, None]
    return np.where(symbols < 0, np.nan, symbols)
