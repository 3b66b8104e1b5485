"""The same analysis of many inputs."""

import gc
import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import work
from ..analyses import Settings, declared, laws_with_units
from ..core.errors import InputError
from ..influence import LAWS
from ..io.files import Location
from ..io.results import load, save, save_settings, write_csv, write_plot
from ..io.results.canvas import FORMATS, figure_of
from ..io.results.folders import Folder, check_writable, settled, updating
from ..io.results.writing import safe_name, safe_names, write_text
from ..provenance import VERSION, settings_fingerprint
from ..result import Result
from .analysis import as_settings
from .comparison import QUALITY, Batch, units_of
from .exports import own_settings, run_one
from .pooling import is_movie, pooled_radius, with_route, with_time_step
from .records import REPORT, RESULT, SETTINGS, SUMMARY
from .reports import batch_page
from .samples import Sample, find_samples

RECORD, TABLE, COMPARISON, POOLED = "batch.json", "movies.csv", "comparison.csv", "pooled.csv"
FIGURES = ("radius", "low", "high", *QUALITY, "valid", "leader_radius", "reliability")
BY_LAW = [
    f"{law}_{name}" for law in LAWS for name in ("verdict", "reach", "low", "high", "strength")
]
COUNTS = ("leaders", "scored", "cell_leaders", "dimensions", "window", "lag", "stride")
COLUMNS = (
    *("name", "condition", "replicate", "status", "verdict", *FIGURES, *COUNTS, "signal", "input"),
    *("unit", "time_unit", "pixel_size", "frame_interval"),
    *("law", *BY_LAW, "path", "folder", "fingerprint", "error"),
)
LABEL = "Analysing the batch"

Job = tuple[Sample, Path, Settings, bool]  # the last is whether to overwrite


def run_batch(
    inputs: Any,
    folder: Location,
    settings: Settings | None = None,
    *,
    overwrite: bool = False,
    workers: int | None = None,
) -> Batch:
    """Analyse many inputs with the same settings, and compare their conditions.

    Each input is exported to a folder of its own, and one that fails does not stop the others.
    Unless they are given, whether to track the movies, the lag and the stride are chosen once for
    all, and kept in `folder`.
    Running it again redoes only what is missing. With an active ``distributed.Client``, the
    inputs are spread over its workers, which must see the same files.

    Parameters
    ----------
    inputs : path or Sample, or several
        Files, folders and sample sheets; see `find_samples`.
    folder : path
    settings : Settings, or the path of a settings file
    overwrite : bool
        Replace results whose data or settings have changed, and your own or edited files of the
        same names. Otherwise they are refused. No other file of yours is ever deleted.
    workers : int, optional
        Threads for each input: by default all cores, or one on a cluster.

    Returns
    -------
    Batch
        Its ``table`` has a row for each of `inputs`, and ``pooled`` one answer for each condition.
        That and the files also take in a run with the same settings that finished meanwhile.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.simulate(40, 25, 150, 45, 2).to_csv("cells.csv", index=False)
    >>> nif.run_batch(["cells.csv", "missing.csv"], "experiment").table["status"].tolist()
    ['done', 'failed']
    """
    settings, folder = as_settings(settings), Path(folder).expanduser().absolute()
    samples = find_samples(inputs, settings)
    fingerprint, names = settings_fingerprint(settings), list(map(_folder_of, samples))
    check_writable(folder)
    before = settled(folder, RECORD)
    if not overwrite:
        _check_before(before, settings, _is_renewable(before, fingerprint, names))
    timed = with_time_step(
        settings, with_route(settings, samples, folder), samples, folder, workers
    )
    plain = timed.model_copy(update={"tracking": settings.tracking})
    jobs = [(one, folder, timed if is_movie(one) else plain, overwrite) for one in samples]
    client = work.cluster()
    found = _on_cluster(client, jobs, workers or 1) if client else _here(jobs, workers)
    own = dict(zip(names, list(found), strict=True))
    with updating(folder, RECORD) as now:
        rows = own
        if now.content != before.content and now.content.get("settings") == fingerprint:
            rows = now.content.get("rows", {}) | own  # another run has finished meanwhile
        whole = _as_batch(rows, settings, folder)
        pools = _pool(whole, timed, now, workers)
        _stage(whole, now.stage)
        done = [name for name, row in rows.items() if row["status"] != "failed"]
        now.commit(
            {"settings": fingerprint, "inputs": done, "rows": rows, "pools": pools},
            renew=_is_renewable(now, fingerprint, rows),
            overwrite=overwrite,
            keep=own_settings(now),
        )
    return replace(whole, table=_as_batch(own, settings, folder).table)


def _pool(batch: Batch, settings: Settings, folder: Folder, workers: int | None) -> dict[str, Any]:
    """Give the batch one answer for each condition, and stage its file. Returns what each is of."""
    done = batch.table.dropna(subset=["condition", "verdict"]).groupby("condition", sort=False)
    records = {}
    for name, (condition, rows) in zip(safe_names(str(key) for key, _ in done), done, strict=True):
        name, files = f"pooled_{name}.nc", [folder.path / own / RESULT for own in rows["folder"]]
        record = [VERSION, settings_fingerprint(settings), *sorted(rows["folder"])]
        kept = folder.content.get("pools", {}).get(name) == record and folder.is_ours(name)
        kept = kept and (rows["status"] == "unchanged").all()
        try:
            found: Any = load(folder.path / name).radius if kept else pooled_radius(files, workers)
        except InputError as error:
            batch.unpooled[condition] = str(error)
        else:
            save(Result(radius=found, settings=settings), folder.stage / name)
            batch.pooled[condition], records[name] = found, record
    return records


def _is_renewable(folder: Folder, fingerprint: str, names: Iterable[str]) -> bool:
    """A batch may grow, but the table of a different one is not replaced."""
    done = set(folder.content.get("inputs", []))
    return not done or (folder.content.get("settings") == fingerprint and done <= set(names))


def _check_before(folder: Folder, settings: Settings, renew: bool) -> None:
    """Refuse before the long work what would be refused after it."""
    names = [TABLE, REPORT, RECORD, *([SUMMARY] if not folder.content else [])]
    with suppress(InputError):  # it is missing, or will be refused by name
        names += [SETTINGS] * (Settings.from_toml(folder.path / SETTINGS) != settings)
    folder.check(names, renew=renew)


def _as_batch(rows: dict[str, dict[str, Any]], settings: Settings, folder: Path) -> Batch:
    measures = _measures(settings)
    table = pd.DataFrame(list(rows.values())).reindex(columns=[*COLUMNS, *measures])
    reals = dict.fromkeys(
        [*FIGURES, *(n for n in BY_LAW if "verdict" not in n), *measures], "float64"
    )
    table = table.astype(dict.fromkeys(COUNTS, "Int64") | reals)
    table.attrs["units"] = units_of(table)
    return Batch(table, settings, folder)


def _measures(settings: Settings) -> list[str]:
    return [measure for name in settings.extras for measure in declared(name).measures]


def _stage(batch: Batch, stage: Path) -> None:
    drawn = {}
    if batch.comparison:
        drawn = {name: figure_of(plot) for name, plot in batch.comparison.plots().items()}
        write_csv(batch.comparison.table, stage / COMPARISON)
    for name, figure in drawn.items():
        for kind in FORMATS:
            write_plot(figure, stage / f"comparison_{safe_name(name)}.{kind}")
    if batch.pooled:
        laws = {
            name: laws_with_units(found).assign(unit=found.unit)
            for name, found in batch.pooled.items()
        }
        table = pd.concat(laws, names=["condition"])
        table.attrs = {}  # conditions may differ in their unit, so that has a column
        write_csv(table, stage / POOLED)
    save_settings(batch.settings, stage / SETTINGS)
    write_csv(batch.table, stage / TABLE)
    write_text(batch_page(batch, drawn, batch.folder), stage / REPORT)


def _folder_of(sample: Sample) -> str:
    """The same in every run, and different for two inputs of one name."""
    identity = ascii(
        [str(part) for part in (sample.path, sample.scene, sample.mask, sample.regions)]
    )
    return (
        f"{safe_name(Path(sample.path).stem)}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    )


def _here(jobs: list[Job], workers: int | None) -> Iterator[dict[str, Any]]:
    outer = copy_context()  # holds the caller's watcher
    cancelled: list[Exception] = []

    def relay(label: str, done: int, total: int) -> None:
        """One bar for the whole batch, which names the work in hand."""
        task = f"{number + 1} of {len(jobs)}, {job[0].name}: {label}"
        try:
            outer.run(work.tell_progress, f"{task} ({done / max(total, 1):.0%})", number, len(jobs))
        except Exception as error:
            cancelled.append(error)
            raise

    for number, job in enumerate(jobs):
        work.tell_progress(LABEL, number, len(jobs))
        with work.watch(relay):
            row = _attempt(*job, workers=workers)
        gc.collect(1)  # its figures, which the command line would leave for long
        if cancelled:
            raise cancelled[0]
        yield row
    work.tell_progress(LABEL, len(jobs), len(jobs))


def _on_cluster(client: Any, jobs: list[Job], workers: int) -> Iterator[dict[str, Any]]:
    from distributed import KilledWorker

    futures = [client.submit(partial(_attempt, workers=workers), *job, pure=False) for job in jobs]
    try:
        for future, job in zip(futures, jobs, strict=True):
            while not future.done():
                work.tell_progress(LABEL, sum(other.done() for other in futures), len(jobs))
                time.sleep(0.2)
            try:
                yield future.result()
            except KilledWorker:
                yield _row(job[0], error="Every worker that took it died, perhaps out of memory.")
    finally:
        client.cancel(futures)


def _attempt(
    sample: Sample, folder: Path, settings: Settings, overwrite: bool, workers: int | None
) -> dict[str, Any]:
    own = folder / _folder_of(sample)
    try:
        summary = run_one(
            sample.path, own, sample.own(settings), overwrite=overwrite, workers=workers
        )
    except InputError as error:
        return _row(sample, error=str(error))
    except Exception as error:  # whatever one input does, the others are worth having
        return _row(sample, error=f"{type(error).__name__}: {error}")
    low, high = summary["interval"] or (None, None)
    found = {name: summary[name] for name in (*COLUMNS, *_measures(settings)) if name in summary}
    return _row(sample, **found, low=low, high=high, folder=own.name)


def _row(sample: Sample, /, **found: Any) -> dict[str, Any]:
    """In plain values, as the record holds it."""
    given = {"condition": sample.condition, "replicate": sample.replicate}
    labels = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
    return {"name": sample.name, "path": str(sample.path), "status": "failed"} | labels | found
