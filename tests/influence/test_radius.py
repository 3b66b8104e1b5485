import numpy as np
import pandas as pd
import pytest

import napari_infoflow as nif
from benchmarks.accuracy import scenes
from napari_infoflow.influence.agents.columns import ring_grams


def follow(positions, drive, response, radius, frames, seed=0):
    """Still agents whose `response` is the summed `drive` of their neighbours, plus noise."""
    rng = np.random.default_rng(seed)
    distance = np.linalg.norm(positions[:, None] - positions, axis=2)
    source, target = rng.normal(size=(2, frames, len(positions)))
    target[1:] += 0.3 * source[:-1] @ ((distance < radius) & (distance > 0))
    places = np.broadcast_to(positions, (frames, *positions.shape))
    return scenes.as_tracks(places, **{drive: source, response: target})


def test_the_gram_matrix_equals_a_plain_regression_design():
    agents = nif.as_agents(nif.simulate(12, 15, 10, 3, 0.3).drop(index=[30, 77]), box=10, lag=1)
    rows, (steps, _), edges, design = agents.rows, agents.regressed, [1, 2.5, 4], []

    def offsets(places, i):
        return (places - places[i] + 5) % 10 - 5

    for i in np.flatnonzero(agents.responses >= 0):
        others = (rows.frame == rows.frame[i]) & (np.arange(len(rows)) != i)
        others &= np.isfinite(steps[:, 0])
        before = offsets(rows.points[:, 1:], i)[others]
        after = before + agents.typical_step * (steps[others] - steps[i])
        ring, apart = np.searchsorted(edges, np.hypot(*before.T)), np.hypot(*after.T)
        ring_after = np.where(ring < 3, np.searchsorted(edges, apart), 3)
        signal = [steps[others][ring == k].sum(0) for k in range(3)]
        towards = [(after / apart[:, None])[ring_after == k].sum(0) for k in range(3)]
        crowding = [np.isin(ring, pair).sum() * steps[i] for pair in ([0, 1], [2])]
        own = (rows.agent == rows.agent[i]) & np.isfinite(steps[:, 0])
        past = steps[own & (rows.frame <= rows.frame[i])][::-1]
        habits = [np.average(past, 0, memory ** np.arange(len(past))) for memory in (0.8, 1)]
        earlier = [[*steps[own & (rows.frame == rows.frame[i] - n)], habits[0]][0] for n in (1, 2)]
        columns = [steps[agents.ahead[i]], steps[i], *habits, *earlier, *crowding]
        design.append(np.column_stack([*columns, *signal, *towards]))
    design = np.vstack(design)
    gram = ring_grams(agents, np.array(edges)).matrices.sum(0)
    np.testing.assert_allclose(gram, design.T @ design, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("radius", "noise"), [(43.3, 0.5), (57.1, 1), (69.4, 1.3), (101, 1)])
def test_tracks_give_the_radius(radius, noise):
    found = nif.interaction_radius(nif.simulate(260, 60, radius=radius, noise=noise * np.pi))
    assert found.verdict == "edge"
    assert found.radius == pytest.approx(radius, rel=0.05)
    assert found.interval[0] < radius < found.interval[1]
    assert "px" in str(found)
    assert "lag 1 frame" in str(found)


@pytest.mark.parametrize(
    ("seed", "radius", "noise"), [(210, 82, 0.5), (217, 86, 1), (203, 83, 1.2)]
)
def test_a_radius_past_the_first_reach_is_followed_out(seed, radius, noise):
    tracks = nif.simulate(800, 30, radius=radius, noise=noise * np.pi, seed=seed)
    reach = nif.interaction_radius(tracks).laws["reach"]["follow"]
    assert reach == pytest.approx(radius, rel=0.1)


@pytest.mark.parametrize("n_agents", [25, 60])
def test_small_crowds_give_the_radius_although_their_mean_is_removed(n_agents):
    found = nif.interaction_radius(nif.simulate(n_agents, 100, 180, 35))
    assert (found.verdict, found.radius) == ("edge", pytest.approx(35, rel=0.05))


@pytest.mark.parametrize("radius", [42, 66])
def test_a_drifting_movie_gives_the_radius(radius):
    movie = nif.render(nif.simulate(radius=radius, seed=3), drift=(0.7, -1.0))
    found = nif.interaction_radius(nif.piv(movie))
    assert found.verdict == "edge"
    assert found.radius == pytest.approx(radius, rel=0.12)


def test_an_unknown_box_and_lost_spots_do_no_harm():
    tracks = scenes.dropped(nif.simulate(radius=50), 0.1, 0)[["track_id", "t", "y", "x"]]
    tracks.attrs = {}
    assert nif.interaction_radius(tracks).radius == pytest.approx(50, rel=0.05)


def test_headings_in_3d():
    rng = np.random.default_rng(0)
    places, headings = [rng.uniform(0, 10, (200, 3))], rng.normal(size=(200, 3))
    for _ in range(60):
        offsets = (places[-1][:, None] - places[-1] + 5) % 10 - 5
        headings /= np.linalg.norm(headings, axis=1, keepdims=True)
        places.append((places[-1] + 0.1 * headings) % 10)
        pull = (np.linalg.norm(offsets, axis=2) < 2.2) @ headings
        headings = pull / np.linalg.norm(pull, axis=1, keepdims=True) + rng.normal(0, 0.6, (200, 3))
    tracks = scenes.as_tracks(np.array(places))
    found = nif.interaction_radius(tracks, box=10)
    assert (found.verdict, found.radius) == ("edge", pytest.approx(2.2, rel=0.05))
    assert nif.leaders(tracks, found, box=10)["z"].between(0, 10).all()


def test_one_signal_can_drive_another():
    tracks = follow(np.random.default_rng(0).uniform(0, 100, (150, 2)), "cAMP", "calcium", 17, 80)
    forward = nif.interaction_radius(tracks, signal="cAMP", target_signal="calcium")
    assert forward.radius == pytest.approx(17, rel=0.05)
    assert "cAMP → calcium" in str(forward)
    assert nif.interaction_radius(tracks, signal="calcium", target_signal="cAMP").verdict == "none"


def test_a_lattice_admits_every_radius_between_its_distances():
    tracks = follow(np.mgrid[:12, :12].reshape(2, -1).T * 10.0, "a", "b", 15, 80)
    low, high = nif.interaction_radius(tracks, signal="a", target_signal="b").interval
    assert 12 < low < 10 * np.sqrt(2)
    assert 20 < high < 22


def test_chemotaxis_towards_a_scalar():
    rng = np.random.default_rng(0)
    places, level = [rng.uniform(0, 100, (150, 2))], rng.normal(size=(81, 150))
    step = rng.normal(size=(150, 2))
    for t in range(80):
        offsets = places[-1] - places[-1][:, None]
        distance = np.linalg.norm(offsets, axis=2) + np.diag(np.full(150, np.inf))
        places.append(places[-1] + 0.1 * step)
        step = np.einsum("ij,ijk->ik", (distance < 15) * level[t] / distance, offsets)
        step += rng.normal(0, 2, step.shape)
    tracks = scenes.as_tracks(np.array(places), cAMP=level)
    found = nif.interaction_radius(tracks, signal="cAMP", target_signal="heading")
    assert found.radius == pytest.approx(15, rel=0.05)


def test_two_agents_have_their_own_radii():
    tracks = nif.simulate(2, 200_000, 10, [2, 4], 0.3, seed=4)
    assert nif.interaction_radius(tracks).radii == pytest.approx((2, 4), rel=0.05)
    assert nif.agent_radii(tracks)["radius"].tolist() == pytest.approx([2, 4], rel=0.05)


def test_brief_tracks_get_no_radius_of_their_own():
    radii = nif.agent_radii(nif.simulate(260, 30))
    assert set(radii["verdict"]) == {"unresolved"}
    assert radii["radius"].isna().all()


NULLS = {
    "plain": lambda tracks: tracks,
    "drift": lambda tracks: scenes.drifting(tracks, 0),
    "noise": lambda tracks: scenes.jittered(tracks, 1, 0),
    "whole pixels": scenes.whole_pixels,
    "slow, whole pixels": lambda t: scenes.whole_pixels(t.assign(y=t.y / 4, x=t.x / 4)),
    "short": scenes.cut,
    "movie": lambda tracks: nif.piv(nif.render(scenes.drifting(tracks, 0))),
}


@pytest.mark.parametrize("name", NULLS)
def test_independent_walkers_have_no_radius(name):
    found = nif.interaction_radius(NULLS[name](scenes.walkers(7)))
    assert (found.verdict, found.radius, found.interval, found.radii) == ("none", None, None, ())


@pytest.mark.parametrize(
    "scene", [scenes.steady_walkers, lambda seed: scenes.walkers(seed, 300, 8)]
)
def test_steady_noisy_walkers_and_rare_encounters_are_no_influence(scene):
    verdicts = [nif.interaction_radius(scene(seed), box=384).verdict for seed in range(20)]
    assert verdicts.count("none") >= 19


@pytest.mark.parametrize("tracks", [scenes.tracers(0), scenes.flowing(scenes.walkers(7))])
def test_cells_that_a_flow_carries_move_together_and_have_no_radius(tracks):
    found = nif.interaction_radius(tracks)
    assert (found.verdict, found.radius, found.law) == ("together", None, None)
    assert "A shared flow" in str(found)


@pytest.mark.parametrize(
    ("tracks", "options", "advice"),
    [
        (nif.simulate(260, 5), {}, "More frames"),
        (nif.simulate(30, 90).query("t % 3 == 0"), {"stride": 1}, "stride to 3"),
        (nif.simulate(2, 30, 10, 0, 0.3), {}, "More frames"),
        (nif.simulate(30, 40).assign(level=3.0), {"signal": "level"}, "hardly changes"),
        (nif.simulate(8, 3000, 10, 20, 0.3), {}, "larger field"),
    ],
)
def test_data_that_cannot_tell_says_what_would_help(tracks, options, advice):
    found = nif.interaction_radius(tracks, **options)
    assert (found.verdict, found.radius) == ("unresolved", None)
    assert advice in str(found)


def test_influence_inside_the_footprint_gets_no_radius():
    found = nif.interaction_radius(nif.piv(nif.render(nif.simulate(600, 60, radius=12)), window=32))
    assert found.radius is None


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cell_sheet/centroids.csv", {}),
        ("btrack/tracks.csv", {}),
        ("erk_wave/arcos_data_2.csv", {"signal": "m", "lag": 5, "frames": (0, 150)}),
    ],
)
def test_real_answers_survive_shuffling_renaming_mirroring_and_scaling(real_data, name, options):
    tracks = nif.read_tracks(real_data / "tracks" / name)
    other = tracks.assign(track_id=-tracks["track_id"], y=tracks["y"] / 3, x=(50 - tracks["x"]) / 3)
    other = other.sample(frac=1, random_state=0)
    found, again = (nif.interaction_radius(data, **options) for data in (tracks, other))
    assert found.laws["verdict"].equals(again.laws["verdict"]) and found.laws["reach"].any()
    np.testing.assert_allclose(3 * again.laws["reach"], found.laws["reach"], rtol=1e-4)
    net, net_again = (nif.leaders(data, **options)["net"] for data in (tracks, other))
    assert pd.Series(net_again.to_numpy(), -net_again.index).corr(net) > 0.99
