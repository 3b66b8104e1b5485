import numpy as np
import pytest
from napari.layers import Layer

import napari_infoflow as nif
from napari_infoflow.io.results import figures
from napari_infoflow.settings.simulation import RenderSettings
from napari_infoflow.simulation import PRESETS
from napari_infoflow.viewer.layers.files import ZONES, simulated_layers


@pytest.fixture
def page(open_page):
    return open_page("Modes")


def test_a_filmed_relay_is_unique_for_one_hop_and_redundant_for_two(
    page, open_page, viewer, finish, ask, tmp_path
):
    relay = PRESETS["Relay"]
    for layer in simulated_layers(relay, RenderSettings()):
        viewer.add_layer(Layer.create(*layer))
    flow = open_page("Flow")
    finish(flow, flow.run_button)
    open_page("Modes").pair.expand()
    page.choice.regions.value = viewer.layers[ZONES]
    a, b, c = ((0, y, x) for y, x, _ in relay.relay)

    def click(*places):
        finish(page, page.pair.pick_button)
        for place in places:
            page.attempt(lambda place=place: page.pair.pick(place))
        finish(page)
        return page.pair.decomposition

    far = click(a, (0, 300, 40), c)  # the second click misses every zone
    assert far.redundant_set == (2,) and far.bars["share"]["redundant"] >= 0.7
    assert "redundant, through label 2" in page.pair.parts.sentence.text()
    marks = viewer.layers["Simulated movie pair"]
    assert list(marks.features["caption"]) == ["source 1", "target 3", "redundant 2"]
    np.testing.assert_allclose(marks.data, np.array([a, c, b])[:, 1:], atol=10)
    assert page.pair.path.isVisible() and not page.pair.picking
    kept = nif.Result(extras={"pair": page.state.findings()["pair"].values})
    drawn = figures(nif.load(nif.save(kept, tmp_path / "pair.nc")))
    assert [bar.get_height() for bar in drawn["pair"].axes[0].patches] == list(far.bars["bits"])
    assert "2" in [name.get_text() for name in drawn["pair_search"].axes[0].get_xticklabels()]

    analysis = page.shown
    assert click(a, b).bars["share"]["unique"] >= 0.7
    assert page.shown is analysis

    ask(page, "modes_vs_lag")
    by_lag = analysis.result.extras["modes_vs_lag"]["intrinsic"]
    assert by_lag.idxmax() == 1 and by_lag.max() > 0.02
    page.choice.form.put(signal="speed")
    ask(page, "modes_vs_lag")
    assert page.shown.result.settings.influence.signal == "speed"
    assert "modes_vs_lag" in page.shown.result.extras


def test_one_layer_shows_each_kind_in_turn(page, viewer, finish, add_tracks, led_tracks):
    add_tracks(led_tracks)
    page.choice.form.put(box=40)
    finish(page, page.run_button)
    layer, extras = viewer.layers["cells kinds of influence"], page.shown.result.extras
    assert [one.name for one in viewer.layers if one.visible][1:].count(layer.name) == 1
    assert not any("intrinsic" in one.name or "unique" in one.name for one in viewer.layers)
    layers, colours = list(viewer.layers), layer.face_color.copy()
    assert viewer.canvas.overlays["infoflow"].text == "Intrinsic (bit)"
    page.map.value = "Redundant"
    assert list(viewer.layers) == layers and not np.array_equal(layer.face_color, colours)
    assert viewer.canvas.overlays["infoflow"].text == "Redundant (bit)"
    assert "Relayed through a neighbour" in page.meaning.text()
    means = extras["mode_map"][["intrinsic", "shared", "synergistic"]].mean().clip(lower=0)
    sentence = page.answer.text().split("\n")[0]
    assert f"{means.iloc[0] / means.sum():.0%} comes from that neighbour alone" in sentence
    assert sentence.count(".") == 1

    viewer.dims.set_point(0, 50)
    finish(page, page.pair.pick_button)
    cell = led_tracks.query("track_id == 7 and t == 50").iloc[0]
    page.pair.pick((50, cell["y"], cell["x"]))
    assert page.pair.source.value == "7"
    page.state.parent().close()
    assert not page.pair.picking


@pytest.mark.parametrize(
    ("target", "message"), [("", "type both"), ("1e3", "no cell 1e3"), ("0", "are the same")]
)
def test_a_pair_that_cannot_be_used(page, finish, add_tracks, led_tracks, target, message):
    add_tracks(led_tracks[led_tracks["t"] < 30])
    page.pair.source.value = "0"
    page.pair.target.value = target
    finish(page, page.pair.explain_button)
    assert message in page.message.text()
