"""From a click to an agent, and from a marked agent to the view."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from napari.components import ViewerModel

from ..placement import standard_factors
from .stage import Stage


def agent_under(viewer: ViewerModel, stage: Stage, world: Any) -> Hashable | None:
    """The agent at a position in the viewer, in the current frame. In 3D, z is not asked for."""
    placement = stage.placement
    units = (viewer.dims.units or placement.units)[-len(placement.axes) :]
    point = np.array(world[-len(units) :]) * standard_factors(units)
    position = placement.position(point / standard_factors(placement.units)[-len(units) :])
    position.pop("z", None)
    return stage.agent_at(position | {"t": placement.frame(viewer)})


def go_to(viewer: ViewerModel, layer: Any) -> None:
    """Move the sliders to the nearest frame that has a point of `layer`, and centre on it."""
    if not len(layer.data):
        return
    units = (viewer.dims.units or layer.units)[-layer.ndim :]
    factors = standard_factors(layer.units) / standard_factors(units)
    now = layer.world_to_data(np.array(viewer.dims.point[-layer.ndim :]) / factors)
    sliders = [index for index, axis in enumerate(layer.axis_labels) if axis in ("t", "z")]
    first = sliders[:1]
    nearest = np.abs(layer.data[:, first] - np.array(now)[first]).sum(axis=1).argmin()
    world = np.array(layer.data_to_world(layer.data[nearest])) * factors
    for index in sliders:
        viewer.dims.set_point(index - layer.ndim, world[index])
    camera = viewer.scene.camera
    half = np.array(viewer.canvas.size) / camera.zoom / 2
    if viewer.dims.ndisplay == 2 and (np.abs(world[-2:] - camera.center[-2:]) > 0.95 * half).any():
        camera.center = tuple(world[-2:])
