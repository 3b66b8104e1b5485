"""Any declared analysis in a dock: its options, its sentence and its plots."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer

from ...analyses import Declaration
from ..layers.findings import drawing_layer
from ..layers.showing import LayerData, record_of, show_finding
from ..layers.stage import Stage
from .dock import Answer, Dock, Fold, Panel
from .forms import Choice, SettingsForm, is_essential
from .plots import PlotView

Ask = Callable[[Declaration, dict[str, Any]], None]


class FindingView(Panel):
    """The sentence and the plots of what one analysis found."""

    def __init__(self, viewer: ViewerModel, *, height: int = 200) -> None:
        super().__init__()
        self._viewer, self._height = viewer, height
        self.answer = self.add(Answer())
        self.plots: list[PlotView] = []

    def present(self, declaration: Declaration, found: Any) -> None:
        """Show what was found, or nothing for None."""
        plots = [] if found is None else list(declaration.plots(found).values())
        self.answer.setText("" if found is None else declaration.sentence(found))
        while len(self.plots) < len(plots):
            self.plots.append(self.add(PlotView(self._viewer, height=self._height)))
        for view, plot in zip(self.plots, plots, strict=False):
            view.draw(plot)
        for view in self.plots[len(plots) :]:
            view.hide()


class Questions(Fold):
    """A list of analyses, of which one is shown at a time.

    The button calls ``ask(declaration, options)``, and the dock hands what it found to `present`.
    `first` is a row to put above the list: a widget, its label and its tooltip.
    """

    def __init__(
        self,
        dock: Dock,
        title: str,
        declarations: Iterable[Declaration],
        ask: Ask,
        first: tuple[Any, str, str] | None = None,
    ) -> None:
        super().__init__(title)
        self._dock, self._ask = dock, ask
        self._declarations = {one.name: one for one in declarations}
        self._found: Mapping[str, Any] = {}
        if first:
            self.add(*first)
        self.choice = self.add(
            Choice({one.title: name for name, one in self._declarations.items()})
        )
        self.about = self.add(Answer())
        self.forms = {name: self.add(_form(one)) for name, one in self._declarations.items()}
        self.show_button = self.add(dock.button("Show", "Work it out.", self._ask_chosen))
        self.finding = self.add(FindingView(dock.viewer))
        self.choice.changed.connect(self._show_chosen)
        self.toggled.connect(self._reveal)
        self._show_chosen()

    def present(self, found: Mapping[str, Any]) -> None:
        """Show what was found, by name. If the chosen one has no answer, turn to one that has."""
        self._found = found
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

    def answer(
        self,
        declaration: Declaration,
        options: dict[str, Any],
        layer: Layer,
        stage: Callable[[], Stage],
    ) -> None:
        """Run an analysis that needs no agents on a layer of vectors or tracks, and show it."""

        def work() -> tuple[Any, list[LayerData]]:
            found, place = declaration.run(record_of(layer)["data"], None, None, options), stage()
            return found, [drawing_layer(place, drawing) for drawing in declaration.layers(found)]

        def done(outcome: tuple[Any, list[LayerData]]) -> None:
            for finding in outcome[1]:
                show_finding(self._dock.viewer, finding, under=layer)
            self.present({declaration.name: outcome[0]})
            self._reveal()

        self._dock.run(work, done, inputs=[layer])

    def _ask_chosen(self) -> None:
        declaration, form = self._declarations[self.choice.value], self.forms[self.choice.value]
        self._ask(declaration, form.get().model_dump(include={*form.editors, *declaration.preset}))

    def _show_chosen(self) -> None:
        chosen = self._declarations[self.choice.value]
        self.about.setText(chosen.question)
        for name, form in self.forms.items():
            form.setVisible(name == chosen.name and bool(form.editors))
        with self._dock.reporting():
            self.finding.present(chosen, self._found.get(chosen.name))

    def _reveal(self) -> None:
        self._dock.reveal(self)


def _form(declaration: Declaration) -> SettingsForm[Any]:
    fields = declaration.options.model_fields
    others = [name for name, field in fields.items() if not is_essential(field)]
    form = SettingsForm(declaration.options, exclude=others)
    form.put(**declaration.preset)
    return form
