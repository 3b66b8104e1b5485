"""Put tracks in µm, or in the units and frames of a movie."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.data import Calibration, as_stack
from ...core.errors import InputError
from ..units import calibration, microns


def to_microns(
    tracks: pd.DataFrame, stated: dict[str, str | None], pixel_size: float | None
) -> pd.DataFrame:
    """Convert positions whose axes have the `stated` units, or those in attrs.

    ``attrs["pixel_size"]`` is set only if it is known, or the positions stay in pixels.
    """
    own = Calibration.of(tracks)
    unit = stated["x"] or stated["y"] or own.unit
    attrs = tracks.attrs | {"frame_interval": own.frame_interval, "time_unit": own.time_unit}
    if length := microns(unit):
        # A pixel size that replaces the file's own corrects the positions too.
        fix = pixel_size / own.pixel_size if pixel_size and "pixel_size" in attrs else 1
        factors = {axis: (microns(name) or length) * fix for axis, name in stated.items()}
        attrs |= {"unit": "µm"}
    else:
        factors = dict.fromkeys(stated, pixel_size or 1.0)
        attrs |= {"unit": "px" if any(stated.values()) else unit, "pixel_size": 1.0}
    if pixel_size:
        attrs.pop("in_image_units", None)
    return _scaled(tracks, factors, attrs | calibration(pixel_size, None))


def align_tracks(tracks: pd.DataFrame, stack: Any) -> pd.DataFrame:
    """Put tracks in the units and frames of the movie that they came from.

    Parameters
    ----------
    tracks : DataFrame
        From `read_tracks` or `tidy_tracks`.
    stack : DataArray or array (t, y, x)

    Returns
    -------
    DataFrame
        A copy with the stack's calibration. Rows outside a crop or a time range are kept.
    """
    stack = as_stack(stack)
    own, movie = Calibration.of(tracks), Calibration.of(stack)
    notes = list(tracks.attrs.get("notes", []))
    attrs = tracks.attrs | movie.attrs | {"notes": notes}
    if movie.time_unit == "frame":
        attrs |= {"frame_interval": own.frame_interval, "time_unit": own.time_unit}
    if attrs.pop("in_image_units", False) or own.unit == movie.unit:
        factor = 1.0
    elif own.unit == "px" or "pixel_size" in tracks.attrs:
        factor = movie.pixel_size / own.pixel_size
    else:
        raise InputError(
            f"The tracks are in {own.unit}, but the movie is in {movie.unit}. Set the movie's "
            "pixel size, so that they can be lined up."
        )
    frames = stack["t"].to_numpy()
    if (frames[0], tracks["t"].min(), tracks["t"].max()) == (0, 1, len(frames)):
        tracks = tracks.assign(t=tracks["t"] - 1)
        notes.append("The tracks count the movie's frames from 1, and now count from 0.")
    tracks = _scaled(tracks, {axis: factor for axis in "zyx" if axis in tracks}, attrs)
    inside = tracks["t"].between(frames[0], frames[-1])
    for axis in "yx":
        first, last = stack[axis].to_numpy()[[0, -1]]
        inside &= (tracks[axis] / movie.pixel_size).between(first - 1, last + 1)
    if not inside.any():
        raise InputError(
            "No tracked position lies within the movie's frames and area. Check that they belong "
            "together, and check the pixel size and the unit of the positions."
        )
    if inside.mean() < 0.9:
        outside = f"{1 - inside.mean():.0%} of the tracked positions lie outside the movie."
        tracks.attrs["notes"] = [*notes, outside]
    return tracks


def _scaled(tracks: pd.DataFrame, factors: dict[str, float], attrs: dict[str, Any]) -> pd.DataFrame:
    tracks = tracks.assign(**{axis: tracks[axis] * f for axis, f in factors.items() if f != 1})
    if attrs.get("box") is not None:
        attrs = attrs | {"box": np.multiply(attrs["box"], factors["x"]).tolist()}
    tracks.attrs = attrs
    return tracks
