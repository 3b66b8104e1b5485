"""The leader score, faded where it is uncertain, and outlines round those who reliably lead."""

from typing import Any

import numpy as np
import pandas as pd
from skimage.measure import find_contours

from ..maps import colour_limits
from ..record import metadata
from ..show import LayerData
from .marks import lines_layer, rings_layer
from .stage import Stage
from .values import FADING, as_image, drawn_rows, round_size, value_layer

LEADER = "#ffd700"


def score_layer(stage: Stage, table: pd.DataFrame, *, name: str) -> LayerData:
    """``net`` × ``confidence``, for a table from `leaders` or `leader_movie`.

    The colours span the unfaded scores, so a map of noise stays clear instead of being stretched.
    """
    faded = table.assign(faded_net=table["net"] * table["confidence"])
    _, top = colour_limits(table["net"].to_numpy(), signed=True)
    top = round_size(max(top, float(faded["faded_net"].abs().quantile(0.995))))
    return value_layer(stage, faded, "faded_net", name=name, limits=(-top, top), colormap=FADING)


def flagged_layer(stage: Stage, table: pd.DataFrame, *, name: str) -> LayerData | None:
    """Rings round the leading cells, or outlines of the leading regions. None without leaders."""
    if not table["is_leader"].any():
        return None
    flagged = table[table["is_leader"]]
    style: dict[str, Any] = {"name": name, "colour": LEADER}
    style["metadata"] = metadata("marks", table=flagged)
    if stage.kind != "regions":
        return rings_layer(stage, drawn_rows(stage, flagged, "net"), 1.6 * stage.dot, **style)
    flags = as_image(stage, table, "is_leader")
    corner = np.array([flags[axis][0] for axis in "yx"])
    step = max(float(np.diff(flags[axis][:2]).sum()) for axis in "yx")
    outlines = [corner + (line - 1) * step for line in find_contours(np.pad(flags, 1), 0.5)]
    starts, ends = (
        pd.DataFrame(np.concatenate([line[part] for line in outlines]), columns=["y", "x"])
        for part in (slice(-1), slice(1, None))
    )
    return lines_layer(stage, starts, ends, **style)
