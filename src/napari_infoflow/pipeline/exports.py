"""A result as a folder of files for other programs."""

import filecmp
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xarray as xr

from .. import work
from ..analyses import Settings
from ..core.errors import InputError
from ..flow import flow_map
from ..io.files import Location
from ..io.results import figures, save, save_settings, write_csv, write_map, write_plot
from ..io.results.canvas import FORMATS
from ..io.results.maps import maps_in
from ..io.results.netcdf import holds
from ..io.results.writing import ExistsError, safe_names, write_text, writing
from ..result import Extra, Result
from .reports import movie_page

RESULT, SUMMARY, SETTINGS, REPORT = "result.nc", "summary.json", "settings.toml", "report.html"
STAGING = ".infoflow-"
MOST_CSV_VECTORS = 3_000_000  # more stay in the result file and the maps


def export(result: Result, folder: Location, *, overwrite: bool = False) -> list[Path]:
    """Write a result with its summary, settings, report, tables, maps and plots.

    Nothing in `folder` changes until every file is complete, and a different result is replaced
    only with `overwrite`. Returns the paths that were written.
    """
    folder = Path(folder).expanduser()
    with staging(folder) as stage:
        _write_all(result, stage)
        files = (file.relative_to(stage).as_posix() for file in stage.rglob("*.*"))
        # The result file goes first and the summary last: where they agree, all are there.
        names = [RESULT, *sorted(set(files) - {RESULT}), SUMMARY]
        summary = result.summary() | {"files": names}
        write_text(json.dumps(summary, indent=2), stage / SUMMARY)
        keep_own_settings(stage, folder)
        if not (overwrite or holds(folder / RESULT, result)):
            check_free(folder, [name for name in names if _differs(stage / name, folder / name)])
        stale = set(read_record(folder / SUMMARY).get("files", [])) - set(names)
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (stage / name).replace(folder / name)
        for file in (*folder.glob("*.*"), *folder.glob("maps/*.*"), *folder.glob("plots/*.*")):
            if file.relative_to(folder).as_posix() in stale:
                file.unlink()
    return [folder / name for name in names]


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A hidden folder inside `folder`. Those that a killed run left are removed."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for left in folder.glob(f"{STAGING}*"):
            shutil.rmtree(left, ignore_errors=True)
        with TemporaryDirectory(prefix=STAGING, dir=folder, ignore_cleanup_errors=True) as stage:
            try:
                yield Path(stage)
            except InputError as error:  # name the file as the user will know it
                raise type(error)(str(error).replace(stage, str(folder))) from error


def keep_own_settings(stage: Path, folder: Path) -> None:
    """A settings file that says the same already stays as it was typed."""
    with suppress(InputError):
        if Settings.from_toml(folder / SETTINGS) == Settings.from_toml(stage / SETTINGS):
            shutil.copyfile(folder / SETTINGS, stage / SETTINGS)


def check_free(folder: Path, names: list[str]) -> None:
    if taken := [name for name in names if (folder / name).exists()]:
        raise ExistsError(
            f"{folder} already holds {taken[0]}, from other data or settings. Choose another "
            "folder, or overwrite it (--overwrite on the command line)."
        )


def read_record(path: Path) -> dict[str, Any]:
    """The content of one of our JSON files; empty if it is missing or damaged."""
    with suppress(OSError, ValueError):
        if isinstance(record := json.loads(path.read_bytes()), dict):
            return record
    return {}


def _differs(new: Path, old: Path) -> bool:
    return not (old.is_file() and filecmp.cmp(new, old, shallow=False))


def _write_all(result: Result, folder: Path) -> None:
    save(result, folder / RESULT)
    save_settings(result.settings, folder / SETTINGS, mask=result.mask, regions=result.regions)
    tables, drawn = _tables(result), figures(result)
    huge = ["vectors"] * (result.field is not None and result.field["vy"].size > MOST_CSV_VECTORS)
    jobs: list[tuple[Any, Any, str]]
    jobs = [(write_csv, part, f"{name}.csv") for name, part in tables.items() if name not in huge]
    jobs += [(write_map, values, f"maps/{name}.tif") for name, values in _maps(tables).items()]
    for name, figure in zip(safe_names(drawn), drawn.values(), strict=True):
        jobs += [(write_plot, figure, f"plots/{name}.{kind}") for kind in FORMATS]
    for done, (write, content, name) in enumerate(jobs):
        work.tell_progress("Writing files", done, len(jobs) + 1)
        write(content, folder / name)
    write_text(movie_page(result, drawn), folder / REPORT)


def _tables(result: Result) -> dict[str, Extra]:
    own: dict[str, Any] = {"vectors": result.field, "leaders": result.leaders}
    if result.radius:
        own |= {"te_vs_cutoff": result.radius.curve, "direct_influence": result.radius.profile}
    extras = dict(zip(safe_names(result.extras, own), result.extras.values(), strict=True))
    return {name: part for name, part in (own | extras).items() if part is not None}


def _maps(tables: dict[str, Extra]) -> dict[str, xr.DataArray]:
    maps = {
        f"{name}_{column}" if column else name: values
        for name, part in tables.items()
        for column, values in maps_in(part).items()
    }
    if isinstance(field := tables.get("vectors"), xr.Dataset):
        maps["vectors_speed"] = flow_map(field, "speed")
    return dict(zip(safe_names(maps), maps.values(), strict=True))
