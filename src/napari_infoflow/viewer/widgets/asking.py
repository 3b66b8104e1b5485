"""What the Influence and Modes pages share: the result of the picked data, and adding to it."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from ...analyses import Declaration, declared
from ..layers.result import SPLITS, ShownResult, show_result, shown_results
from ..layers.showing import LayerData, show_finding
from .page import Page
from .picked import agents_of
from .questions import Questions
from .state import State


class ResultPage(Page):
    uses = ("open", "data", "signal")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.choice = state.choice
        self.shown: ShownResult | None = None  # what is on the page

    def refresh(self) -> None:
        if self.state.shown is not self.shown:
            self.shown = self.state.shown
            self.say("")
            self.present(self.shown)

    def present(self, shown: ShownResult | None) -> None:
        """Show this result on the page, or none."""
        self.present_extras(shown.result.extras if shown else {})

    def present_extras(self, found: Mapping[str, Any]) -> None:
        """Show the further analyses of the result, which grow in number."""
        self.questions.present(found)

    def analyse(
        self, then: Callable[[ShownResult], Any] = lambda _: None, *, reuse: bool = False
    ) -> None:
        """Analyse the choice, show it, and call `then`. With `reuse`, only if it has changed."""
        picked, earlier = self.choice.picked(), self.state.shown if reuse else None
        choices, origin = self.state.choices("result"), self.state.origin(picked.layer)

        def work() -> tuple[ShownResult, list[LayerData]]:
            shown = picked.analyse(earlier)
            str(shown.result)  # its sentences read the whole field, and are kept
            return shown, [] if shown is earlier else shown.layers()

        def done(found: tuple[ShownResult, list[LayerData]]) -> None:
            if origin.replaced:
                self.say(f"Cancelled, because “{picked.layer.name}” has changed.")
                return
            if found[1]:
                show_result(self.viewer, *found)
            self.state.made(found[0], choices)
            then(found[0])

        self.run(work, done, inputs=picked.layers.values())

    def extend(
        self, shown: ShownResult, wanted: dict[str, dict[str, Any]], then: Callable[[], Any]
    ) -> None:
        """Add further analyses, given as in ``Settings.extras``, to a result and to the viewer."""

        def work() -> tuple[dict[str, Any], list[LayerData]]:
            found, layers = {}, []
            for name, options in wanted.items():
                declaration = declared(name)
                found[name] = declaration.run(
                    shown.result.data_for(declaration), agents_of(shown), shown.reach, options
                )
                layers += [] if name in SPLITS else shown.layers_of(declaration, found[name])
            return found, layers

        def done(outcome: tuple[dict[str, Any], list[LayerData]]) -> None:
            if shown not in shown_results(self.viewer):
                return
            for name, values in outcome[0].items():
                shown.add(name, wanted[name], values)
            for layer in outcome[1]:
                show_finding(self.viewer, layer)
            self.state.refresh()
            if shown is self.shown:
                self.present_extras(shown.result.extras)
                then()

        self.run(work, done, inputs=[self.choice.picker.value, *shown.inputs.values()])

    def add_questions(self, declarations: Iterable[Declaration]) -> None:
        """Offer further analyses. Each joins the result, to be saved, exported and replayed."""
        self.questions = self.add(Questions(self, "More questions", declarations, self.ask))

    def ask(self, declaration: Declaration, options: dict[str, Any]) -> None:
        """Add one further analysis to the result that is shown."""
        if self.shown is not None:
            reveal = partial(self.reveal, self.questions)
            self.extend(self.shown, {declaration.name: options}, reveal)
