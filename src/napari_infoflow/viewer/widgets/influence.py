"""The Influence page: how far does influence reach, and who leads?"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from ...analyses import RADIUS, declared, extras, radius_plots
from ...analyses.radius import SCANNED
from ...core.errors import InputError
from ...core.words import digits
from ...influence import AGENT_NOUNS, CAUSED, MOST_IN_MATRIX, Radius
from ...result import Result
from ..layers.lineage import Kept, Origin
from ..layers.placement import go_to
from ..layers.result import ShownResult
from ..layers.showing import record_of, remove_layer, show_layer
from ..layers.stage import resize_circle, roles_layer
from .asking import ResultPage
from .clicks import Clicks
from .page import Page
from .parts import Answer, Answers, Fold, Panel, side_by_side
from .plots import PlotView
from .questions import FindingView
from .state import State
from .table import AgentTable

TRACKED = (
    "These answers use both the flow and the tracks of this movie. The buttons work on the one "
    "that is picked above."
)
CROSS_CHECK = (
    "Transfer entropy (TE) is how much a neighbour tells about a cell's next step. Averaged over "
    "all neighbours within a cutoff, it starts to fall where the cutoff passes the radius."
)
QUESTIONS = {
    "radius": "How far does influence reach?",
    "leaders": "Who leads?",
    "cell_leaders": "And of single cells?",
}
PLOT_HEIGHT = 160
PLOTS = ("push_pull", "pull", "direct_influence", "te_vs_cutoff", "slope")


class InfluencePage(ResultPage):
    """Finds the interaction radius and the leaders, of a flow or of tracks."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.run_button = self.add(
            self.button(
                "Find radius and leaders",
                "Measure how far influence reaches, and who leads.",
                lambda: self.analyse(self._compare_labels),
                main=True,
            )
        )
        self.of_both = self.add(Answer())
        self.answer = self.add(Answers())
        self.pick_button = self.add(
            self.button("Draw round a cell", "Click a cell, to see each reach round it.", self._ask)
        )
        self._clicks = Clicks(self, self.pick)
        self.use_button = self.button(
            "Find leaders within cutoff",
            "Seek the leaders again, with everyone inside the line as a neighbour.",
            self._use_cutoff,
        )
        self.reset_button = self.button(
            "Reset", "Put the line and the circle back on the radius.", self._reset_cutoff
        )
        self.cutoff_buttons = side_by_side(self.use_button, self.reset_button)
        self.plots = self.add(RadiusPlots(self, self.cutoff_buttons))
        self.table_fold = self.add(Fold("Table of leaders"))
        self.table = self.table_fold.add(AgentTable())
        self.add_questions(extras("influence"))
        self.scan = self.add(Fold("Which lag and stride?")).add(TimeStepScan(self))

        self.plots.dragged.connect(self._resize)
        self.table.chosen.connect(self._point_out)
        self.table_fold.toggled.connect(self._fill_table)
        self.present(None)

    def present(self, shown: ShownResult | None) -> None:
        result = shown.result if shown else None
        self.table_fold.setVisible(result is not None and result.leaders is not None)
        self.questions.setVisible(result is not None)
        self.pick_button.setVisible(bool(result and result.radius and RADIUS.layers(result.radius)))
        self._clicks.stop()
        self.answer.present({})
        self.of_both.setText(TRACKED * bool(result and result.is_tracked_movie))
        if shown is not None:
            self.answer.present(answers_on_influence(shown.result), shown.colour_key())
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
        leaders = None
        if self.shown and self.shown.result.leaders is not None:
            leaders = self.shown.radius_stage.agents
        if self.table_fold.isExpanded() and leaders is not None:
            self.table.fill(leaders)
            self.reveal(self.table)
        elif self.shown is not None:
            remove_layer(self.viewer, f"{self.shown.name} selected")

    def _compare_labels(self, shown: ShownResult) -> None:
        if shown.stage.kind == "labels" and len(shown.stage.agents) <= MOST_IN_MATRIX:
            self.questions.ask("region_matrix")

    def pick(self, world: Any) -> None:
        """Draw each reach round the agent at this position in the viewer."""
        if (shown := self.shown) is None:
            return
        if (agent := shown.radius_stage.agent_at(self.viewer, world)) is None:
            raise InputError(
                f"There is no {AGENT_NOUNS[shown.radius_stage.kind]} there. Click again."
            )
        self._clicks.stop()
        self.say("")
        self._select(shown, agent)

    def _ask(self) -> None:
        if self.shown is not None:
            self._clicks.start()
            self.say(f"Click a {AGENT_NOUNS[self.shown.radius_stage.kind]} in the viewer.")

    def _resize(self, cutoff: float | None) -> None:
        """The first circle follows the line in the plots."""
        self.cutoff_buttons.setVisible(cutoff is not None)
        if (shown := self.shown) and (found := shown.result.radius):
            first = RADIUS.layers(found)[:1]
            for layer in self.viewer.layers:
                record = record_of(layer)
                if record.get("circle") in first and record.get("analysis") is shown:
                    resize_circle(layer, record["analysis"].radius_stage, cutoff)

    def _reset_cutoff(self) -> None:
        self.plots.hide()
        self._resize(None)
        if self.shown and (found := self.shown.result.radius):
            self.plots.draw(found, self._pairs)

    def _use_cutoff(self) -> None:
        cutoff = float(f"{self.plots.cutoff:.3g}")
        if self.shown and self.shown.result.from_tracks:  # of a movie, the flow is what is picked
            for layer in self.viewer.layers:
                if record_of(layer).get("data") is self.shown.result.tracks:
                    settings = self.choice.form.get()
                    self.choice.picker.value = layer
                    self.choice.form.set(settings)
        self.choice.form.put(radius=cutoff)
        self.choice.form.fold.expand(animate=False)  # or the setting would stay on unseen
        self.analyse()

    def _point_out(self, agent: Hashable) -> None:
        if (shown := self.shown) is not None:
            with self.reporting():
                go_to(self.viewer, self._select(shown, agent))

    def _select(self, shown: ShownResult, agent: Hashable) -> Layer:
        """Ring an agent, and move the circles to it. Returns the ring."""
        shown.pick(agent)
        for circle in shown.layers_of(RADIUS, shown.result.radius):
            show_layer(self.viewer, circle, select=False)
        self._reset_cutoff()
        ring = roles_layer(shown.radius_stage, [(agent, "selected")], name=f"{shown.name} selected")
        layer = show_layer(self.viewer, shown.own(ring), select=False)
        layer.visible = True
        return layer


def answers_on_influence(result: Result) -> dict[str, str]:
    """By question. Of a tracked movie, each says whether it is from the flow or the tracks."""
    by_tracks = {"radius": result.from_tracks, "leaders": False, "cell_leaders": True}
    answers = {}
    for name, question in QUESTIONS.items():
        if text := result.sentences.get(name, "").removeprefix("Among single cells: "):
            origin = f"From the {'tracks' if by_tracks[name] else 'flow'}: "
            answers[question] = origin * result.is_tracked_movie + text
    return answers


class RadiusPlots(Panel):
    """The plots behind a radius, which share one cutoff line that can be dragged."""

    dragged = Signal(float)

    def __init__(self, page: Page, buttons: QWidget) -> None:
        super().__init__()
        self.views = {name: PlotView(page, height=PLOT_HEIGHT) for name in PLOTS}
        forces, pull, self.profile, self.te, self.slope = self.views.values()
        self.reading, self.opinions = Answer(), Answer()
        self._curve = xr.Dataset()
        self.lines: list[Any] = []  # that can be dragged
        laws = forces, pull, self.profile
        for part in (*laws, self.reading, buttons):
            self.add(part)
        self.check = self.add(Fold("A cross-check"))
        for part in (Answer(CROSS_CHECK), self.te, self.slope, self.opinions):
            self.check.add(part)
        self.hide()

    @property
    def cutoff(self) -> float | None:
        return float(self.lines[0].value()) if self.lines else None

    def draw(self, radius: Radius, pairs: xr.Dataset | None) -> None:
        """`pairs` is the average over single pairs, to draw beside the pooled estimate."""
        self._curve = curve = radius.curve
        reach = float(curve["cutoff"][0]), float(curve["cutoff"][-1])
        plots, self.lines = radius_plots(radius, pairs), []
        for name, view in self.views.items():
            view.hide()
            if name in plots:
                # The lines that are at the first circle's distance move as one.
                marked = [marker.at for marker in plots[name].markers if marker.at]
                moves = marked == [marker.at for marker in plots["slope"].markers if marker.at]
                view.draw(plots[name], drag_within=reach if moves else None)
                self.lines += view.lines * moves
        laws = [self.views["pull"], self.views["push_pull"]]
        for view in (
            [self.profile, *laws] if radius.law in ("push", "pull") else [*laws, self.profile]
        ):
            self.put_first(view)  # the one that the answer comes from ends on top
        for line in self.lines:
            line.sigPositionChanged.connect(self._follow)
        limit = radius.resolution
        grey = f"Grey: closer than the resolution limit of {digits(limit)} {radius.unit}. "
        drag = "Drag the upright line to try a cutoff."
        self.reading.setText(grey * bool(limit) + drag * bool(self.lines))
        self.opinions.setText(_cross_check(radius))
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


def _cross_check(radius: Radius) -> str:
    if radius.laws["verdict"]["follow"] not in CAUSED:
        return ""
    sizes = " and ".join(f"{digits(size)} {radius.unit}" for size in radius.radii)
    text = f"It falls fastest at {sizes}" if sizes else "It has no clear steepest fall"
    if radius.convexity_radius is not None:
        text += f", and bends most at {digits(radius.convexity_radius)} {radius.unit}"
    return f"{text}. Both are rougher than the answer above."


class TimeStepScan(Panel):
    """Suggests a stride, a lag and a history, before there is any result."""

    def __init__(self, page: ResultPage) -> None:
        super().__init__()
        self._page, self._scan = page, declared("scan_time_steps")
        self._suggested: dict[str, int] = {}
        self._origin: Origin | None = None
        self.scan_button = page.button(self._scan.title, self._scan.question, self.scan)
        self.use_button = page.button("Use suggestion", "Fill in these settings.", self.use)
        self.use_button.setEnabled(False)
        self.add(side_by_side(self.scan_button, self.use_button))
        self.finding = self.add(FindingView(page, height=130))
        page.choice.picker.changed.connect(self._forget)
        page.state.changed.connect(self._forget_if_replaced)
        page.choice.form.editors["signal"].changed.connect(self._forget)

    def scan(self) -> None:
        picked = self._page.choice.picked()
        self._origin = self._page.state.origin(picked.layer)

        def work() -> pd.DataFrame:
            got = picked.gather()
            options = got.settings.influence.model_dump(exclude={"radius", *SCANNED})
            return self._scan.function(got.data, image=got.image, regions=got.regions, **options)

        self._page.run(work, self._show, inputs=picked.layers.values())

    def use(self) -> None:
        self._page.choice.form.put(**self._suggested)

    def _show(self, scan: pd.DataFrame) -> None:
        self._suggested = {name: int(scan.attrs[name]) for name in SCANNED}
        self.finding.present(self._scan, scan)
        self.use_button.setEnabled(True)
        if self._origin is not None:
            self._page.state.keep(self._origin, self._scan.name, Kept(scan, {}))
        self._page.reveal(self)

    def _forget_if_replaced(self) -> None:
        if self._origin is not None and self._origin.replaced:
            self._forget()

    def _forget(self) -> None:
        self.use_button.setEnabled(False)
        self.finding.present(self._scan, None)
