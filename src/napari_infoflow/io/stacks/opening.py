"""Open any supported image, with all of its axes."""

from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...core.data import in_memory
from ...core.errors import InputError
from ..files import Location, existing, is_zarr, open_zarr, reading
from ..units import microns, seconds
from . import folders, tiff
from .planes import as_image, check_choice, check_shape, is_small, name_axes, plain_axes

PLUGINS = {".nd2": "bioio_nd2", ".czi": "bioio_czi", ".lif": "bioio_lif"}
SUFFIXES = folders.SUFFIXES | PLUGINS.keys()


def open_image(path: Location, *, scene: int = 0) -> xr.DataArray:
    """Open an image file, a Zarr store or a folder of frames.

    Parameters
    ----------
    path : str or path
    scene : int
        The position or series, in a file that has several.

    Returns
    -------
    DataArray
        Lazy if larger than 64 MB. Its dims are among ``t``, ``z``, ``c``, ``y``, ``x`` and ``s``
        (RGB colours), with ``dim_0``... for those that the file does not name. Its attrs hold the
        calibration that the file states, the number of ``scenes``, and ``notes``.
    """
    path = existing(path)
    suffix = path.suffix.lower()
    if path.is_dir():
        return _open_zarr(path, scene) if is_zarr(path) else folders.open_folder(path, scene)
    if suffix in tiff.SUFFIXES:
        return tiff.open_tiff(path, scene)
    if suffix in PLUGINS:
        return _open_with_bioio(path, scene)
    if suffix in folders.PICTURES:
        return folders.open_frame(path)
    raise InputError(
        f"{path.name} is not a movie that can be read. Use TIFF, OME-Zarr, ND2, CZI, LIF or a "
        "folder of frames. Fiji saves any movie as TIFF."
    )


def _open_zarr(path: Path, scene: int) -> xr.DataArray:
    with reading(path):
        root = open_zarr(path)
        if hasattr(root, "shape"):
            check_choice("scene", scene, 1)
            names = getattr(root.metadata, "dimension_names", None)
            axes = name_axes([str(n).lower() for n in names]) if names else plain_axes(root.shape)
            return as_image(_load(root, axes), axes)
        images = _ngff_images(root)
        if not images:
            raise InputError(f"{path.name} holds no OME-Zarr image. Open an array inside it.")
        check_choice("scene", scene, len(images))
        group, pyramid = images[scene]
        finest = pyramid["datasets"][0]
        # Versions before 0.4 list bare names, or nothing.
        listed = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
        kinds = {"time": "t", "channel": "c"}
        axes = name_axes([kinds.get(a.get("type", ""), a["name"].lower()) for a in listed])
        scale = np.ones(len(axes))
        for level in (pyramid, finest):
            for change in level.get("coordinateTransformations", []):
                scale *= change.get("scale", 1)
        steps = {n: (a.get("unit"), s) for n, a, s in zip(axes, listed, scale, strict=True)}
        return as_image(
            _load(group[finest["path"]], axes),
            axes,
            size={axis: microns(*steps[axis]) for axis in "xyz" if axis in steps},
            interval=seconds(*steps["t"]) if "t" in steps else None,
            scenes=len(images),
        )


def _ngff_images(group: Any) -> list[tuple[Any, dict[str, Any]]]:
    """The pyramids in a group, or else in the groups below it (series, wells and fields)."""
    attrs = group.attrs.asdict()
    if pyramids := attrs.get("ome", attrs).get("multiscales"):
        return [(group, pyramid) for pyramid in pyramids]
    below = sorted(group.group_keys(), key=lambda name: (len(name), name))
    return [image for name in below for image in _ngff_images(group[name])]


def _load(array: Any, axes: list[str]) -> Any:
    check_shape(array.shape, axes)
    return array[...] if is_small(array.shape, array.dtype) else lazy_frames(array, axes)


def lazy_frames(array: Any, axes: list[str]) -> Any:
    """An on-disk array as a dask array of whole planes."""
    import dask.array as da

    chunks = tuple(-1 if axis in ("y", "x", "s") else 1 for axis in axes)
    return da.from_array(array, chunks, name=False, meta=np.empty(0, array.dtype))


def _open_with_bioio(path: Path, scene: int) -> xr.DataArray:
    try:
        from bioio import BioImage

        plugin = import_module(PLUGINS[path.suffix.lower()])
    except ImportError as error:
        raise InputError(
            f"{path.name} needs extra readers. Install them with "
            'pip install "napari-infoflow[formats]", or save the movie as TIFF in Fiji.'
        ) from error
    with reading(path):
        file = BioImage(path, reader=plugin.Reader)
        check_choice("scene", scene, len(file.scenes))
        file.set_scene(scene)
        image = file.xarray_dask_data
        axes = name_axes([str(axis).lower() for axis in image.dims])
        check_shape(image.shape, axes)
        interval: Any = file.time_interval
        if isinstance(interval, timedelta):
            interval = interval.total_seconds()
        if not interval and "T" in image.coords and image.sizes["T"] > 1:
            interval = np.median(np.diff(image["T"]))
        sizes = zip("zyx", file.physical_pixel_sizes, strict=True)
        return as_image(
            in_memory(image) if is_small(image.shape, image.dtype) else image.data,
            axes,
            size={axis: microns("µm", abs(size or 0)) for axis, size in sizes},
            interval=seconds("s", interval),
            scenes=len(file.scenes),
        )
