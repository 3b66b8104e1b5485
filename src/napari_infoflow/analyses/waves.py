"""Waves in a reporter, and the traces of single cells."""

from itertools import cycle

import numpy as np
import pandas as pd

from .. import assays
from ..core.data import Calibration
from ..core.plot import Colour, Plot, Series
from ..settings.base import SettingsModel, option
from .declaration import (
    LENGTH,
    POSITION,
    SPEED,
    TIME,
    Column,
    Declaration,
    Drawing,
    Lines,
    Measure,
    Places,
)

COLOURS: tuple[Colour, ...] = ("blue", "orange", "green", "pink", "grey")
ONSET, DISTANCE = Column("Onset", TIME), Column("Distance from the origin", LENGTH)
CLOCK = Column("Time", TIME)
ARC_POINTS = 73
MOST_ARCS = 4000  # so that hundreds of waves still make a layer that napari can step through


def _fronts(table: pd.DataFrame) -> pd.DataFrame:
    """The part of each wave's fitted front that is inside the field, in each frame."""
    interval, (low, high) = Calibration.of(table).frame_interval, table.attrs["corners"]
    waves, arcs = table.assign(centre=table.attrs["centres"]), []
    waves = waves.sort_values("cells", ascending=False)
    for wave in waves[
        waves["duration"].cumsum().shift(fill_value=0) < MOST_ARCS * interval
    ].itertuples():
        first, last = np.array([wave.start, wave.start + wave.duration]) / interval
        frames = np.arange(max(0, np.ceil(first)), last)
        entry = complex(wave.x - wave.centre[1], wave.y - wave.centre[0])
        radii = abs(entry) * (not wave.origin_seen) + wave.speed * interval * (frames - first)
        half = (
            np.pi
            if wave.origin_seen
            else min(np.pi, np.hypot(*np.subtract(high, low)) / abs(entry))
        )
        turns = np.exp(1j * (np.angle(entry) + np.linspace(-half, half, ARC_POINTS)))
        points = (radii[:, None] * turns).ravel()
        arc = {"y": wave.centre[0] + points.imag, "x": wave.centre[1] + points.real}
        arcs.append(pd.DataFrame({"t": frames.repeat(ARC_POINTS), **arc, "wave": wave.Index}))
    fronts = pd.concat(arcs, ignore_index=True)
    inside = ((fronts[["y", "x"]] >= low) & (fronts[["y", "x"]] <= high)).all(axis=1)
    breaks = ~inside | fronts[["t", "wave"]].diff().ne(0).any(axis=1)
    return fronts.assign(line=breaks.cumsum())[inside]


def _layers(table: pd.DataFrame) -> list[Drawing]:
    if table.empty:
        return []
    origins = table.assign(caption=[f"wave {number}" for number in table.index])
    return [Lines("wave fronts", _fronts(table)), Places("wave origins", origins)]


def _plots(table: pd.DataFrame) -> dict[str, Plot]:
    if table.empty:
        return {}
    onsets, series = pd.DataFrame(table.attrs["onsets"]), []
    largest = table.nlargest(len(COLOURS), "cells").sort_index()
    for wave, colour in zip(largest.itertuples(), COLOURS, strict=False):
        own, fit = onsets[onsets["wave"] == wave.Index], [wave.start, wave.start + wave.duration]
        series += [
            Series(own["distance"], own["onset"], style="dots", colour=colour),
            Series([0, wave.extent], fit, colour=colour, name=f"Wave {wave.Index}"),
        ]
    caption = "Each dot is the moment at which one cell rises. A flatter line is a faster wave."
    labels = DISTANCE.heading(table), ONSET.heading(table)
    return {"": Plot(*labels, tuple(series), caption=caption)}


def _median(name: str) -> Measure:
    column = WAVE_COLUMNS[name]
    return Measure(column._replace(label=f"Wave {name}"), lambda table: table[name].median())


WAVE_COLUMNS = {
    **POSITION,
    "start": Column("Start", TIME),
    "duration": Column("Duration", TIME),
    "speed": Column("Speed", SPEED),
    "speed_low": Column("Start of the speed's 95% interval", SPEED),
    "speed_high": Column("End of the speed's 95% interval", SPEED),
    "extent": Column("Extent", LENGTH),
    "cells": Column("Cells"),
    "motion": Column("Speed of the cells, with the wave", SPEED),
    "motion_error": Column("Its standard error", SPEED),
}
WAVES = Declaration(
    name="waves",
    title="Waves",
    question="Where do waves in a reporter start, and how fast do they spread?",
    function=assays.waves,
    topic="assays",
    columns=WAVE_COLUMNS,
    layers=_layers,
    plots=_plots,
    measures={
        "wave_rate": Measure(
            Column("Rate of waves", f"1/{TIME}"), lambda table: len(table) / table.attrs["length"]
        ),
        **{f"wave_{name}": _median(name) for name in ("speed", "extent", "duration")},
    },
)


class TraceOptions(SettingsModel):
    cells: tuple[int | str, ...] = option(
        (), "Cells", "The ids of the cells or regions to plot.", essential=True, max_length=20
    )


def _trace_plots(table: pd.DataFrame) -> dict[str, Plot]:
    lines = (
        Series(rows["time"], rows["value"], colour=colour, name=str(cell))
        for (cell, rows), colour in zip(table.groupby("cell"), cycle(COLOURS))
    )
    plot = Plot(CLOCK.heading(table), str(table.attrs["signal"]), tuple(lines))
    return {"": plot} if len(table) else {}


TRACES = Declaration(
    name="traces",
    title="Traces",
    question="The reporter of single cells against time.",
    function=assays.traces,
    options=TraceOptions,
    topic="assays",
    columns={"cell": Column("Cell"), "time": CLOCK, "value": Column("Signal")},
    sentence=lambda table: "" if len(table) else "Click some cells, or type their ids.",
    plots=_trace_plots,
)
