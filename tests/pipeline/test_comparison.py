import numpy as np
import pandas as pd
import pytest
from scipy import stats

from napari_infoflow.pipeline import compare

A, B = [40.0, 43, 38, 45, 41], [44.0, 49, 41, 52, 44]


def table(replicates=None, margin=0.0, **radii):
    rows = [
        {"condition": name, "radius": radius, "replicate": replicates and replicates[index]}
        for name, values in radii.items()
        for index, radius in enumerate(values)
    ]
    movies = pd.DataFrame(rows).astype({"radius": float})
    return movies.assign(
        low=movies["radius"] - margin,
        high=movies["radius"] + margin,
        verdict=np.where(movies["radius"].isna(), "none", "edge"),
        **dict.fromkeys(["speed", "density", "noise", "lag", "stride", "frame_interval"], 1),
        **{"unit": "px", "time_unit": "frame", "dimensions": 2, "signal": "heading"},
        **{"input": "flow", "window": 16},
    )


def assert_matches(comparison, expected):
    row = comparison.table.iloc[0]
    assert row["p_value"] == pytest.approx(expected.pvalue)
    interval = (row["difference_low"], row["difference_high"])
    assert interval == pytest.approx(tuple(expected.confidence_interval()))


def test_movies_are_compared_by_welchs_test():
    assert_matches(compare(table(a=A, b=B[:4])), stats.ttest_ind(B[:4], A, equal_var=False))


def test_replicates_are_averaged_and_paired():
    comparison = compare(
        table("11234", a=A, b=B).sample(frac=1, random_state=0).sort_values("condition")
    )
    assert_matches(comparison, stats.ttest_rel([46.5, *B[2:]], [41.5, *A[2:]]))
    assert "larger in “b” than in “a”" in str(comparison)
    assert "paired t test, 4 replicates" in str(comparison)


def test_many_movies_of_one_replicate_are_one_observation():
    assert "cannot be compared" in str(compare(table("11111", a=A, b=B)))


def test_several_conditions_are_adjusted_for():
    far = [radius + 9 for radius in B]
    raw = [stats.ttest_ind(other, A, equal_var=False).pvalue for other in (B, far)]
    adjusted = compare(table(a=A, b=B, c=far)).table["p_value"][:2]
    assert adjusted.tolist() == pytest.approx([raw[0], 2 * raw[1]])


def test_radii_on_neighbouring_rings_are_no_finding():
    assert not compare(table(margin=3, a=[40] * 3, b=[40.5] * 3)).differs
    assert compare(table(margin=3, a=[40] * 3, b=[60] * 3)).differs


def test_equal_conditions_differ_at_the_nominal_rate():
    draws = np.random.default_rng(0).normal(50, 4, (60, 2, 5))
    assert sum(compare(table(a=a, b=b)).differs for a, b in draws) <= 7


def test_movies_without_a_radius_are_counted():
    movies = table(a=A, b=[*B[:2], None, None, None])
    movies.loc[9, "verdict"] = None
    comparison = compare(movies)
    assert comparison.verdicts.loc["b"].tolist() == [2, 0, 0, 2, 0, 1]
    assert "2 edge, 2 none, 1 failed" in str(comparison)
    assert "leaves out 3 inputs" in str(comparison)


@pytest.mark.parametrize(
    ("column", "other", "words"),
    [
        ("unit", "µm", "cannot be compared: the movies differ in their unit"),
        ("frame_interval", 2, "not the same time"),
        ("window", 32, "Set one window"),
    ],
)
def test_unlike_movies_are_pointed_out(column, other, words):
    movies = table(a=A, b=B)
    movies.loc[5:, column] = other
    assert words in str(compare(movies))


def test_a_difference_in_speed_is_stated_beside_the_radius():
    movies = table(a=A, b=B).assign(speed=[*A, *np.multiply(B, 2)])
    assert "differ in speed (92 against 41.4 px/frame), which" in str(compare(movies))


def test_slow_speeds_are_compared_in_hours_and_stored_in_seconds():
    movies = table(a=A, b=B).assign(unit="µm", time_unit="s", frame_interval=600)
    speeds = np.array([*A, *np.multiply(B, 2)]) / 36_000
    movies = movies.assign(speed=speeds, cell_speed=speeds)
    comparison = compare(movies)
    assert "cell speed is 5.06 µm/h larger in “b” than in “a” (9.2 against 4.14 µm/h" in str(
        comparison
    )
    assert comparison.table.set_index("measure").loc["speed", "mean"] == pytest.approx(9.2 / 3600)
    assert comparison.plots()["speed"].readable().y_label == "Speed (µm/h)"


def with_laws(movies):
    """As if each radius were the reach of following, and nobody pushed or pulled."""
    absent = {f"{law}_{name}": np.nan for law in ("push", "pull") for name in ("reach", "strength")}
    return movies.assign(
        **absent,
        **dict.fromkeys(["push_verdict", "pull_verdict"], "none"),
        **{f"follow_{name}": movies[name] for name in ("verdict", "low", "high")},
        law="follow",
        follow_reach=movies["radius"],
        follow_strength=1.0,
    )


def test_one_correction_covers_all_measures_and_the_radius_counts_once():
    shifts = {"radius": 20, "front_speed": 12, "correlation_length": 8, "speed": 5, "leaders": 0}
    values = {name: [*A, *np.add(B, shift)] for name, shift in shifts.items()}
    comparison = compare(with_laws(table(a=A, b=B).assign(**values, scored=200)))
    raw = [stats.ttest_ind(v[5:], v[:5], equal_var=False).pvalue for v in values.values()]
    adjusted = comparison.table.set_index("measure")["p_value"].dropna()
    names = ["follow_reach", "front_speed", "correlation_length", "speed", "leader_share"]
    assert set(adjusted.index) == {"radius", *names}
    np.testing.assert_allclose(adjusted[names], np.multiply(raw, [5, 4, 3, 2, 1]))
    assert adjusted["radius"] == adjusted["follow_reach"]
    assert "share of leaders" in str(comparison) and "leader_share" in comparison.plots()


def test_figures_read_in_their_units_and_missing_or_constant_ones_are_said():
    movies = table(a=A, b=B).assign(unit="µm", time_unit="s", wave_rate=0.0)
    movies["front_speed"] = np.r_[A, 2 * np.array(B[:4]), np.nan] / 3600
    said = str(compare(movies))
    assert "The front speed is 0.86 µm/min larger" in said
    assert "front speed leaves out 1 input" in said and "with no spread between movies" in said
