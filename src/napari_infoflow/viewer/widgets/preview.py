"""Live tuning: what is found in the frame on screen, redrawn after every change."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from magicgui.widgets import CheckBox
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QWidget

from ...core.errors import InputError
from ...flow import piv, summarise
from ...flow.field import window_from_images
from ...flow.movie import as_mask, sample_pairs, typical_grain
from ...settings.flow import FlowSettings
from ..layers.arrows import ColourBy, field_layer, window_layer
from ..layers.movies import Movie
from ..layers.showing import LayerData, remove_layer, show_layer
from .forms import Choice, SettingsForm
from .jobs import COMPILING, JobRunner
from .movie import MovieReader
from .page import Page
from .parts import Answer, Panel, column

ARROWS, WINDOW = "Preview", "Preview window"


class Previewed(NamedTuple):
    layers: list[LayerData]
    text: str


class _Pairs:
    """A movie that is read once, so that a preview costs the same however long it is."""

    def __init__(self, reader: MovieReader) -> None:
        self.read = cache(reader)
        self.auto_window = cache(self._auto_window)

    def _auto_window(self, settings: FlowSettings) -> int:
        """The window that the whole run will choose, which one pair alone might not."""
        (stack, *_), mask = self.read()
        pairs = sample_pairs(stack, as_mask(mask, stack))
        return window_from_images(pairs, typical_grain(pairs), settings)

    def measure(self, frame: int, settings: FlowSettings) -> xr.Dataset:
        """What the whole run gives for this frame. The last frame repeats the last pair."""
        (stack, *_), mask = self.read()
        first = int(stack["t"][0])
        if not 0 <= frame - first < len(stack):
            raise InputError(f"Frame {frame} is outside the time range.")
        start = min(frame - first, len(stack) - 2)
        if mask is not None and np.ndim(mask) == 3:
            mask = mask[start : start + 2]
        options = settings.model_dump()
        options["window"] = settings.window or self.auto_window(settings)
        return piv(stack[start : start + 2], mask=mask, **options).assign_coords(t=[frame])

    def draw(self, frame: int, settings: FlowSettings, colour_by: ColourBy) -> Previewed:
        field, placement = self.measure(frame, settings), self.read()[0].placement
        arrows = field_layer(field, placement, name=ARROWS, colour_by=colour_by, kind="preview")
        return Previewed(
            [arrows, window_layer(field, placement, name=WINDOW)],
            f"Frame {frame}, {field.attrs['window']} px window. {summarise(field)}",
        )


class Preview(QWidget):
    """A tick box that turns the preview on, and a line on how well it went."""

    drawn = Signal(object)  # the first of its layers
    tooltip: str
    layer_names: tuple[str, ...]
    source: Any  # made from a MovieReader; has ``read()`` and ``draw(frame, settings, *choices)``

    def __init__(self, page: Page, form: SettingsForm[Any], *choices: Choice) -> None:
        super().__init__()
        movie = page.state.movie
        self._viewer, self._movie, self._form, self._choices = page.viewer, movie, form, choices
        self._source: Any = None
        self._shown: tuple[Movie, int] | None = None  # what was last asked for
        rows = Panel()
        column(self, rows)
        self.tick = rows.add(CheckBox(), "Live preview", self.tooltip)
        self.answer = rows.add(Answer())
        self.jobs = JobRunner(self)
        self.jobs.failed.connect(self._fail)
        self.jobs.progressed.connect(self._announce)
        self._tidy = QTimer(self)
        self._tidy.setSingleShot(True)
        self._tidy.timeout.connect(self._remove_layers)

        page.left.connect(self.turn_off)
        movie.changed.connect(self._reread)
        self.tick.changed.connect(self._toggle)
        form.changed.connect(self.refresh)
        for choice in choices:
            choice.changed.connect(self.refresh)
        self._viewer.dims.events.point.connect(self._follow_slider)

    def turn_off(self) -> None:
        self.tick.value = False

    def refresh(self) -> None:
        if not self.tick.value:
            return
        try:
            self._movie.calibrate()
            self._source = self._source or self.source(self._movie.reader())
            settings = self._form.get()
        except InputError as error:
            self._fail(str(error))
            return
        if self._shown is None:  # the frame is known only once the movie's axes are
            self._submit(self._source.read, self._start)
            return
        movie = self._shown[0]
        self._shown = movie, (frame := movie.placement.frame(self._viewer))
        chosen = [choice.value for choice in self._choices]
        self._submit(partial(self._source.draw, frame, settings, *chosen), self._show)

    def _toggle(self) -> None:
        if self.tick.value:
            self._reread()
        else:
            self._fail("")

    def _submit(self, work: Callable[[], Any], done: Callable[[Any], Any]) -> None:
        self.jobs.submit(work, done, inputs=self._movie.layers)

    def _start(self, read: tuple[Movie, Any]) -> None:
        self._shown = read[0], -1
        self.refresh()

    def _reread(self) -> None:
        self._source = self._shown = None
        self.refresh()

    def _follow_slider(self) -> None:
        if self.tick.value and self._shown:
            movie, frame = self._shown
            if movie.placement.frame(self._viewer) != frame:
                self.refresh()

    def _show(self, previewed: Previewed) -> None:
        self._tidy.stop()
        first, *_ = (show_layer(self._viewer, layer, select=False) for layer in previewed.layers)
        self.drawn.emit(first)
        self.answer.setText(previewed.text)

    def _announce(self, label: str) -> None:
        if label == COMPILING:
            self.answer.setText(label)

    def _fail(self, message: str) -> None:
        self.jobs.cancel()
        self.answer.setText(message)
        # Later, since napari may be in the middle of removing layers itself.
        self._tidy.start()

    def _remove_layers(self) -> None:
        for name in self.layer_names:
            remove_layer(self._viewer, name)


class FlowPreview(Preview):
    """The arrows of the pair of frames on screen."""

    tooltip = "Draw the arrows of the frame on screen, and one window, as you change the settings."
    layer_names = ARROWS, WINDOW
    source = _Pairs
