"""How single cells move: speed, persistence, straightness, and displacement against lag."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.kernels import kernel
from ..core.neighbours import nearest_image
from ..core.rows import Rows, as_rows, length, take

LAGS = 40  # of the displacement curve, evenly spread on a log scale
SHORTEST_SPAN, LONGEST_SPAN = 3, 30  # frames over which persistence is read
MEMORIES = np.geomspace(0.05, 1e4, 400)  # frames: the persistence times that can be told apart


def track_statistics(tracks: pd.DataFrame) -> pd.DataFrame:
    """How fast, and how straight, each cell moves.

    Parameters
    ----------
    tracks : DataFrame
        ``track_id``, ``t``, ``y``, ``x`` and any ``z``.

    Returns
    -------
    DataFrame
        By ``track_id``, in the tracks' units: the position half-way, the ``frames`` in which it
        was seen, its ``duration``, its mean ``speed`` from one frame to the next, the
        ``displacement`` from start to end, and ``straightness``, which is that over the path's
        length. ``persistence`` is the time for which a direction is kept, from Fürth's formula
        with errors of position allowed for. It is NaN for a short track, and at most the
        duration. One track gives it only roughly: ``attrs["persistence"]`` is that of all.

    Examples
    --------
    >>> steps = pd.DataFrame({"track_id": 7, "t": [0, 1, 2], "y": [0, 3, 3], "x": [0, 0, 4]})
    >>> track_statistics(steps).loc[7, ["speed", "displacement"]].tolist()
    [3.5, 5.0]
    """
    rows = _unwrapped(tracks)
    interval = rows.calibration.frame_interval
    legs = np.nan_to_num(take(rows.points, rows.following) - rows.points)
    path = rows.sum_by_agent(length(legs))
    displacement = length(np.column_stack([rows.sum_by_agent(axis) for axis in legs.T]))
    frames = rows.sum_by_agent(
        np.where(rows.following < 0, 0, rows.frame[rows.following] - rows.frame)
    )
    each, together = _persistence(rows)
    table = rows.table(
        frames=np.bincount(rows.agent),
        duration=frames * interval,
        speed=rows.mean_by_agent(length(_moves(rows, 1))) / interval,
        displacement=displacement,
        straightness=displacement / np.where(path > 0, path, np.nan),
        persistence=np.minimum(each, frames) * interval,
    )
    table.attrs["persistence"] = float(np.minimum(together, frames.max()) * interval)
    return table


def mean_squared_displacement(tracks: pd.DataFrame, max_lag: int | None = None) -> pd.DataFrame:
    """How far cells get, against the time that they take.

    Parameters
    ----------
    tracks : DataFrame
    max_lag : int, optional
        In frames. By default half the longest track.

    Returns
    -------
    DataFrame
        By ``lag``, in the tracks' unit of time: the mean squared displacement ``msd``, its
        standard ``error`` among the tracks, and the number of ``pairs`` of positions behind it.

    Examples
    --------
    >>> line = pd.DataFrame({"track_id": 7, "t": range(7), "y": 0, "x": range(0, 14, 2)})
    >>> mean_squared_displacement(line)["msd"].tolist()
    [4.0, 16.0, 36.0]
    """
    rows = _unwrapped(tracks)
    if max_lag is not None and max_lag < 1:
        raise InputError(f"The longest lag must be at least 1 frame, not {max_lag}.")
    longest = max_lag or max(np.bincount(rows.agent).max() // 2, 1)
    curve = {}
    for lag in np.unique(np.geomspace(1, longest, LAGS).round().astype(int)):
        squared = length(_moves(rows, int(lag))) ** 2
        sums, pairs = (rows.sum_by_agent(part) for part in (np.nan_to_num(squared), squared >= 0))
        if total := int(pairs.sum()):
            mean, cells = sums.sum() / total, np.count_nonzero(pairs)
            spread = np.sum((sums - mean * pairs) ** 2) * cells / (cells - 1 or np.nan)
            curve[lag * rows.calibration.frame_interval] = mean, np.sqrt(spread) / total, total
    if not curve:
        raise InputError("No track is seen in two frames, so there is no displacement.")
    table = pd.DataFrame.from_dict(curve, "index", columns=["msd", "error", "pairs"])
    table.attrs = rows.calibration.attrs
    return table.rename_axis("lag")


def _persistence(rows: Rows) -> tuple[np.ndarray, float]:
    """Each track's persistence time in frames, and that of all of them.

    The squared displacement goes on growing faster for as long as a direction is kept. Its growth
    from one lag to the next is free of the errors of position, which add the same to every lag.
    """
    step = _moves(rows, 1)

    def read(span: int) -> tuple[np.ndarray, float]:
        # With p the path so far and s the next step, the growth is 2 p·s + s².
        growth = np.array(
            [np.einsum("ij,ij->i", 2 * -_moves(rows, -lag) + step, step) for lag in (1, span)]
        )
        growth[:, np.isnan(growth).any(0)] = np.nan
        early, late = (rows.mean_by_agent(each) for each in growth)
        seen = rows.sum_by_agent(np.isfinite(growth[0]))
        early, late = (np.append(each, np.nansum(each * seen)) for each in (early, late))
        usable = (early > 0) & np.append(seen >= span, True)
        fading = MEMORIES * -np.expm1(-1 / MEMORIES)
        expected = np.divide(*(1 - fading * np.exp(-lag / MEMORIES) for lag in (span, 1)))
        times = np.interp(late / np.where(usable, early, np.nan), expected, MEMORIES, left=0)
        return times[:-1], times[-1]

    if np.isnan(rough := read(SHORTEST_SPAN)[1]):
        return np.full(len(rows.ids), np.nan), np.nan
    longest = min(LONGEST_SPAN, np.median(np.bincount(rows.agent)[rows.agent]) // 3)
    return read(max(round(min(rough, longest)), SHORTEST_SPAN))


def _moves(rows: Rows, lag: int) -> np.ndarray:
    return take(rows.points, rows.later(lag)) - rows.points


def _unwrapped(tracks: pd.DataFrame) -> Rows:
    """The rows, with each track carried on past the sides of any periodic box."""
    if not isinstance(tracks, pd.DataFrame):
        raise InputError("This needs tracks of single cells. For a movie, call track first.")
    rows = as_rows(tracks)
    return replace(rows, points=_unwrap(rows.points, rows.following, rows.box))


@kernel
def _unwrap(points: np.ndarray, following: np.ndarray, box: np.ndarray) -> np.ndarray:
    free = points.copy()
    for row, later in enumerate(following):
        for axis in range(3):
            if later >= 0 and box[axis]:
                step = nearest_image(points[later, axis] - points[row, axis], box[axis])
                free[later, axis] = free[row, axis] + step
    return free
