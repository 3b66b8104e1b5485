"""The choice of what to analyse: a flow or tracks, their signal, and any regions."""

from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels, Layer
from qtpy.QtWidgets import QLabel, QWidget

from ...analyses import Settings
from ...core.errors import InputError
from ...core.signals import NO_SIGNALS, images_needed, signal_choices
from ...pipeline import label_image
from ...settings.influence import InfluenceSettings
from ..layers.arrows import is_field
from ..layers.files import open_movie
from ..layers.images import is_regions, labels_layer
from ..layers.lineage import file_of, movie_of
from ..layers.movies import is_movie
from ..layers.result import ShownResult
from ..layers.showing import kind_of, record_of, show_layer
from ..layers.tracks import is_tracks, tracks_from_layer
from .forms import Choice, LayerPicker, Memory, SettingsForm, Whole
from .parts import Panel, column, set_tooltip, side_by_side
from .picked import MOVIE_ROLES, PickedChannel, PickedLayers, box_of

NOTHING_TO_ANALYSE = (
    "There is no flow and there are no tracks yet. Open tracks, or press Analyse movie on the "
    "first page."
)


class AgentChoice(QWidget):
    """Rows that apply only to some signals show only with those."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self.fresh = InfluenceSettings()  # what other data starts from
        self._extras: dict[Any, Any] = {}  # of a loaded file, until a setting is changed
        rows = Panel()
        column(self, rows)
        self.picker = rows.add(
            LayerPicker(viewer, is_data, nothing="none yet"),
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
        self._memory = Memory(self.form, self.regions)
        self.picker.changed.connect(self._turn)
        self.form.changed.connect(self._show_channels)
        self.form.changed.connect(self._extras.clear)
        self._offer_signals()

    def by_title(self) -> dict[str, Any]:
        movies = [self.channels[role].version() for role in self.roles()]
        return self.form.by_title() | {"Between": self.regions.version(), "Read from": movies}

    def picked(self) -> PickedLayers:
        if self.picker.value is None:
            raise InputError(NOTHING_TO_ANALYSE)
        channels = tuple(self.channels[role].get() for role in self.roles())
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
            if (path := file_of(layer)) and Path(path) == file:
                return layer
        return None

    def roles(self) -> tuple[str, ...]:
        """Which movies the chosen signals are read from. A track column goes before a movie."""
        names = [self.form.editors[name].value for name in ("signal", "target_signal")]
        return MOVIE_ROLES[: images_needed(names, signal_columns(self.picker.value))]

    def _show_channels(self) -> None:
        for role, channel in self.channels.items():
            self.form.rows.show_row(channel, role in self.roles())

    def _offer_signals(self) -> None:
        kinds = signal_choices(signal_columns(self.picker.value))
        for setting in ("signal", "target_signal"):
            self.form.editors[setting].offer({kind.label: name for name, kind in kinds.items()})
        self._show_channels()

    def _turn(self) -> None:
        """Each data set has its own settings, and reads its signal from its own movie."""
        layer = self.picker.value
        self._memory.turn_to(layer, self.fresh)
        self._offer_signals()
        for channel in self.channels.values():
            channel.turn_to(layer and movie_of(self._viewer, layer))


class ChannelPicker(QWidget):
    """A movie, and one of its channels."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.movie, self.number = LayerPicker(viewer, is_movie), Whole(0, 999, optional=True)
        set_tooltip(self, "Channels count from 0. By default that of the flow, or else the first.")
        column(self, self.movie, side_by_side(QLabel("channel"), self.number))

    def turn_to(self, movie: Layer | None) -> None:
        if movie is not None and movie is not self.movie.value:
            self.movie.value = movie
            self.number.set_value(None)

    def version(self) -> tuple[Any, int | None]:
        return self.movie.version(), self.number.value

    def get(self) -> PickedChannel:
        if self.movie.value is None:
            raise InputError("This signal is read from a movie. Open one first.")
        return PickedChannel(self.movie.value, self.number.value)


def is_data(layer: Layer) -> bool:
    return is_field(layer) or is_tracks(layer)


def signal_columns(layer: Any) -> list[str]:
    """The numeric columns of a layer of tracks."""
    if layer is None or is_field(layer) or isinstance(layer, Labels):
        return []
    table = record_of(layer)["data"] if kind_of(layer) == "tracks" else layer.features
    numeric = table[:0].select_dtypes(["number", "bool"])
    return [name for name in numeric if isinstance(name, str) and name not in NO_SIGNALS]
