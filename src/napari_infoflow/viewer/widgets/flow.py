"""The Flow page: how do the cells move?"""

from contextlib import suppress
from functools import partial
from typing import Any, get_args

from napari.layers import Tracks

from ...analyses import Declaration, extras
from ...core.data import Calibration
from ...core.errors import InputError
from ...flow import piv, suggest_window, summarise
from ...settings.flow import FlowSettings
from ..layers.arrows import ColourBy, recolour, show_field
from ..layers.showing import record_of
from ..layers.tracks import tracks_onto
from .forms import Choice
from .movie import MovieReader
from .page import Page
from .parts import Answers, side_by_side
from .plots import ArrowLegend
from .preview import FlowPreview
from .questions import Questions
from .state import Choices, State


class FlowPage(Page):
    """Measures the flow of a movie, and draws it as arrows."""

    uses = ("open", "movie")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.movie, self.form = state.movie, self.add(state.flow_form)
        self.colours = self.form.fold.add(
            Choice(get_args(ColourBy)), "Colour arrows by", "How fast, or which way."
        )
        self.preview = self.add(FlowPreview(self, self.form, self.colours))
        self.suggest_button = self.button(
            "Suggest window",
            "Choose the window from the tracks on this movie, or else from its images.",
            self.suggest,
        )
        self.run_button = self.button(
            "Measure flow", "Draw arrows on every frame.", self.measure, main=True
        )
        self.add(side_by_side(self.suggest_button, self.run_button))
        self.answer = self.add(Answers())
        self.legend = self.add(ArrowLegend())
        self.questions = self.add(
            Questions(self, "Maps and plots of the flow", extras("flow"), self._ask)
        )
        self._described: Any = None  # the field that the answer is of

        self.preview.drawn.connect(self.legend.describe)
        self.preview.tick.changed.connect(self._make_way)
        self.colours.changed.connect(self._recolour)

    def refresh(self) -> None:
        """The legend and the summary belong to the flow of the data set."""
        layer = self.state.flow
        self.questions.present(self.state.found(layer))
        field = None if layer is None or self.preview.tick.value else record_of(layer)["data"]
        if field is self._described:
            return
        self._described = field
        self.legend.hide()
        self.answer.present({})
        if layer is not None and field is not None:
            window = f", {field.attrs['window']} px window" if "window" in field.attrs else ""
            self.legend.describe(layer)
            summary = {"How do they move?": str(summarise(field))}
            self.answer.present(summary, f"This is “{layer.name}”{window}.")

    def measure(self) -> None:
        reader, settings = self.movie.reader(), self.form.get()
        self.preview.turn_off()
        name = f"{self.movie.picker.current_choice} flow"
        done = partial(self._show, name, settings, self.state.choices("flow"))
        self.run(partial(_measure, reader, settings), done, inputs=self.movie.layers)

    def suggest(self) -> None:
        layers = [layer for layer in reversed(self.viewer.layers) if isinstance(layer, Tracks)]
        work = partial(_suggest, self.movie.reader(), layers)
        self.run(work, self._apply, inputs=[*self.movie.layers, *layers])

    def _ask(self, declaration: Declaration, options: dict[str, Any]) -> None:
        if self.state.flow is None:
            raise InputError("Measure the flow first.")
        self.questions.answer(declaration, options, self.state.flow)

    def _apply(self, suggestion: tuple[int, str]) -> None:
        window, basis = suggestion
        self.form.put(window=window)
        self.say(f"A window of {window} px suits {basis}.")

    def _show(
        self, name: str, settings: FlowSettings, choices: Choices, result: tuple[Any, ...]
    ) -> None:
        movie, mask, field, summary = result
        if not summary.valid:
            self.complain(str(summary))
            return
        layer = show_field(
            self.viewer,
            field,
            movie.placement,
            name=name,
            colour_by=self.colours.value,
            settings={"stack": movie.settings, "flow": settings},
            source=movie.source,
            stack=movie.stack,
            mask=mask,
        )
        layer.visible = True
        self.state.made(layer, choices)

    def _make_way(self, previewing: bool) -> None:
        """Two sets of arrows on one frame cannot be read."""
        if self.state.flow is not None:
            self.state.flow.visible = not previewing
        self.legend.setVisible(previewing and self.legend.isVisible())
        self.refresh()

    def _recolour(self) -> None:
        if (layer := self.state.flow) is not None:
            recolour(layer, self.colours.value)
            self.legend.describe(layer)


def _measure(reader: MovieReader, settings: FlowSettings) -> tuple[Any, ...]:
    movie, mask = reader()
    field = piv(movie.stack, mask=mask, **settings.model_dump())
    return movie, mask, field, summarise(field)


def _suggest(reader: MovieReader, layers: list[Tracks]) -> tuple[int, str]:
    """The window, from the top layer of tracks that lies on the movie, or else from its images."""
    movie, mask = reader()
    for layer in layers:
        with suppress(InputError):
            tracks = tracks_onto(layer, movie.placement, Calibration.of(movie.stack))
            return suggest_window(movie.stack, tracks), f"the cells of “{layer.name}”"
    return suggest_window(movie.stack, mask=mask), "these images"
