"""Modified Vicsek models with a known answer, and movies of them."""

from .camera import render
from .presets import PRESETS, zone_labels
from .vicsek import simulate

__all__ = ["PRESETS", "render", "simulate", "zone_labels"]
