"""Finding and linking nuclei beside trackpy, and the Cells preview."""

import os
from functools import partial
from itertools import cycle

import trackpy
from napari.components import ViewerModel
from qtpy.QtCore import QEventLoop
from qtpy.QtWidgets import QApplication

import napari_infoflow as nif
from napari_infoflow.viewer.widgets.workbench import Workbench

from ..nuclei import WIDTH, drawn_nuclei, nuclei_movie, real_nuclei
from .timing import best_time, row, timed

FRAMES = 40


def measure():
    cutouts = real_nuclei() or drawn_nuclei(0)
    movies = {
        zoom: nuclei_movie(cutouts, 0, zoom=zoom, cells=cells, frames=FRAMES)[0][:, :1024, :1024]
        for zoom, cells in ((1, 560), (0.5, 2150))
    }
    for zoom, movie in movies.items():
        ours = best_time(partial(nif.track, movie, workers=1)) / FRAMES
        _trackpy(movie[:2], zoom)
        peer = timed(partial(_trackpy, movie, zoom))[0] / FRAMES
        yield row(
            f"Tracking {len(nif.find_cells(movie)):,} nuclei of {WIDTH * zoom:g} px in 1024²",
            f"{ours * 1e3:.0f} ms a frame, trackpy {peer * 1e3:.0f} ms: {peer / ours:.1f}×",
            "4×",
            peer > 4 * ours,
        )
    step, resize = preview_times(movies[1])
    yield row(
        "Cells preview of 1024², to the updated layer",
        f"{step * 1e3:.0f} ms for another frame, {resize * 1e3:.0f} ms for another size",
        "200 ms",
        max(step, resize) < 0.2,
    )


def _trackpy(movie, zoom):
    """Its usual call, given the size and a threshold that leaves out the noise."""
    trackpy.quiet()
    spots = trackpy.batch(movie, int(WIDTH * zoom) | 1, minmass=1000 * zoom**2, processes=1)
    return trackpy.link(spots, 0.5 * WIDTH * zoom, memory=2)


def preview_times(movie):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    _app = QApplication.instance() or QApplication([])
    viewer = ViewerModel()
    viewer.add_image(movie)
    bench, loop = Workbench(viewer), QEventLoop()
    page = bench.open("Cells")
    page.preview.drawn.connect(loop.quit)
    page.preview.jobs.failed.connect(lambda: loop.exit(1))
    page.preview.tick.value = True
    loop.exec()
    frames, sizes = cycle((2, 0)), iter(range(18, 40))

    def answered(change):
        change()
        if loop.exec():
            raise RuntimeError(page.preview.answer.text())

    changes = (
        lambda: viewer.dims.set_current_step(0, next(frames)),
        lambda: page.form.put(diameter=next(sizes)),
    )
    return [best_time(partial(answered, change), 5) for change in changes]
