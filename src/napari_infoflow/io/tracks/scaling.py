"""Put tracks in µm, or in the units and frames of a movie."""

from typing import Any

import pandas as pd

from ...core.data import Calibration, as_stack, rescale_tracks, scale_positions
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
    return scale_positions(tracks, factors, attrs | calibration(pixel_size, None))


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
    tracks = rescale_tracks(tracks, movie)
    timed = own if movie.time_unit == "frame" else movie
    tracks.attrs |= {"frame_interval": timed.frame_interval, "time_unit": timed.time_unit}
    frames = stack["t"].to_numpy()
    if (frames[0], tracks["t"].min(), tracks["t"].max()) == (0, 1, len(frames)):
        tracks = tracks.assign(t=tracks["t"] - 1)
        notes.append("The tracks count the movie's frames from 1, and now count from 0.")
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
        notes.append(f"{1 - inside.mean():.0%} of the tracked positions lie outside the movie.")
    tracks.attrs["notes"] = notes
    return tracks
