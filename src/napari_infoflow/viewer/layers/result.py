"""A whole result in the viewer."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, Self
from weakref import WeakValueDictionary

from napari.components import ViewerModel
from napari.layers import Layer

from ...influence import Agents, as_agents
from ...result import Extra, Result
from .arrows import follow_frames
from .influence.extras import extra_layers
from .influence.leaders import flagged_layer, score_layer
from .influence.marks import circle_layer
from .influence.stage import Stage
from .maps import show_only
from .placement import Placement
from .record import KEY, kind_of, record_of
from .result_inputs import holds_field, input_layers
from .show import LayerData, find_layer, show_layer

MARKS = ("marks", "radius")
OVER_MAPS = ("field", *MARKS)

_serials = count()


@dataclass(eq=False)
class Analysis:
    """A result with its place in the viewer. Each layer made from it has it in its record."""

    result: Result
    name: str
    placement: Placement
    # The layers that were picked: "data", and perhaps "regions", "signal" and "ratio".
    inputs: WeakValueDictionary[str, Layer] = field(default_factory=WeakValueDictionary)
    image: Any = None  # what an intensity or a ratio was read from
    serial: int = field(default_factory=_serials.__next__)

    def __deepcopy__(self, _: Any) -> Self:
        """napari copies a duplicated layer's metadata, and a result can be very large."""
        return self

    @property
    def data(self) -> Any:
        return self.result.tracks if self.result.field is None else self.result.field

    @property
    def reach(self) -> Any:
        """The radius within which the leaders were sought: a number, or the `Radius`."""
        return self.result.settings.influence.radius or self.result.radius

    @cached_property
    def stage(self) -> Stage:
        result = self.result
        agents = self.agents.rows.table() if result.leaders is None else result.leaders
        return Stage(self.name, self.placement, agents, result.tracks, result.regions)

    @cached_property
    def agents(self) -> Agents:
        """Prepared when first needed, which takes a while: ask for them off the GUI thread."""
        return as_agents(self.data, **self.options)

    @property
    def options(self) -> dict[str, Any]:
        """What the influence measures take besides `data`."""
        chosen = self.result.settings.influence
        options = chosen.model_dump(exclude={"radius"}, exclude_defaults=True)
        return options | {"image": self.image, "regions": self.result.regions}

    def is_of(self, layer: Layer) -> bool:
        """Whether `layer` holds what was analysed. A flow that was measured again does not."""
        if kind_of(layer) == "field":
            return holds_field(layer, self.result)
        return record_of(layer).get("data") is self.data or self.inputs.get("data") is layer

    def layers(self) -> list[LayerData]:
        """The layers of all the findings. Of several maps, only the first is visible."""
        result, name = self.result, self.name
        made: list[LayerData | None] = []
        if result.leaders is not None:
            made.append(score_layer(self.stage, result.leaders, name=f"{name} leader score"))
        for extra, values in result.extras.items():
            made += extra_layers(self.stage, extra, values)
        if result.leaders is not None:
            made.append(flagged_layer(self.stage, result.leaders, name=f"{name} leaders"))
        if result.radius is not None and result.radius.radius is not None:
            made.append(circle_layer(self.stage, result.radius.radius, name=f"{name} radius"))
        layers = [self.own(layer) for layer in made if layer is not None]
        maps = [options for _, options, _ in layers if options["metadata"][KEY]["kind"] == "map"]
        for options in maps[1:]:
            options["visible"] = False
        return layers

    def own(self, layer_data: LayerData) -> LayerData:
        """Mark a layer as one of this analysis, so that it goes when the analysis is replaced."""
        layer_data[1]["metadata"][KEY]["analysis"] = self
        return layer_data

    def add(self, name: str, options: dict[str, Any], extra: Extra) -> None:
        """Keep a further analysis in the result, and in the settings that replay it."""
        settings = self.result.settings.updated(extras={name: options})
        self.result = replace(
            self.result, extras={**self.result.extras, name: extra}, settings=settings
        )


def add_to_viewer(viewer: ViewerModel, result: Result, *, name: str | None = None) -> list[Layer]:
    """Show a result: its flow or tracks, the leaders, the radius to scale, and any extras.

    They are drawn on the movie or the tracks that they came from, if the viewer has them. Layers
    of an earlier result of the same `name` are updated in place, and an open Influence widget
    shows the plots. By default the name is that of the input.
    """
    viewer = getattr(viewer, "__wrapped__", viewer)
    analysis, below = _placed(result, viewer.layers, name)
    findings = analysis.layers()
    shown = [show_layer(viewer, layer) for layer in below]
    follow_frames(viewer)
    return shown + show_analysis(viewer, analysis, findings)


def result_layers(result: Result, present: Iterable[Layer] = ()) -> list[LayerData]:
    """What `add_to_viewer` would add to the `present` layers, for a reader to hand to napari.

    A reader cannot update layers, so where the result's name is taken, it gets a number.
    """
    present = list(present)
    analysis, below = _placed(result, present, None)
    taken = {layer.name for layer in present}
    if {f"{analysis.name} flow", f"{analysis.name} leader score"} & taken:
        names = (f"{analysis.name} {number}" for number in count(2))
        free = next(name for name in names if f"{name} leader score" not in taken)
        analysis, below = _placed(result, present, free)
    layers = below + analysis.layers()
    layers.sort(key=lambda layer: layer[1]["metadata"][KEY]["kind"] in OVER_MAPS)
    for _, options, _ in layers:  # so that running it again updates them
        options["metadata"][KEY] |= dict.fromkeys(("slot", "name"), options["name"])
    return layers


def _placed(
    result: Result, present: Iterable[Layer], name: str | None
) -> tuple[Analysis, list[LayerData]]:
    inputs = input_layers(result, present, name)
    analysis = Analysis(result, inputs.name, inputs.placement)
    if inputs.origin is not None:
        analysis.inputs["data"] = inputs.origin
    return analysis, inputs.layers


def show_analysis(viewer: ViewerModel, analysis: Analysis, layers: list[LayerData]) -> list[Layer]:
    """Show ``analysis.layers()``, and remove what an earlier analysis of that name left."""
    shown = [show_finding(viewer, layer) for layer in layers]
    for layer in list(viewer.layers):
        earlier = record_of(layer).get("analysis", analysis)
        stale = earlier is not analysis and earlier.name == analysis.name
        if stale and find_layer(viewer, layer.name) is layer:
            viewer.layers.remove(layer)
        elif earlier is not analysis and kind_of(layer) in MARKS:
            layer.visible = False  # two analyses' circles and labels would overprint
    if shown:
        viewer.layers.selection.active = shown[0]
    if shown and analysis.stage.moves and len(analysis.stage.space) == 3:
        viewer.dims.ndisplay = 3  # one plane would show hardly any cell
    return shown


def show_finding(viewer: ViewerModel, layer_data: LayerData) -> Layer:
    """Show a layer. A map takes the place of the others, since two cannot be read at once."""
    layer = show_layer(viewer, layer_data)
    layer.visible = layer_data[1].get("visible", True)
    if kind_of(layer) == "map":
        add_colour_bar(layer)
        _put_under_marks(viewer, layer)
        if layer.visible:
            show_only(viewer, layer)
            viewer.layers.selection.active = layer
    return layer


def _put_under_marks(viewer: ViewerModel, layer: Layer) -> None:
    """Unless that would put it under a movie."""
    index = place = viewer.layers.index(layer)
    while place and kind_of(viewer.layers[place - 1]) in OVER_MAPS:
        place -= 1
    if place < index:
        viewer.layers.move(index, place)


def add_colour_bar(layer: Any) -> None:
    if kind_of(layer) == "map":
        (layer.face_colorbar if hasattr(layer, "face_color") else layer.colorbar).visible = True


def analyses(viewer: ViewerModel) -> list[Analysis]:
    """Those that have a layer in the viewer, the newest first."""
    found = {record_of(layer).get("analysis") for layer in viewer.layers}
    return sorted(filter(None, found), key=lambda analysis: -analysis.serial)
