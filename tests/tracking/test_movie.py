import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage
from scipy.spatial import KDTree

import napari_infoflow as nif
from benchmarks.nuclei import WIDTH, drawn_nuclei, link_scores, nuclei_movie
from benchmarks.scenes import vortex_movie
from napari_infoflow.tracking import filters, spots


@pytest.fixture(scope="module")
def nuclei():
    return nuclei_movie(drawn_nuclei(5), 5, zoom=0.6, cells=80, frames=10, spacing=2.2)


def film(*paths, shape=(120, 160), **options):
    """A movie of spots, each given by its (t, y, x) rows."""
    return nif.render(pd.DataFrame(np.vstack(paths), columns=[*"tyx"]), shape, **options)


def walk(frames, y, x, step=(0, 2)):
    return [(t, y + step[0] * t, x + step[1] * t) for t in frames]


def test_the_filter_is_a_laplacian_of_gaussian():
    image = np.random.default_rng(0).random((9, 30, 40), np.float32)
    sigma = np.array([1.0, 2.0, 1.5])
    smooth = ndimage.gaussian_filter(image.astype(float), sigma, mode="nearest", radius=(4, 7, 6))
    bent = [ndimage.correlate1d(smooth, [1, -2, 1], axis, mode="nearest") for axis in range(3)]
    expected = -np.tensordot(sigma**2, bent, 1)
    np.testing.assert_allclose(filters.blobs(image, sigma), expected, atol=1e-5)


def test_touching_nuclei_of_unequal_brightness_are_followed(nuclei):
    movie, truth = nuclei
    tracks = nif.track(movie)
    scores = link_scores(tracks, truth, 0.3 * WIDTH)
    assert scores["found"] > 0.95 and scores["extra"] < 0.05 and scores["wrong"] < 0.01
    assert tracks.attrs["diameter"] == pytest.approx(0.6 * WIDTH, rel=0.2)
    assert nif.trackability(movie).reliable


def test_a_sheet_that_moves_further_than_half_its_spacing():
    scene = {"zoom": 0.5, "cells": 150, "frames": 6, "spacing": 1.5, "speed": 0.1, "contrast": 3}
    movie, truth = nuclei_movie(drawn_nuclei(2, hollow=0), 2, drift=0.7, **scene)
    scores = link_scores(nif.track(movie), truth, WIDTH / 4)
    assert scores["found"] > 0.9 and scores["wrong"] < 0.01


def test_planes_that_are_far_apart_from_a_file(tmp_path):
    scene = {"zoom": 0.5, "cells": 60, "frames": 5, "planes": 14, "depth": 3, "spacing": 2.2}
    movie, truth = nuclei_movie(drawn_nuclei(1, 3, count=4), 1, **scene)
    metadata = {"axes": "TZYX", "unit": "um", "spacing": 1.5}
    tifffile.imwrite(tmp_path / "a.tif", movie, imagej=True, resolution=(2, 2), metadata=metadata)
    stack = nif.read_stack(tmp_path / "a.tif", projection="none")
    assert stack.dims == (*"tzyx",) and stack.attrs["z_step"] == 1.5
    tracks = nif.track(stack)
    pd.testing.assert_frame_equal(tracks[["t"]], nif.track(movie, z_spacing=3)[["t"]])
    scores = link_scores(tracks.assign(**{a: 2 * tracks[a] for a in "zyx"}), truth, WIDTH / 4)
    assert scores["found"] > 0.95 and scores["wrong"] < 0.01
    assert nif.piv(stack).equals(nif.piv(nif.read_stack(tmp_path / "a.tif")))


def test_laziness_threads_dtype_and_hot_pixels_change_nothing(nuclei):
    movie = nuclei[0]
    tracks = nif.track(movie, workers=1)
    pd.testing.assert_frame_equal(tracks, nif.track(da.from_array(movie, (1, -1, -1)), workers=3))
    spoilt = movie / 65535 - 0.3
    spoilt[:, 5::37, 7::41], spoilt[:, 100:102, 100] = 1, np.nan
    scores = link_scores(nif.track(spoilt), tracks, 2)
    assert scores["found"] > 0.97 and scores["extra"] < 0.03


def test_a_cluster_gives_the_same_tracks(nuclei):
    distributed = pytest.importorskip("distributed")
    tracks = nif.track(nuclei[0])
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None):
        pd.testing.assert_frame_equal(nif.track(da.from_array(nuclei[0], (1, -1, -1))), tracks)


def test_dirt_or_a_registered_border_changes_little(nuclei):
    dirty, bordered = nuclei[0].copy(), np.pad(nuclei[0], [(0, 0), (0, 30), (0, 0)])
    dirty[:, 100:105, 50:55] = 60_000
    for movie in (dirty, bordered):
        scores = link_scores(nif.track(movie), nuclei[1], 0.3 * WIDTH)
        assert scores["found"] > 0.93 and scores["extra"] < 0.05


@pytest.mark.parametrize("zoom", [0.5, 2])
def test_one_textured_nucleus_is_one_track(zoom):
    nucleus = np.pad(ndimage.zoom(drawn_nuclei(0, hollow=0)[0][0], zoom), 60).clip(0)
    movie = np.random.default_rng(0).poisson(
        [100 + 900 * np.roll(nucleus, 3 * t) for t in range(5)]
    )
    tracks = nif.track(movie)
    assert tracks["track_id"].tolist() == [1] * 5
    np.testing.assert_allclose(np.diff(tracks["x"]), 3, atol=0.5)


def test_units_crop_time_range_and_mask():
    movie = film(walk(range(8), 40, 50), walk(range(8), 90, 50))
    stack = movie.assign_attrs(pixel_size=0.5, unit="µm")[2:, 20:, 30:]
    mask = np.zeros(stack.shape[1:], bool)
    mask[:50] = True
    tracks = nif.track(stack, mask=mask)
    expected = np.multiply(walk(range(2, 8), 40, 50), (1, 0.5, 0.5))
    np.testing.assert_allclose(tracks[[*"tyx"]], expected, atol=0.25)
    assert tracks.attrs["unit"] == "µm" and 3 < tracks.attrs["diameter"] < 5


def test_a_gap_is_closed_without_positions_unless_it_is_long():
    movie = film(walk([0, 1, 2, 3, 6, 7, 8], 40, 30))
    assert nif.track(movie).groupby("track_id")["t"].agg(list).tolist() == [[0, 1, 2, 3, 6, 7, 8]]
    assert nif.track(movie, max_gap=1)["track_id"].nunique() == 2


def test_a_division_starts_two_tracks_that_name_their_parent():
    mother = walk(range(5), 60, 50)
    daughters = [walk(range(5, 10), 60 + side * 2, 50, (side, 2)) for side in (-1, 1)]
    tracks = nif.track(film(mother, mother, *daughters))
    lives = tracks.groupby("track_id").agg(t=("t", "min"), parent=("parent", "first"))
    assert lives.values.tolist() == [[0, 0], [5, 1], [5, 1]]
    assert "1 division" in str(nif.tracking_quality(tracks))


@pytest.mark.parametrize("seed", range(3))
def test_a_crowd_that_overlaps_shows_no_divisions(seed):
    tracks = nif.track(nif.render(nif.simulate(200, 40, 320, 0, seed=seed)))
    assert not tracks["parent"].any()
    assert "cannot be told from cells that overlap" in tracks.attrs["notes"][0]


def test_divisions_are_named_in_a_crowd_where_they_outnumber_overlaps():
    cells = nif.simulate(100, 40, 384, 0, seed=1)
    sisters = cells[cells["track_id"] < 30]
    apart = 2.5 * (sisters["t"] - sisters["track_id"] - 3).clip(0, 5)
    cells.loc[sisters.index, "x"] -= apart
    sisters = sisters.assign(x=sisters["x"] + apart, track_id=sisters["track_id"] + 100)
    tracks = nif.track(nif.render(pd.concat([cells, sisters])))
    assert nif.tracking_quality(tracks).divisions == pytest.approx(30, abs=8)


def test_cells_that_cross_are_not_a_division_and_are_never_seen_as_one():
    one, other = walk(range(15), 60, 52, (0, 4)), walk(range(15), 62, 108, (0, -4))
    tracks = nif.track(film(one, other))
    assert not tracks["parent"].any() and 7 not in set(tracks["t"])
    assert (tracks.groupby("track_id")["y"].agg(np.ptp) < 1.8).all()


def test_one_frame_shows_what_tracking_sees(nuclei):
    movie = nuclei[0]
    cells, tracks = nif.find_cells(movie, 4), nif.track(movie).query("t == 4")
    assert not KDTree(cells[["y", "x"]]).query(tracks[["y", "x"]])[0].any()
    assert len(nif.find_cells(movie, 4, sensitivity=0.1)) < 0.8 * len(cells)


@pytest.mark.parametrize(
    ("movie", "options", "message"),
    [
        (np.zeros((5, 64, 64)), {}, "blank"),
        (np.full((5, 64, 64), 7, np.uint8), {"diameter": 9}, "blank"),
        (np.full((5, 64, 64), np.nan), {}, "blank"),
        (np.random.default_rng(0).poisson(100, (8, 200, 200)), {}, "noise"),
        (np.ones((1, 64, 64)), {}, "one frame"),
        (np.ones((64, 64)), {}, "single image"),
        (np.ones((5, 64, 64)), {"diameter": 65}, "larger than the image"),
        (np.ones((5, 64, 64, 3)), {}, "channels"),
        (np.ones((5, 2, 2)), {}, "No cells"),
    ],
)
def test_what_cannot_be_tracked_is_named(movie, options, message):
    with pytest.raises(nif.InputError, match=message):
        nif.track(movie, **options)


def test_other_kinds_of_movie_are_not_trackable(nuclei):
    rng = np.random.default_rng(0)
    pixels = np.indices((200, 200)).reshape(2, -1).T
    gaps = np.diff(KDTree(rng.random((90, 2)) * 200).query(pixels, 2)[0]).reshape(200, 200)
    scattered = nif.simulate(100, 8, 200, 0, speed=30, noise=6)
    for movie, reason in (
        (rng.poisson([100 + 300 * np.exp(-(gaps**2) / 6)] * 6), "membranes"),
        (5000.0 - nuclei[0], "bright field"),
        (vortex_movie(6, 200), "blur together"),
        (nif.render(scattered), "could not be followed"),
        (np.zeros((6, 50, 50)), "blank"),
    ):
        verdict = nif.trackability(movie)
        assert not verdict.reliable and reason in verdict.reason


@pytest.mark.parametrize(("zoom", "planes"), [(0.3, None), (0.6, None), (0.3, 6)])
def test_tiles_give_the_cells_of_the_whole_frame(zoom, planes, monkeypatch):
    cutouts = drawn_nuclei(3, 3 if planes else 2, count=4)
    scene = {"zoom": zoom, "cells": 500, "frames": 1, "spacing": 1.6, "planes": planes, "depth": 2}
    movie = nuclei_movie(cutouts, 3, **scene)[0]
    movie += np.linspace(0, 300, movie.shape[-1], dtype=movie.dtype)
    movie[..., :9, :] = 0  # a border from registration, which only some tiles see
    whole = nif.find_cells(movie, 0, zoom * WIDTH, z_spacing=2)
    monkeypatch.setattr(spots, "TILE_SIDE", 70)
    monkeypatch.setattr(spots, "TILE_HALOS", 0)
    assert len(whole) > 80 and movie.shape[-1] > 1.5 * spots.HALO * zoom * WIDTH
    pd.testing.assert_frame_equal(nif.find_cells(movie, 0, zoom * WIDTH, z_spacing=2), whole)


def test_a_frame_past_the_end_is_refused_by_its_number(nuclei):
    with pytest.raises(nif.InputError, match=r"^Frame 999 is outside the time range"):
        nif.find_cells(nuclei[0], 999)
