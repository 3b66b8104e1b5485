import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_infoflow import InputError
from napari_infoflow.pipeline import Sample, find_samples

SHEET = "path,condition,replicate\nday 1/a.tif,NA,01\nb.tif,5 µM,2\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SHEET, "utf-8"),
        (SHEET, "utf-8-sig"),
        (SHEET.replace(",", ";").replace("/", "\\"), "cp1252"),
        (SHEET.replace(",", "\t"), "utf-16"),
        ("My experiment\n\n" + SHEET.replace(",", " , ") + ",,\n", "utf-8"),
        (SHEET.replace("path,condition", "File name,TREATMENT"), "utf-8"),
        (SHEET, "xlsx"),
    ],
)
def test_a_sheet_is_read_however_it_was_saved(text, encoding, tmp_path):
    if encoding == "xlsx":
        rows = pd.DataFrame(line.split(",") for line in text.splitlines())
        rows.to_excel(path := tmp_path / "s.xlsx", header=False, index=False)
    else:
        (path := tmp_path / "s.csv").write_text(text, encoding)
    assert find_samples(path) == [
        Sample(tmp_path / "day 1/a.tif", "NA", "01"),
        Sample(tmp_path / "b.tif", "5 µM", "2"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,condition\na.tif,x\nb.tif,\n", "row 3 has no condition"),
        ("path,replicate\na.tif,1\nb.tif,1.0\n", "Spell them alike"),
        ("path,condition\n,x\n", "row 2 has no path"),
        ("path,condition\na.tif,WT\nb.tif,wt\n", "Spell them alike"),
        ("path,condition\na.tif,x\na.tif,y\n", "listed twice"),
        ("path,condition\na,b.tif,x\n", "more cells"),
        ("path,scene\na.tif,first\n", "Scenes count from 0"),
        ("path,condition\n", "no row"),
    ],
)
def test_a_doubtful_sheet_is_refused(text, message, tmp_path):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        find_samples(tmp_path / "s.csv")


def test_tracks_with_a_path_column_are_not_a_sheet(tmp_path):
    (path := tmp_path / "t.csv").write_text("path,condition,id,t,x,y\na.tif,wt,1,0,2,3\n")
    assert find_samples(path) == [Sample(path)]


def test_a_folder_is_one_movie_or_many(tmp_path):
    frame, movie = np.ones((8, 9), np.uint8), np.ones((5, 8, 9), np.uint8)
    files = {"frames/1.tif": frame, "frames/2.tif": frame, "out/maps/net.tif": movie}
    for name, pixels in (files | {"day/m10.tif": movie, "day/m2.tif": movie}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(tmp_path / name, pixels)
    (tmp_path / "out/summary.json").write_text("{}")
    (tmp_path / "day/a_broken.tif").write_text("?")
    (tmp_path / "sheet.csv").write_text(SHEET, "utf-8")
    assert find_samples(tmp_path / "frames") == [Sample(tmp_path / "frames")]
    found = [sample.name for sample in find_samples([tmp_path, tmp_path / "day/m2.tif"])]
    assert found == ["a_broken.tif", "m2.tif", "m10.tif", "frames"]
