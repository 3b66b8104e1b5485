"""Folders with one image file for each frame, or for each frame, plane and channel."""

import math
import re
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from ...core.errors import InputError
from ..files import files_in, reading
from .formats import PICTURES, TIFF, open_file, spans_files
from .images import check_choice, check_shape, from_planes

FRAME_SUFFIXES = TIFF | PICTURES
MOST_BLANK = 0.25  # of the frames: where more numbers are skipped, they do not count frames
# The word before a number in a file's name, and the axis that the number counts along.
WORDS = {
    **dict.fromkeys(("c", "ch", "channel", "w"), "c"),
    **dict.fromkeys(("z", "plane"), "z"),
    **dict.fromkeys(("s", "xy", "pos", "position", "series", "scene"), "scene"),
}


def open_folder(folder: Path, scene: int = 0) -> xr.DataArray:
    """A folder's images in natural order, with the calibration of the first."""
    files = files_in(folder, FRAME_SUFFIXES)
    if not files:
        raise InputError(f"The folder {folder.name} holds no TIFF, PNG, JPEG or BMP images.")
    if files[0].suffix.lower() in TIFF and (len(files) == 1 or spans_files(files[0])):
        return open_file(files[0], scene)
    runs, notes = _runs(folder, files)
    grids = [_arrange(folder, run) for run in runs]
    with reading(folder):
        grid = xr.concat(grids, "c") if grids[1:] else grids[0]
    scenes = grid.sizes.get("scene", 1)
    check_choice("scene", scene, scenes)
    grid = grid.isel(scene=scene, missing_dims="ignore")
    grid, gaps = _with_gaps(grid, runs[0])
    files = list(grid.values.flat)
    first = open_file(files[0]).squeeze()
    if set(first.dims) & set(grid.dims):
        raise InputError(
            f"The folder {folder.name} holds several movies rather than the frames of one. "
            f"Open one of them, such as {files[0].name}."
        )
    axes = [str(axis) for axis in (*grid.dims, *first.dims)]
    check_shape(grid.shape + first.shape, axes)
    read = partial(_read, [str(file) for file in files], first.shape, first.dtype)
    data = from_planes(read, grid.shape, first.shape, first.dtype)
    attrs = first.attrs | {"scenes": scenes, "notes": first.notes + notes + gaps}
    return xr.DataArray(data, dims=axes, attrs=attrs, name=first.name)


def _runs(folder: Path, files: list[Path]) -> tuple[list[list[Path]], list[str]]:
    """The files whose names differ only in their numbers. Several such runs are channels."""
    alike = defaultdict(list)
    for file in files:
        alike[re.sub(r"\d+", "#", file.name.lower())].append(file)
    runs = [run for run in alike.values() if len(run) > 1]
    strays = [run[0].name for run in alike.values() if len(run) == 1]
    if 2 * len(strays) >= len(files):
        return [files], []
    if len({len(run) for run in runs}) > 1:
        raise InputError(
            f"The folder {folder.name} mixes series of different lengths, such as "
            f"{runs[0][0].name} and {runs[1][0].name}. Give each movie its own folder."
        )
    notes = [f"Left out, as not named like the frames: {', '.join(strays[:5])}."] if strays else []
    if runs[1:]:
        notes.append(f"The channels start with {', '.join(run[0].name for run in runs[:5])}.")
    return runs, notes


def _arrange(folder: Path, files: list[Path]) -> xr.DataArray:
    """The files along the axes that their names spell, as in cells_t003_z01_c2.tif."""
    places = [_place(file) for file in files]
    counts = {axis: len({place[axis] for place in places}) for axis in ("scene", "t", "z", "c")}
    sizes = {axis: count for axis, count in counts.items() if count > 1}
    if not sizes.keys() - {"t"}:
        return xr.DataArray(np.array(files), dims="t")
    keys = [tuple(place[axis] for axis in sizes) for place in places]
    if not math.prod(sizes.values()) == len(set(keys)) == len(files):
        raise InputError(
            f"The names in {folder.name} count several channels, planes or positions, but some "
            "frames lack a file. Complete the set, or put one channel in its own folder."
        )
    ordered = [file for _, file in sorted(zip(keys, files, strict=True))]
    return xr.DataArray(np.array(ordered).reshape(*sizes.values()), dims=list(sizes))


def _place(file: Path) -> dict[str, tuple[int, ...]]:
    place: dict[str, tuple[int, ...]] = defaultdict(tuple)
    for word, number in re.findall(r"([a-z]*)[=-]?(\d+)", file.stem.lower()):
        place[WORDS.get(word, "t")] += (int(number),)
    return place


def _with_gaps(grid: xr.DataArray, files: list[Path]) -> tuple[xr.DataArray, list[str]]:
    """Leave frames empty where a few are missing from the numbering, so that time runs evenly."""
    named = {time[-1]: file.name for file in files if (time := _place(file)["t"])}
    steps = np.diff(list(named))
    usual = Counter(steps.tolist()).most_common(1)[0][0] if len(steps) else 0
    after = [name for name, step in zip(named.values(), steps, strict=False) if step > usual]
    if not after:
        return grid, []
    note = f"Frames seem to be missing after {', '.join(after[:5])}"
    even = usual > 0 and len(named) == grid.sizes.get("t") and not (steps % usual).any()
    if not even or steps.min() <= 0 or steps.sum() / usual > (1 + MOST_BLANK) * len(named):
        return grid, [f"{note}, but the numbering is too uneven to tell. None were added."]
    times = np.r_[0, steps.cumsum() // usual]
    grid = grid.assign_coords(t=times).reindex(t=range(times[-1] + 1), fill_value="")
    return grid.drop_vars("t"), [f"{note}. They were left blank, and get no vectors."]


def _read(files: list[str], shape: tuple[int, ...], dtype: np.dtype, index: int) -> np.ndarray:
    if not files[index]:
        return np.zeros(shape, dtype)
    path = Path(files[index])
    frame = np.squeeze(open_file(path).values)
    if frame.shape != shape or not np.can_cast(frame.dtype, dtype):
        raise InputError(
            f"{path.name} is {frame.dtype} of shape {frame.shape}, but the first frame is {dtype} "
            f"of shape {shape}. Keep only the frames of one movie in the folder."
        )
    return frame.astype(dtype, copy=False)
