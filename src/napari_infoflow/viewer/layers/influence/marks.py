"""Rings, circles and arrows that point out agents and distances."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ....core.words import digits
from ..record import metadata
from ..show import LayerData
from .stage import Stage
from .values import drawn_rows

CIRCLE = "#00e5ff"
ON_TOP = "translucent_no_depth"  # in 3D too
ROLES = {
    "selected": "#ff4dff",
    "source": "#ff4dff",
    "target": "#00e5ff",
    "redundant": "#e69f00",
    "synergistic": "#1fb087",
}


def rings_layer(
    stage: Stage,
    rows: pd.DataFrame,
    width: ArrayLike,
    *,
    name: str,
    colour: str | Sequence[str],
    **more: Any,
) -> LayerData:
    """Hollow Points at `rows`, `width` across in the data's unit."""
    points, options = stage.place(rows)
    style = {
        "name": name,
        "features": rows.drop(columns=["t", *stage.space], errors="ignore").reset_index(drop=True),
        "size": np.asarray(width) / stage.placement.pixel_size,
        "face_color": "transparent",
        "border_color": colour,
        "border_width_is_relative": False,
        "border_width": _stroke(stage),
        "canvas_size_limits": (2, 100_000),
        "blending": ON_TOP,
        "metadata": metadata("marks", placement=stage.placement),
    }
    if "text" in more:
        more["text"] |= {"blending": ON_TOP}
    return points, style | more | options, "points"


def lines_layer(
    stage: Stage, starts: pd.DataFrame, ends: pd.DataFrame, *, name: str, colour: str, **more: Any
) -> LayerData:
    """Vectors from each row of `starts` to the same row of `ends`."""
    (first, options), (last, _) = stage.place(starts), stage.place(ends)
    style = {
        "name": name,
        "vector_style": "line",
        "edge_color": colour,
        "edge_width": _stroke(stage),
        "opacity": 1.0,
        "metadata": metadata("marks", placement=stage.placement),
    }
    return np.stack([first, last - first], axis=1), style | more | options, "vectors"


def circle_layer(stage: Stage, radius: float, *, name: str) -> LayerData:
    """The interaction radius, to scale, in the middle of the data."""
    centre = stage.extent.mean().to_frame().T
    style = _captioned(stage, "radius", radius) | {"metadata": metadata("radius")}
    return rings_layer(stage, centre, 2 * radius, name=name, colour=CIRCLE, **style)


def resize_circle(layer: Any, stage: Stage, distance: float, what: str) -> None:
    """Give a `circle_layer` another radius, and say `what` that is."""
    layer.size = 2 * distance / stage.placement.pixel_size
    for name, value in _captioned(stage, what, distance).items():
        setattr(layer, name, value)


def own_circles_layer(stage: Stage, radii: pd.DataFrame, *, name: str) -> LayerData:
    """Each cell's own radius round it, for a table from `agent_radii`."""
    rows = drawn_rows(stage, radii.dropna(subset="radius"))
    thin = {"border_width": _stroke(stage) / 2, "metadata": metadata("marks", table=radii)}
    return rings_layer(stage, rows, 2 * rows["radius"], name=name, colour=f"{CIRCLE}99", **thin)


def roles_layer(stage: Stage, roles: Sequence[tuple[Any, str]], *, name: str) -> LayerData:
    """A named ring round each of some agents, given as (id, one of `ROLES`)."""
    named: dict[Any, list[str]] = {}
    for agent, role in roles:
        named.setdefault(agent, []).append(role)
    table = stage.agents.loc[list(named), stage.space].assign(
        caption=[f"{' and '.join(kinds)} {agent}" for agent, kinds in named.items()],
        colour=[ROLES[kinds[0]] for kinds in named.values()],
    )
    rows = stage.rows_of(table)
    colours, width = rows.pop("colour").tolist(), 2.4 * stage.dot
    shift = np.zeros(stage.place(rows[:1])[0].shape[1])
    shift[-2] = -0.5 * width / stage.placement.pixel_size - 3 * _stroke(stage)
    text = {"string": "caption", "color": colours, "size": 10, "translation": shift}
    return rings_layer(stage, rows, width, name=name, colour=colours, text=text)


def links_layer(stage: Stage, links: pd.DataFrame, *, name: str) -> LayerData:
    """An arrow for each of `strongest_links`. Between cells, it shows while the two are near."""
    ends = [
        links[[f"{end}_{axis}" for axis in stage.space]].set_axis(stage.space, axis=1)
        for end in ("source", "target")
    ]
    which = np.arange(len(links))
    if stage.moves and stage.tracks is not None:
        seen = stage.tracks[["track_id", "t", *stage.space]].dropna()
        pairs = links[["source", "target"]].assign(link=which)
        pairs = pairs.merge(seen.rename(columns={"track_id": "source"}), on="source").merge(
            seen.rename(columns={"track_id": "target"}), on=["target", "t"], suffixes=("", "_end")
        )
        far_ends = pairs[["t", *(f"{axis}_end" for axis in stage.space)]]
        ends = [pairs[["t", *stage.space]], far_ends.set_axis(["t", *stage.space], axis=1)]
        near = np.linalg.norm(ends[1] - ends[0], axis=1) <= links.attrs["radius"]
        ends, which = [end[near] for end in ends], pairs["link"].to_numpy()[near]
    style = {
        "vector_style": "arrow",
        "edge_width": 1.5 * _stroke(stage),
        "features": links[["source", "target", "net", "z_score"]]
        .iloc[which]
        .reset_index(drop=True),
        "metadata": metadata("marks", table=links),
    }
    return lines_layer(stage, ends[0], ends[1], name=name, colour="#3dff7a", **style)


def _stroke(stage: Stage) -> float:
    """A line width, in the layer's pixels, that shows when the whole field is in view."""
    return min(stage.across / 250, stage.dot / 3) / stage.placement.pixel_size


def _captioned(stage: Stage, what: str, distance: float) -> dict[str, Any]:
    """A circle is dark behind its text, and less so the more of the data it covers."""
    caption = f"{what}\n{digits(distance)} {stage.agents.attrs['unit']}"
    shade = np.interp(distance, [stage.across / 8, stage.across / 3], [0.5, 0.1])
    text = {
        "string": {"constant": caption},
        "color": "white" if shade > 0.3 else CIRCLE,
        "size": 10,
    }
    return {"text": text, "face_color": [0, 0.08, 0.1, shade]}
