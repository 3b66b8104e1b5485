"""A result drawn on its movie, for a talk or a paper's supplement."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.data import Calibration, as_stack, in_memory, rescale_tracks
from ..core.errors import InputError
from ..io import read_stack
from ..io.files import Location
from ..io.results.video import KINDS, encode, pictures, usual_overlays
from ..result import Result
from .analysis import as_data, first_stack, is_path, signal_image

SLOWEST, FASTEST = 0.1, 50  # frames a second; browsers slow down a faster GIF


def write_movie(
    result: Result,
    path: Location,
    movie: Any = None,
    *,
    show: str | Sequence[str] | None = None,
    fps: float = 10,
) -> Path:
    """Write the movie with what was found in it, a scale bar and a clock, frame for frame.

    It needs no display, and holds only a few frames in memory.

    Parameters
    ----------
    result : Result
    path : str or path
        An MP4 or a GIF, by its ending. A file of that name is replaced.
    movie : (t, y, x) array or path, optional
        What to draw on, as it was given to `analyze`. By default the result's source is read
        again. A result of tracks alone, or of an array, is drawn on black.
    show : list of str, optional
        Any of "arrows", "tracks", "leaders", "cell_leaders", "signal" (a column of the tracks),
        and the names of the extras that have layers. By default the tracks or the arrows, the
        leaders, and any fronts and waves.
    fps : float
        The frames that play in a second.

    Returns
    -------
    Path

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> tracks = nif.simulate(40, 3, 128, 45, 2)
    >>> nif.write_movie(nif.Result(tracks=tracks), "cells.mp4", nif.render(tracks)).name
    'cells.mp4'
    """
    path = Path(path).expanduser()
    if path.suffix.lower().lstrip(".") not in KINDS:
        raise InputError(f"A movie's name ends in .mp4 or .gif, unlike {path.name}.")
    if not SLOWEST <= fps <= FASTEST:
        raise InputError(f"A movie plays at {SLOWEST} to {FASTEST} frames a second, not {fps}.")
    inputs: Any = movie, result.provenance.source, result.settings.images.signal_movie
    for file in (Path(one).expanduser() for one in inputs if is_path(one)):
        if path.exists() and file.exists() and path.samefile(file):
            raise InputError(f"{path.name} is the movie that was analysed. Choose another name.")
    stack = _reread(result) if movie is None else _given(result, movie)
    if stack is None and result.tracks is None and result.field is None:
        raise InputError("This result has no flow and no tracks, so it needs a movie to draw on.")
    if show is None:
        show = usual_overlays(result, stack is not None)
    size = 1 if stack is None else _pixel_size(result, stack)
    encode(pictures(result, stack, size, [show] if isinstance(show, str) else show), path, fps)
    return path


def _reread(result: Result) -> xr.DataArray | None:
    source, frame, settings = result.provenance.source, result.background, result.settings
    if frame is None or not source:
        return None
    if not Path(source).exists():
        raise InputError(f"The movie is no longer at {source}. Pass it as movie=, or put it back.")
    data = as_data(source, settings)
    image = data if isinstance(data, xr.DataArray) else signal_image(source, data, settings)
    if image is None:
        return None
    stack = first_stack(image)
    if "t" in frame.coords:
        same = stack.isel(t=stack["t"].values == int(frame["t"]))
        if not np.array_equal(in_memory(same), frame.values[None], equal_nan=True):
            raise InputError(
                f"{Path(source).name} has changed since it was analysed. Analyse it again, or "
                "pass it as movie=."
            )
    return stack


def _given(result: Result, movie: Any) -> xr.DataArray:
    frame, chosen = result.background, result.settings.stack
    stack = as_stack(
        read_stack(movie, **chosen.model_dump())
        if is_path(movie)
        else as_data(movie, result.settings)
    )
    if frame is not None and stack.shape[1:] != frame.shape:
        raise InputError(
            f"This movie's frames have the shape {stack.shape[1:]}, but those that were analysed "
            f"had {frame.shape}."
        )
    return stack


def _pixel_size(result: Result, stack: xr.DataArray) -> float:
    """In the result's unit of length."""
    if result.tracks is None or result.background is not None:
        return result.calibration.pixel_size
    one = pd.DataFrame({"x": [1.0]})
    one.attrs = result.tracks.attrs
    own = Calibration.of(stack)
    return own.pixel_size / float(rescale_tracks(one, own)["x"].iloc[0])
