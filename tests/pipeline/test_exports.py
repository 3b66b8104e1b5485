import errno
import json
import os
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

import napari_infoflow as nif
from napari_infoflow import InputError, flow
from napari_infoflow.io.results import figures, load, write_csv
from napari_infoflow.io.results.canvas import rendered
from napari_infoflow.pipeline import analyze, export, exports, report
from napari_infoflow.result import Provenance, Result


@pytest.fixture(scope="module")
def folder(movie_result, tmp_path_factory):
    return export(movie_result, tmp_path_factory.mktemp("export"))[0].parent


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_folder_holds_the_result_and_replays_it(folder, movie_result, movie_file):
    summary = json.loads((folder / "summary.json").read_bytes())
    assert {folder / name for name in summary["files"]} == set(contents(folder))
    assert (summary["unit"], summary["pixel_size"], summary["frame_interval"]) == ("µm", 0.5, 30)
    assert summary["radius"] == movie_result.radius.radius
    assert load(folder / "result.nc") == movie_result
    assert analyze(movie_file, folder / "settings.toml").leaders.equals(movie_result.leaders)


def test_tables_name_their_units_and_keep_every_digit(folder, movie_result):
    leaders = pd.read_csv(folder / "leaders.csv")
    assert list(leaders)[:3] == ["region", "y (µm)", "x (µm)"]
    np.testing.assert_allclose(leaders["net (bit)"], movie_result.leaders["net"], rtol=1e-11)
    assert "slope (bit/µm)" in pd.read_csv(folder / "te_vs_cutoff.csv")
    assert "vorticity (1/s)" in pd.read_csv(folder / "vorticity.csv")
    assert set(pd.read_csv(folder / "vectors.csv")["status"]) >= {"measured", "masked"}


def test_exported_vectors_keep_their_signs_and_units(tmp_path):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(96, 128)), 2)
    movie = np.stack([texture, np.roll(texture, (2, -3), (0, 1))])
    result = analyze(movie, {"stack": {"pixel_size": 0.5, "frame_interval": 30}})
    write_csv(result.field, tmp_path / "v.csv")
    velocity = pd.read_csv(tmp_path / "v.csv")[["vy (µm/s)", "vx (µm/s)"]].median()
    assert velocity.tolist() == pytest.approx([1 / 30, -0.05], rel=0.02)


def test_exported_tracks_read_back(tracks, tmp_path):
    calibrated = analyze(tracks, {"tracks": {"pixel_size": 0.5}}).tracks
    write_csv(calibrated, tmp_path / "t.csv")
    again = nif.read_tracks(tmp_path / "t.csv")
    assert again.attrs["unit"] == "µm"
    np.testing.assert_allclose(again[["t", "y", "x"]], calibrated[["t", "y", "x"]])


def test_maps_have_the_scale_and_origin_of_their_grid(folder, movie_result):
    speed = nif.read_stack(folder / "maps/vectors_speed.tif")
    assert (speed.attrs["pixel_size"], speed.attrs["frame_interval"]) == (8 * 0.5, 30)
    with tifffile.TiffFile(folder / "maps/leaders_net.tif") as file:
        net, header = file.asarray(), file.imagej_metadata
    np.testing.assert_array_equal(net.ravel(), movie_result.leaders["net"].astype(np.float32))
    assert net.shape == speed.shape[1:]
    # In Fiji the first window spans 0 to 16 px of the movie, so its centre is at 4 µm.
    assert (0.5 - header["xorigin"]) * 4 == 4


def test_plots_come_in_three_formats(folder):
    assert (folder / "plots/leaders.pdf").read_bytes().startswith(b"%PDF")
    assert (folder / "plots/flow.png").read_bytes().startswith(b"\x89PNG")
    assert (
        "Distance (µm)"
        in ElementTree.parse(folder / "plots/direct_influence.svg").getroot().itertext()
    )


def test_the_report_stands_alone(folder, movie_result):
    page = (folder / "report.html").read_text("utf-8")
    assert movie_result.radius.sentence in page
    assert "windows of 16 px with 50% overlap" in page
    assert "doi:10.1103/PhysRevLett.85.461" in page
    sources = re.findall(r'(?:src|href)="(.{10})', page)
    assert sources == ["data:image"] * 11


def test_names_stay_text(track_result, tmp_path):
    name = r"<b onclick=x>{{ 7*7 }} $\frac$"
    table = pd.DataFrame(
        {"=A1": [-1.0, 2, 3, 4]}, pd.Index(["=1+1", " @x", "-dox", name], name=name)
    )
    result = replace(track_result, provenance=Provenance(name), extras={name: table})
    page = report(result, tmp_path / "r.html").read_text("utf-8")
    assert "<b onclick" not in page
    assert "&lt;b onclick=x&gt;{{ 7*7 }}" in page
    write_csv(table, tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv")
    assert written[name].tolist() == ["'=1+1", "' @x", "'-dox", name]
    assert written["'=A1"].tolist() == [-1, 2, 3, 4]


def test_a_result_with_only_a_field_is_exported(movie_result, tmp_path):
    names = {file.name for file in export(Result(field=movie_result.field), tmp_path)}
    assert {"vectors.csv", "flow.svg", "report.html"} <= names
    assert "leaders.csv" not in names


@pytest.mark.usefixtures("without_plots")
def test_another_result_is_replaced_only_on_request(movie_result, track_result, tmp_path):
    export(movie_result, tmp_path)
    export(movie_result, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="already holds"):
        export(track_result, tmp_path)
    assert contents(tmp_path) == before
    written = export(track_result, tmp_path, overwrite=True)
    assert set(contents(tmp_path)) == {*written, tmp_path / "notes.txt"}


@pytest.mark.usefixtures("without_plots")
@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS, errno.EACCES])
def test_a_failed_export_changes_nothing(code, movie_result, track_result, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    export(track_result, tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(exports, "write_map", fail)
    with pytest.raises(InputError, match=f"cannot be written: {os.strerror(code)}"):
        export(movie_result, tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def header(data, tmp_path):
    write_csv(data, tmp_path / "t.csv")
    return list(pd.read_csv(tmp_path / "t.csv"))


@pytest.mark.usefixtures("without_plots")
def test_a_users_column_gets_no_invented_unit(tracks, tmp_path):
    result = analyze(tracks.assign(radius=5, speed=1), {"tracks": {"pixel_size": 0.5}})
    own = pd.DataFrame({"radius": [5], "net": [1], "x": [2]})
    assert header(own, tmp_path) == ["radius", "net", "x"]
    assert {"radius", "speed", "x (µm)"} <= set(header(result.tracks, tmp_path))
    leaders = result.leaders.assign(radius=5)
    for table in (leaders, leaders[["y", "x", "net", "radius"]]):
        assert {"radius", "x (µm)", "net (bit)"} <= set(header(table, tmp_path))
    export(replace(result, leaders=leaders, extras={"agent_radii": own}), tmp_path / "out")
    assert {"radius", "net (bit)"} <= set(pd.read_csv(tmp_path / "out/leaders.csv"))
    assert list(pd.read_csv(tmp_path / "out/agent_radii.csv")) == ["radius", "net", "x"]
    own.attrs["units"] = {"radius": "px"}
    assert header(own, tmp_path)[0] == "radius (px)"


def test_a_table_made_from_ours_is_not_taken_for_another_analysis(tracks, tmp_path):
    cells = nif.as_agents(analyze(tracks, {"tracks": {"pixel_size": 0.5}}).tracks)
    own = dict.fromkeys(["speed", "depth", "low", "te", "distance"], 5)
    for table in (nif.leaders(cells, 24), nif.leader_movie(cells, 24), nif.agent_radii(cells)):
        for kept in ([], ["y", "x"]):
            assert set(own) <= set(header(table[kept].assign(**own), tmp_path))
    spots = pd.DataFrame({"track_id": [1], "t": [0.5], "y": [2.0], "x": [3.0]})
    assert header(spots, tmp_path) == list(spots)


def test_the_tables_of_public_functions_have_their_units(tracks, movie_result, tmp_path):
    cells = nif.as_agents(analyze(tracks, {"tracks": {"pixel_size": 0.5}}).tracks)
    field = movie_result.field
    for data, expected in [
        (nif.leaders(cells, 24), {"y (µm)", "outflow (bit)", "net (bit)", "q"}),
        (nif.agent_radii(cells), {"radius (µm)", "low (µm)"}),
        (nif.strongest_links(cells, 24), {"source_x (µm)", "t (frame)", "net (bit)"}),
        (nif.leader_movie(cells, 24), {"t (frame)", "net (bit)"}),
        (nif.mode_map(cells, 24), {"intrinsic (bit)", "tdmi (bit)"}),
        (nif.interaction_radius(cells).profile, {"distance (µm)", "weight"}),
        (flow.velocity_correlation(field), {"distance (µm)"}),
        (flow.kymograph(field), {"x (µm)", "speed (µm/s)"}),
        (flow.alignment_vs_radius(field, tracks, [9]), {"radius (µm)"}),
    ]:
        assert expected <= set(header(data, tmp_path))


@pytest.mark.usefixtures("without_plots")
def test_a_result_of_format_1_is_exported_with_its_units(tmp_path):
    export(load(Path(__file__).parents[1] / "fixtures/format_1.nc"), tmp_path)
    for name, column in {
        "leaders": "net (bit)",
        "vectors": "vx (µm/s)",
        "direct_influence": "distance (µm)",
        "te_vs_cutoff": "slope (bit/µm)",
        "velocity_correlation": "distance (µm)",
    }.items():
        assert column in pd.read_csv(tmp_path / f"{name}.csv")


def test_extras_that_were_added_by_hand_are_drawn(movie_result, track_result):
    field, direction = movie_result.field, track_result.extras["influence_by_direction"]
    extras = {
        "map": flow.flow_map(field, "speed"),
        "matrix": flow.kymograph(field),
        "curve": flow.velocity_correlation(field),
        "cells": pd.DataFrame({"y": [1.0, 9], "x": [2.0, 5], "area": [3.0, 4]}),
        "sides": direction,
    }
    drawn = figures(Result(extras=extras))
    assert list(drawn) == ["map", "matrix", "curve", "cells_area", "sides"]
    assert drawn["curve"].axes[0].get_xlabel() == "distance (µm)"
    assert drawn["sides"].axes[0].get_ylabel() == "Following"
    assert all(rendered(figure, "png", 20) for figure in drawn.values())


def test_a_table_holds_what_pandas_would_write(tmp_path):
    rng = np.random.default_rng(0)
    reals = rng.normal(size=60) * 10.0 ** rng.integers(-30, 30, 60)
    reals[::7] = np.nan
    words = ['a "b"', "c,d", "e\nf", None, "null", "µ"] * 10
    table = pd.DataFrame(
        {
            "double": reals,
            "single": reals.astype(np.float32),
            "endless": np.where(reals > 1, -np.inf, reals),
            "whole": rng.integers(-(2**62), 2**62, 60),
            "gappy": pd.array([1, None] * 30, "Int64"),
            "flag": reals > 0,
            "a, b": words,
            "kind": pd.Categorical(words),
            "mixed": [1, "x", 2.5, None, (1, 2), True] * 10,
            "day": pd.date_range("2020-01-01", periods=60),
        }
    )
    for part in (table, table[["double"]], table[:0], table[::2]):
        write_csv(part, tmp_path / "ours.csv")
        part.to_csv(tmp_path / "theirs.csv", index=False)
        ours, theirs = (
            pd.read_csv(tmp_path / name, float_precision="round_trip")
            for name in ("ours.csv", "theirs.csv")
        )
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
