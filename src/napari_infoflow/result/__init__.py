"""What an analysis found, and where it came from."""

from .provenance import Provenance
from .quality import Quality
from .whole import Extra, Result, background_of

__all__ = ["Extra", "Provenance", "Quality", "Result", "background_of"]
