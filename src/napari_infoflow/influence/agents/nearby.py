"""The pairs of rows that are near each other, in batches that stay in the processor's cache."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...core.kernels import kernel
from ...core.neighbours import Cells, build_cells, gather

_BATCH_PAIRS, _BATCH_TARGETS = 250_000, 4096
_LOOKUP = 2048

# For a kernel that makes no arrays: numba then counts no references, which would take most of the
# time that one pair needs.
pair_kernel = kernel(_nrt=False)


class FrameRun(NamedTuple):
    """Where the rows of a run of whole frames are."""

    starts: np.ndarray  # first row of each frame, and then the number of rows
    points: np.ndarray
    box: np.ndarray


class Pairs(NamedTuple):
    """Some target rows, and the others near each. The next batch overwrites these arrays."""

    targets: np.ndarray
    starts: np.ndarray  # each target's first pair, and then the number of pairs
    others: np.ndarray
    squared: np.ndarray  # distances

    @property
    def owners(self) -> np.ndarray:
        """Each pair's target."""
        return np.repeat(self.targets, np.diff(self.starts))


def near_pairs(
    run: FrameRun, chosen: np.ndarray, outer: float, inner: float = 0, useful: Any = True
) -> Iterator[Pairs]:
    """Every `chosen` row, with the others of its frame beyond any `inner` and within `outer`.

    Rows that are neither chosen nor `useful`, such as empty windows, are passed over.
    """
    rows = np.flatnonzero(chosen | useful)
    run = FrameRun(rows.searchsorted(run.starts), run.points.take(rows, 0), run.box)
    room = _BATCH_PAIRS + np.diff(run.starts).max() + 1
    batch = Pairs(
        np.empty(_BATCH_TARGETS, np.int32),
        np.zeros(_BATCH_TARGETS + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room),
    )
    limits = float(inner**2 or -1), float(outer)
    frame, done, cells = 0, 0, build_cells(run.points[:0], 1.0, run.box)
    while frame < len(run.starts) - 1:
        frame, done, cells, n = _fill(
            batch, _BATCH_PAIRS, run, rows, chosen, *limits, frame, done, cells
        )
        if n:
            starts, count = batch.starts[: n + 1], batch.starts[n]
            yield Pairs(batch.targets[:n], starts, batch.others[:count], batch.squared[:count])


@kernel
def _fill(
    batch: Pairs,
    most: int,
    run: FrameRun,
    rows: np.ndarray,
    chosen: np.ndarray,
    least_squared: float,
    reach: float,
    frame: int,
    done: int,
    cells: Cells,
) -> tuple[int, int, Cells, int]:
    """Go on after `done` points of a `frame`. Returns how far it came, and the number of targets.

    The pairs hold each point's number in `rows`.
    """
    targets, starts, others, squared = batch
    n = 0
    while frame < len(run.starts) - 1:
        first, last = run.starts[frame], run.starts[frame + 1]
        if done == 0:
            cells = build_cells(run.points[first:last], reach, run.box)
        for place in range(done, last - first):
            i = first + cells.order[place]
            if not chosen[rows[i]]:
                continue
            if n == len(targets) or starts[n] > most:
                return frame, place, cells, n
            found, apart = others[starts[n] :], squared[starts[n] :]
            kept = np.uint64(0)
            for k in range(gather(cells, run.points[i], reach, found, apart)):
                j, distance = first + found[k], apart[k]
                found[kept], apart[kept] = rows[np.uint64(j)], distance
                kept += np.uint64((j != i) & (distance > least_squared))
            targets[n], starts[n + 1] = rows[i], starts[n] + np.int64(kept)
            n += 1
        frame, done = frame + 1, 0
    return frame, done, cells, n


class Rings(NamedTuple):
    """Ring k holds the distances above edge k - 1, up to and including edge k."""

    reach: float
    squared_edges: np.ndarray
    lookup: np.ndarray  # the innermost ring that a slice of squared distances can be in

    def of(self, squared: np.ndarray) -> np.ndarray:
        """The ring of each squared distance; one past the last if it is farther, or NaN."""
        rings = np.empty(len(squared), np.uint32)
        _write_rings(self.squared_edges, self.lookup, squared, rings)
        return rings


def as_rings(edges: np.ndarray) -> Rings:
    """Rings with these outer edges, which rise."""
    squared = np.asarray(edges, float) ** 2
    slices = (np.arange(_LOOKUP + 1) - 1e-6) * squared[-1] / _LOOKUP
    return Rings(float(edges[-1]), squared, np.searchsorted(squared, slices).astype(np.uint16))


@pair_kernel
def _write_rings(
    squared_edges: np.ndarray, lookup: np.ndarray, squared: np.ndarray, rings: np.ndarray
) -> None:
    outermost, per_squared = squared_edges[-1], _LOOKUP / squared_edges[-1]
    for pair in range(len(squared)):
        ring, distance = np.uint64(len(squared_edges)), squared[pair]
        if distance <= outermost:
            ring = np.uint64(lookup[np.uint64(np.int64(distance * per_squared))])
            while distance > squared_edges[ring]:
                ring += np.uint64(1)
        rings[pair] = ring
