"""One pydantic model for each step of the analysis, and `Settings`, which holds them all."""

from .analysis import Settings

__all__ = ["Settings"]
