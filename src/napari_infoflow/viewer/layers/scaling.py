"""Give a movie, and all that lies on it, its size in µm and seconds, for napari's scale bar."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from ...core.data import Calibration
from ...core.errors import InputError
from ...io import align_tracks
from ...settings.reading import StackSettings, TrackSettings
from .files import borrowed
from .lineage import lies_on
from .movies import Movie, image_of_layer
from .placement import Placement, standard_factors, standard_unit
from .showing import kind_of, record_of


class Ruler(NamedTuple):
    """A layer's step and unit along each axis."""

    scale: tuple[float, ...]
    units: tuple[str, ...]

    @classmethod
    def of(cls, layer: Layer) -> Self:
        return cls(tuple(layer.scale), tuple(map(str, layer.units)))

    def matches(self, other: "Ruler") -> bool:
        sizes = [np.multiply(one.scale, standard_factors(one.units)) for one in (self, other)]
        kinds = [[standard_unit(unit)[1] for unit in one.units] for one in (self, other)]
        return kinds[0] == kinds[1] and np.allclose(sizes[0], sizes[1], rtol=1e-9, atol=0)


def true_ruler(movie: Layer, typed: StackSettings) -> Ruler:
    """What the layer, its file and the `typed` settings say of its pixels and frames."""
    image, axes = image_of_layer(movie, typed.axes)
    own, steps = Calibration.of(image), {}
    if typed.pixel_size or own.unit == "µm":
        ratio = (typed.pixel_size or own.pixel_size) / own.pixel_size
        for axis, name in {"z": "z_step", "y": "pixel_height", "x": "pixel_size"}.items():
            steps[axis] = ratio * image.attrs.get(name, own.pixel_size), "micrometer"
    if typed.frame_interval or own.time_unit == "s":
        steps["t"] = typed.frame_interval or own.frame_interval, "second"
    sizes, units = zip(*map(steps.get, axes, zip(*Ruler.of(movie), strict=True)), strict=True)
    return Ruler(tuple(np.copysign(sizes, movie.scale)), units)


def rescale(viewer: ViewerModel, movie: Layer, ruler: Ruler) -> bool:
    """Give a movie this ruler, and keep on it what lies on it. Returns whether that was new."""
    if (old := Ruler.of(movie)).matches(ruler):
        return False
    factors, step = np.divide(ruler.scale, old.scale), viewer.dims.current_step
    riders = [layer for layer in viewer.layers if lies_on(viewer, layer, movie)]
    riders = [layer for layer in riders if Ruler.of(layer).units[-2:] == old.units[-2:]]
    for layer in riders:
        stretch, _ = _stretched(Ruler.of(layer).units, factors, ruler)
        layer.affine = stretch @ layer.affine.affine_matrix @ np.linalg.inv(stretch)
        layer.scale, layer.translate = np.diag(stretch)[:-1] * [layer.scale, layer.translate]
        if "placement" in (record := record_of(layer)):
            record["placement"] = _moved(record["placement"], factors, ruler)
    for layer in riders:
        layer.units = _stretched(Ruler.of(layer).units, factors, ruler)[1]
    for shown in filter(None, {record_of(layer).get("analysis") for layer in riders}):
        shown.move(_moved(shown.placement, factors, ruler))
    viewer.dims.current_step = step
    viewer.reset_view()
    return True


def share_calibration(layer: Layer, movie: Movie) -> None:
    """Give tracks that were opened with no calibration that of their movie, as it is now."""
    record = record_of(layer)
    if kind_of(layer) != "tracks":
        return
    read, settings = record.get("as_read", (record["data"], record["settings"]))
    with suppress(InputError):  # they do not lie on this movie
        tracks, before = align_tracks(read, movie.stack), Calibration.of(record["data"])
        if (after := Calibration.of(tracks)) == before:
            return
        placement, ratio = record["placement"], after.pixel_size / before.pixel_size
        steps = placement.steps
        if Calibration.of(read).unit == "px":
            steps = {axis: size * (1 if axis == "t" else ratio) for axis, size in steps.items()}
        replay = borrowed(settings.get("tracks", TrackSettings()), Calibration.of(read), after)
        record.update(
            as_read=(read, settings),
            data=tracks,
            placement=replace(placement, steps=steps),
            settings=settings | {"tracks": replay},
        )


def show_scale_bar(viewer: ViewerModel) -> None:
    """Turn it on if it would show a length, which takes every layer to have one."""
    if viewer.layers and all(standard_unit(one.units[-1])[1] == "µm" for one in viewer.layers):
        viewer.canvas.overlays.scale_bar.visible = True


def _stretched(units: tuple[str, ...], factors: np.ndarray, ruler: Ruler) -> tuple[Any, Any]:
    """The matrix and the units for axes that napari lines up with the movie's from the last."""
    shared = min(len(units), len(factors))
    stretch = np.diag([*[1.0] * (len(units) - shared), *factors[-shared:], 1.0])
    return stretch, (*units[:-shared], *ruler.units[-shared:])


def _moved(placement: Placement, factors: np.ndarray, ruler: Ruler) -> Placement:
    stretch, units = _stretched(placement.units, factors, ruler)
    scale = np.diag(stretch)[:-1] * placement.scale
    return replace(placement, scale=scale, matrix=stretch @ placement.matrix, units=units)
