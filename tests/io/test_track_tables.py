import inspect
import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from napari_infoflow import InputError, io
from napari_infoflow.io import tables
from napari_infoflow.settings.reading import StackSettings, TrackSettings

# A late start, a gap and a single spot.
TRACKS = pd.DataFrame(
    {
        "track_id": [0, 0, 0, 0, 2, 2, 2, 10],
        "t": [0, 1, 2, 3, 1, 2, 5, 4],
        "y": [1.5, 2.25, 3.0, 4.75, 20.5, 21.0, 22.125, 9.0],
        "x": [10.0, 11.5, 12.5, 13.25, 5.5, 6.5, 7.0, 1030.5],
        "m": np.arange(8) / 4,
    }
)
POSITIONS = TRACKS.drop(columns="m")


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8", **settings):
        (tmp_path / "tracks.csv").write_bytes(text.encode(encoding))
        return io.read_tracks(tmp_path / "tracks.csv", **settings)

    return read_text


def csv(table, names=None, **options):
    return table.to_csv(index=False, header=names or True, **options)


@given(
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", ",,", "|.", " ."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-16-le"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "Expérience 3, 20 °C, well 4, day 2\n\n", "sep=;\n", "\n\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    rows=st.permutations(range(8)),
    gap=st.sampled_from(["", "\n", "{0}{0}{0}{0}\n"]),
)
def test_the_way_a_table_is_saved_does_not_matter(
    tmp_path_factory, marks, encoding, newline, title, case, rows, gap
):
    names = [*map(case, ["track_id", "t", "y (µm)", "x (µm)"]), "m"]
    names = [name.replace("Μ", "µ") for name in names]
    lines = csv(TRACKS.iloc[rows], names, sep=marks[0], decimal=marks[1]).splitlines(True)
    lines.insert(1 + rows[0], gap.format(marks[0]))
    path = tmp_path_factory.mktemp("saved") / "tracks.csv"
    path.write_bytes((title + "".join(lines)).replace("\n", newline).encode(encoding))
    tracks = io.read_tracks(path)
    assert_frame_equal(tracks, TRACKS)
    assert (tracks.attrs["unit"], tracks.attrs["notes"]) == ("µm", [])


@pytest.mark.parametrize(
    ("names", "first"),
    [
        (["particle", "frame", "y", "x"], 0),
        (["ID", "T", "Y", "X"], 0),
        (["track_id", "axis-0", "axis-1", "axis-2"], 0),
        (["label", "frame", "centroid-0", "centroid-1"], 0),
        (["Track n°", "Slice n°", "Y", "X"], 1),
        (["TrackObjects_Label_50", "ImageNumber", "Location_Center_Y", "Location_Center_X"], 1),
        (["TrackID", "Time", "Position Y", "Position X"], 1),
    ],
)
def test_trackers_column_names(read, names, first):
    table = POSITIONS.assign(t=POSITIONS.t + first).set_axis(names, axis=1)
    assert_frame_equal(read(csv(table.iloc[:, ::-1])), POSITIONS)


def test_unknown_columns_are_offered_for_mapping(read):
    text = csv(POSITIONS, ["Zelle", "Bild", "y", "x"])
    with pytest.raises(io.UnknownColumnsError, match="track number or the frame") as caught:
        read(text)
    assert caught.value.columns == ["Zelle", "Bild", "y", "x"]
    assert caught.value.recognised == {"y": "y", "x": "x"}
    assert_frame_equal(read(text, columns={"track_id": "Zelle", "t": "Bild"}), POSITIONS)
    numbered = {role: f"Column {n + 1}" for n, role in enumerate(POSITIONS)}
    assert_frame_equal(
        read(POSITIONS.to_csv(header=False, index=False), columns=numbered), POSITIONS
    )


def trackmate(headers):
    rows = [
        "LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME,Note",
        "Label,Spot ID,Track ID,X,Y,Z,T,Frame,Note",
        "Label,Spot ID,Track ID,X,Y,Z,T,Frame,Note",
        ",,,(micron),(micron),(micron),(min),,text",
    ][:headers]
    rows += [
        f"ID{r.Index},{r.Index},{r.track_id},{r.x},{r.y},0,{2 * r.t},{r.t},"
        for r in TRACKS.itertuples()
    ]
    return "\n".join([*rows, "ID98,98,,1,1,0,0,0,", "ID99,99,None,1,1,0,0,0,\n"])


def test_trackmate_tables_with_one_and_four_header_rows(read):
    one, four = read(trackmate(1)), read(trackmate(4))
    assert_frame_equal(one, four)
    assert_frame_equal(four[POSITIONS.columns], POSITIONS)
    assert (four.attrs["unit"], four.attrs["frame_interval"]) == ("µm", 120)
    assert four.attrs["notes"] == ["2 spots that belong to no track were left out."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TRACK_ID,SPOT_SOURCE_ID,SPOT_TARGET_ID,EDGE_X_LOCATION\n0,1,2,3\n", "edges.*Spots table"),
        ("TRACK_ID,NUMBER_SPOTS,TRACK_X_LOCATION\n0,1,2\n", "tracks table.*Spots table"),
        ("Speed,Unit,Category,Time,TrackID\n1.5,um/s,Spot,1,7\n", "named Position"),
        ("id,t,x,y\n1,0,1,5,2,5\n1,1,2,5,3,5\n", "semicolons or tabs"),
        ("id,t,x,y\n1,0,1,2\n1,1,about 2,3\n", "Row 3 has 'about 2' in the column x"),
        ("id;t;x;y\n1;0;998;2\n1;1;1,002;3\n", "could also be 1002"),
        ("id,t,x,X,y\n1,0,1,2,3\n", "x and X could each be x"),
        ("id,t,x,y\n1,0,1,2\n2,0,1,2\n3,1,1,2\n", "does not number tracks"),
        ("id,t,x,y\n1,0,1,2\n1,1,1,2\n1,2,1,2\n1,3,1", "middle of row 5"),
        ("id,t,x,y\n1,0,1,2\n1,0.4,1,2\n1,1,1,2\n1,2.3,1,2\n", "not evenly spaced"),
        ("id,t,x,y\n1,-3,1,2\n1,-2,1,2\n", "first_frame"),
        ("id,t,x,y\n", "no table"),
        ("", "is empty"),
    ],
)
def test_a_wrong_or_ambiguous_table_names_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("x", ["1,030.5", "1.030,5", "1\xa0030,5"])
def test_thousands_separators_before_a_decimal_mark(read, x):
    assert read(f"id;t;x;y\n1;0;{x};2\n1;1;999;3\n").x.tolist() == [1030.5, 999]


def test_an_oversized_table_is_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TEXT_BYTES", 10)
    with pytest.raises(InputError, match="limit"):
        read(csv(TRACKS))


def test_incomplete_rows_are_counted(read):
    tracks = read(csv(TRACKS) + "3,0,,1,0\n3,1,inf,1,0\n" + csv(TRACKS.head(0)) + "Total,,,,7\n")
    assert_frame_equal(tracks, TRACKS)
    assert tracks.attrs["notes"] == ["3 rows without a time or a position were left out."]


@pytest.mark.parametrize(
    ("name", "step", "interval"), [("Time [min]", 2, 120), ("time_s", 0.1, 0.1), ("t", 30, 1)]
)
def test_elapsed_times_become_frames_and_keep_their_gaps(read, name, step, interval):
    table = POSITIONS[POSITIONS.t != 4].reset_index(drop=True)
    tracks = read(csv(table.assign(t=table.t * step), ["id", name, "y", "x"]))
    assert_frame_equal(tracks, table)
    assert tracks.attrs["frame_interval"] == pytest.approx(interval)


def test_named_tracks_get_numbers():
    tracks = io.tidy_tracks(POSITIONS.assign(track_id="cell " + POSITIONS.track_id.astype(str)))
    assert tracks.track_id.tolist() == [0, 0, 0, 0, 1, 1, 1, 2]
    assert tracks.track_name.iloc[-1] == "cell 10"


def test_calibration_settings_survive_toml_and_scale_the_tracks():
    settings = TrackSettings(pixel_size=0.5, frame_interval=30, columns={"t": "t"})
    saved = tomllib.loads(tomli_w.dumps(settings.model_dump(exclude_none=True)))
    assert TrackSettings(**saved) == settings
    tracks = io.tidy_tracks(TRACKS, **saved)
    assert_frame_equal(tracks, TRACKS.assign(y=TRACKS.y / 2, x=TRACKS.x / 2))
    assert (tracks.attrs["unit"], tracks.attrs["time_unit"]) == ("µm", "s")
    assert TRACKS.attrs == {}
    again = io.tidy_tracks(tracks, **saved)
    assert_frame_equal(again, tracks)
    assert again.attrs == tracks.attrs


def test_excel_finds_the_sheet_with_tracks(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"a": [1], "b": [2], "c": [3]}).to_excel(book, sheet_name="Summary")
        TRACKS.to_excel(book, sheet_name="Position", startrow=2)
    assert_frame_equal(io.read_data(path, StackSettings(), TrackSettings()), TRACKS)
    with pd.ExcelWriter(path, mode="a") as book:
        POSITIONS.to_excel(book, sheet_name="Control")
    with pytest.raises(InputError, match="Position, Control"):
        io.read_tracks(path)
    assert_frame_equal(io.read_tracks(path, sheet="Control"), POSITIONS)


LINEAGE = pd.DataFrame(
    [(7, 0, 0, 0), (7, 1, 0, 1), *[(7, t, side * t, 2) for t in (2, 3, 4) for side in (-1, 1)]],
    columns=["track_id", "t", "y", "x"],
)


@given(st.permutations(range(len(LINEAGE))))
def test_a_division_within_one_id_starts_two_tracks(rows):
    tracks = io.tidy_tracks(LINEAGE.iloc[rows])
    paths = tracks.groupby("track_id").y.apply(list).to_dict()
    assert paths == {7: [0, 0], 8: [-2, -3, -4], 9: [2, 3, 4]}
    assert "3 rows repeat a frame of their track (tracks 7)." in tracks.attrs["notes"]


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 4), min_size=1, max_size=30))
def test_splitting_loses_no_position_and_leaves_no_repeat(rows):
    tracks = io.tidy_tracks(pd.DataFrame(rows, columns=LINEAGE.columns), repeats="split")
    assert not tracks.duplicated(["track_id", "t"]).any()
    origin = tracks.get("track_name", tracks.track_id).astype(int)
    assert sorted(zip(origin, tracks.t, tracks.y, tracks.x, strict=True)) == sorted(set(rows))


def test_repeats_that_are_refused():
    with pytest.raises(InputError, match=r"tracks 7\).*split"):
        io.tidy_tracks(LINEAGE, repeats="refuse")
    with pytest.raises(InputError, match="several movies"):
        io.tidy_tracks(pd.concat([TRACKS, TRACKS.assign(x=TRACKS.x + 50)]))


def movie(**attrs):
    return xr.DataArray(np.zeros((6, 50, 2100), np.uint8), dims=("t", "y", "x"), attrs=attrs)


def test_tracks_line_up_with_a_movie(read):
    fine = movie(pixel_size=0.5, frame_interval=30)
    in_pixels, in_microns = io.tidy_tracks(TRACKS), read(trackmate(4))
    np.testing.assert_allclose(io.align_tracks(in_pixels, fine).x, TRACKS.x / 2)
    assert io.align_tracks(in_pixels, fine).attrs["frame_interval"] == 30
    for tracks in (in_microns, read(trackmate(1))):
        np.testing.assert_allclose(io.align_tracks(tracks, fine).x, TRACKS.x)
    with pytest.raises(InputError, match="Set the movie's pixel size"):
        io.align_tracks(in_microns, movie())
    known = io.align_tracks(read(trackmate(4), pixel_size=0.5), movie())
    np.testing.assert_allclose(known.x, TRACKS.x * 2)
    assert known.attrs["unit"] == "px"


def test_frames_that_count_from_one_line_up():
    late = io.tidy_tracks(TRACKS.assign(t=TRACKS.t + 1))
    assert io.align_tracks(late, movie()).t.tolist() == TRACKS.t.tolist()
    with pytest.raises(InputError, match="No tracked position"):
        io.align_tracks(late.assign(y=900.0), movie())


def test_trackpy_s_frame_index_and_a_bounding_box(read):
    table = POSITIONS.rename(columns={"track_id": "particle", "t": "frame"}).assign(x_min=0.0)
    expected = POSITIONS.assign(x_min=0.0)
    for indexed in (table.set_index("frame", drop=False), table.set_index("frame")):
        assert_frame_equal(io.tidy_tracks(indexed), expected)
        assert_frame_equal(read(indexed.to_csv()), expected)


def test_a_row_of_totals_is_no_track(tmp_path):
    path = tmp_path / "tracks.csv"
    path.write_text("track_id,t,y,x\n1,0,1,2\n1,1,2,3\n2,0,5,5\n2,1,6,5\nTotal,2,14,15\n")
    assert io.read_tracks(path)["track_id"].tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("function", "model"),
    [
        *((each, StackSettings) for each in (io.read_stack, io.select_stack)),
        *(
            (each, TrackSettings)
            for each in (io.read_tracks, io.tidy_tracks, io.tracks_from_labels)
        ),
    ],
)
def test_every_setting_is_a_documented_keyword_of_its_readers(function, model):
    _, *keywords = inspect.signature(function).parameters
    assert keywords == list(model.model_fields)
    assert all(f"\n{name} : " in function.__doc__ for name in keywords)


@pytest.mark.parametrize(("unit", "factor"), [("（ｎｍ）", 1e-3), (" (Å)", 1e-4)])
def test_rare_units_and_wide_brackets(read, unit, factor):
    tracks = read(csv(POSITIONS, ["id", "t", f"y{unit}", f"x{unit}"]))
    np.testing.assert_allclose(tracks.x, POSITIONS.x * factor)
    assert (tracks.attrs["unit"], tracks.attrs["notes"]) == ("µm", [])


def test_a_stray_zero_byte_is_no_binary_file(read):
    assert read("id,t,x,y,note\n1,0,1,2,a\0\n1,1,3,4,b\n").x.tolist() == [1, 3]
    with pytest.raises(InputError, match="not a text table"):
        read("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + "\0" * 500, "latin-1")  # an old Excel workbook
