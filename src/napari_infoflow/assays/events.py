"""Onsets sorted into events, each of which spreads from one origin at one speed.

In space and time such an event is a cone. Its score is the log likelihood ratio of the onsets with
that cone against without, given how many cells of the whole field rise at each moment. So what all
cells do at once scores nothing. Lengths are in cell spacings here, and times in frames.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from ..core.kernels import kernel
from ..core.neighbours import build_cells, gather
from ..work import tell_progress

WAVE_ALPHA = 0.01  # the chance of any event among cells that pulse on their own
_FITTED = 4  # an origin, a start and a speed
FEWEST_CELLS = 2 * _FITTED
_SEED_REACH = 2.6  # about 20 cells
_SLOWNESSES = np.geomspace(0.25, 30, 11)  # frames from one cell to the next
_LEAST_SCATTER = 0.3  # frames; a sharp rise is timed no better
_SHARES = 0.3, 0.55, 0.85  # of the cells in its way that an event may take in
_WITHIN = 3.5  # times the scatter
_TRIES = 4  # seeds that may fail before a search ends
_SHUFFLES, _SHUFFLED_ONSETS = (5, 20), 6000  # the fewest and most, and what they cost in all
_BUSIEST = 3  # times the field's rate; a part that is busier still owes it to the very event
_LEAST_SPREAD = 1.5  # of the best score over shuffles; a likelihood ratio has 1, and fitting adds
_RATE_ONSETS = 6  # on each side of an onset, from which the field's rate at that moment is taken


class Onsets(NamedTuple):
    """In order of time."""

    time: np.ndarray
    place: np.ndarray  # (n, 3)
    rate: np.ndarray  # of onsets in one such cell at that moment, by chance
    around: np.ndarray  # how many cells are within the reach of a seed
    free: np.ndarray  # whether no event has taken it yet


class Cone(NamedTuple):
    origin: np.ndarray  # z, y, x
    start: float
    slowness: float
    scatter: float  # of the onsets round it
    extent: float = 0.0
    score: float = 0.0

    def distance(self, places: np.ndarray) -> np.ndarray:
        return np.linalg.norm(places - self.origin, axis=1) + 1e-9

    def delay(self, onsets: Onsets, which: np.ndarray) -> np.ndarray:
        """How much later than the cone some onsets are."""
        return onsets.time[which] - self.start - self.slowness * self.distance(onsets.place[which])


@dataclass
class Event:
    cone: Cone
    members: np.ndarray  # indices of onsets
    p_value: float


@dataclass(frozen=True, eq=False)
class ConeSearch:
    """`cells_at` gives the places of all cells at a time, within the `span` of the movie."""

    onsets: Onsets
    cell: np.ndarray  # of each onset
    busy: np.ndarray  # the factor in each one's rate that belongs to its place
    cells_at: Callable[[float], np.ndarray]
    span: tuple[float, float]
    copies: float  # how many onsets one cell's pulse may give

    @classmethod
    def among(
        cls,
        time: np.ndarray,
        place: np.ndarray,
        cell: np.ndarray,
        cells_at: Callable[[float], np.ndarray],
        span: tuple[float, float],
        copies: float,
    ) -> "ConeSearch":
        cells, index = cells_at(float(np.median(time))), np.arange(len(time))
        before, after = (index - _RATE_ONSETS).clip(0), (index + _RATE_ONSETS).clip(0, index[-1])
        first = np.minimum(time[before], time - _LEAST_SCATTER / 2)
        last = np.maximum(time[after], time + _LEAST_SCATTER / 2)
        others = time.searchsorted(last, "right") - time.searchsorted(first) - 1
        around, nearby = (
            KDTree(points).query_ball_point(place, _SEED_REACH, return_length=True)
            for points in (cells, place)
        )
        # A rise is less of a sign in a restless cell, or in a busy part of the field.
        counts = np.bincount(cell)[cell]
        busy = (nearby / around.clip(1) * len(cells) / len(time)).clip(1, _BUSIEST)
        busy = np.maximum(busy, (counts - 1) / counts.mean())
        rate = busy * others / (last - first) / len(cells)
        onsets = Onsets(time, place, rate, around, np.ones(len(time), bool))
        return cls(onsets, cell, busy, cells_at, span, copies)

    def events(self, seed: int) -> list[Event]:
        """Take the best cone and its onsets, and go on until shuffled places would do as well."""
        p_value = self._chance(seed)
        events: list[Event] = []
        while True:
            failures, left = 0, self.onsets.free.sum()
            for cone in self._cones():
                tell_progress("Finding waves", int((~self.onsets.free).sum()), len(self.cell))
                members, p = self._members(cone), p_value(cone.score / self.copies)
                if p <= WAVE_ALPHA and len(members) >= FEWEST_CELLS:
                    self.onsets.free[members] = False
                    self._add(Event(self._through(members, cone), members, p), events)
                elif (failures := failures + 1) >= _TRIES:
                    break
            if self.onsets.free.sum() == left:
                return sorted(events, key=lambda event: event.cone.start)

    def _cones(self) -> Iterator[Cone]:
        """A fit from each free onset as the origin, with the most promising first."""
        onsets = self.onsets
        scores, slownesses = _seeds(onsets)
        mean_rate = len(self.cell) / len(self.cells_at(self.span[0])) / (np.ptp(self.span) + 1)
        tried = np.zeros(len(scores), bool)
        for i in np.argsort(-scores, kind="stable"):
            if onsets.free[i] and not tried[i]:
                tip, slowness = (onsets.place[i].copy(), onsets.time[i]), slownesses[i]
                seed = Cone(*tip, slowness, _seed_scatter(slowness), 0.0, -1.0)
                cone = _grown(onsets, seed, self.cells_at(seed.start), self.span, mean_rate)
                tried[members := self._members(cone)] = True  # they would only lead to it again
                # Through a few onsets, the fit itself makes a cone look tight.
                yield cone._replace(score=cone.score * max(0, 1 - _FITTED / (len(members) or 1)))

    def _chance(self, seed: int) -> Callable[[float], float]:
        """The p-value of a score, from Gumbel's law for the best score among shuffled places."""
        rng, best = np.random.default_rng(seed), []
        for _ in range(np.clip(_SHUFFLED_ONSETS // len(self.cell), *_SHUFFLES)):
            order = rng.permutation(len(self.cell))
            moved = {"place": self.onsets.place[order], "around": self.onsets.around[order]}
            moved["rate"] = self.onsets.rate / self.busy * self.busy[order]
            cones = replace(self, onsets=self.onsets._replace(**moved))._cones()
            best.append(max(cone.score for cone, _ in zip(cones, range(_TRIES), strict=False)))
        spread = max(_LEAST_SPREAD, float(np.std(best, ddof=1) * np.sqrt(6) / np.pi))
        mode = np.mean(best) - np.euler_gamma * spread
        return lambda score: float(-np.expm1(-np.exp(min((mode - score) / spread, 50))))

    def _members(self, cone: Cone) -> np.ndarray:
        """Each cell's free onset that is nearest to the cone, if it is near enough."""
        onsets, margin = self.onsets, _WITHIN * cone.scatter
        ends = cone.start - margin, cone.start + cone.slowness * cone.extent + margin
        near = np.arange(*onsets.time.searchsorted(ends))
        near = near[onsets.free[near] & (cone.distance(onsets.place[near]) <= cone.extent)]
        off = abs(cone.delay(onsets, near))
        near = near[np.argsort(off, kind="stable")[: np.count_nonzero(off <= margin)]]
        return np.sort(near[np.unique(self.cell[near], return_index=True)[1]])

    def _add(self, new: Event, events: list[Event]) -> None:
        """What only carries an earlier event on, where that is no perfect cone, is part of it."""
        for event in events:
            for head, tail in ((event, new), (new, event)):
                if self._continues(head, tail):
                    event.p_value = min(head.p_value, tail.p_value)
                    event.members = np.union1d(head.members, tail.members)
                    event.cone = self._through(event.members, head.cone)
                    return
        events.append(new)

    def _through(self, members: np.ndarray, guess: Cone) -> Cone:
        """The cone through these onsets. Near ones place its tip, as real waves go astray."""
        time, places = self.onsets.time[members], self.onsets.place[members]
        axes, distance = np.ptp(places, axis=0) > 0, guess.distance(places)
        weights = 1 / np.hypot(1, (distance - distance.min()) / _SEED_REACH)

        def cone(figures: np.ndarray) -> Cone:
            origin = np.where(axes, figures[:3], guess.origin)
            return Cone(origin, figures[3], figures[4], guess.scatter)

        first = np.r_[guess.origin, guess.start, guess.slowness]
        fit = least_squares(
            lambda x: weights * cone(x).delay(self.onsets, members), first, max_nfev=8
        )
        slowness, start = np.polyfit((tip := cone(fit.x)).distance(places), time, 1)
        return tip._replace(start=start, slowness=slowness)

    def _continues(self, head: Event, tail: Event) -> bool:
        """Whether most of the first cells of `tail` rise just after a neighbour in `head`."""
        time, place = self.onsets.time, self.onsets.place
        first = tail.members[: max(FEWEST_CELLS // 2, len(tail.members) // 10)][:50]
        scatter = np.hypot(head.cone.scatter, tail.cone.scatter)
        wait = 2 * max(head.cone.slowness, tail.cone.slowness) + 2 * scatter
        later = time[first, None] - time[head.members]
        apart = np.linalg.norm(place[first, None] - place[head.members], axis=2)
        after = (apart < 2) & (later > 0) & (later < wait)
        after &= self.cell[first, None] != self.cell[head.members]
        twice = np.isin(self.cell[tail.members], self.cell[head.members]).mean()
        return bool(after.any(1).mean() > 0.6 and twice < 0.3)


@kernel(inline="always")
def _density(delay: float, scatter: float) -> float:
    return np.exp(-0.5 * (delay / scatter) ** 2) / (np.sqrt(2 * np.pi) * scatter)


@kernel(inline="always")
def _seed_scatter(slowness: float) -> float:
    """The true origin lies between cells, which puts the first fit off by half a cell's delay."""
    return 0.5 + 0.55 * slowness


@kernel
def _seeds(onsets: Onsets) -> tuple[np.ndarray, np.ndarray]:
    """Each onset's best score as the tip of a small cone, and that cone's slowness."""
    time, place, rate, around, free = onsets
    scores, slownesses = np.full(len(time), -np.inf), np.zeros(len(time))
    cells, gains = build_cells(place, _SEED_REACH, np.zeros(3)), np.empty(len(_SLOWNESSES))
    found, squared = np.empty(len(time) + 1, np.int32), np.empty(len(time) + 1)
    for i in np.flatnonzero(free):
        gains[:] = -_SHARES[1] * around[i]
        for n in range(gather(cells, place[i], _SEED_REACH, found, squared)):
            j, distance = found[n], np.sqrt(squared[n])
            for k, slowness in enumerate(_SLOWNESSES):
                delay, scatter = time[j] - time[i] - slowness * distance, _seed_scatter(slowness)
                if abs(delay) < 3 * scatter and free[j] and j != i:
                    gains[k] += np.log1p(_SHARES[1] * _density(delay, scatter) / rate[j])
        scores[i], slownesses[i] = gains.max(), _SLOWNESSES[gains.argmax()]
    return scores, slownesses


@kernel
def _grown(
    onsets: Onsets, seed: Cone, cells: np.ndarray, span: tuple[float, float], mean_rate: float
) -> Cone:
    """Fit a cone ever farther out, for as long as its onsets go on."""
    cone = best = seed
    depth, across = _SEED_REACH, max(np.ptp(cells[:, 1]), np.ptp(cells[:, 2])) + _SEED_REACH
    while depth < 3 * across:
        for _ in range(5):
            reach = np.sqrt(np.min(((cells - cone.origin) ** 2).sum(1))) + depth
            cone = _refitted(onsets, cone, min(reach, 3 * across), mean_rate)
        cone = _scored(onsets, cone, cells, span, reach + depth / 2)
        if cone.score <= best.score and depth > 2 * _SEED_REACH:
            break
        best = cone if cone.score > best.score else best
        depth *= 1.5
    for _ in range(5):
        best = _refitted(onsets, best, best.extent, mean_rate)
    return _scored(onsets, best, cells, span, 1.5 * best.extent + 1)


@kernel(inline="always")
def _near(onsets: Onsets, cone: Cone, reach: float) -> range:
    """The onsets whose time may be on the cone, within `reach`."""
    margin = _WITHIN * cone.scatter
    first = np.searchsorted(onsets.time, cone.start - margin)
    return range(first, np.searchsorted(onsets.time, cone.start + cone.slowness * reach + margin))


@kernel(inline="always")
def _distance(place: np.ndarray, i: int, origin: np.ndarray) -> float:
    z, y, x = place[i, 0] - origin[0], place[i, 1] - origin[1], place[i, 2] - origin[2]
    return np.sqrt(z * z + y * y + x * x) + 1e-9


@kernel
def _refitted(onsets: Onsets, cone: Cone, reach: float, mean_rate: float) -> Cone:
    """One Gauss-Newton step, in which each onset counts by the chance that it is the cone's."""
    normal, product, slopes, squares = np.zeros((5, 5)), np.zeros(5), np.ones(5), 0.0
    for j in _near(onsets, cone, reach):
        distance = _distance(onsets.place, j, cone.origin)
        if onsets.free[j] and distance <= reach:
            delay = onsets.time[j] - cone.start - cone.slowness * distance
            own = _density(delay, cone.scatter)
            weight = own / (own + 0.6 * min(onsets.rate[j], mean_rate))
            for axis in range(3):
                away = cone.origin[axis] - onsets.place[j, axis]
                slopes[axis] = cone.slowness * away / distance
            slopes[4] = distance
            squares += weight * delay**2
            for a in range(5):
                product[a] += weight * slopes[a] * delay
                for b in range(5):
                    normal[a, b] += weight * slopes[a] * slopes[b]
    count = normal[3, 3]
    longest = (3.0, 3.0, 3.0, 1e3, cone.slowness / 2 + 0.1)  # steps, roughly
    for a in range(5):
        normal[a, a] += (cone.scatter / longest[a]) ** 2
    step = np.linalg.solve(normal, product)
    variance = (max(squares - np.sum(step * product), 0) + 4 * cone.scatter**2) / max(count, 4)
    scatter = max(np.sqrt(variance), _LEAST_SCATTER)
    slowness = max(cone.slowness + step[4], 1e-3)
    return Cone(cone.origin + step[:3], cone.start + step[3], slowness, scatter, reach, 0.0)


@kernel
def _scored(
    onsets: Onsets, cone: Cone, cells: np.ndarray, span: tuple[float, float], reach: float
) -> Cone:
    """The cone with the extent, up to `reach`, that scores best."""
    gains = np.zeros((len(_SHARES), int(4 * reach) + 1))
    for i in range(len(cells)):
        distance = _distance(cells, i, cone.origin)
        if distance <= reach and span[0] <= cone.start + cone.slowness * distance <= span[1]:
            for k, share in enumerate(_SHARES):
                gains[k, int(4 * distance)] -= share
    for j in _near(onsets, cone, reach):
        distance = _distance(onsets.place, j, cone.origin)
        if onsets.free[j] and distance <= reach:
            own = _density(onsets.time[j] - cone.start - cone.slowness * distance, cone.scatter)
            for k, share in enumerate(_SHARES):
                gains[k, int(4 * distance)] += np.log1p(share * own / onsets.rate[j])
    extent = score = 0.0
    for by_distance in gains:
        totals = np.cumsum(by_distance)
        if totals.max() > score:
            extent, score = (totals.argmax() + 1) / 4, totals.max()
    return Cone(cone.origin, cone.start, cone.slowness, cone.scatter, extent, score)
