"""The Batch page: the same analysis of many movies, and their conditions compared."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox
from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QTableWidget, QTableWidgetItem

from ...analyses import Settings
from ...core.errors import InputError
from ...core.words import digits
from ...io.results import load
from ...pipeline import REPORT, RESULT, Batch, Sample, find_samples, run_batch
from ..layers.result import add_to_viewer
from .page import Page
from .parts import Answer, set_tooltip, side_by_side
from .plots import PlotView
from .saving import SETTINGS
from .state import State

COLUMNS = {"Input": 104, "Condition": 72, "Replicate": 66, "Radius": 64}
INPUT, CONDITION, REPLICATE, OUTCOME = range(len(COLUMNS))
DEFAULTS, NO_FOLDER = "defaults…", "choose…"


class SampleTable(QTableWidget):
    """The inputs, with a condition and a replicate that can be typed in."""

    def __init__(self) -> None:
        super().__init__(0, len(COLUMNS))
        self._samples: list[Sample] = []
        self.setHorizontalHeaderLabels(list(COLUMNS))
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setFixedHeight(180)
        self.setWordWrap(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        rows: Any = self.verticalHeader()
        rows.setDefaultSectionSize(20)
        rows.hide()
        columns: Any = self.horizontalHeader()
        columns.setStretchLastSection(True)
        for index, width in enumerate(COLUMNS.values()):
            self.setColumnWidth(index, width)

    def samples(self) -> list[Sample]:
        return [
            replace(
                sample, condition=self.text(row, CONDITION), replicate=self.text(row, REPLICATE)
            )
            for row, sample in enumerate(self._samples)
        ]

    def append(self, samples: list[Sample]) -> None:
        """Add those that are not in the table yet."""
        for sample in samples:
            unlabelled = replace(sample, condition=None, replicate=None)
            if unlabelled not in self._samples:
                self._samples.append(unlabelled)
                self.insertRow(row := self.rowCount())
                for index, text in enumerate((sample.name, sample.condition, sample.replicate, "")):
                    self.put(row, index, text or "", str(sample.path) * (index == INPUT))

    def remove_selected(self) -> None:
        for row in sorted({cell.row() for cell in self.selectedIndexes()}, reverse=True):
            del self._samples[row]
            self.removeRow(row)

    def text(self, row: int, index: int) -> str | None:
        cell = self.item(row, index)
        return cell.text().strip() or None if cell else None

    def put(self, row: int, index: int, text: str, tooltip: str = "") -> None:
        cell: Any = QTableWidgetItem(text)
        set_tooltip(cell, tooltip)
        if index in (INPUT, OUTCOME):
            cell.setFlags(cell.flags() & ~Qt.ItemFlag.ItemIsEditable)
        self.setItem(row, index, cell)


class BatchPage(Page):
    """Runs saved settings on many inputs. Running it again redoes only what is missing."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.settings_file: Path | None = None
        self.folder: Path | None = None
        self.batch: Batch | None = None
        self._saved: dict[Sample, Path] = {}
        self.files_button = self.button(
            "Add files…",
            "Movies, tracks, or a sample sheet with the columns path, condition and replicate.",
            lambda: self.add_inputs(QFileDialog.getOpenFileNames(self, "Add inputs")[0]),
        )
        self.folder_button = self.button(
            "Add folder…",
            "Every movie in a folder and in the folders below it.",
            lambda: self.add_inputs([QFileDialog.getExistingDirectory(self, "Add a folder")]),
        )
        self.table = SampleTable()
        self.remove_button = self.button(
            "Remove", "Take the selected rows off the list.", self.table.remove_selected
        )
        self.add(side_by_side(self.files_button, self.folder_button, self.remove_button))
        self.add(self.table, tooltip="To compare conditions, double-click and type them in.")
        self.settings_button = self.add(
            self.button(DEFAULTS, "", self._choose_settings),
            "Settings",
            "A file from “Save settings” on the Save page. Cancel the dialog for the defaults.",
        )
        self.output_button = self.add(
            self.button(NO_FOLDER, "", self._choose_folder), "Results go to", "A folder."
        )
        self.overwrite = self.add(
            CheckBox(),
            "Replace results",
            "Also where the folder has results of other data or settings.",
        )
        self.run_button = self.add(
            self.button("Run batch", "Analyse every input.", self.start, main=True)
        )
        self.answer = self.add(Answer())
        self.plot = self.add(PlotView(self))
        self.report_button = self.button("Open report", "In your web browser.", self._open_report)
        self.show_button = self.button(
            "Show selected", "Add the selected input's result to the viewer.", self._show_selected
        )
        self._after = self.add(side_by_side(self.report_button, self.show_button))
        self._after.hide()

    def add_inputs(self, paths: list[Any]) -> None:
        if paths := [path for path in paths if path]:
            self.run(partial(find_samples, paths, self._settings()), self.table.append)

    def start(self) -> None:
        if not (samples := self.table.samples()):
            raise InputError("Add some movies, a folder or a sample sheet first.")
        if self.folder is None:
            raise InputError("Choose the folder that the results go to.")
        overwrite = self.overwrite.value
        work = partial(run_batch, samples, self.folder, self._settings(), overwrite=overwrite)
        self.run(work, partial(self._show, samples))

    def _settings(self) -> Settings:
        return Settings.from_toml(self.settings_file) if self.settings_file else Settings()

    def _choose_settings(self) -> None:
        path = QFileDialog.getOpenFileName(self, "Settings for the batch", "", SETTINGS)[0]
        self.settings_file = Path(path) if path else None
        self.settings_button.setText(_caption(path) or DEFAULTS)
        self._settings()  # a file that cannot be used is reported now

    def _choose_folder(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Folder for the results"):
            self.folder = Path(path)
            self.output_button.setText(_caption(path))

    def _show(self, samples: list[Sample], batch: Batch) -> None:
        self.batch = batch
        rows = dict(zip(samples, batch.table.itertuples(), strict=True))
        self._saved = {
            sample: batch.folder / row.folder / RESULT
            for sample, row in rows.items()
            if row.status != "failed"
        }
        for index, sample in enumerate(self.table.samples()):  # it may have been edited since
            self.table.put(index, OUTCOME, *(_outcome(rows[sample]) if sample in rows else [""]))
        self.answer.setText(str(batch).replace("\n", "\n\n"))
        self.plot.hide()
        if plot := batch.radius_plot():
            self.plot.draw(plot)
        self._after.show()
        self.reveal(self.answer)

    def _open_report(self) -> None:
        if self.batch is not None:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.batch.folder / REPORT)))

    def _show_selected(self) -> None:
        row = self.table.currentRow()
        if row < 0 or (path := self._saved.get(self.table.samples()[row])) is None:
            raise InputError("Select an input that has been analysed.")
        self.run(partial(load, path), partial(add_to_viewer, self.viewer))


def _outcome(row: Any) -> tuple[str, str]:
    """A cell's text and its tooltip."""
    if row.status == "failed":
        return "failed", row.error
    if np.isnan(row.radius):
        return row.verdict, "There is no radius."
    return (
        f"{digits(row.radius)} {row.unit}",
        f"The law is {row.law}, and the verdict {row.verdict}.",
    )


def _caption(path: str) -> str:
    """A file's name on a button, which would take & for a shortcut."""
    name = Path(path).name
    return (name if len(name) <= 22 else f"{name[:10]}…{name[-10:]}").replace("&", "&&")
