import json

import numpy as np
import pandas as pd
import pytest

from napari_infoflow import InputError
from napari_infoflow.simulation import PRESETS, simulate, zone_labels


def by_frame(tracks, column):
    return tracks.pivot(index="t", columns="track_id", values=column).to_numpy()


def wrap(values, period=2 * np.pi):
    return (values + period / 2) % period - period / 2


def turn_noise(tracks, radius, matrix):
    """What is left of each heading after the model's rule, applied with all-pairs tables."""
    y, x, heading = (by_frame(tracks, name) for name in ("y", "x", "heading"))
    dy, dx = (wrap(a[:, :, None] - a[:, None, :], tracks.attrs["box"]) for a in (y, x))
    pull = (matrix * (np.hypot(dy, dx) <= radius) * np.exp(1j * heading)[:, :, None]).sum(1)
    return wrap(heading[1:] - np.angle(pull[:-1]))


def test_headings_follow_the_weights_within_the_receivers_radius():
    rng = np.random.default_rng(0)
    radius, matrix = rng.uniform(0, 6, 60), rng.uniform(0.1, 3, (60, 60))
    tracks = simulate(60, 30, 20, radius, 0.3, 0, weights=matrix)
    assert abs(turn_noise(tracks, radius, matrix)).max() < 1e-9
    assert by_frame(tracks, "radius")[-1] == pytest.approx(radius)


def test_noise_is_uniform_over_its_range():
    noise = turn_noise(simulate(100, 100, 30, 3, 0.3, 2.0), 3, 1)
    assert np.quantile(noise, [0, 0.25, 0.5, 1]) == pytest.approx([-1, -0.5, 0, 1], abs=0.03)


def test_leaders_and_zones_raise_the_weight_on_everyone():
    tracks = simulate(80, 30, 20, 3, 0.3, 0, leaders=5, leader_weight=3, zones=[(1, 12, 4, 8)])
    inside = np.hypot(wrap(tracks.y - 1, 20), wrap(tracks.x - 12, 20)) <= 4
    assert (tracks.weight == np.where(inside, 8, 1) * np.where(tracks.track_id < 5, 3, 1)).all()
    assert abs(turn_noise(tracks, 3, by_frame(tracks, "weight")[:, :, None])).max() < 1e-9


@pytest.mark.parametrize(
    ("links", "to_leader", "between_followers"),
    [
        ("not between leaders", 1, 1),
        ("only leaders with followers", 1, 0),
        ("one way", 0, 0),
        ("leaders heed nobody", 0, 1),
    ],
)
def test_the_reviews_networks(links, to_leader, between_followers):
    matrix = np.kron([[0, 4], [to_leader, between_followers]], np.ones((3, 3)))
    np.fill_diagonal(matrix, 1)
    tracks = simulate(6, 50, 10, 3, 0.3, 0, leaders=3, links=links)
    assert abs(turn_noise(tracks, 3, matrix)).max() < 1e-9


def test_an_agent_without_memory_forgets_its_heading():
    heading = by_frame(simulate(2, 5000, radius=0, noise=1, memory=[True, False]), "heading")
    assert np.cos(np.diff(heading, axis=0)).mean(0) == pytest.approx([0.959, 0], abs=0.03)


def test_agents_step_along_their_heading_across_blocks_of_work():
    tracks = simulate(3000, 150, radius=0)
    dy, dx = (wrap(np.diff(by_frame(tracks, axis), axis=0), 384) for axis in "yx")
    assert abs(dx + 1j * dy - 2 * np.exp(1j * by_frame(tracks, "heading")[:-1])).max() < 1e-9
    assert tracks[["y", "x"]].stack().between(0, 384).all()


def test_radii_spread_round_their_mean():
    radius = simulate(5000, 1, radius=10, radius_spread=0.2).radius
    assert (radius.mean(), radius.std()) == pytest.approx((10, 2), abs=0.1)


def test_a_seed_fixes_the_tracks():
    pd.testing.assert_frame_equal(simulate(frames=5, seed=3), simulate(frames=5, seed=3))
    assert not simulate(frames=5, seed=3).equals(simulate(frames=5, seed=4))


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_remade_from_its_truth(name):
    tracks = simulate(**PRESETS[name].model_dump() | {"frames": 5})
    assert tracks.equals(simulate(**json.loads(json.dumps(tracks.attrs["truth"]))))


def test_each_relay_zone_follows_the_one_before():
    tracks, labels = simulate(**PRESETS["Relay"].model_dump()), zone_labels(PRESETS["Relay"])
    zone = labels[tuple(tracks[axis].round().astype(int) % 384 for axis in "yx")]
    drive = np.exp(1j * tracks.heading).groupby([tracks.t, zone]).mean().unstack().to_numpy()
    drive = drive[:, 1:] / abs(drive[:, 1:])
    agreement = (drive[:-1, :, None].conj() * drive[1:, None]).real.mean(0)
    assert agreement == pytest.approx(2 / np.pi * np.eye(3, k=1), abs=0.12)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_agents": 0}, "n_agents"),
        ({"radius": -1}, "radius"),
        ({"radius": [1, 2]}, "each of 260"),
        ({"weights": np.full(260, np.nan)}, "finite"),
        ({"weights": "heavy"}, "numbers"),
        ({"leaders": 300}, "300 leaders"),
        ({"zones": [(1, 2, 3)]}, "zones"),
        ({"frames": 10**9}, "at most"),
    ],
)
def test_bad_parameters_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**options)
