"""Tracks of a modified Vicsek model."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.data import Calibration
from ..core.errors import InputError
from ..core.neighbours import as_points
from ..settings.simulation import SimulationSettings
from ..work import tell_progress
from .steps import Model, advance

DEFAULT = SimulationSettings()
POINTS_PER_BLOCK = 200_000
SMALLEST_IMAGE = 64  # px
LONGEST_TRUTH = 1000  # pandas copies attrs at every step, so longer arrays stay out of them

# [source, target], where 0 is a follower and 1 a leader
LINKS = {
    "everyone": [[1, 1], [1, 1]],
    "not between leaders": [[1, 1], [1, 0]],
    "only leaders with followers": [[0, 1], [1, 0]],
    "one way": [[0, 0], [1, 0]],
}
MEMORY = {"everyone": [1, 1], "leaders": [0, 1], "followers": [1, 0], "nobody": [0, 0]}


def simulate(
    n_agents: int = DEFAULT.n_agents,
    frames: int = DEFAULT.frames,
    box: float = DEFAULT.box,
    radius: ArrayLike = DEFAULT.radius,
    speed: float = DEFAULT.speed,
    noise: float = DEFAULT.noise,
    *,
    weights: ArrayLike | None = None,
    memory: ArrayLike = DEFAULT.memory,
    **options: Any,
) -> pd.DataFrame:
    """Simulate agents that turn towards the weighted mean heading of their neighbours.

    Parameters
    ----------
    n_agents, frames, box, speed
        The agents move `speed` a frame in a periodic square of side `box`.
    radius : float or (n,) array
        Each agent heeds those within its own radius. 0 gives independent walkers.
    noise : float
        The width of the uniform turn that is added to each heading, in radians.
    weights : (n,) or (n, n) array, optional
        Each agent's weight, on itself too, or ``w[j, i]``, the weight of j on i.
    memory : (n,) bool array, or "everyone", "leaders", "followers" or "nobody"
        An agent without memory counts a random heading in place of its own.
    **options
        The other fields of `SimulationSettings`: ``seed``, ``zones``, ``relay``,
        ``radius_spread``, ``leaders``, ``leader_weight``, ``leader_radius``, ``links`` and
        ``pixel_size``.

    Returns
    -------
    DataFrame
        ``track_id``, ``t``, ``y``, ``x``, frame after frame. ``heading`` is ``atan2(dy, dx)`` of
        the step that starts there, ``weight`` the agent's weight (its largest, for a matrix), and
        ``radius`` is present where radii differ. ``attrs["truth"]`` holds the parameters, less
        arrays of over 1,000 values.

    Examples
    --------
    >>> simulate(100, 60, box=40, radius=3, speed=0.3, leaders=10, leader_weight=5).shape
    (6000, 6)
    """
    given = {"radius": radius, "memory": memory}
    arrays = {k: v for k, v in given.items() if np.ndim(v) or isinstance(v, bool)}
    plain = {name: value for name, value in given.items() if name not in arrays}
    settings = SimulationSettings(
        n_agents=n_agents, frames=frames, box=box, speed=speed, noise=noise, **plain, **options
    )
    if weights is not None:
        arrays["weights"] = weights
    checked = {name: _per_agent(name, value, settings.n_agents) for name, value in arrays.items()}
    for_model, for_motion = np.random.default_rng(settings.seed).spawn(2)
    model = _model(settings, checked, for_model)
    tracks = _table(model, _run(model, settings.frames, for_motion))
    if "weights" in checked and checked["weights"].ndim == 2:
        tracks["weight"] *= np.tile(checked["weights"].max(1), settings.frames)
    truth = {k: v for k, v in settings.model_dump(mode="json").items() if k not in checked}
    truth |= {name: v.tolist() for name, v in checked.items() if v.size <= LONGEST_TRUTH}
    tracks.attrs = {"box": settings.box, **calibration(settings).attrs, "truth": truth}
    return tracks


def calibration(settings: SimulationSettings) -> Calibration:
    """Pixels, unless the box is too small to be an image; then µm, and finer pixels."""
    if settings.pixel_size is None and settings.box >= SMALLEST_IMAGE:
        return Calibration()
    fitting = 10 ** float(np.floor(np.log10(settings.box / SMALLEST_IMAGE)))
    return Calibration(settings.pixel_size or fitting, "µm")


def _per_agent(name: str, values: Any, n: int) -> np.ndarray:
    try:
        array = np.array(values, float) if np.ndim(values) else np.full(n, float(values))
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers.") from None
    if array.shape != (n,) and (name != "weights" or array.shape != (n, n)):
        raise InputError(f"{name} needs a value for each of {n} agents, not shape {array.shape}.")
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{name} must be finite, and not negative.")
    return array


def _model(
    settings: SimulationSettings, arrays: dict[str, np.ndarray], rng: np.random.Generator
) -> Model:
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
    return Model(
        *motion, radius, weight, group, np.ascontiguousarray(links), own, memory, zones, relay
    )


def _relay_drives(model: Model, frames: int, rng: np.random.Generator) -> np.ndarray:
    """(frame, zone) directions: random in the first zone, then passed on with noise."""
    drives = rng.uniform(-np.pi, np.pi, (frames, len(model.relay)))
    for zone in range(1, len(model.relay)):
        drives[1:, zone] = drives[:-1, zone - 1] + drives[1:, zone] * model.noise / (2 * np.pi)
    return drives


def _run(model: Model, frames: int, rng: np.random.Generator) -> np.ndarray:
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


def _table(model: Model, record: np.ndarray) -> pd.DataFrame:
    _, frames, n = record.shape
    columns = {"track_id": np.tile(np.arange(n), frames), "t": np.repeat(np.arange(frames), n)}
    columns |= dict(zip(("y", "x", "heading", "weight"), record.reshape(4, -1), strict=True))
    if np.ptp(model.radius) > 0:
        columns["radius"] = np.tile(model.radius, frames)
    return pd.DataFrame(columns, copy=False)
