"""Does a cell answer what its neighbours did before, or only share what they do now?

In a flow that carries all cells along, what the neighbours do at the same moment is at least as
good a guide. In a passing wave that holds for the nearest of them. Where they steer, only what they
did before counts.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from ..agents.prepared import FEWEST_BLOCKS, Agents
from ..agents.regression import Coefficients, Model, pooled, regress, thinned
from .profile import SURE

_SAMPLES = 100_000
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


def time_order(movies: Sequence[Agents], start: float, radius: float, reach: float) -> Order:
    """Compare the two signals of the neighbours from `start` to `radius`, within `reach`."""
    outer = min(_TAIL * radius, reach)
    inner = min(radius, outer)
    edges = np.array([start / 2, start, (start + inner) / 2, inner, outer])
    models = (Model(agents, edges, simultaneous=True) for agents in movies)
    grams = pooled([model.grams(thinned(model.agents, _SAMPLES))[0] for model in models])
    if grams.n_blocks < FEWEST_BLOCKS:
        return Order.OPEN
    # Nearer windows hold the target's own cells, so their present signal is the answer itself.
    windows = bool(movies[0].footprint)
    matrices = grams.of(grams.signal[4:], ignoring=grams.signal[:4] if windows else None)
    tail = float(movies[0].drift_removed and radius < outer)

    def levels(bands: list[list[int]]) -> Coefficients:
        """The earlier and the present weight of the first band."""
        fit = regress(matrices, np.kron(bands, np.eye(2)))
        less_tail = np.eye(len(bands))[0] - tail * np.eye(len(bands))[-1]
        return fit.combine(np.kron(less_tail[:, None], np.eye(2)))

    disc, nearest = levels([[1, 1, 0], [0, 0, 1]]), levels([[1, 0, 0], [0, 1, 0], [0, 0, 1]])
    sign, far_more = np.sign(disc.value.sum()), _MORE if windows else _FAR_MORE
    (before, now), lead = sign * disc.value, disc.combine(sign * np.array([1, -1])).t

    def precedes(factor: float) -> bool:
        passing = nearest.combine(sign * np.array([-1, factor])).t > SURE
        return before > factor * now and not passing

    if lead > _CLEAR_ERRORS and precedes(far_more):
        return Order.DELAYED
    if lead > 1 and precedes(_MORE):
        return Order.EARLIER
    return Order.SIMULTANEOUS if now > far_more * before and -lead > _CLEAR_ERRORS else Order.OPEN
