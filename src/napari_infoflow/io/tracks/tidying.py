"""From any tracker's table to ours: track_id, t in whole frames, and y and x in known units."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
from natsort import natsorted

from ...core.data import Calibration, scale_positions
from ...core.errors import InputError
from ...core.units import calibration, common_unit, microns, seconds
from ...settings.options import with_options
from ...settings.reading import TrackOptions, TrackSettings
from ..tables import numbers, to_numbers
from . import columns
from .lineages import split_repeats

NO_TRACK = ("", "-1", "none", "total", "sum", "mean", "average")  # or a spreadsheet's last row
PROBED_ROWS = 100  # a column is a signal if most of its first values are numbers
MAX_FRAME = 10**8
FEWEST_TICKS = 5  # with fewer distinct times, whole numbers that skip are gaps rather than a clock
JITTER = 0.25  # of a frame: a time that is further off could belong to either neighbour
LATEST_START = 10**5  # frames: a clock that started earlier says nothing of the movie's first frame


@with_options(TrackSettings)
def tidy_tracks(table: pd.DataFrame, **options: Unpack[TrackOptions]) -> pd.DataFrame:
    """Recognise the columns and units of a track table that is already in memory.

    Parameters
    ----------
    table : DataFrame
        One row for each cell and frame. It is left unchanged.
    **options

    Returns
    -------
    DataFrame
        As from `read_tracks`.

    Examples
    --------
    >>> table = pd.DataFrame({"Cell": 7, "Time (min)": [0, 2], "Y": 10, "X": [4, 6]})
    >>> tidy_tracks(table, pixel_size=0.5)
       track_id  t    y    x
    0         7  0  5.0  2.0
    1         7  1  5.0  3.0
    """
    chosen = TrackSettings(**options)
    attrs = {key: value for key, value in table.attrs.items() if key not in ("units", "title")}
    units, table = table.attrs.get("units", {}), columns.distinct_columns(table)
    names = list(table.columns)
    units = {name: columns.split_unit(name)[1] for name in names} | units
    notes = list(attrs.get("notes", []))
    roles = columns.recognise(names, chosen.columns)
    table = _complete_rows(table, roles, notes)

    first = chosen.first_frame
    if "time_unit" in attrs and roles["t"] == "t" and not units["t"]:
        units["t"] = "frame"  # one of our own tables
    if columns.matches(roles["x"], "positionx") and columns.matches(roles["t"], "time|timeindex"):
        # Imaris counts time from 1, and gives the unit in a column of its own.
        named = (str(table[name].iloc[0]) for name in names if columns.matches(name, "unit"))
        units[roles["x"]] = units[roles["x"]] or next(named, None)
        if first is None and not units[roles["t"]] and table[roles["t"]].min() >= 1:
            first = 1
    frames, interval = _count_frames(table[roles["t"]], units[roles["t"]], first, notes)
    interval = chosen.frame_interval or interval or _timed_interval(table, frames, units)

    ids, track_names = _track_ids(table[roles["track_id"]])
    positions = {axis: table[roles[axis]].to_numpy() for axis in "zyx" if axis in roles}
    tracks = pd.DataFrame(
        {"track_id": ids, "t": frames, **positions, **_signals(table, roles), **track_names},
        copy=False,
    )
    if "z" in tracks and not tracks["z"].any():
        del tracks["z"]
    stated = {axis: chosen.unit or units[roles[axis]] for axis in "xyz" if axis in tracks}
    # TrackMate measures in the units of its image, and older tables do not name them.
    if not (stated["x"] or "unit" in attrs) and columns.matches(roles["x"], "positionx"):
        attrs["in_image_units"] = True
    tracks.attrs = attrs | calibration(None, interval)
    tracks = _to_microns(tracks, stated, chosen.pixel_size)
    attrs, tracks.attrs = tracks.attrs, {}
    if stated["x"] and not (common_unit(stated["x"]) or microns(stated["x"])):
        notes.append(f"The unit {stated['x'][:20]!r} is unknown, and was taken as pixels.")
    tracks = split_repeats(_sorted(tracks), chosen.repeats, notes)
    if columns.matches(roles["track_id"], columns.VAGUE_IDS) and tracks["track_id"].is_unique:
        cause = f"No two rows share a value of {roles['track_id']}, so it does not number tracks."
        raise columns.ask_for_columns(cause, names, roles)
    tracks.attrs = attrs | {"notes": notes}
    return tracks


def _complete_rows(table: pd.DataFrame, roles: dict[str, str], notes: list[str]) -> pd.DataFrame:
    """The rows with a track, a time and a position, and those as numbers."""
    table = table[table[roles["x"]].ne(roles["x"])]  # the header again, in joined files
    table = table.dropna(how="all")
    total = len(table)
    table = table.dropna(subset=[roles[axis] for axis in "yx"])
    table = table.assign(**{roles[r]: numbers(table[roles[r]]) for r in "tzyx" if r in roles})
    if "z" in roles and table[roles["z"]].isna().all():
        table = table.drop(columns=roles.pop("z"))
    placed = np.isfinite(table[[roles[role] for role in "tzyx" if role in roles]]).all(axis=1)
    if missing := total - placed.sum():
        notes.append(f"{missing} rows without a time or a position were left out.")
    ids = table[roles["track_id"]]
    if pd.api.types.is_numeric_dtype(ids):
        linked = ids.notna() & (ids != -1)
    else:
        linked = ids.notna() & ~ids.astype(str).str.strip().str.lower().isin(NO_TRACK)
    if unlinked := (placed & ~linked).sum():
        notes.append(f"{unlinked} spots that belong to no track were left out.")
    if not (kept := placed & linked).any():
        raise InputError(
            "No row has a track number, a frame and a position. Link the spots into tracks "
            "before exporting them."
        )
    return table if kept.all() else table[kept]


def _count_frames(
    times: pd.Series, unit: str | None, first: int | None, notes: list[str]
) -> tuple[np.ndarray, float | None]:
    """Whole frames, and their interval in seconds if the column tells it.

    `first` is the table's number for frame 0, if known.
    """
    name, values = str(times.name), times.to_numpy()
    ticks = np.sort(pd.unique(values))
    interval = None
    if _is_clock(name, ticks, unit):
        numbers, step = _number_ticks(name, ticks)
        values = numbers[np.searchsorted(ticks, values)]
        interval = seconds(unit, step)
        if not interval:
            notes.append(
                f"The column {name} advances by {step:g}, which was taken as one frame. It names "
                "no unit, so set the frame interval to get speeds in seconds."
            )
    elif first is None and columns.matches(name, columns.FRAMES_FROM_ONE) and ticks[0] >= 1:
        first = 1
    if first:
        values = values - first
        notes.append(f"Frame {first} of the table is the movie's first, and is now frame 0.")
    if values.min() < 0 or values.max() > MAX_FRAME:
        raise InputError(
            f"The column {name} gives frames from {values.min():.0f} to {values.max():.0f}, but "
            f"they must lie between 0 and {MAX_FRAME:,}. Set the number of the first frame "
            "(first_frame), or choose another column."
        )
    return values.astype(np.int64), interval


def _is_clock(name: str, ticks: np.ndarray, unit: str | None) -> bool:
    if seconds(unit) or (ticks != np.round(ticks)).any():
        return True
    spaced = len(ticks) >= FEWEST_TICKS and np.gcd.reduce(np.diff(ticks).astype(np.int64)) > 1
    return bool(spaced) and unit is None and columns.matches(name, columns.TIMES)


def _number_ticks(name: str, ticks: np.ndarray) -> tuple[np.ndarray, float]:
    """The frame of each distinct time, and the time between frames."""
    if len(ticks) == 1:
        return np.zeros(1), 0.0
    gaps = np.diff(ticks)
    steps = gaps / np.median(gaps[gaps < 1.5 * gaps.min()])
    whole = np.round(steps)
    if np.abs(steps - whole).max() > JITTER or np.mean(whole == 1) < 0.5:
        raise InputError(
            f"The times in the column {name} are not evenly spaced (steps from {gaps.min():g} to "
            f"{gaps.max():g}). Add a column of frame numbers, named frame."
        )
    step = float((ticks[-1] - ticks[0]) / whole.sum())
    start = round(ticks[0] / step)
    return np.append(0, np.cumsum(whole)) + (start if 0 <= start < LATEST_START else 0), step


def _timed_interval(table: pd.DataFrame, frames: np.ndarray, units: dict[str, Any]) -> float | None:
    """The frame interval in seconds, from a column of times beside the frames."""
    early, late = frames.argmin(), frames.argmax()
    for name in table.columns:
        if (
            (span := frames[late] - frames[early])
            and units[name]
            and columns.matches(name, columns.TIMES)
        ):
            times = to_numbers(table[name])
            if interval := seconds(units[name], (times.iloc[late] - times.iloc[early]) / span):
                return interval
    return None


def _to_microns(
    tracks: pd.DataFrame, stated: dict[str, str | None], pixel_size: float | None
) -> pd.DataFrame:
    """Convert positions whose axes have the `stated` units, or those in attrs.

    ``attrs["pixel_size"]`` is set only if it is known, or the positions stay in pixels.
    """
    own = Calibration.of(tracks)
    unit = stated["x"] or stated["y"] or own.unit
    attrs = tracks.attrs | {"frame_interval": own.frame_interval, "time_unit": own.time_unit}
    if length := microns(unit):
        # A pixel size that replaces the file's own corrects the positions too.
        fix = pixel_size / own.pixel_size if pixel_size and "pixel_size" in attrs else 1
        factors = {axis: (microns(name) or length) * fix for axis, name in stated.items()}
        attrs |= {"unit": "µm"}
    else:
        factors = dict.fromkeys(stated, pixel_size or 1.0)
        attrs |= {"unit": "px" if any(stated.values()) else unit, "pixel_size": 1.0}
    if pixel_size:
        attrs.pop("in_image_units", None)
    return scale_positions(tracks, factors, attrs | calibration(pixel_size, None))


def _track_ids(ids: pd.Series) -> tuple[np.ndarray, dict[str, Any]]:
    """Whole numbers for the tracks, and a column with their names if they had other ids."""
    if pd.api.types.is_integer_dtype(ids) and ids.min() >= 0:
        return ids.to_numpy(np.int64), {}
    codes, distinct = pd.factorize(ids)
    values = to_numbers(pd.Series(distinct)).to_numpy()
    whole = (values >= 0) & (values < 2**53) & (values == np.round(values))
    if whole.all():
        return values.astype(np.int64)[codes], {}
    names = pd.Series(distinct).astype(str).str.strip()
    numbered = pd.Index(natsorted(sorted(set(names)))).get_indexer(names)
    return numbered[codes].astype(np.int64), {"track_name": names.to_numpy()[codes]}


def _signals(table: pd.DataFrame, roles: dict[str, str]) -> dict[str, np.ndarray]:
    """The other columns of numbers, by name."""
    signals: dict[str, np.ndarray] = {}
    for label, column in table.items():
        name = str(label)
        if name in roles.values():
            continue
        if name == "track_name" or pd.api.types.is_bool_dtype(column.dtype):
            signals[name] = column.to_numpy()
        elif to_numbers(column.dropna().head(PROBED_ROWS)).notna().mean() > 0.5:
            while name in signals or name in columns.PATTERNS:
                name += "_2"
            signals[name] = to_numbers(column).to_numpy()
    return signals


def _sorted(tracks: pd.DataFrame) -> pd.DataFrame:
    ids, frames = tracks["track_id"].to_numpy(), tracks["t"].to_numpy()
    span = int(frames.max()) + 1
    if (int(ids.max()) + 1) * span >= 2**63:
        ids = pd.factorize(ids, sort=True)[0]
    order = np.argsort(ids * span + frames, kind="stable")
    return pd.DataFrame({name: tracks[name].array.take(order) for name in tracks}, copy=False)
