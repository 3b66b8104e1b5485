"""The choice of a movie: its layer, the part to analyse, its calibration and a mask."""

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from ...core.data import AXES, Calibration
from ...core.errors import InputError
from ...io import AmbiguousAxesError
from ...pipeline import label_image, mask_on
from ...settings import Settings
from ...settings.reading import StackSettings
from ..layers.images import is_regions, labels_from_layer, labels_layer
from ..layers.movies import Movie, is_movie, stack_from_layer
from ..layers.showing import show_layer
from .form import SettingsForm
from .jobs import JobRunner
from .parts import Answer, Rows, column
from .pickers import LayerPicker

Request = Callable[[], tuple[Movie, np.ndarray | None]]


class MovieInput(QWidget):
    """Each movie keeps its own settings, so that one's pixel size is never used for another."""

    changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        rows = Rows()
        column(self, rows)
        self.picker = rows.add(LayerPicker(viewer, is_movie), "Movie", "The time-lapse to analyse.")
        self.description = rows.add(Answer())
        self.form = rows.add(
            SettingsForm(StackSettings, exclude=["scene"], more="Plane, time range, crop and axes")
        )
        self.mask_picker = rows.add(
            LayerPicker(viewer, is_regions, nothing="the whole image"),
            "Only inside",
            "Measure only what is painted in a Labels layer or outlined in a Shapes layer. A "
            "drawing on one frame holds for all of them.",
        )
        self.form.editors["frames"].setPlaceholderText("all (or: first, stop)")
        self.form.editors["crop"].setPlaceholderText("x, y, width, height")
        self._remembered: WeakKeyDictionary[Layer, StackSettings] = WeakKeyDictionary()
        self._jobs = JobRunner(self)
        self._jobs.failed.connect(self.description.setText)

        self.picker.edited.connect(self._recall)
        for signal in (self.form.changed, self.picker.layer_changed):
            signal.connect(self._describe)
            signal.connect(self.changed)
        self.mask_picker.edited.connect(self.changed)
        self.mask_picker.layer_changed.connect(self.changed)
        self._describe()

    @property
    def layers(self) -> list[Layer | None]:
        """The movie and the mask: the inputs of a job."""
        return [self.picker.get(), self.mask_picker.get()]

    def request(self) -> Request:
        """A function for a background job, which reads the chosen movie and its mask."""
        if self.picker.get() is None:
            raise InputError("Open a movie first, or try File > Open Sample.")
        return partial(_read, self.picker.get(), self.form.get(), self.mask_picker.get())

    def use_settings(self, settings: Settings) -> None:
        """Show saved settings. The mask that they name becomes a Labels layer."""
        layer, drawn = self.picker.get(), None
        if layer is None:
            raise InputError("Open a movie first, and then load its settings.")
        if file := settings.images.files.get("mask"):
            movie = stack_from_layer(layer, settings.stack)
            starts = {axis: int(movie.stack[axis][0]) for axis in AXES}
            mask = mask_on(movie.stack, np.asarray(label_image(file, None)), settings.stack)
            made = labels_layer(mask, movie.placement, name=file.stem, **starts)
            drawn = show_layer(self._viewer, made)
        self.form.set(settings.stack)
        self.mask_picker.put(drawn)

    def _recall(self) -> None:
        layer = self.picker.get()
        self.form.set(self._remembered.get(layer, StackSettings()) if layer else StackSettings())

    def _describe(self) -> None:
        self._jobs.cancel()
        if (layer := self.picker.get()) is None:
            self.description.setText("Open a movie, or try File > Open Sample.")
            return
        try:
            settings = self._remembered[layer] = self.form.get()
        except InputError as error:
            self.description.setText(str(error))
            return
        self._jobs.submit(partial(_inspect, layer, settings), self._show, inputs=[layer])

    def _show(self, found: Movie | AmbiguousAxesError) -> None:
        if isinstance(found, AmbiguousAxesError):
            self.description.setText(str(found))
            self.form.fold.expand(animate=False)
            self.form.editors["axes"].setFocus()
            return
        own, (frames, height, width) = Calibration.of(found.stack), found.stack.shape
        pixel = f"{own.pixel_size:.4g} {own.unit}/px"
        size = "no pixel size (lengths are in px)" if own.unit == "px" else pixel
        interval = f"{own.frame_interval:.5g} {own.time_unit}/frame"
        timing = "no interval (times are in frames)" if own.time_unit == "frame" else interval
        text = f"{frames} frames of {width} × {height} px, {size}, {timing}."
        self.description.setText(" ".join([text, *found.stack.attrs.get("notes", [])]))


def _inspect(layer: Any, settings: StackSettings) -> Movie | AmbiguousAxesError:
    try:
        return stack_from_layer(layer, settings)
    except AmbiguousAxesError as error:
        return error


def _read(layer: Any, settings: StackSettings, mask: Any) -> tuple[Movie, np.ndarray | None]:
    movie = stack_from_layer(layer, settings)
    if mask is None:
        return movie, None
    pixels = {axis: movie.stack[axis] for axis in AXES}
    return movie, labels_from_layer(mask, movie.placement, **pixels) != 0
