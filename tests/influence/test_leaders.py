import numpy as np
import pytest

import napari_infoflow as nif
from benchmarks.accuracy import scenes
from napari_infoflow.simulation import PRESETS, zone_labels

LEADS = np.arange(100) < 10


def test_leaders_are_ranked_and_flagged():
    tables = [nif.leaders(scenes.leader_flock(seed, 200, 5)) for seed in range(8)]
    flagged = np.array([table["is_leader"] for table in tables])
    assert np.mean([scenes.auc(table["net"], LEADS) for table in tables]) > 0.98
    assert flagged[:, LEADS].mean() >= 0.7
    assert flagged[:, ~LEADS].sum() <= 0.1 * flagged.sum()
    assert (tables[0]["outflow"] > tables[0]["inflow"])[LEADS].all()
    assert "split-half reliability" in tables[0].attrs["sentence"]


def test_mean_flow_is_the_pooled_transfer_entropy():
    tracks = nif.simulate(2, 3000, 10, 3, 0.3, weights=[4, 1])
    table, curve = nif.leaders(tracks, 3), nif.te_vs_cutoff(tracks, [3])
    assert table["outflow"].mean() == pytest.approx(curve["te_raw"].item(), rel=1e-5)
    assert table["inflow"].tolist() == pytest.approx(table["outflow"].tolist()[::-1])


def test_equals_are_not_flagged_even_when_some_are_measured_worse():
    table = nif.leaders(scenes.jittered(scenes.leader_flock(2, 200, 1), 0.15, 0, share=0.3))
    assert not table["is_leader"].any()
    assert table["confidence"].max() < 0.25
    assert "no reliable leaders" in table.attrs["sentence"]


def test_without_a_radius_nobody_is_flagged_and_the_result_says_why():
    table = nif.leaders(scenes.walkers(0))
    assert (table["q"] == 1).all()
    assert (table["confidence"] == 0).all()
    assert "no influence was found" in table.attrs["sentence"]
    assert nif.strongest_links(scenes.walkers(0)).empty


def test_leader_zones_are_flagged_as_clusters_in_a_movie():
    preset = PRESETS["Leader zones"]
    table = nif.leaders(nif.piv(nif.render(nif.simulate(**preset.model_dump() | {"seed": 11}))))
    inside = zone_labels(preset)[*table[["y", "x"]].round().astype(int).to_numpy().T] > 0
    assert scenes.auc(table["net"], inside) > 0.95
    assert table["is_leader"][inside].mean() > 0.6
    assert table["is_leader"][~inside].mean() < 0.02


def test_the_pacemaker_of_a_relay_comes_first():
    tracks, pacemaker = scenes.relay_of_waves(7)
    assert nif.leaders(tracks, signal="glow")["net"].idxmax() == pacemaker


def test_the_leader_movie_follows_a_change_of_leader():
    rng = np.random.default_rng(0)
    states = rng.integers(0, 3, (400, 2))
    states[1:200, 1], states[201:, 0] = states[:199, 0], states[200:-1, 1]
    tracks = scenes.as_tracks(np.broadcast_to([[0.0, 0], [0, 1]], (400, 2, 2)), state=states)
    movie = nif.leader_movie(tracks, 2, window=60, signal="state").set_index(["track_id", "t"])
    assert (movie["net"][0].loc[:160] > 0.1).all()
    assert (movie["net"][0].loc[240:] < -0.1).all()


def test_the_strongest_links_start_at_leaders():
    led = scenes.leader_flock(1, 200, 5)
    links = nif.strongest_links(led, count=10)
    assert (links["source"] < 10).sum() >= 9
    spots = led.set_index(["track_id", "t"])["x"]
    assert spots[list(zip(links["target"], links["t"], strict=True))].tolist() == [
        *links["target_x"]
    ]


def test_a_real_sheet_is_not_sorted_by_track_length_or_by_noise(real_data):
    sheet = nif.read_tracks(real_data / "tracks/cell_sheet/centroids.csv")
    table = nif.leaders(sheet)
    short = table["frames"] < 15
    assert short[table.nlargest(20, "net").index].mean() <= short.mean()
    noisy = scenes.jittered(sheet, 1, 0, share=0.2)
    clean = ~noisy.groupby("track_id")["jittered"].first()
    assert 0.4 < scenes.auc(nif.leaders(noisy)["net"], clean) < 0.6


def test_early_cells_lead_a_real_erk_wave(real_data):
    wave = nif.read_tracks(real_data / "tracks/erk_wave/arcos_data_2.csv")
    options = {"signal": "m", "frames": (0, 150)}
    options["lag"] = nif.scan_time_steps(wave, **options).attrs["lag"]
    onset = nif.onset_times(wave, **options)["onset"]
    assert nif.leaders(wave, **options)["net"].corr(-onset, method="spearman") >= 0.5
