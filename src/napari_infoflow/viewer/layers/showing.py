"""Add a layer, or update the one that an earlier run made.

Our layers carry a record in ``layer.metadata["infoflow"]``, for other widgets and for scripts:

kind
    "movie", "field", "tracks", "map", "marks", "preview", ...
data
    The stack, field, table or result that the layer shows, in its own units.
settings
    The settings that made it, by section: ``{"stack": StackSettings, "flow": FlowSettings}``.
source
    The path of the input file, or None.
placement
    The `Placement` that lines it up with its movie. Layers derived from it use the same.
stack, mask
    For a field that was measured here: the stack, and the mask or None.
analysis
    For a finding: the `ShownResult` that it belongs to.
origin
    For a finding: the flow or the tracks that it was made of, as an `Origin`.
label
    For a map: what its colours show, with the unit. It is None for a map with nothing in it.
"""

from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.components.overlays import TextOverlay
from napari.layers import Layer

LayerData = tuple[Any, dict[str, Any], str]  # napari's (data, options, layer type)

KEY, CAPTION = "infoflow", "infoflow caption"
MARKS = ("marks", "radius")
OVER_MAPS = ("field", *MARKS)
USERS_CHOICES = {"name", "opacity", "blending", "visible", "tail_length", "tail_width"}
CHEAP_TO_COMPARE = {"scale", "translate", "axis_labels", "length", "edge_width", "vector_style"}
ONLY_AT_CREATION = {"ndim", "rgb", "multiscale"}


def record_of(layer: Layer) -> dict[str, Any]:
    """The layer's record. It is empty for a layer that is not ours."""
    return layer.metadata.get(KEY, {})


def kind_of(layer: Layer) -> str | None:
    return record_of(layer).get("kind")


def record_in(layer_data: LayerData) -> dict[str, Any]:
    """The record of a layer that is still to be made."""
    return layer_data[1]["metadata"][KEY]


def metadata(kind: str, data: Any = None, **more: Any) -> dict[str, Any]:
    """The ``metadata`` of a new layer."""
    return {KEY: {"kind": kind, "data": data, "settings": {}, "source": None} | more}


def show_layer(viewer: ViewerModel, layer_data: LayerData, *, select: bool = True) -> Layer:
    """Show layer data, in place of our earlier layer of the same name.

    The user's own layers are never changed, and renaming one of ours keeps it from being updated.
    With ``select=False`` a new layer leaves the selection alone, so that painting can go on.
    """
    data, options, layer_type = layer_data
    record = options.get("metadata", {}).get(KEY, {}) | {"slot": options["name"]}
    options = options | {"metadata": options.get("metadata", {}) | {KEY: record}}
    layer = find_layer(viewer, options["name"])
    ndim = len(options["scale"])
    if layer is not None and type(layer).__name__.lower() == layer_type and layer.ndim == ndim:
        update_layer(layer, data, options | {"metadata": {KEY: record | {"name": layer.name}}})
        return layer
    new = Layer.create(data, options, layer_type)  # if this fails, the viewer is as it was
    if layer is not None:
        viewer.layers.remove(layer)
    selected = list(viewer.layers.selection)
    viewer.add_layer(new)
    record_of(new)["name"] = new.name  # napari numbers a name that is taken
    if selected and not select:
        viewer.layers.selection = selected
    return new


def show_finding(viewer: ViewerModel, layer_data: LayerData, under: Layer | None = None) -> Layer:
    """Show a layer, even one that was hidden. A map gets a colour bar, and hides the other maps.

    It goes below the arrows and marks on top of the list, and below the layer `under`.
    """
    layers, layer = viewer.layers, show_layer(viewer, layer_data)
    layer.visible = layer_data[1].get("visible", True)
    if kind_of(layer) != "map":
        return layer
    add_colour_bar(viewer, layer)
    index = layers.index(layer)
    place = min(index, layers.index(under)) if under in layers else index
    while place and kind_of(layers[place - 1]) in OVER_MAPS:
        place -= 1
    if place < index:
        layers.move(index, place)
    if layer.visible:
        show_only(viewer, layer)
    return layer


def show_only(viewer: ViewerModel, layer: Layer) -> None:
    """Select a map and hide the others, since two cannot be read at once."""
    for other in viewer.layers:
        if kind_of(other) == "map" and other.visible != (other is layer):
            other.visible = other is layer
    viewer.layers.selection.active = layer


def add_colour_bar(viewer: ViewerModel, layer: Any) -> None:
    """napari's colour bars have no title, so a caption beside them follows the visible maps."""
    if kind_of(layer) != "map":
        return
    if KEY not in viewer.canvas.overlays:
        viewer.canvas.overlay_tiling.top_right = "vertical"  # the caption above the bar
        viewer.canvas.overlays[KEY] = TextOverlay(position="top_right", box=True, order=0)
    for emitter in (layer.events.visible, viewer.layers.events.removed):
        if CAPTION not in emitter.callback_refs:
            emitter.connect(partial(_caption_maps, viewer), ref=CAPTION, position="last")
    bar = layer.face_colorbar if hasattr(layer, "face_color") else layer.colorbar
    bar.visible = bool(record_of(layer).get("label"))
    _caption_maps(viewer)


def _caption_maps(viewer: ViewerModel) -> None:
    labels = [record_of(layer).get("label") for layer in viewer.layers if layer.visible]
    caption = viewer.canvas.overlays[KEY]
    caption.text = "\n".join(filter(None, labels))
    caption.visible = bool(caption.text)


def find_layer(viewer: ViewerModel, name: str) -> Layer | None:
    """The layer that `show_layer` made under this name, unless it was renamed."""
    for layer in viewer.layers:
        record = record_of(layer)
        if record.get("slot") == name and record.get("name") == layer.name:
            return layer
    return None


def remove_layer(viewer: ViewerModel, name: str) -> None:
    """Remove a layer that `show_layer` made, if it is still there."""
    if (layer := find_layer(viewer, name)) is not None:
        viewer.layers.remove(layer)


def update_layer(layer: Layer, data: Any, options: dict[str, Any]) -> None:
    """Replace a layer's data and options, in the order given, and draw it once."""
    visible, layer.visible = layer.visible, False
    try:
        layer.data = data
        layer.set_view_slice()  # a hidden layer keeps its old slice, which its canvas would draw
        for name, value in options.items():
            if name == "metadata":
                layer.metadata.update(value)
            elif name not in USERS_CHOICES | ONLY_AT_CREATION:
                _assign(layer, name, value)
    finally:
        layer.visible = True
    # A hidden layer keeps its old extent, which sets the range of the sliders.
    layer.refresh(thumbnail=False, data_displayed=False, highlight=False)
    layer.events.translate()
    if not visible:
        layer.visible = False


def _assign(layer: Layer, name: str, value: Any) -> None:
    if name == "affine" and np.array_equal(layer.affine.affine_matrix, value):
        return
    if name in CHEAP_TO_COMPARE and np.array_equal(getattr(layer, name), value):
        return
    if name == "contrast_limits":
        layer.contrast_limits_range = value
    setattr(layer, name, value)
