"""Samples counted into the tables of their distance rings, with surrogate baselines."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.kernels import kernel
from ..core.neighbours import build_cells, gather
from ..info.tables import table_transfer
from .agents import Agents, Scene

_LOOKUP = 2048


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
def scratch(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The buffers that `gather` needs for any frame of the scene."""
    most = 0
    for frame in range(len(scene.starts) - 1):
        most = max(most, scene.starts[frame + 1] - scene.starts[frame])
    return np.empty(most + 1, np.int32), np.empty(most + 1)


@kernel
def _count(
    scene: Scene, rings: Rings, sources: np.ndarray, targets: np.ndarray, size: int
) -> np.ndarray:
    """counts[ring, source code + target code] over ordered pairs; a code of -1 is no sample."""
    counts = np.zeros((len(rings.squared_edges), size), np.int64)
    found, squared = scratch(scene)
    for frame in range(len(scene.starts) - 1):
        first, last = scene.starts[frame], scene.starts[frame + 1]
        cells = build_cells(scene.points[first:last], rings.reach, scene.box)
        for i in first + cells.order:
            if targets[i] >= 0:
                for n in range(gather(cells, scene.points[i], rings.reach, found, squared)):
                    j = np.uint64(first + found[n])
                    hit = (j != np.uint64(i)) & (sources[j] >= 0)
                    code = np.uint64(max(sources[j], 0) + targets[i])
                    counts[np.uint64(ring_of(rings, squared[n])), code] += hit
    return counts


def count_tables(
    agents: Agents,
    edges: np.ndarray,
    sources: np.ndarray | None = None,
    responses: np.ndarray | None = None,
) -> np.ndarray:
    """Count tables [block, ring, source, future, present] of pairs beyond the resolution limit.

    `sources` and `responses` replace the agents' own symbols and response codes.
    """
    sources = agents.source.symbols if sources is None else sources
    responses = np.where(agents.targets, agents.responses if responses is None else responses, -1)
    size = int(np.prod(agents.table_shape))
    codes = np.where(sources < 0, -1, sources.astype(np.int32) * (size // agents.settings.bins))
    tables = np.zeros((agents.n_blocks, len(edges), size), np.int64)
    for block, counts in count_codes(agents, edges, codes, responses, size):
        tables[block] += counts
    return tables.reshape(agents.n_blocks, len(edges), *agents.table_shape)


def count_codes(
    agents: Agents, edges: np.ndarray, sources: np.ndarray, targets: np.ndarray, size: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield blocks, each perhaps several times, with counts [ring, source code + target code]."""
    rings = as_rings(np.maximum(np.r_[0, edges], agents.footprint))
    chunks = agents.map(
        _count, lambda rows: (rings, sources[rows], targets[rows], size), "Counting neighbours"
    )
    for block, _, counts in chunks:
        if not agents.footprint:  # then agents in the very same place are a pair too
            counts[1] += counts[0]
        yield block, counts[1:]


def surrogate_tables(agents: Agents, tables: np.ndarray, count: int = 20) -> np.ndarray:
    """Tables [surrogate, ..., source, future, present] from `tables` [block, ...].

    A surrogate turns the source's symbols round by another step in each block. That changes only
    their names, so it keeps every sample and all correlation in time and space within a block. The
    steps are used equally often, so any coupling cancels.
    """
    rng = np.random.default_rng(agents.settings.seed)
    surrogates = np.zeros((count, *tables.shape[1:]), tables.dtype)
    for surrogate in surrogates:
        shifts = rng.permutation(agents.n_blocks) % agents.settings.bins
        for shift in np.unique(shifts):
            surrogate += np.roll(tables[shifts == shift].sum(0), shift, axis=-3)
    return surrogates


def transfer_with_baseline(agents: Agents, tables: np.ndarray) -> tuple[np.ndarray, ...]:
    """Plug-in TE of `tables` [block, ...], and the mean and spread of its surrogates."""
    surrogates = table_transfer(surrogate_tables(agents, tables))
    return table_transfer(tables.sum(0)), surrogates.mean(0), surrogates.std(0, ddof=1)


@kernel
def _pairs(scene: Scene, inner: float, outer: float, chosen: np.ndarray) -> np.ndarray:
    pairs, count = np.empty((1024, 2), np.int32), 0
    found, squared = scratch(scene)
    for frame in range(len(scene.starts) - 1):
        first, last = scene.starts[frame], scene.starts[frame + 1]
        cells = build_cells(scene.points[first:last], outer, scene.box)
        for i in first + cells.order:
            if chosen[i]:
                near = gather(cells, scene.points[i], outer, found, squared)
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
