"""TIFF files: plain, ImageJ and OME."""

import math
import struct
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import xarray as xr
from defusedxml import ElementTree

from ..files import damaged, reading
from ..units import microns, seconds
from .planes import as_image, check_choice, check_shape, from_planes, is_small, name_axes

SUFFIXES = {".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk"}
DESCRIPTION = 270  # the tag's code
RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
# Scanners and drawing programs fill the resolution tags too, but with 2400 dpi at most.
LARGEST_TAGGED_PIXEL = 10.0


def open_tiff(path: Path, scene: int = 0) -> xr.DataArray:
    """One series of a TIFF file, with its axes and calibration."""
    with reading(path), tifffile.TiffFile(path) as tiff:
        # Parsed first, so that entities are refused before tifffile meets them.
        ome = ElementTree.fromstring(tiff.ome_metadata) if tiff.is_ome else None
        _check_complete(path, tiff)
        scenes = _scenes(tiff)
        check_choice("scene", scene, len(scenes))
        series = scenes[scene]
        size, interval = _calibration(tiff) if ome is None else _ome_calibration(ome, scene)
        axes = name_axes(_axes(tiff, series, interval))
        check_shape(series.shape, axes)
        data = _pixels(path, series)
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


def _scenes(tiff: Any) -> list[Any]:
    """The file's series. Frames that a script appended one by one are a single movie."""
    series = tiff.series
    first = series[0]
    alike = all((s.shape, s.dtype, len(s)) == (first.shape, first.dtype, 1) for s in series)
    if len(series) > 1 and alike and first.kind == "shaped" and first.axes in ("YX", "YXS"):
        pages = [one.keyframe for one in series]
        shape = (len(pages), *first.shape)
        return [tifffile.TiffPageSeries(pages, shape, first.dtype, "Q" + first.axes)]
    return list(series)


def _axes(tiff: Any, series: Any, interval: float | None) -> str:
    axes = str(series.axes).lower()
    if axes == "syx" and series.kind == "shaped" and "axes" not in tiff.shaped_metadata[0]:
        return "?yx"  # tifffile stores any array of 3 or 4 planes as colours
    if tiff.is_imagej and interval and "t" not in axes and "spacing" not in tiff.imagej_metadata:
        return axes.replace("z", "t")  # Fiji calls frames slices until it is told otherwise
    return axes


def _calibration(tiff: Any) -> tuple[dict[str, float | None], float | None]:
    page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    unit = imagej.get("unit") or RESOLUTION_UNITS.get(page.resolutionunit)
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


def _pixels(path: Path, series: Any) -> Any:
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
