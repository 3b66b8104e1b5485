"""Cells with a reporter: waves with a known origin and speed, and look-alikes with none."""

import numpy as np
import pandas as pd
from scipy import ndimage

from .scenes import about, as_array, as_tracks, chance


def sheet(rng, frames, side=None):
    """(time, cell, axis) places of 200 to 900 cells that barely move, and their spacing."""
    side, spacing = side or rng.integers(14, 31), about(rng, 20)
    grid = np.mgrid[:side, :side].reshape(2, -1).T + 0.5
    places = spacing * (grid + rng.uniform(-0.3, 0.3, grid.shape))
    return places + rng.normal(0, 0.1, (frames, *places.shape)).cumsum(0), spacing


def glowing(rng, places, onsets, length, noise=None):
    """Tracks whose `glow` pulses at (pulse, cell) `onsets`, each cell with its own brightness."""
    frames, n, _ = places.shape
    level = np.zeros((frames, n))
    for onset in onsets:
        age = np.nan_to_num(np.arange(frames)[:, None] - onset, nan=-1).clip(0)
        level = np.maximum(level, (1 - np.exp(-3 * age / length * 2)) * np.exp(-age / length))
    level *= 2 * rng.uniform(0.5, 1.5, n)
    noise = rng.normal(0, rng.uniform(0.03, 0.12) if noise is None else noise, level.shape)
    return as_tracks(places, glow=(1 + level + noise) * rng.uniform(1, 3, n))


def strays(rng, frames, n, each):
    """Onsets of cells on their own, about `each` a cell."""
    onsets = rng.uniform(0, frames, (int(3 * each) + 2, n))
    return np.where(rng.random(onsets.shape) < each / len(onsets), onsets, np.nan)


def waves(seed, side=None, frames=None, number=None):
    """One to five waves, which may overlap in time. Returns the tracks, the truth, the spacing.

    A wave misses up to a fifth of the cells in its way, and stray cells pulse too.
    """
    rng = chance(seed, "waves")
    frames = frames or int(rng.integers(150, 300))
    places, spacing = sheet(rng, frames, side)
    width, n = places.max(), places.shape[1]
    usual, length = spacing / np.exp(rng.uniform(np.log(1), np.log(7))), rng.uniform(3, 9)
    truth, onsets, number = [], [], number or rng.integers(1, 6)
    while len(truth) < number:
        origin, speed = rng.uniform(0.12, 0.88, 2) * width, about(rng, usual)
        start, extent = rng.uniform(5, frames - 5 * spacing / speed - 10), rng.uniform(4, 12)
        distance = np.linalg.norm(places[0] - origin, axis=1)
        onset = np.where(distance < extent * spacing, start + distance / speed, np.nan)
        # No wave starts where another is passing.
        tips = [distance < 3 * spacing, *(wave["tip"] for wave in truth)]
        clash = (
            abs(onset - other)[tips[0] | tip] for other, tip in zip(onsets, tips[1:], strict=True)
        )
        if not any((gaps < 3 * length).any() for gaps in clash):
            onsets.append(onset)
            truth.append({"y": origin[0], "x": origin[1], "speed": speed, "tip": tips[0]})
    onsets += rng.normal(0, rng.uniform(0.05, 0.3) * spacing / usual + 0.2, np.shape(onsets))
    onsets[rng.random(onsets.shape) < rng.uniform(0, 0.2)] = np.nan
    onsets = np.vstack([onsets, strays(rng, frames, n, rng.uniform(0, 0.5))])
    return glowing(rng, places, onsets, length), pd.DataFrame(truth).drop(columns="tip"), spacing


def flicker(seed):
    """Each cell pulses on its own, 1 to 8 times."""
    rng = chance(seed, "flicker")
    places, _ = sheet(rng, frames := int(rng.integers(150, 300)))
    onsets = strays(rng, frames, places.shape[1], rng.uniform(1, 8))
    return glowing(rng, places, onsets, rng.uniform(2, 8))


def lamp(seed):
    """The same under a lamp that flickers by 5 to 30%, and now and then jumps."""
    rng, tracks = chance(seed, "lamp"), flicker(seed)
    frames = tracks["t"].max() + 1
    light = rng.normal(0, rng.uniform(0.05, 0.3), frames)
    light = ndimage.gaussian_filter1d(light, rng.uniform(0.1, 2))
    light += (rng.normal(0, 0.3, frames) * (rng.random(frames) < 0.02)).cumsum()
    return tracks.assign(glow=tracks["glow"] * np.exp(light)[tracks["t"]])


def bleaching(seed):
    """The same as it bleaches, fastest in the middle of the field."""
    tracks = flicker(seed)
    middle = np.hypot(*(tracks[axis] / tracks[axis].max() - 0.5 for axis in "yx"))
    rate = about(chance(seed, "bleaching"), 2) * (1 - middle) / tracks["t"].max()
    return tracks.assign(glow=tracks["glow"] * np.exp(-rate * tracks["t"]))


def stimulus(seed):
    """A drug reaches all cells at once, three times. Each answers after a delay of its own."""
    rng = chance(seed, "stimulus")
    places, _ = sheet(rng, 200)
    onsets = np.array([[30], [90], [150]]) + rng.gamma(2, rng.uniform(0.3, 4), (3, places.shape[1]))
    return glowing(rng, places, onsets, rng.uniform(3, 8))


def filmed(tracks, seed):
    """A movie of nuclei whose brightness is their `glow`, with shot noise."""
    places = np.rint(as_array(tracks)).astype(int).clip(0)
    light = np.zeros((len(places), *places.max((0, 1)) + 8), np.float32)
    frames = tracks["t"].to_numpy()
    np.add.at(light, (frames, *places.reshape(-1, 2).T), tracks["glow"].to_numpy().clip(0))
    light = 60 + 3000 * ndimage.gaussian_filter(light, 2.8, axes=(1, 2))
    noise = chance(seed, "camera").standard_normal(light.shape, np.float32)
    return (light + np.sqrt(light) * noise).astype(np.uint16)
