"""What is measured on rows to make agents: brightness, bleaching and drawn regions."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage
from skimage.transform import integral_image

from ...core.data import as_stack, in_memory
from ...core.errors import InputError
from ...core.rows import Rows, as_rows, frame_steps
from ...core.signals import SIGNALS, SignalKind
from ...flow import extent, grain_size
from ...settings.influence import AgentInputs, SignalSettings
from ...work import tell_progress
from .scales import is_crowd, spacing
from .signals import FROM_IMAGES

_BLEACHING_FIT = 0.7  # the correlation at which a decay explains half of the floor's variance
_FEWEST_FOR_BLEACHING = 8  # frames; fewer fit some decay by chance


def measured_rows(
    data: Any, kinds: Collection[SignalKind], settings: SignalSettings, inputs: AgentInputs
) -> Rows:
    """The rows of `data`, with a column, by its label, for each signal that is not motion."""
    named = [kind.name for kind in kinds if kind.origin == "column"]
    rows = as_rows(data, named, settings.frames, settings.box)
    if len(rows.ids) < 2:
        raise InputError("Influence needs at least 2 tracks, and there is only one.")
    columns, footprint = {}, rows.footprint
    for kind in kinds:
        if kind.origin == "motion":
            continue
        if kind.origin == "image":
            values, footprint = _from_images(rows, kind, inputs.image)
        elif kind.name in rows.columns:
            values = rows.columns[kind.name]
        else:
            raise InputError(
                f"There is no signal {kind.name!r}. Choose {', '.join(SIGNALS)}, "
                "or a numeric column of the tracks."
            )
        finite = np.where(np.isfinite(values), values, np.nan)
        columns[kind.label] = _without_bleaching(rows, finite)
    rows = replace(rows, columns=columns, footprint=footprint)
    if inputs.regions is None:
        return rows
    return _pool_by_label(rows, inputs.regions, settings.remove_drift is None)


def _from_images(rows: Rows, kind: SignalKind, image: Any) -> tuple[np.ndarray, float]:
    """A signal that is read from one stack or a pair of them, at each row.

    Also the footprint: the distance below which two rows can see the light of one cell.
    """
    if image is None:
        raise InputError(f"The signal {kind.name} needs an image to read it from.")
    images = image if isinstance(image, tuple | list) and len(image) == 2 else [image]
    if len(images) < kind.images:
        raise InputError(f"A {kind.name} needs two channels: image=(numerator, denominator).")
    stacks, apart = [as_stack(each) for each in images[: kind.images]], spacing(rows)
    calibrated = stacks[0].attrs["unit"] == rows.calibration.unit != "px"
    pixel_size = stacks[0].attrs["pixel_size"] if calibrated else rows.calibration.pixel_size
    half = min(apart, rows.footprint / 2) if rows.grid else apart / 6
    brightnesses = (_brightness(rows, stack, pixel_size, half) for stack in stacks)
    values = FROM_IMAGES[kind.name](*brightnesses)
    if rows.masked is not None:
        values[rows.masked] = np.nan
    if rows.grid:
        return values, rows.footprint
    middle = np.nan_to_num(in_memory(stacks[0].data[len(stacks[0]) // 2]).astype(np.float32))
    return values, min(2 * half + extent(grain_size(middle)) * pixel_size, 0.8 * apart)


def _brightness(rows: Rows, stack: xr.DataArray, pixel_size: float, half: float) -> np.ndarray:
    """The mean of a square round each row: a region's window, or the middle of a cell."""
    reach = max(1, round(half / pixel_size))
    origin = np.array([stack["y"][0], stack["x"][0]])
    pixels = np.rint(rows.points[:, 1:] / pixel_size).astype(int) - origin
    values = np.full(len(rows), np.nan)
    for done, (first, last) in enumerate(zip(rows.starts[:-1], rows.starts[1:], strict=True)):
        tell_progress("Reading intensities", done, len(rows.starts) - 1)
        if 0 <= (t := rows.frame[first] - int(stack["t"][0])) < len(stack):
            frame = in_memory(stack.data[t])
            if frame.any():  # a blank frame is a lost one, not a dark one
                values[first:last] = _box_means(frame, pixels[first:last], reach)
    if np.isnan(values).all():
        raise InputError("No cell lies on the image. Check the pixel size and the time range.")
    return values


def _box_means(frame: np.ndarray, pixels: np.ndarray, half: int) -> np.ndarray:
    top, left = (pixels - half).clip(0, frame.shape).T
    bottom, right = (pixels + half + 1).clip(0, frame.shape).T

    def box_sums(plane: np.ndarray) -> np.ndarray:
        sums = np.pad(integral_image(plane, dtype=float), (1, 0))
        return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]

    known = np.isfinite(frame)
    area = (bottom - top) * (right - left) if known.all() else box_sums(known)
    return box_sums(np.where(known, frame, 0)) / np.where(area > 0, area, np.nan)


def _without_bleaching(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Remove an exponential decay that the dimmer agents share, scaled to fit each agent."""
    starts = rows.starts[:-1]
    probed = np.unique(np.linspace(0, len(starts) - 1, 200).astype(int))
    frames = [values[rows.starts[i] : rows.starts[i + 1]] for i in probed]
    frames = [frame[np.isfinite(frame)] for frame in frames]
    floor = np.array([np.quantile(frame, 0.25) for frame in frames if len(frame)])
    if len(floor) < _FEWEST_FOR_BLEACHING or np.ptp(floor) == 0:
        return values
    time = (rows.frame - rows.frame[0]) / (rows.frame[-1] - rows.frame[0])
    probe_time = time[starts[probed]][[len(frame) > 0 for frame in frames]]
    rates = np.geomspace(0.05, 10, 40)
    fits = np.corrcoef(floor, np.exp(-rates[:, None] * probe_time))[0, 1:]
    if fits.max() < _BLEACHING_FIT:
        return values
    decay = np.where(np.isfinite(values), np.exp(-rates[fits.argmax()] * time), np.nan)
    decay -= rows.mean_by_agent(decay)[rows.agent]
    variance = rows.mean_by_agent(decay**2)
    amplitude = rows.mean_by_agent(decay * values) / np.where(variance > 0, variance, np.inf)
    return values - amplitude[rows.agent] * decay


def _pool_by_label(rows: Rows, labels: Any, remove_drift: bool) -> Rows:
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
