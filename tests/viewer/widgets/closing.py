"""Close the dock by its × on every page, idle and in mid-run, then remove layers and collect
garbage. A crash would end pytest, so a test runs this in a process of its own."""

import gc
import threading
import time
import weakref
from pathlib import Path

import napari
import numpy as np
from npe2 import PluginManifest
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QPushButton

import napari_infoflow as nif
from napari_infoflow.work import map_chunks

MANIFEST = PluginManifest.from_distribution("napari-infoflow")
viewer = napari.Viewer()


def endless():
    return list(map_chunks(time.sleep, [(0.005,)] * 10**5, total=10**5, label="Waiting"))


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("infoflow")]


def let_qt_work():
    loop = QEventLoop()
    QTimer.singleShot(60, loop.quit)
    loop.exec()


def open_and_close(name, state):
    bench = viewer.window.add_plugin_dock_widget(MANIFEST.name, name)[1].bench
    page = bench.page
    if name == "Influence":
        viewer.layers.clear()
        nif.add_to_viewer(viewer, nif.load(Path(__file__).parents[2] / "fixtures" / "format_1.nc"))
        bench.state.refresh()
        assert page.plots.te.listDataItems()
    if state == "running":
        page.run(endless, print, inputs=viewer.layers)
    let_qt_work()
    assert page is bench.pages[name] and page.jobs.busy == (state == "running")
    bench.parent().titleBarWidget().findChild(QPushButton, "QTitleBarCloseButton").click()
    assert not viewer.window.dock_widgets and not workers()
    return weakref.ref(bench)


for widget in MANIFEST.contributions.widgets:
    for state in ("idle", "running"):
        viewer.add_image(np.random.default_rng(0).random((3, 64, 64)))
        viewer.add_tracks([(1, 0, 5, 6), (1, 1, 7, 8)])
        closed = open_and_close(widget.display_name, state)
        let_qt_work()
        if state == "running":  # as another plugin's thread would
            collector = threading.Thread(target=gc.collect)
            collector.start()
            collector.join()
        viewer.layers.pop()
        gc.collect()
        viewer.dims.set_current_step(0, 2)
        viewer.layers.clear()
        gc.collect()
        let_qt_work()
        print(widget.display_name, state, "kept" if closed() else "freed", flush=True)
viewer.close()
