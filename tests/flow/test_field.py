"""Signs, units, grids and accuracy of PIV, and what it refuses."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from napari_infoflow.core.errors import InputError
from napari_infoflow.core.grid import Status
from napari_infoflow.flow import piv
from napari_infoflow.settings.flow import FlowSettings

engines = pytest.mark.parametrize("engine", ["numba", "openpiv"])


def error(field, shift):
    return np.hypot(field.vy - shift[0], field.vx - shift[1])


@engines
def test_rows_count_downward_and_columns_rightward(sliding, engine):
    field = piv(sliding((2, -3)), 32, engine=engine)
    assert field.vy.notnull().all()
    assert error(field, (2, -3)).median() < 0.05
    np.testing.assert_array_equal(field.y, [15.5, 31.5, 47.5, 63.5, 79.5])
    np.testing.assert_array_equal(field.x, 15.5 + 16 * np.arange(8))


@engines
@pytest.mark.parametrize("window", [15, 16, 31, 32])
@pytest.mark.parametrize("shift", [0, 1.5])
def test_odd_and_even_windows_have_no_offset(sliding, engine, window, shift):
    field = piv(sliding((shift, -shift), grain=1.5), window, engine=engine)
    bias = np.hypot(field.vy.median() - shift, field.vx.median() + shift)
    assert bias < (0.02 if engine == "numba" else 0.1)
    assert field.y[0] == (window - 1) / 2


@given(
    window=st.integers(12, 64),
    dy=st.floats(-0.5, 0.5),
    dx=st.floats(-0.5, 0.5),
    grain=st.floats(1, 3),
    overlap=st.sampled_from([0, 0.3, 0.5, 0.75]),
)
def test_any_shift_up_to_half_a_window_is_followed(sliding, window, dy, dx, grain, overlap):
    shift = dy * window, dx * window
    field = piv(sliding(shift, (4 * window, 5 * window), grain=grain), window, overlap)
    assert (error(field, shift)[:, 1:-1, 1:-1] < 0.15).mean() > 0.95


def test_a_stage_jump_of_several_windows_is_followed(sliding):
    field = piv(sliding((37, -50), (256, 256)), 16)
    assert (error(field, (37, -50)).sel(y=slice(0, 200), x=slice(60, None)) < 0.1).mean() > 0.95


def test_the_vector_belongs_to_the_centre_of_its_window(spots):
    start = np.random.default_rng(0).uniform(-10, 210, (450, 2))
    movie = spots([start, start + 0.03 * (start[:, ::-1] - 100)], (200, 200), sigma=3)
    field = piv(movie, 32)
    errors = error(field, (0.03 * (field.x - 100), 0.03 * (field.y - 100)))
    # A plain shift would be that of the texture's centre of mass, wherever in the window it is.
    energy = sliding_window_view(np.square(np.gradient(movie[0])).sum(0), (32, 32))[::16, ::16]
    offsets = [energy.sum(a) @ (np.arange(32) - 15.5) / energy.sum((2, 3)) for a in (2, 3)]
    assert (errors**2).mean() < 0.75 * (0.03**2 * np.square(offsets).sum(0)).mean()


def test_calibration_gives_velocities_in_its_units(sliding):
    attrs = {"pixel_size": 0.5, "frame_interval": 30}
    stack = xr.DataArray(sliding((0, 3)), dims=("t", "y", "x"), attrs=attrs)
    field, plain = piv(stack, 32), piv(stack.values, 32)
    assert float(field.vx.median()) == pytest.approx(0.05, rel=0.005)
    assert (field.vx.units, plain.vx.units) == ("µm/s", "px/frame")
    assert field.footprint == pytest.approx(plain.footprint / 2)
    np.testing.assert_allclose(field.x, plain.x / 2)
    np.testing.assert_allclose(piv(stack.assign_attrs(frame_interval=60), 32).vx, field.vx / 2)


def test_a_crop_keeps_its_place_in_the_source(sliding):
    movie = sliding(frames=4)
    coords = {axis: np.arange(size) for axis, size in zip("tyx", movie.shape, strict=True)}
    part, whole = piv(xr.DataArray(movie, coords)[2:, 16:, 32:], 32), piv(movie, 32)
    assert (part.t[0], part.y[0], part.x[0]) == (2, 31.5, 47.5)
    assert np.abs(part.vx - whole.vx).max() < 0.02


def test_every_type_and_scale_of_pixel_agrees(sliding):
    movie = sliding((0.7, -1.2)).round()
    expected = piv(movie.astype(np.uint8), 24)
    kinds = [movie.astype(kind) for kind in ("u2", ">u2", "i8", "f2", "f4")]
    kinds += [movie * 1e-12, movie * 1e18, movie + 60000, -movie, np.asfortranarray(movie)]
    for other in kinds:
        np.testing.assert_allclose(piv(other, 24).vx, expected.vx, atol=0.005)


@pytest.mark.parametrize("gain", [0.4, 0.9, 2.5])
def test_bleaching_and_flicker_move_nothing(spots, gain):
    cells = np.random.default_rng(1).uniform(0, 160, (45, 2))
    movie = spots([cells, cells + np.array([1, -0.5])], (160, 160))
    movie[1] = gain * movie[1] + 30
    assert error(piv(movie, 16), (1, -0.5)).quantile(0.95) < 0.1


@pytest.mark.parametrize("option", ["remove_background", "equalise"])
def test_filters_keep_the_motion(sliding, option):
    assert error(piv(sliding(), 32, **{option: True}), (2, -3)).median() < 0.05


def test_removing_the_background_frees_cells_from_a_fixed_glow(spots):
    cells = np.random.default_rng(2).uniform(0, 192, (250, 2))
    glow = spots([[[96, 96]]], (192, 192), sigma=30, peak=1500)
    movie = spots([cells, cells + 3], (192, 192), sigma=1.5, peak=100) + glow
    plain, cleaned = (error(piv(movie, 16, remove_background=on), (3, 3)) for on in (False, True))
    assert (cleaned < 0.3).mean() > (plain < 0.3).mean() + 0.05


def test_equalising_finds_very_dim_cells(spots):
    cells = np.array([[40.0, 40], [40, 200]])
    movie = spots([cells, cells + 1], (80, 240), peak=[2000, 5])
    plain, even = (piv(movie, 16, equalise=on).vx.sel(y=39.5, x=199.5) for on in (False, True))
    assert plain.isnull().all()
    np.testing.assert_allclose(even, 1, atol=0.1)


@engines
@pytest.mark.parametrize("shape", [(16, 200), (201, 17), (33, 47), (9, 9)])
def test_narrow_and_tiny_frames_work(sliding, engine, shape):
    field = piv(sliding((1, 0), shape, grain=1), engine=engine)
    assert error(field, (1, 0)).median() < 0.35


def test_lazy_stacks_are_read_once_in_pieces_and_workers_change_nothing(sliding):
    movie, read = sliding(frames=30), []

    def load(block, block_id=None):
        read.append(block_id[0])
        return block

    lazy = da.from_array(movie, (1, -1, -1)).map_blocks(load, meta=movie[:0])
    xr.testing.assert_identical(piv(lazy, workers=3), piv(movie, workers=1))
    assert len(read) <= 30 + 6  # the sample that the window is chosen from


def test_settings_replay_and_the_field_saves(sliding, tmp_path):
    settings = FlowSettings(window=24, overlap=0.75, equalise=True)
    field = piv(sliding(), **settings.model_dump())
    assert (field.window, field.step, field.engine) == (24, 6, "numba")
    field.to_netcdf(tmp_path / "field.nc", engine="h5netcdf")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "field.nc"), field)
    assert field.status.flag_meanings.split()[Status.MASKED] == "masked"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stack": np.ones((40, 40))}, "single image"),
        ({"stack": np.ones((1, 40, 40))}, "at least 2 frames"),
        ({"stack": np.full((3, 40, 40), 7)}, "blank"),
        ({"stack": np.full((3, 40, 40), np.nan)}, "blank"),
        ({"stack": np.ones((3, 5, 40))}, "too small"),
        ({"window": 128}, r"window \(128 px\) is larger than the image \(96 × 144"),
        ({"window": 2}, "window"),
        ({"overlap": 1}, "overlap"),
        ({"engine": "other"}, "engine"),
        ({"mask": np.ones((5, 5))}, "mask has the shape"),
        ({"mask": np.zeros((96, 144))}, "mask covers no"),
        ({"stack": np.broadcast_to(0, (10**6, 512, 512)), "window": 8}, "limit"),
    ],
)
def test_bad_input_is_refused_by_name(sliding, change, message):
    with pytest.raises(InputError, match=message):
        piv(**{"stack": sliding()} | change)
