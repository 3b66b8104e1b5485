"""The vectorised kernels against their plain numpy definition, and the engines' independence."""

import subprocess
import sys

import numpy as np
import pytest

from napari_infoflow.flow.velocimetry import (
    Grid,
    measure_frames,
    named_engine,
    own_method,
    plain,
    vectorised,
)
from napari_infoflow.flow.velocimetry.frames import prepare
from napari_infoflow.flow.velocimetry.judging import compare
from napari_infoflow.settings.flow import FlowSettings

SHIFT, SHAPE = (2.3, -3.6), (131, 173)


@pytest.fixture(params=[(9, 0), (16, 0.5), (23, 0.3), (32, 0.75), (51, 0.5)], ids=str)
def grid(request):
    return Grid.over(SHAPE, *request.param)


@pytest.fixture(scope="module")
def movie(sliding):
    noise = np.random.default_rng(0).normal(0, 6, (2, *SHAPE))
    return (sliding(SHIFT, SHAPE) * [[[1]], [[0.8]]] + noise).astype(np.float32)


@pytest.fixture
def frames(movie, grid):
    return [prepare(image, grid, FlowSettings(), plain) for image in movie]


@pytest.fixture
def wanted(grid):
    return np.random.default_rng(1).random((grid.rows, grid.columns)) < 0.8


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_smoothing_agrees(movie, grid, dtype):
    ours, defined = (
        each.smooth(movie[0].astype(dtype), grid.shrink) for each in (vectorised, plain)
    )
    for pair in zip(ours, defined, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-6)


def test_energies_agree(frames, grid):
    found = (each.energies(frames[0].smooth, grid) for each in (vectorised, plain))
    np.testing.assert_allclose(*found, rtol=1e-3)


@pytest.mark.parametrize("around", [(0, 0), (1, -2)])
def test_the_search_agrees(frames, grid, wanted, around):
    given = frames[0].small, frames[1].small, grid, wanted, around
    np.testing.assert_allclose(vectorised.search(*given), plain.search(*given), atol=0.01)


@pytest.mark.parametrize("how", [{}, {"rounds": 0}, {"margin": 3, "gain": 0.8}], ids=str)
@pytest.mark.parametrize("holes", [False, True])
def test_the_fit_agrees(frames, grid, wanted, how, holes):
    rng = np.random.default_rng(2)
    seeds = rng.normal(SHIFT, 0.5, (*wanted.shape, 2)).astype(np.float32)
    seeds[0, 0] = -200  # out of view
    usable = np.float32(rng.random((2, *frames[0].smooth.shape)) < 0.9) if holes else None
    given = frames[0].smooth, frames[1].smooth, usable, grid, seeds, wanted
    ours, defined = vectorised.refine(*given, **how), plain.refine(*given, **how)
    assert np.isfinite(ours.quality[wanted]).mean() > 0.6
    for pair in zip(ours, defined, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-3, atol=1e-3)


def test_a_fit_of_frames_that_are_little_alike_soon_forgets_its_start(sliding):
    """Else a neighbour that supplies the start would leave its mark on the vector."""
    shape = (256, 256)
    movie = sliding(SHIFT, shape) + sliding((0, 0), shape, seed=1) * [[[1]], [[0]]]
    movie[1] += sliding(shape=shape, seed=2)[0]
    grid = Grid.over(shape, 32, 0.5)
    first, second = (prepare(image, grid, FlowSettings(), plain).smooth for image in movie)
    wanted = np.ones((grid.rows, grid.columns), bool)
    starts = (np.full((*wanted.shape, 2), np.add(SHIFT, off), np.float32) for off in (-1, 1))
    one, other = (
        vectorised.refine(first, second, None, grid, seeds, wanted, rounds=3).shift
        for seeds in starts
    )
    assert np.median(np.linalg.norm(one - other, axis=-1)) < 0.1


@pytest.mark.parametrize("known", [0.15, 0.5, 1])
def test_neighbours_are_compared_by_their_median(known):
    rng = np.random.default_rng(3)
    shift, good = rng.normal(size=(9, 7, 2)).astype(np.float32), rng.random((9, 7)) < known
    expected, _ = compare(shift, good, Grid(16, 8, 9, 7))
    for y, x in np.ndindex(good.shape):
        ring = np.abs(np.indices(good.shape) - [[[y]], [[x]]]).max(0) == 1
        median = np.median(shift[ring & good], 0) if (ring & good).any() else np.nan
        np.testing.assert_allclose(expected[y, x], median, atol=1e-6)


def test_every_type_of_pixel_shares_one_compiled_blur(movie, grid):
    for dtype in "u1", "u2", "f4", "f8":
        prepare(movie[0].astype(dtype), grid, FlowSettings(), vectorised)
    assert len(vectorised.coarse._blur.signatures) == 1


def test_the_whole_method_agrees_also_where_there_is_nothing(movie, grid):
    images = [*movie * (np.arange(SHAPE[1]) > 70), *np.zeros_like(movie)]
    given = images, None, grid, FlowSettings()
    defined = measure_frames(*given, own_method(named_engine("openpiv")))
    for ours, other in zip(measure_frames(*given), defined, strict=True):
        np.testing.assert_array_equal(ours.status, other.status)
        np.testing.assert_allclose(ours.shift, other.shift, atol=1e-3)


def test_the_openpiv_engine_never_imports_the_vectorised_kernels():
    script = """
import sys, numpy as np, napari_infoflow as nif
image = np.random.default_rng(0).random((96, 128))
field = nif.piv([image, np.roll(image, 3, 1)], engine="openpiv")
print(round(float(field.vx.median())), *sys.modules)
"""
    shift, *loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert shift == "3"
    assert plain.__name__ in loaded
    assert not [name for name in loaded if name.startswith(vectorised.__name__)]
