"""Conditions compared, with the movie or the replicate as the unit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ..core.errors import InputError
from ..core.words import count, digits

MEASURES = ("radius", "speed", "density", "noise")
OUTCOMES = ("edge", "gradual", "none", "unresolved", "failed")
ALPHA = 0.05
NOTABLE = 0.1  # a smaller relative change in speed, density or noise goes unmentioned
NORMAL_95 = 1.96


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each condition against the first one. ``str()`` says it in sentences.

    Attributes
    ----------
    table : DataFrame
        A row for each ``measure`` and ``condition``: its ``mean``, the ``reference_mean``, their
        ``difference`` with a 95% interval, ``p_value`` (Holm-adjusted over the conditions), the
        ``test``, and the numbers of units ``n`` and ``reference_n``.
    verdicts : DataFrame
        How many inputs of each condition got each verdict, or failed.
    movies : DataFrame
        The rows that were compared.
    """

    table: pd.DataFrame
    verdicts: pd.DataFrame
    movies: pd.DataFrame
    sentences: tuple[str, ...]

    @property
    def differs(self) -> bool:
        """Whether any condition's radius differs from the reference's."""
        return bool((self.table.query("measure == 'radius'")["p_value"] < ALPHA).any())

    def __str__(self) -> str:
        return "\n".join(self.sentences)


def compare(table: pd.DataFrame) -> Comparison:
    """Compare the conditions in a batch's table with the one that is listed first.

    Movies of one replicate are averaged. The test is a paired t test where two conditions share
    their replicates, and Welch's t test otherwise.
    """
    movies = table.dropna(subset="condition")
    reference, *others = conditions = list(movies["condition"].unique()) or [None]
    if not others:
        raise InputError("A comparison needs at least two conditions.")
    verdicts = pd.crosstab(movies["condition"], movies["verdict"].astype(object).fillna("failed"))
    verdicts = verdicts.reindex(index=conditions, columns=OUTCOMES, fill_value=0)
    movies = movies.dropna(subset="verdict")
    obstacle, units = _obstacle(movies), units_of(movies)
    movies = movies[:0] if obstacle else movies
    tests = pd.DataFrame(
        {"measure": measure, "unit": units[measure], "condition": other, "reference": reference}
        | _test(movies, measure, other, reference)
        for measure in MEASURES
        for other in others
    )
    tests["p_value"] = tests.groupby("measure")["p_value"].transform(_holm)
    noun = "replicate" if movies["replicate"].notna().any() else "movie"
    sentences = [obstacle] if obstacle else _findings(tests, noun)
    sentences += [*_verdict_sentences(verdicts), *_cautions(movies)]
    return Comparison(tests, verdicts, movies, tuple(sentences))


def units_of(table: pd.DataFrame) -> dict[str, str]:
    """The unit of each column of a batch's table; "" where its rows have different ones."""
    length, time, dimensions = (
        values[0] if len(values := table[name].dropna().unique()) == 1 else ""
        for name in ("unit", "time_unit", "dimensions")
    )
    return dict.fromkeys(("radius", "low", "high", "leader_radius"), length) | {
        "speed": length and time and f"{length}/{time}",
        "density": length and dimensions and f"1/{length}{'³' if dimensions == 3 else '²'}",
        "noise": "",
    }


def _obstacle(movies: pd.DataFrame) -> str:
    for name in ("unit", "time_unit", "dimensions", "signal", "lag", "stride"):
        if len(values := movies[name].unique()) > 1:
            advice = " Set the pixel size and the frame interval." * name.endswith("unit")
            return (
                "The conditions cannot be compared: the movies differ in their "
                f"{name.replace('_', ' ')} ({', '.join(map(str, values))}).{advice}"
            )
    return ""


def _by_unit(movies: pd.DataFrame, measure: str, condition: Any) -> pd.DataFrame:
    """Each unit's mean ``value``, and the ``variance`` that measuring it has at least."""
    rows = movies[movies["condition"] == condition].dropna(subset=measure)
    error = (rows["high"] - rows["low"]) / (2 * NORMAL_95) * (measure == "radius")
    unit = rows["replicate"].astype(object).fillna(rows.index.to_series().map("movie {}".format))
    grouped = pd.DataFrame({"value": rows[measure], "variance": error.fillna(0) ** 2}).groupby(unit)
    means = grouped.mean().astype(float)
    return means.assign(variance=means["variance"] / grouped.size())


def _test(movies: pd.DataFrame, measure: str, condition: Any, reference: Any) -> dict[str, Any]:
    ours, theirs = (_by_unit(movies, measure, name) for name in (condition, reference))
    shared = ours.index.intersection(theirs.index)
    # Pairing is not worth losing most of the replicates for.
    if paired := len(shared) >= max(2, min(len(ours), len(theirs)) / 2):
        ours, theirs = ours.loc[shared], theirs.loc[shared]
        groups = [(ours["value"] - theirs["value"], ours["variance"] + theirs["variance"])]
    else:
        groups = [(units["value"], units["variance"]) for units in (ours, theirs)]
    difference = ours["value"].mean() - theirs["value"].mean()
    margin = p_value = np.nan
    if min(len(ours), len(theirs)) >= 2:
        # Radii that fall on the same ring agree more closely than they are known.
        squares = np.array([max(v.var(), floor.mean()) / len(v) for v, floor in groups])
        if error := np.sqrt(squares.sum()):
            freedom = error**4 / np.sum(squares**2 / [len(v) - 1 for v, _ in groups])
            margin = error * stats.t.isf(ALPHA / 2, freedom)
            p_value = 2 * stats.t.sf(abs(difference) / error, freedom)
    return {
        "mean": ours["value"].mean(),
        "reference_mean": theirs["value"].mean(),
        "difference": difference,
        "difference_low": difference - margin,
        "difference_high": difference + margin,
        "p_value": p_value,
        "test": "" if np.isnan(p_value) else "paired t test" if paired else "Welch's t test",
        "n": len(ours),
        "reference_n": len(theirs),
    }


def _holm(p_values: pd.Series) -> pd.Series:
    rising = p_values.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def _findings(tests: pd.DataFrame, noun: str) -> list[str]:
    sentences = []
    for _, rows in tests.groupby("condition", sort=False):
        radius, *others = rows.itertuples()
        sentences.append(_radius_sentence(radius, noun))
        if also := [
            f"{row.measure} ({digits(row.mean)} against {digits(row.reference_mean)})"
            for row in others
            if row.p_value < ALPHA and abs(row.difference) > NOTABLE * row.reference_mean
        ]:
            sentences.append(
                f"“{radius.condition}” and “{radius.reference}” differ in {' and '.join(also)}, "
                "which can change what the analysis sees even where the cells interact alike."
            )
    return sentences


def _radius_sentence(row: Any, noun: str) -> str:
    ours, theirs, unit = f"“{row.condition}”", f"“{row.reference}”", row.unit
    if np.isnan(row.p_value):
        return (
            f"The radius cannot be compared between {ours} and {theirs}: each needs at least "
            f"2 {noun}s with a radius, and they have {row.n} and {row.reference_n}."
        )
    paired = row.test.startswith("paired")
    units = count(row.n, noun) if paired else f"{row.n} and {count(row.reference_n, noun)}"
    details = (
        f"{digits(row.mean)} against {digits(row.reference_mean)} {unit}; 95% interval of the "
        f"difference {digits(row.difference_low)} to {digits(row.difference_high)} {unit}; "
        f"{p_text(row.p_value)}, {row.test}, {units}"
    )
    if row.p_value >= ALPHA:
        return f"No difference in radius was found between {ours} and {theirs} ({details})."
    size = f"{digits(abs(row.difference))} {unit} {'larger' if row.difference > 0 else 'smaller'}"
    return f"The radius is {size} in {ours} than in {theirs} ({details})."


def _verdict_sentences(verdicts: pd.DataFrame) -> list[str]:
    listed = (
        f"“{condition}”: " + ", ".join(f"{n} {verdict}" for verdict, n in counts.items() if n)
        for condition, counts in verdicts.iterrows()
    )
    sentences = [f"Verdicts in {'; in '.join(listed)}."]
    if missing := verdicts.drop(columns=["edge", "gradual"]).to_numpy().sum():
        sentences.append(
            f"The comparison of radii leaves out {count(missing, 'input')} without one, so read "
            "it together with these counts."
        )
    return sentences


def _cautions(movies: pd.DataFrame) -> list[str]:
    """What differs between the movies, and is known to move a radius."""
    intervals, sentences = movies["frame_interval"], []
    if intervals.max() > 1.02 * intervals.min():
        sentences.append(
            f"Caution: the frame intervals run from {digits(intervals.min())} to "
            f"{digits(intervals.max())} s, so the same lag is not the same time in all movies."
        )
    if movies["input"].nunique() > 1:
        sentences.append("Caution: some inputs are tracks and others movies.")
    if movies["window"].nunique() > 1:
        sentences.append(
            f"Caution: the window was chosen for each movie, from {movies['window'].min()} to "
            f"{movies['window'].max()} px. Set one window to give all the same resolution limit."
        )
    return sentences
