"""Where a result came from. This imports nothing heavy, so an unchanged run is told quickly."""

import hashlib
import json
from dataclasses import dataclass
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any, Self

from .analyses import Settings
from .core.errors import InputError
from .work import tell_progress

VERSION = metadata.version("napari-infoflow")
BLOCK_BYTES = 2**23
LAZY_FRAMES = 8


@dataclass(frozen=True)
class Provenance:
    """The input's path, if it had one, the SHA-256 of its content, and the package version.

    `settings_fingerprint` is None unless the settings alone say how the input was analysed.
    """

    source: str | None = None
    fingerprint: str | None = None
    settings_fingerprint: str | None = None
    version: str = VERSION

    @classmethod
    def of(cls, data: Any, settings: Settings | None = None) -> Self:
        """Of a file or folder, or of a stack, tracks or a field in memory."""
        how = None if settings is None else settings_fingerprint(settings)
        if isinstance(data, str | PathLike):
            path = Path(data).expanduser().absolute()
            return cls(str(path), _file_fingerprint(path), how)
        return cls(None, _data_fingerprint(data), how)

    def matches(self, record: dict[str, Any]) -> bool:
        """Whether a summary or a file's header is of the same run, wherever the input was then."""
        names = ("fingerprint", "settings_fingerprint", "version")
        return all(record.get(name) == getattr(self, name) for name in names)


def _file_fingerprint(path: Path) -> str:
    """The SHA-256 of a file, or of the names and contents of the files in a folder."""
    digest = hashlib.sha256()
    try:
        files = _data_files(path) if path.is_dir() else [path]
        total, done = sum(file.stat().st_size for file in files), 0
        for file in files:
            if file != path:
                digest.update(ascii(file.relative_to(path).parts).encode())
            with file.open("rb") as stream:
                while block := stream.read(BLOCK_BYTES):
                    tell_progress(
                        "Checking the input", done // BLOCK_BYTES, total // BLOCK_BYTES + 1
                    )
                    digest.update(block)
                    done += len(block)
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()


def settings_fingerprint(settings: Settings) -> str:
    """The SHA-256 of some settings, in which an image counts by its content, not by its path."""
    contents = {name: _file_fingerprint(file) for name, file in settings.images.files.items()}
    values = settings.updated(images=contents).model_dump(mode="json")
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _data_files(folder: Path) -> list[Path]:
    """What a reader may open: a whole Zarr store, or else the folder's own visible files."""
    stores = [*folder.glob(".z[ag]*"), *folder.glob("zarr.json")]
    files = folder.rglob("*") if stores else folder.glob("[!.]*")
    return sorted(file for file in files if file.is_file())


def _data_fingerprint(data: Any) -> str:
    """A lazy stack counts by a few of its frames, so that it is not read twice."""
    import numpy as np
    import pandas as pd
    import xarray as xr

    from .core.data import in_memory

    if isinstance(data, pd.DataFrame):
        parts: Any = [pd.util.hash_pandas_object(data, index=False)]
    elif isinstance(data, xr.Dataset):
        parts = [data[name] for name in ("t", "y", "x", "vy", "vx")]
    else:
        every = -(-len(data) // LAZY_FRAMES) if data.chunks else 1
        parts = (in_memory(data.data[t]) for t in range(0, len(data), every))
    digest = hashlib.sha256(str(dict(getattr(data, "sizes", {}))).encode())
    for part in parts:
        digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
