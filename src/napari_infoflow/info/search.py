"""The search for the conditioning sets that lower, or raise, a transfer entropy the most.

A partner must beat its surrogates, which keep its values and rhythm but lose its timing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice
from math import ceil
from typing import Any

import numpy as np

from ..work import tell_progress
from .estimators import Estimator, TestedTransfer

PARTNER_ALPHA = 0.05  # of a false partner, over all the candidates
TRANSFER_ALPHA = 0.01  # of taking chance for a transfer
LOOK_AHEAD = 6  # untested additions, since partners that fail one by one may count together
BATCH = 100  # surrogates drawn before the answer is looked at
OVERWHELMING = 3  # times the surrogates' furthest stray, past which more of them change nothing
TIE = 1e-9  # bits; a smaller difference is rounding
LOWER, RAISE = -1, 1

Group = frozenset[int]

ITERATIONS = 12
MOST_FITS, FEWEST_FITS = 25, 2
FITTED_POINTS = 200_000


@dataclass(frozen=True, eq=False)
class Addition:
    """One series added to the conditioning set."""

    added: Any
    te: float  # given it and those before it
    surrogates: np.ndarray = field(repr=False)  # the same, with surrogates in its place
    accepted: bool


class Search:
    """Searches among the `candidates` of one estimator, in the direction LOWER or RAISE."""

    def __init__(self, estimator: Estimator, candidates: Group, direction: int, seed: int) -> None:
        self.estimator, self.candidates = estimator, candidates
        self.direction, self.seed = direction, seed
        self._estimates: dict[Group, TestedTransfer] = {}
        self._tests: dict[tuple[Group, int], tuple[np.ndarray, bool]] = {}

    def greedy(self) -> list[Addition]:
        """Add the best candidate for as long as it beats its surrogates."""
        path: list[Addition] = []
        chosen: Group = frozenset()
        while (best := self._best(chosen, self.candidates)) is not None:
            path.append(self._addition(chosen, best, self._earns_place(chosen, best)))
            if not path[-1].accepted:
                break
            chosen |= {best}
        return path

    def exhaustive(self) -> list[Addition]:
        """Take the best of all subsets, less the members that are there by chance."""
        members = sorted(self.candidates)
        subsets = [c for size in range(len(members) + 1) for c in combinations(members, size)]
        scores = {}
        for done, subset in enumerate(subsets):
            tell_progress("Trying groups of partners", done, len(subsets))
            if self.estimator.fits(subset):
                scores[frozenset(subset)] = self._score(frozenset(subset))
        kept = max(scores, key=scores.__getitem__)
        while kept:
            weakest = max(sorted(kept, reverse=True), key=lambda k: self._score(kept - {k}))
            if self._earns_place(kept - {weakest}, weakest):
                break
            kept -= {weakest}
        path: list[Addition] = []
        chosen: Group = frozenset()
        while (best := self._best(chosen, kept - chosen or self.candidates)) is not None:
            path.append(self._addition(chosen, best, best in kept))
            if best not in kept:
                break
            chosen |= {best}
        return path

    def tried(self, path: list[Addition]) -> list[TestedTransfer]:
        """The TE given each set that was tried, once the `path` is followed on without tests."""
        chosen = frozenset(step.added for step in path)
        for _ in range(LOOK_AHEAD):
            if (best := self._best(chosen, self.candidates)) is None:
                break
            chosen |= {best}
        return list(self._estimates.values())

    def _estimate(self, given: Group) -> TestedTransfer:
        if given not in self._estimates:
            self._estimates[given] = self.estimator.transfer(sorted(given))
        return self._estimates[given]

    def _score(self, given: Group) -> int:
        return round(self.direction * self._estimate(given).bits / TIE)

    def _best(self, chosen: Group, among: Group) -> int | None:
        possible = [k for k in sorted(among - chosen) if self.estimator.fits([*chosen, k])]
        return max(possible, key=lambda k: self._score(chosen | {k}), default=None)

    def _addition(self, chosen: Group, added: int, accepted: bool) -> Addition:
        bits = self._estimate(chosen | {added}).bits
        return Addition(added, bits, self._test(chosen, added)[0], accepted)

    def _earns_place(self, chosen: Group, added: int) -> bool:
        # A transfer that is within chance leaves nothing to explain away, and is no synergy.
        larger = chosen if self.direction == LOWER else chosen | {added}
        if self._estimate(larger).p_value > TRANSFER_ALPHA:
            return False
        return self._score(chosen | {added}) > self._score(chosen) and self._test(chosen, added)[1]

    def _test(self, chosen: Group, added: int) -> tuple[np.ndarray, bool]:
        if (chosen, added) not in self._tests:
            self._tests[chosen, added] = self._against_surrogates(chosen, added)
        return self._tests[chosen, added]

    def _against_surrogates(self, chosen: Group, added: int) -> tuple[np.ndarray, bool]:
        """Draw until the answer is plain, at a level that allows for the number of candidates."""
        rng = np.random.default_rng([self.seed, added, *sorted(chosen)])
        surrogates = surrogate_stream(self.estimator.series[added], rng)
        stream = self.estimator.transfers(sorted(chosen), surrogates)
        observed = self._estimate(chosen | {added}).bits
        level = PARTNER_ALPHA / (len(self.candidates) - len(chosen))
        needed = BATCH * ceil(2 / level / BATCH)  # so that at least one may do as well
        drawn = np.empty(0)
        while len(drawn) < needed:
            tell_progress("Testing a partner", len(drawn), needed)
            drawn = np.append(drawn, list(islice(stream, BATCH)))
            as_good = np.count_nonzero(self.direction * (drawn - observed) > -TIE)
            if (as_good + 1) / (needed + 1) > level:
                return drawn, False
            centre = np.median(drawn)
            if self.direction * (observed - centre) > OVERWHELMING * np.abs(drawn - centre).max():
                break
        return drawn, True


def surrogate_stream(series: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless surrogates of a (time, components) series, with its gaps in their places.

    Rotating a surrogate in time changes neither its values nor its spectrum, so a few fits
    supply thousands.
    """
    known = np.flatnonzero(np.isfinite(series).all(1))
    count = int(np.clip(FITTED_POINTS // len(known), FEWEST_FITS, MOST_FITS))
    fits = np.stack([iaaft(component, count, rng) for component in series[known].T], axis=-1)
    while True:
        for fit in fits:
            surrogate = series.copy()
            surrogate[known] = np.roll(fit, rng.integers(len(known)), axis=0)
            yield surrogate


def iaaft(series: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, time) iterative amplitude-adjusted Fourier surrogates of a (time,) series.

    Each has exactly the series' values, and nearly its spectrum.
    """
    ranked, amplitudes = np.sort(series), np.abs(np.fft.rfft(series))
    surrogates = rng.permuted(np.tile(series, (count, 1)), axis=1)
    for _ in range(ITERATIONS):
        spectra = np.fft.rfft(surrogates)
        spectra *= amplitudes / np.maximum(np.abs(spectra), 1e-150)
        filtered = np.fft.irfft(spectra, len(series))
        np.put_along_axis(surrogates, filtered.argsort(1), ranked, 1)
    return surrogates
