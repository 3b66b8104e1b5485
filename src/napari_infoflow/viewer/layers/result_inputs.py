"""What a result is drawn on: layers that the viewer has already, or else its own data."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Layer, Tracks

from ...core.errors import InputError
from ...result import Result
from .arrows import field_layer, first_frame
from .movies import is_movie, stack_from_layer
from .opening import open_movie
from .placement import Placement
from .record import KEY, kind_of, metadata, record_of
from .show import LayerData
from .tracks import tracks_from_layer, tracks_layer


class Inputs(NamedTuple):
    name: str
    placement: Placement
    layers: list[LayerData]  # those that the viewer lacks
    origin: Layer | None = None


def input_layers(result: Result, present: Iterable[Layer], name: str | None = None) -> Inputs:
    """Where a result goes among the layers that are `present`, and what to add below it."""
    present, source = list(present)[::-1], result.provenance.source
    for layer in present:
        if (placement := _if_analysed(layer, result)) is not None:
            return Inputs(name or base_name(layer), placement, [], layer)
    stem = Path(source).stem if source else "Result"
    layers: list[LayerData] = []
    for layer in filter(is_movie, present):
        if (placement := _if_filmed(layer, result)) is not None:
            stem = layer.name if result.field is not None else stem
            break
    else:
        layers, placement = _backdrop(result, name or stem)
    name, settings = name or stem, result.settings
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
    return Inputs(name, layers[-1][1]["metadata"][KEY]["placement"], layers)


def base_name(layer: Layer) -> str:
    """What the findings about a layer of tracks or vectors are named after."""
    return layer.name.removesuffix(" flow") if kind_of(layer) == "field" else layer.name


def holds_field(layer: Layer, result: Result) -> bool:
    """Whether a layer shows the very vectors of the result. It keeps its own view of them."""
    if kind_of(layer) != "field" or result.field is None:
        return False
    shown, own = record_of(layer)["data"]["vy"].to_numpy(), result.field["vy"].to_numpy()
    return shown.size == own.size and np.may_share_memory(shown, own)


def _if_analysed(layer: Layer, result: Result) -> Placement | None:
    """The placement of a layer that holds the result's field or tracks."""
    if holds_field(layer, result):
        return record_of(layer)["placement"]
    is_table = kind_of(layer) == "tracks" or isinstance(layer, Tracks)
    if is_table and result.tracks is not None and len(layer.data) == len(result.tracks):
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
            movie = open_movie(Path(source), result.settings.stack.scene)
            if (placement := _if_filmed(Layer.create(*movie), result)) is not None:
                return [movie], placement
    size = result.calibration.pixel_size
    grid = {axis: (float(frame[axis][0]) * size, size) for axis in "yx"}
    options = Placement.alone(result.calibration).options("yx", **grid)
    options |= {"name": f"{name} frame {int(frame['t'])}", "metadata": metadata("still")}
    return [(frame.to_numpy(), options, "image")], None
