"""Tables as people save them, as text or in Excel: find the header, and read what is below it.

`read_text` and `read_workbook` give tables of numbers, and `read_cells` tables of words.
"""

import bz2
import csv
import gzip
import json
import lzma
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO, StringIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.units import common_unit
from .files import PACKED, PIVLAB_EXPORT, check_size, damaged, reading, suffix_of

TEXT = {".csv", ".tsv", ".txt", ".dat", ".xls"}  # Fiji names its tab-separated text .xls
EXCEL = {".xlsx", ".xlsm"}
MAX_TEXT_BYTES = 4 * 10**9
MAX_UNPACKED_BYTES = 10**9  # of a workbook or a compressed table
MAX_WORDS_BYTES = 10**7  # a table of words is typed by hand, so a larger file is something else
# Commas come last, as they also occur inside the cells of the others.
DELIMITERS = "\t;|,"
HEAD_BYTES = 2**17
HEAD_ROWS = 200
ERROR_CELLS = ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#SPILL!"]
MISSING = [*ERROR_CELLS, "-", "--", "?", "na", "none", "NONE", "NAN", "Null"]
NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|-?inf", re.IGNORECASE)
THOUSANDS = re.compile(r"(?<=\d)([\s'’](?=\d{3}\b)|,(?=\d{3}\.\d)|\.(?=\d{3},\d))")
GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # thousands, or three decimals

Cells = list[list[str]]
IsKnown = Callable[[str], bool]


@dataclass(frozen=True)
class Header:
    """What stands above a table's numbers, which begin at row `start`."""

    names: list[str]
    units: dict[str, str]
    title: str
    start: int

    def label(self, body: pd.DataFrame) -> pd.DataFrame:
        """`body` with these names, indexed by its row numbers in the file."""
        body.index += self.start + 1
        body = body.dropna(how="all")
        if body.iloc[:, len(self.names) :].notna().any(axis=None):
            raise InputError(
                f"The rows have more values than the header has names ({len(self.names)}). If "
                "commas separate both columns and decimals, save it with semicolons or tabs."
            )
        body = body.reindex(columns=range(len(self.names))).set_axis(self.names, axis=1)
        body.attrs = {"units": self.units, "title": self.title}
        return body


def read_text(path: Path, is_known: IsKnown, *, rows: int | None = None) -> pd.DataFrame:
    """A delimited text table. Its header is the row with names that `is_known` accepts.

    ``attrs["units"]`` holds the units from a row under the header, and ``attrs["title"]`` the text
    above it. With `rows`, only the start of the file is read.
    """
    with reading(path):
        data = _bytes(path, MAX_TEXT_BYTES) if rows is None else _first_lines(path)
        text, encoding = _decode(path, data)
        lines, complete = list(islice(_lines(data, encoding), HEAD_ROWS)), text[-1] in "\r\n"
        del text
        if re.search(r"^\s*VARIABLES\s*=", "".join(lines[:10]), re.MULTILINE):
            raise InputError(f"{path.name} is a Tecplot file. {PIVLAB_EXPORT}")
        for delimiter in DELIMITERS + " ":
            head = _stripped(_split(lines, delimiter))
            if header := _find_header(head, is_known):
                break
        else:
            raise InputError(f"{path.name} holds no table with at least 3 columns of numbers.")
        commas = _has_decimal_commas([c for row in head[header.start :] for c in row], delimiter)
        file = _lines(data, encoding)
        skipped = _split(file, delimiter)
        for _ in range(header.start):
            next(skipped)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            body = pd.read_csv(
                file,
                sep=delimiter,
                names=range(max(len(header.names), *map(len, head[header.start :]))),
                decimal="," if commas else ".",
                na_values=MISSING,
                skipinitialspace=True,
                skip_blank_lines=False,
                nrows=rows,
            )
    table = header.label(body)
    if commas:
        _settle_commas(table)
    if rows is None and not complete:
        _check_last_row(path, table)
    return table


def read_lines(path: Path) -> list[str]:
    """The lines of a text file that is no table."""
    with reading(path):
        return _decode(path, _bytes(path, MAX_UNPACKED_BYTES))[0].splitlines()


def read_workbook(
    path: Path, is_known: IsKnown, *, only: str | None = None, rows: int | None = None
) -> dict[str, pd.DataFrame]:
    """The tables in an Excel workbook by sheet name, as `read_text` gives them."""
    tables = {}
    with _workbook(path, MAX_UNPACKED_BYTES) as book:
        if only is not None and only not in book.sheet_names:
            names = ", ".join(map(str, book.sheet_names))
            raise InputError(f"{path.name} has no sheet {only}. Its sheets are: {names}.")
        for name in book.sheet_names if only is None else [only]:
            sheet = pd.read_excel(
                book, name, header=None, na_values=MISSING, nrows=rows, dtype=object
            )
            head = sheet.head(HEAD_ROWS).fillna("").astype(str).to_numpy()
            if header := _find_header(_stripped(head), is_known):
                body = sheet.iloc[header.start :].reset_index(drop=True)
                tables[str(name)] = header.label(body.infer_objects())
    if not tables:
        raise InputError(f"{path.name} holds no table with at least 3 columns of numbers.")
    return tables


def read_cells(path: Path, find_header: Callable[[Cells], int | None]) -> pd.DataFrame | None:
    """A table of words, such as a sample sheet, with each cell as it was typed and "" if empty.

    `find_header` is shown the first rows of each worksheet, or of the text as each delimiter cuts
    it, and gives the index of the header among them, or None. The result is indexed by row number
    in the file, without blank rows and repeats of the header. It is None if the file holds no such
    table, which includes a file that cannot be read.
    """
    found = None
    with suppress(InputError), reading(path):
        for rest in _cuts(path):
            head = _stripped(islice(rest, HEAD_ROWS))
            if (at := find_header(head)) is not None:
                found = head[at:] + _stripped(rest), at + 2
                break
    if found is None:
        return None
    (names, *rows), first = found
    body = {number: row for number, row in enumerate(rows, first) if any(row) and row != names}
    for number, row in body.items():
        if any(row[len(names) :]):
            raise InputError(
                f"Row {number} of {path.name} has more cells than the header. Put text that holds "
                "a comma in quotes."
            )
    cells = [(row + [""] * len(names))[: len(names)] for row in body.values()]
    return pd.DataFrame(cells, list(body), names, dtype=object)


def one_spelling(names: Iterable[str]) -> list[str]:
    """Each name as it is first spelt. Unicode has several forms of é, of µ and of a space."""
    first: dict[str, str] = {}
    return [first.setdefault(plain_form(name), name.strip()) for name in names]


def plain_form(name: str) -> str:
    return " ".join(re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFKC", name)).split())


def numbers(column: pd.Series, *, words: bool = False) -> pd.Series:
    """A column as floats. Other text is refused with its row, unless it is `words` such as n.d."""
    values = to_numbers(column)
    if not pd.api.types.is_numeric_dtype(column):
        text = column.dropna().astype(str).str.strip()
        failed = text[values.isna().to_numpy()[column.notna()]]
        if len(wrong := failed[failed.str.contains(r"\d" if words else r"\S")]):
            raise InputError(
                f"Row {wrong.index[0]} has {wrong.iloc[0][:40]!r} in the column {column.name}, "
                "where a number is needed. Save plain numbers, with one kind of decimal mark and "
                "no units."
            )
        _check_grouped(text, ",")
    if not pd.api.types.is_integer_dtype(column):
        _check_thousands(values)
    return values


def _check_grouped(text: pd.Series, mark: str) -> None:
    """Refuse a column in which `mark`, which is not the decimal one, may separate thousands."""
    marked = text[text.str.contains(mark, regex=False)]
    if len(marked) and marked.str.fullmatch(GROUPED).all():
        raise _two_readings(marked, marked.iloc[0])


def _check_thousands(values: pd.Series) -> None:
    """Whole numbers with a thousands separator read as 998, 999, 1.001, 1.002."""
    head = values.head(HEAD_ROWS)
    if (head[~head.between(1, 100)] % 1).any():
        return
    broken, hundreds = values[values > np.floor(values)], values[values.between(100, 999)]
    if not (
        len(broken) and broken.between(1, 100).all() and broken.round(3).equals(broken.round(9))
    ):
        return
    if hundreds.nunique() > 1 or (hundreds.max() >= 500 and broken.max() < 10):
        raise _two_readings(broken, f"{broken.iloc[0]:.3f}")


def _two_readings(cells: pd.Series, first: str) -> InputError:
    return InputError(
        f"Row {cells.index[0]} has {first} in the column {cells.name}, which could also be "
        f"{re.sub('[.,]', '', first)}. Save it without thousands separators."
    )


def _settle_commas(table: pd.DataFrame) -> None:
    """In a file with decimal commas, give points to the numbers in columns that also hold text."""
    for at, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            text = column.astype(str).str.strip()
            _check_grouped(text[column.notna()], ".")
            if (decimal := text.str.fullmatch(r"[-+−]?\d+,\d+")).any():
                table.isetitem(at, column.mask(decimal, text.str.replace(",", ".")))


def to_numbers(column: pd.Series) -> pd.Series:
    """A column as floats, with NaN for text that is no number."""
    if not pd.api.types.is_numeric_dtype(column):
        text = column.astype(str).str.strip().str.replace("−", "-")
        # Thousands separators, where the decimal mark after them shows what they are.
        text = text.str.replace(THOUSANDS, "", regex=True)
        if not text.str.contains(r"\d\.\d").any():
            text = text.str.replace(",", ".")
        column = pd.to_numeric(text, errors="coerce")
    return column.astype(np.float64)


@contextmanager
def _workbook(path: Path, limit: int) -> Iterator[pd.ExcelFile]:
    with reading(path), warnings.catch_warnings(action="ignore", category=UserWarning):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()), limit)
        with pd.ExcelFile(path, engine="openpyxl") as book:
            yield book


def _cuts(path: Path) -> list[Iterator[list[str]]]:
    """The rows of each worksheet, or of a text file with each delimiter."""
    if path.suffix.lower() in EXCEL:
        with _workbook(path, MAX_WORDS_BYTES) as book:
            sheets = pd.read_excel(book, None, header=None, dtype=str, na_filter=False)
        return [iter(sheet.fillna(ERROR_CELLS[0]).to_numpy().tolist()) for sheet in sheets.values()]
    if suffix_of(path) not in TEXT:
        return []
    text, _ = _decode(path, _bytes(path, MAX_WORDS_BYTES))
    return [_split(StringIO(text, newline=None), delimiter) for delimiter in DELIMITERS]


@contextmanager
def _unpacking(path: Path) -> Iterator[Any]:
    if path.suffix.lower() != ".zip":
        openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
        with openers.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"(^|/)[._]|/$", name)]
        if len(names) != 1:
            raise InputError(f"{path.name} holds {len(names)} files. Unpack it, and open one.")
        with archive.open(names[0]) as file:
            yield file


def _bytes(path: Path, limit: int) -> bytes:
    check_size(path, path.stat().st_size, limit)
    if path.suffix.lower() not in PACKED:
        return path.read_bytes()
    limit = min(limit, MAX_UNPACKED_BYTES)
    with _unpacking(path) as file:
        if len(data := file.read(limit + 1)) > limit:
            raise InputError(f"{path.name} holds over {limit / 1e9:g} GB. Unpack it first.")
    return data


def _first_lines(path: Path) -> bytes:
    with _unpacking(path) as file:
        head = file.read(HEAD_BYTES) + file.readline(HEAD_BYTES) + file.readline(HEAD_BYTES)
    if len(head) > HEAD_BYTES and (end := max(head.rfind(b"\n"), head.rfind(b"\r"))) > 0:
        head = head[: end + end % 2]  # ends between characters, also in UTF-16
    return head


def _lines(data: bytes, encoding: str) -> TextIOWrapper:
    file = TextIOWrapper(BytesIO(data), encoding, errors="backslashreplace")
    if file.read(1) != "\N{BYTE ORDER MARK}":
        file.seek(0)
    return file


def _decode(path: Path, data: bytes) -> tuple[str, str]:
    """The text, and its encoding: Unicode if it is valid, and otherwise that of Windows."""
    from bs4 import UnicodeDammit

    unicode = json.detect_encoding(data)  # UTF-8, unless zeros or a mark show UTF-16
    decoded = UnicodeDammit(data, user_encodings=[unicode, "windows-1252"])
    text, encoding = decoded.unicode_markup, decoded.original_encoding
    if not text or "\0" in text[:16]:  # binary formats have zeros from the start
        raise InputError(
            f"{path.name} is not a text table. Save it as CSV (UTF-8) or as an .xlsx workbook."
        )
    return text, encoding or unicode


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _stripped(rows: Iterable[Iterable[str]]) -> Cells:
    return [[cell.strip() for cell in row] for row in rows]


def _find_header(rows: Cells, is_known: IsKnown) -> Header | None:
    """Tell titles, names and units from the numbers, or None if there are no numbers."""
    counts = [sum(bool(NUMBER.fullmatch(cell)) for cell in row) for row in rows[:HEAD_ROWS]]
    texts = [index for index, count in enumerate(counts) if count < 2]
    named = [index for index in texts if sum(map(is_known, rows[index])) >= 2]
    after = named[0] if named else -1
    start = next((i for i, count in enumerate(counts) if i > after and count >= 2), None)
    if start is None or len(rows[start]) < 3:
        return None
    candidates = [index for index in named or texts if index < start]
    at = max(candidates, key=lambda index: sum(map(bool, rows[index])), default=None)
    width = len(rows[start]) - (not rows[start][-1])
    if at is None or (not named and (sum(map(bool, rows[at])) < 3 or len(rows[at]) < width)):
        return Header([f"Column {n + 1}" for n in range(width)], {}, _text(rows[:start]), start)
    names = _names(rows[at], len(rows[start]))
    units = {
        name: cell
        for row in rows[at + 1 : start]
        for name, cell in zip(names, row, strict=False)
        if common_unit(cell) and sum(map(is_known, row)) < 2  # not a second row of names
    }
    return Header(names, units, _text(rows[:at]), start)


def _text(rows: Cells) -> str:
    return "\n".join(" ".join(row) for row in rows)


def _names(row: list[str], width: int) -> list[str]:
    """A header's names, without a comment sign, and in one piece where spaces split them."""
    if len(row) > width and row[-1].endswith("]"):
        row = re.findall(r"\S[^\]]*\]", " ".join(row))
    elif len(row) > width and row[0] == "#":
        row = row[1:]
    return [name.lstrip("#% ") for name in row]


def _has_decimal_commas(cells: list[str], delimiter: str) -> bool:
    """Numbers such as 1,200 decide only where no others do, and commas do not separate cells."""
    marked = [cell for cell in cells if NUMBER.fullmatch(cell) and re.search("[.,]", cell)]
    clear = [cell for cell in marked if not GROUPED.fullmatch(cell)]
    marked = clear if clear or delimiter == "," else marked
    return sum("," in cell for cell in marked) > sum("." in cell for cell in marked)


def _check_last_row(path: Path, table: pd.DataFrame) -> None:
    """Refuse a file that stops in the middle of a row."""
    filled = table.tail(HEAD_ROWS).notna().to_numpy()
    if len(filled) > 2 and filled[-1, 0] and (filled[:-1].all(axis=0) & ~filled[-1]).any():
        raise damaged(path, f"it stops in the middle of row {table.index[-1]}")
