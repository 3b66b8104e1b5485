import numpy as np
import pandas as pd
import pytest
from geff.core_io import read_to_memory
from scipy.signal import lfilter
from scipy.spatial.distance import pdist

import napari_infoflow as nif
from napari_infoflow import flow


def table(path, **attrs):
    """Tracks from (frames, cells, 2) places."""
    tracks = pd.DataFrame(path.reshape(-1, 2), columns=["y", "x"])
    tracks["t"], tracks["track_id"] = np.divmod(np.arange(len(tracks)), path.shape[1])
    tracks.attrs = attrs
    return tracks


def walkers(persistence, cells=300, frames=120):
    """Ornstein-Uhlenbeck velocities of variance 1 along each axis, in ten steps a frame."""
    kept = np.exp(-0.1 / persistence)
    kicks = np.random.default_rng(0).normal(0, np.sqrt(1 - kept**2), (10 * frames + 600, cells, 2))
    return lfilter([1], [1, -kept], kicks, 0)[600:].cumsum(0)[::10] / 10


@pytest.mark.parametrize("persistence", [2, 6, 15])
@pytest.mark.parametrize("error", [0, 1])
def test_persistence_is_not_shortened_by_errors_of_position(persistence, error):
    path = walkers(persistence)
    path += np.random.default_rng(1).normal(0, error, path.shape)
    found = nif.track_statistics(table(path, frame_interval=30))
    assert found.attrs["persistence"] == pytest.approx(30 * persistence, rel=0.15)
    assert found["persistence"].median() == pytest.approx(30 * persistence, rel=0.35)


def test_displacement_follows_fuerths_formula_through_a_periodic_box():
    curve = nif.mean_squared_displacement(table(walkers(6) % 20, box=20), 40)
    expected = 4 * 6 * (curve.index - 6 * (1 - np.exp(-curve.index / 6)))
    assert (abs(curve["msd"] - expected) < 4 * curve["error"]).all()
    assert (curve["error"] < 0.05 * curve["msd"]).all() and curve["pairs"].iloc[0] == 300 * 119


def test_gaps_lone_rows_and_units():
    tracks = pd.DataFrame(
        {"track_id": [1, 1, 1, 2], "t": [0, 1, 4, 2], "y": [0, 3, 3, 9], "x": [0, 0, 4, 9]}
    )
    tracks.attrs = {"unit": "µm", "frame_interval": 2}
    found = nif.track_statistics(tracks)
    names = ["frames", "duration", "speed", "displacement", "straightness", "persistence"]
    np.testing.assert_allclose(
        found[names], [[3, 8, 1.5, 5, 5 / 7, np.nan], [1, 0, np.nan, 0, np.nan, np.nan]]
    )


def test_maps_and_kymographs_of_tracks():
    start = np.random.default_rng(0).uniform(-100, 100, (900, 2))
    tracks = table(start * 1.01 ** np.arange(4)[:, None, None], frame_interval=2)
    assert float(flow.flow_map(tracks, "divergence").mean()) == pytest.approx(0.01, rel=0.1)
    assert abs(flow.flow_map(tracks, "vorticity").mean()) < 0.001
    across = flow.kymograph(tracks, "x", "vx")
    np.testing.assert_allclose(across[0], 0.005 * across["x"], atol=0.03)


def test_velocity_correlation_of_tracks_matches_a_sum_over_pairs():
    start = np.random.default_rng(0).uniform(0, 400, (900, 2))
    step = np.sin(start[:, ::-1] / 20)
    step -= step.mean(0)
    curve = flow.velocity_correlation(table(np.stack([start, start + step])))
    apart, products = pdist(start), (step @ step.T)[np.triu_indices(900, 1)]
    for distance, value in zip(curve["distance"].values[2:20], curve.values[2:], strict=False):
        expected = products[abs(apart - distance) < 2.5].mean() / (step**2).sum(1).mean()
        assert value == pytest.approx(expected, abs=0.06)


def test_the_alignment_radius_suits_a_colony_in_an_empty_field():
    rng = np.random.default_rng(0)
    start = rng.uniform(200, 300, (80, 2))
    tracks = table(np.stack([start, start + 2 * np.sin(start[:, ::-1] / 12)]))
    score = nif.alignment(nif.piv(nif.render(tracks, (900, 900)), 16), tracks)
    assert score.attrs["radius"] == pytest.approx(100 / np.sqrt(80 * np.pi), rel=0.2)
    assert score.item() > 0.8


def test_geff_keeps_steps_divisions_and_units(tmp_path):
    rows = [(1, 0, 0), (1, 2, 0), (2, 3, 1), (2, 4, 1), (3, 3, 1)]
    tracks = pd.DataFrame(rows, columns=["track_id", "t", "parent"]).assign(y=1.5, x=range(5))
    tracks.attrs = {"unit": "µm", "frame_interval": 30}
    for _ in range(2):
        nif.write_geff(tracks, tmp_path / "a.geff")
    edges = read_to_memory(tmp_path / "a.geff")["edge_ids"]
    assert edges.tolist() == [[0, 1], [1, 2], [2, 3], [1, 4]]
    back = nif.read_tracks(tmp_path / "a.geff")
    np.testing.assert_allclose(back[[*"tyx"]], tracks[[*"tyx"]])
    assert (back.attrs["unit"], back.attrs["frame_interval"]) == ("µm", 30)
    with pytest.raises(nif.InputError, match="not a GEFF graph"):
        nif.write_geff(tracks, tmp_path)
