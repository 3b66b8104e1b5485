"""Remake the sample movies, their tracks and their true parameters."""

import json
from pathlib import Path

import numpy as np
import tifffile

from napari_infoflow.simulation import PRESETS, render, simulate

SAMPLES = {
    "flock": "Flock",
    "leader_zones": "Leader zones",
    "independent": "Independent cells",
    "tissue": "Sheet",
    "wound": "Wound",
    "waves": "Waves",
}
CAMERA = {"sigma": 2.5, "peak": 200, "background": 20}
PHOTONS_PER_LEVEL = 32  # coarse grey levels make shot noise compress


def make(folder):
    for name, preset in SAMPLES.items():
        tracks = simulate(**PRESETS[preset].model_dump())
        movie = render(tracks, **CAMERA).to_numpy() // PHOTONS_PER_LEVEL
        tifffile.imwrite(
            folder / f"{name}.tif",
            movie.astype(np.uint8),
            imagej=True,
            metadata={"axes": "TYX"},
            compression="zlib",
            compressionargs={"level": 9},
        )
        table = tracks.filter(["track_id", "t", "y", "x", "reporter"]).round(2)
        table.to_csv(folder / f"{name}_tracks.csv", index=False, lineterminator="\n")
        truth = tracks.attrs["truth"] | {
            "camera": CAMERA | {"photons_per_level": PHOTONS_PER_LEVEL}
        }
        (folder / f"{name}_truth.json").write_text(json.dumps(truth, indent=2) + "\n")


if __name__ == "__main__":
    make(Path(__file__).parent)
