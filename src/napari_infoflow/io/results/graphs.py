"""Tracks as a GEFF graph, which other tracking tools read."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ...core.data import Calibration, position_columns
from ...core.errors import InputError
from ..files import Location
from .writing import safe_names, writing

GEFF_UNITS = {"µm": "micrometer", "px": "pixel", "s": "second", "frame": "frame"}


def write_geff(tracks: pd.DataFrame, path: Location) -> None:
    """Write tracks as a GEFF graph: a node for each row, and an edge for each step or division.

    Parameters
    ----------
    tracks : DataFrame
        Its other columns of numbers become properties of the nodes.
    path : str or path
        The folder to make, such as ``tracks.geff``. An earlier graph of that name is replaced.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.write_geff(nif.simulate(5, 4), "tracks.geff")
    >>> len(nif.read_tracks("tracks.geff"))
    20
    """
    from geff.core_io import write_arrays
    from geff_spec import Axis, GeffMetadata

    path, scale, space = Path(path).expanduser(), Calibration.of(tracks), position_columns(tracks)
    if path.exists() and not (path / "nodes" / "ids").is_dir():
        raise InputError(f"{path} exists, and is not a GEFF graph. Choose another name.")
    rows = tracks.dropna(subset=["track_id", "t", *space])
    rows = rows.sort_values(["track_id", "t"], ignore_index=True)
    numbers = rows.select_dtypes("number").drop(columns=["parent", "track_id"], errors="ignore")
    numbers = numbers.set_axis(safe_names(numbers, ["track_id"]), axis=1)
    ids = rows["track_id"]
    numbers["track_id"] = ids if ids.dtype.kind in "iu" else pd.factorize(ids)[0]
    time = Axis(name="t", type="time", unit="frame")
    if scale.time_unit == "s":
        time = time.model_copy(update={"scale": scale.frame_interval, "scaled_unit": "second"})
    metadata = GeffMetadata(
        directed=True,
        axes=[time, *(Axis(name=a, type="space", unit=GEFF_UNITS.get(scale.unit)) for a in space)],
        node_props_metadata={},
        edge_props_metadata={},
        track_node_props={"tracklet": "track_id"},
    )
    properties = {name: {"values": np.array(numbers[name]), "missing": None} for name in numbers}
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            new = Path(folder, "new.geff")
            write_arrays(new, np.arange(len(rows)), properties, _edges(rows), None, metadata)  # type: ignore[arg-type]
            if path.exists():
                shutil.move(path, Path(folder, "old.geff"))
            new.rename(path)


def _edges(rows: pd.DataFrame) -> np.ndarray:
    """The (n, 2) rows that each step joins, and each mother's last with her daughters' first."""
    first = ~rows["track_id"].duplicated().to_numpy()
    last = pd.Series(np.flatnonzero(np.append(first[1:], True)), rows["track_id"][first])
    mothers = rows["parent"].where(rows["parent"] > 0).map(last) if "parent" in rows else np.nan
    before = np.where(first, mothers, np.arange(len(rows)) - 1)
    return np.column_stack([before, np.arange(len(rows))])[before >= 0].astype(np.int64)
