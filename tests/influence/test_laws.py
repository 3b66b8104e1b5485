"""Push, pull and follow on crawling cells, and no radius without a cause."""

import numpy as np
import pandas as pd
import pytest

import napari_infoflow as nif
from benchmarks.accuracy import artefacts, laws, scenes, tissues
from napari_infoflow.simulation import PRESETS

CAUSED = ("edge", "gradual")


def preset(name, **changes):
    settings = PRESETS[name].model_copy(update=changes)
    return scenes.bare(nif.simulate(**settings.model_dump())), settings.reaches


@pytest.mark.parametrize("name", laws.TISSUES)
def test_each_scene_gives_its_laws_and_no_others(name):
    tracks, truth = preset(name, seed=11)
    found = nif.interaction_radius(tracks)
    assert set(found.laws.index[found.laws["verdict"] != "none"]) == set(truth)
    for law, reach in truth.items():
        row = found.laws.loc[law]
        assert row["verdict"] in (*CAUSED, *["together"] * (law == "follow"))
        assert row["reach"] == pytest.approx(reach, rel=0.15) and row["low"] < reach < row["high"]
        assert row["strength"] > 0 and row["bits"] > 0
    assert ("push each other apart" in str(found)) == ("push" in truth)


def pushed_apart(ndim, speed, seed=0, frames=60):
    """Random walkers, each of which a neighbour within 2 moves away at `speed`."""
    rng, box = np.random.default_rng(seed), {2: 30, 3: 12}[ndim]
    places = [rng.uniform(0, box, (200, ndim))]
    for _ in range(frames):
        offsets = (places[-1][:, None] - places[-1] + box / 2) % box - box / 2
        distance = np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-12
        push = speed * (offsets / distance * (distance < 2)).sum(1)
        places.append(places[-1] + push + rng.normal(0, 0.05, push.shape))
    return scenes.as_tracks(np.array(places), box=box)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_strength_of_a_push_is_the_speed_that_one_neighbour_adds(ndim):
    tracks = pushed_apart(ndim, 0.02)
    tracks.attrs |= {"frame_interval": 10.0, "time_unit": "s"}
    found = nif.interaction_radius(tracks)
    assert (found.law, found.radius) == ("push", pytest.approx(2, rel=0.1))
    assert found.laws["strength"]["push"] == pytest.approx(0.002, rel=0.2)


@pytest.mark.parametrize("name", [name for name in laws.CAUSELESS if "trackpy" not in name])
def test_cells_that_do_not_interact_have_no_radius(name):
    tracks = laws.CAUSELESS[name](3)
    found = nif.interaction_radius(tracks, signal="glow" if "glow" in tracks else "heading")
    assert found.radius is None


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("Wobbling zoom", "zoom or rotation"),
        ("Wobbling rotation", "zoom or rotation"),
        ("Mosaic", "mosaic tiles"),
        ("Every frame twice", "repeated frames"),
        ("A fifth of the frames twice", "repeated frames"),
        ("Wraps in an undeclared box", "wild steps"),
    ],
)
def test_a_spoiled_flock_keeps_its_radius_and_says_what_was_done(name, note):
    tracks, radius = laws.trapped_flock(name, 3)
    found = nif.interaction_radius(tracks)
    assert found.radius == pytest.approx(radius, rel=0.1)
    assert note in str(found) and any(note in each for each in found.notes)


def test_a_mosaic_that_hides_the_cause_is_named():
    found = nif.interaction_radius(laws.trapped_flock("Mosaic", 1)[0])
    assert found.verdict == "together" and "mosaic tiles" in str(found)


def test_clean_tracks_get_no_note():
    assert not any(nif.interaction_radius(tissues.walkers(seed)).notes for seed in range(3))


def test_debris_and_swaps_are_named():
    walkers = tissues.walkers(0)
    assert "debris" in str(nif.interaction_radius(artefacts.debris(walkers, 0)))
    swapped = nif.interaction_radius(artefacts.swapped_identities(walkers, 0))
    assert "break or jump" in str(swapped) and 6 < swapped.resolution < 20


def test_a_flock_that_moves_as_one_is_never_without_influence():
    found = (nif.interaction_radius(laws.trapped_flock(laws.AS_ONE, n)[0]) for n in range(3))
    assert "none" not in {each.verdict for each in found}


def test_many_cells_stand_in_for_many_frames():
    found = nif.interaction_radius(nif.simulate(2600, 6, 1200, 50, seed=2))
    assert found.radius == pytest.approx(50, rel=0.1)


def test_movies_that_cannot_tell_alone_do_so_when_pooled():
    movies = [nif.simulate(120, 5, 260, 45, seed=seed) for seed in range(8)]
    assert nif.interaction_radius(movies[0]).verdict == "unresolved"
    found = nif.interaction_radius(movies)
    assert found.radius == pytest.approx(45, rel=0.05) and "8 movies" in str(found)
    with pytest.raises(nif.InputError, match="their unit differs"):
        nif.interaction_radius([movies[0], nif.simulate(120, 5, 260, 45, pixel_size=0.5)])


def test_the_lag_is_found_and_a_given_one_is_kept():
    tracks = scenes.delayed_signal(0, 4)
    found = nif.interaction_radius(tracks, signal="glow")
    assert found.curve.attrs["lag"] == 4 and found.radius == pytest.approx(14, rel=0.1)
    assert nif.interaction_radius(tracks, signal="glow", lag=1).radius is None


def test_choosing_the_lag_finds_nothing_in_noise():
    found = [
        nif.interaction_radius(scenes.delayed_signal(seed, 4, 0), signal="glow")
        for seed in range(12)
    ]
    assert {each.curve.attrs["lag"] for each in found} == {1}
    assert not any(each.radius for each in found)


@pytest.mark.parametrize("name", ["Heeded leaders", "Heedless leaders", "Attracting leaders"])
def test_leaders_are_found_under_each_law(name):
    table = nif.leaders(preset(name, seed=5)[0])
    leads = table.index < 30
    assert scenes.auc(table["net"], leads) > 0.9
    assert table["is_leader"][leads].sum() >= 3 >= table["is_leader"][~leads].sum()


def test_equals_have_no_leader_and_no_link_and_say_what_would_have_been_found():
    agents = nif.as_agents(preset("Sheet", seed=5)[0])
    table = nif.leaders(agents)
    assert not table["is_leader"].any() and table.attrs["detectable"] > 1
    assert "would probably have been found" in table.attrs["sentence"]
    assert not nif.strongest_links(agents)["is_significant"].any()


def test_a_link_that_is_there_is_significant():
    pair = nif.simulate(2, 2000, box=4, radius=3, leaders=1, links="one way", speed=0.3)
    assert nif.strongest_links(pair, 3)["is_significant"].tolist() == [True]


def test_the_map_shows_that_cells_heed_only_those_ahead():
    rng = np.random.default_rng(0)
    place, heading, path = rng.uniform(0, 300, (250, 2)), rng.normal(size=(250, 2)), []
    for _ in range(100):
        path.append(place)
        offsets = (place - place[:, None] + 150) % 300 - 150
        seen = (np.hypot(*offsets.T).T < 40) & (np.einsum("ijk,ik->ij", offsets, heading) > 0)
        heading /= np.linalg.norm(heading, axis=1, keepdims=True)
        place = place + 2 * heading
        heading = heading + 0.1 * seen @ heading + rng.normal(0, 0.8, heading.shape)
    weight = nif.influence_map(scenes.as_tracks(np.array(path), box=300), 40)["weight"]
    near = weight.where(np.hypot(weight["ahead"], weight["beside"]) < 35)
    assert near.sel(ahead=slice(5, None)).mean() > 5 * abs(near.sel(ahead=slice(None, -5)).mean())


def test_cutoffs_give_the_same_curve_in_parts(monkeypatch):
    agents = nif.as_agents(nif.simulate(60, 40, 190))
    whole = nif.te_vs_cutoff(agents).to_dataframe()
    monkeypatch.setattr("napari_infoflow.influence.agents.counts._MOST_COUNTS", 10**5)
    pd.testing.assert_frame_equal(nif.te_vs_cutoff(agents).to_dataframe(), whole)


@pytest.mark.parametrize(
    ("name", "options", "law"),
    [
        ("cell_sheet/centroids.csv", {}, "push"),
        ("dense_island/spots.csv", {}, "follow"),
        ("erk_wave/arcos_data_2.csv", {"signal": "m"}, "follow"),
    ],
)
def test_real_cells_show_their_law(real_data, name, options, law):
    found = nif.interaction_radius(nif.read_tracks(real_data / "tracks" / name), **options)
    assert 30 < found.laws["reach"][law] < 100
    assert found.law == (law if law == "push" else None)


def test_the_fly_gets_the_smaller_window_that_it_needs(real_data):
    result = nif.analyze(real_data / "movies/fly_epithelium")
    assert result.field.attrs["window"] == 24 and result.radius.verdict == "together"
    assert "Windows of 32 px could not tell" in str(result.radius)
