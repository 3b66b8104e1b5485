"""The three laws, beside the linear fit of stochastic force inference (SFI)."""

from functools import partial
from tempfile import TemporaryDirectory

import jax
import jax.numpy as jnp
import numpy as np
from SFI import TrajectoryCollection, UnderdampedLangevinInference
from SFI.bases import V, pairs
from SFI.trajectory.dataset import time_series_extra
from SFI.utils.neighbors import build_neighbor_csr, pad_neighbor_csr

import napari_infoflow as nif

from ..accuracy.scenes import as_array, bare
from .influence import sheet
from .timing import best_time, row, timed

KERNELS, WIDTH = 9, 8.0  # tents every 8 px, which end at 80, for forces and again for alignment
SKIN = 12.0  # more than a pair's distance changes over the frames of one of SFI's estimates


def _tent(centre, distance):
    return jnp.maximum(1 - abs(distance - centre) / WIDTH, 0)


def peer_basis(box):
    """A cell's own velocity, and sums over its neighbours of radial and alignment kernels."""
    kernels = [(partial(_tent, WIDTH * k), f"tent {k}") for k in range(1, KERNELS + 1)]
    geometry = {"dim": 2, "box": (box, box)}
    radial = pairs.radial_pair_basis(kernels, **geometry)
    aligning = pairs.scalar_pair_basis(kernels, **geometry) * pairs.pair_velocity_difference(dim=2)
    lists = {"indptr_key": "indptr", "indices_key": "indices", "return_as": "basis"}
    radial, aligning = (part.dispatch_pairs_from_extras(**lists) for part in (radial, aligning))
    return V(2) & radial & aligning


def peer_data(tracks):
    """The tracks, with SFI's own neighbour list for each frame, so that it skips far pairs."""
    box, places = tracks.attrs["box"], as_array(tracks)
    cutoff = WIDTH * (KERNELS + 1) + SKIN
    lists = [build_neighbor_csr(frame, cutoff, np.full(2, box)) for frame in places]
    longest = max(len(indices) for _, indices in lists)
    padded = zip(*(pad_neighbor_csr(*each, longest) for each in lists), strict=True)
    indptr, indices = (time_series_extra(np.array(part)) for part in padded)
    return TrajectoryCollection.from_arrays(
        X=np.unwrap(places, period=box, axis=0),
        dt=1.0,
        extras_global={"indptr": indptr, "indices": indices},
    )


def peer_fit(data, basis):
    inference = UnderdampedLangevinInference(data)
    inference.compute_diffusion_constant()
    inference.infer_force_linear(basis, cross_particle="same-particle")  # the cells share no noise
    return np.asarray(inference.force_coefficients)


def measure():
    """Both use all cores. SFI's time leaves out its neighbour lists, and XLA's compilation."""
    tracks = bare(sheet(500, 100))
    ours = best_time(partial(nif.interaction_radius, tracks), 5)
    fit = partial(peer_fit, peer_data(tracks), peer_basis(tracks.attrs["box"]))
    with TemporaryDirectory() as compiled:
        jax.config.update("jax_compilation_cache_dir", compiled)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        first, _ = timed(fit)
        theirs, coefficients = timed(fit)
    yield row(
        "Three laws, 500 cells, 100 frames",
        f"{ours:.2f} s; SFI with {len(coefficients) - 1} pair kernels {theirs:.1f} s "
        f"({theirs / ours:.0f}×), and {first:.0f} s while it compiles ({first / ours:.0f}×)",
        "50× SFI, compiled",
        bool(theirs / ours >= 50 and np.isfinite(coefficients).all()),
    )
