"""The `Arithmetic` of `plain`, compiled to work on sixteen pixels at once."""

from .coarse import energies, search, smooth
from .fine import refine

__all__ = ["energies", "refine", "search", "smooth"]
