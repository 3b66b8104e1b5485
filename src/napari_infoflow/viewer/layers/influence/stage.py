"""Where the agents of one analysis are in the viewer."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ....core.data import position_columns
from ..placement import Placement

FEW = 10


@dataclass(frozen=True, eq=False)
class Stage:
    """What is needed to draw a table by agent on the data that it came from."""

    name: str  # every layer's name starts with it
    placement: Placement
    agents: pd.DataFrame  # by id: the positions, with the ``kind`` of agent in attrs
    tracks: pd.DataFrame | None = None  # for cells to follow
    regions: np.ndarray | None = None  # the label image, where the agents are labels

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
        points = positions[self.space].dropna().to_numpy()
        if len(points) < 2:
            return self.across / 30
        gaps = KDTree(points, balanced_tree=False).query(points[:: 1 + len(points) // 500], [2])[0]
        return min(0.9 * float(np.median(gaps)) or np.inf, self.across / 30)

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

    def place(self, rows: pd.DataFrame) -> tuple[np.ndarray, dict[str, Any]]:
        """The layer coordinates of `rows`, and the options that go with them."""
        axes = [axis for axis in ("t", *self.space) if axis in rows]
        points = self.placement.coordinates(**{axis: rows[axis] for axis in axes})
        return points, self.placement.options("".join(axes))

    def agent_at(self, position: dict[str, float]) -> Hashable | None:
        """The agent at a `Placement.position`, or None where there is none nearby."""
        frame = round(position["t"])
        if self.kind == "labels" and self.regions is not None:
            pixel = [round(position[axis] / self.placement.pixel_size) for axis in "yx"]
            index = (frame, *pixel)[-self.regions.ndim :]
            inside = all(0 <= i < n for i, n in zip(index, self.regions.shape, strict=True))
            label = int(self.regions[index]) if inside else 0
            return label if label in self.agents.index else None
        there = self.agents
        if self.moves and self.tracks is not None:
            there = self.tracks[self.tracks["t"] == frame].set_index("track_id")
        axes = [axis for axis in self.space if axis in position]
        distance = np.linalg.norm(there[axes] - [position[axis] for axis in axes], axis=1)
        near = np.flatnonzero(distance <= 3 * self.dot)
        return there.index[near[[distance[near].argmin()]]].item() if len(near) else None
