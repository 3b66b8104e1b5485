import os
import sys
import threading

import numpy as np
import pytest
from napari.components import ViewerModel
from scipy.ndimage import gaussian_filter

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
def open_dock(qtbot, viewer):
    """``open_dock(FlowWidget)`` shows a dock on `viewer`. Closing it must leave no thread."""
    docks = []

    def open_dock(kind):
        docks.append(kind(viewer))
        docks[-1].show()
        return docks[-1]

    yield open_dock
    for dock in docks:
        dock.close()
        dock.deleteLater()
    assert not job_threads()


@pytest.fixture
def finish(qtbot):
    """``finish(dock, button)`` clicks the button, if any, and waits for the dock's work."""
    from napari_infoflow.widgets.jobs import JobRunner

    def finish(dock, button=None):
        if button is not None:
            assert button.isEnabled()
            button.click()
        runners = dock.findChildren(JobRunner)
        qtbot.waitUntil(lambda: not any(runner.busy for runner in runners), timeout=240_000)

    return finish


@pytest.fixture
def drifting():
    """A texture of 6 frames of 96 x 128 that moves 2 rows down and 3 columns left in each."""
    texture = gaussian_filter(np.random.default_rng(0).random((96, 128)), 1.5, mode="wrap")
    return np.stack([np.roll(texture, (2 * t, -3 * t), (0, 1)) for t in range(6)])
