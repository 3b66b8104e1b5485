"""What is dropped on napari."""

from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pytest
import tifffile
from npe2 import PluginManager, PluginManifest

import napari_infoflow as nif
from napari_infoflow.io import fields, kinds
from napari_infoflow.io.files import PACKED
from napari_infoflow.io.stacks import folders, formats
from napari_infoflow.viewer.layers.movies import stack_from_layer
from napari_infoflow.viewer.widgets.readers import data_reader


def drop(path):
    ((data, _, kind),) = data_reader(str(path))(str(path))
    return kind, np.array(data).tolist()


def test_one_reader_opens_tracks_and_napari_s_own_tables(viewer, tmp_path):
    PluginManager.instance().discover()
    corners = [[0, 0], [0, 4], [3, 4]]
    viewer.add_points(corners).save(str(tmp_path / "points.csv"), plugin="napari")
    viewer.add_shapes([corners], shape_type="polygon").save(str(tmp_path / "s.csv"), "napari")
    assert drop(tmp_path / "points.csv") == ("points", corners)
    assert drop(tmp_path / "s.csv") == ("shapes", [corners])
    for header in ("track,frame,y,x", "track_id,axis-0,axis-1,axis-2"):
        (tmp_path / "t.csv").write_text(f"{header}\n1,0,2,3\n1,1,2,4\n")
        assert drop(tmp_path / "t.csv") == ("tracks", [[1, 0, 2, 3], [1, 1, 2, 4]])


def test_all_that_is_read_can_be_dropped():
    reader = PluginManifest.from_file(
        Path(nif.__file__).parent / "napari.yaml"
    ).contributions.readers[0]
    suffixes = formats.SUFFIXES - folders.FRAME_SUFFIXES | kinds.TRACK_SUFFIXES | fields.SUFFIXES
    for suffix in suffixes | {f".csv{end}" for end in PACKED}:
        assert any(fnmatch(f"a{suffix}", pattern) for pattern in reader.filename_patterns), suffix
    assert reader.accepts_directories


@pytest.mark.parametrize("name", ["P{}_T{}.tif", "{}_{}.tif"])
def test_positions_that_napari_has_joined_are_not_analysed(viewer, tmp_path, name):
    PluginManager.instance().discover()
    for place in np.ndindex(2, 3):
        tifffile.imwrite(tmp_path / name.format(*place), np.ones((8, 9), np.uint8))
    with pytest.raises(nif.InputError, match="joined several positions"):
        stack_from_layer(viewer.open(tmp_path, plugin="napari")[0])
