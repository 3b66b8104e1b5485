import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from napari_infoflow import InputError
from napari_infoflow.io.results import is_result, load, save
from napari_infoflow.result import Result

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1.nc"


@pytest.mark.parametrize("name", ["movie_result", "track_result"])
def test_a_result_reloads_equal(name, request, tmp_path):
    result = request.getfixturevalue(name)
    again = load(save(result, tmp_path / "r.nc"))
    assert again == result
    assert again.summary() == result.summary()
    assert again.radius.interval == result.radius.interval
    pd.testing.assert_frame_equal(again.leaders, result.leaders, check_exact=True)
    xr.testing.assert_identical(again.radius.curve, result.radius.curve)


def test_equality_notices_a_change(movie_result):
    field, leaders = movie_result.field, movie_result.leaders
    for change in (
        {"field": field.assign(vy=field["vy"] * 1.0001)},
        {"field": field.assign_attrs(unit="px")},
        {"leaders": leaders.assign(net=-leaders["net"])},
        {"radius": replace(movie_result.radius, p_value=0.5)},
        {"settings": movie_result.settings.updated(influence={"seed": 1})},
        {"mask": None},
        {"extras": {}},
    ):
        assert replace(movie_result, **change) != movie_result


def test_xarray_opens_it_alone(movie_result, tmp_path):
    with xr.open_datatree(save(movie_result, tmp_path / "r.nc")) as tree:
        xr.testing.assert_equal(tree["field"].to_dataset(), movie_result.field)
        np.testing.assert_array_equal(tree["leaders/net"], movie_result.leaders["net"])
        assert (tree.attrs["infoflow_format"], tree.attrs["pixel_size"]) == (2, 0.5)


def test_awkward_extras_and_missing_parts_survive(movie_result, tmp_path):
    table = pd.DataFrame(
        {
            "a/b": [1.5, np.nan],
            "A b": ["µ", None],
            "a_b": pd.array([1, None], "Int64"),
            "row": [True, False],
            3: pd.Categorical(["x", "y"]),
        },
        pd.MultiIndex.from_arrays([["p", "q"], [1, 2]], names=["who", None]),
    )
    table.attrs = {"none": None, "yes": True, "nested": {"a": [1, 2]}, "empty": "", "a/b": 1}
    curve = xr.DataArray([1.0, 2], {"name": ["a", "b"]}, "name", attrs={"units": "seconds"})
    extras = {"../x": table, "x": table[:0].reset_index(drop=True)[["row"]], "X": curve}
    for result in (Result(), Result(field=movie_result.field), Result(extras=extras)):
        assert load(save(result, tmp_path / "r.nc", overwrite=True)) == result


def test_format_1_stays_readable():
    result = load(FORMAT_1)
    assert result.radius.verdict == "gradual"
    assert result.radius.radius == pytest.approx(18.863, abs=1e-3)
    assert result.field["vy"].shape == (39, 13, 15)
    assert (result.calibration.pixel_size, result.calibration.unit) == (0.5, "µm")
    assert result.settings.flow.window == 16
    assert result.time_step == {"lag": 1, "stride": 1}
    assert result.radius.laws["verdict"].tolist() == ["unresolved", "unresolved", "gradual"]
    assert result.radius.laws["reach"]["follow"] == result.radius.radius
    assert result.leaders.index.name == "region"
    assert result.leaders["is_leader"].dtype == bool
    assert result.mask.shape == result.background.shape
    assert list(result.extras) == ["influence_by_direction", "velocity_correlation"]


def test_format_2_stays_readable(tmp_path):
    result = load(FORMAT_1.with_name("format_2.nc"))
    assert result.radius.law == "push" and result.radius.laws["strength"]["push"] > 0
    assert result.radius.radius == pytest.approx(15, rel=0.15)  # 30 px of 0.5 µm
    assert result.settings.influence.lag is None and result.time_step["lag"] == 1
    assert "repeated frame" in result.radius.notes[0]
    assert result.radius.profile["towards"].attrs["units"] == "µm/s"
    for old in (result, load(FORMAT_1)):
        assert load(save(old, tmp_path / "again.nc", overwrite=True)) == old


def test_a_tracked_movie_of_format_2_stays_readable():
    result = load(FORMAT_1.with_name("format_2_tracked.nc"))
    assert result.from_tracks and result.other_radius.curve.attrs["kind"] == "regions"
    assert result.cell_leaders.index.name == "track_id" and result.leaders.index.name == "region"
    assert "so they were tracked" in result.route and result.settings.tracking.diameter == 8
    assert result.tracks.attrs["diameter"] == 4 and result.tracking.doubtful == 0


def test_a_different_result_is_not_replaced_unasked(movie_result, track_result, tmp_path):
    path = save(track_result, tmp_path / "r.nc")
    save(track_result, path)
    with pytest.raises(InputError, match="is not this result"):
        save(movie_result, path)
    assert load(path) == track_result
    assert load(save(movie_result, path, overwrite=True)) == movie_result
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(("reaction", "words"), [("SIG_IGN", "cannot be written"), ("SIG_DFL", "")])
def test_a_full_disk_or_a_kill_in_mid_write_leaves_the_old_file(reaction, words, tmp_path):
    """Past the limit, a write fails as on a full disk, or its signal kills the process."""
    path = save(Result(), tmp_path / "r.nc")
    script = f"""
import resource, signal, sys
from napari_infoflow.io.results import load, save
result = load(sys.argv[1])
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.{reaction})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
save(result, sys.argv[2], overwrite=True)
"""
    run = subprocess.run([sys.executable, "-c", script, FORMAT_1, path], capture_output=True)
    assert (run.returncode > 0) if words else (run.returncode < 0)
    assert words in run.stderr.decode()
    assert load(path) == Result()
    assert [file.stat().st_size for file in tmp_path.glob(".*.part")] == ([] if words else [20_000])


def test_other_files_get_a_message(track_result, tmp_path):
    path = save(track_result, tmp_path / "r.nc")
    content = path.read_bytes()
    with h5py.File(path, "r+") as file:
        file.attrs["infoflow_format"] = 99
    assert is_result(path)
    with pytest.raises(InputError, match="format 99, from a newer"):
        load(path)

    at = content.index(track_result.tracks["x"].to_numpy()[:4].tobytes())
    for damaged in (content[: len(content) // 2], content[:at] + b"flip" + content[at + 4 :]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged") as refusal:
            load(path)
        assert path.name in str(refusal.value)  # held, so a leaked handle would block the write

    xr.Dataset({"a": 1}).to_netcdf(path, engine="h5netcdf")
    assert not is_result(path)
    with pytest.raises(InputError, match="not a result"):
        load(path)
