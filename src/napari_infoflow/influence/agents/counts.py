"""Samples counted into tables, by distance ring or pair by pair, with surrogate baselines."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.errors import InputError
from ...info.transfer import table_transfer
from .nearby import FrameRun, Pairs, Rings, as_rings, near_pairs, pair_kernel
from .prepared import Agents

MOST_IN_MATRIX = 40  # more cannot be read, and take minutes
_SURROGATES = 20
_MOST_COUNTS = 3 * 10**7  # at once; what is computed from them takes a few times their 240 MB
_MOST_CELLS = 20_000_000


def in_parts(movies: Sequence[Agents], cutoffs: np.ndarray) -> list[np.ndarray]:
    """Runs of cutoffs whose count tables fit in memory, with those of their surrogates."""
    tables = len(cutoffs) * (sum(agents.n_blocks for agents in movies) + _SURROGATES)
    parts = 1 + tables * int(np.prod(movies[0].table_shape)) // _MOST_COUNTS
    return np.array_split(cutoffs, min(parts, len(cutoffs)))


def count_tables(
    agents: Agents,
    edges: np.ndarray,
    sources: np.ndarray | None = None,
    responses: np.ndarray | None = None,
) -> np.ndarray:
    """Count tables [block, ring, source, future, present] of pairs beyond the resolution limit.

    `sources` and `responses` replace the agents' own symbols and response codes.
    """
    sources = agents.source.symbols if sources is None else sources
    responses = agents.responses if responses is None else responses
    responses = np.where(agents.sample(among=responses >= 0), responses, -1).astype(np.int32)
    size = int(np.prod(agents.table_shape))
    codes = np.where(sources < 0, -1, sources.astype(np.int32) * (size // agents.settings.bins))
    tables = np.zeros((agents.n_blocks, len(edges), size), np.int64)
    for block, counts in count_codes(agents, edges, codes, responses, size):
        tables[block] += counts
    return tables.reshape(agents.n_blocks, len(edges), *agents.table_shape)


def count_codes(
    agents: Agents, edges: np.ndarray, sources: np.ndarray, targets: np.ndarray, size: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield blocks, each perhaps several times, with counts [ring, source code + target code]."""
    rings, inner = as_rings(edges), agents.footprint
    chunks = agents.map(
        _count,
        lambda rows: (rings, inner, sources[rows], targets[rows], size),
        "Counting neighbours",
    )
    for block, _, counts in chunks:
        yield block, counts


def _count(
    run: FrameRun, rings: Rings, inner: float, sources: np.ndarray, targets: np.ndarray, size: int
) -> np.ndarray:
    """counts[ring, source code + target code] over ordered pairs; a code of -1 is no sample."""
    counts = np.zeros((len(rings.squared_edges), size), np.int64)
    for pairs in near_pairs(run, targets >= 0, rings.reach, inner, sources >= 0):
        _add_counts(pairs, rings.of(pairs.squared), sources, targets, counts)
    return counts


@pair_kernel
def _add_counts(
    pairs: Pairs, rings: np.ndarray, sources: np.ndarray, targets: np.ndarray, counts: np.ndarray
) -> None:
    for n in range(len(pairs.targets)):
        target = targets[pairs.targets[n]]
        for pair in range(np.uint64(pairs.starts[n]), np.uint64(pairs.starts[n + 1])):
            source = sources[np.uint64(pairs.others[pair])]
            counts[rings[pair], np.uint64(max(source, 0) + target)] += source >= 0


def transfer_with_baseline(agents: Agents, tables: np.ndarray) -> tuple[np.ndarray, ...]:
    """Plug-in TE of `tables` [block, ...], and the mean and spread of its surrogates."""
    surrogates = table_transfer(surrogate_tables(agents, tables))
    return table_transfer(tables.sum(0)), surrogates.mean(0), surrogates.std(0, ddof=1)


def surrogate_tables(agents: Agents, tables: np.ndarray, count: int = _SURROGATES) -> np.ndarray:
    """Tables [surrogate, ..., source, future, present] from `tables` [block, ...].

    A surrogate turns the source's symbols round by another shift in each block. That changes only
    their names, so it keeps every sample and all correlation in time and space within a block. The
    shifts are used equally often, so any coupling cancels.
    """
    rng = np.random.default_rng(agents.settings.seed)
    surrogates = np.zeros((count, *tables.shape[1:]), tables.dtype)
    for surrogate in surrogates:
        shifts = rng.permutation(len(tables)) % agents.settings.bins
        for shift in np.unique(shifts):
            surrogate += np.roll(tables[shifts == shift].sum(0), shift, axis=-3)
    return surrogates


def pair_transfer(
    agents: Agents, cutoffs: np.ndarray, responses: np.ndarray, n_surrogates: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """TE [cutoff, source, target], NaN without samples, and its surrogates' mean and spread."""
    agent, n = agents.rows.agent, len(agents.rows.ids)
    bins, size = agents.settings.bins, int(np.prod(agents.table_shape))
    if n > (most := min(MOST_IN_MATRIX, int(np.sqrt(_MOST_CELLS / size / len(cutoffs))))):
        raise InputError(
            f"A table for each pair takes at most {most} agents here, and there are {n:,}. "
            "Pool the pairs, or group the agents into regions."
        )
    symbols = agents.source.symbols.astype(np.int32)
    targets = np.where(responses < 0, -1, agent * size + responses).astype(np.int32)

    def transfer(symbols: np.ndarray) -> np.ndarray:
        sources = np.where(symbols < 0, -1, agent * n * size + symbols * (size // bins))
        chunks = count_codes(agents, cutoffs, sources.astype(np.int32), targets, n**2 * size)
        tables = sum((counts for _, counts in chunks), start=np.int64(0))
        return table_transfer(tables.cumsum(0).reshape(len(cutoffs), n, n, *agents.table_shape))

    fractions = np.random.default_rng(agents.settings.seed).uniform(0.1, 0.9, n_surrogates)
    surrogates = [transfer(shifted) for shifted in _time_shifts(agent, symbols, fractions)]
    return transfer(symbols), np.mean(surrogates, 0), np.std(surrogates, 0, ddof=1)


def _time_shifts(
    agent: np.ndarray, symbols: np.ndarray, fractions: np.ndarray
) -> Iterator[np.ndarray]:
    """Each agent's measured symbols, moved round among themselves by a share of their number.

    One pair's table is sparse, so its bias depends on which symbols the source really uses.
    """
    series = [np.flatnonzero((agent == n) & (symbols >= 0)) for n in range(agent.max() + 1)]
    for fraction in fractions:
        shifted = symbols.copy()
        for rows in series:
            shifted[rows] = np.roll(symbols[rows], round(fraction * len(rows)))
        yield shifted
