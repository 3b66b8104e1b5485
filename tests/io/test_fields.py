import numpy as np
import pytest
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
