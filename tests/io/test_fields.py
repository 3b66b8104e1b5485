import numpy as np
import pytest
import xarray as xr
from openpiv import pyprocess, tools
from scipy.ndimage import gaussian_filter

from napari_infoflow import InputError, io
from napari_infoflow.core.grid import Status


def save_openpiv(folder, *, flip=True, overlap=16, scale=1):
    """Three pairs in which the top half moves by +2 rows and -3 columns, and the rest is still."""
    first = gaussian_filter(np.random.default_rng(0).random((128, 160)), 1)
    first -= first.mean()
    second = np.vstack([np.roll(first, (2, -3), (0, 1))[:64], first[64:]])
    for number in (1, 2, 10):
        u, v, _ = pyprocess.extended_search_area_piv(first, second, 32, overlap)
        x, y = pyprocess.get_coordinates(first.shape, 32, overlap)
        flags, mask = np.zeros((2, *u.shape), int)
        flags[0, 0], mask[0, 1] = number == 10, 1
        vectors = tools.transform_coordinates(x, y, u, v) if flip else (x, y, u, v)
        tools.save(folder / f"field_{number}.txt", *(a / scale for a in vectors), flags, mask)


@pytest.mark.parametrize("flip", [True, False])
@pytest.mark.parametrize("overlap", [16, 24])
def test_openpiv_vectors_follow_the_image(tmp_path, flip, overlap):
    save_openpiv(tmp_path, flip=flip, overlap=overlap)
    (tmp_path / "settings.txt").write_text("window 32")
    field = io.read_data(tmp_path)
    assert (field.y[0], field.x[0], field.window, field.unit) == (15.5, 15.5, 32, "px")
    assert 32 < field.footprint < 64
    top, bottom = field.isel(y=1).median(), field.isel(y=-1).median()
    np.testing.assert_allclose([top.vy, top.vx, bottom.vy, bottom.vx], [2, -3, 0, 0], atol=0.2)
    assert field.status[:, 0, 0].values.tolist() == [0, 0, Status.REJECTED]
    assert (field.status[:, 0, 1] == Status.MASKED).all()
    assert (field.vy.isnull() == (field.status != Status.MEASURED)).all()
    scaled = io.read_field(tmp_path, pixel_size=0.5, frame_interval=30, window=48)
    np.testing.assert_allclose(scaled.vx, field.vx / 60, rtol=1e-6)
    assert (scaled.y[0], scaled.footprint) == (7.75, pytest.approx(field.footprint * 0.75))


def test_scaled_openpiv_vectors_are_not_called_pixels(tmp_path):
    save_openpiv(tmp_path, scale=96.52)
    assert io.read_field(tmp_path / "field_1.txt").unit == "a.u."


def save_pivlab(path, frame, delimiter=",", up=False):
    """0.5 µm pixels and 30 s frames, in which everything moves by +2 rows and -3 columns."""
    size, rate, sign = 5e-7, 5e-7 / 30, -1 if up else 1
    rows = [("x [m]", "y [m]", "u [m/s]", "v [m/s]", "Vector type [-]")]
    for x in (17, 33, 49):
        for y, kind in ((17, 2), (33, 1), (49, 3), (65, 0)):
            rows.append((x * size, (82 - y if up else y) * size, -3 * rate, 2 * sign * rate, kind))
    path.write_text(
        "PIVlab, ASCII chart output - 01-Jan-2025\n"
        f"FRAME: {frame}, filenames: A: a 1.tif & B: a 2.tif, conversion factor xy (px -> m): "
        f"{size}, conversion factor uv (px/frame -> m/s): {rate}\n"
        + "".join(delimiter.join(map(str, row)) + "\n" for row in rows)
    )


@pytest.mark.parametrize("up", [False, True])
@pytest.mark.parametrize("delimiter", [",", "\t", " "])
def test_pivlab_exports(tmp_path, delimiter, up):
    for frame in (3, 4, 6):
        save_pivlab(tmp_path / f"PIVlab_{frame:04}.txt", frame, delimiter, up)
    field = io.read_data(tmp_path)
    assert (field.pixel_size, field.frame_interval) == pytest.approx((0.5, 30))
    assert field.t.values.tolist() == [2, 3, 4, 5]
    assert field.vx.sel(t=4).isnull().all()
    np.testing.assert_allclose(field.y, [8, 16, 24, 32])
    np.testing.assert_allclose(field.vx[0, :, 0], [np.nan, -0.05, -0.05, np.nan], rtol=1e-6)
    np.testing.assert_allclose(field.vy[0, 1], 1 / 30, rtol=1e-6)
    assert field.status[0, :, 0].values.tolist() == [Status.REJECTED, 0, 0, Status.MASKED]


@pytest.mark.parametrize("lost", [1, 4])
def test_a_cut_file_is_refused(tmp_path, lost):
    for frame in (1, 2):
        save_pivlab(path := tmp_path / f"{frame}.txt", frame)
    path.write_text("".join(path.read_text().splitlines(True)[:-lost]))
    with pytest.raises(InputError, match="cut short"):
        io.read_field(tmp_path)


def test_kinds_of_file(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,u,v,track_id,t\n1,2,3,4,5,6\n")
    assert io.kind_of(tmp_path / "a.csv") == "tracks"
    (tmp_path / "a.pdf").write_text("paper")
    for path in (tmp_path / "a.pdf", tmp_path):
        with pytest.raises(InputError, match=path.name):
            io.kind_of(path)


GRID = [(x, y) for x in (17, 33, 49) for y in (17, 33)]


def test_pivlab_without_a_header_marks_valid_vectors_with_1(tmp_path):
    np.savetxt(tmp_path / "a.txt", [(*at, 2, 1, n > 0) for n, at in enumerate(GRID)], "%g", ",")
    field = io.read_data(tmp_path / "a.txt")
    assert (int(field.vx.count()), field.vx.mean(), field.vy.mean(), field.x[0]) == (5, 2, 1, 16)


@pytest.mark.parametrize("header", ["", "x y vx vy p2n"])
def test_openpiv_s_other_layouts(tmp_path, header):
    rows = [(x, y, -1, 2, 30) for y in (16, 32, 48) for x in (16, 32, 48, 64)]
    np.savetxt(tmp_path / "a.vec", rows, header=header, comments="")
    field = io.read_data(tmp_path / "a.vec")
    np.testing.assert_array_equal([field.vx[0], field.vy[0]], np.ones((2, 3, 4)) * [[[-1]], [[2]]])


@pytest.mark.parametrize("step", [1, 30])
def test_tracks_without_a_header_are_no_field(tmp_path, step):
    np.savetxt(
        tmp_path / "a.csv", [(c, step * t, 5, 6) for c in (1, 2) for t in range(4)], "%d", ","
    )
    assert io.kind_of(tmp_path / "a.csv") == "tracks"


@pytest.mark.parametrize("frames", [(1, 2, 3), (1, 3)])
@pytest.mark.parametrize("images", [1, 2])
def test_pivlab_s_pairs_start_at_their_first_image(tmp_path, images, frames):
    for frame in frames:
        save_pivlab(path := tmp_path / f"{frame}.txt", frame)
        first = images * (frame - 1)
        path.write_text(
            path.read_text().replace("1.tif & B: a 2", f"{first}.tif & B: a {first + 1}")
        )
    assert io.read_field(tmp_path).t.values.tolist() == [0, images, 2 * images]


def test_pivlab_s_y_may_count_up_from_the_foot_of_the_movie(tmp_path):
    save_pivlab(tmp_path / "a.txt", 1, up=True)  # 65 down to 17
    movie = xr.DataArray(np.zeros((2, 512, 64)), dims=("t", "y", "x"))
    field = io.align_field(io.read_field(tmp_path / "a.txt"), movie)
    np.testing.assert_allclose(field.y / 0.5, 511 - np.array([65, 49, 33, 17]))
    assert io.align_field(field, movie).identical(field)


def test_pivlab_s_seconds_without_a_time_step_are_frames(tmp_path):
    save_pivlab(path := tmp_path / "a.txt", 1)
    path.write_text(path.read_text().replace(f"m/s): {5e-7 / 30}", "m/s): 5e-07"))
    assert io.read_field(path).time_unit == "frame"
    assert io.read_field(path, frame_interval=10).vx.mean() == pytest.approx(-0.005)


@pytest.mark.parametrize("name", ["a.mat", "a.dat"])
@pytest.mark.parametrize("read", [io.read_data, io.read_field])
def test_pivlab_s_other_exports_name_the_one_that_works(tmp_path, name, read):
    (tmp_path / name).write_text('TITLE = "PIVlab"\nVARIABLES = "x", "y", "u", "v"\n1 2 3 4\n')
    with pytest.raises(InputError, match=r"Text file \(ASCII\)"):
        read(tmp_path / name)
