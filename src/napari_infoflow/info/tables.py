"""Information in count tables with the last three axes [source, target's future, its present]."""

import numpy as np
from numpy.typing import ArrayLike


def local_transfer(counts: ArrayLike) -> np.ndarray:
    """log2 p(future | present, source) / p(future | present) in each cell; 0 where it is empty."""
    joint = np.asarray(counts, float)
    above = joint * joint.sum((-3, -2), keepdims=True)
    below = joint.sum(-2, keepdims=True) * joint.sum(-3, keepdims=True)
    return np.log2(np.divide(above, below, out=np.ones_like(joint), where=joint > 0))


def table_transfer(counts: ArrayLike) -> np.ndarray:
    """The plug-in transfer entropy of each table, in bits; NaN for a table with no samples."""
    joint = np.asarray(counts, float)
    total = joint.sum((-3, -2, -1))
    bits = (joint * local_transfer(joint)).sum((-3, -2, -1))
    return np.divide(bits, total, out=np.full_like(total, np.nan), where=total > 0)
