"""Spots and the links between them, as tracks of one cell each.

TrackMate XML and GEFF state the links. Where a table gives several spots one id in one frame, the
links are worked out.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from defusedxml import ElementTree

from ...core.data import position_columns
from ...core.errors import InputError
from ...core.units import calibration, common_unit, microns, seconds
from ..files import check_size, open_zarr, reading
from .columns import PATTERNS, matches

MAX_XML_BYTES = 2 * 10**9
RESERVED = "|".join([*PATTERNS["track_id"][:2], *(PATTERNS[axis][0] for axis in "zyx"), "t|time"])
MAX_GEFF_BYTES = 8 * 10**9  # once decompressed
CLEAR_MARGIN = 2.0  # a link is clear when every rival is at least this many times as far away


def read_trackmate(path: Path) -> pd.DataFrame:
    """The spots of a full TrackMate file, or of its simple tracks export."""
    check_size(path, path.stat().st_size, MAX_XML_BYTES)
    with reading(path), path.open("rb") as file:
        _, root = next(ElementTree.iterparse(file, ["start"]))
        file.seek(0)
        elements = (element for _, element in ElementTree.iterparse(file))
        if root.tag == "Tracks":
            return _trackmate_export(root.attrib, elements)
        if root.tag == "TrackMate":
            return _trackmate_model(elements)
    raise InputError(
        f"{path.name} is not a TrackMate file. In TrackMate, use Save, or the action "
        "Export tracks to XML file."
    )


def _trackmate_export(root: dict[str, str], elements: Iterator[Any]) -> pd.DataFrame:
    rows: list[tuple[float, ...]] = []
    for track, particle in enumerate(e for e in elements if e.tag == "particle"):
        rows += [(track, *(float(spot.get(axis, "nan")) for axis in "tzyx")) for spot in particle]
        particle.clear()
    spots = pd.DataFrame(rows, columns=["track_id", "frame", "z", "y", "x"], dtype=float)
    spots.attrs = calibration(None, seconds(root.get("timeUnits"), root.get("frameInterval")))
    spots.attrs["units"] = {"x": root.get("spaceUnits")}
    return spots


def _trackmate_model(elements: Iterator[Any]) -> pd.DataFrame:
    frames = []
    links: dict[str, list[tuple[str, str]]] = {}
    found: dict[str, dict[str, str]] = {"Model": {}, "ImageData": {}}
    shown = None
    for element in elements:
        if element.tag == "SpotsInFrame" and len(element):
            table = pd.DataFrame([spot.attrib for spot in element])
            frames.append(table.drop(columns="name", errors="ignore").astype(float))
        elif element.tag == "Track":
            ends = [(edge.get("SPOT_SOURCE_ID"), edge.get("SPOT_TARGET_ID")) for edge in element]
            links[element.get("TRACK_ID")] = ends
        elif element.tag == "FilteredTracks":
            shown = {track.get("TRACK_ID") for track in element}
        elif element.tag in found:
            found[element.tag] = dict(element.attrib)
        else:
            continue
        element.clear()
    kept = [link for id_, ends in links.items() if shown is None or id_ in shown for link in ends]
    if not kept:
        raise InputError("This TrackMate file has no tracks. Finish the tracking, and save again.")
    spots = pd.concat(frames).set_index("ID")
    spots["track_id"], notes = _tracks_from_links(spots, np.array(kept, float), spots["FRAME"])
    if hidden := len(links.keys() - (links.keys() if shown is None else shown)):
        notes.append(f"{hidden} tracks that TrackMate's filters hide were left out.")
    model, image = found["Model"], found["ImageData"]
    space, time = model.get("spatialunits"), model.get("timeunits")
    # A script leaves the model's units unnamed, but its spots are still in those of the image.
    units = {"POSITION_X": space, "POSITION_T": time}
    if not microns(space) and float(image.get("pixelwidth", 1)) not in (0, 1):
        space = units["POSITION_X"] = "µm"
        notes.append("The file says pixels, but its image is calibrated. Lengths were taken as µm.")
    if not seconds(time) and float(image.get("timeinterval", 1)) not in (0, 1):
        time = "s"
        notes.append("The file says frames, but its image has an interval. It was taken as s.")
    spots = spots.drop(columns="TRACK_ID", errors="ignore").reset_index()
    spots.attrs = calibration(
        microns(space, image.get("pixelwidth")), seconds(time, image.get("timeinterval"))
    ) | {"units": units, "notes": notes}
    return spots


def geff_group(path: Path) -> Path | None:
    """The GEFF graph at `path`, or directly inside that Zarr store."""
    with reading(path):
        groups = (path, *sorted(path.iterdir()))
        return next((g for g in groups if (g / "nodes" / "ids").is_dir()), None)


def read_geff(path: Path) -> pd.DataFrame:
    """The nodes of a GEFF graph, with a track for each unbranched chain."""
    from geff.core_io import read_to_memory

    with reading(path):
        arrays = (node for _, node in open_zarr(path).members(None) if hasattr(node, "shape"))
        check_size(path, sum(a.size * a.dtype.itemsize for a in arrays), MAX_GEFF_BYTES)
        graph = read_to_memory(path, edge_props=[])
        spots = pd.DataFrame(
            {
                name: pd.Series(prop["values"]).mask(_missing(prop))
                for name, prop in sorted(graph["node_props"].items())  # geff gives any order
                if prop["values"].ndim == 1 and prop["values"].dtype.kind in "iuf"
            }
        ).set_axis(graph["node_ids"])
        table, attrs = _geff_axes(path, spots, graph["metadata"])
        table["track_id"], notes = _tracks_from_links(spots, graph["edge_ids"], table["time"])
    others = spots.drop(columns=[axis.name for axis in graph["metadata"].axes])
    # Properties with these names would be mistaken for the axes or the tracks.
    taken = [name for name in others if matches(name, RESERVED)]
    table = table.join(others.drop(columns=taken)).reset_index(drop=True)
    table.attrs = attrs | {"notes": attrs["notes"] + notes}
    return table


def _missing(prop: Any) -> np.ndarray:
    return np.zeros(len(prop["values"]), bool) if prop["missing"] is None else prop["missing"]


def _geff_axes(path: Path, spots: pd.DataFrame, metadata: Any) -> tuple[pd.DataFrame, Any]:
    """The time and position columns under our names, scaled and offset, and their attrs."""
    axes = metadata.axes or []
    time = [axis for axis in axes if axis.type == "time"]
    space = [axis for axis in axes if axis.type == "space"]
    if len(time) != 1 or len(space) not in (2, 3):
        raise InputError(f"{path.name} must declare one time axis, and two or three in space.")
    letters = [axis.name[-1].lower() for axis in space]
    expected = list("zyx"[-len(space) :])
    named = dict(zip(letters if {*letters} == {*expected} else expected, space, strict=True))
    table = pd.DataFrame(index=spots.index)
    attrs: dict[str, Any] = {"units": {}, "notes": []}
    for name, axis in {"time": time[0], **named}.items():
        scale, offset, unit = axis.scale or 1, axis.offset or 0, axis.scaled_unit or axis.unit
        if common_unit(axis.unit) in ("µm", "s") and axis.scaled_unit in ("pixel", "frame"):
            scale, offset, unit = 1, 0, axis.unit  # it is for display
        scaled = (named["x"] if name != "time" else axis).scale not in (None, 1)
        if scaled and not axis.scaled_unit and common_unit(unit) not in ("µm", "s"):
            unit = "s" if name == "time" else "µm"
            attrs["notes"] = ["Scales without a unit were taken as µm and seconds."]
        table[name], attrs["units"][name] = spots[axis.name] * scale + offset, unit
        if name == "x" and scaled and not microns(axis.unit):
            attrs |= calibration(microns(unit, scale), None)
    return table, attrs


def _tracks_from_links(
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
    ids[order] = pd.factorize(_chains(len(spots), *rows.T)[order])[0]
    ids[np.bincount(rows.ravel(), minlength=len(spots)) == 0] = np.nan
    divisions, merges = ((np.bincount(ends) > 1).sum() for ends in rows.T)
    events = [f"{n} {name}" for n, name in ((divisions, "divisions"), (merges, "merges")) if n]
    return ids, [f"New tracks start at {' and '.join(events)}."] if events else []


def _chains(count: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Number the unbranched chains of `count` spots, given links from earlier to later ones."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    single = (np.bincount(sources)[sources] == 1) & (np.bincount(targets)[targets] == 1)
    links = coo_array((np.ones(single.sum()), (sources[single], targets[single])), (count, count))
    return connected_components(links, directed=False)[1]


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
            "several movies. Name the column that tells them apart (columns: scene), or, if it is "
            "one movie, set Repeated rows (repeats) to split."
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
    forward, backward = (_clear_nearest(points, moment, ahead) for ahead in (1, -1))
    sources = np.flatnonzero((forward >= 0) & (backward[forward] == np.arange(len(rows))))
    # A spot that is nearest to a newcomer too has divided.
    claims = np.bincount(backward[backward >= 0], minlength=len(rows))
    sizes = np.bincount(moment, minlength=moment.max() + 2)
    grew = sizes[moment + 1] > sizes[moment]
    sources = sources[~(grew & (claims > 1))[sources]]
    piece = pd.factorize(_chains(len(rows), sources, forward[sources]))[0]
    original = ids[np.unique(piece, return_index=True)[1]]
    is_new = np.append(False, original[1:] == original[:-1])
    return np.where(is_new, first_free + np.cumsum(is_new) - 1, original)[piece]


def _clear_nearest(points: np.ndarray, moment: np.ndarray, ahead: int) -> np.ndarray:
    """Each row's clearly nearest row in the moment so many `ahead`, or -1."""
    from scipy.spatial import KDTree

    # As one more coordinate, moments lie farther apart than any two points.
    apart = 2 * (np.linalg.norm(np.ptp(points, axis=0)) + 1)
    tree = KDTree(np.column_stack([moment * apart, points]))
    wanted = np.column_stack([(moment + ahead) * apart, points])
    distance, nearest = tree.query(wanted, k=2, distance_upper_bound=apart / 2)
    return np.where(distance[:, 1] > CLEAR_MARGIN * distance[:, 0], nearest[:, 0], -1)
