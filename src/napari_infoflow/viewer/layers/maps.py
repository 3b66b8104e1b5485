"""Values on a regular grid as an Image layer."""

from typing import Any

import numpy as np
import xarray as xr
from napari.components import ViewerModel
from napari.layers import Layer

from .placement import Placement
from .record import kind_of, metadata
from .show import LayerData, show_layer

SIGNED_COLORMAP = {"name": "blue-white-red", "colors": ["#2166ac", "#f7f7f7", "#b2182b"]}


def map_layer(
    values: xr.DataArray,
    placement: Placement,
    *,
    name: str,
    kind: str = "map",
    signed: bool = False,
    limits: tuple[float, float] | None = None,
    **record: Any,
) -> LayerData:
    """A heat map of `values` over (y, x) or (t, y, x), transparent where they are NaN.

    A `signed` map is centred on zero. `record` goes into the layer's record.
    """
    axes = "".join(map(str, values.dims))
    shown = placement.layer_axes(axes)
    image = values.expand_dims([axis for axis in shown if axis not in axes]).transpose(*shown)
    steps = {axis: float(np.diff(values[axis][:2]).sum()) for axis in axes}
    lone = max(abs(steps["y"]), abs(steps["x"])) or placement.pixel_size  # for a single row
    grid = {
        axis: (float(values[axis][0]), step or (1 if axis == "t" else lone))
        for axis, step in steps.items()
    }
    options = {
        "name": name,
        "rgb": False,
        "colormap": SIGNED_COLORMAP if signed else "viridis",
        "contrast_limits": limits or colour_limits(values.to_numpy(), signed=signed),
        "opacity": 0.6,
        "metadata": metadata(kind, **{"data": values, "placement": placement} | record),
    }
    return image.to_numpy().astype(np.float32), options | placement.options(axes, **grid), "image"


def show_map(viewer: ViewerModel, layer_data: LayerData, *, under: Layer | None = None) -> Layer:
    """Show a map with its colour bar, below the layer `under`. Other maps are hidden."""
    layer: Any = show_layer(viewer, layer_data)
    show_only(viewer, layer)
    layer.visible = layer.colorbar.visible = True
    if under in viewer.layers and viewer.layers.index(under) < viewer.layers.index(layer):
        viewer.layers.move(viewer.layers.index(layer), viewer.layers.index(under))
    return layer


def show_only(viewer: ViewerModel, layer: Layer) -> None:
    """Make this the one visible map."""
    for other in viewer.layers:
        if kind_of(other) == "map" and other.visible != (other is layer):
            other.visible = other is layer


def colour_limits(
    values: np.ndarray, *, signed: bool = False, percentile: float = 98
) -> tuple[float, float]:
    """Limits that start or centre at zero, and that a few extreme values do not stretch."""
    sizes = np.abs(values[np.isfinite(values)])
    top = float(np.percentile(sizes, percentile) or sizes.max() or 1) if sizes.size else 1.0
    return (-top if signed else 0.0, top)
