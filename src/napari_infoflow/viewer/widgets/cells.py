"""The Cells page: where is each cell, and where does it go?"""

from functools import cache, partial
from typing import Any

from napari.layers import Labels, Layer

from ...analyses import Declaration, extras
from ...core.data import Calibration, as_volumes
from ...core.errors import InputError
from ...core.words import count, digits
from ...flow.movie import as_mask
from ...io.results import safe_name, write_csv, write_geff
from ...settings.tracking import TrackingSettings
from ...tracking import link, track, trackability, tracking_quality
from ...tracking.masks import channels_like
from ...tracking.movie import Finder, cells_in_frame
from ..layers.movies import image_of_layer
from ..layers.placement import Placement
from ..layers.result import tracks_name
from ..layers.showing import LayerData, kind_of, record_of, show_layer
from ..layers.tracks import cells_layer, tracks_from_layer, tracks_layer
from .forms import LayerPicker
from .movie import MovieReader
from .page import Page
from .parts import Answers, side_by_side
from .preview import Preview, Previewed
from .questions import Questions
from .saving import ask_path
from .state import Choices, State

FOUND = "Preview cells"
FORMATS = ("Table (*.csv)", "GEFF graph (*.geff)")


class CellsPage(Page):
    """Finds and follows the nuclei of a movie, or links its masks, and draws the tracks."""

    uses = ("open", "movie")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.movie, self.form = state.movie, self.add(state.cells_form)
        self.preview = self.add(CellPreview(self, self.form))
        self.masks = self.add(
            LayerPicker(self.viewer, _is_masks, nothing="none: find nuclei"),
            "Or link masks",
            "Labels from Cellpose, StarDist or ilastik. Each cell gets its area, and its "
            "brightness in every channel of the movie.",
        )
        self.run_button = self.button(
            "Track cells", "Follow them in every frame.", self.track, main=True
        )
        self.export_button = self.button(
            "Export tracks…", "As a CSV table, or a GEFF graph with the divisions.", self.export
        )
        self.add(side_by_side(self.export_button, self.run_button))
        self.answer = self.add(Answers())
        asked = [one for one in extras() if one.takes in ("tracks", "motion")]
        self.questions = self.add(Questions(self, "Statistics, maps and plots", asked, self._ask))
        self._described: Any = None  # the origin that the answer is of
        state.swapped.connect(self._drop_masks)

    def refresh(self) -> None:
        layer = self.state.tracks
        self.questions.present(self.state.found(layer))
        if (origin := layer and self.state.origin(layer)) is self._described:
            return
        self._described = origin
        self.answer.present({})
        if layer is not None and kind_of(layer) == "tracks":
            tracks = record_of(layer)["data"]
            notes = [f"This is “{layer.name}”.", *tracks.attrs.get("notes", [])]
            quality = {"How well are they followed?": str(tracking_quality(tracks))}
            self.answer.present(quality, " ".join(notes))

    def track(self) -> None:
        settings, masks = self.form.get(), self.masks.value
        if masks is None:
            name = tracks_name(self.movie.picker.current_choice, self.viewer.layers)
            work = partial(_track, self.movie.reader(), settings, name)
        else:
            image = self.movie.picker.value, self.movie.form.get().axes
            work = partial(_link, masks, *image, settings)
        self.preview.turn_off()
        choices = self.state.choices("tracks") if masks is None else {}
        self.run(work, partial(self._show, choices), inputs=[*self.movie.layers, masks])

    def export(self) -> None:
        layer = self._chosen_tracks()
        if path := ask_path(self, "Export the tracks", safe_name(layer.name), *FORMATS):
            write = write_geff if path.suffix.lower() == ".geff" else write_csv
            self.run(
                lambda: write(tracks_from_layer(layer)[0], path),
                lambda _: self.say(f"Saved to {path}"),
            )

    def _ask(self, declaration: Declaration, options: dict[str, Any]) -> None:
        self.questions.answer(declaration, options, self._chosen_tracks())

    def _chosen_tracks(self) -> Layer:
        if self.state.tracks is None:
            raise InputError("There are no tracks yet. Press Track cells first.")
        return self.state.tracks

    def _drop_masks(self) -> None:
        self.masks.value = None

    def _show(self, choices: Choices, found: tuple[LayerData, str]) -> None:
        layer = show_layer(self.viewer, found[0])
        layer.visible = True
        self.state.made(layer, choices)
        if found[1]:
            self.complain(found[1])


class _Frames:
    """A movie that is surveyed once for each size, so that a preview costs one frame."""

    def __init__(self, reader: MovieReader) -> None:
        self.read = cache(reader)
        self._finder = cache(self._survey)

    def _survey(self, settings: TrackingSettings) -> Finder:
        return Finder.of(*self._volumes(), settings)

    def _volumes(self) -> tuple[Any, Any]:
        movie, mask = self.read()
        return as_volumes(movie.planes), as_mask(mask, movie.stack)

    def draw(self, frame: int, settings: TrackingSettings) -> Previewed:
        finder = self._finder(settings.model_copy(update={"sensitivity": 1.0}))
        finder = finder._replace(faintest=finder.faintest / settings.sensitivity)
        cells = cells_in_frame(*self._volumes(), finder, frame)
        text = f"Frame {frame}: {count(len(cells), 'cell')}, {digits(finder.diameter)} px wide."
        return Previewed([cells_layer(cells, self.read()[0].placement, name=FOUND)], text)


class CellPreview(Preview):
    """A circle round each cell of the frame on screen."""

    tooltip = "Circle the cells of the frame on screen, as you change the settings."
    layer_names = (FOUND,)
    source = _Frames


def _is_masks(layer: Layer) -> bool:
    return isinstance(layer, Labels) and layer.ndim >= 3


def _track(reader: MovieReader, settings: TrackingSettings, name: str) -> tuple[LayerData, str]:
    """The layer of tracks, and a warning if this is no movie to track."""
    movie, mask = reader()
    options: dict[str, Any] = settings.model_dump() | {"mask": mask}
    tracks = track(movie.planes, **options)
    reliable, reason = trackability(movie.planes, **options)
    layer = tracks_layer(tracks, movie.placement, name=name)
    return layer, "" if reliable else f"Do not trust these tracks. {reason} Try the Flow page."


def _link(
    masks: Labels, movie: Layer | None, axes: str | None, settings: TrackingSettings
) -> tuple[LayerData, str]:
    labels, letters = image_of_layer(masks)
    options: dict[str, Any] = {"max_gap": settings.max_gap, "z_spacing": settings.z_spacing}
    image, warning = None, ""
    if movie is not None:
        pixels, _ = image_of_layer(movie, axes)
        try:
            image = channels_like(pixels.squeeze(), as_volumes(labels))
        except InputError:
            warning = f"“{movie.name}” does not fit the masks, so no brightness was measured."
    tracks = link(labels, image, **options)
    placement = Placement.on(masks, letters.replace("_", "z"), Calibration.of(tracks).pixel_size)
    return tracks_layer(tracks, placement, name=f"{masks.name} tracks"), warning
