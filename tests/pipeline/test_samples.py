from itertools import product

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_infoflow import InputError
from napari_infoflow.pipeline import Sample, find_samples
from napari_infoflow.pipeline.analysis import provenance_of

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
        ("path,group,treatment\na.tif,1,WT\nb.tif,1,KO\n", "group and treatment could each be"),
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


def test_no_row_is_dropped_and_a_name_has_one_form(tmp_path):
    (tmp_path / "e\u0301.tif").touch()
    text = "condition,path\n#3 KO,a.tif\n5 µM é,b.tif\n5\xa0μM e\u0301,é.tif\n"
    (tmp_path / "s.csv").write_text(text, "utf-8")
    samples = find_samples(tmp_path / "s.csv")
    assert [sample.condition for sample in samples] == ["#3 KO", "5 µM é", "5 µM é"]
    assert samples[2].path.exists()


def test_one_error_cell_does_not_hide_a_sheet(tmp_path):
    table = pd.DataFrame({"path": ["a.tif", "b.tif"], "condition": "WT", "ratio": [1, "#DIV/0!"]})
    table.to_excel(path := tmp_path / "s.xlsx", index=False)
    assert [sample.name for sample in find_samples(path)] == ["a.tif", "b.tif"]
    table.assign(condition=["WT", "#REF!"]).to_excel(path, index=False)
    with pytest.raises(InputError, match="row 3 has a spreadsheet error in place of its condition"):
        find_samples(path)


def test_every_position_is_taken_and_a_well_is_one_replicate(tmp_path):
    (plate := tmp_path / "plate").mkdir()
    for well, site, t in product(("A01", "B01"), (1, 2), range(2)):
        tifffile.imwrite(plate / f"{well}_s{site}_t{t}.tif", np.ones((8, 9), np.uint8))
    with tifffile.TiffWriter(tmp_path / "dish.ome.tif") as file:
        for _ in range(2):
            file.write(np.ones((5, 8, 9), np.uint8), metadata={"axes": "TYX"})
    assert [(sample.scene, sample.replicate) for sample in find_samples(tmp_path)] == [
        *enumerate(["dish.ome.tif"] * 2),
        *enumerate(["plate A01"] * 2 + ["plate B01"] * 2),
    ]
    (tmp_path / "s.csv").write_text("path,replicate\ndish.ome.tif,day 1\n")
    assert [sample.replicate for sample in find_samples(tmp_path / "s.csv")] == ["day 1"] * 2
    assert find_samples(plate, scene=3) == [Sample(plate, scene=3)]


def test_a_movie_in_several_files_counts_once_and_by_all_of_them(tmp_path):
    parts = "".join(
        f'<TiffData FirstT="{t}" PlaneCount="1"><UUID FileName="{t}.tif">{t}</UUID></TiffData>'
        for t in range(2)
    )

    def save(t, value):
        xml = (
            f'<?xml version="1.0"?><OME UUID="{t}"><Image><Pixels DimensionOrder="XYCZT" SizeX="9" '
            f'Type="uint8" SizeY="8" SizeC="1" SizeZ="1" SizeT="2">{parts}</Pixels></Image></OME>'
        )
        pixels = np.full((8, 9), value, np.uint8)
        tifffile.imwrite(tmp_path / f"{t}.tif", pixels, description=xml, metadata=None)
        return provenance_of(tmp_path / "0.tif").fingerprint

    save(0, 0)
    assert save(1, 1) == save(1, 1) != save(1, 2)
    assert find_samples(tmp_path) == [Sample(tmp_path)]
    tifffile.imwrite(tmp_path / "other.tif", np.ones((5, 8, 9), np.uint8))
    assert [sample.name for sample in find_samples(tmp_path)] == ["0.tif", "other.tif"]
