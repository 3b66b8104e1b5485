import numpy as np
import pytest
import xarray as xr
from napari.components import ViewerModel
from npe2 import PluginManager


@pytest.fixture
def viewer():
    PluginManager.instance().discover()  # for napari's own reader
    return ViewerModel()


@pytest.fixture
def make_field():
    """A field of seeded random vectors, with window centres 8 pixels apart from pixel 7.5."""

    def make_field(shape=(3, 4, 6), pixel_size=1.0, frame_interval=1.0):
        vy, vx = np.random.default_rng(0).normal(size=(2, *shape))
        y, x = ((7.5 + 8 * np.arange(size)) * pixel_size for size in shape[1:])
        return xr.Dataset(
            {"vy": (("t", "y", "x"), vy), "vx": (("t", "y", "x"), vx)},
            {"t": np.arange(shape[0]), "y": y, "x": x},
            {"pixel_size": pixel_size, "frame_interval": frame_interval},
        )

    return make_field
