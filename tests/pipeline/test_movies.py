import weakref
from dataclasses import replace

import av
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr

import napari_infoflow as nif
from napari_infoflow import InputError
from napari_infoflow.analyses import Declaration, Lines, Places, register, unregister
from napari_infoflow.cli import main
from napari_infoflow.io.results.video import usual_overlays
from napari_infoflow.result import Provenance, Result, background_of

ZOOM = 8  # for a movie 80 px wide
STEPS = np.arange(6)
WALK = pd.DataFrame({"track_id": 1, "t": STEPS, "y": 15.0 + 2 * STEPS, "x": 20.0 + 8 * STEPS})
DARK = np.zeros((6, 51, 80), np.uint8)


def frames_of(path):
    with av.open(str(path)) as file:
        return np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)], int)


def coloured(frame):
    """The (y, x) of what is not grey, in the movie's pixels."""
    return (np.argwhere(np.ptp(frame, axis=2) > 60) + 0.5) / ZOOM - 0.5


@pytest.mark.parametrize("kind", ["mp4", "GIF"])
def test_each_frame_has_its_own_picture_tracks_clock_and_a_true_scale_bar(kind, tmp_path):
    tracks = WALK.assign(y=WALK["y"] / 2, x=WALK["x"] / 2)
    tracks.attrs = {"unit": "µm", "pixel_size": 0.5, "frame_interval": 600}
    movie = DARK.copy()
    for t in STEPS:
        movie[t, 30:36, 10 * t : 10 * t + 10] = 200
    frames = frames_of(nif.write_movie(Result(tracks=tracks), tmp_path / f"a.{kind}", movie))
    assert frames.shape == (6, 51 * ZOOM, 80 * ZOOM, 3)
    for t, frame in enumerate(frames):
        assert frame[33 * ZOOM, 5 * ZOOM : 60 * ZOOM : 10 * ZOOM, 0].argmax() == t
        np.testing.assert_allclose(coloured(frame).max(0), WALK.loc[t, ["y", "x"]], atol=0.5)
        bar = (frame[-40:, -200:].min(2) > 200).sum(1).max()
        assert bar == pytest.approx(5 / 0.5 * ZOOM, abs=2)  # 5 µm
    clocks = frames[:, :30, :90]
    assert (np.abs(np.diff(clocks, axis=0)).max((1, 2, 3)) > 150).all()


def test_arrows_lie_on_their_windows_and_along_the_flow_in_a_cut_movie(tmp_path):
    vy, vx = np.full((2, 2, 3, 4), np.nan)
    vy[0, 1, 2], vx[0, 1, 2], vy[1, 0, 0], vx[1, 0, 0] = 0, 2, 2, 0
    coords = {"t": [2, 3], "y": [20.0, 35, 50], "x": [25.0, 40, 55, 70]}
    field = xr.Dataset({"vy": ([*"tyx"], vy), "vx": ([*"tyx"], vx)}, coords)
    settings = nif.Settings(stack={"frames": (2, 5), "crop": (10, 5, 80, 60)})
    result = Result(field=field, settings=settings)
    first, second, last = frames_of(
        nif.write_movie(result, tmp_path / "a.gif", np.zeros((6, 70, 99)))
    )
    for frame, middle, along in ((first, (30, 45), 1), (second, (15, 15), 0)):
        arrow = coloured(frame)
        np.testing.assert_allclose((arrow.min(0) + arrow.max(0)) / 2, middle, atol=0.6)
        assert np.ptp(arrow, axis=0).argmax() == along
        assert arrow.mean(0)[along] > middle[along]  # the head is heavier
    assert not len(coloured(last))


def test_a_new_analysis_is_drawn_from_its_declaration(tmp_path):
    edge = pd.DataFrame({"t": STEPS.repeat(2), "line": 0, "y": [12, 40] * 6})
    edge["x"] = 10 + 5 * edge["t"]
    origin = pd.DataFrame({"y": [20], "x": [60], "caption": [r"$\frac$"]})
    drawings = [Lines("edge", edge), Places("origin", origin)]
    register(
        Declaration(name="edge", title="", question="", function=id, layers=lambda _: drawings)
    )
    try:
        settings = nif.Settings(extras={"edge": {}})
        result = Result(extras={"edge": edge}, settings=settings)
        frames = frames_of(nif.write_movie(result, tmp_path / "a.gif", DARK))
    finally:
        unregister("edge")
    for t, frame in enumerate(frames):
        marks = coloured(frame)
        assert marks[marks[:, 1] < 50, 1].mean() == pytest.approx(10 + 5 * t, abs=0.3)
        np.testing.assert_allclose(marks[marks[:, 1] > 50].mean(0), (20, 60), atol=0.3)


def test_a_leader_keeps_its_ring_as_it_moves(tmp_path):
    tracks = pd.concat([WALK, WALK.assign(track_id=2, y=WALK["y"] + 12)])
    leaders = tracks.groupby("track_id")[["y", "x"]].mean()
    leaders = leaders.assign(net=0.0, confidence=0.0, is_leader=[False, True])
    result = Result(tracks=tracks, leaders=leaders)
    for t, frame in enumerate(
        frames_of(nif.write_movie(result, tmp_path / "a.gif", DARK, show="leaders"))
    ):
        np.testing.assert_allclose(coloured(frame).mean(0), (27 + 2 * t, 20 + 8 * t), atol=0.3)


def test_a_reporter_is_shown_where_there_is_no_movie_but_a_heading_is_not():
    tracks = WALK.assign(heading=1.0, erk=STEPS)
    assert usual_overlays(Result(tracks=tracks), has_movie=False) == ["tracks"]
    result = Result(tracks=tracks, settings=nif.Settings(influence={"signal": "erk"}))
    assert [usual_overlays(result, has) for has in (False, True)] == [["signal"], ["tracks"]]


def test_a_lazy_movie_is_never_held_whole(tmp_path):
    alive, most = weakref.WeakValueDictionary(), []

    def read(block_id=None):
        alive[block_id] = frame = np.full((1, 8, 80), block_id[0], np.uint8)
        most.append(len(alive))
        return frame

    movie = da.map_blocks(read, chunks=((1,) * 20, (8,), (80,)), meta=np.empty((0, 0, 0), np.uint8))
    assert len(frames_of(nif.write_movie(Result(tracks=WALK), tmp_path / "a.mp4", movie))) == 20
    assert max(most) <= 3


def test_the_source_is_read_again_and_never_harmed(tmp_path):
    source = tmp_path / "movie.tif"
    tifffile.imwrite(source, DARK + 9 * np.eye(51, 80, dtype=np.uint8), metadata={"axes": "TYX"})
    background = background_of(nif.read_stack(source))
    result = Result(tracks=WALK, background=background, provenance=Provenance.of(source))
    video = nif.write_movie(result, tmp_path / "a.mp4")
    assert frames_of(video)[0, 30 * ZOOM + 4, 30 * ZOOM + 4, 0] > 200
    before = video.read_bytes()
    tifffile.imwrite(source, DARK, metadata={"axes": "TYX"})
    for cause, other, options in [
        ("has changed since", result, {}),
        ("no longer at", replace(result, provenance=Provenance("gone.tif")), {}),
        ("is the movie that was analysed", replace(result, provenance=Provenance(str(video))), {}),
        ("have the shape", result, {"movie": DARK[:, :40]}),
        ("no waves to show. Choose from tracks", result, {"movie": DARK, "show": ["waves"]}),
        ("frames a second", result, {"fps": 0}),
        ("needs a movie", Result(), {}),
    ]:
        with pytest.raises(InputError, match=cause):
            nif.write_movie(other, video, **options)
    with pytest.raises(InputError, match=r"ends in \.mp4 or \.gif"):
        nif.write_movie(result, tmp_path / "a.avi")
    assert video.read_bytes() == before and set(tmp_path.iterdir()) == {source, video}


@pytest.mark.usefixtures("without_plots")
def test_the_command_line_adds_a_movie_that_never_outlives_its_result(track_file, tmp_path, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit, match="0"):
            main(["run", str(track_file("a.csv")), "-o", str(tmp_path / "out"), *arguments])

    run("--frame-interval", "30 min", "--movie", "mp4")
    assert nif.load(tmp_path / "out/result.nc").calibration.frame_interval == 1800
    assert (
        len(frames_of(tmp_path / "out/movie.mp4")) == 25 and "movie.mp4" in capsys.readouterr().out
    )
    run("--overwrite")
    assert not (tmp_path / "out/movie.mp4").exists()
