"""Simulated tracks of either model, as a table that carries its truth."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.data import Calibration
from ..core.errors import InputError
from ..settings.options import with_options
from ..settings.simulation import SimulationOptions, SimulationSettings
from .crawling import crawl
from .reporter import reporter
from .vicsek import flock

DEFAULT = SimulationSettings()
SMALLEST_IMAGE = 64  # px
LONGEST_TRUTH = 1000  # pandas copies attrs at every step, so longer arrays stay out of them


@with_options(SimulationSettings)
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
    **options: Unpack[SimulationOptions],
) -> pd.DataFrame:
    """Simulate agents that act on their neighbours by known rules.

    By default they are Vicsek agents, which take the weighted mean heading of their neighbours once
    a frame. With ``model="crawling"`` they turn gradually, and can push and attract each other.
    `noise`, `weights`, `memory` and a radius for each agent are for the Vicsek model alone.

    Parameters
    ----------
    n_agents, frames, box, speed
        The agents move `speed` a frame in a periodic square of side `box`.
    radius : float or (n,) array
        Each agent follows those within its own radius. At 0 it follows nobody.
    noise : float
        The width of the uniform turn that is added to each heading, in radians.
    weights : (n,) or (n, n) array, optional
        Each agent's weight, on itself too, or ``w[j, i]``, the weight of j on i.
    memory : (n,) bool array, or "everyone", "leaders", "followers" or "nobody"
        An agent without memory counts a random heading in place of its own.
    **options

    Returns
    -------
    DataFrame
        ``track_id``, ``t``, ``y``, ``x``, frame after frame. ``heading`` is ``atan2(dy, dx)`` of
        the step that starts there, ``weight`` the agent's weight (its largest, for a matrix), and
        ``radius`` is present where radii differ. Crawling cells have ``polarity``, the direction
        that they crawl in at that moment, in place of ``heading``. With `waves`, there is a
        ``reporter``. ``attrs["truth"]`` holds the model's parameters, less arrays of over 1,000
        values.

    Examples
    --------
    >>> simulate(100, 60, box=40, radius=3, speed=0.3, leaders=10, leader_weight=5).shape
    (6000, 6)
    >>> list(simulate(100, 20, box=230, model="crawling", exclusion_radius=20))
    ['track_id', 't', 'y', 'x', 'polarity', 'weight']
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
    if settings.model == "crawling" and checked:
        raise InputError(f"The crawling model takes no {', '.join(checked)} for each cell.")
    columns = crawl(settings) if settings.model == "crawling" else flock(settings, checked)
    if settings.waves:
        columns["reporter"] = reporter(settings, columns["y"], columns["x"])
    tracks = _table(columns)
    unsaid = {*checked, *settings.ignored} | ({"model"} if settings.model == "Vicsek" else set())
    truth = settings.model_dump(mode="json", exclude=unsaid)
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


def _table(columns: dict[str, np.ndarray]) -> pd.DataFrame:
    frames, n = columns["y"].shape
    rows = {"track_id": np.tile(np.arange(n), frames), "t": np.repeat(np.arange(frames), n)}
    return pd.DataFrame(rows | {name: v.ravel() for name, v in columns.items()}, copy=False)
