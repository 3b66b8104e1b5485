"""The movie that the workbench is on: a layer, its calibration, its part and a mask."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from ...analyses import Settings
from ...core.data import AXES, Calibration
from ...core.errors import InputError
from ...core.words import quantity
from ...io import AmbiguousAxesError
from ...pipeline import label_image, mask_on
from ...settings.reading import StackSettings
from ..layers.images import is_regions, labels_from_layer, labels_layer
from ..layers.movies import Movie, is_movie, stack_from_layer
from ..layers.scaling import Ruler, rescale, true_ruler
from ..layers.showing import show_layer
from .forms import LayerPicker, Memory, SettingsForm
from .jobs import JobRunner
from .parts import Answer, Panel, column

MovieReader = Callable[[], tuple[Movie, np.ndarray | None]]  # gives the movie and its mask
MASK = "Only inside"


class MovieInput(QWidget):
    """Each movie keeps its own settings, so that one's pixel size is never used for another."""

    rescaled = Signal()
    inspected = Signal(object)  # the Movie
    changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        rows = Panel()
        column(self, rows)
        self.picker = rows.add(LayerPicker(viewer, is_movie), "Movie", "The time-lapse to analyse.")
        self.description = rows.add(Answer())
        self.form = rows.add(
            SettingsForm(
                StackSettings, exclude=["scene", "names"], more="Mask, plane, time range and crop"
            )
        )
        self.mask_picker = self.form.fold.add(
            LayerPicker(viewer, is_regions, nothing="the whole image"),
            MASK,
            "Measure only what is painted in a Labels layer or outlined in a Shapes layer. A "
            "drawing on one frame holds for all of them.",
        )
        self.form.editors["frames"].native.setPlaceholderText("all (or: first, stop)")
        self.form.editors["crop"].native.setPlaceholderText("x, y, width, height")
        self.form.editors["frame_interval"].native.setPlaceholderText("auto (or: 30 min)")
        self._memory = Memory(self.form, self.mask_picker)
        self._untyped: WeakKeyDictionary[Layer, Ruler] = WeakKeyDictionary()
        self._typed: WeakKeyDictionary[Layer, tuple[Any, ...]] = WeakKeyDictionary()
        self._jobs = JobRunner(self)
        self._jobs.failed.connect(self.description.setText)

        self.picker.changed.connect(self._recall)
        self.form.changed.connect(self._describe)
        self.picker.layer_changed.connect(self._describe)
        self.mask_picker.changed.connect(self._describe)
        self.mask_picker.layer_changed.connect(self._announce)
        self._recall()

    @property
    def layers(self) -> list[Layer | None]:
        """The movie and the mask: the inputs of a job."""
        return [self.picker.value, self.mask_picker.value]

    def reader(self) -> MovieReader:
        """A function for a background job, which reads the chosen movie and its mask."""
        if self.picker.value is None:
            raise InputError("Open a movie first, or try File > Open Sample.")
        self.calibrate()
        return partial(_read, self.picker.value, self.form.get(), self.mask_picker.value)

    def by_title(self) -> dict[str, Any]:
        return self.form.by_title() | {MASK: self.mask_picker.version()}

    def calibrate(self) -> None:
        """Put on the layer what its file and the form say, and take back what is no longer said."""
        if (layer := self.picker.value) is None:
            return
        changed = False
        with suppress(InputError), self.picker.layer_changed.blocked():  # the description says why
            typed = self.form.get()
            said = typed.pixel_size, typed.frame_interval, typed.axes
            if layer in self._untyped and said != self._typed[layer]:
                changed = rescale(self._viewer, layer, self._untyped.pop(layer))
            if any(said) and layer not in self._untyped:
                self._untyped[layer], self._typed[layer] = Ruler.of(layer), said
            with self.mask_picker.layer_changed.blocked():
                changed |= rescale(self._viewer, layer, true_ruler(layer, typed))
        if changed:
            self.rescaled.emit()
            self._describe()

    def use_settings(self, settings: Settings) -> None:
        """Show saved settings. The mask that they name becomes a Labels layer."""
        layer, drawn = self.picker.value, None
        if layer is None:
            raise InputError("Open a movie first, and then load its settings.")
        if file := settings.images.files.get("mask"):
            movie = stack_from_layer(layer, settings.stack)
            starts = {axis: int(movie.stack[axis][0]) for axis in AXES}
            mask = mask_on(movie.stack, np.asarray(label_image(file, None)), settings.stack)
            made = labels_layer(mask, movie.placement, name=file.stem, **starts)
            drawn = show_layer(self._viewer, made)
        self.form.set(settings.stack)
        self.mask_picker.value = drawn

    def _recall(self) -> None:
        self._memory.turn_to(self.picker.value, StackSettings())
        self._describe()

    def _announce(self) -> None:
        self.changed.emit()

    def _describe(self) -> None:
        self._announce()
        self._jobs.cancel()
        if (layer := self.picker.value) is None:
            self.description.setText("Open a movie, or try File > Open Sample.")
            return
        try:
            settings = self.form.get()
        except InputError:  # the form says why
            self.description.setText("")
            return
        self._jobs.submit(partial(_inspect, layer, settings), self._show, inputs=[layer])

    def _show(self, found: Movie | AmbiguousAxesError) -> None:
        if isinstance(found, AmbiguousAxesError):
            self.description.setText(str(found))
            self.form.fold.expand(animate=False)
            self.form.editors["axes"].native.setFocus()
            return
        own, (frames, height, width) = Calibration.of(found.stack), found.stack.shape
        pixel = f"{own.pixel_size:.4g} {own.unit}/px"
        size = "no pixel size (lengths are in px)" if own.unit == "px" else pixel
        interval = f"a frame every {quantity(own.frame_interval, own.time_unit)}"
        timing = "no interval (times are in frames)" if own.time_unit == "frame" else interval
        text = f"{frames} frames of {width} × {height} px, {size}, {timing}."
        if self.mask_picker.value is not None:
            text += f" Only inside “{self.mask_picker.value.name}”."
        self.description.setText(" ".join([text, *found.stack.attrs.get("notes", [])]))
        self.calibrate()
        self.inspected.emit(found)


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
