"""An Image or Labels layer that is already open, as an image with named axes."""

from typing import Any

import xarray as xr

from ...errors import InputError
from ..units import calibration, is_pixels, microns, seconds
from .opening import open_image
from .planes import as_image
from .selecting import axes_from_labels, labelled


def image_of_layer(layer: Any) -> xr.DataArray:
    """A napari layer's pixels at full resolution, as `open_image` would give them.

    Axes and calibration come from the layer's labels, scale and units. Where it has none, they
    come from the file that it was opened from, since napari's own reader drops them. The layer's
    translation is not applied: coordinates are its pixel numbers.
    """
    data = layer.data[0] if layer.multiscale else layer.data
    image = labelled(data)
    labels = [*layer.axis_labels, *["s"] * bool(getattr(layer, "rgb", False))]
    axes = axes_from_labels(labels, image.shape)
    if any(axis.startswith("dim_") for axis in axes):
        if isinstance(data, xr.DataArray):
            axes = [str(axis) for axis in image.dims]
        if (source := _source(layer, image.shape)) is not None:
            axes = [str(axis) for axis in source.dims]
            image = image.assign_attrs(source.attrs)
    steps = dict(zip(axes, zip(layer.units, abs(layer.scale), strict=True), strict=False))
    # A scale that was typed without a unit is in µm.
    size = {
        axis: microns("µm" if is_pixels(unit) and step != 1 else unit, step)
        for axis, (unit, step) in steps.items()
        if axis in ("z", "y", "x")
    }
    interval = seconds(*steps.get("t", next(iter(steps.values()))))
    scaled = as_image(image.data, axes, size=size)
    notes = [*image.attrs.get("notes", []), *scaled.attrs["notes"]]
    return scaled.assign_attrs(
        image.attrs | scaled.attrs | calibration(None, interval), notes=notes
    )


def _source(layer: Any, shape: tuple[int, ...]) -> xr.DataArray | None:
    """The layer's file, if it can be read and still has the layer's shape."""
    if not layer.source.path:
        return None
    try:
        source = open_image(layer.source.path)
    except InputError:
        return None  # another plugin read it
    return next((image for image in (source, source.squeeze()) if image.shape == shape), None)
