import numpy as np
import pytest

from napari_infoflow import InputError
from napari_infoflow.simulation import PRESETS, simulate

NO_WANDER = {"persistence": 1e30, "position_noise": 0}


def crawl(n_agents, frames, **options):
    """(frame, cell) places as x + iy, and polarities."""
    tracks = simulate(n_agents, frames, model="crawling", **options)
    y, x, polarity = tracks[["y", "x", "polarity"]].to_numpy().T.reshape(3, frames, n_agents)
    return x + 1j * y, polarity


def shortest(offset, box):
    return offset - box * np.round(offset / box)


@pytest.mark.parametrize(
    ("links", "heeds"),  # [source, target], followers first
    [
        ("everyone", [[1, 1], [3, 3]]),
        ("leaders heed nobody", [[1, 0], [3, 0]]),
        ("one way", [[0, 0], [3, 0]]),
    ],
)
@pytest.mark.parametrize(("turn", "turn_radius"), [(0.2, 45), (-0.6, 10)])
def test_the_rules_against_a_loop_over_all_pairs(links, heeds, turn, turn_radius):
    rules = {"radius": 30, "align": 0.1, "turn": turn, "turn_radius": turn_radius, "links": links}
    rules |= {"exclusion_radius": 15, "exclusion_speed": 5, "leaders": 10, "leader_weight": 3}
    places, polarities = crawl(60, 4, box=150, speed=1.5, burn_in=0, **rules, **NO_WANDER)
    leads = (np.arange(60) < 10).astype(int)
    weight = np.array(heeds)[leads[:, None], leads]
    place, angle = places[0], polarities[0]
    for _ in range(30):
        offset = shortest(place[:, None] - place, 150)  # [j, i], from i to j
        distance, bearing = abs(offset) + np.diag(np.full(60, np.inf)), np.angle(offset)
        spin = 0.1 * (distance <= 30) * np.sin(angle[:, None] - angle)
        spin += turn * (distance <= turn_radius) * np.sin(bearing - angle)
        push = 5 * np.maximum(1 - distance / 15, 0) * np.exp(1j * bearing)
        place = place + (1.5 * np.exp(1j * angle) - push.sum(0)) / 10
        angle = angle + (weight * spin).sum(0) / 10
    assert abs(shortest(place - places[3], 150)).max() < 1e-9
    assert abs(shortest(angle - polarities[3], 2 * np.pi)).max() < 1e-9


def test_a_lone_cell_crawls_at_its_speed_along_its_polarity():
    places, polarity = crawl(50, 20, box=100, radius=0, speed=1.5, **NO_WANDER)
    steps = shortest(np.diff(places, axis=0), 100)
    assert abs(steps - 1.5 * np.exp(1j * polarity[:-1])).max() < 1e-9


def test_direction_is_lost_over_the_persistence_time():
    _, polarity = crawl(3000, 40, radius=0, persistence=4, burn_in=0)
    lags = np.array([1, 4, 8])
    kept = [np.cos(polarity[lag:] - polarity[:-lag]).mean() for lag in lags]
    assert kept == pytest.approx(np.exp(-lags / 4), abs=0.01)


def test_position_noise_is_an_error_of_measurement_alone():
    exact, noisy = (crawl(200, 50, box=300, position_noise=sigma)[0] for sigma in (0, 0.5))
    error = shortest(noisy - exact, 300)
    assert (error.real.std(), error.imag.std()) == pytest.approx((0.5, 0.5), rel=0.03)
    assert abs((error[1:] * error[:-1].conj()).mean()) < 0.02
    assert noisy.real.min() >= 0 and noisy.real.max() <= 300


def test_the_burn_in_is_the_unseen_start_of_the_same_run():
    whole, late = (crawl(40, 12 - n, box=150, burn_in=n, position_noise=0)[0] for n in (0, 7))
    np.testing.assert_array_equal(whole[7:], late)


@pytest.mark.parametrize(
    ("name", "reaches"),
    [
        ("Flock", {"follow": 56}),
        ("Independent cells", {}),
        ("Sheet", {"push": 20, "follow": 50}),
        ("Avoid", {"push": 30}),
        ("Attract", {"push": 16, "pull": 60}),
    ],
)
def test_a_preset_knows_its_laws(name, reaches):
    assert PRESETS[name].reaches == reaches


def test_the_truth_holds_only_the_models_own_options():
    vicsek, crawling = (simulate(5, 2, model=m).attrs["truth"] for m in ("Vicsek", "crawling"))
    assert "noise" in vicsek and "align" not in vicsek
    assert "align" in crawling and "noise" not in crawling


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "Vicsek", "exclusion_radius": 20}, "Vicsek model has no use for exclusion_r"),
        ({"model": "Vicsek", "position_noise": 1}, "no use for position_noise"),
        ({"noise": 1}, "crawling model has no use for noise"),
        ({"zones": [(1, 2, 3, 4)]}, "no use for zones"),
        ({"memory": "nobody"}, "no use for memory"),
        ({"radius": np.ones(260)}, "no radius for each cell"),
        ({"weights": np.ones(260)}, "no weights for each cell"),
        ({"turn": 0.1}, "both a rate"),
        ({"turn_radius": 30}, "both a rate"),
        ({"exclusion_radius": 1}, "at most twice"),
        ({"persistence": 0}, "persistence"),
        ({"burn_in": 10**9}, "at most"),
    ],
)
def test_what_would_be_ignored_or_unstable_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**{"model": "crawling"} | options)


def test_a_wound_closes_at_its_speed_and_then_rests():
    tracks = simulate(**PRESETS["Wound"].model_dump() | {"speed": 0, "frames": 100})
    half_gap = (tracks["y"] - 240).abs().groupby(tracks["t"]).min()
    np.testing.assert_allclose(half_gap[[0, 25, 50]], [100, 70, 40], atol=2)
    assert half_gap[85:].max() < 5


def test_a_wave_lights_up_the_cells_within_its_extent_in_turn():
    tracks = simulate(**PRESETS["Waves"].model_dump() | {"waves": [(150, 160, 10, 2, 100)]})
    peaks = tracks.loc[tracks.groupby("track_id")["reporter"].idxmax()]
    distance, lit = np.hypot(peaks["y"] - 150, peaks["x"] - 160), peaks["reporter"] > 2
    assert lit[distance < 99].all() and not lit[distance > 101].any()
    np.testing.assert_allclose(peaks["t"][lit], 10 + 3 + distance[lit] / 2, atol=2)
