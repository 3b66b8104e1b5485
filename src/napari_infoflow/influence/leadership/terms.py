"""Local transfer entropy of moving cells: what one neighbour's term adds to the fitted laws.

The term is the neighbour's step and direction, each times its weight at that distance. It is
multiplied by what the other neighbours leave unexplained of the target's next step. No measurement
is ever multiplied by itself, so how cleanly a cell is tracked does not bias its score.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..agents.columns import Columns, Design, Model, column_batches
from ..agents.nearby import FrameRun, pair_kernel
from ..agents.prepared import Agents
from ..agents.regression import Grams, regress, residuals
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
        model, chosen = Model(agents, edges), agents.sample(_FITTED_SAMPLES)
        total = (grams := model.grams(chosen)).total
        residual = residuals(total, np.arange(0), None)[:, 0]
        samples = max(np.count_nonzero(chosen) * agents.rows.ndim, 1)
        variance = max(residual @ total @ residual / samples, 1e-30)
        weights = -residual[[grams.signal, grams.towards]]
        signal, towards = weights * _scored_rings(grams, weights, edges)
        if not towards.any() and time_order([agents], inner, radius, agents.reach) == Order.DELAYED:
            return None
        return cls(model, Terms(residual, signal, towards, float(1 / variance / np.log(2))))

    def flows(self) -> np.ndarray:
        """Each row's number of neighbours, and its summed products as a source and as a target."""
        flows = np.zeros((3, len(self.model.agents.rows)), np.float32)
        for _, rows, (sums, _, _) in self._pass(np.zeros(flows.shape[1], bool)):
            flows[:, rows] = sums
        return flows

    def links(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`chosen` rows, a neighbour's row for each, and the flow to it less the flow back."""
        parts = [(ends + rows.start, bits) for _, rows, (_, ends, bits) in self._pass(chosen)]
        (sources, targets), bits = (np.hstack(each) for each in zip(*parts, strict=True))
        return sources, targets, bits

    def _pass(self, chosen: np.ndarray) -> Iterator[tuple[int, slice, Any]]:
        agents = self.model.agents
        everyone = np.ones(len(agents.rows), bool)

        def arguments(rows: slice) -> tuple:
            return self.model.design(rows, everyone), self.terms, chosen[rows]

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


def _products(
    run: FrameRun, design: Design, terms: Terms, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sums [(neighbours, as source, as target), row], and the links of the `chosen` rows."""
    size, linked = len(chosen), chosen.any()
    sums, keys, signed = np.zeros((3, size), np.float32), [np.zeros(0, int)], [np.zeros(0)]
    for batch in column_batches(run, design):
        pairs, columns = batch.pairs, batch.values
        left = (columns.reshape(-1, design.n_columns) @ terms.residual).reshape(len(columns), -1)
        bits = np.zeros(len(pairs.others))
        _write_products(batch, terms, design.chosen, design.sources[0], left, bits, sums)
        if linked:
            ends = pairs.others, pairs.owners
            for (source, target), sign in (ends, 1), (ends[::-1], -1):
                kept = np.flatnonzero(chosen[source] & (bits != 0))
                keys.append(source[kept] * np.int64(size) + target[kept])
                signed.append(sign * bits[kept])
    links, link = np.unique(np.concatenate(keys), return_inverse=True)
    return sums, np.array(np.divmod(links, size)), np.bincount(link, np.concatenate(signed))


@pair_kernel
def _write_products(
    batch: Columns,
    terms: Terms,
    valid: np.ndarray,
    steps: np.ndarray,
    left: np.ndarray,
    bits: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Multiply each pair's term by what is `left` of its target, into `bits` and the `sums`."""
    pairs, _, ring, ring_after, towards = batch
    for n in range(len(pairs.targets)):
        count = received = 0.0
        for pair in range(np.uint64(pairs.starts[n]), np.uint64(pairs.starts[n + 1])):
            j, after = np.uint64(pairs.others[pair]), ring_after[pair]
            a = terms.signal[ring[pair]]
            b = terms.towards[after] if after < len(terms.towards) else 0.0
            if valid[j] and (a or b):
                product = 0.0
                for axis in range(len(towards)):
                    term = a * steps[j, axis] + b * towards[axis, pair]
                    product += (left[n, axis] + term) * term * terms.per_bit
                bits[pair], count, received = product, count + 1, received + product
                sums[1, j] += product
        sums[0, pairs.targets[n]], sums[2, pairs.targets[n]] = count, received
