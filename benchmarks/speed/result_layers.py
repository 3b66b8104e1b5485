"""From a result to layers, and the interactions that must feel immediate."""

import os
from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas as pd
from napari.components import ViewerModel

import napari_infoflow as nif
from napari_infoflow.viewer.layers.placement import Placement
from napari_infoflow.viewer.layers.result import ShownResult, show_result
from napari_infoflow.viewer.layers.stage import resize_circle, roles_layer

from .timing import best_time, row, timed

FRAMES = 20
IMMEDIATE = 0.1  # seconds


def measure():
    movie = nif.render(nif.simulate(260, 120, 384, 56, 2))
    analysing, result = timed(lambda: nif.analyze(movie))
    analysing = min(analysing, timed(lambda: nif.analyze(movie))[0])
    showing = best_time(lambda: nif.add_to_viewer(ViewerModel(), result))
    yield row("add_to_viewer, 384² movie", f"{showing:.2f} s, after {analysing:.2f} s of analysis")
    for cells in (1000, 1_000_000):
        yield from _cells(result, cells)


def _cells(filmed, count):
    """Made-up scores, so that only the drawing is timed."""
    rng = np.random.default_rng(0)
    y, x = rng.uniform(0, 24 * count**0.5, (2, count))
    t, cell = np.divmod(np.arange(FRAMES * count), count)
    tracks = pd.DataFrame({"track_id": cell, "t": t, "y": y[cell] + t, "x": x[cell]})
    net = rng.normal(0, 0.01, count)
    scores = {"y": y, "x": x, "net": net, "is_leader": net > 0.025, "confidence": 1.0}
    leaders = pd.DataFrame(scores).rename_axis("track_id")
    leaders.attrs = filmed.leaders.attrs | {"kind": "cells"}
    result = replace(filmed, field=None, tracks=tracks, leaders=leaders)

    shown = ShownResult(result, "cells", Placement.alone(result.calibration))
    building, layers = timed(shown.layers)
    viewer = ViewerModel()
    adding, added = timed(lambda: show_result(viewer, shown, layers))
    case = f"{count:,} cells over {FRAMES} frames"
    yield row(f"Layers, {case}", f"{building:.2f} s in the background, {adding:.2f} s to add")

    steps = cycle(range(FRAMES))
    actions = {
        "Drag the cutoff": lambda: resize_circle(added[-1], shown.stage, next(steps) + 9),
        "Step a frame": lambda: viewer.dims.set_current_step(0, next(steps)),
        "Mark a table row": lambda: roles_layer(shown.stage, [(7, "selected")], name="row"),
    }
    for name, action in actions.items():
        seconds = best_time(action)
        target = f"under {1000 * IMMEDIATE:.0f} ms"
        yield row(f"{name}, {case}", f"{1000 * seconds:.0f} ms", target, seconds < IMMEDIATE)
    yield row(f"Sort the table, {case}", f"{1000 * _sorting(leaders):.0f} ms")


def _sorting(leaders):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    from napari.qt import get_qapp

    from napari_infoflow.viewer.widgets.table import AgentTable

    _application = get_qapp()
    table, columns = AgentTable(), cycle((2, 4))
    table.fill(leaders)
    return best_time(lambda: table.agents.sort(next(columns)))
