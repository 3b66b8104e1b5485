"""Settings of the simulator and of the camera that films it."""

from collections.abc import Sequence
from math import pi
from typing import Annotated, Literal, Self, TypedDict

from pydantic import Field, model_validator

from .base import SettingsModel, option

MOST_POINTS = 200_000_000

Positive = Annotated[float, Field(gt=0)]
Model = Literal["Vicsek", "crawling"]
Links = Literal[
    "everyone",
    "not between leaders",
    "only leaders with followers",
    "one way",
    "leaders heed nobody",
]
Memory = Literal["everyone", "leaders", "followers", "nobody"]

# [source, target], where 0 is a follower and 1 a leader
LINKS = {
    "everyone": [[1, 1], [1, 1]],
    "not between leaders": [[1, 1], [1, 0]],
    "only leaders with followers": [[0, 1], [1, 0]],
    "one way": [[0, 0], [1, 0]],
    "leaders heed nobody": [[1, 0], [1, 0]],
}
ONLY_FOR = {
    "Vicsek": ("noise", "radius_spread", "leader_radius", "memory", "zones", "relay"),
    "crawling": (
        *("align", "turn", "turn_radius", "exclusion_radius", "exclusion_speed"),
        *("persistence", "position_noise", "burn_in", "wound", "wound_speed", "wound_depth"),
    ),
}


class SimulationSettings(SettingsModel):
    """Cells that act on their neighbours by known rules."""

    model: Model = option(
        "Vicsek",
        "Model",
        "Vicsek cells copy their neighbours' direction once a frame. Crawling cells turn "
        "gradually, can push and attract each other, and are measured with errors.",
        essential=True,
    )
    n_agents: int = option(260, "Cells", "How many cells there are.", essential=True, ge=1)
    frames: int = option(120, "Frames", "How long the movie is.", essential=True, ge=1)
    box: float = option(
        384.0, "Field width", "A cell that leaves on one side comes back on the other.", gt=0
    )
    radius: float = option(
        56.0,
        "Interaction radius",
        "A cell follows the neighbours within this distance. At 0, it follows none.",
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
    align: float = option(
        0.03,
        "Following rate",
        "How fast a crawling cell turns to move like each neighbour within the interaction "
        "radius, in radians a frame.",
        essential=True,
        ge=0,
        le=2,
    )
    turn: float = option(
        0.0,
        "Attraction rate",
        "How fast a crawling cell turns towards each neighbour within the attraction radius, in "
        "radians a frame. Below 0, it turns away.",
        essential=True,
        ge=-2,
        le=2,
    )
    turn_radius: float = option(
        0.0,
        "Attraction radius",
        "A crawling cell turns towards, or away from, the neighbours within this distance.",
        essential=True,
        ge=0,
    )
    exclusion_radius: float = option(
        0.0,
        "Pushing radius",
        "Crawling cells closer than this push each other apart. At 0, they can overlap.",
        essential=True,
        ge=0,
    )
    exclusion_speed: float = option(
        6.0,
        "Pushing speed",
        "How far a fully overlapping neighbour pushes a crawling cell in one frame. It falls to 0 "
        "at the pushing radius.",
        gt=0,
    )
    persistence: float = option(
        6.0, "Persistence time", "For how many frames a lone crawling cell keeps direction.", gt=0
    )
    position_noise: float = option(
        0.3,
        "Position error",
        "The standard deviation of the error in a crawling cell's measured y and x.",
        ge=0,
    )
    burn_in: int = option(
        50,
        "Settling frames",
        "For how many frames crawling cells move before the movie starts.",
        ge=0,
    )
    wound: float = option(
        0.0, "Wound width", "An empty strip across the middle, which crawling cells close.", ge=0
    )
    wound_speed: float = option(
        1.2, "Wound speed", "How far each edge of the wound advances in one frame.", ge=0
    )
    wound_depth: float = option(
        60.0, "Wound depth", "How far behind an edge the advance has fallen to 1/e.", gt=0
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
    waves: tuple[tuple[float, float, float, Positive, Positive], ...] = option(
        (),
        "Waves",
        "Rings (y, x, first frame, speed, extent) that spread, and light up a reporter in each "
        "cell that they reach.",
    )
    pixel_size: float | None = option(
        None,
        "Pixel size",
        "In µm. If empty, lengths are in pixels, or in µm for a field under 64 wide.",
        gt=0,
    )
    seed: int = option(0, "Random seed", "The same seed gives the same tracks.", ge=0)

    @property
    def ignored(self) -> list[str]:
        """The options of the other model."""
        return [name for model, names in ONLY_FOR.items() if model != self.model for name in names]

    @property
    def reaches(self) -> dict[str, float]:
        """How far each law reaches, of those among "push", "pull" and "follow" that act."""
        reaches = {
            "push": max(self.exclusion_radius, self.turn_radius * (self.turn < 0)),
            "pull": self.turn_radius * (self.turn > 0),
            "follow": self.radius * (self.align > 0),
        }
        return {law: reach for law, reach in reaches.items() if reach}

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if self.leaders > self.n_agents:
            raise ValueError(f"{self.n_agents} cells cannot include {self.leaders} leaders.")
        unseen = self.burn_in if self.model == "crawling" else 0
        if self.n_agents * (self.frames + unseen) > MOST_POINTS:
            raise ValueError(f"Cells times frames must be at most {MOST_POINTS:,}.")
        return self

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        for name in self.ignored:
            field = type(self).model_fields[name]
            if getattr(self, name) != field.default:
                raise ValueError(
                    f"The {self.model} model has no use for {name} ({field.title}). Leave it at "
                    f"{field.default!r}, or change the model."
                )
        if self.wound >= self.box:
            raise ValueError("The wound must be narrower than the field (box).")
        if bool(self.turn) != bool(self.turn_radius):
            raise ValueError("Attraction needs both a rate (turn) and a radius (turn_radius).")
        if 0 < self.exclusion_radius < self.exclusion_speed / 2:  # a sub-step would overshoot
            raise ValueError(
                "The pushing speed (exclusion_speed) must be at most twice the pushing radius."
            )
        return self


class SimulationOptions(TypedDict, total=False):
    """The `SimulationSettings` that `simulate` has no parameter of its own for."""

    model: Model
    align: float
    turn: float
    turn_radius: float
    exclusion_radius: float
    exclusion_speed: float
    persistence: float
    position_noise: float
    burn_in: int
    wound: float
    wound_speed: float
    wound_depth: float
    radius_spread: float
    leaders: int
    leader_weight: float
    leader_radius: float | None
    links: Links
    zones: Sequence[tuple[float, float, float, float]]
    relay: Sequence[tuple[float, float, float]]
    waves: Sequence[tuple[float, float, float, float, float]]
    pixel_size: float | None
    seed: int


class RenderSettings(SettingsModel):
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
