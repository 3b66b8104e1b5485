"""The best set of links between tracks and spots, and how close the next best comes.

Each track has (n, k) `options` among the spots, with their log `odds`. No link has the odds 0.
"""

import numpy as np

from ..core.kernels import kernel


def assign(odds: np.ndarray, options: np.ndarray, spots: int) -> np.ndarray:
    """Each track's spot, or -1, so that the sum of the `odds` is highest.

    The time of scipy's sparse solver grows with the square of the tracks, and this in proportion.
    """
    spot, held = np.full(len(odds), -1), np.zeros(len(odds))
    owner, price, cost = np.full(spots, -1), np.zeros(spots), np.full(spots, np.inf)
    _augment(odds, options, owner, price, cost, np.empty((3, spots), np.int64), held, spot)
    return spot


@kernel
def _augment(
    odds: np.ndarray,
    options: np.ndarray,
    owner: np.ndarray,
    price: np.ndarray,
    cost: np.ndarray,
    scratch: np.ndarray,
    held: np.ndarray,
    spot: np.ndarray,
) -> None:
    """The Hungarian method. Each track in turn starts the cheapest chain of displacements, which
    ends at a free spot or with a track that goes without. A search touches only the spots near it.
    """
    reached, bidder, bid = scratch[0], scratch[1], scratch[2]
    for first in range(len(odds)):
        track, paid, settled, count = first, 0.0, 0, 0
        least, loser, end = 0.0, first, -1
        while True:
            for k in range(odds.shape[1]):
                j = options[track, k]
                offer = paid + price[j] - odds[track, k]
                if odds[track, k] > 0 and offer < min(cost[j], least) - 1e-12:
                    if cost[j] == np.inf:
                        reached[count], count = j, count + 1
                    cost[j], bidder[j], bid[j] = offer, track, k
            if settled == count:
                break
            cheapest = settled
            for n in range(settled + 1, count):
                if cost[reached[n]] < cost[reached[cheapest]]:
                    cheapest = n
            j = reached[cheapest]
            if cost[j] >= least:
                break
            if owner[j] < 0:
                least, end = cost[j], j
                break
            reached[cheapest], reached[settled] = reached[settled], j
            track, settled = owner[j], settled + 1
            paid = cost[j] + held[track] - price[j]
            if paid < least:
                least, loser = paid, track
        for n in range(count):
            j = reached[n]
            price[j], cost[j] = price[j] + max(least - cost[j], 0.0), np.inf
        if end < 0:
            end, spot[loser] = spot[loser], -1
        while end >= 0:
            track = owner[end] = bidder[end]
            held[track] = odds[track, bid[end]]
            spot[track], end = end, spot[track]


def owners(spot: np.ndarray, spots: int) -> np.ndarray:
    """Each spot's track, or -1."""
    owner = np.full(spots + 1, -1)
    owner[spot] = np.arange(len(spot))
    return owner[:-1]


def margins(odds: np.ndarray, options: np.ndarray, spot: np.ndarray, spots: int) -> np.ndarray:
    """How much the sum of the odds loses, at least, if a track or its spot is linked otherwise.

    A track takes another option, and that one's owner takes the spot that it left, or a free one.
    """
    owner, own = owners(spot, spots), options == spot[:, None]
    held = np.einsum("ik,ik->i", odds, own)
    track, k = np.nonzero(~own & (odds > 0))
    rival = owner[options[track, k]]
    left = (options[rival] == spot[track, None]) | (owner[options[rival]] < 0)
    instead = np.where(left, odds[rival], 0).max(-1, initial=0)
    loss = held[track] - odds[track, k] + np.where(rival < 0, 0, held[rival] - instead)
    least = np.full(len(spot) + 1, np.inf)
    np.minimum.at(least, track, loss)
    np.minimum.at(least, rival, loss)
    return least[:-1]
