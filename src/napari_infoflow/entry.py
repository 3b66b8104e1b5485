"""The public `analyze`: the one place where a napari layer becomes the pipeline's data."""

from functools import partial
from typing import Any

from . import pipeline
from .analyses import Settings
from .result import Result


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

    A movie that shows separate cells is tracked too, unless ``settings.tracking`` says otherwise.

    Parameters
    ----------
    source : path, array, DataFrame, Dataset or napari layer
        A movie, tracks or a vector field. A (t, y, x) stack from `read_stack` has its channel and
        plane already, a field in memory has its calibration, and tracks in µm are not
        converted again.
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

    Returns
    -------
    Result

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.analyze(nif.simulate(260, 60, 384, 56, 2)).radius.verdict
    'edge'
    """
    if seed is not None:
        settings = pipeline.as_settings(settings).updated(influence={"seed": seed})
    if hasattr(source, "data_to_world"):  # a layer, told without importing napari
        from .viewer.layers import data_of

        source = partial(data_of, source)
    return pipeline.analyze(
        source, settings, mask=mask, regions=regions, image=image, workers=workers
    )
