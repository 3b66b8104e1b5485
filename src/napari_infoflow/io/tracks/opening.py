"""Read tracks from any supported file or folder."""

from pathlib import Path
from typing import Any

import pandas as pd

from ...core.errors import InputError
from ...settings.reading import TrackSettings
from .. import tables
from ..files import Location, existing, is_zarr
from ..stacks.opening import SUFFIXES as IMAGES
from ..stacks.opening import open_image
from . import graphs, labels
from .columns import distinct_columns, is_known, recognise
from .tidying import tidy_tracks


def read_tracks(path: Location, **settings: Any) -> pd.DataFrame:
    """Read the tracks that a tracker saved.

    Parameters
    ----------
    path : str or path
        A text table or an Excel workbook (TrackMate, Imaris, Manual Tracking, CellProfiler,
        trackpy, btrack, napari...), TrackMate XML, GEFF, a Cell Tracking Challenge folder, or
        label images in which each cell keeps its label.
    **settings
        Fields of `TrackSettings`: ``columns``, ``sheet``, ``unit``, ``pixel_size``,
        ``frame_interval``, ``first_frame`` and ``repeats``.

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
    """
    return tidy_tracks(_spots(existing(path), TrackSettings(**settings)), **settings)


def _spots(path: Path, chosen: TrackSettings) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if lineage := labels.lineage_file(path):
        return labels.read_challenge(lineage)
    if is_zarr(path) and (group := graphs.geff_group(path)):
        return graphs.read_geff(group)
    if path.is_dir() or suffix in IMAGES:
        return labels.label_centres(open_image(path))
    if suffix == ".xml":
        return graphs.read_trackmate(path)

    def wanted(name: str) -> bool:
        return is_known(name) or name in chosen.columns.values()

    if suffix in tables.EXCEL:
        sheet = chosen.sheet or _track_sheet(path, wanted, chosen)
        return tables.read_workbook(path, wanted, only=sheet)[sheet]
    # The first rows are enough to refuse the wrong table, however large it is.
    recognise(list(distinct_columns(tables.read_text(path, wanted, rows=50))), chosen.columns)
    return tables.read_text(path, wanted)


def _track_sheet(path: Path, wanted: tables.IsKnown, chosen: TrackSettings) -> str:
    """The one sheet that holds tracks, or else the likeliest, whose columns will be asked for."""
    heads = tables.read_workbook(path, wanted, rows=tables.HEAD_ROWS)
    fitting = []
    for name, head in heads.items():
        try:
            recognise(list(distinct_columns(head)), chosen.columns)
        except InputError:
            continue
        fitting.append(name)
    if len(fitting) > 1:
        raise InputError(
            f"Several sheets of {path.name} hold tracks: {', '.join(fitting)}. Set Sheet to one."
        )
    return max(fitting or heads, key=lambda name: sum(map(wanted, heads[name].columns)))
