"""The Modes page: the kinds of influence, as maps, as curves, and for one pair."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from magicgui.widgets import LineEdit
from qtpy.QtWidgets import QFrame, QHBoxLayout, QWidget

from ...analyses import Declaration, extras
from ...analyses.checks import PAIR, PART_COLOURS, SEARCH_KEY, pair_table
from ...analyses.modes import MODE_COLOURS, kinds_in_short
from ...core.errors import InputError
from ...core.plot import Colour
from ...influence import (
    AGENT_NOUNS,
    MODE_WORDS,
    PART_WORDS,
    PairDecomposition,
    PairModes,
    decompose_pair,
    pair_modes,
)
from ...settings.modes import DecompositionSettings
from ..layers.lineage import Kept
from ..layers.result import SPLITS, ShownResult
from ..layers.showing import show_finding, show_layer
from ..layers.stage import roles_layer
from .asking import ResultPage
from .clicks import Clicks
from .forms import Choice, SettingsForm
from .parts import Answer, Answers, Fold, column, heading, side_by_side
from .picked import agents_of
from .plots import COLOURS, PlotView
from .state import State

MEANINGS = dict([*MODE_WORDS.values(), *PART_WORDS.values()])  # by label

ENDS = ("source", "target")


class ModesPage(ResultPage):
    """Splits influence into its kinds: as maps, as curves, and for one chosen pair."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.run_button = self.add(
            self.button(
                "Map the kinds of influence",
                "Add a layer that shows how much of each kind every cell receives.",
                partial(self.analyse, self._add_maps, reuse=True),
                main=True,
            )
        )
        self._maps: dict[str, Any] = {}  # each drawing, by the label of its kind
        self.map = self.add(Choice(), "Show the map of", "The layer shows one kind at a time.")
        self.meaning = self.add(Answer())
        self.answer = self.add(Answers())
        self.pair = self.add(PairPanel(self))
        self.add_questions(one for one in extras("modes") if one.name not in SPLITS)
        self.map.changed.connect(self._show_map)
        self.present(None)

    def present(self, shown: ShownResult | None) -> None:
        self.pair.clear()
        super().present(shown)

    def present_extras(self, found: Mapping[str, Any]) -> None:
        super().present_extras(found)
        drawings = self.shown.split_maps() if self.shown else []
        by_name = {label.lower(): label for label in MEANINGS}
        self._maps = {by_name[drawing.name]: drawing for drawing in drawings}
        with self.map.changed.blocked():
            self.map.offer(list(self._maps))
        self.show_row(self.map, bool(self._maps))
        self.meaning.setText(MEANINGS.get(self.map.value, ""))
        tables = [found.get(name) for name in SPLITS]
        notes = dict.fromkeys(table.attrs["sentence"] for table in tables if table is not None)
        self.answer.present({"In one sentence:": kinds_in_short(*tables)}, *notes)

    def ask(self, declaration: Declaration, options: dict[str, Any]) -> None:
        """This page has no button for the radius, so each question first follows the choice."""
        ask = super().ask
        self.analyse(lambda _: ask(declaration, options), reuse=True)

    def _add_maps(self, shown: ShownResult) -> None:
        self.extend(shown, {name: {} for name in SPLITS}, self._show_map)

    def _show_map(self) -> None:
        if self.shown is not None and self._maps:
            self.meaning.setText(MEANINGS[self.map.value])
            show_finding(self.viewer, self.shown.split_layer(self._maps[self.map.value]))


class PairPanel(Fold):
    """One source and one target, chosen by clicking, and what passes between them."""

    def __init__(self, page: ResultPage) -> None:
        super().__init__("One pair: direct or relayed?")
        self._page = page
        self._picked: list[Hashable] = []
        self.decomposition: PairDecomposition | None = None
        self.source = self.add(LineEdit(), "From (source)", "A track, region or label number.")
        self.target = self.add(LineEdit(), "To (target)", "A track, region or label number.")
        self.form = self.add(SettingsForm(DecompositionSettings, more="Search settings"))
        self.pick_button = page.button(
            "Click a pair", "Click the source in the viewer, and then the target.", self._toggle
        )
        self.explain_button = page.button(
            "Explain pair", "Split what passes from the source to the target.", self.explain
        )
        self.add(side_by_side(self.pick_button, self.explain_button))
        self.parts, self.modes = self.add(SplitBar(PART_COLOURS)), SplitBar(MODE_COLOURS)
        self.details = self.add(Answer())
        self.path = self.add(PlotView(page, height=190))
        self.add(self.modes)
        self._clicks = Clicks(page, self.pick)
        page.left.connect(self._stop_picking)

    @property
    def picking(self) -> bool:
        return self._clicks.active

    def clear(self) -> None:
        self._stop_picking()
        self.decomposition = None
        for part in (self.parts, self.details, self.path, self.modes):
            part.hide()

    def explain(self) -> None:
        names, settings = [self.source.value.strip(), self.target.value.strip()], self.form.get()
        if not all(names):
            raise InputError("Click a pair in the viewer, or type both numbers.")

        def split(shown: ShownResult) -> None:
            work, done = partial(_split, shown, names, settings), partial(self._show, shown)
            self._page.run(work, done, inputs=[self._page.choice.picker.value])

        self.clear()
        self._page.analyse(split, reuse=True)

    def pick(self, world: Any) -> None:
        """Take the agent at this position in the viewer as the source, or then as the target."""
        if (shown := self._page.shown) is None:
            return
        noun = AGENT_NOUNS[shown.stage.kind]
        if (agent := shown.stage.agent_at(self._page.viewer, world)) is None:
            raise InputError(
                f"There is no {noun} there. Click the {ENDS[len(self._picked)]} again."
            )
        (self.source, self.target)[len(self._picked)].value = str(agent)
        self._picked.append(agent)
        self._mark(shown, list(zip(self._picked, ENDS, strict=False)))
        if len(self._picked) < len(ENDS):
            self._page.say(f"Now click the target {noun}.")
        else:
            self.explain()

    def _toggle(self) -> None:
        if self.picking:
            self._stop_picking()
        else:
            self._page.analyse(self._start_picking, reuse=True)

    def _start_picking(self, shown: ShownResult) -> None:
        self.clear()
        self._clicks.start()
        self.pick_button.setText("Stop picking")
        self._page.say(f"Click the source {AGENT_NOUNS[shown.stage.kind]} in the viewer.")

    def _stop_picking(self) -> None:
        self._clicks.stop()
        self._picked.clear()
        self.pick_button.setText("Click a pair")

    def _mark(self, shown: ShownResult, roles: list[tuple[Hashable, str]]) -> None:
        rings = roles_layer(shown.stage, roles, name=f"{shown.name} pair")
        show_layer(self._page.viewer, shown.own(rings), select=False).visible = True

    def _show(self, shown: ShownResult, found: tuple[PairDecomposition, PairModes | str]) -> None:
        if shown is not self._page.shown:
            return
        self.decomposition, modes = parts, _ = found
        table = pair_table(parts, modes)
        self.parts.describe("With the other neighbours", parts)
        self.modes.describe("With the target's own past", modes)
        if (layer := self._page.state.data) is not None:
            self._page.state.keep(self._page.state.origin(layer), "pair", Kept(table))
        roles = list(parts.positions["role"].items())
        self._mark(shown, roles if parts.significant else roles[: len(ENDS)])
        if parts.significant:
            self.details.setText(_details(parts))
            if search := PAIR.plots(table).get("search"):
                self.path.draw(search)
        self._page.reveal(self.parts)


class SplitBar(QWidget):
    """A sentence, one stacked bar, and a line for each of its three segments."""

    def __init__(self, colours: Sequence[Colour]) -> None:
        super().__init__()
        self.title, self.sentence = heading(), Answer()
        self._bar = QWidget()
        self._bar.setFixedHeight(18)
        self._segments = QHBoxLayout(self._bar)
        self._segments.setContentsMargins(0, 0, 0, 0)
        self._segments.setSpacing(0)
        self.keys = [Answer() for _ in colours]
        for key, colour in zip(self.keys, map(COLOURS.get, colours), strict=True):
            segment = QFrame()
            segment.setStyleSheet(f"background: {colour};")
            self._segments.addWidget(segment)
            key.setStyleSheet(f"border-left: 8px solid {colour}; padding-left: 3px;")
        column(self, self.title, self.sentence, self._bar, *self.keys)
        self.hide()

    def describe(self, title: str, split: Any) -> None:
        """Show a pair's result, or a reason why there is none. Chance gets no bar."""
        self.title.setText(title)
        self.sentence.setText(str(split))
        real = getattr(split, "significant", False)
        for part in (self._bar, *self.keys):
            part.setVisible(real)
        for index, bar in enumerate(split.bars.itertuples() if real else ()):
            self._segments.setStretch(index, max(0, round(1000 * bar.share)))
            self.keys[index].setText(
                f"{bar.label}: {bar.share:.0%}, {bar.bits:.3f} bit. {bar.meaning}"
            )
        self.show()


def _details(parts: PairDecomposition) -> str:
    if not parts.candidates:
        return "There is no third neighbour that could relay it."
    return (
        f"{parts.many_body_share:.0%} of this influence involves other neighbours "
        f"({len(parts.candidates)} tried). {SEARCH_KEY}"
    )


def _split(
    shown: ShownResult, names: list[str], settings: DecompositionSettings
) -> tuple[PairDecomposition, PairModes | str]:
    """The decomposition, and the modes or the reason why there are none."""
    agents = agents_of(shown)
    pair = [_agent_named(shown, name) for name in names]
    reach = None if shown.stage.kind == "labels" else shown.reach
    # The discrete estimator has its own number of bins, so it prepares its own agents.
    data, options = (
        (shown.data, shown.options) if settings.estimator == "discrete" else (agents, {})
    )
    parts = decompose_pair(data, pair[0], pair[1], reach, **settings.model_dump(), **options)
    try:
        return parts, pair_modes(agents, pair[0], pair[1])
    except InputError as error:
        return parts, str(error)


def _agent_named(shown: ShownResult, name: str) -> Hashable:
    ids = shown.stage.agents.index
    typed: Any = name
    if ids.dtype.kind in "iuf" and name.removeprefix("-").replace(".", "", 1).isdecimal():
        typed = float(name) if "." in name else int(name)
    if typed not in ids:
        raise InputError(f"There is no {AGENT_NOUNS[shown.stage.kind]} {name} in this data.")
    return ids[[ids.get_loc(typed)]].item()
