"""The three laws, and what the data can show of each.

Neighbours are also gauges of whatever carries or drives them all. Only three things show a cause:
a sharp edge, a delay, and a short-range response to where the neighbours are.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ..agents.columns import ring_grams
from ..agents.groups import GroupSamples
from ..agents.prepared import FEWEST_BLOCKS, Agents
from ..agents.regression import Grams, pooled
from ..agents.scales import neighbour_distance
from .controls import Order, is_anchored, time_order
from .profile import SURE, Drop, RingProfile

Verdict = Literal["edge", "gradual", "together", "none", "unresolved"]
Obstacle = Literal["samples", "distances", "far", "near", "jitter", "unmeasured"]
LAWS = ("push", "pull", "follow")
CAUSED = ("edge", "gradual")

N_RINGS = 40
_HIDDEN_RINGS = 5, 2  # inside the resolution limit of windows, and of tracks
_MOST_NEIGHBOURS = 1200
_MOST_PASSES = 5
_AGENT_PLACES = 4  # one agent's interval is wide, so its bootstrap tries one place in so many
_BLUR = 0.2  # the width of a sharp edge seen through PIV windows, in footprints
_SOFTNESS = 0.02, 0.05, 0.1, 0.17, 0.27, 0.4, 0.6  # from an edge to a fade from the very start

RADIUS_ALPHA = 0.01  # the chance of finding a law where there is none; all else rests on it
SMALL_CORRELATION = 0.1  # "none" needs anything larger ruled out, or the data may be just too thin
_FAINT = 0.05  # a correlation below which lie the echoes that a push or a mix-up leaves beyond it
_FEWEST_RINGS = 5  # that hold pairs; fewer distances show no shape
_FEWEST_LABELS = 10  # fewer drawn regions have too few distances between them
_NEAREST = 1.1  # resolution limits; a nearer drop cannot be told from the limit itself
_WIDEST_INTERVAL = 2.5  # the ratio of its ends, past which it names no radius
# The least sharpness, and the least less SURE errors. A smooth fade gives about 0.3.
_SHARP = 0.6, 0.5  # out of a fade's reach
_STEEP = 0.45  # the least steepness; a fade gives half as much
_SHARP_ERROR = 0.2  # with more, placing the drop to suit the noise makes a fade look sharp
_DOMINANT = 0.3  # a correlation that leaves noise no say in where the drop is placed
_SHOULDER = 0.15  # of the plateau; a fade leaves more just beyond its steepest part
_CLOSE_CALL = 0.4, 0.2  # which a fade reaches by chance, so a cause must be shown otherwise
CONTACT_WEIGHT = 0.025  # typical steps for each near neighbour; passive flows give up to 0.01
_GAUGE = 1.4  # times the weight of following; a converging flow gives less than 1 as a pull
_ISLANDS = 0.08  # with pairs so rare at a pull's end, the rim of an island may turn the cells back
_TOUCHING = 1.25  # nearest-neighbour distances: beyond, cells may push but do not touch
ECHO = 1.25  # times the distance of contact or of a mix-up, within which cells still look alike


class Finding(NamedTuple):
    """What the data shows of one law. Its `weight` is in typical steps, or is a share."""

    verdict: Verdict
    p_value: float = np.nan
    reach: float = np.nan
    low: float = np.nan
    high: float = np.nan
    weight: float = np.nan
    correlation: float = np.nan  # for "none", the largest that is not ruled out
    obstacle: Obstacle | None = None  # why it is unresolved, or could give no radius


def headline(findings: dict[str, Finding]) -> str:
    """The farthest law whose cause is shown, or else the one that says the most."""

    def rank(law: str) -> tuple[int, float, bool]:
        found = findings[law]
        order = {"together": 2, "unresolved": 1, "none": 0}.get(found.verdict, 3)
        # Where following is ruled out, the lack of close pairs to show a push is no obstacle.
        order = -1 if found.verdict == "unresolved" and law != "follow" else order
        return order, np.nan_to_num(found.reach), law == "follow"

    return max(findings, key=rank)


@dataclass(frozen=True, eq=False)
class Survey:
    """The regression of one or more movies on rings with outer `edges`, and its verdicts."""

    movies: Sequence[Agents]
    edges: np.ndarray
    grams: Grams | GroupSamples
    whole: "Survey | None" = None  # if each agent has a regression of its own, that of them all

    @classmethod
    def within(cls, movies: Sequence[Agents], reach: float) -> "Survey":
        edges = ring_edges(movies, reach)
        return cls(movies, edges, pooled([ring_grams(agents, edges) for agents in movies]))

    @property
    def reach(self) -> float:
        return float(self.edges[-1])

    @property
    def limit(self) -> float:
        return max(agents.resolution for agents in self.movies)

    @property
    def footprint(self) -> float:
        return max(agents.footprint for agents in self.movies)

    @property
    def step(self) -> float:
        return float(np.mean([agents.typical_step for agents in self.movies]))

    @property
    def mixed_up(self) -> float:
        """The distance within which cells that the tracker swapped or merged seem to attract."""
        return ECHO * self.limit if self.step and any(a.confusion[0] for a in self.movies) else 0

    @cached_property
    def spacing(self) -> float:
        """The distance to a cell's nearest neighbour."""
        if self.whole:
            return self.whole.spacing
        return float(np.mean([neighbour_distance(agents.rows, 1) for agents in self.movies]))

    def profile(self, law: str, start: float = 0, alone: bool = False) -> RingProfile:
        """A law's rings beyond `start` and the resolution limit.

        If `alone`, the nearer rings are not allowed for: windows in them share cells with the
        others, and would lend them weight.
        """
        bounds = np.r_[0, self.edges]
        first = min(bounds.searchsorted(max(start, self.limit) * (1 - 1e-9)), len(bounds) - 4)
        columns = self.grams.signal if law == "follow" else self.grams.towards
        grams = self.grams.of(columns[first:], columns[:first] if alone else None)
        return RingProfile(
            grams if self.whole else grams[:, None],
            bounds[first:],
            -1 if law == "push" else 1,
            self._power[:, columns[first:]] / self._power[:, :1].clip(1e-300),
            _BLUR * self.footprint,
            contact=law == "push",
        )

    @property
    def findings(self) -> dict[str, Finding]:
        return self._judged[0]

    @property
    def drops(self) -> list[Drop]:
        """Of every law that is above chance."""
        return self._judged[1]

    @cached_property
    def _judged(self) -> tuple[dict[str, Finding], list[Drop]]:
        findings = dict.fromkeys(LAWS, Finding("unresolved", obstacle="unmeasured"))
        drops: list[Drop] = []
        # Each law is sought beyond those before it.
        for law in ("push", "follow", "pull") if len(self.grams.towards) else ("follow",):
            (findings[law],) = self.each(law, findings, drops)
        return findings, drops

    def each(self, law: str, others: dict[str, Finding], drops: list[Drop]) -> Iterable[Finding]:
        """Each regression's finding, given the `others`. Those above chance add to the `drops`."""
        rows, number = self.movies[0].rows, len(self._power)
        if rows.kind == "labels" and len(rows.ids) < _FEWEST_LABELS:
            return [Finding("unresolved", obstacle="distances")] * number
        if self.grams.n_blocks < FEWEST_BLOCKS:
            return [Finding("unresolved", obstacle="samples")] * number
        pushed = others["push"].reach if law != "push" and others["push"].verdict in CAUSED else 0
        if law == "follow":
            return self._follows(pushed, drops)
        followed = law == "pull" and others["follow"].verdict in CAUSED
        return self._forces(law, pushed, followed, drops)

    def _drops(
        self, profile: RingProfile, p_values: np.ndarray, softness: tuple[float, ...] = ()
    ) -> dict[int, Drop]:
        seed, every = self.movies[0].settings.seed, _AGENT_PLACES if self.whole else 1
        return profile.drops(p_values <= RADIUS_ALPHA, seed, softness, every)

    def _forces(
        self, law: str, pushed: float, followed: bool, drops: list[Drop]
    ) -> Iterator[Finding]:
        """A push, or a pull beyond `pushed`. `followed` says that following has a cause."""
        start = max(pushed, self.mixed_up) if law == "pull" else 0
        profile = self.profile(law, start)
        p_values = profile.p_values(profile.sign)
        best = self._drops(profile, p_values, _SOFTNESS)
        # A weak pull shows too little of its shape: it is taken as sharp unless it clearly is not.
        for n, sharp in self._drops(profile, p_values).items() if law == "pull" else ():
            if np.mean(best[n].gains > 1.02 * sharp.gains) < 0.9:
                best[n] = sharp
        # Following gauges the flow, whose convergence looks like a pull, unless it has a cause.
        ends = np.array([best[n].end if n in best else 0 for n in range(len(p_values))])
        gauges = abs(self.profile("follow", start).bands(ends).value[:, 0]) if best else ends

        def judged(n: int, drop: Drop, p_value: float) -> Finding | None:
            strong = drop.correlation > SMALL_CORRELATION
            apart = abs(drop.weight) > _GAUGE * gauges[n] or (followed and strong)
            echoes = (pushed or self.mixed_up) and drop.correlation < _FAINT
            echoes = echoes or (pushed and not (strong or (apart and drop.falls)))
            if (
                drop.least_inner <= 0
                or echoes
                or drop.end < max(ECHO * start, _NEAREST * self.limit)
            ):
                return None
            if law == "push" and not self.whole and is_anchored(self.movies, profile, drop):
                return None
            drops.append(drop)
            found = self._sized(drop, p_value, 1.5 * self.step)
            if found.obstacle:
                return Finding("unresolved", p_value, obstacle=found.obstacle)
            clear = apart and (
                strong or (drop.correlation > _FAINT and p_value < RADIUS_ALPHA / 10)
            )
            penned = law == "pull" and self._neighbours.thinning(n, drop.end) < _ISLANDS
            if penned or not (
                drop.least_inner > CONTACT_WEIGHT or clear or _is_edge(drop, profile)
            ):
                return found
            return found._replace(
                verdict="edge" if _is_sharp(drop, (_SHARP[0], 0.3)) else "gradual"
            )

        for n, p_value in enumerate(p_values.tolist()):
            found = judged(n, best[n], p_value) if n in best else None
            yield found or _absent(p_value, profile.bounds[n])

    @cached_property
    def _power(self) -> np.ndarray:
        """[regression, column]: the sums of squares."""
        return np.atleast_2d(np.einsum("...ii->...i", self.grams.total))

    @cached_property
    def _neighbours(self) -> RingProfile:
        return self.profile("follow")

    def _follows(self, pushed: float, drops: list[Drop]) -> Iterator[Finding]:
        """Following, beyond the contact of cells that push within `pushed`."""
        first = self.movies[0]
        start = max(ECHO * min(pushed, _TOUCHING * self.spacing) if pushed else 0, self.mixed_up)
        profile = self.profile("follow", start)
        tested = self.profile("follow", alone=True) if self.footprint else profile
        p_with, p_against = tested.p_values(1), tested.p_values(-1)
        inhibits = (p_against < p_with) & (not first.source.kind.is_direction)
        p_values = np.where(inhibits, p_against, p_with)
        best = self._drops(profile, np.where(inhibits, 1, p_values))
        best |= self._drops(replace(profile, sign=-1), np.where(inhibits, p_values, 1))
        for n, (p_value, power) in enumerate(zip(p_values.tolist(), self._power, strict=True)):
            if tested.total[n, 0, 0] <= 1e-9 * power[0]:
                yield Finding("unresolved", obstacle="samples")
            elif n not in best:
                if not self.whole and any(agents.target.as_one for agents in self.movies):
                    yield Finding("together", p_value, obstacle="far")
                # A shake that neighbours share is taken back in the next step.
                elif not pushed and p_against[n] < RADIUS_ALPHA**2:
                    yield Finding("unresolved", float(p_against[n]), obstacle="jitter")
                else:
                    yield _absent(p_value, tested.bounds[n])
            elif np.count_nonzero(power[self.grams.signal]) < _FEWEST_RINGS:
                yield Finding("unresolved", p_value, obstacle="distances")
            else:
                drops.append(drop := best[n])
                if pushed and drop.end < ECHO * max(start, pushed) and not drop.lingers:
                    yield _absent(p_value, tested.bounds[n])
                else:
                    yield self._following(profile, drop, p_value, profile.correlations[n])

    def _following(
        self, profile: RingProfile, drop: Drop, p_value: float, overall: float
    ) -> Finding:
        """Whether following that is above chance, with an `overall` correlation, has a cause."""
        unseen = drop.inner_t < SURE and (self.footprint or self.movies[0].confusion[0])
        if drop.end < _NEAREST * max(self.limit, self.mixed_up) or (unseen and not drop.lingers):
            return Finding("unresolved", p_value, obstacle="near")
        found = self._sized(drop, p_value, 0.1 * self.footprint)
        radius = drop.end if drop.falls else np.inf
        if self.whole:  # one agent has too few samples to tell
            order = Order.DELAYED if self.whole.findings["follow"].verdict in CAUSED else Order.OPEN
        else:
            order = time_order(self.movies, profile.edges[0], radius, self.reach)
        # A steady flow shows a faint delay too, as it carries a cell to where the others have been.
        strength = drop.correlation if drop.falls else overall
        delayed = order == Order.DELAYED and strength > SMALL_CORRELATION
        if found.obstacle:
            return Finding("unresolved", p_value, obstacle=found.obstacle) if delayed else found
        sharp = _is_edge(drop, profile) and order > Order.SIMULTANEOUS
        if sharp or (order >= Order.EARLIER and _is_sharp(drop, _CLOSE_CALL)):
            return found._replace(verdict="edge")
        return found._replace(verdict="gradual") if delayed else found

    def _sized(self, drop: Drop, p_value: float, blur: float) -> Finding:
        """A law that is there, with its reach if the data shows one, and as yet no cause."""
        found = Finding("together", p_value, weight=drop.weight, correlation=drop.correlation)
        if not drop.falls:
            return found._replace(obstacle="far" if drop.lingers else "samples")
        low, high = drop.interval(blur)
        obstacle: Obstacle | None = "samples" if high > _WIDEST_INTERVAL * low else None
        return found._replace(reach=drop.end, low=low, high=high, obstacle=obstacle)


def _absent(p_value: float, bound: float) -> Finding:
    if bound > SMALL_CORRELATION:
        return Finding("unresolved", p_value, obstacle="samples")
    return Finding("none", p_value, correlation=float(bound))


def _is_sharp(drop: Drop, least: tuple[float, float]) -> bool:
    return drop.sharpness > least[0] and drop.sharpness - SURE * drop.sharpness_error > least[1]


def _is_edge(drop: Drop, profile: RingProfile) -> bool:
    """Whether the drop is so sharp that it shows a cause by itself."""
    share, error = drop.sharpness, drop.sharpness_error
    if drop.correlation > _DOMINANT and min(share, drop.steepness) > _SHARP[0]:
        return share - error > _SHARP[1] and drop.shoulder < _SHOULDER
    steep = profile.blur or drop.steepness > _STEEP  # windows blur it
    return bool(steep and _is_sharp(drop, _SHARP) and error < _SHARP_ERROR)


def ring_edges(movies: Sequence[Agents], reach: float) -> np.ndarray:
    """Outer edges: a few rings inside the resolution limit, and then ever wider ones."""
    limit = max(agents.resolution for agents in movies)
    n_hidden = _HIDDEN_RINGS[not movies[0].footprint] if limit else 0
    hidden = np.linspace(0, limit, n_hidden + 1)[1:]
    return np.r_[hidden, np.linspace(limit**0.5, reach**0.5, N_RINGS - n_hidden + 1)[1:] ** 2]


def surveyed(movies: Sequence[Agents]) -> Survey:
    """The survey out to about twice the farthest law."""
    survey = Survey.within(movies, max(agents.reach for agents in movies))
    for _ in range(_MOST_PASSES):
        if not (drops := survey.drops):
            break
        farthest = max(drop.end for drop in drops)
        if any(drop.lingers for drop in drops) or 1.5 * farthest > survey.reach:
            most = min(agents.reach_of(_MOST_NEIGHBOURS) for agents in movies)
            if (reach := min(1.6 * survey.reach, most)) < 1.1 * survey.reach:
                break
        elif 6 * farthest < survey.reach and not survey.footprint:
            reach = 4 * farthest
        else:
            break
        if not (other := Survey.within(movies, reach)).drops:
            break
        survey = other
    return survey
