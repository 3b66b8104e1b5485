"""Which windows get a vector, and what a vector may depend on."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from napari_infoflow.core.grid import Status
from napari_infoflow.flow import piv, suggest_window, summarise
from napari_infoflow.simulation import render, simulate

engines = pytest.mark.parametrize("engine", ["numba", "openpiv"])


def shot_noise(light):
    return np.random.default_rng(0).poisson(light)


@engines
@pytest.mark.parametrize("camera", [np.asarray, np.rint, lambda light: shot_noise(light + 100)])
def test_only_windows_on_a_cell_have_vectors(spots, engine, camera):
    movie = camera(spots([[[40, 150]], [[41, 152]]], (128, 200)))
    field = piv(movie, 16, engine=engine)
    away = np.maximum(abs(field.y - 40), abs(field.x - 150))
    assert ((field.status == Status.EMPTY) | (away < 13)).all()
    assert (field.vx.notnull() | (away > 7)).all()
    assert float(field.vx.median()) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("window", [16, 32])
@pytest.mark.parametrize("shading", [0, 4])
def test_noise_alone_is_empty(window, shading):
    field = piv(shot_noise(np.ones((3, 256, 1)) * (100 + shading * np.arange(256))), window)
    assert (field.status == Status.EMPTY).all()
    assert str(summarise(field)).startswith("No motion could be measured")


@pytest.mark.parametrize("grain", [0, 1, 4])
def test_confluent_texture_is_not_empty_however_fine_or_unevenly_lit(sliding, grain):
    movie = (sliding(shape=(128, 384), grain=grain) - 120) * np.geomspace(1, 0.06, 384)
    assert summarise(piv(movie, 32)).valid > 0.97


def test_unrelated_frames_are_mostly_rejected_with_a_warning(sliding):
    summary = summarise(piv([sliding(shape=(256, 256), seed=seed)[0] for seed in (1, 2)], 32))
    assert summary.rejected > 0.8
    assert "Warning" in str(summary)


@pytest.mark.parametrize("window", [16, 32])
def test_nuclei_are_not_matched_with_those_of_another_scene(window):
    movie = [render(simulate(260, 1, seed=seed))[0] for seed in (1, 2)]
    assert summarise(piv(movie, window)).valid == 0


@pytest.mark.parametrize("drift", [(0, 5), (7, 7), (0, 12), (-20, 15)])
def test_stage_drift_neither_swaps_nuclei_nor_widens_the_window(drift):
    field = piv(render(simulate(260, 4, 384, 0), drift=drift))
    wrong = np.hypot(field.vy - drift[0], field.vx - drift[1]) > 4
    assert field.window == 16
    assert summarise(field).valid > 0.4
    assert wrong.sum() < 0.02 * field.vy.count()


@engines
def test_masked_windows_stay_masked(sliding, engine):
    mask = np.zeros((96, 144), int)
    mask[:, 64:] = 7
    field = piv(sliding(), 16, mask=mask, engine=engine)
    assert ((field.status == Status.MASKED) == (field.x < 63)).all()
    assert (field.vx.notnull() == (field.status == Status.MEASURED)).all()
    assert summarise(field).valid > 0.5


def test_masked_pixels_do_not_hold_a_vector_back(sliding):
    movie, mask = sliding((2, 0)), np.arange(144) > 58
    movie[1, :, :56] = movie[0, :, :56]
    field = piv(movie, 32, mask=np.broadcast_to(mask, (96, 144)))
    np.testing.assert_allclose(field.vy.sel(x=63.5), 2, atol=0.05)


@engines
def test_blank_and_masked_frames_are_named(sliding, engine):
    movie, mask = sliding(frames=8), np.ones((8, 96, 144), bool)
    movie[2], mask[6] = 0, False
    summary = summarise(piv(movie, 32, mask=mask, engine=engine))
    assert summary.frames_without_vectors == (1, 2, 5, 6)
    assert "frames 1, 2, 5, 6" in str(summary)
    assert summary.valid + summary.rejected + summary.empty + summary.masked == pytest.approx(1)


def test_missing_pixels_are_ignored(sliding):
    movie = sliding()
    movie[:, :, :40] = np.nan
    movie[np.random.default_rng(0).random(movie.shape) < 0.01] = np.inf
    field = piv(movie, 32)
    assert ((field.status == Status.MASKED) == (field.x < 40)).all()
    np.testing.assert_allclose(field.vx.sel(x=slice(40, None)), -3, atol=0.1)


def test_a_cell_that_goes_its_own_way_keeps_its_vector(spots):
    cells = np.mgrid[15.5:150:24, 15.5:150:24].reshape(2, -1).T
    moves = np.tile([0.0, 3], (len(cells), 1))
    moves[14] = 0, -3
    field = piv(spots([cells, cells + moves], (160, 160)), 16)
    np.testing.assert_allclose(field.vx.sel(y=cells[14, 0], x=cells[14, 1]), -3, atol=0.05)


def test_quality_is_the_correlation_of_a_window_with_its_match(sliding):
    movie = sliding() + np.random.default_rng(0).normal(0, 20, (2, 96, 144))
    smooth = movie
    for axis in 1, 2:
        smooth = ndimage.convolve1d(smooth, [1, 4, 6, 4, 1], axis)
    for _, window in piv(movie, 16)[{"t": 0, "y": [4], "x": slice(2, -2)}].groupby("x"):
        y, x = np.mgrid[:16, :16] + np.reshape([window.y[0], window.x[0]], (2, 1, 1)) - 7.5
        first = ndimage.map_coordinates(smooth[0], [y, x], order=1)
        moved = [y + window.vy.item(), x + window.vx.item()]
        second = ndimage.map_coordinates(smooth[1], moved, order=1)
        expected = np.corrcoef([each.reshape(-1, 2).sum(1) for each in (first, second)])[0, 1]
        assert window.quality.item() == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("engine", "frames", "widest"), [("numba", 60, 24), ("openpiv", 16, 32)])
def test_independent_cells_are_unrelated_beyond_the_footprint(engine, frames, widest):
    field = piv(render(simulate(260, frames, 384, 0, 2, 1.2 * np.pi, seed=3)), engine=engine)
    assert field.window == 16
    assert field.footprint < widest
    assert summarise(field).rejected < 0.02
    velocity = field.vy + 1j * field.vx
    heading = velocity / abs(velocity)

    def likeness(lag, dy, dx):
        shifts = [(dy, dx), (dx, -dy), (-dy, -dx), (-dx, dy)]
        others = (heading.shift(t=lag, y=y, x=x).conj() for y, x in shifts)
        return np.mean([(heading * other).real.mean() for other in others])

    assert likeness(0, 0, 2) > 0.15
    for lag in 0, 1:
        for dy, dx in (0, 3), (1, 3), (2, 3), (0, 4), (3, 3):
            if np.hypot(dy, dx) * field.step > field.footprint:
                assert abs(likeness(lag, dy, dx)) < 0.2 / np.sqrt(frames)


@pytest.mark.parametrize(
    ("sigma", "speed", "least", "most"), [(2.5, 2, 16, 16), (7, 2, 32, 48), (2.5, 12, 32, 64)]
)
def test_the_window_grows_with_size_and_speed(sigma, speed, least, most):
    tracks = simulate(150, 4, 384, 100, speed, 0.5, seed=1)
    assert least <= suggest_window(render(tracks, sigma=sigma)) <= most


def test_a_blank_pair_amid_the_movie_does_not_widen_the_window():
    movie = render(simulate(260, 7, 384, 0))
    movie[3] = 0
    assert suggest_window(movie) == 16


def test_tracks_suggest_a_window_of_one_cell():
    tracks = simulate(100, 3, 384)
    assert suggest_window(render(tracks), tracks) == 38


def read(folder):
    return np.concatenate(
        [tifffile.imread(f, squeeze=True)[None] for f in sorted(folder.glob("*.tif"))]
    ).squeeze()


def test_the_fly_epithelium_is_followed_everywhere(real_data):
    movie = read(real_data / "movies/fly_epithelium")
    field, other = piv(movie), piv(movie[5:7], 32, engine="openpiv")
    assert summarise(field).valid > 0.9
    ours = piv(movie[5:7], 32)
    assert 5 < summarise(ours).median_speed < 7.5
    assert np.hypot(ours.vy - other.vy, ours.vx - other.vx).median() < 1


@pytest.mark.parametrize(("name", "level"), [("sparse_cells", 25), ("bacteria_droplet", 200)])
def test_real_backgrounds_have_no_vectors(real_data, name, level):
    movie = read(real_data / "movies" / name)[:10]
    field = piv(movie)
    smooth = ndimage.uniform_filter(movie[:-1].astype(float), (1, 3, 3))
    at = np.ix_(field.t, field.y.astype(int), field.x.astype(int))
    brightest = ndimage.maximum_filter(smooth, (1, field.window + 4, field.window + 4))[at]
    measured = field.vx.notnull().values
    assert measured[brightest < level].mean() < 0.01
    assert measured[smooth[at] > 1.5 * level].mean() > 0.9
