import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats

from napari_infoflow import InputError
from napari_infoflow.simulation import render, simulate


def spot(y, x, frames=1, **attrs):
    tracks = pd.DataFrame({"track_id": 0, "t": range(frames), "y": y, "x": x})
    tracks.attrs = attrs
    return tracks


def test_a_spot_lies_at_its_position_in_pixels_and_drifts():
    tracks = spot(10.15, 20.3, 2, pixel_size=0.5)
    movie = render(tracks, (40, 60), peak=30_000, background=0, drift=(2, -3))
    assert (movie.dtype, movie.dims, movie.attrs["pixel_size"]) == (np.uint16, tuple("tyx"), 0.5)
    centres = [ndimage.center_of_mass(frame) for frame in movie.to_numpy()]
    np.testing.assert_allclose(centres, [(20.3, 40.6), (22.3, 37.6)], atol=0.02)


def test_light_wraps_round_the_box():
    corner, middle = (render(spot(at, at, box=64), peak=3e4, background=0)[0] for at in (0, 32))
    assert corner.sum() == pytest.approx(2 * np.pi * 2.5**2 * 3e4, rel=0.01)
    assert abs(np.roll(corner, 32, (0, 1)).astype(float) - middle).max() < 1000


@pytest.mark.parametrize("photons", [3, 30, 400])
def test_noise_is_poisson(photons):
    counts = render(spot(0, 0), (600, 600), peak=0, background=photons).to_numpy().ravel()
    observed = np.bincount(counts).cumsum() / len(counts)
    assert observed == pytest.approx(stats.poisson.cdf(range(len(observed)), photons), abs=0.004)


def test_bright_spots_saturate():
    assert render(spot(5, 5), peak=6e4, background=6e4)[0, 5, 5] == 65535


def test_the_movie_depends_on_the_seed_alone():
    tracks = simulate(20, 4, 64)
    assert render(tracks, workers=1).equals(render(tracks, workers=3))
    assert not render(tracks).equals(render(tracks, seed=1))


def test_a_small_box_gets_finer_pixels():
    movie = render(simulate(2, 3, 10, 3, 0.3))
    assert (movie.shape, movie.attrs["pixel_size"]) == ((3, 100, 100), 0.1)


@pytest.mark.parametrize(
    ("tracks", "shape", "cause"),
    [
        (spot(1, 1).drop(columns="y"), None, "no column y"),
        (spot(np.nan, 1), None, "no positions"),
        (spot(1, 1).assign(t=0.5), None, "whole frames"),
        (spot(1, 1), (0, 5), "shape"),
        (spot(1e9, 1e9), None, "limit"),
    ],
)
def test_bad_input_is_named(tracks, shape, cause):
    with pytest.raises(InputError, match=cause):
        render(tracks, shape)


def test_a_reporter_multiplies_the_brightness():
    cells = pd.DataFrame({"t": 0, "y": 10, "x": [10, 30, 50], "reporter": [0.5, 3, np.nan]})
    image = render(cells, peak=10_000, background=0)[0]
    np.testing.assert_allclose(image[10, 10::20], [5000, 30_000, 10_000], rtol=0.05)
