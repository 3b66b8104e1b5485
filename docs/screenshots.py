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

from napari_infoflow.viewer.layers.files import sample_path
from napari_infoflow.viewer.widgets.dock import PROBLEM_STYLE
from napari_infoflow.viewer.widgets.jobs import JobRunner

PLUGIN = "napari-infoflow"
SCREEN = 1366, 768
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


class User:
    """Does in a real viewer what the tutorial asks of its reader."""

    def __init__(self, viewer, folder):
        self.viewer, self.folder, self.dock = viewer, folder, None

    def open(self, name):
        frame, self.dock = self.viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)
        frame.show()
        frame.raise_()
        self.wait()
        return self.dock

    def press(self, text, *, choosing=None):
        """Press the visible button or fold with this text, and pick a path if it asks for one."""
        (button,) = (
            button
            for button in self.dock.findChildren(QAbstractButton)
            if button.isVisible() and button.text().lstrip("▸▾ ") == text
        )
        with mock.patch.multiple(
            QFileDialog,
            getOpenFileName=lambda *_: (choosing, ""),
            getSaveFileName=lambda *_: (choosing, ""),
            getExistingDirectory=lambda *_: choosing,
        ):
            button.click()
        self.wait()
        if self.dock.message.styleSheet() == PROBLEM_STYLE:
            raise RuntimeError(f"{text}: {self.dock.message.text()}")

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
            picture = picture.copy(self.dock.rect().translated(corner))
        self.keep(name, ImageQt.fromqpixmap(picture))

    def keep(self, name, picture):
        small = picture.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
        small.save(self.folder / f"{name}.png", optimize=True)


def analyse_movie(user):
    user.viewer.open_sample(PLUGIN, "leader_zones")
    user.open("Analyse movie")
    user.viewer.reset_view()
    user.press("Analyse movie")
    user.photograph("analyse")
    user.press("Plots, table and more")
    user.open("Influence")
    user.photograph("overview")


def tune_flow(user):
    user.viewer.layers.clear()
    user.viewer.open_sample(PLUGIN, "flock")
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
    user.press("Save, export and replay")
    user.press("Save settings…", choosing="settings.toml")


def analyse_tracks(user):
    user.dock.choice.picker.native.setCurrentText("flock tracks")
    user.press("Find radius and leaders")
    user.viewer.layers.clear()
    user.open("Simulate").preset.native.setCurrentText("Leader cells")
    user.press("Simulate")
    user.open("Influence")
    user.press("Find radius and leaders")
    user.press("Table of leaders")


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
    command += ["--window-size=1000,820", page.as_uri()]
    if os.name == "posix" and os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium does not start as root without it
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    with Image.open("report.png") as picture:
        user.keep("report", picture)


STEPS = analyse_movie, tune_flow, save_settings, analyse_tracks, run_batch, read_report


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
