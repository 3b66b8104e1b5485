import numpy as np
import pandas as pd
import pytest

from napari_infoflow import InputError
from napari_infoflow.core.data import Calibration, rescale_tracks
from napari_infoflow.flow import suggest_window
from napari_infoflow.io import align_tracks, tidy_tracks

PIXELS, FINE = Calibration(), Calibration(0.5, "µm")


def tracks(**attrs):
    table = pd.DataFrame({"track_id": 0, "t": [0, 1], "z": 2.0, "y": 4.0, "x": [6.0, 8.0]})
    table.attrs = attrs | {"box": 20}
    return table


@pytest.mark.parametrize(
    ("attrs", "target", "factor"),
    [
        ({"unit": "px"}, FINE, 0.5),
        ({"unit": "µm"}, FINE, 1),
        ({"unit": "µm", "pixel_size": 0.25}, FINE, 1),
        ({"unit": "µm", "pixel_size": 0.25}, PIXELS, 4),
        ({"unit": "µm", "pixel_size": 1.0}, PIXELS, 1),
        ({"unit": "px", "in_image_units": True}, FINE, 1),
    ],
)
def test_positions_and_the_box_are_rescaled_once(attrs, target, factor):
    given = tracks(**attrs)
    for scaled in (once := rescale_tracks(given, target), rescale_tracks(once, target)):
        np.testing.assert_allclose(scaled[[*"zyx"]], given[[*"zyx"]] * factor)
        assert (scaled.attrs["box"], Calibration.of(scaled)) == (20 * factor, target)
    assert given.attrs == attrs | {"box": 20}


@pytest.mark.parametrize(
    ("attrs", "target"),
    [({"unit": "µm"}, PIXELS), ({"unit": "µm", "pixel_size": 0.5}, Calibration(unit="a.u."))],
)
def test_units_that_no_pixel_size_links_are_refused(attrs, target):
    with pytest.raises(InputError, match="pixel size"):
        rescale_tracks(tracks(**attrs), target)


def test_suggest_window_accepts_the_tracks_that_align_tracks_accepts():
    spots = [(n, t, 10 + 20 * (n // 4), 10 + 20 * (n % 4) + t) for n in range(16) for t in (0, 1)]
    given = tidy_tracks(pd.DataFrame(spots, columns=["track_id", "t", "y", "x"]), pixel_size=1.0)
    movie = np.zeros((2, 80, 80))
    assert suggest_window(movie, given) == suggest_window(movie, align_tracks(given, movie)) == 20
