"""The scenes of the accuracy benchmark are what they claim to be."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull, KDTree, Voronoi

from benchmarks.accuracy import artefacts, laws, models, scenes, tissues
from napari_infoflow.simulation import PRESETS


@pytest.fixture(scope="module")
def walkers():
    return tissues.walkers(0, frames=30)


def places(tracks):
    return (tracks["x"] + 1j * tracks["y"]).to_numpy()


def test_each_seed_draws_its_own_scene_round_the_preset():
    drawn, preset = [tissues.drawn("Attract", seed) for seed in range(200)], PRESETS["Attract"]
    for measure in (lambda s: s.turn, lambda s: s.turn_radius, lambda s: s.n_agents / s.box**2):
        ratios = [measure(settings) / measure(preset) for settings in drawn]
        assert (min(ratios), max(ratios)) == pytest.approx((0.8, 1.2), abs=0.02)
    assert all(settings.reaches.keys() == {"push", "pull"} for settings in drawn)


@pytest.mark.parametrize("name", [name for name in laws.CAUSELESS if "trackpy" not in name])
def test_a_causeless_scene_is_a_track_table_that_hides_its_truth(name):
    tracks = laws.CAUSELESS[name](0)
    assert np.isfinite(tracks).all(axis=None) and not tracks.duplicated(["track_id", "t"]).any()
    assert set(tracks) - {"glow"} == {"track_id", "t", "y", "x"} and set(tracks.attrs) <= {"box"}


@pytest.mark.parametrize(("kind", "zero"), [("eddies", np.real), ("sources", np.imag)])
def test_eddies_have_no_divergence_and_sources_no_curl(kind, zero):
    rng = np.random.default_rng(0)
    flow, points = scenes.SmoothFlow(rng, 400, 30, 1.5, kind), rng.uniform(0, 400, (2000, 2))
    by_y, by_x = ((flow.at(points + h) - flow.at(points - h)) / 2e-3 for h in 1e-3 * np.eye(2))
    both = by_y[:, 0] + by_x[:, 1] + 1j * (by_x[:, 0] - by_y[:, 1])
    assert abs(zero(both)).max() < 1e-6 * abs(both).max()
    assert np.sqrt((flow.at(points) ** 2).sum(1).mean()) > 1


def test_swaps_keep_the_spots_and_only_exchange_close_ones(walkers):
    before, after = map(scenes.as_array, (walkers, artefacts.swapped_identities(walkers, 0)))
    np.testing.assert_array_equal(np.sort(before, axis=1), np.sort(after, axis=1))
    assert (before[-1] != after[-1]).mean() > 0.2
    steps = np.diff(np.unwrap(after, period=walkers.attrs["box"], axis=0), axis=0)
    assert np.quantile(np.linalg.norm(steps, axis=2), 0.999) < 12


def test_merged_spots_leave_hardly_a_close_pair_and_no_gap(walkers):
    merged = artefacts.merged_spots(walkers, 0)
    close = [
        len(KDTree(t[["y", "x"]] + 1e4 * t[["t"]].to_numpy()).query_pairs(5))
        for t in (walkers, merged)
    ]
    assert close[1] < 0.01 * close[0]
    assert merged.groupby("track_id")["t"].diff().max() == 1


@pytest.mark.parametrize(
    ("wobble", "size"),
    [(artefacts.wobbling_zoom, 0.003), (artefacts.wobbling_rotation, 1j * np.radians(0.2))],
)
def test_a_wobble_is_one_factor_a_frame(walkers, wobble, size):
    middle = walkers.attrs["box"] * (0.5 + 0.5j)
    logs = np.log((places(wobble(walkers, 0)) - middle) / (places(walkers) - middle)) / size
    logs = logs.reshape(walkers["t"].nunique(), -1)
    assert abs(logs - logs[:, :1].real).max() < 1e-6
    assert logs.std() == pytest.approx(1, abs=0.4)


def test_a_mosaic_shifts_each_tile_as_one(walkers):
    errors = (places(artefacts.mosaic(walkers, 0)) - places(walkers)).round(6)
    assert len(set(errors[walkers["t"] == 3])) in (4, 6, 8, 9, 12, 16)
    assert errors.real.std() == pytest.approx(0.5, rel=0.3)


def test_voronoi_forces_are_the_gradient_of_the_energy():
    def energy(place):
        copies = (place + 6 * (np.array([0, -1, 1])[:, None] + [0, -1j, 1j]).reshape(9, 1)).ravel()
        mesh = Voronoi(np.column_stack([copies.real, copies.imag]))
        cells = [ConvexHull(mesh.vertices[mesh.regions[k]]) for k in mesh.point_region[:36]]
        return sum((cell.volume - 1) ** 2 + (cell.area - 3.8) ** 2 for cell in cells)

    grid = np.mgrid[:6, :6].reshape(2, -1).T
    place = (grid + np.random.default_rng(0).uniform(0.1, 0.9, grid.shape)) @ [1, 1j]
    forces = models.shape_forces(place, 6, 3.8)
    for cell in (0, 14, 35):
        nudges = 1e-6 * np.outer([1, 1j], np.arange(36) == cell)
        slopes = [(energy(place + nudge) - energy(place - nudge)) / 2e-6 for nudge in nudges]
        assert forces[cell] == pytest.approx(-np.dot(slopes, [1, 1j]), abs=1e-5)
