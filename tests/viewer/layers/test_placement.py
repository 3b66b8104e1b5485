import numpy as np
import pytest

from napari_infoflow.viewer.layers.images import map_layer
from napari_infoflow.viewer.layers.placement import Placement
from napari_infoflow.viewer.layers.showing import show_layer

TRANSFORMS = [
    {},
    {"scale": (2, 0.5, 0.5), "translate": (4, 100, -30), "units": ("min", "nm", "nm")},
    {"scale": (1, -2, 2), "rotate": 30, "translate": (0, 5, 9)},
    {"affine": np.array([[1, 0, 0, 0], [0, 1, 0.3, 7], [0, 0, 2, -4], [0, 0, 0, 1]])},
]


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("over_time", [True, False])
def test_a_map_lies_on_the_pixels_that_it_describes(viewer, make_field, transform, over_time):
    movie = viewer.add_image(np.zeros((5, 40, 60)), **transform)
    placement = Placement.on(movie, "tyx", 0.25)
    values = make_field(pixel_size=0.25)["vx"].assign_coords(t=[1, 2, 3])
    shown = values if over_time else values.sel(t=2, drop=True)
    layer = show_layer(viewer, map_layer(shown, placement, name="map", signed=True))
    world = movie.data_to_world((2, 7.5 + 8 * 3, 7.5 + 8 * 1))
    np.testing.assert_allclose(layer.world_to_data(world), (1, 3, 1)[-layer.ndim :], atol=1e-9)
    assert placement.position(viewer, world) == pytest.approx(
        {"t": 2, "y": 31.5 / 4, "x": 15.5 / 4}
    )
    assert layer.units == movie.units[-layer.ndim :] and viewer.layers.units is not None
    assert layer.contrast_limits[0] == -layer.contrast_limits[1] < 0


def test_a_map_shows_on_every_channel_and_plane(viewer, make_field):
    movie = viewer.add_image(np.zeros((3, 4, 2, 40, 60)))
    values = make_field()["vx"]
    layer = show_layer(viewer, map_layer(values, Placement.on(movie, "tzcyx", 1), name="map"))
    assert viewer.dims.nsteps[:3] == (3, 4, 2)
    for position in np.ndindex(3, 4, 2):
        viewer.dims.set_current_step(range(3), position)
        np.testing.assert_allclose(layer._slice.image.raw, values[position[0]], rtol=1e-6)


def test_running_again_updates_our_layer_and_never_the_users(viewer, make_field):
    users = viewer.add_image(np.zeros((3, 40, 60)), name="map")
    placement = Placement.on(users, "tyx", 1)

    def show(shape, **options):
        return show_layer(
            viewer, map_layer(make_field(shape)["vx"], placement, name="map", **options)
        )

    ours = show((3, 4, 6))
    ours.opacity = 0.2
    assert show((9, 2, 2), limits=(50, 90)) is ours
    assert ours.data.shape == (9, 2, 2) and viewer.dims.nsteps[0] == 9
    assert ours.opacity == 0.2 and ours.contrast_limits == [50, 90]
    ours.name = "kept"
    assert show((3, 4, 6)) is not ours
    assert len(viewer.layers) == 3 and not users.data.any()


def test_points_update_in_place(viewer):
    options = Placement.on(viewer.add_image(np.zeros((2, 9, 9))), "tyx", 1).options("yx")
    for count in (2, 5, 1):
        style = {"name": "dots", "size": np.arange(count) + 1, "features": {"n": range(count)}}
        points = show_layer(viewer, (np.ones((count, 2)), options | style, "points"))
        assert points.size[-1] == count
    assert len(viewer.layers) == 2
