"""Crawling cells: they turn in continuous time, and follow, attract, avoid and push each other."""

from typing import NamedTuple

import numpy as np

from ..core.kernels import kernel
from ..core.neighbours import as_points, build_cells, gather, nearest_image
from ..settings.simulation import LINKS, SimulationSettings
from ..work import tell_progress

SUBSTEPS = 10  # in a frame


class Rules(NamedTuple):
    """Rates are per frame. A rule that is off has the radius 0."""

    box: float
    speed: float
    align: float
    align_radius: float
    turn: float
    turn_radius: float
    exclusion_speed: float
    exclusion_radius: float
    leaders: int  # the first cells
    weights: np.ndarray  # [source, target], where 0 is a follower and 1 a leader


def crawl(settings: SimulationSettings) -> dict[str, np.ndarray]:
    """The tracks' columns, each (frame, cell)."""
    n, rules = settings.n_agents, _rules(settings)
    for_motion, for_errors = np.random.default_rng(settings.seed).spawn(2)
    points = as_points(for_motion.uniform(0, settings.box, (n, 2)))
    polarity = for_motion.uniform(-np.pi, np.pi, n)
    wander = np.sqrt(2 / settings.persistence / SUBSTEPS)
    record, total = np.empty((3, settings.frames, n)), settings.burn_in + settings.frames
    for t in range(-settings.burn_in, settings.frames):
        tell_progress("Simulating", settings.burn_in + t, total)
        if t >= 0 and settings.wound:
            points[:, 1] = _healing(settings, points[:, 1], t)
        if t >= 0:
            measured = points[:, 1:] + for_errors.normal(0, settings.position_noise, (n, 2))
            record[:2, t], record[2, t] = measured.T % settings.box, polarity
        _crawl_a_frame(rules, points, polarity, for_motion.normal(0, wander, (SUBSTEPS, n)))
    tell_progress("Simulating", total, total)
    weight = np.where(np.arange(n) < settings.leaders, settings.leader_weight, 1.0)
    columns = dict(zip(("y", "x", "polarity"), record, strict=True))
    return columns | {"weight": np.tile(weight, (settings.frames, 1))}


def _healing(settings: SimulationSettings, y: np.ndarray, t: int) -> np.ndarray:
    """Frame 0 parts the cells. From then on, those near the wound are carried into it."""
    middle = settings.box / 2
    side, away = np.sign(y - middle), abs(y - middle)
    if not t:
        return y + side * settings.wound / 2 * (1 - away / middle)
    edge = max(0, settings.wound / 2 - settings.wound_speed * (t - 1))
    fading = np.exp(-(away - edge).clip(0) / settings.wound_depth)
    return y - side * min(settings.wound_speed, edge) * fading


def _rules(settings: SimulationSettings) -> Rules:
    return Rules(
        settings.box,
        settings.speed,
        settings.align,
        settings.reaches.get("follow", 0.0),
        settings.turn,
        settings.turn_radius,
        settings.exclusion_speed,
        settings.exclusion_radius,
        settings.leaders,
        np.multiply(LINKS[settings.links], [[1.0], [settings.leader_weight]]),
    )


@kernel
def _crawl_a_frame(
    rules: Rules, points: np.ndarray, polarity: np.ndarray, wander: np.ndarray
) -> None:
    """Move `points` and `polarity` on by Euler sub-steps, with the random turns in `wander`."""
    n, box, dt = len(points), rules.box, 1 / len(wander)
    reach = max(rules.align_radius, rules.turn_radius, rules.exclusion_radius)
    found, squared = np.empty(n + 1, np.int32), np.empty(n + 1)
    for turns in wander:
        before, sines, cosines = points.copy(), np.sin(polarity), np.cos(polarity)
        cells = build_cells(before, max(reach, 1e-6 * box), np.array([0.0, box, box]))
        for i in cells.order:
            sine, cosine = sines[i], cosines[i]
            vy, vx, spin = rules.speed * sine, rules.speed * cosine, 0.0
            for k in range(gather(cells, before[i], reach, found, squared) if reach > 0 else 0):
                j, distance = found[k], np.sqrt(squared[k])
                if distance == 0:  # the cell itself
                    continue
                weight = rules.weights[int(j < rules.leaders), int(i < rules.leaders)]
                if distance <= rules.align_radius:
                    spin += rules.align * weight * (sines[j] * cosine - cosines[j] * sine)
                if distance <= max(rules.turn_radius, rules.exclusion_radius):
                    to_y = nearest_image(before[j, 1] - before[i, 1], box) / distance
                    to_x = nearest_image(before[j, 2] - before[i, 2], box) / distance
                    if distance <= rules.turn_radius:
                        spin += rules.turn * weight * (to_y * cosine - to_x * sine)
                    if distance < rules.exclusion_radius:
                        push = rules.exclusion_speed * (1 - distance / rules.exclusion_radius)
                        vy, vx = vy - push * to_y, vx - push * to_x
            points[i, 1] = (before[i, 1] + vy * dt) % box
            points[i, 2] = (before[i, 2] + vx * dt) % box
            polarity[i] = nearest_image(polarity[i] + spin * dt + turns[i], 2 * np.pi)
