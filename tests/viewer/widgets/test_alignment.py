import numpy as np
import pytest
from qtpy.QtCore import QPointF, Qt

import napari_infoflow as nif
from napari_infoflow.viewer.layers.showing import record_of
from napari_infoflow.viewer.widgets.alignment import AlignmentWidget
from napari_infoflow.viewer.widgets.flow import FlowWidget
from napari_infoflow.viewer.widgets.simulate import SimulateWidget


@pytest.fixture
def docks(open_dock, finish):
    """A small calibrated flock, with its flow measured."""
    simulate, flow, alignment = map(open_dock, (SimulateWidget, FlowWidget, AlignmentWidget))
    simulate.form.put(n_agents=40, frames=5, box=80, radius=20, speed=1, noise=0.5, pixel_size=0.5)
    finish(simulate, simulate.run_button)
    finish(flow, flow.run_button)
    return flow, alignment


def test_score_curve_and_map_are_the_scripts(docks, viewer, finish):
    _, dock = docks
    field, tracks = (record_of(picker.value)["data"] for picker in (dock.field, dock.tracks))
    dock.form.put(radius=6)
    finish(dock, dock.run_button)
    expected = nif.alignment(field, tracks, 6)
    np.testing.assert_allclose(dock.plot.listDataItems()[-1].yData, expected)
    assert expected.mean() > 0.8 and f"{float(expected.mean()):.2f}" in dock.answer.text()
    assert "6 µm" in dock.answer.text()
    finish(dock, dock.map_button)
    scores = viewer.layers["Simulated movie flow alignment"].data
    np.testing.assert_allclose(np.nanmean(scores, axis=(1, 2)), expected, rtol=1e-5)
    finish(dock, dock.radius_button)
    assert "R0" in dock.answer.text() and len(dock.plot.listDataItems()[-1].xData) > 3


def test_a_click_on_the_landscape_applies_its_window(docks, viewer, finish, qtbot):
    flow, dock = docks
    finish(dock, dock.landscape_button)
    qtbot.wait(20)
    spot = dock.plot.mapFromScene(dock.plot.plotItem.vb.mapViewToScene(QPointF(3, 1)))
    qtbot.mouseClick(dock.plot.viewport(), Qt.MouseButton.LeftButton, pos=spot)
    finish(dock)
    window, record = round(1.5 * 160 / np.sqrt(40)), record_of(dock.field.value)
    assert flow.form.get().window == record["settings"]["flow"].window == window
    assert record["data"].window == window and f"{window} px window" in flow.answer.text()
    finish(flow, flow.run_button)
    assert len(viewer.layers) == 3


def test_missing_inputs_are_named(open_dock, finish):
    dock = open_dock(AlignmentWidget)
    finish(dock, dock.run_button)
    assert "Measure the flow first" in dock.message.text()
