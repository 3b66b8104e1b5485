import hashlib

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import napari_infoflow as nif
from napari_infoflow import InputError, analyze
from napari_infoflow.analyses import Settings, declared, extra_names
from napari_infoflow.core.data import Calibration
from napari_infoflow.core.grid import Status
from napari_infoflow.io import align_tracks
from napari_infoflow.io.results import as_script, figures, load, save, save_settings
from napari_infoflow.io.results.canvas import rendered
from napari_infoflow.io.results.tables import as_table
from napari_infoflow.pipeline import as_data
from napari_infoflow.result import Result
from napari_infoflow.simulation import PRESETS

QUADRANTS = np.add.outer(np.arange(160) // 80 * 2, np.arange(192) // 96) + 1


def assert_same_numbers(first, second):
    xr.testing.assert_equal(first.radius.curve, second.radius.curve)
    pd.testing.assert_frame_equal(first.leaders, second.leaders, check_exact=True)
    assert str(first) == str(second)


def test_it_equals_the_steps_called_one_by_one(movie):
    result = analyze(movie, Settings(flow={"window": 16}, influence={"bins": 5}), workers=1)
    field = nif.piv(movie, 16)
    xr.testing.assert_identical(result.field, field)
    pd.testing.assert_frame_equal(result.tracks, tracks := nif.track(movie))
    assert result.radius.sentence == nif.interaction_radius(tracks, bins=5).sentence
    assert result.other_radius.sentence == nif.interaction_radius(field, bins=5).sentence
    pd.testing.assert_frame_equal(result.cell_leaders, nif.leaders(tracks, bins=5))
    pd.testing.assert_frame_equal(result.leaders, nif.leaders(field, bins=5))
    assert result == analyze(movie, result.settings, workers=2)


def test_a_file_gives_its_units_and_fingerprint(movie_result, movie_file):
    assert (
        movie_result.provenance.fingerprint == hashlib.sha256(movie_file.read_bytes()).hexdigest()
    )
    assert movie_result.radius.unit == "µm"
    assert movie_result.quality.speed == pytest.approx(2 * 0.5 / 30, rel=0.15)
    assert (movie_result.field["status"].sel(y=slice(15), x=slice(25)) == Status.MASKED).all()


def test_every_kind_of_input_is_cut_once(movie_file, movie):
    cut = {"frames": (5, 35), "crop": (10, 20, 150, 120), "pixel_size": 0.5, "frame_interval": 30}
    settings = Settings(stack=cut, flow={"window": 16})
    expected = analyze(movie_file, settings)
    assert expected.field["t"].values.tolist() == list(range(5, 34))
    whole, part = nif.read_stack(movie_file), nif.read_stack(movie_file, **cut)
    for source in (movie, da.from_array(movie, (1, -1, -1)), whole, part):
        assert_same_numbers(analyze(source, settings), expected)
    assert_same_numbers(analyze(expected.field, settings), expected.without_cells)


def test_a_mask_may_be_drawn_on_the_whole_movie_or_on_the_crop(movie):
    settings = Settings(stack={"crop": (10, 20, 150, 120)}, flow={"window": 16})
    whole = analyze(movie, settings, mask=QUADRANTS != 1)
    assert whole.field.equals(analyze(movie, settings, mask=QUADRANTS[20:140, 10:160] != 1).field)


def test_a_settings_file_and_a_script_replay_mask_regions_and_ratio(movie_file, tmp_path, capsys):
    images = {"signal_channel": 1, "ratio_channel": 0}
    settings = Settings(flow={"window": 16}, influence={"signal": "ratio"}, images=images)
    mask, channels = QUADRANTS != 4, [nif.read_stack(movie_file, channel=c) for c in (1, 0)]
    direct = analyze(movie_file, settings, mask=mask, regions=QUADRANTS, image=channels)
    saved = save_settings(settings, tmp_path / "s.toml", mask=mask, regions=QUADRANTS)
    assert_same_numbers(analyze(movie_file, tmp_path / "s.toml"), direct)
    scope = {}
    exec(as_script(saved, movie_file), scope)
    assert_same_numbers(scope["result"], direct)
    assert str(direct) in capsys.readouterr().out


def test_tracks_in_pixels_read_their_signal_from_a_calibrated_movie(tracks, movie_file):
    images = {"signal_movie": str(movie_file), "signal_channel": 1}
    result = analyze(tracks, Settings(influence={"signal": "intensity"}, images=images))
    assert result.radius.unit == "µm"
    assert result.tracks["x"].max() == tracks["x"].max() / 2


def test_names_stay_text_in_a_script(monkeypatch):
    name = 'it\'s "a" \\ name\n{0}); raise SystemExit #'
    monkeypatch.setattr(nif, "analyze", lambda *given: given)
    settings, scope = Settings(influence={"signal": name}), {}
    exec(as_script(settings, name), scope)
    assert scope["result"] == (name, settings)


def test_a_script_runs_on_a_layer_that_has_no_file(movie):
    from napari.components import ViewerModel

    scope = {"viewer": ViewerModel()}
    scope["viewer"].add_image(movie[:6], name="cell's")
    exec(as_script(Settings(), None, layer="cell's"), scope)
    assert scope["result"].field.equals(nif.piv(movie[:6]))


@pytest.mark.parametrize("frames", [2, 3, 5])
def test_a_short_movie_still_gives_its_flow(movie, frames):
    result = analyze(movie[:frames])
    assert result.field["vy"].notnull().any()
    assert (result.radius.verdict, result.leaders["is_leader"].sum()) == ("unresolved", 0)
    assert all(rendered(figure, "png", 20) for figure in figures(result).values())


def test_a_bare_field_is_reported_but_never_silently_recalibrated(tmp_path):
    flow = np.random.default_rng(0).normal(size=(2, 12, 9, 9))
    field = xr.Dataset({"vy": (("t", "y", "x"), flow[0]), "vx": (("t", "y", "x"), flow[1])})
    result = analyze(field, seed=3)
    assert result.settings.influence.seed == 3
    assert "Flow" in nif.report(result, tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="pixel size of 1"):
        analyze(field, Settings(stack={"pixel_size": 0.5}))
    with pytest.raises(InputError, match="Wrap a part"):
        save(field, tmp_path / "field.nc")


def test_bad_input_gets_a_message(movie, tracks):
    for source, options, message in [
        (movie[0], {}, "single image"),
        (np.zeros_like(movie), {}, "blank|No motion"),
        (movie, {"settings": {"flow": {"window": 200}}}, "window"),
        ("nowhere.tif", {}, "does not exist"),
        (tracks, {"mask": QUADRANTS}, "not a movie"),
        (nif.piv(movie[:3]), {"settings": {"extras": {"track_statistics": {}}}}, "needs tracks"),
        (tracks, {"settings": {"extras": {"strongest_links": {"count": "x"}}}}, "strongest_links"),
        (movie, {"settings": {"influence": {"signal": "ratio"}}}, "second channel"),
    ]:
        with pytest.raises(InputError, match=message):
            analyze(source, **options)


@pytest.mark.parametrize("name", extra_names())
def test_every_extra_runs_reloads_and_is_drawn(name, movie_result, tracks, tmp_path):
    colony = tracks[np.hypot(tracks["y"] - 96, tracks["x"] - 96) < 45]
    colony = colony[["track_id", "t", "y", "x"]].assign(m=1.0 * (colony["t"] > 20))
    source, influence, options = {
        "edge_profile": (pd.concat([colony, colony.add([99, 0, 300, 300, 0])]), {}, {}),
        "agent_radii": (nif.simulate(30, 500, 130, 40, 2), {"box": 130}, {}),
        "region_matrix": (tracks[tracks["track_id"] < 5], {}, {}),
        "onset_times": (colony, {"signal": "m"}, {}),
        "front": (name == "front" and nif.simulate(**PRESETS["Wound"].model_dump()), {}, {}),
        "waves": (tracks.eval("m = t > 5 + sqrt(y**2 + x**2) / 9"), {"signal": "m"}, {}),
        "traces": (colony, {"signal": "m"}, {"cells": [int(colony["track_id"].iloc[0])]}),
        "scan_time_steps": (tracks, {}, {"strides": [1], "lags": [1, 2], "histories": [1]}),
        "modes_vs_lag": (tracks, {}, {"lags": [1, 2]}),
        "modes_vs_cutoff": (tracks, {}, {"cutoffs": [30, 60]}),
    }.get(name, (movie_result.field if declared(name).takes == "motion" else tracks, {}, {}))
    source = source.copy()
    source.attrs.pop("box", None)
    found = analyze(source, Settings(influence=influence, extras={name: options}))
    result = Result(extras=found.extras, settings=found.settings)
    assert load(save(result, tmp_path / "r.nc")) == result
    for describe in (declared(name).sentence, declared(name).layers, declared(name).plots):
        describe(result.extras[name])
    assert len(as_table(result.extras[name], declared(name).columns))
    drawn = [rendered(figure, "png", 20) for figure in figures(result).values()]
    assert bool(drawn) == (name not in ("leader_movie", "strongest_links"))


def test_quality_figures_match_what_was_simulated():
    rng = np.random.default_rng(0)
    start = rng.uniform(0, 1000, (1, 2000, 2))
    walks = {
        0.0: start + np.arange(20)[:, None, None] * [3, 4],
        1.0: start + rng.normal(size=(20, 2000, 2)).cumsum(0),
        1.5: start + rng.normal(size=(20, 2000, 2)),
    }
    t, track_id = np.indices((20, 2000)).reshape(2, -1)
    for noise, walk in walks.items():
        y, x = walk.reshape(-1, 2).T
        quality = Result(
            tracks=pd.DataFrame({"track_id": track_id, "t": t, "y": y, "x": x})
        ).quality
        assert quality.noise == pytest.approx(noise, abs=0.02)
        assert quality.density == pytest.approx(2000 / 1000**2, rel=0.08)
        assert quality.valid == 0.95
        assert noise or quality.speed == pytest.approx(5)


@pytest.mark.parametrize(
    "chosen",
    [
        {"unit": "nm"},
        {"unit": "mm", "pixel_size": 0.5},
        {"unit": "px", "pixel_size": 0.5},
        {"pixel_size": 1, "frame_interval": 1},
        {"first_frame": -3},
        {"columns": {"x": "y", "y": "x"}},
    ],
)
def test_track_settings_apply_once_to_a_file_and_to_a_table(chosen, track_file):
    path, settings = track_file("t.csv"), Settings(tracks=chosen)
    expected, table = as_data(path, settings), pd.read_csv(path)
    assert not (expected.equals(nif.read_tracks(path)) and expected.attrs["unit"] == "px")
    for source in (table, nif.read_tracks(path, **chosen), as_data(table, settings)):
        tracks = as_data(source, settings)
        pd.testing.assert_frame_equal(tracks, expected)
        assert Calibration.of(tracks) == Calibration.of(expected)
    assert not table.attrs


def test_tracks_that_were_taken_for_pixels_can_be_said_to_be_in_nm(tracks, track_file):
    for table in (tracks, nif.read_tracks(track_file("t.csv"))):
        result = analyze(table, Settings(tracks={"unit": "nm"}))
        assert result.radius.unit == "µm"
        assert result.tracks["x"].max() == pytest.approx(table["x"].max() / 1000)
        assert table.attrs["unit"] == "px"


def test_tracks_that_were_put_on_a_movies_pixels_are_not_taken_for_nm(track_file, movie):
    chosen = {"unit": "nm", "pixel_size": 0.001}
    read = nif.read_tracks(track_file("t.csv"), **chosen)
    again = as_data(align_tracks(read, movie), Settings(tracks=chosen))
    np.testing.assert_allclose(again["x"], read["x"])


def test_a_layer_gives_its_other_channel_as_the_signal(movie_file):
    from napari.layers import Image

    channels = np.stack([nif.read_stack(movie_file, channel=c).values for c in (0, 1)], 1)
    layer = Image(channels, axis_labels=tuple("tcyx"))
    settings = Settings(
        stack={"channel": 0},
        flow={"window": 16},
        influence={"signal": "intensity"},
        images={"signal_channel": 1},
    )
    expected = analyze(channels[:, 0], settings, image=channels[:, 1])
    assert_same_numbers(analyze(layer, settings), expected)
