"""Files that are dropped on napari: tracks, fields, movies that it cannot open, and results."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import napari
from napari.utils.notifications import show_info
from qtpy.QtCore import QTimer

from ...core.errors import InputError
from ...io import results
from ...pipeline.warming import warm_up
from ..layers.arrows import follow_frames
from ..layers.files import napari_s_own, notes_of, open_layer
from ..layers.movies import Movie, is_movie, stack_from_layer
from ..layers.result import result_layers
from ..layers.showing import LayerData, add_colour_bar, record_in
from .workbench import open_workbench

Reader = Callable[[str], list[LayerData]]


def data_reader(path: str | list[str]) -> Reader | None:
    return None if isinstance(path, list) else _read_data


def result_reader(path: str | list[str]) -> Reader | None:
    return _read_result if isinstance(path, str) and results.is_result(path) else None


def _read_data(path: str) -> list[LayerData]:
    if layers := napari_s_own(path):  # so that one remembered choice of reader serves every CSV
        return layers
    warm_up()
    movie = None
    if viewer := napari.current_viewer():
        movie = _top_movie(viewer)
        follow_frames(viewer)
    layer_data = open_layer(path, movie=movie)
    notes = notes_of(layer_data)
    if (scenes := record_in(layer_data)["data"].attrs.get("scenes", 1)) > 1:
        notes += f" This is the first of {scenes} scenes. InfoFlow's Open buttons offer the others."
    if notes := notes.strip():
        show_info(notes)
    return [layer_data]


def _top_movie(viewer: napari.Viewer) -> Movie | None:
    for layer in filter(is_movie, reversed(viewer.layers)):
        with suppress(InputError):
            return stack_from_layer(layer)
    return None


def _read_result(path: str) -> list[LayerData]:
    viewer = napari.current_viewer()
    layers = result_layers(results.load(path), () if viewer is None else viewer.layers)
    if viewer is not None:
        follow_frames(viewer)
        viewer.layers.events.inserted.connect(_add_colour_bar)  # napari ignores a repeat
        QTimer.singleShot(0, _show_plots)
    return layers


def _add_colour_bar(event: Any) -> None:
    if (viewer := napari.current_viewer()) and event.value in viewer.layers:
        add_colour_bar(viewer, event.value)


def _show_plots() -> None:
    if viewer := napari.current_viewer():  # it is still open
        open_workbench(viewer, "Influence")
