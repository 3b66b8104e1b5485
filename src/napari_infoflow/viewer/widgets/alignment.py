"""The Alignment page: do the arrows point the way that tracked cells move?"""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr
from napari.layers import Layer

from ...analyses.checks import ALIGNMENT, SCORE
from ...core.data import Calibration
from ...core.errors import InputError
from ...flow import alignment, alignment_landscape, alignment_map, alignment_vs_radius, piv
from ...settings.alignment import AlignmentSettings
from ..layers.arrows import is_field, replace_field
from ..layers.images import map_layer
from ..layers.lineage import Kept, Origin
from ..layers.showing import record_of
from ..layers.tracks import is_tracks, tracks_onto
from .forms import LayerPicker, SettingsForm
from .page import Page
from .parts import Answer, side_by_side
from .plots import PlotView
from .state import State


class AlignmentPage(Page):
    """Checks a flow against tracks, and finds the window that follows them best."""

    uses = ("open",)

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.add(
            Answer(
                "Check the arrows against tracked cells. The score is 1 where they agree, 0 where "
                "they are unrelated, and -1 where they are opposed."
            )
        )
        self.field = self.add(
            LayerPicker(self.viewer, is_field, nothing="none yet"), "Flow", "A layer of arrows."
        )
        self.tracks = self.add(
            LayerPicker(self.viewer, is_tracks, nothing="none yet"),
            "Tracks",
            "Tracks, or Labels in which each cell keeps its label.",
        )
        self.form = self.add(SettingsForm(AlignmentSettings))
        self.run_button = self.button(
            "Score", "Plot the score of each frame.", self.score, main=True
        )
        self.map_button = self.button("Map", "Add each arrow's score as a layer.", self.add_map)
        self.radius_button = self.button(
            "By distance", "Plot the score against how near a cell must be.", self.plot_radii
        )
        self.landscape_button = self.button(
            "Compare windows",
            "Measure a few frames with several windows. A click on the result applies one.",
            self.plot_landscape,
        )
        self.add(side_by_side(self.run_button, self.map_button, self.radius_button))
        self.add(self.landscape_button)
        self.answer = self.add(Answer())
        self.plot = self.add(PlotView(self, height=210))
        self._landscape: tuple[Layer, xr.DataArray] | None = None  # while it is in the plot
        self._scored: list[Origin] = []  # what the answer is of
        self._followed: tuple[Any, ...] = ()
        self.plot.clicked.connect(self._clicked)
        self.field.changed.connect(self.refresh)
        self.tracks.changed.connect(self.refresh)

    def refresh(self) -> None:
        """Follow the data set, and clear an answer that is of other arrows or tracks."""
        if (layers := (self.state.flow, self.state.tracks)) != self._followed:
            self._followed = layers
            for picker, layer in zip((self.field, self.tracks), layers, strict=True):
                picker.value = layer
        if self._scored != self._origins():
            self._landscape = None
            self.answer.setText("")
            self.plot.hide()

    def score(self) -> None:
        self._run(partial(alignment, radius=self.form.get().radius), self._show_score, "alignment")

    def add_map(self) -> None:
        layer = self.field.value

        def show(terms: xr.DataArray) -> None:
            name, placement = f"{layer.name} alignment", record_of(layer)["placement"]
            drawn = map_layer(terms, placement, name=name, signed=True, limits=(-1, 1), label=SCORE)
            self.state.keep(self.state.origin(layer), "alignment_map", Kept(terms), [drawn])
            self.say("Red is where arrows and cells agree, and blue where they are opposed.")

        self._run(partial(alignment_map, radius=self.form.get().radius), show, "alignment_map")

    def plot_radii(self) -> None:
        self._run(alignment_vs_radius, self._show_radii, "alignment_vs_radius")

    def plot_landscape(self) -> None:
        layer = self.field.value

        def work(_: xr.Dataset, tracks: pd.DataFrame) -> xr.DataArray:
            record = record_of(layer)
            if record.get("stack") is None:
                raise InputError("Windows can be compared only for a flow that was measured here.")
            options = record["settings"]["flow"].model_dump(exclude={"window"})
            return alignment_landscape(record["stack"], tracks, **options)

        self._run(work, partial(self._show_landscape, layer), "alignment_landscape")

    def apply_window(self, column: int) -> None:
        """Measure the flow again with one of the landscape's windows."""
        if self._landscape is None or not 0 <= column < self._landscape[1].sizes["window_ratio"]:
            return
        layer, landscape = self._landscape
        if layer not in self.viewer.layers:
            raise InputError("The flow layer of this plot was removed. Compare windows again.")
        window = int(landscape["window"][column])
        if layer is self.state.flow:
            self.state.flow_form.put(window=window)
        record = record_of(layer)
        settings = record["settings"]["flow"].model_copy(update={"window": window})

        def show(field: xr.Dataset) -> None:
            replace_field(
                self.viewer, layer, field, settings=record["settings"] | {"flow": settings}
            )
            self.state.remade(layer, self.state.flow_form, "window")
            self.say(f"“{layer.name}” now has a window of {window} px.")

        work = partial(piv, record["stack"], mask=record.get("mask"), **settings.model_dump())
        self.run(work, show, inputs=[layer])

    def _run(
        self, work: Callable[[xr.Dataset, pd.DataFrame], Any], done: Callable, name: str
    ) -> None:
        field, tracks = self.field.value, self.tracks.value
        if field is None:
            raise InputError("Measure the flow first, on the Flow page.")
        if tracks is None:
            raise InputError("Open tracks of the same movie first, or track its cells.")
        data, placement = record_of(field)["data"], record_of(field)["placement"]
        origins = self._origins()

        def keep(found: xr.DataArray) -> None:
            if origins == self._origins():
                self.state.keep(origins[0], name, Kept(found))
                self._scored = origins
                done(found)

        self.run(
            lambda: work(data, tracks_onto(tracks, placement, Calibration.of(data))),
            keep,
            inputs=[field, tracks],
        )

    def _origins(self) -> list[Origin]:
        picked = self.field.value, self.tracks.value
        return [self.state.origin(layer) for layer in picked if layer in self.viewer.layers]

    def _clicked(self, x: float, _: float) -> None:
        self.attempt(partial(self.apply_window, round(x)), self.plot)

    def _show(self, score: xr.DataArray, reach: str, advice: str = "") -> None:
        if not score.count():
            raise InputError(
                f"No arrow has a moving cell within {reach}. "
                "Check that the tracks lie on the movie."
            )
        self._landscape = None
        self.plot.draw(ALIGNMENT.plots(score)[""])
        self.answer.setText(ALIGNMENT.sentence(score) + advice)
        self.reveal(self.plot)

    def _show_score(self, score: xr.DataArray) -> None:
        self._show(score, f"{score.attrs['radius']:.3g} {Calibration.of(score).unit}")

    def _show_radii(self, score: xr.DataArray) -> None:
        self._show(score, f"{float(score['radius'].max()):.3g} {score.attrs['unit']}")

    def _show_landscape(self, layer: Layer, landscape: xr.DataArray) -> None:
        self._show(landscape, "reach", " Click a column to apply its window.")
        self._landscape = layer, landscape
