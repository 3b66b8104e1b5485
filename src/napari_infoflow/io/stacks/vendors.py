"""Nikon's ND2, Zeiss's CZI and Leica's LIF, each through its own library."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from defusedxml import ElementTree

from ...core.errors import InputError
from ...core.units import microns, seconds
from ..files import check_choice, reading
from .images import (
    as_image,
    check_shape,
    first_planes,
    from_planes,
    name_axes,
    planes_of_scene,
    timed,
    until_stopped,
    wells_in,
)

Sizes = Mapping[Any, int]


@contextmanager
def _extra(path: Path) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{path.name} needs extra readers. Install them with "
            'pip install "napari-infoflow[formats]", or save the movie as TIFF in Fiji.'
        ) from error


def _pixels(
    read: Callable[[int], np.ndarray], outer: Sizes, plane: Sizes, dtype: Any
) -> tuple[Any, list[str]]:
    """The array with these sizes, and our names for its axes."""
    axes = name_axes([axis.lower() for axis in (*outer, *plane)])
    check_shape([*outer.values(), *plane.values()], axes)
    return from_planes(read, tuple(outer.values()), tuple(plane.values()), dtype), axes


def _open_nd2(path: Path, scene: int) -> xr.DataArray:
    with _extra(path):
        import nd2
    with reading(path), nd2.ND2File(path) as file:
        loops = {axis: n for axis, n in file.sizes.items() if axis not in "CYXS"}
        plane = {axis: n for axis, n in file.sizes.items() if axis in "CYXS"}
        check_choice("scene", scene, scenes := loops.get("P", 1))
        frames = planes_of_scene(loops, "P", scene)
        frames, notes = until_stopped(frames, frames < file.attributes.sequenceCount)
        times = _nd2_times(file, first_planes(frames))
        named = [
            p.name for e in file.experiment if e.type == "XYPosLoop" for p in e.parameters.points
        ]
        periods = [e.parameters.periodMs for e in file.experiment if e.type == "TimeLoop"]
        channels = getattr(file.metadata, "channels", None)
        known = (
            channels[0].volume.axesCalibrated if channels else [v != 1 for v in file.voxel_size()]
        )
        size = {a: v for a, v, ok in zip("xyz", file.voxel_size(), known, strict=True) if ok}
        read = partial(_nd2_frame, path, frames.values.ravel())
        data, axes = _pixels(read, frames.sizes, plane, file.dtype)
    interval = seconds("ms", periods[0]) if periods else None
    image = as_image(data, axes, size=size, interval=interval, scenes=scenes, notes=notes)
    return timed(image.assign_attrs(wells_in(named, scenes)), times)


def _nd2_times(file: Any, frames: np.ndarray) -> list[float] | None:
    if file.is_legacy:  # its frames have no stamps that the library reads
        return None
    return [file.frame_metadata(int(n)).channels[0].time.relativeTimeMs / 1000 for n in frames]


def _nd2_frame(path: Path, frames: np.ndarray, index: int) -> np.ndarray:
    import nd2

    with reading(path), nd2.ND2File(path) as file:
        return file.read_frame(frames[index]).copy()  # it is a view of the open file


def _open_czi(path: Path, scene: int) -> xr.DataArray:
    with _extra(path):
        from aicspylibczi import CziFile
        from pylibCZIrw import czi
    with reading(path), path.open("rb") as stream:
        with czi.open_czi(str(path)) as file:
            metadata = ElementTree.fromstring(file.raw_metadata)
            areas = sorted(file.scenes_bounding_rectangle_no_pyramid.items())
            areas = areas or [(None, file.total_bounding_rectangle_no_pyramid)]
            bounds, kind = file.total_bounding_box, file.pixel_types[0]
        check_choice("scene", scene, len(areas))
        number, area = areas[scene]
        blocks = CziFile(stream)
        # Where an acquisition was stopped, the later scenes have fewer frames.
        own = blocks.get_dims_shape()
        bounds |= {a: n for a, n in own[min(scene, len(own) - 1)].items() if a in bounds}
        spans = {a: range(*n) for a, n in bounds.items() if a not in "SMYX" and n[1] > n[0] + 1}
        planes = [dict(zip(spans, at, strict=True)) for at in product(*spans.values())]
        plane = {"Y": area.h, "X": area.w} | ({"S": 3} if kind.startswith("Bgr") else {})
        dtype = (
            np.float32 if "Float" in kind else np.uint8 if kind[-2:] in ("y8", "24") else np.uint16
        )
        read = partial(_czi_plane, path, number, tuple(area), planes)
        data, axes = _pixels(read, {a: len(span) for a, span in spans.items()}, plane, dtype)
        first = {a: span[0] for a, span in spans.items() if a != "T"}
        first |= {} if number is None else {"S": number}
        times = _czi_times(blocks.read_subblock_metadata(**first), spans.get("T", range(0)))
        size = {
            axis: microns(
                "m", metadata.findtext(f".//Scaling/*/Distance[@Id='{axis.upper()}']/Value")
            )
            for axis in "xyz"
        }
        interval = seconds("s", metadata.findtext(".//Dimensions/T/Positions/Interval/Increment"))
        if offsets := metadata.findtext(".//Dimensions/T/Positions/List/Offsets"):
            times = times or [*map(float, offsets.split())]
    shapes = [shape.get("Name") for shape in metadata.iterfind(".//Scenes/Scene/Shape")]
    image = as_image(data, axes, size=size, interval=interval, scenes=len(areas))
    return timed(image.assign_attrs(wells_in(shapes, len(areas))), times)


def _czi_times(blocks: list[tuple[dict[str, int], str]], frames: range) -> list[float] | None:
    """When each frame was taken, from the notes that go with its first block of pixels."""
    stamps = {
        place.get("T"): datetime.fromisoformat(found[1]).timestamp()
        for place, text in reversed(blocks)
        if (found := re.search("<AcquisitionTime>([^<]+)<", text))
    }
    return [stamps.get(frame, np.nan) for frame in frames] if stamps else None


def _czi_plane(
    path: Path, scene: int | None, area: Any, planes: list[dict[str, int]], index: int
) -> np.ndarray:
    from pylibCZIrw import czi

    with reading(path), czi.open_czi(str(path)) as file:
        plane = file.read(roi=area, plane=planes[index], scene=scene)
    return plane[..., 0] if plane.shape[-1] == 1 else plane[..., ::-1]  # colours are BGR


def _open_lif(path: Path, scene: int) -> xr.DataArray:
    with _extra(path):
        import liffile
    with reading(path), liffile.LifFile(path) as file:
        # Each tile of a series with several is a position.
        scenes = [(n, m) for n, one in enumerate(file.images) for m in range(one.sizes.get("M", 1))]
        check_choice("scene", scene, len(scenes))
        number, tile = scenes[scene]
        series = file.images[number]
        if not {"Y", "X"} <= set(series.sizes):
            raise InputError(
                f"{path.name} holds an {'-'.join(series.dims[::-1]).lower()} scan, which has no "
                "x-y images. A time-lapse of x-y images is needed."
            )
        plane = series.frames.frame_sizes
        loops = {axis: n for axis, n in series.sizes.items() if axis not in plane}
        frames, planned = planes_of_scene(loops, "M", tile), math.prod(loops.values())
        stored = series.memory_block.size * planned // series.nbytes
        frames, notes = until_stopped(frames, frames < stored)
        firsts, stamps = first_planes(frames), series.timestamps
        times = series.coords.get("T", firsts[:0])[: len(firsts)]
        if stamps is not None and frames.max() < len(stamps) <= planned:  # one for each plane
            times = (stamps[firsts] - stamps[0]) / np.timedelta64(1, "s")
        units = {
            d.get("DimID"): d.get("Unit") for d in series.xml_element.iter("DimensionDescription")
        }
        size = {
            axis: microns(units.get(code), abs(np.diff(series.coords[axis.upper()][:2]).sum()))
            for axis, code in zip("xyz", "123", strict=True)
            if axis.upper() in series.coords
        }
        read = partial(_lif_frame, path, number, loops, frames.values.ravel())
        data, axes = _pixels(read, frames.sizes, plane, series.dtype)
    image = as_image(data, axes, size=size, scenes=len(scenes), notes=notes)
    return timed(image, times)


def _lif_frame(path: Path, number: int, loops: Sizes, frames: np.ndarray, index: int) -> np.ndarray:
    import liffile

    with reading(path), liffile.LifFile(path) as file:
        series: Any = file.images[number]
        place = np.unravel_index(frames[index], [*loops.values()]) if loops else ()
        return series.frame(**dict(zip(loops, map(int, place), strict=True)))


VENDORS = {".nd2": _open_nd2, ".czi": _open_czi, ".lif": _open_lif}
