"""The same analysis of many inputs."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import work
from ..analyses import Settings, declared
from ..core.errors import InputError
from ..io.files import Location
from ..io.results import save_settings, write_csv, write_plot
from ..io.results.canvas import FORMATS, figure_of
from ..io.results.folders import Folder, check_writable, settled, updating
from ..io.results.writing import safe_name, write_text
from ..result import settings_fingerprint
from .analysis import as_settings
from .comparison import QUALITY, Batch, units_of
from .exports import REPORT, SETTINGS, SUMMARY, own_settings, run_one
from .reports import batch_page
from .samples import Sample, find_samples

RECORD, TABLE, COMPARISON = "batch.json", "movies.csv", "comparison.csv"
FIGURES = ("radius", "low", "high", *QUALITY, "valid", "leader_radius", "reliability")
COUNTS = ("leaders", "scored", "dimensions", "window", "lag", "stride")
COLUMNS = (
    *("name", "condition", "replicate", "status", "verdict", *FIGURES, *COUNTS, "signal", "input"),
    *("unit", "time_unit", "pixel_size", "frame_interval"),
    *("path", "folder", "fingerprint", "error"),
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
        Its ``table`` has a row for each of `inputs`. The files also keep the rows of a run with
        the same settings that finished in `folder` meanwhile.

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
    if not overwrite and _lacks_hashes(settled(folder, RECORD), fingerprint):
        _adopt(folder, dict(zip(names, samples, strict=True)), settings)
    before = settled(folder, RECORD)
    if not overwrite:
        _check_before(before, settings, _is_renewable(before, fingerprint, names))
    jobs = [(sample, folder, settings, overwrite) for sample in samples]
    client = work.cluster()
    found = _on_cluster(client, jobs, workers or 1) if client else _here(jobs, workers)
    own = dict(zip(names, list(found), strict=True))
    with updating(folder, RECORD) as now:
        rows = own
        if now.content != before.content and now.content.get("settings") == fingerprint:
            rows = now.content.get("rows", {}) | own  # another run has finished meanwhile
        _stage(_as_batch(rows, settings, folder), now.stage)
        done = [name for name, row in rows.items() if row["status"] != "failed"]
        now.commit(
            {"settings": fingerprint, "inputs": done, "rows": rows},
            renew=_is_renewable(now, fingerprint, rows),
            overwrite=overwrite,
            keep=own_settings(now),
        )
    return _as_batch(own, settings, folder)


def _is_renewable(folder: Folder, fingerprint: str, names: Iterable[str]) -> bool:
    """A batch may grow, but the table of a different one is not replaced."""
    done = set(folder.content.get("inputs", []))
    return not done or (folder.content.get("settings") == fingerprint and done <= set(names))


def _lacks_hashes(folder: Folder, fingerprint: str) -> bool:
    """Whether version 0.1.0 finished a batch with these settings here."""
    record = folder.content
    return record.keys() == {"settings", "inputs"} and record["settings"] == fingerprint


def _adopt(path: Path, samples: dict[str, Sample], settings: Settings) -> None:
    """Such a batch's files are untouched if its inputs' summaries give the very same bytes."""
    with suppress(KeyError, ValueError), updating(path, RECORD) as folder:
        states = pd.read_csv(path / TABLE)["status"]
        rows = {
            name: _done(samples[name], Folder(path / name, SUMMARY).content, settings)
            | {"status": state}
            for name, state in zip(folder.content["inputs"], states, strict=True)
        }
        _stage(_as_batch(rows, settings, path), folder.stage)
        folder.adopt({*folder.staged()} - {SETTINGS})


def _check_before(folder: Folder, settings: Settings, renew: bool) -> None:
    """Refuse before the long work what would be refused after it."""
    names = [TABLE, REPORT, RECORD, *([SUMMARY] if not folder.content else [])]
    with suppress(InputError):  # it is missing, or will be refused by name
        names += [SETTINGS] * (Settings.from_toml(folder.path / SETTINGS) != settings)
    folder.check(names, renew=renew)


def _as_batch(rows: dict[str, dict[str, Any]], settings: Settings, folder: Path) -> Batch:
    measures = _measures(settings)
    table = pd.DataFrame(list(rows.values())).reindex(columns=[*COLUMNS, *measures])
    reals = dict.fromkeys([*FIGURES, *measures], "float64")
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
    return _done(sample, summary, settings)


def _done(sample: Sample, summary: dict[str, Any], settings: Settings) -> dict[str, Any]:
    low, high = summary["interval"] or (None, None)
    found = {name: summary[name] for name in (*COLUMNS, *_measures(settings)) if name in summary}
    return _row(sample, **found, low=low, high=high, folder=_folder_of(sample))


def _row(sample: Sample, /, **found: Any) -> dict[str, Any]:
    """In plain values, as the record holds it."""
    given = {"condition": sample.condition, "replicate": sample.replicate}
    labels = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
    return {"name": sample.name, "path": str(sample.path), "status": "failed"} | labels | found
