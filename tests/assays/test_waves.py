import numpy as np
import pandas as pd
import pytest
from napari.components import ViewerModel

import napari_infoflow as nif
from benchmarks.accuracy import reporters, scenes
from benchmarks.accuracy.waves import LOOK_ALIKES, errors
from napari_infoflow.assays.pulses import pulses
from napari_infoflow.core.rows import as_rows


def scene(onsets_of, moved=lambda places, onsets: places, frames=120):
    """256 cells, which pulse at ``onsets_of(places)``."""
    rng = np.random.default_rng(0)
    places, _ = reporters.sheet(rng, frames, 16)
    onsets = np.atleast_2d(onsets_of(places[0])) + rng.normal(0, 0.5, 256)
    return reporters.glowing(rng, moved(places, onsets), onsets, 5)


def ring(places, origin=(150, 140), start=20, speed=6):
    return start + np.linalg.norm(places - origin, axis=1) / speed


def test_an_onset_is_half_way_up_each_rise_whatever_the_brightness():
    level = np.interp(np.arange(60), [10, 14, 25, 30, 40, 42], [0, 1, 1, 0, 0, 1])
    tracks = scenes.as_tracks(np.zeros((60, 5, 2)), glow=100 + np.outer(level, [1, 50, 0, 0, 0]))
    rows = as_rows(tracks, ["glow"])
    assert pulses(rows, rows.columns["glow"]).time == pytest.approx([12, 12, 41, 41], abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_waves_have_their_origins_and_speeds(seed):
    tracks, truth, spacing = reporters.waves(seed, side=18)
    found = nif.waves(tracks)
    origin, speed, _ = errors(found, truth, spacing)
    assert len(found) == len(truth) and origin.max() < 1 and speed.max() < 0.15


def test_a_large_field_that_is_busier_in_places_gives_all_its_waves():
    assert len(nif.waves(reporters.waves(1, 50, 200, 12)[0])) == 12


@pytest.mark.parametrize("route", ["movie", "field", "dark at rest"])
def test_a_movie_gives_the_same_wave(route):
    tracks = scene(ring, frames=70)
    if route == "dark at rest":
        tracks["glow"] -= tracks.groupby("track_id")["glow"].transform("median")
    movie = reporters.filmed(tracks, 0)
    found = nif.waves(nif.piv(movie), image=movie) if route == "field" else nif.waves(movie)
    assert found[["y", "x", "speed"]].to_numpy() == pytest.approx(
        np.array([[150, 140, 6]]), rel=0.1
    )


def test_look_alikes_make_a_wave_in_at_most_one_run_of_twenty():
    found = [nif.waves(make(seed)) for make in LOOK_ALIKES.values() for seed in range(5)]
    assert sum("shuffled" not in table.attrs["sentence"] for table in found) <= 1


def test_a_patch_that_lights_up_at_once_is_a_burst():
    strays = reporters.strays(np.random.default_rng(1), 120, 256, 0.5)
    found = nif.waves(scene(lambda places: [np.where(ring(places) < 35, 40, np.nan), *strays]))
    assert found.empty and "1 burst" in found.attrs["sentence"]


@pytest.mark.parametrize(
    "onsets",
    [
        lambda places: ring(places * [1.6, 1], (240, 140)),
        lambda places: 10 + ring(places, start=0) ** 1.6 / 6,
    ],
    ids=["oval", "slowing"],
)
def test_a_wave_that_is_no_perfect_ring_is_still_one(onsets):
    (wave,) = nif.waves(scene(onsets)).itertuples()
    assert np.hypot(wave.y - 150, wave.x - 140) < 20 and wave.cells > 230


def test_a_wave_from_outside_has_a_speed_and_no_origin():
    (wave,) = nif.waves(scene(lambda places: 10 + places @ [0.6, 0.8] / 7)).itertuples()
    assert not wave.origin_seen and wave.speed == pytest.approx(7, rel=0.1) and wave.y < 40


def test_a_pacemaker_is_a_hot_spot_and_scattered_origins_are_none():
    def from_each(origins):
        starts = enumerate(origins)
        return nif.waves(
            scene(lambda at: [ring(at, o, 10 + 45 * n) for n, o in starts], frames=200)
        )

    assert from_each([(150, 140)] * 4)["in_hot_spot"].tolist() == [True] * 4
    scattered = from_each([(60, 60), (250, 70), (160, 160), (70, 260)])
    assert len(scattered) == 4 and not scattered["in_hot_spot"].any()


@pytest.mark.parametrize(
    ("speed", "words"), [(0.3, "move with"), (-0.3, "move against"), (0, "not")]
)
def test_cells_move_with_or_against_the_wave(speed, words):
    def moved(places, onsets):
        outward = (places[0] - (150, 140)) / (6 * ring(places[0], start=0))[:, None]
        return places + speed * (np.arange(120)[:, None] - onsets).clip(0, 8)[..., None] * outward

    found = nif.waves(scene(ring, moved))
    assert words in found.attrs["sentence"].split(". ")[-1]
    assert found["motion"].item() == pytest.approx(speed, abs=0.08)


def test_waves_are_in_the_units_of_the_data_and_in_every_output(tmp_path):
    tracks = scene(ring)
    settings = {
        "tracks": {"pixel_size": 0.5, "frame_interval": 10},
        "influence": {"signal": "glow"},
        "extras": {"waves": {}, "traces": {"cells": [3, 7]}},
    }
    result = nif.analyze(tracks, settings)
    (wave,) = result.extras["waves"].itertuples()
    assert (wave.y, wave.speed, wave.start) == pytest.approx((75, 0.3, 205), rel=0.06)
    assert result.extras["traces"]["cell"].unique().tolist() == [3, 7]
    assert result.summary()["wave_speed"] == wave.speed

    nif.export(result, tmp_path)
    assert nif.load(tmp_path / "result.nc") == result
    assert "speed (µm/s)" in pd.read_csv(tmp_path / "waves.csv")
    layers = {layer.name: layer for layer in nif.add_to_viewer(ViewerModel(), result, name="a")}
    fronts = layers["a wave fronts"].metadata["infoflow"]["table"].query("t == 35")
    radius = np.hypot(fronts["y"] - wave.y, fronts["x"] - wave.x)
    assert radius.to_numpy() == pytest.approx(wave.speed * (350 - wave.start))
    assert len(layers["a wave origins"].data) == 1


def test_data_with_no_reporter_or_no_pulse_says_so():
    tracks = nif.simulate(30, 20)[["track_id", "t", "y", "x"]]
    with pytest.raises(nif.InputError, match="need a reporter"):
        nif.waves(tracks)
    for flat in (1.0, np.nan):
        assert "in no cell" in nif.waves(tracks.assign(glow=flat)).attrs["sentence"]
    with pytest.raises(nif.InputError, match="no cell 99"):
        nif.traces(tracks.assign(glow=1.0), [99])


def test_the_erk_waves(real_data):
    found = nif.waves(nif.read_tracks(real_data / "tracks/erk_wave/arcos_data_2.csv"))
    first, second, *_ = found.itertuples()
    assert np.hypot(first.y - 144, first.x - 146) < 20 and 2 < first.speed < 3
    assert 145 < second.start < 170
