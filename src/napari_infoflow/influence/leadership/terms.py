"""Local transfer entropy of moving cells: what one neighbour's term adds to the fitted laws.

The term is the neighbour's step and direction, each times its weight at that distance. It is
multiplied by what the other neighbours leave unexplained of the target's next step. No measurement
is ever multiplied by itself, so how cleanly a cell is tracked does not bias its score.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...core.kernels import kernel
from ...core.neighbours import build_cells
from ..agents.pairs import ring_of, scratch
from ..agents.prepared import Agents, FrameRun
from ..agents.regression import (
    Design,
    Grams,
    Model,
    inverse,
    regress,
    thinned,
    towards,
    write_columns,
)
from ..agents.scales import is_crowd
from ..radius.controls import Order, time_order
from ..radius.laws import CONTACT_WEIGHT, ECHO

_N_RINGS = 8
_FITTED_SAMPLES = 200_000
_CLEAR_ERRORS = 3  # for a law to be scored; the terms of one that is absent would only add noise
_ECHO_SHARE = 0.5  # of the clearest law's t score; the other may be no more than its echo


class Terms(NamedTuple):
    """The fitted laws, scaled so that a term times a residual is in bits."""

    residual: np.ndarray  # times a target's columns
    signal: np.ndarray  # by ring: the weight of a neighbour's step, or 0 where it is not scored
    towards: np.ndarray  # and of its direction
    per_bit: float


@dataclass(frozen=True, eq=False)
class FittedLaws:
    """The laws among cells within some radius."""

    model: Model
    terms: Terms

    @classmethod
    def within(cls, agents: Agents, radius: float) -> "FittedLaws | None":
        """None where a count table is the better model.

        That is so for other signals than the motion of tracked cells; for a few cells, which have
        samples enough for it; and for cells that just take over their neighbours' last course,
        which they average, so that no term is a fixed share.
        """
        if agents.steps is None or not is_crowd(agents.rows, agents.responses >= 0):
            return None
        inner = min(agents.resolution, radius / 2)
        edges = np.linspace(inner, radius, _N_RINGS + 1)
        model, groups = Model(agents, edges), thinned(agents, _FITTED_SAMPLES)
        total = (grams := model.grams(groups)[0]).matrices.sum(0)
        residual = np.r_[1, -inverse(total[1:, 1:]) @ total[1:, 0]]
        samples = max(np.count_nonzero(groups == 0) * agents.rows.ndim, 1)
        variance = max(residual @ total @ residual / samples, 1e-30)
        weights = -residual[[grams.signal, grams.towards]]
        signal, direction = weights * _scored_rings(grams, weights, edges)
        if (
            not direction.any()
            and time_order([agents], inner, radius, agents.reach) == Order.DELAYED
        ):
            return None
        return cls(model, Terms(residual, signal, direction, float(1 / variance / np.log(2))))

    def flows(self) -> np.ndarray:
        """Each row's number of neighbours, and its summed products as a source and as a target."""
        flows = np.zeros((3, len(self.model.agents.rows)), np.float32)
        for _, rows, (sums, _, _) in self._pass(np.zeros(flows.shape[1], bool)):
            flows[:, rows] = sums.T
        return flows

    def links(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`chosen` rows, a neighbour's row for each, and the flow to it less the flow back."""
        parts = [(pairs + rows.start, bits) for _, rows, (_, pairs, bits) in self._pass(chosen)]
        (sources, targets), bits = (
            np.hstack([p.T for p, _ in parts]),
            np.hstack([b for _, b in parts]),
        )
        size = np.int64(len(chosen))
        keys, pair = np.unique(sources * size + targets, return_inverse=True)
        return *np.divmod(keys, size), np.bincount(pair, bits, len(keys))

    def _pass(self, chosen: np.ndarray) -> Iterator[tuple[int, slice, Any]]:
        agents = self.model.agents

        def arguments(rows: slice) -> tuple:
            return self.model.design(rows), self.terms, agents.responses[rows] >= 0, chosen[rows]

        return agents.map(_products, arguments, "Ranking leaders")


def _scored_rings(grams: Grams, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """[signal or towards, ring]: the clear laws beyond contact, or else the contact itself.

    Touching cells push each other alike, which would drown a weaker law that has leaders.
    """
    visible = np.arange(len(edges)) > 0
    following = np.outer([True, False], visible)
    if grams.n_blocks < 2:
        return following
    errors = regress(grams.of(grams.towards), np.eye(len(edges))).error
    touching = visible & (weights[1] + _CLEAR_ERRORS * errors < -CONTACT_WEIGHT)
    beyond = visible & (edges > ECHO * edges[touching].max(initial=0))
    scores = np.zeros(2)
    for kind, columns in enumerate((grams.signal, grams.towards) if beyond.any() else ()):
        scores[kind] = regress(grams.of(columns[beyond]), np.ones((1, beyond.sum()))).t[0]
    if (clear := scores > max(_CLEAR_ERRORS, _ECHO_SHARE * scores.max())).any():
        return np.outer(clear, beyond) & (weights > 0)
    return np.outer([False, True], touching) if touching.any() else following


@kernel
def _products(
    run: FrameRun, design: Design, terms: Terms, valid: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sums [row, (neighbours, as source, as target)], and the signed products of `chosen` rows."""
    sums, columns = np.zeros((len(valid), 3), np.float32), np.empty((3, len(terms.residual)))
    pairs, bits, count = np.empty((64, 2), np.int32), np.empty(64), 0
    found, squared = buffers = scratch(run)
    rings, steps = design.rings, design.sources
    for frame in range(len(run.starts) - 1):
        first, last = run.starts[frame], run.starts[frame + 1]
        cells = build_cells(run.points[first:last], rings.reach, run.box)
        for i in first + cells.order:
            if not valid[i]:
                continue
            near = write_columns(run, design, cells, first, i, buffers, columns)
            rz = ry = rx = 0.0
            for k, weight in enumerate(terms.residual):
                rz, ry, rx = (
                    rz + weight * columns[0, k],
                    ry + weight * columns[1, k],
                    rx + weight * columns[2, k],
                )
            while count + 2 * near > len(bits):
                pairs, bits = np.concatenate((pairs, pairs)), np.concatenate((bits, bits))
            for n in range(near):
                j = first + found[n]
                if j == i or not valid[j]:
                    continue
                uz, uy, ux, apart = towards(run, design, i, j)
                a = terms.signal[ring_of(rings, squared[n])]
                b = terms.towards[ring_of(rings, apart)] if apart < rings.reach**2 else 0.0
                if a == 0 and b == 0:
                    continue
                z, y = a * steps[j, 0, 0] + b * uz, a * steps[j, 0, 1] + b * uy
                x = a * steps[j, 0, 2] + b * ux
                product = ((rz + z) * z + (ry + y) * y + (rx + x) * x) * terms.per_bit
                sums[i, 0] += 1
                sums[j, 1] += product
                sums[i, 2] += product
                for source, target, sign in ((j, i, 1), (i, j, -1)):
                    if chosen[source]:
                        pairs[count, 0], pairs[count, 1], bits[count] = (
                            source,
                            target,
                            sign * product,
                        )
                        count += 1
    return sums, pairs[:count], bits[:count]
