"""Tracks from label images: a Labels layer, or a Cell Tracking Challenge folder."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.data import Calibration, as_volumes
from ...core.errors import InputError
from ...core.rows import length
from ...settings.tracking import TrackingSettings
from ...tracking.masks import is_binary, link_masks, mask_diameter, measure_masks
from ...tracking.movie import in_units, plane_spacing
from ..files import damaged, reading
from ..stacks.images import labelled
from ..stacks.opening import open_image

LINEAGE_FILES = ("man_track.txt", "res_track.txt", "TRA/man_track.txt")
# Shares of the steps in which a label leaps away from the cell that linking follows.
STRAYS = 0.005  # a tracker's own slips stay below this
MANY_STRAYS = 0.1  # above this, even labels that do not count from 1 in each frame are untracked
LEAP = 3  # times the linked step, and one diameter more
RELINKED = (
    "These labels are numbered afresh in each frame, so they were linked into tracks. The column "
    "label has their numbers."
)


def label_centres(labels: Any, *, tracked: bool = False) -> pd.DataFrame:
    """One row for each label and frame, in the units of `labels`.

    Unless they are known to be `tracked`, labels that do not stay with their cells are linked.
    """
    movie = as_volumes(_time_first(labelled(labels)))
    depth = plane_spacing(movie, TrackingSettings())
    cells = measure_masks(movie, depth, [], binary=not tracked and is_binary(movie))
    diameter = mask_diameter(cells, movie, depth)
    leaps = _label_steps(cells) > diameter
    if not tracked and len(movie) > 1 and (leaps.mean() > STRAYS or cells["label"].is_unique):
        linked = link_masks(cells, movie, depth)
        if _renumbered(linked):
            linked.attrs["notes"].append(RELINKED)
            return linked
    table = in_units(cells, movie, diameter, depth).rename(columns={"label": "track_id"})
    table.attrs = Calibration.of(movie).attrs
    return table


def _label_steps(cells: pd.DataFrame) -> np.ndarray:
    """How far each row's label has moved by its next frame, or NaN."""
    axes = [axis for axis in "zyx" if axis in cells]
    steps = cells.sort_values("t").groupby("label")[axes].diff(-1)
    return length(steps.sort_index().to_numpy())


def _renumbered(linked: pd.DataFrame) -> bool:
    """Whether labels leap away, or end, where their cells plainly go on."""
    followed = _label_steps(linked.assign(label=linked["track_id"]))
    stays = _label_steps(linked) <= LEAP * followed + linked.attrs["diameter"]
    frames = linked.groupby("t")["label"]
    counted = (frames.max() == frames.size()).all()
    strays = np.sum(~stays & (followed >= 0))
    return bool(strays > (STRAYS if counted else MANY_STRAYS) * np.sum(followed >= 0))


def lineage_file(path: Path) -> Path | None:
    """The list of tracks that marks a Cell Tracking Challenge folder."""
    if path.name in LINEAGE_FILES:
        return path
    return next((path / name for name in LINEAGE_FILES if (path / name).is_file()), None)


def read_challenge(lineage: Path) -> pd.DataFrame:
    """The centres of the label images beside a Cell Tracking Challenge list of tracks."""
    with reading(lineage):
        listed = pd.read_csv(lineage, sep=r"\s+", names=["id", "start", "end", "parent"], dtype=int)
    table = label_centres(open_image(lineage.parent), tracked=True)
    if listed["end"].max() > table["t"].max():
        raise damaged(lineage.parent, f"{lineage.name} lists more frames than it has images")
    if daughters := int((listed["parent"] > 0).sum()):
        table.attrs["notes"] = [f"{daughters} tracks start where a parent track ends."]
    return table


def _time_first(image: xr.DataArray) -> xr.DataArray:
    single = [axis for axis in image.dims[:-2] if image.sizes[axis] == 1]
    image = image.squeeze(single, drop=True)
    axes = {3: ("t", "y", "x"), 4: ("t", "z", "y", "x")}.get(image.ndim, ())
    if {*axes} == {*image.dims}:
        return image.transpose(*axes)
    names = dict(zip(image.dims, axes, strict=False))
    if not axes or any(old != new and "dim_" not in str(old) for old, new in names.items()):
        raise InputError(
            "Labels to track need the axes (t, y, x) or (t, z, y, x), but these have "
            f"{dict(image.sizes)}."
        )
    return image.rename(names)
