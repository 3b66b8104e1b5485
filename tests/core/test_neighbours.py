import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_infoflow.core.errors import InputError
from napari_infoflow.core.neighbours import as_box, as_points, build_cells, gather


@given(
    n=st.sampled_from([0, 1, 2, 40, 400]),
    ndim=st.sampled_from([2, 3]),
    reach=st.floats(0.2, 20),
    side=st.sampled_from([None, 10.0]),
    outlier=st.booleans(),
    seed=st.integers(0, 99),
)
def test_gather_equals_all_pairs(n, ndim, reach, side, outlier, seed):
    rng = np.random.default_rng(seed)
    points = as_points(rng.uniform(-2, 12, (n, ndim)))
    points[:1, 2] += 1e7 * outlier
    cells = build_cells(points, reach, as_box(side, ndim))
    found, squared = np.empty(n + 1, np.int32), np.empty(n + 1)
    for point in as_points(rng.uniform(-3, 13, (20, ndim))):
        offsets = points - point
        if side:
            offsets -= side * np.rint(offsets / side)
        expected = (offsets**2).sum(1)
        count = gather(cells, point, reach, found, squared)
        assert sorted(found[:count]) == list(np.flatnonzero(expected <= reach**2))
        np.testing.assert_allclose(squared[:count], expected[found[:count]], atol=1e-6)


@pytest.mark.parametrize("box", [0, -1, (1, 2, 3)])
def test_a_bad_box_is_refused(box):
    with pytest.raises(InputError, match="box"):
        as_box(box)
