"""The Fronts and waves page: how fast does an edge advance, and how does a signal spread?"""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from napari.layers import Layer

from ...analyses import AgentValues, Declaration, declared, extras
from ...core.errors import InputError
from ...core.signals import images_needed, signal_choices
from ...influence import AGENT_NOUNS, as_agents
from ...settings.influence import InfluenceSettings
from ..layers.findings import drawing_layer
from ..layers.lineage import Kept, movie_of
from ..layers.result import base_name
from ..layers.showing import record_in, show_finding
from ..layers.stage import Stage, roles_layer
from .choice import ChannelPicker, signal_columns
from .clicks import Clicks
from .forms import Choice
from .page import Page
from .parts import side_by_side
from .picked import PickedLayers
from .questions import FindingView, find
from .state import State

TRACES = "traces"
OF_REPORTER = ("waves", TRACES)
MOST_TRACES = 5  # each has its own colour
CLICK, STOP = "Click cells for traces", "Stop clicking"


class AssaysPage(Page):
    """A button for each analysis of the topic "assays". The answer of the last one is shown."""

    uses = ("open", "data")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.reporter = self.add(
            Choice(), "Reporter", "For waves: a column of the tracks, or a movie's brightness."
        )
        self.channels = [
            self.add(ChannelPicker(self.viewer), label) for label in ("Read from", "Divided by")
        ]
        self._declarations = {one.name: one for one in extras("assays")}
        self.buttons = {
            name: self.button(f"Find {name}", one.question, partial(self.ask, one), main=True)
            for name, one in self._declarations.items()
            if name != TRACES
        }
        self.add(side_by_side(*self.buttons.values()))
        self.pick_button = self.add(
            self.button(CLICK, "Plot the reporter of each cell that you click.", self._toggle)
        )
        self.pick_button.setVisible(TRACES in self._declarations)
        self.finding = self.add(FindingView(self))
        self._asked, self._cells = "", list[Hashable]()
        self._origin: Any = None  # of the data that the rows are for
        self._stage: Stage | None = None
        self._clicks = Clicks(self, self.pick)
        self.reporter.changed.connect(self._show_channels)
        self.left.connect(self._stop)

    def refresh(self) -> None:
        layer = self.state.data
        if (origin := layer and self.state.origin(layer)) is not self._origin or layer is None:
            self._origin, self._stage = origin, None
            self._stop()
            self._offer_reporters(layer)
        found = self.state.found(layer)
        answered = [name for name in (self._asked, *self._declarations) if name in found]
        self.finding.present(
            *((declared(answered[0]), found[answered[0]]) if answered else (None, None))
        )

    def ask(self, declaration: Declaration, **options: Any) -> None:
        picked = self._picked(declaration.name in OF_REPORTER)
        if declaration.name in OF_REPORTER:
            options["signal"] = picked.settings.signal
        reach = picked.settings.radius or (self.state.shown and self.state.shown.reach)

        def work() -> tuple[Kept, Stage]:
            got, agents, stage = _prepared(picked)
            images = got.settings.images.model_dump(exclude_defaults=True)
            return Kept(declaration.run(got.data, agents, reach, options), options, images), stage

        self._asked = declaration.name
        find(self, declaration, picked.layer, work, self._mark_cells)

    def pick(self, world: Any) -> None:
        """Add the trace of the cell at this position in the viewer, or take it away again."""
        if self._stage is None:
            return
        if (cell := self._stage.agent_at(self.viewer, world)) is None:
            raise InputError(f"There is no {AGENT_NOUNS[self._stage.kind]} there. Click again.")
        others = [other for other in self._cells if other != cell]
        self._cells = others if cell in self._cells else [*others, cell][-MOST_TRACES:]
        self.ask(self._declarations[TRACES], cells=self._cells)

    def _picked(self, reporter: bool) -> PickedLayers:
        picked = self.state.choice.picked()
        if not reporter:
            return picked
        kept = picked.settings.model_dump(include={"box", "frames", "seed"})
        # A reporter is read frame by frame, so no time step has to be chosen.
        settings = InfluenceSettings(**kept, signal=self.reporter.value, lag=1, stride=1)
        channels = tuple(channel.get() for channel in self.channels[: self._movies()])
        return replace(picked, settings=settings, channels=channels, regions=None)

    def _toggle(self) -> None:
        if self._clicks.active:
            self._stop()
        else:
            picked = self._picked(reporter=True)
            self.run(partial(_prepared, picked), self._start, inputs=[picked.layer])

    def _start(self, prepared: tuple[Any, Any, Stage]) -> None:
        self._stage, self._cells = prepared[2], []
        self._show_cells(prepared[2])
        self._clicks.start()
        self.pick_button.setText(STOP)
        self.say(f"Click a {AGENT_NOUNS[self._stage.kind]} in the viewer.")

    def _show_cells(self, stage: Stage) -> None:
        """With no movie to click on, draw the cells in the colours of their reporter."""
        tracks, name = stage.tracks, self.reporter.value
        if tracks is None or name not in tracks or movie_of(self.viewer, self._origin.layer()):
            return
        table = tracks[["track_id", "t", *stage.space, name]]
        low, high = table[name].quantile([0.01, 0.99])
        cells = AgentValues("reporter", table, name, name, (low, high if high > low else low + 1))
        layer = drawing_layer(stage, cells)
        record_in(layer)["origin"] = self._origin
        show_finding(self.viewer, layer)

    def _stop(self) -> None:
        if self._clicks.active:
            self.say("")
        self._clicks.stop()
        self.pick_button.setText(CLICK)

    def _mark_cells(self) -> None:
        if self._asked == TRACES and self._cells and self._stage is not None:
            roles = [(cell, "selected") for cell in self._cells]
            rings = roles_layer(self._stage, roles, name=f"{self._stage.name} traced")
            self.state.keep(self._origin, TRACES, self._origin.findings[TRACES], [rings])

    def _offer_reporters(self, layer: Layer | None) -> None:
        """The columns of tracks come first, where there is no movie to read."""
        movie = layer and movie_of(self.viewer, layer)
        kinds = signal_choices(signal_columns(layer)).items()
        offered = {kind.label: name for name, kind in kinds if kind.origin != "motion"}
        self.reporter.offer(offered)
        columns = [name for name, kind in kinds if kind.origin != "motion" and not kind.images]
        self.reporter.value = columns[0] if columns and movie is None else "intensity"
        for channel in self.channels:
            channel.turn_to(movie)
        self._show_channels()

    def _movies(self) -> int:
        return images_needed([self.reporter.value], signal_columns(self.state.data))

    def _show_channels(self) -> None:
        for number, channel in enumerate(self.channels):
            self.show_row(channel, number < self._movies())


def _prepared(picked: PickedLayers) -> tuple[Any, Any, Stage]:
    got = picked.gather()
    options = got.settings.influence.model_dump(exclude={"radius"}, exclude_defaults=True)
    agents = as_agents(got.data, image=got.image, regions=got.regions, **options)
    tracks = got.data if agents.rows.kind == "cells" else None
    name, table = base_name(picked.layer), agents.rows.table()
    return got, agents, Stage(name, got.placement, table, tracks)
