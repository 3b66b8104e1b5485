"""Recognise a track table's columns by name."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import pandas as pd

from ...core.errors import InputError
from ...core.units import common_unit
from ..tables import plain_form

_POSITION = (
    "{0}|(position|pos|centroid|center|centre|location|coord|coordinate){0}"
    "|{0}(position|pos|centroid|center|centre|location|coord|coordinate)",
    ".*locationcenter{0}",
    ".*areashapecenter{0}|{0}m",
)
FRAMES = "frames?(n|no|nr|number|index|idx|id)?"
FRAMES_FROM_ONE = "timeindex|slice(n|no|nr|number)?|imagenumber"
TIME_UNITS = "(milli)?seconds|minutes|hours"  # a column of times may be named after its unit
TIMES = "t|time|positiont|elapsedtime|timestamp|milliseconds|seconds|minutes|hours"
VAGUE_IDS = "id|label|objectid"
# For each role, patterns for the simplified name, from the most to the least telling.
PATTERNS = {
    "track_id": (
        "trackletid",
        "track(id|n|no|nr|num|number|index)?|tid",
        "trajectory(id)?|traj|particle(id)?|.*trackobjectslabel\\d*|trackname",
        "(cell|agent)(id|n|no|nr|number)?",
        *VAGUE_IDS.split("|"),
    ),
    "t": (FRAMES, "timepoint|timestep|timeindex", *TIMES.split("|"), FRAMES_FROM_ONE),
    **{axis: tuple(pattern.format(axis) for pattern in _POSITION) for axis in "zyx"},
}
MEANINGS = {"track_id": "track number", "t": "frame", "y": "y position", "x": "x position"}
# Tables that trackers save beside the right one, known by their columns.
WRONG_TABLES = {
    ("spotsourceid",): "This is TrackMate's edges table, which has no cell positions. Export its "
    "Spots table instead.",
    ("numberspots",): "This is TrackMate's tracks table, with one row for each track. Export its "
    "Spots table instead.",
    (".*trackobjectstrajectoryx\\d*",): "This CellProfiler table has each cell's steps but no "
    "absolute positions. Export it again with Location_Center_X and Location_Center_Y.",
    ("category", "unit"): "This Imaris table has no positions. Export the statistic named "
    "Position instead.",
}


class UnknownColumnsError(InputError):
    """The columns need mapping by hand.

    Attributes
    ----------
    columns : list of str
        The table's column names.
    recognised : dict
        The roles (``track_id``, ``t``, ``z``, ``y``, ``x``) that were found, and their columns.
    """

    def __init__(
        self, message: str, columns: Sequence[str] = (), recognised: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.columns = list(columns)
        self.recognised = dict(recognised or {})


@lru_cache(maxsize=4096)
def split_unit(name: str) -> tuple[str, str | None]:
    """``"Position X [µm]"`` as ``("positionx", "μm")``."""
    name = unicodedata.normalize("NFKC", name).strip()
    bracketed = re.fullmatch(r"(.+?)\s*[(\[](.*)[)\]]", name)
    suffixed = re.fullmatch(r"(.+)[_ /]+(\w+)", name)
    unit = None
    if match := bracketed or (suffixed if suffixed and common_unit(suffixed[2]) else None):
        name, unit = match.groups()
    name = re.sub("[^a-z0-9]", "", name.lower())
    return name, unit or (name if re.fullmatch(TIME_UNITS, name) else None)


def matches(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, split_unit(name)[0]))


def is_known(name: str) -> bool:
    return any(matches(name, "|".join(patterns)) for patterns in PATTERNS.values())


def names_positions(names: Sequence[str]) -> bool:
    """Whether a header has columns for y and x, as that of tracks does."""
    return has_role(names, "y") and has_role(names, "x")


def has_role(names: Sequence[str], role: str) -> bool:
    return any(matches(name, "|".join(PATTERNS[role])) for name in names)


def distinct_columns(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with one name for each column, and without attrs. trackpy saves its frame twice."""
    if {*table.index.names} - {None, *table.columns}:
        table = table.reset_index(allow_duplicates=True)
    kept: dict[str, pd.Series] = {}
    for label, column in table.items():
        name = str(label).strip()
        if name in kept and not column.equals(kept[name]):
            name += f" (column {len(kept) + 1})"
        if str(label).strip() and not name.startswith("Unnamed: "):
            kept[name] = column
    return pd.DataFrame(kept, copy=False)


def recognise(names: list[str], given: Mapping[Any, str]) -> dict[str, str]:
    """The column for each role. Those `given` by the user come first."""
    spelt = {plain_form(name): name for name in names}
    found = {role: spelt.get(plain_form(name), name) for role, name in given.items()}
    problems = [f"There is no column {name}." for name in found.values() if name not in names]
    if len(set(found.values())) < len(found):
        problems.append("One column was chosen for two purposes.")
    free = [name for name in names if name not in found.values()]
    # x_min is no position.
    untimed = [name for name in free if common_unit(split_unit(name)[1]) != "s"]
    for role, patterns in PATTERNS.items():
        pool = free if role == "t" else untimed
        ranked = ([name for name in pool if matches(name, pattern)] for pattern in patterns)
        best = [] if role in found else next(filter(None, ranked), [])
        if len(best) > 1:
            problems.append(f"The columns {' and '.join(best)} could each be {role}.")
        elif best:
            found[role] = best[0]
    if not found.keys() & {"y", "x"}:
        found = _numbered_axes(free) | found
    missing = [meaning for role, meaning in MEANINGS.items() if role not in found]
    if missing and not problems:
        _refuse_wrong_table(names, found)
        problems.append(f"No column was recognised as the {' or the '.join(missing)}.")
    if problems:
        raise ask_for_columns(" ".join(problems), names, found)
    return found


def ask_for_columns(cause: str, names: list[str], found: dict[str, str]) -> UnknownColumnsError:
    listed = ", ".join(name[:40] for name in names[:30])
    return UnknownColumnsError(
        f"{cause} Choose the columns for track_id, t, x and y from: {listed}.", names, found
    )


def _numbered_axes(names: list[str]) -> dict[str, str]:
    """napari's axis-0, axis-1... start with time; scikit-image's centroid-0... do not."""
    for stem, layouts in (("axis", ("tyx", "tzyx")), ("centroid", ("yx", "zyx"))):
        numbered = sorted(name for name in names if matches(name, stem + r"\d"))
        for roles in layouts:
            if len(roles) == len(numbered):
                return dict(zip(roles, numbered, strict=True))
    return {}


def _refuse_wrong_table(names: list[str], found: dict[str, str]) -> None:
    if "x" in found:
        return
    for patterns, message in WRONG_TABLES.items():
        if all(any(matches(name, pattern) for name in names) for pattern in patterns):
            raise InputError(message)
