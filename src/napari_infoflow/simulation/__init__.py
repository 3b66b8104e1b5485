"""Vicsek flocks and crawling cells with a known answer, and movies of them."""

from .camera import render
from .presets import PRESETS, zone_labels
from .tracks import calibration, simulate

__all__ = ["PRESETS", "calibration", "render", "simulate", "zone_labels"]
