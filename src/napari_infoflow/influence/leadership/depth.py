"""Speed and leadership against depth from the free edge of a wound or a colony."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...core.rows import frame_steps, length
from ...settings.influence import AgentOptions, with_agent_options
from ..agents.choosing import as_agents
from ..agents.regression import block_error
from ..agents.space import OpenSpace
from ..radius.estimate import Radius, neighbourhood
from .local import row_flows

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
    space, depth = OpenSpace.among(rows), np.full(len(rows), np.nan)
    for outline in space:
        if (outline.depth < 0).any():
            depth[outline.rows] = space.read(outline.depth, rows.points[outline.rows, 1:]).clip(0)
    if np.isfinite(depth).mean() < _LEAST_WITH_EDGE:
        raise InputError("No free edge was found: the cells fill the field of view.")
    flows = row_flows(agents, neighbourhood(agents, radius)[0])
    width = max(space.cell, np.nanquantile(depth, 0.99) / 20)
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
