"""Between an Image layer and the stack that is analysed."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from napari.layers import Image, Layer

from ...core.data import Calibration, as_stack, in_memory
from ...core.errors import InputError
from ...core.units import calibration
from ...io import (
    UnknownNamesError,
    axes_from_labels,
    lazy_frames,
    open_image,
    select_stack,
)
from ...settings.reading import StackSettings
from .placement import Placement, napari_unit, standard_unit
from .showing import LayerData, kind_of, metadata, record_of

UNNAMED = "_"
MERGED = (
    "napari's own reader has joined several positions or series in this layer. Open it with "
    "InfoFlow's Open file… or Open folder… instead."
)


class Movie(NamedTuple):
    """A stack from a layer. ``read_stack(source, **settings)`` gives the same one."""

    stack: xr.DataArray
    placement: Placement
    settings: StackSettings
    source: str | None  # None unless the layer holds a whole file
    planes: xr.DataArray  # the same with its z axis, if the settings keep that


class _Header(NamedTuple):
    sizes: dict[str, int]  # without the axes of length 1
    attrs: dict[str, Any]
    brightness: float  # of the first plane: it tells whether a layer still holds the file's pixels

    @classmethod
    def of(cls, image: xr.DataArray) -> "_Header":
        sizes = {str(axis): size for axis, size in image.sizes.items() if size > 1}
        first = image.isel({axis: 0 for axis in image.dims if axis not in ("y", "x", "s")})
        return cls(sizes, image.attrs, float(np.nansum(first.to_numpy(), dtype=float)))

    def same_pixels(self, other: "_Header") -> bool:
        shapes = [list(header.sizes.values()) for header in (self, other)]
        return shapes[0] == shapes[1] and math.isclose(self.brightness, other.brightness)


def is_movie(layer: Layer) -> bool:
    return isinstance(layer, Image) and kind_of(layer) in (None, "movie")


def movie_layer(
    image: xr.DataArray, *, name: str, source: str | None = None, **opened: Any
) -> LayerData:
    """A calibrated Image layer for a stack, or for an image that `open_image` `opened`."""
    image = image.squeeze([axis for axis in image.dims if image.sizes[axis] == 1], drop=True)
    own = Calibration.of(image)
    axes = [str(axis) for axis in image.dims if axis != "s"]
    if len(axes) == 3 and axes[0].startswith("dim_"):
        axes[0] = "t"
    steps = {
        "t": (own.frame_interval, own.time_unit),
        "z": (image.attrs.get("z_step", own.pixel_size), own.unit),
        "y": (image.attrs.get("pixel_height", own.pixel_size), own.unit),
        "x": (own.pixel_size, own.unit),
    }
    scale, units = zip(*(steps.get(axis, (1.0, "px")) for axis in axes), strict=True)
    if "s" in image.dims:
        image = image.transpose(..., "s")
    starts = {axis: int(image[axis][0]) for axis in image.indexes}  # of a crop or a time range
    options = {
        "name": name,
        "rgb": "s" in image.dims,
        "scale": scale,
        "translate": [step * starts.get(axis, 0) for axis, step in zip(axes, scale, strict=True)],
        "units": tuple(map(napari_unit, units)),
        "axis_labels": tuple(axes),
        "contrast_limits": _contrast_limits(image),
        "metadata": metadata(
            "movie", image, source=source, settings={"stack": StackSettings(**opened)}
        ),
    }
    return image.data, options, "image"


def stack_from_layer(layer: Image, settings: StackSettings | None = None) -> Movie:
    """The part of a layer that `settings` choose. A lazy layer stays lazy."""
    settings = settings or StackSettings()
    header, source = _header(layer)
    image, axes = image_of_layer(layer, settings.axes)
    stack = as_stack(planes := select_stack(image, **settings.model_dump()))
    placement = Placement.on(layer, axes, Calibration.of(stack).pixel_size)
    if header is None or source is None or not header.same_pixels(own := _Header.of(image)):
        return Movie(stack, placement, settings, None, planes)
    # What only the layer knows becomes a setting, so that the file alone gives the same stack.
    known: dict[str, Any] = {
        name: image.attrs.get(name)
        for name in ("pixel_size", "frame_interval")
        if getattr(settings, name) is None and image.attrs.get(name) != header.attrs.get(name)
    }
    if not settings.axes and len(own.sizes) > 3 and list(own.sizes) != list(header.sizes):
        known["axes"] = "".join(own.sizes)
    opened = record_of(layer).get("settings", {}).get("stack", settings)
    known |= {"scene": opened.scene, "names": opened.names}
    return Movie(stack, placement, settings.model_copy(update=known), source, planes)


def image_of_layer(layer: Layer, axes: str | None = None) -> tuple[xr.DataArray, str]:
    """An Image or Labels layer as `open_image` would give it, and a letter for each of its axes.

    Axis names and calibration come from the layer where it has them, and otherwise from the file
    that it was opened from, since napari's own reader drops both. `axes` is the user's override.
    """
    data = layer.data[0] if layer.multiscale else layer.data
    data = data.data if isinstance(data, xr.DataArray) else data
    header, _ = _header(layer)
    if (
        header
        and header.attrs.get("scenes", 1) > 1
        and data.size > math.prod(header.sizes.values())
    ):
        raise InputError(MERGED)
    names = _axis_names(layer, data.shape, header)
    if not isinstance(data, np.ndarray) and not hasattr(data, "dask"):
        data = lazy_frames(data, names)
    letters = _letters(names, data.shape, axes)[: layer.ndim]
    frame = {axis: data.shape[letters.index(axis)] for axis in "yx"}
    same_frame = header is not None and sorted(frame.values()) == sorted(
        header.sizes.get(axis, 1) for axis in "yx"
    )
    from_file = header.attrs if header and same_frame else {}
    return xr.DataArray(data, dims=names, attrs=layer_attrs(layer, letters, from_file)), letters


def layer_attrs(layer: Layer, axes: str, from_file: dict[str, Any]) -> dict[str, Any]:
    """A layer's calibration: its scale if that has units, or the file's, or its bare scale."""
    attrs: dict[str, Any] = {"notes": []} | from_file
    sizes = {
        axis: (abs(float(step)) * standard_unit(unit)[0], standard_unit(unit)[1])
        for axis, step, unit in zip(axes, layer.scale, layer.units, strict=True)
    }

    def size(axis: str, unit: str, name: str) -> float | None:
        step, stated = sizes.get(axis, (1, None))
        if stated is None and step != 1 and attrs.get(name, 1) == 1:
            attrs["notes"] = [*attrs["notes"], f"The layer's {axis} scale was taken as {unit}."]
            return step
        return step if stated == unit else None

    width = size("x", "µm", "pixel_size")
    attrs |= calibration(width, size("t", "s", "frame_interval"))
    if width:
        attrs |= {"pixel_height": sizes["y"][0], "z_step": sizes.get("z", sizes["x"])[0]}
    else:  # the scale says only how tall and deep a pixel is for its width
        ratios = {"pixel_height": sizes["y"], "z_step": sizes.get("z", sizes["x"])}
        for name, (step, unit) in ratios.items():
            if step != sizes["x"][0] and unit == sizes["x"][1]:
                attrs[name] = step / sizes["x"][0] * attrs.get("pixel_size", 1.0)
    return attrs


def _axis_names(layer: Any, shape: tuple[int, ...], header: _Header | None) -> list[str]:
    labels = [str(label).lower() for label in layer.axis_labels]
    if not {"y", "x"} <= set(labels):
        labels[-2:] = "yx"
    names = axes_from_labels(labels + ["s"] * getattr(layer, "rgb", False), shape)
    long = [index for index, size in enumerate(shape) if size > 1]
    if header is None or not any(names[index].startswith("dim_") for index in long):
        return names
    # The layer may hold the whole file, or one of its channels.
    for sizes in (header.sizes, {axis: n for axis, n in header.sizes.items() if axis != "c"}):
        if list(sizes.values()) == [shape[index] for index in long]:
            in_file = dict(zip(long, sizes, strict=True))
            return axes_from_labels([in_file.get(i, "") for i in range(len(shape))], shape)
    return names


def _letters(names: list[str], shape: tuple[int, ...], axes: str | None) -> str:
    """What `select_stack` takes each axis for, so that overlays follow the right slider."""
    long = [index for index, size in enumerate(shape) if size > 1 or names[index] in ("y", "x")]
    letters = [name if len(name) == 1 and i in long else UNNAMED for i, name in enumerate(names)]
    if axes and len(axes) in (len(shape), len(long)):
        named = range(len(shape)) if len(axes) == len(shape) else long
        for index, letter in zip(named, axes.lower(), strict=True):
            letters[index] = letter
    elif "t" not in letters:
        for index in [i for kind in (UNNAMED, "z") for i in long if letters[i] == kind][:1]:
            letters[index] = "t"
    return "".join(letters)


def _header(layer: Layer) -> tuple[_Header | None, str | None]:
    """The axes and calibration of the layer's file, and its path."""
    record = record_of(layer)
    if record.get("kind") == "movie":
        return _Header.of(record["data"]), record["source"]
    origin = layer.source.parent() if layer.source.parent else layer  # a duplicate's original
    path = origin.source.path if origin else None
    if path is None or not Path(path).exists():
        return None, None
    return _read_header(path, Path(path).stat().st_mtime_ns), path


@lru_cache(maxsize=64)
def _read_header(path: str, _modified: int) -> _Header | None:
    try:
        return _Header.of(open_image(path))
    except UnknownNamesError as error:
        raise InputError(MERGED) from error
    except InputError:  # a format that only napari reads
        return None


def _contrast_limits(image: xr.DataArray) -> tuple[float, float]:
    """Those of a middle plane, since napari would show a dim 8-bit movie as black."""
    middle = {axis: n // 2 for axis, n in image.sizes.items() if axis not in ("c", "y", "x", "s")}
    values = in_memory(image.isel(middle)).astype(np.float32)
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, (0.1, 99.9)) if values.size else (0, 1)
    return float(low), float(high if high > low else max(values.max(initial=0), low + 1))
