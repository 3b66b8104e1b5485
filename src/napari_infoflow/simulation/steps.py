"""The time loop of the modified Vicsek model."""

from typing import NamedTuple

import numpy as np

from ..space import build_cells, gather, nearest_image
from ..work import kernel

RELAY_SCATTER = 0.25  # how far a cell strays from its zone's drive, as a share of the noise


class Model(NamedTuple):
    """Who heeds whom. The weight of j on another i is ``weight[j] * links[group[j], group[i]]``."""

    box: float
    speed: float
    noise: float
    radius: np.ndarray  # (n,) of the receiver
    weight: np.ndarray  # (n,)
    group: np.ndarray  # (n,)
    links: np.ndarray  # (groups, groups)
    own: np.ndarray  # (n,) stands in for `links` between an agent and itself
    memory: np.ndarray  # (n,)
    zones: np.ndarray  # (k, 4) y, x, radius, weight
    relay: np.ndarray  # (k, 3) y, x, radius


@kernel
def _disc_at(discs: np.ndarray, y: float, x: float, box: float) -> int:
    """The first disc that holds the point, or -1."""
    for k in range(len(discs)):
        dy, dx = nearest_image(y - discs[k, 0], box), nearest_image(x - discs[k, 1], box)
        if dy * dy + dx * dx <= discs[k, 2] ** 2:
            return k
    return -1


@kernel
def advance(
    model: Model,
    points: np.ndarray,
    aim: np.ndarray,
    chance: np.ndarray,
    drives: np.ndarray,
    record: np.ndarray,
) -> None:
    """Fill `record` (y, x, heading, weight; frame; agent), moving `points` and `aim` along.

    `aim` is the direction that each agent takes next, before noise. `chance` (frame, agent, 2) is
    uniform in ±0.5, and `drives` (frame, relay zone) holds directions.
    """
    n, box = len(points), model.box
    radius, group, links = model.radius, model.group, model.links
    sides = np.array([0.0, box, box])
    reach = max(radius.mean(), 1e-6 * box)
    found, squared = np.empty(n + 1, np.int32), np.empty(n + 1)
    pull = np.empty((n, 3))  # sine, cosine, weight
    for t in range(len(chance)):
        for i in range(n):
            y, x = points[i, 1], points[i, 2]
            turn = model.noise * chance[t, i, 0]
            driven, zone = _disc_at(model.relay, y, x, box), _disc_at(model.zones, y, x, box)
            heading = drives[t, driven] + RELAY_SCATTER * turn if driven >= 0 else aim[i] + turn
            aim[i] = heading = nearest_image(heading, 2 * np.pi)
            weight = model.weight[i] * (model.zones[zone, 3] if zone >= 0 else 1.0)
            pull[i, 0], pull[i, 1], pull[i, 2] = np.sin(heading), np.cos(heading), weight
            record[0, t, i], record[1, t, i] = y, x
            record[2, t, i], record[3, t, i] = heading, weight

        cells = build_cells(points, reach, sides)
        for i in cells.order:
            sine, cosine = pull[i, 0], pull[i, 1]
            if not model.memory[i]:
                aim[i] = 2 * np.pi * chance[t, i, 1]
                sine, cosine = np.sin(aim[i]), np.cos(aim[i])
            weight = model.own[i] * pull[i, 2]
            sine, cosine = weight * sine, weight * cosine
            count = gather(cells, points[i], radius[i], found, squared) if radius[i] > 0 else 0
            for k in range(count):
                j = found[k]
                weight = pull[j, 2] * links[group[j], group[i]] * (j != i)
                sine += weight * pull[j, 0]
                cosine += weight * pull[j, 1]
            if sine != 0 or cosine != 0:
                aim[i] = np.arctan2(sine, cosine)

        for i in range(n):
            points[i, 1] = (points[i, 1] + model.speed * pull[i, 0]) % box
            points[i, 2] = (points[i, 2] + model.speed * pull[i, 1]) % box
