"""Settings of the influence analysis."""

from typing import Any, Self, TypedDict

from pydantic import field_validator, model_validator

from ..core.signals import DEFAULT_SIGNAL, SIGNALS
from .base import SettingsModel, option
from .options import with_options

MOST_STATES = 10_000


class SignalSettings(SettingsModel):
    """What is compared between agents, and over which time step."""

    signal: str = option(
        DEFAULT_SIGNAL,
        "Signal",
        f"What the cells pass on: {', '.join(SIGNALS)}, or a track column.",
        essential=True,
    )
    target_signal: str | None = option(
        None, "Response", "What changes in the neighbours, if it is not the same signal."
    )
    frames: tuple[int, int] | None = option(
        None, "Time range", "The first frame, and the frame after the last one."
    )
    lag: int | None = option(
        None,
        "Lag",
        "How many steps after the signal the response is read. Automatic: chosen from the data "
        "together with the stride, or 1 if only that is given.",
        ge=1,
        le=1000,
    )
    history: int = option(
        1, "History", "How many of a cell's own past steps are allowed for.", ge=1, le=8
    )
    stride: int | None = option(
        None,
        "Stride",
        "Frames in one step. Automatic: chosen from the data together with the lag, or 1 if only "
        "that is given.",
        ge=1,
        le=1000,
    )
    bins: int = option(6, "Bins", "How many levels the signal is sorted into.", ge=2, le=21)
    box: float | tuple[float, ...] | None = option(
        None, "Periodic box", "The side of the box, for simulations that wrap round."
    )
    remove_drift: bool | None = option(
        None,
        "Remove drift",
        "Subtract the shift, zoom and rotation that each frame's cells share. "
        "Automatic: from 20 cells upward.",
    )
    seed: int = option(0, "Seed", "Fixes the random draws behind baselines and intervals.", ge=0)

    @field_validator("frames", mode="before")
    @classmethod
    def _as_pair(cls, frames: Any) -> Any:
        if isinstance(frames, range | slice):
            if frames.step not in (None, 1):
                raise ValueError("a time range has no step; use stride for that")
            return frames.start or 0, 2**31 - 1 if frames.stop is None else frames.stop
        return frames

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if (states := self.bins ** (self.history + 2)) > MOST_STATES:
            raise ValueError(
                f"{self.bins} bins with a history of {self.history} make {states:,} states, "
                f"and the limit is {MOST_STATES:,}. Use fewer bins or a shorter history."
            )
        return self


class AgentInputs(SettingsModel):
    """What agents are made with besides their settings. No settings file holds these."""

    image: Any = option(
        None, "Image", "The (t, y, x) stack that an intensity is read from, or a pair for a ratio."
    )
    regions: Any = option(
        None, "Regions", "A (y, x) or (t, y, x) label image, in pixels. Each label is one agent."
    )
    workers: int | None = option(None, "Threads", "How many threads to use; by default all cores.")


class AgentOptions(TypedDict, total=False):
    """`SignalSettings` and `AgentInputs`, as keyword options."""

    signal: str
    target_signal: str | None
    frames: tuple[int, int] | range | slice | None
    lag: int | None
    history: int
    stride: int | None
    bins: int
    box: float | tuple[float, ...] | None
    remove_drift: bool | None
    seed: int
    image: Any
    regions: Any
    workers: int | None


with_agent_options = with_options(SignalSettings, AgentInputs)


class InfluenceSettings(SignalSettings):
    """The signal, and the radius within which leaders are sought."""

    radius: float | None = option(
        None,
        "Leader radius",
        "Cells within this distance count as neighbours. Automatic: the interaction radius.",
        gt=0,
    )
