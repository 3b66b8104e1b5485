"""Where results go in the viewer, so that they lie on the layer that they came from."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pint
from napari.components import ViewerModel
from napari.layers import Layer
from numpy.typing import ArrayLike

from ...core.data import Calibration
from ...core.units import microns, seconds

UNITS = pint.get_application_registry()


@dataclass(frozen=True, eq=False)
class Placement:
    """The axes and the transform of a source layer.

    Layers made with it hold the source's data coordinates (frames and pixels). Along an axis
    that a result does not have, such as the channel, it is visible at every slider position.
    """

    axes: str  # one letter each, such as "tcyx"
    steps: dict[str, float]  # a result's frames or length unit in one data step, by axis
    bounds: np.ndarray  # (2, ndim): the source's first and last data coordinates
    scale: np.ndarray
    matrix: np.ndarray  # (ndim + 1, ndim + 1): data to world
    units: tuple[str, ...]

    @classmethod
    def on(cls, layer: Layer, axes: str, pixel_size: float) -> Self:
        """On a layer with these `axes`, whose pixels measure `pixel_size` in the result's unit."""
        steps = {"t": 1.0, "y": pixel_size, "x": pixel_size}
        scale = np.array(layer.scale, float)
        if "z" in axes and (scale != 1).any():  # otherwise the distance between planes is unknown
            sizes = np.abs(scale) * standard_factors(layer.units)
            steps["z"] = pixel_size * sizes[axes.index("z")] / sizes[axes.index("x")]
        bounds = np.nan_to_num(layer.extent.data)
        return cls(axes, steps, bounds, scale, world_matrix(layer), tuple(map(str, layer.units)))

    @classmethod
    def alone(cls, calibration: Calibration, depth: tuple[float, float] | None = None) -> Self:
        """With no source layer. 3D data gives its range of z as `depth`."""
        axes = "tzyx" if depth else "tyx"
        steps = {"t": 1.0} | dict.fromkeys(axes[1:], calibration.pixel_size)
        scale = np.array([calibration.frame_interval, *[calibration.pixel_size] * len(axes[1:])])
        bounds = np.zeros((2, len(axes)))
        if depth:
            bounds[:, 1] = np.divide(depth, calibration.pixel_size)
        units = (napari_unit(calibration.time_unit), *[napari_unit(calibration.unit)] * 3)
        return cls(axes, steps, bounds, scale, np.diag([*scale, 1.0]), units[: len(axes)])

    @property
    def pixel_size(self) -> float:
        """Divide a length by this to get a size for Points, Shapes or Vectors."""
        return self.steps["x"]

    def layer_axes(self, axes: str) -> str:
        """The axes of a layer that shows a result over `axes`: napari repeats only leading ones."""
        return self.axes[min(self.axes.index(axis) for axis in self._known(axes)) :]

    def coordinates(self, **positions: ArrayLike) -> np.ndarray:
        """Layer coordinates (n, ndim) of ``y=``, ``x=`` and perhaps ``t=`` and ``z=``.

        They go with ``options("yx")``, ``options("tyx")`` or ``options("tzyx")``.
        """
        known = self._known("".join(positions))
        columns = [
            np.asarray(positions[axis], float) / self.steps[axis] if axis in known else 0.0
            for axis in self.layer_axes(known)
        ]
        return np.column_stack(np.broadcast_arrays(*columns))

    def options(self, axes: str, **grid: tuple[float, float]) -> dict[str, Any]:
        """``scale``, ``translate``, ``affine``, ``units`` and ``axis_labels`` for a new layer.

        For an image, `grid` gives each axis's first coordinate and spacing, in the result's units.
        """
        shown, known = self.layer_axes(axes), self._known(axes)
        first = len(self.axes) - len(shown)
        start, step = np.zeros(len(shown)), np.ones(len(shown))
        for index, (axis, (low, high)) in enumerate(zip(shown, self.bounds.T[first:], strict=True)):
            if axis not in known:  # one slice, as thick as the whole source
                start[index], step[index] = (low + high) / 2, high - low + 1
            elif axis in grid:
                start[index], step[index] = np.divide(grid[axis], self.steps[axis])
        matrix, scale = self.matrix[first:, first:], self.scale[first:]
        plain = np.diag([*scale, 1.0])
        plain[:-1, -1] = matrix[:-1, -1]
        return {
            "scale": scale * step,
            "translate": scale * start + matrix[:-1, -1],
            "affine": (matrix @ np.linalg.inv(plain)).round(12),  # any rotation or shear
            "units": self.units[first:],
            "axis_labels": tuple(shown),
        }

    def position(self, viewer: ViewerModel, world: ArrayLike) -> dict[str, float]:
        """The frame and the result's coordinates at a point in the viewer, such as a click."""
        units = (viewer.dims.units or self.units)[-len(self.axes) :]
        factors = standard_factors(units) / standard_factors(self.units)[-len(units) :]
        point = np.r_[np.zeros(len(self.axes)), np.asarray(world)[-len(units) :] * factors, 1.0]
        data = np.linalg.solve(self.matrix, point[-len(self.axes) - 1 :])
        return {
            axis: float(data[self.axes.index(axis)] * self.steps[axis])
            for axis in self._known(self.axes)
        }

    def frame(self, viewer: ViewerModel) -> int:
        """The frame that the viewer's time slider is on."""
        return round(self.position(viewer, viewer.dims.point)["t"])

    def from_layer(self, layer: Layer, axes: str) -> np.ndarray:
        """The matrix from another layer's data coordinates to the source's, along `axes`."""
        picked = [*(self.axes.index(axis) - len(self.axes) - 1 for axis in axes), -1]
        ours, theirs = (
            (np.r_[standard_factors(units), 1.0][:, None] * matrix)[np.ix_(picked, picked)]
            for units, matrix in ((self.units, self.matrix), (layer.units, world_matrix(layer)))
        )
        return np.linalg.solve(ours, theirs)

    def _known(self, axes: str) -> str:
        return "".join(axis for axis in axes if axis in self.steps and axis in self.axes)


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


def world_matrix(layer: Layer) -> np.ndarray:
    """A layer's whole transform, from data to world."""
    origin, *ends = (
        layer.data_to_world(point) for point in np.eye(layer.ndim + 1, layer.ndim, k=-1)
    )
    matrix = np.eye(layer.ndim + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = np.subtract(ends, origin).T, origin
    return matrix


def napari_unit(unit: str) -> str:
    """napari counts frames, and anything else that it has no unit for, as pixels."""
    return unit if unit != "px" and unit in UNITS else "pixel"


def standard_unit(unit: object) -> tuple[float, str | None]:
    """How many µm or seconds a layer's unit is, and which of the two. (1, None) for any other."""
    length, time = microns(unit), seconds(unit)
    return (length, "µm") if length else (time, "s") if time else (1.0, None)


def standard_factors(units: Any) -> np.ndarray:
    return np.array([standard_unit(unit)[0] for unit in units])
