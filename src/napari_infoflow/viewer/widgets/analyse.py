"""The Analyse movie page: one button, from a time-lapse to its flow, radius and leaders."""

from dataclasses import replace
from functools import partial
from typing import Any

from ...analyses import Settings
from ...pipeline import analyze, signal_image
from ...pipeline.analysis import provenance_of
from ..layers.arrows import show_field
from ..layers.movies import Movie
from ..layers.result import ShownResult, data_of, show_result, tracks_name, tracks_of_movie
from ..layers.showing import LayerData, show_layer
from .influence import answers_on_influence
from .movie import MovieReader
from .page import Page
from .parts import Answer, Answers, side_by_side
from .picked import for_movie
from .plots import ArrowLegend
from .state import Choices, State, Step

STEPS: tuple[Step, ...] = ("flow", "tracks")


class AnalysePage(Page):
    """Runs everything, with the settings that are on the other pages."""

    uses = ("open", "movie")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.movie, self.route = state.movie, self.add(state.route_form)
        self.settings_note = self.add(Answer())
        self.defaults_button = self.add(
            self.button("Back to the defaults", "On every page.", self._reset)
        )
        self.run_button = self.add(
            self.button(
                "Analyse movie",
                "Measure the flow, any single cells, how far influence reaches, and who leads.",
                self.analyse,
                main=True,
            )
        )
        self.answer = self.add(Answers())
        self.legend = self.add(ArrowLegend())
        self.details_button = self.button(
            "Plots, table and more", "Go to Influence.", partial(state.turning.emit, "Influence")
        )
        self.save_button = self.button(
            "Figures and files", "Go to Save.", partial(state.turning.emit, "Save")
        )
        self._onward = self.add(side_by_side(self.details_button, self.save_button))

    def refresh(self) -> None:
        shown, flow = self.state.shown_for_movie, self.state.flow
        self.answer.present({})
        self.legend.hide()
        self._onward.setVisible(shown is not None)
        if shown is not None:
            motion = {"How do they move?": shown.result.sentences.get("flow")}
            notes = shown.result.sentences.get("cells", ""), shown.colour_key()
            self.answer.present(motion | answers_on_influence(shown.result), *notes)
            if flow is not None:
                self.legend.describe(flow)
        changed = self.state.not_default()
        self.settings_note.setText(f"Set on other pages: {', '.join(changed)}." * bool(changed))
        self.defaults_button.setVisible(bool(changed))

    def analyse(self) -> None:
        reader, picker = self.movie.reader(), self.movie.picker
        work = partial(_analyse, reader, self.state.settings(), picker.value, picker.current_choice)
        choices = {step: self.state.choices(step) for step in STEPS}
        self.run(work, partial(self._show, choices), inputs=self.movie.layers)

    def _reset(self) -> None:
        self.state.start_from(Settings())

    def _show(
        self, choices: dict[Step, Choices], found: tuple[Movie, ShownResult, list[LayerData]]
    ) -> None:
        movie, shown, layers = found
        result: Any = shown.result
        tracks = None
        if result.is_tracked_movie:
            name = tracks_name(shown.name, self.viewer.layers)
            tracks = show_layer(self.viewer, tracks_of_movie(result, movie.placement, name))
        arrows = show_field(
            self.viewer,
            result.field,
            movie.placement,
            name=f"{shown.name} flow",
            settings={"stack": movie.settings, "flow": result.settings.flow},
            source=movie.source,
            stack=movie.stack,
            mask=result.mask,
        )
        arrows.visible = True
        show_result(self.viewer, shown, layers)
        self.state.made(arrows, choices["flow"])
        if tracks is not None:
            self.state.made(tracks, choices["tracks"])
            self.state.choice.picker.value = arrows
            self.state.refresh()


def _analyse(
    reader: MovieReader, settings: Settings, layer: Any, name: str
) -> tuple[Movie, ShownResult, list[LayerData]]:
    movie, mask = reader()
    settings = for_movie(settings, movie)
    image = signal_image(partial(data_of, layer), movie.stack, settings)
    result = analyze(movie.planes, settings, mask=mask, image=image)
    if movie.source:
        result = replace(result, provenance=provenance_of(movie.source))
    shown = ShownResult(result, name, movie.placement, image=image)
    str(result)  # its sentences read the whole field, and are kept
    return movie, shown, shown.layers()
