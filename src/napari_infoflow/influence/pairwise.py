"""One count table for each ordered pair of a few agents."""

from collections.abc import Iterator

import numpy as np

from ..core.errors import InputError
from ..info.tables import table_transfer
from .agents import Agents
from .rings import count_codes

MOST_IN_MATRIX = 40  # more cannot be read, and take minutes
_MOST_CELLS = 20_000_000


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
