"""From a movie, tracks or a field to a radius, leaders and the further analyses."""

import hashlib
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from ..analyses import LEADERS, RADIUS, Settings, declared
from ..core.data import AXES, Calibration, as_stack, has_planes, in_memory
from ..core.errors import InputError
from ..core.grid import components
from ..core.signals import images_needed, signal_kind
from ..flow import piv, summarise
from ..flow.field import WINDOWS
from ..influence import Agents, Radius, as_agents
from ..influence.radius.estimate import SMALLER_WINDOW
from ..io import (
    align_field,
    align_tracks,
    companions,
    open_image,
    read_data,
    read_stack,
    select_stack,
    tidy_tracks,
)
from ..io.tracks.tidying import APPLIED
from ..result import Provenance, Result, background_of
from ..settings.reading import StackSettings, TrackSettings
from ..tracking import Trackability
from ..tracking.movie import Tracker
from ..work import side_by_side
from .cells import flow_sees_more, judged, tracked

Data: TypeAlias = xr.DataArray | pd.DataFrame | xr.Dataset
MOST_RETRIES = 2  # with a smaller window; each is another chance to find something in noise
MOST_AT_ONCE = 3_000_000  # vectors and track points, or 0.4 GB of agents: more take turns
LEAST_KEPT = 0.75  # of the share of measured windows; with less, the window is too small to follow


def analyze(
    source: Any,
    settings: Any = None,
    *,
    mask: Any = None,
    regions: Any = None,
    image: Any = None,
    workers: int | None = None,
    provenance: Provenance | None = None,
) -> Result:
    """The public `analyze`, for a `source` that `as_data` takes.

    A caller that has the input's fingerprint already passes its `provenance`.
    """
    settings = as_settings(settings)
    data = as_data(source, settings)
    inputs = _Inputs.of(source, data, settings, mask, regions, image)
    replayed = settings if mask is None and regions is None and image is None else None
    origin = source if is_path(source) else data
    # Two passes over a file would compete for its reader, and double the frames in memory.
    loaded = isinstance(data, xr.DataArray) and data.chunks is None
    measured, followed = side_by_side(
        lambda: (provenance or provenance_of(origin, replayed), inputs.measured(settings, workers)),
        lambda: inputs.tracks(settings, workers),
        workers if loaded else 1,
    )
    (provenance, data), (tracks, route) = measured, followed
    bare = Result(
        field=data if isinstance(data, xr.Dataset) else None,
        tracks=data if isinstance(data, pd.DataFrame) else tracks,
        route=route,
        settings=settings,
        provenance=provenance,
        background=None if inputs.stack is None else background_of(inputs.stack),
        mask=inputs.mask,
        regions=inputs.regions,
    )
    main = partial(_with_influence, bare, inputs, workers)
    if tracks is None:
        return main()
    of_cells = partial(
        _cells_influence, inputs._replace(data=tracks, regions=None), settings, workers
    )
    # Likewise, both would read any signal's image.
    in_turn = len(tracks) + data["vy"].size > MOST_AT_ONCE or inputs.image is not None
    found, cells = side_by_side(main, of_cells, 1 if in_turn else workers)
    return _with_cells(found, *cells)


class _Inputs(NamedTuple):
    """The data, with the images that go with it."""

    data: Data  # a movie keeps its planes, if they are not to be projected
    mask: np.ndarray | None
    regions: np.ndarray | None
    image: Any

    @classmethod
    def of(
        cls,
        source: Any,
        data: Data,
        settings: Settings,
        mask: Any = None,
        regions: Any = None,
        image: Any = None,
    ) -> Self:
        mask = label_image(mask, settings.images.mask)
        regions = label_image(regions, settings.images.regions)
        if image is None:
            image = signal_image(source, data, settings)
            if image is not None and isinstance(data, pd.DataFrame):
                data = align_tracks(data, first_stack(image))
            if image is not None and isinstance(data, xr.Dataset) and not settings.stack.crop:
                data = align_field(data, first_stack(image))
        if mask is not None:
            if not isinstance(data, xr.DataArray):
                raise InputError(
                    "A mask says where to measure a movie's flow, and this is not a movie."
                )
            mask = mask_on(data, mask, settings.stack)
        return cls(data, mask, regions, image)

    @property
    def stack(self) -> xr.DataArray | None:
        """The movie that was analysed, or else the one that the signal is read from."""
        if isinstance(self.data, xr.DataArray):
            return as_stack(self.data)
        return None if self.image is None else first_stack(self.image)

    def tracks(self, settings: Settings, workers: int | None) -> tuple[pd.DataFrame | None, str]:
        """As from `tracked`. Regions that were drawn take the place of cells, unless it is set."""
        unwanted = self.regions is not None and not settings.tracking.track_cells
        if unwanted or not isinstance(self.data, xr.DataArray):
            return None, ""
        return tracked(self.data, self.mask, settings.tracking, workers)

    def measured(self, settings: Settings, workers: int | None) -> pd.DataFrame | xr.Dataset:
        """The tracks or the field, which is measured if the data is a movie."""
        data = self.data
        if isinstance(data, xr.DataArray):
            data = piv(data, mask=self.mask, workers=workers, **settings.flow.model_dump())
        if isinstance(data, xr.Dataset):
            _check_vectors(data, settings)
        return data

    def agents(self, settings: Settings, workers: int | None, data: Any = None) -> Agents:
        """Those of `data`, if that was `measured` already."""
        data = self.measured(settings, workers) if data is None else data
        options = settings.influence.model_dump(exclude={"radius"})
        return as_agents(data, image=self.image, regions=self.regions, workers=workers, **options)


def prepared(source: Any, settings: Settings, workers: int | None) -> Agents:
    """The agents that `analyze` takes its radius from, once it is set whether cells are tracked."""
    inputs = _Inputs.of(source, as_data(source, settings), settings)
    if inputs.regions is None and (tracks := inputs.tracks(settings, workers)[0]) is not None:
        inputs = inputs._replace(data=tracks)
    return inputs.agents(settings, workers)


def trackability_of(source: Any, settings: Settings) -> Trackability:
    """Whether `analyze` would track this movie by itself."""
    inputs: Any = _Inputs.of(source, as_data(source, settings), settings)
    if inputs.regions is not None:
        return Trackability(False, "Regions take the place of cells.")
    return judged(inputs.data, Tracker(inputs.data, inputs.mask, settings.tracking))


def _with_influence(bare: Result, inputs: _Inputs, workers: int | None) -> Result:
    """With the radius, leaders and extras of its field, or else of its tracks."""
    settings = bare.settings
    agents = inputs.agents(settings, workers, bare.tracks if bare.field is None else bare.field)
    radius = RADIUS.function(agents)
    if isinstance(inputs.data, xr.DataArray) and not settings.flow.window:
        agents, radius = _with_smaller_window(inputs, settings, agents, radius)
        bare = replace(bare, field=agents.data)
    found = replace(bare, radius=radius)
    extras = {
        name: declared(name).run(found.data_for(declared(name)), agents, found.reach, own)
        for name, own in settings.extras.items()
    }
    return replace(found, leaders=LEADERS.function(agents, found.reach), extras=extras)


def _cells_influence(
    cells: _Inputs, settings: Settings, workers: int | None
) -> tuple[Radius, pd.DataFrame]:
    """The radius and the leaders of a movie's tracked cells."""
    agents = cells.agents(settings, workers)
    radius = RADIUS.function(agents)
    return radius, LEADERS.function(agents, settings.influence.radius or radius)


def _with_cells(result: Result, own: Radius, leaders: pd.DataFrame) -> Result:
    """The result of a movie's flow, with what its tracked cells show."""
    flow: Any = result.radius
    automatic = result.settings.tracking.track_cells is None
    by_flow = result.regions is not None or (automatic and flow_sees_more(flow, own))
    return replace(
        result,
        radius=flow if by_flow else own,
        other_radius=own if by_flow else flow,
        cell_leaders=leaders,
    )


def _with_smaller_window(
    inputs: _Inputs, settings: Settings, agents: Agents, radius: Radius
) -> tuple[Agents, Radius]:
    """Where the answer advises a smaller window, try that instead, and say what came of it."""
    if SMALLER_WINDOW not in radius.sentence:
        return agents, radius
    first = agents.data.attrs["window"]
    for window in [window for window in WINDOWS[::-1] if window < first][:MOST_RETRIES]:
        finer = inputs.agents(settings.updated(flow={"window": window}), agents.workers)
        if summarise(finer.data).valid < LEAST_KEPT * summarise(agents.data).valid:
            break
        if (found := RADIUS.function(finer)).verdict not in ("unresolved", "none"):
            note = f"Windows of {first} px could not tell, so {window} px were used."
            return finer, replace(found, sentence=f"{found} {note}", notes=(*found.notes, note))
    return agents, replace(radius, sentence=radius.sentence.replace(SMALLER_WINDOW, ""))


def provenance_of(source: Any, settings: Settings | None = None) -> Provenance:
    """That of a path or of data. A TIFF that is spread over several files counts by them all."""
    own = Provenance.of(source, settings)
    if not (others := companions(Path(own.source)) if own.source else []):
        return own
    prints = [own.fingerprint, *(Provenance.of(file).fingerprint for file in others)]
    return replace(own, fingerprint=hashlib.sha256(str(prints).encode()).hexdigest())


def as_settings(settings: Any) -> Settings:
    """The defaults for None, or the settings in a file or a dict."""
    if is_path(settings):
        return Settings.from_toml(settings)
    return settings if isinstance(settings, Settings) else Settings(**(settings or {}))


def is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


def as_data(source: Any, settings: Settings) -> Data:
    """The stack, tracks or field that `source` stands for.

    It is a path, the data itself, or a function that gives the data for some `StackSettings`.
    """
    if callable(source):
        data = source(settings.stack)
        return _as_tracks(data, settings.tracks) if isinstance(data, pd.DataFrame) else data
    if is_path(source):
        return read_data(source, settings.stack, settings.tracks)
    if isinstance(source, pd.DataFrame):
        return _as_tracks(source, settings.tracks)
    if isinstance(source, xr.Dataset):
        return _as_field(source, settings.stack)
    return _as_stack(source, settings.stack)


def signal_image(source: Any, data: Data, settings: Settings) -> Any:
    """The stack, or for a ratio the two stacks, that the signal is read from. None if neither."""
    images, influence = settings.images, settings.influence
    of_extras = [options.get("signal") for options in settings.extras.values()]
    needed = images_needed([influence.signal, influence.target_signal, *of_extras])
    if not needed or not (images.signal_movie or isinstance(data, xr.DataArray)):
        return None

    def read(movie: str | None, channel: int | None) -> Any:
        if not movie and channel in (None, settings.stack.channel):
            return as_stack(data)
        chosen = settings if channel is None else settings.updated(stack={"channel": channel})
        if movie:
            return as_stack(read_stack(movie, **chosen.stack.model_dump()))
        if _is_stack(source):
            raise InputError("This stack has one channel. Give the file, or pass image=.")
        return as_stack(as_data(source, chosen))

    above = read(images.signal_movie, images.signal_channel)
    if needed == 1:
        return above
    if images.ratio_movie is None and images.ratio_channel is None:
        raise InputError("A ratio needs a second channel. Set ratio_channel or ratio_movie.")
    return above, read(images.ratio_movie or images.signal_movie, images.ratio_channel)


def signal_image_of(result: Result) -> Any:
    """The `signal_image` of a result, from the files that it names."""
    settings, source = result.settings, result.provenance.source
    signals = settings.influence.signal, settings.influence.target_signal
    columns = () if result.tracks is None else result.tracks.columns
    if not (source and images_needed(signals, columns)):
        return None
    return signal_image(source, as_data(source, settings), settings)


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


def first_stack(image: Any) -> xr.DataArray:
    return as_stack(image[0] if isinstance(image, tuple | list) and len(image) == 2 else image)


def _check_vectors(field: xr.Dataset, settings: Settings) -> None:
    signals = filter(None, (settings.influence.signal, settings.influence.target_signal))
    if not all(signal_kind(name).images for name in signals) and not field["vy"].notnull().any():
        raise InputError(
            f"{summarise(field)} Check that the movie shows cells in this channel and mask."
        )


def _as_field(field: xr.Dataset, settings: StackSettings) -> xr.Dataset:
    components(field)  # refuses any other Dataset
    for name, own in Calibration.of(field).attrs.items():
        if (wanted := getattr(settings, name, None)) and not np.isclose(wanted, own):
            raise InputError(
                f"This field was measured with a {name.replace('_', ' ')} of {own:g}, and the "
                f"settings say {wanted:g}. Measure the flow again, or leave that setting out."
            )
    return field.assign_coords({axis: field[axis].to_numpy() for axis in AXES})


def _is_stack(movie: Any) -> bool:
    return isinstance(movie, xr.DataArray) and (movie.dims == AXES or has_planes(movie))


def _as_stack(movie: Any, chosen: StackSettings) -> xr.DataArray:
    """A stack has its channel and plane already, and keeps the numbering of its source."""
    if not _is_stack(movie):
        return select_stack(movie, **chosen.model_dump())
    stack = movie if has_planes(movie) else as_stack(movie)
    if chosen.frames:
        stack = stack.sel(t=slice(chosen.frames[0], chosen.frames[1] - 1))
    if chosen.crop:
        left, top, width, height = chosen.crop
        stack = stack.sel(y=slice(top, top + height - 1), x=slice(left, left + width - 1))
    if not stack.size:
        raise InputError("The time range and the crop leave nothing of this stack.")
    scale = chosen.model_dump(include={"pixel_size", "frame_interval"})
    return select_stack(stack, projection="none", **scale)


def _as_tracks(table: pd.DataFrame, chosen: TrackSettings) -> pd.DataFrame:
    """A table takes the settings as its file would, apart from those that it has had already."""
    wanted = chosen.model_dump(exclude={"sheet"}, exclude_defaults=True)
    if not {"track_id", *AXES} <= set(table) or "unit" not in table.attrs:
        return tidy_tracks(table, **wanted)
    if APPLIED not in table.attrs and Calibration.of(table).unit != "px":
        wanted.pop("unit", None)  # it was made in µm
    return tidy_tracks(table, **wanted) if wanted else table
