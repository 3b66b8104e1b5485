"""From a file or an array with any axes to the (t, y, x) stack that is analysed."""

import math
from typing import Any, Unpack

import numpy as np
import xarray as xr

from ...core.data import as_stack, as_volumes
from ...core.errors import InputError
from ...core.units import calibration
from ...core.words import quantity
from ...settings.options import with_options
from ...settings.reading import StackOptions, StackSettings
from ..files import Location, check_choice, existing, is_zarr
from ..timing import even_interval, even_ranges, stamped_steps
from .folders import open_folder
from .formats import open_file
from .images import labelled

OF_THE_IMAGE = ("scenes", "wells", "times", "pixel_height", "z_step")  # not of its stack
SQUARE = 0.02  # a pixel's height may be this far from its width: less than any distance's error


class AmbiguousAxesError(InputError):
    """No axis is known to be time. The ``axes`` setting settles it."""


@with_options(StackSettings)
def read_stack(path: Location, **options: Unpack[StackOptions]) -> xr.DataArray:
    """Read a time-lapse from a file or a folder of frames.

    Parameters
    ----------
    path : str or path
        TIFF (plain, ImageJ or OME), OME-Zarr, ND2, CZI, LIF, a video, or a folder of images.
    **options

    Returns
    -------
    DataArray (t, y, x)
        Lazy if the file is large. Its attrs hold ``pixel_size``, ``unit``, ``frame_interval``,
        ``time_unit``, and ``notes`` on what was chosen. With ``projection="none"``, a movie
        with several planes is (t, z, y, x), and ``z_step`` is the distance between them.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tifffile.imwrite(f"{folder}/movie.tif", np.zeros((10, 48, 64), np.uint8))
    ...     stack = read_stack(f"{folder}/movie.tif", frames=(2, 6), pixel_size=0.65)
    >>> stack.shape, stack.attrs["unit"]
    ((4, 48, 64), 'µm')
    """
    chosen = StackSettings(**options)
    return select_stack(open_image(path, scene=chosen.scene, names=chosen.names), **options)


def open_image(path: Location, *, scene: int = 0, names: str | None = None) -> xr.DataArray:
    """Open an image file, a Zarr store or a folder of frames.

    Parameters
    ----------
    path : str or path
    scene : int
        The position or series, in a file or folder that has several.
    names : str, optional
        What each varying part of a folder's file names counts, as for `read_stack`.

    Returns
    -------
    DataArray
        Lazy if larger than 64 MB. Its dims are among ``t``, ``z``, ``c``, ``y``, ``x`` and ``s``
        (RGB colours), with ``dim_0``... for those that the file does not name. Its attrs hold the
        calibration that the file states, the number of ``scenes``, and ``notes``.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pixels = np.zeros((10, 2, 48, 64), np.uint8)
    ...     tifffile.imwrite(f"{folder}/movie.tif", pixels, imagej=True, metadata={"axes": "TCYX"})
    ...     open_image(f"{folder}/movie.tif").dims
    ('t', 'c', 'y', 'x')
    """
    path = existing(path)
    is_folder = path.is_dir() and not is_zarr(path)
    return open_folder(path, scene, names) if is_folder else open_file(path, scene)


@with_options(StackSettings)
def select_stack(image: Any, **options: Unpack[StackOptions]) -> xr.DataArray:
    """Choose the channel, plane, frames and area of an image. A lazy image stays lazy.

    Parameters
    ----------
    image : DataArray or array
        From `open_image`, which has already chosen the scene, or any array that ends in
        (y, x) or (y, x, RGB).
    **options

    Returns
    -------
    DataArray (t, y, x)
        Its coordinates are the frame and pixel numbers in `image`.

    Examples
    --------
    >>> select_stack(np.zeros((10, 2, 48, 64)), axes="tcyx", channel=1).shape
    (10, 48, 64)
    """
    chosen = StackSettings(**options)
    image = labelled(image)
    attrs = image.attrs
    notes = list(attrs.get("notes", []))
    if attrs.get("scenes", 1) > 1:
        notes.append(f"This is scene {chosen.scene} of {attrs['scenes']}, counted from 0.")
    image = _find_time(_rename(image, chosen.axes), chosen, notes)
    frames = image.sizes["t"]
    image = _flatten(_cut(image, chosen), chosen, notes)
    interval = _interval(attrs, frames, chosen, notes)
    if not chosen.pixel_size:
        _check_square(attrs)
    kept = {k: v for k, v in attrs.items() if k not in OF_THE_IMAGE}
    image.attrs = kept | calibration(chosen.pixel_size, interval) | {"notes": notes}
    if "z" not in image.dims:
        return as_stack(image)
    if "z_step" not in attrs:
        notes.append("The distance between planes is not stated, and was taken as one pixel.")
    return as_volumes(image.assign_attrs(z_step=_z_step(attrs, chosen), projection="none"))


def _z_step(attrs: dict[str, Any], chosen: StackSettings) -> float:
    """The distance between planes. Where the file gives none of its own, it is a pixel's width."""
    width = attrs.get("pixel_size") or 1.0
    return step if (step := attrs.get("z_step", width)) != width else chosen.pixel_size or width


def _rename(image: xr.DataArray, axes: str | None) -> xr.DataArray:
    """Apply the user's axes, and drop those of length 1."""
    if axes is None or len(axes) != image.ndim:
        image = _squeeze(image)
    if axes is None:
        return image
    if len(axes) != image.ndim:
        raise AmbiguousAxesError(
            f"The axes {axes} have {len(axes)} letters, but the image has the shape {image.shape}."
        )
    if list(axes.lower()) != list(image.dims):
        image = xr.DataArray(image.data, dims=list(axes.lower()), attrs=image.attrs)
    return _squeeze(image)


def _squeeze(image: xr.DataArray) -> xr.DataArray:
    single = [axis for axis, n in image.sizes.items() if n == 1 and axis not in ("y", "x")]
    return image.squeeze(single, drop=True)


def _find_time(image: xr.DataArray, chosen: StackSettings, notes: list[str]) -> xr.DataArray:
    unnamed = [axis for axis in image.dims if str(axis).startswith("dim_")]
    if len(unnamed) + ("t" in image.dims) == 1:
        return image.rename(dict.fromkeys(unnamed, "t"))
    if unnamed:
        example = "tzc"[: image.ndim - 2 - ("s" in image.dims)] + "yx" + "s" * ("s" in image.dims)
        raise AmbiguousAxesError(
            f"This image has the shape {image.shape}, and does not say which axes are time, depth "
            f"or channel. Set Axes to their order, such as {example}. If this is a folder of "
            "several movies, open one of them."
        )
    if "z" in image.dims and chosen.frame_interval and not chosen.axes:
        notes.append(f"The {image.sizes['z']} slices were taken as frames, given their interval.")
        return image.rename(z="t")
    found = {axis: n for axis, n in image.sizes.items() if axis in ("z", "c")}
    scenes = image.attrs.get("scenes", 1)
    holds = [f"{scenes} scenes"] if scenes > 1 else []
    holds += [f"{n} {'z planes' if axis == 'z' else 'channels'}" for axis, n in found.items()]
    if not found:
        raise InputError(
            f"This is a single image{''.join(f' (one of {part})' for part in holds)}, with no time "
            "axis. A time-lapse of at least 2 frames is needed: open the whole movie or its folder."
        )
    longest = max(found, key=lambda axis: found[axis])
    example = "".join("t" if axis == longest else str(axis) for axis in image.dims)
    raise AmbiguousAxesError(
        f"This image has no time axis: it holds {' and '.join(holds)}. A time-lapse is needed. "
        f"If those {found[longest]} are really time points, set Axes to {example}."
    )


def _cut(image: xr.DataArray, chosen: StackSettings) -> xr.DataArray:
    """The time range and the crop, numbered as in the whole image."""
    sizes = image.sizes
    start, stop = chosen.frames or (0, sizes["t"])
    left, top, width, height = chosen.crop or (0, 0, sizes["x"], sizes["y"])
    if min(stop, sizes["t"]) - start < 2:
        raise InputError(
            f"The time range {start} to {stop} leaves fewer than 2 of the {sizes['t']} frames."
        )
    if left >= sizes["x"] or top >= sizes["y"]:
        raise InputError(
            f"The crop starts at x {left}, y {top}, outside the {sizes['x']} × {sizes['y']} image."
        )
    spans = {"t": slice(start, stop), "y": slice(top, top + height), "x": slice(left, left + width)}
    numbers = {
        axis: np.arange(sizes[axis])
        for axis in spans
        if axis not in image.coords or image[axis].dtype.kind not in "iu"
    }
    return image.assign_coords(numbers).isel(spans)


def _interval(
    attrs: dict[str, Any], frames: int, chosen: StackSettings, notes: list[str]
) -> float | None:
    """The interval that was set, or that of the time range in a movie with uneven times."""
    start, stop = chosen.frames or (0, frames)
    times = attrs["times"][start:stop] if len(attrs.get("times", ())) == frames else ()
    steps = stamped_steps(times)[1]
    if (even := even_interval(times)) or not len(steps):
        return chosen.frame_interval or even
    shortest, longest = (quantity(step, "s") for step in (steps.min(), steps.max()))
    found = f"The frames are unevenly spaced, from {shortest} to {longest}"
    if stated := chosen.frame_interval or attrs.get("frame_interval"):
        notes.append(f"{found} apart, but the interval that you set was used for all.")
        return stated
    raise InputError(
        f"{found} apart. Set Time range (frames) to {even_ranges(times, start)}. If the time "
        "stamps are mistaken, set the frame interval."
    )


def _flatten(image: xr.DataArray, chosen: StackSettings, notes: list[str]) -> xr.DataArray:
    """One channel, and one plane or a projection."""
    colour = "s" if "s" in image.dims and "c" not in image.dims else "c"
    for axis, name, choice in ((colour, "channel", chosen.channel), ("z", "z plane", chosen.z)):
        if choice is not None:
            check_choice(name, choice, image.sizes.get(axis, 1))
            image = image.isel({axis: choice}, drop=True, missing_dims="ignore")
    if "c" in image.dims:
        notes.append(f"The first of {image.sizes['c']} channels was used.")
        image = image.isel(c=0, drop=True)
    if "s" in image.dims:
        image = image.isel(s=slice(3)).reduce(np.mean, "s", dtype=np.float32)
    if "z" in image.dims and chosen.projection != "none":
        notes.append(f"The {image.sizes['z']} z planes were projected ({chosen.projection}).")
        if chosen.projection == "max":
            return image.reduce(np.max, "z")
        return image.reduce(np.mean, "z", dtype=np.float32)
    return image


def _check_square(attrs: dict[str, Any]) -> None:
    width, height = attrs.get("pixel_size"), attrs.get("pixel_height")
    if width and height and not math.isclose(width, height, rel_tol=SQUARE):
        raise InputError(
            f"The pixels are not square ({width:.4g} × {height:.4g} µm), so distances would be "
            "wrong. Rescale the movie in Fiji, or set the pixel size if the file is mistaken."
        )
