import pandas as pd

import napari_infoflow as nif
from napari_infoflow.simulation import PRESETS
from napari_infoflow.viewer.layers.showing import record_of
from napari_infoflow.viewer.widgets.simulate import SimulateWidget


def test_every_preset_runs_and_replaces_the_last(open_dock, viewer, finish):
    dock = open_dock(SimulateWidget)
    for name, preset in PRESETS.items():
        dock.preset.value = name
        assert dock.form.get() == preset
        dock.form.put(frames=3)
        finish(dock, dock.run_button)
        assert not dock.message.text()
        layers = {layer.name.removeprefix("Simulated "): layer for layer in viewer.layers}
        zones = len(preset.relay) + len(preset.zones)
        assert len(layers) == 2 + bool(zones) and viewer.dims.nsteps[0] == 3
        if zones:
            assert layers["zones"].data.max() == zones
            assert layers["zones"].data.shape == layers["movie"].data.shape[1:]
        expected = nif.simulate(**dict(preset) | {"frames": 3})
        pd.testing.assert_frame_equal(record_of(layers["tracks"])["data"], expected)
    dock.film.value = False
    finish(dock, dock.run_button)
    assert [layer.name for layer in viewer.layers] == ["Simulated tracks"]
