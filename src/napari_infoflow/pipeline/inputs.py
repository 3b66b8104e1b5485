"""From whatever `analyze` is given to the data and the images that its settings call for."""

from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from ..analyses import Settings
from ..core.data import AXES, Calibration, as_stack, in_memory
from ..core.errors import InputError
from ..core.grid import components
from ..io import open_image, read_data, read_stack, select_stack, tidy_tracks
from ..settings.influence import IMAGE_SIGNALS
from ..settings.reading import StackSettings, TrackSettings

Data: TypeAlias = xr.DataArray | pd.DataFrame | xr.Dataset


def is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def as_data(source: Any, settings: Settings) -> Data:
    """The stack, tracks or field that a path, a napari layer or an array stands for."""
    if is_path(source):
        return read_data(source, settings.stack, settings.tracks)
    if isinstance(source, pd.DataFrame):
        return _as_tracks(source, settings.tracks)
    if isinstance(source, xr.Dataset):
        return _as_field(source, settings.stack)
    if hasattr(source, "data_to_world"):
        return _layer_data(source, settings)
    return _as_stack(source, settings.stack)


def _as_field(field: xr.Dataset, settings: StackSettings) -> xr.Dataset:
    components(field)  # refuses any other Dataset
    for name, own in Calibration.of(field).attrs.items():
        if (wanted := getattr(settings, name, None)) and not np.isclose(wanted, own):
            raise InputError(
                f"This field was measured with a {name.replace('_', ' ')} of {own:g}, and the "
                f"settings say {wanted:g}. Measure the flow again, or leave that setting out."
            )
    return field.assign_coords({axis: field[axis].to_numpy() for axis in AXES})


def signal_image(source: Any, data: Data, settings: Settings) -> Any:
    """The stack, or for a ratio the two stacks, that the signal is read from. None if neither."""
    images, influence = settings.images, settings.influence
    names = {influence.signal, influence.target_signal} & set(IMAGE_SIGNALS)
    if not names or not (images.signal_movie or isinstance(data, xr.DataArray)):
        return None

    def read(movie: str | None, channel: int | None) -> Any:
        if not movie and channel in (None, settings.stack.channel):
            return data
        chosen = settings if channel is None else settings.updated(stack={"channel": channel})
        if movie:
            return read_stack(movie, **chosen.stack.model_dump())
        if _is_stack(source):
            raise InputError("This stack has one channel. Give the file, or pass image=.")
        return as_data(source, chosen)

    above = read(images.signal_movie, images.signal_channel)
    if "ratio" not in names:
        return above
    if images.ratio_movie is None and images.ratio_channel is None:
        raise InputError("A ratio needs a second channel. Set ratio_channel or ratio_movie.")
    return above, read(images.ratio_movie or images.signal_movie, images.ratio_channel)


def label_image(given: Any, path: str | None) -> np.ndarray | None:
    """A mask or regions: the array or file that was given, or else the file in the settings."""
    labels: Any = path if given is None else given
    if not is_path(labels):
        return None if labels is None else in_memory(labels)
    image = open_image(labels).squeeze()
    if "s" in image.dims:  # painted in a program that saves colours
        image = image.isel(s=slice(3)).max("s")
    values = in_memory(image)
    whole = values.dtype.kind == "f" and (values == np.rint(values)).all()
    return values.astype(np.int32) if whole else values


def mask_on(stack: xr.DataArray, mask: np.ndarray, chosen: StackSettings) -> np.ndarray:
    """The part of a mask that lies on a stack, where it was drawn on the uncut movie."""
    cut = {"t": chosen.frames, "y": chosen.crop, "x": chosen.crop}
    for position, axis in zip(range(-1, -mask.ndim - 1, -1), AXES[::-1], strict=False):
        numbers = stack[axis].values
        if cut[axis] and mask.shape[position] > max(numbers[-1], len(numbers)):
            mask = mask.take(numbers, position)
    return mask != 0


def _is_stack(movie: Any) -> bool:
    return isinstance(movie, xr.DataArray) and movie.dims == AXES


def _as_stack(movie: Any, chosen: StackSettings) -> xr.DataArray:
    """A stack has its channel and plane already, and keeps the numbering of its source."""
    if not _is_stack(movie):
        return select_stack(movie, **chosen.model_dump())
    stack = as_stack(movie)
    if chosen.frames:
        stack = stack.sel(t=slice(chosen.frames[0], chosen.frames[1] - 1))
    if chosen.crop:
        left, top, width, height = chosen.crop
        stack = stack.sel(y=slice(top, top + height - 1), x=slice(left, left + width - 1))
    if not stack.size:
        raise InputError("The time range and the crop leave nothing of this stack.")
    return select_stack(stack, pixel_size=chosen.pixel_size, frame_interval=chosen.frame_interval)


def _as_tracks(table: pd.DataFrame, chosen: TrackSettings) -> pd.DataFrame:
    """A table with our column names is tidy already, and only takes a calibration."""
    if not {"track_id", *AXES} <= set(table):
        return tidy_tracks(table, **chosen.model_dump())
    own = Calibration.of(table).attrs
    names = ("pixel_size", "frame_interval")
    changed = {n: value for n in names if (value := getattr(chosen, n)) not in (None, own[n])}
    return tidy_tracks(table, **changed) if changed else table


def _layer_data(layer: Any, settings: Settings) -> Data:
    from ..viewer.layers import movies, record, tracks

    if movies.is_movie(layer):
        return movies.stack_from_layer(layer, settings.stack).stack
    if tracks.is_tracks(layer):
        return _as_tracks(tracks.tracks_from_layer(layer)[0], settings.tracks)
    if record.kind_of(layer) == "field":
        return record.record_of(layer)["data"]
    raise InputError(f"The layer “{layer.name}” is not a movie, tracks or a flow.")
