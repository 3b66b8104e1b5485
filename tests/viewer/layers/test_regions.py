import numpy as np
import pytest

from napari_infoflow.core.errors import InputError
from napari_infoflow.viewer.layers.images import labels_from_layer
from napari_infoflow.viewer.layers.placement import Placement

WHOLE = {"t": range(6), "y": range(40), "x": range(60)}
CALIBRATED = {"scale": (10, 0.5, 0.5), "translate": (0, 3, -8), "units": ("s", "um", "um")}


@pytest.fixture
def placement(viewer):
    return Placement.on(viewer.add_image(np.zeros((6, 40, 60)), **CALIBRATED), "tyx", 0.5)


def test_labels_painted_on_one_frame_hold_for_all_and_follow_a_crop(viewer, placement):
    painted = np.zeros((6, 40, 60), np.uint8)
    painted[4, 10:20, 30:50] = 7
    layer = viewer.add_labels(painted, **CALIBRATED)
    labels = labels_from_layer(layer, placement, t=range(2), y=range(5, 30), x=range(35, 60))
    np.testing.assert_array_equal(labels, painted[4, 5:30, 35:])


def test_frames_take_the_nearest_painted_frame(viewer, placement):
    painted = np.zeros((6, 40, 60), np.uint8)
    painted[0], painted[5] = 1, 2
    labels = labels_from_layer(viewer.add_labels(painted, **CALIBRATED), placement, **WHOLE)
    assert labels[:, 0, 0].tolist() == [1, 1, 1, 2, 2, 2]


def test_coarser_labels_in_another_unit_are_read_where_they_are_shown(viewer, placement):
    coarse = np.random.default_rng(0).integers(0, 5, (20, 30))
    layer = viewer.add_labels(
        coarse, scale=(1000, 1000), translate=(3250, -7750), units=("nm", "nm")
    )
    labels = labels_from_layer(layer, placement, **WHOLE)
    np.testing.assert_array_equal(labels, coarse.repeat(2, 0).repeat(2, 1))


def test_shapes_count_from_one(viewer, placement):
    layer = viewer.add_shapes(ndim=3, **CALIBRATED)
    layer.add_rectangles([[[2, -5, -5], [2, -5, 9.5], [2, 4.5, 9.5], [2, 4.5, -5]]])
    layer.add_ellipses([[[2, 10, 20], [2, 10, 50], [2, 30, 50], [2, 30, 20]]])
    labels = labels_from_layer(layer, placement, **WHOLE)
    y, x = np.indices((40, 60))
    np.testing.assert_array_equal(labels == 1, (y < 5) & (x < 10))
    reach = np.hypot((y - 20) / 10, (x - 35) / 15)
    assert (labels[reach < 0.99] == 2).all() and (labels[reach > 1.01] != 2).all()


def test_an_empty_layer_is_named(viewer, placement):
    for layer in (viewer.add_shapes(name="mine"), viewer.add_labels(np.zeros((4, 4), int))):
        with pytest.raises(InputError, match=layer.name):
            labels_from_layer(layer, placement, **WHOLE)
