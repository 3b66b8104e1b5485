"""The inputs of a batch: files, folders and sample sheets."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from natsort import natsorted

from ..analyses import Settings
from ..analyses.settings import FILES
from ..core.errors import InputError
from ..io import SUFFIXES as IMAGES
from ..io import Cells, companions, kind_of, names_positions, open_image, read_cells, scenes_of
from ..io.files import Location, files_in, is_zarr, reading
from ..io.kinds import TRACK_SUFFIXES
from ..io.stacks.folders import FRAME_SUFFIXES, is_one_set, position_folders
from ..io.stacks.images import on_disk
from ..io.stacks.tiff import first_page
from ..io.tables import ERROR_CELLS, one_spelling, plain_form
from .analysis import is_path

OUR_RECORDS = ("summary.json", "batch.json")
TABLES = TRACK_SUFFIXES - {".txt"}  # a .txt beside movies is a note, as a rule
MOST_DEPTH, PROBED_FILES, MOST_TITLE_ROWS = 5, 5, 30
# The columns of a sample sheet, and what else they may be called.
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


@dataclass(frozen=True)
class Sample:
    """One input of a batch. Its own `scene` and images take the place of those in the settings.

    Parameters
    ----------
    path : str or path
        A movie, tracks or a vector field.
    condition, replicate : str, optional
        Its group, and the independent experiment that it is from.
    scene : int, optional
        The position or well of an input with several, counted from 0. By default, all of them.
    mask, regions, signal_movie, ratio_movie : str, optional
        Paths of images.

    Examples
    --------
    >>> Sample("day1/plate.nd2", condition="control", scene=2).name
    'plate.nd2 scene 2'
    """

    path: Location
    condition: str | None = None
    replicate: str | None = None
    scene: int | None = None
    mask: str | None = None
    regions: str | None = None
    signal_movie: str | None = None
    ratio_movie: str | None = None

    @property
    def name(self) -> str:
        return Path(self.path).name + ("" if self.scene is None else f" scene {self.scene}")

    def own(self, settings: Settings) -> Settings:
        """The batch's settings, with what is particular to this input."""
        images = {name: str(path) for name in FILES if (path := getattr(self, name))}
        scene = {} if self.scene is None else {"scene": self.scene}
        return settings.updated(stack=scene, tracks=scene, images=images)


def find_samples(
    inputs: Any, settings: Settings | None = None, *, scene: int | None = None
) -> list[Sample]:
    """List what a batch would analyse.

    `inputs` is a path or a `Sample`, or several. A sample sheet gives its rows, and a folder what
    is inside it, unless it is the frames of one movie. An input that names no scene gives all of
    its scenes, or only `scene`.
    """
    settings = settings or Settings()

    @cache
    def wells(path: Path) -> list[str]:
        with suppress(InputError):  # it will fail with its own message
            return scenes_of(path, settings.stack, settings.tracks)
        return [""]

    found: dict[tuple[Any, ...], Sample] = {}
    given = [inputs] if is_path(inputs) or isinstance(inputs, Sample) else inputs
    for sample in _listed(given, settings):
        path = Path(sample.path).expanduser().resolve()
        scenes: Iterable[int | None] = [scene if sample.scene is None else sample.scene]
        if scenes == [None] and len(wells(path)) > 1:
            scenes = range(len(wells(path)))
        for one in (replace(sample, path=path, scene=number) for number in scenes):
            if found.setdefault((path, one.scene, one.mask, one.regions), one) != one:
                raise InputError(
                    f"{one.name} is listed twice, with different conditions or replicates. "
                    "Each movie can count only once."
                )
    if not found:
        raise InputError("There is nothing to analyse. Name movies, tracks or a sample sheet.")
    return _with_replicates(list(found.values()), wells)


def _with_replicates(samples: list[Sample], wells: Callable[[Path], list[str]]) -> list[Sample]:
    """Positions of one well or dish are no independent experiments, unless they are said to be."""
    paths = Counter(Path(path) for path, _ in {(one.path, one.scene) for one in samples})
    names = Counter(path.name for path in paths)

    def dish(path: Path, scene: int) -> str:
        well = wells(path)[scene] if scene < len(wells(path)) else ""
        return f"{path.name if names[path.name] == 1 else path} {well}".strip()

    return [
        replace(one, replicate=dish(Path(one.path), one.scene))
        if one.replicate is None and one.scene is not None and paths[Path(one.path)] > 1
        else one
        for one in samples
    ]


def _listed(inputs: Iterable[Any], settings: Settings) -> Iterator[Sample]:
    for given in inputs:
        if isinstance(given, Sample):
            yield given
        elif (rows := _read_sheet(path := Path(given).expanduser())) is not None:
            yield from rows
        else:
            # A folder with nothing to read stays in the list, to fail with its own message.
            yield from map(Sample, _inside(path, settings, MOST_DEPTH) or [path])


def _inside(path: Path, settings: Settings, depth: int) -> list[Path]:
    if not path.is_dir():
        return [path]
    holds_results = any((path / name).exists() for name in OUR_RECORDS)
    if not depth or (holds_results and depth < MOST_DEPTH):
        return []
    images = {file.resolve() for file in settings.images.files.values()}
    files = [
        file
        for file in files_in(path, IMAGES | TABLES)
        if file.is_file()
        and file.resolve() not in images
        and not (holds_results and file.name.startswith(("comparison", "pooled")))
    ]
    pictures = [file for file in files if file.suffix.lower() in IMAGES]
    if _is_one_input(path, pictures, settings):
        return [path]
    with reading(path):
        folders = natsorted(child for child in path.glob("[!.]*") if child.is_dir())
    below = [found for folder in folders for found in _inside(folder, settings, depth - 1)]
    # Beside movies, tracks would count the same cells twice.
    return (_each_once(pictures) or [file for file in files if not _is_sheet(file)]) + below


def _each_once(pictures: list[Path]) -> list[Path]:
    """Without the later files of a movie that is split in time: each opens all of it."""
    kept: dict[Any, Path] = {}
    for file in pictures:
        key: Any = file
        with suppress(InputError):
            key = first_page(file) if companions(file) else file
        kept.setdefault(key, file)
    return list(kept.values())


def _is_sheet(file: Path) -> bool:
    with suppress(InputError):
        return _read_sheet(file) is not None
    return True


def _is_one_input(folder: Path, pictures: list[Path], settings: Settings) -> bool:
    """Whether a folder is a store, or the frames of one movie, rather than a set of inputs."""
    with suppress(InputError):  # it has no files of its own to read
        if is_zarr(folder) or kind_of(folder) != "stack" or is_one_set(pictures):
            return True
    if not pictures and (positions := position_folders(folder)):
        inside = files_in(positions[0], IMAGES)
        return bool(inside) and _is_one_input(positions[0], inside, settings)
    frames = 0
    for file in pictures[:PROBED_FILES]:
        with suppress(InputError), on_disk():  # a damaged file says nothing either way
            image, axes = open_image(file).squeeze(), settings.stack.axes
            if len(axes) <= image.ndim if axes else {"t", "dim_0"} & set(image.dims):
                return False
            frames += file.suffix.lower() in FRAME_SUFFIXES
    return frames > 1


def _read_sheet(path: Path) -> list[Sample] | None:
    """The rows of a sample sheet, with absolute paths. None if this is not a sample sheet."""
    if (table := read_cells(path, _find_header)) is None:
        return None
    samples = {}
    try:
        columns = _columns(table)
        for role in columns.keys() & {"condition", "replicate"}:
            table.isetitem(columns[role], one_spelling(table.iloc[:, columns[role]]))
        for number, *row in table.itertuples():
            if cells := {role: row[at] for role, at in columns.items() if row[at]}:
                samples[number] = _sample(cells, number, path.absolute().parent)
        if not samples:
            raise InputError("no row names a file.")
        for role in ("condition", "replicate"):
            _check_filled(samples, role)
    except InputError as error:
        raise InputError(f"In the sample sheet {path.name}, {error}") from error
    return [Sample(**cells) for cells in samples.values()]


def _columns(table: pd.DataFrame) -> dict[str, int]:
    """The column for each role. One with the role's own name wins over its synonyms."""
    columns, header = {}, list(table.columns)
    for role in NAMES:
        named = [at for at, name in enumerate(header) if _role(name) == role]
        named = [at for at in named if _plain(header[at]) == role] or named
        named = [at for at in named if table.iloc[:, at].ne("").any()] or named
        if len({tuple(table.iloc[:, at]) for at in named}) > 1:
            raise InputError(
                f"the columns {' and '.join(header[at] for at in named)} could each be the {role}. "
                f"Name only the right one {role}."
            )
        if named:
            columns[role] = named[0]
    return columns


def _find_header(rows: Cells) -> int | None:
    """The row that names a path column, unless these are tracks."""
    if any(map(names_positions, rows[:MOST_TITLE_ROWS])):
        return None
    for index, row in enumerate(rows[:MOST_TITLE_ROWS]):
        roles = set(map(_role, row))
        # A title such as "File: plate 3" is one cell among others that mean nothing here.
        if "path" in roles and (len(roles - {None}) > 1 or "path" in map(_plain, row)):
            return index
    return None


def _plain(name: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", name.lower())


def _role(name: str) -> str | None:
    return next((role for role, names in NAMES.items() if re.fullmatch(names, _plain(name))), None)


def _sample(cells: dict[str, Any], number: int, folder: Path) -> dict[str, Any]:
    for role, cell in cells.items():
        if cell in ERROR_CELLS:
            raise InputError(f"row {number} has a spreadsheet error in place of its {role}.")
    if "path" not in cells:
        raise InputError(f"row {number} has no path.")
    if not re.fullmatch("[0-9]{1,9}", cells.get("scene", "0")):
        raise InputError(f"row {number} has the scene {cells['scene']!r}. Scenes count from 0.")
    for role in cells.keys() & {"path", *FILES}:
        typed = cells[role].strip('"').replace("\\", "/")  # as Windows copies a path
        # macOS stores the é of a file's name in another form than it is typed in.
        forms = [typed, *(unicodedata.normalize(form, typed) for form in ("NFC", "NFD"))]
        files = [folder / Path(form).expanduser() for form in forms]
        cells[role] = str(next(filter(os.path.exists, files), files[0]))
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
    plain = "".join(plain_form(name).casefold().split())
    return re.sub(r"^0+(?=\d)|\.0*$", "", plain)
