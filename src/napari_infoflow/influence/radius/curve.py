"""Transfer entropy against a cutoff distance, and the radii that its slope suggests.

Those are the estimators that the review of Sattari et al. proposes.
"""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...info.transfer import table_transfer
from ...settings.influence import AgentOptions, with_agent_options
from ..agents.choosing import as_agents
from ..agents.counts import count_tables, in_parts, pair_transfer, transfer_with_baseline
from ..agents.prepared import Agents

_MOST_CUTOFFS = 1000
_SAMPLES_PER_STATE = 2  # in a sparser table, TE is nearly all bias


_DIP_ERRORS = 5  # the depth of a minimum that counts: strict, since every cutoff is a try
_DIP_SHARE = 0.1  # of the slope's range; in precise data, a lesser dip traces the cells' packing


@with_agent_options
def te_vs_cutoff(
    data: Any,
    cutoffs: ArrayLike | None = None,
    *,
    average: Literal["pooled", "pairs"] = "pooled",
    target: Any = None,
    **options: Unpack[AgentOptions],
) -> xr.Dataset:
    """Transfer entropy, in bits, between agents that are at most a cutoff apart.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    cutoffs : (n,) array, optional
        Rising distances, in the data's unit.
    average : {"pooled", "pairs"}
        Pool all pairs' samples in one table, or average each pair's own TE. The latter needs
        about ten times the frames, and takes few agents.
    target : optional
        The id of one agent, to count only the influence on it.
    **options

    Returns
    -------
    Dataset
        Over ``cutoff``: ``te_raw``, the surrogates' ``baseline`` and its ``baseline_spread``,
        their difference ``te``, its ``slope`` from the cutoff before with ``slope_error``, and
        ``samples``. ``te`` is NaN inside the resolution limit, and with too few samples.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> near, far = nif.te_vs_cutoff(nif.simulate(radius=56), [50, 150])["te"].values
    >>> bool(near > far > 0)
    True
    """
    agents = as_agents(data, **options)
    if average not in ("pooled", "pairs"):
        raise InputError(f"average is 'pooled' or 'pairs', not {average!r}.")
    return cutoff_curve([agents], checked_cutoffs(agents, cutoffs), average == "pairs", target)


def default_cutoffs(agents: Agents, reach: float = 0) -> np.ndarray:
    reach = max(reach, agents.reach)
    if agents.rows.grid:  # finer cutoffs would only trace the lattice
        pitch = agents.rows.pitch
        return np.arange(pitch / 2, reach + pitch / 2, pitch * np.ceil(reach / pitch / 80))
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
    movies: Sequence[Agents], cutoffs: np.ndarray, by_pair: bool = False, target: Any = None
) -> xr.Dataset:
    """The curve of the first of `movies`, to which any others add their counts."""
    agents, responses = movies[0], movies[0].responses
    if target is not None:
        if target not in agents.rows.ids:
            raise InputError(f"There is no {agents.rows.ids.name} {target!r}.")
        responses = np.where(agents.rows.agent == agents.rows.ids.get_loc(target), responses, -1)

    def measured(some: np.ndarray) -> np.ndarray:
        """[figure, cutoff]: the samples, the TE and its baseline, and the TE without each block."""
        others = [count_tables(each, some) for each in movies[1:]]
        tables = np.concatenate([count_tables(agents, some, responses=responses), *others])
        tables.cumsum(1, out=tables)
        total = tables.sum(0)
        left_out = [table_transfer(total - block) for block in tables]
        return np.array([total.sum((1, 2, 3)), *transfer_with_baseline(agents, tables), *left_out])

    by_cutoff = pair_transfer(agents, cutoffs, responses, 4) if by_pair else ()
    samples, raw, baseline, spread, *blocks = np.hstack([*map(measured, in_parts(movies, cutoffs))])
    if by_pair:
        pairs = np.reshape(by_cutoff, (3, len(cutoffs), -1))
        raw, baseline, spread = np.ma.masked_invalid(pairs).mean(-1).filled(np.nan)
    te = np.where(
        samples >= _SAMPLES_PER_STATE * np.prod(agents.table_shape), raw - baseline, np.nan
    )
    widths, left_out = np.diff(cutoffs, prepend=np.nan), np.diff(blocks, prepend=np.nan)
    columns = {
        "te": te,
        "te_raw": raw,
        "baseline": baseline,
        "baseline_spread": spread,
        "slope": np.diff(te, prepend=np.nan) / widths,
        "slope_error": left_out.std(0) * np.sqrt(len(blocks) - 1) / widths,  # jackknife
        "samples": samples.astype(np.int64),
    }
    curve = xr.Dataset({k: ("cutoff", v) for k, v in columns.items()}, {"cutoff": cutoffs})
    curve["cutoff"].attrs["units"] = unit = agents.rows.calibration.unit
    for name in list(columns)[:-1]:
        curve[name].attrs["units"] = f"bit/{unit}" if name.startswith("slope") else "bit"
    return curve.assign_attrs(agents.attrs)


def _slope(curve: xr.Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slope where it is known, the distance that it belongs to, and its error."""
    cutoff, known = curve["cutoff"].to_numpy(), np.isfinite(curve["slope"].to_numpy())
    middle = cutoff - np.diff(cutoff, prepend=cutoff[0]) / 2
    return middle[known], curve["slope"].to_numpy()[known], curve["slope_error"].to_numpy()[known]


def slope_minima(curve: xr.Dataset) -> tuple[float, ...]:
    """One radius for each minimum of the slope that stands clear of the noise.

    The slope falls at a radius and recovers slowly, so the radius is half-way down that fall.
    """
    distance, slope, error = _slope(curve)
    if len(slope) < 5:
        return ()
    least = np.maximum(_DIP_ERRORS * error, _DIP_SHARE * np.ptp(slope[len(slope) // 10 :]))
    radii, inner = [], slope[1:-1]
    minima = (inner < slope[:-2]) & (inner <= slope[2:]) & (inner <= -_DIP_ERRORS * error[1:-1])
    for k in np.flatnonzero(minima) + 1:
        before, after = slope[k::-1] - slope[k], slope[k:] - slope[k]
        # A dip is as deep as the lower of its rims, which end where the slope is lower still.
        depth = min(side[np.minimum.accumulate(side) >= 0].max() for side in (before, after))
        if depth >= least[k]:
            fall = slice((rim := (before >= depth / 2).argmax()) - 1, rim + 1)
            radii.append(float(np.interp(depth / 2, before[fall], distance[k::-1][fall])))
    return tuple(radii)


def convexity_radius(curve: xr.Dataset, *, width: int = 8, margin: float = 1e-3) -> float | None:
    """The cutoff at which the slope is most often below its neighbours on both sides.

    `width` cutoffs on each side are compared. Differences below `margin` times the largest slope
    are ties, and equal scores go to the lowest slope.
    """
    distance, slope, _ = _slope(curve)
    if len(slope) < 3:
        return None
    padded, least = np.pad(slope, width, constant_values=np.nan), margin * abs(slope).max()
    rises = np.lib.stride_tricks.sliding_window_view(padded, 2 * width + 1) - slope[:, None]
    before, after = rises[:, :width][:, ::-1], rises[:, width + 1 :]
    convex, concave = np.minimum(before, after) > least, np.maximum(before, after) < -least
    return float(distance[np.lexsort([slope, concave.sum(1) - convex.sum(1)])[0]])
