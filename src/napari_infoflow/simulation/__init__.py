"""Modified Vicsek models with a known answer, and movies of them."""

from .camera import render
from .presets import PRESETS, zone_labels
from .vicsek import calibration, simulate

__all__ = ["PRESETS", "calibration", "render", "simulate", "zone_labels"]
