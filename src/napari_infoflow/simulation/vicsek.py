"""A modified Vicsek model: once a frame, each agent takes its neighbours' mean heading."""

from typing import NamedTuple

import numpy as np

from ..core.kernels import kernel
from ..core.neighbours import Cells, as_points, build_cells, gather, nearest_image
from ..settings.simulation import LINKS, SimulationSettings
from ..work import tell_progress

POINTS_PER_BLOCK = 200_000
RELAY_SCATTER = 0.25  # how far a cell strays from its zone's drive, as a share of the noise
SINE, COSINE, WEIGHT, OWN_SINE, OWN_COSINE, RADIUS, GROUP, AIM = range(8)  # one cache line an agent

MEMORY = {"everyone": [1, 1], "leaders": [0, 1], "followers": [1, 0], "nobody": [0, 0]}


class Swarm(NamedTuple):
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


def flock(settings: SimulationSettings, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The tracks' columns, each (frame, agent). `arrays` holds any values given agent by agent."""
    for_model, for_motion = np.random.default_rng(settings.seed).spawn(2)
    model = _model(settings, arrays, for_model)
    record = _run(model, settings.frames, for_motion)
    columns = dict(zip(("y", "x", "heading", "weight"), record, strict=True))
    if "weights" in arrays and arrays["weights"].ndim == 2:
        columns["weight"] *= arrays["weights"].max(1)
    if np.ptp(model.radius) > 0:
        columns["radius"] = np.tile(model.radius, (settings.frames, 1))
    return columns


def _model(
    settings: SimulationSettings, arrays: dict[str, np.ndarray], rng: np.random.Generator
) -> Swarm:
    n = settings.n_agents
    group = (np.arange(n) < settings.leaders).astype(np.int64)
    radius = arrays.get("radius", np.full(n, settings.radius))
    if settings.leader_radius is not None:
        radius = np.where(group, settings.leader_radius, radius)
    radius = radius * np.maximum(1 + settings.radius_spread * rng.standard_normal(n), 0)
    memory = arrays.get("memory", np.take(MEMORY[settings.memory], group)) > 0
    weight = arrays.get("weights", np.where(group, settings.leader_weight, 1.0))
    links, own = np.array(LINKS[settings.links], float), np.ones(n)
    if weight.ndim == 2:
        links, own, group, weight = weight, weight.diagonal().copy(), np.arange(n), np.ones(n)
    elif settings.links != "everyone":  # in the review's networks, everyone's own weight is 1
        own = np.divide(1, weight, out=own, where=weight > 0)
    zones, relay = np.reshape(settings.zones, (-1, 4)), np.reshape(settings.relay, (-1, 3))
    motion = settings.box, settings.speed, settings.noise
    return Swarm(
        *motion, radius, weight, group, np.ascontiguousarray(links), own, memory, zones, relay
    )


def _relay_drives(model: Swarm, frames: int, rng: np.random.Generator) -> np.ndarray:
    """(frame, zone) directions: random in the first zone, then passed on with noise."""
    drives = rng.uniform(-np.pi, np.pi, (frames, len(model.relay)))
    for zone in range(1, len(model.relay)):
        drives[1:, zone] = drives[:-1, zone - 1] + drives[1:, zone] * model.noise / (2 * np.pi)
    return drives


def _run(model: Swarm, frames: int, rng: np.random.Generator) -> np.ndarray:
    """y, x, heading and weight, each (frame, agent)."""
    n = len(model.radius)
    points, aim = as_points(rng.uniform(0, model.box, (n, 2))), rng.uniform(-np.pi, np.pi, n)
    drives = _relay_drives(model, frames, rng)
    record, scratch = np.empty((4, frames, n)), np.empty((2, n, 8))
    length = max(1, POINTS_PER_BLOCK // n)
    for start in range(0, frames, length):
        tell_progress("Simulating", start, frames)
        span = slice(start, min(start + length, frames))
        chance = rng.uniform(-0.5, 0.5, (span.stop - start, n, 2))
        advance(model, points, aim, chance, drives[span], tuple(record[:, span]), scratch)
    tell_progress("Simulating", frames, frames)
    return record


@kernel
def advance(
    model: Swarm,
    points: np.ndarray,
    aim: np.ndarray,
    chance: np.ndarray,
    drives: np.ndarray,
    record: tuple[np.ndarray, ...],
    scratch: np.ndarray,
) -> None:
    """Fill `record` (y, x, heading, weight; frame; agent), moving `points` and `aim` along.

    `aim` is the direction that each agent takes next, before noise. `chance` (frame, agent, 2) is
    uniform in ±0.5, and `drives` (frame, relay zone) holds directions. `scratch` is (2, n, 8).
    """
    n, box = len(points), model.box
    sides, reach = np.array([0.0, box, box]), max(model.radius.mean(), 1e-6 * box)
    state = scratch[0]
    for t in range(len(chance)):
        cells = build_cells(points, reach, sides)
        for i in range(n):
            y, x = points[i, 1], points[i, 2]
            turn = model.noise * chance[t, i, 0]
            driven, zone = _disc_at(model.relay, y, x, box), _disc_at(model.zones, y, x, box)
            heading = drives[t, driven] + RELAY_SCATTER * turn if driven >= 0 else aim[i] + turn
            heading = nearest_image(heading, 2 * np.pi)
            weight = model.weight[i] * (model.zones[zone, 3] if zone >= 0 else 1.0)
            record[0][t, i], record[1][t, i] = y, x
            record[2][t, i], record[3][t, i] = heading, weight

            sine, cosine = np.sin(heading), np.cos(heading)
            points[i, 1] = (y + model.speed * sine) % box
            points[i, 2] = (x + model.speed * cosine) % box
            state[i, SINE], state[i, COSINE], state[i, WEIGHT] = sine, cosine, weight
            if not model.memory[i]:
                heading = 2 * np.pi * chance[t, i, 1]
                sine, cosine = np.sin(heading), np.cos(heading)
            own = model.own[i] * weight
            state[i, OWN_SINE], state[i, OWN_COSINE] = own * sine, own * cosine
            state[i, RADIUS], state[i, GROUP] = model.radius[i], model.group[i]
            state[i, AIM] = heading
        _align(cells, scratch, model.links, aim)


@kernel
def _disc_at(discs: np.ndarray, y: float, x: float, box: float) -> int:
    """The first disc that holds the point, or -1."""
    for k in range(len(discs)):
        dy, dx = nearest_image(y - discs[k, 0], box), nearest_image(x - discs[k, 1], box)
        if dy * dy + dx * dx <= discs[k, 2] ** 2:
            return k
    return -1


@kernel
def _align(cells: Cells, scratch: np.ndarray, links: np.ndarray, aim: np.ndarray) -> None:
    """Aim each agent along its neighbours' weighted mean heading.

    The work is done in the order of the cells, where neighbours lie together in memory.
    """
    order, zyx, starts, shape, per_length, box = cells
    n = len(order)
    unsorted, state, places = scratch[0], scratch[1], np.empty_like(order)
    for i in range(n):
        places[i] = i
        for column in range(8):
            state[i, column] = unsorted[order[i], column]
    cells = Cells(places, zyx, starts, shape, per_length, box)
    found, squared, point = np.empty(n + 1, np.int32), np.empty(n + 1), np.zeros(3)
    for i in range(n):
        point[1], point[2], radius = zyx[1, i], zyx[2, i], state[i, RADIUS]
        sine, cosine = state[i, OWN_SINE], state[i, OWN_COSINE]
        for k in range(gather(cells, point, radius, found, squared) if radius > 0 else 0):
            j = found[k]
            weight = state[j, WEIGHT] * links[int(state[j, GROUP]), int(state[i, GROUP])] * (j != i)
            sine += weight * state[j, SINE]
            cosine += weight * state[j, COSINE]
        if sine != 0 or cosine != 0:
            state[i, AIM] = np.arctan2(sine, cosine)
    for i in range(n):
        aim[order[i]] = state[i, AIM]
