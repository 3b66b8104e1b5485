"""The Flow dock: how do the cells move?"""

from contextlib import suppress
from functools import partial
from typing import Any, get_args

from napari.components import ViewerModel
from napari.layers import Tracks

from ...analyses import Declaration, Settings, extras
from ...core.data import Calibration
from ...core.errors import InputError
from ...flow import piv, suggest_window, summarise
from ...settings.flow import FlowSettings
from ..layers.arrows import ColourBy, is_field, recolour, show_field
from ..layers.result import base_name
from ..layers.showing import find_layer, record_of
from ..layers.stage import Stage
from ..layers.tracks import tracks_onto
from .dock import Answer, Dock, side_by_side
from .forms import Choice, LayerPicker, SettingsForm
from .movie import MovieInput, MovieReader, Opener
from .plots import ArrowLegend
from .preview import FlowPreview
from .questions import Questions


class FlowWidget(Dock):
    """Measures the flow of a movie, and draws it as arrows."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.movie = MovieInput(self.viewer)
        self.opener = self.add(Opener(self, self.movie))
        self.add(self.movie)
        self.form = self.add(SettingsForm(FlowSettings))
        self.colours = self.form.fold.add(
            Choice(get_args(ColourBy)), "Colour arrows by", "How fast, or which way."
        )
        self.preview = self.add(FlowPreview(self, self.movie, self.form, self.colours))
        self.suggest_button = self.button(
            "Suggest window",
            "Choose the window from the tracks on this movie, or else from its images.",
            self.suggest,
        )
        self.run_button = self.button("Measure flow", "Draw arrows on every frame.", self.measure)
        self.add(side_by_side(self.suggest_button, self.run_button))
        self.legend = self.add(ArrowLegend())
        self.answer = self.add(Answer())
        self.field = LayerPicker(self.viewer, is_field)
        picking = self.field, "Flow", "A layer of arrows."
        self.questions = self.add(
            Questions(self, "Maps and plots of the flow", extras("flow"), self._ask, picking)
        )

        self.preview.drawn.connect(self.legend.describe)
        self.preview.tick.changed.connect(self._make_way)
        self.colours.changed.connect(self._recolour)
        self.field.changed.connect(self._describe)
        self.field.layer_changed.connect(self._describe_if_new)
        self._describe()

    def measure(self) -> None:
        reader, settings = self.movie.reader(), self.form.get()
        self.preview.turn_off()
        done = partial(self._show, self._layer_name(), settings)
        self.run(partial(_measure, reader, settings), done, inputs=self.movie.layers)

    def suggest(self) -> None:
        layers = [layer for layer in reversed(self.viewer.layers) if isinstance(layer, Tracks)]
        work = partial(_suggest, self.movie.reader(), layers)
        self.run(work, self._apply, inputs=[*self.movie.layers, *layers])

    def use_settings(self, settings: Settings) -> None:
        self.form.set(settings.flow)
        self.movie.use_settings(settings)

    def _ask(self, declaration: Declaration, options: dict[str, Any]) -> None:
        if (layer := self.field.value) is None:
            raise InputError("Measure the flow first.")
        field, placement = record_of(layer)["data"], record_of(layer)["placement"]
        stage = partial(Stage.on_grid, base_name(layer), placement, field)
        self.questions.answer(declaration, options, layer, stage)

    def _apply(self, suggestion: tuple[int, str]) -> None:
        window, basis = suggestion
        self.form.put(window=window)
        self.say(f"A window of {window} px suits {basis}.")

    def _layer_name(self) -> str:
        return f"{self.movie.picker.current_choice} flow"

    def _show(self, name: str, settings: FlowSettings, result: tuple[Any, ...]) -> None:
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
        self.field.value = layer
        self._describe()

    def _describe(self) -> None:
        """The legend and the summary belong to the flow layer that is picked."""
        self.legend.hide()
        self.answer.setText("")
        self._described = None
        self.questions.present({})
        if (layer := self.field.value) is not None:
            field = self._described = record_of(layer)["data"]
            window = f", {field.attrs['window']} px window" if "window" in field.attrs else ""
            self.legend.describe(layer)
            self.answer.setText(f"“{layer.name}”{window}. {summarise(field)}")

    def _describe_if_new(self) -> None:
        if record_of(self.field.value)["data"] is not self._described:
            self._describe()

    def _make_way(self, previewing: bool) -> None:
        """Two sets of arrows on one frame cannot be read."""
        if (layer := find_layer(self.viewer, self._layer_name())) is not None:
            layer.visible = not previewing
        if previewing:
            self.answer.setText("")
        else:
            self._describe()

    def _recolour(self) -> None:
        if (layer := self.field.value) is not None:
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
