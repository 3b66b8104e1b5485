"""Files that are dropped on napari: tracks, vector fields, and movies that it cannot open."""

from collections.abc import Callable
from contextlib import suppress

import napari
from napari.utils.notifications import show_info

from ...core.errors import InputError
from ..layers.arrows import follow_frames
from ..layers.files import notes_of, open_layer
from ..layers.movies import Movie, is_movie, stack_from_layer
from ..layers.showing import LayerData


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    return None if isinstance(path, list) else _read


def _read(path: str) -> list[LayerData]:
    movie = None
    if viewer := napari.current_viewer():
        movie = _top_movie(viewer)
        follow_frames(viewer)
    layer_data = open_layer(path, movie=movie)
    if notes := notes_of(layer_data):
        show_info(notes)
    return [layer_data]


def _top_movie(viewer: napari.Viewer) -> Movie | None:
    for layer in filter(is_movie, reversed(viewer.layers)):
        with suppress(InputError):
            return stack_from_layer(layer)
    return None
