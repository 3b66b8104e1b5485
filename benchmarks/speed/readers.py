"""Our readers beside the bare library calls that they build on."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from skimage.measure import regionprops_table

from napari_infoflow import io

from .timing import best_time, peak_megabytes, row

FRAMES, SIDE = 250, 2048  # 2 GB of uint16


def measure():
    with tempfile.TemporaryDirectory() as folder:
        yield _table(Path(folder) / "tracks.csv")
        for compression in (None, "zstd"):
            yield _movie(Path(folder) / "movie.tif", compression)
    yield _labels()


def _table(path, cells=50_000, frames=100):
    t, track = np.divmod(np.arange(cells * frames), cells)
    y, x = np.random.default_rng(0).uniform(0, 4000, (2, len(t))).round(3)
    pd.DataFrame({"particle": track, "frame": t, "y": y, "x": x}).to_csv(path, index=False)
    ours = best_time(lambda: io.read_tracks(path), 2)
    bare = best_time(lambda: pd.read_csv(path).sort_values(["particle", "frame"]), 2)
    return row(
        "Read and check 5 million track rows",
        f"{ours:.2f} s; pandas reading and sorting {bare:.2f} s ({ours / bare:.2f} times that)",
        "at most 1.5 times pandas",
        ours <= 1.5 * bare,
    )


def _movie(path, compression):
    frame = np.random.default_rng(0).poisson(100, (SIDE, SIDE)).astype(np.uint16)
    tifffile.imwrite(
        path,
        (frame for _ in range(FRAMES)),
        shape=(FRAMES, SIDE, SIDE),
        dtype=frame.dtype,
        compression=compression,
    )

    def stream():
        stack = io.read_stack(path)
        return sum(int(stack[t].values[0, 0]) for t in range(FRAMES))

    def bare_stream():
        with tifffile.TiffFile(path) as file:
            return sum(int(page.asarray(maxworkers=1)[0, 0]) for page in file.pages)

    opening = best_time(lambda: io.read_stack(path))
    ours, bare, peak = best_time(stream, 1), best_time(bare_stream, 1), peak_megabytes(stream)
    return row(
        f"Stream a 2 GB TIFF ({compression or 'uncompressed'})",
        f"opens in {1000 * opening:.0f} ms; {1000 * ours / FRAMES:.1f} ms a frame, tifffile "
        f"{1000 * bare / FRAMES:.1f} ms; peak {peak:.0f} MB",
        "under 100 MB",
        peak < 100,
    )


def _labels():
    labels = np.arange(1, 2501).reshape(1, 50, 50).repeat(20, 0).repeat(20, 1).repeat(20, 2)
    ours = best_time(lambda: io.tracks_from_labels(labels))
    peer = best_time(lambda: [regionprops_table(f, properties=["centroid"]) for f in labels], 1)
    return row(
        "Track 2,500 labels over 20 frames",
        f"{ours:.2f} s; scikit-image regionprops {peer:.2f} s ({peer / ours:.0f} times faster)",
        "faster than regionprops",
        ours < peer,
    )
