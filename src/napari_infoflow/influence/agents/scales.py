"""How many agents there are, and how far apart.

The lengths follow the number of neighbours, never the size of the field.
"""

import math

import numpy as np
from scipy.spatial import KDTree

from ...core.rows import Rows

DRIFT_FROM = 20  # with fewer agents, the mean motion is the agents' own
_PROBED_ROWS = 1500  # in whole frames, so that the order of the rows does not matter
_OFF_LATTICE = 1 + 1e-4 * np.pi  # keeps ring edges off the distances of a pixel lattice


def is_crowd(rows: Rows, measured: np.ndarray) -> bool:
    """Whether a typical frame has enough independent agents to tell drift from their own motion."""
    if not measured.any():
        return False
    counts = np.add.reduceat(measured, rows.starts[:-1], dtype=float)
    counts = np.quantile(counts, 0.5, weights=counts, method="inverted_cdf")
    if rows.grid is not None and rows.footprint:
        counts *= min(1, (rows.pitch / rows.footprint) ** 2 * 2)
    return bool(counts >= DRIFT_FROM)


def neighbour_distance(rows: Rows, count: int, share: float = 1) -> float:
    """The typical distance that holds `count` neighbours, but at most a `share` of all agents."""
    if rows.grid is not None:
        # Overlapping windows see the same cells: count patches the size of the footprint.
        patch = max(rows.footprint, rows.pitch)
        across = np.hypot(*(np.ptp(axis) for axis in rows.grid)) * share**2
        return float(min(patch * np.sqrt(1 + count / np.pi), across) * _OFF_LATTICE)
    n_frames = len(rows.starts) - 1
    n_probes = min(n_frames, 200, 1 + _PROBED_ROWS * n_frames // len(rows))
    probed_rows = ((np.arange(n_probes) + 0.5) * len(rows) / n_probes).astype(int)
    distances, exhausted = [np.zeros(0)], 0
    for frame in np.searchsorted(rows.starts, probed_rows, side="right") - 1:
        points = rows.points[rows.starts[frame] : rows.starts[frame + 1]]
        if len(points) > 1:
            points = np.where(rows.box > 0, points % np.where(rows.box > 0, rows.box, 1), points)
            tree = KDTree(points, boxsize=rows.box * (1 + 1e-12), balanced_tree=False)
            rank = min(count, math.ceil(share * (len(points) - 1)))
            exhausted += rank == len(points) - 1
            distances.append(tree.query(points[:: 1 + len(points) // 2000], [rank + 1])[0].ravel())
    found = np.concatenate(distances)
    found = found[found > 0]
    if not len(found):
        return 1.0
    return float(np.quantile(found, 0.99 if 2 * exhausted > n_probes else 0.5) * _OFF_LATTICE)


def diameter(rows: Rows) -> float:
    """A distance that takes in every pair."""
    return float(np.linalg.norm(np.ptp(rows.bounds, axis=0)) * _OFF_LATTICE) or 1.0


def spacing(rows: Rows) -> float:
    """The side of the square that one agent has to itself."""
    return rows.pitch if rows.grid else neighbour_distance(rows, 3)


def shortest_stride(rows: Rows) -> int:
    """Data that holds only every n-th frame has no shorter step than that."""
    return max(1, int(np.gcd.reduce(np.diff(rows.time[rows.starts[:-1]]), initial=0)))
