"""The ``infoflow`` command. The analysis is imported only when it runs, so that help is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, make_dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Group, Parameter, validators

from .analyses.registry import extra_names
from .analyses.settings import FILES, SECTIONS, Settings
from .core.errors import InputError
from .settings.base import Seconds

PLUGIN = "napari-infoflow"
QT_BINDINGS = ("PyQt6", "PySide6", "PyQt5")
FAILED, INTERRUPTED = 1, 130
CONNECT_SECONDS, LOG_SECONDS = 15, 30
# Imports and compiling make millions of objects, which Python would search for garbage every 700.
OBJECTS_PER_COLLECTION = 50_000


def _app() -> App:
    """Built for each command line, so that it offers the extras that are registered by then."""
    app = App(
        name="infoflow",
        help="Flow, interaction radius and leaders of moving cells, from a time-lapse or from "
        "tracks.",
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    run.__annotations__["extra"] = list[Literal[*sorted(extra_names())]] | None  # type: ignore[misc]
    for command in (run, demo, export):
        app.command(command)
    return app


def _options() -> Any:
    """An option for each setting. A name that several sections have sets it in all of them."""
    fields: dict[str, Any] = {}
    for order, (section, model) in enumerate(SECTIONS.items()):
        group = Group(f"Settings: {section}", sort_key=order)
        for name, field in model.model_fields.items():
            kind = {"box": float, "columns": dict[str, str]}.get(name, field.annotation)
            kind = str if kind in (Seconds, Seconds | None) else kind  # such as "30 min"
            default = "" if field.default in (None, {}) else f" Default: {field.default}."
            switch = [f"--no-{name.replace('_', '-')}"] if kind in (bool, bool | None) else []
            about = Parameter(
                help=f"{field.title}. {field.description}{default}", group=group, negative=switch
            )
            fields.setdefault(name, Annotated[kind | None, about])
    options = make_dataclass("Options", [(name, kind, None) for name, kind in fields.items()])
    options.__module__ = __name__  # cyclopts does not look inside classes of the module "types"
    return Annotated[options | None, Parameter(name="*")]


Options: Any = _options()
Output = Annotated[Path, Parameter(alias="-o")]
MovieKind = Literal["mp4", "gif"] | None
Workers = Annotated[int | None, Parameter(validator=validators.Number(gte=1))]


def run(
    *inputs: Path,
    output: Output,
    settings: Path | None = None,
    extra: list[str] | None = None,
    movie: MovieKind = None,
    overwrite: bool = False,
    workers: Workers = None,
    scheduler: str | None = None,
    options: Options = None,
) -> int:
    """Analyse one input, or a batch of them.

    Parameters
    ----------
    inputs
        Movies, tracks, vector fields, folders of them, or a sample sheet with the columns path,
        condition and replicate.
    output
        The folder for the results. Running again into it redoes only what is missing.
    settings
        A settings file, as the widgets save it. The options below override it.
    extra
        A further analysis to run. Repeat it for several.
    movie
        Also write movie.mp4 or movie.gif, with what was found drawn on each frame.
    overwrite
        Replace results from other data or settings, and edited files of the same names.
    workers
        Threads to use. By default, all cores.
    scheduler
        The address of a Dask scheduler, to spread the work over its cluster.
    """
    chosen = _overridden(Settings.from_toml(settings) if settings else Settings(), options)
    chosen = chosen.updated(extras={name: chosen.extras.get(name, {}) for name in extra or []})
    from .pipeline.records import unchanged_run

    if len(inputs) == 1 and not movie:
        with _progress(kernels=False):
            summary = unchanged_run(inputs[0].expanduser(), output.expanduser(), chosen)
        if summary:
            return _tell(summary, output)
    from .pipeline import Sample, find_samples, run_batch

    # A batch takes every scene, whichever one the settings were tuned on.
    scene = options.scene if options else None
    samples = find_samples(inputs, chosen, scene=scene)
    alone = len(inputs) == 1 and Path(samples[0].path) == inputs[0].expanduser().resolve()
    only_scene = scene is None and len(samples) == 1
    if alone and (scene is not None or chosen.stack.scene or chosen.tracks.scene):
        samples = [Sample(samples[0].path)]
    with _cluster(scheduler):
        if len(inputs) == 1 and samples == [Sample(samples[0].path)]:
            how = {"overwrite": overwrite, "workers": workers, "only_scene": only_scene}
            _run_one(Path(samples[0].path), output, chosen, **how)
            return _add_movies([output], movie, overwrite)
        with _progress(workers):
            batch = run_batch(samples, output, chosen, overwrite=overwrite, workers=workers)
    print(f"{batch}\nThe report is {output / 'report.html'}")
    done = batch.table.loc[batch.table["status"] != "failed", "folder"]
    status = _add_movies([output / name for name in done], movie, overwrite)
    return FAILED if batch.failures else status


def demo(
    sample: Literal["leader_zones", "flock", "tissue", "independent"] = "leader_zones",
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    overwrite: bool = False,
) -> int:
    """Analyse a simulated movie, and show it in napari.

    Parameters
    ----------
    sample
        The movie: cells with two leading zones, a flock of equals, a tissue, or independent cells.
    output
        Write the results to this folder instead. With no display, they go to infoflow-demo.
    overwrite
        Replace results that came from another sample.
    """
    from .io.files import sample_path

    movie = sample_path(f"{sample}.tif")
    if output is None and not (obstacle := _why_no_window()):
        return _show(movie)
    if output is None:
        print(f"{obstacle}, so the results are written as files.")
    folder = output or Path("infoflow-demo", sample)
    return _run_one(movie, folder, Settings(), overwrite=overwrite)


def export(
    result: Path, *, output: Output, movie: MovieKind = None, overwrite: bool = False
) -> int:
    """Write the tables, maps, plots and report of a saved result.

    Parameters
    ----------
    result
        A result file (.nc).
    output
        The folder for the files.
    movie
        Also write movie.mp4 or movie.gif, with what was found drawn on each frame.
    overwrite
        Replace the files of another result.
    """
    from . import pipeline
    from .io.results import load

    with _progress(workers=1):
        files = pipeline.export(load(result), output, movie=movie, overwrite=overwrite)
    print(f"Wrote {len(files)} files to {output}")
    return 0


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    for stream in (sys.stdout, sys.stderr):  # µm, in a pipe on Windows
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if arguments is None:  # the process is ours
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)  # so that Python does not take every library apart
    try:
        status = _app()(arguments)
    except (InputError, OSError) as error:
        status = _complain(str(error), FAILED)
    except MemoryError:
        status = _complain("There is not enough memory. Crop, or use fewer --workers.", FAILED)
    except KeyboardInterrupt:
        status = _complain("Stopped. Run the same command to carry on.", INTERRUPTED)
    sys.exit(status)


def _complain(message: str, status: int) -> int:
    print(f"infoflow: {message}", file=sys.stderr)
    return status


def _overridden(settings: Settings, options: Any) -> Settings:
    given = {k: v for k, v in (asdict(options) if options else {}).items() if v is not None}
    given |= {name: str(Path(given[name]).expanduser().absolute()) for name in given.keys() & FILES}
    return settings.updated(
        **{
            section: {name: value for name, value in given.items() if name in model.model_fields}
            for section, model in SECTIONS.items()
        }
    )


def _run_one(source: Path, folder: Path, settings: Settings, **options: Any) -> int:
    from .pipeline import run_one

    with _progress(options.get("workers")):
        summary = run_one(source, folder.expanduser(), settings, **options)
    return _tell(summary, folder)


def _tell(summary: dict[str, Any], folder: Path) -> int:
    if summary["status"] == "unchanged":
        print("The data and settings are unchanged since the run in this folder.")
    print(*summary["sentences"].values(), f"The report is {folder / 'report.html'}", sep="\n")
    return 0


def _add_movies(folders: Sequence[Path], kind: MovieKind, overwrite: bool) -> int:
    """One that fails does not stop the others."""
    from .pipeline.exports import add_movie

    if kind is None:
        return 0
    status = 0
    for folder in folders:
        try:
            with _progress(workers=1):
                file = add_movie(folder.expanduser(), kind, overwrite=overwrite)
            print(f"The movie is {file}")
        except InputError as error:
            status = _complain(str(error), FAILED)
    return status


@contextmanager
def _progress(workers: int | None = None, *, kernels: bool = True) -> Iterator[None]:
    """A progress bar on a terminal. In a log, a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from .work import watch

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, logged = bar.add_task("Reading"), console.get_time()

    def show(label: str, done: int, total: int) -> None:
        nonlocal logged
        bar.update(task, description=label, completed=done, total=total + 1e-9)  # never "finished"
        if bar.disable and console.get_time() > logged + LOG_SECONDS:
            logged = console.get_time()
            console.print(f"[{done / max(total, 1):4.0%}] {label}")

    with bar, watch(show), _compiling(console, workers) if kernels else nullcontext():
        yield


@contextmanager
def _compiling(console: Any, workers: int | None) -> Iterator[None]:
    """If a kernel must be compiled, say so, and let the other cores compile those to come."""
    from numba.core import event

    from .pipeline import warming

    class FirstCompilation(event.Listener):
        helpers: list[Any] | None = None

        def on_start(self, _: event.Event) -> None:
            if self.helpers is None:
                self.helpers = warming.start(warming.BESIDE_A_RUN[: warming.spare_cores(workers)])
                console.print("Preparing the fast code for this computer. This happens only once.")

        def on_end(self, _: event.Event) -> None:
            """numba requires this method."""

    try:
        with event.install_listener("numba:compile", first := FirstCompilation()):
            yield
    finally:
        warming.stop(first.helpers or [])


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    if not find_spec("distributed"):
        raise InputError('A cluster needs Dask: pip install "napari-infoflow[cluster]".')
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        yield


def _why_no_window() -> str:
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        return "There is no display"
    if not any(map(find_spec, QT_BINDINGS)):
        return 'napari needs Qt (pip install "napari-infoflow[gui]")'
    return ""


def _show(movie: Path) -> int:
    import napari

    from .pipeline import analyze
    from .viewer.layers import add_to_viewer

    with _progress():
        result = analyze(movie)
    print(result)
    viewer = napari.Viewer()
    add_to_viewer(viewer, result)
    viewer.window.add_plugin_dock_widget(PLUGIN, "Influence")
    napari.run()
    return 0
