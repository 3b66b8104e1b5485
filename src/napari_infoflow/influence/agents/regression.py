"""The regression of a target's future on what its neighbours do, and where they are, ring by ring.

All that the fit needs is the Gram matrix of the columns, which takes one pass and adds up over
chunks and movies. Errors come from leaving out blocks of time and space. The columns are

- the target's future, and then its own present, history and habits;
- for whole steps, its present times the number of neighbours in each pair of rings, since a cell
  that turns towards the others' course gives up as much of its own;
- `signal`: the neighbours' summed signal in each ring;
- for whole steps, `towards`: the summed unit vectors towards them, from where the steps end.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...core.neighbours import nearest_image
from ...core.rows import take
from .nearby import FrameRun, Pairs, Rings, as_rings, near_pairs, pair_kernel
from .prepared import MOST_SAMPLES, Agents

_OWN_STEPS = 3  # which average out the noise of a position
_LOUDEST = 1.5  # times the usual block's sum of squares
_SAME, _TOWARDS, _APPROACH = range(3)
_NO_ROWS = np.zeros((0, 3), np.float32)


@dataclass(frozen=True, eq=False)
class Grams:
    """One regression's Gram matrices [block, column, column]."""

    matrices: np.ndarray
    signal: np.ndarray  # column numbers, by ring, then sector, then source
    towards: np.ndarray  # likewise; none unless the signal is whole steps

    @property
    def n_blocks(self) -> int:
        return len(self.matrices)

    @cached_property
    def total(self) -> np.ndarray:
        return self.matrices.sum(0)

    def of(self, columns: np.ndarray, ignoring: np.ndarray | None = None) -> np.ndarray:
        """Matrices of the future and `columns`, once the others are regressed out or ignored."""
        residual = residuals(self.total, columns, ignoring)
        return residual.T @ self.matrices @ residual


def residuals(total: np.ndarray, columns: np.ndarray, ignoring: np.ndarray | None) -> np.ndarray:
    """[..., column, kept]: the mixtures that `Grams.of` keeps, from [..., column, column] Grams."""
    size, kept = total.shape[-1], np.r_[0, columns]
    given = np.setdiff1d(np.arange(size), np.r_[kept, () if ignoring is None else ignoring])
    residual = np.zeros((*total.shape[:-1], len(kept)))
    residual[..., kept, np.arange(len(kept))] = 1
    others = total.take(given, -2)
    residual[..., given, :] = -solve(others.take(given, -1), others.take(kept, -1))
    return residual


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
    strayed: np.ndarray  # likewise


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
    for pairs in near_pairs(run, chosen, rings.reach):
        columns = np.zeros((len(pairs.targets), n_axes, n_columns))
        columns[..., :n_own] = own[place[pairs.targets]]
        add, each = (
            partial(_add_by_slot, columns, pairs.starts),
            np.arange(len(pairs.others), dtype=np.int32),
        )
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


def pooled(movies: Sequence[Grams]) -> Grams:
    """One regression for several movies, which are further blocks."""
    return replace(movies[0], matrices=np.concatenate([_evened(grams) for grams in movies]))


def _evened(grams: Grams) -> np.ndarray:
    """A stretch of far larger steps, as before a flock has formed, must not outvote the rest."""
    if not (len(grams.towards) and grams.n_blocks):
        return grams.matrices
    power = grams.matrices[:, :1, :1]
    return grams.matrices * np.minimum(1, _LOUDEST * np.median(power) / power)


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


class Coefficients(NamedTuple):
    """Coefficients [..., coefficient], and how far leaving out each block moves them."""

    value: np.ndarray
    pulls: np.ndarray  # [block, ..., coefficient]
    n_blocks: np.ndarray  # in effect, where a few blocks hold most of the evidence

    @property
    def error(self) -> np.ndarray:
        return block_error(self.pulls)

    @property
    def t(self) -> np.ndarray:
        return self.value / np.where((error := self.error) > 0, error, np.inf)

    @property
    def p(self) -> np.ndarray:
        """Two-sided."""
        return 2 * special.stdtr(np.maximum(self.n_blocks - 1, 0.1)[..., None], -abs(self.t))

    def combine(self, weights: np.ndarray) -> "Coefficients":
        return Coefficients(self.value @ weights, self.pulls @ weights, self.n_blocks)


def regress(grams: np.ndarray, shapes: np.ndarray) -> Coefficients:
    """Regress column 0 on the mixtures of the other columns in the rows of `shapes`.

    `grams` is [block, ..., column, column], and `shapes` is [..., mixture, column].
    """
    mixed = grams[..., 1:] @ np.ascontiguousarray(shapes.mT)
    return fitted(shapes @ mixed[..., 1:, :], mixed[..., 0, :])


def fitted(covariances: np.ndarray, products: np.ndarray) -> Coefficients:
    """From each block's products of some mixtures with each other, and with the future."""
    covariance, product = covariances.sum(0), products.sum(0)
    value = solve(covariance, product[..., None])[..., 0]
    left_out = solve(covariance - covariances, (product - products)[..., None])[..., 0]
    shares = np.einsum("...ii", covariances) + 1e-30
    n_blocks = shares.sum(0) ** 2 / (shares**2).sum(0)
    return Coefficients(value, (value - left_out) * (1 - 1 / len(products)), n_blocks)


def correlation(total: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The size of the correlation between column 0 and one mixture of the other columns."""
    mixed = np.matvec(total[..., 1:], shape)
    variances = np.maximum(np.vecdot(shape, mixed[..., 1:]) * total[..., 0, 0], 1e-300)
    return np.minimum(abs(mixed[..., 0]) / np.sqrt(variances), 1 - 1e-9)


def solve(gram: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The least-squares weights, where empty or repeated columns get no weight of their own."""
    diagonal = np.einsum("...ii->...i", steadied := gram.copy())
    size = abs(diagonal)
    diagonal += 1e-9 * size + 1e-12 * size.max(-1, keepdims=True, initial=0) + 1e-30
    return products / steadied if gram.shape[-1] == 1 else np.linalg.solve(steadied, products)


def block_error(pulls: np.ndarray) -> np.ndarray:
    """The standard error of a sum over blocks, widened where neighbouring blocks agree."""
    shared = (pulls[1:] * pulls[:-1]).sum(0).clip(0)
    return np.sqrt(((pulls**2).sum(0) + shared) * len(pulls) / max(1, len(pulls) - 1))
