"""Which layer came from which, so that nothing outlives what it was made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self
from weakref import ref

from napari.components import ViewerModel
from napari.layers import Layer

from ...core.signals import images_needed
from ...result import Result
from .movies import is_movie
from .showing import find_layer, kind_of, record_of, remove_layer

ORPHAN = " (input removed)"


class Kept(NamedTuple):
    """What was worked out from a flow or tracks. Without `options`, no settings replay it."""

    values: Any
    options: dict[str, Any] | None = None
    images: dict[str, Any] | None = None  # the settings that say where its signal was read


@dataclass(eq=False)
class Origin:
    """A layer of vectors or tracks as it is now, and what has been found from just that."""

    layer: "ref[Layer]"
    data: Any
    findings: dict[str, Kept] = field(default_factory=dict)

    @classmethod
    def of(cls, layer: Layer) -> Self:
        return cls(ref(layer), _content(layer))

    def __deepcopy__(self, _: Any) -> Self:
        """napari copies a duplicated layer's metadata."""
        return self

    @property
    def replaced(self) -> bool:
        return (layer := self.layer()) is not None and _content(layer) is not self.data


def with_findings(result: Result, findings: Mapping[str, Kept]) -> Result:
    """The result with further extras, and with the settings that replay those that can be."""
    extras = {**result.extras, **{name: one.values for name, one in findings.items()}}
    options = {name: one.options for name, one in findings.items() if one.options is not None}
    settings = result.settings.updated(extras=options)
    if not images_needed([settings.influence.signal, settings.influence.target_signal]):
        for one in findings.values():
            settings = settings.updated(images=one.images or {})
    return replace(result, extras=extras, settings=settings)


def drop_stale(viewer: ViewerModel) -> None:
    """Remove the findings whose input has changed, and rename those whose input has gone.

    A finding names its `Origin` in its record. One that the user has renamed is left alone.
    """
    for layer in list(viewer.layers):
        record = record_of(layer)
        if "analysis" in record and "origin" not in record:
            for source in filter(record["analysis"].is_of, viewer.layers):
                record["origin"] = Origin.of(source)
        if "origin" not in record or record.get("name") != layer.name:
            continue
        if record["origin"].replaced:
            viewer.layers.remove(layer)
        elif record["origin"].layer() not in viewer.layers:
            layer.name += ORPHAN


def remove_with_findings(viewer: ViewerModel, name: str) -> None:
    """Remove a layer that `show_layer` made, and what was found from it."""
    if (source := find_layer(viewer, name)) is not None:
        for layer in list(viewer.layers):
            if "origin" in (record := record_of(layer)) and record["origin"].layer() is source:
                remove_layer(viewer, layer.name)
        viewer.layers.remove(source)


def movie_of(viewer: ViewerModel, layer: Layer) -> Layer | None:
    """The movie that a layer lies on: the one that it is named after, or else the next below."""
    if is_movie(layer):
        return layer
    movies = list(filter(is_movie, viewer.layers))
    if named := [movie for movie in movies if layer.name.startswith(f"{movie.name} ")]:
        return max(named, key=lambda movie: len(movie.name))
    below = list(filter(is_movie, viewer.layers[: viewer.layers.index(layer)]))
    return below[-1] if below else next(iter(movies), None)


def lies_on(viewer: ViewerModel, layer: Layer, movie: Layer) -> bool:
    """Whether a layer belongs to this movie, or to another channel of its file."""
    own = movie_of(viewer, layer)
    return own is movie or bool(own and file_of(own) and file_of(own) == file_of(movie))


def file_of(layer: Layer) -> str | None:
    return record_of(layer).get("source") or layer.source.path


def _content(layer: Layer) -> Any:
    return record_of(layer)["data"] if kind_of(layer) in ("field", "tracks") else layer.data
