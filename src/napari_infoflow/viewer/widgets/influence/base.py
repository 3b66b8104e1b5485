"""What the Influence and Modes docks share: they show the analysis of the picked layer."""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QTimer

from ....pipeline import extra
from ....settings import Settings
from ...layers.findings import extra_layers
from ...layers.result import ShownResult, show_result, shown_results
from ...layers.showing import LayerData, record_of, show_finding
from ..dock import Dock
from ..result_files import Recipe
from .choice import AgentChoice
from .request import agents_of

MEASURE_AGAIN = (
    "These settings also say how to measure the flow. To replay that too, load them in Analyse "
    "movie, or with the Flow widget open, and measure it again."
)


class AnalysisDock(Dock):
    """Follows the viewer's analyses, whether a widget, a script or a dropped file made them."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.choice = self.add(AgentChoice(self.viewer))
        self.analysis: ShownResult | None = None
        self._newest = -1
        self._soon = QTimer(self)  # waits until all the layers of a result are in
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.refresh)
        self.viewer.layers.events.inserted.connect(self._watch_new)
        self.viewer.layers.events.removed.connect(self._refresh_soon)
        self.choice.picker.edited.connect(self._refresh_soon)
        for layer in self.viewer.layers:
            self._watch(layer)

    def present(self, analysis: ShownResult | None) -> None:
        """Show this analysis in the dock, or none."""
        raise NotImplementedError

    def analyse(
        self, then: Callable[[ShownResult], Any] = lambda _: None, *, reuse: bool = False
    ) -> None:
        """Analyse the choice, show it, and call `then`. With `reuse`, only if it has changed."""
        request, earlier = self.choice.request(), self.analysis if reuse else None

        def work() -> tuple[ShownResult, list[LayerData]]:
            analysis = request.analyse(earlier)
            str(analysis.result)  # its sentences read the whole field, and are kept
            return analysis, [] if analysis is earlier else analysis.layers()

        def done(found: tuple[ShownResult, list[LayerData]]) -> None:
            if found[1]:
                show_result(self.viewer, *found)
                self._newest = found[0].serial  # what was typed in the meantime stays
                self.refresh()
            then(found[0])

        self.run(work, done, inputs=request.layers.values())

    def extend(
        self, analysis: ShownResult, wanted: dict[str, dict[str, Any]], then: Callable[[], Any]
    ) -> None:
        """Add further analyses, given as in ``Settings.extras``, with their layers."""

        def work() -> tuple[dict[str, Any], list[LayerData]]:
            known = analysis.data, agents_of(analysis), analysis.reach, analysis.options
            found = {name: extra(name, options, *known) for name, options in wanted.items()}
            made = (extra_layers(analysis.stage, *item) for item in found.items())
            return found, [analysis.own(layer) for layers in made for layer in layers]

        def done(outcome: tuple[dict[str, Any], list[LayerData]]) -> None:
            if analysis not in shown_results(self.viewer):
                return
            for name, values in outcome[0].items():
                analysis.add(name, wanted[name], values)
            for layer in outcome[1]:
                show_finding(self.viewer, layer)
            then()

        self.run(work, done, inputs=[self.choice.picker.get(), *analysis.inputs.values()])

    def recipe(self) -> Callable[[], Recipe]:
        return partial(self.choice.request().recipe, self.analysis)

    def use_settings(self, settings: Settings) -> None:
        self.choice.use_settings(settings)
        used = record_of(layer).get("settings", {}) if (layer := self.choice.picker.get()) else {}
        if "flow" in used and (
            settings.images.mask or (used["stack"], used["flow"]) != (settings.stack, settings.flow)
        ):
            self.say(MEASURE_AGAIN)

    def refresh(self) -> None:
        """Turn to an analysis that has just appeared, or else to that of the picked layer."""
        present = shown_results(self.viewer)
        with self.reporting():
            if present and present[0].serial > self._newest:
                self._newest = present[0].serial
                self.say("")
                self.choice.follow(present[0])
            layer = self.choice.picker.get()
            analysis = next(
                (one for one in present if layer is not None and one.is_of(layer)), None
            )
            if analysis is not self.analysis:
                self.analysis = analysis
                self.present(analysis)

    def _watch_new(self, event: Any) -> None:
        self._watch(event.value)

    def _watch(self, layer: Layer) -> None:
        if record_of(layer):
            layer.events.data.connect(self._refresh_soon)
            self._refresh_soon()

    def _refresh_soon(self) -> None:
        self._soon.start(0)
