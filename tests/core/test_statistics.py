import numpy as np
import pytest
from scipy import stats

from napari_infoflow.core.statistics import errors_in_interval, q_values


@pytest.mark.parametrize("size", [1, 2, 50])
def test_q_values_are_those_of_scipy(size):
    p_values = (np.random.default_rng(size).random(size) ** 3).round(2)  # with ties
    np.testing.assert_allclose(q_values(p_values), stats.false_discovery_control(p_values))


def test_intervals_are_those_of_students_table():
    assert errors_in_interval(5) == pytest.approx(2.571, abs=1e-3)
    assert errors_in_interval(10, 0.01) == pytest.approx(3.169, abs=1e-3)
