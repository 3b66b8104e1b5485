"""The same analysis of many inputs."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextvars import copy_context
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from .. import work
from ..analyses import Settings
from ..core.errors import InputError
from ..core.words import count
from ..io.files import Location
from ..io.results import save_settings, write_csv, write_plot
from ..io.results.canvas import FORMATS
from ..io.results.writing import safe_name, write_text
from ..result.provenance import settings_fingerprint
from .analysis import as_settings
from .comparison import MEASURES, Comparison, compare, units_of
from .comparison_plots import comparison_figures
from .exports import REPORT, SETTINGS, SUMMARY, check_free, keep_own_settings, read_record, staging
from .reports import batch_page
from .runs import check_writable, run_one
from .samples import Sample, find_samples

RECORD, TABLE, COMPARISON = "batch.json", "movies.csv", "comparison.csv"
FIGURES = ("radius", "low", "high", *MEASURES[1:], "valid", "leader_radius", "reliability")
COUNTS = ("leaders", "scored", "dimensions", "window", "lag", "stride")
COLUMNS = (
    *("name", "condition", "replicate", "status", "verdict", *FIGURES, *COUNTS, "signal", "input"),
    *("unit", "time_unit", "pixel_size", "frame_interval"),
    *("path", "folder", "fingerprint", "error"),
)
LABEL = "Analysing the batch"

Job = tuple[Sample, Path, Settings, bool]  # the last is whether to overwrite


@dataclass(frozen=True, eq=False)
class Batch:
    """What `run_batch` found. ``str()`` sums it up in sentences.

    `table` has a row for every input. Its ``status`` is "done", "unchanged" (since an earlier run)
    or "failed", and its ``folder``, inside `folder`, holds that input's files.
    """

    table: pd.DataFrame
    settings: Settings
    folder: Path

    @property
    def failures(self) -> dict[str, str]:
        """The cause for each path that failed, with the scene added where one was named."""
        failed = self.table[self.table["status"] == "failed"].itertuples()
        return {str(Path(row.path).parent / row.name): row.error for row in failed}

    @cached_property
    def comparison(self) -> Comparison | None:
        """None unless there are at least two conditions."""
        return compare(self.table) if self.table["condition"].nunique() > 1 else None

    @property
    def headline(self) -> str:
        states = self.table["status"].value_counts()
        failed, unchanged = states.get("failed", 0), states.get("unchanged", 0)
        kept = f" ({unchanged} unchanged since an earlier run)" if unchanged else ""
        total = len(self.table)
        return f"Analysed {total - failed} of {count(total, 'input')}{kept}."

    def __str__(self) -> str:
        named = (why if path in why else f"{path}: {why}" for path, why in self.failures.items())
        failures = [f"Failed: {line}" for line in named]
        return "\n".join([self.headline, *failures, str(self.comparison or "")]).strip()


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
        Replace results whose data or settings have changed. Otherwise they are refused.
    workers : int, optional
        Threads for each input: by default all cores, or one on a cluster.
    """
    settings, folder = as_settings(settings), Path(folder).expanduser().absolute()
    samples = find_samples(inputs, settings)
    record = {"settings": settings_fingerprint(settings), "inputs": list(map(_folder_of, samples))}
    check_writable(folder)
    if not overwrite:
        _check_same_batch(folder, record, settings)
    jobs = [(sample, folder, settings, overwrite) for sample in samples]
    client = work.cluster()
    rows = list(_on_cluster(client, jobs, workers or 1) if client else _here(jobs, workers))
    table = pd.DataFrame(rows).reindex(columns=COLUMNS)
    table = table.astype(dict.fromkeys(COUNTS, "Int64") | dict.fromkeys(FIGURES, "float64"))
    table.attrs["units"] = units_of(table)
    batch = Batch(table, settings, folder)
    _write(batch, record)
    return batch


def _folder_of(sample: Sample) -> str:
    """The same in every run, and different for two inputs of one name."""
    identity = ascii(
        [str(part) for part in (sample.path, sample.scene, sample.mask, sample.regions)]
    )
    return (
        f"{safe_name(Path(sample.path).stem)}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    )


def _check_same_batch(folder: Path, record: dict[str, Any], settings: Settings) -> None:
    """A batch may grow, but the table of a different one is not replaced."""
    earlier = read_record(folder / RECORD)
    if "inputs" not in earlier:
        check_free(folder, [SUMMARY, TABLE, COMPARISON, REPORT])
        if (folder / SETTINGS).exists() and Settings.from_toml(folder / SETTINGS) != settings:
            check_free(folder, [SETTINGS])
    elif earlier["inputs"] and (
        earlier.get("settings") != record["settings"] or {*earlier["inputs"]} - {*record["inputs"]}
    ):
        check_free(folder, [TABLE])


def _here(jobs: list[Job], workers: int | None) -> Iterator[dict[str, Any]]:
    outer = copy_context()  # holds the caller's watcher
    cancelled: list[Exception] = []

    def relay(label: str, done: int, total: int) -> None:
        """One bar for the whole batch, which names the step that it is at."""
        step = f"{number + 1} of {len(jobs)}, {job[0].name}: {label}"
        try:
            outer.run(work.tell_progress, f"{step} ({done / max(total, 1):.0%})", number, len(jobs))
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
    low, high = summary["interval"] or (None, None)
    return _row(sample, **summary, low=low, high=high, folder=own.name)


def _row(sample: Sample, /, **found: Any) -> dict[str, Any]:
    labels = {"condition": sample.condition, "replicate": sample.replicate}
    return {"name": sample.name, "path": str(sample.path), "status": "failed"} | labels | found


def _write(batch: Batch, record: dict[str, Any]) -> None:
    drawn = comparison_figures(batch.comparison) if batch.comparison else {}
    with staging(batch.folder) as stage:
        done = batch.table["folder"].dropna().tolist()
        write_text(json.dumps(record | {"inputs": done}, indent=2), stage / RECORD)
        save_settings(batch.settings, stage / SETTINGS)
        keep_own_settings(stage, batch.folder)
        write_csv(batch.table, stage / TABLE)
        write_text(batch_page(batch, drawn, batch.folder), stage / REPORT)
        if batch.comparison:
            write_csv(batch.comparison.table, stage / COMPARISON)
        for name, figure in drawn.items():
            for kind in FORMATS:
                write_plot(figure, stage / f"comparison_{name}.{kind}")
        for stale in (COMPARISON, *(f"comparison_{n}.{k}" for n in MEASURES for k in FORMATS)):
            if not (stage / stale).exists():
                (batch.folder / stale).unlink(missing_ok=True)
        for file in sorted(stage.iterdir()):  # the record first, so that a rerun knows the rest
            file.replace(batch.folder / file.name)
