"""Tracks that are not saved as one row for each cell and frame, brought into that shape."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...core.units import common_unit
from ...work import tell_progress
from .. import tables
from ..files import POSES, damaged, files_in, unpacked
from .columns import distinct_columns, has_role, is_known, names_positions, split_unit

# How a wide table's column names hold what is measured, and in which cell.
WIDE_NAMES = (
    r"(?P<what>.*?\D)[ _.#]?(?P<cell>\d+)",  # XM12
    r"(?P<what>[^(]+)\((?P<cell>.+)\)",  # XM(name of the ROI)
    r"(?P<cell>.*\d|[a-zA-Z])[ _.:](?P<what>\D+)",  # cell12_x
    r"(?P<what>[^_]+)_(?P<cell>.*\d|[a-zA-Z])",  # x_cell12
)
PROBED_FILES = 3
MOST_TRACK_BYTES = 2 * 10**7  # one track's file is smaller, even with many measurements


def as_long(table: pd.DataFrame, chosen: Mapping[Any, str]) -> pd.DataFrame:
    """`table`, with a row for each cell and frame if it has a group of columns for each cell.

    `chosen` are the columns that the user named for some roles.
    """
    names = [str(name) for name in table.columns]
    if chosen.keys() & {"track_id", "x"} or not (cells := _cell_columns(names)):
        return table
    grouped = {at for columns in cells.values() for at in columns.values()}
    shared = distinct_columns(table.iloc[:, [at for at in range(len(names)) if at not in grouped]])
    attrs = dict(table.attrs)
    first = next(iter(cells.values()))
    units = attrs.get("units", {})
    attrs["units"] = units | {
        what: units[names[at]] for what, at in first.items() if names[at] in units
    }
    if "t" not in chosen and not has_role([*shared, *first], "t"):
        # Fiji numbers the rows, in a column without a name.
        counted = names[0].strip() in ("", "Unnamed: 0") and table.iloc[:, 0].notna().all()
        rows = tables.numbers(table.iloc[:, 0]) if counted else table.index.to_series()
        shared["frame"] = rows - rows.min()
    if any(name in first for name in ("XM", "Mean", "Area")) and "unit" not in attrs:
        note = "Fiji does not name its unit. If the image was calibrated, set the unit to µm."
        attrs |= {"in_image_units": True, "notes": [note]}
    table = table.copy(deep=False)
    table.attrs = {}
    pieces = [
        shared.assign(track_id=cell, **{what: table.iloc[:, at] for what, at in columns.items()})
        for cell, columns in cells.items()
    ]
    long = pd.concat(pieces)
    long.attrs = attrs
    return long


def _cell_columns(names: Sequence[str]) -> dict[str, dict[str, int]]:
    """For each cell of a wide table, the index of each of its columns. Empty for other tables."""
    plain = [
        name for name in names if not re.search(r"\S\(", name) or common_unit(split_unit(name)[1])
    ]
    if has_role(names, "track_id") or names_positions(plain):
        return {}
    for pattern in WIDE_NAMES:
        cells: dict[str, dict[str, int]] = defaultdict(dict)
        for at, name in enumerate(names):
            bare = re.sub(r"( ?\[.*\]| \(.*\))$", "", name.strip())
            unit = name.strip().removeprefix(bare)
            if found := re.fullmatch(pattern, bare):
                cells[found["cell"]][found["what"].strip(" _.#") + unit] = at
        placed = {cell: own for cell, own in cells.items() if names_positions(list(own))}
        if len(placed) > 1:
            return placed
    return {}


def refuse_poses(path: Path, head: pd.DataFrame) -> None:
    """DeepLabCut has a row of body parts above x and y, and SLEAP has columns such as nose.x."""
    names = [str(name) for name in head.columns]
    parts = [name for name in names if re.fullmatch(r"\D\D+[._]x", name.lower())]
    several = len(parts) > 1 and not names_positions(names)
    if several or "bodyparts" in head.attrs["title"] or "instance.score" in names:
        raise InputError(POSES.format(path.name))


def has_track_files(folder: Path) -> bool:
    """Whether a folder has several tables of positions, each of them one track."""
    probed = list(islice(track_files(folder), PROBED_FILES))
    return len(probed) > 1 and all(map(_is_one_track, probed))


def track_files(folder: Path) -> Iterator[Path]:
    return filter(_holds_positions, files_in(folder, tables.TEXT))


def _holds_positions(file: Path) -> bool:
    try:
        return names_positions(list(tables.read_text(file, is_known, rows=1).columns))
    except InputError:
        return False


def _is_one_track(file: Path) -> bool:
    if file.stat().st_size > MOST_TRACK_BYTES:
        return False
    try:
        table = distinct_columns(tables.read_text(file, is_known))
    except InputError:
        return False
    times = [name for name in table if has_role([name], "t")]
    named = [name for name in table if has_role([name], "track_id")]
    single = not named or any(table[name].nunique() == 1 for name in named)
    return single and any(table[name].dropna().is_unique for name in times)


def read_track_files(folder: Path, known: tables.IsKnown) -> pd.DataFrame:
    """One table of a file for each track. clip2_id7 is track 7 of the movie clip2."""
    files = list(track_files(folder))
    stems = [unpacked(file).stem for file in files]
    ends = [re.fullmatch(r"(.*\D|)(\d+)\D*", stem) for stem in stems]
    pieces: list[pd.DataFrame] = []
    for index, (file, stem, end) in enumerate(zip(files, stems, ends, strict=True)):
        tell_progress("Reading tracks", index, len(files))
        table = tables.read_text(file, known)
        attrs, table = table.attrs, distinct_columns(table)
        if pieces and not {*table} >= {name for name in pieces[0].columns[:-2] if is_known(name)}:
            raise InputError(f"{file.name} has other columns than {files[0].name}.")
        table = table.drop(columns=[name for name in table if has_role([name], "track_id")])
        movie, track = end.groups() if end and all(ends) else ("", stem)
        pieces.append(table.assign(movie=movie, track_id=track))
    table = pd.concat(pieces)
    if table["movie"].nunique() == len(files):
        table = table.assign(movie="", track_id=np.repeat(stems, [*map(len, pieces)]))
    if any("#wcentroid" in name for name in table):  # TRex, whose times are in seconds
        attrs["units"] = {"time": "s"} | attrs["units"]
    table.attrs = attrs
    return table


def read_mtrackj(path: Path) -> pd.DataFrame:
    """An MTrackJ data file. Its points are n x y z t c in pixels, with z and t counted from 1."""
    lines = [line.split() for line in tables.read_lines(path) if line.strip()]
    if not lines or lines[0][0] != "MTrackJ":
        raise InputError(f"{path.name} is not an MTrackJ data file.")
    if lines[-1][0] != "End":
        raise damaged(path, "its last line is missing")
    within, rows = {"Cluster": "1", "Track": "1"}, []
    for kind, *words in lines:
        if kind == "Point":
            rows.append([*within.values(), *words[1:5]])
        elif kind in within and words:
            within[kind] = words[0]
    if not rows or min(map(len, rows)) < 6:
        raise InputError(f"{path.name} has no tracks, or a point without x, y, z and t.")
    table = pd.DataFrame(rows, columns=["cluster", "track_id", "x", "y", "z", "slice"])
    if table["cluster"].nunique() > 1:  # each cluster numbers its tracks from 1
        table["track_id"] = table["cluster"] + ":" + table["track_id"]
    table = table.drop(columns="cluster").assign(z=tables.numbers(table["z"]) - 1)
    table.attrs["units"] = {"z": "plane"}
    return table
