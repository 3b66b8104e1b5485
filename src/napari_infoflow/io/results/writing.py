"""Write files whole or not at all."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...core.errors import InputError
from ..files import Location

LONGEST_NAME = 60


class ExistsError(InputError):
    """Writing would replace an earlier, different result."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror or error}. Choose another folder."
        ) from error


@contextmanager
def replacing(location: Location) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `location` once it is safely on disk."""
    path = Path(location).expanduser()
    temporary = path.with_name(f".{secrets.token_hex(6)}.part")
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            with suppress(OSError):
                temporary.unlink()


def write_text(text: str, path: Location) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8", errors="backslashreplace")


def safe_name(name: object) -> str:
    """Any text as a short name that every file system, and netCDF, accepts."""
    return re.sub(r"[^\w-]+", "_", str(name))[:LONGEST_NAME].lstrip("_-") or "unnamed"


def safe_names(names: Iterable[object], taken: Iterable[str] = ()) -> list[str]:
    """A `safe_name` for each, all different, also where letter case is ignored."""
    used, chosen = {name.lower() for name in taken}, []
    for name in map(safe_name, names):
        while name.lower() in used:
            name += "_"
        used.add(name.lower())
        chosen.append(name)
    return chosen
