"""PIV beside OpenPIV and OpenCV, its threads and memory, and the alignment score's growth."""

import cv2
import dask.array as da
import numpy as np
import xarray as xr
from openpiv.pyprocess import extended_search_area_piv

from napari_infoflow.flow import alignment, piv, summarise
from napari_infoflow.simulation import simulate

from ..scenes import DIM, rms_error, vortex_movie
from .timing import best_time, peak_megabytes, row

SIDE, PAIRS = 1024, 16


def measure():
    movie = vortex_movie(PAIRS + 1, SIDE)
    yield from against_peers(movie)
    yield dim_scene()
    there_and_back = np.concatenate([movie[1:], movie[-2::-1]])
    for frames in 32, 200:
        yield threads(there_and_back[np.arange(frames) % len(there_and_back)])
    yield streaming(movie)
    yield alignment_growth("agents", (10_000, 10), (100_000, 10))
    yield alignment_growth("frames", (10_000, 10), (10_000, 100))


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


def dis(movie, preset):
    """Milliseconds and RMS error of OpenCV's DIS optical flow, sampled on our grid."""
    cv2.setNumThreads(1)
    pair = (movie[:2] * (255 / movie[:2].max())).astype(np.uint8)
    method, at = cv2.DISOpticalFlow_create(preset), np.arange(16, SIDE - 15, 16)
    flow = method.calc(*pair, None)[np.ix_(at, at)]
    error = rms_error(flow[..., 1], flow[..., 0], at, at, SIDE)
    return 1e3 * best_time(lambda: method.calc(*pair, None), 5), error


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
    time, error, _ = ours(movie)
    fast, _ = dis(movie, cv2.DISOPTICAL_FLOW_PRESET_FAST)
    _, medium = dis(movie, cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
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


def threads(movie):
    one, two = (best_time(lambda n=n: piv(movie, 32, workers=n)) for n in (1, 2))
    case = f"PIV of {len(movie)} frames on two threads"
    return row(case, f"{one / two:.2f}× one thread", "1.7×", one / two >= 1.7)


def streaming(movie, frames=100):
    """A lazy movie whose 4096² frames are made as they are read."""

    def frame(block_id):
        return np.tile(movie[block_id[0] % 2], (1, 4, 4))

    lazy = da.map_blocks(frame, chunks=((1,) * frames, (4096,), (4096,)), meta=movie[:0])
    peak, size = peak_megabytes(lambda: piv(lazy, 32, workers=2)), lazy.nbytes / 1e6
    measured = f"peak {peak:.0f} MB for a movie of {size:.0f} MB"
    return row("PIV of a lazy 4096² movie", measured, "a quarter of the movie", peak <= size / 4)


def alignment_growth(what, small, large):
    (time, memory), (long, more) = (alignment_cost(*size) for size in (small, large))
    return row(
        f"Alignment score, 10× the {what}",
        f"{long / time:.1f}× the time ({long:.2f} s), {more / memory:.1f}× the memory",
        "at most 12×",
        max(long / time, more / memory) <= 12,
    )


def alignment_cost(agents, pairs):
    """Seconds and megabytes at a fixed density of agents and of vectors."""
    box = 24 * np.sqrt(agents)
    tracks, at = simulate(agents, pairs + 1, box, 0), np.arange(0, box, 16)
    velocity = xr.DataArray(1.0, {"t": np.arange(pairs), "y": at, "x": at}, ("t", "y", "x"))
    field = xr.Dataset({"vy": velocity, "vx": velocity})

    def score():
        return alignment(field, tracks, workers=1)

    return best_time(score), peak_megabytes(score)
