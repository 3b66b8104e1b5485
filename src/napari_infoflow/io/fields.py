"""Vector fields that OpenPIV or PIVlab saved as text, one file for each pair of frames."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ..core.data import AXES, UNNAMED_UNIT, Calibration
from ..core.errors import InputError
from ..core.grid import STATUS_ATTRS, Status, grid_spacing
from ..core.units import calibration, microns, seconds
from ..settings.reading import StackSettings
from ..work import tell_progress
from . import tables
from .files import Location, existing, files_in, refuse_known
from .tracks.columns import has_role, split_unit

SUFFIXES = {".txt", ".csv", ".dat", ".vec"}
COLUMNS = ("x", "y", "u", "v")
SYNONYMS = {"vx": "u", "vy": "v", "ux": "u", "uy": "v"}
PROBED_ROWS = 2000  # more than a grid has in one row
MAX_VECTORS = 500_000_000
# A footprint is a window plus a cell and its step, which together take over half a usual window.
WINDOWS_IN_FOOTPRINT = 1.6
STEPS_IN_WINDOW = 2, 4  # an unrecorded window is taken to overlap by the usual 50% to 75%
UNEVEN = 0.1  # of the grid's spacing: more than the rounding of printed positions


@dataclass(frozen=True)
class _Source:
    """How one file's numbers relate to the image."""

    pixel: float | None  # one pixel in the file's length unit, where known
    shift: float  # the file's coordinate for the centre of the first pixel, in pixels
    length: float | None  # the file's length unit in µm
    time: float | None  # the file's time unit in seconds
    interval: float | None  # seconds
    reversed_axes: str = ""  # those that count from the image's far edge


def read_field(
    path: Location,
    *,
    pixel_size: float | None = None,
    frame_interval: float | str | None = None,
    window: int | None = None,
) -> xr.Dataset:
    """Read OpenPIV's text files or PIVlab's ASCII exports.

    Parameters
    ----------
    path : str or path
        One file, or a folder with one file for each pair of frames.
    pixel_size, frame_interval : float, optional
        In µm and seconds, for files in pixels and frames. A time may be text, such as "30 min".
    window : int, optional
        The PIV window in pixels, which the files do not record. By default it is estimated
        from the grid.

    Returns
    -------
    Dataset
        ``vy``, ``vx`` and ``status`` (t, y, x), as from `piv`: y points down the image, and
        masked, rejected and filled-in vectors are NaN.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> rows = [(x, y, 2, 0) for y in (32, 16) for x in (16, 32)]
    >>> with TemporaryDirectory() as folder:
    ...     np.savetxt(f"{folder}/pair_1.txt", rows, header="x y u v")
    ...     field = read_field(folder, pixel_size=0.5, frame_interval=10)
    >>> round(float(field.vx.mean()), 3), field.attrs["unit"]
    (0.1, 'µm')
    """
    chosen = StackSettings(pixel_size=pixel_size, frame_interval=frame_interval)
    if window is not None and window < 1:
        raise InputError(f"The window must be at least 1 pixel, not {window}.")
    refuse_known(path := existing(path))
    files = field_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"The folder {path.name} holds no OpenPIV or PIVlab text files.")
    field, source = _read_all(files)
    return _calibrate(field, source, chosen, window)


def field_files(folder: Path) -> list[Path]:
    """A folder's vector files in natural order, without the settings or logs beside them."""
    files = files_in(folder, SUFFIXES)
    stems = [re.sub(r"\d+", "#", file.name) for file in files]
    usual = max(sorted(set(stems)), key=stems.count, default=None)
    return [file for file, stem in zip(files, stems, strict=True) if stem == usual]


def align_field(field: xr.Dataset, stack: xr.DataArray) -> xr.Dataset:
    """Put a field on its whole movie, where PIVlab counted from the foot or the right edge."""
    attrs = dict(field.attrs)
    size = Calibration.of(field).pixel_size
    # Both edges are a pixel outside the image, as PIVlab counts from 1.
    places = {
        axis: ((stack.sizes[axis] - 2) * size - field[axis].values)[::-1]
        for axis in attrs.pop("reversed_axes", "")
    }
    field = field.assign_coords(places)
    field.attrs = attrs
    return field


def is_field(path: Path) -> bool:
    """Whether a text table has the columns of a vector field, and none for tracks."""
    try:
        head = tables.read_text(path, _is_known, rows=PROBED_ROWS)
    except InputError:
        return False
    if _is_bare(head):
        x, y = (np.diff(tables.to_numbers(head.iloc[:, at]).unique()) for at in (0, 1))
        steps = np.abs(np.concatenate([x, y]))
        # Tracks and frames make a grid too, but not a square one, unless both count in ones.
        return bool(len(x) and len(y) and np.allclose(steps, steps[0], UNEVEN, 0) and steps[0] != 1)
    names = list(head.columns)
    has_tracks = has_role(names, "track_id") or has_role(names, "t")
    return {*COLUMNS} <= {*map(_plain, names)} and not has_tracks


def _plain(name: str) -> str:
    return SYNONYMS.get(plain := split_unit(name)[0], plain)


def _is_known(name: str) -> bool:
    return _plain(name) in COLUMNS


def _is_bare(table: pd.DataFrame) -> bool:
    return table.columns[0] == "Column 1" and len(table.columns) >= len(COLUMNS)


def _named(table: pd.DataFrame) -> pd.DataFrame:
    """A table without a header, with the names that its program would have given."""
    if not _is_bare(table):
        return table
    # PIVlab lists the vectors column by column, and OpenPIV row by row.
    if len(table) > 1 and table.iloc[0, 0] == table.iloc[1, 0]:
        length, speed = ("m", "m/s") if _is_calibrated(table) else ("px", "px/frame")
        whole = not (tables.to_numbers(table.iloc[:, 0]) % 0.5).any()
        units = [f" [{unit}]" for unit in (length, length, speed, speed)]
        known = whole or length == "m"
        names = [name + unit * known for name, unit in zip(COLUMNS, units, strict=True)]
        marks = {"Vector type": [0, 1, 2, 3]}
    else:
        names, marks = list(COLUMNS), {"flags": [0, 1, 2], "mask": [0, 1]}
    for at, own in enumerate(table.columns[len(COLUMNS) :]):
        name, codes = [*marks.items(), (own, [])][min(at, len(marks))]
        names.append(name if table[own].isin(codes).all() else own)
    return table.set_axis(names, axis=1)


def _is_calibrated(table: pd.DataFrame) -> bool:
    return _number(r"xy \(.*?\): ", table.attrs["title"]) not in (None, 1)


def _read_all(files: list[Path]) -> tuple[xr.Dataset, _Source]:
    """All the pairs, in the files' units."""
    pairs: list[xr.Dataset] = []
    titles = []
    for index, file in enumerate(files):
        tell_progress("Reading vectors", index, len(files))
        table = _named(tables.read_text(file, _is_known))
        if len(table) * len(files) > MAX_VECTORS:
            raise InputError(f"The limit is {MAX_VECTORS:,} vectors. Read fewer files at once.")
        pairs.append(_on_grid(file, table))
        if not all(np.array_equal(pairs[0][axis], pairs[-1][axis]) for axis in "yx"):
            raise InputError(
                f"{file.name} has another grid than {files[0].name}. It is cut short, or belongs "
                "to another analysis."
            )
        titles.append(table.attrs["title"])
    stacked = {name: (AXES, np.stack([pair[name] for pair in pairs])) for name in pairs[0]}
    field = xr.Dataset(stacked, {"t": np.arange(len(files)), **pairs[0].coords})
    numbers = [_number(r"FRAME: ", title) or 0 for title in titles]
    if 0 < numbers[0] < 10**6 and all(0 < step < 100 for step in np.diff(numbers)):
        # PIVlab numbers its pairs from 1. Those that were not exported are gaps.
        field["t"] = frames = np.array(numbers, int) - 1
        every = np.arange(frames[0], frames[-1] + 1)
        field = field.reindex(t=every, fill_value={"status": np.int8(Status.EMPTY)})
        field["t"] = every * _images_per_pair(numbers, titles)
    return field, _source(table, field, pairs[0].attrs["falling"])


def _images_per_pair(numbers: list[float], titles: list[str]) -> int:
    """1 where PIVlab paired the images as A+B, B+C, and 2 for A+B, C+D."""
    images = [re.search(r"A: (.*) & B: (.*?),? conversion", title) for title in titles]
    if len(images) > 1 and images[0] and images[1] and images[0][1] != images[1][1]:
        if numbers[1] == numbers[0] + 1:
            return 1 if images[0][2] == images[1][1] else 2
        counts = [re.findall(r"\d+", name) for name in (*images[0].groups(), images[1][1])]
        if all(counts):
            first, second, later = (int(found[-1]) for found in counts)
            return 1 if later - first == (second - first) * (numbers[1] - numbers[0]) else 2
    return 1


def _on_grid(file: Path, table: pd.DataFrame) -> xr.Dataset:
    """One pair's vectors, with x to the right and y downward."""
    names = [_plain(name) for name in table.columns]
    if not {*COLUMNS} <= {*names}:
        raise InputError(f"{file.name} is not a vector field: it needs the columns x, y, u and v.")
    values = {name: tables.numbers(table.iloc[:, names.index(name)]) for name in COLUMNS}
    (columns, x), (rows, y) = (pd.factorize(values[axis]) for axis in "xy")
    cells = rows * len(x) + columns
    complete = len(table) == len(x) * len(y) == len(np.unique(cells)) and min(len(x), len(y)) > 1
    if not (complete and min(rows.min(), columns.min()) >= 0 and _is_even(x) and _is_even(y)):
        raise InputError(
            f"The vectors in {file.name} do not fill an even grid in order. It is cut short, or "
            "was edited. Export it again."
        )
    order = np.argsort(cells).reshape(len(y), len(x))
    status = _status(table.set_axis(names, axis=1), np.isfinite(values["u"] + values["v"]))[order]
    # Both programs list the image from its top left corner, so an axis whose numbers fall
    # (OpenPIV's y, which points up) is reversed, along with its component.
    data = {"status": (("y", "x"), status)}
    for name, component, along in (("vy", "v", y), ("vx", "u", x)):
        speed = values[component].to_numpy(np.float64)[order] * np.sign(along[1] - along[0])
        data[name] = (("y", "x"), np.where(status == Status.MEASURED, speed, np.nan))
    falling = "y" * bool(y[1] < y[0]) + "x" * bool(x[1] < x[0])
    return xr.Dataset(data, {"y": np.sort(y), "x": np.sort(x)}, {"falling": falling})


def _is_even(centres: pd.Index) -> bool:
    steps = np.diff(centres)
    return bool(np.allclose(steps, steps.mean(), rtol=UNEVEN, atol=0))


def _status(table: pd.DataFrame, finite: pd.Series) -> np.ndarray:
    status = np.where(finite, Status.MEASURED, Status.REJECTED).astype(np.int8)
    if "vectortype" in table:  # PIVlab: 0 masked, 1 valid, 2 filled in, 3 second peak
        status[table["vectortype"] == 2] = Status.REJECTED
        status[table["vectortype"] == 0] = Status.MASKED
    if "flags" in table:
        status[table["flags"].isin([1, 2])] = Status.REJECTED
    if "mask" in table:
        status[table["mask"].eq(1)] = Status.MASKED
    return status


def _source(table: pd.DataFrame, field: xr.Dataset, falling: str) -> _Source:
    units = {_plain(name): split_unit(name)[1] for name in table.columns}
    position, speed = units.get("x"), units.get("u")
    if position is None:
        # OpenPIV names no units, but its unscaled window centres are whole or half pixels.
        centres = 2 * np.concatenate([field["y"], field["x"]])
        in_pixels = (centres == np.round(centres)).all() and centres.min() >= 4
        return _Source(1.0 if in_pixels else None, 0.5, None, None, None)
    length, time = microns(position), seconds((speed or "").partition("/")[2])
    pixel = _number(r"xy \(.*?\): ", table.attrs["title"]) if length else 1.0
    rate = _number(r"uv \(.*?\): ", table.attrs["title"])
    if rate and rate == pixel:  # PIVlab writes m/s also where it was given no time step
        time = None
    interval = time * pixel / rate if time and pixel and rate else None
    return _Source(pixel, 1.0, length, time, interval, falling if length and pixel else "")


def _number(label: str, title: str) -> float | None:
    match = re.search(label + r"-?(\d+(\.\d+)?(e[-+]?\d+)?)", title, re.IGNORECASE)
    return float(match[1]) if match else None


def _calibrate(
    field: xr.Dataset, source: _Source, chosen: StackSettings, window: int | None
) -> xr.Dataset:
    """Convert to µm and seconds where they are known, and estimate the footprint."""
    notes = []
    size = chosen.pixel_size or (source.length and source.pixel and source.length * source.pixel)
    length = size / source.pixel if size and source.pixel else source.length or 1.0
    interval = chosen.frame_interval or source.interval
    time = source.time or interval or 1.0
    if source.time and source.interval and interval:
        time *= interval / source.interval
    attrs = calibration(size if source.pixel else None, interval)
    if source.length:
        attrs["unit"] = "µm"
    elif not source.pixel:
        attrs["unit"] = UNNAMED_UNIT
        notes.append("The vectors were scaled before saving, to a unit that the files do not name.")
    if source.time and not interval:
        raise InputError(
            "These speeds are per second, but the time between frames is not in the file. Set the "
            "frame interval, or export from PIVlab with 'Add file information'."
        )
    step = float(grid_spacing(field["y"], field["x"]).max())
    # The first centre lies half a window from the edge, or more if only a part was analysed.
    margin = min(float(field[axis][0]) for axis in "yx")
    width = step * np.clip(np.floor(2 * margin / step + 0.01), *STEPS_IN_WINDOW)
    if window and source.pixel:
        width = window * source.pixel
    else:
        notes.append(
            f"The PIV window is not in the files, and was taken as {width / step:g} steps."
        )
    shift = source.shift * (source.pixel or 0)
    field = field.assign_coords({axis: (field[axis] - shift) * length for axis in "yx"})
    for name in ("vy", "vx"):
        field[name] = (field[name] * (length / time)).astype(np.float32)
    field["status"].attrs = STATUS_ATTRS
    field.attrs = attrs
    if source.pixel:
        attrs |= {"window": round(width / source.pixel), "step": round(step / source.pixel)}
    if source.reversed_axes:
        attrs["reversed_axes"] = source.reversed_axes
    footprint = float(WINDOWS_IN_FOOTPRINT * width * length)
    return field.assign_attrs(attrs | Calibration.of(field).attrs, footprint=footprint, notes=notes)
