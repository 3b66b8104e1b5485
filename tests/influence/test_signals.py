import numpy as np
import pytest
import xarray as xr

import napari_infoflow as nif
from benchmarks.accuracy import scenes
from napari_infoflow.core.grid import Status


def still(places, frames, **columns):
    return scenes.as_tracks(np.broadcast_to(places, (frames, *np.shape(places))), **columns)


def as_field(velocities, **attrs):
    frames, height, width, _ = velocities.shape
    components = {f"v{a}": (("t", "y", "x"), velocities[..., n]) for n, a in enumerate("yx")}
    coordinates = {"t": range(frames), "y": 8.0 * np.arange(height), "x": 8.0 * np.arange(width)}
    return xr.Dataset(components, coordinates, attrs)


def test_gaps_and_standing_still_give_no_heading():
    path = np.array([[0, 0], [0, 1], [0, 1], [1, 2], [2, 2], [2, 1], [2, 0.0]])
    tracks = scenes.as_tracks(np.stack([path, path + 9], axis=1))
    agents = nif.as_agents(tracks.query("not (track_id == 1 and t == 4)"))
    symbols = [agents.source.symbols[agents.rows.agent == n].tolist() for n in (0, 1)]
    assert symbols == [[0, -1, 0, 1, 3, 3, -1], [0, -1, 0, -1, 3, -1]]


def test_speed_and_turn_follow_the_path():
    rng = np.random.default_rng(0)
    speed, turn = rng.uniform(1, 3, (50, 2)), rng.uniform(-2, 2, (50, 2))
    steps = speed[..., None] * np.stack([np.sin(turn.cumsum(0)), np.cos(turn.cumsum(0))], -1)
    tracks = scenes.as_tracks(
        np.vstack([np.zeros((1, 2, 2)), steps.cumsum(0)]) + np.array([[0], [99]])
    )
    for signal, truth in (("speed", speed), ("turn", turn)):
        values = nif.as_agents(tracks, signal=signal).source.values.reshape(51, 2)
        assert np.corrcoef(values[1:50, 0], truth[1:, 0])[0, 1] == pytest.approx(1)


def test_drift_is_removed_from_twenty_agents_only():
    assert not nif.as_agents(scenes.walkers(0, n_agents=19)).drift_removed
    assert nif.as_agents(scenes.walkers(0, n_agents=20)).drift_removed


def test_masked_and_rejected_vectors_never_become_samples():
    field = as_field(np.random.default_rng(0).normal(size=(5, 2, 2, 2)))
    states = [[Status.MEASURED, Status.MASKED], [Status.REJECTED, Status.MEASURED]]
    field["status"] = ("t", "y", "x"), np.tile(states, (5, 1, 1))
    measured = nif.as_agents(field).source.symbols.reshape(5, 4) >= 0
    assert (measured == [True, False, False, True]).all()


def test_the_resolution_limit_grows_with_the_distance_moved():
    field = as_field(np.tile([3.0, 4.0], (20, 3, 3, 1)), footprint=20)
    assert nif.as_agents(field, lag=4).footprint == pytest.approx(20 + 3 * 5)


def test_intensity_and_ratio_are_read_at_each_cell_without_bleaching():
    rng = np.random.default_rng(0)
    places, glow = np.array([[10, 10], [10, 40], [30, 25.0]]), rng.uniform(0.8, 1.2, (120, 3))
    movie, fading = np.zeros((120, 40, 50)), np.exp(-np.arange(120) / 90)[:, None, None]
    for (y, x), series in zip(places.astype(int), glow.T, strict=True):
        movie[:, y - 8 : y + 9, x - 8 : x + 9] = 100 * series[:, None, None]
    flicker = rng.uniform(1, 3, (120, 1, 1)) * np.ones_like(movie)
    tracks = still(places, 120)
    for signal, image in (
        ("intensity", 50 + movie * fading),
        ("ratio", (movie * flicker, flicker)),
    ):
        values = nif.as_agents(tracks, signal=signal, image=image).source.values.reshape(120, 3)
        assert np.corrcoef(values[:, 2], glow[:, 2])[0, 1] > 0.9


@pytest.mark.parametrize("seed", [0, 2])
def test_spots_that_bleed_into_each_other_are_no_influence(seed):
    tracks = scenes.walkers(seed)
    found = nif.interaction_radius(tracks, signal="intensity", image=nif.render(tracks))
    assert found.radius is None


def test_a_flock_at_constant_speed_passes_no_speed_on():
    assert nif.interaction_radius(nif.simulate(260, 60), signal="speed").radius is None
    drifting = scenes.drifting(scenes.walkers(0), 0)
    assert nif.interaction_radius(drifting, signal="speed").verdict == "none"


def test_bleaching_alone_is_no_influence():
    rng = np.random.default_rng(0)
    level = rng.uniform(50, 200, 12) * np.exp(-np.arange(300) / 200)[:, None]
    tracks = still(rng.uniform(0, 50, (12, 2)), 300, glow=rng.poisson(level))
    assert nif.interaction_radius(tracks, signal="glow").verdict == "none"


def test_onset_times_are_in_the_time_unit_and_absent_without_a_rise():
    noise = np.random.default_rng(0).normal(0, 0.01, (40, 3))
    tracks = still(np.eye(3, 2), 40, glow=noise + (np.arange(40)[:, None] >= [15, 25, 99]))
    tracks.attrs["frame_interval"] = 2
    onset = nif.onset_times(tracks, signal="glow")["onset"]
    np.testing.assert_allclose(onset, [29, 49, np.nan], atol=0.2)


def test_the_scan_finds_a_delay_and_keeps_the_defaults_without_influence():
    level = np.random.default_rng(0).normal(size=(4000, 2))
    level[4:, 1] += level[:-4, 0]
    assert (
        nif.scan_time_steps(still(np.eye(2), 4000, level=level), signal="level").attrs["lag"] == 4
    )
    scan = nif.scan_time_steps(scenes.walkers(0))
    assert [scan.attrs[name] for name in ("stride", "lag", "history")] == [1, 1, 1]


def test_the_scan_raises_the_stride_when_noise_hides_single_steps():
    tracks = scenes.jittered(nif.simulate(260, 150, radius=25, noise=1.2 * np.pi, speed=1), 1, 0)
    assert nif.scan_time_steps(tracks).attrs["stride"] > 1


def test_labels_are_agents_and_the_cells_outside_them_give_the_drift():
    rng = np.random.default_rng(0)
    angle = rng.normal(0, 0.3, 600).cumsum()
    velocities = rng.normal(size=(600, 12, 24, 2))
    drive = rng.normal(size=(600, 1, 1, 2))
    velocities[:, :4, :4] += drive
    velocities[1:, :4, 10:14] += drive[:-1]
    velocities += np.column_stack([np.sin(angle), np.cos(angle)])[:, None, None]
    labels = np.zeros((96, 192), int)
    labels[:30, :30], labels[:30, 78:110], labels[:30, 160:] = 5, 7, 9
    matrix = nif.region_matrix(as_field(velocities, footprint=8), regions=labels)
    linked = (matrix["q"] < 0.01).to_series()
    assert "too few distances" in str(nif.interaction_radius(as_field(velocities), regions=labels))
    assert linked[linked].index.tolist() == [(5, 7)]


def test_the_matrix_is_unbiased_for_slow_series_that_use_few_symbols():
    tracks = scenes.flowing(scenes.walkers(0, 120, 8, noise=1.0))
    te = nif.region_matrix(tracks)["te"]
    assert abs(te.mean()) < 3 * te.std() / np.sqrt(te.count())


def test_a_huge_field_keeps_only_windows_that_do_not_overlap(monkeypatch):
    field = nif.piv(nif.render(nif.simulate(radius=60)))
    monkeypatch.setattr("napari_infoflow.core.rows.MOST_VECTORS", 1000)
    assert np.unique(nif.leaders(field, 60)["x"]).tolist() == field["x"][::2].values.tolist()
    assert nif.interaction_radius(field).radius == pytest.approx(60, rel=0.12)


def test_touching_labels_do_not_share_cells():
    field = nif.piv(nif.render(nif.simulate(60, 400, 128, 0, noise=1.0)), window=16)
    stripes = np.tile(1 + np.arange(128) // 43, (128, 1))
    assert not (nif.region_matrix(field, regions=stripes)["q"] < 0.01).any()


def copied(levels, share, frames=3000):
    """(frame, 2) levels, high for a `share` of the time. The second copies the first."""
    high = np.random.default_rng(0).random(frames) < share
    return np.take(levels, np.column_stack([high, np.roll(high, 1)]).astype(int))


@pytest.mark.parametrize("share", [0.1, 0.9])
@pytest.mark.parametrize(
    ("levels", "gain"), [((0, 1), 1), ((0.5, 1.5), 1), ((1.5, 0.5), 1), ((0.5, 1.5), [1, 7.3])]
)
def test_a_copied_signal_has_its_entropy_however_it_is_coded(levels, gain, share):
    level = copied(levels, share) * gain
    entropy = -0.9 * np.log2(0.9) - 0.1 * np.log2(0.1)
    matrix = nif.region_matrix(still(np.eye(2), 3000, level=level), signal="level", bins=2)
    assert matrix["te_raw"][0, 1] == pytest.approx(entropy, abs=0.02)
    assert matrix["te_raw"][0, 1] == pytest.approx(nif.transfer_entropy(*level.T))


@pytest.mark.parametrize("name", ["dy", "dx", "masked", "speed", "turn", "intensity"])
@pytest.mark.parametrize("regions", [None, np.arange(1, 5).reshape(2, 2)], ids=["cells", "labels"])
def test_a_column_is_the_signal_whatever_it_is_called(name, regions):
    level = copied((0, 1), 0.5, 400)
    tracks = still(np.eye(2), 400, **{name: level})
    matrix = nif.region_matrix(tracks, signal=name, regions=regions)
    assert matrix["te_raw"].max() == pytest.approx(nif.transfer_entropy(*level.T))
    assert matrix.attrs["signal_origin"] == "column"


def test_a_column_called_dy_is_not_taken_for_the_steps():
    tracks = scenes.walkers(0, n_agents=5).assign(dy=1.0, dx=0.0)
    both = nif.as_agents(tracks, signal="dy", target_signal="heading")
    np.testing.assert_array_equal(both.target.symbols, nif.as_agents(tracks).target.symbols)


@pytest.mark.parametrize(
    ("signal", "same_as", "words"),
    [
        ("heading", "heading", "heading from motion,"),
        ("column:heading", "own", "heading from its column,"),
        ("speed", "own", "speed from its column,"),
        ("motion:speed", "speed", "speed from motion,"),
        ("turn", "turn", "turn,"),
    ],
)
def test_the_answer_says_whether_a_column_or_the_motion_was_used(signal, same_as, words):
    plain = scenes.walkers(0, n_agents=5)[["track_id", "t", "y", "x"]]
    plain["own"] = np.random.default_rng(0).normal(size=len(plain))
    agents = nif.as_agents(plain.assign(heading=plain["own"], speed=plain["own"]), signal=signal)
    expected = nif.as_agents(plain, signal=same_as)
    np.testing.assert_array_equal(agents.source.values, expected.source.values)
    assert f"({words} lag 1 frame" in nif.leaders(agents, 100).attrs["sentence"]


def test_an_intensity_beside_a_ratio_is_that_of_the_first_image():
    above, below = np.random.default_rng(0).uniform(1, 2, (2, 30, 20, 20))
    tracks = still([[5, 5], [15, 15.0]], 30)
    both = nif.as_agents(tracks, signal="intensity", target_signal="ratio", image=(above, below))
    alone = nif.as_agents(tracks, signal="intensity", image=above)
    np.testing.assert_array_equal(both.source.values, alone.source.values)


def test_rounding_errors_in_a_constant_signal_are_no_states():
    level = np.where(copied((0, 1), 0.5, 400), 0.3, 0.1 + 0.2)
    assert nif.region_matrix(still(np.eye(2), 400, level=level), signal="level")["te"].max() == 0
