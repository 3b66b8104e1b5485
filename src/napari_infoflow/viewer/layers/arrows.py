"""A vector field as a Vectors layer."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import xarray as xr
from matplotlib import colormaps
from napari.components import ViewerModel
from napari.layers import Layer, Vectors

from ...core.data import AXES, Calibration
from ...core.grid import grid_spacing
from ...core.plot import colour_limits
from .placement import Placement
from .showing import KEY, LayerData, kind_of, metadata, record_of, show_layer, update_layer

ColourBy = Literal["speed", "direction"]
COLORMAPS = {"speed": "plasma", "direction": "hsv"}
MOST_ARROWS = 50_000  # napari visits every arrow at each step, so a larger field is shown by frame


@dataclass(frozen=True)
class ArrowStyle:
    """What stays the same from frame to frame."""

    colour_by: ColourBy
    limits: tuple[float, float]  # of the colours: a speed, or degrees
    length: float  # how many frames' travel an arrow shows
    width: float  # in pixels
    shape: str

    @classmethod
    def of(cls, field: xr.Dataset, placement: Placement, colour_by: ColourBy) -> Self:
        """Most arrows end before the next one starts, and few pass two."""
        some = field.isel(t=slice(None, None, 1 + field.sizes["t"] // 50))
        speed = np.hypot(some["vy"].to_numpy(), some["vx"].to_numpy())
        speeds = colour_limits(speed)
        usual = max(colour_limits(speed, percentile=75)[1], speeds[1] / 2)
        spacing = float(grid_spacing(field["y"], field["x"], 16 * placement.pixel_size).min())
        length = 0.9 * spacing / (usual * Calibration.of(field).frame_interval)
        limits = speeds if colour_by == "speed" else (-180.0, 180.0)
        # On a fine grid an arrow's head is too small to see, but a wedge still points.
        fine = max(field.sizes["y"], field.sizes["x"]) > 40
        shape, width = ("triangle", 0.3) if fine else ("arrow", 0.14)
        return cls(colour_by, limits, length, width * spacing / placement.pixel_size, shape)

    def colours(self, values: np.ndarray) -> np.ndarray:
        """RGBA (n, 4) for speeds or directions."""
        darkest = 0.2 if self.colour_by == "speed" else 0  # slow arrows must show on black
        return colormaps[COLORMAPS[self.colour_by]](np.interp(values, self.limits, (darkest, 1)))


def field_layer(
    field: xr.Dataset,
    placement: Placement | None = None,
    *,
    name: str,
    colour_by: ColourBy = "speed",
    frame: int | None = None,
    **record: Any,
) -> LayerData:
    """Arrows for a field. Each is a displacement in pixels per frame, and none is NaN.

    Its features are ``speed``, in the field's unit, and ``direction``, in degrees anticlockwise
    from the right. With `frame`, only that frame is drawn, until `follow_frames` draws another.
    `record` goes into the layer's record.
    """
    field = field.transpose(*AXES, ...)
    placement = placement or Placement.alone(Calibration.of(field))
    style = ArrowStyle.of(field, placement, colour_by)
    data, colouring = _arrows(field, placement, style, frame)
    own: dict[str, Any] = {
        "kind": "field",
        "data": field,
        "placement": placement,
        "style": style,
        "frame": frame,
    }
    options = {
        "name": name,
        "vector_style": style.shape,
        "length": style.length,
        "edge_width": style.width,
        "opacity": 1.0,
        "metadata": metadata(**own | record),
    }
    return data, colouring | options | placement.options("tyx"), "vectors"


def show_field(
    viewer: ViewerModel, field: xr.Dataset, placement: Placement | None = None, **options: Any
) -> Layer:
    """Show `field_layer`. A large field is drawn a frame at a time, as the time slider moves."""
    layer = show_layer(viewer, field_layer(field, placement, frame=first_frame(field), **options))
    follow_frames(viewer)
    return layer


def replace_field(viewer: ViewerModel, layer: Layer, field: xr.Dataset, **changes: Any) -> None:
    """Put another field of the same movie into a layer, with any `changes` to its record."""
    record = record_of(layer)
    data, options, _ = field_layer(
        field,
        record["placement"],
        name=layer.name,
        colour_by=record["style"].colour_by,
        frame=first_frame(field),
        **{"settings": record["settings"], "source": record["source"]} | changes,
    )
    update_layer(layer, data, options | {"metadata": {KEY: record | options["metadata"][KEY]}})
    follow_frames(viewer)


def first_frame(field: xr.Dataset) -> int | None:
    """The `frame` to start with for a field that is too large to draw whole, and otherwise None."""
    return int(field["t"][0]) if field["vy"].size > MOST_ARROWS else None


def recolour(layer: Vectors, colour_by: ColourBy) -> None:
    """Colour a field's layer by speed or by direction."""
    record = record_of(layer)
    record["style"] = style = ArrowStyle.of(record["data"], record["placement"], colour_by)
    layer.edge_color = style.colours(layer.features[colour_by].to_numpy())


def follow_frames(viewer: ViewerModel) -> None:
    """From now on, keep fields that are drawn a frame at a time on the viewer's frame."""
    moved = viewer.dims.events.point
    if KEY not in moved.callback_refs:
        moved.connect(partial(_draw_current_frame, viewer), ref=KEY, position="last")
    _draw_current_frame(viewer)


def window_layer(field: xr.Dataset, placement: Placement, *, name: str) -> LayerData:
    """The outline of the window in the middle of a field."""
    centre = np.array([field[axis].to_numpy()[field.sizes[axis] // 2] for axis in "yx"])
    side = field.attrs["window"] * placement.pixel_size
    corners = centre + side / 2 * np.array([(-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])
    points = placement.coordinates(y=corners[:, 0], x=corners[:, 1])
    options = {
        "name": name,
        "vector_style": "line",
        "edge_color": "cyan",
        "edge_width": field.attrs["window"] / 16,
        "opacity": 1.0,
        "metadata": metadata("preview"),
    }
    sides = np.stack([points[:-1], np.diff(points, axis=0)], axis=1)
    return sides, options | placement.options("yx"), "vectors"


def is_field(layer: Layer) -> bool:
    return kind_of(layer) == "field"


def _draw_current_frame(viewer: ViewerModel) -> None:
    for layer in filter(is_field, viewer.layers):
        record = record_of(layer)
        if record.get("frame") is None:
            continue
        if (frame := record["placement"].frame(viewer)) != record["frame"]:
            record["frame"] = frame
            update_layer(
                layer, *_arrows(record["data"], record["placement"], record["style"], frame)
            )


def _arrows(
    field: xr.Dataset, placement: Placement, style: ArrowStyle, frame: int | None
) -> tuple[np.ndarray, dict[str, Any]]:
    """Vectors data, and the options that colour it."""
    times, rows, columns = (field[axis].to_numpy() for axis in AXES)
    chosen = slice(None) if frame is None else np.flatnonzero(times == frame)
    vy, vx = (field[name].variable[chosen].to_numpy() for name in ("vy", "vx"))
    t, y, x = measured = np.nonzero(np.isfinite(vy) & np.isfinite(vx))
    arrows = np.array([times[chosen][t], rows[y], columns[x], vy[measured], vx[measured]])
    if frame is not None or not len(t):
        # Two arrows of no length hold the layer's extent, and with it the slider's range.
        ends = [times[[0, -1]], rows[[0, -1]], columns[[0, -1]], (0, 0), (0, 0)]
        arrows = np.hstack([arrows, np.array(ends)])
    t, y, x, vy, vx = arrows
    interval = Calibration.of(field).frame_interval
    starts = placement.coordinates(t=t, y=y, x=x)
    steps = placement.coordinates(t=0, y=vy * interval, x=vx * interval)
    features = {"speed": np.hypot(vy, vx), "direction": np.degrees(np.arctan2(-vy, vx))}
    colouring = {"features": features, "edge_color": style.colours(features[style.colour_by])}
    return np.stack([starts, steps], axis=1), colouring
