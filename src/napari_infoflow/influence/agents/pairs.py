"""Pairs of agents: who is near whom, in rings of distance, and their series side by side."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...core.kernels import kernel
from ...core.neighbours import build_cells, gather, nearest_image
from ...core.rows import take
from .prepared import Agents, FrameRun

_LOOKUP = 2048

PROBES = 16  # frames of each cell's life in which its neighbours are looked up


class Rings(NamedTuple):
    """Ring k holds the distances above edge k - 1, up to and including edge k."""

    reach: float
    squared_edges: np.ndarray
    lookup: np.ndarray  # the innermost ring that a slice of squared distances can be in
    per_squared: float


def as_rings(edges: np.ndarray) -> Rings:
    """Rings with these outer edges, which rise."""
    squared = np.asarray(edges, float) ** 2
    slices = (np.arange(_LOOKUP + 1) - 1e-6) * squared[-1] / _LOOKUP
    lookup = np.searchsorted(squared, slices).astype(np.uint16)
    return Rings(float(edges[-1]), squared, lookup, _LOOKUP / float(squared[-1]))


@kernel(inline="always")
def ring_of(rings: Rings, squared: float) -> int:
    ring = np.int64(rings.lookup[np.uint64(squared * rings.per_squared)])
    while squared > rings.squared_edges[np.uint64(ring)]:
        ring += 1
    return int(ring)


@kernel
def scratch(run: FrameRun) -> tuple[np.ndarray, np.ndarray]:
    """The buffers that `gather` needs for any frame of the run."""
    most = 0
    for frame in range(len(run.starts) - 1):
        most = max(most, run.starts[frame + 1] - run.starts[frame])
    return np.empty(most + 1, np.int32), np.empty(most + 1)


@kernel
def _pairs(run: FrameRun, inner: float, outer: float, chosen: np.ndarray) -> np.ndarray:
    pairs, count = np.empty((1024, 2), np.int32), 0
    found, squared = scratch(run)
    for frame in range(len(run.starts) - 1):
        first, last = run.starts[frame], run.starts[frame + 1]
        cells = build_cells(run.points[first:last], outer, run.box)
        for i in first + cells.order:
            if chosen[i]:
                near = gather(cells, run.points[i], outer, found, squared)
                while count + near > len(pairs):
                    pairs = np.concatenate((pairs, pairs))
                for n in range(near):
                    if first + found[n] != i and (inner == 0 or squared[n] > inner * inner):
                        pairs[count, 0], pairs[count, 1] = i, first + found[n]
                        count += 1
    return pairs[:count]


def neighbour_pairs(agents: Agents, radius: float, chosen: np.ndarray) -> Iterator[np.ndarray]:
    """Yield (m, 2) arrays of a `chosen` row and a neighbour's row, beyond the resolution limit."""
    limits = float(agents.footprint), float(radius)
    for _, rows, pairs in agents.map(_pairs, lambda rows: (*limits, chosen[rows]), "Pairing"):
        yield pairs + rows.start


def neighbour_lists(
    agents: Agents, radius: float, most: int, only: int | None = None
) -> list[np.ndarray]:
    """For each agent, or `only` one, the `most` that are most often within `radius` of it.

    Every label is a neighbour of all the others.
    """
    rows, n = agents.rows, len(agents.rows.ids)
    owners = np.arange(n) if only is None else np.array([only])
    if rows.kind == "labels":
        return [np.delete(np.arange(n), owner) for owner in owners]
    rng = np.random.default_rng(agents.settings.seed)
    if rows.grid is None:
        lives = np.bincount(rows.agent)
        chosen = rng.random(len(rows)) * lives[rows.agent] < (PROBES if only is None else 500)
    else:
        chosen = np.arange(len(rows)) < n
    if only is not None:
        chosen &= rows.agent == only
    keys = [rows.agent[pairs] @ [n, 1] for pairs in neighbour_pairs(agents, radius, chosen)]
    pairs, meetings = np.unique(np.concatenate(keys), return_counts=True)
    order = np.lexsort((rng.random(len(pairs)) - meetings, pairs // n))
    starts, stops = (np.searchsorted(pairs, n * (owners + k)) for k in (0, 1))
    return [pairs[order[a:b][:most]] % n for a, b in zip(starts, stops, strict=True)]


def distances(agents: Agents, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between two arrays of rows that broadcast; NaN where a row is -1."""
    offsets = take(agents.rows.points, first) - take(agents.rows.points, second)
    for axis in np.flatnonzero(agents.rows.box):
        offsets[..., axis] = nearest_image.py_func(offsets[..., axis], agents.rows.box[axis])
    return np.sqrt(np.einsum("...i,...i", offsets, offsets))


def locate_pair(agents: Agents, source: Hashable, target: Hashable) -> tuple[int, int]:
    """The numbers of two different agents, from their ids."""
    ids = agents.rows.ids
    for name in (source, target):
        if name not in ids:
            raise InputError(f"There is no {ids.name} {name} in the analysed data.")
    if source == target:
        raise InputError("The source and the target are the same. Choose two different ones.")
    first, second = ids.get_loc(source), ids.get_loc(target)
    if agents.rows.grid and distances(agents, *np.array([[first], [second]])) <= agents.footprint:
        raise InputError(
            f"These regions are within {agents.footprint:.3g} {agents.rows.calibration.unit} of "
            "each other, so they see the same cells. Choose two that are further apart."
        )
    return first, second


def positions(agents: Agents, roles: list[tuple[Hashable, str]]) -> pd.DataFrame:
    """A table by id of some agents' positions, and their ``role``."""
    names, kinds = zip(*roles, strict=True)
    return agents.rows.table().loc[list(names)].assign(role=kinds)


class Timeline:
    """Finds each agent's row at any step. Steps are `stride` frames apart, from the first frame."""

    def __init__(self, agents: Agents) -> None:
        rows = agents.rows
        step, between = np.divmod(rows.time - rows.time[0], agents.settings.stride)
        used = np.flatnonzero(between == 0)
        agent, step = rows.agent[used], step[used]
        self.start = np.full(len(rows.ids), step[-1] + 1, step.dtype)
        self.stop = np.zeros_like(self.start)
        np.minimum.at(self.start, agent, step)
        np.maximum.at(self.stop, agent, step + 1)
        self.length = np.maximum(self.stop - self.start, 0)
        self._origin = self.length.cumsum() - self.length - self.start
        self._slots = np.full(self.length.sum() + 1, -1, np.int32)  # the last stands for "absent"
        self._slots[self._origin[agent] + step] = used

    def rows(self, agents: np.ndarray, during: int) -> np.ndarray:
        """(agent, step) rows, or -1, over the life of the agent `during`."""
        steps, chosen = np.arange(self.start[during], self.stop[during]), agents[:, None]
        alive = (steps >= self.start[chosen]) & (steps < self.stop[chosen])
        return self._slots[np.where(alive, self._origin[chosen] + steps, -1)]
