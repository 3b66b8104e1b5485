"""A million cells from images: a mosaic on disk, through tracking to the laws and leaders."""

import json
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile

import napari_infoflow as nif
from napari_infoflow.work import map_chunks

from .timing import row, timed

CELLS, FRAMES, RADIUS = 1_000_000, 10, 50
PIXEL, SIGMA = 2, 1.25  # µm, and px: the sample movie's flock, at half its magnification


def film(cells, path):
    """One flock of so many cells, which may overlap, written frame by frame. Gives its side."""
    side = round(384 / PIXEL * np.sqrt(cells / 260))
    tracks = nif.simulate(cells, FRAMES, side * PIXEL, RADIUS, pixel_size=PIXEL)

    def frame(t):
        now = tracks[tracks["t"] == t].assign(t=0)
        return nif.render(now, sigma=SIGMA, seed=t, workers=1).values[0]

    frames = map_chunks(frame, zip(range(FRAMES)), total=FRAMES, label="Filming", workers=2)
    tifffile.imwrite(path, frames, shape=(FRAMES, side, side), dtype=np.uint16, bigtiff=True)
    return side


def answer(path):
    tracks = nif.track(nif.read_stack(path, pixel_size=PIXEL), workers=2)
    agents = nif.as_agents(tracks, workers=2)
    radius = nif.interaction_radius(agents)
    return {
        "seen": len(tracks) // FRAMES,
        "verdict": radius.verdict,
        "radius": radius.radius or np.nan,
        "ranked": int(nif.leaders(agents, radius)["net"].count()),
    }


def run_all(warm_up, *paths):
    """Runs in a process of its own, so that its peak memory is its own."""
    answer(warm_up)
    for path in paths:
        seconds, found = timed(lambda path=path: answer(path))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(json.dumps(found | {"seconds": seconds, "peak": peak}))


def measure(cells=CELLS):
    with TemporaryDirectory() as scratch:
        paths = {n: Path(scratch, f"{n}.tif") for n in (2_000, cells // 10, cells)}
        *_, side = (film(*each) for each in paths.items())
        code = f"import sys, {__name__} as part; part.run_all(*sys.argv[1:])"
        lines = subprocess.check_output([sys.executable, "-c", code, *paths.values()])
    tenth, whole = map(json.loads, lines.splitlines())
    yield row(
        f"{cells:,} cells in a TIFF of {FRAMES} frames of {side:,}², to laws and leaders",
        "{seconds:.0f} s on 2 threads, {peak:.1f} GB; {seen:,} spots a frame; {verdict} at "
        "{radius:.1f} µm for a true {true}; {ranked:,} tracks ranked".format(true=RADIUS, **whole),
        "8 GB, and the true radius within 5%",
        whole["peak"] < 8 and abs(whole["radius"] / RADIUS - 1) < 0.05,
    )
    growth = whole["seconds"] / tenth["seconds"]
    yield row(
        "That, against a tenth of the cells",
        f"{growth:.1f} times the time ({tenth['seconds']:.1f} s, {tenth['radius']:.1f} µm)",
        "12 times",
        growth <= 12,
    )
