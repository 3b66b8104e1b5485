"""One pydantic model for each section of the settings."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """Goes once the viewer imports `Settings` from `analyses`, where it lives."""
    if name != "Settings":
        raise AttributeError(name)
    return import_module("napari_infoflow.analyses").Settings
