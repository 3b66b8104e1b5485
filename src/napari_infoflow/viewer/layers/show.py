"""Add a layer, or update the one that an earlier run made."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from .record import KEY, record_of

LayerData = tuple[Any, dict[str, Any], str]  # napari's (data, options, layer type)

USERS_CHOICES = {"name", "opacity", "blending", "visible", "tail_length", "tail_width"}
CHEAP_TO_COMPARE = {"scale", "translate", "axis_labels", "length", "edge_width", "vector_style"}
ONLY_AT_CREATION = {"ndim", "rgb", "multiscale"}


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
        if "shape_type" in options:
            kinds = np.broadcast_to(options["shape_type"], len(data))
            data = list(zip(data, map(str, kinds), strict=True))
        layer.data = data
        layer.set_view_slice()  # a hidden layer keeps its old slice, which its canvas would draw
        for name, value in options.items():
            if name == "metadata":
                layer.metadata.update(value)
            elif name not in {"shape_type", *USERS_CHOICES, *ONLY_AT_CREATION}:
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
