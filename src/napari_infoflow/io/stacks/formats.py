"""One image file or store, in each format: its pixels, its axes and its calibration."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...core.errors import InputError
from ...core.units import microns, seconds
from ..files import check_choice, is_zarr, open_zarr, reading
from .images import as_image, check_shape, is_small, lazy_frames, name_axes, plain_axes, wells_in
from .tiff import TIFF, open_tiff
from .vendors import VENDORS
from .video import VIDEO, open_video

PICTURES = {".png", ".jpg", ".jpeg", ".bmp"}
SUFFIXES = TIFF | PICTURES | VIDEO | VENDORS.keys()


def open_file(path: Path, scene: int = 0) -> xr.DataArray:
    """One scene of a file or a Zarr store."""
    suffix = path.suffix.lower()
    if is_zarr(path):
        return _open_zarr(path, scene)
    if suffix in TIFF:
        return open_tiff(path, scene)
    if suffix in VENDORS:
        return VENDORS[suffix](path, scene)
    if suffix in VIDEO:
        return open_video(path, scene)
    if suffix in PICTURES:
        return _open_picture(path)
    raise InputError(
        f"{path.name} is not a movie that can be read. Use TIFF, OME-Zarr, ND2, CZI, LIF, MP4, "
        "AVI or a folder of frames. Fiji saves any movie as TIFF."
    )


def _open_picture(path: Path) -> xr.DataArray:
    import imageio.v3 as iio

    with reading(path):
        data = iio.imread(path, plugin="pillow", index=0)
    if data.shape[2:] == (2,):
        data = data[..., 0]  # grey, with transparency
    return as_image(data, plain_axes(data.shape))


def _open_zarr(path: Path, scene: int) -> xr.DataArray:
    with reading(path):
        root = open_zarr(path)
        if hasattr(root, "shape"):
            check_choice("scene", scene, 1)
            names = getattr(root.metadata, "dimension_names", None)
            axes = name_axes([str(n).lower() for n in names]) if names else plain_axes(root.shape)
            return as_image(_zarr_pixels(root, axes), axes)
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
            _zarr_pixels(group[finest["path"]], axes),
            axes,
            size={axis: microns(*steps[axis]) for axis in "xyz" if axis in steps},
            interval=seconds(*steps["t"]) if "t" in steps else None,
            scenes=len(images),
        ).assign_attrs(wells_in([group.path for group, _ in images], len(images)))


def _ngff_images(group: Any) -> list[tuple[Any, dict[str, Any]]]:
    """The pyramids in a group, or else in the groups below it (series, wells and fields)."""
    attrs = group.attrs.asdict()
    if pyramids := attrs.get("ome", attrs).get("multiscales"):
        return [(group, pyramid) for pyramid in pyramids]
    below = sorted(group.group_keys(), key=lambda name: (len(name), name))
    return [image for name in below for image in _ngff_images(group[name])]


def _zarr_pixels(array: Any, axes: list[str]) -> Any:
    check_shape(array.shape, axes)
    return array[...] if is_small(array.shape, array.dtype) else lazy_frames(array, axes)
