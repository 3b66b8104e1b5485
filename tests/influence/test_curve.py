from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pyinform
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import napari_infoflow as nif
from benchmarks.accuracy import scenes
from napari_infoflow.influence.radius.curve import slope_minima


def plain_te(samples):
    """I(source; future | present) from a list of (source, future, present)."""

    def entropy(*parts):
        counts = np.array([*Counter(tuple(s[p] for p in parts) for s in samples).values()])
        return -(counts / len(samples) * np.log2(counts / len(samples))).sum()

    return entropy(0, 2) + entropy(1, 2) - entropy(0, 1, 2) - entropy(2)


def plain_samples(tracks, cutoff, lag, history, stride, box):
    place = {(r.track_id, r.t): np.array([r.y, r.x]) for r in tracks.itertuples()}

    def offset(a, b):
        return (b - a + box / 2) % box - box / 2

    def symbol(agent, t):
        if (agent, t) in place and (agent, t + stride) in place:
            step = offset(place[agent, t], place[agent, t + stride])
            return int(np.arctan2(*step) % (2 * np.pi) // (np.pi / 3))

    samples = []
    for t, frame in tracks.groupby("t"):
        for source, target in permutations(frame["track_id"], 2):
            past = tuple(symbol(target, t - n * stride) for n in range(history))
            sample = symbol(source, t), symbol(target, t + lag * stride), past
            near = np.hypot(*offset(place[source, t], place[target, t])) <= cutoff
            if near and None not in (*sample[:2], *past):
                samples.append(sample)
    return samples


@pytest.mark.parametrize(("lag", "history", "stride"), [(1, 1, 1), (2, 2, 1), (1, 2, 3)])
def test_equals_a_plain_loop_with_gaps_and_a_periodic_box(lag, history, stride):
    tracks = scenes.dropped(nif.simulate(6, 120, 10, 3, 0.3, seed=1), 0.1, 0).sample(frac=1)
    curve = nif.te_vs_cutoff(tracks, [2, 4], lag=lag, history=history, stride=stride)
    for cutoff in (2, 4):
        samples = plain_samples(tracks, cutoff, lag, history, stride, 10)
        assert curve["samples"].sel(cutoff=cutoff) == len(samples)
        assert curve["te_raw"].sel(cutoff=cutoff) == pytest.approx(plain_te(samples), abs=1e-9)


@pytest.fixture
def copycat():
    """Agent 1 mostly repeats the state of agent 0, one frame later."""
    rng = np.random.default_rng(0)
    states = rng.integers(0, 4, (3000, 2))
    states[1:, 1] = np.where(rng.random(2999) < 0.8, states[:-1, 0], states[1:, 1])
    return scenes.as_tracks(np.broadcast_to([[0.0, 0], [0, 1]], (3000, 2, 2)), state=states), states


def test_agrees_with_pyinform_and_keeps_source_and_target_apart(copycat):
    tracks, states = copycat
    expected = [pyinform.transfer_entropy(*states.T[::order], k=1) for order in (1, -1)]
    inward = nif.te_vs_cutoff(tracks, [2], target=1, signal="state")
    by_pair = nif.te_vs_cutoff(tracks, [2], average="pairs", signal="state")
    matrix = nif.region_matrix(tracks, signal="state")
    assert inward["te_raw"].item() == pytest.approx(expected[0], abs=1e-9)
    assert by_pair["te_raw"].item() == pytest.approx(np.mean(expected), abs=1e-9)
    assert matrix["te_raw"].sel(source=0, target=1) == pytest.approx(expected[0], abs=1e-9)
    assert matrix["q"].sel(source=0, target=1) < 0.001
    assert matrix["q"].sel(source=1, target=0) > 0.05
    assert nif.leaders(tracks, 2, signal="state")["is_leader"].tolist() == [True, False]


@pytest.mark.parametrize("prepare", [lambda tracks: tracks, scenes.cut])
def test_independent_walkers_stay_within_the_surrogate_band(prepare):
    curves = [nif.te_vs_cutoff(prepare(scenes.walkers(seed)), [10, 30, 90]) for seed in range(8)]
    scores = np.array([curve["te"] / curve["baseline_spread"] for curve in curves])
    assert all(curve["te_raw"][0] > 0.005 for curve in curves)  # the bias that is removed
    assert abs(scores.mean()) < 0.7
    assert abs(scores).max() < 4


def test_short_tracks_keep_their_influence_above_the_baseline():
    curve = nif.te_vs_cutoff(scenes.cut(nif.simulate(260, 60), 4), [50])
    assert curve["baseline"].item() < 0.1 * curve["te_raw"].item()


def test_too_few_samples_give_no_value():
    curve = nif.te_vs_cutoff(scenes.walkers(0), [0.5, 30])
    assert curve["samples"][0] > 0
    assert np.isnan(curve["te"]).values.tolist() == [True, False]


def test_overlapping_windows_are_never_evidence():
    field = nif.piv(nif.render(scenes.walkers(0, frames=30)))
    curve = nif.te_vs_cutoff(field)
    assert (curve["samples"].sel(cutoff=slice(field.attrs["footprint"])) == 0).all()
    assert abs(curve["te"][-1]) < 1e-3


@given(st.integers(1, 3), st.integers(0, 50))
def test_does_not_depend_on_workers_or_row_order(workers, seed):
    tracks = nif.simulate(25, 12, 100, 30, seed=seed)
    shuffled = tracks.sample(frac=1, random_state=seed)
    expected = nif.te_vs_cutoff(tracks, [20, 40], workers=1)
    assert nif.te_vs_cutoff(shuffled, [20, 40], workers=workers).equals(expected)


def test_the_convexity_score_finds_the_radius_of_ten_agents():
    found = nif.interaction_radius(nif.simulate(10, 20_000, 10, 3, 0.3, seed=2))
    assert found.convexity_radius == pytest.approx(3, rel=0.06)


TRACKS = pd.DataFrame({"track_id": [0, 0, 1, 1], "t": [0, 1, 0, 1], "y": 1.0, "x": [1.0, 2, 3, 4]})


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (np.zeros((3, 8, 8)), {}, "run PIV first"),
        (TRACKS.drop(columns="t"), {}, "lack the column t"),
        (TRACKS[:2], {}, "at least 2 tracks"),
        (TRACKS[:0], {}, "no frames"),
        (TRACKS.assign(t=0), {}, "Track 0 has two positions in frame 0"),
        (TRACKS.assign(t=TRACKS["t"] / 2), {}, "whole frames"),
        (TRACKS.assign(x="a"), {}, "does not hold numbers"),
        (TRACKS, {"signal": "glow"}, "no signal 'glow'"),
        (TRACKS, {"signal": "intensity"}, "needs an image"),
        (TRACKS, {"frames": (5, 9)}, "holds none of the frames"),
        (TRACKS, {"history": 6}, "1,679,616 states"),
        (TRACKS, {"cutoffs": [2, 1]}, "rising order"),
        (TRACKS, {"box": 0.5}, "smaller than the first frame"),
        (TRACKS, {"lags": 2}, "lags: there is no such option. Choose from signal"),
        ("tracks.csv", {}, "read_tracks"),
        (TRACKS, {"target": 7}, "no track_id 7"),
        (TRACKS, {"regions": np.ones((5, 5), int)}, "At least 2 regions"),
    ],
)
def test_bad_input_names_its_cause(data, options, cause):
    with pytest.raises(nif.InputError, match=cause):
        nif.te_vs_cutoff(data, **options)


@pytest.mark.parametrize("seed", range(20))
def test_the_minima_of_a_slope_are_those_that_scipy_finds(seed):
    slope = np.random.default_rng(seed).normal(size=60).cumsum() - 3
    error, cutoffs = np.full(60, 0.2), np.arange(60.0)
    curve = xr.Dataset(
        {"slope": ("cutoff", slope), "slope_error": ("cutoff", error)}, {"cutoff": cutoffs}
    )
    minima = signal.find_peaks(-slope, height=1, prominence=max(1, 0.1 * np.ptp(slope[6:])))[0]
    starts = signal.peak_widths(-slope, minima)[2]
    assert slope_minima(curve) == pytest.approx(np.interp(starts, cutoffs, (cutoffs - 0.5).clip(0)))
