"""Numbers as they are written in sentences and on axes, in the units that people use.

Stored numbers are in seconds. Whatever shows one to a person goes through `quantity` or `readable`.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

SECONDS_IN = {"s": 1, "min": 60, "h": 3600}
LONGEST = 120  # 90 s and 90 min are said so, and 120 min is 2 h


class Shown(NamedTuple):
    """Stored numbers times the `factor` are in the unit that the `text` names."""

    factor: float
    text: str


def digits(value: float) -> str:
    """Three significant digits, never in scientific notation."""
    return np.format_float_positional(value, 3, unique=False, fractional=False, trim="-")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def readable(unit: str, values: ArrayLike) -> Shown:
    """The unit that suits the longest of some times in "s", or the typical rate in ".../s".

    >>> readable("µm/s", [0.0002, 0.000725])
    Shown(factor=3600, text='µm/h')
    """
    if unit != "s" and not unit.endswith("/s"):
        return Shown(1, unit)
    sizes = np.abs(np.asarray(values, float))
    if not (sizes := sizes[np.isfinite(sizes) & (sizes > 0)]).size:
        return Shown(1, unit)
    if unit == "s":
        name = next((name for name, n in SECONDS_IN.items() if sizes.max() / n < LONGEST), "h")
        return Shown(1 / SECONDS_IN[name], name)
    name = next((name for name, n in SECONDS_IN.items() if np.median(sizes) * n >= 1), "h")
    return Shown(SECONDS_IN[name], unit.removesuffix("s") + name)


def readable_label(label: str, values: ArrayLike) -> Shown:
    """As `readable`, for a label that ends with its unit in brackets, such as "Speed (µm/s)"."""
    if not (parts := re.fullmatch(r"(.*)\(([^()]+)\)", label)):
        return Shown(1, label)
    factor, unit = readable(parts[2], values)
    return Shown(factor, f"{parts[1]}({unit})")


def quantity(value: float, unit: str, interval: tuple[float, float] | None = None) -> str:
    """A stored number with its unit, and perhaps its interval, for a sentence.

    >>> quantity(0.000725, "µm/s", (0.0007, 0.00075)), quantity(1800, "s"), quantity(3, "frame")
    ('2.61 µm/h (2.52 to 2.7)', '30 min', '3 frames')
    """
    factor, unit = readable(unit, value or interval or 0)
    number = digits(factor * value)
    unit += "s" * (unit == "frame" and number != "1")
    ends = f" ({' to '.join(digits(factor * end) for end in interval)})" if interval else ""
    return f"{number} {unit}".strip().replace(" 1/", " per ") + ends


def moment(time: float, unit: str) -> str:
    """A point in time, for a sentence: "frame 25" or "2.5 h"."""
    return f"frame {time:.0f}" if unit == "frame" else quantity(time, unit)


def clock(seconds: float, interval: float, longest: float) -> str:
    """A time stamp, in one form for all frames of a movie, and fine enough to tell them apart.

    >>> clock(45_000, 300, 90_000), clock(90, 30, 600), clock(0.25, 0.05, 9)
    ('12 h 30 min', '1 min 30 s', '0.25 s')
    """
    if interval < 1 or longest < LONGEST:
        decimals = max(0, -int(np.floor(np.log10(interval))))
        decimals += not _is_multiple(interval, 10**-decimals)
        return f"{seconds:.{decimals}f} s"
    finest = max(n for n in SECONDS_IN.values() if n == 1 or _is_multiple(interval, n))
    coarsest = max(finest, SECONDS_IN[readable("s", longest).text])
    left = finest * round(seconds / finest)
    parts: list[str] = []
    for name, n in reversed(SECONDS_IN.items()):
        if finest <= n <= coarsest:
            whole, left = divmod(left, n)
            parts.append(f"{whole:0{2 if parts else 1}} {name}")
    return " ".join(parts)


def _is_multiple(size: float, step: float) -> bool:
    """Within 1%, since a microscope's 3 min are 180.05 s."""
    return bool(abs(step * round(size / step) - size) <= 0.01 * size)
