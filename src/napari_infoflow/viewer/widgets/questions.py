"""Any declared analysis on a page: its options, its sentence and its plots."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from napari.layers import Layer

from ...analyses import Declaration
from ..layers.findings import drawing_layer
from ..layers.lineage import Kept
from ..layers.result import data_and_stage
from ..layers.showing import LayerData
from ..layers.stage import Stage
from .forms import Choice, SettingsForm, is_essential
from .page import Page
from .parts import Answer, Fold, Panel
from .plots import PlotView

Ask = Callable[[Declaration, dict[str, Any]], None]


class FindingView(Panel):
    """The sentence and the plots of what one analysis found."""

    def __init__(self, page: Page, *, height: int = 200) -> None:
        super().__init__()
        self._page, self._height = page, height
        self.answer = self.add(Answer())
        self.plots: list[PlotView] = []
        self._found: Any = None

    def present(self, declaration: Declaration | None, found: Any) -> None:
        """Show what was found, or nothing for None."""
        if found is self._found:
            return
        self._found, plots, sentence = found, [], ""
        if declaration is not None and found is not None:
            plots, sentence = list(declaration.plots(found).values()), declaration.sentence(found)
        self.answer.setText(sentence)
        while len(self.plots) < len(plots):
            self.plots.append(self.add(PlotView(self._page, height=self._height)))
        for view, plot in zip(self.plots, plots, strict=False):
            view.draw(plot)
        for view in self.plots[len(plots) :]:
            view.hide()


class Questions(Fold):
    """A list of analyses, of which one is shown at a time.

    The button calls ``ask(declaration, options)``, and the page hands what it found to `present`.
    """

    def __init__(
        self,
        page: Page,
        title: str,
        declarations: Iterable[Declaration],
        ask: Ask,
    ) -> None:
        super().__init__(title)
        self._page, self._ask = page, ask
        self._declarations = {one.name: one for one in declarations}
        self._found: Mapping[str, Any] = {}
        self.choice = self.add(
            Choice({one.title: name for name, one in self._declarations.items()})
        )
        self.about = self.add(Answer())
        self.forms = {name: self.add(_form(one)) for name, one in self._declarations.items()}
        self.show_button = self.add(page.button("Show", "Work it out.", self._ask_chosen))
        self.finding = self.add(FindingView(page))
        self.choice.changed.connect(self._show_chosen)
        self.toggled.connect(self._reveal)
        self._show_chosen()

    def present(self, found: Mapping[str, Any]) -> None:
        """Show what was found, by name. If the chosen one has no answer, turn to one that has."""
        if list(map(id, found.values())) == list(map(id, self._found.values())):
            return
        self._found = dict(found)
        answered = [name for name in self._declarations if name in found]
        if answered and self.choice.value not in answered:
            self.choice.value = answered[0]
        else:
            self._show_chosen()

    def ask(self, name: str) -> None:
        """Do as a user who unfolds the list, chooses this analysis and presses the button."""
        self.expand()
        self.choice.value = name
        self._ask_chosen()

    def answer(self, declaration: Declaration, options: dict[str, Any], layer: Layer) -> None:
        """Run an analysis that needs no agents on a layer of vectors or tracks, and show it."""

        def work() -> tuple[Kept, Stage]:
            data, stage = data_and_stage(layer)
            return Kept(declaration.run(data, None, None, options), options), stage

        find(self._page, declaration, layer, work, self._reveal)

    def _ask_chosen(self) -> None:
        declaration, form = self._declarations[self.choice.value], self.forms[self.choice.value]
        self._ask(declaration, form.get().model_dump(include={*form.editors, *declaration.preset}))

    def _show_chosen(self) -> None:
        chosen = self._declarations[self.choice.value]
        self.about.setText(chosen.question)
        for name, form in self.forms.items():
            form.setVisible(name == chosen.name and bool(form.editors))
        with self._page.reporting():
            self.finding.present(chosen, self._found.get(chosen.name))

    def _reveal(self) -> None:
        self._page.reveal(self)


def find(
    page: Page,
    declaration: Declaration,
    layer: Layer,
    work: Callable[[], tuple[Kept, Stage]],
    then: Callable[[], Any],
) -> None:
    """Work something out from a layer, draw it, and keep it while the layer is the same."""
    origin = page.state.origin(layer)

    def draw() -> tuple[Kept, list[LayerData]]:
        found, stage = work()
        return found, [drawing_layer(stage, one) for one in declaration.layers(found.values)]

    def done(outcome: tuple[Kept, list[LayerData]]) -> None:
        if not origin.replaced:
            page.state.keep(origin, declaration.name, *outcome)
            then()

    page.run(draw, done, inputs=[layer])


def _form(declaration: Declaration) -> SettingsForm[Any]:
    fields = declaration.options.model_fields
    others = [name for name, field in fields.items() if not is_essential(field)]
    form = SettingsForm(declaration.options, exclude=others)
    form.put(**declaration.preset)
    return form
