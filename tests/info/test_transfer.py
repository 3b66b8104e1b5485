from collections import Counter
from math import log2

import numpy as np
import pyinform
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_infoflow import InputError, te_matrix, transfer_entropy

pytestmark = pytest.mark.filterwarnings("ignore:Only .* samples")


def coupled(length, n, symbols, seed=0):
    rng = np.random.default_rng(seed)
    series = rng.integers(symbols, size=(length, n))
    return np.where(rng.random((length, n)) < 0.5, np.roll(series, (1, 1), (0, 1)), series)


def by_the_formula(source, target, lag, history):
    samples = [
        (source[t], target[t + lag], *target[t - history + 1 : t + 1])
        for t in range(history - 1, len(source) - lag)
    ]
    samples = [sample for sample in samples if np.isfinite(sample).all()]

    def entropy(part):
        counts = Counter(map(part, samples)).values()
        return -sum(n * log2(n / len(samples)) for n in counts) / len(samples)

    alone = entropy(lambda s: s[1:]) - entropy(lambda s: s[2:])
    return alone - entropy(lambda s: s) + entropy(lambda s: (s[0], s[2:]))


@pytest.mark.parametrize(("length", "symbols", "history"), [(200, 6, 1), (5000, 2, 1), (900, 3, 3)])
def test_values_agree_with_pyinform(length, symbols, history):
    series = coupled(length, 5, symbols)
    expected = np.array(
        [[pyinform.transfer_entropy(a, b, history) for b in series.T] for a in series.T]
    )
    assert te_matrix(series, history=history) == pytest.approx(expected, abs=1e-9)
    single = transfer_entropy(series[:, 0], series[:, 1], history=history)
    assert single == pytest.approx(expected[0, 1], abs=1e-9)


def test_trials_are_pooled_as_in_pyinform():
    source, target = np.split(coupled(50, 8, 3), 2, axis=1)
    expected = pyinform.transfer_entropy(source.T, target.T, 1)
    assert transfer_entropy(source, target) == pytest.approx(expected, abs=1e-9)


@given(st.integers(0, 1000), st.integers(2, 9), st.integers(1, 4), st.integers(1, 3))
def test_gaps_lags_and_histories_follow_the_formula(seed, symbols, lag, history):
    series = coupled(150, 2, symbols, seed).astype(float)
    series[np.random.default_rng(seed).random(series.shape) < 0.1] = np.nan
    expected = pytest.approx(by_the_formula(*series.T, lag, history), abs=1e-9)
    assert transfer_entropy(*series.T, lag, history) == expected
    assert te_matrix(series, lag, history)[0, 1] == expected


def test_a_lagged_copy_flows_forward_only():
    coin = np.random.default_rng(0).integers(2, size=10_000)
    matrix = te_matrix(np.column_stack([coin, np.roll(coin, 1)]))
    np.testing.assert_allclose(matrix, [[0, 1], [0, 0]], atol=0.002)


def test_a_large_matrix_is_the_same_in_any_number_of_threads():
    series = coupled(300, 600, 6)
    matrix = te_matrix(series, workers=1)
    assert (matrix == te_matrix(series, workers=3)).all()
    for i, j in [(0, 599), (598, 599), (64, 512), (511, 63)]:
        assert matrix[i, j] == pytest.approx(transfer_entropy(series[:, i], series[:, j]))


@pytest.mark.parametrize("names", [[-5, 0, 7], [-(2**63), 0, 2**63 - 1], [0.5, 0.25, -1.0]])
def test_symbols_may_have_any_names(names):
    series = coupled(500, 2, 3)
    assert transfer_entropy(*np.take(names, series).T) == pytest.approx(transfer_entropy(*series.T))


def test_masked_values_are_missing():
    series = np.ma.masked_equal(coupled(500, 2, 4), 3)
    expected = by_the_formula(*series.astype(float).filled(np.nan).T, 1, 1)
    assert transfer_entropy(series[:, 0], series[:, 1]) == pytest.approx(expected)


def test_real_numbers_get_equally_full_bins():
    values = np.random.default_rng(0).lognormal(size=20_000)
    assert transfer_entropy(values, -np.roll(values, 1), bins=4) == pytest.approx(2, abs=0.01)


def test_both_ends_of_the_circle_are_one_angle():
    coin = np.random.default_rng(0).integers(2, size=1000)
    assert transfer_entropy(np.where(coin, np.pi, -np.pi), np.roll(coin, 1), circular=True) == 0


def test_constant_and_absent_series():
    series = np.column_stack([coupled(100, 1, 2), np.ones(100), np.full(100, np.nan)])
    matrix = te_matrix(series)
    assert matrix[:2, :2] == pytest.approx(0, abs=1e-12)
    assert np.isnan([matrix[0, 2], matrix[2, 0]]).all()
    assert transfer_entropy(series[:, 0], series[:, 1]) == 0


def test_too_few_samples_for_the_states_warn():
    with pytest.warns(UserWarning, match="99 samples for 216 states"):
        transfer_entropy(*coupled(100, 2, 6).T)


@pytest.mark.parametrize(
    ("source", "target", "options", "cause"),
    [
        ([0, 1, 0], [0, 1], {}, "differ in shape"),
        ([], [], {}, "shape"),
        (["a", "b"], [0, 1], {}, "integers or real"),
        ([0, 1], [0, 1], {"lag": 0}, "lag"),
        ([0, 1], [0, 1], {"lag": 2}, "Too few samples"),
        ([np.nan, np.nan], [0, 1], {}, "Missing values"),
        ([0, 1] * 50, [0, 1] * 50, {"history": 40}, "shorter history"),
    ],
)
def test_bad_input_is_named(source, target, options, cause):
    with pytest.raises(InputError, match=cause):
        transfer_entropy(source, target, **options)
