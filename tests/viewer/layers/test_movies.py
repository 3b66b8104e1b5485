import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray as xr
import zarr

from napari_infoflow.core.data import Calibration
from napari_infoflow.core.errors import InputError
from napari_infoflow.io import AmbiguousAxesError, read_stack
from napari_infoflow.settings.reading import StackSettings
from napari_infoflow.viewer.layers.files import open_layer, sample_layers
from napari_infoflow.viewer.layers.movies import stack_from_layer
from napari_infoflow.viewer.layers.showing import show_layer

MOVIE = np.random.default_rng(0).integers(0, 255, (5, 20, 30), dtype=np.uint8)
HYPERSTACK = np.stack([MOVIE, MOVIE // 2], axis=1)
CALIBRATED = Calibration(0.5, "µm", 30.0, "s")


@pytest.fixture(params=["imagej", "ome"])
def hyperstack(request, tmp_path):
    path = tmp_path / "cells.tif"
    fiji = {"unit": "um", "finterval": 30}
    ome = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "TimeIncrement": 30}
    metadata = {"axes": "TCYX"} | (fiji if request.param == "imagej" else ome)
    tifffile.imwrite(
        path, HYPERSTACK, resolution=(2, 2), metadata=metadata, **{request.param: True}
    )
    return path


@pytest.mark.parametrize("reader", ["napari's", "ours"])
def test_axes_and_calibration_come_from_the_file(viewer, hyperstack, reader):
    if reader == "ours":
        layer = show_layer(viewer, open_layer(hyperstack))
        np.testing.assert_allclose(layer.scale, (30, 1, 0.5, 0.5))
    else:
        (layer,) = viewer.open(hyperstack, plugin="napari")
    movie = stack_from_layer(layer, StackSettings(channel=1, frames=(1, 4), crop=(3, 2, 20, 10)))
    np.testing.assert_array_equal(movie.stack, HYPERSTACK[1:4, 1, 2:12, 3:23])
    assert Calibration.of(movie.stack) == CALIBRATED and movie.placement.axes == "tcyx"
    xr.testing.assert_equal(read_stack(movie.source, **movie.settings.model_dump()), movie.stack)


def test_what_only_the_layer_knows_replays_from_the_file(viewer, tmp_path):
    tifffile.imwrite(tmp_path / "plain.tif", HYPERSTACK, photometric="minisblack")
    (layer,) = viewer.open(tmp_path / "plain.tif", plugin="napari")
    layer.scale, layer.units = (0.5, 1, 500, 500), ("min", "pixel", "nm", "nm")
    layer.axis_labels = ("time", "channel", "y", "x")
    movie = stack_from_layer(layer)
    replayed = read_stack(movie.source, **movie.settings.model_dump())
    xr.testing.assert_equal(replayed, movie.stack)
    assert Calibration.of(replayed) == Calibration.of(movie.stack)
    assert (replayed.pixel_size, replayed.frame_interval) == pytest.approx((0.5, 30))


def test_a_changed_layer_keeps_its_calibration_but_has_no_source(viewer, hyperstack):
    (layer,) = viewer.open(hyperstack, plugin="napari")
    for data in (255 - HYPERSTACK, HYPERSTACK[:, 1]):
        layer.data = data
        movie = stack_from_layer(layer)
        assert movie.source is None and Calibration.of(movie.stack) == CALIBRATED


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (MOVIE, {}),
        (da.from_array(MOVIE), {}),
        (zarr.array(MOVIE), {}),
        (xr.DataArray(MOVIE, dims=("time", "y", "x")), {}),
        ([MOVIE, MOVIE[:, ::2, ::2]], {"multiscale": True}),
        (MOVIE[..., None].repeat(3, -1), {"rgb": True}),
        (MOVIE[None, :, None], {}),
    ],
)
def test_any_image_layer_gives_its_pixels(viewer, data, options):
    movie = stack_from_layer(viewer.add_image(data, **options))
    np.testing.assert_array_equal(movie.stack, MOVIE)
    assert (movie.stack.chunks is not None) == isinstance(data, da.Array | zarr.Array)
    assert Calibration.of(movie.stack).speed_unit == "px/frame"
    viewer.dims.set_current_step(movie.placement.axes.index("t"), 3)
    assert movie.placement.frame(viewer) == 3


def test_a_bare_scale_is_taken_as_microns_and_can_be_overridden(viewer):
    layer = viewer.add_image(MOVIE, scale=(30, 0.5, 0.5), translate=(0, 9, 9))
    stack = stack_from_layer(layer).stack
    assert Calibration.of(stack) == CALIBRATED and "taken as µm" in stack.notes[0]
    assert stack_from_layer(layer, StackSettings(pixel_size=2)).stack.pixel_size == 2
    layer.scale = (1, 1, 2)
    with pytest.raises(InputError, match="not square"):
        stack_from_layer(layer)


def test_no_other_axis_is_taken_for_time(viewer):
    for layer in (viewer.add_image(HYPERSTACK), viewer.add_image(MOVIE, axis_labels=tuple("zyx"))):
        with pytest.raises(AmbiguousAxesError):
            stack_from_layer(layer)
    movie = stack_from_layer(viewer.layers[0], StackSettings(axes="ctyx"))
    assert movie.placement.axes == "ctyx" and len(movie.stack) == 2


def test_a_sample_opens_with_its_tracks_on_it(viewer):
    image, tracks = (show_layer(viewer, layer) for layer in sample_layers("flock"))
    _, t, y, x = tracks.data[::50].T.round().astype(int)
    assert image.data[t, y % 384, x % 384].mean() > 4 * image.data.mean()
    assert image.contrast_limits[1] <= image.data.max()
    assert np.abs(np.diff(tracks.data, axis=0))[np.diff(tracks.data[:, 0]) == 0].max() < 5
