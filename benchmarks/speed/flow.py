"""PIV beside its peers and on real movies, its threads and memory, and the alignment score."""

from itertools import pairwise
from pathlib import Path

import cv2
import dask.array as da
import numpy as np
import xarray as xr
from openpiv.pyprocess import extended_search_area_piv

from napari_infoflow.flow import alignment, piv, summarise
from napari_infoflow.io import read_stack
from napari_infoflow.simulation import simulate

from ..accuracy.real import FOLDER
from ..scenes import DIM, rms_error, vortex_movie
from .timing import best_time, peak_megabytes, row, timed

SIDE, PAIRS = 1024, 16
REAL = {"fly_epithelium": "", "bacterial_monolayer": "monolayer.tif"}


def measure():
    movie = vortex_movie(PAIRS + 1, SIDE)
    yield from against_peers(movie)
    yield dim_scene()
    if FOLDER:
        real = {
            name: np.asarray(read_stack(Path(FOLDER, "movies", name, file)))
            for name, file in REAL.items()
        }
        yield from map(real_against_dis, real, real.values())
        yield from map(choosing_the_window, real, real.values())
        yield rejected("bacterial_monolayer", real["bacterial_monolayer"])
    there_and_back = np.concatenate([movie[1:], movie[-2::-1]])
    yield threads(there_and_back[np.arange(129) % len(there_and_back)])
    yield streaming(movie)
    yield alignment_growth()


def in_turn(*functions, repeats=9):
    """The shortest time of each. They take turns, so that a slow spell of the machine hits all."""
    return np.min([[timed(function)[0] for function in functions] for _ in range(repeats)], 0)


def ours(movie, overlap=0.5):
    """Milliseconds a pair on one thread, the RMS error, and the share of windows measured."""
    seconds = best_time(lambda: piv(movie, 32, overlap, workers=1))
    field = piv(movie, 32, overlap)
    error = rms_error(field.vy.values, field.vx.values, field.y, field.x, SIDE)
    return 1e3 * seconds / (len(movie) - 1), error, summarise(field).valid


def openpiv_time(movie, overlap):
    """Milliseconds for OpenPIV's fastest single pass: vectorised float32, with no validation."""
    pair = movie[:2].astype(np.float32)
    fastest = {"sig2noise_method": None, "use_vectorized": True, "precision": "f32"}
    return 1e3 * best_time(
        lambda: extended_search_area_piv(*pair, 32, int(32 * overlap), **fastest)
    )


def dis(preset):
    """OpenCV's DIS optical flow on one thread, as a function of two 8-bit frames."""
    cv2.setNumThreads(1)
    method = cv2.DISOpticalFlow_create(preset)
    return lambda first, second: method.calc(first, second, None)


def in_8_bits(movie):
    return (movie * (255 / movie.max())).astype(np.uint8)


def beside_dis(movie, repeats=9):
    """Milliseconds a pair for the whole of `piv`, and for DIS fast on frames made ready for it."""
    fast, frames = dis(cv2.DISOPTICAL_FLOW_PRESET_FAST), in_8_bits(movie)

    def peer():
        for pair in pairwise(frames):
            fast(*pair)

    seconds = in_turn(lambda: piv(movie, 32, workers=1), peer, repeats=repeats)
    return 1e3 * seconds / (len(movie) - 1)


def against_peers(movie):
    for overlap, factor in (0.5, 4), (0.75, 10):
        (time, error, valid), peer = ours(movie, overlap), openpiv_time(movie, overlap)
        yield row(
            f"PIV, 1024², 32 px windows, {overlap:.0%} overlap",
            f"{time:.1f} ms a pair, OpenPIV {peer:.0f} ms: {peer / time:.1f}×; "
            f"error {error:.3f} px over {valid:.1%} of windows",
            f"{factor}×, 0.10 px",
            peer / time >= factor and error <= 0.1,
        )
    (time, fast), error = beside_dis(movie, 4), ours(movie)[1]
    at = np.arange(16, SIDE - 15, 16)
    flow = dis(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)(*in_8_bits(movie[:2]))[np.ix_(at, at)]
    medium = rms_error(flow[..., 1], flow[..., 0], at, at, SIDE)
    yield row(
        "PIV against OpenCV's DIS",
        f"{time:.1f} ms, DIS fast {fast:.1f} ms; error {error:.3f} px, DIS medium {medium:.3f} px",
        "medium's error in half of fast's time",
        time <= fast / 2 and error <= medium,
    )


def dim_scene():
    time, error, valid = ours(vortex_movie(5, SIDE, **DIM))
    measured = f"{time:.1f} ms a pair; error {error:.3f} px over {valid:.1%} of windows"
    return row("PIV, sparse and dim scene", measured, "0.25 px", error <= 0.25)


def real_against_dis(name, movie):
    time, fast = beside_dis(movie)
    measured = f"{time:.2f} ms a pair, DIS fast {fast:.2f} ms: {fast / time:.2f}×"
    return row(f"PIV at 32/16 of `{name}`", measured, "2× DIS fast", fast / time >= 2)


def choosing_the_window(name, movie):
    part = movie[:20]
    window = piv(part).window
    chosen, given = in_turn(lambda: piv(part, workers=1), lambda: piv(part, window, workers=1))
    added = chosen / given - 1
    measured = f"adds {added:.0%} ({1e3 * (chosen - given):.0f} ms) to choose {window} px"
    return row(f"Choosing the window, 20 frames of `{name}`", measured, "25%", added <= 0.25)


def rejected(name, movie):
    """The share rejected, and how often the movie played backwards gives the opposite vector."""
    forward, back = piv(movie, 32), piv(movie[::-1], 32)
    gap = np.hypot(*(forward[v].values + back[v].values[::-1] for v in ("vy", "vx")))
    share, agreeing = summarise(forward).rejected, (gap[np.isfinite(gap)] < 2).mean()
    measured = f"{share:.1%}; {agreeing:.0%} of the rest agree within 2 px when played backwards"
    return row(f"Vectors rejected at 32/16 in `{name}`", measured, "5.5%", share <= 0.055)


def threads(movie):
    one, two = in_turn(*(lambda n=n: piv(movie, 32, workers=n) for n in (1, 2)), repeats=3)
    case = f"PIV of {len(movie)} frames of 1024² on two threads"
    return row(case, f"{one / two:.2f}× one thread", "1.8×", one / two >= 1.8)


def streaming(movie, frames=100):
    """A lazy movie whose 4096² frames are made as they are read."""

    def frame(block_id):
        return np.tile(movie[block_id[0] % 2], (1, 4, 4))

    lazy = da.map_blocks(frame, chunks=((1,) * frames, (4096,), (4096,)), meta=movie[:0])
    peak, size = peak_megabytes(lambda: piv(lazy, 32, workers=2)), lazy.nbytes / 1e6
    measured = f"peak {peak:.0f} MB for a movie of {size:.0f} MB"
    return row("PIV of a lazy 4096² movie", measured, "a quarter of the movie", peak <= size / 4)


def alignment_growth():
    (time, memory), (long, more) = (alignment_cost(agents) for agents in (10_000, 100_000))
    return row(
        "Alignment score, from 10,000 to 100,000 cells",
        f"{long / time:.1f}× the time ({long:.2f} s), {more / memory:.1f}× the memory",
        "at most 12×",
        max(long / time, more / memory) <= 12,
    )


def alignment_cost(agents, pairs=10):
    """Seconds and megabytes at a fixed density of agents and of vectors."""
    box = 24 * np.sqrt(agents)
    tracks, at = simulate(agents, pairs + 1, box, 0), np.arange(0, box, 16)
    velocity = xr.DataArray(1.0, {"t": np.arange(pairs), "y": at, "x": at}, ("t", "y", "x"))
    field = xr.Dataset({"vy": velocity, "vx": velocity})

    def score():
        return alignment(field, tracks, workers=1)

    return best_time(score), peak_megabytes(score)
