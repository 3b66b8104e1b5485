"""Which agents lead by more than chance, when the null is that all have equal influence."""

import numpy as np
from scipy import ndimage, special, stats

FALSE_DISCOVERY_RATE = 0.05
CLUSTER_ALPHA = 0.01  # the chance of any false cluster in a map
_FEWEST_BLOCKS = 5
_CLUSTER_THRESHOLD = 0.01  # one-sided p at which a region joins a cluster
_SIGN_FLIPS = 999


def block_t(sums: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each agent's t score from (block, agent) weighted sums, and its number of blocks."""
    n_blocks, total, weight = np.count_nonzero(weights, axis=0), sums.sum(0), weights.sum(0)
    residuals = sums - weights * (total / np.where(weight > 0, weight, 1))
    squares = np.einsum("ba,ba->a", residuals, residuals)
    # Where blocks resemble the next, over all agents together, each is worth less.
    persistence = max(0, np.einsum("ba,ba->", residuals[1:], residuals[:-1]) / (squares.sum() or 1))
    variance = squares * (1 + 2 * persistence) * n_blocks / np.maximum(n_blocks - 1, 1)
    testable = (n_blocks >= _FEWEST_BLOCKS) & (variance > 0)
    return np.where(testable, total / np.sqrt(np.where(testable, variance, 1)), 0.0), n_blocks


def agent_q(t: np.ndarray, n_blocks: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg q-values of one-sided t tests; 1 for agents that are too brief to test."""
    q, tested = np.ones(len(t)), n_blocks >= _FEWEST_BLOCKS
    if tested.any():
        q[tested] = stats.false_discovery_control(special.stdtr(n_blocks[tested] - 1, -t[tested]))
    return q


def cluster_q(sums: np.ndarray, shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Each region's cluster's p-value, against the largest clusters of sign-flipped blocks."""
    n_blocks = len(sums)
    if n_blocks < _FEWEST_BLOCKS:
        return np.ones(sums.shape[1])
    # A t threshold, as one on the sum over the root of the squares, which no sign flip changes.
    t = -special.stdtrit(n_blocks - 1, _CLUSTER_THRESHOLD)
    threshold = t * np.sqrt(n_blocks / (n_blocks - 1 + t**2))
    scaled = sums / (np.sqrt((sums**2).sum(0)) + np.float32(1e-30))

    def masses(signs: np.ndarray) -> np.ndarray:
        score = signs @ scaled
        clusters = ndimage.label((score > threshold).reshape(shape))[0].ravel()
        return np.where(clusters > 0, np.bincount(clusters, score)[clusters], 0)

    flips = np.random.default_rng(seed).choice([-1, 1], (_SIGN_FLIPS, n_blocks)).astype(np.float32)
    largest = np.sort([masses(signs).max() for signs in flips])
    exceeded = _SIGN_FLIPS - np.searchsorted(largest, masses(np.ones(n_blocks, np.float32)))
    return (exceeded + 1) / (_SIGN_FLIPS + 1)


def split_half(sums: np.ndarray, weights: np.ndarray) -> float:
    """The correlation between the agents' scores in the two halves of the movie."""
    halves = slice(len(sums) // 2), slice(len(sums) // 2, None)
    totals, counts = (np.array([part[h].sum(0) for h in halves]) for part in (sums, weights))
    both = (counts > 0).all(0)
    scores = totals[:, both] / np.sqrt(counts[:, both])
    if both.sum() < 5 or not np.ptp(scores, axis=1).all():
        return np.nan
    return float(np.corrcoef(scores)[0, 1])
