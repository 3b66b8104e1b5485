import json
import weakref

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from skimage.draw import disk

import napari_infoflow as nif
from benchmarks.scenes import vortex_movie
from napari_infoflow.cli import main
from napari_infoflow.pipeline import analysis
from napari_infoflow.simulation import PRESETS

OFF, ON = ({"track_cells": wanted} for wanted in (False, True))


def crowd(seed=0, frames=40):
    """Cells that push each other within 22 px, which is inside the flow's resolution limit."""
    scene = {"n_agents": 110, "box": 240, "frames": frames, "seed": seed}
    return nif.simulate(**PRESETS["Crowd"].model_dump() | scene)


@pytest.fixture(scope="module")
def movie():
    return nif.render(crowd())


@pytest.fixture(scope="module")
def found(movie):
    extras = {"track_statistics": {}, "mean_squared_displacement": {}, "speed": {}}
    return nif.analyze(movie, nif.Settings(extras=extras))


def test_tracks_show_a_push_that_the_flow_cannot_and_the_flow_remains(movie, found):
    assert found.radius.law == "push" and found.radius.radius == pytest.approx(22, rel=0.15)
    assert found.radius.resolution >= found.tracks.attrs["diameter"]
    assert "so they were tracked" in str(found) and "is read from the tracks" in str(found)
    assert found.cell_leaders.index.name == "track_id" and found.tracking.alignment > 0.5
    assert found.extras["track_statistics"]["speed"].median() == pytest.approx(
        found.quality.speed, 0.2
    )
    plain = nif.analyze(movie, nif.Settings(tracking=OFF))
    assert plain.tracks is None and "cells" not in plain.sentences and plain.radius.law != "push"
    assert plain.leaders.equals(found.leaders) and str(plain.radius) == str(found.other_radius)


def test_a_radius_for_cells_may_be_shorter_than_the_flow_allows(movie):
    result = nif.analyze(movie, nif.Settings(influence={"radius": 20}))
    assert result.cell_leaders.attrs["radius"] == 20 < result.leaders.attrs["radius"]


def test_it_is_saved_exported_and_shown_whole(found, tmp_path):
    names = {file.name for file in nif.export(found, tmp_path)}
    assert {"tracks.csv", "cell_leaders.csv", "leaders.csv", "tracks.png", "flow.png"} <= names
    assert nif.load(tmp_path / "result.nc") == found
    assert "speed (px/frame)" in (tmp_path / "track_statistics.csv").read_text("utf-8")
    assert json.loads((tmp_path / "summary.json").read_bytes())["tracking"]["cells"] > 100
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Doubtful links" in page and "linked by optimal assignment" in page
    layers = {layer.name: layer for layer in nif.add_to_viewer(ViewerModel(), found, name="a")}
    assert {"a tracks", "a flow", "a leader score", "a cell leader score"} <= layers.keys()
    cells = {tuple(row) for row in found.tracks[[*"tyx"]].values}
    for name in ("a radius", "a cell speed"):
        assert {tuple(row) for row in layers[name].data} <= cells


def test_a_blur_is_left_to_the_flow_unless_tracking_is_forced():
    blur = vortex_movie(8, 160)
    result = nif.analyze(blur)
    assert result.tracks is None and "Single cells were not tracked. " in str(result)
    forced = nif.analyze(blur, nif.Settings(tracking=ON))
    assert forced.from_tracks and "Warning: cells were tracked as set" in str(forced)
    with pytest.raises(nif.InputError, match="needs tracks"):
        nif.analyze(blur, nif.Settings(extras={"track_statistics": {}}))


def test_masks_are_linked_and_planes_are_kept(movie, tmp_path):
    truth, masks = crowd(frames=6), np.zeros((6, 240, 240), np.uint8)
    for t, frame in truth.groupby("t"):
        for label, place in enumerate(frame.sort_values("y")[["y", "x"]].values, 1):
            masks[t][disk(place, 4, shape=(240, 240))] = label
    assert len(nif.analyze(masks).tracks) == len(truth)
    volume = (movie.values[:6, None] - 100.0) * np.exp(-((np.arange(7) - 3.0) ** 2) / 4)[
        :, None, None
    ]
    tifffile.imwrite(
        tmp_path / "a.tif", volume.astype("f4"), imagej=True, metadata={"axes": "TZYX"}
    )
    settings = nif.Settings(stack={"projection": "none"}, tracking={"z_spacing": 2})
    for source in (tmp_path / "a.tif", nif.read_stack(tmp_path / "a.tif", projection="none")):
        assert nif.analyze(source, settings).tracks["z"].median() == pytest.approx(6, abs=0.2)


def test_settings_of_format_1_do_not_track():
    assert nif.Settings.parse("format = 1").tracking.track_cells is False
    assert nif.Settings.parse("format = 2").tracking.track_cells is None


def test_the_command_line_says_what_it_did(movie, tmp_path, capsys):
    tifffile.imwrite(tmp_path / "a.tif", movie.values[:8, :100, :100])
    with pytest.raises(SystemExit):
        main(["run", str(tmp_path / "a.tif"), "-o", str(tmp_path / "out"), "--diameter", "8"])
    assert "so they were tracked" in capsys.readouterr().out
    assert nif.load(tmp_path / "out/result.nc").tracks.attrs["diameter"] == 8


def test_a_batch_takes_one_route_and_keeps_it(movie, tmp_path):
    files = [tmp_path / f"{name}.tif" for name in "abc"]
    for file, frames in zip(files, (movie.values, *[vortex_movie(8, 128)] * 2), strict=True):
        tifffile.imwrite(file, frames)
    samples = [nif.pipeline.Sample(file, "one") for file in files]
    first = nif.run_batch(samples[:1], tmp_path / "out")
    assert first.pooled["one"].law == "push"
    table = nif.run_batch([samples[0], files[1], files[2]], tmp_path / "out").table
    assert table["status"].tolist() == ["unchanged", "done", "done"]
    assert set(table["input"]) == {"tracks"}


def test_large_flow_and_cells_take_turns_in_memory_and_give_the_same_result(monkeypatch):
    movie, settings = nif.render(nif.simulate(60, 20, 220)), {"flow": {"window": 24}}
    at_once, made = nif.analyze(movie, settings, workers=2), []

    def alone(*data, **options):
        assert not any(earlier() for earlier in made)
        made.append(weakref.ref(agents := nif.as_agents(*data, **options)))
        return agents

    monkeypatch.setattr(analysis, "MOST_AT_ONCE", 0)
    monkeypatch.setattr(analysis, "as_agents", alone)
    assert nif.analyze(movie, settings, workers=2) == at_once and at_once.is_tracked_movie
