"""Save, open and export a result, and save what replays it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QApplication, QFileDialog

from ...analyses import Settings
from ...core.errors import InputError
from ...io import results
from ...io.results import safe_name
from ...pipeline import export, report
from ...result import Result
from ..layers.result import add_to_viewer
from .dock import Fold, docks_of, side_by_side
from .picked import Recipe

RESULTS, SETTINGS, REPORTS = "Results (*.nc)", "Settings (*.toml)", "Web pages (*.html)"


class ResultFiles(Fold):
    """For a dock that has a ``shown`` result, a ``recipe()`` and ``use_settings(settings)``."""

    def __init__(self, dock: Any) -> None:
        super().__init__("Save, export and replay")
        self._dock = dock
        self.save_button = dock.button(
            "Save result…",
            "One file, which restores these layers when dropped on napari.",
            self.save,
        )
        self.open_button = dock.button("Open result…", "Show a saved result.", self.open)
        self.export_button = dock.button(
            "Export all…", "Tables as CSV, maps as TIFF, plots and the report.", self.export
        )
        self.report_button = dock.button(
            "Report…", "One web page with the answers, figures and a methods text.", self.report
        )
        self.save_settings_button = dock.button(
            "Save settings…", "For a batch, a script or the command line.", self.save_settings
        )
        self.load_settings_button = dock.button(
            "Load settings…", "Fill in every open InfoFlow widget from a file.", self.load_settings
        )
        self.script_button = dock.button(
            "Copy as script", "Python that gives the same numbers.", self.copy_script
        )
        self.add(side_by_side(self.save_button, self.open_button))
        self.add(side_by_side(self.export_button, self.report_button))
        self.add(side_by_side(self.save_settings_button, self.load_settings_button))
        self.add(self.script_button)
        self.toggled.connect(self._reveal)

    def save(self) -> None:
        result = self._result()
        if path := self._ask("Save the result", RESULTS, self._suggestion()):
            self._write(partial(results.save, result, path, overwrite=True), path)

    def open(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a result", "", RESULTS)[0]:
            self._dock.run(partial(results.load, path), partial(add_to_viewer, self._dock.viewer))

    def export(self) -> None:
        result = self._result()
        if folder := QFileDialog.getExistingDirectory(self, "Export into a folder"):
            self._write(partial(export, result, folder), Path(folder))

    def report(self) -> None:
        result = self._result()
        if path := self._ask("Save the report", REPORTS, self._suggestion()):
            self._write(partial(report, result, path), path)

    def save_settings(self) -> None:
        recipe = self._dock.recipe()
        if path := self._ask("Save the settings", SETTINGS, "settings"):
            self._write(lambda: recipe().save(path), path)

    def load_settings(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load settings", "", SETTINGS)[0]:
            settings = Settings.from_toml(path)
            self._dock.say(f"Loaded {Path(path).name}.")
            for dock in docks_of(self._dock.viewer):
                if hasattr(dock, "use_settings"):
                    with dock.reporting():
                        dock.use_settings(settings)

    def copy_script(self) -> None:
        self._dock.run(self._dock.recipe(), self._copy)

    def _reveal(self) -> None:
        self._dock.reveal(self)

    def _copy(self, recipe: Recipe) -> None:
        settings = recipe.settings
        if recipe.mask is not None or recipe.regions is not None:
            title = "The script needs the mask or regions as files. Save them with the settings"
            if not (path := self._ask(title, SETTINGS, "settings")):
                return
            settings = recipe.save(path)
        script = results.as_script(settings, recipe.source, layer=recipe.layer)
        if clipboard := QApplication.clipboard():
            clipboard.setText(script)
        where = "" if recipe.source else " The data has no file, so run it in napari's console."
        self._dock.say(f"The script is on the clipboard.{where}")

    def _result(self) -> Result:
        if self._dock.shown is None:
            raise InputError("There is no result yet. Run the analysis first.")
        return self._dock.shown.result

    def _suggestion(self) -> str:
        return safe_name(self._dock.shown.name)

    def _ask(self, title: str, kind: str, stem: str) -> Path | None:
        suffix = kind[kind.index("*") + 1 : -1]
        typed = QFileDialog.getSaveFileName(self, title, stem + suffix, kind)[0]
        return with_suffix(typed, suffix) if typed else None

    def _write(self, work: Callable[[], Any], path: Path) -> None:
        self._dock.run(work, lambda _: self._dock.say(f"Saved to {path}"))


def with_suffix(typed: str, *suffixes: str) -> Path:
    """A name from a file dialog, which gets the first of the `suffixes` unless it has one.

    The dialog asks before a file is replaced, but only about the name as it was typed.
    """
    if typed.lower().endswith(suffixes):
        return Path(typed)
    if (path := Path(typed + suffixes[0])).exists():
        raise InputError(f"{path.name} exists already. Choose it by its full name to replace it.")
    return path
