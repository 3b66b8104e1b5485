"""From a movie, tracks or a field to a radius and leaders."""

from typing import Any

import pandas as pd
import xarray as xr

from .. import influence
from ..analyses import Settings
from ..core.data import as_stack
from ..core.errors import InputError
from ..flow import piv, summarise
from ..io import align_tracks
from ..result import Provenance, Result, background_of
from ..settings.influence import IMAGE_SIGNALS
from .extras import extra
from .inputs import as_data, is_path, label_image, mask_on, signal_image


def analyze(
    source: Any,
    settings: Settings | None = None,
    *,
    mask: Any = None,
    regions: Any = None,
    image: Any = None,
    seed: int | None = None,
    workers: int | None = None,
) -> Result:
    """Measure the flow, how far influence reaches, and who leads.

    Parameters
    ----------
    source : path, array, DataFrame, Dataset or napari layer
        A movie, tracks or a vector field. A (t, y, x) stack from `read_stack` has its channel and
        plane already, and a field in memory has its calibration.
    settings : Settings, or the path of a settings file
    mask : (y, x) or (t, y, x) array, optional
        Non-zero where the flow of a movie is to be measured.
    regions : (y, x) or (t, y, x) integer array, optional
        A label image on the pixels of the uncropped movie. Each label is analysed as one region.
    image : (t, y, x) array, or a pair of them, optional
        What the signals "intensity" and "ratio" are read from. Like `mask` and `regions`, it
        takes the place of what ``settings.images`` names.
    seed : int, optional
        Takes the place of ``settings.influence.seed``.
    workers : int, optional
        Threads; all cores by default. The result does not depend on it.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.analyze(nif.simulate(260, 60, 384, 56, 2)).radius.verdict
    'edge'
    """
    if seed is not None:
        settings = as_settings(settings).updated(influence={"seed": seed})
    return analyze_known(source, None, settings, mask, regions, image, workers)


def analyze_known(
    source: Any,
    provenance: Provenance | None,
    settings: Any,
    mask: Any = None,
    regions: Any = None,
    image: Any = None,
    workers: int | None = None,
) -> Result:
    """`analyze`, for a caller that may have the input's fingerprint already."""
    settings = as_settings(settings)
    data = as_data(source, settings)
    if provenance is None:
        replays = mask is None and regions is None and image is None
        provenance = Provenance.of(
            source if is_path(source) else data, settings if replays else None
        )
    mask = label_image(mask, settings.images.mask)
    regions = label_image(regions, settings.images.regions)
    if image is None:
        image = signal_image(source, data, settings)
        if image is not None and isinstance(data, pd.DataFrame):
            data = align_tracks(data, _first(image))
    stack = None if image is None else _first(image)
    if isinstance(data, xr.DataArray):
        stack = data
        mask = None if mask is None else mask_on(stack, mask, settings.stack)
        data = piv(stack, mask=mask, workers=workers, **settings.flow.model_dump())
    elif mask is not None:
        raise InputError("A mask says where to measure a movie's flow, and this is not a movie.")
    if isinstance(data, xr.Dataset):
        _check_vectors(data, settings)

    options = settings.influence.model_dump(exclude={"radius"})
    options |= {"image": image, "regions": regions, "workers": workers}
    agents = influence.as_agents(data, **options)
    radius = influence.interaction_radius(agents)
    reach = settings.influence.radius or radius
    return Result(
        field=data if isinstance(data, xr.Dataset) else None,
        tracks=data if isinstance(data, pd.DataFrame) else None,
        radius=radius,
        leaders=influence.leaders(agents, reach),
        extras={
            n: extra(n, own, data, agents, reach, options) for n, own in settings.extras.items()
        },
        settings=settings,
        provenance=provenance,
        background=None if stack is None else background_of(stack),
        mask=mask,
        regions=regions,
    )


def as_settings(settings: Any) -> Settings:
    """The defaults for None, or the settings in a file or a dict."""
    if is_path(settings):
        return Settings.from_toml(settings)
    return settings if isinstance(settings, Settings) else Settings(**(settings or {}))


def _first(image: Any) -> xr.DataArray:
    return as_stack(image[0] if isinstance(image, tuple | list) and len(image) == 2 else image)


def _check_vectors(field: xr.Dataset, settings: Settings) -> None:
    signals = {settings.influence.signal, settings.influence.target_signal} - {None}
    if not signals <= set(IMAGE_SIGNALS) and not field["vy"].notnull().any():
        raise InputError(
            f"{summarise(field)} Check that the movie shows cells in this channel and mask."
        )
