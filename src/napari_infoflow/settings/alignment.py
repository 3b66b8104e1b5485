"""Settings for checking a flow against tracks."""

from .base import SettingsModel, option


class AlignmentSettings(SettingsModel):
    """Which cells an arrow is compared with."""

    radius: float | None = option(
        None,
        "Radius R",
        "How near an arrow a cell must be to count, in the flow's unit of length. By default R0, "
        "the radius of a circle that holds one cell where the cells are.",
        essential=True,
        gt=0,
    )
