"""The simulated movies under File > Open Sample."""

import json
from functools import partial
from pathlib import Path

from ...io import read_tracks
from .opening import open_movie
from .show import LayerData
from .tracks import tracks_layer

PACKAGE = Path(__file__).parents[2]


def sample_path(name: str) -> Path:
    """A file of sample_stacks/, which is inside an installed package and beside src/ otherwise."""
    installed = PACKAGE / "sample_stacks"
    return (installed if installed.is_dir() else PACKAGE.parents[1] / "sample_stacks") / name


def sample_layers(name: str) -> list[LayerData]:
    """A sample's movie, and its true tracks, hidden at first."""
    tracks = read_tracks(sample_path(f"{name}_tracks.csv"))
    truth = json.loads(sample_path(f"{name}_truth.json").read_bytes())
    tracks.attrs |= {"box": truth["box"], "truth": truth}
    data, options, kind = tracks_layer(tracks, name=f"{name} tracks")
    return [open_movie(sample_path(f"{name}.tif")), (data, options | {"visible": False}, kind)]


flock = partial(sample_layers, "flock")
leader_zones = partial(sample_layers, "leader_zones")
independent = partial(sample_layers, "independent")
