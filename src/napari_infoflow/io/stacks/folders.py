"""Folders with one image file for each frame, or for each position, frame, plane and channel."""

import re
from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import xarray as xr
from natsort import natsorted

from ...core.errors import InputError
from ..files import check_choice, files_in, reading
from ..timing import UNEVEN, are_even, usual_step
from .formats import PICTURES, open_file
from .images import check_shape, from_planes, stopped_note, timed, wells_in
from .names import CLOCK, WELL, Part, keys_of, skeleton, varying_parts
from .tiff import TIFF, files_of_set, open_tiff, time_stamp

FRAME_SUFFIXES = TIFF | PICTURES
MOST_BLANK = 0.25  # of the frames: more would be a movie of gaps
POSITION_FOLDER = r"(\d+-)?(pos|position|xy)[-_ ]?\d[\d_]*|[a-p]\d\d?-site_\d+"


def open_folder(folder: Path, scene: int = 0, names: str | None = None) -> xr.DataArray:
    """One scene of a folder's images, with the calibration of the first."""
    files = files_in(folder, FRAME_SUFFIXES)
    if not files and (positions := position_folders(folder)):
        check_choice("scene", scene, len(positions))
        sites = wells_in([position.name for position in positions], len(positions))
        return open_folder(positions[scene], 0, names).assign_attrs(sites, scenes=len(positions))
    if not files:
        raise InputError(f"The folder {folder.name} holds no TIFF, PNG, JPEG or BMP images.")
    if files[0].suffix.lower() in TIFF and (len(files) == 1 or is_one_set(files)):
        return open_tiff(files[0], scene, whole_set=True)
    files, notes = _without_strays(files)
    try:
        parts = varying_parts([file.stem for file in files], names)
    except InputError:
        _check_frame(folder, files[0], open_file(files[0]).squeeze(), ["t", "dim_0"])
        raise
    if len(files) == 1:
        return open_file(files[0], scene)
    if not parts:
        raise InputError(f"Keep either {files[0].name} or {files[1].name} in {folder.name}.")
    if len(parts) > 1:
        notes.append(_reading_note(parts))
    places = keys_of(parts, WELL, "p")
    scenes = sorted(set(places))
    check_choice("scene", scene, len(scenes))
    rows = [row for row, place in enumerate(places) if place == scenes[scene]]
    grid = _arrange(folder, files, parts, rows, notes)
    grid, times = _in_time(grid, files, parts, notes)
    image = _stacked(folder, files, grid)
    image.attrs |= {"scenes": len(scenes), "notes": image.notes + notes}
    if wells := [part.texts for part in parts if part.role == WELL]:
        named = dict(zip(places, map("".join, zip(*wells, strict=True)), strict=True))
        image.attrs["wells"] = tuple(named[place].upper() for place in scenes)
    return timed(image, times)


def position_folders(folder: Path) -> list[Path]:
    """Micro-Manager's Pos0, Pos1..., where a folder holds only those."""
    with reading(folder):
        below = natsorted(child for child in folder.glob("[!.]*") if child.is_dir())
    return below if all(re.fullmatch(POSITION_FOLDER, f.name.lower()) for f in below) else []


def is_one_set(files: list[Path]) -> bool:
    """Whether these are the parts of one TIFF that is spread over several files."""
    tiffs = [file for file in files if file.suffix.lower() in TIFF]
    return len(tiffs) > 1 and {file.name for file in tiffs} <= files_of_set(tiffs[0])


def _without_strays(files: list[Path]) -> tuple[list[Path], list[str]]:
    """Leave out a mask or an overview, whose name is like no other, and MetaMorph's thumbnails."""
    files = [file for file in files if "_thumb" not in file.name.lower()] or files
    shapes = [skeleton(file.stem) + file.suffix.lower() for file in files]
    alike = Counter(shapes)
    strays = [file.name for file, shape in zip(files, shapes, strict=True) if alike[shape] == 1]
    if not strays or 2 * len(strays) >= len(files):
        return files, []
    note = f"Left out, as not named like the frames: {', '.join(strays[:5])}."
    return [file for file, shape in zip(files, shapes, strict=True) if alike[shape] > 1], [note]


def _reading_note(parts: list[Part]) -> str:
    counts = {"t": "frames", CLOCK: "times", "z": "planes", "c": "channels", "p": "positions"}
    told = [f"{(counts | {WELL: 'wells'})[str(p.role)]} ({p})" for p in parts if p.role != "i"]
    return f"The file names were taken to count {', '.join(told)}."


def _arrange(
    folder: Path, files: list[Path], parts: list[Part], rows: list[int], notes: list[str]
) -> xr.DataArray:
    """The `rows` of one scene along t, z and c."""
    times, planes, channels = keys_of(parts, "t", CLOCK), keys_of(parts, "z"), keys_of(parts, "c")
    if any(part.role == "t" for part in parts):
        times = keys_of(parts, "t")
    runs: dict[tuple, dict[tuple, int]] = defaultdict(dict)
    for row in sorted(rows, key=times.__getitem__):
        if (first := runs[planes[row], channels[row]].setdefault(times[row], row)) != row:
            raise InputError(
                f"{files[first].name} and {files[row].name} stand for the same image. Keep one of "
                f"them in {folder.name}, or set Name parts (names) so that they differ."
            )
    by_length = sorted(map(list, runs.values()), key=len)
    shortest, longest = by_length[0], by_length[-1]
    # Each plane and channel has the same frames, or else each file has a time of its own.
    shared = all(list(run) == longest[: len(run)] for run in runs.values())
    apart = len({times[row] for row in rows}) == len(rows)
    clocked = not any(part.role == "t" for part in parts)
    sizes = [len({key[axis] for key in runs}) for axis in (0, 1)]
    in_step = shared or ((apart or clocked) and _interleaved([list(r) for r in runs.values()]))
    if len(runs) < sizes[0] * sizes[1] or len(longest) > len(shortest) + 1 or not in_step:
        raise InputError(
            f"The names in {folder.name} count several channels or planes, but some frames lack "
            "a file. Complete the set, or put one channel in its own folder."
        )
    if len(shortest) < len(longest):
        notes.append(stopped_note(len(shortest), len(longest)))
    ordered = [list(runs[key].values())[: len(shortest)] for key in sorted(runs)]
    grid = xr.DataArray(np.reshape(ordered, (*sizes, -1)), dims=("z", "c", "t"))
    return grid.transpose("t", ...).squeeze()


def _interleaved(runs: list[list[tuple]]) -> bool:
    """Whether the files of each frame all come before those of the next."""
    frames = list(zip(*runs, strict=False))
    return all(max(frame) <= min(later) for frame, later in pairwise(frames))


def _in_time(
    grid: xr.DataArray, files: list[Path], parts: list[Part], notes: list[str]
) -> tuple[xr.DataArray, np.ndarray | None]:
    """`grid` with -1 where a few frames are missing, and the frames' times in seconds if known."""
    if "t" not in grid.dims:
        return grid, None
    rows = grid.values.reshape(grid.sizes["t"], -1)[:, 0]
    clocks, counters = (
        [np.take(p.values, rows) for p in parts if p.role == role and p.kind != "word"]
        for role in (CLOCK, "t")
    )
    times = clocks[0] if clocks else None
    if time_stamp(files[rows[0]]) is not None:
        stamps = np.array([time_stamp(files[row]) for row in rows], float)
        times = stamps if (np.diff(stamps) > 0).all() else times
    ticks = counters or clocks
    steps = np.diff(ticks[0]) if len(ticks) == 1 else np.ones(1)
    if steps.min() <= 0 or (even := are_even(steps)).all():
        return grid, times
    after = [files[row].name for row in rows[:-1][~even]]
    note = f"Frames seem to be missing after {', '.join(after[:5])}"
    spans = steps / usual_step(steps)
    whole = np.round(spans).astype(int)
    fits = np.abs(spans - whole).max() <= UNEVEN and whole.min() > 0
    if fits and whole.sum() <= (1 + MOST_BLANK) * len(rows):
        notes.append(f"{note}. They were left blank, and get no vectors.")
    elif times is not None:
        return grid, times  # a time range will be asked for
    elif even.mean() > 1 - MOST_BLANK:
        whole = np.where(even, 1, 2)
        notes.append(f"{note}. One blank frame, which gets no vectors, stands for each gap.")
    else:
        notes.append(
            "The numbers in the file names are too uneven to count frames, but order them."
        )
        return grid, None
    frames = np.r_[0, whole.cumsum()]
    every = np.arange(frames[-1] + 1)
    grid = grid.assign_coords(t=frames).reindex(t=every, fill_value=-1).drop_vars("t")
    return grid, None if times is None else np.interp(every, frames, times)


def _stacked(folder: Path, files: list[Path], grid: xr.DataArray) -> xr.DataArray:
    paths = [str(files[row]) if row >= 0 else "" for row in grid.values.flat]
    first = open_file(Path(paths[0])).squeeze()
    _check_frame(folder, Path(paths[0]), first, [*map(str, grid.dims)])
    axes = [str(axis) for axis in (*grid.dims, *first.dims)]
    check_shape(grid.shape + first.shape, axes)
    read = partial(_read, paths, first.shape, first.dtype)
    data = from_planes(read, grid.shape, first.shape, first.dtype)
    return xr.DataArray(data, dims=axes, attrs=first.attrs, name=first.name)


def _check_frame(folder: Path, file: Path, image: xr.DataArray, counted: list[str]) -> None:
    """Refuse an image that has an axis of its own which the names count."""
    if {*image.dims} & {*counted}:
        raise InputError(
            f"The folder {folder.name} holds several movies rather than the frames of one. "
            f"Open one of them, such as {file.name}."
        )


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
