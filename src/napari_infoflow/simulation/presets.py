"""Ready-made scenes, each with a known answer."""

from typing import Any

import numpy as np

from ..core.neighbours import nearest_image
from ..settings.simulation import SimulationSettings
from .tracks import calibration


def _review(**changes: Any) -> SimulationSettings:
    """The review's box, with one leader and one follower unless changed."""
    scene = {"n_agents": 2, "leaders": 1, "frames": 5000, "box": 10, "radius": 3, "speed": 0.3}
    return SimulationSettings(**scene | changes)


def _tissue(**rules: Any) -> SimulationSettings:
    """Crawling cells about 23 px apart, which follow nobody unless given a radius."""
    scene = {"model": "crawling", "n_agents": 300, "frames": 100, "box": 400, "speed": 1.5}
    return SimulationSettings(**scene | {"radius": 0} | rules)


def _led_tissue(**rules: Any) -> SimulationSettings:
    return _tissue(**{"frames": 200, "leaders": 30, "leader_weight": 1} | rules)


PRESETS = {
    "Flock": SimulationSettings(),
    "Leader zones": SimulationSettings(
        n_agents=500, frames=300, radius=48, zones=((110, 120, 24, 8), (270, 260, 24, 8))
    ),
    "Independent cells": SimulationSettings(radius=0),
    "Leader cells": SimulationSettings(frames=200, radius=40, leaders=26, leader_weight=5),
    "Mixed radii": SimulationSettings(radius_spread=0.2),
    "Relay": SimulationSettings(
        n_agents=500, frames=300, radius=0, relay=((96, 72, 48), (192, 192, 48), (288, 312, 48))
    ),
    "Crawling flock": _tissue(radius=50),
    "Sheet": _tissue(radius=50, exclusion_radius=20),
    "Crowd": _tissue(exclusion_radius=22),
    "Avoid": _tissue(n_agents=120, turn=-0.6, turn_radius=30),
    "Attract": _tissue(n_agents=120, turn=0.03, turn_radius=60, exclusion_radius=16),
    "Heeded leaders": _led_tissue(radius=40, align=0.02, leader_weight=5),
    "Heedless leaders": _led_tissue(radius=40, align=0.06, links="leaders heed nobody"),
    "Attracting leaders": _led_tissue(
        turn=0.25, turn_radius=40, exclusion_radius=14, links="one way"
    ),
    "Wound": _tissue(n_agents=520, frames=50, box=480, speed=0.3, exclusion_radius=10, wound=200),
    "Waves": _tissue(
        n_agents=256,
        frames=120,
        box=320,
        speed=0,
        exclusion_radius=22,
        position_noise=0.1,
        burn_in=200,
        waves=((100, 90, 10, 3, 110), (220, 230, 45, 4, 100), (110, 100, 80, 3, 90)),
    ),
    "Type A: neither keeps direction": _review(links="one way", memory="nobody"),
    "Type B: the follower keeps direction": _review(links="one way", memory="followers"),
    "Type C: the leader keeps direction": _review(links="one way", memory="leaders"),
    "Type D: both keep direction": _review(links="one way"),
    "Leaders and linked followers": _review(n_agents=8, leaders=2, links="not between leaders"),
    "Leaders and unlinked followers": _review(
        n_agents=8, leaders=2, links="only leaders with followers"
    ),
    "Two cells, radii 2 and 4": _review(frames=20_000, radius=4, leader_radius=2, leader_weight=1),
}


def zone_labels(settings: SimulationSettings) -> np.ndarray:
    """The zones of a simulation as a label image, to pass as ``regions``.

    Parameters
    ----------
    settings : SimulationSettings
        Such as one of the `PRESETS`.

    Returns
    -------
    (y, x) integer array
        The relay zones are 1, 2, ..., and the leader zones follow them; 0 is outside.

    Examples
    --------
    >>> np.unique(zone_labels(PRESETS["Relay"])).tolist()
    [0, 1, 2, 3]
    """
    pixel_size = calibration(settings).pixel_size
    along = np.arange(round(settings.box / pixel_size)) * pixel_size
    labels = np.zeros((len(along), len(along)), np.int32)
    for label, (y, x, radius, *_) in enumerate((*settings.relay, *settings.zones), 1):
        dy, dx = nearest_image(along - y, settings.box), nearest_image(along - x, settings.box)
        labels[(np.hypot(dy[:, None], dx) <= radius) & (labels == 0)] = label
    return labels
