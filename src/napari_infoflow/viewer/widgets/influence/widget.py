"""The Influence dock."""

from collections.abc import Hashable

from napari.components import ViewerModel

from ...layers.placement import go_to
from ...layers.result import ShownResult
from ...layers.showing import kind_of, record_of, remove_layer, show_layer
from ...layers.stage import resize_circle, roles_layer
from ..parts import Answer, Fold, side_by_side
from ..result_files import ResultFiles
from .base import AnalysisDock
from .plots import RadiusPlots
from .scan import TimeStepScan
from .table import AgentTable
from .views import MOST_IN_MATRIX, Views


class InfluenceWidget(AnalysisDock):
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
        self.views = self.add(Views(self, self.plots))
        self.files = self.add(ResultFiles(self))

        self.plots.dragged.connect(self._resize)
        self.table.chosen.connect(lambda agent: self.attempt(lambda: self._point_out(agent)))
        self.table_fold.toggled.connect(self._fill_table)
        self.present(None)

    def present(self, analysis: ShownResult | None) -> None:
        result = analysis.result if analysis else None
        self.cutoff_buttons.hide()
        self.plots.hide()
        self.table_fold.setVisible(result is not None and result.leaders is not None)
        self.answer.setText("")
        if result is None:
            self.views.present(None)
            return
        sentences = [result.sentences.get("radius"), result.sentences.get("leaders")]
        self.answer.setText("\n\n".join(filter(None, [*sentences, analysis.colour_key()])))
        if result.radius is not None:
            self.plots.draw(result.radius)
        self.views.present(analysis)
        self._fill_table()

    def _fill_table(self) -> None:
        """Sorting a million rows takes a moment, so it waits until the table is unfolded."""
        leaders = self.analysis and self.analysis.result.leaders
        if self.table_fold.isExpanded() and leaders is not None:
            self.table.fill(leaders)
            self.reveal(self.table)
        elif self.analysis is not None:
            remove_layer(self.viewer, f"{self.analysis.name} selected")

    def _compare_labels(self, analysis: ShownResult) -> None:
        if analysis.stage.kind == "labels" and len(analysis.stage.agents) <= MOST_IN_MATRIX:
            self.views.open("region_matrix")

    def _resize(self, distance: float, what: str = "cutoff") -> None:
        self.cutoff_buttons.setVisible(what == "cutoff")
        for layer in self.viewer.layers:
            record = record_of(layer)
            if kind_of(layer) == "radius" and record.get("analysis") is self.analysis:
                resize_circle(layer, record["analysis"].stage, distance, what)

    def _reset_cutoff(self) -> None:
        if self.analysis and (found := self.analysis.result.radius) and found.radius:
            self.plots.draw(found)
            self._resize(found.radius, "radius")

    def _use_cutoff(self) -> None:
        self.choice.form.put(radius=float(f"{self.plots.cutoff:.3g}"))
        self.choice.form.fold.expand(animate=False)  # or the setting would stay on unseen
        self.analyse()

    def _point_out(self, agent: Hashable) -> None:
        if (analysis := self.analysis) is not None:
            name = f"{analysis.name} selected"
            ring = roles_layer(analysis.stage, [(agent, "selected")], name=name)
            layer = show_layer(self.viewer, analysis.own(ring), select=False)
            layer.visible = True
            go_to(self.viewer, layer)
