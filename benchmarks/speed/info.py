"""The information measures beside pyinform and dit, and the maps beside OpenPIV."""

import warnings
from itertools import pairwise

import dit
import numpy as np
import pyinform
from openpiv.pyprocess import extended_search_area_piv

import napari_infoflow as nif

from .timing import best_time, row, timed


def measure():
    with warnings.catch_warnings(action="ignore"):  # 200 steps are few for 216 states
        rows = [matrix(200), intrinsic()]
    yield from rows
    yield maps()


def matrix(steps, n=100):
    series = np.random.default_rng(0).integers(6, size=(steps, n))
    columns = np.ascontiguousarray(series.T, np.int32)

    def peer():
        return [[pyinform.transfer_entropy(a, b, 1) for b in columns] for a in columns]

    ours, theirs = best_time(lambda: nif.te_matrix(series, workers=1), 10), best_time(peer)
    error = abs(nif.te_matrix(series) - peer()).max()
    return row(
        f"`te_matrix`, {n} series of {steps:,} steps, 6 symbols",
        f"{ours / n**2 * 1e6:.2f} µs a pair; pyinform {theirs / n**2 * 1e6:.1f} µs; "
        f"{theirs / ours:.0f}×; differs by {error:.0e} bit",
        "20× pyinform",
        theirs / ours >= 20 and error < 1e-9,
    )


def intrinsic(count=24):
    def peer(table):
        distribution = dit.Distribution.from_ndarray(table)
        return dit.multivariate.intrinsic_total_correlation(distribution, [[0], [1]], [2])

    rng = np.random.default_rng(11)
    tables = [
        rng.dirichlet(np.full(n**3, alpha)).reshape(n, n, n)
        for alpha in np.geomspace(0.1, 1, count // 2)
        for n in (6, 8)
    ]
    values = [nif.intrinsic_information(table) for table in tables]
    ours = best_time(lambda: [nif.intrinsic_information(table) for table in tables])
    peer(tables[0])
    times, results = zip(*(timed(lambda: list(map(peer, tables))) for _ in range(2)), strict=True)
    excess = values - np.min(results, axis=0)
    return row(
        f"Intrinsic information, {count} Dirichlet tables (α 0.1 to 1) of 6³ and 8³",
        f"{ours / count * 1e3:.2f} ms a table; one run of dit {min(times) / count * 1e3:.0f} ms; "
        f"{min(times) / ours:.0f}×; at most {max(excess.max(), 0):.1e} bit above dit's best of "
        f"two, and more than 1e-5 below it on {(excess < -1e-5).sum()}",
        "150× dit, never 1e-5 above it",
        min(times) / ours >= 150 and excess.max() <= 1e-5,
    )


def maps(frames=200, timed_pairs=20):
    movie = nif.render(nif.simulate(4000, frames, 1024, 80), sigma=3).to_numpy()
    field = nif.piv(movie, window=32)

    def peer(pairs):
        for first, second in pairwise(movie[: pairs + 1].astype(np.float32)):
            extended_search_area_piv(
                first,
                second,
                32,
                16,
                sig2noise_method=None,
                use_vectorized=True,
            )

    def both(field):
        return nif.mode_map(field, workers=1), nif.decomposition_map(field, workers=1)

    both(field.isel(y=slice(16), x=slice(16)))
    ours = timed(lambda: both(field))[0]
    theirs = best_time(lambda: peer(timed_pairs)) * (frames - 1) / timed_pairs
    return row(
        f"Both maps, each finding its radius, 1024² × {frames} at 32/16",
        f"{ours:.1f} s; OpenPIV's single pass {theirs:.1f} s (from {timed_pairs} pairs); "
        f"{theirs / ours:.1f}×",
        "no longer than OpenPIV",
        ours <= theirs,
    )
