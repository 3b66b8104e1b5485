import os
import sys
import threading

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from scipy.ndimage import gaussian_filter

import napari_infoflow as nif

HEADLESS = sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY"))
if HEADLESS:  # widgets work off screen; only a real viewer needs OpenGL
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


def job_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("infoflow")]


@pytest.fixture
def viewer():
    """A viewer with no window: quick, and enough for most tests."""
    return ViewerModel()


@pytest.fixture
def screen():
    if HEADLESS:
        pytest.skip("A real viewer needs a screen: run `python dev.py test`")


@pytest.fixture
def real_viewer(screen, qtbot):
    """napari's own window. It is slow to open, so few tests use it."""
    import napari

    viewer = napari.Viewer()
    yield viewer
    viewer.close()
    assert not job_threads()


@pytest.fixture
def bench(qtbot, viewer):
    """The workbench on `viewer`. Closing it must leave no thread."""
    from napari_infoflow.viewer.widgets.workbench import Workbench

    bench = Workbench(viewer)
    bench.show()
    yield bench
    bench.close()
    bench.deleteLater()
    assert not job_threads()


@pytest.fixture
def open_page(bench):
    return bench.open


@pytest.fixture
def finish(qtbot):
    """``finish(page, button)`` clicks the button, if any, and waits for all work."""
    from napari_infoflow.viewer.widgets.jobs import JobRunner

    def finish(page, button=None):
        if button is not None:
            assert button.isEnabled()
            button.click()
        runners = page.state.parent().findChildren(JobRunner)
        qtbot.waitUntil(lambda: not any(runner.busy for runner in runners), timeout=240_000)
        qtbot.wait(1)  # the state follows the viewer a moment later

    return finish


@pytest.fixture
def ask(finish):
    """``ask(page, name)`` puts one of the page's further questions, and gives the reply."""

    def ask(page, name):
        page.questions.choice.value = name
        finish(page, page.questions.show_button)
        return page.message.text() or page.questions.finding.answer.text()

    return ask


@pytest.fixture
def drifting():
    """A texture of 6 frames of 96 x 128 that moves 2 rows down and 3 columns left in each."""
    texture = gaussian_filter(np.random.default_rng(0).random((96, 128)), 1.5, mode="wrap")
    return np.stack([np.roll(texture, (2 * t, -3 * t), (0, 1)) for t in range(6)])


@pytest.fixture
def choose(monkeypatch):
    """``choose(path)`` is what the user picks in every file dialog from now on."""
    from qtpy.QtWidgets import QFileDialog

    def choose(path):
        answers = {
            "getOpenFileName": (str(path), ""),
            "getOpenFileNames": ([str(path)], ""),
            "getSaveFileName": (str(path), ""),
            "getExistingDirectory": str(path),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(QFileDialog, name, lambda *_, answer=answer: answer)
        return path

    return choose


@pytest.fixture(scope="session")
def led_tracks():
    """100 cells with a radius of 3 µm, of which the first 10 lead."""
    return nif.simulate(100, 200, 40, 3, 0.3, leaders=10, leader_weight=5, seed=3)


@pytest.fixture(scope="session")
def flock_file(tmp_path_factory):
    """A flock with a radius of 28 µm in channel 1 of a calibrated file. Channel 0 is noise."""
    cells = np.asarray(nif.render(nif.simulate(260, 60, 384, 56, 2, seed=5)))
    noise = np.random.default_rng(0).integers(0, 50, cells.shape).astype(cells.dtype)
    path = tmp_path_factory.mktemp("movie") / "flock.tif"
    metadata = {"axes": "TCYX", "unit": "um", "finterval": 30}
    tifffile.imwrite(
        path, np.stack([noise, cells], 1), imagej=True, resolution=(2, 2), metadata=metadata
    )
    return path


@pytest.fixture
def add_tracks(viewer):
    """Add a table as a plain Tracks layer, as another plugin would."""

    def add_tracks(tracks, name="cells"):
        axes = ["track_id", "t", *(axis for axis in "zyx" if axis in tracks)]
        features = tracks.drop(columns=axes)
        return viewer.add_tracks(tracks[axes].to_numpy(), features=features, name=name)

    return add_tracks
