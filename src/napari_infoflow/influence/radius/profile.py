"""One neighbour's weight against distance: is there any, where does it drop, and how sharply?

Many regressions, such as one for each agent, are measured side by side.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from ..agents.regression import Coefficients, block_error, correlation, fitted, regress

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
_SHARP_BANDS, _STEEP_BANDS = 0.25, 0.12  # on each side of a drop, as a share of its distance


class Drop(NamedTuple):
    """Where the weight of one regression drops. Weights are those of one neighbour."""

    shape: np.ndarray  # by ring, from 1 to 0
    end: float  # where it has all but gone
    spread: tuple[float, float]  # of the end, over 95% of the draws of a bootstrap over blocks
    grain: float  # what the rings cannot resolve
    gains: np.ndarray  # how well it fits in each draw
    weight: float  # the mean within the end
    correlation: float  # between the future and the neighbours before the drop, given all else
    inner_t: float  # of the weight before the drop
    least_inner: float  # that the weight of the nearer half can be; for a mere shell, 0 or less
    falls: bool  # whether the weight is seen to drop by half
    lingers: bool  # whether clear weight is left at the last rings, so that more may find more
    sharpness: float  # the fall from just before the drop to after it, as a share of the plateau
    sharpness_error: float
    steepness: float  # the same across narrower bands
    shoulder: float  # what is left just after the drop, above the tail, as a share of the plateau

    def interval(self, blur: float) -> tuple[float, float]:
        """A 95% interval for the end, where distances are uncertain by `blur`."""
        margin = np.hypot(self.grain, blur)
        return float(max(0, self.spread[0] - margin)), float(self.spread[1] + margin)


@dataclass(frozen=True, eq=False)
class RingProfile:
    """The weights of one kind of column, in the rings between some `edges`."""

    grams: np.ndarray  # [block, regression, column, column]: the future and rings, given all else
    edges: np.ndarray
    sign: int  # of the weight that is sought
    pairs: np.ndarray  # [regression, ring]: about how many neighbours a target has
    blur: float = 0.0  # the width that the measurement gives to a sharp edge
    contact: bool = False  # whether the law may end within a ring or two, as a push does

    @cached_property
    def total(self) -> np.ndarray:
        return self.grams.sum(0)

    @cached_property
    def nearest(self) -> np.ndarray:
        """The distance from which each regression has pairs."""
        within = self.pairs.cumsum(1)
        return self.edges[(within > _RARE * np.minimum(1, within[:, -1:])).argmax(1)]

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

    def thinning(self, regression: int, distance: float) -> float:
        """The density of pairs at about a `distance`, as a share of that well within it."""
        near, before, after = self.inside(distance * np.array([0.6, 0.85, 1.25]))
        by_ring = np.array([self.pairs[regression], np.diff(self.edges**2)])
        pairs, areas = by_ring @ np.array([near, after - before]).T
        return float(pairs[1] * areas[0] / (pairs[0] * areas[1] + 1e-300))

    def bands(self, *cuts: float | np.ndarray) -> Coefficients:
        """The weights of the bands that `cuts` divide the rings into, in all or each regression."""
        bounds = np.stack(np.broadcast_arrays(0, *cuts, np.inf), axis=-1)
        return regress(self.grams, np.diff(self.inside(bounds), axis=-2))

    @cached_property
    def _discs(self) -> tuple[Coefficients, np.ndarray]:
        """[regression, disc]: the weight in each of a few discs alone, and the disc's spread."""
        scales = np.r_[[_CONTACT_SCALE] * self.contact, _SCALES]
        nearest = self.nearest[:, None]
        discs = np.ascontiguousarray(self.inside(nearest + scales * (self.edges[-1] - nearest)).mT)
        mixed = self.grams[..., 1:] @ discs
        variances = np.einsum("...rd,...rd->...d", mixed[..., 1:, :], discs)
        fit = fitted(variances[..., None, None], mixed[..., 0, :, None])
        return fit, np.sqrt(variances.sum(0).clip(0))

    def p_values(self, sign: int) -> np.ndarray:
        """Of any weight of this sign, for each regression."""
        fit, spreads = self._discs
        tested = (sign * fit.value[..., 0] > 0) & (spreads > 0) & (self.total[:, :1, 0] > 0)
        return np.minimum(1, spreads.shape[1] * fit.p[..., 0].min(1, initial=1, where=tested))

    @cached_property
    def bounds(self) -> np.ndarray:
        """The largest correlation that each regression does not rule out."""
        (fit, spreads), future = self._discs, self.total[:, :1, 0]
        bounds = (
            (abs(fit.value) + SURE * fit.error)[..., 0] * spreads / np.sqrt(future.clip(1e-300))
        )
        return np.ma.median(np.ma.masked_where((spreads == 0) | (future <= 0), bounds), 1).filled(
            np.inf
        )

    @cached_property
    def correlations(self) -> np.ndarray:
        """Between the future and the neighbours in all rings, given all else."""
        return correlation(self.total, np.ones(len(self.middles)))

    def drops(
        self, wanted: np.ndarray, seed: int, softness: tuple[float, ...] = (), every: int = 1
    ) -> dict[int, Drop]:
        """The best-fitting drop with a free tail, for each `wanted` regression by its number.

        It is sharp, or else as wide as one of `softness` times its distance. The bootstrap tries
        `every` so many of its places.
        """
        if not wanted.any():
            return {}
        n_blocks, numbers = len(self.grams), np.flatnonzero(wanted)
        draws = np.random.default_rng(seed).multinomial(n_blocks, [1 / n_blocks] * n_blocks, _DRAWS)
        numbers = numbers[self.nearest[numbers].argsort(kind="stable")]
        some = replace(self, grams=self.grams.take(numbers, 1), pairs=self.pairs[numbers])
        cuts = np.r_[0, np.flatnonzero(np.diff(some.nearest)) + 1, len(numbers)]
        parts = (some._placed(slice(*alike), softness, draws, every) for alike in pairwise(cuts))
        shape, middle, ends, drawn, gains = map(np.concatenate, zip(*parts, strict=True))
        end = ends.mean(1)
        low, high = np.quantile(drawn[..., 0], 0.025, 1), np.quantile(drawn[..., 1], 0.975, 1)
        spread = zip(np.minimum(low, end), np.maximum(high, end), strict=True)
        gap = (np.diff(ends)[:, 0] > 0) & np.diff(drawn).all((1, 2))  # may end anywhere in a ring
        grain = np.where(gap, 1.25, 0.6) * np.diff(self.edges)[self.edges[1:-1].searchsorted(end)]
        figures = some._figures(shape, middle if softness else end, end)
        drops = map(Drop, shape, end.tolist(), spread, grain, gains, *figures)
        return dict(zip(numbers.tolist(), drops, strict=True))

    def _placed(
        self, alike: slice, softness: tuple[float, ...], draws: np.ndarray, every: int
    ) -> tuple[np.ndarray, ...]:
        """The best drops of regressions with the same `nearest`, which so try the same shapes.

        Gives each one's shape, middle and `_tied_ends`, and the latter and the gain in each draw.
        """
        middles, ends, shapes, places = self._candidates(self.nearest[alike.start], softness)
        best = _best(self._gains(self.total[None, alike], shapes, np.ones((1, 1))))[:, 0]
        chosen = (best.cumsum(1) > best.sum(1, keepdims=True) // 2).argmax(1)
        tried = places % every == 0
        gains = self._gains(self.grams[:, alike], shapes[tried], draws.astype(float))
        drawn = _tied_ends(_best(gains), ends[tried])
        return shapes[chosen], middles[chosen], _tied_ends(best, ends), drawn, gains.max(2)

    def _candidates(self, nearest: float, softness: tuple[float, ...]) -> tuple[np.ndarray, ...]:
        """Each drop that is tried: its middle, its end, its shape, and the number of its place."""
        first = nearest / 2 if softness else nearest
        radii = np.linspace(np.sqrt(first), np.sqrt(self.edges[-1]), _PLACES + 1)[2:-3] ** 2
        if not softness:
            return radii, radii, self.inside(radii, self.blur), np.arange(len(radii))
        blurs = np.outer(softness, radii)
        peaks = special.ndtr((radii - nearest) / blurs)
        places = np.nonzero(seen := peaks > _GONE)[1]
        radii, blurs = radii[places], blurs[seen]
        ends = radii - blurs * special.ndtri(_GONE * peaks[seen])
        return radii, ends, self.inside(radii, blurs), places

    def _gains(self, grams: np.ndarray, shapes: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """[regression, draw, shape]: what a shape explains, beyond the level that all rings share.

        Each of the `draws` says how often it takes each block of the `grams`.
        """
        sums = grams[..., 1:].sum(-1)
        future, rings = sums[..., :1], sums[..., 1:]
        parts = *_along(grams, shapes), rings @ shapes.T, future, rings.sum(-1, keepdims=True)
        explained, variance, shared, level, whole = (draws @ p.swapaxes(0, 1) for p in parts)
        whole += 1e-30
        explained -= shared * (level / whole)
        shared *= shared
        variance -= np.divide(shared, whole, out=shared)
        np.maximum(variance, 0, out=variance)
        variance += 1e-9 * whole
        explained /= np.sqrt(variance, out=variance)
        return explained if self.sign > 0 else np.negative(explained, out=explained)

    def _figures(self, shape: np.ndarray, middle: np.ndarray, end: np.ndarray) -> list[list]:
        """The fields of `Drop` from its weight on. `middle` is half-way down."""
        levels = regress(self.grams, np.stack([shape, 1 - shape], 1)).combine(self.sign * np.eye(2))
        (inner, tail), (inner_t, tail_t) = levels.value.T, levels.t.T
        heavy = (tail > _LINGERING_SHARE * inner) & (tail_t > _LINGERING_ERRORS)
        farthest = _FARTHEST * self.edges[-1]
        halves = self.bands((self.nearest + end) / 2, end)
        plateau, after, beyond = self.bands(middle, 1.4 * middle).value.T
        figures = (
            self.bands(end).value[:, 0],
            correlation(self.total, shape),
            inner_t,
            self.sign * halves.value[:, 0] - SURE * halves.error[:, 0],
            (levels.combine(np.array([1, -_FALL])).t > SURE) & (end < farthest),
            heavy | (end > farthest),
            *self._sharpness(middle, _SHARP_BANDS),
            self._sharpness(middle, _STEEP_BANDS)[0],
            (after - beyond) / np.where(plateau == beyond, np.nan, plateau - beyond),
        )
        return [figure.tolist() for figure in figures]

    def _sharpness(self, middle: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
        fit = self.bands((1 - width) * middle, middle, (1 + width) * middle)
        seen = (self.nearest < (1 - width) * middle) & fit.error[:, :3].all(1)
        seen &= fit.value[:, 0] * self.sign > 0
        plateau = np.where(seen, fit.value[:, 0], np.inf)
        share = (fit.value[:, 1] - fit.value[:, 2]) / plateau
        pulls = (fit.pulls[..., 1] - fit.pulls[..., 2] - share * fit.pulls[..., 0]) / plateau
        return share, np.where(seen, block_error(pulls), np.inf)


def _along(grams: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[..., shape]: the product of each mixture of rings with the future, and with itself."""
    a, b = np.triu_indices(shapes.shape[1])
    squares = shapes[:, a] * shapes[:, b] * np.where(a == b, 1, 2)
    flat = grams.reshape(-1, grams.shape[-1] ** 2)
    variances = flat.take((a + 1) * grams.shape[-1] + b + 1, 1) @ squares.T
    return grams[..., 0, 1:] @ shapes.T, variances.reshape(*grams.shape[:-2], -1)


def _best(gains: np.ndarray) -> np.ndarray:
    """Drops tie where no pair is at the distances between them."""
    top = gains.max(-1, keepdims=True)
    return gains >= top - 1e-7 * abs(top)


def _tied_ends(best: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """[..., 2]: the least and the greatest end among the `best`."""
    order = ends.argsort()
    best, ends = best.take(order, -1), ends[order]
    return np.stack([ends[best.argmax(-1)], ends[::-1][best[..., ::-1].argmax(-1)]], -1)
