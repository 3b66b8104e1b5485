"""The Save page: save, open and export a result, and save what replays it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QApplication, QFileDialog, QWidget

from ...analyses import Settings
from ...core.errors import InputError
from ...core.plot import Plot
from ...io import results
from ...io.results import safe_name
from ...io.results.canvas import figure_of
from ...io.results.tables import plot_table, write_table
from ...pipeline import export, report, write_movie
from ...result import Result
from ..layers.arrows import is_field
from ..layers.lineage import with_findings
from ..layers.result import add_to_viewer, base_name
from ..layers.showing import record_of
from .page import Page
from .parts import Answer, heading, side_by_side
from .picked import Recipe, for_movie
from .state import State

RESULTS, SETTINGS, REPORTS = "Results (*.nc)", "Settings (*.toml)", "Web pages (*.html)"
PICTURES = ("SVG drawing (*.svg)", "PDF (*.pdf)", "PNG image (*.png)")
MOVIES = ("MP4 video (*.mp4)", "Animated GIF (*.gif)")


class SavePage(Page):
    """Whatever is written holds all that the other pages have worked out for the picked data."""

    uses = ("data",)

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.save_button = self.button(
            "Save result…",
            "One file, which restores these layers when dropped on napari.",
            self.save,
        )
        self.open_button = self.button("Open result…", "Show a saved result.", self.open)
        self.export_button = self.button(
            "Export all…",
            "Tables as CSV, maps as TIFF, plots and the report.",
            self.export,
            main=True,
        )
        self.report_button = self.button(
            "Report…", "One web page with the answers, figures and a methods text.", self.report
        )
        self.figure_button = self.button(
            "Summary figure…", "The main findings in lettered panels, with a caption.", self.figure
        )
        self.movie_button = self.button(
            "Movie…", "The movie with what was found, a scale bar and a clock.", self.movie
        )
        self.save_settings_button = self.button(
            "Save settings…", "For a batch, a script or the command line.", self.save_settings
        )
        self.load_settings_button = self.button(
            "Load settings…", "Fill in every page from a file.", self.load_settings
        )
        self.script_button = self.button(
            "Copy as script", "Python that gives the same numbers.", self.copy_script
        )
        self.run_button = self.add(self.export_button)
        self.answer = self.add(Answer())
        self.add(heading("For a paper"))
        self.add(side_by_side(self.figure_button, self.movie_button, self.report_button))
        self.add(heading("To come back to"))
        self.add(side_by_side(self.save_button, self.open_button))
        self.add(heading("To do it again"))
        self.add(side_by_side(self.save_settings_button, self.load_settings_button))
        self.add(self.script_button)

    def refresh(self) -> None:
        self.answer.setText("")
        if (layer := self.state.data) is not None:
            shown = self.state.shown
            result = with_findings(shown.result if shown else Result(), self.state.findings())
            declarations = zip(
                result.extras, map(result.declaration_of, result.extras), strict=True
            )
            parts = [f"“{layer.name}”", *["the radius and the leaders"] * bool(shown)]
            parts += [
                one.title.lower() if one else name.replace("_", " ") for name, one in declarations
            ]
            self.answer.setText(f"Worked out so far: {'; '.join(parts)}.")

    def save(self) -> None:
        result = self._result()
        if path := ask_path(self, "Save the result", self._stem(), RESULTS):
            self._write(lambda: results.save(result(), path, overwrite=True), path)

    def open(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a result", "", RESULTS)[0]:
            self.run(partial(results.load, path), partial(add_to_viewer, self.viewer))

    def export(self) -> None:
        result = self._result()
        if folder := QFileDialog.getExistingDirectory(self, "Export into a folder"):
            self._write(lambda: export(result(), folder), Path(folder))

    def report(self) -> None:
        result = self._result()
        if path := ask_path(self, "Save the report", self._stem(), REPORTS):
            self._write(lambda: report(result(), path), path)

    def figure(self) -> None:
        result = self._result()
        if path := ask_path(self, "Save the figure", f"{self._stem()}_summary", *PICTURES):
            self._write(lambda: results.write_plot(results.summary_figure(result()), path), path)

    def movie(self) -> None:
        """On the frames that a flow was measured in, or on the movie that tracks lie on."""
        result, layer = self._result(), self.state.choice.picked().layer
        stack, reader = record_of(layer).get("stack"), None
        if not is_field(layer) and layer in self.state.on_movie():
            reader = self.state.movie.reader()
        if path := ask_path(self, "Save the movie", f"{self._stem()}_movie", *MOVIES):
            self._write(
                lambda: write_movie(result(), path, reader()[0].stack if reader else stack), path
            )

    def save_settings(self) -> None:
        recipe = self._recipe()
        if path := ask_path(self, "Save the settings", "settings", SETTINGS):
            self._write(lambda: recipe().save(path), path)

    def load_settings(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load settings", "", SETTINGS)[0]:
            self.state.use_settings(Settings.from_toml(path))
            self.say(f"Loaded {Path(path).name}. Every page starts from it.")

    def copy_script(self) -> None:
        self.run(self._recipe(), self._copy)

    def _copy(self, recipe: Recipe) -> None:
        settings = recipe.settings
        if recipe.mask is not None or recipe.regions is not None:
            title = "The script needs the mask or regions as files. Save them with the settings"
            if not (path := ask_path(self, title, "settings", SETTINGS)):
                return
            settings = recipe.save(path)
        script = results.as_script(settings, recipe.source, layer=recipe.layer)
        if clipboard := QApplication.clipboard():
            clipboard.setText(script)
        where = "" if recipe.source else " The data has no file, so run it in napari's console."
        self.say(f"The script is on the clipboard.{where}")

    def _result(self) -> Callable[[], Result]:
        """A function for a background job."""
        if self.state.data is None:
            raise InputError("There is no result yet. Run the analysis first.")
        shown, findings = self.state.shown, self.state.findings()
        if shown is not None:
            return partial(with_findings, shown.result, findings)
        picked = self.state.choice.picked()
        return lambda: with_findings(picked.unanalysed(), findings)

    def _recipe(self) -> Callable[[], Recipe]:
        """That of the picked data, or before there is any, that of the whole movie's analysis."""
        state = self.state
        if state.data is not None:
            of_data, findings = partial(state.choice.picked().recipe, state.shown), state.findings()

            def extended() -> Recipe:
                recipe = of_data()
                result = with_findings(Result(settings=recipe.settings), findings)
                return recipe._replace(settings=result.settings)

            return extended
        reader, settings, name = (
            state.movie.reader(),
            state.settings(),
            state.movie.picker.current_choice,
        )

        def of_movie() -> Recipe:
            movie, mask = reader()
            return Recipe(for_movie(settings, movie), movie.source, name, mask)

        return of_movie

    def _stem(self) -> str:
        return safe_name(base_name(self.state.choice.picked().layer))

    def _write(self, work: Callable[[], Any], path: Path) -> None:
        self.run(work, lambda _: self.say(f"Saved to {path}"))


def write_with_numbers(plot: Plot, path: Path) -> Path:
    """Write a picture, and a table with ".csv" added to its name, whose path is returned."""
    results.write_plot(figure_of(plot), path)
    write_table(plot_table(plot), table := path.with_name(f"{path.name}.csv"), {})
    return table


def ask_path(parent: QWidget, title: str, stem: str, *kinds: str) -> Path | None:
    """A file to write, with the ending of one of the `kinds`, such as "Table (*.csv)".

    The dialog asks before a file is replaced, but only about the name as it was typed.
    """
    endings = {kind: kind[kind.index("*") + 1 : -1] for kind in kinds}
    first = endings[kinds[0]]
    typed, kind = QFileDialog.getSaveFileName(parent, title, stem + first, ";;".join(kinds))
    if not typed or typed.lower().endswith(tuple(endings.values())):
        return Path(typed) if typed else None
    if (path := Path(typed + endings.get(kind, first))).exists():
        raise InputError(f"{path.name} exists already. Choose it by its full name to replace it.")
    return path
