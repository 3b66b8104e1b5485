"""Opening files from the workbench, and the questions that a file may raise."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox
from napari.layers import Layer
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QInputDialog, QWidget

from ... import io
from ...core.errors import InputError
from ...io import UnknownColumnsError, UnknownNamesError
from ...io.stacks.names import ROLES
from ...settings.reading import StackSettings, TrackSettings
from ..layers.arrows import follow_frames
from ..layers.files import notes_of, open_layer
from ..layers.movies import is_movie, stack_from_layer
from ..layers.showing import LayerData
from .forms import Choice, SettingsForm
from .page import Page
from .parts import Answer, Fold, Panel, column, side_by_side
from .state import State

Question = UnknownColumnsError | UnknownNamesError | int  # or so many scenes to choose from
COLUMNS = {"track_id": "Track number", "t": "Frame or time", "x": "x", "y": "y", "z": "z (if 3D)"}


class Opener(Page):
    """Opens files into the viewer. Tracks and fields are lined up with the chosen movie."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._movie = state.movie
        self.dialog: QDialog | None = None
        self._then: Callable[[], Any]  # what follows when the dialog is accepted
        self.file_button = self.button(
            "Open file…",
            "A movie (TIFF, ND2, CZI, LIF, MP4), tracks (CSV, Excel, TrackMate XML), or vectors "
            "from OpenPIV or PIVlab.",
            lambda: self.open(QFileDialog.getOpenFileName(self, "Open a movie or tracks")[0]),
        )
        self.folder_button = self.button(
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
        self.message.move_below(self.add(side_by_side(self.file_button, self.folder_button)))
        self.add(self.fold)

    def open(self, path: str | Path, **answers: Any) -> None:
        """Open a file or a folder in the background. An empty path opens nothing.

        `answers` are the ``columns``, ``names`` and ``scene`` that the user was asked for.
        """
        if not path:
            return
        layer = self._movie.picker.value if self.line_up.value else None
        whole = self._movie.form.get().model_copy(update={"frames": None, "crop": None})
        work = partial(_open, path, self.form.get(), layer, whole, answers)
        self.run(work, partial(self._opened, Path(path), answers), inputs=[layer])

    def _opened(self, path: Path, answers: dict[str, Any], result: LayerData | Question) -> None:
        again = partial(self.open, path, **answers)
        if isinstance(result, UnknownColumnsError):
            self.complain(str(result))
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
        self.attempt(self._then)

    def _add(self, layer_data: LayerData) -> None:
        self.viewer.add_layer(layer := Layer.create(*layer_data))
        follow_frames(self.viewer)
        self.state.refresh()
        if is_movie(layer):
            self._movie.picker.value = layer
            self.viewer.reset_view()
        else:
            self.say(f"Opened “{layer.name}”. {notes_of(layer_data)}")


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
