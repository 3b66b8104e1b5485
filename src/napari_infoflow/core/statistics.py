"""Two textbook figures, which would cost half a second at each start if taken from scipy.stats."""

import numpy as np
from scipy import special


def q_values(p_values: np.ndarray) -> np.ndarray:
    """The false-discovery rate at which each test passes, after Benjamini and Hochberg."""
    falling, q = np.argsort(p_values)[::-1], np.empty(len(p_values))
    q[falling] = np.minimum.accumulate(p_values[falling] * len(q) / np.arange(len(q), 0, -1))
    return q


def errors_in_interval(freedom: float, alpha: float = 0.05) -> float:
    """The half-width of a 95% interval in standard errors, by Student's t."""
    return float(-special.stdtrit(freedom, alpha / 2))
