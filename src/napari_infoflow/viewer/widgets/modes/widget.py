"""The Modes dock."""

from typing import Any

from napari.components import ViewerModel

from ....influence import MODE_WORDS
from ...layers.findings import SPLITS, part_name
from ...layers.result import ShownResult
from ...layers.showing import find_layer, show_only
from ..editors import Choice
from ..influence.base import AnalysisDock
from ..influence.drawing import zero_line
from ..parts import Answer, Fold, side_by_side
from ..plot import Plot
from ..result_files import ResultFiles
from .pair import PairPanel
from .plots import COLOURS

MAPS = {
    words.label: (split, part) for split, parts in SPLITS.items() for part, words in parts.items()
}
CURVES = {"modes_vs_cutoff": "cutoff", "modes_vs_lag": "lag"}


class ModesWidget(AnalysisDock):
    """Splits influence into its kinds: as maps, as curves, and for one chosen pair."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.run_button = self.add(
            self.button(
                "Map the kinds of influence",
                "Add a layer for each kind: how much of it every cell receives.",
                lambda: self._compute([*SPLITS], self._show_map),
            )
        )
        self.map = self.add(Choice(MAPS), "Show the map of", "One map is visible at a time.")
        self.answer = self.add(Answer())
        self.pair = self.add(PairPanel(self))
        self.curves = self.add(Fold("Against distance and lag"))
        self.cutoff_button = self.button(
            "Against cutoff",
            "The modes of all pairs within each distance.",
            lambda: self._plot("modes_vs_cutoff"),
        )
        self.lag_button = self.button(
            "Against lag",
            "The modes of all neighbours, as the response is read later and later.",
            lambda: self._plot("modes_vs_lag"),
        )
        self.curves.add(side_by_side(self.cutoff_button, self.lag_button))
        self.plot = self.curves.add(Plot(self.viewer, height=200))
        self.files = self.add(ResultFiles(self))
        self.map.edited.connect(self._show_map)
        self.present(None)

    def present(self, analysis: ShownResult | None) -> None:
        self._describe_map()
        self.pair.clear()
        self.plot.hide()
        for name in CURVES.keys() & self._extras().keys():
            self._draw(name)

    def _extras(self) -> Any:
        return self.analysis.result.extras if self.analysis else {}

    def _compute(self, names: list[str], then: Any) -> None:
        self.analyse(lambda found: self.extend(found, {n: {} for n in names}, then), reuse=True)

    def _describe_map(self) -> None:
        split, part = self.map.get()
        self.rows.show_row(self.map, not SPLITS.keys().isdisjoint(self._extras()))
        text = ""
        if (table := self._extras().get(split)) is not None:
            mean = f"On average {table[part].mean():.2g} bit."
            text = f"{SPLITS[split][part].meaning} {mean} {table.attrs['sentence']}"
        self.answer.setText(text)

    def _show_map(self) -> None:
        self._describe_map()
        if self.analysis is not None:
            name = part_name(self.analysis.stage, *self.map.get())
            if (layer := find_layer(self.viewer, name)) is not None:
                show_only(self.viewer, layer)
                self.viewer.layers.selection.active = layer

    def _plot(self, name: str) -> None:
        def draw() -> None:
            self._draw(name)
            self.reveal(self.plot)

        self._compute([name], draw)

    def _draw(self, name: str) -> None:
        if (curve := self._extras().get(name)) is None:
            return
        along = CURVES[name]
        by_lag = along == "lag"
        self.plot.start("Lag (steps)" if by_lag else f"Cutoff ({curve.attrs['unit']})", "Bits")
        zero_line(self.plot)
        if not by_lag and curve.attrs["footprint"]:
            self.plot.shade(0, curve.attrs["footprint"])
        for colour, (mode, words) in zip(COLOURS["modes"], MODE_WORDS.items(), strict=True):
            self.plot.line(curve[along], curve[mode], colour=colour, name=words.label, dots=by_lag)
