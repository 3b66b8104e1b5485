"""The user's own regions as agents."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from ..core.data import in_memory
from ..core.errors import InputError
from ..core.rows import Rows, frame_steps
from .motion import is_crowd


def pool_by_label(rows: Rows, labels: Any, remove_drift: bool) -> Rows:
    """Make each region of a (y, x) or (t, y, x) label image one agent, the mean of its members.

    A few regions cannot tell drift from their own motion, but a crowd outside them can.
    """
    label, steps = _label_of(rows, in_memory(labels)), frame_steps(rows)
    inside, outside = label > 0, (label == 0) & np.isfinite(steps[:, 0])
    if len(np.unique(label[inside])) < 2:
        raise InputError(
            "At least 2 regions must hold cells, or vectors that do not also see another region. "
            "Draw larger or more regions."
        )
    if remove_drift and is_crowd(rows, outside):
        count = rows.sum_by_frame(outside).clip(1)[:, None]
        steps -= rows.sum_by_frame(np.where(outside[:, None], steps, 0)) / count
    members = np.column_stack([rows.points, steps, *rows.columns.values()])[inside]
    means = pd.DataFrame(members).groupby([rows.frame[inside], label[inside]]).mean()
    points, steps, columns = np.split(means.to_numpy(), [3, 3 + rows.ndim], axis=1)
    agent, ids = pd.factorize(means.index.get_level_values(1), sort=True)
    return replace(
        rows,
        kind="labels",
        ids=pd.Index(ids, name="label"),
        agent=agent.astype(np.int32),
        frame=means.index.get_level_values(0).to_numpy(np.int32, copy=True),
        points=points.copy(),
        columns=dict(zip(rows.columns, columns.T.copy(), strict=True)),
        footprint=0.0,
        grid=None,
        steps=steps.copy(),
        masked=None,
    )


def _label_of(rows: Rows, labels: np.ndarray) -> np.ndarray:
    if labels.ndim not in (2, 3) or labels.dtype.kind not in "biu":
        raise InputError("Regions are a (y, x) or (t, y, x) image of whole-number labels.")
    if labels.ndim == 3 and rows.frame.max() >= len(labels):
        raise InputError(f"The regions have {len(labels)} frames, which is fewer than the data.")
    if rows.footprint:
        labels = _without_borders(labels, round(rows.footprint / rows.calibration.pixel_size) | 1)
    y, x = np.rint(rows.points[:, 1:] / rows.calibration.pixel_size).astype(int).T
    seen = (y >= 0) & (y < labels.shape[-2]) & (x >= 0) & (x < labels.shape[-1])
    label = np.zeros(len(rows), np.int64)
    label[seen] = labels[(rows.frame[seen], y[seen], x[seen])[-labels.ndim :]]
    return label


def _without_borders(labels: np.ndarray, width: int) -> np.ndarray:
    """Mark with -1 a strip between regions, whose vectors would see the cells of both."""
    labels = labels.astype(np.int32)
    highest = ndimage.maximum_filter(labels, width, axes=(-2, -1))
    lowest = ndimage.minimum_filter(np.where(labels > 0, labels, 2**31 - 1), width, axes=(-2, -1))
    return np.where(lowest < highest, -1, labels)
