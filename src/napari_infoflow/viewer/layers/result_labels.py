"""A mask or regions that a settings file or a result holds, as a Labels layer."""

import numpy as np

from .placement import Placement
from .record import metadata
from .show import LayerData


def labels_layer(
    labels: np.ndarray, placement: Placement, *, name: str, **starts: int
) -> LayerData:
    """A (y, x) or (t, y, x) label image that starts at these frame and pixel numbers, or at 0."""
    axes = "tyx"[-labels.ndim :]
    shown = placement.layer_axes(axes)
    missing = tuple(index for index, axis in enumerate(shown) if axis not in axes)
    steps = placement.steps
    grid = {axis: (starts.get(axis, 0) * steps[axis], steps[axis]) for axis in axes}
    options = {"name": name, "opacity": 0.3, "metadata": metadata("zones")}
    image = np.expand_dims(labels.astype(np.uint8) if labels.dtype == bool else labels, missing)
    return image, options | placement.options(axes, **grid), "labels"
