"""From a stack to a vector field, and what can be read off that field."""

from .status import Status
from .velocimetry import piv
from .window import suggest_window

__all__ = ["Status", "piv", "suggest_window"]
