"""The regression of a target's future on its neighbours' summed signal in each ring.

All that the fit needs is the Gram matrix of the columns, which takes one pass and adds up over
chunks. The columns are the target's future, its own present, history and habits, and the rings.
Errors come from leaving out blocks of time.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.kernels import kernel
from ...core.neighbours import build_cells, gather, nearest_image
from ...core.rows import take
from ..agents.pairs import Rings, as_rings, ring_of, scratch
from ..agents.prepared import Agents, FrameRun

SECTORS = ("ahead", "side", "behind")
_SAME, _TOWARDS, _APPROACH = range(3)


class Grams(NamedTuple):
    matrices: np.ndarray  # [group, block, column, column]
    n_own: int  # columns between the future and the rings


def ring_grams(
    agents: Agents,
    edges: np.ndarray,
    groups: np.ndarray | None = None,
    facing: np.ndarray | None = None,
) -> Grams:
    """One pass over the targets.

    `groups` sorts the target rows into separate regressions, and leaves out those at -1. With
    `facing`, each row's unit direction, every ring is split into the three `SECTORS`.
    """
    source, target = agents.source, agents.target
    groups = np.where(agents.targets, 0, -1) if groups is None else groups
    groups = np.where(agents.responses >= 0, groups, -1).astype(np.int32)
    n_groups, rings, past = max(1, int(groups.max()) + 1), as_rings(edges), agents.past()
    # A scalar can only steer a heading towards its source, and a heading act by approaching.
    alike = source.kind.is_direction == target.kind.is_direction
    coupling = _SAME if alike else _TOWARDS if target.kind.is_direction else _APPROACH

    def arguments(rows: slice) -> tuple:
        own = [take(target.values, agents.ahead[rows]), target.values[rows]]
        own += [take(target.values, earlier[rows]) for earlier in past]
        own += [habit[rows] for habit in agents.habits]
        own += [source.values[rows]] if alike and source is not target else []
        sources = _padded(source.values[rows])
        directions = _padded(np.zeros((0, 3)) if facing is None else facing[rows])
        own_columns = np.stack([_padded(column) for column in own], axis=1)
        return rings, sources, own_columns, groups[rows], n_groups, coupling, directions

    n_own = agents.settings.history + len(agents.habits) + (alike and source is not target)
    n_rings = len(edges) * (1 if facing is None else len(SECTORS))
    matrices = np.zeros((n_groups, agents.n_blocks, *[1 + n_own + n_rings] * 2))
    for block, _, gram in agents.map(_accumulate, arguments, "Measuring direct influence"):
        matrices[:, block] += gram
    return Grams(matrices, n_own)


def _padded(values: np.ndarray) -> np.ndarray:
    """Signal values as z, y, x components; a scalar takes the last. Missing ones add nothing."""
    padded = np.zeros((len(values), 3), np.float32)
    padded[:, 3 - values.shape[1] :] = values
    padded[np.isnan(padded)] = 0
    return padded


@kernel
def _accumulate(
    run: FrameRun,
    rings: Rings,
    sources: np.ndarray,
    own: np.ndarray,
    groups: np.ndarray,
    n_groups: int,
    coupling: int,
    facing: np.ndarray,
) -> np.ndarray:
    n_sectors = len(SECTORS) if len(facing) else 1
    n_own, n_rings = own.shape[1], len(rings.squared_edges) * n_sectors
    grams = np.zeros((n_groups, n_own + n_rings, n_own + n_rings))
    sums, columns = np.empty((n_rings, 3), np.float32), np.empty((3, n_own + n_rings))
    found, squared = scratch(run)
    points, box = run.points, run.box
    for frame in range(len(run.starts) - 1):
        first, last = run.starts[frame], run.starts[frame + 1]
        cells = build_cells(points[first:last], rings.reach, box)
        for i in first + cells.order:
            if groups[i] < 0:
                continue
            sums[:] = 0
            for n in range(gather(cells, points[i], rings.reach, found, squared)):
                j = np.uint64(first + found[n])
                if j == np.uint64(i):
                    continue
                ring = np.uint64(ring_of(rings, squared[n]) * n_sectors)
                z, y, x = sources[j, 0], sources[j, 1], sources[j, 2]
                if coupling != _SAME or n_sectors > 1:
                    per_length = 1 / np.sqrt(max(squared[n], 1e-300))
                    uz = nearest_image(points[j, 0] - points[i, 0], box[0]) * per_length
                    uy = nearest_image(points[j, 1] - points[i, 1], box[1]) * per_length
                    ux = nearest_image(points[j, 2] - points[i, 2], box[2]) * per_length
                    if n_sectors > 1:
                        cosine = uz * facing[i, 0] + uy * facing[i, 1] + ux * facing[i, 2]
                        ring += np.uint64((cosine < 0.5) + (cosine < -0.5))
                    if coupling == _TOWARDS:
                        z, y, x = np.float32(x * uz), np.float32(x * uy), np.float32(x * ux)
                    elif coupling == _APPROACH:
                        z, y, x = (
                            np.float32(0),
                            np.float32(0),
                            np.float32(-z * uz - y * uy - x * ux),
                        )
                sums[ring, 0] += z
                sums[ring, 1] += y
                sums[ring, 2] += x
            for axis in range(3):
                for column in range(n_own):
                    columns[axis, column] = own[i, column, axis]
                for column in range(n_rings):
                    columns[axis, n_own + column] = sums[column, axis]
            _add_outer(grams[groups[i]], columns)
    return grams


@kernel(fastmath=True)
def _add_outer(gram: np.ndarray, columns: np.ndarray) -> None:
    z, y, x = columns[0], columns[1], columns[2]
    for a in range(len(x)):
        za, ya, xa, row = z[a], y[a], x[a], gram[a]
        if za != 0 or ya != 0 or xa != 0:
            for b in range(len(x)):
                row[b] += za * z[b] + ya * y[b] + xa * x[b]


class Coefficients(NamedTuple):
    """Coefficients, and how far leaving out each block of time moves them."""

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


def partial_out(grams: np.ndarray, count: int) -> np.ndarray:
    """Block Gram matrices of the other columns, once columns 1 to `count` are regressed out."""
    total, given = grams.sum(0), slice(1, 1 + count)
    kept = np.r_[0, 1 + count : len(total)]
    residual = np.eye(len(total))[:, kept]
    residual[given] = -inverse(total[given, given]) @ total[given, kept]
    return residual.T @ grams @ residual


def inverse(gram: np.ndarray) -> np.ndarray:
    """The inverse, where empty or repeated columns get no weight of their own."""
    diagonal = np.einsum("...ii->...i", gram)
    ridge = 1e-9 * abs(diagonal) + 1e-12 * abs(diagonal).max(-1, keepdims=True, initial=0) + 1e-30
    return np.linalg.inv(gram + ridge[..., None] * np.eye(gram.shape[-1]))


def block_error(pulls: np.ndarray) -> np.ndarray:
    """The standard error of a sum over blocks, widened where neighbouring blocks agree."""
    shared = (pulls[1:] * pulls[:-1]).sum(0).clip(0)
    return np.sqrt(((pulls**2).sum(0) + shared) * len(pulls) / max(1, len(pulls) - 1))
