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
from ..tables import numbers, one_spelling, to_numbers
from . import columns
from .frames import clock_seconds, count_frames, paced
from .layouts import as_long
from .lineages import split_repeats
from .scenes import one_scene, scene_columns, scenes_in, wells_of

NO_TRACK = ("", "-1", "none", "total", "sum", "mean", "average")  # or a spreadsheet's last row
PROBED_ROWS = 100  # a column is a signal if most of its first values are numbers
APPLIED = "applied"  # the key in attrs for the settings that a table has had


@with_options(TrackSettings)
def tidy_tracks(table: pd.DataFrame, **options: Unpack[TrackOptions]) -> pd.DataFrame:
    """Recognise the columns and units of a track table that is already in memory.

    Parameters
    ----------
    table : DataFrame
        A row for each cell and frame, or a group of columns for each cell. It is left unchanged.
        Settings that it has had already are not applied again.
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
    table, roles, units = _recognised(table, chosen)
    attrs, names = table.attrs, list(table.columns)
    table.attrs, notes, had = {}, list(attrs.get("notes", [])), attrs.get(APPLIED, {})
    table = one_scene(_complete_rows(table, roles, notes), roles, chosen.scene, notes)
    if columns.matches(roles["x"], "positionx") and columns.matches(roles["t"], "time|timeindex"):
        # Imaris gives the unit in a column of its own.
        named = (str(table[name].iloc[0]) for name in names if columns.matches(name, "unit"))
        units[roles["x"]] = units[roles["x"]] or next(named, None)
    first = _first_frame(table, roles, units, chosen, had)
    shift = first - had.get("first_frame", 0)
    frames, interval = count_frames(table[roles["t"]], units[roles["t"]], shift, notes)

    ids, track_names = _track_ids(table[roles["track_id"]])
    positions = {axis: table[roles[axis]].to_numpy() for axis in "zyx" if axis in roles}
    signals, clocks = _signals(table, roles, units, notes)
    tracks = pd.DataFrame(
        {"track_id": ids, "t": frames, **positions, **signals, **track_names}, copy=False
    )
    if "z" in tracks and not tracks["z"].any():
        del tracks["z"]
    tracks = _sorted(tracks)
    if not (interval or had):
        tracks, interval = paced(tracks, clocks, chosen.frame_interval, notes)
    # TrackMate measures in the units of its image, and older tables do not name them.
    if not (units[roles["x"]] or "unit" in attrs) and columns.matches(roles["x"], "positionx"):
        attrs["in_image_units"] = True
    tracks.attrs = attrs | calibration(None, chosen.frame_interval or interval)
    stated = {axis: units[roles[axis]] for axis in "xyz" if axis in tracks}
    tracks = _to_microns(tracks, stated, chosen, notes)
    attrs, tracks.attrs = tracks.attrs, {}
    tracks = split_repeats(tracks, chosen.repeats, notes)
    if columns.matches(roles["track_id"], columns.VAGUE_IDS) and tracks["track_id"].is_unique:
        cause = f"No two rows share a value of {roles['track_id']}, so it does not number tracks."
        raise columns.ask_for_columns(cause, names, roles)
    attrs[APPLIED] |= {"first_frame": first, "columns": had.get("columns", {}) | chosen.columns}
    tracks.attrs = attrs | {"notes": notes}
    return tracks


def wells_of_scenes(table: pd.DataFrame, chosen: TrackSettings) -> list[str]:
    """For each movie in a tracker's table, its well, or "" if that is not known."""
    table, roles, _ = _recognised(table, chosen)
    table = _complete_rows(table, roles, [])
    names = scene_columns(table, roles)
    return wells_of(scenes_in(table, names)[1]) if names else [""]


def _recognised(
    table: pd.DataFrame, chosen: TrackSettings
) -> tuple[pd.DataFrame, dict[str, str], dict[str, Any]]:
    """A long table with attrs of its own, the column for each role, and each column's unit."""
    table = as_long(table, chosen.columns)
    attrs = {key: value for key, value in table.attrs.items() if key not in ("units", "title")}
    units, table = table.attrs.get("units", {}), columns.distinct_columns(table)
    names = list(table.columns)
    given: dict[Any, str] = chosen.columns
    if not {"track_id", "t", "y", "x"} <= {*names}:
        attrs.pop(APPLIED, None)
    if had := attrs.get(APPLIED):  # the columns that were chosen then have our names now
        before = had.get("columns", {})
        given = {r: name for r, name in given.items() if name in names and name != before.get(r)}
        scaled = attrs.get("unit", "px") != "px"
        if scaled and {given.get(axis, axis) for axis in "zyx"} - {*"zyx"}:
            raise InputError("To take positions from other columns, read the tracks again.")
        given = {role: role for role in columns.PATTERNS if role in names} | given
    roles = columns.recognise(names, given)
    units = {name: columns.split_unit(name)[1] for name in names} | units
    for name in names:
        if (
            columns.matches(name, columns.TIMES)
            and (taken := clock_seconds(table[name])) is not None
        ):
            table[name], units[name] = taken, "s"
    if "time_unit" in attrs and roles["t"] == "t" and not units["t"]:
        units["t"] = "frame"  # one of our own tables
    table.attrs = attrs
    return table, roles, units


def _first_frame(
    table: pd.DataFrame,
    roles: dict[str, str],
    units: dict[str, Any],
    chosen: TrackSettings,
    had: dict[str, Any],
) -> int:
    """The number that the tracker gave to the movie's first frame."""
    if chosen.first_frame is not None or had:
        return had["first_frame"] if chosen.first_frame is None else chosen.first_frame
    name = roles["t"]
    imaris = columns.matches(roles["x"], "positionx") and columns.matches(name, "time")
    from_one = imaris or columns.matches(name, columns.FRAMES_FROM_ONE)
    return int(from_one and not seconds(units[name]) and table[name].min() >= 1)


def _complete_rows(table: pd.DataFrame, roles: dict[str, str], notes: list[str]) -> pd.DataFrame:
    """The rows with a track, a time and a position, and those as numbers."""
    if not pd.api.types.is_numeric_dtype(table[roles["x"]]):
        table = table[table[roles["x"]].ne(roles["x"])]  # the header again, in joined files
    table = table.dropna(how="all")
    total = len(table)
    table = table.dropna(subset=[roles[axis] for axis in "yx"])
    table = table.assign(**{roles[r]: numbers(table[roles[r]]) for r in "tzyx" if r in roles})
    if "z" in roles and table[roles["z"]].isna().all():
        table = table.drop(columns=roles.pop("z"))
    placed = np.all([np.isfinite(table[roles[role]]) for role in "tzyx" if role in roles], axis=0)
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


def _to_microns(
    tracks: pd.DataFrame, stated: dict[str, str | None], chosen: TrackSettings, notes: list[str]
) -> pd.DataFrame:
    """Convert positions whose axes have the `stated` units, or those in attrs.

    An earlier conversion is undone first. ``attrs["pixel_size"]`` is set only if it is known, or
    the positions stay in pixels.
    """
    own, size = Calibration.of(tracks), chosen.pixel_size
    attrs = tracks.attrs | {"frame_interval": own.frame_interval, "time_unit": own.time_unit}
    had = attrs.get(APPLIED, {})
    known = own.pixel_size if own.unit != "px" and "pixel_size" in attrs else None
    # The pixel size that the tracker itself used for lengths: another one corrects them.
    used = had.get("tracker_pixel") if had else known
    unit = chosen.unit or stated["x"] or stated["y"] or had.get("unit", own.unit)
    if not (common_unit(unit) or microns(unit) or unit in (own.unit, had.get("unit"))):
        notes.append(f"The unit {unit[:20]!r} is unknown, and was taken as pixels.")

    def per_unit(name: str | None, size: float | None) -> float:
        length = microns(name)
        return length * (size / used if size and used else 1) if length else size or 1.0

    done = per_unit(had["unit"], known) if had else 1.0
    if had and own.unit == "px" and unit == had["unit"]:  # perhaps back on a movie's pixels
        factors = dict.fromkeys(stated, size or 1.0)
    else:
        size = size or (known if had or microns(unit) else None)
        factors = dict.fromkeys(stated, per_unit(unit, size) / done)
        if not chosen.unit and microns(unit):  # z may have a unit of its own
            factors |= {a: per_unit(name, size) for a, name in stated.items() if microns(name)}
        attrs.pop("pixel_size", None)
        bare = unit if unit == own.unit else "px"
        attrs |= {"unit": "µm"} if microns(unit) else {"unit": bare, "pixel_size": 1.0}
    attrs |= calibration(size, None)
    step = chosen.z_spacing or had.get("z_spacing")
    if (
        step
        and "z" in stated
        and not microns(stated["z"])
        and (own.unit != "px" or "z_spacing" not in had)
    ):
        if attrs["unit"] != "µm":
            raise InputError("The plane spacing is in µm, so set the pixel size too.")
        factors["z"] = step / had.get("z_spacing", attrs.pop("z_step", done))
    elif "z" in stated and not (had or microns(stated["z"] or unit)) and (size or stated["z"]):
        notes.append("z was taken to be in the unit of x. If it counts planes, set their spacing.")
    if chosen.pixel_size or chosen.unit:
        attrs.pop("in_image_units", None)
    applied = {"unit": unit, "tracker_pixel": used, "z_spacing": step}
    attrs[APPLIED] = {name: value for name, value in applied.items() if value}
    return scale_positions(tracks, factors, attrs)


def _track_ids(ids: pd.Series) -> tuple[np.ndarray, dict[str, Any]]:
    """Whole numbers for the tracks, and a column with their names if they had other ids."""
    if pd.api.types.is_integer_dtype(ids) and ids.min() >= 0:
        return ids.to_numpy(np.int64), {}
    codes, distinct = pd.factorize(ids)
    values = to_numbers(pd.Series(distinct)).to_numpy()
    whole = (values >= 0) & (values < 2**53) & (values == np.round(values))
    if whole.all():
        return values.astype(np.int64)[codes], {}
    names = pd.Series(one_spelling(map(str, distinct)))
    numbered = pd.Index(natsorted(sorted(set(names)))).get_indexer(names)
    return numbered[codes].astype(np.int64), {"track_name": names.to_numpy()[codes]}


def _signals(
    table: pd.DataFrame, roles: dict[str, str], units: dict[str, Any], notes: list[str]
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The other columns of numbers by name, and the units of those that are times."""
    signals: dict[str, np.ndarray] = {}
    clocks = {}
    for label, column in table.items():
        name = str(label)
        if name in roles.values():
            continue
        timed = columns.matches(name, columns.TIMES) and seconds(units[name])
        if name == "track_name" or pd.api.types.is_bool_dtype(column.dtype):
            signals[name] = column.to_numpy()
        elif timed or to_numbers(column.dropna().head(PROBED_ROWS)).notna().mean() > 0.5:
            values = numbers(column, words=True).to_numpy()
            if words := int((np.isnan(values) & column.notna().to_numpy()).sum()):
                notes.append(f"{words} cells of {name} hold words, and count as missing.")
            while name in signals or name in columns.PATTERNS:
                name += "_2"
            signals[name] = values
            if columns.matches(str(label), columns.TIMES):
                clocks[name] = units[str(label)]
    return signals, clocks


def _sorted(tracks: pd.DataFrame) -> pd.DataFrame:
    ids, frames = tracks["track_id"].to_numpy(), tracks["t"].to_numpy()
    span = int(frames.max()) + 1
    if (int(ids.max()) + 1) * span >= 2**63:
        ids = pd.factorize(ids, sort=True)[0]
    order = np.argsort(ids * span + frames, kind="stable")
    return pd.DataFrame({name: tracks[name].array.take(order) for name in tracks}, copy=False)
