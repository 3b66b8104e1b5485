"""The further questions that can be put to an analysis, one at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ....core.data import Calibration
from ....core.errors import InputError
from ....core.words import count, digits
from ....influence import AGENT_NOUNS, FALSE_DISCOVERY_RATE, MOST_IN_MATRIX
from ...layers.result import ShownResult
from ..editors import Choice, Whole
from ..parts import Answer, Fold
from ..plot import GREEN, PINK, Plot
from .base import AnalysisDock
from .drawing import band, bars, error_bars, label, zero_line
from .plots import RadiusPlots

MOST_TICKS = 12


class View(NamedTuple):
    title: str
    about: str


VIEWS = {
    "influence_by_direction": View(
        "Influence by direction", "Does a cell listen more to those ahead, beside or behind it?"
    ),
    "edge_profile": View(
        "Depth from the edge", "For a wound or a colony: speed and leader score behind the front."
    ),
    "leader_movie": View("Leader movie", "The leader score over a sliding window of time."),
    "strongest_links": View("Strongest links", "Arrows from the cell that leads to its follower."),
    "agent_radii": View(
        "Each cell's own radius", "How far each cell listens. It takes some hundreds of frames."
    ),
    "onset_times": View(
        "Onset of a wave", "When an intensity, a ratio or a track column first rises in each cell."
    ),
    "region_matrix": View(
        "Matrix of your regions", "Who predicts whom, among your own regions or a few cells."
    ),
    "te_vs_cutoff": View(
        "Average of single pairs",
        "Each pair's own TE, averaged, in the plots above. It takes few cells and many frames.",
    ),
}


class Views(Fold):
    """Each view joins the result, so that it is saved, exported and replayed with it."""

    def __init__(self, dock: AnalysisDock, radius_plots: RadiusPlots) -> None:
        super().__init__("More questions")
        self._dock, self._radius_plots = dock, radius_plots
        self.view = self.add(Choice({view.title: name for name, view in VIEWS.items()}))
        self.about = self.add(Answer())
        self.window_frames = self.add(Whole(2, 100_000), "Window (frames)", "Shorter is noisier.")
        self.links = self.add(Whole(1, 1000), "Links", "How many arrows to draw.")
        self.window_frames.put(30)
        self.links.put(20)
        self.show_button = self.add(dock.button("Show", "Work it out.", self.compute))
        self.answer = self.add(Answer())
        self.plot, self.second_plot = (self.add(Plot(dock.viewer)) for _ in range(2))
        self.view.edited.connect(self._draw)
        self.toggled.connect(lambda: dock.reveal(self))

    def present(self, analysis: ShownResult | None) -> None:
        self.setVisible(analysis is not None)
        kept = [name for name in VIEWS if analysis and name in analysis.result.extras]
        if kept and self.view.get() not in kept:
            self.view.put(kept[0])
        self._draw()

    def open(self, name: str) -> None:
        self.expand(animate=False)
        self.view.put(name)
        self.compute()

    def compute(self) -> None:
        options: dict[str, dict[str, Any]] = {
            "leader_movie": {"window": self.window_frames.get()},
            "strongest_links": {"count": self.links.get()},
            "te_vs_cutoff": {"average": "pairs"},
        }
        if (analysis := self._dock.analysis) is not None:
            name, agents = self.view.get(), len(analysis.stage.agents)
            if name == "region_matrix" and agents > MOST_IN_MATRIX:
                raise InputError(
                    f"A matrix shows up to {MOST_IN_MATRIX} regions or cells, not {agents:,}. Draw "
                    "regions in a Labels or Shapes layer, choose it under “Between”, and run again."
                )
            self._dock.extend(analysis, {name: options.get(name, {})}, self._arrive)

    def _arrive(self) -> None:
        self._draw()
        self._dock.reveal(self._radius_plots.te if self.view.get() == "te_vs_cutoff" else self)

    def _draw(self) -> None:
        name, analysis = self.view.get(), self._dock.analysis
        self.about.setText(VIEWS[name].about)
        self.rows.show_row(self.window_frames, name == "leader_movie")
        self.rows.show_row(self.links, name == "strongest_links")
        self.plot.hide()
        self.second_plot.hide()
        extra = analysis.result.extras.get(name) if analysis else None
        draw: Callable[[Any], str] = getattr(self, f"_{name}")
        self.answer.setText("" if extra is None else draw(extra))

    def _influence_by_direction(self, table: pd.DataFrame) -> str:
        places = np.arange(len(table))
        self.plot.start("The neighbour is", "Direct influence")
        bars(self.plot, places, table["weight"])
        error_bars(self.plot, places, table["weight"], 2 * table["error"])
        self.plot.name_ticks("bottom", list(table.index))
        return str(table.attrs["sentence"])

    def _edge_profile(self, table: pd.DataFrame) -> str:
        calibration = Calibration.of(table)
        for plot, name, caption, colour in (
            (self.plot, "speed", f"Speed ({calibration.speed_unit})", GREEN),
            (self.second_plot, "net", "Leader score (bit)", PINK),
        ):
            plot.start(f"Depth from the edge ({calibration.unit})", caption)
            zero_line(plot)
            band(plot, table.index, table[name], 2 * table[f"{name}_error"], colour=colour)
            plot.line(table.index, table[name], colour=colour, dots=True)
        return "The bands are 95% intervals, so one score in twenty is clear of zero by chance."

    def _leader_movie(self, table: pd.DataFrame) -> str:
        if not table["confidence"].any():
            return "There is no radius, so nobody leads at any time, and the layer is left clear."
        return (
            f"Move the time slider. Each frame shows the score over {table.attrs['window']} frames "
            "round it. These are not tested, and some colour comes by chance."
        )

    def _strongest_links(self, links: pd.DataFrame) -> str:
        if links.empty:
            return "There are no links to draw, since no influence was found."
        return (
            f"The arrows show the {count(len(links), 'link')} with the firmest evidence, from "
            "leader to follower. They are ranked, not tested."
        )

    def _agent_radii(self, table: pd.DataFrame) -> str:
        radii, unit = table["radius"].dropna(), table.attrs["unit"]
        noun = AGENT_NOUNS[table.attrs["kind"]]
        if radii.empty:
            return f"No single {noun} has a radius that this data can tell. More frames would help."
        numbers, edges = np.histogram(radii, 20, (0, 1.1 * radii.max()))
        self.plot.start(f"Own radius ({unit})", f"{noun.capitalize()}s")
        bars(self.plot, (edges[1:] + edges[:-1]) / 2, numbers, width=0.9 * edges[1])
        return (
            f"A radius was found for {len(radii):,} of {count(len(table), noun)}, with a median "
            f"of {digits(radii.median())} {unit}."
        )

    def _onset_times(self, table: pd.DataFrame) -> str:
        onsets, noun = table["onset"].dropna(), AGENT_NOUNS[table.attrs["kind"]]
        if onsets.empty:
            return f"The signal rises clear of its noise in no {noun}."
        return (
            f"The signal rises in {len(onsets):,} of {count(len(table), noun)}. Purple is early "
            f"and yellow late, in {Calibration.of(table).time_unit.replace('frame', 'frames')}."
        )

    def _region_matrix(self, matrix: xr.Dataset) -> str:
        te = matrix["te"].transpose("source", "target").to_numpy()
        clear = matrix["q"].transpose("source", "target").to_numpy() <= FALSE_DISCOVERY_RATE
        names, places = [str(name) for name in matrix["source"].values], np.arange(len(te))
        top = float(np.nanmax(te)) if clear.any() else 1.0  # chance is not stretched into colour
        self.plot.start("To", "From")
        self.plot.heat_map(te, places, places, limits=(0, top))
        if len(te) <= MOST_TICKS:
            for source, target in np.argwhere(clear):
                dark = te[source, target] > top / 2
                label(self.plot, target, source, "★", colour="black" if dark else "white")
        every = -(-len(te) // MOST_TICKS)
        for side in ("left", "bottom"):
            self.plot.name_ticks(side, [name * (i % every == 0) for i, name in enumerate(names)])
        if not clear.any():
            return "No transfer entropy between these is above chance."
        source, target = np.unravel_index(np.where(clear, te, -np.inf).argmax(), te.shape)
        return (
            f"Transfer entropy is above chance for {count(int(clear.sum()), 'pair')} (★). "
            f"It is largest from {names[source]} to {names[target]}: {te[source, target]:.3g} bit."
        )

    def _te_vs_cutoff(self, curve: xr.Dataset) -> str:
        if curve["te"].isnull().all():
            return "No single pair has enough frames for this."
        self._radius_plots.compare(curve)
        return "The pink curves in the plots above are the average of each pair's own TE."
