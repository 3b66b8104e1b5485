"""The Influence dock: how far does influence reach, and who leads?"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from napari.components import ViewerModel
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from ...analyses import RADIUS, declared, extras, radius_plots
from ...analyses.radius import SCANNED
from ...core.words import digits
from ...influence import MOST_IN_MATRIX, Radius
from ..layers.placement import go_to
from ..layers.result import ShownResult
from ..layers.showing import record_of, remove_layer, show_layer
from ..layers.stage import resize_circle, roles_layer
from .choice import ResultDock
from .dock import Answer, Fold, Panel, side_by_side
from .plots import PlotView
from .questions import FindingView
from .result_files import ResultFiles
from .table import AgentTable

PLOT_HEIGHT = 160


class InfluenceWidget(ResultDock):
    """Finds the interaction radius and the leaders, of a flow or of tracks."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.scan = self.choice.form.fold.add(TimeStepScan(self))
        self.run_button = self.add(
            self.button(
                "Find radius and leaders",
                "Measure how far influence reaches, and who leads.",
                lambda: self.analyse(self._compare_labels),
            )
        )
        self.answer = self.add(Answer())
        self.use_button = self.button(
            "Find leaders within cutoff",
            "Seek the leaders again, with everyone inside the orange line as a neighbour.",
            self._use_cutoff,
        )
        self.reset_button = self.button(
            "Reset", "Put the line and the circle back on the radius.", self._reset_cutoff
        )
        self.cutoff_buttons = side_by_side(self.use_button, self.reset_button)
        self.plots = self.add(RadiusPlots(self.viewer, self.cutoff_buttons))
        self.table_fold = self.add(Fold("Table of leaders"))
        self.table = self.table_fold.add(AgentTable())
        self.add_questions(extras("influence"))
        self.files = self.add(ResultFiles(self))

        self.plots.dragged.connect(self._resize)
        self.table.chosen.connect(self._point_out)
        self.table_fold.toggled.connect(self._fill_table)
        self.present(None)

    def present(self, shown: ShownResult | None) -> None:
        result = shown.result if shown else None
        self.table_fold.setVisible(result is not None and result.leaders is not None)
        self.questions.setVisible(result is not None)
        self.answer.setText("")
        if shown is not None:
            sentences = [
                *map(shown.result.sentences.get, ("radius", "leaders")),
                shown.colour_key(),
            ]
            self.answer.setText("\n\n".join(filter(None, sentences)))
        self._pairs = self._single_pairs()
        self._reset_cutoff()
        super().present(shown)
        self._fill_table()

    def present_extras(self, found: Mapping[str, Any]) -> None:
        super().present_extras(found)
        if (pairs := self._single_pairs()) is not self._pairs:
            self._pairs = pairs
            self._reset_cutoff()

    def _single_pairs(self) -> Any:
        """The average of each pair's own TE, if that was asked for."""
        result = self.shown and self.shown.result
        if result and result.settings.extras.get("te_vs_cutoff", {}).get("average") == "pairs":
            return result.extras.get("te_vs_cutoff")
        return None

    def _fill_table(self) -> None:
        """Sorting a million rows takes a moment, so it waits until the table is unfolded."""
        leaders = self.shown and self.shown.result.leaders
        if self.table_fold.isExpanded() and leaders is not None:
            self.table.fill(leaders)
            self.reveal(self.table)
        elif self.shown is not None:
            remove_layer(self.viewer, f"{self.shown.name} selected")

    def _compare_labels(self, shown: ShownResult) -> None:
        if shown.stage.kind == "labels" and len(shown.stage.agents) <= MOST_IN_MATRIX:
            self.questions.ask("region_matrix")

    def _resize(self, distance: float, what: str = "cutoff") -> None:
        self.cutoff_buttons.setVisible(what == "cutoff")
        for layer in self.viewer.layers:
            record = record_of(layer)
            if record.get("what") == RADIUS.name and record.get("analysis") is self.shown:
                resize_circle(layer, record["analysis"].stage, distance, what)

    def _reset_cutoff(self) -> None:
        self.cutoff_buttons.hide()
        self.plots.hide()
        if self.shown and (found := self.shown.result.radius):
            self.plots.draw(found, self._pairs)
            if found.radius:
                self._resize(found.radius, "radius")

    def _use_cutoff(self) -> None:
        self.choice.form.put(radius=float(f"{self.plots.cutoff:.3g}"))
        self.choice.form.fold.expand(animate=False)  # or the setting would stay on unseen
        self.analyse()

    def _point_out(self, agent: Hashable) -> None:
        if (shown := self.shown) is None:
            return
        with self.reporting():
            name = f"{shown.name} selected"
            ring = roles_layer(shown.stage, [(agent, "selected")], name=name)
            layer = show_layer(self.viewer, shown.own(ring), select=False)
            layer.visible = True
            go_to(self.viewer, layer)


class RadiusPlots(Panel):
    """The plots behind a radius, which share one cutoff line that can be dragged."""

    dragged = Signal(float)

    def __init__(self, viewer: ViewerModel, buttons: QWidget) -> None:
        super().__init__()
        self.views = [PlotView(viewer, height=PLOT_HEIGHT) for _ in range(3)]
        self.profile, self.te, self.slope = self.views
        self.reading, self.opinions = Answer(), Answer()
        self._curve = xr.Dataset()
        for view in self.views:
            view.getAxis("left").setWidth(62)
        for part in (self.profile, self.reading, buttons, self.te, self.slope, self.opinions):
            self.add(part)
        self.hide()

    @property
    def lines(self) -> list[Any]:
        return [line for view in self.views for line in view.lines]

    @property
    def cutoff(self) -> float | None:
        return float(self.lines[0].value()) if self.lines else None

    def draw(self, radius: Radius, pairs: xr.Dataset | None) -> None:
        """`pairs` is the average over single pairs, to draw beside the pooled estimate."""
        self._curve = curve = radius.curve
        reach = float(curve["cutoff"][0]), float(curve["cutoff"][-1])
        for view, plot in zip(self.views, radius_plots(radius, pairs).values(), strict=True):
            view.draw(plot, drag_within=reach)
        for line in self.lines:
            line.sigPositionChanged.connect(self._follow)
        limit = curve.attrs["footprint"]
        grey = f"Grey: closer than the resolution limit of {digits(limit)} {radius.unit}. "
        drag = "Drag the orange line to try a cutoff."
        self.reading.setText(grey * bool(limit) + drag * bool(self.lines))
        self.opinions.setText(_second_opinions(radius))
        self.setVisible(bool(radius.profile["weight"].count() or curve["te"].count()))

    def _follow(self, moved: Any) -> None:
        cutoff = float(moved.value())
        for line in self.lines:
            line.blockSignals(True)
            line.setValue(cutoff)
            line.blockSignals(False)
        te = np.interp(cutoff, self._curve["cutoff"], self._curve["te"])
        value = f"TE is {te:.3g} bit" if np.isfinite(te) else "TE cannot be measured"
        self.reading.setText(f"Within {digits(cutoff)} {self._curve.attrs['unit']}, {value}.")
        self.dragged.emit(cutoff)


def _second_opinions(radius: Radius) -> str:
    if radius.radius is None:
        return ""
    minima = " and ".join(f"{digits(size)} {radius.unit}" for size in radius.radii)
    text = (
        f"Second opinions, from the slope: {f'it dips at {minima}' if minima else 'no clear dip'}"
    )
    if radius.convexity_radius is not None:
        text += f"; it is most convex at {digits(radius.convexity_radius)} {radius.unit}"
    return text + "."


class TimeStepScan(Panel):
    """Suggests a stride, a lag and a history, before there is any result."""

    def __init__(self, dock: ResultDock) -> None:
        super().__init__()
        self._dock, self._scan = dock, declared("scan_time_steps")
        self._suggested: dict[str, int] = {}
        self.scan_button = dock.button(self._scan.title, self._scan.question, self.scan)
        self.use_button = dock.button("Use suggestion", "Fill in these settings.", self.use)
        self.use_button.setEnabled(False)
        self.add(side_by_side(self.scan_button, self.use_button))
        self.finding = self.add(FindingView(dock.viewer, height=130))
        dock.choice.picker.changed.connect(self._forget)
        dock.choice.form.editors["signal"].changed.connect(self._forget)

    def scan(self) -> None:
        picked = self._dock.choice.picked()

        def work() -> pd.DataFrame:
            got = picked.gather()
            options = got.settings.influence.model_dump(exclude={"radius", *SCANNED})
            return self._scan.function(got.data, image=got.image, regions=got.regions, **options)

        self._dock.run(work, self._show, inputs=picked.layers.values())

    def use(self) -> None:
        self._dock.choice.form.put(**self._suggested)

    def _show(self, scan: pd.DataFrame) -> None:
        self._suggested = {name: int(scan.attrs[name]) for name in SCANNED}
        self.finding.present(self._scan, scan)
        self.use_button.setEnabled(True)
        self._dock.reveal(self)

    def _forget(self) -> None:
        self.use_button.setEnabled(False)
        self.finding.present(self._scan, None)
