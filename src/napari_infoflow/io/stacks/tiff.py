"""TIFF, as ImageJ, OME, Micro-Manager, MetaMorph and Zeiss's LSM write it."""

import logging
import math
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import xarray as xr
from defusedxml import ElementTree

from ...core.errors import InputError
from ...core.units import microns, seconds
from ..files import check_choice, damaged, reading
from .images import (
    as_image,
    check_shape,
    first_planes,
    from_planes,
    is_small,
    name_axes,
    planes_of_scene,
    timed,
    until_stopped,
    wells_in,
)

TIFF = {".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk"}
DESCRIPTION = 270  # the TIFF tag's code
POSITION_AXES = {"mmstack": "R", "ndtiff": "R", "lsm": "PM"}  # by the kind of series
# Scanners and drawing programs fill the resolution tags too, but with 2400 dpi at most.
LARGEST_TAGGED_PIXEL = 10.0

Size = dict[str, float | None]
Place = tuple[str, int]  # a page's file and offset; no file for a blank
Scene = tuple[int, Any, xr.DataArray]  # its number in the set, its series, its pages' numbers


def open_tiff(path: Path, scene: int = 0, *, whole_set: bool = False) -> xr.DataArray:
    """One of the scenes in a file, or in the `whole_set` of files that it is a part of."""
    with _opened(path) as (tiff, ome):
        _check_complete(path, tiff)
        scenes = _scenes(tiff, whole_set)
        check_choice("scene", scene, len(scenes))
        number, series, pages = scenes[scene]
        images = [] if ome is None else ome.findall("{*}Image")
        pixels = images[number].find("{*}Pixels") if number < len(images) else None
        size, interval = _calibration(tiff) if pixels is None else _ome_calibration(pixels)
        if not size.get("x"):
            width = _micromanager(tiff.pages.first).get("PixelSizeUm")
            size |= dict.fromkeys("xy", microns("µm", width))
        pages, notes = _saved_pages(path, series, pages, pixels)
        plane = series.shape[_outer_axes(series) :]
        letters = "".join(map(str, pages.dims)) + series.axes[_outer_axes(series) :]
        axes = name_axes(_axes(tiff, series, letters.lower(), interval))
        check_shape(pages.shape + plane, axes)
        data = _pixels(path, series, pages, plane)
        times = _times(tiff, series, first_planes(pages), pixels)
        places = [] if ome is None else _ome_places(ome, [number for number, *_ in scenes])
    image = as_image(data, axes, size=size, interval=interval, scenes=len(scenes), notes=notes)
    return timed(image.assign_attrs(wells_in(places, len(scenes))), times)


def files_of_set(path: Path) -> set[str]:
    """The names of the files that share this one's metadata or hold its planes, with its own."""
    with _opened(path) as (tiff, ome):
        if tiff.is_mmstack:
            pages = (page for series in tiff.series for page in series if page is not None)
            return {page.parent.filehandle.name for page in pages}
        return {path.name} | _named_files(ome)


def first_page(path: Path) -> Place:
    """Where a file's first scene starts, which may be in another file of its set."""
    with _opened(path) as (tiff, _):
        _, series, pages = _scenes(tiff, whole_set=False)[0]
        page = next(page for page in _listed(series, pages) if page is not None)
        return page.parent.filehandle.path, page.offset


def time_stamp(path: Path) -> float | None:
    """When a file's first plane was taken, in seconds, if it says so."""
    if path.suffix.lower() not in TIFF:
        return None
    with _opened(path) as (tiff, ome):
        pixels = None if ome is None else ome.find("{*}Image/{*}Pixels")
        (stamp,) = _times(tiff, tiff.series[0], np.zeros(1, int), pixels)[:1] or [np.nan]
    return stamp if np.isfinite(stamp) else None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """The file, and its OME metadata: parsed first, so that tifffile meets no entities."""

    def is_true(record: logging.LogRecord) -> bool:
        return "zeroed" not in record.getMessage()  # missing planes are dealt with here

    tifffile.logger().addFilter(is_true)
    try:
        with reading(path), tifffile.TiffFile(path) as tiff:
            yield tiff, ElementTree.fromstring(tiff.ome_metadata) if tiff.is_ome else None
    finally:
        tifffile.logger().removeFilter(is_true)


def _scenes(tiff: Any, whole_set: bool) -> list[Scene]:
    found = []
    for series in _series(tiff):
        outer = _outer_axes(series)
        # Unnamed axes share a letter.
        letters = [a if a not in series.axes[:n] else str(n) for n, a in enumerate(series.axes)]
        sizes = dict(zip(letters[:outer], series.shape, strict=False))
        places = "".join(axis for axis in sizes if axis in POSITION_AXES.get(series.kind, ""))
        count = math.prod(sizes[axis] for axis in places)
        found += [(series, planes_of_scene(sizes, places, place)) for place in range(count)]
    scenes = [(number, *scene) for number, scene in enumerate(found)]
    if whole_set or not any(series.is_multifile for _, series, _ in scenes):
        return scenes
    # The file named Pos1 is that position, although it lists the others too.
    return [
        (number, series, pages)
        for number, series, pages in scenes
        if any(page is not None and page.parent is tiff for page in _listed(series, pages))
    ] or scenes


def _outer_axes(series: Any) -> int:
    """How many axes count pages. Axes of length 1 may be listed in one shape and not the other."""
    shape, pixels = series.shape, math.prod(series.keyframe.shape)
    return next(n for n in range(len(shape)) if math.prod(shape[n:]) == pixels)


def _listed(series: Any, pages: xr.DataArray) -> list[Any]:
    every = list(series)
    return [every[number] for number in pages.values.flat]


def _named_files(ome: Any) -> set[str]:
    parts = [] if ome is None else ome.iterfind(".//{*}UUID[@FileName]")
    return {part.get("FileName") for part in parts}


def _saved_pages(
    path: Path, series: Any, pages: xr.DataArray, pixels: Any
) -> tuple[xr.DataArray, list[str]]:
    """Without the frames that were only planned. A plane that was skipped has the number -1."""
    if series.kind not in ("ome", "mmstack", "ndtiff"):
        return pages, []
    listed = [page is not None and page.offset != 0 for page in _listed(series, pages)]
    saved = pages.copy(data=np.reshape(listed, pages.shape))
    if saved.all():
        return pages, []
    named = _named_files(pixels)
    lost = sorted(name for name in named if not (path.parent / name).exists())
    if lost and len(named) > 1:  # a single file may have been renamed
        raise InputError(f"{lost[0]} is missing, and holds planes of {path.name}. Put it back.")
    pages, notes = until_stopped(pages.where(saved, -1), saved)
    if skipped := int((pages < 0).sum()):
        notes.append(f"{skipped} of the {pages.size} planes were not recorded, and are blank.")
    return pages, notes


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


def _series(tiff: Any) -> list[Any]:
    """The file's series. Frames that a script appended one by one are a single movie."""
    first, *others = tiff.series
    series = [first, *(one for one in others if not one.keyframe.is_reduced)]  # no thumbnails
    alike = all((s.shape, s.dtype, len(s)) == (first.shape, first.dtype, 1) for s in series)
    if len(series) > 1 and alike and first.kind == "shaped" and first.axes in ("YX", "YXS"):
        pages = [one.keyframe for one in series]
        shape = (len(pages), *first.shape)
        return [tifffile.TiffPageSeries(pages, shape, first.dtype, "Q" + first.axes)]
    return series


def _axes(tiff: Any, series: Any, axes: str, interval: float | None) -> str:
    if axes == "syx" and series.kind == "shaped" and "axes" not in tiff.shaped_metadata[0]:
        return "?yx"  # tifffile stores any array of 3 or 4 planes as colours
    if tiff.is_imagej and interval and "t" not in axes and "spacing" not in tiff.imagej_metadata:
        return axes.replace("z", "t")  # Fiji calls frames slices until it is told otherwise
    return axes


def _calibration(tiff: Any) -> tuple[Size, float | None]:
    """A voxel's size in µm, and the interval in seconds that was asked for."""
    if tiff.is_lsm:
        lsm = tiff.lsm_metadata
        size = {axis: microns("m", lsm.get(f"VoxelSize{axis.upper()}")) for axis in "xyz"}
        return size, seconds("s", lsm.get("TimeIntervall"))
    if tiff.is_stk and (stk := tiff.stk_metadata).get("SpatialCalibration"):
        steps = {"x": stk.get("XCalibration"), "y": stk.get("YCalibration")}
        steps["z"] = abs(np.median(stk.get("ZDistance", 0)))
        return {axis: microns(stk.get("CalibrationUnits"), n) for axis, n in steps.items()}, None
    if tiff.is_metaseries:
        plane = tiff.metaseries_metadata.get("PlaneInfo", {})
        unit = plane.get("spatial-calibration-state") and plane.get("spatial-calibration-units")
        return {
            axis: microns(unit, plane.get(f"spatial-calibration-{axis}")) for axis in "xy"
        }, None
    page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    unit = imagej.get("unit") or getattr(page.resolutionunit, "name", None)
    across, down = page.resolution if "XResolution" in page.tags else (0, 0)
    size = {
        "x": microns(unit, across and 1 / across),
        "y": microns(imagej.get("yunit", unit), down and 1 / down),
        # ImageJ leaves out a spacing of 1.
        "z": microns(imagej.get("zunit", unit), imagej.get("spacing", 1 if imagej else None)),
    }
    if imagej.get("unit", "inch") == "inch" and (size["x"] or 0) > LARGEST_TAGGED_PIXEL:
        size = {}
    return size, seconds(imagej.get("tunit", "s"), imagej.get("finterval"))


def _ome_calibration(pixels: Any) -> tuple[Size, float | None]:
    size = {
        axis.lower(): microns(
            pixels.get(f"PhysicalSize{axis}Unit", "µm"), pixels.get(f"PhysicalSize{axis}")
        )
        for axis in "XYZ"
    }
    return size, seconds(pixels.get("TimeIncrementUnit", "s"), pixels.get("TimeIncrement"))


def _ome_places(ome: Any, numbers: list[int]) -> list[str | None]:
    """The well of each of these images, or else the name of its stage position."""
    wells = {
        image.get("ID"): f"{chr(ord('A') + int(well.get('Row')))}{int(well.get('Column')) + 1}"
        for well in ome.iterfind("{*}Plate/{*}Well")
        for image in well.iterfind(".//{*}ImageRef")
    }
    labels = [
        wells.get(image.get("ID"))
        or next((label.get("Name") for label in image.iterfind("{*}StageLabel")), None)
        for image in ome.iterfind("{*}Image")
    ]
    return [labels[number] for number in numbers if number < len(labels)]


def _times(tiff: Any, series: Any, pages: np.ndarray, pixels: Any) -> list[float]:
    """The measured time of the first page of each frame, in seconds. NaN where there is none."""
    if not len(pages):
        return []
    if tiff.is_lsm:
        return list(tiff.lsm_metadata.get("TimeStamps", []))[: len(pages)]
    if tiff.is_stk and (created := tiff.stk_metadata.get("DatetimeCreated")) is not None:
        return list((created[pages] - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if np.isfinite(_page_time(tiff.pages.first)) and pages.max() < len(series):
        return list(_from_pages(_places(series, pages), _page_time, np.nan))
    planes = [] if pixels is None else pixels.findall("{*}Plane[@DeltaT][@TheZ='0'][@TheC='0']")
    stamps = {
        int(plane.get("TheT")): float(plane.get("DeltaT"))
        * (seconds(plane.get("DeltaTUnit", "s")) or np.nan)
        for plane in planes
    }
    return [stamps.get(frame, np.nan) for frame in range(len(pages))]


def _micromanager(page: Any) -> dict[str, Any]:
    return page.tags.valueof("MicroManagerMetadata") or {}


def _page_time(page: Any) -> float:
    if page.is_metaseries:
        plane = tifffile.tifffile.metaseries_description_metadata(page.description)
        taken = plane.get("PlaneInfo", {}).get("acquisition-time-local")
        return taken.timestamp() if isinstance(taken, datetime) else np.nan
    return float(_micromanager(page).get("ElapsedTime-ms", np.nan)) / 1000


def _pixels(path: Path, series: Any, pages: xr.DataArray, plane: tuple[int, ...]) -> Any:
    shape, dtype = pages.shape + plane, series.dtype
    if shape == series.shape and pages.min() >= 0 and is_small(shape, dtype):
        return series.asarray()
    if series.dataoffset is None:
        read = partial(_decoded_plane, _places(series, pages.values.ravel()), plane, dtype)
    elif series.dataoffset + series.nbytes > path.stat().st_size:
        raise damaged(path, "its last planes are missing")
    else:
        stored = np.dtype(dtype).newbyteorder(series.parent.byteorder)
        starts = series.dataoffset + pages.values.ravel() * math.prod(plane) * stored.itemsize
        read = partial(_raw_plane, path, starts, plane, stored)
    return from_planes(read, pages.shape, plane, dtype)


# tifffile's own lazy store is slower, and holds a file open, so it cannot go to a cluster.
def _raw_plane(
    path: Path, starts: np.ndarray, shape: tuple[int, ...], dtype: np.dtype, index: int
) -> np.ndarray:
    with reading(path):
        plane = np.fromfile(path, dtype, math.prod(shape), offset=starts[index])
        return plane.reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _decoded_plane(places: list[Place], shape: Any, dtype: Any, index: int) -> np.ndarray:
    (plane,) = _from_pages([places[index]], lambda page: page.asarray(maxworkers=1), None)
    return np.zeros(shape, dtype) if plane is None else plane.reshape(shape)


def _places(series: Any, numbers: np.ndarray) -> list[Place]:
    every = list(series)
    return [
        (every[n].parent.filehandle.path, every[n].offset) if n >= 0 else ("", 0) for n in numbers
    ]


def _from_pages(places: list[Place], read: Callable[[Any], Any], blank: Any) -> Iterator[Any]:
    """Go straight to each page: following the file's chain of pages gets slower with each one."""
    for file, run in groupby(places, key=lambda place: place[0]):
        if not file:
            yield from (blank for _ in run)
            continue
        with reading(Path(file)), tifffile.TiffFile(file) as tiff:
            for _, offset in run:
                tiff.filehandle.seek(offset)
                yield read(tifffile.TiffPage(tiff, 0))
