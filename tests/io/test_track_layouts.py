"""Tracks in other shapes than one long table, several movies in one, and uneven times."""

import bz2
import gzip
import lzma
import zipfile
from itertools import product

import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal

from napari_infoflow import InputError, io
from napari_infoflow.core.data import Calibration
from napari_infoflow.io import tables
from napari_infoflow.settings.reading import StackSettings, TrackSettings

TRACKS = pd.DataFrame(
    [(cell, t, 20.5 * cell, 10.0 + t) for cell in (1, 2) for t in range(4) if (cell, t) != (2, 0)],
    columns=["track_id", "t", "y", "x"],
)
TEXT = TRACKS.to_csv(index=False)


def same(tracks, expected=TRACKS):
    assert_frame_equal(tracks[expected.columns], expected)


@pytest.fixture
def read(tmp_path):
    def read_table(table, name="t.csv", **settings):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / name).write_text(text, "utf-8")
        return io.read_data(tmp_path / name, tracks=TrackSettings(**settings))

    return read_table


def wide(name):
    table = TRACKS.assign(Mean=TRACKS.t + 0.5).pivot(index="t", columns="track_id")
    return table.set_axis([name.format(what, cell) for what, cell in table], axis=1)


@pytest.mark.parametrize("name", ["{}{}", "{}_{}", "{}({})", "{1}_{0}", "{} {} [px]"])
def test_a_group_of_columns_for_each_cell(read, name):
    tracks = read(wide(name).assign(seconds=np.arange(4) * 0.04))
    same(tracks)
    assert tracks.filter(like="Mean").squeeze().tolist() == (TRACKS.t + 0.5).tolist()
    assert tracks.attrs["frame_interval"] == 0.04
    same(io.tidy_tracks(wide(name)))


def test_fiji_s_multi_measure_is_in_its_movie_s_units(read):
    table = wide("{}{}").rename(columns=lambda name: name.replace("x", "XM").replace("y", "YM"))
    tracks = read(table.set_axis(pd.Index([1, 2, 3, 4], name=" ")).to_csv())
    same(tracks)
    same(io.align_tracks(tracks, xr.DataArray(np.zeros((4, 99, 99)), attrs={"pixel_size": 0.5})))


def test_a_bounding_box_is_no_second_cell(read):
    same(read(TRACKS.assign(x1=0, y1=0, x2=5, y2=5)))


def test_a_file_for_each_track(tmp_path):
    for clip, (cell, track) in product("ab", TRACKS.groupby("track_id")):
        table = track.drop(columns="track_id").rename(columns={"t": "frame"})
        table = table.assign(**{"X#wcentroid": 0, "time": table.frame * 0.04})
        table.assign(x=table.x + (clip == "b")).to_csv(tmp_path / f"{clip}_id{cell}.csv")
    (tmp_path / "notes.txt").write_text("two clips")
    same(tracks := io.read_data(tmp_path))
    assert tracks.attrs["frame_interval"] == 0.04
    same(io.read_tracks(tmp_path, scene=1), TRACKS.assign(x=TRACKS.x + 1))


def test_mtrackj(read):
    lines = ["MTrackJ 1.5.1 Data File", "Assembly 1 FF0000", "Cluster 1 FF0000"]
    for cell, track in TRACKS.groupby("track_id"):
        lines.append(f"Track {cell} FF0000 true")
        lines += [f"Point 1 {r.x} {r.y} 1.0 {r.t + 1}.0 1.0" for r in track.itertuples()]
    assert_frame_equal(read("\n".join([*lines, "End of MTrackJ Data File"]), "a.mdf"), TRACKS)
    with pytest.raises(InputError, match="cut short"):
        read("\n".join(lines), "a.mdf")


def test_compressed_tables(tmp_path, monkeypatch):
    for suffix, module in {"gz": gzip, "bz2": bz2, "XZ": lzma}.items():
        (tmp_path / f"a.csv.{suffix}").write_bytes(module.compress(TEXT.encode()))
    with zipfile.ZipFile(tmp_path / "a.csv.zip", "w") as archive:
        archive.writestr("a.csv", TEXT)
        archive.writestr("__MACOSX/._a.csv", "x")
    for path in tmp_path.iterdir():
        same(io.read_data(path))
    monkeypatch.setattr(tables, "MAX_UNPACKED_BYTES", 50)
    with pytest.raises(InputError, match="Unpack it first"):
        io.read_tracks(tmp_path / "a.csv.gz")


def test_poses_are_called_poses(read, tmp_path):
    deeplabcut = "scorer,n,n,n,n\nbodyparts,nose,nose,tail,tail\ncoords,x,y,x,y\n0,1,2,3,4\n"
    for text in (deeplabcut, "track,frame_idx,nose.x,nose.y,tail.x,tail.y\na,0,1,2,3,4\n"):
        with pytest.raises(InputError, match=r"poses.*one body part"):
            read(text)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["node_names"] = ["nose"]
    for reader in (io.read_data, io.read_tracks):
        with pytest.raises(InputError, match="poses"):
            reader(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("column", "values", "later"),
    [
        ("Metadata_Well", ("A2", "A10"), {}),
        ("Position", (1, 2), {"track_id": TRACKS.track_id + 2}),
        ("FOV", ("f1", "f2"), {"t": TRACKS.t + 4}),
        ("condition", ("ko", "wt"), {}),
    ],
)
def test_each_movie_of_a_table_is_a_scene(read, column, values, later):
    movies = [TRACKS, TRACKS.assign(x=TRACKS.x + 50, **later)]
    table = pd.concat([m.assign(**{column: v}) for m, v in zip(movies, values, strict=True)][::-1])
    for scene, movie in enumerate(movies):
        same(read(table, scene=scene), movie)
    with pytest.raises(InputError, match="no scene 2"):
        read(table, scene=2)
    same(read(table.rename(columns={column: "Schale"}), columns={"scene": "Schale"}))


def test_cellprofiler_counts_images_on_through_its_wells(read, tmp_path):
    table = pd.concat(
        TRACKS.assign(t=TRACKS.t + 1 + 4 * n, Metadata_Well=well, Metadata_Site=site)
        for n, (well, site) in enumerate(product(("A01", "B01"), (1, 2)))
    ).rename(columns={"t": "ImageNumber"})
    same(read(table, scene=3))
    wells = io.scenes_of(tmp_path / "t.csv", StackSettings(), TrackSettings())
    assert wells == ["A01", "A01", "B01", "B01"]


def test_kinds_of_cells_are_no_scenes(read):
    kinds = TRACKS.track_id.map({1: "front", 2: "rear"})
    same(read(TRACKS.assign(position=kinds, condition=kinds, field=TRACKS.t)))


@pytest.mark.parametrize(
    ("times", "frames"),
    [
        ([0, 60, 120, 180, 480, 780], [0, 1, 2, 3, 8, 13]),
        ([0, 60, 120, 200, 260, 320], [0, 1, 2, 4, 5, 6]),
        ([0, 5, 65, 125, 185, 245], [0, 2, 3, 4, 5, 6]),
        ([0, 55, 120, 185, 240, 300], [0, 1, 2, 3, 4, 5]),
    ],
)
def test_no_step_crosses_a_pause(read, times, frames):
    table = pd.DataFrame({"track": 1, "frame": range(6), "time (s)": times, "x": range(6), "y": 2})
    for tracks in (read(table), read(table.drop(columns="frame"))):
        assert (tracks.t.tolist(), tracks.attrs["frame_interval"]) == (frames, 60)
        assert io.tidy_tracks(tracks).t.tolist() == frames
    later = xr.DataArray(np.zeros((2, 9, 9)), {"t": [4, 5]}, ("t", "y", "x"))
    aligned = io.align_tracks(read(table), later)
    assert aligned.t.tolist() == aligned.x.tolist()


def test_times_that_are_rounded_or_count_from_each_track_s_start(read):
    table = pd.DataFrame([(c, t, t, c) for c in range(3) for t in range(9 * c, 40)])
    table.columns = ["track_id", "frame", "x", "y"]
    tracks = read(table.assign(time_s=((table.frame - 9 * table.track_id) / 30).round(2)))
    assert tracks.t.tolist() == table.frame.tolist()
    assert tracks.attrs["frame_interval"] == pytest.approx(1 / 30, rel=0.01)


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [
        (["950", '"1,200"', '"2,013"'], ","),
        (['"12,500"', '"1,200"', '"2,013"'], ","),
        (["950", "12.500", "870"], ","),
        (["12.500", "1.200", "2.013"], ";"),
        (["0.5", "(0.7)", "0.2"], ","),
        (["0.5", "0.7-", "0.2"], ","),
    ],
)
def test_a_doubtful_number_in_a_signal_is_refused(read, cells, delimiter):
    x = "1,5" if delimiter == ";" else "1.5"
    rows = [["track", *"txy", "ERK"], *(["1", str(t), x, "2", c] for t, c in enumerate(cells))]
    with pytest.raises(InputError, match=r"Row \d has .* in the column ERK"):
        read("".join(delimiter.join(row) + "\n" for row in rows))


def test_words_errors_and_infinity_are_missing_values(read):
    text = "id;t;x;y;m\n1;0;1;2;1,250\n1;1;1,1;2;n.d.\n1;2;inf;inf;1\n1;3;1,3;2;#REF!\n1;4;1;2;3\n"
    tracks = read(text)
    np.testing.assert_equal(tracks.m.tolist(), [1.25, np.nan, np.nan, 3])
    assert "1 cells of m hold words" in tracks.attrs["notes"][1]


def test_the_whole_file_decides_its_encoding_and_a_name_has_one_form(read, tmp_path):
    text = "track,t,x,y\n" + "".join(f"a,{t},1,2\n" for t in range(50_000)) + "été,0,1,2\n"
    (tmp_path / "a.csv").write_text(text, "cp1252")
    assert io.read_tracks(tmp_path / "a.csv").track_name.iloc[-1] == "été"
    assert read("track,t,x,y\né 1,0,1,2\ne\u0301\xa01,1,1,2\n").track_id.tolist() == [0, 0]


def test_a_scripted_trackmate_model_is_in_its_image_s_units(read):
    spots = "".join(
        f'<SpotsInFrame><Spot ID="{t}" FRAME="{t}" POSITION_X="9" POSITION_Y="50"/></SpotsInFrame>'
        for t in range(2)
    )
    tracks = read(
        f'<TrackMate><Model spatialunits="pixels" timeunits="frames">{spots}<Track TRACK_ID="0">'
        '<Edge SPOT_SOURCE_ID="0" SPOT_TARGET_ID="1"/></Track></Model>'
        '<ImageData pixelwidth="0.5" timeinterval="60"/></TrackMate>',
        "a.xml",
    )
    assert Calibration.of(tracks) == Calibration(0.5, "µm", 60, "s")
    movie = xr.DataArray(np.zeros((2, 128, 128)), attrs={"pixel_size": 0.5})
    assert io.align_tracks(tracks, movie).y.tolist() == [50, 50]


def test_geff_scales_and_offsets(tmp_path):
    import geff

    graph = nx.DiGraph([(0, 1)])
    nx.set_node_attributes(graph, {t: {"t": t, "z": t, "y": 10.0, "x": 20.0} for t in range(2)})
    geff.write(
        graph,
        tmp_path / "a.geff",
        axis_names=[*"tzyx"],
        axis_types=["time", *["space"] * 3],
        axis_scales=[5, 2, 0.25, 0.25],
        axis_offset=[0, 0, 0, 100],
    )
    tracks = io.read_tracks(tmp_path / "a.geff")
    assert tracks.iloc[1].tolist() == [0, 1, 2, 2.5, 105]
    assert tracks.attrs["frame_interval"] == 5


SETTINGS = [
    {},
    {"unit": "nm"},
    {"unit": "mm", "pixel_size": 2},
    {"unit": "px", "pixel_size": 0.5, "z_spacing": 3},
    {"pixel_size": 0.25, "frame_interval": 30},
    {"first_frame": 1, "columns": {"x": "X"}},
]


@pytest.mark.parametrize("after", SETTINGS)
@pytest.mark.parametrize("before", SETTINGS)
def test_a_table_has_each_setting_once_however_it_was_read(before, after):
    table = TRACKS.assign(t=TRACKS.t + 1, z=TRACKS.t).rename(columns={"x": "X"})
    expected = io.tidy_tracks(table, **before | after)
    tracks = io.tidy_tracks(io.tidy_tracks(io.tidy_tracks(table, **before), **after), **after)
    assert_frame_equal(tracks, expected)
    assert Calibration.of(tracks) == Calibration.of(expected)


def test_z_that_counts_planes_takes_their_spacing():
    tracks = io.tidy_tracks(TRACKS.assign(z=TRACKS.t), pixel_size=0.5, z_spacing=3)
    assert (tracks.z.tolist(), tracks.x[0]) == ((3 * TRACKS.t).tolist(), 5)
    labels = xr.DataArray(np.zeros((2, 3, 8, 8), int), attrs={"pixel_size": 0.5, "z_step": 2})
    labels[:, 2, 1, 1] = 1
    assert io.tracks_from_labels(labels).z.tolist() == [4, 4]
    assert io.tracks_from_labels(labels, z_spacing=3).z.tolist() == [6, 6]


@pytest.mark.parametrize("day", ["", "2024-01-05 "])
def test_times_of_day_are_time_stamps(read, day):
    table = TRACKS.assign(time=[f"{day}14:0{2 * t}:30" for t in TRACKS.t])
    for named in (table.rename(columns={"t": "frame"}), table.drop(columns="t")):
        same(tracks := read(named))
        assert tracks.attrs["frame_interval"] == 120
    with pytest.raises(InputError, match="'60 s' in the column time_s"):
        read(TRACKS.assign(time_s="60 s"))


def test_a_label_on_two_cells_has_divided():
    labels = np.zeros((4, 20, 40), int)
    labels[:2, 8:13, 18:23] = labels[2:, 8:13, 10:15] = labels[2:, 8:13, 26:31] = 2
    labels[:, :5, :7] = 3
    labels[:, :5, 3] = 0  # a crack through one cell
    tracks = io.tracks_from_labels(labels, pixel_size=2)
    assert tracks.groupby("track_id").x.apply(list).tolist() == [
        [40] * 2,
        [6] * 4,
        [24] * 2,
        [56] * 2,
    ]
