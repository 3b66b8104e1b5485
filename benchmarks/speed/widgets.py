"""The live preview and stepping through frames, in real widgets on a viewer that does not draw."""

import os
from itertools import cycle

import numpy as np
from napari.components import ViewerModel
from openpiv.pyprocess import extended_search_area_piv
from qtpy.QtCore import QEventLoop
from qtpy.QtWidgets import QApplication

from napari_infoflow import piv
from napari_infoflow.viewer.layers.arrows import show_field
from napari_infoflow.viewer.widgets.workbench import Workbench

from ..scenes import vortex_movie
from .timing import best_time, row

LENGTHS = (20, 2000)
REPEATS = 15


def measure():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    _app = QApplication.instance() or QApplication([])
    pair = vortex_movie()
    peer = best_time(lambda: openpiv_pass(*pair))
    previews = [preview_time(pair, frames) for frames in LENGTHS]
    yield row(
        "Live preview of 1024² at 32/16, from moving the slider to the updated layer",
        f"{previews[0] * 1e3:.0f} ms; one OpenPIV pass {peer * 1e3:.0f} ms "
        f"({peer / previews[0]:.1f} times as long)",
        "less than one OpenPIV pass",
        previews[0] < peer,
    )
    field = piv(pair, 32)
    steps = [step_time(field, frames) for frames in LENGTHS]
    for case, (short, long) in {"the live preview": previews, "measured arrows": steps}.items():
        yield row(
            f"One step of {case}, in movies of {LENGTHS[0]} and {LENGTHS[1]:,} frames",
            f"{short * 1e3:.0f} ms and {long * 1e3:.0f} ms",
            "no slower in the long movie (within 20%)",
            long < 1.2 * short,
        )


def openpiv_pass(first, second):
    first, second = first.astype(np.float32), second.astype(np.float32)
    return extended_search_area_piv(
        first, second, 32, 16, sig2noise_method=None, use_vectorized=True
    )


def preview_time(pair, frames):
    viewer, movie = ViewerModel(), np.zeros((frames, *pair.shape[1:]), pair.dtype)
    movie[:4] = *pair, *pair  # the other frames are never touched, so they take no memory
    viewer.add_image(movie, contrast_limits=(0, 1000))
    bench, loop, positions = Workbench(viewer), QEventLoop(), cycle((2, 0))
    page = bench.open("Flow")
    page.form.put(window=32)
    viewer.dims.set_current_step(0, 0)
    page.preview.drawn.connect(loop.quit)
    page.preview.jobs.failed.connect(lambda: loop.exit(1))
    page.preview.tick.value = True
    loop.exec()

    def step():
        viewer.dims.set_current_step(0, next(positions))
        if loop.exec():
            raise RuntimeError(page.preview.answer.text())

    return best_time(step, REPEATS)


def step_time(field, frames):
    viewer, positions = ViewerModel(), cycle((1, 2))
    show_field(viewer, field.isel(t=[0] * frames).assign_coords(t=range(frames)), name="flow")
    return best_time(lambda: viewer.dims.set_current_step(0, next(positions)), REPEATS)
