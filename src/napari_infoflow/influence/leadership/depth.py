"""Speed and leadership against depth from the free edge of a wound or a colony."""

from itertools import pairwise
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy import ndimage

from ...core.errors import InputError
from ...core.rows import frame_steps, length
from ...settings.influence import AgentOptions, with_agent_options
from ...work import tell_progress
from ..agents.choosing import as_agents
from ..agents.prepared import Agents
from ..agents.regression import block_error
from ..agents.scales import spacing
from ..radius.estimate import Radius, neighbourhood
from .local import row_flows

_MOST_PIXELS = 2000
_CLEARANCE = 2.5  # cell spacings: the radius of a hole that is open space, not a missed cell or two
_LEAST_WITH_EDGE = 0.1  # of the rows; an edge that is seen more rarely is a passing gap


@with_agent_options
def edge_profile(
    data: Any, radius: float | Radius | None = None, **options: Unpack[AgentOptions]
) -> pd.DataFrame:
    """Speed and leader score by depth from the edge of the tissue, found anew in each frame.

    The edge faces empty space at least five cells wide. The border of the image is no edge.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    radius : float or Radius, optional
        Agents this close are neighbours, as for `leaders`.
    **options

    Returns
    -------
    DataFrame
        By ``depth``: the mean ``speed`` over the ground and ``net`` TE, their standard errors
        ``speed_error`` and ``net_error``, and ``samples``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> sheet = nif.simulate(1000, 30, radius=20).query("x < 250")  # with a wound on the right
    >>> round(float(nif.edge_profile(sheet, 20)["speed"].iloc[0]), 1)
    2.0
    """
    agents = as_agents(data, **options)
    rows, stride = agents.rows, agents.settings.stride
    speed = length(frame_steps(rows, stride)) / stride / rows.calibration.frame_interval
    cell = max(spacing(rows), rows.footprint / 2)
    depth = _depths(agents, np.isfinite(speed) | (rows.grid is None), cell)
    if np.isfinite(depth).mean() < _LEAST_WITH_EDGE:
        raise InputError("No free edge was found: the cells fill the field of view.")
    flows = row_flows(agents, neighbourhood(agents, radius)[0])
    width = max(cell, np.nanquantile(depth, 0.99) / 20)
    n_bands = int(np.nanquantile(depth, 0.99) / width) + 1
    band = np.minimum(np.nan_to_num(depth / width, nan=n_bands), n_bands).astype(int)
    slot = agents.block.astype(int) * (n_bands + 1) + band

    def by_block(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(slot, values, agents.n_blocks * (n_bands + 1))
        return sums.reshape(agents.n_blocks, -1)[:, :-1]

    table = pd.DataFrame(index=pd.Index((np.arange(n_bands) + 0.5) * width, name="depth"))
    measures = {
        "speed": (np.nan_to_num(speed), np.isfinite(speed)),
        "net": (flows.net, flows.weight),
    }
    for name, (values, weight) in measures.items():
        sums, weights = by_block(values * weight), by_block(weight)
        total = np.where(weights.any(0), weights.sum(0), np.nan)
        table[name] = mean = sums.sum(0) / total
        table[f"{name}_error"] = block_error((sums - mean * weights) / total)
    table["samples"] = np.bincount(band, minlength=n_bands + 1)[:-1]
    table.attrs = agents.attrs
    return table


def _depths(agents: Agents, present: np.ndarray, cell: float) -> np.ndarray:
    """Each row's distance from empty space, in the y-x plane; NaN in frames that have none."""
    rows, clearance = agents.rows, _CLEARANCE * cell
    frames = [np.flatnonzero(present[a:b]) + a for a, b in pairwise(rows.starts)]
    frames = [frame for frame in frames if len(frame)]
    depth = np.full(len(rows), np.nan)
    if not frames:
        return depth
    plane = rows.points[:, 1:]
    low, high = plane.min(0), plane.max(0)
    if rows.grid is None and not rows.box.any():
        # Tracks do not say where the image ends, but a side that moves is the tissue's.
        low -= 3 * clearance * (np.ptp([plane[f].min(0) for f in frames], axis=0) > clearance)
        high += 3 * clearance * (np.ptp([plane[f].max(0) for f in frames], axis=0) > clearance)
    pixel = max(cell / 3, (high - low).max() / _MOST_PIXELS)
    pixels = np.rint((plane - low) / pixel).astype(int)
    for done, frame in enumerate(frames):
        tell_progress("Finding the edge", done, len(frames))
        vacant = np.ones(np.rint((high - low) / pixel).astype(int) + 1, bool)
        vacant[*pixels[frame].T] = False
        empty = ndimage.distance_transform_edt(vacant, pixel) > clearance
        # A gap at the border of the image may be a sliver: only space that is seen whole counts.
        whole = ndimage.distance_transform_edt(np.pad(vacant, 1), pixel)[1:-1, 1:-1] > clearance
        if (empty := ndimage.binary_propagation(whole, mask=empty)).any():
            to_empty = ndimage.distance_transform_edt(~empty, pixel)[*pixels[frame].T]
            depth[frame] = (to_empty - clearance).clip(0)
    return depth
