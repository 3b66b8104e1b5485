"""Where the agents of a result are in the viewer, and the rings and arrows that point them out."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from napari.components import ViewerModel
from numpy.typing import ArrayLike

from ...analyses import ScaleCircle
from ...core.data import Calibration, position_columns
from ...core.plot import Colour, mark_width
from ...core.words import digits
from .placement import Placement
from .showing import LayerData, metadata, record_of

FEW = 10
LONG_LIVED = 0.8  # of the longest track
MOST_POINTS = 300_000  # napari visits every point at each step of the slider
CIRCLE, LINK = "#00e5ff", "#3dff7a"
# The colours of the plots, but brighter, to show on a movie.
CIRCLE_COLOURS: dict[Colour, str] = {
    "blue": CIRCLE,
    "orange": "#ffb300",
    "green": "#2dffb5",
    "pink": "#ff8ad0",
    "grey": "#c8c8c8",
}
ON_TOP = "translucent_no_depth"  # in 3D too
ROLES = {
    "selected": "#ff4dff",
    "source": "#ff4dff",
    "target": "#00e5ff",
    "redundant": "#e69f00",
    "synergistic": "#1fb087",
}


@dataclass(frozen=True, eq=False)
class Stage:
    """What is needed to draw a table by agent on the data that it came from."""

    name: str  # every layer's name starts with it
    placement: Placement
    agents: pd.DataFrame  # by id: the positions, with the ``kind`` of agent in attrs
    tracks: pd.DataFrame | None = None  # for cells to follow
    regions: np.ndarray | None = None  # the label image, where the agents are labels
    picked: Hashable | None = None  # the agent that the user chose

    @classmethod
    def on_grid(cls, name: str, placement: Placement, field: xr.Dataset) -> Self:
        """For a field that has not been analysed: its windows stand in for the agents."""
        windows = pd.MultiIndex.from_product([field["y"].values, field["x"].values], names=[*"yx"])
        agents = windows.to_frame(index=False)
        agents.attrs = Calibration.of(field).attrs | {"kind": "regions"}
        return cls(name, placement, agents)

    @property
    def kind(self) -> str:
        return str(self.agents.attrs["kind"])

    @cached_property
    def space(self) -> list[str]:
        return ["y", "x"] if self.tracks is None else position_columns(self.tracks)

    @property
    def moves(self) -> bool:
        """Whether the agents are drawn where they are in each frame."""
        return self.kind == "cells" and self.tracks is not None

    @cached_property
    def extent(self) -> pd.DataFrame:
        """The ``min`` and ``max`` of each coordinate."""
        positions: Any = self.tracks if self.moves else self.agents
        return positions[self.space].agg(["min", "max"])

    @cached_property
    def across(self) -> float:
        """The longest side of the `extent`."""
        return float(np.ptp(self.extent.to_numpy(), axis=0).max()) or self.placement.pixel_size

    @cached_property
    def dot(self) -> float:
        """The width of an agent's mark, in the data's unit: small enough not to hide others."""
        positions = self.agents
        if self.moves and self.tracks is not None:
            positions = self.tracks[
                self.tracks["t"] == self.tracks["t"].iloc[len(self.tracks) // 2]
            ]
        return mark_width(positions[self.space].dropna().to_numpy(), self.across)

    @cached_property
    def stroke(self) -> float:
        """A line width, in the layer's pixels, that shows when the whole field is in view."""
        return min(self.across / 250, self.dot / 3) / self.placement.pixel_size

    @cached_property
    def focus(self) -> Hashable:
        """The agent that distances are drawn round. Unless picked, it is long-lived and central."""
        if self.picked is not None:
            return self.picked
        agents = self.agents
        if "frames" in agents:
            agents = agents[agents["frames"] >= LONG_LIVED * agents["frames"].max()]
        places = agents[self.space]
        if self.moves and self.tracks is not None:  # a mean place says little of one that wraps
            first = self.tracks[self.tracks["t"] == self.tracks["t"].min()].set_index("track_id")
            there = first.loc[first.index.isin(agents.index), self.space].dropna()
            places = there if len(there) else places
        return ((places - places.median()) ** 2).sum(axis=1).idxmin()

    def rows_of(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table by agent, with a row and a ``t`` for each frame where the agents move."""
        if not self.moves or self.tracks is None:
            return table.reset_index()
        ids, axes = self.tracks["track_id"], ["t", *self.space]
        # numpy is far quicker for a few ids, and pandas for many.
        wanted = np.isin(ids, table.index) if len(table) < FEW else ids.isin(table.index)
        seen = self.tracks.iloc[np.flatnonzero(wanted)]
        rows = table.loc[seen["track_id"]].rename_axis("track_id").reset_index()
        return rows.assign(**{axis: seen[axis].to_numpy() for axis in axes}).dropna(subset=axes)

    def drawn_rows(self, table: pd.DataFrame, strength: str | None = None) -> pd.DataFrame:
        """`rows_of` as many agents as napari can draw: the strongest, or an even share."""
        each = 1.0
        if self.moves and self.tracks is not None and "t" not in table:
            each = len(self.tracks) / len(self.agents)
        if len(table) > (most := int(MOST_POINTS / each) + 1):
            evenly = np.arange(len(table)) * most % len(table)
            order = -table[strength].abs().to_numpy() if strength else evenly
            table = table.iloc[np.sort(np.argpartition(order, most)[:most])]
        return table if "t" in table else self.rows_of(table)

    def features(self, rows: pd.DataFrame) -> pd.DataFrame:
        """What napari shows about each of `rows`, besides its place."""
        return rows.drop(columns=["t", *self.space], errors="ignore").reset_index(drop=True)

    def place(self, rows: pd.DataFrame) -> tuple[np.ndarray, dict[str, Any]]:
        """The layer coordinates of `rows`, and the options that go with them."""
        axes = [axis for axis in ("t", *self.space) if axis in rows]
        points = self.placement.coordinates(**{axis: rows[axis] for axis in axes})
        return points, self.placement.options("".join(axes))

    def agent_at(self, viewer: ViewerModel, world: ArrayLike) -> Hashable | None:
        """The agent near a point in the viewer, in the current frame and at any depth."""
        position = self.placement.position(viewer, world)
        frame = self.placement.frame(viewer)
        if self.kind == "labels" and self.regions is not None:
            pixel = [round(position[axis] / self.placement.pixel_size) for axis in "yx"]
            index = (frame, *pixel)[-self.regions.ndim :]
            inside = all(0 <= i < n for i, n in zip(index, self.regions.shape, strict=True))
            label = int(self.regions[index]) if inside else 0
            return label if label in self.agents.index else None
        there = self.agents
        if self.moves and self.tracks is not None:
            there = self.tracks[self.tracks["t"] == frame].set_index("track_id")
        distance = np.linalg.norm(there[["y", "x"]] - [position["y"], position["x"]], axis=1)
        near = np.flatnonzero(distance <= 3 * self.dot)
        return there.index[near[[distance[near].argmin()]]].item() if len(near) else None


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
        "features": stage.features(rows),
        "size": np.asarray(width) / stage.placement.pixel_size,
        "face_color": "transparent",
        "border_color": colour,
        "border_width_is_relative": False,
        "border_width": stage.stroke,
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
        "edge_width": stage.stroke,
        "opacity": 1.0,
        "metadata": metadata("marks", placement=stage.placement),
    }
    return np.stack([first, last - first], axis=1), style | more | options, "vectors"


def circle_layer(stage: Stage, circle: ScaleCircle, *, name: str) -> LayerData:
    """A distance, to scale, round the stage's `focus` wherever that goes."""
    rows = stage.rows_of(stage.agents.loc[[stage.focus], stage.space])
    style = _captioned(stage, circle)
    style["metadata"] = metadata("radius", what=circle.name, circle=circle)
    colour = CIRCLE_COLOURS[circle.colour]
    return rings_layer(stage, rows, 2 * circle.radius, name=name, colour=colour, **style)


def resize_circle(layer: Any, stage: Stage, cutoff: float | None) -> None:
    """Show a `cutoff` with a `circle_layer`, or its own distance again."""
    circle = record_of(layer)["circle"]
    circle = replace(circle, radius=cutoff, label="cutoff") if cutoff else circle
    layer.size = 2 * circle.radius / stage.placement.pixel_size
    layer.text = _captioned(stage, circle)["text"]


def own_circles_layer(stage: Stage, radii: pd.DataFrame, column: str, *, name: str) -> LayerData:
    """A circle round each agent, with the radius in a column of a table by agent."""
    rows = stage.drawn_rows(radii.dropna(subset=column))
    thin = {"border_width": stage.stroke / 2, "metadata": metadata("marks", table=radii)}
    return rings_layer(stage, rows, 2 * rows[column], name=name, colour=f"{CIRCLE}99", **thin)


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
    shift = _above(stage, width / 2)
    text = {"string": "caption", "color": colours, "size": 10, "translation": shift}
    return rings_layer(stage, rows, width, name=name, colour=colours, text=text)


def places_layer(stage: Stage, places: pd.DataFrame, colour: Colour, *, name: str) -> LayerData:
    """A ring with its ``caption`` at each of some places, in all frames."""
    width, shade = stage.across / 30, CIRCLE_COLOURS[colour]
    shift = _above(stage, width / 2)[-2:]
    text = {"string": "caption", "color": shade, "size": 11, "translation": shift}
    record = metadata("marks", table=places)
    rows = places[["y", "x", "caption"]]
    return rings_layer(stage, rows, width, name=name, colour=shade, text=text, metadata=record)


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
    firm = links.get("is_significant", pd.Series(True, links.index)).to_numpy()[which]
    style = {
        "edge_color": np.where(firm, LINK, CIRCLE_COLOURS["grey"]).tolist() or LINK,
        "vector_style": "arrow",
        "edge_width": 1.5 * stage.stroke,
        "features": links[["source", "target", "net", "z_score"]]
        .iloc[which]
        .reset_index(drop=True),
        "metadata": metadata("marks", table=links),
    }
    return lines_layer(stage, ends[0], ends[1], name=name, colour=LINK, **style)


def _captioned(stage: Stage, circle: ScaleCircle) -> dict[str, Any]:
    caption = f"{circle.label or circle.name} {digits(circle.radius)} {stage.agents.attrs['unit']}"
    # napari's text has no background, so it takes the one colour that arrows and cells never have.
    text = {"string": {"constant": caption}, "color": CIRCLE, "size": 12}
    shift = _above(stage, circle.radius) * (-1 if circle.below else 1)
    return {"text": text | {"translation": shift, "blending": ON_TOP}}


def _above(stage: Stage, radius: float) -> np.ndarray:
    """From the middle of a ring to its caption."""
    shift = np.zeros(len(stage.placement.layer_axes("t" * stage.moves + "".join(stage.space))))
    shift[-2] = -radius / stage.placement.pixel_size - 3 * stage.stroke
    return shift
