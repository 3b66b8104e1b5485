"""One neighbour's weight against distance: is there any, where does it drop, and how sharply?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..agents.regression import Coefficients, correlation, regress

SURE = 2  # standard errors, as in a 95% interval
_SCALES = np.array([0.04, 0.1, 0.2, 0.35, 0.6, 1.0])  # shares of the distances that are tested
_CONTACT_SCALE = 0.012  # in a wider disc, a pull just beyond cancels a push
_PLACES = 160  # at which a drop is tried
_DRAWS = 200
_RARE = 0.02  # neighbours a target; nearer distances than hold so many say nothing of the peak
_GONE = 0.05  # of the weight at the nearest distance
_FALL = 2  # the factor by which the weight must drop, or a ripple would pass for a reach
_FARTHEST = 0.85  # of the last ring; beyond it, too few rings are left to show a tail
_LINGERING_SHARE = 0.2  # of the inner weight; a heavier tail may hold the real drop
_LINGERING_ERRORS = 3  # stricter than SURE, since the drop was placed to suit the same data


@dataclass(frozen=True, eq=False)
class RingProfile:
    """The weights of one kind of column, in the rings between some `edges`."""

    grams: np.ndarray  # [block, column, column] of the future and these rings, given all else
    edges: np.ndarray
    sign: int  # of the weight that is sought
    pairs: np.ndarray  # about how many neighbours a target has in each ring
    blur: float = 0.0  # the width that the measurement gives to a sharp edge
    contact: bool = False  # whether the law may end within a ring or two, as a push does

    @cached_property
    def nearest(self) -> float:
        """The distance from which there are pairs."""
        enough = self.pairs.cumsum() > _RARE * min(1, self.pairs.sum())
        return float(self.edges[enough.argmax()])

    @property
    def middles(self) -> np.ndarray:
        return (self.edges[1:] + self.edges[:-1]) / 2

    def inside(self, radii: np.ndarray, blur: float | np.ndarray = 0) -> np.ndarray:
        """(radius, ring): the share of each ring that lies within each radius."""
        widths = np.diff(self.edges)
        depth = np.asarray(radii)[..., None] - self.middles
        if np.any(blur):
            return special.ndtr(depth / np.hypot(np.asarray(blur)[..., None], widths / 3))
        return (depth / widths + 0.5).clip(0, 1)

    def thinning(self, distance: float) -> float:
        """The density of pairs at about a `distance`, as a share of that well within it."""
        near, before, after = self.inside(distance * np.array([0.6, 0.85, 1.25]))
        pairs, areas = (
            np.array([self.pairs, np.diff(self.edges**2)]) @ np.array([near, after - before]).T
        )
        return float(pairs[1] * areas[0] / (pairs[0] * areas[1] + 1e-300))

    def bands(self, *cuts: float) -> Coefficients:
        """The weights of the bands that `cuts` divide the rings into."""
        return regress(self.grams, np.diff(self.inside(np.r_[0, cuts, np.inf]), axis=0))

    @cached_property
    def presence(self) -> tuple[float, float]:
        """The p-value of any weight of this sign, and the largest correlation not ruled out."""
        scales = np.r_[[_CONTACT_SCALE] * self.contact, _SCALES]
        discs = self.inside(self.nearest + scales * (self.edges[-1] - self.nearest))
        total = self.grams.sum(0)
        spreads = np.sqrt(np.einsum("si,ij,sj->s", discs, total[1:, 1:], discs).clip(0))
        if total[0, 0] <= 0 or not spreads.any():
            return 1.0, np.inf
        fits = [regress(self.grams, disc[None]) for disc in discs[spreads > 0]]
        weights = np.concatenate([abs(fit.value) + SURE * fit.error for fit in fits])
        bound = np.median(weights * spreads[spreads > 0]) / np.sqrt(total[0, 0])
        p_values = [fit.p[0] for fit in fits if self.sign * fit.value[0] > 0]
        return min(1.0, len(discs) * float(min(p_values, default=1))), float(bound)

    @property
    def correlation(self) -> float:
        """Between the future and the neighbours in all rings, given all else."""
        return correlation(self.grams, np.ones(len(self.pairs)))

    def drop(self, seed: int, softness: tuple[float, ...] = ()) -> "Drop":
        """The best-fitting drop with a free tail.

        It is sharp, or else as wide as one of `softness` times its distance.
        """
        first = self.nearest / 2 if softness else self.nearest
        radii = np.linspace(np.sqrt(first), np.sqrt(self.edges[-1]), _PLACES + 1)[2:-3] ** 2
        blurs, ends = np.full(len(radii), self.blur), radii
        if softness:
            radii, blurs = np.tile(radii, len(softness)), np.outer(softness, radii).ravel()
            peaks = special.ndtr((radii - self.nearest) / blurs)
            radii, blurs, peaks = (part[peaks > _GONE] for part in (radii, blurs, peaks))
            ends = radii - blurs * special.ndtri(_GONE * peaks)
        shapes, n_blocks = self.inside(radii, blurs), len(self.grams)
        draws = np.random.default_rng(seed).multinomial(n_blocks, [1 / n_blocks] * n_blocks, _DRAWS)
        gains = self._gains(
            np.tensordot(np.vstack([np.ones(n_blocks), draws]), self.grams, 1), shapes
        )
        # Drops tie where no pair is at the distances between them.
        top = gains.max(1, keepdims=True)
        best = gains >= top - 1e-7 * abs(top)
        least, greatest = np.where(best, ends, np.inf).min(1), np.where(best, ends, 0).max(1)
        end = float(least[0] + greatest[0]) / 2
        ring = np.diff(self.edges)[self.edges[1:-1].searchsorted(end)]
        rings = 1.25 if (greatest > least).all() else 0.6  # a gap may end anywhere in its last ring
        low, high = np.quantile(least[1:], 0.025), np.quantile(greatest[1:], 0.975)
        chosen = np.flatnonzero(best[0])[best[0].sum() // 2]
        middle = float(radii[chosen]) if softness else end
        spread = min(low, end), max(high, end)
        return Drop(self, shapes[chosen], middle, end, spread, rings * ring, top[1:, 0])

    def _gains(self, grams: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """(matrix, shape): what a shape explains, beyond the level that all rings share."""
        covariance, product = grams[:, 1:, 1:], grams[:, 0, 1:]
        shared, whole = covariance.sum(2) @ shapes.T, covariance.sum((1, 2))[:, None] + 1e-30
        explained = product @ shapes.T - shared * product.sum(1, keepdims=True) / whole
        squares = (shapes[:, :, None] * shapes[:, None]).reshape(len(shapes), -1)
        variance = covariance.reshape(len(grams), -1) @ squares.T - shared**2 / whole
        return self.sign * explained / np.sqrt(variance.clip(0) + 1e-9 * whole)


@dataclass(frozen=True, eq=False)
class Drop:
    """Where the weight of a profile drops."""

    profile: RingProfile
    shape: np.ndarray  # by ring, from 1 to 0
    middle: float  # half-way down
    end: float  # where it has all but gone
    spread: tuple[float, float]  # of the end, over 95% of the draws of a bootstrap over blocks
    grain: float  # what the rings cannot resolve
    gains: np.ndarray  # how well it fits in each draw

    def interval(self, blur: float) -> tuple[float, float]:
        """A 95% interval for the end, where distances are uncertain by `blur`."""
        margin = np.hypot(self.grain, blur)
        return float(max(0, self.spread[0] - margin)), float(self.spread[1] + margin)

    @cached_property
    def levels(self) -> Coefficients:
        """The weight of one neighbour before the drop and after it, times the sought sign."""
        fit = regress(self.profile.grams, np.stack([self.shape, 1 - self.shape]))
        return fit.combine(self.profile.sign * np.eye(2))

    @cached_property
    def weight(self) -> float:
        """The mean weight of a neighbour within the end."""
        return float(self.profile.bands(self.end).value[0])

    @cached_property
    def correlation(self) -> float:
        """Between the future and the neighbours before the drop, given all else."""
        return correlation(self.profile.grams, self.shape)

    @property
    def lingers(self) -> bool:
        """Whether clear weight is left at the last rings, so that more of them may find more."""
        inner, tail = self.levels.value
        heavy = tail > _LINGERING_SHARE * inner and self.levels.t[1] > _LINGERING_ERRORS
        return bool(heavy or self.end > _FARTHEST * self.profile.edges[-1])

    @property
    def falls(self) -> bool:
        """Whether the weight is seen to drop by half."""
        fall = self.levels.combine(np.array([1, -_FALL]))
        return bool(fall.t > SURE and self.end < _FARTHEST * self.profile.edges[-1])

    @cached_property
    def least_inner(self) -> float:
        """The least that the weight of the nearer half can be. For a mere shell it is 0 or less."""
        fit = self.profile.bands((self.profile.nearest + self.end) / 2, self.end)
        return float(self.profile.sign * fit.value[0] - SURE * fit.error[0])

    @property
    def shoulder(self) -> float:
        """What is left just after the drop, above the tail, as a share of the plateau."""
        plateau, after, tail = self.profile.bands(self.middle, 1.4 * self.middle).value
        return float((after - tail) / (plateau - tail))

    def sharpness(self, width: float = 0.25) -> tuple[float, float]:
        """The fall from just before the drop to after it, as a share of the plateau, with error.

        `width` is that of the two bands, as a share of the drop's distance.
        """
        fit = self.profile.bands(*self.middle * np.array([1 - width, 1, 1 + width]))
        plateau, before, after, _ = fit.value
        seen = self.profile.nearest < (1 - width) * self.middle and fit.error[:3].all()
        if plateau * self.profile.sign <= 0 or not seen:
            return 0.0, np.inf
        share = (before - after) / plateau
        return share, float(fit.combine(np.array([-share, 1, -1, 0]) / plateau).error)
