import numpy as np
import pandas as pd
import pytest

from napari_infoflow.core.grid import grid_spacing
from napari_infoflow.core.rows import as_rows, frame_steps


def test_a_single_track_gives_its_steps_and_none_across_a_gap():
    track = pd.DataFrame({"track_id": 7, "t": [3, 0, 1, 4], "y": [9, 1, 2, 0.5], "x": [0, 0, 2, 0]})
    steps = frame_steps(as_rows(track, box=10))
    np.testing.assert_array_equal(steps, [[1, 2], [np.nan] * 2, [1.5, 0], [np.nan] * 2])


@pytest.mark.parametrize(
    ("y", "x", "expected"),
    [
        ([0, 4, 8], [1, 3], [4, 2]),
        ([8, 4, 0], [1, 3], [4, 2]),
        ([5], [1, 3, 5], [2, 2]),
        ([5], [1], [16, 16]),
    ],
)
def test_the_spacing_of_a_grid(y, x, expected):
    assert grid_spacing(y, x, lone=16).tolist() == expected
