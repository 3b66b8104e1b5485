"""Tables of words, and how bytes become text."""

import pandas as pd
import pytest

from napari_infoflow import InputError, io
from napari_infoflow.io.tables import read_text


def header(rows):
    return next((at for at, row in enumerate(rows) if "path" in row), None)


@pytest.fixture
def cells(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "sheet.csv").write_bytes(text.encode(encoding))
        return io.read_cells(tmp_path / "sheet.csv", header)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("names", [["ΔN", "α5β1"], ["对照", "µM"], ["é", "NA"], ["007", "1.0"]])
def test_words_are_read_as_typed(cells, encoding, names):
    table = cells("path,condition\na.tif,{}\nb.tif,{}\n".format(*names), encoding)
    assert table.to_dict("list") == {"path": ["a.tif", "b.tif"], "condition": names}


def test_text_that_is_not_unicode_is_from_windows(cells):
    assert cells("path;condition\r\na.tif;5 µM – été", "cp1252").condition[2] == "5 µM – été"


def test_no_row_is_dropped_for_its_first_character(cells, tmp_path):
    names = ["#3 KO", "%CO2", "//", "!", "'a"]
    text = "Plate 3\ncondition,path\n\ncondition,path\n" + "".join(f"{n},a\n" for n in names)
    assert cells(text).condition.to_dict() == dict(enumerate(names, 5))
    rows = [f"{name},{t},1,2\n" for name in names for t in (0, 1)]
    (tmp_path / "tracks.csv").write_text("track,t,x,y\n" + "".join(rows))
    assert sorted(io.read_tracks(tmp_path / "tracks.csv").track_name) == sorted(2 * names)


def test_a_workbook_gives_the_sheet_that_has_the_header(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"note": ["x"]}).to_excel(book, sheet_name="Notes")
        table = pd.DataFrame({"path": ["a", "b"], "n": ["01", None]})
        table.to_excel(book, sheet_name="Movies", index=False)
    found = io.read_cells(tmp_path / "book.xlsx", header)
    assert found.to_dict("index") == {2: {"path": "a", "n": "01"}, 3: {"path": "b", "n": ""}}


def test_other_files_give_nothing_and_a_stray_comma_is_refused(cells, tmp_path):
    (tmp_path / "broken.xlsx").write_text("path")
    assert io.read_cells(tmp_path / "broken.xlsx", header) is None
    assert cells("id,t,x,y\n1,2,3,4\n") is None
    with pytest.raises(InputError, match=r"Row 2 .* more cells"):
        cells("path,condition\na,b.tif,x\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r"])
@pytest.mark.parametrize("title", ["", "."])
def test_a_long_table_is_not_cut_inside_a_character(tmp_path, encoding, newline, title):
    rows = [title, "track,t,x,y", *(f"{'细胞' * 20},{t},1,2" for t in range(2000)), ""]
    (tmp_path / "tracks.csv").write_bytes(newline.join(rows).encode(encoding))
    assert io.read_tracks(tmp_path / "tracks.csv").track_name.tolist() == ["细胞" * 20] * 2000


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("row", [0, 20_000, 39_999])
def test_a_long_table_keeps_a_letter_wherever_it_is(tmp_path, encoding, row):
    lines = [f"{n},1,2.5,{'é' if n == row else 'e'}\n" for n in range(40_000)]
    (file := tmp_path / "long.csv").write_text("".join(["t,y,x,kind\n", *lines]), encoding)
    assert read_text(file, lambda name: name in "tyx")["kind"].iloc[row] == "é"
