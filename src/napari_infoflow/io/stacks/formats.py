"""One image file or store, in each format: its pixels, its axes and its calibration."""

import math
import struct
from datetime import timedelta
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import xarray as xr
from defusedxml import ElementTree

from ...core.data import in_memory
from ...core.errors import InputError
from ...core.units import microns, seconds
from ..files import damaged, is_zarr, open_zarr, reading
from .images import (
    as_image,
    check_choice,
    check_shape,
    from_planes,
    is_small,
    lazy_frames,
    name_axes,
    plain_axes,
)

TIFF = {".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk"}
PICTURES = {".png", ".jpg", ".jpeg", ".bmp"}
PLUGINS = {".nd2": "bioio_nd2", ".czi": "bioio_czi", ".lif": "bioio_lif"}
SUFFIXES = TIFF | PICTURES | PLUGINS.keys()

DESCRIPTION = 270  # the TIFF tag's code
# Scanners and drawing programs fill the resolution tags too, but with 2400 dpi at most.
LARGEST_TAGGED_PIXEL = 10.0


def open_file(path: Path, scene: int = 0) -> xr.DataArray:
    """One scene of a file or a Zarr store."""
    suffix = path.suffix.lower()
    if is_zarr(path):
        return _open_zarr(path, scene)
    if suffix in TIFF:
        return _open_tiff(path, scene)
    if suffix in PLUGINS:
        return _open_with_bioio(path, scene)
    if suffix in PICTURES:
        return _open_picture(path)
    raise InputError(
        f"{path.name} is not a movie that can be read. Use TIFF, OME-Zarr, ND2, CZI, LIF or a "
        "folder of frames. Fiji saves any movie as TIFF."
    )


def _open_picture(path: Path) -> xr.DataArray:
    import imageio.v3 as iio

    with reading(path):
        data = iio.imread(path, plugin="pillow", index=0)
    if data.shape[2:] == (2,):
        data = data[..., 0]  # grey, with transparency
    return as_image(data, plain_axes(data.shape))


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


def _open_zarr(path: Path, scene: int) -> xr.DataArray:
    """Without bioio, which is an optional extra and takes most of a second to load."""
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
        )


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


def _open_tiff(path: Path, scene: int = 0) -> xr.DataArray:
    with reading(path), tifffile.TiffFile(path) as tiff:
        # Parsed first, so that entities are refused before tifffile meets them.
        ome = ElementTree.fromstring(tiff.ome_metadata) if tiff.is_ome else None
        _check_complete(path, tiff)
        scenes = _tiff_scenes(tiff)
        check_choice("scene", scene, len(scenes))
        series = scenes[scene]
        size, interval = _tiff_calibration(tiff) if ome is None else _ome_calibration(ome, scene)
        axes = name_axes(_tiff_axes(tiff, series, interval))
        check_shape(series.shape, axes)
        data = _tiff_pixels(path, series)
    return as_image(data, axes, size=size, interval=interval, scenes=len(scenes))


def spans_files(path: Path) -> bool:
    """Whether this is one part of an OME-TIFF that is spread over several files."""
    with reading(path), tifffile.TiffFile(path) as tiff:
        if not tiff.is_ome:
            return False
        parts = ElementTree.fromstring(tiff.ome_metadata).iterfind(".//{*}UUID")
        return len({part.get("FileName") for part in parts}) > 1


def _check_complete(path: Path, tiff: Any) -> None:
    """tifffile reads as much of a cut file as it can, which would pass for a shorter movie."""
    file, layout = tiff.filehandle, tiff.tiff
    file.seek(tiff.pages.next_page_offset)
    (following,) = struct.unpack(layout.offsetformat, file.read(layout.offsetsize))
    last = tiff.pages[-1]
    end = max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=True)))
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    if following or end > file.size or (promised > 1 and tiff.series[0].kind == "generic"):
        raise damaged(path, "its last planes are missing")
    # An OME description comes last, and without it the channels and planes would pass for frames.
    file.seek(tiff.pages.first.offset)
    (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    entries = struct.iter_unpack(layout.tagheaderformat, file.read(count * layout.tagsize))
    if DESCRIPTION in (code for code, *_ in entries) and DESCRIPTION not in tiff.pages.first.tags:
        raise damaged(path, "its description is missing")


def _tiff_scenes(tiff: Any) -> list[Any]:
    """The file's series. Frames that a script appended one by one are a single movie."""
    series = tiff.series
    first = series[0]
    alike = all((s.shape, s.dtype, len(s)) == (first.shape, first.dtype, 1) for s in series)
    if len(series) > 1 and alike and first.kind == "shaped" and first.axes in ("YX", "YXS"):
        pages = [one.keyframe for one in series]
        shape = (len(pages), *first.shape)
        return [tifffile.TiffPageSeries(pages, shape, first.dtype, "Q" + first.axes)]
    return list(series)


def _tiff_axes(tiff: Any, series: Any, interval: float | None) -> str:
    axes = str(series.axes).lower()
    if axes == "syx" and series.kind == "shaped" and "axes" not in tiff.shaped_metadata[0]:
        return "?yx"  # tifffile stores any array of 3 or 4 planes as colours
    if tiff.is_imagej and interval and "t" not in axes and "spacing" not in tiff.imagej_metadata:
        return axes.replace("z", "t")  # Fiji calls frames slices until it is told otherwise
    return axes


def _tiff_calibration(tiff: Any) -> tuple[dict[str, float | None], float | None]:
    page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    unit = imagej.get("unit") or getattr(page.resolutionunit, "name", None)
    across, down = page.resolution if "XResolution" in page.tags else (0, 0)
    size = {
        "x": microns(unit, across and 1 / across),
        "y": microns(imagej.get("yunit", unit), down and 1 / down),
        "z": microns(imagej.get("zunit", unit), imagej.get("spacing", 1 if imagej else None)),
    }
    if imagej.get("unit", "inch") == "inch" and (size["x"] or 0) > LARGEST_TAGGED_PIXEL:
        size = {}
    return size, seconds(imagej.get("tunit", "s"), imagej.get("finterval"))


def _ome_calibration(ome: Any, scene: int) -> tuple[dict[str, float | None], float | None]:
    images = ome.findall("{*}Image/{*}Pixels")
    if scene >= len(images):
        return {}, None
    pixels = images[scene]
    size = {
        axis.lower(): microns(
            pixels.get(f"PhysicalSize{axis}Unit", "µm"), pixels.get(f"PhysicalSize{axis}")
        )
        for axis in "XYZ"
    }
    interval = seconds(pixels.get("TimeIncrementUnit", "s"), pixels.get("TimeIncrement"))
    stamps = {
        int(plane.get("TheT")): float(plane.get("DeltaT"))
        * (seconds(plane.get("DeltaTUnit", "s")) or 0)
        for plane in pixels.iterfind("{*}Plane[@DeltaT][@TheZ='0'][@TheC='0']")
    }
    if not interval and len(stamps) > 1:
        frames, times = np.diff(sorted(stamps.items()), axis=0).T
        interval = seconds("s", np.median(times / frames))
    return size, interval


def _tiff_pixels(path: Path, series: Any) -> Any:
    shape, plane, dtype = series.shape, series.keyframe.shape, series.dtype
    if series.dataoffset is None and any(page is None for page in series):
        raise damaged(path, "some of its planes, or of the files that hold them, are missing")
    if is_small(shape, dtype):
        return series.asarray()
    # Axes of length 1 may be listed in one shape and not in the other.
    split = next(n for n in range(len(shape)) if math.prod(shape[n:]) == math.prod(plane))
    if series.dataoffset is None:
        places = [(page.parent.filehandle.path, page.offset) for page in series]
        read = partial(_decode_page, places)
    elif series.dataoffset + series.nbytes > path.stat().st_size:
        raise damaged(path, "its last planes are missing")
    else:
        stored = np.dtype(dtype).newbyteorder(series.parent.byteorder)
        read = partial(_raw_plane, path, series.dataoffset, math.prod(plane), stored)
    return from_planes(read, shape[:split], shape[split:], dtype)


# tifffile's own lazy store is slower, and holds a file open, so it cannot go to a cluster.
def _raw_plane(path: Path, start: int, count: int, dtype: np.dtype, index: int) -> np.ndarray:
    with reading(path):
        plane = np.fromfile(path, dtype, count, offset=start + index * count * dtype.itemsize)
        return plane.reshape(count).astype(dtype.newbyteorder("="), copy=False)


def _decode_page(places: list[tuple[str, int]], index: int) -> np.ndarray:
    """Go straight to a page: following the file's chain of pages gets slower with each one."""
    file, offset = places[index]
    with reading(Path(file)), tifffile.TiffFile(file) as tiff:
        tiff.filehandle.seek(offset)
        return tifffile.TiffPage(tiff, index).asarray(maxworkers=1)
