import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_infoflow import cli
from napari_infoflow.analyses import Settings
from napari_infoflow.io.results import load
from napari_infoflow.pipeline import analyze, exports
from napari_infoflow.simulation import render, simulate


@pytest.fixture
def infoflow(capsys, monkeypatch, tmp_path):
    """Run a command in a scratch folder, without plots. Gives its status and all it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            cli.main(list(map(str, arguments)))
        return stop.value.code or 0, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(exports, "figures", lambda result: {})
    return run


@pytest.fixture
def movie(tmp_path):
    frames = render(simulate(60, 20, 160, 45, 2)).values
    tifffile.imwrite(tmp_path / "movie.tif", frames)
    return frames


def test_it_gives_the_numbers_of_a_script(infoflow, movie, tmp_path):
    (tmp_path / "s.toml").write_text("[flow]\nwindow = 16\n[influence]\nbins = 4\nseed = 3")
    options = ["--seed", 5, "--pixel-size", 0.5, "--no-remove-drift", "--extra", "speed"]
    status, said = infoflow("run", "movie.tif", "-o", "out", "--settings", "s.toml", *options)
    settings = Settings.from_toml("out/settings.toml")
    assert settings == Settings(
        stack={"pixel_size": 0.5},
        tracks={"pixel_size": 0.5},
        flow={"window": 16},
        influence={"bins": 4, "seed": 5, "remove_drift": False},
        extras={"speed": {}},
    )
    result = analyze("movie.tif", settings)
    assert (status, load("out/result.nc")) == (0, result)
    assert str(result) in said
    summary = json.loads((tmp_path / "out/summary.json").read_bytes())
    assert {"verdict", "radius", "interval", "unit", "pixel_size", "frame_interval"} <= set(summary)
    assert len(pd.read_csv("out/leaders.csv")) == len(result.leaders)
    assert infoflow("export", "out/result.nc", "-o", "copy")[0] == 0
    assert (tmp_path / "copy/leaders.csv").read_bytes() == (
        tmp_path / "out/leaders.csv"
    ).read_bytes()


def test_a_second_run_is_skipped_or_refused(infoflow, movie, tmp_path):
    (tmp_path / "out").mkdir()
    (typed := tmp_path / "out/settings.toml").write_text("# mine\n[flow]\nwindow = 16")
    command = ["run", "movie.tif", "-o", "out", "--settings", typed]
    assert infoflow(*command)[0] == 0
    assert typed.read_text().startswith("# mine")
    assert "unchanged" in infoflow(*command)[1]
    status, said = infoflow(*command, "--lag", 2)
    assert status == 1
    assert "--overwrite" in said
    assert infoflow(*command, "--lag", 2, "--overwrite")[0] == 0
    assert load("out/result.nc").settings.influence.lag == 2


def test_columns_can_be_named(infoflow):
    simulate(9, 9).rename(columns={"x": "across"}).to_csv("t.csv", index=False)
    assert infoflow("run", "t.csv", "-o", "out", "--columns.x", "across", "--frames", 0, 5)[0] == 0
    assert load("out/result.nc").leaders["frames"].max() <= 5


def test_a_batch_lists_its_failures_and_exits_non_zero(infoflow, movie, tmp_path):
    status, said = infoflow("run", "movie.tif", "[red]gone.tif", "-o", "out")
    assert status == 1
    assert "Analysed 1 of 2 inputs" in said
    assert "[red]gone.tif does not exist" in said


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["frame.tif"], "single image"),
        (["blank.tif"], "blank"),
        (["movie.tif", "--window", 300], "window"),
        (["movie.tif", "--window", 3], "greater than or equal to 8"),
        (["movie.tif", "--window", "big"], "--window"),
        (["movie.tif", "--mask", "gone.tif"], "gone.tif"),
        (["movie.tif", "--settings", "movie.tif"], "movie.tif"),
        (["gone.tif"], "does not exist"),
        ([], "nothing to analyse"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(infoflow, movie, tmp_path, arguments, words):
    tifffile.imwrite("frame.tif", movie[0])
    tifffile.imwrite("blank.tif", np.zeros_like(movie))
    status, said = infoflow("run", *arguments, "-o", "out")
    assert status
    assert words in said
    assert not (tmp_path / "out").exists()


def test_a_misspelt_option_of_an_extra_is_refused(infoflow, movie, tmp_path):
    (tmp_path / "s.toml").write_text("[extras.strongest_links]\ncuont = 5")
    status, said = infoflow("run", "movie.tif", "-o", "out", "--settings", "s.toml")
    assert status
    assert "Did you mean count?" in said
    assert not (tmp_path / "out").exists()


def test_an_output_that_is_a_file_is_refused(infoflow, movie):
    assert (
        "not a folder that you can write in" in infoflow("run", "movie.tif", "-o", "movie.tif/a")[1]
    )


def test_a_scheduler_does_the_work(infoflow, movie):
    distributed = pytest.importorskip("distributed")
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        assert (
            infoflow("run", "movie.tif", "-o", "out", "--scheduler", cluster.scheduler_address)[0]
            == 0
        )
        assert cluster.workers[0].state.executed_count > 0
    assert load("out/result.nc") == analyze("movie.tif")


def test_the_demo_writes_files_without_a_display(infoflow, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in infoflow("demo", "flock")[1]
    assert load("infoflow-demo/flock/result.nc").radius.radius == pytest.approx(56, rel=0.12)


@pytest.mark.parametrize(
    ("name", "unit"), [("fly_epithelium", "µm"), ("sparse_cells", "px"), ("bacteria_droplet", "px")]
)
def test_real_movies_run(infoflow, real_data, name, unit):
    assert infoflow("run", real_data / "movies" / name, "-o", "out", "--frames", 0, 21)[0] == 0
    result = load("out/result.nc")
    assert result.calibration.unit == unit
    assert result.quality.valid > 0.5


def test_help_loads_none_of_the_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "napari_infoflow", "run", "--help"]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert "--window" in run.stdout
    assert not {"numpy", "numba", "napari"} & set(run.stderr.split())


def test_every_well_of_a_table_is_run_unless_one_is_chosen(infoflow, tmp_path):
    wells = [simulate(30, 12, 150, 45, 2, seed=n).assign(well=f"A{n}") for n in (1, 2)]
    pd.concat(wells).to_csv(tmp_path / "plate.csv.gz", index=False)
    assert infoflow("run", "plate.csv.gz", "-o", "all")[0] == 0
    table = pd.read_csv(tmp_path / "all/movies.csv")
    assert table["replicate"].tolist() == ["plate.csv.gz A1", "plate.csv.gz A2"]
    assert infoflow("run", "plate.csv.gz", "-o", "one", "--scene", 1)[0] == 0
    for folder in (tmp_path / "one", tmp_path / "all" / table["folder"][1]):
        np.testing.assert_allclose(
            load(folder / "result.nc").tracks["x"].sum(), wells[1]["x"].sum()
        )


def test_an_unchanged_run_is_told_without_loading_the_analysis(infoflow):
    simulate(9, 9).to_csv("t.csv", index=False)
    first = infoflow("run", "t.csv", "-o", "out")[1]
    command = [sys.executable, "-X", "importtime", "-m", "napari_infoflow", "run", "t.csv"]
    again = subprocess.run([*command, "-o", "out"], capture_output=True, text=True, check=True)
    notice, answers = again.stdout.split("\n", 1)
    assert "unchanged" in notice
    assert answers in first
    assert not {"numba", "pandas", "matplotlib"} & set(again.stderr.split())


@pytest.mark.parametrize("change", ["input", "table", "result"])
def test_a_run_is_not_called_unchanged_after_a_change(infoflow, tmp_path, change):
    simulate(9, 9).to_csv("t.csv", index=False)
    infoflow("run", "t.csv", "-o", "out")
    if change == "input":
        simulate(9, 9, seed=1).to_csv("t.csv", index=False)
    elif change == "table":
        (tmp_path / "out/leaders.csv").unlink()
    else:
        (tmp_path / "out/result.nc").write_text("damaged")
    assert "unchanged" not in infoflow("run", "t.csv", "-o", "out")[1]


def test_a_run_of_one_scene_does_not_stand_for_all(infoflow):
    wells = [simulate(9, 9, seed=n).assign(well=f"A{n}") for n in (1, 2)]
    pd.concat(wells).to_csv("t.csv", index=False)
    assert infoflow("run", "t.csv", "-o", "out", "--scene", 0)[0] == 0
    assert "2 of 2" in infoflow("run", "t.csv", "-o", "out", "--overwrite")[1]
