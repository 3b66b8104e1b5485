"""A result file that is dropped on napari."""

from collections.abc import Callable
from functools import partial
from typing import Any

import napari
from qtpy.QtCore import QTimer

from ...io.results import is_result, load
from ..layers.arrows import follow_frames
from ..layers.result import result_layers
from ..layers.showing import LayerData, add_colour_bar
from .result_files import open_dock


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    return _read if isinstance(path, str) and is_result(path) else None


def _read(path: str) -> list[LayerData]:
    viewer: Any = napari.current_viewer()
    viewer = getattr(viewer, "__wrapped__", viewer)
    layers = result_layers(load(path), () if viewer is None else viewer.layers)
    if viewer is not None:
        follow_frames(viewer)
        viewer.layers.events.inserted.connect(_add_colour_bar)  # napari ignores a repeat
        QTimer.singleShot(0, partial(_show_plots, viewer))
    return layers


def _add_colour_bar(event: Any) -> None:
    add_colour_bar(event.value)


def _show_plots(viewer: Any) -> None:
    if viewer is napari.current_viewer():  # it is still open
        open_dock(viewer, "Influence")
