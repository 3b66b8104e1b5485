"""Transfer entropy against a cutoff distance."""

from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..info.tables import table_transfer
from .agents import Agents, as_agents
from .pairwise import pair_transfer
from .rings import count_tables, transfer_with_baseline

_MOST_CUTOFFS = 1000


def te_vs_cutoff(
    data: Any,
    cutoffs: ArrayLike | None = None,
    *,
    average: Literal["pooled", "pairs"] = "pooled",
    target: Any = None,
    **options: Any,
) -> xr.Dataset:
    """Transfer entropy, in bits, between agents that are at most a cutoff apart.

    Parameters
    ----------
    data : DataFrame or Dataset
        Tracks or a vector field. `options` are those of `as_agents`.
    cutoffs : (n,) array, optional
        Rising distances, in the data's unit.
    average : {"pooled", "pairs"}
        Pool all pairs' samples in one table, or average each pair's own TE. The latter needs
        about ten times the frames, and takes few agents.
    target : optional
        The id of one agent, to count only the flow into it.

    Returns
    -------
    Dataset
        Over ``cutoff``: ``te_raw``, the surrogates' ``baseline`` and its ``baseline_spread``,
        their difference ``te``, its ``slope`` from the cutoff before with ``slope_error``, and
        ``samples``. ``te`` is NaN inside the resolution limit, and with too few samples.
    """
    agents = as_agents(data, **options)
    if average not in ("pooled", "pairs"):
        raise InputError(f"average is 'pooled' or 'pairs', not {average!r}.")
    return cutoff_curve(agents, checked_cutoffs(agents, cutoffs), average == "pairs", target)


def default_cutoffs(agents: Agents, reach: float = 0) -> np.ndarray:
    reach = max(reach, agents.reach())
    if agents.rows.grid:  # finer cutoffs would only trace the lattice
        step = agents.rows.pitch
        return np.arange(step / 2, reach + step / 2, step * np.ceil(reach / step / 80))
    return np.linspace(0, reach, 81)[1:]


def checked_cutoffs(agents: Agents, cutoffs: ArrayLike | None) -> np.ndarray:
    if cutoffs is None:
        return default_cutoffs(agents)
    cutoffs = np.atleast_1d(np.asarray(cutoffs, float))
    rising = cutoffs.ndim == 1 and (np.diff(cutoffs) > 0).all() and np.isfinite(cutoffs).all()
    if not (rising and 0 < len(cutoffs) <= _MOST_CUTOFFS and cutoffs[0] >= 0 and cutoffs[-1] > 0):
        raise InputError(f"Cutoffs are up to {_MOST_CUTOFFS:,} positive distances in rising order.")
    return cutoffs


def cutoff_curve(
    agents: Agents, cutoffs: np.ndarray, by_pair: bool = False, target: Any = None
) -> xr.Dataset:
    responses = agents.responses
    if target is not None:
        if target not in agents.rows.ids:
            raise InputError(f"There is no {agents.rows.ids.name} {target!r}.")
        responses = np.where(agents.rows.agent == agents.rows.ids.get_loc(target), responses, -1)
    tables = count_tables(agents, cutoffs, responses=responses).cumsum(1)
    total = tables.sum(0)
    samples = total.sum((1, 2, 3))
    if by_pair:
        by_cutoff = np.reshape(pair_transfer(agents, cutoffs, responses, 4), (3, len(cutoffs), -1))
        raw, baseline, spread = np.ma.masked_invalid(by_cutoff).mean(-1).filled(np.nan)
    else:
        raw, baseline, spread = transfer_with_baseline(agents, tables)
    te = np.where(samples >= 2 * total[0].size, raw - baseline, np.nan)
    widths = np.diff(cutoffs, prepend=np.nan)
    left_out = np.diff([table_transfer(total - block) for block in tables], prepend=np.nan)
    columns = {
        "te": te,
        "te_raw": raw,
        "baseline": baseline,
        "baseline_spread": spread,
        "slope": np.diff(te, prepend=np.nan) / widths,
        "slope_error": left_out.std(0) * np.sqrt(agents.n_blocks - 1) / widths,  # jackknife
        "samples": samples,
    }
    curve = xr.Dataset({k: ("cutoff", v) for k, v in columns.items()}, {"cutoff": cutoffs})
    curve["cutoff"].attrs["units"] = unit = agents.rows.calibration.unit
    for name in list(columns)[:-1]:
        curve[name].attrs["units"] = f"bit/{unit}" if name.startswith("slope") else "bit"
    return curve.assign_attrs(agents.attrs)
