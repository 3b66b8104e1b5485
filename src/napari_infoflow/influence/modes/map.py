"""A map of the intrinsic, shared and synergistic influence that each agent receives."""

from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import entr

from ...core.kernels import kernel
from ...info.intrinsic import QUICK, Effort, Unbiased, unbiased
from ...settings.influence import AgentOptions, with_agent_options
from ...work import map_chunks
from ..agents.choosing import as_agents
from ..agents.nearby import FrameRun, near_pairs
from ..agents.prepared import Agents
from ..parts import as_map, flows_overall, steadied, too_few_samples
from ..radius.estimate import Radius, neighbourhood

SURROGATES = 199  # for up to 50 agents; more of them pool their surrogates, and need fewer each
FEWEST_STEPS = 12  # a shorter series has too few shifts to make surrogates of
CELLS_PER_CHUNK = 1_000_000
COLUMNS = ["intrinsic", "shared", "synergistic", "tdmi", "te"]


@with_agent_options
def mode_map(
    data: Any, radius: float | Radius | None = None, **options: Unpack[AgentOptions]
) -> pd.DataFrame:
    """Split what each agent receives from a typical neighbour into its modes.

    Sampling bias is removed with surrogates that shift each agent in time against its neighbours.
    Each value is drawn towards the map's mean as far as chance explains its difference.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    radius : float or Radius, optional
        How far neighbours may be. By default the interaction radius; for labels, any distance.
    **options

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``, and in bits ``intrinsic``, ``shared``, ``synergistic``, ``tdmi``,
        ``te`` and ``noise`` (the spread of TE by chance). ``q`` is the false-discovery rate at
        which what it receives is ``significant``. Agents seen too briefly get NaN, and if nothing
        is significant, all are 0. ``attrs["sentence"]`` says so in words.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> pair = nif.simulate(2, 2000, box=4, radius=3, leaders=1, links="one way", speed=0.3)
    >>> int(nif.mode_map(pair, 3)["intrinsic"].idxmax())
    1
    """
    agents = as_agents(data, **options)
    reach = neighbourhood(agents, radius)[0]
    measured, found = _incoming(agents, _neighbour_symbols(agents, reach))
    # Cells that happen to go the same way stay neighbours, which alone gives a little TDMI.
    overall = flows_overall(agents, found.tdmi - found.tdmi_noise, found.tdmi_noise)
    overall |= flows_overall(agents, found.te, found.noise)
    te, shared = steadied(np.stack([found.te, found.shared]), found.noise)
    (tdmi,) = steadied(found.tdmi[None], found.tdmi_noise)
    modes = found._replace(tdmi=tdmi, te=te, shared=shared).modes
    amounts = {name: modes[name] for name in COLUMNS}
    table = as_map(agents, measured, amounts, found.noise, found.p_values, overall)
    table.attrs["radius"] = reach
    return table


def _incoming(agents: Agents, counts: np.ndarray) -> tuple[np.ndarray, Unbiased]:
    """The agents that have enough samples, and the influence on each."""
    agent = agents.rows.agent
    used = np.flatnonzero((agents.responses >= 0) & counts.any(1))
    lengths = np.bincount(agent[used], minlength=len(agents.rows.ids))
    enough = lengths >= fewest_samples(agents)
    if not len(measured := np.flatnonzero(enough)):
        raise too_few_samples(agents)
    used = used[enough[agent[used]]]
    used, starts = used[np.argsort(agent[used], kind="stable")], np.r_[0, lengths[enough].cumsum()]
    surrogates = SURROGATES if len(measured) <= 50 else SURROGATES // 5
    size = max(1, CELLS_PER_CHUNK // ((1 + surrogates) * int(np.prod(agents.table_shape))))

    def chunks() -> Iterator[tuple[Any, ...]]:
        for first in range(0, len(measured), size):
            bounds = starts[first : first + size + 1]
            rows = used[bounds[0] : bounds[-1]]
            how = agents.table_shape, shortest_shift(agents), [agents.settings.seed, first]
            yield counts[rows], agents.responses[rows], bounds - bounds[0], *how, QUICK, surrogates

    total = -(-len(measured) // size)
    parts = map_chunks(shifted_modes, chunks(), total=total, label="Modes", workers=agents.workers)
    return measured, Unbiased(*map(np.concatenate, zip(*parts, strict=True)))


def fewest_samples(agents: Agents) -> int:
    return max(FEWEST_STEPS, 4 * shortest_shift(agents))


def shortest_shift(agents: Agents) -> int:
    """A surrogate that is shifted by fewer samples could line up with the data again."""
    return (agents.settings.lag + agents.settings.history) * agents.settings.stride


def shifted_modes(
    counts: np.ndarray,
    responses: np.ndarray,
    starts: np.ndarray,
    shape: tuple[int, int, int],
    shortest: int,
    seed: list[int],
    effort: Effort,
    surrogates: int,
) -> Unbiased:
    """The modes of runs of samples, each a response and its `counts` of source symbols."""
    lengths = np.diff(starts)[:, None]
    margin = np.maximum(shortest, lengths // 10)
    places = (
        np.arange(surrogates) + np.random.default_rng(seed).random(lengths.shape)
    ) / surrogates
    shifts = (margin + places * (lengths - 2 * margin + 1)).astype(np.int64)
    shifts = np.insert(np.roll(shifts, surrogates // 2, 1), 0, 0, axis=1)  # the furthest first
    tables = _shifted_tables(counts, responses, starts, shifts, shape[1] * shape[2])
    sources = counts.sum(1)
    spread = np.add.reduceat(entr(counts).sum(1) - entr(sources), starts[:-1])
    floor = spread / np.add.reduceat(sources, starts[:-1])
    return unbiased(tables.swapaxes(2, 3).reshape(*shifts.shape, *shape), effort, floor)


@kernel
def _shifted_tables(
    counts: np.ndarray, responses: np.ndarray, starts: np.ndarray, shifts: np.ndarray, size: int
) -> np.ndarray:
    """tables[run, shift, response, source], with the responses rotated within their run."""
    bins = counts.shape[1]
    tables = np.zeros((len(shifts), shifts.shape[1], size, bins), np.int64)
    for run in range(len(shifts)):
        first, last = starts[run], starts[run + 1]
        for version in range(shifts.shape[1]):
            table, other = tables[run, version], first + shifts[run, version]
            for row in range(first, last):
                response = np.uint64(responses[other])
                for symbol in range(bins):
                    table[response, symbol] += counts[np.uint64(row), symbol]
                other = other + 1 if other + 1 < last else first
    return tables


def _neighbour_symbols(agents: Agents, radius: float) -> np.ndarray:
    """(row, symbol) how many of each row's neighbours have each symbol."""
    counts = np.empty((len(agents.rows), agents.settings.bins), np.int32)
    limits, symbols = (float(agents.footprint), float(radius)), agents.source.symbols

    def arguments(rows: slice) -> tuple[Any, ...]:
        return *limits, symbols[rows], agents.responses[rows], agents.settings.bins

    for _, rows, part in agents.map(_count_symbols, arguments, "Counting neighbours"):
        counts[rows] = part
    return counts


def _count_symbols(
    run: FrameRun, inner: float, outer: float, symbols: np.ndarray, responses: np.ndarray, bins: int
) -> np.ndarray:
    counts = np.zeros((len(symbols), bins), np.int32)
    for pairs in near_pairs(run, responses >= 0, outer, inner, symbols >= 0):
        # Each target has a slot for each symbol, and one before them for the missing ones.
        size = len(pairs.targets) * (bins + 1)
        slots = np.repeat(np.arange(1, size, bins + 1), np.diff(pairs.starts))
        slots += symbols.take(pairs.others)
        counts[pairs.targets] = np.bincount(slots, minlength=size).reshape(-1, bins + 1)[:, 1:]
    return counts
