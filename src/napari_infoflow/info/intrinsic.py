"""The intrinsic, shared and synergistic modes of information flow, and their sampling bias."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from ..core.errors import InputError
from ..work import tell_progress
from .channels import least_information
from .transfer import count_table, table_transfer

MOST_PRESENTS = 64
MOST_WORK = 1_000_000  # presents² × cells, which one iteration of the search costs

SEARCHED = 2  # surrogates whose best channel is sought too
TDMI_DISCOUNT = 1.5  # as evidence: slow series resemble each other by chance more than shifts show


class Effort(NamedTuple):
    """How hard the search for the best channel tries."""

    starts: int
    outputs: int  # for each state of the present: spare ones smooth away local minima
    tolerance: float  # bits


THOROUGH = Effort(18, 2, 1e-8)
BRISK = Effort(3, 2, 1e-6)  # for the many tables of a curve
QUICK = Effort(1, 2, 1e-5)  # for tables whose sampling error is far larger


@dataclass(frozen=True)
class Modes:
    """How a source's present tells of a target's future, in bits.

    Attributes
    ----------
    tdmi, te
        Time-delayed mutual information, and transfer entropy.
    intrinsic
        The part of both that comes from the source alone.
    """

    tdmi: float
    te: float
    intrinsic: float

    @property
    def shared(self) -> float:
        """What the target's own present tells as well."""
        return self.tdmi - self.intrinsic

    @property
    def synergistic(self) -> float:
        """What the source tells only together with the target's own present."""
        return self.te - self.intrinsic


def modes(
    source: ArrayLike,
    target: ArrayLike,
    lag: int = 1,
    history: int = 1,
    *,
    bins: int | None = None,
    circular: bool = False,
) -> Modes:
    """Split the information from `source` to `target` into its modes.

    These are plug-in values: n samples in 6 bins add about 108 / n bit, mostly to the synergistic
    mode.

    Parameters
    ----------
    source, target : (time,) or (time, trials) array
        Integers are symbols, and real numbers are binned. Samples with a NaN are left out.
    lag, history, bins, circular
        As for `transfer_entropy`.

    Returns
    -------
    Modes
        ``tdmi``, ``te``, ``intrinsic``, ``shared`` and ``synergistic``, in bits.

    References
    ----------
    James, Ayala, Zakirov and Crutchfield (2018), Modes of information flow, arXiv:1808.06723.

    Examples
    --------
    >>> coin = np.random.default_rng(0).integers(2, size=10_000)
    >>> parity = np.roll(np.cumsum(coin) % 2, 1)
    >>> round(modes(coin, parity).synergistic, 2)
    1.0
    """
    return table_modes(count_table(source, target, lag, history, bins, circular))


def intrinsic_information(table: ArrayLike) -> float:
    """The least I(source; future | Ȳ) over all channels from the target's present to Ȳ, in bits.

    Parameters
    ----------
    table : (source, target's future, target's present) array
        Counts or probabilities.

    Returns
    -------
    float

    Examples
    --------
    >>> copy = np.repeat(np.eye(2)[:, :, None], 2, axis=2)  # the future is the source
    >>> round(intrinsic_information(copy), 2)
    1.0
    """
    try:
        joint = np.asarray(table, float)
    except (TypeError, ValueError):
        raise InputError("The table must be an array of counts or probabilities.") from None
    if joint.ndim != 3:
        raise InputError(
            "The table needs the axes [source, target's future, target's present], "
            f"but has the shape {joint.shape}."
        )
    if not (np.isfinite(joint) & (joint >= 0)).all():
        raise InputError("The table holds negative, infinite or missing (NaN) values.")
    if not joint.any():
        raise InputError("The table is empty: it holds no samples.")
    return table_modes(joint / joint.max()).intrinsic


def table_modes(table: np.ndarray, effort: Effort = THOROUGH) -> Modes:
    """The plug-in modes of a table that is not empty."""
    joint = table / table.sum()
    tdmi = max(float(table_transfer(joint.sum(2, keepdims=True))), 0.0)
    te = max(float(table_transfer(joint)), 0.0)
    return Modes(tdmi, te, _intrinsic(joint, min(tdmi, te), effort))


def _intrinsic(table: np.ndarray, least: float, effort: Effort) -> float:
    """`least` is the lesser of the table's TDMI and TE, which two plain channels give."""
    if least > effort.tolerance:
        cells, signs = _cells(table / table.sum())
        starts = _starts(len(cells), effort)
        least = min(least, least_information(cells, signs, starts, effort.tolerance))
    return max(least, 0.0)


def _cells(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and signs that `least_information` takes, in an order that ignores the labels."""
    by_present = joint.transpose(2, 0, 1)
    mass = by_present.sum((1, 2))[:, None]
    parts = mass, by_present.sum(2), by_present.sum(1), by_present.reshape(len(mass), -1)
    cells = np.concatenate(parts, axis=1)
    signs = np.repeat([1.0, -1.0, -1.0, 1.0], [part.shape[1] for part in parts])
    used, order = cells.any(0), np.argsort(np.square(cells).sum(1))
    cells = np.ascontiguousarray(cells[order[mass[order, 0] > 1e-15]][:, used])
    if len(cells) > MOST_PRESENTS or len(cells) * cells.size > MOST_WORK:
        raise InputError(
            f"A table of shape {joint.shape} is too large to search: the target's present may have "
            f"{MOST_PRESENTS} states at most, and fewer with many bins. "
            "Use fewer bins or a shorter history."
        )
    return cells, signs[used]


@lru_cache(maxsize=16)
def _starts(n: int, effort: Effort) -> np.ndarray:
    """Logits of random channels, of which the first hardly blurs."""
    starts = np.random.default_rng(0).normal(0, 3, (effort.starts, effort.outputs * n, n))
    starts[0] = starts[0] / 6 + 4 * np.eye(effort.outputs * n, n)
    return starts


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
        for n, table in enumerate(versions[: 1 + SEARCHED]):
            shared[case, n] = tdmi[case, n] - _intrinsic(
                table, min(tdmi[case, n], te[case, n]), effort
            )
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
