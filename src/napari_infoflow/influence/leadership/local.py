"""Local transfer entropy: each sample's share of the TE between neighbours.

It comes from the fitted laws for a crowd of moving cells, and otherwise from one pooled table.
"""

from typing import NamedTuple

import numpy as np

from ...core.rows import take
from ...info.transfer import local_transfer
from ..agents.counts import count_tables
from ..agents.nearby import FrameRun, Pairs, near_pairs, pair_kernel
from ..agents.pairs import neighbour_pairs
from ..agents.prepared import Agents
from .terms import FittedLaws

_CHANCE = 1.1  # mean squared z scores reach this among some hundreds of equals
_LEAST_SHARE = 0.05  # so that a lone leader, which hardly moves that mean, counts on both sides


class LocalTransfer(NamedTuple):
    """Lookups for the TE of a source row on a target row, forward and in reversed time."""

    bits: np.ndarray  # [forward or reversed, source code + response code]
    codes: np.ndarray  # [row, (source, response, reversed source, reversed response)]; -1 if none

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Forward less reversed TE for pairs of rows."""
        source, target = self.codes[sources], self.codes[targets]
        return self.bits[0, source[:, 0] + target[:, 1]] - self.bits[1, source[:, 2] + target[:, 3]]


def local_lookups(agents: Agents, radius: float) -> LocalTransfer:
    """Fit the pooled tables within `radius`.

    The reversed samples are the very same steps read backward, so that whatever does not depend on
    the direction of time, such as how cleanly a cell is measured, cancels.
    """
    ahead, symbols = agents.ahead, agents.source.symbols
    backward = agents.response_codes(agents.behind, agents.past(backward=True))
    codes = np.empty((len(ahead), 4), np.int16)
    codes[:, 0], codes[:, 1] = symbols, agents.responses
    codes[:, 2], codes[:, 3] = take(symbols, ahead), take(backward, ahead)
    codes[(codes[:, 0] | codes[:, 1] | codes[:, 2] | codes[:, 3]) < 0] = -1
    tables = [
        count_tables(agents, np.array([radius]), codes[:, n], codes[:, n + 1]).sum((0, 1))
        for n in (0, 2)
    ]
    for source in codes[:, 0], codes[:, 2]:
        source[source > 0] *= tables[0][0].size
    return LocalTransfer(local_transfer(np.array(tables)).reshape(2, -1), codes)


def _flows(run: FrameRun, inner: float, outer: float, local: LocalTransfer) -> np.ndarray:
    flows = np.zeros((4, len(local.codes)), np.float32)
    for pairs in near_pairs(run, local.codes[:, 0] >= 0, outer, inner, useful=False):
        _write_flows(pairs, local, flows)
    return flows


@pair_kernel
def _write_flows(pairs: Pairs, local: LocalTransfer, flows: np.ndarray) -> None:
    forward, backward = local.bits[0], local.bits[1]
    for n in range(len(pairs.targets)):
        i = pairs.targets[n]
        own = local.codes[i]
        outflow = inflow = reversed_net = 0.0
        for pair in range(np.uint64(pairs.starts[n]), np.uint64(pairs.starts[n + 1])):
            other = local.codes[np.uint64(pairs.others[pair])]
            outflow += forward[np.uint64(own[0] + other[1])]
            inflow += forward[np.uint64(other[0] + own[1])]
            reversed_net += backward[np.uint64(own[2] + other[3])]
            reversed_net -= backward[np.uint64(other[2] + own[3])]
        count = pairs.starts[n + 1] - pairs.starts[n]
        if count:
            flows[0, i], flows[1, i], flows[2, i] = np.sqrt(count), outflow / count, inflow / count
            flows[3, i] = (outflow - inflow - reversed_net) / count


class Flows(NamedTuple):
    """Each row's mean local TE with its neighbours, in bits."""

    weight: np.ndarray  # grows with the number of neighbours
    outflow: np.ndarray
    inflow: np.ndarray
    net: np.ndarray  # outflow - inflow, free of how cleanly the agent is measured
    of_laws: bool = False  # then they come from residuals, so that frames are nearly independent


def row_flows(agents: Agents, radius: float) -> Flows:
    laws = FittedLaws.within(agents, radius)
    return _law_flows(agents, laws) if laws else _table_flows(agents, radius)


def link_flows(
    agents: Agents, radius: float, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`chosen` rows, a neighbour's row for each, and the flow to it less the flow back."""
    if laws := FittedLaws.within(agents, radius):
        return laws.links(chosen)
    local = local_lookups(agents, radius)
    usable = local.codes[:, 0] >= 0
    pairs = np.concatenate(list(neighbour_pairs(agents, radius, chosen & usable)))
    sources, targets = pairs[usable[pairs[:, 1]]].T
    return sources, targets, local.between(sources, targets) - local.between(targets, sources)


def _law_flows(agents: Agents, laws: FittedLaws) -> Flows:
    """A cell leads by being heeded, or by not heeding. Each counts as far as cells differ in it."""
    number, *sums = laws.flows()
    sizes, per_neighbour = number.astype(np.int32), 1 / number.clip(1)
    excesses, shares = [], []
    for total in sums:
        usual = np.bincount(sizes, total) / np.bincount(sizes).clip(1)  # in as dense a place
        excesses.append(excess := (total - usual[sizes].astype(np.float32)) * (number > 0))
        squares = agents.rows.sum_by_agent(excess**2)
        z_squared = agents.rows.sum_by_agent(excess)[squares > 0] ** 2 / squares[squares > 0]
        shares.append(max(0, 1 - _CHANCE * len(z_squared) / (z_squared.sum() or 1)) + _LEAST_SHARE)
    heeded, heeding = (np.float32(share / max(shares)) for share in shares)
    # A Gaussian local TE is the product less half the squared term, whose mean is the product's.
    half = np.float32(sums[0].sum(dtype=float) / max(number.sum(dtype=float), 1) / 2)
    outflow, inflow = (total * per_neighbour - half for total in sums)
    net = (heeded * excesses[0] - heeding * excesses[1]) * per_neighbour
    return Flows(number, outflow, inflow, net, of_laws=True)


def _table_flows(agents: Agents, radius: float) -> Flows:
    """Rows weigh by the root of their neighbours, whose samples are far from independent."""
    local, limits = local_lookups(agents, radius), (float(agents.footprint), float(radius))
    flows = np.zeros((4, len(agents.rows)), np.float32)
    for _, rows, chunk in agents.map(
        _flows, lambda rows: (*limits, local._replace(codes=local.codes[rows])), "Ranking leaders"
    ):
        flows[:, rows] = chunk
    weight, outflow, inflow, net = flows
    return Flows(weight, outflow, inflow, net)
