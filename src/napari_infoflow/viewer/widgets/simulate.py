"""The Simulate page: cells with a known answer, as tracks and as a movie."""

from functools import partial

from magicgui.widgets import CheckBox

from ...core.data import Calibration
from ...core.words import count
from ...settings.simulation import ONLY_FOR, RenderSettings, SimulationSettings
from ...simulation import PRESETS, calibration
from ..layers.files import MOVIE, TRACKS, ZONES, simulated_layers
from ..layers.lineage import remove_with_findings
from ..layers.showing import LayerData, find_layer, show_layer
from .forms import Choice, SettingsForm
from .page import Page
from .parts import Answer
from .state import State

VERBS = {"push": "repel", "pull": "attract", "follow": "follow"}


class SimulatePage(Page):
    """Makes test data, to learn what the analysis can and cannot find."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.add(Answer("Make cells whose interactions are known, and try the analysis on them."))
        self.preset = self.add(Choice(list(PRESETS)), "Scene", "Fills in the settings below.")
        self.form = self.add(SettingsForm(SimulationSettings))
        self.film = self.add(
            CheckBox(value=True), "Also as a movie", "Film the cells as fluorescent nuclei."
        )
        self.camera_form = self.add(SettingsForm(RenderSettings, more="Camera"))
        self.run_button = self.add(
            self.button(
                "Simulate", "Add the tracks and the movie as layers.", self.simulate, main=True
            )
        )
        self.answer = self.add(Answer())

        self.film.native.toggled.connect(self.camera_form.setVisible)
        self.preset.changed.connect(self._apply_preset)
        self.form.editors["model"].changed.connect(self._show_model)
        self._apply_preset()

    def refresh(self) -> None:
        if find_layer(self.viewer, TRACKS) is None:
            self.answer.setText("")

    def simulate(self) -> None:
        settings = self.form.get()
        camera = self.camera_form.get() if self.film.value else None
        self.run(partial(simulated_layers, settings, camera), partial(self._show, settings))

    def _apply_preset(self) -> None:
        self.form.set(PRESETS[self.preset.value])
        self._show_model()

    def _show_model(self) -> None:
        """Hide the other model's rows, and put them back to their defaults."""
        for model, names in ONLY_FOR.items():
            chosen = model == self.form.editors["model"].value
            for name in names:
                editor = self.form.editors[name]
                editor.native.parentWidget().show_row(editor, chosen)
            if not chosen:
                self.form.put(**SimulationSettings().model_dump(include=set(names)))

    def _show(self, settings: SimulationSettings, layers: list[LayerData]) -> None:
        for stale in (f"{MOVIE} flow", f"{MOVIE} tracks", TRACKS, ZONES, MOVIE):
            remove_with_findings(self.viewer, stale)
        for layer in layers:
            show_layer(self.viewer, layer)
        self.viewer.reset_view()
        self.answer.setText(_truth(settings, calibration(settings)))


def _truth(settings: SimulationSettings, calibration: Calibration) -> str:
    text = f"{settings.n_agents:,} cells over {settings.frames:,} frames. "
    if settings.relay:
        text += "Each relay zone follows the one before it, a frame later. "
    if settings.wound:
        text += (
            f"Each edge of the wound advances {settings.wound_speed:g} {calibration.speed_unit}, "
            f"and the motion reaches {settings.wound_depth:g} {calibration.unit} deep. "
        )
    if settings.waves:
        text += f"Their reporter shows {count(len(settings.waves), 'wave')}. "
    if settings.model == "crawling" and settings.reaches:
        laws = (
            f"{VERBS[law]} each other within {reach:g} {calibration.unit}"
            for law, reach in settings.reaches.items()
        )
        return text + f"They {', and '.join(laws)}."
    if not settings.reaches and not settings.leader_radius:
        return text + "The cells ignore their neighbours."
    mean = " on average" if settings.radius_spread else ""
    text += f"The true interaction radius is {settings.radius:g} {calibration.unit}{mean}"
    if settings.leaders and settings.leader_radius is not None:
        text += f", and {settings.leader_radius:g} {calibration.unit} for the leaders"
    return text + "."
