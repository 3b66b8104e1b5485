"""Waves: how many, from where and how fast; and none among their look-alikes."""

import numpy as np

import napari_infoflow as nif

from . import reporters
from .runs import goal

LOOK_ALIKES = {
    "Independent flicker": reporters.flicker,
    "A flickering lamp": reporters.lamp,
    "Bleaching": reporters.bleaching,
    "One stimulus for all": reporters.stimulus,
}


def errors(found, truth, spacing):
    """For each true wave, that of the nearest origin in cell spacings, and that of its speed."""
    apart = np.hypot(*(truth[axis].to_numpy()[:, None] - found[axis].to_numpy() for axis in "yx"))
    nearest = found.iloc[apart.argmin(1)].reset_index()
    covered = truth["speed"].between(nearest["speed_low"], nearest["speed_high"])
    return np.array([apart.min(1) / spacing, abs(nearest["speed"] / truth["speed"] - 1), covered])


def _wave_run(filmed, seed):
    tracks, truth, spacing = reporters.waves(seed, side=18 if filmed else None)
    found = nif.waves(reporters.filmed(tracks, seed) if filmed else tracks, workers=1)
    return errors(found, truth, spacing) if len(found) == len(truth) else None


def _look_alike_run(name, filmed, seed):
    tracks = LOOK_ALIKES[name](seed)
    if filmed:
        tracks = tracks[(tracks["t"] < 120) & (tracks["track_id"] < 300)]
    return len(nif.waves(reporters.filmed(tracks, seed) if filmed else tracks, workers=1))


def known_waves(runs):
    for name, filmed, count in (("A column", False, 100), ("A movie", True, 20)):
        results = runs(count, _wave_run, filmed)
        counted = [each for each in results if each is not None]
        origin, speed, covered = np.hstack(counted)
        met = len(counted) >= 0.9 * len(results) and np.mean((origin <= 1) & (speed <= 0.15)) >= 0.9
        yield {
            "From": name,
            "Runs": len(results),
            "Right count": len(counted),
            "Waves": len(origin),
            "Origin within one spacing": (origin <= 1).sum(),
            "Speed within 15%": (speed <= 0.15).sum(),
            "Speed error: median, worst": f"{np.median(speed):.1%}, {speed.max():.1%}",
            "Interval covers": int(covered.sum()),
        } | goal(met)


def look_alikes(runs):
    for source, filmed, count in (("a column", False, 40), ("a movie", True, 8)):
        for name in LOOK_ALIKES:
            found = np.array(runs(count, _look_alike_run, name, filmed)) > 0
            row = {"Scene": f"{name}, {source}", "Runs": len(found), "With a wave": found.sum()}
            yield row | goal(found.mean() <= 0.05)
