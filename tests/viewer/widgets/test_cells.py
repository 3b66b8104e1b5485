import numpy as np
import pandas as pd
import pytest

import napari_infoflow as nif
from napari_infoflow.viewer.layers.showing import record_of

PLACES = np.array([(t, y, 30 + 2 * t) for y in (30, 60, 90) for t in range(6)])


@pytest.fixture
def cells(open_page):
    return open_page("Cells")


@pytest.fixture
def movie():
    return nif.render(pd.DataFrame(PLACES, columns=[*"tyx"]), (120, 100)).values


def test_the_preview_follows_the_slider_and_the_settings(cells, viewer, finish, movie, qtbot):
    viewer.add_image(movie)
    viewer.dims.set_point(0, 1)
    cells.preview.tick.value = True
    finish(cells)
    viewer.dims.set_point(0, 4)
    finish(cells)
    np.testing.assert_allclose(viewer.layers[-1].data, PLACES[4::6], atol=0.5)
    cells.form.put(sensitivity=0.05, diameter=10)
    finish(cells)
    assert cells.preview.answer.text() == "Frame 4: 0 cells, 10 px wide."
    cells.form.put(diameter=500)
    finish(cells)
    assert "larger than the image" in cells.preview.answer.text()
    qtbot.waitUntil(lambda: len(viewer.layers) == 1)


@pytest.mark.parametrize("name", ["a.csv", "a.geff"])
def test_tracks_lie_on_the_movie_and_export(cells, viewer, finish, movie, choose, tmp_path, name):
    viewer.add_image(movie, name="nuclei")
    cells.movie.form.put(pixel_size=0.5, crop=(10, 10, 90, 110))
    finish(cells, cells.run_button)
    np.testing.assert_allclose(viewer.layers["nuclei tracks"].data[:, 1:], PLACES, atol=0.5)
    assert "3 cells a frame gave 3 tracks" in cells.answer.text() and not cells.message.text()
    path = choose(tmp_path / name)
    finish(cells, cells.export_button)
    np.testing.assert_allclose(nif.read_tracks(path)[["y", "x"]], PLACES[:, 1:] / 2, atol=0.25)


def test_cells_in_a_volume_lie_on_their_planes(cells, viewer, finish, movie):
    depth = np.exp(-((np.arange(9) - 5.0) ** 2) / 4)[:, None, None]
    viewer.add_image((movie[:, None] - 100.0) * depth, axis_labels=[*"tzyx"])
    cells.movie.form.put(projection="none")
    cells.form.put(z_spacing=2.0)
    finish(cells, cells.run_button)
    np.testing.assert_allclose(viewer.layers[-1].data[:, 1:], np.insert(PLACES, 1, 5, 1), atol=0.5)


def test_masks_are_linked_and_measured(cells, viewer, finish, movie):
    viewer.add_image(np.stack([movie, 0 * movie + 7], 1), axis_labels=[*"tcyx"])
    cells.masks.value = viewer.add_labels((movie > 200).astype(np.uint8), name="masks")
    finish(cells, cells.run_button)
    tracks = record_of(viewer.layers["masks tracks"])["data"]
    assert (tracks["intensity_0"] > 200).all() and (tracks["intensity_1"] == 7).all()


def test_a_movie_without_separate_cells_is_warned_of(cells, viewer, finish, drifting):
    viewer.add_image(drifting)
    finish(cells, cells.run_button)
    assert "Do not trust these tracks" in cells.message.text()


def test_statistics_and_maps_of_the_tracks(cells, viewer, finish, ask, movie):
    viewer.add_image(movie, name="nuclei")
    finish(cells, cells.run_button)
    assert "A typical cell moves at 2" in ask(cells, "track_statistics").replace("1.99", "2")
    assert len(viewer.layers["nuclei tracks cell speed"].data) == len(PLACES)
    ask(cells, "speed")
    assert viewer.canvas.overlays["infoflow"].text == "Speed (px/frame)"
