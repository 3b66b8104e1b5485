import numpy as np
import pytest
from napari.layers import Layer

from napari_infoflow.settings.simulation import RenderSettings
from napari_infoflow.simulation import PRESETS
from napari_infoflow.viewer.layers.files import ZONES, simulated_layers
from napari_infoflow.viewer.widgets.flow import FlowWidget
from napari_infoflow.viewer.widgets.modes import ModesWidget


@pytest.fixture
def dock(open_dock):
    return open_dock(ModesWidget)


def test_a_filmed_relay_is_unique_for_one_hop_and_redundant_for_two(
    dock, open_dock, viewer, finish, ask
):
    relay = PRESETS["Relay"]
    for layer in simulated_layers(relay, RenderSettings()):
        viewer.add_layer(Layer.create(*layer))
    flow = open_dock(FlowWidget)
    finish(flow, flow.run_button)
    dock.choice.regions.value = viewer.layers[ZONES]
    a, b, c = ((0, y, x) for y, x, _ in relay.relay)

    def click(*places):
        finish(dock, dock.pair.pick_button)
        for place in places:
            dock.attempt(lambda place=place: dock.pair.pick(place))
        finish(dock)
        return dock.pair.decomposition

    far = click(a, (0, 300, 40), c)  # the second click misses every zone
    assert far.redundant_set == (2,) and far.bars["share"]["redundant"] >= 0.7
    assert "redundant, through label 2" in dock.pair.parts.sentence.text()
    marks = viewer.layers["Simulated movie pair"]
    assert list(marks.features["caption"]) == ["source 1", "target 3", "redundant 2"]
    np.testing.assert_allclose(marks.data, np.array([a, c, b])[:, 1:], atol=10)
    assert dock.pair.path.isVisible() and not dock.pair.picking

    analysis = dock.shown
    assert click(a, b).bars["share"]["unique"] >= 0.7
    assert dock.shown is analysis

    ask(dock, "modes_vs_lag")
    by_lag = analysis.result.extras["modes_vs_lag"]["intrinsic"]
    assert by_lag.idxmax() == 1 and by_lag.max() > 0.02
    dock.choice.form.put(signal="speed")
    ask(dock, "modes_vs_lag")
    assert dock.shown.result.settings.influence.signal == "speed"
    assert "modes_vs_lag" in dock.shown.result.extras


def test_each_mode_has_a_layer_and_one_shows(dock, viewer, finish, add_tracks, led_tracks):
    add_tracks(led_tracks)
    dock.choice.form.put(box=40)
    finish(dock, dock.run_button)
    parts = ["intrinsic", "shared", "synergy with own state"]
    parts += ["unique", "redundant", "synergy with neighbours"]
    layers = [viewer.layers[f"cells {part}"] for part in parts]
    assert [layer.visible for layer in layers] == [True] + [False] * 5
    assert len({tuple(layer.face_contrast_limits) for layer in layers[:3]}) == 1
    dock.map.value = "Redundant"
    assert [layer for layer in layers if layer.visible] == [layers[4]]
    assert "Relayed through a neighbour" in dock.answer.text()

    viewer.dims.set_point(0, 50)
    finish(dock, dock.pair.pick_button)
    cell = led_tracks.query("track_id == 7 and t == 50").iloc[0]
    dock.pair.pick((50, cell["y"], cell["x"]))
    assert dock.pair.source.value == "7"
    dock.close()
    assert not dock.pair.picking


@pytest.mark.parametrize(
    ("target", "message"), [("", "type both"), ("1e3", "no cell 1e3"), ("0", "are the same")]
)
def test_a_pair_that_cannot_be_used(dock, finish, add_tracks, led_tracks, target, message):
    add_tracks(led_tracks[led_tracks["t"] < 30])
    dock.pair.source.value = "0"
    dock.pair.target.value = target
    finish(dock, dock.pair.explain_button)
    assert message in dock.message.text()
