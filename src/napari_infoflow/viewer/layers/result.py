"""A whole result in the viewer, on the layers that it came from or else on its own data."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
import xarray as xr
from napari.components import ViewerModel
from napari.layers import Layer, Tracks

from ...analyses import LEADERS, RADIUS, Declaration, Drawing, declared, extra_names
from ...core.errors import InputError
from ...core.rows import as_rows
from ...influence import AGENT_NOUNS, Agents, as_agents
from ...io.results.scene import key_of
from ...result import Extra, Result
from ...settings.reading import StackSettings
from .arrows import field_layer, first_frame, follow_frames, is_field
from .files import open_movie
from .findings import drawing_layer
from .lineage import Kept, with_findings
from .movies import is_movie, stack_from_layer
from .placement import Placement
from .scaling import show_scale_bar
from .showing import (
    MARKS,
    OVER_MAPS,
    LayerData,
    find_layer,
    kind_of,
    metadata,
    record_in,
    record_of,
    show_finding,
    show_layer,
)
from .stage import MOST_POINTS, Stage
from .tracks import is_tracks, tracks_from_layer, tracks_layer, with_planes

SPLITS = ("mode_map", "decomposition_map")  # their maps share one layer

_serials = count()


@dataclass(eq=False)
class ShownResult:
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
        return self.result.reach

    @cached_property
    def stage(self) -> Stage:
        result = self.result.without_cells
        agents = self.agents.rows.table() if result.leaders is None else result.leaders
        return Stage(self.name, self.placement, agents, result.tracks, result.regions)

    @cached_property
    def cell_stage(self) -> Stage:
        """That of the cells of a tracked movie, whose `stage` is its flow's."""
        tracks: Any = self.result.tracks
        cells = self.result.cell_leaders
        placement = with_planes(self.placement, tracks)
        return Stage(
            self.name, placement, as_rows(tracks).table() if cells is None else cells, tracks
        )

    @property
    def _front(self) -> str:
        by_cells = self.result.is_tracked_movie and self.result.from_tracks
        return "cell_stage" if by_cells else "stage"

    @property
    def radius_stage(self) -> Stage:
        """That of the agents which the radius comes from."""
        return getattr(self, self._front)

    @cached_property
    def agents(self) -> Agents:
        """Prepared when first needed, which takes a while: ask for them off the GUI thread."""
        return as_agents(self.data, **self.options)

    @property
    def options(self) -> dict[str, Any]:
        """What the influence measures take besides `data`."""
        chosen = self.result.settings.influence
        options = chosen.model_dump(exclude={"radius"}, exclude_defaults=True)
        options |= self.result.without_cells.time_step
        return options | {"image": self.image, "regions": self.result.regions}

    def is_of(self, layer: Layer) -> bool:
        """Whether `layer` holds what was analysed. A flow that was measured again does not."""
        if kind_of(layer) == "field":
            return _holds_field(layer, self.result)
        return record_of(layer).get("data") is self.data or self.inputs.get("data") is layer

    def layers(self) -> list[LayerData]:
        """The layers of all the findings. Of several maps, only the first is visible."""
        result, known = self.result, extra_names()
        names = [name for name in result.extras if name in known and name not in SPLITS]
        extras = [(declared(name), result.extras[name]) for name in names]
        leaders = [(LEADERS, result.leaders), (LEADERS, result.cell_leaders)]
        findings = [*leaders, *extras, (RADIUS, result.radius)]
        layers = [layer for finding in findings for layer in self.layers_of(*finding)]
        layers += [self.split_layer(drawing) for drawing in self.split_maps()[:1]]
        for _, options, _ in [layer for layer in layers if record_in(layer)["kind"] == "map"][1:]:
            options["visible"] = False
        return layers

    def layers_of(self, declaration: Declaration, found: Any) -> list[LayerData]:
        """The layers of what one analysis found, if it was run."""
        drawings = () if found is None else declaration.layers(found)
        stage = self.radius_stage if declaration is RADIUS else self.stage
        if self.result.is_tracked_movie and declaration.takes == "tracks":
            stage = self.cell_stage
        elif drawings and found is self.result.cell_leaders:
            stage = replace(self.cell_stage, name=f"{self.name} cell")
        return [self.own(drawing_layer(stage, drawing)) for drawing in drawings]

    def split_maps(self) -> list[Drawing]:
        """The map of each kind of influence that has been worked out."""
        found = self.result.extras
        return [
            one for name in SPLITS if name in found for one in declared(name).layers(found[name])
        ]

    def split_layer(self, drawing: Drawing) -> LayerData:
        """The one layer for the `split_maps`, as it shows one of them."""
        return self.own(drawing_layer(self.stage, replace(drawing, name="kinds of influence")))

    def move(self, placement: Placement) -> None:
        """Draw from now on where the data has gone."""
        self.placement = placement
        for stage in ("stage", "cell_stage"):
            vars(self).pop(stage, None)

    def colour_key(self) -> str:
        """What the colours of the leader score mean, or why there are none."""
        if (leaders := self.result.leaders) is None:
            return ""
        if not any(map(key_of, LEADERS.layers(leaders))):
            return "No score stands out from noise, so the leader map is left clear."
        key = "Red leads and blue follows, in bits; uncertain scores fade."
        if leaders["is_leader"].any():
            key += " Yellow marks the reliable leaders."
        if self.stage.moves and len(self.data) > MOST_POINTS:
            key += " Of so many cells, only the strongest are drawn; the table has them all."
        return key

    def pick(self, agent: Hashable) -> None:
        """Draw each reach round this agent from now on."""
        if agent not in (stage := self.radius_stage).agents.index:
            raise InputError(f"There is no {AGENT_NOUNS[stage.kind]} {agent!r}.")
        setattr(self, self._front, replace(stage, picked=agent))

    def own(self, layer_data: LayerData) -> LayerData:
        """Mark a layer as one of this result, so that it goes when the result is replaced."""
        record_in(layer_data)["analysis"] = self
        return layer_data

    def add(self, name: str, options: dict[str, Any], extra: Extra) -> None:
        """Keep a further analysis in the result, and in the settings that replay it."""
        self.result = with_findings(self.result, {name: Kept(extra, options)})


def add_to_viewer(
    viewer: ViewerModel, result: Result, *, name: str | None = None, around: Hashable | None = None
) -> list[Layer]:
    """Show a result: its flow or tracks, the leaders, each reach to scale, and any extras.

    They are drawn on the movie or the tracks that they came from, if the viewer has them. Layers
    of an earlier result of the same `name` are updated in place, and an open workbench shows
    the answers and the plots.

    Parameters
    ----------
    viewer : napari.Viewer
        A ``ViewerModel``, which has no window, will do.
    result : Result
        From `analyze` or `load`.
    name : str, optional
        What the names of the layers start with. By default, the name of the input.
    around : optional
        The id of the cell or region that each reach is drawn round. By default a central one.

    Returns
    -------
    list of napari.layers.Layer
        The layers that were added or updated.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> from napari.components import ViewerModel
    >>> result = nif.analyze(nif.simulate(100, 60, 40, 3, 0.3))
    >>> [layer.name for layer in nif.add_to_viewer(ViewerModel(), result, name="cells")]
    ['cells', 'cells leader score', 'cells radius']
    """
    shown, below = _placed(result, viewer.layers, name)
    if around is not None:
        shown.pick(around)
    findings = shown.layers()
    layers = [show_layer(viewer, layer) for layer in below]
    follow_frames(viewer)
    show_scale_bar(viewer)
    return layers + show_result(viewer, shown, findings)


def result_layers(result: Result, present: Iterable[Layer] = ()) -> list[LayerData]:
    """What `add_to_viewer` would add to the `present` layers, for a reader to hand to napari.

    A reader cannot update layers, so where the result's name is taken, it gets a number.
    """
    present = list(present)
    shown, below = _placed(result, present, None)
    taken = {layer.name for layer in present}
    if {f"{shown.name} flow", f"{shown.name} leader score"} & taken:
        names = (f"{shown.name} {number}" for number in count(2))
        free = next(name for name in names if f"{name} leader score" not in taken)
        shown, below = _placed(result, present, free)
    layers = below + shown.layers()
    layers.sort(key=lambda layer: record_in(layer)["kind"] in OVER_MAPS)
    for layer in layers:  # so that running it again updates them
        record_in(layer).update(slot=layer[1]["name"], name=layer[1]["name"])
    return layers


def show_result(viewer: ViewerModel, shown: ShownResult, findings: list[LayerData]) -> list[Layer]:
    """Show ``shown.layers()``, and remove what an earlier result of that name left."""
    layers = [show_finding(viewer, finding) for finding in findings]
    for layer in list(viewer.layers):
        if (earlier := record_of(layer).get("analysis", shown)) is shown:
            continue
        if earlier.name == shown.name and find_layer(viewer, layer.name) is layer:
            viewer.layers.remove(layer)
        elif kind_of(layer) in MARKS:
            layer.visible = False  # two results' circles and labels would overprint
    if layers:
        viewer.layers.selection.active = layers[0]
        if shown.stage.moves and len(shown.stage.space) == 3:
            viewer.dims.ndisplay = 3  # one plane would show hardly any cell
    return layers


def shown_results(viewer: ViewerModel) -> list[ShownResult]:
    """Those that have a layer in the viewer, the newest first."""
    found = {record_of(layer).get("analysis") for layer in viewer.layers}
    return sorted(filter(None, found), key=lambda shown: -shown.serial)


def data_of(
    layer: Layer, settings: StackSettings | None = None
) -> xr.DataArray | pd.DataFrame | xr.Dataset:
    """The stack, tracks or field that a layer holds. `settings` choose the part of a movie."""
    if is_movie(layer):
        return stack_from_layer(layer, settings).planes
    if is_tracks(layer):
        return tracks_from_layer(layer)[0]
    if is_field(layer):
        return record_of(layer)["data"]
    raise InputError(f"The layer “{layer.name}” is not a movie, tracks or a flow.")


def data_and_stage(layer: Layer) -> tuple[Any, Stage]:
    """The field or the tracks of a layer, and where to draw what is found without agents."""
    if is_field(layer):
        field = record_of(layer)["data"]
        return field, Stage.on_grid(base_name(layer), record_of(layer)["placement"], field)
    tracks, placement = tracks_from_layer(layer)
    return tracks, Stage(layer.name, placement, as_rows(tracks).table(), tracks)


def base_name(layer: Layer) -> str:
    """What the findings about a layer of tracks or vectors are named after."""
    return layer.name.removesuffix(" flow") if kind_of(layer) == "field" else layer.name


def _placed(
    result: Result, present: Iterable[Layer], name: str | None
) -> tuple[ShownResult, list[LayerData]]:
    """Where a result goes among the layers that are `present`, and what to add below it."""
    present, source = list(present)[::-1], result.provenance.source
    for layer in present:
        if (placement := _if_analysed(layer, result)) is not None:
            return ShownResult(
                result, name or base_name(layer), placement, WeakValueDictionary(data=layer)
            ), []
    stem = Path(source).stem if source else "Result"
    layers: list[LayerData] = []
    for layer in filter(is_movie, present):
        if (placement := _if_filmed(layer, result)) is not None:
            stem = layer.name if result.field is not None else stem
            break
    else:
        layers, placement = _backdrop(result, name or stem)
    name, settings = name or stem, result.settings
    if result.is_tracked_movie:
        layers.append(tracks_of_movie(result, placement, tracks_name(name, present)))
    if result.field is not None:
        steps = {"stack": settings.stack, "flow": settings.flow}
        record: dict[str, Any] = {"settings": steps, "source": source, "mask": result.mask}
        frame, title = first_frame(result.field), f"{name} flow"
        layers.append(field_layer(result.field, placement, name=title, frame=frame, **record))
    elif result.tracks is not None:
        record = {"settings": {"tracks": settings.tracks}, "source": source}
        layers.append(tracks_layer(result.tracks, placement, name=name, **record))
    else:
        raise InputError("This result has neither a flow nor tracks, so it cannot be drawn.")
    return ShownResult(result, name, record_in(layers[-1])["placement"]), layers


def tracks_name(movie: str, present: Iterable[Layer]) -> str:
    """For the cells that are followed in a movie, which may have come with tracks of its own."""
    opened = {layer.name for layer in present if "slot" not in record_of(layer)}
    return f"{movie} found tracks" if f"{movie} tracks" in opened else f"{movie} tracks"


def tracks_of_movie(result: Result, placement: Placement | None, name: str) -> LayerData:
    """The layer of the cells that were followed in a movie."""
    tracks: Any = result.tracks
    return tracks_layer(tracks, placement, name=name)


def _holds_field(layer: Layer, result: Result) -> bool:
    """Whether a layer shows the very vectors of the result. It keeps its own view of them."""
    if kind_of(layer) != "field" or result.field is None:
        return False
    shown, own = record_of(layer)["data"]["vy"].to_numpy(), result.field["vy"].to_numpy()
    return shown.size == own.size and np.may_share_memory(shown, own)


def _if_analysed(layer: Layer, result: Result) -> Placement | None:
    """The placement of a layer that holds the result's field or tracks."""
    if _holds_field(layer, result):
        return record_of(layer)["placement"]
    is_table = kind_of(layer) == "tracks" or isinstance(layer, Tracks)
    alone = result.field is None  # the tracks of a movie are placed with its flow
    if is_table and alone and result.tracks is not None and len(layer.data) == len(result.tracks):
        with suppress(InputError):
            tracks, placement = tracks_from_layer(layer)
            return placement if tracks.equals(result.tracks) else None
    return None


def _if_filmed(layer: Any, result: Result) -> Placement | None:
    """The placement on a movie that has the very frame which the result keeps."""
    if (frame := result.background) is None:
        return None
    with suppress(InputError, KeyError):
        movie = stack_from_layer(layer, result.settings.stack)
        if np.array_equal(movie.stack.sel(frame.coords), frame, equal_nan=True):
            return Placement.on(layer, movie.placement.axes, result.calibration.pixel_size)
    return None


def _backdrop(result: Result, name: str) -> tuple[list[LayerData], Placement | None]:
    """The movie if its file is still there and the same, and otherwise the frame that was kept."""
    if (frame := result.background) is None:
        return [], None
    if source := result.settings.images.signal_movie or result.provenance.source:
        with suppress(InputError):
            movie = open_movie(
                Path(source), result.settings.stack.scene, result.settings.stack.names
            )
            if (placement := _if_filmed(Layer.create(*movie), result)) is not None:
                return [movie], placement
    size = result.calibration.pixel_size
    grid = {axis: (float(frame[axis][0]) * size, size) for axis in "yx"}
    options = Placement.alone(result.calibration).options("yx", **grid)
    options |= {"name": f"{name} frame {int(frame['t'])}", "metadata": metadata("still")}
    return [(frame.to_numpy(), options, "image")], None
