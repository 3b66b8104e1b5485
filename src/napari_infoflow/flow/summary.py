"""How well the flow was measured, in numbers and in words."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..core.data import Calibration
from ..core.grid import Status, components

MANY_REJECTED = 0.25  # of the windows that hold something
FRAMES_NAMED = 8


@dataclass(frozen=True)
class FlowSummary:
    """The shares of all windows in each state, which add up to 1. ``str()`` is a sentence."""

    valid: float
    rejected: float
    empty: float
    masked: float
    median_speed: float  # NaN without vectors
    speed_unit: str
    frames_without_vectors: tuple[int, ...]

    @property
    def warning(self) -> str:
        """Advice when much of what is in view could not be followed, and otherwise ""."""
        lost = self.rejected / ((self.valid + self.rejected) or 1)
        if lost <= MANY_REJECTED:
            return ""
        return (
            f"Warning: {lost:.0%} of the windows with cells in them could not be followed. "
            "Try another window size, or frames that are closer in time."
        )

    def __str__(self) -> str:
        others = {"empty": self.empty, "masked": self.masked, "rejected": self.rejected}
        rest = ", ".join(f"{_percent(share)} {name}" for name, share in others.items() if share)
        rest = f" ({rest})" if rest else ""
        if not self.valid:
            return f"No motion could be measured in any window{rest}. {self.warning}".strip()
        sentences = [
            f"Motion was measured in {_percent(self.valid)} of the windows{rest}, "
            f"with a median speed of {self.median_speed:.3g} {self.speed_unit}."
        ]
        if frames := self.frames_without_vectors:
            named = ", ".join(map(str, frames[:FRAMES_NAMED]))
            more = f" and {len(frames) - FRAMES_NAMED} more" if frames[FRAMES_NAMED:] else ""
            sentences.append(
                f"There are no arrows in frame{'s' * (len(frames) > 1)} {named}{more}."
            )
        return " ".join([*sentences, self.warning]).strip()


def _percent(share: float) -> str:
    return f"{share:.0%}" if share > 0.005 else "under 1%"


def summarise(field: xr.Dataset) -> FlowSummary:
    """Count a field's states. If it has no ``status``, its missing vectors count as rejected."""
    speed = np.hypot(*components(field))
    measured = np.isfinite(speed)
    status = field.get("status", np.where(measured, Status.MEASURED, Status.REJECTED))
    share = {state: np.count_nonzero(np.asarray(status) == state) / speed.size for state in Status}
    return FlowSummary(
        valid=float(share[Status.MEASURED]),
        rejected=float(share[Status.REJECTED]),
        empty=float(share[Status.EMPTY]),
        masked=float(share[Status.MASKED]),
        median_speed=float(np.median(speed[measured])) if measured.any() else np.nan,
        speed_unit=Calibration.of(field).speed_unit,
        frames_without_vectors=tuple(field["t"].values[~measured.any((1, 2))].tolist()),
    )
