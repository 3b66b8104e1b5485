"""Numbers as they are written in sentences."""

import numpy as np


def digits(value: float) -> str:
    """Three significant digits, never in scientific notation."""
    return np.format_float_positional(value, 3, unique=False, fractional=False, trim="-")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
