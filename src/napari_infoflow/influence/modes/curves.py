"""The modes of one chosen pair, and of all pairs together against cutoff and against lag."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...info.estimators import SAMPLES_PER_STATE
from ...info.intrinsic import BRISK, THOROUGH, Modes, unbiased
from ...settings.influence import AgentOptions, with_agent_options
from ...work import tell_progress
from ..agents.choosing import as_agents
from ..agents.counts import count_tables, in_parts, surrogate_tables
from ..agents.pairs import distances, locate_pair, positions
from ..agents.prepared import AGENT_NOUNS, Agents
from ..parts import MODE_WORDS, bars
from ..radius.curve import checked_cutoffs
from ..radius.estimate import Radius, neighbourhood
from .map import COLUMNS, SURROGATES, fewest_samples, shifted_modes, shortest_shift

_PAIR_ALPHA = 0.01  # strict, since a user tries one pair after another

LAGS = range(1, 9)
VARIABLES = [*COLUMNS, "noise", "samples"]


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
        return self.p_value <= _PAIR_ALPHA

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


@with_agent_options
def pair_modes(
    data: Any,
    source: Hashable,
    target: Hashable,
    radius: float | None = None,
    **options: Unpack[AgentOptions],
) -> PairModes:
    """Split the influence between two agents into its intrinsic, shared and synergistic modes.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    source, target
        Track ids, region numbers, or labels of ``regions=``: the index of `mode_map`.
    radius : float, optional
        Use only the frames in which the two are this close. By default, all frames.
    **options

    Returns
    -------
    PairModes
        ``intrinsic``, ``shared`` and ``synergistic`` in bits, and whether the influence is
        ``significant``. ``str()`` gives them as a sentence.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> pair = nif.simulate(2, 2000, box=4, radius=3, leaders=1, links="one way", speed=0.3)
    >>> nif.pair_modes(pair, 0, 1).significant
    True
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


@with_agent_options
def modes_vs_cutoff(
    data: Any, cutoffs: ArrayLike | None = None, **options: Unpack[AgentOptions]
) -> xr.Dataset:
    """The modes of the pairs within each cutoff distance, with the sampling bias removed.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    cutoffs : (n,) array, optional
        Rising distances, as for `te_vs_cutoff`.
    **options

    Returns
    -------
    Dataset
        Over ``cutoff``: ``intrinsic``, ``shared``, ``synergistic``, ``tdmi``, ``te`` and ``noise``
        in bits (NaN where samples are too few), and ``samples``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> near, far = nif.modes_vs_cutoff(nif.simulate(radius=56), [50, 150])["te"].values
    >>> bool(near > far)
    True
    """
    agents = as_agents(data, **options)
    edges = checked_cutoffs(agents, cutoffs)
    parts = [_pooled_modes(agents, some) for some in in_parts([agents], edges)]
    curve = pd.concat(parts).set_axis(pd.Index(edges, name="cutoff"))
    dataset = _modes_dataset(curve, agents.attrs)
    dataset["cutoff"].attrs["units"] = agents.rows.calibration.unit
    return dataset


@with_agent_options
def modes_vs_lag(
    data: Any,
    lags: Iterable[int] = LAGS,
    radius: float | Radius | None = None,
    *,
    pair: tuple[Hashable, Hashable] | None = None,
    **options: Unpack[AgentOptions],
) -> xr.Dataset:
    """The modes at each lag, with the sampling bias removed.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    lags : iterable of int
        In steps. They take the place of `lag`.
    radius : float or Radius, optional
        All pairs this close are pooled. By default the interaction radius.
    pair : (source, target), optional
        Two ids, to measure that pair alone.
    **options

    Returns
    -------
    Dataset
        Over ``lag``: the variables of `modes_vs_cutoff`.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> pair = nif.simulate(2, 2000, box=4, radius=3, leaders=1, links="one way", speed=0.3)
    >>> int(nif.modes_vs_lag(pair, [1, 2, 3], pair=(0, 1))["te"].idxmax())
    1
    """
    if not (lags := list(lags)):
        raise InputError("At least one lag is needed.")
    agents = as_agents(data, **options)
    reach = None if pair and radius is None else neighbourhood(agents, radius)[0]
    if pair:  # a pair that cannot be measured at all gets its message, not an empty curve
        modes_between(as_agents(agents, lag=min(lags)), *pair, reach)
    curve = pd.DataFrame(np.nan, pd.Index(lags, name="lag"), VARIABLES)
    for done, lag in enumerate(lags):
        tell_progress("Modes by lag", done, len(lags))
        lagged = as_agents(agents, lag=lag)
        if not pair:
            curve.iloc[done] = _pooled_modes(lagged, np.array([reach])).iloc[0]
            continue
        with suppress(InputError):
            curve.iloc[done] = pd.Series(modes_between(lagged, *pair, reach))[VARIABLES]
    attrs = {name: value for name, value in agents.attrs.items() if name != "lag"}
    return _modes_dataset(curve, attrs | ({"radius": reach} if reach else {}))


def _modes_dataset(curve: pd.DataFrame, attrs: dict[str, Any]) -> xr.Dataset:
    dataset = curve.to_xarray().assign_attrs(attrs)
    for name in (*COLUMNS, "noise"):
        dataset[name].attrs["units"] = "bit"
    return dataset


def _pooled_modes(agents: Agents, edges: np.ndarray) -> pd.DataFrame:
    tables = count_tables(agents, edges).cumsum(1)
    versions = np.concatenate([tables.sum(0)[None], surrogate_tables(agents, tables)]).swapaxes(
        0, 1
    )
    samples = tables.sum((0, 2, 3, 4))
    # Surrogates cancel a coupling between blocks of time, so they need a block for each symbol.
    blocks = tables.any((2, 3, 4)).sum(0)
    usable = (samples >= SAMPLES_PER_STATE * np.prod(agents.table_shape)) & (
        blocks >= agents.settings.bins
    )
    curve = pd.DataFrame(np.nan, range(len(edges)), VARIABLES)
    if usable.any():
        found = unbiased(versions[usable], BRISK).modes
        curve.loc[usable] = np.column_stack([found[name] for name in VARIABLES])
    return curve.assign(samples=samples)
