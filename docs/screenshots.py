"""Follow the tutorial, button by button, and photograph it.

    xvfb-run -a -s "-screen 0 1366x768x24" python docs/screenshots.py [FOLDER]

The pictures go to docs/images unless a folder is given. The report's needs Chromium or Chrome.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import napari
from PIL import Image, ImageQt
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QAbstractButton, QFileDialog

from napari_infoflow.io.files import sample_path
from napari_infoflow.viewer.widgets.jobs import JobRunner
from napari_infoflow.viewer.widgets.parts import PROBLEM_STYLE
from napari_infoflow.viewer.widgets.workbench import open_workbench

PLUGIN = "napari-infoflow"
SCREEN = 1366, 768
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


class User:
    """Does in a real viewer what the tutorial asks of its reader."""

    def __init__(self, viewer, folder):
        self.viewer, self.folder, self.dock = viewer, folder, None

    def open(self, name):
        self.dock = open_workbench(self.viewer, name)
        self.wait()
        return self.dock.page

    def open_sample(self, name):
        self.viewer.layers.clear()
        self.viewer.open_sample(PLUGIN, name)

    def press(self, text, *, choosing=None):
        """Press the visible button or fold with this text, and pick a path if it asks for one."""
        (button,) = (
            button
            for button in self.dock.findChildren(QAbstractButton)
            if button.isVisible() and button.text().lstrip("▸▾ ") == text and not button.group()
        )
        with mock.patch.multiple(
            QFileDialog,
            getOpenFileName=lambda *_: (choosing, ""),
            getSaveFileName=lambda *_: (choosing, ""),
            getExistingDirectory=lambda *_: choosing,
        ):
            button.click()
        self.wait()
        if self.dock.page.message.styleSheet() == PROBLEM_STYLE:
            raise RuntimeError(f"{text}: {self.dock.page.message.text()}")

    def wait(self):
        """Until the dock has been idle for long enough to be laid out and drawn."""
        loop, idle = QEventLoop(), 0
        while idle < 5:
            QTimer.singleShot(100, loop.quit)
            loop.exec()
            busy = any(runner.busy for runner in self.dock.findChildren(JobRunner))
            idle = 0 if busy else idle + 1

    def photograph(self, name, *, dock_only=False):
        self.wait()
        window = self.dock.window()
        picture = window.screen().grabWindow(window.winId())
        if dock_only:
            corner = self.dock.mapTo(window, self.dock.rect().topLeft())
            area = self.dock.rect().translated(corner)
            area.setBottom(
                min(
                    area.bottom(),
                    self.dock.rows.mapTo(window, self.dock.rows.rect().bottomLeft()).y() + 8,
                )
            )
            picture = picture.copy(area)
        self.keep(name, ImageQt.fromqpixmap(picture))

    def keep(self, name, picture):
        small = picture.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
        small.save(self.folder / f"{name}.png", optimize=True)


def analyse_movie(user):
    user.open_sample("leader_zones")
    form = user.open("Analyse movie").movie.form
    form.put(pixel_size=0.5, frame_interval="10 min")
    user.press("Analyse movie")
    user.photograph("analyse")
    user.open("Influence")
    user.photograph("overview")
    user.open("Save")
    user.photograph("save", dock_only=True)


def tune_flow(user):
    user.open_sample("flock")
    flow = user.open("Flow")
    flow.preview.tick.native.click()
    flow.form.put(window=64)
    user.wait()
    user.press("Suggest window")
    user.photograph("flow")
    user.press("Measure flow")
    user.open("Alignment")
    user.press("Score")


def save_settings(user):
    user.open("Influence")
    user.press("Find radius and leaders")
    user.open("Save")
    user.press("Save settings…", choosing="settings.toml")


def analyse_tracks(user):
    user.viewer.layers.clear()
    user.open("Simulate").preset.native.setCurrentText("Leader cells")
    user.press("Simulate")
    user.open("Influence")
    user.press("Find radius and leaders")
    user.press("Table of leaders")


def fronts_and_waves(user):
    user.open_sample("wound")
    user.open("Fronts and waves")
    user.press("Find front")
    user.open_sample("waves")
    user.wait()
    user.press("Find waves")
    user.photograph("waves")


def run_batch(user):
    Path("results").mkdir()
    user.open("Batch")
    user.press("Add folder…", choosing=str(sample_path("")))
    user.press("defaults…", choosing="settings.toml")
    user.press("choose…", choosing="results")
    user.press("Run batch")
    user.photograph("batch", dock_only=True)


def read_report(user):
    if not (browser := next(filter(shutil.which, BROWSERS), None)):
        sys.exit("The report's picture was not made: install Chromium.")
    (page,) = Path("results").resolve().glob("leader_zones*/report.html")
    command = [browser, "--headless", "--hide-scrollbars", "--screenshot=report.png"]
    command += ["--window-size=1000,1000", page.as_uri()]
    if os.name == "posix" and os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium does not start as root without it
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    with Image.open("report.png") as picture:
        user.keep("report", picture)


STEPS = (
    analyse_movie,
    tune_flow,
    save_settings,
    analyse_tracks,
    fronts_and_waves,
    run_batch,
    read_report,
)


def main(folder=Path(__file__).parent / "images"):
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    viewer = napari.Viewer()
    viewer.theme = "dark"
    viewer.window.set_geometry(0, 0, *SCREEN)
    user = User(viewer, folder)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for step in STEPS:
            step(user)
    viewer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
