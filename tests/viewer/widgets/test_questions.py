import numpy as np
import pytest

import napari_infoflow as nif
from napari_infoflow import analyses
from napari_infoflow.core.plot import Plot, Series
from napari_infoflow.settings.base import SettingsModel, option


class ToyOptions(SettingsModel):
    factor: int = option(2, "Factor", "What it is multiplied by.", essential=True, ge=1, le=9)


@pytest.fixture
def declare():
    def declare(**parts):
        words = {"name": "toy", "title": "A toy", "question": "What is it, times a factor?"}
        analyses.register(analyses.Declaration(**words, options=ToyOptions, **parts))

    yield declare
    analyses.unregister("toy")


def scaled_x(agents, factor=2):
    table = agents.rows.table()
    return table.assign(scaled=factor * table["x"])


@pytest.mark.parametrize(("topic", "widget"), [("influence", "Influence"), ("modes", "Modes")])
def test_one_declaration_gives_a_form_a_sentence_a_plot_and_a_layer(
    declare, open_page, viewer, finish, ask, add_tracks, led_tracks, topic, widget
):
    declare(
        function=scaled_x,
        topic=topic,
        sentence=lambda table: f"{len(table)} cells were scaled.",
        plots=lambda table: {"": Plot("x", "Scaled", (Series(table["x"], table["scaled"]),))},
        layers=lambda table: [analyses.AgentValues("toy", table, "scaled", "Scaled", (0, 99))],
    )
    page = open_page(widget)
    add_tracks(led_tracks[led_tracks["t"] < 30])
    if widget == "Influence":
        finish(page, page.run_button)
    page.questions.choice.native.setCurrentText("A toy")
    factor = page.questions.forms["toy"].editors["factor"]
    assert page.questions.about.text() == "What is it, times a factor?"
    assert (factor.value, factor.range) == (2, (1, 9)) and "multiplied" in factor.tooltip
    factor.value = 3
    assert ask(page, "toy") == "100 cells were scaled."
    (curve,) = page.questions.finding.plots[0].listDataItems()
    assert len(curve.xData) == 100 and curve.yData == pytest.approx(3 * curve.xData)
    drawn = viewer.layers["cells toy"].features.groupby("track_id")["scaled"].first()
    np.testing.assert_allclose(drawn, curve.yData)

    result = page.shown.result
    assert result.settings.extras == {"toy": {"factor": 3}}
    viewer.layers.clear()
    nif.add_to_viewer(viewer, nif.analyze(result.tracks, result.settings), name="again")
    assert "again toy" in viewer.layers


def test_a_declaration_about_the_flow_shows_in_the_flow_widget(
    declare, open_page, viewer, finish, ask, drifting
):
    declare(
        function=lambda field, factor: factor * field["vy"],
        takes="field",
        topic="flow",
        sentence=lambda values: f"It is {float(values.median()):.0f}.",
        layers=lambda values: [
            analyses.GridMap("toy", values, "Scaled", (0, 9)),
            analyses.ScaleCircle("ruler", 10),
        ],
    )
    page = open_page("Flow")
    viewer.add_image(drifting, name="cells")
    finish(page, page.run_button)
    assert ask(page, "toy") == "It is 4."
    assert np.nanmedian(viewer.layers["cells toy"].data) == pytest.approx(4, abs=0.05)
    assert viewer.layers["cells ruler"].size == pytest.approx([20])
