import pickle
import sys

import dask.array as da
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
import zarr

from napari_infoflow import InputError, io
from napari_infoflow.io.stacks import images

TZCYX = np.random.default_rng(0).integers(0, 4000, (5, 3, 2, 12, 16), dtype=np.uint16)
MOVIE = TZCYX[:, 0, 0]


@pytest.fixture(params=["small", "large"])
def large(request, monkeypatch):
    """Runs a test once as for small files, and once as for those that stay on disk."""
    if request.param == "large":
        monkeypatch.setattr(images, "EAGER_BYTES", 0)
    return request.param == "large"


@pytest.fixture
def tiff(tmp_path):
    def write(data=MOVIE, name="movie.tif", **options):
        tifffile.imwrite(tmp_path / name, data, **options)
        return tmp_path / name

    return write


def calibration(stack):
    return tuple(stack.attrs[key] for key in ("pixel_size", "unit", "frame_interval", "time_unit"))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "lzw"},
        {"compression": "zlib", "tile": (16, 16)},
        {"byteorder": ">"},
        {"bigtiff": True, "metadata": None},
        {"ome": True, "metadata": {"axes": "TYX"}, "compression": "zlib"},
        {"imagej": True, "metadata": {"axes": "TYX"}, "truncate": True, "byteorder": ">"},
    ],
)
def test_every_tiff_layout_gives_the_same_frames(tiff, options, large):
    stack = pickle.loads(pickle.dumps(io.read_stack(tiff(**options))))
    assert isinstance(stack.data, da.Array) == large
    assert stack.dims == ("t", "y", "x")
    assert stack[3].values.dtype == np.dtype("=u2")
    np.testing.assert_array_equal(stack, MOVIE)
    assert calibration(stack) == (1, "px", 1, "frame")


def test_frames_appended_one_by_one_are_a_movie(tiff, large):
    for frame in MOVIE:
        path = tiff(frame, append=True)
    np.testing.assert_array_equal(io.read_stack(path), MOVIE)


def test_an_array_of_three_frames_is_a_movie(tiff):
    path = tiff(MOVIE[:3], photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(io.read_stack(path), MOVIE[:3])


IMAGEJ = {"unit": "nm", "finterval": 0.5, "tunit": "min"}
OME = {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}


@pytest.mark.parametrize(
    ("options", "metadata"),
    [
        ({"imagej": True, "resolution": (0.002, 0.002)}, IMAGEJ),
        ({"ome": True}, OME | {"TimeIncrement": 30000, "TimeIncrementUnit": "ms"}),
        ({"ome": True}, OME | {"Plane": {"DeltaT": np.repeat(np.arange(5) * 30.0, 6).tolist()}}),
    ],
)
def test_hyperstacks_keep_their_axes_and_calibration(tiff, options, metadata, large):
    path = tiff(TZCYX, metadata={"axes": "TZCYX", **metadata}, **options)
    assert io.open_image(path).dims == tuple("tzcyx")
    stack = io.read_stack(path)
    np.testing.assert_array_equal(stack, TZCYX[:, :, 0].max(axis=1))
    assert calibration(stack) == (pytest.approx(0.5), "µm", 30, "s")
    assert len(stack.notes) == 2
    np.testing.assert_array_equal(io.read_stack(path, channel=1, z=2), TZCYX[:, 2, 1])
    mean = io.read_stack(path, projection="mean")
    np.testing.assert_allclose(mean, TZCYX[:, :, 0].mean(axis=1), rtol=1e-6)
    overridden = io.read_stack(path, pixel_size=1, frame_interval=2)
    assert calibration(overridden) == (1, "µm", 2, "s")


def test_a_crop_and_a_time_range_keep_their_place(tiff):
    stack = io.read_stack(tiff(), frames=(1, 4), crop=(5, 2, 8, 6))
    np.testing.assert_array_equal(stack, MOVIE[1:4, 2:8, 5:13])
    assert [int(stack[axis][0]) for axis in "tyx"] == [1, 2, 5]


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": (96, 96), "resolutionunit": "inch"},
        {"resolution": (220, 220), "resolutionunit": "inch"},
        {"resolution": (37.795, 37.795), "resolutionunit": "centimeter"},
        {"imagej": True, "resolution": (300, 300), "metadata": {"axes": "TYX", "unit": "inch"}},
        {"imagej": True, "resolution": (28.346, 28.346), "metadata": {"axes": "TYX", "unit": "cm"}},
        {"ome": True, "metadata": {"axes": "TYX", "PhysicalSizeX": 264.583}},
    ],
)
def test_a_print_resolution_is_no_pixel_size(tiff, options):
    assert calibration(io.read_stack(tiff(**options)))[:2] == (1, "px")


def test_a_microscope_resolution_tag_is_a_pixel_size(tiff):
    path = tiff(resolution=(20000, 20000), resolutionunit="centimeter")
    assert calibration(io.read_stack(path))[:2] == (0.5, "µm")


@pytest.mark.parametrize("axes", ["ZYX", "CYX"])
@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_depth_and_channels_are_never_taken_for_time(tiff, kind, axes):
    path = tiff(metadata={"axes": axes}, **{kind: True})
    with pytest.raises(io.AmbiguousAxesError, match="set Axes to tyx"):
        io.read_stack(path)
    np.testing.assert_array_equal(io.read_stack(path, axes="tyx"), MOVIE)


def test_slices_with_a_frame_interval_are_frames(tiff):
    timed = tiff(imagej=True, metadata={"axes": "ZYX", "finterval": 5})
    assert io.read_stack(timed).frame_interval == 5
    deep = tiff(imagej=True, metadata={"axes": "ZYX", "finterval": 5, "spacing": 2})
    with pytest.raises(io.AmbiguousAxesError):
        io.read_stack(deep)
    assert io.read_stack(deep, frame_interval=5).shape == MOVIE.shape


def test_unnamed_axes_prompt_a_choice():
    with pytest.raises(io.AmbiguousAxesError, match="tzyx"):
        io.select_stack(TZCYX[:, :, 0])
    stack = io.select_stack(TZCYX[:, :, 0], axes="ctyx", channel=4)
    np.testing.assert_array_equal(stack, TZCYX[4, :, 0])


def test_scenes(tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as file:
        for scene in range(2):
            file.write(TZCYX[:, scene, 0], metadata={"axes": "TYX", "PhysicalSizeX": scene + 2})
    stack = io.read_stack(tmp_path / "two.ome.tif", scene=1)
    np.testing.assert_array_equal(stack, TZCYX[:, 1, 0])
    assert stack.pixel_size == 3


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_a_folder_is_read_in_natural_order(tmp_path, suffix, large):
    for number, frame in zip([8, 9, 10, 11, 13], MOVIE, strict=True):
        iio.imwrite(tmp_path / f"frame{number}{suffix}", frame)
    iio.imwrite(tmp_path / f"mask{suffix}", MOVIE[0])
    (tmp_path / f"._frame8{suffix}").write_text("macOS")
    stack = pickle.loads(pickle.dumps(io.read_stack(tmp_path)))
    np.testing.assert_array_equal(stack, np.insert(MOVIE, 4, 0, axis=0))  # frame 12 is blank
    assert "mask" in stack.notes[0]
    assert "missing after frame11" in stack.notes[1]


@pytest.mark.parametrize("name", ["c{c}_z{z}_t{t}", "A1t{t}z{z}ch{c}", "{dye}_{t}_z{z}"])
def test_file_names_tell_channels_and_planes_from_time(tiff, tmp_path, name):
    for t, z, c in np.ndindex(TZCYX.shape[:3]):
        tiff(TZCYX[t, z, c], name.format(t=t + 8, z=z, c=c, dye=["GFP", "RFP"][c]) + ".tif")
    np.testing.assert_array_equal(io.read_stack(tmp_path, channel=1, z=2), TZCYX[:, 2, 1])


def test_folders_that_are_no_movie(tiff, tmp_path):
    with pytest.raises(InputError, match="holds no TIFF"):
        io.read_stack(tmp_path)
    tiff(MOVIE[0], "a1.tif")
    tiff(MOVIE[0, :5], "a2.tif")
    with pytest.raises(InputError, match=r"a2\.tif is uint16 of shape \(5, 16\)"):
        io.read_stack(tmp_path)
    for options in ({"imagej": True, "metadata": {"axes": "TYX"}}, {}):
        tiff(name="a1.tif", **options)
        tiff(name="a2.tif", **options)
        with pytest.raises(InputError, match="several movies"):
            io.read_stack(tmp_path)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr(tmp_path, version, large):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=version)
    group.create_array("0", data=TZCYX[:, 0])
    space = [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    pyramid = {
        "axes": [{"name": "t", "unit": "minute"}, {"name": "c", "type": "channel"}, *space],
        "datasets": [{"path": "0", "coordinateTransformations": [{"scale": [2, 1, 250, 250]}]}],
    }
    attrs = {"multiscales": [pyramid]}
    group.attrs.update({"ome": attrs} if version == 3 else attrs)
    stack = pickle.loads(pickle.dumps(io.read_data(tmp_path / "a.zarr")))
    np.testing.assert_array_equal(stack, MOVIE)
    assert calibration(stack) == (0.25, "µm", 120, "s")


@pytest.mark.parametrize("read", [io.read_stack, io.read_tracks])
def test_nothing_is_unpickled(tmp_path, read):
    from numcodecs import Pickle

    group = zarr.open_group(tmp_path, mode="w", zarr_format=2)
    group.create_array("nodes/ids", data=MOVIE, compressors=Pickle())
    with pytest.raises(InputError, match="holds pickled data"):
        read(tmp_path)


def test_an_oversized_image_is_refused_unread(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", shape=(2, 10**5, 10**5), dtype="u1")
    with pytest.raises(InputError, match="past the limit"):
        io.read_stack(tmp_path / "a.zarr")


def test_entities_in_ome_metadata_are_never_expanded(tiff):
    xml = '<?xml version="1.0"?><!DOCTYPE OME [<!ENTITY a "b">]><OME>&a;</OME>'
    with pytest.raises(InputError, match="entities"):
        io.read_stack(tiff(description=xml, metadata=None))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None, "compression": "zlib"},
        {"imagej": True, "metadata": {"axes": "TYX"}},
        {"imagej": True, "metadata": {"axes": "TYX"}, "truncate": True},
        {"ome": True, "metadata": {"axes": "TYX"}},
    ],
)
def test_a_cut_file_never_passes_for_a_shorter_movie(tiff, options, large):
    path = tiff(**options)
    whole = path.read_bytes()
    for length in range(3, len(whole) - 50, 61):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut short"):
            io.read_stack(path)


@pytest.mark.parametrize("suffix", [".tif", ".png", ".nd2", ".czi", ".lif"])
def test_a_corrupt_file_is_refused(tmp_path, suffix):
    (path := tmp_path / f"bad{suffix}").write_bytes(TZCYX.tobytes())
    with pytest.raises(InputError, match="damaged"):
        io.read_stack(path)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    (tmp_path / "a.nd2").write_text("x")
    with pytest.raises(InputError, match=r"napari-infoflow\[formats\]"):
        io.read_stack(tmp_path / "a.nd2")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"channel": 1}, "no channel 1"),
        ({"z": 1}, "no z plane 1"),
        ({"scene": 1}, "no scene 1"),
        ({"frames": (4, 9)}, "fewer than 2"),
        ({"crop": (16, 0, 4, 4)}, "outside"),
        ({"axes": "tzyx"}, "4 letters"),
        ({"pixel_size": 0}, "greater than 0"),
    ],
)
def test_settings_that_do_not_fit(tiff, settings, message):
    with pytest.raises(InputError, match=message):
        io.read_stack(tiff(), **settings)


def test_other_bad_input(tiff, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        io.read_stack(tmp_path / "none.tif")
    with pytest.raises(InputError, match="single image"):
        io.read_stack(tiff(MOVIE[0]))
    with pytest.raises(InputError, match="not square"):
        io.read_stack(tiff(imagej=True, resolution=(1, 2), metadata={"axes": "TYX", "unit": "um"}))


def test_an_ome_tiff_in_several_files(tiff, tmp_path, large):
    parts = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{t}.ome.tif">urn:uuid:{t}</UUID></TiffData>'
        for t in range(5)
    )
    for t, frame in enumerate(MOVIE):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{t}"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint16" '
            f'SizeX="16" SizeY="12" SizeC="1" SizeZ="1" SizeT="5">{parts}</Pixels></Image></OME>'
        )
        tiff(frame, f"{t}.ome.tif", description=xml, metadata=None)
    np.testing.assert_array_equal(io.read_stack(tmp_path), MOVIE)
    (tmp_path / "3.ome.tif").unlink()
    with pytest.raises(InputError, match="missing"):
        io.read_stack(tmp_path)
