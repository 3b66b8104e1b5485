"""Transfer entropy split into unique, redundant and synergistic parts."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..settings.modes import DecompositionSettings, SearchOptions
from ..settings.options import with_options
from .estimators import (
    FEWEST_SAMPLES,
    PLENTY,
    SOURCE,
    Discrete,
    Estimator,
    Gaussian,
    choose_order,
    complete_times,
)
from .search import LOWER, PARTNER_ALPHA, RAISE, Addition, Search
from .symbols import FEW_VALUES, as_symbols, whole_number

FEW_CANDIDATES = 6  # every group of so few is quickly tried
MOST_CANDIDATES = {"auto": 200, "greedy": 200, "exhaustive": 14}


@dataclass(frozen=True, eq=False)
class Decomposition:
    """One pair's transfer entropy, in bits, under the conditions that matter most.

    Attributes
    ----------
    pairwise, full
        Given no other series, and given all of them (NaN if there are too few samples for that).
    minimum, maximum
        Given `redundant_set`, and given `synergistic_set`.
    redundant_path, synergistic_path
        The series that each search added, with their surrogates. A refused last one ended it.
    significant
        Whether even the `maximum` is above chance. If not, the parts mean nothing.
    left_out
        The series that could not be candidates, with the reasons.
    """

    pairwise: float
    full: float
    minimum: float
    maximum: float
    redundant_path: tuple[Addition, ...]
    synergistic_path: tuple[Addition, ...]
    significant: bool
    order: int
    samples: int
    left_out: dict[Hashable, str]
    settings: DecompositionSettings
    seed: int

    @property
    def unique(self) -> float:
        return self.minimum

    @property
    def redundant(self) -> float:
        return self.pairwise - self.minimum

    @property
    def synergistic(self) -> float:
        return self.maximum - self.pairwise

    @property
    def redundant_set(self) -> tuple[Any, ...]:
        return tuple(each.added for each in self.redundant_path if each.accepted)

    @property
    def synergistic_set(self) -> tuple[Any, ...]:
        return tuple(each.added for each in self.synergistic_path if each.accepted)

    @property
    def many_body_share(self) -> float:
        """The share of the `maximum` that involves other series."""
        return 1 - self.minimum / self.maximum if self.maximum > 0 else 0.0


@with_options(DecompositionSettings)
def decompose_te(
    frame: pd.DataFrame,
    source: Hashable,
    target: Hashable,
    order: int | None = None,
    *,
    lag: int = 1,
    angles: Collection[Hashable] = (),
    bins: int = 3,
    seed: int = 0,
    **options: Unpack[SearchOptions],
) -> Decomposition:
    """Split the transfer entropy between two columns by what the other columns do to it.

    Parameters
    ----------
    frame : DataFrame
        One row for each time point, with NaN where a value is missing.
    source, target
        Column names. Every other column is a candidate partner.
    order : int, optional
        How many past steps of each series are used. By default it is chosen by BIC.
    lag : int
        How many steps before the predicted value that past ends.
    angles
        The columns that hold angles, in radians.
    bins : int
        For the discrete estimator, and columns of more than 16 distinct values.
    seed : int
        Fixes the surrogates.
    **options

    Returns
    -------
    Decomposition
        ``unique``, ``redundant`` and ``synergistic`` in bits, with the partners in
        ``redundant_set`` and ``synergistic_set``.

    Examples
    --------
    >>> a, noise, more = np.random.default_rng(0).normal(size=(3, 2000))
    >>> b = np.roll(a, 1) + noise
    >>> chain = pd.DataFrame({"a": a, "b": b, "c": np.roll(b, 1) + more})
    >>> decompose_te(chain, "a", "c").redundant_set
    ('b',)
    """
    settings = DecompositionSettings(order=order, **options)
    frame = pd.DataFrame(frame)
    if frame.columns.has_duplicates:
        raise InputError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
    for name in (source, target, *angles):
        if name not in frame:
            raise InputError(f"There is no column '{name}'. The columns are {list(frame)}.")
        if frame[name].dtype.kind not in "biuf":
            raise InputError(f"The column '{name}' does not hold numbers.")
    discrete = bins if settings.estimator == "discrete" else None
    series = {
        name: _as_series(column.to_numpy(float, na_value=np.nan), name in angles, discrete)
        for name, column in frame.items()
        if column.dtype.kind in "biuf"
    }
    result = decompose_series(series, source, target, settings, lag=lag, seed=seed)
    text = {name: "does not hold numbers" for name in frame if name not in series}
    return replace(result, left_out=result.left_out | text)


def _as_series(values: np.ndarray, angle: bool, bins: int | None) -> np.ndarray:
    values = np.where(np.isfinite(values), values, np.nan)
    if bins is not None and len(values):
        few = not angle and len(np.unique(values)) <= FEW_VALUES
        symbols = as_symbols(values, None if few else bins, angle).T
        return np.where(symbols < 0, np.nan, symbols)
    return np.stack([np.cos(values), np.sin(values)] if angle else [values], axis=1)


def decompose_series(
    series: Mapping[Hashable, np.ndarray],
    source: Hashable,
    target: Hashable,
    settings: DecompositionSettings,
    *,
    lag: int,
    seed: int,
) -> Decomposition:
    """`decompose_te` for (time, components) arrays: one column of symbols each, if discrete."""
    lag, seed = whole_number("lag", lag), whole_number("seed", seed, 0)
    if len(series) - 2 > (most := MOST_CANDIDATES[settings.search]):
        raise InputError(
            f"The {settings.search} search takes at most {most} candidates, not {len(series) - 2}."
        )
    _check_pair(series, source, target, lag, settings.order or 1)
    names, left_out = _usable(series, source, target, lag, settings.order or 2)
    used = [series[name] for name in names]
    kind: type[Estimator] = Gaussian if settings.estimator == "gaussian" else Discrete
    order = settings.order or choose_order(kind, used, lag)
    estimator, others = kind(used, lag, order), range(SOURCE + 1, len(names))
    if not estimator.fits(()):
        raise InputError(
            f"Too few samples ({len(estimator.times)}) for the {settings.estimator} estimator at "
            f"order {order}. Use a longer recording, a lower order or fewer bins."
        )
    left_out |= {names[k]: "needs more samples" for k in others if not estimator.fits([k])}
    few = len(others) <= FEW_CANDIDATES
    exhaustive = settings.search == "exhaustive" or (settings.search == "auto" and few)
    searches = (Search(estimator, frozenset(others), way, seed) for way in (LOWER, RAISE))
    paths = [search.exhaustive() if exhaustive else search.greedy() for search in searches]
    pairwise = estimator.transfer(())
    least, greatest = (estimator.transfer([s.added for s in path if s.accepted]) for path in paths)
    lowering, raising = (tuple(replace(s, added=names[s.added]) for s in path) for path in paths)
    return Decomposition(
        pairwise=max(pairwise.bits, 0.0),
        full=max(estimator.transfer(others).bits, 0.0) if estimator.fits(others) else np.nan,
        minimum=max(min(least.bits, pairwise.bits), 0.0),
        maximum=max(greatest.bits, pairwise.bits, 0.0),
        redundant_path=lowering,
        synergistic_path=raising,
        significant=greatest.p_value <= PARTNER_ALPHA,
        order=order,
        samples=len(estimator.times),
        left_out=left_out,
        settings=settings,
        seed=seed,
    )


def _is_constant(values: np.ndarray) -> bool:
    known = values[np.isfinite(values).all(1)]
    return bool((known == known[:1]).all())


def _check_pair(
    series: Mapping[Hashable, np.ndarray], source: Hashable, target: Hashable, lag: int, order: int
) -> None:
    if source == target:
        raise InputError(f"The source and the target are the same: '{source}'.")
    samples = len(complete_times([series[target], series[source]], lag, order))
    if samples < FEWEST_SAMPLES:
        gaps = not all(np.isfinite(series[name]).all() for name in (source, target))
        raise InputError(
            f"Too few samples: '{source}' and '{target}' give {samples}"
            f"{' once missing values are left out' * gaps}, and {FEWEST_SAMPLES} are needed."
        )
    for name in (source, target):
        if _is_constant(series[name]):
            raise InputError(f"'{name}' is constant, so it can neither send nor take information.")


def _usable(
    series: Mapping[Hashable, np.ndarray], source: Hashable, target: Hashable, lag: int, order: int
) -> tuple[list[Hashable], dict[Hashable, str]]:
    """The target, the source and the candidates that leave enough samples; and why not the rest."""

    def samples(names: list[Hashable], order: int) -> int:
        return len(complete_times([series[name] for name in names], lag, order))

    kept, left_out = [target, source], {}
    alone, needed = samples(kept, 1), max(min(samples(kept, order) / 2, PLENTY), FEWEST_SAMPLES)
    overlap = {name: samples([*kept, name], 1) for name in series if name not in kept}
    for name in sorted(overlap, key=lambda name: -overlap[name]):
        if overlap[name] < min(alone / 2, 5 * PLENTY) or samples([*kept, name], order) < needed:
            left_out[name] = "has too many missing values"
        elif _is_constant(series[name]):
            left_out[name] = "is constant"
        else:
            kept.append(name)
    return kept, left_out
