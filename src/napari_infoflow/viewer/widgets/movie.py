"""The movie that a dock works on: opening files, and choosing a layer, its part and a mask."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from magicgui.widgets import CheckBox
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QInputDialog, QWidget

from ... import io
from ...analyses import Settings
from ...core.data import AXES, Calibration
from ...core.errors import InputError
from ...io import AmbiguousAxesError, UnknownColumnsError, UnknownNamesError
from ...io.stacks.names import ROLES
from ...pipeline import label_image, mask_on
from ...settings.reading import StackSettings, TrackSettings
from ..layers.arrows import follow_frames
from ..layers.files import notes_of, open_layer
from ..layers.images import is_regions, labels_from_layer, labels_layer
from ..layers.movies import Movie, is_movie, stack_from_layer
from ..layers.showing import LayerData, show_layer
from .dock import Answer, Dock, Fold, Panel, column, side_by_side
from .forms import Choice, LayerPicker, SettingsForm
from .jobs import JobRunner

MovieReader = Callable[[], tuple[Movie, np.ndarray | None]]  # gives the movie and its mask
Question = UnknownColumnsError | UnknownNamesError | int  # or so many scenes to choose from
COLUMNS = {"track_id": "Track number", "t": "Frame or time", "x": "x", "y": "y", "z": "z (if 3D)"}


class MovieInput(QWidget):
    """Each movie keeps its own settings, so that one's pixel size is never used for another."""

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
                StackSettings, exclude=["scene", "names"], more="Plane, time range, crop and axes"
            )
        )
        self.mask_picker = rows.add(
            LayerPicker(viewer, is_regions, nothing="the whole image"),
            "Only inside",
            "Measure only what is painted in a Labels layer or outlined in a Shapes layer. A "
            "drawing on one frame holds for all of them.",
        )
        self.form.editors["frames"].native.setPlaceholderText("all (or: first, stop)")
        self.form.editors["crop"].native.setPlaceholderText("x, y, width, height")
        self._remembered: WeakKeyDictionary[Layer, StackSettings] = WeakKeyDictionary()
        self._jobs = JobRunner(self)
        self._jobs.failed.connect(self.description.setText)

        self.picker.changed.connect(self._recall)
        self.form.changed.connect(self._describe)
        self.picker.layer_changed.connect(self._describe)
        self.mask_picker.changed.connect(self._announce)
        self.mask_picker.layer_changed.connect(self._announce)
        self._describe()

    @property
    def layers(self) -> list[Layer | None]:
        """The movie and the mask: the inputs of a job."""
        return [self.picker.value, self.mask_picker.value]

    def reader(self) -> MovieReader:
        """A function for a background job, which reads the chosen movie and its mask."""
        if self.picker.value is None:
            raise InputError("Open a movie first, or try File > Open Sample.")
        return partial(_read, self.picker.value, self.form.get(), self.mask_picker.value)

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
        layer = self.picker.value
        self.form.set(self._remembered.get(layer, StackSettings()) if layer else StackSettings())

    def _announce(self) -> None:
        self.changed.emit()

    def _describe(self) -> None:
        self._announce()
        self._jobs.cancel()
        if (layer := self.picker.value) is None:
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
            self.form.editors["axes"].native.setFocus()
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


class Opener(QWidget):
    """Opens files into a dock's viewer. Tracks and fields are lined up with the chosen movie."""

    def __init__(self, dock: Dock, movie: MovieInput) -> None:
        super().__init__()
        self._dock, self._movie = dock, movie
        self.dialog: QDialog | None = None
        self._then: Callable[[], Any]  # what follows when the dialog is accepted
        self.file_button = dock.button(
            "Open file…",
            "A movie (TIFF, ND2, CZI, LIF, MP4), tracks (CSV, Excel, TrackMate XML), or vectors "
            "from OpenPIV or PIVlab.",
            lambda: self.open(QFileDialog.getOpenFileName(self, "Open a movie or tracks")[0]),
        )
        self.folder_button = dock.button(
            "Open folder…",
            "A folder of frames or of vector files, OME-Zarr, GEFF, or Cell Tracking Challenge.",
            lambda: self.open(QFileDialog.getExistingDirectory(self, "Open a folder")),
        )
        self.fold = Fold("Options for opening tracks")
        self.line_up = self.fold.add(
            CheckBox(value=True),
            "Line up with movie",
            "Give them the chosen movie's place and calibration.",
        )
        self.form = self.fold.add(
            SettingsForm(TrackSettings, exclude=["columns", "scene"], more=None)
        )
        column(self, side_by_side(self.file_button, self.folder_button), self.fold)

    def open(self, path: str | Path, **answers: Any) -> None:
        """Open a file or a folder in the background. An empty path opens nothing.

        `answers` are the ``columns``, ``names`` and ``scene`` that the user was asked for.
        """
        if not path:
            return
        layer = self._movie.picker.value if self.line_up.value else None
        whole = self._movie.form.get().model_copy(update={"frames": None, "crop": None})
        work = partial(_open, path, self.form.get(), layer, whole, answers)
        self._dock.run(work, partial(self._opened, Path(path), answers), inputs=[layer])

    def _opened(self, path: Path, answers: dict[str, Any], result: LayerData | Question) -> None:
        again = partial(self.open, path, **answers)
        if isinstance(result, UnknownColumnsError):
            self._dock.complain(str(result))
            columns = ColumnDialog(result, self)
            self._ask(columns, lambda: again(columns=columns.columns()))
        elif isinstance(result, UnknownNamesError):
            names = NamesDialog(result, self)
            self._ask(names, lambda: again(names=names.names()))
        elif isinstance(result, int):
            scene = QInputDialog(self)
            scene.setLabelText(f"{path.name} holds {result} scenes. Which one, counted from 0?")
            scene.setIntRange(0, result - 1)
            self._ask(scene, lambda: again(scene=scene.intValue()))
        else:
            self._add(result)

    def _ask(self, dialog: QDialog, then: Callable[[], Any]) -> None:
        self.dialog, self._then = dialog, then
        dialog.accepted.connect(self._go_on)
        dialog.open()

    def _go_on(self) -> None:
        self._dock.attempt(self._then)

    def _add(self, layer_data: LayerData) -> None:
        self._dock.viewer.add_layer(layer := Layer.create(*layer_data))
        follow_frames(self._dock.viewer)
        if is_movie(layer):
            self._movie.picker.value = layer
            self._dock.viewer.reset_view()
        else:
            self._dock.say(f"Opened “{layer.name}”. {notes_of(layer_data)}")


class ChoicesDialog(QDialog):
    """A question, and a list to choose from in each row. OK waits until they are `complete`."""

    def __init__(self, title: str, question: str, rows: dict[str, Choice], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(360)
        panel = Panel()
        panel.add(Answer(question))
        for label, choice in rows.items():
            panel.add(choice, label).changed.connect(self._check)
        ok, cancel = QDialogButtonBox.StandardButton.Ok, QDialogButtonBox.StandardButton.Cancel
        buttons = panel.add(QDialogButtonBox(ok | cancel))
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.ok_button: Any = buttons.button(ok)
        panel.setContentsMargins(10, 10, 10, 10)
        column(self, panel)

    def complete(self) -> bool:
        raise NotImplementedError

    def _check(self) -> None:
        self.ok_button.setEnabled(self.complete())


class ColumnDialog(ChoicesDialog):
    """Asks which column of a track table is which."""

    def __init__(self, error: UnknownColumnsError, parent: QWidget) -> None:
        choices = {role: Choice(error.columns, nothing="(none)") for role in COLUMNS}
        for role, choice in choices.items():
            choice.value = error.recognised.get(role)
        question = "The table's columns were not all recognised. Choose them here."
        rows = {COLUMNS[role]: choice for role, choice in choices.items()}
        super().__init__("Which column is which?", question, rows, parent)
        self.choices = choices
        self._check()

    def columns(self) -> dict[str, str]:
        return {role: name for role, choice in self.choices.items() if (name := choice.value)}

    def complete(self) -> bool:
        chosen = self.columns()
        return len(set(chosen.values())) == len(chosen) and COLUMNS.keys() - {"z"} <= chosen.keys()


class NamesDialog(ChoicesDialog):
    """Asks what each varying part of a folder's file names counts."""

    def __init__(self, error: UnknownNamesError, parent: QWidget) -> None:
        meanings = {meaning: letter for letter, meaning in ROLES.items()}
        choices = [Choice(meanings, nothing="(choose)") for _ in error.parts]
        rows = {}
        for number, (choice, (values, letter)) in enumerate(zip(choices, error.parts, strict=True)):
            choice.value, rows[f"Part {number + 1}: {values}"] = letter, choice
        super().__init__("What do the names count?", error.cause, rows, parent)
        self.choices = choices
        self._check()

    def names(self) -> str:
        return "".join(choice.value or "" for choice in self.choices)

    def complete(self) -> bool:
        return len(self.names()) == len(self.choices)


def _open(
    path: str | Path, tracks: TrackSettings, layer: Any, stack: StackSettings, answers: Any
) -> LayerData | Question:
    names = answers.get("names")
    tracks = tracks.model_copy(update={k: v for k, v in answers.items() if k != "names"})
    movie = None
    if layer is not None and io.kind_of(path) != "stack":
        with suppress(InputError):  # the chosen image is no movie, as its own message says
            movie = stack_from_layer(layer, stack)
    try:
        scenes = (
            [] if "scene" in answers else io.scenes_of(path, StackSettings(names=names), tracks)
        )
        return len(scenes) if len(scenes) > 1 else open_layer(path, tracks, movie, names)
    except (UnknownColumnsError, UnknownNamesError) as error:
        return error
