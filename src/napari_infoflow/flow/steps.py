"""Tracks, as the steps that a field can be compared with."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.data import Calibration, rescale_tracks
from ..core.errors import InputError
from ..core.neighbours import as_box


class Steps(NamedTuple):
    """Every spot, sorted by frame, in the unit of the movie or field that it is laid over."""

    t: np.ndarray  # (n,)
    start: np.ndarray  # (n, 2) y, x
    move: np.ndarray  # (n, 2) to the next frame; NaN where the track ends or has a gap
    box: np.ndarray  # z, y, x sides of the periodic box, where 0 means open

    @classmethod
    def of(cls, tracks: pd.DataFrame, over: Any, box: ArrayLike | None = None) -> "Steps":
        if missing := [name for name in ("track_id", "t", "y", "x") if name not in tracks]:
            raise InputError(f"The tracks have no column called {', '.join(missing)}.")
        if tracks.empty:
            raise InputError("The track table is empty.")
        if box is not None:
            tracks = tracks.copy(deep=False)
            tracks.attrs["box"] = box
        if "unit" in tracks.attrs and "unit" in over.attrs:  # an unstated unit is taken to agree
            tracks = rescale_tracks(tracks, Calibration.of(over))
        sides = as_box(tracks.attrs.get("box"))
        track, t = pd.factorize(tracks["track_id"])[0], tracks["t"].to_numpy()
        start = tracks[["y", "x"]].to_numpy(float)
        order = np.lexsort((t, track))
        order = order[(np.isfinite(start).all(1) & (track >= 0))[order]]
        track, t, start = track[order], t[order], start[order]
        same, elapsed = np.diff(track) == 0, np.diff(t)
        if (same & (elapsed == 0)).any():
            raise InputError("A track has two positions in one frame. Give each cell its own id.")
        move = np.full(start.shape, np.nan)
        move[:-1] = np.where((same & (elapsed == 1))[:, None], np.diff(start, axis=0), np.nan)
        if box is not None or sides.any():
            move -= sides[1:] * np.rint(move / sides[1:])
        order = np.argsort(t, kind="stable")
        return cls(t[order], start[order], move[order], sides)

    def spacing(self, corner: np.ndarray, size: np.ndarray) -> float:
        """γ0: the side of the square that holds one cell, on average.

        Cells are counted over the periodic box if there is one, or else in the given rectangle.
        """
        t = self.t
        if self.box.any():
            size = self.box[1:]
        else:
            t = t[((self.start >= corner) & (self.start <= corner + size)).all(1)]
        if not len(t):
            raise InputError(
                "No track lies within the image. Check that both have the same pixel size."
            )
        return float(np.sqrt(size.prod() * (1 + np.count_nonzero(np.diff(t))) / len(t)))
