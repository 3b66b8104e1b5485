"""What the cells behind a front do: how deep the motion reaches, and whether the front leads."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special
from scipy.spatial import KDTree

from ..core.rows import Rows, frame_steps, length, running_mean, take
from ..core.statistics import errors_in_interval
from ..influence import Agents
from ..influence.agents.pairs import neighbour_pairs
from ..influence.agents.regression import block_error
from ..influence.agents.scales import shortest_stride
from .front_edge import time_blocks

_FRONT_ROWS = 2  # cell spacings
_LEADING_ROWS = 1.5  # cell spacings, over which a cell counts less and less as the front
_HABIT = 0.9  # the memory of a cell's own course, which is taken out: a slow trend is no lead
_MOST_BANDS = 40
_WILD = 5  # times the step that a twentieth exceed: a wrong link
_SHAPES = np.linspace(0.7, 3, 24)  # of exp(-d^k): from a long tail, over 1, to a plateau that ends
_FITTED = 2  # depths: beyond, a slow creep of the bulk would bend the fit
_DEPTH_ERROR = 0.04  # of the depth: what the shape of the edge and of the fit add
_CLEAR = 3  # standard errors, by which the front rows must move for their motion to have a depth
_FEWEST_GROUPS = 5  # blocks of time, or cells; fewer give no usable spread


def behind(rows: Rows, tissue: np.ndarray, edge: pd.DataFrame) -> pd.DataFrame:
    """By row of the tissue: its frame ``t``, its ``depth``, and its ``speed`` towards the edge."""
    stride = shortest_stride(rows)
    velocity = frame_steps(rows, stride)[:, -2:] / stride / rows.calibration.frame_interval
    if np.isfinite(pace := length(velocity)).any():
        velocity[pace > (_WILD * np.nanquantile(pace, 0.95) or np.inf)] = np.nan
    parts = []
    for t, points in edge.groupby("t"):
        own = np.arange(*rows.frame.searchsorted([t, t + 1]))
        own = own[tissue[own]]
        places, (ends, outward) = rows.points[own, 1:], np.split(_columns(points), 2, axis=1)
        tree, foot = KDTree(ends), places
        for _ in range(2):  # the nearest point is in a bay, so look again straight ahead
            nearest = tree.query(foot)[1]
            depth = ((ends[nearest] - places) * outward[nearest]).sum(1)
            foot = places + depth[:, None] * outward[nearest]
        speed = (velocity[own] * outward[nearest]).sum(1)
        speed[~points["room"].to_numpy()[nearest]] = np.nan  # where sheets meet, they stop
        parts.append(pd.DataFrame({"t": t, "depth": depth, "speed": speed}, own))
    return pd.concat(parts).query("depth >= 0")


def _columns(points: pd.DataFrame) -> np.ndarray:
    return points[["y", "x", "ny", "nx"]].to_numpy()


class Depth(NamedTuple):
    """Where the speed falls to 1/e. NaN where that is unknown; a lower bound has only `low`."""

    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


def by_depth(cells: pd.DataFrame, cell: float) -> tuple[xr.Dataset, Depth]:
    """The speed towards the edge, as a profile and as a kymograph, and how deep it reaches."""
    cells = cells.dropna()
    if cells["t"].nunique() < 2:
        return xr.Dataset(), Depth()
    deepest = cells["depth"].quantile(0.99)
    width = max(cell / 2, deepest / _MOST_BANDS)
    cells = cells[cells["depth"] <= deepest]
    band = ((cells["depth"] // width + 0.5) * width).rename("depth")
    groups = cells["speed"].groupby([time_blocks(cells["t"].to_numpy()), band])
    sums, counts = (part.unstack(fill_value=0).to_numpy() for part in (groups.sum(), groups.size()))
    mean = sums.sum(0) / counts.sum(0)
    error = block_error((sums - mean * counts) / counts.sum(0))
    kymograph = cells["speed"].groupby([cells["t"], band]).mean().unstack()
    profile = xr.Dataset(
        {"speed": ("depth", mean), "speed_error": ("depth", error), "kymograph": kymograph}
    )
    depths = cells["depth"].groupby(band).mean().to_numpy()
    near = depths < depths[0] + _FRONT_ROWS * cell
    pulls = (sums - mean * counts)[:, near].sum(1)
    if near.all() or sums[:, near].sum() <= _CLEAR * block_error(pulls):
        return profile, Depth()
    return profile, _depth(depths, sums, counts)


def _depth(depths: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> Depth:
    """A fit to all blocks of time, with an interval from leaving each one out."""
    total, number = sums.sum(0), counts.sum(0)
    near = depths <= max(_FITTED * _fitted(depths, total, number), depths[:4].max())
    value = _fitted(depths[near], total[near], number[near])
    others = zip((total - sums)[:, near], (number - counts)[:, near], strict=True)
    logs = np.log([_fitted(depths[near], *rest) for rest in others])
    error = np.hypot(block_error(logs - logs.mean()), _DEPTH_ERROR)
    factor = np.exp(error * errors_in_interval(len(sums) - 1))
    if value > depths[-1]:
        return Depth(low=float(np.clip(value / factor, depths[-1] / 2, depths[-1])))
    return Depth(value, value / factor, value * factor)


def _fitted(depths: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> float:
    """The λ of the A exp(-(d / λ)^k) that fits the bands best."""
    lengths = np.geomspace(depths[-1] / 100, 10 * depths[-1], 700)
    curves = np.exp(-((depths / lengths[:, None]) ** _SHAPES[:, None, None]))
    explained = curves @ sums / np.sqrt(curves**2 @ counts + 1e-30)
    return float(lengths[explained.max(0).argmax()])


def lead_p_value(agents: Agents, cells: pd.DataFrame, cell: float, radius: float) -> float:
    """One-sided, for front cells whose signal their neighbours behind take up; NaN if untestable.

    Each pair gives the likeness of the front cell's present to the other's future, less the
    converse. What both share at once cancels, and so do errors of measurement. The leader score
    would not do: it compares cells that have as many neighbours, which at an edge is itself.
    """
    rows = agents.rows
    nearness = np.full(len(rows), np.nan)
    nearness[cells.index] = np.exp(-cells["depth"] / cell / _LEADING_ROWS)
    present, future = (values - running_mean(rows, values, _HABIT) for values in agents.regressed)
    future = take(future, agents.ahead)
    usable = np.isfinite(present.sum(1) + future.sum(1) + nearness)
    chosen = usable & (nearness > np.exp(-2))
    if not chosen.any() or present.shape != future.shape:
        return np.nan
    first, second = np.concatenate(list(neighbour_pairs(agents, radius, chosen))).T
    kept = usable[second] & (nearness[first] > nearness[second])
    first, second = first[kept], second[kept]
    lead = (present[first] * future[second] - present[second] * future[first]).sum(1)
    lead = lead * (weight := nearness[first] - nearness[second])
    # It must hold both over time and over cells, so the larger of the two errors counts.
    groups = [np.unique(of[first], return_inverse=True)[1] for of in (agents.block, _patches(rows))]
    if (fewest := min(group.max(initial=0) + 1 for group in groups)) < _FEWEST_GROUPS:
        return np.nan
    pulls = lead - weight * lead.sum() / weight.sum()
    error = max(block_error(np.bincount(group, pulls)) for group in groups)
    return float(special.stdtr(fewest - 1, -lead.sum() / error)) if error else np.nan


def _patches(rows: Rows) -> np.ndarray:
    """Each row's cell, or on a grid the patch of windows that see the same cells."""
    if rows.grid is None:
        return rows.agent
    y, x = ((rows.points[:, 1:] - rows.points[0, 1:]) // rows.footprint).astype(int).clip(0).T
    return y * (x.max() + 1) + x
