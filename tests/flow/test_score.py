import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from napari_infoflow.core.errors import InputError
from napari_infoflow.flow import (
    alignment,
    alignment_landscape,
    alignment_map,
    alignment_vs_radius,
    piv,
)
from napari_infoflow.simulation import render, simulate

ONES = np.ones((1, 5, 5))


def table(positions):
    """Tracks from (frames, n, 2) positions."""
    t, track = np.indices(np.shape(positions)[:2]).reshape(2, -1)
    y, x = np.reshape(positions, (-1, 2)).T
    return pd.DataFrame({"track_id": track, "t": t, "y": y, "x": x})


@given(seed=st.integers(0, 999), radius=st.floats(3, 30))
def test_the_score_equals_a_direct_loop(field_of, seed, radius):
    rng = np.random.default_rng(seed)
    velocity = rng.normal(size=(2, 2, 5, 6)) * rng.choice([1, 1, 1, 0, np.nan], (2, 5, 6))
    positions = rng.uniform(0, 20, (30, 2)) + rng.normal(size=(3, 30, 2)).cumsum(0)
    positions[:, 0] = positions[0, 0]  # one cell stands still
    positions[1, 1] = np.nan  # and one has a gap
    score = alignment(
        field_of(*velocity), table(positions).dropna().sample(frac=1, random_state=seed), radius
    )
    for t in range(2):
        terms = []
        for y, x in np.ndindex(5, 6):
            v = velocity[:, t, y, x]
            cosines = [
                v @ w / np.hypot(*v) / np.hypot(*w)
                for at, w in zip(positions[t], positions[t + 1] - positions[t], strict=True)
                if np.hypot(*(at - (4 * y, 4 * x))) <= radius and np.hypot(*v) * np.hypot(*w) > 0
            ]
            terms += [np.mean(cosines)] if cosines else []
        assert score[t] == pytest.approx(np.mean(terms), abs=1e-12)
        assert score.coverage[t] == len(terms) / np.isfinite(velocity[0, t]).sum()


@pytest.mark.parametrize(
    ("moves", "expected"), [([[0, 1], [0, 2]], 1), ([[0, 1], [0, -3]], 0), ([[0, -1]] * 2, -1)]
)
def test_the_three_limiting_cases(field_of, moves, expected):
    start = np.array([[6.0, 6], [9, 9]])
    assert alignment(field_of(0 * ONES, ONES), table([start, start + moves]), 50) == expected


def test_a_step_across_a_periodic_box_is_short(field_of):
    field, tracks = field_of(0 * ONES, ONES), table([[[8, 19.5]], [[8, 0.5]]])
    assert (alignment(field, tracks, 6), alignment(field, tracks, 6, box=20)) == (-1, 1)


def test_tracks_in_pixels_meet_a_calibrated_field(field_of):
    tracks = table([[[32, 8]], [[32, 9]]])
    tracks.attrs["unit"] = "px"
    terms = alignment_map(field_of(0 * ONES, ONES, pixel_size=0.5, unit="µm"), tracks, 1)
    assert (terms.count(), terms.sel(t=0, y=16, x=4)) == (1, 1)


def test_unusable_tracks_are_refused_by_name(field_of):
    field, tracks = field_of(ONES, ONES), table([[[8, 8]], [[8, 9]]])
    for other, radius, message in [
        (tracks.drop(columns="x"), 5, "lack the column x"),
        (tracks.assign(t=0), 5, "two positions in frame 0"),
        (tracks.assign(t=[7, 8]), 5, "no frame in common"),
        (tracks[:0], 5, "nothing to analyse"),
        (tracks.assign(y=900), None, "No track lies within"),
        (tracks, 0, "must be positive"),
    ]:
        with pytest.raises(InputError, match=message):
            alignment(field, other, radius)


@pytest.mark.parametrize(("sixths", "least"), [(1, 0.95), (3, 0.9), (6, 0.8), (11, 0.7)])
def test_a_flock_scores_well_and_no_worse_than_with_openpiv(sixths, least):
    tracks = simulate(260, 34, 384, 56, 2, sixths * np.pi / 6, seed=sixths)
    stack = render(tracks)[30:]
    ours, theirs = piv(stack), piv(stack, engine="openpiv")
    score = alignment(ours, tracks)
    assert score.radius == pytest.approx(384 / np.sqrt(260 * np.pi))
    assert score.mean() > least
    both = ours.vy.notnull() & theirs.vy.notnull()
    assert (
        alignment(ours.where(both), tracks).mean() >= alignment(theirs.where(both), tracks).mean()
    )


def test_in_disorder_the_score_falls_past_one_cell():
    tracks = simulate(260, 6, 384, 56, 2, 11 * np.pi / 6)
    stack = render(tracks)
    landscape = alignment_landscape(stack, tracks)
    assert landscape.window.sel(window_ratio=1) == 24
    assert (
        landscape.sel(window_ratio=slice(1, None), radius_ratio=1).diff("window_ratio") < 0
    ).all()
    assert (
        landscape.sel(window_ratio=1, radius_ratio=slice(1, None)).diff("radius_ratio") < 0
    ).all()
    curve = alignment_vs_radius(piv(stack, 24), tracks)
    np.testing.assert_allclose(curve, landscape.sel(window_ratio=1))


@pytest.mark.parametrize(
    ("frames", "cause"), [([], "nothing to analyse"), ([0, 2], "two frames in a row")]
)
def test_tracks_without_a_step_are_refused(frames, cause):
    velocity = xr.DataArray(1.0, {"t": [0, 1], "y": [0, 8], "x": [0, 8]}, ("t", "y", "x"))
    tracks = pd.DataFrame({"t": frames}).assign(track_id=1, y=4.0, x=4.0)
    with pytest.raises(InputError, match=cause):
        alignment(xr.Dataset({"vy": velocity, "vx": velocity}), tracks)
