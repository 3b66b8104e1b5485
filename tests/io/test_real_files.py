import pickle

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from napari_infoflow import InputError, io
from napari_infoflow.io.stacks import images


@pytest.fixture
def read(real_data):
    return lambda pattern: io.read_data(next(real_data.glob(f"*/{pattern}")))


@pytest.mark.parametrize(
    ("pattern", "shape", "pixel_size", "interval"),
    [
        ("fly_epithelium", (21, 327, 511), 0.2336, 180.05),
        ("sparse_cells", (120, 615, 615), 1, 1),
        ("bacteria_droplet", (10, 390, 334), 1, 1),
        ("imagej_and_czi/*.tif", (30, 137, 147), 0.3514, 59.86),
        ("nd2/*.nd2", (3, 31, 38), 0.1678, 10.65),
    ],
)
def test_movies(read, monkeypatch, pattern, shape, pixel_size, interval):
    stack = read(pattern)
    assert stack.shape == shape
    assert (stack.pixel_size, stack.frame_interval) == pytest.approx((pixel_size, interval), 1e-3)
    monkeypatch.setattr(images, "EAGER_BYTES", 0)
    lazy = pickle.loads(pickle.dumps(read(pattern)))
    assert lazy.chunks
    np.testing.assert_array_equal(lazy[-1], stack[-1])


@pytest.mark.parametrize(
    ("pattern", "count", "points", "unit"),
    [
        ("cell_sheet", 571, 26087, "px"),
        ("cell_sheet/centroids.csv", 571, 26087, "px"),
        ("btrack/*.csv", 409, 52678, "px"),
        ("erk_wave/*.csv", 133, 24667, "px"),
        ("trackmate_simple_xml/*.xml", 458, 4435, "px"),
        ("trackmate_model/Ecoli*.xml", 3 + 2 * 71, 526, "µm"),
        ("trackmate_model/Celegans*.xml", 4 + 2 * 4, 87, "µm"),
        ("imaris/*.csv", 321, 29535, "µm"),
        ("*/mosaic_tracks.csv", 6, 181, "px"),
    ],
)
def test_tracks(read, pattern, count, points, unit):
    tracks = read(pattern)
    assert (tracks.track_id.nunique(), len(tracks), tracks.attrs["unit"]) == (count, points, unit)
    assert tracks.t.min() == 0
    assert ("z" in tracks) == any(name in pattern for name in ("imaris", "Celegans"))


def test_the_same_tracks_in_two_formats(read):
    columns = ["track_id", "t", "y", "x"]
    xml, geff = read("*/Ecoli*.xml"), read("*/Ecoli*.geff")
    assert_frame_equal(xml[columns], geff[columns])
    assert xml.attrs["frame_interval"] == geff.attrs["frame_interval"] == 300
    assert_frame_equal(read("cell_sheet")[columns], read("cell_sheet/*.csv"), atol=0.01)


def test_manual_tracking_keeps_its_repeated_slices_apart(read):
    tracks = read("manual_tracking/*.csv")
    assert (tracks.track_name.nunique(), len(tracks), tracks.t.min()) == (38, 12577, 0)
    assert not tracks.duplicated(["track_id", "t"]).any()
    assert "21 rows repeat a frame of their track (tracks 25, 38)." in tracks.attrs["notes"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("*/*.czi", "no time axis: it holds 2 scenes"), ("*/overlap15*", "no absolute positions")],
)
def test_files_that_need_a_message(read, pattern, message):
    with pytest.raises(InputError, match=message):
        read(pattern)
