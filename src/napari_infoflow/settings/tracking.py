"""Settings for finding and following single cells."""

from typing import Any

from .base import SettingsModel, option

SMALLEST_DIAMETER = 3


class TrackingSettings(SettingsModel):
    """How a movie of nuclei, or its masks, become tracks."""

    diameter: float | None = option(
        None,
        "Cell size (px)",
        "The width of a typical nucleus or spot. Raise it if one nucleus is found twice, and "
        "lower it if neighbours are taken for one. Unless set, it is chosen from the movie.",
        essential=True,
        ge=SMALLEST_DIAMETER,
    )
    sensitivity: float = option(
        1.0,
        "Sensitivity",
        "At 2, cells half as bright are still found; at 0.5, they must be twice as bright.",
        essential=True,
        ge=0.02,
        le=10,
    )
    max_gap: int = option(
        2,
        "Longest gap (frames)",
        "A cell that is missed for up to this many frames keeps its track, with no position in "
        "those frames.",
        ge=0,
        le=10,
    )
    z_spacing: float | None = option(
        None,
        "Z spacing",
        "The distance between planes, in the movie's unit. Unless set, it is the movie's own.",
        gt=0,
    )


class RouteSettings(TrackingSettings):
    """Whether a whole analysis tracks the cells of a movie, and how."""

    track_cells: bool | None = option(
        None,
        "Track cells",
        "Whether to follow single cells as well as the flow, and take the radius from them. By "
        "default, where the movie shows separate cells that can be followed.",
        essential=True,
    )

    @property
    def options(self) -> dict[str, Any]:
        """What `track` takes."""
        return self.model_dump(exclude={"track_cells"})
