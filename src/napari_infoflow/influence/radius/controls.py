"""Two comparisons that tell an influence from its look-alikes: in time, and in place."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

import numpy as np

from ...core.rows import length
from ..agents.columns import Model
from ..agents.prepared import FEWEST_BLOCKS, Agents
from ..agents.regression import Coefficients, Grams, pooled, regress
from .profile import SURE, Drop, RingProfile

_SAMPLES, _RINGS = 100_000, 5
_ROAMING = 0.6  # reaches; cells that stray farther from their mean place have no usual one
_TAIL = 1.6  # radii; the tail takes up what removing the frame's mean adds at every distance
_FAR_MORE = 3  # times the other weight
_MORE = 1.5  # which is as far as it goes for windows, since each mixes two moments
_CLEAR_ERRORS = 3  # stricter than SURE, since the radius was placed to suit the earlier signal


class Order(IntEnum):
    """Which of the neighbours' two signals weighs more."""

    SIMULTANEOUS = 0  # the present one, by far
    OPEN = 1
    EARLIER = 2  # the earlier one, but not so clearly as to show a cause by itself
    DELAYED = 3


def _pooled_sample(models: Iterable[Model]) -> Grams:
    return pooled([model.grams(model.agents.sample(_SAMPLES)) for model in models])


def time_order(movies: Sequence[Agents], start: float, radius: float, reach: float) -> Order:
    """Does a cell answer what its neighbours did before, or only share what they do now?

    In a flow that carries all cells along, what they do at the same moment is at least as good a
    guide. In a passing wave that holds for the nearest of them. Where they steer, only what they
    did before counts. Those from `start` to `radius` are compared, within `reach`.
    """
    outer = min(_TAIL * radius, reach)
    inner = min(radius, outer)
    edges = np.array([start / 2, start, (start + inner) / 2, inner, outer])
    grams = _pooled_sample(Model(agents, edges, simultaneous=True) for agents in movies)
    if grams.n_blocks < FEWEST_BLOCKS:
        return Order.OPEN
    # Nearer windows hold the target's own cells, so their present signal is the answer itself.
    windows = bool(movies[0].footprint)
    matrices = grams.of(grams.signal[4:], ignoring=grams.signal[:4] if windows else None)
    tail = float(movies[0].drift_removed and radius < outer)

    def levels(bands: list[list[int]], tail: float = tail) -> Coefficients:
        """The earlier and the present weight of the first band."""
        fit = regress(matrices, np.kron(bands, np.eye(2)))
        less_tail = np.eye(len(bands))[0] - tail * np.eye(len(bands))[-1]
        return fit.combine(np.kron(less_tail[:, None], np.eye(2)))

    disc, nearest = levels([[1, 1, 0], [0, 0, 1]]), levels([[1, 0, 0], [0, 1, 0], [0, 0, 1]])
    sign, far_more = np.sign(disc.value.sum()), _MORE if windows else _FAR_MORE
    (before, now), lead = sign * disc.value, disc.combine(sign * np.array([1, -1])).t
    raw_before, raw_now = sign * levels([[1, 1, 0], [0, 0, 1]], 0).value
    owed_to_tail = _MORE * raw_before < raw_now  # in a smooth flow, the tail swings wildly too

    def precedes(factor: float) -> bool:
        passing = nearest.combine(sign * np.array([-1, factor])).t > SURE
        return before > factor * now and not (passing or owed_to_tail)

    if lead > _CLEAR_ERRORS and precedes(far_more):
        return Order.DELAYED
    if lead > 1 and precedes(_MORE):
        return Order.EARLIER
    return Order.SIMULTANEOUS if now > far_more * before and -lead > _CLEAR_ERRORS else Order.OPEN


def is_anchored(movies: Sequence[Agents], profile: RingProfile, drop: Drop) -> bool:
    """Does a cell answer where its neighbours usually are, rather than where they are now?

    Then it returns to its own anchor, of which the neighbours are only landmarks.
    """
    probes = (agents.strayed[:: 1 + len(agents.rows) // _SAMPLES] for agents in movies)
    if np.median(length(np.concatenate([*probes]))) > _ROAMING * drop.end:
        return False
    edges = np.r_[np.linspace(profile.edges[0], drop.end, _RINGS + 1), 2 * drop.end]
    grams = _pooled_sample(Model(agents, edges, usual=True) for agents in movies)
    shape = np.interp(edges[1:-1] - np.diff(edges[:-1]) / 2, profile.middles, drop.shape)
    matrices = grams.of(grams.towards.reshape(2, -1)[:, 1:-1].ravel())
    now, usual = profile.sign * regress(matrices, np.kron(np.eye(2), shape)).value
    return bool(usual > now)
