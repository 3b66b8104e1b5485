import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from skimage.draw import disk

import napari_infoflow as nif
from benchmarks.nuclei import crawl, link_scores
from napari_infoflow import io
from napari_infoflow.tracking.assignment import assign
from napari_infoflow.tracking.linking import link_spots
from napari_infoflow.tracking.prediction import nearest
from napari_infoflow.tracking.spots import Spots


@pytest.fixture(scope="module")
def tracked():
    """Masks in which each of 40 cells keeps its label."""
    rng, masks = np.random.default_rng(0), np.zeros((12, 220, 220), np.uint16)
    for frame, places in zip(masks, crawl(np.full(40, 8), 12, (200, 200), rng, 1.5), strict=True):
        for label, place in enumerate(places, 1):
            frame[disk(place + 10, 5)] = label
    return masks


def renumbered(masks, order):
    numbers = [np.append(0, order(frame) + 1).astype(masks.dtype) for frame in masks]
    return np.stack([new[frame] for new, frame in zip(numbers, masks, strict=True)])


def by_row(frame):
    """As a segmenter numbers cells: most keep their number from one frame to the next."""
    return np.unique(frame, return_index=True)[1][1:].argsort().argsort()


@pytest.mark.parametrize("kind", ["shuffled", "by row", "binary", "never reused"])
def test_masks_that_are_not_tracked_are_linked_on_opening(tracked, kind, tmp_path):
    masks = {
        "shuffled": renumbered(
            tracked, lambda frame: np.random.default_rng(frame.argmax()).permutation(40)
        ),
        "by row": renumbered(tracked, by_row),
        "binary": 255 * (tracked > 0).astype(np.uint8),
        "never reused": np.where(tracked, tracked + 50 * np.arange(12)[:, None, None], 0),
    }[kind]
    tifffile.imwrite(tmp_path / "masks.tif", masks)
    truth, tracks = io.tracks_from_labels(tracked), nif.read_tracks(tmp_path / "masks.tif")
    assert not truth.attrs["notes"] and "were linked" in tracks.attrs["notes"][0]
    assert link_scores(tracks, truth, 1) == {"found": 1, "extra": 0, "wrong": 0}
    assert tracks.attrs["diameter"] == pytest.approx(10, rel=0.05)
    pd.testing.assert_frame_equal(tracks, nif.link(masks), check_like=True, check_dtype=False)


def test_brightness_in_each_channel_and_in_a_ring(tracked):
    masks = tracked[:3]
    reporter = np.where(masks, 10.0 * masks, 5.0)
    tracks = nif.link(masks, np.stack([np.ones(masks.shape), reporter], 1))
    assert (tracks["intensity_0"] == 1).all() and (tracks["ring_1"] == 5).all()
    np.testing.assert_allclose(tracks["intensity_1"], 10 * tracks["label"])
    np.testing.assert_allclose(tracks["ring_ratio_1"], 0.5 / tracks["label"])
    assert tracks["area"].sum() == np.count_nonzero(masks)
    assert nif.link(masks, reporter)["intensity"].equals(tracks["intensity_1"])
    with pytest.raises(nif.InputError, match="has the shape"):
        nif.link(masks, reporter[:, 1:])


def test_empty_frames_and_planes(tracked):
    masks = tracked[:5, None].repeat(3, 1)
    masks[2] = 0
    tracks = nif.link(masks, masks, z_spacing=4)
    assert (tracks["z"] == 4).all() and (tracks.groupby("track_id")["label"].nunique() == 1).all()
    assert (tracks.groupby("track_id").size() == 4).sum() >= 36


def linked(path, diameter=8.0):
    frames = [Spots(np.pad(places, [(0, 0), (1, 0)]), np.ones(len(places))) for places in path]
    return link_spots(frames, 2, diameter, 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_jump_of_the_stage_by_many_cells_is_followed(seed):
    rng = np.random.default_rng(seed)
    path = rng.random((200, 2)) * 400 + rng.normal(0, 0.7, (6, 200, 2)).cumsum(0)
    path[3:] += rng.uniform(80, 150, 2)
    ids = linked(path).track.reshape(6, -1)
    assert (ids == ids[0]).mean() > 0.95


def test_a_toss_up_ends_both_tracks():
    links = linked([np.array([[0, -3.0], [0, 3]])] * 3 + [np.array([[-3.0, 0], [3, 0]])], 20)
    assert links.track.tolist() == [0, 1, 0, 1, 0, 1, 2, 3] and links.doubtful[-2:].all()


@pytest.mark.parametrize("seed", range(5))
def test_the_search_and_the_assignment_match_scipy(seed):
    rng = np.random.default_rng(seed)
    spots, cells = (rng.normal(size=(n, 3)) ** 3 * (seed % 2, 9, 9) for n in (70, 80))
    options, apart = nearest(spots, cells, 4)
    np.testing.assert_allclose(apart, KDTree(spots).query(cells, 4)[0])
    odds, gains = rng.normal(0, 2, options.shape) ** 3, np.zeros((80, 71))
    np.put_along_axis(gains, options, odds.clip(0), 1)
    spot = assign(odds, options, 70)
    assert len({*spot[spot >= 0]}) == np.sum(spot >= 0)
    best = gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert gains[range(80), spot].sum() == pytest.approx(best)


@pytest.mark.parametrize("seed", range(20))
def test_the_best_links_in_a_crowd_where_every_spot_is_disputed(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(120, 180)
    options = nearest(rng.random((count, 3)), rng.random((150, 3)), 4)[0]
    odds, gains = rng.normal(8, 2, options.shape).round(seed % 3), np.zeros((150, count + 1))
    np.put_along_axis(gains, options, odds.clip(0), 1)
    spot = assign(odds, options, count)
    assert len({*spot[spot >= 0]}) == np.sum(spot >= 0)
    best = gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert gains[range(150), spot].sum() == pytest.approx(best)


def test_a_jump_of_the_stage_under_a_mosaic():
    rng = np.random.default_rng(0)
    path = rng.random((25_000, 2)) * 4500 + rng.normal(0, 0.7, (2, 25_000, 2))
    path[1] += 700, -450
    ids = linked(path).track.reshape(2, -1)
    assert (ids[0] == ids[1]).mean() > 0.95
