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
    TestedTransfer,
    choose_order,
    complete_times,
)
from .search import LOWER, RAISE, TRANSFER_ALPHA, Addition, Search
from .symbols import FEW_VALUES, as_symbols, whole_number

FEW_CANDIDATES = 6  # every group of so few is quickly tried
MOST_CANDIDATES = {"auto": 200, "greedy": 200, "exhaustive": 14}
CONSTANT = "is constant"
DIRECT_SHARE = 0.9  # of the pairwise TE, which a direct transfer keeps whatever is allowed for
DIRECT_BITS = 75  # summed over the samples; with fewer, a partner that takes the rest goes unseen


@dataclass(frozen=True, eq=False)
class Decomposition:
    """One pair's transfer entropy, in bits, under the conditions that matter most.

    ``str()`` gives it as a sentence.

    Attributes
    ----------
    pairwise, full
        Given no other series, and given all of them (NaN if there are too few samples for that).
    minimum, maximum
        Given `redundant_set`, and given `synergistic_set`.
    least
        The least that any tried set left. A partner that fails its test has not been shown to be
        idle, so `unique` is an upper bound, and this is the lower end of its range.
    direct
        Whether the search had the power to rule out all the other series, and did.
    redundant_path, synergistic_path
        The series that each search added, with their surrogates. A refused last one ended it.
    significant
        Whether even the `maximum` is above chance. If not, the parts mean nothing.
    left_out
        The series that could not be candidates, with the reasons.
    """

    source: Hashable
    target: Hashable
    pairwise: float
    full: float
    minimum: float
    maximum: float
    least: float
    direct: bool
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

    def __str__(self) -> str:
        return self._sentence("series")

    def _sentence(self, noun: str) -> str:
        pair = f"{noun.capitalize()} {self.source} to {noun} {self.target}"
        if not self.significant:
            return f"{pair}: nothing above chance in {self.samples} steps."
        low, high = (f"{bits / self.maximum:.0%}" for bits in (self.least, self.unique))
        unique, verdict = high, ""
        if self.direct:
            verdict = f" Direct: no other {noun} that was searched accounts for it."
        elif high != "0%":
            unique = f"at most {high}" if low == high else f"{low} to {high}"
            if low != high or not self.redundant_set:
                verdict = f" The search cannot rule out every other {noun}."
        parts = [f"{unique} unique"]
        for bits, wording, partners in (
            (self.redundant, "redundant, through", self.redundant_set),
            (self.synergistic, "only together with", self.synergistic_set),
        ):
            if partners:
                names = " and ".join(f"{noun} {partner}" for partner in partners)
                parts.append(f"{bits / self.maximum:.0%} {wording} {names}")
        return f"{pair}: of {self.maximum:.3f} bit, {'; '.join(parts)}.{verdict}"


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
        ``redundant_set`` and ``synergistic_set``. ``unique`` is an upper bound, whose range goes
        down to ``least``; ``direct`` says whether the other columns were ruled out.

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
    searches = [Search(estimator, frozenset(others), way, seed) for way in (LOWER, RAISE)]
    paths = [search.exhaustive() if exhaustive else search.greedy() for search in searches]
    pairwise = estimator.transfer(())
    lowest, greatest = (estimator.transfer([s.added for s in path if s.accepted]) for path in paths)
    lowering, raising = (tuple(replace(s, added=names[s.added]) for s in path) for path in paths)
    full = [estimator.transfer(others)] if estimator.fits(others) else []
    tried = [pairwise, *full, *searches[0].tried(paths[0])]
    all_tried = bool(others and full) and all(why == CONSTANT for why in left_out.values())
    alone = all_tried and not any(step.accepted for step in lowering)
    apart = len(estimator.times) / lag  # samples within one lag predict much the same change
    return Decomposition(
        source=source,
        target=target,
        pairwise=max(pairwise.bits, 0.0),
        full=max(full[0].bits, 0.0) if full else np.nan,
        minimum=max(min(lowest.bits, pairwise.bits), 0.0),
        maximum=max(greatest.bits, pairwise.bits, 0.0),
        least=max(min(each.bits for each in tried), 0.0),
        direct=alone and _outlasts(tried, pairwise.bits, apart) and not _rivalled(estimator),
        redundant_path=lowering,
        synergistic_path=raising,
        significant=greatest.p_value <= TRANSFER_ALPHA,
        order=order,
        samples=len(estimator.times),
        left_out=left_out,
        settings=settings,
        seed=seed,
    )


def _outlasts(tried: list[TestedTransfer], pairwise: float, samples: float) -> bool:
    """Whether the TE stays whatever is given, in enough `samples` for a partner to have shown."""
    enough = max(DIRECT_SHARE * pairwise, DIRECT_BITS / samples)
    return all(each.bits >= enough and each.p_value <= TRANSFER_ALPHA for each in tried)


def _rivalled(estimator: Estimator) -> bool:
    """Whether another series looks like a second view of whatever the source shows.

    It need not lower the TE, since its redundancy and its synergy can cancel.
    """
    others = range(SOURCE + 1, len(estimator.series))
    return any(estimator.rival_p_value(k) <= TRANSFER_ALPHA / len(others) for k in others)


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
            left_out[name] = CONSTANT
        else:
            kept.append(name)
    return kept, left_out
