"""From any tracker's table to ours: track_id, t, y, x, in known units."""

from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from ...core.errors import InputError
from ...settings.reading import TrackSettings
from ..tables import numbers, to_numbers
from ..units import calibration, is_unit
from . import columns
from .frames import count_frames, interval_from
from .links import split_repeats
from .scaling import to_microns

SAMPLE_ROWS = 100
NO_TRACK = ("", "-1", "none", "total", "sum", "mean", "average")  # or a spreadsheet's last row


def tidy_tracks(table: pd.DataFrame, **settings: Any) -> pd.DataFrame:
    """Recognise the columns and units of a track table that is already in memory.

    Parameters
    ----------
    table : DataFrame
        One row for each cell and frame. It is left unchanged.
    **settings
        Fields of `TrackSettings`.

    Returns
    -------
    DataFrame
        As from `read_tracks`.
    """
    chosen = TrackSettings(**settings)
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
    frames, interval = count_frames(table[roles["t"]], units[roles["t"]], first, notes)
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
    tracks = to_microns(tracks, stated, chosen.pixel_size)
    attrs, tracks.attrs = tracks.attrs, {}
    if stated["x"] and not is_unit(stated["x"]):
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


def _timed_interval(table: pd.DataFrame, frames: np.ndarray, units: dict[str, Any]) -> float | None:
    clocks = (name for name in table.columns if columns.matches(name, columns.TIMES))
    intervals = (interval_from(frames, to_numbers(table[n]), units[n]) for n in clocks if units[n])
    return next(filter(None, intervals), None)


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
        elif to_numbers(column.dropna().head(SAMPLE_ROWS)).notna().mean() > 0.5:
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
