from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from napari.components import ViewerModel

import napari_infoflow as nif
from napari_infoflow.viewer.layers import stage
from napari_infoflow.viewer.layers.result import result_layers


@pytest.fixture(scope="module")
def movie():
    """Not square, so that a transposed map shows."""
    return np.asarray(nif.render(nif.simulate(260, 40, 384, 56, 2, seed=1)))[:, :256]


@pytest.fixture(scope="module")
def filmed(movie):
    """In µm, and with one leading region."""
    settings = nif.Settings(
        stack={"pixel_size": 0.5}, flow={"window": 16}, tracking={"track_cells": False}
    )
    result = nif.analyze(movie, settings)
    leads = (result.leaders["y"] == 19.75) & (result.leaders["x"] == 151.75)
    table = result.leaders.assign(net=0.1, is_leader=leads, confidence=1.0 * leads)
    return replace(result, leaders=table)


@pytest.fixture(scope="module")
def tracked():
    return nif.analyze(nif.simulate(100, 60, 40, 3, 0.3, leaders=10, leader_weight=5))


def brightest(layer):
    return layer.data_to_world(np.unravel_index(np.nanargmax(layer.data), layer.data.shape))


def test_a_result_alone_is_drawn_in_its_units_on_the_frame_that_it_keeps(viewer, filmed):
    nif.add_to_viewer(viewer, filmed)
    assert viewer.layers["Result frame 20"].data_to_world((2, 4)) == (1, 2)
    score = viewer.layers["Result leader score"]
    assert brightest(score) == pytest.approx((19.75, 151.75))
    assert score.contrast_limits == [-0.1, 0.1] and score.colorbar.visible
    outline = viewer.layers["Result leaders"]
    assert outline.data_to_world(outline.data[:, 0].mean(0)) == pytest.approx((19.75, 151.75))


def test_a_result_finds_its_movie_and_a_second_one_updates_it(viewer, movie, filmed):
    viewer.add_image(movie, name="cells", translate=(0, 100, 0))
    viewer.add_image(movie[::-1], name="another")
    layers = nif.add_to_viewer(viewer, filmed)
    assert brightest(viewer.layers["cells leader score"]) == pytest.approx((139.5, 303.5))
    assert viewer.layers["cells radius"].size == pytest.approx([4 * filmed.radius.radius])
    assert nif.add_to_viewer(viewer, replace(filmed)) == layers[1:]
    assert len(viewer.layers) == 2 + len(layers)


def test_noise_is_not_stretched_into_colour(viewer, filmed):
    noise = filmed.leaders.assign(confidence=0.02, is_leader=False)
    nif.add_to_viewer(viewer, replace(filmed, leaders=noise))
    score = viewer.layers["Result leader score"]
    shades = score.colormap.map(np.interp(score.data.ravel(), score.contrast_limits, (0, 1)))
    assert shades[:, 3].max() < 0.05 and "Result leaders" not in viewer.layers


def test_shuffled_rows_give_the_same_score_on_the_same_spot(tracked):
    def drawn(tracks):
        viewer = ViewerModel()
        nif.add_to_viewer(viewer, replace(tracked, tracks=tracks))
        layer = viewer.layers["Result leader score"]
        return np.unique(np.c_[layer.data, layer.face_color], axis=0)

    np.testing.assert_array_equal(drawn(tracked.tracks), drawn(tracked.tracks.sample(frac=1)))


def test_of_too_many_cells_the_strongest_are_drawn(viewer, tracked, monkeypatch):
    monkeypatch.setattr(stage, "MOST_POINTS", 600)
    nif.add_to_viewer(viewer, tracked)
    drawn = viewer.layers["Result leader score"].features["track_id"].unique()
    strength = (tracked.leaders["net"] * tracked.leaders["confidence"]).abs()
    assert set(drawn) == set(strength.nlargest(11).index)


def test_a_saved_result_opens_with_every_extra(viewer, movie, tmp_path):
    tifffile.imwrite(tmp_path / "cells.tif", movie)
    extras = {name: {} for name in ("leader_movie", "strongest_links", "mode_map", "speed")}
    result = nif.analyze(tmp_path / "cells.tif", nif.Settings(extras=extras))
    nif.save(result, tmp_path / "result.nc")
    viewer.open(tmp_path / "result.nc", plugin="napari-infoflow")
    expected = {
        "cells",
        "cells flow",
        "cells leader movie",
        "cells links",
        "cells kinds of influence",
    }
    assert expected <= {layer.name for layer in viewer.layers}
    assert viewer.layers["cells leader movie"].data.shape == result.field["vy"].shape

    tifffile.imwrite(tmp_path / "cells.tif", movie[::-1])  # no longer the analysed movie
    viewer.layers.clear()
    assert viewer.open(tmp_path / "result.nc", plugin="napari-infoflow")[0].name == "cells frame 20"


def test_a_second_dropped_result_keeps_its_layers_apart(viewer, filmed):
    nif.add_to_viewer(viewer, filmed)
    names = {options["name"] for _, options, _ in result_layers(filmed, viewer.layers)}
    assert names == {"Result 2 leader score", "Result 2 leaders", "Result 2 radius"}


def test_file_save_writes_our_layers_in_their_units(viewer, filmed, tracked, tmp_path):
    nif.add_to_viewer(viewer, filmed)
    nif.add_to_viewer(viewer, tracked, name="tracks")

    def saved(name, file):
        viewer.layers[name].save(str(tmp_path / file), plugin="napari-infoflow")
        return tmp_path / file

    assert "vx (µm/frame)" in pd.read_csv(saved("Result flow", "flow.csv"))
    assert len(nif.read_tracks(saved("tracks", "tracks.csv"))) == len(tracked.tracks)
    scores = pd.read_csv(saved("tracks leader score", "cells.csv"))
    np.testing.assert_allclose(scores["net (bit)"], tracked.leaders["net"])
    assert pd.read_csv(saved("tracks radius", "radius.csv")).shape[0] == 60  # one a frame
    with tifffile.TiffFile(saved("Result leader score", "map.tif")) as tiff:
        assert tiff.pages[0].resolution == pytest.approx((0.25, 0.25))
    assert nif.load(saved("Result radius", "result.nc")) == filmed


def test_file_save_leaves_other_layers_as_napari_writes_them(viewer, tmp_path):
    viewer.add_labels(np.eye(4, dtype=int)).save(str(tmp_path / "labels"))
    assert [file.suffix for file in tmp_path.iterdir()] in ([".tif"], [".tiff"])
    image = np.arange(12, dtype=np.uint16).reshape(3, 4)
    viewer.add_image(image).save(str(tmp_path / "image.tif"), plugin="napari-infoflow")
    assert tifffile.imread(tmp_path / "image.tif").tobytes() == image.tobytes()
    viewer.add_points([(1, 2)]).save(str(tmp_path / "points.csv"), plugin="napari-infoflow")
    assert viewer.open(tmp_path / "points.csv", plugin="napari")[0].data.tolist() == [[1, 2]]
    tracks = viewer.add_tracks([(1, 0, 5, 6), (1, 1, 7, 8)])
    tracks.save(str(tmp_path / "tracks.csv"), plugin="napari-infoflow")
    assert nif.read_tracks(tmp_path / "tracks.csv")["x"].tolist() == [6, 8]
    viewer.add_vectors([[(1, 2), (3, 4)]]).save(str(tmp_path / "v.csv"), plugin="napari-infoflow")
    assert pd.read_csv(tmp_path / "v.csv").to_numpy().tolist() == [[1, 2, 3, 4]]
