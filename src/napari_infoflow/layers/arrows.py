"""A vector field as a Vectors layer."""

import weakref
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import xarray as xr
from matplotlib import colormaps
from napari.components import ViewerModel
from napari.layers import Layer

from ..data import AXES, Calibration
from .maps import colour_limits
from .placement import Placement
from .record import kind_of, metadata, record_of
from .show import LayerData, show_layer, update_layer

ColourBy = Literal["speed", "direction"]
COLORMAPS = {"speed": "plasma", "direction": "hsv"}
MOST_ARROWS = 50_000  # napari visits every arrow at each step, so a larger field is shown by frame

_followed: weakref.WeakSet[ViewerModel] = weakref.WeakSet()


@dataclass(frozen=True)
class ArrowStyle:
    """What stays the same from frame to frame."""

    colour_by: ColourBy
    limits: tuple[float, float]  # of the colours: a speed, or degrees
    length: float  # how many frames' travel an arrow shows
    width: float  # in pixels

    @classmethod
    def of(cls, field: xr.Dataset, placement: Placement, colour_by: ColourBy) -> Self:
        """The fastest arrows are a little longer than the grid spacing."""
        sample = field.isel(t=slice(None, None, 1 + field.sizes["t"] // 50))
        speeds = colour_limits(np.hypot(sample["vy"].to_numpy(), sample["vx"].to_numpy()))
        gaps = np.abs(np.r_[np.diff(field["y"]), np.diff(field["x"])])
        spacing = float(gaps.min()) if gaps.size else 16 * placement.pixel_size
        length = 1.3 * spacing / (speeds[1] * Calibration.of(field).frame_interval)
        limits = speeds if colour_by == "speed" else (-180.0, 180.0)
        return cls(colour_by, limits, length, 0.14 * spacing / placement.pixel_size)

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
    own = {"kind": "field", "data": field, "placement": placement, "style": style, "frame": frame}
    options = {
        "name": name,
        "vector_style": "arrow",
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
    frame = int(field["t"][0]) if field["vy"].size > MOST_ARROWS else None
    layer = show_layer(viewer, field_layer(field, placement, frame=frame, **options))
    follow_frames(viewer)
    return layer


def follow_frames(viewer: ViewerModel) -> None:
    """From now on, keep fields that are drawn a frame at a time on the viewer's frame."""
    if viewer not in _followed:
        _followed.add(viewer)
        reference = weakref.ref(viewer)
        viewer.dims.events.point.connect(lambda: _draw_current_frame(reference()), position="last")
    _draw_current_frame(viewer)


def is_field(layer: Layer) -> bool:
    return kind_of(layer) == "field"


def _draw_current_frame(viewer: Any) -> None:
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
        arrows = np.hstack([arrows, ends])
    t, y, x, vy, vx = arrows
    interval = Calibration.of(field).frame_interval
    starts = placement.coordinates(t=t, y=y, x=x)
    steps = placement.coordinates(t=0, y=vy * interval, x=vx * interval)
    features = {"speed": np.hypot(vy, vx), "direction": np.degrees(np.arctan2(-vy, vx))}
    colouring = {"features": features, "edge_color": style.colours(features[style.colour_by])}
    return np.stack([starts, steps], axis=1), colouring
