import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_infoflow as nif
from benchmarks.accuracy import fronts, scenes
from napari_infoflow.core.data import scale_positions


@pytest.fixture(scope="module")
def wound():
    return fronts.sheet("double", 1)


@pytest.mark.parametrize(
    ("shape", "trouble"),
    [("straight", "rough edge"), ("double", "gaps and strays"), ("round", "drift")],
)
def test_speed_and_depth_come_from_tracks(shape, trouble):
    tracks, true = fronts.sheet(shape, 3, **fronts.TROUBLES[trouble])
    found = nif.front(tracks, lag=1)
    assert found.speed == pytest.approx(true.speed, rel=0.1)
    assert found.depth == pytest.approx(true.depth, rel=0.2)
    assert found.speed_interval[0] < true.speed < found.speed_interval[1]
    assert found.edge["t"].nunique() == true.frames


def test_speed_and_depth_come_from_a_movie(wound):
    tracks, true = wound
    found = nif.front(nif.render(tracks, true.shape), lag=1)
    assert found.speed == pytest.approx(true.speed, rel=0.1)
    assert found.depth == pytest.approx(true.depth, rel=0.2)


def test_the_edge_and_the_open_area_follow_the_gap(wound):
    tracks, true = wound
    found, middle = nif.front(tracks), true.shape[0] / 2
    half_gap = (tracks["y"] - middle).abs()[tracks["t"] == 0].min() - true.speed * found.area.index
    drawn = (found.edge["y"] - middle).abs().groupby(found.edge["t"]).mean()
    np.testing.assert_allclose(drawn, half_gap, atol=0.6 * true.spacing)
    error = found.area["open_area"] - 2 * half_gap * true.shape[1]
    assert (error.abs() < 1.2 * found.area["area_margin"]).all()


def test_a_wound_that_closes_keeps_the_speed_that_it_had():
    tracks, true = fronts.sheet("double", 0, closes=True)
    found = nif.front(tracks)
    assert found.speed == pytest.approx(true.speed, rel=0.1)
    assert "is closed by frame" in str(found) and found.area["open_area"].iloc[-1] == 0


def test_a_clump_that_the_sheet_reaches_is_no_leap_of_the_edge():
    tracks, true = fronts.sheet("straight", 0, gaps=True)
    found = nif.front(nif.render(tracks, true.shape), lag=1)
    assert found.speed == pytest.approx(true.speed, rel=0.1)


def test_motion_that_reaches_past_the_view_has_a_lower_bound():
    tracks, true = fronts.sheet("straight", 0, depth=2000)
    found = nif.front(tracks)
    assert found.depth is None and found.depth_interval[1] == np.inf
    assert 10 * true.spacing < found.depth_interval[0] < 2000 and "at least" in str(found)


def test_units_a_time_range_and_lost_frames_change_nothing_else(wound):
    tracks, true = wound
    attrs = {"unit": "µm", "pixel_size": 0.5, "time_unit": "s", "frame_interval": 600}
    kept = tracks[~tracks["t"].isin([20, 21]) & ((tracks["t"] != 30) | (tracks["x"] < 100))]
    found = nif.front(scale_positions(kept, {"y": 0.5, "x": 0.5}, attrs), frames=(5, 99))
    assert found.speed == pytest.approx(true.speed * 0.5 / 600, rel=0.1) and "µm/h" in str(found)
    assert found.depth == pytest.approx(true.depth * 0.5, rel=0.2)
    assert found.area.index[0] == 5


@pytest.mark.parametrize(("weight", "leads"), [(5, True), (1, False)])
def test_a_front_row_that_is_heeded_leads(weight, leads):
    found = nif.front(fronts.sheet("double", 1, wander=0.6, heed=0.5, weight=weight)[0], 45)
    assert found.leads == leads == ("The front rows lead" in str(found))


@pytest.mark.parametrize("name", fronts.NO_FRONT)
def test_borders_holes_and_boxes_are_no_front(name):
    found = nif.front(fronts.NO_FRONT[name](0), lag=1)
    assert not found.found and str(found).startswith("There is no front")
    assert found.speed is found.depth is found.depth_interval is None and found.edge.empty


@pytest.mark.parametrize("shape", [(1, 30, 2), (2, 2, 2), (9, 3, 2), (5, 40, 3)])
@pytest.mark.parametrize("scale", [[1, 1, 1], [0, 1, 0], [0, 0, 0]])
def test_too_few_cells_or_frames_have_no_front(shape, scale):
    places = np.random.default_rng(0).uniform(0, 100, shape) * scale[: shape[2]]
    assert not nif.front(scenes.as_tracks(places), lag=1).found


@pytest.mark.parametrize("open_space", [True, False])
def test_a_front_is_saved_exported_and_reported(wound, open_space, tmp_path):
    tracks = wound[0].query("t < 40") if open_space else scenes.walkers(0, 20)
    result = nif.analyze(tracks, nif.Settings(extras={"front": {}}, influence={"lag": 1}))
    found = nif.Front(result.extras["front"])
    assert result.summary()["front_speed"] == found.speed and found.found == open_space
    nif.export(result, tmp_path)
    assert nif.load(tmp_path / "result.nc") == result
    assert list(pd.read_csv(tmp_path / "front_edge.csv"))[2:] == ["y (px)", "x (px)"]
    assert len(pd.read_csv(tmp_path / "front_area.csv")) == 40 * open_space
    assert str(found)[:16] in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.skipif("INFOFLOW_REAL_DATA" not in os.environ, reason="INFOFLOW_REAL_DATA is not set")
def test_a_real_sheet_advances_up_the_image():
    path = Path(os.environ["INFOFLOW_REAL_DATA"]) / "tracks/cell_sheet/centroids.csv"
    found = nif.front(nif.read_tracks(path))
    assert found.speed == pytest.approx(3.8, rel=0.15)
    assert found.depth is None and found.depth_interval[0] > 300
