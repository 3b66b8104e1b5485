"""Units as files spell them, in µm and seconds."""

import math
import re
import unicodedata
from typing import Any

_MICRONS = {
    r"nm|nanomet(er|re)s?": 1e-3,
    r"[uμ]m|\\u00b5m|microns?|micromet(er|re)s?": 1.0,
    r"mm|millimet(er|re)s?": 1e3,
    r"cm|centimet(er|re)s?": 1e4,
    r"inch(es)?": 25400.0,
    r"m|met(er|re)s?": 1e6,
}
_SECONDS = {
    r"[uμ]s|microseconds?": 1e-6,
    r"ms|msec|milliseconds?": 1e-3,
    r"s|secs?|seconds?": 1.0,
    r"mins?|minutes?": 60.0,
    r"h|hrs?|hours?": 3600.0,
    r"d|days?": 86400.0,
}


def microns(unit: object, amount: Any = 1) -> float | None:
    """`amount` of `unit` in µm, or None unless that is a positive length."""
    return _convert(_MICRONS, unit, amount)


def seconds(unit: object, amount: Any = 1) -> float | None:
    """`amount` of `unit` in seconds, or None unless that is a positive time."""
    return _convert(_SECONDS, unit, amount)


def is_pixels(unit: object) -> bool:
    return _plain(unit) in {"px", "pix", "pixel", "pixels"}


def is_unit(text: object) -> bool:
    return bool(microns(text) or seconds(text) or is_pixels(text))


def calibration(pixel_size: float | None, frame_interval: float | None) -> dict[str, Any]:
    """The attrs for whichever of the two is known."""
    space = {"pixel_size": pixel_size, "unit": "µm"} if pixel_size else {}
    time = {"frame_interval": frame_interval, "time_unit": "s"} if frame_interval else {}
    return space | time


def _convert(factors: dict[str, float], unit: object, amount: Any) -> float | None:
    for pattern, factor in factors.items():
        if re.fullmatch(pattern, _plain(unit)) and 0 < float(amount or 0) < math.inf:
            return float(amount) * factor
    return None


def _plain(unit: object) -> str:
    """Lower case, without brackets, and with the micro sign as a Greek mu."""
    return unicodedata.normalize("NFKC", str(unit)).lower().strip(" ()[].")
