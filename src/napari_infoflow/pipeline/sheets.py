"""Sample sheets: a row for each input, with its path, condition and replicate."""

import csv
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.errors import InputError
from ..io import EXCEL, PATTERNS, TEXT, matches
from ..io.files import reading
from ..io.tables import _head

NAMES = {
    "path": "paths?|files?|file(name|path)|movie",
    "condition": "conditions?|treatment|group",
    "replicate": "replicates?|rep|repeat",
    "scene": "scene",
    "mask": "mask",
    "regions": "regions",
    "signal_movie": "signalmovie",
    "ratio_movie": "ratiomovie",
}
FILES = ("path", "mask", "regions", "signal_movie", "ratio_movie")
MOST_BYTES, MOST_TITLE_ROWS = 10**7, 30

Rows = list[list[str]]


def read_sheet(path: Path) -> list[dict[str, Any]] | None:
    """The rows of a sample sheet, with absolute paths. None if this is not a sample sheet."""
    if path.suffix.lower() not in TEXT | EXCEL:
        return None
    found = None
    with suppress(InputError), reading(path):  # the reader of tracks explains an unreadable file
        found = _find_header(path) if path.stat().st_size <= MOST_BYTES else None
    if found is None:
        return None
    try:
        return _samples(*found, path.absolute().parent)
    except InputError as error:
        raise InputError(f"In the sample sheet {path.name}, {error}") from error


def _find_header(path: Path) -> tuple[Rows, int] | None:
    """All rows, and which of them names a path column without being the header of tracks."""
    for table in _readings(path):
        head = list(islice(table, MOST_TITLE_ROWS))
        if any(map(_names_positions, head)):
            return None
        for index, row in enumerate(head):
            roles = set(map(_role, row))
            # A title such as "File: plate 3" is one cell among others that mean nothing here.
            if "path" in roles and (len(roles - {None}) > 1 or "path" in map(_plain, row)):
                return [[cell.strip() for cell in row] for row in (*head, *table)], index
    return None


def _names_positions(row: list[str]) -> bool:
    return all(any(matches(cell, "|".join(PATTERNS[axis])) for cell in row) for axis in "yx")


def _readings(path: Path) -> Iterator[Iterator[list[str]]]:
    """The rows of each worksheet, or of a text file with each separator."""
    if path.suffix.lower() in EXCEL:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
                return
        for sheet in pd.read_excel(path, None, header=None, dtype=str, na_filter=False).values():
            yield iter(sheet.to_numpy().tolist())
    else:
        text = path.read_text(_head(path)[1], errors="replace")
        for delimiter in "\t;|,":
            yield csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _plain(name: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", name.lower())


def _role(name: str) -> str | None:
    return next((role for role, names in NAMES.items() if re.fullmatch(names, _plain(name))), None)


def _samples(rows: Rows, start: int, folder: Path) -> list[dict[str, Any]]:
    header, columns = rows[start], {}
    # A column with a role's own name wins over its synonyms.
    for index in sorted(range(len(header)), key=lambda index: _plain(header[index]) not in NAMES):
        if (role := _role(header[index])) and role not in columns:
            columns[role] = index
    samples = {}
    for number, row in enumerate(rows[start + 1 :], start + 2):
        if any(row[len(header) :]):
            raise InputError(
                f"row {number} has more cells than the header. Put its path in quotes."
            )
        cells = {role: row[at] for role, at in columns.items() if at < len(row) and row[at]}
        if cells and row != header and not row[0].startswith("#"):
            samples[number] = _sample(cells, number, folder)
    if not samples:
        raise InputError("no row names a file.")
    for role in ("condition", "replicate"):
        _check_filled(samples, role)
    return list(samples.values())


def _sample(cells: dict[str, Any], number: int, folder: Path) -> dict[str, Any]:
    if "path" not in cells:
        raise InputError(f"row {number} has no path.")
    if not re.fullmatch("[0-9]{1,9}", cells.get("scene", "0")):
        raise InputError(f"row {number} has the scene {cells['scene']!r}. Scenes count from 0.")
    for role in cells.keys() & FILES:
        typed = cells[role].strip('"').replace("\\", "/")  # as Windows copies a path
        cells[role] = str(folder / Path(typed).expanduser())
    return cells | ({"scene": int(cells["scene"])} if "scene" in cells else {})


def _check_filled(samples: dict[int, dict[str, Any]], role: str) -> None:
    """A gap, or a second spelling of one name, would quietly change the groups."""
    if not any(role in sample for sample in samples.values()):
        return
    spellings: dict[str, str] = {}
    for number, sample in samples.items():
        if role not in sample:
            raise InputError(f"row {number} has no {role}. Give one in every row, or in none.")
        name = sample[role]
        if (first := spellings.setdefault(_likeness(name), name)) != name:
            raise InputError(
                f"row {number} has the {role} {name!r}, and an earlier row {first!r}. "
                "Spell them alike, or name them further apart."
            )


def _likeness(name: str) -> str:
    """The same for "WT" and "wt ", and for 1, 01 and 1.0."""
    plain = "".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"^0+(?=\d)|\.0*$", "", plain)
