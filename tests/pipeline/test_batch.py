import os
import threading

import pandas as pd
import pytest
import tifffile

from benchmarks.accuracy import scenes
from napari_infoflow import InputError, work
from napari_infoflow.analyses import Settings
from napari_infoflow.io.results import load
from napari_infoflow.pipeline import Sample, analyze, compare, exports, report, run_batch
from napari_infoflow.simulation import render, simulate

pytestmark = pytest.mark.usefixtures("without_plots")


def test_two_radii_are_told_apart_and_equal_ones_are_not(tmp_path):
    lines = ["path,condition"]
    for seed in range(15):
        condition, radius = [("short", 40), ("<i>long", 60), ("=same", 40)][seed // 5]
        movie = render(simulate(115, 50, 256, radius, 2, seed=seed))
        tifffile.imwrite(tmp_path / f"{seed}.tif", movie.values)
        lines.append(f"{seed}.tif,{condition}")
    (tmp_path / "sheet.csv").write_text("\n".join(lines))
    batch = run_batch(tmp_path / "sheet.csv", tmp_path / "out")
    longer = batch.comparison.table.iloc[0]
    assert longer["difference"] == pytest.approx(20, abs=6)
    assert "larger in “<i>long” than in “short”" in str(batch)
    assert not compare(batch.table[batch.table["condition"] != "<i>long"]).differs

    saved = pd.read_csv(tmp_path / "out/movies.csv")
    assert saved["radius (px)"].tolist() == pytest.approx(
        batch.table["radius"].tolist(), nan_ok=True
    )
    assert set(saved["stride (frame)"]) == {1}
    assert saved["condition"].iloc[-1] == "'=same"
    page = report(batch, tmp_path / "page.html").read_text("utf-8")
    assert "<i>" not in page
    assert f'href="out/{batch.table["folder"][0]}/report.html"' in page


def test_it_carries_on_past_bad_files_and_keeps_namesakes_apart(track_file, tmp_path):
    (tmp_path / "bad.tif").write_text("not a movie")
    good = [track_file("a/t.csv", 1), track_file("b/t.csv", 2)]
    batch = run_batch([tmp_path / "bad.tif", *good, tmp_path / "gone.tif"], tmp_path / "out")
    assert batch.table["status"].tolist() == ["failed", "done", "done", "failed"]
    assert "does not exist" in batch.failures[str(tmp_path / "gone.tif")]
    step = batch.table[["lag", "stride"]].iloc[1].to_dict()
    for path, folder in zip(good, batch.table["folder"].dropna(), strict=True):
        assert load(batch.folder / folder / "result.nc") == analyze(path, {"influence": step})


def test_a_batch_in_which_everything_fails_says_so(tmp_path):
    batch = run_batch([Sample(tmp_path / "a.tif", "x"), Sample(tmp_path / "b.tif", "y")], tmp_path)
    assert str(batch).startswith("Analysed 0 of 2 inputs")


def test_it_resumes_and_never_replaces_unasked(track_file, tmp_path, monkeypatch):
    def states(inputs, *settings, **options):
        return run_batch(inputs, out, *settings, **options).table["status"].tolist()

    out, files = tmp_path / "out", [track_file(f"{n}.csv", n) for n in range(3)]
    first = run_batch(files[:2], out)
    with monkeypatch.context() as patch:
        patch.setattr(exports, "analyze", None)
        again = run_batch(files[:2], out)
    pd.testing.assert_frame_equal(again.table.assign(status="done"), first.table)
    assert states(files) == ["unchanged", "unchanged", "done"]

    (out / first.table["folder"][1] / "leaders.csv").unlink()
    track_file("0.csv", seed=9)
    assert states(files) == ["failed", "done", "unchanged"]
    assert states(files, overwrite=True) == ["done", "unchanged", "unchanged"]

    slower = Settings(influence={"lag": 2})
    for inputs, settings in ((files, slower), (files[:1], None)):
        with pytest.raises(InputError, match="already holds"):
            states(inputs, settings)
    assert states(files, slower, overwrite=True) == ["done"] * 3


def test_a_folder_can_hold_its_own_results(track_file, tmp_path):
    run_batch([Sample(track_file(f"{n}.csv", n), condition=f"c{n}") for n in range(2)], tmp_path)
    assert run_batch(tmp_path, tmp_path).table["status"].tolist() == ["unchanged"] * 2


def test_an_edited_mask_counts_as_a_change(movie, movie_file, tmp_path):
    sample, mask = Sample(movie_file, mask=str(tmp_path / "m.tif")), movie[0] * 0 + 1
    for expected, width in (("done", 50), ("unchanged", 50), ("failed", 90)):
        mask[:, :width] = 0
        tifffile.imwrite(sample.mask, mask)
        assert run_batch(sample, tmp_path / "out").table["status"][0] == expected


def test_cancelling_stops_it_and_keeps_what_is_finished(track_file, tmp_path):
    def cancel(label, done, total):
        if label.startswith("2 of 3, 1.csv: Writing"):
            raise RuntimeError("cancelled")

    files = [track_file(f"{n}.csv", n) for n in range(3)]
    with work.watch(cancel), pytest.raises(RuntimeError, match="cancelled"):
        run_batch(files, tmp_path / "out")
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("infoflow")]
    states = run_batch(files, tmp_path / "out").table["status"].tolist()
    assert states == ["unchanged", "done", "done"]


def test_a_cluster_gives_the_local_numbers_though_workers_die(movie, track_file, tmp_path):
    distributed = pytest.importorskip("distributed")

    def kill_a_busy_worker(label, done, total):
        busy = [address for address, tasks in client.processing().items() if tasks]
        if busy and not killed:
            killed.append(busy[0])
            pid = client.run(os.getpid, workers=busy[:1])[busy[0]]
            os.kill(pid, 9)

    files = [track_file(f"{n}.csv", n) for n in range(2)]
    local, local_batch = analyze(movie), run_batch(files, tmp_path / "local")
    cluster = distributed.LocalCluster(
        2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client, work.watch(kill_a_busy_worker):
        killed = []
        assert analyze(movie) == local
        assert killed
        client.wait_for_workers(2)
        killed = []
        spread = run_batch(files, tmp_path / "spread")
        assert killed
    pd.testing.assert_frame_equal(spread.table, local_batch.table)


def test_one_lag_is_chosen_for_all_and_kept_on_resuming(tmp_path):
    def saved(lag):
        scenes.delayed_signal(lag, lag).to_csv(tmp_path / f"{lag}.csv", index=False)
        return tmp_path / f"{lag}.csv"

    slow, fast, settings = saved(4), saved(2), {"influence": {"signal": "glow"}}
    assert run_batch([fast], tmp_path / "alone", settings).table["lag"].tolist() == [2]
    run_batch([slow], tmp_path / "out", settings)
    (tmp_path / "out/batch.json").unlink()  # as if it had been stopped
    table = run_batch([fast, slow], tmp_path / "out", settings, overwrite=True).table
    assert table[["status", "lag"]].values.tolist() == [["done", 4], ["unchanged", 4]]


def test_conditions_are_pooled_and_compared_law_by_law(tmp_path, monkeypatch):
    scene = {"n_agents": 100, "frames": 40, "box": 300, "speed": 1.5, "model": "crawling"}
    rules = {
        "avoid": {"radius": 0, "turn": -0.6, "turn_radius": 25},
        "flock": {"radius": 60, "align": 0.1},
    }
    samples = []
    for seed, condition in enumerate([*rules] * 3):
        tracks = scenes.bare(simulate(**scene | rules[condition], seed=seed))
        tracks.to_csv(tmp_path / f"{seed}.csv", index=False)
        samples.append(Sample(tmp_path / f"{seed}.csv", condition))
    batch = run_batch(samples, tmp_path / "out", {"influence": {"box": 300}})
    assert batch.pooled["avoid"].radius == pytest.approx(25, rel=0.15)
    assert batch.pooled["flock"].laws["reach"]["follow"] == pytest.approx(60, rel=0.15)
    assert "3 movies" in str(batch) and len(pd.read_csv(batch.folder / "pooled.csv")) == 6
    tests = batch.comparison.table.set_index("measure")
    assert tests.loc[["radius", "push_reach", "follow_reach"], "p_value"].isna().all()
    assert tests.loc["push_strength", "mean"] == 0 and tests.loc["push_strength", "p_value"] < 0.05
    assert not batch.comparison.differs

    monkeypatch.setattr("napari_infoflow.pipeline.batch.pooled_radius", None)
    again = run_batch(samples, tmp_path / "out", {"influence": {"box": 300}})
    assert again.answers == batch.answers
