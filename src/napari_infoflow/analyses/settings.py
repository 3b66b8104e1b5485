"""The settings of a whole analysis, and the file that keeps them."""

import tomllib
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import ValidationInfo, field_validator
from pydantic_core import to_jsonable_python

from ..core.errors import InputError
from ..settings.base import SettingsModel, option
from ..settings.flow import FlowSettings
from ..settings.influence import InfluenceSettings
from ..settings.reading import StackSettings, TrackSettings
from ..settings.tracking import RouteSettings
from .registry import declared

FORMAT = 2
MOST_BYTES = 10**6
FILES = ("mask", "regions", "signal_movie", "ratio_movie")


class ImageSettings(SettingsModel):
    """The images that an analysis needs beside its input."""

    mask: str | None = option(
        None, "Mask", "An image that is above 0 where the flow is to be measured."
    )
    regions: str | None = option(
        None, "Regions", "A label image. Each label is analysed as one region."
    )
    signal_movie: str | None = option(
        None, "Signal movie", "The movie that intensities are read from, if it is not the input."
    )
    signal_channel: int | None = option(
        None,
        "Signal channel",
        "The channel that intensities are read from, counted from 0. By default the one analysed.",
        ge=0,
    )
    ratio_movie: str | None = option(
        None, "Divide by movie", "The movie under the line of a ratio, if it is another one."
    )
    ratio_channel: int | None = option(
        None, "Divide by channel", "The channel under the line of a ratio, counted from 0.", ge=0
    )

    @property
    def files(self) -> dict[str, Path]:
        """The files that are named, by setting."""
        return {name: Path(path) for name in FILES if (path := getattr(self, name))}


class Settings(SettingsModel):
    """Everything that decides the result of `analyze`, apart from its input.

    Parameters
    ----------
    stack, tracks : dict, optional
        How a movie or a track table is read, as for `read_stack` and `read_tracks`.
    flow : dict, optional
        The options of `piv`.
    tracking : dict, optional
        The options of `track`, and ``track_cells``, which forces tracking on or off.
    influence : dict, optional
        The options of `as_agents`, and the leaders' ``radius``.
    images : dict, optional
        The files of a mask and regions, and where intensities are read.
    extras : dict, optional
        Further analyses by name, each with a dict of its function's options.

    Examples
    --------
    >>> Settings(flow={"window": 32}, extras={"strongest_links": {"count": 5}}).flow.window
    32
    """

    stack: StackSettings = StackSettings()
    tracks: TrackSettings = TrackSettings()
    flow: FlowSettings = FlowSettings()
    tracking: RouteSettings = RouteSettings()
    influence: InfluenceSettings = InfluenceSettings()
    images: ImageSettings = ImageSettings()
    extras: dict[str, dict[str, Any]] = option({}, "Extras", "Further analyses to run.")

    @field_validator("extras")
    @classmethod
    def _checked(cls, extras: dict[str, dict[str, Any]], info: ValidationInfo) -> dict[str, Any]:
        """Options become what a file can hold. 50 stays 50: fingerprints tell it from 50.0."""
        influence, plain = info.data.get("influence", InfluenceSettings()), {}
        for name, given in extras.items():
            plain[name] = to_jsonable_python(declared(name).checked(given, influence))
            plain[name] |= {
                key: value
                for key, value in given.items()
                if type(value) in (int, list) and value == plain[name][key]
            }
        return plain

    def updated(self, **parts: dict[str, Any]) -> Self:
        """A copy with some values changed: ``settings.updated(flow={"window": 32})``."""
        own = self.model_dump()
        return type(self)(**own | {name: own.get(name, {}) | new for name, new in parts.items()})

    def to_toml(self, path: str | PathLike[str] | None = None) -> str:
        """The text of a settings file, which is also written to `path` if that is given.

        Automatic values are left out. Images in or below the file's folder get relative paths.

        Parameters
        ----------
        path : str or path, optional

        Returns
        -------
        str

        Examples
        --------
        >>> "window = 32" in Settings(flow={"window": 32}).to_toml()
        True
        """
        parts = self.model_dump(mode="json", exclude_none=True)
        parts["extras"] = {
            name: {key: value for key, value in options.items() if value is not None}
            for name, options in parts["extras"].items()
        }
        for name, file in self.images.files.items():
            file = file.absolute()
            if path and file.is_relative_to(folder := Path(path).absolute().parent):
                file = file.relative_to(folder)
            parts["images"][name] = file.as_posix()
        text = tomli_w.dumps({"format": FORMAT} | {k: v for k, v in parts.items() if v})
        if path:
            Path(path).write_text(text, "utf-8")
        return text

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """Read a settings file. What it leaves out takes its default.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        Settings

        Examples
        --------
        >>> _ = Settings(flow={"window": 32}).to_toml("settings.toml")
        >>> Settings.from_toml("settings.toml").flow.window
        32
        """
        path = Path(path).expanduser().absolute()
        try:
            if path.stat().st_size > MOST_BYTES:
                raise InputError("it is too large to be a settings file.")
            settings = cls.parse(path.read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"The settings {path} cannot be read: {error.strerror}.") from error
        except UnicodeError as error:
            raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error
        except InputError as error:
            raise InputError(f"In {path.name}, {error}") from error
        files = settings.images.files.items()
        return settings.updated(images={k: str(path.parent / v.expanduser()) for k, v in files})

    @classmethod
    def parse(cls, text: str) -> Self:
        """The settings in the text of a settings file."""
        try:
            parts = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"a line is not valid TOML: {error}. Write name = value, with a point in decimals, "
                'true and false in lower case, and text in quotes, such as signal = "speed".'
            ) from error
        if not parts:
            raise InputError("there are no settings. Save it again, or leave it out.")
        if str(version := parts.pop("format", FORMAT)) not in map(str, range(1, FORMAT + 1)):
            raise InputError(
                f"the format is {version!r}, and this version of napari-infoflow reads up to "
                f"format {FORMAT}. If a newer version wrote it, update the plugin."
            )
        _check_names(parts)
        return cls(**_from_format_1(parts) if str(version) == "1" else parts)


SECTIONS: dict[str, Any] = {
    name: field.annotation for name, field in Settings.model_fields.items() if name != "extras"
}


def _from_format_1(parts: dict[str, Any]) -> dict[str, Any]:
    """What is now chosen from the data when it is left out had a fixed value."""
    fixed: dict[str, dict[str, Any]] = {
        "influence": {"lag": 1, "stride": 1},
        "tracking": {"track_cells": False},
    }
    sections = {name: parts.get(name, {}) for name in fixed}
    return parts | {k: fixed[k] | v for k, v in sections.items() if isinstance(v, dict)}


def _check_names(parts: dict[str, Any]) -> None:
    """Refuse a misspelt or misplaced name, and say what was probably meant."""
    homes: dict[str, str] = {}
    for section, model in SECTIONS.items():
        homes = {name: f"{name} under [{section}]" for name in model.model_fields} | homes
    homes |= {part: f"[{part}]" for part in Settings.model_fields}
    unknown = [(name, "") for name in parts if name not in Settings.model_fields]
    for section, model in SECTIONS.items():
        if isinstance(values := parts.get(section), dict):
            unknown += [
                (name, f" under [{section}]") for name in values.keys() - model.model_fields
            ]
    for name, place in sorted(unknown):
        close = get_close_matches(name.lower(), homes, 1)
        advice = f" Did you mean {homes[close[0]]}?" if close else ""
        raise InputError(f"{name} is not a setting{place}.{advice}")
