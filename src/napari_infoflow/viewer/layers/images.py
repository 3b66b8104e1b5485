"""Pixels that lie on a movie: heat maps, and masks and regions as they are drawn or stored."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from napari.layers import Labels, Layer, Shapes
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.draw import polygon

from ...core.data import in_memory
from ...core.errors import InputError
from ...core.grid import grid_spacing
from ...core.plot import colour_limits
from ...work import tell_progress
from .placement import Placement
from .showing import LayerData, metadata

Drawn = Iterator[tuple[float, np.ndarray]]  # a time in the layer's coordinates, and its image

SIGNED_COLORMAP = {"name": "blue-white-red", "colors": ["#2166ac", "#f7f7f7", "#b2182b"]}


def map_layer(
    values: xr.DataArray,
    placement: Placement,
    *,
    name: str,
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
    spacing = grid_spacing(values["y"], values["x"], lone=placement.pixel_size)
    grid = {axis: (float(values[axis][0]), gap) for axis, gap in zip("yx", spacing, strict=True)}
    if "t" in axes:
        grid["t"] = float(values["t"][0]), float(np.diff(values["t"][:2]).sum()) or 1
    options = {
        "name": name,
        "rgb": False,
        "colormap": SIGNED_COLORMAP if signed else "viridis",
        "contrast_limits": limits or colour_limits(values.to_numpy(), signed=signed),
        "opacity": 0.6,
        "metadata": metadata("map", values, placement=placement, **record),
    }
    return image.to_numpy().astype(np.float32), options | placement.options(axes, **grid), "image"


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


def is_regions(layer: Layer) -> bool:
    return isinstance(layer, Labels | Shapes)


def labels_from_layer(
    layer: Labels | Shapes, placement: Placement, *, t: ArrayLike, y: ArrayLike, x: ArrayLike
) -> np.ndarray:
    """The labels that the viewer shows over the source's frames `t`, rows `y` and columns `x`.

    `y` and `x` are runs of pixel numbers, such as a stack's coordinates. Shapes count from 1.

    Returns
    -------
    ndarray
        (y, x) if one frame was drawn on, since that stands for all of them. Otherwise (t, y, x),
        where a frame that was not drawn on takes the nearest one that was.
    """
    rows, columns = np.asarray(y), np.asarray(x)
    to_image = placement.from_layer(layer, "yx")
    to_image[:2, 2] -= rows[0], columns[0]
    time, row, column = (placement.axes.index(axis) - len(placement.axes) for axis in "tyx")
    axes = (time if layer.ndim >= -time else None, row, column)
    draw = _draw_shapes if isinstance(layer, Shapes) else _draw_labels
    drawn = dict(draw(layer, axes, to_image, (len(rows), len(columns))))
    if not any(image.any() for image in drawn.values()):
        raise InputError(f"Nothing is drawn on the movie in the layer “{layer.name}”.")
    images = list(drawn.values())
    if len(images) == 1:
        return images[0]
    step, start = placement.from_layer(layer, "t")[0]
    frames = np.array(list(drawn)) * step + start
    return np.stack([images[np.abs(frames - frame).argmin()] for frame in np.asarray(t)])


def _draw_labels(layer: Labels, axes: tuple, to_image: np.ndarray, shape: tuple) -> Drawn:
    data = layer.data[0] if layer.multiscale else layer.data
    time, *plane_axes = axes
    count = 1 if time is None else data.shape[time]
    to_layer = np.linalg.inv(to_image)
    for frame in range(count):
        tell_progress("Reading the regions", frame, count)
        index = [slice(None)] * layer.ndim
        if time is not None:
            index[time] = slice(frame, frame + 1)
        block = np.moveaxis(in_memory(data[tuple(index)]), plane_axes, (0, 1))
        if block.any():
            plane = block.max(axis=tuple(range(2, block.ndim)))
            yield (
                frame,
                ndimage.affine_transform(
                    plane, to_layer, output_shape=shape, order=0, mode="grid-constant"
                ),
            )


def _draw_shapes(layer: Shapes, axes: tuple, to_image: np.ndarray, shape: tuple) -> Drawn:
    time, *plane_axes = axes
    images: dict[float, np.ndarray] = {}
    for label, (corners, kind) in enumerate(zip(layer.data, layer.shape_type, strict=True), 1):
        if kind in ("line", "path"):  # they enclose nothing
            continue
        outline = corners[:, plane_axes] @ to_image[:2, :2].T + to_image[:2, 2]
        if kind == "ellipse":
            angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
            half_axes = (outline[[1, 3]] - outline[0]) / 2
            outline = outline.mean(axis=0) + np.c_[np.cos(angles), np.sin(angles)] @ half_axes
        frame = 0.0 if time is None else float(corners[0, time])
        image = images.setdefault(frame, np.zeros(shape, np.int32))
        image[polygon(outline[:, 0], outline[:, 1], shape)] = label
    yield from images.items()
