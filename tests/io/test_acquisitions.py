"""Positions, time stamps and stopped runs, in the files that microscopes and cameras write."""

import json
import pickle
import struct
from types import SimpleNamespace

import av
import numpy as np
import pytest
import tifffile

from napari_infoflow import InputError, io
from napari_infoflow.io.stacks import images

PTYX = np.random.default_rng(0).integers(1, 255, (2, 5, 16, 24), dtype=np.uint8)
MOVIE = PTYX[0]
OME = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">{}</OME>'
IMAGE = (
    '<Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="24" SizeY="16" '
    'SizeC="{c}" SizeZ="1" SizeT="{t}" PhysicalSizeX="0.5" TimeIncrement="30">{planes}</Pixels>'
    "</Image>"
)


@pytest.fixture(autouse=True, params=[images.EAGER_BYTES, 0], ids=["small", "large"])
def size(request, monkeypatch):
    monkeypatch.setattr(images, "EAGER_BYTES", request.param)


def check(path, movie, calibration, **settings):
    stack = pickle.loads(pickle.dumps(io.read_stack(path, **settings)))
    np.testing.assert_array_equal(stack, movie)
    assert (stack.pixel_size, stack.frame_interval) == pytest.approx(calibration)
    return " ".join(stack.notes)


def stamped(path, times):
    metadata = {"axes": "TYX", "TimeIncrement": 0.001, "Plane": {"DeltaT": times}}
    tifffile.imwrite(path, MOVIE, ome=True, metadata=metadata)
    return path


def test_measured_times_beat_the_interval_that_was_asked_for(tmp_path):
    check(stamped(tmp_path / "a.tif", [0, 0.24, 0.5, 0.76, 1]), MOVIE, (1, 0.25))
    check(stamped(tmp_path / "a.tif", [0, 0.03, 0.07, 0.1, 0.13]), MOVIE, (1, 0.0325))  # rounded
    check(stamped(tmp_path / "a.tif", [0] * 5), MOVIE, (1, 0.001))


def test_uneven_times_need_a_time_range(tmp_path):
    path = stamped(tmp_path / "a.tif", [0, 60, 120, 420, 720])
    with pytest.raises(InputError, match=r"0, 3 \(60 s apart\) or 2, 5 \(5 min apart\)"):
        io.read_stack(path)
    check(path, MOVIE[:3], (1, 60), frames=(0, 3))
    check(path, MOVIE[2:], (1, 300), frames=(2, 5))
    assert "unevenly" in check(path, MOVIE, (1, 7), frame_interval=7)


def test_a_stopped_acquisition_gives_its_whole_frames(tmp_path):
    planes = PTYX.swapaxes(0, 1).reshape(10, 16, 24)[:9]
    xml = OME.format(IMAGE.format(c=2, t=8, planes='<TiffData IFD="0" PlaneCount="9"/>'))
    tifffile.imwrite(tmp_path / "a.ome.tif", planes, description=xml, metadata=None)
    assert "after 4 of 8" in check(tmp_path / "a.ome.tif", PTYX[1, :4], (0.5, 30), channel=1)


def save_micromanager(path, positions, planned=5):
    """An image stack: a summary and a map of the pages come before the first page."""
    summary = {"MicroManagerVersion": "2", "Frames": planned, "Positions": 2, "Prefix": "m"}
    places = [(p, t) for t in range(5) for p in positions]
    with tifffile.TiffWriter(path, ome=False) as file:
        handle, text = file.filehandle, json.dumps(summary).encode().ljust(200)
        handle.write(struct.pack("<8I", 54773648, 240, 483765892, 0, 99384722, 0, 2355492, 200))
        handle.write(text + bytes(8 + 20 * len(places)))
        for p, t in places:
            tags = json.dumps({"ElapsedTime-ms": 250 * t + p, "PixelSizeUm": 0.5})
            file.write(PTYX[p, t], metadata=None, extratags=[(51123, "s", 0, tags)])
    with tifffile.TiffFile(path, is_mmstack=False) as file:
        rows = [(0, 0, t, p, page.offset) for (p, t), page in zip(places, file.pages, strict=True)]
    with path.open("r+b") as file:
        file.seek(240)
        file.write(struct.pack("<2I", 3453623, len(rows)) + np.array(rows, "<u4").tobytes())
    return path


def test_micro_manager_s_positions_are_scenes(tmp_path):
    path = save_micromanager(tmp_path / "m_MMStack.ome.tif", (0, 1))
    for scene in range(2):
        assert "of 2" in check(path, PTYX[scene], (0.5, 0.25), scene=scene)


def test_a_position_s_own_file_gives_that_position(tmp_path):
    files = [save_micromanager(tmp_path / f"m_MMStack_Pos{p}.ome.tif", [p], 9) for p in range(2)]
    for scene, file in enumerate(files):
        assert "after 5 of 9" in check(file, PTYX[scene], (0.5, 0.25))
        check(tmp_path, PTYX[scene], (0.5, 0.25), scene=scene)


def test_metamorph_s_stk(tmp_path):
    """Its tags point at tables, which are written into the pixels of a spare page here."""
    path = tmp_path / "a.stk"
    planes = [(0, 1, 2460000, 30000 * t, 2460000, 0) for t in range(5)]
    tags = [(33628, 4, 8, (0,) * 8), (33629, 5, 15, tuple(np.ravel(planes)))]
    with tifffile.TiffWriter(path) as file:
        file.write(MOVIE, truncate=True, extratags=tags, photometric="minisblack")
    with tifffile.TiffFile(path, is_stk=False) as file:
        settings, times = (file.pages.first.tags[code] for code in (33628, 33629))
    end = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(settings.valueoffset)
        file.write(struct.pack("<8I", 3, 1, 4, end, 5, end, 6, end + 8))
        for tag, count in ((settings, 4), (times, 5)):
            file.seek(tag.offset + 4)
            file.write(struct.pack("<I", count))
        file.seek(end)
        file.write(struct.pack("<3I", 1, 2, 3) + b"um\0")
    path.write_bytes(path.read_bytes().replace(b'{"shape"', b'{"other"'))
    check(path, MOVIE, (0.5, 30))


def test_metamorph_s_tiff(tmp_path):
    props = [("spatial-calibration-state", "bool", "on"), ("spatial-calibration-x", "float", 0.5)]
    props += [("spatial-calibration-units", "string", "um")]
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for t, frame in enumerate(MOVIE):
            taken = ("acquisition-time-local", "time", f"20240105 10:0{t}:00.000")
            plane = "".join(
                '<prop id="{}" type="{}" value="{}"/>'.format(*p) for p in [*props, taken]
            )
            xml = f"<MetaData><PlaneInfo>{plane}</PlaneInfo></MetaData>"
            file.write(frame, description=xml, software="MetaSeries", metadata=None)
    check(tmp_path / "a.tif", MOVIE, (0.5, 60))


def test_czi_scenes_with_an_interval_or_stamps(tmp_path):
    from pylibCZIrw import czi

    path = tmp_path / "a.czi"
    with czi.create_czi(str(path)) as file:
        for p, t in np.ndindex(2, 5):
            file.write(PTYX[p, t, ..., None], (100 * p, 0), plane={"T": t}, scene=p)
        file.write_metadata(document_name="x" * 200, scale_x=6.5e-7, scale_y=6.5e-7)
    interval = "<Dimensions><T><Positions><Interval><Increment>300</Increment></Interval>"
    interval += "</Positions></T></Dimensions>"
    data = path.read_bytes().replace(b"x" * 200, interval.encode().ljust(200))
    path.write_bytes(data)
    check(path, PTYX[1], (0.65, 300), scene=1)
    first, *rest = data.split(b"<RetilingId>")
    for n, part in enumerate(rest):  # each block's note becomes its time, at the same length
        stamp = f"<AcquisitionTime>2024-01-05T10:0{n % 5}:00Z</AcquisitionTime>".encode()
        first += stamp.ljust(61) + part[49:]
    path.write_bytes(first)
    check(path, PTYX[1], (0.65, 60), scene=1)


def save_lif(path, second_axis=2, planned=5, stamps=""):
    axes = [(1, 24, 23 * 5e-7, "m", 1), (second_axis, 16, 15 * 5e-7, "m", 24)]
    axes.append((4, planned, 30 * (planned - 1), "s", 384))
    dimensions = "".join(
        '<DimensionDescription DimID="{}" NumberOfElements="{}" Origin="0" Length="{}" Unit="{}" '
        'BitInc="0" BytesInc="{}"/>'.format(*axis)
        for axis in axes
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="p"><Children><Element Name="s"><Data>'
        '<Image><ImageDescription><Channels><ChannelDescription DataType="0" ChannelTag="0" '
        'NameOfMeasuredQuantity="" Unit="" LUTName="Gray" '
        'Resolution="8" Min="0" Max="255" IsLUTInverted="0" BytesInc="0" BitInc="0"/></Channels>'
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription>{stamps}</Image></Data>"
        f'<Memory Size="{MOVIE.size}" MemoryBlockID="M"/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    )
    head = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, MOVIE.size, 0x2A, 1) + "M".encode("utf-16-le")
    path.write_bytes(head + block + MOVIE.tobytes())
    return path


def test_lif(tmp_path):
    path = tmp_path / "a.lif"
    check(save_lif(path), MOVIE, (0.5, 30))
    assert "after 5 of 8" in check(save_lif(path, planned=8), MOVIE, (0.5, 30))
    ticks = " ".join(f"{133 * 10**15 + 45 * 10**7 * t:x}" for t in range(5))
    check(save_lif(path, stamps=f"<TimeStampList>{ticks}</TimeStampList>"), MOVIE, (0.5, 45))
    with pytest.raises(InputError, match=r"^a\.lif holds an x-z-t scan"):
        io.read_stack(save_lif(path, second_axis=3))


@pytest.mark.parametrize(("calibrated", "period"), [(True, 0), (False, 10)])
def test_nd2_stamps_are_milliseconds(tmp_path, monkeypatch, calibrated, period):
    """Nothing writes ND2, so this stands in for the library: 2 positions, stopped in frame 4."""
    one = SimpleNamespace

    class File:
        sizes = {"T": 8, "P": 2, "Y": 16, "X": 24}  # noqa: RUF012
        attributes, dtype, is_legacy = one(sequenceCount=9), np.uint8, False
        experiment = (one(type="TimeLoop", parameters=one(periodMs=period)),)
        metadata = one(channels=[one(volume=one(axesCalibrated=[calibrated] * 3))])

        def __enter__(self):
            return self

        def __exit__(self, *_):
            return False

        def voxel_size(self):
            return (0.5 if calibrated else 1,) * 3

        def frame_metadata(self, index):
            return one(channels=[one(time=one(relativeTimeMs=32 * index))])

        def read_frame(self, index):
            return PTYX[index % 2, index // 2]

    monkeypatch.setattr("nd2.ND2File", lambda _: File())
    (path := tmp_path / "a.nd2").write_text("x")
    assert "after 4 of 8" in check(path, PTYX[1, :4], (0.5 if calibrated else 1, 0.064), scene=1)
    assert io.read_stack(path).unit == ("µm" if calibrated else "px")


def save_video(path, codec, pixels, stamps=range(30)):
    """Each frame's brightness is 8 times its number."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate=10)
        stream.height, stream.width, stream.pix_fmt, stream.gop_size = 32, 48, pixels, 7
        for number, stamp in enumerate(stamps):
            frame = av.VideoFrame.from_ndarray(np.full((32, 48), 8 * number, np.uint8), "gray")
            frame.pts = stamp
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mov", "mpeg4", "yuv420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.AVI", "mjpeg", "yuvj420p"),
        ("a.mkv", "ffv1", "gray"),
    ],
)
def test_video_frames_come_in_any_order(tmp_path, name, codec, pixels):
    stack = pickle.loads(pickle.dumps(io.read_data(save_video(tmp_path / name, codec, pixels))))
    assert (stack.shape, stack.frame_interval) == ((30, 32, 48), pytest.approx(0.1))
    for number in np.random.default_rng(0).permutation(30):
        assert float(stack[number].mean()) == pytest.approx(8 * number, abs=3.9)


def test_video_that_is_cut_or_paused_or_no_video(tmp_path):
    with pytest.raises(InputError, match="unevenly spaced"):
        io.read_stack(save_video(tmp_path / "a.mp4", "mpeg4", "yuv420p", [0, 1, 2, 3, 9, 10]))
    whole = save_video(path := tmp_path / "a.avi", "rawvideo", "bgr24").read_bytes()
    for content in (whole[: len(whole) // 2], b"ffconcat version 1.0\nfile a.mp4\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="cut short"):
            io.read_stack(path)
