"""Influence between named pairs: a matrix for a few agents, and the strongest links for many."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from ...core.errors import InputError
from ...core.statistics import q_values
from ...settings.influence import AgentOptions, with_agent_options
from ..agents.choosing import as_agents
from ..agents.counts import pair_transfer
from ..agents.scales import diameter
from ..radius.estimate import OBSTACLES, Radius, neighbourhood
from .local import link_flows
from .scores import FALSE_DISCOVERY_RATE, leaders

_MOST_TARGET_ROWS = 100_000
_MATRIX_SURROGATES = 60  # enough for the mean and spread that the test needs
_MANY_LINKS = 100  # among which true links are too few to move the median
_PRIOR_FRAMES = 10  # of typical scatter added to each link, so that brief ones do not top the list


@with_agent_options
def region_matrix(data: Any, **options: Unpack[AgentOptions]) -> xr.Dataset:
    """Transfer entropy between every two of a few agents, at any distance.

    Pass ``regions=labels`` to compare your own regions, such as the front and the rear.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    **options

    Returns
    -------
    Dataset
        Over ``source`` and ``target``: ``te`` in bits, which is ``te_raw`` less the surrogates'
        ``baseline``; and ``q``, the false-discovery rate at which it is above chance.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> pair = nif.simulate(2, 2000, box=4, radius=3, leaders=1, links="one way", speed=0.3)
    >>> te = nif.region_matrix(pair)["te"]
    >>> bool(te.sel(source=0, target=1) > te.sel(source=1, target=0))
    True
    """
    agents = as_agents(data, **options)
    everywhere = np.array([diameter(agents.rows)])
    raw, baseline, spread = (
        part[0] for part in pair_transfer(agents, everywhere, agents.responses, _MATRIX_SURROGATES)
    )
    q, tested = np.full(raw.shape, np.nan), spread > 0
    # A gamma law with the surrogates' moments. Shifts of a slow series resemble each other, so a
    # pair's spread may be low by chance: none is taken as below the typical one.
    scale = spread[tested] ** 2 / baseline[tested]
    scale = np.maximum(scale, np.median(scale)) if tested.any() else scale
    p = special.gammaincc(baseline[tested] / scale, raw[tested].clip(0) / scale)
    q[tested] = q_values(p)
    columns = {"te": raw - baseline, "te_raw": raw, "baseline": baseline, "q": q}
    ids = agents.rows.ids.to_numpy()
    return xr.Dataset(
        {name: (("source", "target"), values) for name, values in columns.items()},
        {"source": ids, "target": ids},
        agents.attrs,
    )


@with_agent_options
def strongest_links(
    data: Any,
    radius: float | Radius | None = None,
    *,
    count: int = 20,
    **options: Unpack[AgentOptions],
) -> pd.DataFrame:
    """The directed links with the firmest net influence, among neighbours.

    Each is tested against an even exchange, with the false discoveries among all links held to
    5%. There are none where no influence is found.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    radius : float or Radius, optional
        Agents this close are neighbours, as for `leaders`.
    count : int
        The most links to give.
    **options

    Returns
    -------
    DataFrame
        ``source`` and ``target`` ids, their positions (``source_y``, ...) in frame ``t``, the
        ``net`` TE in bits, its ``z_score``, the shared ``frames``, ``q`` and ``is_significant``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> pair = nif.simulate(2, 2000, box=4, radius=3, leaders=1, links="one way", speed=0.3)
    >>> nif.strongest_links(pair, 3)[["source", "target"]].values.tolist()
    [[0, 1]]
    """
    if count < 1:
        raise InputError(f"The number of links is at least 1, not {count}.")
    agents = as_agents(data, **options)
    rows = agents.rows
    reach, verdict = neighbourhood(agents, radius)
    chosen = np.full(len(rows), verdict not in OBSTACLES)
    if len(rows) > _MOST_TARGET_ROWS:  # only the agents with the firmest net flow can start a link
        table = leaders(agents, reach).reset_index(drop=True).sort_values("z_score")[::-1]
        affordable = table["frames"].cumsum() - table["frames"] < _MOST_TARGET_ROWS
        chosen &= np.isin(rows.agent, table.index[affordable])
    sources, targets, net = link_flows(agents, reach, chosen)
    key = rows.agent[sources].astype(np.int64) * len(rows.ids) + rows.agent[targets]
    _, link, frames = np.unique(key, return_inverse=True, return_counts=True)
    total, squares = np.bincount(link, net), np.bincount(link, net**2)
    squares = squares + _PRIOR_FRAMES * (net**2).sum() / max(1, len(net)) + 1e-30
    # Frames that resemble each other make all links scatter more, and so each is worth less.
    z = total / np.sqrt(squares * _scatter(total**2 / squares, frames))
    untried = np.ones(round(len(z) * (len(rows) / max(1, chosen.sum()) - 1)))
    q = q_values(np.r_[special.ndtr(-z), untried])[: len(z)]
    best = np.argsort(-z, kind="stable")[: min(count, int((z > 0).sum()))]
    shown = np.array([np.flatnonzero(link == n)[frames[n] // 2] for n in best], int)
    ends = {"source": sources[shown], "target": targets[shown]}
    links = pd.DataFrame(
        {end: rows.ids[rows.agent[at]] for end, at in ends.items()}
        | {"t": rows.frame[ends["source"]]}
        | {f"{end}_{k}": v for end, at in ends.items() for k, v in rows.coordinates(at).items()}
        | {"net": total[best] / frames[best], "z_score": z[best], "frames": frames[best]}
        | {"q": q[best], "is_significant": q[best] <= FALSE_DISCOVERY_RATE}
    )
    links.attrs = agents.attrs | {"radius": reach}
    return links


def _scatter(z_squared: np.ndarray, frames: np.ndarray) -> float:
    """The variance of the lasting links' z scores, from their median, but at least 1."""
    lasting = z_squared[frames >= 2 * _PRIOR_FRAMES]
    return max(1, np.median(lasting) / special.chdtri(1, 0.5)) if len(lasting) >= _MANY_LINKS else 1
