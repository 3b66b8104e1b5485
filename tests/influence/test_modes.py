import numpy as np
import pandas as pd
import pytest
import xarray as xr

from napari_infoflow import InputError, modes, simulate
from napari_infoflow.influence import as_agents, mode_map, modes_vs_cutoff, modes_vs_lag, pair_modes

MODES = ["intrinsic", "shared", "synergistic"]


def standing(**series):
    """Cells in a row, 1 apart, whose signal "s" is given."""
    cells = [
        pd.DataFrame({"track_id": name, "t": range(len(s)), "y": 0.0, "x": float(x), "s": s})
        for x, (name, s) in enumerate(series.items())
    ]
    return pd.concat(cells)


def two_agents(memory, frames=200_000, seed=0):
    return simulate(2, frames, 10, 3, 0.3, leaders=1, links="one way", memory=memory, seed=seed)


@pytest.fixture(scope="module")
def coin():
    return np.random.default_rng(0).integers(2, size=3000)


@pytest.fixture(scope="module")
def flock():
    return simulate(frames=200, seed=5)


def test_each_pure_mode_is_named_for_a_pair_and_in_the_map(coin):
    slow = np.repeat(coin[:300], 10)
    cases = {
        "intrinsic": (coin, np.roll(coin, 1), 1),
        "shared": (slow, slow, 0.714),  # 1 - H(0.05)
        "synergistic": (coin, np.roll(coin.cumsum() % 2, 1), 1),
    }
    for mode, (source, target, bits) in cases.items():
        tracks = standing(a=source, b=target)
        expected = pytest.approx([bits * (name == mode) for name in MODES], abs=0.04)
        assert list(pair_modes(tracks, "a", "b", signal="s").bars["bits"]) == expected
        assert list(mode_map(tracks, 2, signal="s").loc["b", MODES]) == expected


def test_a_pair_matches_the_reviews_type_b_and_says_so():
    tracks = two_agents("followers")
    there, back = pair_modes(tracks, 0, 1), pair_modes(tracks, 1, 0)
    assert (there.tdmi, there.te, there.intrinsic) == pytest.approx((0.234, 0.288, 0.234), abs=0.02)
    assert "Cell 0 to cell 1, at lag 1: intrinsic 0.2" in str(there)
    assert "nothing above chance" in str(back)
    assert there.positions["role"].to_dict() == {0: "source", 1: "target"}
    assert pair_modes(tracks, 0, 1, radius=3).intrinsic > 2 * there.intrinsic


def test_short_series_get_no_synergy_from_sampling_bias():
    found = [pair_modes(two_agents("nobody", 1500, seed), 0, 1, 3) for seed in range(8)]
    assert np.mean([108 / pair.samples for pair in found]) > 0.15
    means = np.mean([pair.bars["bits"] for pair in found], axis=0)
    assert means == pytest.approx([0.61, 0, 0], abs=0.05)


def test_a_map_of_short_tracks_agrees_with_all_pairs_pooled(flock):
    table, pooled = mode_map(flock, 56), modes_vs_cutoff(flock, [56]).isel(cutoff=0)
    assert list(table[MODES].mean()) == pytest.approx([pooled[m].item() for m in MODES], abs=0.007)
    assert table["significant"].mean() > 0.5
    assert list(table["te"]) == pytest.approx(list(table["intrinsic"] + table["synergistic"]))


@pytest.mark.parametrize("noise", [np.pi, 0.7])
def test_independent_cells_give_an_empty_map_and_flat_curves(noise):
    tracks = simulate(radius=0, noise=noise, seed=31)
    table = mode_map(tracks)
    assert table[MODES].max(axis=None) == 0
    assert table.attrs["sentence"].startswith("No cell")
    assert modes_vs_cutoff(tracks, [15, 30, 60])[MODES].to_array().max() < 0.005


def test_a_map_ignores_threads_and_row_order(flock):
    shuffled = flock.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(mode_map(flock, 40, workers=1), mode_map(shuffled, 40, workers=3))


def test_flow_is_level_up_to_the_radius_and_then_falls():
    tracks = two_agents("nobody")
    curve = modes_vs_cutoff(tracks, [0.01, 2, 3, 8])["intrinsic"].values
    headings = tracks["heading"].to_numpy().reshape(-1, 2)
    both_ways = modes(headings, headings[:, ::-1], circular=True)
    assert np.isnan(curve[0])
    assert curve[1] == pytest.approx(curve[2], rel=0.05)
    assert curve[2] / 3 > curve[3] == pytest.approx(both_ways.intrinsic, abs=0.002)


def test_flow_peaks_at_the_true_lag(coin):
    tracks = standing(a=coin, b=np.roll(coin, 3))
    curve = modes_vs_lag(tracks, [1, 2, 3, 4, 1000], pair=("a", "b"), signal="s")
    assert curve["intrinsic"].values == pytest.approx([0, 0, 1, 0, np.nan], abs=0.01, nan_ok=True)
    pooled = modes_vs_lag(tracks, range(1, 5), 2, signal="s", bins=2)
    assert pooled["intrinsic"].idxmax() == 3


def test_the_resolution_limit_widens_with_the_lag():
    steps = np.random.default_rng(0).normal(0, 2, (2, 60, 8, 8))
    field = xr.Dataset(
        {name: (("t", "y", "x"), v) for name, v in zip(("vy", "vx"), steps, strict=True)},
        {"t": range(60), "y": np.arange(8) * 8.0, "x": np.arange(8) * 8.0},
        {"footprint": 20.0},
    )
    curve = modes_vs_lag(as_agents(field), [3], 40)
    assert curve["samples"].item() == modes_vs_cutoff(field, [40], lag=3)["samples"].item()
    with pytest.raises(InputError, match="same cells"):
        pair_modes(field, 0, 1)


def test_bad_requests_are_named(flock):
    for call, cause in [
        (lambda: pair_modes(flock, 0, 999), "no track_id 999"),
        (lambda: pair_modes(flock, 3, 3), "the same"),
        (lambda: pair_modes(flock, 0, 1, frames=(0, 8)), "Too few samples"),
        (lambda: mode_map(flock, 56, frames=(0, 8)), "Too few samples"),
        (lambda: mode_map(flock, -1), "radius"),
        (lambda: modes_vs_lag(flock, [0], 56), "lag"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
