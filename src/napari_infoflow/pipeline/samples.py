"""The inputs of a batch: files, folders and sample sheets."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from natsort import natsorted

from ..analyses import Settings
from ..core.errors import InputError
from ..io import EXCEL, TEXT, kind_of, open_image
from ..io import SUFFIXES as IMAGES
from ..io.files import Location, files_in, is_zarr, reading
from .inputs import is_path
from .sheets import read_sheet

OUR_RECORDS = ("summary.json", "batch.json")
TABLES = {".xml", *TEXT, *EXCEL} - {".txt"}  # a .txt beside movies is a note, as a rule
MOST_DEPTH, PROBED_FILES = 5, 5


@dataclass(frozen=True)
class Sample:
    """One input of a batch. Its own `scene` and images take the place of those in the settings."""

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
        names = ("mask", "regions", "signal_movie", "ratio_movie")
        images = {name: str(path) for name in names if (path := getattr(self, name))}
        stack = {} if self.scene is None else {"scene": self.scene}
        return settings.updated(stack=stack, images=images)


def find_samples(inputs: Any, settings: Settings | None = None) -> list[Sample]:
    """List what a batch would analyse.

    `inputs` is a path or a `Sample`, or several. A sample sheet gives its rows, and a folder what
    is inside it, unless it is the frames of one movie.
    """
    settings = settings or Settings()
    found: dict[tuple[Any, ...], Sample] = {}
    for sample in _listed(
        [inputs] if is_path(inputs) or isinstance(inputs, Sample) else inputs, settings
    ):
        sample = replace(sample, path=Path(sample.path).expanduser().resolve())
        earlier = found.setdefault((sample.path, sample.scene, sample.mask, sample.regions), sample)
        if earlier != sample:
            raise InputError(
                f"{sample.name} is listed twice, with different conditions or replicates. "
                "Each movie can count only once."
            )
    if not found:
        raise InputError("There is nothing to analyse. Name movies, tracks or a sample sheet.")
    return list(found.values())


def _listed(inputs: Iterable[Any], settings: Settings) -> Iterator[Sample]:
    for given in inputs:
        if isinstance(given, Sample):
            yield given
        elif (rows := read_sheet(path := Path(given).expanduser())) is not None:
            yield from (Sample(**row) for row in rows)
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
        and not (holds_results and file.name.startswith("comparison"))
    ]
    pictures = [file for file in files if file.suffix.lower() in IMAGES]
    if _is_one_input(path, pictures, settings):
        return [path]
    with reading(path):
        folders = natsorted(child for child in path.glob("[!.]*") if child.is_dir())
    below = [found for folder in folders for found in _inside(folder, settings, depth - 1)]
    # Beside movies, tracks would count the same cells twice.
    return (pictures or [file for file in files if not _is_sheet(file)]) + below


def _is_sheet(file: Path) -> bool:
    with suppress(InputError):
        return read_sheet(file) is not None
    return True


def _is_one_input(folder: Path, pictures: list[Path], settings: Settings) -> bool:
    """Whether a folder is a store, or the frames of one movie, rather than a set of inputs."""
    with suppress(InputError):  # it has no files of its own to read
        if is_zarr(folder) or kind_of(folder) != "stack":
            return True
    frames = 0
    for file in pictures[:PROBED_FILES]:
        with suppress(InputError):  # a damaged file says nothing either way
            image, axes = open_image(file).squeeze(), settings.stack.axes
            if len(axes) <= image.ndim if axes else {"t", "dim_0"} & set(image.dims):
                return False
            frames += 1
    return frames > 1
