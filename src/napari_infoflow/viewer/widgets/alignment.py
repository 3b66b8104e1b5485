"""The Alignment dock: do the arrows point the way that tracked cells move?"""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr
from napari.components import ViewerModel
from napari.layers import Layer

from ...core.data import Calibration
from ...core.errors import InputError
from ...core.plot import Marker, Matrix, Plot, Series
from ...flow import alignment, alignment_landscape, alignment_map, alignment_vs_radius, piv
from ...settings.alignment import AlignmentSettings
from ..layers.arrows import is_field, replace_field
from ..layers.images import map_layer
from ..layers.showing import record_of, show_finding
from ..layers.tracks import is_tracks, tracks_onto
from .dock import Answer, Dock, docks_of, side_by_side
from .flow import FlowWidget
from .forms import LayerPicker, SettingsForm
from .plots import PlotView

SCORE = "Alignment score"


class AlignmentWidget(Dock):
    """Checks a flow against tracks, and finds the window that follows them best."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.add(
            Answer(
                "Check the arrows against tracked cells. The score is 1 where they agree, 0 where "
                "they are unrelated, and -1 where they are opposed."
            )
        )
        self.field = self.add(LayerPicker(self.viewer, is_field), "Flow", "A layer of arrows.")
        self.tracks = self.add(
            LayerPicker(self.viewer, is_tracks),
            "Tracks",
            "Tracks, or Labels in which each cell keeps its label.",
        )
        self.form = self.add(SettingsForm(AlignmentSettings))
        self.run_button = self.button("Score", "Plot the score of each frame.", self.score)
        self.map_button = self.button("Map", "Add each arrow's score as a layer.", self.add_map)
        self.radius_button = self.button(
            "Against R", "Plot the score against how near a cell must be.", self.plot_radii
        )
        self.landscape_button = self.button(
            "Compare windows",
            "Measure a few frames with several windows. A click on the result applies one.",
            self.plot_landscape,
        )
        self.add(side_by_side(self.run_button, self.map_button, self.radius_button))
        self.add(self.landscape_button)
        self.answer = self.add(Answer())
        self.plot = self.add(PlotView(self.viewer, height=210))
        self._landscape: tuple[Layer, xr.DataArray] | None = None  # while it is in the plot
        self.plot.clicked.connect(self._clicked)

    def score(self) -> None:
        self._run(partial(alignment, radius=self.form.get().radius), self._show_score)

    def add_map(self) -> None:
        layer = self.field.value

        def show(terms: xr.DataArray) -> None:
            name, placement = f"{layer.name} alignment", record_of(layer)["placement"]
            layer_data = map_layer(terms, placement, name=name, signed=True, limits=(-1, 1))
            show_finding(self.viewer, layer_data, under=layer)
            self.say("Red is where arrows and cells agree, and blue where they are opposed.")

        self._run(partial(alignment_map, radius=self.form.get().radius), show)

    def plot_radii(self) -> None:
        self._run(alignment_vs_radius, self._show_radii)

    def plot_landscape(self) -> None:
        layer = self.field.value

        def work(_: xr.Dataset, tracks: pd.DataFrame) -> xr.DataArray:
            record = record_of(layer)
            if record.get("stack") is None:
                raise InputError("Windows can be compared only for a flow that was measured here.")
            options = record["settings"]["flow"].model_dump(exclude={"window"})
            return alignment_landscape(record["stack"], tracks, **options)

        self._run(work, partial(self._show_landscape, layer))

    def apply_window(self, column: int) -> None:
        """Measure the flow again with one of the landscape's windows."""
        if self._landscape is None or not 0 <= column < self._landscape[1].sizes["window_ratio"]:
            return
        layer, landscape = self._landscape
        if layer not in self.viewer.layers:
            raise InputError("The flow layer of this plot was removed. Compare windows again.")
        window = int(landscape["window"][column])
        for dock in docks_of(self.viewer):
            if isinstance(dock, FlowWidget):
                dock.form.put(window=window)
        record = record_of(layer)
        settings = record["settings"]["flow"].model_copy(update={"window": window})

        def show(field: xr.Dataset) -> None:
            replace_field(
                self.viewer, layer, field, settings=record["settings"] | {"flow": settings}
            )
            self.say(f"“{layer.name}” now has a window of {window} px.")

        work = partial(piv, record["stack"], mask=record.get("mask"), **settings.model_dump())
        self.run(work, show, inputs=[layer])

    def _run(self, work: Callable[[xr.Dataset, pd.DataFrame], Any], done: Callable) -> None:
        field, tracks = self.field.value, self.tracks.value
        if field is None:
            raise InputError("Measure the flow first, in the Flow widget.")
        if tracks is None:
            raise InputError("Open tracks of the same movie first, in the Flow widget.")
        data, placement = record_of(field)["data"], record_of(field)["placement"]
        self.run(
            lambda: work(data, tracks_onto(tracks, placement, Calibration.of(data))),
            done,
            inputs=[field, tracks],
        )

    def _clicked(self, x: float, _: float) -> None:
        self.attempt(partial(self.apply_window, round(x)))

    def _show(self, plot: Plot, answer: str) -> None:
        self._landscape = None
        self.plot.draw(plot)
        self.answer.setText(answer)
        self.reveal(self.plot)

    def _show_score(self, score: xr.DataArray) -> None:
        radius = f"{score.attrs['radius']:.3g} {Calibration.of(score).unit}"
        _check_scored(score, radius)
        self._show(
            _score_plot(score["t"], "Frame", score),
            f"The alignment score is {float(score.mean()):.2f}, over the "
            f"{float(score['coverage'].mean()):.0%} of arrows with a moving cell within {radius}.",
        )

    def _show_radii(self, score: xr.DataArray) -> None:
        unit = score.attrs["unit"]
        _check_scored(score, f"{float(score['radius'].max()):.3g} {unit}")
        self._show(
            _score_plot(score["radius"], f"R ({unit})", score, Marker(score.attrs["R0"])),
            f"The upright line is R0 = {score.attrs['R0']:.3g} {unit}, the radius of a circle that "
            "holds one cell. A fall beyond it means that the arrows follow single cells.",
        )

    def _show_landscape(self, layer: Layer, landscape: xr.DataArray) -> None:
        _check_scored(landscape, "reach")
        at_one_cell = landscape.sel(radius_ratio=1, method="nearest")
        best = at_one_cell.isel(window_ratio=int(at_one_cell.fillna(-1).argmax("window_ratio")))
        ratios, windows = landscape["window_ratio"].to_numpy(), landscape["window"].to_numpy()
        scores = Matrix(
            [f"{ratio:g}\n{window}" for ratio, window in zip(ratios, windows, strict=True)],
            [f"{ratio:g}" for ratio in landscape["radius_ratio"].to_numpy()],
            landscape.T,
            SCORE,
            limits=(min(float(landscape.min()), 0.9), 1.0),
        )
        self._show(
            Plot("Window / γ0 (px below)", "R / R0", matrix=scores),
            f"Cells are γ0 = {landscape.attrs['gamma0']:.3g} {landscape.attrs['unit']} apart. At "
            f"R = R0, the radius that holds one cell, a window of {int(best['window'])} px scores "
            f"highest ({float(best):.2f}). Click a column to apply its window.",
        )
        self._landscape = layer, landscape


def _check_scored(score: xr.DataArray, reach: str) -> None:
    if not score.count():
        raise InputError(
            f"No arrow has a moving cell within {reach}. Check that the tracks lie on the movie."
        )


def _score_plot(x: xr.DataArray, x_label: str, score: xr.DataArray, *markers: Marker) -> Plot:
    series = (
        Series(x, score["coverage"], style="dashed", colour="grey", name="share of arrows"),
        Series(x, score, style="dotted line" if len(score) < 30 else "line", name="score"),
    )
    return Plot(x_label, SCORE, series, markers, y_limits=(min(0, float(score.min())), 1))
