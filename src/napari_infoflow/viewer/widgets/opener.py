"""Buttons that open a movie, tracks or a vector field with its calibration."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QInputDialog, QWidget

from ...core.errors import InputError
from ...io import UnknownColumnsError, kind_of
from ...settings.reading import StackSettings, TrackSettings
from ..layers.arrows import follow_frames
from ..layers.files import notes_of, open_layer, open_movie
from ..layers.movies import is_movie, stack_from_layer
from ..layers.showing import KEY, LayerData
from .dock import Dock
from .editors import Choice, Tick
from .form import SettingsForm
from .movie_input import MovieInput
from .parts import Answer, Fold, Rows, column, side_by_side

ROLES = {"track_id": "Track number", "t": "Frame or time", "x": "x", "y": "y", "z": "z (if 3D)"}


class Opener(QWidget):
    """Opens files into a dock's viewer. Tracks and fields are lined up with the chosen movie."""

    def __init__(self, dock: Dock, movie: MovieInput) -> None:
        super().__init__()
        self._dock, self._movie = dock, movie
        self.dialog: QDialog | None = None
        self.file_button = dock.button(
            "Open file…",
            "A movie (TIFF, ND2, CZI, LIF), tracks (CSV, Excel, TrackMate XML), or vectors from "
            "OpenPIV or PIVlab.",
            lambda: self.open(QFileDialog.getOpenFileName(self, "Open a movie or tracks")[0]),
        )
        self.folder_button = dock.button(
            "Open folder…",
            "A folder of frames or of vector files, OME-Zarr, GEFF, or Cell Tracking Challenge.",
            lambda: self.open(QFileDialog.getExistingDirectory(self, "Open a folder")),
        )
        self.fold = Fold("Options for opening tracks")
        self.line_up = self.fold.add(
            Tick(), "Line up with movie", "Give them the chosen movie's place and calibration."
        )
        self.line_up.put(True)
        self.form = self.fold.add(SettingsForm(TrackSettings, exclude=["columns"], more=None))
        column(self, side_by_side(self.file_button, self.folder_button), self.fold)

    def open(self, path: str | Path, columns: dict[Any, str] | None = None) -> None:
        """Open a file or a folder in the background. An empty path opens nothing."""
        if not path:
            return
        settings = self.form.get().model_copy(update={"columns": columns or {}})
        layer = self._movie.picker.get() if self.line_up.get() else None
        whole = self._movie.form.get().model_copy(update={"frames": None, "crop": None})
        work = partial(_read, path, settings, layer, whole)
        self._dock.run(work, partial(self._opened, Path(path)), inputs=[layer])

    def _opened(self, path: Path, result: LayerData | UnknownColumnsError) -> None:
        if isinstance(result, UnknownColumnsError):
            self._dock.complain(str(result))
            columns = ColumnDialog(result, self)
            self._ask(columns, lambda: self.open(path, columns.columns()))
        elif (scenes := result[1]["metadata"][KEY]["data"].attrs.get("scenes", 1)) > 1:
            scene = QInputDialog(self)
            scene.setLabelText(f"This file holds {scenes} scenes. Which one, counted from 0?")
            scene.setIntRange(0, scenes - 1)
            self._ask(
                scene,
                lambda: self._dock.run(partial(open_movie, path, scene.intValue()), self._add),
            )
        else:
            self._add(result)

    def _ask(self, dialog: QDialog, then: Any) -> None:
        self.dialog = dialog
        dialog.accepted.connect(lambda: self._dock.attempt(then))
        dialog.open()

    def _add(self, layer_data: LayerData) -> None:
        layer = self._dock.viewer.add_layer(Layer.create(*layer_data))
        follow_frames(self._dock.viewer)
        if is_movie(layer):
            self._movie.picker.put(layer)
            self._dock.viewer.reset_view()
        else:
            self._dock.say(f"Opened “{layer.name}”. {notes_of(layer_data)}")


class ColumnDialog(QDialog):
    """Asks which column of a track table is which."""

    def __init__(self, error: UnknownColumnsError, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Which column is which?")
        self.setMinimumWidth(360)
        rows = Rows()
        rows.add(Answer("The table's columns were not all recognised. Choose them here."))
        names = {"(none)": None} | {name: name for name in error.columns}
        self.choices = {role: rows.add(Choice(names), label) for role, label in ROLES.items()}
        ok, cancel = QDialogButtonBox.StandardButton.Ok, QDialogButtonBox.StandardButton.Cancel
        buttons = rows.add(QDialogButtonBox(ok | cancel))
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.ok_button: Any = buttons.button(ok)
        rows.setContentsMargins(10, 10, 10, 10)
        column(self, rows)
        for role, choice in self.choices.items():
            choice.put(error.recognised.get(role))
            choice.edited.connect(self._check)
        self._check()

    def columns(self) -> dict[str, str]:
        return {role: name for role, choice in self.choices.items() if (name := choice.get())}

    def _check(self) -> None:
        chosen = self.columns()
        distinct = len(set(chosen.values())) == len(chosen)
        self.ok_button.setEnabled(distinct and ROLES.keys() - {"z"} <= chosen.keys())


def _read(
    path: str | Path, settings: TrackSettings, layer: Any, stack: StackSettings
) -> LayerData | UnknownColumnsError:
    movie = None
    if layer is not None and kind_of(path) != "stack":
        with suppress(InputError):  # the chosen image is no movie, as its own message says
            movie = stack_from_layer(layer, stack)
    try:
        return open_layer(path, settings, movie)
    except UnknownColumnsError as error:
        return error
