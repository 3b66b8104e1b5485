"""A result as a folder of files, and one input as such a folder unless it holds that run."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from ..analyses import LEADERS, RADIUS, Declaration, Settings, columns_of, laws_with_units
from ..core.errors import InputError
from ..flow import flow_map
from ..io import stands_alone
from ..io.files import Location, existing
from ..io.results import figures, load, save, save_settings, summary_figure, write_map, write_plot
from ..io.results.canvas import FORMATS
from ..io.results.folders import Folder, check_writable, settled, updating
from ..io.results.netcdf import holds, read_header
from ..io.results.tables import maps_in, write_table
from ..io.results.writing import safe_names, write_text
from ..provenance import Provenance
from ..result import Extra, Result
from ..work import tell_progress
from .analysis import analyze, provenance_of
from .movies import write_movie
from .records import REPORT, RESULT, SETTINGS, SUMMARY, WHOLE_FILE, is_complete
from .reports import movie_page

MOVIE, CAPTION = "movie", "plots/summary_caption.txt"
MOST_CSV_VECTORS = 3_000_000  # more stay in the result file and the maps


def export(
    result: Result, folder: Location, *, movie: str | None = None, overwrite: bool = False
) -> list[Path]:
    """Write a result with its summary, settings, report, tables, maps and plots.

    Parameters
    ----------
    result : Result
    folder : str or path
        Nothing in it changes unless every file can be written.
    movie : "mp4" or "gif", optional
        Also write ``movie.mp4`` or ``movie.gif``, as `write_movie` does.
    overwrite : bool
        Replace the files of a different result, and your own or edited files of the same names.
        Otherwise they are refused. No other file of yours is ever deleted.

    Returns
    -------
    list of Path
        The files of the export.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.export(nif.Result(tracks=nif.simulate(9, 9)), "results")[0].name
    'result.nc'
    """
    folder = Path(folder).expanduser()
    return [folder / name for name in _export(result, folder, overwrite, movie=movie)["files"]]


def add_movie(folder: Path, kind: str, *, overwrite: bool = False) -> Path:
    """Give an export its movie, if it has none. As one of its files, that never outlives it."""
    file = folder / f"{MOVIE}.{kind}"
    if settled(folder, SUMMARY).is_ours(file.name):
        return file
    with updating(folder, SUMMARY) as earlier:
        if earlier.is_ours(RESULT) and earlier.is_ours(SUMMARY):  # the rest needs no redrawing
            write_movie(load(folder / RESULT), earlier.stage / file.name)
            earlier.add("files", overwrite=overwrite)
            return file
    export(load(folder / RESULT), folder, movie=kind, overwrite=overwrite)
    return file


def run_one(
    source: Location,
    folder: Path,
    settings: Settings,
    *,
    overwrite: bool = False,
    workers: int | None = None,
    only_scene: bool = False,
) -> dict[str, Any]:
    """Analyse and export. Returns the summary, with the ``status`` "done" or "unchanged".

    A caller that knows the source to have one scene says so, for `unchanged_run`.
    """
    source = existing(source)
    if source.resolve() == folder.resolve():
        raise InputError("The results need a folder of their own, apart from the movie's frames.")
    provenance = provenance_of(source, settings)
    earlier = settled(folder, SUMMARY)
    if _holds_run(folder, provenance, settings):
        if provenance.matches(earlier.content) and is_complete(earlier):
            return earlier.content | {"status": "unchanged"}
    elif not overwrite:
        earlier.check([RESULT, SUMMARY, REPORT], renew=False)
    check_writable(folder)
    result = analyze(source, settings, workers=workers, provenance=provenance)
    run = {WHOLE_FILE: True} if only_scene and stands_alone(source) else {}
    return _export(result, folder, overwrite, run=run) | {"status": "done"}


def own_settings(folder: Folder) -> list[str]:
    """The settings file, if the folder's says the same as the staged one. It stays as typed."""
    with suppress(InputError):
        if Settings.from_toml(folder.path / SETTINGS) == Settings.from_toml(
            folder.stage / SETTINGS
        ):
            return [SETTINGS]
    return []


def _export(
    result: Result,
    path: Path,
    overwrite: bool,
    run: dict[str, Any] | None = None,
    movie: str | None = None,
) -> dict[str, Any]:
    """Returns the summary. A `run` adds to it, and renews its own files wherever its input was."""
    with updating(path, SUMMARY) as folder:
        if movie:
            write_movie(result, folder.stage / f"{MOVIE}.{movie}")
        _write_all(result, folder.stage)
        names = [RESULT, *(name for name in folder.staged() if name != RESULT), SUMMARY]
        held = holds(path / RESULT, result)
        renew = held or (run is not None and _holds_run(path, result.provenance, result.settings))
        keep = own_settings(folder) + [RESULT] * held
        summary = result.summary() | (run or {}) | {"files": names}
        folder.commit(summary, renew=renew, overwrite=overwrite, keep=keep)
    return summary


def _holds_run(folder: Path, provenance: Provenance, settings: Settings) -> bool:
    """A result that was extended in napari keeps its first fingerprints, so settings count too."""
    try:
        header = read_header(folder / RESULT)
        saved, wanted = Settings.parse(header["settings"]), Settings.parse(settings.to_toml())
    except InputError:
        return False
    same = saved.model_copy(update={"images": wanted.images}) == wanted
    return same and provenance.matches(header)


def _write_all(result: Result, folder: Path) -> None:
    save(result, folder / RESULT)
    save_settings(result.settings, folder / SETTINGS, mask=result.mask, regions=result.regions)
    tables, drawn = _tables(result), figures(result)
    if drawn:
        drawn = {"summary": summary_figure(result)} | drawn
        write_text(f"{drawn['summary'].get_label()}\n", folder / CAPTION)
    files = dict(zip(drawn, safe_names(drawn), strict=True))
    huge = result.field is not None and result.field["vy"].size > MOST_CSV_VECTORS
    jobs: dict[str, Callable[..., Any]] = {
        f"{name}.csv": partial(write_table, part, columns=columns_of(part, declaration))
        for name, (part, declaration) in tables.items()
        if name != "vectors" or not huge
    }
    maps = _maps({name: part for name, (part, _) in tables.items()})
    jobs |= {f"maps/{name}.tif": partial(write_map, values) for name, values in maps.items()}
    for name, figure in drawn.items():
        jobs |= {f"plots/{files[name]}.{kind}": partial(write_plot, figure) for kind in FORMATS}
    for done, (name, write) in enumerate(jobs.items()):
        tell_progress("Writing files", done, len(jobs) + 1)
        write(folder / name)
    written = {name: (folder / f"plots/{file}.png").read_bytes() for name, file in files.items()}
    write_text(movie_page(result, drawn, written), folder / REPORT)


def _tables(result: Result) -> dict[str, tuple[Extra, Declaration | None]]:
    """By file name, each with its declaration if the result knows it."""
    tables: dict[str, Any] = {"vectors": (result.field, None), "leaders": (result.leaders, LEADERS)}
    if result.is_tracked_movie:
        tables |= {"tracks": (result.tracks, None), "cell_leaders": (result.cell_leaders, LEADERS)}
    if radius := result.radius:
        tables |= {
            "laws": (laws_with_units(radius), None),
            "te_vs_cutoff": (radius.curve, None),
            "direct_influence": (radius.profile, RADIUS),
        }
    for file, name in zip(safe_names(result.extras, tables), result.extras, strict=True):
        found, declaration = result.extras[name], result.declaration_of(name)
        for part, table in (declaration.tables(found) if declaration else {"": found}).items():
            tables[f"{file}_{part}" if part else file] = table, declaration
    return {name: table for name, table in tables.items() if table[0] is not None}


def _maps(tables: dict[str, Extra]) -> dict[str, xr.DataArray]:
    maps = {
        f"{name}_{column}" if column else name: values
        for name, part in tables.items()
        for column, values in maps_in(part).items()
    }
    if isinstance(field := tables.get("vectors"), xr.Dataset):
        maps["vectors_speed"] = flow_map(field, "speed")
    return dict(zip(safe_names(maps), maps.values(), strict=True))
