"""A reporter in each cell, which lights up as waves spread over the field."""

import numpy as np

from ..settings.simulation import SimulationSettings

HEIGHT = 2.0  # of a pulse, in resting levels
RISE = 3.0  # frames from a wave's arrival to the peak
SPREAD, NOISE = 0.1, 0.05  # of the resting level: between cells, and between frames


def reporter(settings: SimulationSettings, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The (frame, cell) level, about 1 at rest, of cells at these places. Waves do not wrap."""
    rng = np.random.default_rng([settings.seed, *b"reporter"])
    t, pulses = np.arange(len(y))[:, None], np.zeros(y.shape)
    for origin_y, origin_x, start, speed, extent in settings.waves:
        distance = np.hypot(y - origin_y, x - origin_x)
        age = (t - start - distance / speed).clip(0) / RISE
        pulses += (distance <= extent) * age * np.exp(1 - age)
    resting = rng.lognormal(0, SPREAD, y.shape[1])
    return resting * (1 + HEIGHT * pulses + rng.normal(0, NOISE, y.shape))
