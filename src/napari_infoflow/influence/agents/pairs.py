"""Pairs of agents: who is near whom, and their series side by side."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...core.neighbours import nearest_image
from ...core.rows import take
from .nearby import FrameRun, near_pairs
from .prepared import Agents

PROBES = 16  # frames of each cell's life in which its neighbours are looked up


def neighbour_pairs(agents: Agents, radius: float, chosen: np.ndarray) -> Iterator[np.ndarray]:
    """Yield (m, 2) arrays of a `chosen` row and a neighbour's row, beyond the resolution limit."""
    limits = radius, agents.footprint
    for _, rows, pairs in agents.map(_listed, lambda rows: (chosen[rows], *limits), "Pairing"):
        yield pairs + rows.start


def _listed(run: FrameRun, chosen: np.ndarray, outer: float, inner: float) -> np.ndarray:
    batches = near_pairs(run, chosen, outer, inner)
    listed = (np.column_stack([pairs.owners, pairs.others]) for pairs in batches)
    return np.concatenate([np.empty((0, 2), np.int32), *listed])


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
