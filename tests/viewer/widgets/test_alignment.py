import numpy as np
import pytest
from qtpy.QtCore import QPointF, Qt

import napari_infoflow as nif
from napari_infoflow.viewer.layers.showing import record_of


@pytest.fixture
def pages(open_page, finish):
    """A small calibrated flock, with its flow measured."""
    simulate, flow, alignment = map(open_page, ("Simulate", "Flow", "Alignment"))
    simulate.form.put(n_agents=40, frames=5, box=80, radius=20, speed=1, noise=0.5, pixel_size=0.5)
    finish(simulate, simulate.run_button)
    finish(flow, flow.run_button)
    return flow, alignment


def test_score_curve_and_map_are_the_scripts(pages, viewer, finish):
    _, page = pages
    field, tracks = (record_of(picker.value)["data"] for picker in (page.field, page.tracks))
    page.form.put(radius=6)
    finish(page, page.run_button)
    expected = nif.alignment(field, tracks, 6)
    np.testing.assert_allclose(page.plot.listDataItems()[-1].yData, expected)
    assert expected.mean() > 0.8 and f"{float(expected.mean()):.2f}" in page.answer.text()
    assert "6 µm" in page.answer.text()
    finish(page, page.map_button)
    scores = viewer.layers["Simulated movie flow alignment"].data
    np.testing.assert_allclose(np.nanmean(scores, axis=(1, 2)), expected, rtol=1e-5)
    finish(page, page.radius_button)
    assert "holds one cell" in page.answer.text() and len(page.plot.listDataItems()[-1].xData) > 3


def test_a_click_on_the_landscape_applies_its_window(pages, viewer, finish, qtbot):
    flow, page = pages
    finish(page, page.landscape_button)
    qtbot.wait(20)
    spot = page.plot.mapFromScene(page.plot.plotItem.vb.mapViewToScene(QPointF(3, 1)))
    qtbot.mouseClick(page.plot.viewport(), Qt.MouseButton.LeftButton, pos=spot)
    finish(page)
    window, record = round(1.5 * 160 / np.sqrt(40)), record_of(page.field.value)
    assert flow.form.get().window == record["settings"]["flow"].window == window
    assert record["data"].window == window and f"{window} px window" in flow.answer.text()
    finish(flow, flow.run_button)
    assert len(viewer.layers) == 3


def test_missing_inputs_are_named(open_page, finish):
    page = open_page("Alignment")
    finish(page, page.run_button)
    assert "Measure the flow first" in page.message.text()


def test_an_export_draws_the_plots_of_the_page(pages, open_page, finish, choose, tmp_path):
    _, page = pages
    for button in (page.run_button, page.radius_button, page.landscape_button):
        finish(page, button)
    choose(tmp_path)
    finish(saving := open_page("Save"), saving.export_button)
    for name, words in {
        "": "share of arrows",
        "_vs_radius": "within",
        "_landscape": "spac",
    }.items():
        assert words in (tmp_path / f"plots/alignment{name}.svg").read_text("utf-8")
    assert "The alignment score is" in (tmp_path / "report.html").read_text("utf-8")
