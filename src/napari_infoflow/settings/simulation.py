"""Settings of the simulator and of the camera that films it."""

from collections.abc import Sequence
from math import pi
from typing import Annotated, Literal, Self, TypedDict

from pydantic import Field, model_validator

from .base import StepSettings, option

MOST_POINTS = 200_000_000

Positive = Annotated[float, Field(gt=0)]
Links = Literal["everyone", "not between leaders", "only leaders with followers", "one way"]
Memory = Literal["everyone", "leaders", "followers", "nobody"]


class SimulationSettings(StepSettings):
    """A modified Vicsek model: cells that turn towards the mean direction of their neighbours."""

    n_agents: int = option(260, "Cells", "How many cells there are.", essential=True, ge=1)
    frames: int = option(120, "Frames", "How long the movie is.", essential=True, ge=1)
    box: float = option(
        384.0, "Field width", "A cell that leaves on one side comes back on the other.", gt=0
    )
    radius: float = option(
        56.0,
        "Interaction radius",
        "A cell follows the neighbours within this distance. At 0, cells ignore each other.",
        essential=True,
        ge=0,
    )
    speed: float = option(2.0, "Speed", "The distance that a cell moves in one frame.", ge=0)
    noise: float = option(
        pi,
        "Turning noise",
        "The range of each random turn, in radians: 0 is none, and 6.28 hides all following.",
        essential=True,
        ge=0,
        le=2 * pi,
    )
    radius_spread: float = option(
        0.0,
        "Spread of radii",
        "Each cell gets its own radius, with this standard deviation as a fraction of the mean.",
        ge=0,
        le=1,
    )
    leaders: int = option(0, "Leaders", "How many cells are leaders: the first tracks.", ge=0)
    leader_weight: float = option(
        4.0, "Leader weight", "How many ordinary neighbours one leader counts for.", ge=0
    )
    leader_radius: float | None = option(
        None, "Leaders' radius", "The leaders' own interaction radius, if it differs.", ge=0
    )
    links: Links = option(
        "everyone",
        "Who follows whom",
        "Which neighbours heed each other. 'One way' is followers heeding leaders, and no more.",
    )
    memory: Memory = option(
        "everyone", "Who keeps direction", "The other cells forget their own last direction."
    )
    zones: tuple[tuple[float, float, Positive, Positive], ...] = option(
        (), "Leader zones", "Discs (y, x, radius, weight) inside which a cell counts for more."
    )
    relay: tuple[tuple[float, float, Positive], ...] = option(
        (),
        "Relay zones",
        "Discs (y, x, radius). The first is steered at random, and each of the others follows "
        "the one before it, a frame later.",
    )
    pixel_size: float | None = option(
        None,
        "Pixel size",
        "In µm. If empty, lengths are in pixels, or in µm for a field under 64 wide.",
        gt=0,
    )
    seed: int = option(0, "Random seed", "The same seed gives the same tracks.", ge=0)

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if self.leaders > self.n_agents:
            raise ValueError(f"{self.n_agents} cells cannot include {self.leaders} leaders.")
        if self.n_agents * self.frames > MOST_POINTS:
            raise ValueError(f"Cells times frames must be at most {MOST_POINTS:,}.")
        return self


class SimulationOptions(TypedDict, total=False):
    """The `SimulationSettings` that `simulate` has no parameter of its own for."""

    radius_spread: float
    leaders: int
    leader_weight: float
    leader_radius: float | None
    links: Links
    zones: Sequence[tuple[float, float, float, float]]
    relay: Sequence[tuple[float, float, float]]
    pixel_size: float | None
    seed: int


class RenderSettings(StepSettings):
    """How tracks are drawn as a fluorescence movie of nuclei."""

    sigma: float = option(
        2.5, "Nucleus size", "The standard deviation of each spot, in pixels.", ge=0.3, le=100
    )
    peak: float = option(
        200.0, "Brightness", "Photons at a spot's centre. Fewer make a noisier movie.", ge=0, le=6e4
    )
    background: float = option(
        100.0, "Background", "Photons in a pixel with no cell.", ge=0, le=6e4
    )
    drift: tuple[float, float] = option(
        (0.0, 0.0), "Stage drift", "How far the whole image slides each frame: (y, x) in pixels."
    )
    seed: int = option(0, "Camera seed", "The same seed gives the same camera noise.", ge=0)


class RenderOptions(TypedDict, total=False):
    """`RenderSettings`, as keyword options."""

    sigma: float
    peak: float
    background: float
    drift: tuple[float, float]
    seed: int
