"""What to take from a movie file or a track table."""

from typing import Literal, Self, TypedDict

from pydantic import model_validator

from .base import Seconds, SettingsModel, option

Role = Literal["track_id", "t", "z", "y", "x", "scene"]
Projection = Literal["max", "mean", "none"]
LengthUnit = Literal["px", "nm", "µm", "mm"]
Repeats = Literal["auto", "split", "refuse"]


class StackSettings(SettingsModel):
    """The part of an image to analyse, and its calibration."""

    channel: int | None = option(
        None,
        "Channel",
        "The channel to analyse, counted from 0. By default the first, or the brightness of a "
        "colour image.",
        essential=True,
        ge=0,
    )
    z: int | None = option(
        None, "Z plane", "One plane, counted from 0. By default all planes are projected.", ge=0
    )
    projection: Projection = option(
        "max",
        "Z projection",
        "How to combine the planes when no single one is chosen. With none, cells are tracked in "
        "3D, and the flow is that of the brightest plane at each pixel.",
    )
    scene: int = option(
        0, "Scene", "The position, well or series of an input with several, counted from 0.", ge=0
    )
    names: str | None = option(
        None,
        "Name parts",
        "For a folder of images, a letter for each part of the file names that varies: t is time, "
        "p position, z plane, c channel, and i is ignored. By default the names must tell.",
        pattern="^[tpzciTPZCI]+$",
    )
    frames: tuple[int, int] | None = option(
        None,
        "Time range",
        "The first frame, counted from 0, and the frame to stop before. By default all.",
    )
    crop: tuple[int, int, int, int] | None = option(
        None, "Crop", "A rectangle in pixels, as in Fiji: x, y, width, height."
    )
    axes: str | None = option(
        None,
        "Axes",
        "The order of the axes where the file has them wrong or unnamed, such as tyx or tzcyx: "
        "t is time, z depth, c channel and s the colours of an RGB image.",
        pattern="^[tzcyxsTZCYXS]+$",
    )
    pixel_size: float | None = option(
        None,
        "Pixel size (µm)",
        "The width of a pixel in µm. By default it is read from the file.",
        essential=True,
        gt=0,
    )
    frame_interval: Seconds | None = option(
        None,
        "Frame interval (s)",
        "The time from one frame to the next: seconds, or with a unit, such as 30 min. By default "
        "it is read from the file.",
        essential=True,
        gt=0,
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.frames and not 0 <= self.frames[0] < self.frames[1]:
            raise ValueError("the time range must start at frame 0 or later, and before its end")
        if self.crop and (min(self.crop[:2]) < 0 or min(self.crop[2:]) < 1):
            raise ValueError("the crop needs an x and y of 0 or more, and a width and height")
        axes = (self.axes or "yx").lower()
        if len(set(axes)) < len(axes) or not {"y", "x"} <= set(axes):
            raise ValueError("the axes must include y and x, and each letter only once")
        return self


class StackOptions(TypedDict, total=False):
    """`StackSettings` as keywords, for editors."""

    channel: int | None
    z: int | None
    projection: Projection
    scene: int
    names: str | None
    frames: tuple[int, int] | None
    crop: tuple[int, int, int, int] | None
    axes: str | None
    pixel_size: float | None
    frame_interval: float | str | None


class TrackSettings(SettingsModel):
    """How to understand a table of tracks."""

    columns: dict[Role, str] = option(
        {},
        "Columns",
        "The table's own names for track_id, t, x, y, z and scene, where they are not recognised.",
    )
    scene: int = option(
        0, "Scene", "The well or position of a table with several movies, counted from 0.", ge=0
    )
    sheet: str | None = option(
        None, "Sheet", "The sheet of an Excel file. By default, the one that holds tracks."
    )
    unit: LengthUnit | None = option(
        None,
        "Positions are in",
        "The unit of x and y. By default it is read from the file, or else taken as pixels.",
    )
    pixel_size: float | None = option(
        None,
        "Pixel size (µm)",
        "The width of the tracked movie's pixels in µm. It turns positions in pixels into µm.",
        essential=True,
        gt=0,
    )
    frame_interval: Seconds | None = option(
        None,
        "Frame interval (s)",
        "The time from one frame to the next: seconds, or with a unit, such as 30 min. By default "
        "it is read from the file.",
        essential=True,
        gt=0,
    )
    z_spacing: float | None = option(
        None,
        "Plane spacing (µm)",
        "The µm from one plane to the next, where z counts planes. By default z is taken to be in "
        "the unit of x.",
        gt=0,
    )
    first_frame: int | None = option(
        None,
        "First frame is number",
        "The table's number for the movie's first frame. By default 1 for Imaris, Manual "
        "Tracking and CellProfiler, and otherwise 0.",
    )
    repeats: Repeats = option(
        "auto",
        "Repeated rows",
        "What to do where a track has several positions in one frame. Split keeps them all, as "
        "separate tracks. Auto does so too, unless the table seems to hold several movies.",
    )


class TrackOptions(TypedDict, total=False):
    """`TrackSettings` as keywords, for editors."""

    columns: dict[str, str]
    scene: int
    sheet: str | None
    unit: LengthUnit | None
    pixel_size: float | None
    frame_interval: float | str | None
    z_spacing: float | None
    first_frame: int | None
    repeats: Repeats
