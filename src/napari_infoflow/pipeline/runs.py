"""One input to one folder, unless the folder holds that very run already."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..analyses import Settings
from ..core.errors import InputError
from ..io.files import Location, existing
from ..io.results.netcdf import read_header
from ..result import Provenance
from .analysis import analyze_known
from .exports import REPORT, RESULT, SUMMARY, check_free, export, read_record


def run_one(
    source: Location,
    folder: Path,
    settings: Settings,
    *,
    overwrite: bool = False,
    workers: int | None = None,
) -> dict[str, Any]:
    """Analyse and export. Returns the summary, with the ``status`` "done" or "unchanged"."""
    source = existing(source)
    if source.resolve() == folder.resolve():
        raise InputError("The results need a folder of their own, apart from the movie's frames.")
    provenance = Provenance.of(source, settings)
    summary, header = read_record(folder / SUMMARY), {}
    with suppress(InputError):
        header = read_header(folder / RESULT)
    same = provenance.matches(header) and _same_steps(Settings.parse(header["settings"]), settings)
    if same:
        complete = all((folder / name).exists() for name in summary.get("files", []))
        if provenance.matches(summary) and complete:
            return summary | {"status": "unchanged"}
    elif not overwrite:
        check_free(folder, [RESULT, SUMMARY, REPORT])
    check_writable(folder)
    result = analyze_known(source, provenance, settings, workers=workers)
    export(result, folder, overwrite=overwrite or same)
    return read_record(folder / SUMMARY) | {"status": "done"}


def _same_steps(saved: Settings, settings: Settings) -> bool:
    """A result that was extended in napari keeps the fingerprints that it was first made with."""
    wanted = Settings.parse(settings.to_toml())
    return saved.model_copy(update={"images": wanted.images}) == wanted


def check_writable(folder: Path) -> None:
    """Say so before a long analysis, and without leaving an empty folder behind."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{nearest} is not a folder that you can write in. Choose another one.")
