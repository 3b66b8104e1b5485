"""Modes of count tables [..., source, future, present], with the sampling bias taken out."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from ..work import tell_progress
from .intrinsic import Effort, table_modes
from .tables import table_transfer

SEARCHED = 2  # surrogates whose best channel is sought too
TDMI_DISCOUNT = 1.5  # as evidence: slow series resemble each other by chance more than shifts show


class Unbiased(NamedTuple):
    """Estimates for each case, in bits, which chance can still push out of their bounds."""

    tdmi: np.ndarray
    te: np.ndarray
    shared: np.ndarray
    tdmi_noise: np.ndarray  # the spread by chance
    noise: np.ndarray  # the same for TE
    samples: np.ndarray
    evidence: np.ndarray  # [case, version] how far each version stands out from the others

    @property
    def modes(self) -> dict[str, np.ndarray]:
        """The nearest values that add up and are not negative."""
        tdmi, te = np.maximum(self.tdmi, 0), np.maximum(self.te, 0)
        intrinsic = np.clip(tdmi - np.maximum(self.shared, 0), 0, te)
        parts = {"intrinsic": intrinsic, "shared": tdmi - intrinsic, "synergistic": te - intrinsic}
        return parts | {"tdmi": tdmi, "te": te, "noise": self.noise, "samples": self.samples}

    @property
    def p_values(self) -> np.ndarray:
        """Of there being no flow: each case's rank among the surrogates of all cases."""
        chance = np.sort(self.evidence[:, 1:], axis=None)
        return 1 - np.searchsorted(chance, self.evidence[:, 0]) / (1 + len(chance))


def unbiased(tables: np.ndarray, effort: Effort, floor: np.ndarray | float = 0.0) -> Unbiased:
    """Correct `tables` [case, version, ...], where version 0 is real and the rest are surrogates.

    No table may be empty. Where one response is counted with several sources, `floor` is the
    entropy among those, in nats.
    """
    unconditioned = tables.sum(-1, keepdims=True)
    tdmi, te = table_transfer(unconditioned), table_transfer(tables)
    shared = np.empty((len(tables), 1 + SEARCHED))
    for case, versions in enumerate(tables):
        tell_progress("Modes", case, len(tables))
        shared[case] = [table_modes(table, effort).shared for table in versions[: 1 + SEARCHED]]
    return Unbiased(
        _less_bias(tdmi, unconditioned, floor),
        _less_bias(te, tables, floor),
        shared[:, 0] - shared[:, 1:].mean(1),
        tdmi[:, 1:].std(1, ddof=1),
        te[:, 1:].std(1, ddof=1),
        tables[:, 0].sum((-3, -2, -1)),
        np.maximum(_standard_scores(tdmi) / TDMI_DISCOUNT, _standard_scores(te)),
    )


def _standard_scores(values: np.ndarray) -> np.ndarray:
    scores = (values - values.mean(1, keepdims=True)) / (values.std(1, keepdims=True) + 1e-9)
    return scores.round(4)  # so that rounding errors break no ties


def _less_bias(bits: np.ndarray, tables: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    """Subtract the surrogates' mean, scaled down to the part of the source that is left to vary.

    What the target explains of the source cannot add to the bias, and a surrogate explains less.
    """
    joint, target = entr(tables).sum((-3, -2, -1)), entr(tables.sum(-3)).sum((-2, -1))
    source_entropy = (joint - target) / tables.sum((-3, -2, -1))
    left = np.maximum(source_entropy - np.reshape(floor, (-1, 1)), 1e-9)
    return bits[:, 0] - bits[:, 1:].mean(1) * left[:, 0] / left[:, 1:].mean(1)
