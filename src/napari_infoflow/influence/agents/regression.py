"""The regression of a target's future on what its neighbours do, and where they are, ring by ring.

All that the fit needs is the Gram matrix of the columns, which takes one pass and adds up over
chunks and movies. Errors come from leaving out blocks of time and space. The columns are

- the target's future, and then its own present, history and habits;
- for whole steps, its present times the number of neighbours in each pair of rings, since a cell
  that turns towards the others' course gives up as much of its own;
- `signal`: the neighbours' summed signal in each ring;
- for whole steps, `towards`: the summed unit vectors towards them, from where the steps end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.kernels import kernel
from ...core.neighbours import Cells, build_cells, gather, nearest_image
from ...core.rows import take
from .pairs import Rings, as_rings, ring_of, scratch
from .prepared import Agents, FrameRun

_MOST_SAMPLES = 1_000_000  # more would add time, and no precision that matters
_OWN_STEPS = 3  # which average out the noise of a position
_LOUDEST = 1.5  # times the usual block's sum of squares
_SAME, _TOWARDS, _APPROACH = range(3)
_BUFFERED = 8  # rows of the design that are added to a Gram matrix at once


@dataclass(frozen=True, eq=False)
class Grams:
    """One regression's Gram matrices [block, column, column]."""

    matrices: np.ndarray
    signal: np.ndarray  # column numbers, by ring, then sector, then source
    towards: np.ndarray  # likewise; none unless the signal is whole steps

    @property
    def n_blocks(self) -> int:
        return len(self.matrices)

    def of(self, columns: np.ndarray, ignoring: np.ndarray | None = None) -> np.ndarray:
        """Matrices of the future and `columns`, once the others are regressed out or ignored."""
        total, kept = self.matrices.sum(0), np.r_[0, columns]
        given = np.setdiff1d(
            np.arange(len(total)), np.r_[kept, () if ignoring is None else ignoring]
        )
        residual = np.eye(len(total))[:, kept]
        residual[given] = -inverse(total[np.ix_(given, given)]) @ total[np.ix_(given, kept)]
        return residual.T @ self.matrices @ residual


class Design(NamedTuple):
    """What the kernels need to write the columns of one run of frames."""

    rings: Rings
    own: np.ndarray  # [row, column, axis]
    sources: np.ndarray  # [row, source, z y x]; NaN where missing
    coupling: int
    step: float  # the length that whole steps are measured in; 0 for another signal
    facing: np.ndarray  # [row, z y x]
    cosines: np.ndarray  # falling, between the sectors
    strayed: np.ndarray  # [row, z y x], or no rows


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
        self.strayed = agents.strayed if usual else np.zeros((0, 3))
        self.agents, self.facing, self.simultaneous = agents, facing, simultaneous
        self.rings, self.whole_steps = as_rings(edges), agents.steps is not None
        self.cosines = np.cos(np.arange(1, sectors) * np.pi / sectors)
        n_past = max(agents.settings.history, _OWN_STEPS * self.whole_steps)
        self.past = [agents.rows.later(-n * agents.settings.stride) for n in range(1, n_past)]
        places = len(edges) * sectors
        first = self.design(slice(0)).own.shape[1] + (len(edges) + 1) // 2 * self.whole_steps
        self.signal = first + np.arange(places * (1 + simultaneous))
        self.towards = self.signal[-1] + 1 + np.arange(places * (self.whole_steps + usual))
        self.n_columns = first + len(self.signal) + len(self.towards)

    def design(self, rows: slice) -> Design:
        agents = self.agents
        source, target = agents.regressed
        habits = [habit[rows] for habit in agents.habits]
        earlier = [take(target, before[rows]) for before in self.past]
        own = [take(target, agents.ahead[rows]), target[rows], *habits]
        own += [np.where(np.isnan(values), habits[0], values) for values in earlier]
        # A scalar can only steer a heading towards its source, and a heading act by approaching.
        steered = agents.target.kind.is_direction
        alike = agents.source.kind.is_direction == steered
        own += [source[rows]] if alike and agents.source is not agents.target else []
        sources = [source[rows], *([take(source, agents.ahead[rows])] * self.simultaneous)]
        return Design(
            self.rings,
            np.nan_to_num(np.stack(own, axis=1), copy=False),
            np.stack([_padded(values) for values in sources], axis=1),
            _SAME if alike else _TOWARDS if steered else _APPROACH,
            (agents.typical_step or 1.0) * self.whole_steps,
            _padded(np.zeros((0, 3)) if self.facing is None else self.facing[rows]),
            self.cosines,
            _padded(self.strayed[rows]),
        )

    def grams(self, groups: np.ndarray) -> list[Grams]:
        """One pass. `groups` sorts the rows into regressions, and leaves out those at -1."""
        agents = self.agents
        n_groups, n_tiles = max(1, int(groups.max()) + 1), int(agents.tiles.max()) + 1

        def arguments(rows: slice) -> tuple:
            used = (groups[rows] >= 0) & (agents.responses[rows] >= 0)
            slots = np.where(used, groups[rows] * np.int32(n_tiles) + agents.tiles[rows], -1)
            return self.design(rows), slots.astype(np.int32), n_groups * n_tiles, self.n_columns

        square = self.n_columns, self.n_columns
        matrices = np.zeros((n_groups * n_tiles, agents.n_blocks, *square))
        for block, _, part in agents.map(_accumulate, arguments, "Measuring influence"):
            matrices[:, block] += part
        by_group = matrices.reshape(n_groups, -1, *square)
        return [Grams(each[each[:, 0, 0] > 0], self.signal, self.towards) for each in by_group]


def thinned(agents: Agents, most: int = _MOST_SAMPLES) -> np.ndarray:
    """Groups for one regression on about `most` of the targets."""
    groups = np.full(len(agents.rows), -1, np.int8)
    targets = np.flatnonzero(agents.targets)
    if len(targets) > 1.5 * most:
        draws = np.random.default_rng(agents.settings.seed).random(len(targets), np.float32)
        targets = targets[draws < most / len(targets)]
    groups[targets] = 0
    return groups


def ring_grams(agents: Agents, edges: np.ndarray, groups: np.ndarray | None = None) -> Grams:
    """The regression of all targets, or of group 0."""
    return Model(agents, edges).grams(thinned(agents) if groups is None else groups)[0]


def pooled(movies: Sequence[Grams]) -> Grams:
    """One regression for several movies, which are further blocks."""
    return replace(movies[0], matrices=np.concatenate([_evened(grams) for grams in movies]))


def _evened(grams: Grams) -> np.ndarray:
    """A stretch of far larger steps, as before a flock has formed, must not outvote the rest."""
    if not (len(grams.towards) and grams.n_blocks):
        return grams.matrices
    power = grams.matrices[:, :1, :1]
    return grams.matrices * np.minimum(1, _LOUDEST * np.median(power) / power)


def _padded(values: np.ndarray) -> np.ndarray:
    """Values as z, y, x components; a scalar takes the last."""
    padded = np.zeros((len(values), 3), np.float32)
    padded[:, 3 - values.shape[1] :] = values
    return padded


@kernel(inline="always")
def towards(
    run: FrameRun, design: Design, i: int, j: int, usual: bool = False
) -> tuple[float, float, float, float]:
    """The z, y, x unit vector from row i to j after any whole steps, and the squared distance."""
    points, box, sources, step = run.points, run.box, design.sources, design.step
    z = nearest_image(points[j, 0] - points[i, 0], box[0])
    y = nearest_image(points[j, 1] - points[i, 1], box[1])
    x = nearest_image(points[j, 2] - points[i, 2], box[2])
    if step:
        z += step * (sources[j, 0, 0] - sources[i, 0, 0])
        y += step * (sources[j, 0, 1] - sources[i, 0, 1])
        x += step * (sources[j, 0, 2] - sources[i, 0, 2])
    if usual:
        z, y, x = z - design.strayed[j, 0], y - design.strayed[j, 1], x - design.strayed[j, 2]
    squared = z * z + y * y + x * x
    per_length = 1 / np.sqrt(max(squared, 1e-300))
    return z * per_length, y * per_length, x * per_length, squared


@kernel
def write_columns(
    run: FrameRun,
    design: Design,
    cells: Cells,
    first: int,
    i: int,
    buffers: tuple[np.ndarray, np.ndarray],
    columns: np.ndarray,
) -> int:
    """Fill the [z y x, column] values of target `i`, in the frame that starts at row `first`.

    Returns the number of neighbours, which are left in the `buffers` of `gather`.
    """
    rings, own, sources, coupling, step, facing, cosines, strayed = design
    whole_steps = step > 0
    found, squared = buffers
    n_sectors, n_sources, n_own = len(cosines) + 1, sources.shape[1], own.shape[1]
    n_rings, unused = len(rings.squared_edges), 3 - own.shape[2]
    signal = n_own + (n_rings + 1) // 2 * whole_steps
    directions = signal + n_rings * n_sectors * n_sources
    columns[:] = 0
    near = gather(cells, run.points[i], rings.reach, found, squared)
    for n in range(near):
        j = np.uint64(first + found[n])
        if j == np.uint64(i) or np.isnan(sources[j, 0, 2] + sources[j, n_sources - 1, 2]):
            continue
        ring = ring_of(rings, squared[n])
        sector, uz, uy, ux, apart = 0, 0.0, 0.0, 0.0, 0.0
        if whole_steps or coupling != _SAME or n_sectors > 1:
            uz, uy, ux, apart = towards(run, design, i, j)
            for k in range(n_sectors - 1):
                sector += uz * facing[i, 0] + uy * facing[i, 1] + ux * facing[i, 2] < cosines[k]
        for source in range(n_sources):
            z, y, x = sources[j, source, 0], sources[j, source, 1], sources[j, source, 2]
            if coupling == _TOWARDS:
                z, y, x = x * uz, x * uy, x * ux
            elif coupling == _APPROACH:
                z, y, x = 0.0, 0.0, -z * uz - y * uy - x * ux
            at = np.uint64(signal + (ring * n_sectors + sector) * n_sources + source)
            columns[0, at] += z
            columns[1, at] += y
            columns[2, at] += x
        if whole_steps:
            columns[2, np.uint64(n_own + ring // 2)] += 1
        if whole_steps and apart < rings.squared_edges[-1]:
            at = np.uint64(directions + ring_of(rings, apart) * n_sectors + sector)
            columns[0, at] += uz
            columns[1, at] += uy
            columns[2, at] += ux
        if len(strayed):
            uz, uy, ux, apart = towards(run, design, i, j, True)
            if apart < rings.squared_edges[-1]:
                at = np.uint64(directions + n_rings + ring_of(rings, apart))
                columns[0, at] += uz
                columns[1, at] += uy
                columns[2, at] += ux
    for axis in range(unused, 3):
        for column in range(n_own):
            columns[axis, column] = own[i, column, axis - unused]
        for column in range(n_own, signal):
            columns[axis, column] = columns[2, column] * own[i, 1, axis - unused]
    return near


@kernel
def _accumulate(
    run: FrameRun, design: Design, slots: np.ndarray, n_slots: int, n_columns: int
) -> np.ndarray:
    grams, columns = np.zeros((n_slots, n_columns, n_columns)), np.empty((3, n_columns))
    waiting, filled = np.zeros((n_slots, _BUFFERED, n_columns)), np.zeros(n_slots, np.int64)
    buffers = scratch(run)
    for frame in range(len(run.starts) - 1):
        first, last = run.starts[frame], run.starts[frame + 1]
        cells = build_cells(run.points[first:last], design.rings.reach, run.box)
        for i in first + cells.order:
            slot = slots[i]
            if slot >= 0:
                write_columns(run, design, cells, first, i, buffers, columns)
                for axis in range(3 - design.own.shape[2], 3):
                    for column in range(n_columns):
                        waiting[slot, filled[slot], column] = columns[axis, column]
                    filled[slot] = (filled[slot] + 1) % _BUFFERED
                    if not filled[slot]:
                        _add_products(grams[slot], waiting[slot])
    for slot in range(n_slots):
        waiting[slot, filled[slot] :] = 0
        _add_products(grams[slot], waiting[slot])
        for a in range(n_columns):
            for b in range(a):
                grams[slot, b, a] = grams[slot, a, b]
    return grams


@kernel(fastmath=True)
def _add_products(gram: np.ndarray, rows: np.ndarray) -> None:
    """Add the lower triangle of ``rows.T @ rows``."""
    r0, r1, r2, r3 = rows[0], rows[1], rows[2], rows[3]
    r4, r5, r6, r7 = rows[4], rows[5], rows[6], rows[7]
    for a in range(len(gram)):
        line, c0, c1, c2, c3 = gram[a], r0[a], r1[a], r2[a], r3[a]
        c4, c5, c6, c7 = r4[a], r5[a], r6[a], r7[a]
        for b in range(min((a + 16) // 16 * 16, len(gram))):  # whole vectors are quicker
            half = c0 * r0[b] + c1 * r1[b] + c2 * r2[b] + c3 * r3[b]
            line[b] += half + c4 * r4[b] + c5 * r5[b] + c6 * r6[b] + c7 * r7[b]


class Coefficients(NamedTuple):
    """Coefficients, and how far leaving out each block moves them."""

    value: np.ndarray
    pulls: np.ndarray  # (block, coefficient)
    n_blocks: float  # in effect, where a few blocks hold most of the evidence

    @property
    def error(self) -> np.ndarray:
        return block_error(self.pulls)

    @property
    def t(self) -> np.ndarray:
        return self.value / np.where(self.error > 0, self.error, np.inf)

    @property
    def p(self) -> np.ndarray:
        """Two-sided."""
        return 2 * special.stdtr(max(self.n_blocks - 1, 0.1), -abs(self.t))

    def combine(self, weights: np.ndarray) -> "Coefficients":
        return Coefficients(self.value @ weights, self.pulls @ weights, self.n_blocks)


def regress(grams: np.ndarray, shapes: np.ndarray) -> Coefficients:
    """Regress column 0 on the mixtures of the other columns in the rows of `shapes`."""
    covariances, products = shapes @ grams[:, 1:, 1:] @ shapes.T, grams[:, 0, 1:] @ shapes.T
    covariance, product = covariances.sum(0), products.sum(0)
    value = inverse(covariance) @ product
    left_out = np.matvec(inverse(covariance - covariances), product - products)
    shares = np.einsum("bii->b", covariances) + 1e-30
    n_blocks = shares.sum() ** 2 / (shares**2).sum()
    return Coefficients(value, (value - left_out) * (1 - 1 / len(grams)), n_blocks)


def correlation(grams: np.ndarray, shape: np.ndarray) -> float:
    """The size of the correlation between column 0 and one mixture of the other columns."""
    total = grams.sum(0)
    variances = max((shape @ total[1:, 1:] @ shape) * total[0, 0], 1e-300)
    return float(min(abs(shape @ total[0, 1:]) / np.sqrt(variances), 1 - 1e-9))


def inverse(gram: np.ndarray) -> np.ndarray:
    """The inverse, where empty or repeated columns get no weight of their own."""
    diagonal = np.einsum("...ii->...i", gram)
    ridge = 1e-9 * abs(diagonal) + 1e-12 * abs(diagonal).max(-1, keepdims=True, initial=0) + 1e-30
    return np.linalg.inv(gram + ridge[..., None] * np.eye(gram.shape[-1]))


def block_error(pulls: np.ndarray) -> np.ndarray:
    """The standard error of a sum over blocks, widened where neighbouring blocks agree."""
    shared = (pulls[1:] * pulls[:-1]).sum(0).clip(0)
    return np.sqrt(((pulls**2).sum(0) + shared) * len(pulls) / max(1, len(pulls) - 1))
