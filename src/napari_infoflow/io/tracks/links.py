"""Cut lineages, and tracks with repeated frames, into tracks of one cell each."""

import numpy as np
import pandas as pd

from ...core.data import position_columns
from ...core.errors import InputError

# A link is clear when every rival is at least this many times as far away.
CLEAR_MARGIN = 2.0


def chains(count: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Number the unbranched chains of `count` spots, given links from earlier to later ones."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    single = (np.bincount(sources)[sources] == 1) & (np.bincount(targets)[targets] == 1)
    links = coo_array((np.ones(single.sum()), (sources[single], targets[single])), (count, count))
    return connected_components(links, directed=False)[1]


def tracks_from_links(
    spots: pd.DataFrame, links: np.ndarray, times: pd.Series
) -> tuple[np.ndarray, list[str]]:
    """Each spot's track (NaN if unlinked) and notes, from (n, 2) `links` between index labels."""
    rows = spots.index.get_indexer(links.ravel()).reshape(-1, 2)
    if (rows < 0).any():
        raise InputError("The file links spots that it does not list. Export it again.")
    later_first = times.to_numpy()[rows[:, 0]] > times.to_numpy()[rows[:, 1]]
    rows[later_first] = rows[later_first, ::-1]
    # Numbered in order of time and id, so that the order of the file does not matter.
    order = np.lexsort((spots.index, times))
    ids = np.empty(len(spots))
    ids[order] = pd.factorize(chains(len(spots), *rows.T)[order])[0]
    ids[np.bincount(rows.ravel(), minlength=len(spots)) == 0] = np.nan
    divisions, merges = ((np.bincount(ends) > 1).sum() for ends in rows.T)
    events = [f"{n} {name}" for n, name in ((divisions, "divisions"), (merges, "merges")) if n]
    return ids, [f"New tracks start at {' and '.join(events)}."] if events else []


def split_repeats(tracks: pd.DataFrame, policy: str, notes: list[str]) -> pd.DataFrame:
    """Give each track one row a frame, without losing a position. `tracks` is sorted."""
    ids, frames = tracks["track_id"].to_numpy(), tracks["t"].to_numpy()
    again = np.append(False, (ids[1:] == ids[:-1]) & (frames[1:] == frames[:-1]))
    if not again.any():
        return tracks
    affected = np.isin(ids, ids[again])
    names = tracks.get("track_name", tracks["track_id"])[again].unique()
    listed = ", ".join(map(str, names[:10])) + (", ..." if len(names) > 10 else "")
    found = f"{again.sum()} rows repeat a frame of their track (tracks {listed})."
    if policy == "refuse":
        raise InputError(f"{found} Correct the table, or set Repeated rows (repeats) to split.")
    rows = tracks[affected].drop_duplicates()
    if policy == "auto" and _start_doubled(rows) > max(1, len(np.unique(ids)) / 2):
        raise InputError(
            f"{found} Most tracks are in several places from the start, so the table may hold "
            "several movies. Save one table for each, or set Repeated rows (repeats) to split."
        )
    copies = affected.sum() - len(rows)
    notes.append(found)
    if copies:
        notes.append(f"{copies} of them were exact copies of another row, and are kept once.")
    if copies < again.sum():
        tracks = tracks.assign(track_name=tracks.get("track_name", tracks["track_id"].astype(str)))
        rows = tracks.loc[rows.index].sort_values(list(tracks.columns))
        rows["track_id"] = _separate(rows, first_free=ids.max() + 1)
        notes.append(
            "Every position was kept: those tracks were split, and a cell is followed through "
            "such frames only where its nearest position is clear. The column track_name has "
            "the original track."
        )
    return pd.concat([tracks[~affected], rows]).sort_values(["track_id", "t"], ignore_index=True)


def _start_doubled(rows: pd.DataFrame) -> int:
    """How many tracks have several rows in their first frame. A lineage begins with one."""
    first = rows[rows["t"] == rows.groupby("track_id")["t"].transform("min")]
    return int((first.groupby("track_id").size() > 1).sum())


def _separate(rows: pd.DataFrame, first_free: int) -> np.ndarray:
    """New ids for sorted rows. Each track's first piece keeps its id."""
    ids = rows["track_id"].to_numpy()
    moment = rows.groupby(["track_id", "t"]).ngroup().to_numpy()
    moment = moment + pd.factorize(ids)[0]  # leaves an empty moment between two tracks
    points = rows[position_columns(rows)].to_numpy()
    forward, backward = (_clear_nearest(points, moment, step) for step in (1, -1))
    sources = np.flatnonzero((forward >= 0) & (backward[forward] == np.arange(len(rows))))
    # A spot that is nearest to a newcomer too has divided.
    claims = np.bincount(backward[backward >= 0], minlength=len(rows))
    sizes = np.bincount(moment, minlength=moment.max() + 2)
    grew = sizes[moment + 1] > sizes[moment]
    sources = sources[~(grew & (claims > 1))[sources]]
    piece = pd.factorize(chains(len(rows), sources, forward[sources]))[0]
    original = ids[np.unique(piece, return_index=True)[1]]
    is_new = np.append(False, original[1:] == original[:-1])
    return np.where(is_new, first_free + np.cumsum(is_new) - 1, original)[piece]


def _clear_nearest(points: np.ndarray, moment: np.ndarray, step: int) -> np.ndarray:
    """Each row's clearly nearest row in the moment `step` away, or -1."""
    from scipy.spatial import KDTree

    # As one more coordinate, moments lie farther apart than any two points.
    apart = 2 * (np.linalg.norm(np.ptp(points, axis=0)) + 1)
    tree = KDTree(np.column_stack([moment * apart, points]))
    wanted = np.column_stack([(moment + step) * apart, points])
    distance, nearest = tree.query(wanted, k=2, distance_upper_bound=apart / 2)
    return np.where(distance[:, 1] > CLEAR_MARGIN * distance[:, 0], nearest[:, 0], -1)
