"""The Analyse movie dock: one button, from a time-lapse to its flow, radius and leaders."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from napari.components import ViewerModel

from ...analyses import Settings
from ...pipeline import analyze, signal_image
from ...pipeline.analysis import provenance_of
from ...settings.tracking import RouteSettings, TrackingSettings
from ..layers.arrows import show_field
from ..layers.movies import Movie
from ..layers.result import ShownResult, data_of, show_result, shown_results, tracks_of_movie
from ..layers.showing import LayerData, show_layer
from .dock import Answer, Dock, open_dock
from .forms import SettingsForm
from .movie import MovieInput, MovieReader, Opener
from .picked import Recipe
from .plots import ArrowLegend
from .result_files import ResultFiles


class AnalyseWidget(Dock):
    """Runs everything on defaults, or on the settings of a file."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.settings = Settings()
        self.shown: ShownResult | None = None
        self.movie = MovieInput(self.viewer)
        self.opener = self.add(Opener(self, self.movie))
        self.opener.fold.hide()
        self.add(self.movie)
        self.route = self.add(SettingsForm(RouteSettings, exclude=TrackingSettings.model_fields))
        self.defaults_button = self.add(
            self.button(
                "Drop the loaded settings",
                "Go back to the defaults.",
                lambda: self.use_settings(Settings()),
            )
        )
        self.run_button = self.add(
            self.button(
                "Analyse movie",
                "Measure the flow, any single cells, how far influence reaches, and who leads.",
                self.analyse,
            )
        )
        self.legend = self.add(ArrowLegend())
        self.answer = self.add(Answer())
        self.details_button = self.add(
            self.button(
                "Plots, table and more",
                "Open the Influence widget on this result.",
                lambda: open_dock(self.viewer, "Influence"),
            )
        )
        self.files = self.add(ResultFiles(self))
        self.defaults_button.hide()
        self.details_button.hide()
        self.viewer.layers.events.removed.connect(self._forget_if_gone)

    def analyse(self) -> None:
        name = self.movie.picker.current_choice
        work = partial(_analyse, self.movie.reader(), self._chosen(), self.movie.picker.value, name)
        self.run(work, self._show, inputs=self.movie.layers)

    def recipe(self) -> Callable[[], Recipe]:
        reader, settings, name = (
            self.movie.reader(),
            self._chosen(),
            self.movie.picker.current_choice,
        )

        def read() -> Recipe:
            movie, mask = reader()
            return Recipe(_for_movie(settings, movie), movie.source, name, mask)

        return read

    def use_settings(self, settings: Settings) -> None:
        self.movie.use_settings(settings)
        self.settings = settings
        self.route.set(settings.tracking)
        self.defaults_button.setVisible(settings != Settings())

    def _chosen(self) -> Settings:
        return self.settings.model_copy(update={"tracking": self.route.get()})

    def _show(self, found: tuple[Movie, ShownResult, list[LayerData], str]) -> None:
        movie, shown, layers, answer = found
        result: Any = shown.result
        if result.is_tracked_movie:
            show_layer(self.viewer, tracks_of_movie(result, movie.placement, shown.name))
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
        self.shown = shown
        self.legend.describe(arrows)
        self.answer.setText(answer)
        self.details_button.show()
        self.reveal(self.details_button)

    def _forget_if_gone(self) -> None:
        if self.shown is not None and self.shown not in shown_results(self.viewer):
            self.shown = None
            self.answer.setText("")
            self.legend.hide()
            self.details_button.hide()


def _for_movie(settings: Settings, movie: Movie) -> Settings:
    """The plane and the mask are those on screen."""
    return settings.updated(stack=movie.settings.model_dump(), images={"mask": None})


def _analyse(
    reader: MovieReader, settings: Settings, layer: Any, name: str
) -> tuple[Movie, ShownResult, list[LayerData], str]:
    movie, mask = reader()
    settings = _for_movie(settings, movie)
    image = signal_image(partial(data_of, layer), movie.stack, settings)
    result = analyze(movie.planes, settings, mask=mask, image=image)
    if movie.source:
        result = replace(result, provenance=provenance_of(movie.source))
    shown = ShownResult(result, name, movie.placement, image=image)
    answer = "\n\n".join([*result.sentences.values(), shown.colour_key()])
    return movie, shown, shown.layers(), answer
