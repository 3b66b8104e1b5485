import numpy as np
import pytest

from napari_infoflow.viewer.layers import arrows
from napari_infoflow.viewer.layers.arrows import show_field
from napari_infoflow.viewer.layers.placement import Placement
from napari_infoflow.viewer.layers.showing import record_of


def drawn(layer):
    """The arrows of some length that napari has sliced for the screen."""
    return layer._view_data[layer._view_data[:, 1].any(axis=1)]


def test_an_off_centre_patch_is_drawn_there_with_its_signs_and_units(viewer, make_field):
    field = make_field(pixel_size=0.5, frame_interval=30.0) * np.nan
    field.attrs = {"pixel_size": 0.5, "frame_interval": 30.0}
    field["vy"][1, 0, 4], field["vx"][1, 0, 4] = 2 * 0.5 / 30, -3 * 0.5 / 30
    layer = show_field(viewer, field, name="flow")
    np.testing.assert_allclose(layer.data, [[[1, 7.5, 39.5], [0, 2, -3]]])
    np.testing.assert_allclose(layer.scale, (30, 0.5, 0.5))
    assert [str(unit) for unit in layer.units] == ["second", "micrometer", "micrometer"]
    assert layer.axis_labels == ("t", "y", "x")
    assert layer.features["speed"][0] == pytest.approx(np.hypot(2, 3) * 0.5 / 30)
    assert layer.features["direction"][0] == pytest.approx(np.degrees(np.arctan2(-2, -3)))


@pytest.mark.parametrize("colour_by", ["speed", "direction"])
def test_colours_match_after_an_empty_start_and_other_grids(viewer, make_field, colour_by):
    layer = show_field(viewer, make_field() * np.nan, name="flow")
    for shape in [(3, 4, 6), (2, 9, 9), (2, 1, 2)]:
        field = make_field(shape)
        field["vx"][0, 0, 0] = np.nan
        assert show_field(viewer, field, name="flow", colour_by=colour_by) is layer
        assert len(layer.data) == np.prod(shape) - 1 and np.isfinite(layer.data).all()
        _, vy, vx = layer.data[:, 1].T
        values = np.hypot(vy, vx) if colour_by == "speed" else np.degrees(np.arctan2(-vy, vx))
        np.testing.assert_allclose(layer.features[colour_by], values)
        expected = record_of(layer)["style"].colours(values)
        np.testing.assert_allclose(layer.edge_color, expected, atol=1e-6)
        assert len(np.unique(layer.edge_color, axis=0)) > 1
        assert viewer.dims.nsteps[0] == shape[0]


def test_a_large_field_is_drawn_a_frame_at_a_time(viewer, make_field, monkeypatch):
    monkeypatch.setattr(arrows, "MOST_ARROWS", 50)
    field = make_field((5, 4, 6), frame_interval=30.0)
    field["vy"][2] = np.nan
    layer = show_field(viewer, field, name="flow")
    for frame in (4, 2, 3, 0):
        viewer.dims.set_current_step(0, frame)
        assert viewer.dims.nsteps[0] == 5 and len(layer.data) <= 4 * 6 + 2
        expected = [] if frame == 2 else 30 * field["vx"][frame].to_numpy().ravel()
        np.testing.assert_allclose(drawn(layer)[:, 1, 1], expected)


@pytest.mark.parametrize("most", [10, 10**6])
@pytest.mark.parametrize("axes", ["tyx", "tcyx", "tzyx", "ctyx", "tzcyx"])
def test_arrows_follow_the_time_slider_and_no_other(viewer, make_field, monkeypatch, axes, most):
    monkeypatch.setattr(arrows, "MOST_ARROWS", most)
    sizes, scales = {"t": 4, "c": 2, "z": 5, "y": 40, "x": 60}, {"t": 3, "z": 2.5, "c": 1}
    movie = viewer.add_image(
        np.zeros([sizes[axis] for axis in axes]),
        scale=[scales.get(axis, 0.5) for axis in axes],
        translate=np.arange(len(axes)) + 6,
    )
    steps, field = viewer.dims.nsteps[:-2], make_field(pixel_size=0.2)
    layer = show_field(viewer, field, Placement.on(movie, axes, 0.2), name="flow")
    assert viewer.dims.nsteps[:-2] == steps
    for position in np.ndindex(*steps):
        viewer.dims.set_current_step(range(len(steps)), position)
        frame = position[axes.index("t")]
        expected = field["vy"][frame].to_numpy().ravel() / 0.2 if frame < 3 else []
        np.testing.assert_allclose(drawn(layer)[:, 1, 0], expected)
