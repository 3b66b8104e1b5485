"""Labels that a whole lineage shares, so that one number lies on several cells."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...core.data import Calibration, in_memory
from ...work import tell_progress
from ..stacks.images import labelled
from .labels import label_centres

SMALLEST_CELL = 0.25  # of a label's largest piece: anything smaller is a fragment of it
# A label with smaller pieces, or more of its area in fragments, is speckle and no group of cells.
FEWEST_PIXELS, MOST_FRAGMENTS = 9, 0.05


def cell_centres(labels: Any) -> pd.DataFrame:
    """As `label_centres`, with a row for each cell where a label lies on several.

    ``attrs["z_step"]`` is the distance between planes that z rests on.
    """
    image = labelled(labels)
    table = label_centres(image)
    attrs, size = dict(table.attrs), Calibration.of(table).pixel_size
    if "z" in table:
        attrs["z_step"] = image.attrs.get("z_step") or size
    image = image.squeeze([axis for axis in image.dims[:-2] if image.sizes[axis] == 1])
    if "label" not in table:  # or else they were linked, and their numbers mean nothing
        axes = [axis for axis in "zyx" if axis in table]
        named = {*image.dims} == {"t", *axes}
        image = image.transpose("t", *axes) if named else image
        steps = [attrs.get("z_step") if axis == "z" else size for axis in axes]
        table = _by_piece(table, image, dict(zip(axes, steps, strict=True)))
    table.attrs = attrs
    return table


def _by_piece(table: pd.DataFrame, image: xr.DataArray, steps: dict[str, Any]) -> pd.DataFrame:
    axes, scale = list(steps), np.array([*steps.values()])
    first, *corner = (int(image[axis][0]) for axis in image.dims)
    pixels = np.rint(table[axes].to_numpy() / scale - corner).astype(int)
    ids, pieces = table["track_id"].to_numpy(), []
    for t, rows in table.groupby("t").indices.items():
        tell_progress("Looking for divisions", t - first, len(image))
        frame = in_memory(image.variable[t - first])
        # The centre of several cells lies between them.
        hollow = rows[frame[tuple(pixels[rows].T)] != ids[rows]]
        for row in hollow:
            if len(cells := _cells_of(frame == ids[row], scale / scale[-1])) > 1:
                found = table.iloc[[row] * len(cells)].assign(area=cells[:, -1])
                found[axes] = (cells[:, :-1] + corner) * scale
                pieces.append(found)
    if not pieces:
        return table
    divided = pd.concat(pieces)
    return pd.concat([table.drop(divided.index.unique()), divided], ignore_index=True)


def _cells_of(mask: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The centre and area of each large piece, if they lie further apart than one cell is wide."""
    from scipy import ndimage

    (box,) = ndimage.find_objects(mask.view(np.uint8))
    pieces, _ = ndimage.label(mask[box], np.ones((3,) * mask.ndim))
    areas = np.bincount(pieces.ravel())[1:]
    large = np.flatnonzero(areas >= SMALLEST_CELL * areas.max())
    fragments = 1 - areas[large].sum() / areas.sum()
    if len(large) < 2 or areas[large].min() < FEWEST_PIXELS or fragments > MOST_FRAGMENTS:
        return np.empty((0, mask.ndim + 1))
    centres = np.array(ndimage.center_of_mass(pieces > 0, pieces, large + 1))
    width = 2 * (areas.sum() * scale.prod() / np.pi) ** (1 / mask.ndim)
    if np.linalg.norm(np.ptp(centres, axis=0) * scale) < width:
        return centres[:0]
    return np.column_stack([centres + [side.start for side in box], areas[large]])
