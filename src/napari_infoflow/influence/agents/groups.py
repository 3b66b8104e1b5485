"""One small regression for each agent, or for each group of agents.

Such a regression has fewer samples than its Gram matrices would have entries, so the samples
themselves are kept.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from ...work import map_chunks
from .columns import Design, Model, column_batches
from .nearby import FrameRun
from .prepared import FEWEST_BLOCKS
from .regression import residuals

T = TypeVar("T")
_HELD_VALUES, _MOST_PASSES = 2**26, 8  # a pass holds 256 MB of samples, or more to need no more
_BATCH_GROUPS, _BATCH_VALUES = 64, 2**22


@dataclass(frozen=True, eq=False)
class GroupSamples:
    """Several regressions with as many blocks each, to use in place of `Grams`."""

    samples: np.ndarray  # [group, block, sample, column], filled up with zeros
    signal: np.ndarray
    towards: np.ndarray

    @property
    def n_blocks(self) -> int:
        return self.samples.shape[1]

    @cached_property
    def _unblocked(self) -> np.ndarray:
        return self.samples.reshape(len(self.samples), -1, self.samples.shape[-1]).astype(float)

    @cached_property
    def total(self) -> np.ndarray:
        return self._unblocked.mT @ self._unblocked

    def of(self, columns: np.ndarray, ignoring: np.ndarray | None = None) -> np.ndarray:
        """As from `Grams.of`, but [block, group, column, column]."""
        left = self._unblocked @ residuals(self.total, columns, ignoring)
        left = left.reshape(*self.samples.shape[:3], -1).swapaxes(0, 1)
        return np.ascontiguousarray(left.mT) @ left


def map_groups(
    function: Callable[[GroupSamples], list[T]], model: Model, group: np.ndarray, label: str
) -> Iterator[tuple[int, T]]:
    """Each group's number and result. `group` is that of each row, or -1 to leave it out.

    A group that is seen in too few blocks is left out too.
    """
    agents = model.agents
    used = np.flatnonzero((group >= 0) & (agents.responses >= 0))
    slot = group[used].astype(np.int64) * agents.n_blocks + agents.block[used]
    counts = np.bincount(slot, minlength=max(1, group.max() + 1) * agents.n_blocks)
    rank, order = np.empty(len(used), np.int64), slot.argsort(kind="stable")  # within its slot
    rank[order] = np.arange(len(used)) - np.repeat(counts.cumsum() - counts, counts)
    counts = counts.reshape(-1, agents.n_blocks)
    block = ((counts > 0).cumsum(1) - 1).ravel()[slot]
    shape = agents.regressed[1].shape[1], model.n_columns
    batches = list(_batches(counts, int(np.prod(shape))))
    if not batches:
        return
    sizes = np.array([len(members) * blocks * depth for members, blocks, depth in batches])
    held = max(_HELD_VALUES // np.prod(shape), sizes.sum() / _MOST_PASSES)
    turns = (sizes.cumsum() - sizes) // held

    def chunks() -> Iterator[tuple[GroupSamples]]:
        for turn in np.unique(turns):
            now = np.flatnonzero(turns == turn)
            starts = np.r_[0, sizes[now].cumsum()]
            first, depths = np.full(len(counts), -1), np.zeros(len(counts), int)
            for n, start in zip(now, starts, strict=False):
                members, blocks, depth = batches[n]
                first[members] = start + np.arange(len(members)) * blocks * depth
                depths[members] = depth
            place, own = np.full(len(group), -1), group[used]
            place[used] = np.where(first[own] < 0, -1, first[own] + block * depths[own] + rank)
            samples = _samples(model, place, np.zeros((starts[-1], *shape), np.float32))
            for n, part in zip(now, np.split(samples, starts[1:-1]), strict=True):
                part = part.reshape(len(batches[n][0]), batches[n][1], -1, model.n_columns)
                yield (GroupSamples(part, model.signal, model.towards),)

    results = map_chunks(
        function, chunks(), total=len(batches), label=label, workers=agents.workers, local=True
    )
    for found, (members, _, _) in zip(results, batches, strict=True):
        yield from zip(members.tolist(), found, strict=True)


def _batches(counts: np.ndarray, values: int) -> Iterator[tuple[np.ndarray, int, int]]:
    """From [group, block] counts of rows: some groups, their blocks, and the most rows in one."""
    n_blocks, depth = np.count_nonzero(counts, axis=1), counts.max(1)
    for blocks in np.unique(n_blocks[n_blocks >= FEWEST_BLOCKS]).tolist():
        alike = np.flatnonzero(n_blocks == blocks)
        alike = alike[np.argsort(-depth[alike], kind="stable")]
        while len(alike):
            rows = int(depth[alike[0]])
            size = int(np.clip(_BATCH_VALUES // (blocks * rows * values), 1, _BATCH_GROUPS))
            yield alike[:size], blocks, rows
            alike = alike[size:]


def _samples(model: Model, place: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Write each row's columns to its `place` in the `samples`, unless that is -1."""
    chosen = place >= 0
    chunks = model.agents.map(
        _columns, lambda rows: (model.design(rows, chosen),), "Measuring influence"
    )
    for _, rows, batches in chunks:
        for targets, columns in batches:
            samples[place[rows][targets]] = columns
    return samples


def _columns(run: FrameRun, design: Design) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(p.targets.copy(), c.astype(np.float32)) for p, c, *_ in column_batches(run, design)]
