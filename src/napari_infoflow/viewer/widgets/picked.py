"""From the layers that the user picked to a result. All of it runs off the GUI thread."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from ...analyses import Settings
from ...core.data import position_columns
from ...core.errors import InputError
from ...influence import Agents
from ...io import align_tracks, results
from ...pipeline import analyze, signal_image_of
from ...pipeline.analysis import provenance_of
from ...result import Result, background_of
from ...settings.influence import InfluenceSettings
from ..layers.arrows import is_field
from ..layers.images import labels_from_layer
from ..layers.movies import Movie, stack_from_layer
from ..layers.placement import Placement
from ..layers.result import ShownResult, base_name
from ..layers.showing import record_of
from ..layers.tracks import tracks_from_layer

MOVIE_ROLES = ("signal", "ratio")


class Recipe(NamedTuple):
    """What it takes to get the numbers on screen again."""

    settings: Settings
    source: str | None
    layer: str  # stands in for a source that is no file
    mask: np.ndarray | None = None
    regions: np.ndarray | None = None

    def save(self, path: Path) -> Settings:
        return results.save_settings(self.settings, path, mask=self.mask, regions=self.regions)


class PickedChannel(NamedTuple):
    layer: Any
    number: int | None


class Gathered(NamedTuple):
    data: Any
    placement: Placement
    settings: Settings
    image: Any
    regions: np.ndarray | None
    replays: bool


@dataclass(frozen=True)
class PickedLayers:
    """A layer of vectors or tracks, and how to analyse it."""

    layer: Any
    settings: InfluenceSettings
    channels: tuple[PickedChannel, ...] = ()  # one for an intensity, and two for a ratio
    regions: Any = None
    extras: dict[Any, dict[str, Any]] = field(default_factory=dict)

    @property
    def layers(self) -> dict[str, Any]:
        movies = {
            role: channel.layer for role, channel in zip(MOVIE_ROLES, self.channels, strict=False)
        }
        regions = {} if self.regions is None else {"regions": self.regions}
        return {"data": self.layer} | regions | movies

    def analyse(self, earlier: ShownResult | None = None) -> ShownResult:
        """Find the radius and the leaders, unless the `earlier` result is this very one."""
        got = self.gather()
        if earlier is not None and self._repeats(earlier, got):
            return earlier
        result = analyze(got.data, got.settings, image=got.image, regions=got.regions)
        inputs, result = WeakValueDictionary(self.layers), self._with_source(result)
        return ShownResult(result, base_name(self.layer), got.placement, inputs, got.image)

    def unanalysed(self) -> Result:
        """A result that holds only the data."""
        got = self.gather()
        data = {"field" if is_field(self.layer) else "tracks": got.data}
        return self._with_source(
            Result(**data, settings=got.settings.model_copy(update={"extras": {}}))
        )

    def _with_source(self, result: Result) -> Result:
        record = record_of(self.layer)
        if source := record.get("source"):
            result = replace(result, provenance=provenance_of(source))
        if (stack := record.get("stack")) is not None:
            result = replace(result, background=background_of(stack))
        return replace(result, mask=record.get("mask"))

    def recipe(self, shown: ShownResult | None) -> Recipe:
        """What replays this choice, with the extras of the `shown` result if it is this one."""
        got, record = self.gather(), record_of(self.layer)
        if not got.replays:
            raise InputError(
                "The movie that the signal is read from is not a whole file, so settings cannot "
                "name it. Save it, and open it again."
            )
        settings = shown.result.settings if shown and self._repeats(shown, got) else got.settings
        source, mask = record.get("source"), record.get("mask")
        return Recipe(settings, source, self.layer.name, mask, got.regions)

    def gather(self) -> Gathered:
        """Read the layers, and word the choice as settings that give the same from the files."""
        record = record_of(self.layer)
        settings = Settings(
            **record.get("settings", {}), influence=self.settings, extras=self.extras
        )
        if is_field(self.layer):
            data, placement = record["data"], record["placement"]
            if "flow" in record["settings"]:  # so that its movie gives the same again
                settings = settings.updated(tracking={"track_cells": False})
        else:
            data, placement = tracks_from_layer(self.layer)
            settings = settings.updated(influence={"box": self.settings.box or box_of(data)})
        movies = [self._read(channel, settings) for channel in self.channels]
        if movies and isinstance(data, pd.DataFrame):
            data = align_tracks(data, movies[0].stack)
            placement = placement if "z" in position_columns(data) else movies[0].placement
        for role, movie in zip(MOVIE_ROLES, movies, strict=False):
            file = (
                None if role == "signal" and movie.source == record.get("source") else movie.source
            )
            named = {f"{role}_movie": file, f"{role}_channel": movie.settings.channel}
            settings = settings.updated(images=named)
        stacks = tuple(movie.stack for movie in movies)
        image = stacks[0] if len(stacks) == 1 else stacks or None
        regions = None if self.regions is None else _labels(self.regions, placement, data)
        replays = all(movie.source for movie in movies)
        return Gathered(data, placement, settings, image, regions, replays)

    def _repeats(self, earlier: ShownResult, got: Gathered) -> bool:
        result, unasked = earlier.result, {"extras": self.extras, "tracking": got.settings.tracking}
        return (
            (got.replays or dict(earlier.inputs) == self.layers)
            and earlier.data.equals(got.data)
            and result.settings.model_copy(update=unasked) == got.settings
            and np.array_equal(np.asarray(result.regions), np.asarray(got.regions))
        )

    def _read(self, channel: PickedChannel, settings: Settings) -> Movie:
        chosen = {} if channel.number is None else {"channel": channel.number}
        return stack_from_layer(channel.layer, settings.updated(stack=chosen).stack)


def for_movie(settings: Settings, movie: Movie) -> Settings:
    """The plane and the mask are those on screen."""
    return settings.updated(stack=movie.settings.model_dump(), images={"mask": None})


def box_of(data: Any) -> Any:
    """The periodic box that simulated tracks come with."""
    return data.attrs.get("box")


def _labels(layer: Any, placement: Placement, data: Any) -> np.ndarray:
    """The layer's regions from frame and pixel 0 to the end of the data and of its movie."""
    ends = dict(zip(placement.axes, placement.bounds[1], strict=True))
    last = {
        axis: max(float(data[axis].max()) / placement.steps[axis], ends[axis]) for axis in "tyx"
    }
    return labels_from_layer(
        layer, placement, **{k: np.arange(round(n) + 1) for k, n in last.items()}
    )


def agents_of(shown: ShownResult) -> Agents:
    """A result that was made elsewhere reads its signal from the files that its settings name."""
    if shown.image is None:
        shown.image = signal_image_of(shown.result)
    return shown.agents
