import dask.array as da
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage.measure import regionprops_table

from napari_infoflow import InputError, io

# Spot 2 divides into 3 and 4, 5 is unlinked, and 6 and 7 are a track that a filter hides.
SPOTS = {1: 0, 2: 1, 3: 2, 4: 2, 5: 0, 6: 0, 7: 1}
MODEL = (
    '<TrackMate><Model spatialunits="nm" timeunits="min"><AllSpots>'
    + "".join(
        f'<SpotsInFrame><Spot ID="{spot}" name="a" FRAME="{t}" POSITION_X="{1000 * spot}" '
        f'POSITION_Y="500" POSITION_Z="0" QUALITY="{spot}"/></SpotsInFrame>'
        for spot, t in SPOTS.items()
    )
    + '</AllSpots><AllTracks><Track TRACK_ID="0">'
    + "".join(f'<Edge SPOT_SOURCE_ID="{a}" SPOT_TARGET_ID="{b}"/>' for a, b in ("21", "23", "24"))
    + '</Track><Track TRACK_ID="1"><Edge SPOT_SOURCE_ID="6" SPOT_TARGET_ID="7"/></Track>'
    '</AllTracks><FilteredTracks><TrackID TRACK_ID="0"/></FilteredTracks></Model>'
    '<Settings><ImageData pixelwidth="250" timeinterval="2"/></Settings></TrackMate>'
)


@pytest.fixture
def read_xml(tmp_path):
    def read(text):
        (tmp_path / "a.xml").write_text(text)
        return io.read_data(tmp_path / "a.xml")

    return read


def paths(tracks):
    return tracks.groupby("track_id").x.apply(list).tolist()


def test_a_trackmate_model_is_cut_at_divisions(read_xml):
    tracks = read_xml(MODEL)
    assert paths(tracks) == [[1, 2], [3], [4]]
    assert tracks.QUALITY.tolist() == [1, 2, 3, 4]
    assert (tracks.attrs["pixel_size"], tracks.attrs["frame_interval"]) == (0.25, 120)
    assert len(tracks.attrs["notes"]) == 3


def test_trackmate_s_simple_export(read_xml):
    spots = "".join(f'<detection t="{t}" x="{t + 1}" y="2" z="0"/>' for t in (0, 1, 3))
    tracks = read_xml(
        '<Tracks spaceUnits="micron" frameInterval="5" timeUnits="sec">'
        f"<particle>{spots}</particle><particle>{spots}</particle></Tracks>"
    )
    assert paths(tracks) == [[1, 2, 4]] * 2
    assert tracks.t.tolist() == [0, 1, 3] * 2
    assert (tracks.attrs["unit"], tracks.attrs["frame_interval"]) == ("µm", 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODEL[:-200], "cut short"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Tracks>&b;</Tracks>', "never expanded"),
        ("<root/>", "Export tracks to XML"),
        ("<TrackMate/>", "no tracks"),
        (MODEL.replace('Spot ID="3"', 'Spot ID="9"'), "does not list"),
    ],
)
def test_bad_xml(read_xml, text, message):
    with pytest.raises(InputError, match=message):
        read_xml(text)


def test_geff(tmp_path):
    import geff

    graph = nx.DiGraph([(1, 2), (2, 3), (2, 4)])
    for spot, t in SPOTS.items():
        graph.add_node(spot, t=t, y=0.5, x=float(spot), track_id=0, **dict.fromkeys("fedcba", 1))
    geff.write(
        graph,
        tmp_path / "a.zarr" / "tracks.geff",
        axis_names=["t", "x", "y"],
        axis_types=["time", "space", "space"],
        axis_units=["frame", "micrometer", "micrometer"],
    )
    tracks = io.read_data(tmp_path / "a.zarr" / "tracks.geff")
    assert paths(tracks) == [[1, 2], [3], [4]]
    assert tracks.attrs["unit"] == "µm"
    assert list(tracks)[-6:] == [*"abcdef"]


@pytest.mark.parametrize("shape", [(4, 9, 11), (4, 2, 9, 11)])
def test_label_centres_match_regionprops(shape):
    labels = np.random.default_rng(0).choice([0, 3, 4, 70000], shape)
    tracks = io.tracks_from_labels(da.from_array(labels), pixel_size=2)
    for t, frame in enumerate(labels):
        truth = pd.DataFrame(regionprops_table(frame, properties=["label", "centroid", "area"]))
        truth.iloc[:, 1:-1] *= 2
        np.testing.assert_allclose(tracks[tracks.t == t].drop(columns="t"), truth)


def test_labels_that_are_not_tracks():
    rng = np.random.default_rng(0)
    afresh = np.stack([rng.permutation(100).reshape(10, 10) for _ in range(3)])
    for labels, message in (
        (0 * afresh, "empty"),
        (afresh / 7, "whole numbers"),
        (afresh[0], "need the axes"),
    ):
        with pytest.raises(InputError, match=message):
            io.tracks_from_labels(labels)


def test_a_cell_tracking_challenge_folder(tmp_path):
    for t in range(3):
        frame = np.zeros((8, 9), np.uint16)
        frame[2:4, t : t + 3] = 5
        tifffile.imwrite(tmp_path / f"mask{t:03}.tif", frame)
    (tmp_path / "res_track.txt").write_text("5 0 2 0\n")
    assert paths(io.read_data(tmp_path)) == [[1, 2, 3]]
    (tmp_path / "mask001.tif").unlink()
    with pytest.raises(InputError, match="more frames than it has images"):
        io.read_tracks(tmp_path)
