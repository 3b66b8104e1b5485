"""Finding waves, beside ARCOS."""

from functools import partial

from arcos4py import ARCOS

import napari_infoflow as nif

from ..accuracy import reporters
from .timing import best_time, row


def peer(tracks, spacing):
    """Its two steps, binarising each trace and tracking clusters, with no interpolation."""
    columns = {"frame_column": "t", "obj_id_column": "track_id", "measurement_column": "glow"}
    arcos = ARCOS(tracks.copy(), position_columns=["x", "y"], **columns)
    arcos.bin_measurements(smooth_k=3, bias_k=51, peak_threshold=0.3, binarization_threshold=0.4)
    return arcos.track_collective_events(eps=1.6 * spacing, min_clustersize=3)


def measure():
    for side, frames, number in ((14, 200, 3), (60, 300, 20)):
        tracks, truth, spacing = reporters.waves(1, side, frames, number)
        ours = best_time(partial(nif.waves, tracks, workers=1), 3)
        theirs = best_time(partial(peer, tracks, spacing), 1)
        found = len(nif.waves(tracks))
        yield row(
            f"Waves, {side**2:,} cells, {frames} frames",
            f"{ours:.2f} s, {found} of {len(truth)} waves; "
            f"ARCOS {theirs:.2f} s: {theirs / ours:.1f}×",
            "2× arcos4py",
            bool(theirs / ours >= 2),
        )
