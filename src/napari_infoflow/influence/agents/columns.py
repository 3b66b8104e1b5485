"""What a target's future is regressed on: its own past, and its neighbours ring by ring.

The columns are

- the target's future, and then its own present, history and habits;
- for whole steps, its present times the number of neighbours in each pair of rings, since a cell
  that turns towards the others' course gives up as much of its own;
- `signal`: the neighbours' summed signal in each ring;
- for whole steps, `towards`: the summed unit vectors towards them, from where the steps end.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core.neighbours import nearest_image
from ...core.rows import take
from .nearby import FrameRun, Pairs, Rings, as_rings, near_pairs, pair_kernel
from .prepared import MOST_SAMPLES, Agents
from .regression import Grams

_OWN_STEPS = 3  # which average out the noise of a position
_SAME, _TOWARDS, _APPROACH = range(3)
_NO_ROWS = np.zeros((0, 3), np.float32)


class Design(NamedTuple):
    """What it takes to write the columns of one run of frames."""

    rings: Rings
    n_columns: int
    chosen: np.ndarray  # whether each row is a target
    place: np.ndarray  # each target row's place in `own`
    own: np.ndarray  # [column, target, axis]
    sources: np.ndarray  # [source, row, axis]; NaN where missing
    coupling: int
    step: float  # the length that whole steps are measured in; 0 for another signal
    facing: np.ndarray  # [row, axis], or no rows
    cosines: np.ndarray  # falling, between the sectors
    strayed: np.ndarray  # [row, axis], or no rows


class Model:
    """The choice of columns for some agents and rings, with outer `edges`.

    With `facing`, each row's unit direction, every ring is cut into equal `sectors` from ahead to
    behind. `simultaneous` adds, as a second source, the signal at the time of the response.
    `usual` adds a second set of `towards`, with each neighbour at its own mean place.
    """

    def __init__(
        self,
        agents: Agents,
        edges: np.ndarray,
        facing: np.ndarray | None = None,
        sectors: int = 1,
        simultaneous: bool = False,
        usual: bool = False,
    ) -> None:
        self.agents, self.simultaneous = agents, simultaneous
        self.facing = _NO_ROWS if facing is None else facing.astype(np.float32)
        self.strayed = agents.strayed if usual else _NO_ROWS
        self.rings, self.whole_steps = as_rings(edges), agents.steps is not None
        self.cosines = np.cos(np.arange(1, sectors) * np.pi / sectors)
        n_past = max(agents.settings.history, _OWN_STEPS * self.whole_steps)
        self.past = [agents.rows.later(-n * agents.settings.stride) for n in range(1, n_past)]
        self.coupling = _SAME
        # A scalar can only steer a heading towards its source, and a heading act by approaching.
        if agents.source.kind.is_direction != agents.target.kind.is_direction:
            self.coupling = _TOWARDS if agents.target.kind.is_direction else _APPROACH
        places = len(edges) * sectors
        first = len(self._own(np.arange(0))) + (len(edges) + 1) // 2 * self.whole_steps
        self.signal = first + np.arange(places * (1 + simultaneous))
        self.towards = self.signal[-1] + 1 + np.arange(places * (self.whole_steps + usual))
        self.n_columns = first + len(self.signal) + len(self.towards)

    def _own(self, at: np.ndarray) -> np.ndarray:
        agents = self.agents
        source, target = agents.regressed
        present, *habits = (values.take(at, 0) for values in (target, *agents.habits))
        own = [take(target, agents.ahead[at]), present, *habits]
        for before in self.past:
            own.append(np.where(np.isnan(earlier := take(target, before[at])), habits[0], earlier))
        if self.coupling == _SAME and agents.source is not agents.target:
            own.append(source[at])
        return np.array(own)

    def design(self, rows: slice, chosen: np.ndarray) -> Design:
        """For those of the `chosen` among all rows that are in the run of `rows`."""
        agents, source = self.agents, self.agents.regressed[0]
        chosen = chosen[rows] & (agents.responses[rows] >= 0)
        present = [take(source, agents.ahead[rows])] if self.simultaneous else []
        return Design(
            self.rings,
            self.n_columns,
            chosen,
            chosen.cumsum() - 1,
            self._own(rows.start + np.flatnonzero(chosen)),
            np.array([source[rows], *present], order="C"),
            self.coupling,
            (agents.typical_step or 1.0) * self.whole_steps,
            np.array(self.facing[rows], order="C"),
            self.cosines,
            np.array(self.strayed[rows], order="C"),
        )

    def grams(self, chosen: np.ndarray) -> Grams:
        """The regression of the `chosen` rows, in one pass."""
        agents, n_tiles = self.agents, int(self.agents.tiles.max()) + 1
        matrices = np.zeros((n_tiles, agents.n_blocks, self.n_columns, self.n_columns))

        def arguments(rows: slice) -> tuple:
            return self.design(rows, chosen), agents.tiles[rows], n_tiles

        for block, _, part in agents.map(_grams_by_tile, arguments, "Measuring influence"):
            matrices[:, block] += part
        return Grams(matrices[matrices[..., 0, 0] > 0], self.signal, self.towards)


class Columns(NamedTuple):
    """Some targets of a run, and where the other of each of their pairs is."""

    pairs: Pairs
    values: np.ndarray  # [target, axis, column]
    ring: np.ndarray
    ring_after: np.ndarray  # once any whole steps are taken
    towards: np.ndarray  # [axis, pair]: the unit vector, after any whole steps


def column_batches(run: FrameRun, design: Design) -> Iterator[Columns]:
    rings, n_columns, chosen, place, own, sources, coupling, step, facing, cosines, strayed = design
    n_own, _, n_axes = own.shape
    n_rings, n_sectors = len(rings.squared_edges), len(cosines) + 1
    signal, places = n_own + (n_rings + 1) // 2 * bool(step), n_rings * n_sectors
    known = np.isfinite(sources[..., 0]).all(0)
    signals = np.where(known, sources.mT, 0).copy()  # [source, axis, row]
    steps = np.where(known[:, None], sources[0], np.float32(np.nan))
    own, ones = np.nan_to_num(own).transpose(1, 2, 0), known[None].astype(np.float32)
    for pairs in near_pairs(run, chosen, rings.reach, useful=known):
        columns = np.zeros((len(pairs.targets), n_axes, n_columns))
        columns[..., :n_own] = own[place[pairs.targets]]
        add = partial(_add_by_slot, columns, pairs.starts)
        each = np.arange(len(pairs.others), dtype=np.int32)
        ring = after = rings.of(pairs.squared)
        towards, sector = _NO_ROWS, np.uint32(0)
        if step or coupling != _SAME or n_sectors > 1:
            towards, apart = _bearings(run, pairs, step, steps, _NO_ROWS)
        if n_sectors > 1:
            cosine = (towards[-facing.shape[1] :] * facing.T.take(pairs.owners, 1)).sum(0)
            sector = (cosine < cosines[:, None]).sum(0, np.uint32)
        slot = ring * n_sectors + sector if n_sectors > 1 else ring
        for source, values in enumerate(signals):
            which = pairs.others
            if coupling == _TOWARDS:
                values, which = values.take(which, 1) * towards[-n_axes:], each
            elif coupling == _APPROACH:
                approach = values.take(which, 1) * towards[-len(values) :]
                values, which = -approach.sum(0, keepdims=True), each
            add(signal + source, len(signals), slot, places, values, which)
        if step:
            add(n_own, 1, ring >> 1, signal - n_own, ones, pairs.others)
            columns[..., n_own:signal] = columns[:, :1, n_own:signal] * columns[..., 1:2]
            first, after = signal + places * len(signals), rings.of(apart)
            add(first, 1, after * n_sectors + sector, places, towards[-n_axes:], each)
            if len(strayed):
                usual, apart = _bearings(run, pairs, step, steps, strayed)
                add(first + places, 1, rings.of(apart), places, usual[-n_axes:], each)
        yield Columns(pairs, columns, ring, after, towards[-n_axes:])


def _grams_by_tile(run: FrameRun, design: Design, tiles: np.ndarray, n_tiles: int) -> np.ndarray:
    grams = np.zeros((n_tiles, design.n_columns, design.n_columns))
    for pairs, columns, *_ in column_batches(run, design):
        present = np.flatnonzero(np.bincount(own := tiles[pairs.targets]))
        for tile in present:
            part = columns[own == tile] if len(present) > 1 else columns
            samples = part.reshape(-1, design.n_columns)
            grams[tile] += samples.T @ samples
    return grams


def ring_grams(agents: Agents, edges: np.ndarray, most: int = MOST_SAMPLES) -> Grams:
    """The regression of about `most` of the targets."""
    return Model(agents, edges).grams(agents.sample(most))


@pair_kernel(forceinline=True)
def _components(vectors: np.ndarray, row: np.uint64) -> tuple[Any, Any, Any]:
    """One of some (row, axis) vectors as z, y, x; a scalar takes the last."""
    n = vectors.shape[1]
    z = vectors[row, 0] if n > 2 else np.float32(0)
    y = vectors[row, np.uint64(n - 2)] if n > 1 else np.float32(0)
    return z, y, vectors[row, np.uint64(n - 1)]


def _bearings(
    run: FrameRun, pairs: Pairs, step: float, steps: np.ndarray, strayed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's [z y x, pair] unit vector to the other, and squared distance, after the `steps`.

    The other is first moved back by as far as it has `strayed`, if that has any rows.
    """
    towards, squared = np.empty((3, len(pairs.others)), np.float32), np.empty(len(pairs.others))
    _write_bearings(run, pairs, step, steps, strayed, *towards, squared)
    return towards, squared


@pair_kernel
def _write_bearings(
    run: FrameRun,
    pairs: Pairs,
    step: float,
    steps: np.ndarray,
    strayed: np.ndarray,
    zs: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
    squared: np.ndarray,
) -> None:
    depth, height, width = run.box[0], run.box[1], run.box[2]
    for n in range(len(pairs.targets)):
        i = np.uint64(pairs.targets[n])
        pz, py, px = run.points[i, 0], run.points[i, 1], run.points[i, 2]
        az, ay, ax = _components(steps, i)
        for pair in range(np.uint64(pairs.starts[n]), np.uint64(pairs.starts[n + 1])):
            j = np.uint64(pairs.others[pair])
            z, y, x = run.points[j, 0] - pz, run.points[j, 1] - py, run.points[j, 2] - px
            if width:
                z, y, x = nearest_image(z, depth), nearest_image(y, height), nearest_image(x, width)
            if step:
                bz, by, bx = _components(steps, j)
                z, y, x = z + step * (bz - az), y + step * (by - ay), x + step * (bx - ax)
            if len(strayed):
                bz, by, bx = _components(strayed, j)
                z, y, x = z - bz, y - by, x - bx
            zs[pair], ys[pair], xs[pair] = z, y, x
    for k in range(len(xs)):  # on its own, this takes many roots at once
        squared[k] = apart = zs[k] * zs[k] + ys[k] * ys[k] + xs[k] * xs[k]
        per_length = np.float32(1) / np.sqrt(apart + np.float32(1e-36))
        zs[k], ys[k], xs[k] = zs[k] * per_length, ys[k] * per_length, xs[k] * per_length


@pair_kernel
def _add_by_slot(
    columns: np.ndarray,
    starts: np.ndarray,
    first: int,
    stride: int,
    slots: np.ndarray,
    n_slots: int,
    vectors: np.ndarray,
    which: np.ndarray,
) -> None:
    """Add each pair's ``vectors[:, which]`` to its target's column ``first + stride * slot``."""
    for n in range(len(columns)):
        for axis in range(len(vectors)):
            sums, values = columns[n, axis], vectors[axis]
            for pair in range(np.uint64(starts[n]), np.uint64(starts[n + 1])):
                if slots[pair] < n_slots:
                    sums[np.uint64(first + stride * slots[pair])] += values[np.uint64(which[pair])]
