"""The intrinsic, shared and synergistic modes of information flow."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError
from .channels import least_information
from .tables import table_transfer
from .transfer import count_table

MOST_PRESENTS = 64
MOST_WORK = 1_000_000  # presents² × cells, which one step of the search costs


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
    """Split the flow from `source` to `target` into its modes.

    The arguments are those of `transfer_entropy`. These are plug-in values: n samples in 6 bins
    add about 108 / n bit, mostly to the synergistic mode.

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
    least = min(tdmi, te)
    if least > effort.tolerance:
        cells, signs = _cells(joint)
        starts = _starts(len(cells), effort)
        least = min(least, least_information(cells, signs, starts, effort.tolerance))
    return Modes(tdmi, te, max(least, 0.0))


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
