import numpy as np
import pandas as pd
import pytest

from napari_infoflow import InputError, piv, render, simulate
from napari_infoflow.influence import decompose_pair, decomposition_map
from napari_infoflow.simulation import PRESETS, zone_labels

PARTS = ["unique", "redundant", "synergistic"]
ZONES = zone_labels(PRESETS["Relay"])


def standing(series, places):
    cells = [
        pd.DataFrame({"track_id": name, "t": range(len(s)), "y": 0.0, "x": x, "s": s})
        for (name, s), x in zip(series.items(), places, strict=True)
    ]
    return pd.concat(cells, ignore_index=True)


def toy(n, places=(0.0, 1.0, 2.0, 3.0)):
    noise = np.random.default_rng(0).normal(size=(4, n))
    x3 = 0.5 * np.roll(noise[0] + noise[1], 1) + 0.1 * noise[2]
    return standing(
        {1: noise[0], 2: noise[1], 3: x3, 4: 0.9 * np.roll(x3, 1) + 0.1 * noise[3]}, places
    )


@pytest.fixture(scope="module", params=[11, 12])
def relay(request):
    return piv(render(simulate(**PRESETS["Relay"].model_dump() | {"seed": request.param})))


def test_a_movie_of_the_relay_shows_what_is_direct_and_what_is_relayed(relay):
    relayed, direct = (decompose_pair(relay, 1, target, regions=ZONES) for target in (3, 2))
    assert relayed.bars["share"]["redundant"] >= 0.7
    assert relayed.positions["role"].to_dict() == {1: "source", 3: "target", 2: "redundant"}
    assert tuple(relayed.positions.loc[2, ["y", "x"]]) == pytest.approx((192, 192), abs=3)
    assert "redundant, through label 2" in str(relayed)
    assert direct.bars["share"]["unique"] >= 0.7
    assert (direct.direct, relayed.direct) == (True, False)
    assert "Direct" in str(direct) and "Direct" in direct.bars["meaning"]["unique"]
    assert "Direct" not in str(relayed) + relayed.bars.to_csv()
    assert "nothing above chance" in str(decompose_pair(relay, 3, 1, regions=ZONES))


def test_the_relays_map_lights_the_zones_that_follow(relay):
    table = decomposition_map(relay, regions=ZONES)
    assert list(table["significant"]) == [False, True, True]
    for target, sources in {2: (1, 3), 3: (1, 2)}.items():
        pairs = [decompose_pair(relay, s, target, regions=ZONES, order=2) for s in sources]
        full_search = np.mean([pair.bars["bits"] for pair in pairs], axis=0)
        assert list(table.loc[target, PARTS]) == pytest.approx(full_search, abs=0.05)


def test_regions_find_their_partners_outside_the_footprint(relay):
    table = decomposition_map(relay.isel(y=slice(None, None, 2), x=slice(None, None, 2)), 190)
    zone = ZONES[table["y"].astype(int), table["x"].astype(int)]
    flow = table[PARTS].sum(axis=1).groupby(zone).mean()
    assert min(flow[2], flow[3]) > 4 * max(flow[0], flow[1])
    grid = pd.DataFrame([(y, x) for y in relay.y.values for x in relay.x.values])
    source, target = (
        np.hypot(*(grid - list(at)).T.values).argmin() for at in [(96, 72), (192, 192)]
    )
    pair = decompose_pair(relay, source, target, 60)
    apart = np.hypot(*(grid.loc[list(pair.candidates)] - grid.loc[target]).T.values)
    assert relay.attrs["footprint"] < apart.min() < apart.max() <= 60


def test_cells_that_follow_the_toy_model_have_its_exact_values():
    tracks = toy(30_000)
    pair = decompose_pair(tracks, 1, 4, 10, signal="s")
    assert list(pair.bars["bits"]) == pytest.approx([0, 0.4698, 1.8037 - 0.4698], abs=0.03)
    assert (pair.redundant_set, pair.synergistic_set) == ((3,), (2,))
    # The map of cell 4 is the mean over its sources: X1, X2 (which mirrors it) and X3.
    exact = np.array([0.428, 2 * 0.4698 + 2.7015 - 0.428, 2 * (1.8037 - 0.4698)]) / 3
    table = decomposition_map(tracks, 10, signal="s")
    assert list(table.loc[4, PARTS]) == pytest.approx(exact, abs=0.03)
    assert list(table["significant"]) == [False, False, True, True]


@pytest.mark.parametrize(("lag", "frames"), [(1, 200), (5, 200), (1, 151), (5, 151)])
def test_two_cells_that_one_erk_wave_reaches_together_are_not_called_direct(real_data, lag, frames):
    cells = pd.read_csv(real_data / "tracks/erk_wave/arcos_data_2.csv")
    tracks = cells[cells["t"] < frames].rename(columns={"id": "track_id"})
    pair = decompose_pair(tracks, 19, 47, 60, signal="m", lag=lag)
    assert pair.significant and pair.least < 0.6 * pair.pairwise
    assert "% to " in str(pair) and "Direct" not in str(pair) + pair.bars.to_csv()


def test_partners_are_sought_within_the_radius_only():
    pair = decompose_pair(toy(1000, (0.0, 50.0, 2.0, 3.0)), 1, 4, 10, signal="s")
    assert (pair.candidates, pair.redundant_set, pair.synergistic_set) == ((3,), (3,), ())


def test_series_line_up_across_late_starts_gaps_and_strides():
    tracks = toy(3000).query("not (track_id == 1 and t < 500) and not (track_id == 3 and t == 900)")
    pair = decompose_pair(tracks, 1, 4, 10, signal="s")
    slowed = decompose_pair(tracks.assign(t=3 * tracks.t + 7), 1, 4, 10, signal="s", stride=3)
    assert (pair.samples, pair.redundant_set) == (2498, (3,))
    assert list(slowed.bars["bits"]) == pytest.approx(list(pair.bars["bits"]))


def test_the_discrete_estimator_finds_cells_that_act_as_a_switch():
    a, b = np.random.default_rng(0).integers(2, size=(2, 1000))
    tracks = standing({"a": a, "b": b, "y": np.roll(a ^ b, 1)}, [0.0, 1.0, 2.0])
    pair = decompose_pair(tracks, "a", "y", 5, signal="s", estimator="discrete")
    assert "100% only together with cell b" in str(pair)


@pytest.mark.parametrize("noise", [np.pi, 0.5])
def test_choosing_the_strongest_of_independent_cells_makes_no_map(noise):
    table = decomposition_map(simulate(radius=0, noise=noise, seed=31), 56)
    assert table[PARTS].max(axis=None) == 0


def test_a_flocks_map_has_flow_whatever_the_threads():
    tracks = simulate(frames=400, seed=5)
    table = decomposition_map(tracks, workers=1)
    assert table["unique"].mean() > 0.003
    assert table.attrs["radius"] == pytest.approx(56, rel=0.1)
    pd.testing.assert_frame_equal(table, decomposition_map(tracks, workers=3))


def test_bad_input_is_named():
    with pytest.raises(InputError, match="Too few samples"):
        decomposition_map(toy(15), 10, signal="s")
    with pytest.raises(InputError, match="Too few samples"):
        decomposition_map(toy(200).assign(s=1.0), 10, signal="s")
    with pytest.raises(InputError, match="constant"):
        decompose_pair(toy(200).assign(s=1.0), 1, 4, 10, signal="s")
