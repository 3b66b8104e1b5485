"""Files that store spots and the links between them: TrackMate XML and GEFF."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from defusedxml import ElementTree

from ...core.errors import InputError
from ..files import check_size, open_zarr, reading
from ..units import calibration, is_pixels, microns, seconds
from .columns import PATTERNS, matches
from .links import tracks_from_links

MAX_XML_BYTES = 2 * 10**9
RESERVED = "|".join([*PATTERNS["track_id"][:2], *(PATTERNS[axis][0] for axis in "zyx"), "t|time"])
MAX_GEFF_BYTES = 8 * 10**9  # once decompressed


def read_trackmate(path: Path) -> pd.DataFrame:
    """The spots of a full TrackMate file, or of its simple tracks export."""
    check_size(path, path.stat().st_size, MAX_XML_BYTES)
    with reading(path), path.open("rb") as file:
        _, root = next(ElementTree.iterparse(file, ["start"]))
        file.seek(0)
        elements = (element for _, element in ElementTree.iterparse(file))
        if root.tag == "Tracks":
            return _simple(root.attrib, elements)
        if root.tag == "TrackMate":
            return _full(elements)
    raise InputError(
        f"{path.name} is not a TrackMate file. In TrackMate, use Save, or the action "
        "Export tracks to XML file."
    )


def _simple(root: dict[str, str], elements: Iterator[Any]) -> pd.DataFrame:
    rows: list[tuple[float, ...]] = []
    for track, particle in enumerate(e for e in elements if e.tag == "particle"):
        rows += [(track, *(float(spot.get(axis, "nan")) for axis in "tzyx")) for spot in particle]
        particle.clear()
    spots = pd.DataFrame(rows, columns=["track_id", "frame", "z", "y", "x"], dtype=float)
    spots.attrs = calibration(None, seconds(root.get("timeUnits"), root.get("frameInterval")))
    spots.attrs["units"] = {"x": root.get("spaceUnits")}
    return spots


def _full(elements: Iterator[Any]) -> pd.DataFrame:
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
    spots["track_id"], notes = tracks_from_links(spots, np.array(kept, float), spots["FRAME"])
    if hidden := len(links.keys() - (links.keys() if shown is None else shown)):
        notes.append(f"{hidden} tracks that TrackMate's filters hide were left out.")
    model, image = found["Model"], found["ImageData"]
    space, time = model.get("spatialunits"), model.get("timeunits")
    spots = spots.drop(columns="TRACK_ID", errors="ignore").reset_index()
    spots.attrs = calibration(
        microns(space, image.get("pixelwidth")), seconds(time, image.get("timeinterval"))
    ) | {"units": {"POSITION_X": space, "POSITION_T": time}, "notes": notes}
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
                for name, prop in graph["node_props"].items()
                if prop["values"].ndim == 1 and prop["values"].dtype.kind in "iuf"
            }
        ).set_axis(graph["node_ids"])
        table, units = _geff_axes(path, spots, graph["metadata"])
        table["track_id"], notes = tracks_from_links(spots, graph["edge_ids"], table["time"])
    others = spots.drop(columns=[axis.name for axis in graph["metadata"].axes])
    # Properties with these names would be mistaken for the axes or the tracks.
    taken = [name for name in others if matches(name, RESERVED)]
    table = table.join(others.drop(columns=taken)).reset_index(drop=True)
    table.attrs = {"units": units, "notes": notes}
    return table


def _missing(prop: Any) -> np.ndarray:
    return np.zeros(len(prop["values"]), bool) if prop["missing"] is None else prop["missing"]


def _geff_axes(path: Path, spots: pd.DataFrame, metadata: Any) -> tuple[pd.DataFrame, Any]:
    """The time and position columns under our names, scaled, and their units."""
    axes = metadata.axes or []
    time = [axis for axis in axes if axis.type == "time"]
    space = [axis for axis in axes if axis.type == "space"]
    if len(time) != 1 or len(space) not in (2, 3):
        raise InputError(f"{path.name} must declare one time axis, and two or three in space.")
    letters = [axis.name[-1].lower() for axis in space]
    expected = list("zyx"[-len(space) :])
    named = dict(zip(letters if {*letters} == {*expected} else expected, space, strict=True))
    table, units = pd.DataFrame(index=spots.index), {}
    for name, axis in {"time": time[0], **named}.items():
        scaled = axis.scale and axis.scaled_unit and not is_pixels(axis.scaled_unit)
        table[name] = spots[axis.name] * (axis.scale if scaled else 1)
        units[name] = axis.scaled_unit if scaled else axis.unit
    return table, units
