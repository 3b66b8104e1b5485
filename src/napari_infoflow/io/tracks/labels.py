"""Tracks from label images: a Labels layer, or a Cell Tracking Challenge folder."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.data import Calibration, in_memory
from ...core.errors import InputError
from ...work import tell_progress
from ..files import damaged, reading
from ..stacks.images import labelled
from ..stacks.opening import open_image

LINEAGE_FILES = ("man_track.txt", "res_track.txt", "TRA/man_track.txt")
FEWEST_TO_JUDGE = 10  # cells a frame
MOST_JUMPS = 0.25  # of the steps: a tracked cell hardly ever moves further than the cells' spacing


def label_centres(labels: Any) -> pd.DataFrame:
    """One row for each label and frame, in the units of `labels`."""
    image = _time_first(labelled(labels))
    frames = []
    for index, frame in enumerate(image["t"].to_numpy()):
        tell_progress("Measuring labels", index, len(image))
        frames.append(_centres(in_memory(image.variable[index])).assign(t=frame))
    table = pd.concat(frames, ignore_index=True)
    if table.empty:
        raise InputError("These label images are empty: every pixel is 0.")
    _check_persistent(table, image.sizes["y"] * image.sizes["x"])
    scale = Calibration.of(image)
    for axis in table.columns.intersection(["z", "y", "x"]):
        step = image.attrs.get("z_step") if axis == "z" else None
        table[axis] = (table[axis] + int(image[axis][0])) * (step or scale.pixel_size)
    table.attrs = scale.attrs
    return table


def lineage_file(path: Path) -> Path | None:
    """The list of tracks that marks a Cell Tracking Challenge folder."""
    if path.name in LINEAGE_FILES:
        return path
    return next((path / name for name in LINEAGE_FILES if (path / name).is_file()), None)


def read_challenge(lineage: Path) -> pd.DataFrame:
    """The centres of the label images beside a Cell Tracking Challenge list of tracks."""
    with reading(lineage):
        listed = pd.read_csv(lineage, sep=r"\s+", names=["id", "start", "end", "parent"], dtype=int)
    table = label_centres(open_image(lineage.parent))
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


def _centres(frame: np.ndarray) -> pd.DataFrame:
    flat = frame.ravel()
    # Runs of one label along a row are far fewer than pixels.
    changes = np.append(True, flat[1:] != flat[:-1])
    changes[:: frame.shape[-1]] = True
    starts = np.flatnonzero(changes)
    lengths = np.diff(starts, append=flat.size)
    labelled_runs = flat[starts] != 0
    starts, lengths = starts[labelled_runs], lengths[labelled_runs]
    ids, run_label = np.unique(flat[starts], return_inverse=True)
    if ((ids != np.round(ids)) | (ids < 0)).any():
        raise InputError("Labels must be whole numbers from 0 up. This is an intensity image.")
    *outer, left = np.unravel_index(starts, frame.shape)
    middles = dict(zip("zyx"[-frame.ndim :], (*outer, left + (lengths - 1) / 2), strict=True))
    area = np.bincount(run_label, lengths)
    centres = {axis: np.bincount(run_label, at * lengths) / area for axis, at in middles.items()}
    return pd.DataFrame({"track_id": ids.astype(np.int64), **centres, "area": area})


def _check_persistent(table: pd.DataFrame, pixels: int) -> None:
    """Refuse a segmentation that numbers each frame afresh, so that labels jump between cells."""
    cells = len(table) / table["t"].nunique()
    steps = table.groupby("track_id")[["y", "x"]].diff().dropna()
    jumps = np.hypot(steps["y"], steps["x"]) > np.sqrt(pixels / cells)
    if cells >= FEWEST_TO_JUDGE and len(jumps) and jumps.mean() > MOST_JUMPS:
        raise InputError(
            f"These labels jump from cell to cell in {jumps.mean():.0%} of their steps, so they "
            "are a segmentation that was not tracked. Track it first, for example in TrackMate."
        )
