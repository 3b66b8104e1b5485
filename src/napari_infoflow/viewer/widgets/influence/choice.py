"""The choice of what to analyse: a flow or tracks, the signal, and perhaps the user's regions."""

from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Labels, Layer
from qtpy.QtWidgets import QWidget

from ....core.errors import InputError
from ....pipeline import label_image
from ....settings import Settings
from ....settings.influence import IMAGE_SIGNALS, MOTION_SIGNALS, InfluenceSettings
from ...layers.arrows import is_field
from ...layers.files import open_movie
from ...layers.images import is_regions, labels_layer
from ...layers.movies import is_movie
from ...layers.result import ShownResult, base_name
from ...layers.showing import kind_of, record_of, show_layer
from ...layers.tracks import is_tracks, tracks_from_layer
from ..editors import Whole
from ..form import SettingsForm
from ..parts import Rows, column, set_tooltip
from ..pickers import LayerPicker
from .request import ROLES, Channel, Request, box_of

SAME = {"(the same signal)": None}
NO_SIGNALS = {"track_id", "t", "z", "y", "x"}
NOTHING_TO_ANALYSE = (
    "There is no flow and there are no tracks yet. Open tracks, or use Plugins > InfoFlow > "
    "Analyse movie."
)


class ChannelPicker(QWidget):
    """A movie, and one of its channels."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.movie, self.number = LayerPicker(viewer, is_movie), Whole(0, 999, optional=True)
        self.number.setSpecialValueText("channel auto")
        self.number.setPrefix("channel ")
        self.number.put(None)
        set_tooltip(self.number, "Counted from 0. By default that of the flow, or else the first.")
        column(self, self.movie, self.number)

    def get(self) -> Channel:
        if self.movie.get() is None:
            raise InputError("This signal is read from a movie. Open one first.")
        return Channel(self.movie.get(), self.number.get())


class AgentChoice(QWidget):
    """Rows that apply only to some signals show only with those."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self._extras: dict[Any, Any] = {}  # of a loaded file, until a setting is changed
        rows = Rows()
        column(self, rows)
        self.picker = rows.add(
            LayerPicker(viewer, lambda layer: is_field(layer) or is_tracks(layer)),
            "Flow or tracks",
            "A measured flow, a Tracks layer, or Labels in which each cell keeps its label.",
        )
        choices: dict[str, Any] = {"signal": MOTION_SIGNALS, "target_signal": SAME}
        self.form = rows.add(SettingsForm(InfluenceSettings, choices=choices))
        self.form.editors["frames"].setPlaceholderText("all (or: first, stop)")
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
        self.picker.edited.connect(self._offer_signals)
        self.picker.edited.connect(self._pick_own_movie)
        self.form.changed.connect(self._show_channels)
        self.form.changed.connect(self._extras.clear)
        viewer.layers.events.inserted.connect(self._pick_new, position="last")
        for layer in sorted(viewer.layers, key=is_field):
            self._pick(layer)
        self._offer_signals()
        self._pick_own_movie()

    def request(self) -> Request:
        if self.picker.get() is None:
            raise InputError(NOTHING_TO_ANALYSE)
        channels = tuple(self.channels[role].get() for role in self._roles())
        regions, extras = self.regions.get(), dict(self._extras)
        return Request(self.picker.get(), self.form.get(), channels, regions, extras)

    def follow(self, analysis: ShownResult) -> None:
        """Show the choices that gave an analysis."""
        present = {role: at for role, at in analysis.inputs.items() if at in self._viewer.layers}
        for layer in filter(analysis.is_of, self._viewer.layers):
            self.picker.put(layer)
        result, regions = analysis.result, present.get("regions")
        if result.regions is not None and regions is None:
            made = labels_layer(result.regions, analysis.placement, name=f"{analysis.name} regions")
            analysis.inputs["regions"] = regions = show_layer(self._viewer, made, select=False)
        self.regions.put(regions)
        self._put(result.settings)
        if result.settings.influence.box == box_of(analysis.data):
            self.form.put(box=None)  # these tracks' own box must not stay for other data
        for role in present.keys() & self.channels.keys():
            self.channels[role].movie.put(present[role])

    def use_settings(self, settings: Settings) -> None:
        """Show saved settings, and open the regions and the movies that they name."""
        layer, regions = self.picker.get(), None
        if (labels := label_image(None, settings.images.regions)) is not None:
            if layer is None:
                raise InputError(
                    "These settings have regions. Load them again once there is a flow or tracks."
                )
            placement = record_of(layer).get("placement") or tracks_from_layer(layer)[1]
            made = labels_layer(labels, placement, name=Path(str(settings.images.regions)).stem)
            regions = show_layer(self._viewer, made, select=False)
        self.regions.put(regions)
        for role in ROLES:
            if (file := settings.images.files.get(f"{role}_movie")) and not self._open(file):
                show_layer(self._viewer, open_movie(file), select=False)
        self._put(settings)
        self._extras.update(settings.extras)

    def _put(self, settings: Settings) -> None:
        self.form.set(settings.influence)
        file = record_of(self.picker.get()).get("source") if self.picker.get() else None
        for role, channel in self.channels.items():
            file = getattr(settings.images, f"{role}_movie") or file
            channel.number.put(getattr(settings.images, f"{role}_channel"))
            if file and (movie := self._open(Path(file))) is not None:
                channel.movie.put(movie)

    def _open(self, file: Path) -> Layer | None:
        """The movie in the viewer that came from this file."""
        for layer in filter(is_movie, self._viewer.layers):
            if (path := record_of(layer).get("source") or layer.source.path) and Path(path) == file:
                return layer
        return None

    def _roles(self) -> tuple[str, ...]:
        """Which movies the chosen signals are read from. A track column goes before a movie."""
        names = {self.form.editors[name].get() for name in ("signal", "target_signal")}
        names -= set(_columns(self.picker.get()))
        return ROLES if "ratio" in names else ROLES[: "intensity" in names]

    def _show_channels(self) -> None:
        for role, channel in self.channels.items():
            self.form.rows.show_row(channel, role in self._roles())

    def _offer_signals(self) -> None:
        names = [*MOTION_SIGNALS, *IMAGE_SIGNALS, *_columns(self.picker.get())]
        signals = {name: name for name in names}
        self.form.editors["signal"].offer(signals)
        self.form.editors["target_signal"].offer(SAME | signals)
        self._show_channels()

    def _pick_own_movie(self) -> None:
        """The signal of a flow is read from the movie that it was measured on, unless changed."""
        if (layer := self.picker.get()) is not None and is_field(layer):
            for movie in filter(is_movie, self._viewer.layers):
                if movie.name == base_name(layer):
                    for channel in self.channels.values():
                        channel.movie.put(movie)

    def _pick_new(self, event: Any) -> None:
        self._pick(event.value)

    def _pick(self, layer: Layer) -> None:
        """Labels are more often regions or a mask than tracks, so they are not picked unasked."""
        if is_field(layer) or (is_tracks(layer) and not isinstance(layer, Labels)):
            self.picker.put(layer)


def _columns(layer: Any) -> list[str]:
    """The numeric columns of a layer of tracks."""
    if layer is None or is_field(layer) or isinstance(layer, Labels):
        return []
    table = record_of(layer)["data"] if kind_of(layer) == "tracks" else layer.features
    numeric = table[:0].select_dtypes(["number", "bool"])
    return [name for name in numeric if isinstance(name, str) and name not in NO_SIGNALS]
