"""What it takes to run an analysis again: a settings file with its images, or a script."""

from os import fspath
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...analyses import Settings
from ...core.errors import InputError
from ..files import Location
from .writing import replacing


def save_settings(
    settings: Settings, path: Location, *, mask: Any = None, regions: Any = None
) -> Settings:
    """Write a settings file. A mask and regions are saved beside it as TIFF, and named in it.

    Parameters
    ----------
    settings : Settings
    path : str or path
        The file. It and its images replace those of the same names.
    mask, regions : (y, x) or (t, y, x) array, optional

    Returns
    -------
    Settings
        As `Settings.from_toml` will read them.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> saved = nif.save_settings(nif.Settings(), "mine.toml", mask=[[0, 1], [1, 1]])
    >>> saved.images.files["mask"].name
    'mine_mask.tif'
    """
    path = Path(path).expanduser().absolute()
    for name, labels in {"mask": mask, "regions": regions}.items():
        if labels is not None:
            file = path.with_name(f"{path.stem}_{name}.tif")
            _write_labels(np.asarray(labels) != 0 if name == "mask" else np.asarray(labels), file)
            settings = settings.updated(images={name: str(file)})
    with replacing(path) as temporary:
        settings.to_toml(temporary)
    return settings


def as_script(settings: Settings, source: Location | None, *, layer: str | None = None) -> str:
    """Python that runs these settings on the file `source`.

    Parameters
    ----------
    settings : Settings
        A mask or regions must be named in them: `save_settings` returns such settings.
    source : str, path or None
    layer : str, optional
        For data that has no file: the layer to take it from, in napari's console.

    Returns
    -------
    str

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.as_script(nif.Settings(), "movie.tif").splitlines()[-2]
    "result = nif.analyze('movie.tif', settings)"
    """
    if source is None and layer is None:
        raise InputError("A script needs a file or a layer to run on.")
    data = f"viewer.layers[{layer!r}]" if source is None else repr(fspath(source))
    parts = settings.model_dump(mode="json", exclude_defaults=True)
    listed = "".join(f"\n    {name}={values!r}," for name, values in parts.items() if values)
    return (
        "import napari_infoflow as nif\n\n"
        f"settings = nif.Settings({listed}{listed and chr(10)})\n"
        f"result = nif.analyze({data}, settings)\n"
        "print(result)\n"
    )


def _write_labels(labels: np.ndarray, path: Path) -> None:
    labels = labels.clip(0).astype(np.min_scalar_type(max(int(labels.max()), 0)))
    axes = {"axes": "TYX"[-labels.ndim :]}
    with replacing(path) as temporary:
        tifffile.imwrite(
            temporary, labels, photometric="minisblack", compression="zlib", metadata=axes
        )
