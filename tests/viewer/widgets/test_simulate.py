import pandas as pd

import napari_infoflow as nif
from napari_infoflow.simulation import PRESETS
from napari_infoflow.viewer.layers.showing import record_of


def test_every_preset_runs_and_replaces_the_last(open_page, viewer, finish):
    page = open_page("Simulate")
    for name, preset in PRESETS.items():
        page.preset.value = name
        assert page.form.get() == preset
        page.form.put(frames=3)
        finish(page, page.run_button)
        assert not page.message.text()
        layers = {layer.name.removeprefix("Simulated "): layer for layer in viewer.layers}
        zones = len(preset.relay) + len(preset.zones)
        assert len(layers) == 2 + bool(zones) and viewer.dims.nsteps[0] == 3
        if zones:
            assert layers["zones"].data.max() == zones
            assert layers["zones"].data.shape == layers["movie"].data.shape[1:]
        expected = nif.simulate(**dict(preset) | {"frames": 3})
        pd.testing.assert_frame_equal(record_of(layers["tracks"])["data"], expected)
    page.film.value = False
    finish(page, page.run_button)
    assert [layer.name for layer in viewer.layers] == ["Simulated tracks"]
