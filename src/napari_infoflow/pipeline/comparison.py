"""A batch's table, and its conditions compared, with the movie or the replicate as the unit."""

import textwrap
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..analyses import RADIUS, Column, Settings, extras
from ..analyses.declaration import LENGTH, SPEED
from ..core.errors import InputError
from ..core.plot import Plot, Series
from ..core.statistics import errors_in_interval
from ..core.words import count, digits, p_text, quantity, readable
from ..influence import CAUSED, LAWS, Radius

# These are compared too, since they can change what the analysis sees.
QUALITY = {
    "speed": Column("Speed", SPEED),
    "density": Column("Density", f"1/{LENGTH}{{power}}"),
    "noise": Column("Noise"),
}
LEADER_SHARE = {"leader_share": Column("Share of leaders")}
OUTCOMES = ("edge", "gradual", "together", "none", "unresolved", "failed")
LAW_MEASURES = {f"{law}_{name}": law for law in LAWS for name in ("reach", "strength")}
# The level that papers expect of a planned comparison, and that of the 95% intervals beside it.
COMPARISON_ALPHA = 0.05
# Many movies make a slight change in quality significant. Under a tenth, it goes unmentioned.
NOTABLE_CHANGE = 0.1
# Microscopes' clocks jitter by a percent or so. Intervals that differ by more were set differently.
INTERVAL_TOLERANCE = 0.02
FEWEST_UNITS = 2  # in each condition: one has no spread to test against
# Pairing drops the replicates that have no partner, and is not worth losing most of them for.
LEAST_PAIRED_SHARE = 0.5
NORMAL_95 = 1.96  # half a 95% interval, in standard errors


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each condition against the first one. ``str()`` says it in sentences.

    Attributes
    ----------
    table : DataFrame
        A row for each ``measure`` and ``condition``: its ``mean``, the ``reference_mean``, their
        ``difference`` with a 95% interval, ``p_value`` (Holm-adjusted over all measures and
        conditions), the ``test``, and the numbers of units ``n`` and ``reference_n``.
        Each law that any movie shows has its reach and its strength, such as "push_reach". The
        "radius" is compared only between movies in which it is the reach of the same law. It
        repeats that law's reach, so it takes that one's place in the adjustment.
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
        """Whether the radius, or the reach of any law, differs from the reference's."""
        reaches = _counted(self.table)
        reaches = reaches[reaches["measure"].str.fullmatch(r"radius|\w+_reach")]
        return bool((reaches["p_value"] < COMPARISON_ALPHA).any())

    def plots(self) -> dict[str, Plot]:
        """Every movie as a point, by condition, for each measure that any movie has."""
        known = (name for name in measures_in(self.movies) if self.movies[name].notna().any())
        return {name: _by_condition(self.movies, self.verdicts.index, name) for name in known}

    def __str__(self) -> str:
        return "\n".join(self.sentences)


@dataclass(frozen=True, eq=False)
class Batch:
    """What `run_batch` found. ``str()`` sums it up in sentences.

    `table` has a row for every input. Its ``status`` is "done", "unchanged" (since an earlier run)
    or "failed", and its ``folder``, inside `folder`, holds that input's files. `pooled` has one
    `Radius` for each condition, from all its movies, and `unpooled` the reason where it has none.
    """

    table: pd.DataFrame
    settings: Settings
    folder: Path
    pooled: dict[Any, Radius] = field(default_factory=dict)
    unpooled: dict[Any, str] = field(default_factory=dict)

    @property
    def failures(self) -> dict[str, str]:
        """The cause for each path that failed, with the scene added where one was named."""
        failed = self.table[self.table["status"] == "failed"].itertuples()
        return {str(Path(row.path).parent / row.name): row.error for row in failed}

    @cached_property
    def comparison(self) -> Comparison | None:
        """None unless there are at least two conditions."""
        return compare(self.table) if self.table["condition"].nunique() > 1 else None

    def radius_plot(self) -> Plot | None:
        """Each input's reach by condition, for the law that most have, if they share a unit."""
        reaches = self.table.filter([f"{law}_reach" for law in LAWS[::-1]]).count()
        if not reaches.any() or not units_of(self.table)["radius"]:
            return None
        conditions = self.table["condition"].fillna("no condition")
        movies = self.table.assign(condition=conditions)
        return _by_condition(movies, pd.Index(conditions.unique()), reaches.idxmax())

    @property
    def answers(self) -> list[str]:
        """The pooled answer of each condition."""
        return [f"“{name}”: {found}" for name, found in (self.pooled | self.unpooled).items()]

    @property
    def headline(self) -> str:
        states = self.table["status"].value_counts()
        failed, unchanged = states.get("failed", 0), states.get("unchanged", 0)
        kept = f" ({unchanged} unchanged since an earlier run)" if unchanged else ""
        total = len(self.table)
        return f"Analysed {total - failed} of {count(total, 'input')}{kept}."

    def __str__(self) -> str:
        named = (why if path in why else f"{path}: {why}" for path, why in self.failures.items())
        failures = [f"Failed: {line}" for line in named]
        lines = [self.headline, *failures, *self.answers, str(self.comparison or "")]
        return "\n".join(lines).strip()


def compare(table: pd.DataFrame) -> Comparison:
    """Compare the conditions in a batch's table with the one that is listed first.

    Movies of one replicate are averaged. The test is a paired t test where two conditions share
    their replicates, and Welch's t test otherwise.

    Parameters
    ----------
    table : DataFrame
        ``batch.table``, or a selection of its rows.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> from napari_infoflow.pipeline import Sample
    >>> for seed, name in enumerate("ab"):
    ...     nif.simulate(40, 25, 150, 45, 2, seed=seed).to_csv(f"{name}.csv", index=False)
    >>> batch = nif.run_batch([Sample("a.csv", "control"), Sample("b.csv", "drug")], "compared")
    >>> nif.compare(batch.table).table["measure"].tolist()
    ['radius', 'follow_reach', 'follow_strength', 'speed', 'density', 'noise']
    """
    movies = table.dropna(subset="condition")
    reference, *others = conditions = list(movies["condition"].unique()) or [None]
    if not others:
        raise InputError("A comparison needs at least two conditions.")
    verdicts = pd.crosstab(movies["condition"], movies["verdict"].astype(object).fillna("failed"))
    verdicts = verdicts.reindex(index=conditions, columns=OUTCOMES, fill_value=0)
    movies = movies.dropna(subset="verdict")
    movies = _with_leader_share(movies)
    obstacle, units = _obstacle(movies), units_of(movies)
    movies = _like_with_like(movies[:0] if obstacle else movies)
    tests = pd.DataFrame(
        {"measure": measure, "unit": units[measure], "condition": other, "reference": reference}
        | _test(movies, measure, other, reference)
        for measure in measures_in(movies)
        for other in others
    )
    tests["p_value"] = _adjusted(tests, movies)
    noun = "replicate" if movies["replicate"].notna().any() else "movie"
    sentences = (
        [obstacle] if obstacle else _findings(readable_tests(tests), measures_in(movies), noun)
    )
    sentences += [*_verdict_sentences(verdicts, movies), *_left_out(movies), *_cautions(movies)]
    return Comparison(tests, verdicts, movies, tuple(sentences))


def readable_tests(tests: pd.DataFrame) -> pd.DataFrame:
    """A comparison's table, with each measure in the unit that suits its means."""
    tests, means = tests.copy(), ["mean", "reference_mean"]
    for _, rows in tests.groupby("measure"):
        factor, unit = readable(rows["unit"].iloc[0], rows[means])
        tests.loc[rows.index, [*means, "difference", "difference_low", "difference_high"]] *= factor
        tests.loc[rows.index, "unit"] = unit
    return tests


def _like_with_like(movies: pd.DataFrame) -> pd.DataFrame:
    """Without radii of another law than most, or the figures of a law that nobody shows."""
    if "law" not in movies:
        return movies
    movies = movies.copy()
    movies.loc[~movies["law"].isin(movies["law"].mode()[:1]), ["radius", "low", "high"]] = np.nan
    for law in LAWS:
        verdict, own = movies[f"{law}_verdict"], [f"{law}_reach", f"{law}_strength"]
        if law != "follow":  # cells that only spread or gather together neither push nor pull
            movies.loc[~verdict.isin(CAUSED), own] = np.nan
        if movies[own].isna().all(axis=None):
            movies = movies.drop(columns=own)
        else:
            movies.loc[verdict == "none", f"{law}_strength"] = 0
    return movies


def _with_leader_share(movies: pd.DataFrame) -> pd.DataFrame:
    """Where any movie has a leader. One that cannot tell has no share, rather than one of 0."""
    if "leaders" not in movies or not movies["leaders"].any():
        return movies
    share = (movies["leaders"] / movies["scored"]).astype(float)
    return movies.assign(leader_share=share.mask(movies["verdict"] == "unresolved"))


def _interval_of(measure: str) -> list[str]:
    """The columns that hold each movie's own 95% interval, if a measure has one."""
    if measure in LAW_MEASURES and measure.endswith("_reach"):
        return [f"{LAW_MEASURES[measure]}_{end}" for end in ("low", "high")]
    return ["low", "high"] * (measure == "radius")


def measures_in(table: pd.DataFrame) -> dict[str, Column]:
    """The columns that are compared: the radius, the laws, the quality, and all further ones."""
    radius, *further = (
        {name: measure.column for name, measure in found.measures.items() if name in table}
        for found in (RADIUS, *extras())
    )
    further.insert(0, LEADER_SHARE if "leader_share" in table else {})
    return radius | QUALITY | {name: column for one in further for name, column in one.items()}


def units_of(table: pd.DataFrame) -> dict[str, str]:
    """The unit of each column of a batch's table; "" where its rows have different ones."""
    length, time, dimensions = (
        values[0] if len(values := table[name].dropna().unique()) == 1 else None
        for name in ("unit", "time_unit", "dimensions")
    )
    shared = {"length": length, "time": time, "power": dimensions and "²³"[int(dimensions) - 2]}
    known = {name: value for name, value in shared.items() if value}
    forms = {name: column.unit for name, column in measures_in(table).items()}
    lengths = ["leader_radius", *(end for name in forms for end in _interval_of(name))]
    forms |= dict.fromkeys(lengths, LENGTH) | {"stride": "frame"}
    units = dict.fromkeys(forms, "")
    for name, form in forms.items():
        with suppress(KeyError):
            units[name] = form.format(**known)
    return units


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
    ends = rows[_interval_of(measure)].astype(float)
    error = (ends.max(axis=1) - ends.min(axis=1)) / (2 * NORMAL_95)
    unit = rows["replicate"].astype(object).fillna(rows.index.to_series().map("movie {}".format))
    grouped = pd.DataFrame({"value": rows[measure], "variance": error.fillna(0) ** 2}).groupby(unit)
    means = grouped.mean().astype(float)
    return means.assign(variance=means["variance"] / grouped.size())


def _test(movies: pd.DataFrame, measure: str, condition: Any, reference: Any) -> dict[str, Any]:
    ours, theirs = (_by_unit(movies, measure, name) for name in (condition, reference))
    shared = ours.index.intersection(theirs.index)
    if paired := len(shared) >= max(FEWEST_UNITS, LEAST_PAIRED_SHARE * min(len(ours), len(theirs))):
        ours, theirs = ours.loc[shared], theirs.loc[shared]
        groups = [(ours["value"] - theirs["value"], ours["variance"] + theirs["variance"])]
    else:
        groups = [(units["value"], units["variance"]) for units in (ours, theirs)]
    difference = ours["value"].mean() - theirs["value"].mean()
    margin = p_value = np.nan
    if min(len(ours), len(theirs)) >= FEWEST_UNITS:
        # Radii that fall on the same ring agree more closely than they are known.
        squares = np.array([max(v.var(), floor.mean()) / len(v) for v, floor in groups])
        if error := np.sqrt(squares.sum()):
            freedom = error**4 / np.sum(squares**2 / [len(v) - 1 for v, _ in groups])
            margin = error * errors_in_interval(freedom, COMPARISON_ALPHA)
            p_value = 2 * special.stdtr(freedom, -abs(difference) / error)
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


def _counted(tests: pd.DataFrame) -> pd.DataFrame:
    """Without the radius, where the laws say it all again."""
    return (
        tests[tests["measure"] != "radius"] if tests["measure"].isin(LAW_MEASURES).any() else tests
    )


def _adjusted(tests: pd.DataFrame, movies: pd.DataFrame) -> pd.Series:
    """One correction over all tests. The radius is adjusted as if it stood for its law's reach."""
    laws = movies.dropna(subset="radius").get("law", pd.Series()).unique()
    in_its_place = tests[~tests["measure"].isin([f"{law}_reach" for law in laws])]
    return _holm(_counted(tests)["p_value"]).combine_first(_holm(in_its_place["p_value"]))


def _holm(p_values: pd.Series) -> pd.Series:
    rising = p_values.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)


def _findings(tests: pd.DataFrame, measures: dict[str, Column], noun: str) -> list[str]:
    sentences = []
    for (ours, theirs), group in _counted(tests).groupby(["condition", "reference"], sort=False):
        rows = list(group.itertuples())
        sentences += [
            _sentence(row, measures[row.measure].label, noun)
            for row in rows
            if row.measure not in QUALITY
        ]
        if also := [
            f"{row.measure} ({digits(row.mean)} against {digits(row.reference_mean)}"
            f"{_after_number(row.unit)})"
            for row in rows
            if row.measure in QUALITY
            and row.p_value < COMPARISON_ALPHA
            and abs(row.difference) > NOTABLE_CHANGE * row.reference_mean
        ]:
            sentences.append(
                f"“{ours}” and “{theirs}” differ in {' and '.join(also)}, "
                "which can change what the analysis sees even where the cells interact alike."
            )
    return sentences


def _sentence(row: Any, label: str, noun: str) -> str:
    ours, theirs = f"“{row.condition}”", f"“{row.reference}”"
    what = label.lower() if label[1:].islower() else label
    if min(row.n, row.reference_n) < FEWEST_UNITS:
        return (
            f"The {what} cannot be compared between {ours} and {theirs}: each needs at least "
            f"{FEWEST_UNITS} {noun}s with one, and they have {row.n} and {row.reference_n}."
        )
    mean, reference, unit = digits(row.mean), digits(row.reference_mean), _after_number(row.unit)
    size, low, high = map(digits, (abs(row.difference), row.difference_low, row.difference_high))
    if np.isnan(row.p_value):
        return (
            f"The {what} is {mean} in {ours} and {reference}{unit} in {theirs}, with no spread "
            f"between {noun}s to test that against."
        )
    paired = row.test.startswith("paired")
    units = count(row.n, noun) if paired else f"{row.n} and {count(row.reference_n, noun)}"
    details = (
        f"{mean} against {reference}{unit}; 95% interval of the difference {low} to {high}{unit}; "
        f"{p_text(row.p_value)}, {row.test}, {units}"
    )
    if row.p_value >= COMPARISON_ALPHA:
        return f"No difference in {what} was found between {ours} and {theirs} ({details})."
    side = "larger" if row.difference > 0 else "smaller"
    return f"The {what} is {size}{unit} {side} in {ours} than in {theirs} ({details})."


def _after_number(unit: str) -> str:
    return f" {unit}".replace(" 1/", " per ").rstrip()


def _left_out(movies: pd.DataFrame) -> list[str]:
    """A figure may be missing for a reason, such as a depth that is too large to be seen."""
    return [
        f"The comparison of the {column.label.lower()} leaves out {count(missing, 'input')} "
        "without one."
        for name, column in measures_in(movies).items()
        if name not in (*RADIUS.measures, *QUALITY)
        and 0 < (missing := movies[name].isna().sum()) < len(movies)
    ]


def _verdict_sentences(verdicts: pd.DataFrame, movies: pd.DataFrame) -> list[str]:
    listed = (
        f"“{condition}”: " + ", ".join(f"{n} {verdict}" for verdict, n in counts.items() if n)
        for condition, counts in verdicts.iterrows()
    )
    sentences = [f"Verdicts in {'; in '.join(listed)}."]
    compared = movies.filter(regex=r"^(radius|\w+_reach)$").notna().any(axis=1).sum()
    if missing := verdicts.to_numpy().sum() - compared:
        sentences.append(
            f"The comparison of reaches leaves out {count(missing, 'input')} without one, so read "
            "it together with these counts."
        )
    if alike := (movies.filter(["follow_verdict"]) == "together").to_numpy().sum():
        sentences.append(
            f"In {count(alike, 'input')}, the following may come from a shared flow or stimulus."
        )
    return sentences


def _cautions(movies: pd.DataFrame) -> list[str]:
    """What differs between the movies, and is known to move a radius."""
    intervals, sentences = movies["frame_interval"], []
    if intervals.max() > (1 + INTERVAL_TOLERANCE) * intervals.min():
        sentences.append(
            f"Caution: the frame intervals run from {quantity(intervals.min(), 's')} to "
            f"{quantity(intervals.max(), 's')}, so the same lag is not the same time in all movies."
        )
    if movies["input"].nunique() > 1:
        sentences.append("Caution: some inputs are tracks and others movies.")
    if movies["window"].nunique() > 1:
        sentences.append(
            f"Caution: the window was chosen for each movie, from {movies['window'].min()} to "
            f"{movies['window'].max()} px. Set one window to give all the same resolution limit."
        )
    return sentences


def _by_condition(movies: pd.DataFrame, conditions: pd.Index, measure: str) -> Plot:
    """Bars are means, lines join a replicate's means, and rings are reaches with no sharp edge."""
    label, unit = measures_in(movies)[measure].label, units_of(movies)[measure]
    movies = movies.dropna(subset=measure)
    movies = movies.assign(place=conditions.get_indexer(movies["condition"]))
    means = (rows.groupby("place")[measure].mean() for _, rows in movies.groupby("replicate"))
    series = [Series(mean.index, mean, colour="grey") for mean in means]
    for place, rows in movies.groupby("place"):
        across = place + np.linspace(-0.2, 0.2, len(rows) + 2)[1:-1]
        if ends := _interval_of(measure):
            intervals = zip(across, rows[ends].to_numpy(float), strict=True)
            series += [Series([at, at], interval) for at, interval in intervals]
        verdict = f"{LAW_MEASURES[measure]}_verdict" if measure in LAW_MEASURES else "verdict"
        gradual = (rows[verdict] != "edge") & bool(ends)
        mean = _by_unit(rows, measure, conditions[place])["value"].mean()
        series += [
            Series(across, rows[measure].mask(gradual), style="dots"),
            Series(across, rows[measure].where(gradual), style="rings"),
            Series([place - 0.28, place + 0.28], [mean, mean], colour="orange"),
        ]
    values = np.concatenate([[0], *(np.asarray(one.y, float) for one in series)])
    width = max(4, 44 // len(conditions))
    return Plot(
        "",
        f"{label} ({unit})" if unit else label,
        tuple(series),
        x_limits=(-0.6, len(conditions) - 0.4),
        y_limits=(1.1 * np.nanmin(values), 1.1 * np.nanmax(values) or 1),
        x_names=tuple(
            textwrap.fill(str(name), width, max_lines=2, placeholder="…") for name in conditions
        ),
    )
