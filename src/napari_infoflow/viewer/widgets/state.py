"""The one state of the workbench: the data, its calibration and settings, and what was found."""

from collections.abc import Iterable
from typing import Any, Literal
from weakref import WeakKeyDictionary

from napari.components import ViewerModel
from napari.layers import Labels, Layer
from qtpy.QtCore import QObject, QTimer, Signal

from ...analyses import Settings, declared
from ...core.errors import InputError
from ...settings.flow import FlowSettings
from ...settings.tracking import RouteSettings, TrackingSettings
from ..layers.arrows import is_field
from ..layers.lineage import Kept, Origin, drop_stale, lies_on, movie_of
from ..layers.movies import Movie, is_movie
from ..layers.result import ShownResult, shown_results
from ..layers.scaling import share_calibration, show_scale_bar
from ..layers.showing import LayerData, find_layer, record_in, record_of, show_finding
from ..layers.tracks import is_tracks
from .choice import AgentChoice, is_data
from .forms import Memory, SettingsForm
from .movie import MovieInput

Step = Literal["flow", "tracks", "result"]
CALIBRATION = ("pixel_size", "frame_interval")
Choices = dict[str, Any]  # by the labels of their rows


class State(QObject):
    """Follows the viewer, whether a page, a script or a dropped file has changed it.

    It owns every control that more than one page reads. Pages show it when it has `changed`.
    """

    changed = Signal()
    swapped = Signal()  # for another data set
    revealing = Signal(object)  # a widget to scroll to
    turning = Signal(str)  # to the page of this name

    def __init__(self, viewer: ViewerModel, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer = viewer
        self.loaded = Settings()  # what each new data set starts from
        self.movie, self.choice = MovieInput(viewer), AgentChoice(viewer)
        self.flow_form, self.cells_form = SettingsForm(FlowSettings), SettingsForm(TrackingSettings)
        self.route_form = SettingsForm(RouteSettings, exclude=TrackingSettings.model_fields)
        self._forms: tuple[SettingsForm[Any], ...] = (
            self.flow_form,
            self.cells_form,
            self.route_form,
        )
        self._memories = [Memory(form) for form in self._forms]
        self.shown: ShownResult | None = None
        self._newest = -1
        self._origins: WeakKeyDictionary[Layer, Origin] = WeakKeyDictionary()
        self._made_with: WeakKeyDictionary[Any, Choices] = WeakKeyDictionary()
        self._soon = QTimer(self)  # waits until all the layers of a result are in or out
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.refresh)

        for signal in (
            *(form.changed for form in (*self._forms, self.choice.form)),
            *(self.movie.changed, self.choice.regions.changed, self.choice.regions.layer_changed),
            *(self.choice.picker.layer_changed, viewer.layers.events.removed),
        ):
            signal.connect(self._refresh_soon)
        self.movie.picker.changed.connect(self._follow_movie)
        self.movie.inspected.connect(self._share_calibration)
        self.choice.picker.changed.connect(self._follow_data)
        viewer.layers.events.inserted.connect(self._welcome, position="last")
        for layer in viewer.layers:
            self._watch(layer)
        self._follow_movie()
        self.refresh()

    @property
    def data(self) -> Layer | None:
        """The flow or the tracks that are picked."""
        return self.choice.picker.value

    @property
    def flow(self) -> Layer | None:
        return next(filter(is_field, self._data_set()), None)

    @property
    def tracks(self) -> Layer | None:
        return next(filter(is_tracks, self._data_set()), None)

    @property
    def shown_for_movie(self) -> ShownResult | None:
        """The result of the picked data, or else that of its movie's flow."""
        return self.shown or (self.flow and self._result_of(self.flow))

    def settings(self) -> Settings:
        """Those for the whole analysis of the movie. A choice for tracks is none of them."""
        tracking = self.route_form.get().model_copy(update=dict(self.cells_form.get()))
        own: dict[str, Any] = {"flow": self.flow_form.get(), "tracking": tracking}
        if self.data is not None and self.data is self.flow:
            own["influence"] = self.choice.form.get()
            for role in self.choice.roles():
                number = self.choice.channels[role].number.value
                own["images"] = own.get("images", self.loaded.images).model_copy(
                    update={f"{role}_channel": number}
                )
        return self.loaded.model_copy(update=own)

    def not_default(self) -> list[str]:
        """The labels of the `settings` that are not at their defaults."""
        try:
            settings = self.settings()
        except InputError as error:
            return [str(error).rstrip(".")]
        parts = settings.flow, self.cells_form.get(), settings.influence, settings.images
        fields = [
            type(part).model_fields[name]
            for part in parts
            for name in part.model_dump(exclude_defaults=True)
        ]
        return [*(str(field.title) for field in fields), *settings.extras]

    def on_movie(self) -> list[Layer]:
        """The picked movie and the layers that lie on it."""
        movie = self.movie.picker.value
        return [one for one in self.viewer.layers if movie and lies_on(self.viewer, one, movie)]

    def choices(self, step: Step) -> Choices:
        """What is on screen that decides the outcome of a step."""
        if step == "result":
            return self.choice.by_title()
        form = self.flow_form if step == "flow" else self.cells_form
        return self.movie.by_title() | form.by_title()

    def made(self, outcome: Layer | ShownResult, choices: Choices) -> None:
        """Turn to what a page has made, and remember with which `choices`."""
        self._made_with[outcome] = choices
        if isinstance(outcome, ShownResult):
            self._newest = outcome.serial  # what was typed in the meantime stays
        else:
            self.choice.picker.value = outcome
        self.refresh()

    def remade(self, layer: Layer, form: SettingsForm[Any], setting: str) -> None:
        """Note that a layer was made again, with only this setting as it is on screen now."""
        title = str(form.model.model_fields[setting].title)
        if layer in self._made_with:
            self._made_with[layer][title] = form.by_title()[title]
        self.refresh()

    def outdated(self) -> str:
        """A sentence on the first step whose choices have changed since it was run, if any."""
        steps: dict[Step, tuple[Any, str]] = {
            "flow": (self.flow, "Measure the flow"),
            "tracks": (self.tracks, "Track the cells"),
            "result": (self.shown, "Find the radius and leaders"),
        }
        for step, (outcome, advice) in steps.items():
            if outcome is None or (step != "result" and outcome not in self.on_movie()):
                continue
            then, now = self._made_with.get(outcome, {}), self.choices(step)
            if changed := [f"“{title}”" for title in then if then[title] != now[title]]:
                return f"Out of date: {' and '.join(changed)} changed. {advice} again."
        return ""

    def origin(self, layer: Layer) -> Origin:
        if layer not in self._origins or self._origins[layer].replaced:
            self._origins[layer] = Origin.of(layer)
        return self._origins[layer]

    def keep(
        self, origin: Origin, name: str, finding: Kept, layers: Iterable[LayerData] = ()
    ) -> None:
        """Keep what was found, and show its layers in place of those of the last time."""
        origin.findings[name], shown = finding, []
        for layer_data in layers:
            record_in(layer_data).update(origin=origin, finding=name)
            shown.append(show_finding(self.viewer, layer_data, under=origin.layer()))
        for layer in [layer for layer in self.viewer.layers if layer not in shown]:
            earlier = record_of(layer).get("origin"), record_of(layer).get("finding")
            if earlier == (origin, name) and find_layer(self.viewer, layer.name) is layer:
                self.viewer.layers.remove(layer)
        self.refresh()

    def found(self, layer: Layer | None) -> dict[str, Any]:
        """All that is known of a flow or of tracks, by the name of the analysis."""
        if layer is None:
            return {}
        shown = self._result_of(layer)
        own = {name: one.values for name, one in self.origin(layer).findings.items()}
        return {**(shown.result.extras if shown else {}), **own}

    def findings(self) -> dict[str, Kept]:
        """All that the pages have worked out for this data set, by its name in a result.

        Settings replay what is of the picked data, and of the tracks in its result.
        """
        every, result = {}, self.shown and self.shown.result
        for layer in dict.fromkeys(filter(None, [self.data, self.flow, self.tracks])):
            origin, kind = self.origin(layer), "flow" if is_field(layer) else "tracks"
            for name, finding in origin.findings.items():
                replays = result and finding.options is not None
                if layer is self.data or (
                    result and replays and result.data_for(declared(name)) is origin.data
                ):
                    every[name] = finding
                else:
                    every[f"{name}_of_{kind}"] = Kept(finding.values)
        return every

    def use_settings(self, settings: Settings) -> None:
        """Fill in every page. Data that is opened later starts from these settings too."""
        if self.movie.picker.value is not None or self.data is None:
            self.movie.use_settings(settings)
        self.start_from(settings)

    def start_from(self, settings: Settings) -> None:
        """As `use_settings`, but the movie keeps its calibration, its part and its mask."""
        self.loaded, self.choice.fresh = settings, settings.influence
        self.flow_form.set(settings.flow)
        self.cells_form.put(**settings.tracking.options)
        self.route_form.set(settings.tracking)
        movie = self.movie.picker.value
        with self.movie.picker.changed.blocked():  # a movie that they name is no new data set
            self.choice.use_settings(settings)
            if movie is not None:
                self.movie.picker.value = movie

    def refresh(self) -> None:
        """Turn to a result that has just appeared, or else to that of the picked layer."""
        drop_stale(self.viewer)
        present = shown_results(self.viewer)
        if present and present[0].serial > self._newest:
            self._newest = present[0].serial
            self.choice.follow(present[0])
            self._take_calibration(present[0])
            self._made_with[present[0]] = self.choices("result")
        if self.data is None:
            self._pick_data()
        self.shown = self.data and self._result_of(self.data)
        self._soon.stop()
        self.changed.emit()

    def _result_of(self, layer: Layer) -> ShownResult | None:
        return next((one for one in shown_results(self.viewer) if one.is_of(layer)), None)

    def _data_set(self) -> list[Layer]:
        """The picked data, and then that of the picked movie, or all if there is none."""
        layers = self.on_movie() if self.movie.picker.value else self.viewer.layers
        return [*filter(None, [self.data]), *filter(_is_picked_unasked, reversed(layers))]

    def _pick_data(self) -> None:
        movie = self.movie.picker.value
        layers = filter(_is_picked_unasked, self.on_movie() if movie else self.viewer.layers)
        self.choice.picker.value = max(list(layers)[::-1], key=is_field, default=None)

    def _follow_movie(self) -> None:
        movie, loaded = self.movie.picker.value, self.loaded
        starts = loaded.flow, loaded.tracking, loaded.tracking
        for memory, fresh in zip(self._memories, starts, strict=True):
            memory.turn_to(movie, fresh)
        if movie is not None and self.data not in self.on_movie():
            self._pick_data()
        self.swapped.emit()
        self._refresh_soon()

    def _follow_data(self) -> None:
        movie = self.data and movie_of(self.viewer, self.data)
        if movie is not None and self.data not in self.on_movie():
            self.movie.picker.value = movie
        self._refresh_soon()

    def _take_calibration(self, shown: ShownResult) -> None:
        """What was typed for a saved result's movie is not in that movie's file."""
        if shown.result.field is not None and any(map(shown.is_of, self.on_movie())):
            said, typed = shown.result.settings.stack, self.movie.form.values()
            names = [name for name in CALIBRATION if getattr(said, name) and not typed[name]]
            if names and self.flow not in self._made_with:
                self.movie.form.put(**{name: getattr(said, name) for name in names})

    def _share_calibration(self, movie: Movie) -> None:
        typed = self.movie.form.values()
        for layer in self.on_movie():
            taken = "as_read" in record_of(layer)
            if (taken or any(map(typed.get, CALIBRATION))) and (layer not in self._made_with):
                share_calibration(layer, movie)
        show_scale_bar(self.viewer)
        self._refresh_soon()

    def _welcome(self, event: Any) -> None:
        """A new movie is the next data set, unless a signal is waiting to be read from it."""
        self._watch(layer := event.value)
        if _is_picked_unasked(layer):
            self.choice.picker.value = layer
            show_scale_bar(self.viewer)
        elif is_movie(layer) and not self.choice.roles():
            self.movie.picker.value = layer

    def _watch(self, layer: Layer) -> None:
        if record_of(layer):
            layer.events.data.connect(self._refresh_soon)
        self._refresh_soon()

    def _refresh_soon(self) -> None:
        self._soon.start(0)


def _is_picked_unasked(layer: Layer) -> bool:
    """Labels are more often regions or a mask than tracks."""
    return is_data(layer) and not isinstance(layer, Labels)
