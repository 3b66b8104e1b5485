import numpy as np
import pytest
from scipy.stats import rankdata

from napari_infoflow.info.symbols import quantile_bins


@pytest.mark.parametrize("bins", [2, 3, 6])
@pytest.mark.parametrize("n", [97, 120, 121])
def test_distinct_values_are_cut_at_their_quantiles(bins, n):
    values = np.random.default_rng(n).normal(size=n)
    edges = np.quantile(values, np.arange(1, bins) / bins)
    np.testing.assert_array_equal(quantile_bins(values, bins), np.searchsorted(edges, values))


@pytest.mark.parametrize("seed", range(20))
def test_equal_values_take_the_bin_of_their_middle_rank(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice(12, 200, p=rng.dirichlet(np.full(12, 0.5))) / 7
    bins = (rankdata(values)[:, None] - 1 > np.arange(1, 4) * 199 / 4).sum(1)
    np.testing.assert_array_equal(quantile_bins(values, 4), rankdata(bins, "dense") - 1)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tie_at_either_end_keeps_apart_from_the_rest(sign):
    saturated = sign * np.minimum(np.arange(100.0), 10)
    symbols = quantile_bins(saturated, 6)
    assert set(symbols[:10]).isdisjoint(symbols[10:])
