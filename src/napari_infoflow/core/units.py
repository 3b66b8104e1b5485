"""Units as files spell them, in µm and seconds."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import Any

from .errors import InputError

Size = tuple[float, str]  # so many of "µm", "s" or "px"

# Only these are taken for units in a column's name, where pint would read the "a" of "x_a" as a
# year. They also spare nearly every file the quarter of a second that pint takes to load.
COMMON: dict[str, Size] = {
    r"nm|nanomet(er|re)s?": (1e-3, "µm"),
    r"[uμ]m|\\u00b5m|microns?|micromet(er|re)s?": (1.0, "µm"),
    r"mm|millimet(er|re)s?": (1e3, "µm"),
    r"cm|centimet(er|re)s?": (1e4, "µm"),
    r"inch(es)?": (25400.0, "µm"),
    r"m|met(er|re)s?": (1e6, "µm"),
    r"[uμ]s|microseconds?": (1e-6, "s"),
    r"ms|msec|milliseconds?": (1e-3, "s"),
    r"s|secs?|seconds?": (1.0, "s"),
    r"mins?|minutes?": (60.0, "s"),
    r"h|hrs?|hours?": (3600.0, "s"),
    r"d|days?": (86400.0, "s"),
    r"px|pix|pixels?": (1.0, "px"),
}
NO_UNIT = {"none", "frame", "frames"}
# What pint may add. Its other units are false friends here: "au" is no astronomical unit.
SCIENTIFIC = {"meter": "µm", "angstrom": "µm", "second": "s"}
# A number and its unit. A comma is a decimal mark, but not in "1,800", which could be either.
TIME_PART = r"(?![1-9]\d{0,2},\d{3}(?!\d))(\d*[.,]?\d+(?:[eE][+-]?\d+)?)\s*([^\W\d]*)\.?\s*"
LONGEST_TIME_TEXT = 40


def microns(unit: object, amount: Any = 1) -> float | None:
    """`amount` of `unit` in µm, or None unless that is a positive length."""
    return _convert(unit, amount, "µm")


def seconds(unit: object, amount: Any = 1) -> float | None:
    """`amount` of `unit` in seconds, or None unless that is a positive time."""
    return _convert(unit, amount, "s")


def parse_time(text: str) -> float:
    """The seconds in a typed time, such as "30 min" or "1 h 30 min". A bare number is seconds."""
    text = text.strip()
    if len(text) <= LONGEST_TIME_TEXT and re.fullmatch(f"(?>{TIME_PART})+", text):
        parts = [(float(n.replace(",", ".")), unit) for n, unit in re.findall(TIME_PART, text)]
        sizes = [seconds(unit or "s" * (len(parts) == 1)) or math.nan for _, unit in parts]
        if math.isfinite(total := sum(n * s for (n, _), s in zip(parts, sizes, strict=True))):
            return total
    raise InputError(
        f"{text[:LONGEST_TIME_TEXT]!r} is not a time. Type it like 90 s, 30 min or 1.5 h"
    )


def common_unit(text: object) -> str | None:
    """The standard unit, µm, s or px, for text that is surely a length, a time or pixels."""
    size = _common(_bare(text))
    return size[1] if size else None


def calibration(pixel_size: float | None, frame_interval: float | None) -> dict[str, Any]:
    """The attrs for whichever of the two is known."""
    space = {"pixel_size": pixel_size, "unit": "µm"} if pixel_size else {}
    time = {"frame_interval": frame_interval, "time_unit": "s"} if frame_interval else {}
    return space | time


def _convert(unit: object, amount: Any, target: str) -> float | None:
    name = _bare(unit)
    factor, standard = _common(name) or _rare(name) or (1.0, None)
    if standard == target and 0 < float(amount or 0) < math.inf:
        return float(amount) * factor
    return None


def _bare(unit: object) -> str:
    """Without brackets, and with the micro sign as a Greek mu."""
    return unicodedata.normalize("NFKC", str(unit)).strip(" ()[].")


@lru_cache
def _common(name: str) -> Size | None:
    return next((size for names, size in COMMON.items() if re.fullmatch(names, name.lower())), None)


@lru_cache
def _rare(name: str) -> Size | None:
    if not name.isalpha() or name.lower() in NO_UNIT:
        return None
    import pint

    registry: Any = pint.get_application_registry()
    for prefix, base, _ in registry.parse_unit_name(name):
        if standard := SCIENTIFIC.get(base):
            return float(registry.Quantity(1, prefix + base).m_as(standard)), standard
    return None
