"""The modes of all neighbouring pairs together, against cutoff and against lag."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..errors import InputError
from ..info.bias import corrected_modes
from ..info.intrinsic import THOROUGH
from ..settings.influence import SignalSettings
from ..work import report
from .agents import Agents, as_agents
from .modes import COLUMNS
from .modes_maps import neighbourhood
from .modes_pair import modes_between
from .reach import default_reach
from .rings import count_tables, surrogate_tables

CUTOFFS, MOST_CUTOFFS = 24, 1000
LAGS = range(1, 9)
VARIABLES = [*COLUMNS, "noise", "samples"]


def modes_vs_cutoff(data: Any, cutoffs: ArrayLike | None = None, **options: Any) -> xr.Dataset:
    """The modes of the pairs within each cutoff distance, with the sampling bias removed.

    Parameters
    ----------
    data : DataFrame or Dataset
        Tracks, or a field.
    cutoffs : (n,) array, optional
        Rising distances. By default they reach to about the 70th neighbour.
    **options
        As for `as_agents`.

    Returns
    -------
    Dataset
        Over ``cutoff``: ``intrinsic``, ``shared``, ``synergistic``, ``tdmi``, ``te`` and ``noise``
        in bits (NaN where samples are too few), and ``samples``.
    """
    agents = as_agents(data, **options)
    if cutoffs is None:
        reach = max(default_reach(agents.rows), 2 * agents.footprint)
        cutoffs = np.linspace(agents.footprint, reach, CUTOFFS + 1)[1:]
    edges = np.atleast_1d(np.asarray(cutoffs, float))
    rising = edges.ndim == 1 and np.isfinite(edges).all() and (np.diff(edges, prepend=0) > 0).all()
    if not (rising and 0 < len(edges) <= MOST_CUTOFFS):
        raise InputError(f"The cutoffs must be up to {MOST_CUTOFFS} positive, rising distances.")
    curve = _pooled_modes(agents, edges).set_axis(pd.Index(edges, name="cutoff"))
    return curve.to_xarray().assign_attrs(agents.attrs)


def modes_vs_lag(
    data: Any,
    lags: Iterable[int] = LAGS,
    radius: float | None = None,
    *,
    pair: tuple[Hashable, Hashable] | None = None,
    **options: Any,
) -> xr.Dataset:
    """The modes at each lag, as `modes_vs_cutoff` gives them at each distance.

    They are those of all pairs within `radius` (by default the interaction radius), or of one
    `pair` of ids (source, target).
    """
    if not (lags := list(lags)):
        raise InputError("At least one lag is needed.")
    agents = as_agents(data, **options)
    steps = [SignalSettings(**agents.settings.model_dump() | {"lag": lag}) for lag in lags]
    radius = radius if pair else neighbourhood(agents, radius)
    rows = []
    for done, settings in enumerate(steps):
        report("Modes by lag", done, len(steps))
        # Agents that are made afresh get the wider resolution limit of their lag.
        lagged = replace(agents, settings=settings)
        if not isinstance(data, Agents) and agents.footprint:
            lagged = as_agents(data, **options | {"lag": settings.lag})
        if pair:
            rows.append(pd.DataFrame([modes_between(lagged, *pair, radius)])[VARIABLES])
        else:
            rows.append(_pooled_modes(lagged, np.array([radius])))
    curve = pd.concat(rows).set_axis(pd.Index(lags, name="lag"))
    attrs = {name: value for name, value in agents.attrs.items() if name != "lag"}
    return curve.to_xarray().assign_attrs(attrs | ({"radius": radius} if radius else {}))


def _pooled_modes(agents: Agents, edges: np.ndarray) -> pd.DataFrame:
    tables = count_tables(agents, edges).cumsum(1)
    versions = np.concatenate([tables.sum(0)[None], surrogate_tables(agents, tables)]).swapaxes(
        0, 1
    )
    samples = tables.sum((0, 2, 3, 4))
    # Surrogates cancel a coupling between blocks of time, so they need a block for each symbol.
    blocks = tables.any((2, 3, 4)).sum(0)
    usable = (samples >= np.prod(agents.table_shape)) & (blocks >= agents.settings.bins)
    curve = pd.DataFrame(np.nan, range(len(edges)), VARIABLES)
    if usable.any():
        found = corrected_modes(versions[usable], THOROUGH)
        curve.loc[usable] = np.column_stack([found[name] for name in VARIABLES])
    return curve.assign(samples=samples)
