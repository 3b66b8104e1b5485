from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from napari_infoflow import InputError, decompose_te
from napari_infoflow.info.search import iaaft


def toy(n, seed=0):
    noise = np.random.default_rng(seed).normal(size=(4, n))
    x3 = 0.5 * np.roll(noise[0] + noise[1], 1) + 0.1 * noise[2]
    x4 = 0.9 * np.roll(x3, 1) + 0.1 * noise[3]
    return pd.DataFrame({"X1": noise[0], "X2": noise[1], "X3": x3, "X4": x4})


def sets(result):
    return set(result.redundant_set), set(result.synergistic_set)


def values(result):
    return result.pairwise, result.minimum, result.maximum


TRUTH = {
    "X1": ((0.4698, 0, 1.8037), ({"X3"}, {"X2"})),
    "X3": ((2.7015, 0.4280, 2.7015), ({"X1", "X2"}, set())),
}


@pytest.mark.parametrize("source", TRUTH)
def test_the_toy_model_has_its_exact_values(source):
    result = decompose_te(toy(100_000), source, "X4")
    assert values(result) == pytest.approx(TRUTH[source][0], abs=0.02)
    assert (sets(result), result.order) == (TRUTH[source][1], 2)
    assert result.unique + result.redundant + result.synergistic == pytest.approx(result.maximum)
    _, least, most = TRUTH[source][0]
    assert result.many_body_share == pytest.approx(1 - least / most, abs=0.01)


@pytest.mark.parametrize("source", TRUTH)
def test_both_searches_find_the_sets_in_short_series(source):
    found = [
        [sets(decompose_te(toy(1000, seed), source, "X4", search=search)) for seed in range(20)]
        for search in ("greedy", "exhaustive")
    ]
    assert found[0] == found[1]
    assert found[0].count(TRUTH[source][1]) >= 18


def test_values_equal_least_squares():
    frame = toy(300)

    def residual(*names):
        past = [frame[name].shift(back) for name in names for back in (2, 3)]
        design = np.column_stack([np.ones(300), *past])[3:]
        return np.linalg.lstsq(design, frame.X4[3:])[1][0]

    result = decompose_te(frame, "X1", "X4", 2, lag=2)
    assert result.pairwise == pytest.approx(np.log2(residual("X4") / residual("X4", "X1")) / 2)
    assert result.full == pytest.approx(np.log2(residual("X2", "X3", "X4") / residual(*frame)) / 2)


def test_the_path_keeps_each_step_and_the_one_that_ended_it():
    first, second = decompose_te(toy(1000), "X1", "X4").redundant_path
    assert [(step.added, step.accepted) for step in (first, second)] == [
        ("X3", True),
        ("X2", False),
    ]
    assert first.te < 0.01 < 0.35 < first.surrogates.min()


def driven(rng, n=400, others=4):
    """Column 0 drives column 1, among idle others."""
    series = lfilter([1], [1, -0.5], rng.normal(size=(n, 2 + others)), axis=0)
    series[:, 1] += np.roll(series[:, 0], 1)
    return pd.DataFrame(series)


def gauges(rng, n, others, noise):
    """A hidden driver moves column 1, and all the other columns show it through noise."""
    driver = rng.normal(size=n)
    series = driver[:, None] + noise * rng.normal(size=(n, 2 + others))
    series[:, 1] = np.roll(driver, 1) + 0.5 * rng.normal(size=n)
    return pd.DataFrame(series)


def cancelling(rng, n):
    """Column 2 shows the hidden driver too, but also moves column 1, so it lowers no TE."""
    driver, *noise = rng.normal(size=(4, n))
    other = 0.3 * driver + noise[0]
    target = np.roll(driver + other, 1) + 0.5 * noise[1]
    return pd.DataFrame({0: driver + 0.5 * noise[2], 1: target, 2: other})


def noisy_relay(rng, n):
    """Column 0 reaches column 1 only through a relay, which column 2 shows badly."""
    source, *noise = rng.normal(size=(4, n))
    relay = np.roll(source, 1) + 0.5 * noise[0]
    return pd.DataFrame({0: source, 1: np.roll(relay, 1) + 0.5 * noise[1], 2: relay + 3 * noise[2]})


def wave(rng, others):
    """One pulse passes over uncoupled cells, and reaches column 0 before column 1."""
    late = np.arange(200)[:, None] - rng.uniform(20, 180) - np.r_[0, 3, rng.uniform(-6, 9, others)]
    return pd.DataFrame(np.exp(-(late**2) / 32) + 0.05 * rng.normal(size=late.shape))


def runs(scene, *how):
    return [decompose_te(scene(np.random.default_rng(seed), *how), 0, 1) for seed in range(20)]


@pytest.mark.parametrize(
    "scene",
    [
        (gauges, 60, 1, 2),
        (gauges, 200, 1, 3),
        (gauges, 60, 10, 2),
        (cancelling, 1000),
        (noisy_relay, 60),
        (noisy_relay, 1000),
        (wave, 10),
    ],
)
def test_a_source_that_does_not_touch_the_target_is_not_called_direct(scene):
    results = runs(*scene)
    assert sum(result.significant for result in results) >= 10
    for result in results:
        assert not result.direct
        assert "Direct" not in str(result) and ", 100% unique" not in str(result)


def test_two_faint_gauges_pass_for_drivers_only_where_they_happen_not_to_correlate():
    for seed, result in enumerate(runs(gauges, 2000, 1, 3)):
        frame = gauges(np.random.default_rng(seed), 2000, 1, 3)
        assert not result.direct or frame[0].corr(frame[2]) < 2 / np.sqrt(2000)  # 0.1 on average


def test_a_true_driver_is_called_direct_given_enough_steps():
    direct = [result for result in runs(driven) if result.direct]
    assert len(direct) >= 17
    assert all("unique" in str(result) and ". Direct: " in str(result) for result in direct)
    assert not any(result.direct for result in runs(driven, 50))


def test_a_second_independent_driver_leaves_the_source_direct():
    frame = driven(np.random.default_rng(0), 2000)
    frame[1] += np.roll(frame[2], 1)
    result = decompose_te(frame, 0, 1)
    assert (result.direct, result.synergistic_set) == (True, (2,))


def test_series_that_could_not_be_tried_are_not_ruled_out():
    frame = driven(np.random.default_rng(0))
    assert decompose_te(frame.assign(flat=1.0), 0, 1).direct
    assert not decompose_te(frame.assign(brief=frame[2][:30]), 0, 1).direct
    assert not decompose_te(driven(np.random.default_rng(0), others=150), 0, 1).direct
    assert "at most 100% unique. The search cannot" in str(decompose_te(frame[[0, 1]], 0, 1))


@pytest.mark.parametrize("search", ["greedy", "exhaustive"])
def test_the_range_goes_down_to_what_refused_partners_leave(search):
    frame = gauges(np.random.default_rng(0), 60, 3, 2)

    def residual(*columns):
        design = np.column_stack([np.ones(59), frame[[1, *columns]][:-1]])
        return np.linalg.lstsq(design, frame[1][1:])[1][0]

    groups = [group for size in range(4) for group in combinations((2, 3, 4), size)]
    bits = [np.log2(residual(*group) / residual(0, *group)) / 2 for group in groups]
    result = decompose_te(frame, 0, 1, 1, search=search)
    assert sets(result) == (set(), set())
    assert (result.least, result.unique) == pytest.approx((min(bits), bits[0]))
    assert f"{min(bits) / bits[0]:.0%} to 100% unique" in str(result)


def test_an_idle_series_becomes_a_partner_in_about_5_percent_of_runs():
    frames = (driven(np.random.default_rng(seed), 100, 1) for seed in range(300))
    assert 7 <= sum(bool(decompose_te(frame, 0, 1, 1).redundant_set) for frame in frames) <= 24


def test_only_the_discrete_estimator_finds_xor():
    a, b, idle = np.random.default_rng(0).integers(2, size=(3, 2000))
    frame = pd.DataFrame({"a": a, "b": b, "idle": idle, "y": np.roll(a ^ b, 1)})
    linear, discrete = (
        decompose_te(frame, "a", "y", estimator=e) for e in ("gaussian", "discrete")
    )
    assert (linear.maximum < 0.005, linear.significant) == (True, False)
    assert (discrete.synergistic, discrete.synergistic_set) == (pytest.approx(1, abs=0.02), ("b",))


def test_only_the_exhaustive_search_finds_partners_that_work_as_a_pair():
    a, b, c = np.random.default_rng(0).integers(2, size=(3, 2000))
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "y": np.roll(a ^ b ^ c, 1)})
    assert sets(decompose_te(frame, "a", "y", estimator="discrete"))[1] == {"b", "c"}
    assert not decompose_te(frame, "a", "y", estimator="discrete", search="greedy").synergistic_set


@pytest.mark.parametrize("estimator", ["gaussian", "discrete"])
def test_angles_give_the_same_answer_on_any_turn_of_the_circle(estimator):
    rng = np.random.default_rng(0)
    a = rng.uniform(-np.pi, np.pi, 8000)
    b = np.roll(a, 1) + rng.normal(0, 0.5, 8000)
    frame = pd.DataFrame({"a": a, "b": b, "c": np.roll(b, 1) + rng.normal(0, 0.5, 8000)})
    wound = frame + 2 * np.pi * rng.integers(-3, 3, frame.shape)
    one, other = (
        decompose_te(f, "a", "c", angles="abc", estimator=estimator) for f in (frame, wound)
    )
    assert values(one) == pytest.approx(values(other))
    assert one.redundant_set == ("b",)
    assert one.redundant > 0.7 * one.maximum


def test_independent_slow_series_rarely_gain_a_partner_or_significance():
    rng = np.random.default_rng(0)
    frames = lfilter([1], [1, -0.9], rng.normal(size=(60, 400, 5)), axis=1)
    results = [decompose_te(pd.DataFrame(frame), 0, 1) for frame in frames]
    assert sum(r.significant or any(sets(r)) for r in results) <= 3


def test_useless_columns_are_left_out_and_change_nothing():
    frame = toy(1000)
    result = decompose_te(frame.assign(flat=0.1, name="a", empty=np.nan), "X1", "X4")
    assert values(result) == values(decompose_te(frame, "X1", "X4"))
    assert result.left_out == {
        "flat": "is constant",
        "empty": "has too many missing values",
        "name": "does not hold numbers",
    }


def test_duplicated_collinear_and_rescaled_series():
    frame = toy(1000)
    plain = decompose_te(frame, "X3", "X4")
    copies = frame.assign(again=frame.X2, echo=frame.X4, mix=frame.X1 - 2 * frame.X2)
    assert decompose_te(copies, "X3", "X4").full == pytest.approx(plain.full)
    assert decompose_te(frame.assign(twin=frame.X3), "X3", "X4").unique == 0
    assert decompose_te(frame.assign(twin=frame.X4), "twin", "X4").maximum == 0
    rescaled = frame * [1e-200, 1e200, 1, 1] + [0, 0, 1e6, 0]
    assert values(decompose_te(rescaled, "X3", "X4")) == pytest.approx(values(plain))


def test_gaps_never_join_distant_times():
    frame = toy(30_000)
    result = decompose_te(
        frame.mask(np.random.default_rng(1).random(frame.shape) < 0.1), "X1", "X4"
    )
    assert values(result) == pytest.approx(TRUTH["X1"][0], abs=0.04)
    assert sets(result) == TRUTH["X1"][1]


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (toy(10), {}, "Too few samples"),
        (toy(0), {}, "Too few samples"),
        (toy(60), {"order": 20}, "Too few samples"),
        (toy(100).assign(X1=np.nan), {}, "missing values"),
        (toy(100).assign(X4=2.0), {}, "'X4' is constant"),
        (toy(100).assign(X4=toy(100).X1.shift()), {}, "exact linear function"),
        (toy(100).drop(columns="X1"), {}, "no column 'X1'"),
        (toy(100).assign(X1="a"), {}, "numbers"),
        (toy(100).rename(columns={"X2": "X3"}), {}, "Two columns"),
        (toy(100), {"estimator": "magic"}, "estimator"),
        (toy(100).join(pd.DataFrame(np.eye(100, 20))), {"search": "exhaustive"}, "at most 14"),
    ],
)
def test_bad_input_is_named(frame, options, cause):
    with pytest.raises(InputError, match=cause):
        decompose_te(frame, "X1", "X4", **options)


def test_surrogates_keep_the_values_and_the_rhythm_but_not_the_timing():
    rng = np.random.default_rng(0)
    series = np.exp(0.2 * lfilter([1], [1, -0.8], rng.normal(size=3000)))
    for surrogate in map(pd.Series, iaaft(series, 3, rng)):
        assert sorted(surrogate) == sorted(series)
        assert surrogate.autocorr() == pytest.approx(pd.Series(series).autocorr(), abs=0.01)
        assert abs(surrogate.corr(pd.Series(series))) < 0.15
