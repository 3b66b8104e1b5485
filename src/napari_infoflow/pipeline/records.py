"""What an export's folder says of its run. Nothing heavy is imported to find out."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ..analyses import Settings
from ..core.errors import InputError
from ..io.results.folders import Folder, settled
from ..provenance import Provenance, settings_fingerprint

RESULT, SUMMARY, SETTINGS, REPORT = "result.nc", "summary.json", "settings.toml", "report.html"
WHOLE_FILE = "whole_file"  # in a summary: the run was of one file, with no other scene or part


def is_complete(folder: Folder) -> bool:
    """Whether every file of the export is still there."""
    return all((folder.path / name).exists() for name in folder.content.get("files", []))


def unchanged_run(file: Path, path: Path, settings: Settings) -> dict[str, Any] | None:
    """The summary in the folder `path`, if it is surely of this file and these settings.

    With None, `run_one` may still find that the run is unchanged, by opening the files.
    """
    with suppress(InputError, OSError):  # the run itself will say why
        folder = settled(path, SUMMARY)
        if (
            folder.content.get(WHOLE_FILE)
            and folder.content.get("settings_fingerprint") == settings_fingerprint(settings)
            and file.is_file()
            and is_complete(folder)
            and all(map(folder.is_ours, (SUMMARY, RESULT)))
            and Provenance.of(file, settings).matches(folder.content)
        ):
            return folder.content | {"status": "unchanged"}
    return None
