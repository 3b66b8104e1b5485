from scipy.spatial import KDTree

import napari_infoflow as nif
from napari_infoflow.io.files import sample_path


def test_noise_in_empty_space_makes_no_tracks():
    found = nif.track(nif.read_stack(sample_path("leader_zones.tif"))[:160])
    true = nif.read_tracks(sample_path("leader_zones_tracks.csv"))
    places = [table[["t", "y", "x"]] * [1000, 1, 1] for table in (true, found)]
    assert (KDTree(places[0]).query(places[1])[0] > 10).sum() < 5
