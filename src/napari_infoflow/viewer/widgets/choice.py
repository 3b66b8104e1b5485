"""What the Influence and Modes docks share: the choice of what to analyse, and its result."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels, Layer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QLabel, QWidget

from ...analyses import Declaration, Settings, declared
from ...core.errors import InputError
from ...core.signals import images_needed, signal_choices
from ...pipeline import label_image
from ...settings.influence import InfluenceSettings
from ..layers.arrows import is_field
from ..layers.files import open_movie
from ..layers.images import is_regions, labels_layer
from ..layers.movies import is_movie
from ..layers.result import ShownResult, base_name, show_result, shown_results
from ..layers.showing import LayerData, kind_of, record_of, show_finding, show_layer
from ..layers.tracks import is_tracks, tracks_from_layer
from .dock import Dock, Panel, column, set_tooltip, side_by_side
from .forms import Choice, LayerPicker, SettingsForm, Whole
from .picked import MOVIE_ROLES, PickedChannel, PickedLayers, Recipe, agents_of, box_of
from .questions import Questions

NO_SIGNALS = {"track_id", "t", "z", "y", "x", "parent", "label"}
NOTHING_TO_ANALYSE = (
    "There is no flow and there are no tracks yet. Open tracks, or use Plugins > InfoFlow > "
    "Analyse movie."
)
MEASURE_AGAIN = (
    "These settings also say how to measure the flow. To replay that too, load them in Analyse "
    "movie, or with the Flow widget open, and measure it again."
)


class ResultDock(Dock):
    """Follows the viewer's results, whether a widget, a script or a dropped file made them."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.choice = self.add(AgentChoice(self.viewer))
        self.shown: ShownResult | None = None
        self._newest = -1
        self._soon = QTimer(self)  # waits until all the layers of a result are in
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.refresh)
        self.viewer.layers.events.inserted.connect(self._watch_new)
        self.viewer.layers.events.removed.connect(self._refresh_soon)
        self.choice.picker.changed.connect(self._refresh_soon)
        for layer in self.viewer.layers:
            self._watch(layer)

    def present(self, shown: ShownResult | None) -> None:
        """Show this result in the dock, or none."""
        self.present_extras(shown.result.extras if shown else {})

    def present_extras(self, found: Mapping[str, Any]) -> None:
        """Show the further analyses of the result, which grow in number."""
        self.questions.present(found)

    def analyse(
        self, then: Callable[[ShownResult], Any] = lambda _: None, *, reuse: bool = False
    ) -> None:
        """Analyse the choice, show it, and call `then`. With `reuse`, only if it has changed."""
        picked, earlier = self.choice.picked(), self.shown if reuse else None

        def work() -> tuple[ShownResult, list[LayerData]]:
            shown = picked.analyse(earlier)
            str(shown.result)  # its sentences read the whole field, and are kept
            return shown, [] if shown is earlier else shown.layers()

        def done(found: tuple[ShownResult, list[LayerData]]) -> None:
            if found[1]:
                show_result(self.viewer, *found)
                self._newest = found[0].serial  # what was typed in the meantime stays
                self.refresh()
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
                layers += shown.layers_of(declaration, found[name])
            return found, layers

        def done(outcome: tuple[dict[str, Any], list[LayerData]]) -> None:
            if shown not in shown_results(self.viewer):
                return
            for name, values in outcome[0].items():
                shown.add(name, wanted[name], values)
            for layer in outcome[1]:
                show_finding(self.viewer, layer)
            self.present_extras(shown.result.extras)
            then()

        self.run(work, done, inputs=[self.choice.picker.value, *shown.inputs.values()])

    def add_questions(self, declarations: Iterable[Declaration]) -> None:
        """Offer further analyses. Each joins the result, to be saved, exported and replayed."""
        self.questions = self.add(Questions(self, "More questions", declarations, self.ask))

    def ask(self, declaration: Declaration, options: dict[str, Any]) -> None:
        """Add one further analysis to the result that is shown."""
        if self.shown is not None:
            self.extend(
                self.shown, {declaration.name: options}, partial(self.reveal, self.questions)
            )

    def recipe(self) -> Callable[[], Recipe]:
        return partial(self.choice.picked().recipe, self.shown)

    def use_settings(self, settings: Settings) -> None:
        self.choice.use_settings(settings)
        used = record_of(layer).get("settings", {}) if (layer := self.choice.picker.value) else {}
        if "flow" in used and (
            settings.images.mask or (used["stack"], used["flow"]) != (settings.stack, settings.flow)
        ):
            self.say(MEASURE_AGAIN)

    def refresh(self) -> None:
        """Turn to a result that has just appeared, or else to that of the picked layer."""
        present = shown_results(self.viewer)
        with self.reporting():
            if present and present[0].serial > self._newest:
                self._newest = present[0].serial
                self.say("")
                self.choice.follow(present[0])
            layer = self.choice.picker.value
            shown = next((one for one in present if layer is not None and one.is_of(layer)), None)
            if shown is not self.shown:
                self.shown = shown
                self.present(shown)

    def _watch_new(self, event: Any) -> None:
        self._watch(event.value)

    def _watch(self, layer: Layer) -> None:
        if record_of(layer):
            layer.events.data.connect(self._refresh_soon)
            self._refresh_soon()

    def _refresh_soon(self) -> None:
        self._soon.start(0)


class AgentChoice(QWidget):
    """Rows that apply only to some signals show only with those."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self._extras: dict[Any, Any] = {}  # of a loaded file, until a setting is changed
        rows = Panel()
        column(self, rows)
        self.picker = rows.add(
            LayerPicker(viewer, lambda layer: is_field(layer) or is_tracks(layer)),
            "Flow or tracks",
            "A measured flow, a Tracks layer, or Labels with one for each cell.",
        )
        signals = {"signal": Choice(), "target_signal": Choice(nothing="(the same signal)")}
        self.form = rows.add(SettingsForm(InfluenceSettings, editors=signals))
        self.form.editors["frames"].native.setPlaceholderText("all (or: first, stop)")
        add = self.form.rows.add
        self.channels = {
            "signal": add(ChannelPicker(viewer), "Read from", "The movie with the reporter."),
            "ratio": add(ChannelPicker(viewer), "Divided by", "What is under the ratio's line."),
        }
        self.regions = add(
            LayerPicker(viewer, is_regions, nothing="each cell or window"),
            "Between",
            "To compare your own regions, such as the front and the rear, draw them in a Labels "
            "or Shapes layer and choose it here.",
        )
        self.picker.changed.connect(self._offer_signals)
        self.picker.changed.connect(self._pick_own_movie)
        self.form.changed.connect(self._show_channels)
        self.form.changed.connect(self._extras.clear)
        viewer.layers.events.inserted.connect(self._pick_new, position="last")
        for layer in sorted(viewer.layers, key=is_field):
            self._pick(layer)
        self._offer_signals()
        self._pick_own_movie()

    def picked(self) -> PickedLayers:
        if self.picker.value is None:
            raise InputError(NOTHING_TO_ANALYSE)
        channels = tuple(self.channels[role].get() for role in self._roles())
        regions, extras = self.regions.value, dict(self._extras)
        return PickedLayers(self.picker.value, self.form.get(), channels, regions, extras)

    def follow(self, shown: ShownResult) -> None:
        """Show the choices that gave a result."""
        present = {role: at for role, at in shown.inputs.items() if at in self._viewer.layers}
        for layer in filter(shown.is_of, self._viewer.layers):
            self.picker.value = layer
        result, regions = shown.result, present.get("regions")
        if result.regions is not None and regions is None:
            made = labels_layer(result.regions, shown.placement, name=f"{shown.name} regions")
            shown.inputs["regions"] = regions = show_layer(self._viewer, made, select=False)
        self.regions.value = regions
        self._put(result.settings)
        if result.settings.influence.box == box_of(shown.data):
            self.form.put(box=None)  # these tracks' own box must not stay for other data
        for role in present.keys() & self.channels.keys():
            self.channels[role].movie.value = present[role]

    def use_settings(self, settings: Settings) -> None:
        """Show saved settings, and open the regions and the movies that they name."""
        layer, regions = self.picker.value, None
        if (labels := label_image(None, settings.images.regions)) is not None:
            if layer is None:
                raise InputError(
                    "These settings have regions. Load them again once there is a flow or tracks."
                )
            placement = record_of(layer).get("placement") or tracks_from_layer(layer)[1]
            made = labels_layer(labels, placement, name=Path(str(settings.images.regions)).stem)
            regions = show_layer(self._viewer, made, select=False)
        self.regions.value = regions
        for role in MOVIE_ROLES:
            if (file := settings.images.files.get(f"{role}_movie")) and not self._open(file):
                show_layer(self._viewer, open_movie(file), select=False)
        self._put(settings)
        self._extras.update(settings.extras)

    def _put(self, settings: Settings) -> None:
        self.form.set(settings.influence)
        file = record_of(self.picker.value).get("source") if self.picker.value else None
        for role, channel in self.channels.items():
            file = getattr(settings.images, f"{role}_movie") or file
            channel.number.value = getattr(settings.images, f"{role}_channel")
            if file and (movie := self._open(Path(file))) is not None:
                channel.movie.value = movie

    def _open(self, file: Path) -> Layer | None:
        """The movie in the viewer that came from this file."""
        for layer in filter(is_movie, self._viewer.layers):
            if (path := record_of(layer).get("source") or layer.source.path) and Path(path) == file:
                return layer
        return None

    def _roles(self) -> tuple[str, ...]:
        """Which movies the chosen signals are read from. A track column goes before a movie."""
        names = [self.form.editors[name].value for name in ("signal", "target_signal")]
        return MOVIE_ROLES[: images_needed(names, _columns(self.picker.value))]

    def _show_channels(self) -> None:
        for role, channel in self.channels.items():
            self.form.rows.show_row(channel, role in self._roles())

    def _offer_signals(self) -> None:
        kinds = signal_choices(_columns(self.picker.value))
        for setting in ("signal", "target_signal"):
            self.form.editors[setting].offer({kind.label: name for name, kind in kinds.items()})
        self._show_channels()

    def _pick_own_movie(self) -> None:
        """The signal of a flow is read from the movie that it was measured on, unless changed."""
        if (layer := self.picker.value) is not None and is_field(layer):
            for movie in filter(is_movie, self._viewer.layers):
                if movie.name == base_name(layer):
                    for channel in self.channels.values():
                        channel.movie.value = movie

    def _pick_new(self, event: Any) -> None:
        self._pick(event.value)

    def _pick(self, layer: Layer) -> None:
        """Labels are more often regions or a mask than tracks, so they are not picked unasked."""
        if is_field(layer) or (is_tracks(layer) and not isinstance(layer, Labels)):
            self.picker.value = layer


class ChannelPicker(QWidget):
    """A movie, and one of its channels."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.movie, self.number = LayerPicker(viewer, is_movie), Whole(0, 999, optional=True)
        set_tooltip(self, "Channels count from 0. By default that of the flow, or else the first.")
        column(self, self.movie, side_by_side(QLabel("channel"), self.number))

    def get(self) -> PickedChannel:
        if self.movie.value is None:
            raise InputError("This signal is read from a movie. Open one first.")
        return PickedChannel(self.movie.value, self.number.value)


def _columns(layer: Any) -> list[str]:
    """The numeric columns of a layer of tracks."""
    if layer is None or is_field(layer) or isinstance(layer, Labels):
        return []
    table = record_of(layer)["data"] if kind_of(layer) == "tracks" else layer.features
    numeric = table[:0].select_dtypes(["number", "bool"])
    return [name for name in numeric if isinstance(name, str) and name not in NO_SIGNALS]
