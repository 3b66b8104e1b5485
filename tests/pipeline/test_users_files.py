"""No run or export loses a file of the user's, or another run's work."""

import errno
import hashlib
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_infoflow as nif
from napari_infoflow import InputError, work
from napari_infoflow.io.results.folders import updating
from napari_infoflow.pipeline import Sample, export, run_batch, run_one

pytestmark = pytest.mark.usefixtures("without_plots")

PRELUDE = """
import os, sys, time
from pathlib import Path
import napari_infoflow as nif
from napari_infoflow.pipeline import batch, exports
exports.figures = lambda result: {}
"""
# Each run waits until both have begun, and stays in its stage until the other wants the folder too.
RUN_TOGETHER = """
me, other, *inputs = sys.argv[1:]
def meet(moment):
    Path(f"{me}.{moment}").touch()
    while not Path(f"{other}.{moment}").exists():
        time.sleep(0.02)
def analysing(*job, attempt=batch._attempt, **options):
    meet("began")
    return attempt(*job, **options)
def wanting(*place, updating=batch.updating):
    Path(f"{me}.wants").touch()
    return updating(*place)
def staging(*content, stage=batch._stage):
    stage(*content)
    meet("wants")
    time.sleep(0.3)
batch._attempt, batch.updating, batch._stage = analysing, wanting, staging
assert not nif.run_batch(inputs, "out", workers=1).failures
"""
DIE_WHILE_MOVING = """
def dying(source, target, move=Path.replace):
    if Path(target) == Path("out/summary.json"):
        os._exit(9)
    return move(source, target)
Path.replace = dying
nif.export(nif.Result(tracks=nif.simulate(9, 9)), "out", overwrite=True)
"""


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def python(script, folder, *arguments):
    return subprocess.Popen([sys.executable, "-c", PRELUDE + script, *arguments], cwd=folder)


def as_in_the_first_release(record):
    content = json.loads(record.read_bytes())
    record.write_text(json.dumps({k: content[k] for k in content.keys() - {"sha256", "rows"}}))


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def run(track_file, out):
    path = track_file("cells.csv")
    return lambda **options: run_one(path, out, nif.Settings(), **options)["status"]


@pytest.fixture
def conditions(track_file):
    return [Sample(track_file(f"{n}.csv", n), condition=f"c{n}") for n in range(2)]


def test_the_record_holds_the_hash_of_each_file(track_result, out):
    export(track_result, out)
    files = contents(out)
    recorded = json.loads(files.pop("summary.json"))["sha256"]
    assert recorded.pop("summary.json")
    assert recorded == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_batch_deletes_none_of_the_users_files(overwrite, track_file, out):
    mine = dict.fromkeys(["comparison_speed.pdf", "comparison.csv", ".infoflow-a/b"], b"mine")
    (out / ".infoflow-a").mkdir()
    for name, data in mine.items():
        (out / name).write_bytes(data)
    run_batch(track_file("0.csv"), out, overwrite=overwrite)
    assert contents(out).items() > mine.items()


def test_a_batch_replaces_the_users_file_only_on_request(conditions, out):
    (mine := out / "comparison_speed.pdf").write_text("mine")
    with pytest.raises(InputError, match=r"already holds comparison_speed\.pdf"):
        run_batch(conditions, out)
    assert mine.read_text() == "mine"
    assert set(run_batch(conditions, out, overwrite=True).table["status"]) == {"unchanged"}
    assert mine.read_bytes().startswith(b"%PDF")

    mine.write_text("touched up")
    run_batch([sample.path for sample in conditions], out)
    assert [file.name for file in out.glob("comparison*")] == [mine.name]
    assert mine.read_text() == "touched up"


@pytest.mark.parametrize("name", ["movies.csv", "report.html"])
def test_a_batch_keeps_its_edited_files(name, track_file, out):
    run_batch(track_file("0.csv"), out)
    (out / name).write_text("with my notes")
    before = contents(out)
    with pytest.raises(InputError, match=f"{name}, which has been changed"):
        run_batch([track_file("0.csv"), track_file("1.csv", 1)], out)
    assert contents(out) == before


@pytest.mark.parametrize("name", ["leaders.csv", "summary.json"])
def test_a_rerun_keeps_an_edited_file_when_another_is_missing(name, run, out):
    run()
    original = contents(out)
    (out / name).write_bytes(original[name].replace(b"px", b"pixels"))
    assert run() == "unchanged"
    (out / "te_vs_cutoff.csv").unlink()
    before = contents(out)
    with pytest.raises(InputError, match=f"{name}, which has been changed"):
        run()
    assert contents(out) == before
    assert run(overwrite=True) == "done"
    assert contents(out) == original


@pytest.mark.parametrize("name", ["leaders.csv", "result.nc", "summary.json"])
def test_a_file_of_the_same_name_is_refused(name, run, out):
    (out / name).write_text("mine")
    with pytest.raises(InputError, match=f"already holds {name}"):
        run()
    assert contents(out) == {name: b"mine"}


@pytest.mark.parametrize("name", ["leaders.csv", "summary.json"])
def test_a_missing_file_is_written_again(name, run, out):
    run()
    before = contents(out)
    (out / name).unlink()
    assert run() == "done"
    assert contents(out).keys() == before.keys()


def test_overwriting_deletes_only_its_own_unchanged_files(track_result, out):
    mask = np.eye(4, dtype=bool)
    nif.save_settings(track_result.settings, out / "settings.toml", mask=mask)
    export(replace(track_result, mask=mask), out)
    (out / "strongest_links.csv").write_text("edited")
    export(nif.Result(tracks=track_result.tracks), out, overwrite=True)
    ours = {"result.nc", "report.html", "settings.toml", "summary.json"}
    assert contents(out).keys() == ours | {"strongest_links.csv", "settings_mask.tif"}


def test_a_folder_of_the_same_name_is_never_replaced(track_result, out):
    (out / "leaders.csv").mkdir()
    (out / "leaders.csv/notes").write_text("mine")
    with pytest.raises(InputError, match=r"leaders\.csv is a folder"):
        export(track_result, out, overwrite=True)
    assert contents(out) == {"leaders.csv/notes": b"mine"}


def test_an_export_without_hashes_resumes_or_says_why_not(run, out):
    run()
    as_in_the_first_release(out / "summary.json")
    assert run() == "unchanged"
    (out / "te_vs_cutoff.csv").unlink()
    (out / "leaders.csv").write_text("edited")
    before = contents(out)
    with pytest.raises(InputError, match=r"leaders\.csv, and its record, from version 0\.1\.0"):
        run()
    assert contents(out) == before
    assert run(overwrite=True) == "done"


def test_a_batch_without_hashes_resumes_on_request(track_file, out):
    run_batch(path := track_file("0.csv"), out)
    for record in out.rglob("*.json"):
        as_in_the_first_release(record)
    with pytest.raises(InputError, match=r"movies\.csv, and its record, from version 0\.1\.0"):
        run_batch(path, out)
    for overwrite in (True, False):
        assert run_batch(path, out, overwrite=overwrite).table["status"][0] == "unchanged"


@pytest.mark.parametrize("name", ["leaders.csv", "strongest_links.csv", "summary.json"])
def test_a_file_that_is_open_elsewhere_leaves_the_old_export_whole(
    name, track_result, movie_result, out, monkeypatch
):
    def as_on_windows(source, target, move=Path.replace):
        if out / name in (source, target):
            raise PermissionError(errno.EACCES, "The file is in use")
        return move(source, target)

    export(track_result, out)
    before = contents(out)
    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(InputError, match=f"{name} cannot be replaced: The file is in use"):
        export(movie_result, out, overwrite=True)
    assert contents(out) == before


def test_the_next_run_undoes_one_that_was_killed_while_moving_files(run, out):
    run()
    before = contents(out)
    assert python(DIE_WHILE_MOVING, out.parent).wait() == 9
    assert not (out / "leaders.csv").exists()
    assert run() == "unchanged"
    assert contents(out) == before


def test_two_batches_at_once_keep_each_others_rows(track_file, out):
    for n in range(3):
        track_file(f"{n}.csv", n)
    runs = [
        python(RUN_TOGETHER, out.parent, "a", "b", "0.csv", "1.csv"),
        python(RUN_TOGETHER, out.parent, "b", "a", "0.csv", "2.csv"),
    ]
    try:
        assert [process.wait(200) for process in runs] == [0, 0]
    finally:
        for process in runs:
            process.kill()
    table = pd.read_csv(out / "movies.csv")
    assert sorted(table["name"]) == ["0.csv", "1.csv", "2.csv"]
    assert all(
        f"{name}/report.html" in (out / "report.html").read_text("utf-8")
        for name in table["folder"]
    )
    again = run_batch(list(out.parent.glob("*.csv")), out)
    assert set(again.table["status"]) == {"unchanged"}
    assert not list(out.rglob(".*"))


def test_a_batch_with_other_settings_that_finishes_meanwhile_is_not_replaced(track_file, out):
    def interlope(label, done, total):
        if not (out / "movies.csv").exists():
            with work.watch(lambda *_: None):
                run_batch(track_file("1.csv"), out, {"influence": {"lag": 2}})

    with work.watch(interlope), pytest.raises(InputError, match="from other data or settings"):
        run_batch(track_file("0.csv"), out)
    assert pd.read_csv(out / "movies.csv")["name"].tolist() == ["1.csv"]


def test_waiting_for_another_run_can_be_cancelled_and_spares_its_stage(track_result, out):
    def cancel(label, done, total):
        raise RuntimeError(label)

    with updating(out, "other.json") as other:
        (other.stage / "half.csv").write_text("half")
        with work.watch(cancel), pytest.raises(RuntimeError, match="Waiting for another run"):
            export(track_result, out)
        assert other.staged() == ["half.csv"]
