import numpy as np
import pandas as pd
import pytest

from napari_infoflow.core.data import Calibration
from napari_infoflow.core.errors import InputError
from napari_infoflow.viewer.layers.files import notes_of, open_layer
from napari_infoflow.viewer.layers.movies import stack_from_layer
from napari_infoflow.viewer.layers.placement import Placement
from napari_infoflow.viewer.layers.showing import record_of, show_layer
from napari_infoflow.viewer.layers.tracks import (
    is_tracks,
    tracks_from_layer,
    tracks_layer,
    tracks_onto,
)

COLUMNS = ["track_id", "t", "y", "x"]
# A late start, a gap and a single spot.
ROWS = np.array([[4, 2, 5, 6], [4, 3, 6, 7], [7, 1, 9, 9], [7, 4, 9, 12], [9, 3, 2, 20]])
MICRONS = {"scale": (30, 0.5, 0.5), "units": ("s", "um", "um")}


@pytest.fixture
def tracks():
    table = pd.DataFrame(ROWS, columns=COLUMNS).astype({"y": float, "x": float})
    return table.assign(score=table["x"] * 10)


@pytest.mark.parametrize("ids", [int, str, lambda n: n + 10**12, lambda n: -n])
def test_shuffled_rows_keep_their_features_also_in_an_update(viewer, tracks, ids):
    tracks["track_id"] = tracks["track_id"].map(ids)
    for seed, rows in ((0, 3), (1, 5)):
        layer = show_layer(viewer, tracks_layer(tracks.sample(rows, random_state=seed), name="a"))
        np.testing.assert_array_equal(layer.features["score"], layer.data[:, 3] * 10)
    assert len(viewer.layers) == 1 and len(set(layer.data[:, 0])) == 3


def test_missing_positions_never_reach_the_layer(viewer, tracks):
    tracks.loc[1, "y"] = tracks.loc[2, "score"] = np.nan
    layer = show_layer(viewer, tracks_layer(tracks, name="a"))
    np.testing.assert_array_equal(layer.data, ROWS[[0, 2, 3, 4]])


def test_another_plugins_tracks_keep_their_gaps_and_take_the_layers_units(viewer):
    order = [3, 0, 4, 2, 1]
    layer = viewer.add_tracks(ROWS[order], features={"score": ROWS[order, 3] * 10}, **MICRONS)
    table, placement = tracks_from_layer(layer)
    np.testing.assert_array_equal(table[COLUMNS], ROWS * [1, 1, 0.5, 0.5])
    np.testing.assert_array_equal(table["score"], ROWS[:, 3] * 10)
    assert Calibration.of(table) == Calibration(0.5, "µm", 30, "s")
    np.testing.assert_array_equal(placement.coordinates(**table[COLUMNS[1:]]), ROWS[:, 1:])


def test_3d_tracks_with_far_planes(viewer):
    data = np.insert(ROWS, 2, [1, 2, 3, 4, 5], axis=1)
    layer = viewer.add_tracks(data, scale=(1, 4, 0.5, 0.5), units=("pixel", "um", "um", "um"))
    table, placement = tracks_from_layer(layer)
    assert table["z"].tolist() == [4, 8, 12, 16, 20]
    np.testing.assert_array_equal(tracks_layer(table, placement, name="a")[0], data)


def test_labels_that_persist_are_tracks(viewer):
    labels = np.zeros((5, 12, 24), int)
    labels[*ROWS[:, 1:].T] = ROWS[:, 0]
    table, _ = tracks_from_layer(viewer.add_labels(labels, **MICRONS))
    np.testing.assert_array_equal(table[COLUMNS], ROWS * [1, 1, 0.5, 0.5])


@pytest.mark.parametrize("axes", ["tyx", "tcyx", "ctyx", "tzcyx"])
def test_tracks_take_the_movies_time_axis(viewer, tracks, axes):
    movie = viewer.add_image(np.zeros([{"t": 5, "y": 12, "x": 24}.get(a, 2) for a in axes]))
    layer = show_layer(viewer, tracks_layer(tracks, Placement.on(movie, axes, 1), name="a"))
    assert is_tracks(layer) and layer.axis_labels == tuple(axes[axes.index("t") :])
    np.testing.assert_array_equal(layer.data[:, -layer.ndim], ROWS[:, 1])
    assert viewer.dims.nsteps[:-2] == movie.data.shape[:-2]


def test_a_file_in_microns_from_frame_one_lies_on_a_movie_in_pixels(viewer, tmp_path):
    image = viewer.add_image(np.zeros((4, 12, 24)), translate=(0, 50, 50), **MICRONS)
    path = tmp_path / "tracks.csv"
    names = ["track", "frame", "y (µm)", "x (µm)"]
    pd.DataFrame(ROWS * [1, 1, 0.5, 0.5], columns=names).to_csv(path, index=False)
    layer_data = open_layer(path, movie=stack_from_layer(image))
    layer = show_layer(viewer, layer_data)
    np.testing.assert_allclose(layer.data, ROWS - [0, 1, 0, 0])
    assert layer.data_to_world((1, 2, 3)) == image.data_to_world((1, 2, 3))
    assert "from 1" in notes_of(layer_data)
    assert record_of(layer)["settings"]["tracks"].frame_interval == 30


def test_tracks_are_put_in_a_fields_units(viewer):
    image = viewer.add_image(np.zeros((5, 12, 24)), translate=(0, 1, 2), **MICRONS)
    placement, calibration = Placement.on(image, "tyx", 0.5), Calibration(0.5, "µm")
    in_world = viewer.add_tracks(ROWS * [1, 1, 0.5, 0.5] + [0, 0, 1, 2], units=MICRONS["units"])
    for layer in (in_world, viewer.add_tracks(ROWS)):
        table = tracks_onto(layer, placement, calibration)
        np.testing.assert_allclose(table[COLUMNS], ROWS * [1, 1, 0.5, 0.5])
    with pytest.raises(InputError, match="pixel size"):
        tracks_onto(in_world, Placement.alone(Calibration()), Calibration())


def test_a_layer_s_z_scale_counts_although_its_pixels_have_none(viewer):
    labels = np.zeros((2, 3, 8, 8), int)
    labels[0, 1, 2, 2] = labels[1, 2, 2, 2] = 1
    for add, data in (
        (viewer.add_labels, labels),
        (viewer.add_tracks, [[1, 0, 1, 2, 2], [1, 1, 2, 2, 2]]),
    ):
        table, placement = tracks_from_layer(add(data, scale=(1, 5, 1, 1)))
        assert (table.z.tolist(), table.x.tolist(), placement.steps["z"]) == ([5, 10], [2, 2], 5)
