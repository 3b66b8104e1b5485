"""Is there direct influence, where does it drop, and does it drop sharply?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from ...core.rows import take
from ..agents.prepared import FEWEST_BLOCKS, Agents
from .regression import Coefficients, Grams, partial_out, regress, ring_grams

Verdict = Literal["edge", "gradual", "none", "unresolved"]
N_RINGS = 40
_HIDDEN_RINGS = 5  # inside the resolution limit
_SCALES = np.array([0.06, 0.15, 0.3, 0.55, 1.0])  # shares of the reach that are tested
_BLUR = 0.2  # the width of a sharp edge seen through PIV windows, in footprints

RADIUS_ALPHA = 0.01  # the chance of finding influence where there is none; all else rests on it
ALPHA = RADIUS_ALPHA
_SMALL_CORRELATION = 0.1  # "none" needs anything larger ruled out, or the data may be just too thin
_FEWEST_RINGS = 5  # that hold pairs; fewer distances show no shape
_SURE = 2  # standard errors, as in a 95% interval
_LINGERING_SHARE = 0.2  # of the inner weight; a heavier tail may hold the real drop
_LINGERING_ERRORS = 3  # stricter than _SURE, since the drop was placed to suit the same data
_FALL = 2  # the factor by which the weight must drop, or a ripple would pass for a radius
_FARTHEST = 0.85  # of the reach; beyond it, too few rings are left to show a tail
_NEAREST = 1.1  # footprints; a nearer drop cannot be told from the overlap of windows
_WIDEST_INTERVAL = 2.5  # the ratio of its ends, past which it names no radius
# The least sharpness, and the least less _SURE errors. A smooth fade gives about 0.3.
_SHARP = 0.6, 0.5  # out of a fade's reach
_CLOSE_CALL = 0.45, 0.25  # which a fade reaches by chance, so precedence must support it

_PRECEDENCE = 1.07  # the ratio of the two informations; near 1 it goes either way by chance


class Finding(NamedTuple):
    verdict: Verdict
    p_value: float
    radius: float | None = None
    interval: tuple[float, float] | None = None
    obstacle: Literal["samples", "distances", "far", "near"] | None = None  # why it is unresolved


def ring_edges(footprint: float, reach: float) -> np.ndarray:
    """Outer edges of the rings: a few inside the footprint, and the rest evenly beyond it."""
    hidden = np.linspace(0, footprint, _HIDDEN_RINGS + 1)[1:] if footprint else np.zeros(0)
    return np.r_[hidden, np.linspace(footprint, reach, N_RINGS - len(hidden) + 1)[1:]]


@dataclass(frozen=True, eq=False)
class RingProfile:
    """Direct influence by distance, for one group of targets."""

    grams: np.ndarray  # [block, column, column]
    n_own: int
    edges: np.ndarray
    footprint: float

    @classmethod
    def of(cls, grams: Grams, group: int, edges: np.ndarray, footprint: float) -> "RingProfile":
        matrices = grams.matrices[group]
        return cls(matrices[matrices[:, 0, 0] > 0], grams.n_own, edges, footprint)

    @property
    def reach(self) -> float:
        return float(self.edges[-1])

    @property
    def n_hidden(self) -> int:
        return _HIDDEN_RINGS if self.footprint else 0

    @cached_property
    def direct(self) -> np.ndarray:
        """Gram matrices of the future and the visible rings, given the target and hidden rings."""
        return partial_out(self.grams, self.n_own + self.n_hidden)

    def inside(self, radii: np.ndarray, blur: float = 0) -> np.ndarray:
        """(radius, visible ring): the share of each ring that lies within each radius."""
        outer = self.edges[self.n_hidden :]
        width = (self.reach - self.footprint) / len(outer)
        depth = np.asarray(radii)[..., None] - (outer - width / 2)
        return (
            special.ndtr(depth / np.hypot(blur, width / 3))
            if blur
            else (depth / width + 0.5).clip(0, 1)
        )

    @cached_property
    def presence(self) -> tuple[float, float, float]:
        """The p-value of any influence, its sign, and the largest correlation not ruled out.

        Hidden rings are left out: they share cells with visible ones, and would lend them weight.
        """
        visible = np.r_[0, 1 + self.n_hidden : 1 + len(self.edges)]
        grams = partial_out(self.grams, self.n_own)[:, visible][:, :, visible]
        discs = self.inside(self.footprint + _SCALES * (self.reach - self.footprint))
        total = grams.sum(0)
        spreads = np.sqrt(np.einsum("si,ij,sj->s", discs, total[1:, 1:], discs).clip(0))
        if total[0, 0] <= 1e-9 * self.grams[:, 0, 0].sum() or not spreads.any():
            return 1.0, 1.0, np.inf
        fits = [regress(grams, disc[None]) for disc in discs[spreads > 0]]
        weights = np.concatenate([abs(fit.value) + _SURE * fit.error for fit in fits])
        bound = np.median(weights * spreads[spreads > 0]) / np.sqrt(total[0, 0])
        best = min(fits, key=lambda fit: fit.p[0])
        return min(1.0, len(discs) * float(best.p[0])), np.sign(best.value[0]), bound

    def drops(self, grams: np.ndarray) -> np.ndarray:
        """The least and greatest radius of the best drop with a free tail, for each Gram matrix.

        The two differ where no pair is at the distances between them.
        """
        radii = np.linspace(self.footprint, self.reach, 4 * N_RINGS + 1)[3:-4]
        discs = self.inside(radii, _BLUR * self.footprint)
        covariance, product = grams[..., 1:, 1:], grams[..., :1, 1:]
        # Take the level that all rings share out of each disc, and see what the rest explains.
        shared = covariance.sum(-1)[..., None, :] @ discs.T
        whole = covariance.sum((-1, -2))[..., None, None] + 1e-30
        explained = product @ discs.T - shared * product.sum(-1, keepdims=True) / whole
        variance = ((discs @ covariance) * discs).sum(-1)[..., None, :] - shared**2 / whole
        gain = self.presence[1] * explained / np.sqrt(variance.clip(0) + 1e-9 * whole)
        top = gain.max(-1, keepdims=True)
        best = (gain >= top - 1e-7 * abs(top))[..., 0, :]
        return np.array([radii[best.argmax(-1)], radii[::-1][best[..., ::-1].argmax(-1)]])

    @cached_property
    def radius(self) -> float:
        return float(self.drops(self.direct.sum(0)).mean())

    @cached_property
    def levels(self) -> Coefficients:
        """The weight of one neighbour inside the fitted drop, and outside it."""
        disc = self.inside(np.array(self.radius), _BLUR * self.footprint)
        return regress(self.direct, np.stack([disc, 1 - disc]))

    @property
    def has_influence(self) -> bool:
        return len(self.grams) >= FEWEST_BLOCKS and self.presence[0] <= RADIUS_ALPHA

    @property
    def lingers(self) -> bool:
        """Whether clear influence is left beyond the drop, so that a longer reach may find more."""
        inner, tail = self.levels.value * self.presence[1]
        return bool(tail > _LINGERING_SHARE * inner and abs(self.levels.t[1]) > _LINGERING_ERRORS)

    @property
    def falls(self) -> bool:
        """Whether the influence is seen to drop by half within the reach."""
        drop = self.levels.combine(self.presence[1] * np.array([1, -_FALL]))
        return bool(drop.t > _SURE and self.radius < _FARTHEST * self.reach)

    def bands(self, cuts: np.ndarray) -> np.ndarray:
        """Shapes of the bands that `cuts` divide the visible rings into."""
        return np.diff(self.inside(np.r_[self.footprint, cuts, self.reach]), axis=0)

    @cached_property
    def sharpness(self) -> tuple[float, float]:
        """The size of the drop as a share of the plateau, and its error."""
        fit = regress(self.direct, self.bands(self.radius * np.array([0.75, 1, 1.25])))
        plateau, before, after, _ = fit.value
        if plateau * self.presence[1] <= 0 or not fit.error[:3].all():
            return 0.0, np.inf
        share = (before - after) / plateau
        return share, float(fit.combine(np.array([-share, 1, -1, 0]) / plateau).error)

    def interval(self, seed: int) -> tuple[float, float]:
        """A 95% interval: a bootstrap over blocks, widened by what the rings cannot resolve."""
        n_blocks = len(self.direct)
        draws = np.random.default_rng(seed).multinomial(n_blocks, [1 / n_blocks] * n_blocks, 200)
        least, greatest = self.drops(np.tensordot(draws, self.direct, 1))
        low, high = np.quantile(least, 0.025), np.quantile(greatest, 0.975)
        rings = 1.25 if (greatest > least).all() else 0.6  # a gap may end anywhere in its last ring
        margin = np.hypot(rings * (self.edges[-1] - self.edges[-2]), 0.1 * self.footprint)
        return float(max(0, min(low, self.radius) - margin)), float(max(high, self.radius) + margin)

    def finding(self, seed: int, precedes: Callable[[float], bool]) -> Finding:
        """The verdict. ``precedes(radius)`` tells whether a shared flow is ruled out."""
        if len(self.grams) < FEWEST_BLOCKS:
            return Finding("unresolved", np.nan, obstacle="samples")
        p_value, sign, bound = self.presence
        if p_value > RADIUS_ALPHA:
            if bound > _SMALL_CORRELATION:
                return Finding("unresolved", p_value, obstacle="samples")
            return Finding("none", p_value)
        if np.count_nonzero(self.grams.sum(0).diagonal()[1 + self.n_own :]) < _FEWEST_RINGS:
            return Finding("unresolved", p_value, obstacle="distances")
        if self.footprint and (
            sign * self.levels.t[0] < _SURE or self.radius < _NEAREST * self.footprint
        ):
            return Finding("unresolved", p_value, obstacle="near")
        if not self.falls:
            far = self.lingers or self.radius > _FARTHEST * self.reach
            return Finding("unresolved", p_value, obstacle="far" if far else "samples")
        low, high = self.interval(seed)
        if high > _WIDEST_INTERVAL * low:
            return Finding("unresolved", p_value, obstacle="samples")
        share, error = self.sharpness
        seen = np.array([share, share - _SURE * error])
        sharp = (seen > _SHARP).all() or ((seen > _CLOSE_CALL).all() and precedes(self.radius))
        return Finding("edge" if sharp else "gradual", p_value, self.radius, (low, high))


def precedes(agents: Agents, radius: float) -> bool:
    """Whether the neighbours' earlier signal predicts a target better than their current one.

    In a flow that carries all cells along, what the neighbours do at the same moment is always the
    better guide. Where they steer the target, what they did before is.
    """
    after = take(agents.source.values, agents.ahead)
    before = np.where(np.isnan(after), after, agents.source.values)
    return _information(agents, before, radius) > _PRECEDENCE * _information(agents, after, radius)


def _information(agents: Agents, sources: np.ndarray, radius: float) -> float:
    """What neighbours beyond the resolution limit add to the target's own past, in nats."""
    source = replace(agents.source, values=sources)
    edges = np.linspace(agents.footprint, 1.25 * radius, 6)
    grams = ring_grams(replace(agents, source=source), edges)
    own = 1 + agents.settings.history
    kept = np.r_[:own, 2 + grams.n_own : 1 + grams.n_own + len(edges)]
    gram = grams.matrices[0].sum(0)[None, kept[:, None], kept]
    alone, helped = (partial_out(gram, n - 1)[0, 0, 0] for n in (own, len(kept)))
    return float(np.log(max(alone, 1e-30) / max(helped, 1e-30)) / 2)
