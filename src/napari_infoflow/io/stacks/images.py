"""An image with named axes, read plane by plane: at once when small, and on demand when large."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
import xarray as xr

from ...core.errors import InputError
from ...core.units import calibration
from ..timing import even_interval, stamped_steps, usual_step

EAGER_BYTES = 64 * 2**20
MAX_FRAME_PIXELS = 16384**2
MAX_PLANES = 1_000_000
PRINT_DPI = (72, 96, 150, 300, 600)
WELL = r"([A-O])/?0?(\d\d?)(?!\d)"  # P1 is a position far more often than a well
SYNONYMS = {"time": "t", "frame": "t", "channel": "c", "ch": "c", "depth": "z", "rgb": "s"}

_on_disk = ContextVar("on_disk", default=False)


def as_image(
    data: Any,
    axes: Sequence[str],
    *,
    size: Mapping[str, float | None] | None = None,
    interval: float | None = None,
    scenes: int = 1,
    notes: Sequence[str] = (),
) -> xr.DataArray:
    """Label `data`. `size` holds a voxel's x, y and z in µm, and `interval` is in seconds."""
    size = size or {}
    width = size.get("x")
    if width and any(math.isclose(25400 / width, dpi, rel_tol=1e-3) for dpi in PRINT_DPI):
        notes = [*notes, f"The file's {25400 / width:.0f} dpi is for printing, and was ignored."]
        width = None
    attrs = calibration(width, interval) | {"scenes": scenes, "notes": list(notes)}
    if width:
        attrs["pixel_height"] = size.get("y") or width
    if width and size.get("z"):
        attrs["z_step"] = size["z"]
    return xr.DataArray(data, dims=list(axes), attrs=attrs, name="image")


def timed(image: xr.DataArray, times: Any) -> xr.DataArray:
    """`image` with the interval that was measured, in place of any that was asked for.

    `times` has a stamp in seconds, or NaN, for each frame. Uneven ones give no interval, and stay
    in ``attrs["times"]`` until a time range is chosen.
    """
    frames = image.sizes.get("t") or image.sizes.get("dim_0")
    _, steps = stamped_steps([] if times is None else times)
    if not len(steps) or len(times) != frames or usual_step(steps) <= 0:
        return image  # some programs fill in zeros
    attrs = {k: v for k, v in image.attrs.items() if k not in ("frame_interval", "time_unit")}
    image = image.copy(deep=False)
    image.attrs = attrs | (
        calibration(None, even_interval(times)) or {"times": tuple(map(float, times))}
    )
    return image


def wells_in(labels: Sequence[str | None], scenes: int) -> dict[str, tuple[str, ...]]:
    """The attrs for scenes whose labels all start with a well, such as B2-Site_0 or B/2/0."""
    found = [match for label in labels if (match := re.match(WELL, label or ""))]
    wells = tuple("".join(match.groups()) for match in found)
    return {"wells": wells} if len(wells) == len(labels) == scenes > 1 else {}


def planes_of_scene(sizes: Mapping[str, int], places: str, scene: int) -> xr.DataArray:
    """The numbers of a scene's planes, in a file whose axes `places` count the positions."""
    numbers = np.arange(math.prod(sizes.values())).reshape([*sizes.values()])
    counts = {axis: sizes[axis] for axis in places if axis in sizes}
    place = np.unravel_index(scene, [*counts.values()]) if counts else ()
    return xr.DataArray(numbers, dims=[*sizes]).isel(dict(zip(counts, place, strict=True)))


def until_stopped(planes: xr.DataArray, saved: xr.DataArray) -> tuple[xr.DataArray, list[str]]:
    """The `planes` up to the last frame that is as complete as the first, and a note if cut."""
    if not saved.any():
        raise InputError("The acquisition was stopped before it reached this position.")
    if "T" not in planes.dims:
        return planes, []
    counts = saved.transpose("T", ...).values.reshape(planes.sizes["T"], -1).sum(axis=1)
    frames = np.flatnonzero(counts)[-1] + 1
    frames -= frames > 1 and counts[frames - 1] < counts[: frames - 1].min()
    notes = [stopped_note(frames, len(counts))] if frames < len(counts) else []
    return planes.isel(T=slice(frames)), notes


def stopped_note(frames: int, planned: int) -> str:
    return f"The acquisition was stopped after {frames} of {planned} planned frames."


def first_planes(planes: xr.DataArray) -> np.ndarray:
    """The number of each frame's first plane."""
    if "T" not in planes.dims:  # unless it is named, a lone axis is time
        return planes.values if planes.dims in (("I",), ("Q",)) else np.zeros(0, int)
    return planes.transpose("T", ...).values.reshape(planes.sizes["T"], -1)[:, 0]


def labelled(image: Any) -> xr.DataArray:
    """Any array, with the axis names of `open_image`."""
    if not hasattr(image, "shape"):
        image = np.asarray(image)
    if len(image.shape) < 2:
        raise InputError(f"An array of shape {tuple(image.shape)} is not an image.")
    if isinstance(image, xr.DataArray):
        axes = axes_from_labels(image.dims, image.shape)
        return image.rename(dict(zip(image.dims, axes, strict=True)))
    axes = plain_axes(image.shape)
    in_xarray = isinstance(image, np.ndarray) or hasattr(image, "dask")
    return xr.DataArray(image if in_xarray else lazy_frames(image, axes), dims=axes)


def axes_from_labels(labels: Any, shape: tuple[int, ...]) -> list[str]:
    """Our axis names for free-form labels. Unless they name y and x, those come last."""
    names = [SYNONYMS.get(name := str(label).lower(), name) for label in labels]
    if not {"y", "x"} <= set(names):
        plain = ["y", "x", "s"] if names[-1] == "s" else plain_axes(shape)
        last = plain[plain.index("y") :]
        names[-len(last) :] = last
    return name_axes(names)


def name_axes(letters: Sequence[str]) -> list[str]:
    """t, z, c, y, x and s (colour) where known, and dim_0, dim_1... where not."""
    return [
        letter if letter in {*"tzcyxs"} and letter not in letters[:index] else f"dim_{index}"
        for index, letter in enumerate(letters)
    ]


def plain_axes(shape: Sequence[int]) -> list[str]:
    """The axes of an array that names none. As in napari, a last axis of 3 or 4 is colour."""
    last = "yxs" if len(shape) > 2 and shape[-1] in (3, 4) else "yx"
    return name_axes(last.rjust(len(shape), "?"))


def check_shape(shape: Sequence[int], axes: Sequence[str]) -> None:
    """Refuse an image past the limits, before any of it is read."""
    pixels = math.prod(n for n, axis in zip(shape, axes, strict=True) if axis in ("y", "x"))
    planes = math.prod(shape) // max(pixels, 1)
    if pixels > MAX_FRAME_PIXELS or planes > MAX_PLANES:
        raise InputError(
            f"An image of shape {tuple(shape)} is past the limit of {MAX_PLANES:,} planes of "
            "16384 × 16384 pixels. Save a cropped or binned copy."
        )


@contextmanager
def on_disk() -> Iterator[None]:
    """Open even small images lazily, to learn their axes and scenes."""
    token = _on_disk.set(True)
    try:
        yield
    finally:
        _on_disk.reset(token)


def is_small(shape: Sequence[int], dtype: Any) -> bool:
    return not _on_disk.get() and math.prod(shape) * np.dtype(dtype).itemsize <= EAGER_BYTES


def from_planes(
    read: Callable[[int], np.ndarray], outer: tuple[int, ...], plane: tuple[int, ...], dtype: Any
) -> Any:
    """The array of shape ``outer + plane`` whose i-th plane is ``read(i)``, which must pickle."""
    if is_small(outer + plane, dtype):
        array = np.empty((math.prod(outer), *plane), dtype)
        for index in range(len(array)):
            array[index] = read(index)
        return array.reshape(outer + plane)
    import dask.array as da

    return da.map_blocks(
        partial(_block, read, outer, plane),
        chunks=(*((1,) * n for n in outer), *((n,) for n in plane)),
        meta=np.empty((0,) * len(outer + plane), dtype),
        name=f"planes-{uuid4().hex}",
    )


def _block(
    read: Callable[[int], np.ndarray],
    outer: tuple[int, ...],
    plane: tuple[int, ...],
    block_id: tuple[int, ...] = (),
) -> np.ndarray:
    index = int(np.ravel_multi_index(block_id[: len(outer)], outer)) if outer else 0
    return read(index).reshape((1,) * len(outer) + plane)


def lazy_frames(array: Any, axes: list[str]) -> Any:
    """An on-disk array as a dask array of whole planes."""
    import dask.array as da

    chunks = tuple(-1 if axis in ("y", "x", "s") else 1 for axis in axes)
    return da.from_array(array, chunks, name=False, meta=np.empty(0, array.dtype))
