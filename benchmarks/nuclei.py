"""Movies of nuclei whose tracks are known exactly, and how well other tracks match those."""

import io
import os
import zipfile
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from scipy.spatial import KDTree

WIDTH = 24  # px: the typical diameter of the cut-outs, real or drawn
SLIVER = 110  # px², a quarter of a nucleus: smaller labels are parts of hidden ones


def real_nuclei():
    """Cut-outs from the image in the stardist package, or None if that is not at hand.

    It is read from the wheel that STARDIST_WHEEL names, or else from the installed package.
    """
    try:
        wheel = os.environ.get("STARDIST_WHEEL")
        root = zipfile.Path(wheel) if wheel else Path(distribution("stardist").locate_file(""))
    except PackageNotFoundError:
        return None
    image, mask = (
        tifffile.imread(io.BytesIO((root / f"stardist/data/images/{name}2d.tif").read_bytes()))
        for name in ("img", "mask")
    )
    light = (image - np.median(image[mask == 0])).clip(0)
    cut = {*mask[[0, -1]].ravel(), *mask[:, [0, -1]].ravel()}
    cutouts = []
    for label, box in enumerate(ndimage.find_objects(mask), 1):
        if box and label not in cut and (mask[box] == label).sum() > SLIVER:
            box = tuple(slice(max(side.start - 5, 0), side.stop + 5) for side in box)
            inside = mask[box] == label
            soft = ndimage.gaussian_filter(ndimage.binary_dilation(inside) * 1.0, 1)
            cutouts.append((light[box] * soft / light[box][inside].mean(), inside))
    return cutouts


def drawn_nuclei(seed, ndim=2, hollow=0.3, count=30):
    """Oval, textured nuclei, of which a share is hollow: each one's light and mask."""
    rng, cutouts = np.random.default_rng(seed), []
    grid = np.indices((2 * WIDTH,) * ndim) - WIDTH + 0.5
    for _ in range(count):
        radii = np.full(ndim, WIDTH / 2 * rng.uniform(0.85, 1.15))
        radii[-2:] *= rng.uniform(1, 1.7) ** np.array([-0.5, 0.5])
        out = np.linalg.norm(grid.T / radii, axis=-1).T
        grain = ndimage.gaussian_filter(rng.normal(size=out.shape), 1.5)
        light = (out < 1) * np.exp(0.25 * grain / grain.std())
        light *= np.where(out < 0.6, 0.4, 1) if rng.random() < hollow else 1
        cutouts.append((ndimage.gaussian_filter(light, 1) / light[out < 1].mean(), out < 1))
    return cutouts


def crawl(radii, frames, box, rng, speed, flow=None):
    """(frames, cells, axes) places of persistent walkers that push each other apart."""
    box = np.asarray(box, float)
    places = rng.random((len(radii), len(box))) * box
    velocity, path = rng.normal(size=places.shape), []
    for frame in range(-12, frames):
        velocity = 0.85 * velocity + 0.53 * rng.normal(size=places.shape)
        for _ in range(5):
            places = places + speed / np.sqrt(len(box)) * velocity / 5
            places += flow(places) / 5 if flow and frame >= 0 else 0
            places = places % box % box
            i, j = KDTree(places, boxsize=box).query_pairs(2 * radii.max(), output_type="ndarray").T
            apart = (places[i] - places[j] + box / 2) % box - box / 2
            gap = np.linalg.norm(apart, axis=1, keepdims=True)
            push = 0.4 * apart / gap * ((radii[i] + radii[j])[:, None] - gap).clip(0)
            np.add.at(places, i, push)
            np.add.at(places, j, -push)
        path.append(places % box)
    return np.array(path[12:])


def nuclei_movie(
    cutouts, seed, *, zoom=1.0, cells=120, frames=15, spacing=1.9, speed=0.2, drift=0.0,
    contrast=30, planes=None, depth=1.0,
):  # fmt: skip
    """A noisy movie, and its true tracks in px. Lengths are given in diameters.

    Cells are `spacing` apart on average, touch, and leave and enter at the sides. A sheared flow
    carries them `drift` spacings a frame. The brightest is `contrast` times the dimmest.
    """
    rng, width = np.random.default_rng(seed), WIDTH * zoom
    chosen = [cutouts[k] for k in rng.integers(len(cutouts), size=cells)]
    ndim = chosen[0][1].ndim
    volume = np.array([inside.sum() for _, inside in chosen])
    radii = 1.1 * zoom * (volume / (np.pi if ndim == 2 else 4.19)) ** (1 / ndim)
    tall = [planes * depth + 2 * width] if planes else []
    side = int(np.sqrt(cells * (spacing * width) ** ndim / np.prod(tall)))

    def flow(places):
        wave = np.sin(2 * np.pi * places[:, ::-1] / side)
        return drift * spacing * width * (np.array([0.6, 0.8]) + 0.2 * wave)

    box = np.array([*tall, side, side])
    path = crawl(radii, frames, box, rng, speed * width, flow if drift else None) - width
    scale = np.array([depth, 1, 1])[-ndim:]
    shape = np.rint((box - 2 * width) / scale).astype(int)
    light = np.full((frames, *shape), 100.0, np.float32)
    angles = rng.uniform(0, 7, cells) + rng.normal(0, 0.06, (frames, cells)).cumsum(0)
    for cell, (image, inside) in enumerate(chosen):
        image = (
            40 * contrast ** rng.random() * ndimage.gaussian_filter(image, max(0.5 / zoom - 0.5, 0))
        )
        centre = np.array(ndimage.center_of_mass(inside))
        reach = zoom * (np.linalg.norm(np.argwhere(inside) - centre, axis=1).max() + 4)
        for frame, place, angle in zip(light, path[:, cell], angles[:, cell], strict=True):
            low, high = (
                ((place + r) / scale + 1).astype(int).clip(0, shape) for r in (-reach, reach)
            )
            if (high > low).all():
                turn = np.eye(ndim) / zoom
                turn[-2:, -2:] = np.array([[1, 0], [0, 1]]) * np.cos(angle) / zoom
                turn[-2:, -2:] += np.array([[0, -1], [1, 0]]) * np.sin(angle) / zoom
                offset = centre + turn @ (low * scale - place)
                frame[tuple(map(slice, low, high))] += ndimage.affine_transform(
                    image, turn * scale, offset, tuple(high - low), order=1
                )
    truth = pd.DataFrame(path.reshape(-1, ndim), columns=[*"zyx"[-ndim:]])
    truth["t"], truth["track_id"] = np.divmod(np.arange(len(truth)), cells)
    inward = np.minimum(path, (shape - 1) * scale - path).min(2).ravel()
    truth["whole"] = inward > width / 2
    return rng.poisson(light).astype(np.uint16), truth


def link_scores(tracks, truth, within):
    """The shares of true links that are found, of extra spots, and of wrong links.

    A spot is the cell that lies `within` reach, if no other spot is nearer to that. A link is wrong
    if it joins two different cells. Cells that the border cuts need not be found.
    """
    axes = [axis for axis in "zyx" if axis in truth]
    truth = truth.sort_values(["track_id", "t"], ignore_index=True)
    tracks = tracks.sort_values(["track_id", "t"], ignore_index=True)
    true, seen = (np.c_[each[axes], 1e5 * each["t"]] for each in (truth, tracks))
    gap, row = KDTree(true).query(seen)
    real = (gap < within) & (KDTree(seen).query(true)[1][row] == np.arange(len(seen)))
    cell = truth["track_id"].to_numpy()[row]
    links = np.diff(tracks["track_id"]) == 0
    judged = links & real[1:] & real[:-1]
    whole = truth["whole"].to_numpy() if "whole" in truth else np.ones(len(truth), bool)
    wanted = (np.diff(truth["track_id"]) == 0) & (np.diff(truth["t"]) == 1) & whole[1:] & whole[:-1]
    wanted &= abs(np.diff(true[:, :-1], axis=0)).max(1) < np.ptp(true[:, -2]) / 2  # not a wrap
    found = np.isin(np.flatnonzero(wanted), row[:-1][judged & (np.diff(row) == 1)])
    wrong = (judged & (np.diff(cell) != 0)).sum() / max(links.sum(), 1)
    return {"found": found.mean(), "extra": 1 - real.mean(), "wrong": wrong}


def trackpy_spots(movie, diameter, depth=1.0, least=0.0):
    """What trackpy finds, with z in pixel widths. It looks at every peak, however dim."""
    import trackpy

    trackpy.quiet()
    sizes = (diameter / np.array([depth, 1, 1]))[1 - movie.ndim :]
    odd = [max(int(size) | 1, 3) for size in sizes]
    spots = trackpy.batch(
        movie, odd, minmass=least, separation=0.7 * sizes, percentile=0, processes=1
    )
    return spots.rename(columns={"frame": "t"}).assign(z=depth * spots.get("z", 0))


def trackpy_tracks(spots, reach, predict=False):
    """Linked by trackpy, with gaps closed and short tracks dropped as `track` does."""
    import trackpy

    linker = (
        trackpy.predict.NearestVelocityPredict(pos_columns=[*"zyx"]).link_df
        if predict
        else trackpy.link
    )
    linked = linker(
        spots.rename(columns={"t": "frame"}), reach, pos_columns=[*"zyx"], memory=2,
        adaptive_stop=reach / 10, adaptive_step=0.9,
    )  # fmt: skip
    linked = trackpy.filter_stubs(linked, 3).reset_index(drop=True)
    return linked.rename(columns={"frame": "t", "particle": "track_id"})
