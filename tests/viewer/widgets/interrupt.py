"""Interrupt real runs in a real window while a Labels layer is stepped. An abort would end pytest,
so a test runs this in a process of its own."""

import threading
import time

import dask.array as da
import napari
import numpy as np
from qtpy.QtWidgets import QApplication

from napari_infoflow.analyses import Settings

viewer = napari.Viewer()
rng = np.random.default_rng(0)
labels = viewer.add_labels(rng.integers(0, 10**6, (4, 256, 256)))
endless = da.broadcast_to(da.from_array(rng.random((256, 256))), (3000, 256, 256), (1, 256, 256))


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("infoflow")]


def step_until(condition):
    while not condition():
        viewer.dims.set_current_step(0, rng.integers(4))
        QApplication.processEvents()
        time.sleep(0.01)


RUNS = [(name, how) for how in ("cancel", "remove", "undock") for name in ("Flow", "Analyse movie")]
for name, how in [*RUNS, ("Analyse movie", "close")]:
    movie = viewer.add_image(endless, contrast_limits=(0, 1))
    bench = viewer.window.add_plugin_dock_widget("napari-infoflow", name)[1].bench
    flow = bench.page
    flow.movie.picker.value = movie
    flow.state.use_settings(Settings(flow={"window": 32}))
    chunks = []
    flow.jobs.progressed.connect(lambda _, done, __, chunks=chunks: chunks.append(done))
    flow.run_button.click()
    step_until(lambda chunks=chunks, flow=flow: max(chunks, default=0) > 1 or not flow.jobs.busy)
    assert flow.jobs.busy and workers(), flow.message.text()
    if how == "cancel":
        flow.cancel_button.click()
    elif how == "remove":
        viewer.layers.remove(movie)
    elif how == "undock":
        viewer.window.remove_dock_widget(bench)
    else:
        viewer.close()
    if how in ("cancel", "remove"):
        step_until(lambda flow=flow: not flow.jobs.busy and not workers())
    assert not workers() and not any("flow" in layer.name for layer in viewer.layers)
    print(how)
