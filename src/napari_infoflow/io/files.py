"""What every reader does first: find the file, check its size, and explain a failure."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from defusedxml import DefusedXmlException
from natsort import natsorted

from ..core.errors import InputError

Location = str | PathLike[str]

PACKAGE = Path(__file__).parents[1]
PACKED = {".gz", ".bz2", ".xz", ".zip"}
POSES = (
    "{} holds poses, with several points on each animal. Choose one body part, or average them, "
    "and save a CSV with the columns track, frame, x and y."
)
PIVLAB_EXPORT = "From PIVlab, use File > Export > Text file (ASCII), with file information."


def existing(location: Location) -> Path:
    """The absolute path of a file or folder that exists."""
    path = Path(location).expanduser().absolute()
    with reading(path):
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{location} does not exist. Check the name and the folder.")
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{path.name} is empty. Save or copy it again.")
    return path


def sample_path(name: str) -> Path:
    """A file of sample_stacks/, which is inside an installed package and beside src/ otherwise."""
    installed = PACKAGE / "sample_stacks"
    return (installed if installed.is_dir() else PACKAGE.parents[1] / "sample_stacks") / name


def unpacked(path: Path) -> Path:
    """tracks.csv for tracks.csv.gz."""
    return path.with_suffix("") if path.suffix.lower() in PACKED else path


def suffix_of(path: Path) -> str:
    """In lower case. A compressed text table counts as what it holds."""
    inner = unpacked(path).suffix.lower()
    return inner if inner in (".csv", ".tsv", ".txt", ".dat", ".vec") else path.suffix.lower()


def refuse_known(path: Path) -> None:
    """Say what to do with a file that a tracker or a PIV program saves, but that is not read."""
    if path.suffix.lower() == ".mat":
        raise InputError(f"{path.name} is a MATLAB file. {PIVLAB_EXPORT} Save tracks as CSV.")
    if path.suffix.lower() in (".h5", ".hdf5", ".slp"):
        import h5py

        with reading(path), h5py.File(path) as file:
            if {"node_names", "pred_points", "df_with_missing"} & {*file}:  # SLEAP, DeepLabCut
                raise InputError(POSES.format(path.name))
        raise InputError(f"{path.name} is an HDF5 file. Export tracks as CSV, or a movie as TIFF.")


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """A folder's visible files of some types, with frame 2 before frame 10."""
    with reading(folder):
        files = [file for file in folder.iterdir() if suffix_of(file) in suffixes]
    visible = (file for file in files if not file.name.startswith("."))
    return natsorted(visible, key=lambda file: file.stem.lower())


def check_choice(name: str, choice: int, count: int) -> None:
    if choice >= count:
        raise InputError(
            f"There is no {name} {choice}: this input has {count}, and they count from 0."
        )


def check_size(path: Path, size: int, limit: int) -> None:
    """Refuse more than `limit` bytes."""
    if size > limit:
        raise InputError(
            f"{path.name} holds {size / 1e9:.1f} GB, and the limit for this kind of file is "
            f"{limit / 1e9:g} GB. Export a shorter time range, or fewer columns."
        )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into a message.

    Keep ``work.report`` outside, or Cancel would be taken for a damaged file.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"You do not have permission to read {path}.") from error
    except DefusedXmlException as error:
        raise InputError(
            f"{path.name} declares XML entities, which are unsafe and are never expanded. "
            "Export it again from the program that made it."
        ) from error
    except Exception as error:
        raise damaged(path, str(error).strip()[:200] or type(error).__name__) from error


def damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path.name} cannot be read: it is damaged, cut short or not what its name says "
        f"({cause}). Copy or export it again."
    )


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def open_zarr(path: Path) -> Any:
    """A Zarr group or array, once it is certain that reading it unpickles nothing."""
    import zarr

    if _is_pickled(path):
        raise InputError(
            f"{path.name} holds pickled data, which is unsafe and is never loaded. "
            "Save it again with an ordinary compressor."
        )
    return zarr.open(path, mode="r")


def _is_pickled(node: Path) -> bool:
    """Whether any array at or below `node` names the pickle codec."""
    files = (node / name for name in (".zarray", ".zmetadata", "zarr.json"))
    layouts = [json.loads(file.read_bytes()) for file in files if file.is_file()]
    if re.search(r"'(id|name)': '(numcodecs\.)?pickle'", str(layouts)):
        return True
    is_array = any("shape" in layout for layout in layouts)
    return not is_array and any(_is_pickled(child) for child in node.iterdir() if child.is_dir())
