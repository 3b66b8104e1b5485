"""Settings for measuring the flow."""

from typing import Literal

from .base import SettingsModel, option

SMALLEST_WINDOW, LARGEST_WINDOW = 8, 512

EngineName = Literal["numba", "openpiv"]


class FlowSettings(SettingsModel):
    """How a movie becomes a field of arrows."""

    window: int | None = option(
        None,
        "Window (px)",
        "The side of the square of image behind each arrow. Small windows follow single cells; "
        "large ones follow faster motion and dimmer images. Unless set, it is chosen from the "
        "movie.",
        essential=True,
        ge=SMALLEST_WINDOW,
        le=LARGEST_WINDOW,
    )
    overlap: float = option(
        0.5,
        "Overlap",
        "The fraction of a window shared with the next one. More overlap gives more arrows, "
        "but no finer detail.",
        ge=0,
        le=0.9,
    )
    engine: EngineName = option(
        "numba",
        "Engine",
        "numba is the fast built-in method. openpiv is an independent, slower one, to "
        "cross-check it.",
    )
    remove_background: bool = option(
        False,
        "Remove background",
        "Subtract glow and shading wider than a window, like Fiji's Subtract Background. "
        "For bright cells on a darker ground.",
    )
    equalise: bool = option(
        False,
        "Equalise contrast",
        "Bring dim and bright areas to a similar contrast. Use it when dim cells get no arrows.",
    )
