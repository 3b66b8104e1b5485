"""Read tracks from any supported file, folder or label images, and line them up with a movie."""

from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from ...core.data import Calibration, as_stack, rescale_tracks
from ...core.errors import InputError
from ...settings.options import with_options
from ...settings.reading import TrackOptions, TrackSettings
from .. import tables
from ..files import Location, existing, is_zarr, refuse_known, suffix_of
from ..stacks.formats import SUFFIXES as IMAGES
from ..stacks.opening import open_image
from .columns import distinct_columns, is_known, recognise
from .frames import MOVIE_FRAME
from .labels import lineage_file, read_challenge
from .layouts import as_long, has_track_files, read_mtrackj, read_track_files, refuse_poses
from .lineages import geff_group, read_geff, read_trackmate
from .pieces import cell_centres
from .scenes import may_name_scenes
from .tidying import tidy_tracks, wells_of_scenes

MOSTLY_INSIDE = 0.9  # of the positions: fewer in the movie are noted, as the units may be wrong


@with_options(TrackSettings)
def read_tracks(path: Location, **options: Unpack[TrackOptions]) -> pd.DataFrame:
    """Read the tracks that a tracker saved.

    Parameters
    ----------
    path : str or path
        A text table or an Excel workbook (TrackMate, Imaris, Manual Tracking, CellProfiler,
        trackpy, btrack, napari...), TrackMate XML, MTrackJ, GEFF, a folder with a table for each
        track, a Cell Tracking Challenge folder, or label images, which are linked if they are
        numbered afresh in each frame.
    **options

    Returns
    -------
    DataFrame
        ``track_id``, ``t`` (frames from 0), ``z`` if present, ``y``, ``x``, and the other columns
        of numbers, sorted by track and frame. Its attrs hold ``unit``, ``frame_interval``,
        ``time_unit``, ``pixel_size`` if known, and ``notes`` on what was left out or split.

    Raises
    ------
    UnknownColumnsError
        If the columns need mapping with ``columns``.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "spots.csv")
    ...     _ = path.write_text("Track;Frame;X;Y\\n7;0;4,5;10\\n7;1;6;10\\n")
    ...     read_tracks(path, pixel_size=2)
       track_id  t     y     x
    0         7  0  20.0   9.0
    1         7  1  20.0  12.0
    """
    return tidy_tracks(_spots(existing(path), TrackSettings(**options)), **options)


@with_options(TrackSettings)
def tracks_from_labels(labels: Any, **options: Unpack[TrackOptions]) -> pd.DataFrame:
    """Follow the centre of each label. Labels that are numbered afresh in each frame are linked.

    Parameters
    ----------
    labels : DataArray or array (t, y, x) or (t, z, y, x)
        Whole numbers, with 0 as background. It is read one frame at a time.
    **options

    Returns
    -------
    DataFrame
        As from `read_tracks`, with each label's ``area`` in pixels.

    Examples
    --------
    >>> tracks_from_labels([[[5, 5, 0, 0, 0]] * 2, [[0, 0, 5, 5, 0]] * 2])
       track_id  t    y    x  area
    0         5  0  0.5  0.5   4.0
    1         5  1  0.5  2.5   4.0
    """
    return tidy_tracks(cell_centres(labels), **options)


def align_tracks(tracks: pd.DataFrame, stack: Any) -> pd.DataFrame:
    """Put tracks in the units and frames of the movie that they came from.

    Parameters
    ----------
    tracks : DataFrame
        From `read_tracks` or `tidy_tracks`.
    stack : DataArray or array (t, y, x)

    Returns
    -------
    DataFrame
        A copy with the stack's calibration. Rows outside a crop or a time range are kept.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> tracks = tidy_tracks(pd.DataFrame({"track_id": 7, "t": [0, 1], "y": 10, "x": [4, 6]}))
    >>> movie = xr.DataArray(np.zeros((2, 32, 32)), attrs={"pixel_size": 0.5})
    >>> align_tracks(tracks, movie).x.tolist()
    [2.0, 3.0]
    """
    stack = as_stack(stack)
    own, movie = Calibration.of(tracks), Calibration.of(stack)
    notes = list(tracks.attrs.get("notes", []))
    tracks = rescale_tracks(tracks, movie)
    timed = own if movie.time_unit == "frame" else movie
    tracks.attrs |= {"frame_interval": timed.frame_interval, "time_unit": timed.time_unit}
    frames = stack["t"].to_numpy()
    if MOVIE_FRAME in tracks:  # only the movie's time range has its interval
        tracks = tracks.assign(t=tracks[MOVIE_FRAME].astype("int64")).drop(columns=MOVIE_FRAME)
        tracks = tracks[tracks["t"].between(frames[0], frames[-1])].reset_index(drop=True)
    if (frames[0], tracks["t"].min(), tracks["t"].max()) == (0, 1, len(frames)):
        tracks = tracks.assign(t=tracks["t"] - 1)
        notes.append("The tracks count the movie's frames from 1, and now count from 0.")
    inside = tracks["t"].between(frames[0], frames[-1])
    for axis in "yx":
        first, last = stack[axis].to_numpy()[[0, -1]]
        inside &= (tracks[axis] / movie.pixel_size).between(first - 1, last + 1)
    if not inside.any():
        raise InputError(
            "No tracked position lies within the movie's frames and area. Check that they belong "
            "together, and check the pixel size and the unit of the positions."
        )
    if inside.mean() < MOSTLY_INSIDE:
        notes.append(f"{1 - inside.mean():.0%} of the tracked positions lie outside the movie.")
    tracks.attrs["notes"] = notes
    return tracks


def track_scenes(path: Path, chosen: TrackSettings) -> list[str]:
    """For each movie in a file or folder of tracks, its well, or "" if that is not known."""
    if suffix_of(path) in tables.TEXT and not lineage_file(path):
        names = tables.read_text(path, is_known, rows=1).columns
        possible = "scene" in chosen.columns or any(map(may_name_scenes, names))
    else:
        possible = suffix_of(path) in tables.EXCEL or (path.is_dir() and has_track_files(path))
    return wells_of_scenes(_spots(path, chosen), chosen) if possible else [""]


def _spots(path: Path, chosen: TrackSettings) -> pd.DataFrame:
    def wanted(name: str) -> bool:
        return is_known(name) or name in chosen.columns.values()

    suffix = suffix_of(path)
    refuse_known(path)
    if lineage := lineage_file(path):
        return read_challenge(lineage)
    if is_zarr(path) and (group := geff_group(path)):
        return read_geff(group)
    if path.is_dir() and has_track_files(path):
        return read_track_files(path, wanted)
    if path.is_dir() or suffix in IMAGES:
        return cell_centres(open_image(path, scene=chosen.scene))
    if suffix == ".xml":
        return read_trackmate(path)
    if suffix == ".mdf":
        return read_mtrackj(path)
    if suffix in tables.EXCEL:
        sheet = chosen.sheet or _track_sheet(path, wanted, chosen)
        return tables.read_workbook(path, wanted, only=sheet)[sheet]
    # The first rows are enough to refuse the wrong table, however large it is.
    head = tables.read_text(path, wanted, rows=50)
    if "x" not in chosen.columns:
        refuse_poses(path, head)
    _recognise(head, chosen)
    return tables.read_text(path, wanted)


def _recognise(head: pd.DataFrame, chosen: TrackSettings) -> None:
    recognise(list(distinct_columns(as_long(head, chosen.columns))), chosen.columns)


def _track_sheet(path: Path, wanted: tables.IsKnown, chosen: TrackSettings) -> str:
    """The one sheet that holds tracks, or else the likeliest, whose columns will be asked for."""
    heads = tables.read_workbook(path, wanted, rows=tables.HEAD_ROWS)
    fitting = []
    for name, head in heads.items():
        try:
            _recognise(head, chosen)
        except InputError:
            continue
        fitting.append(name)
    if len(fitting) > 1:
        raise InputError(
            f"Several sheets of {path.name} hold tracks: {', '.join(fitting)}. Set Sheet to one."
        )
    return max(fitting or heads, key=lambda name: sum(map(wanted, heads[name].columns)))
