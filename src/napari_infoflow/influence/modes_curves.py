"""The modes of all neighbouring pairs together, against cutoff and against lag."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..info.bias import unbiased
from ..info.intrinsic import BRISK
from ..settings.influence import SignalSettings
from ..work import tell_progress
from .agents import Agents, as_agents
from .curve import checked_cutoffs
from .modes import COLUMNS
from .modes_pair import modes_between
from .radius import Radius, neighbourhood
from .rings import count_tables, surrogate_tables

SAMPLES_PER_STATE = 5
LAGS = range(1, 9)
VARIABLES = [*COLUMNS, "noise", "samples"]


def modes_vs_cutoff(data: Any, cutoffs: ArrayLike | None = None, **options: Any) -> xr.Dataset:
    """The modes of the pairs within each cutoff distance, with the sampling bias removed.

    Parameters
    ----------
    data : DataFrame or Dataset
        Tracks, or a field.
    cutoffs : (n,) array, optional
        Rising distances, as for `te_vs_cutoff`.
    **options
        As for `as_agents`.

    Returns
    -------
    Dataset
        Over ``cutoff``: ``intrinsic``, ``shared``, ``synergistic``, ``tdmi``, ``te`` and ``noise``
        in bits (NaN where samples are too few), and ``samples``.
    """
    agents = as_agents(data, **options)
    edges = checked_cutoffs(agents, cutoffs)
    curve = _pooled_modes(agents, edges).set_axis(pd.Index(edges, name="cutoff"))
    dataset = _as_dataset(curve, agents.attrs)
    dataset["cutoff"].attrs["units"] = agents.rows.calibration.unit
    return dataset


def modes_vs_lag(
    data: Any,
    lags: Iterable[int] = LAGS,
    radius: float | Radius | None = None,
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
    reach = None if pair and radius is None else neighbourhood(agents, radius)[0]
    if pair:  # a pair that cannot be measured at all gets its message, not an empty curve
        modes_between(_at_lag(agents, min(lags)), *pair, reach)
    curve = pd.DataFrame(np.nan, pd.Index(lags, name="lag"), VARIABLES)
    for done, lag in enumerate(lags):
        tell_progress("Modes by lag", done, len(lags))
        lagged = _at_lag(agents, lag)
        if not pair:
            curve.iloc[done] = _pooled_modes(lagged, np.array([reach])).iloc[0]
            continue
        with suppress(InputError):
            curve.iloc[done] = pd.Series(modes_between(lagged, *pair, reach))[VARIABLES]
    attrs = {name: value for name, value in agents.attrs.items() if name != "lag"}
    return _as_dataset(curve, attrs | ({"radius": reach} if reach else {}))


def _at_lag(agents: Agents, lag: int) -> Agents:
    settings = SignalSettings(**agents.settings.model_dump() | {"lag": lag})
    return replace(agents, settings=settings)


def _as_dataset(curve: pd.DataFrame, attrs: dict[str, Any]) -> xr.Dataset:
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
