"""The radius and its verdict, on flocks with a known radius and on scenes with none."""

import numpy as np

import napari_infoflow as nif

from . import scenes
from .runs import answer, plain, verdict_counts

NOISES = np.pi * np.array([0.5, 0.75, 1, 1.2, 1.4])


def flock(seed, filmed, frames=60, n_agents=260, noise=None, radii=(40, 72), lost=0.0):
    """A flock's true radius, and the estimate. `lost` is the share of spots or frames missing."""
    rng = np.random.default_rng(seed)
    radius = rng.uniform(*radii)
    noise = NOISES[seed % len(NOISES)] if noise is None else noise
    data = nif.simulate(n_agents, frames, radius=radius, noise=noise, seed=seed)
    if filmed:
        movie = nif.render(data, seed=seed)
        movie[rng.random(frames) < lost] = 0
        if filmed == "analysed":
            return radius, plain(nif.analyze(movie, workers=1).radius)
        return radius, answer(nif.piv(movie))
    return radius, answer(scenes.dropped(data, lost, seed))


def summary(name, runs, count, filmed, **scene):
    results = runs(count, flock, filmed=filmed, **scene)
    sized = [(truth, found) for truth, found in results if found.radius]
    errors = np.array([abs(found.radius / truth - 1) for truth, found in sized])
    edges = np.array([found.verdict == "edge" for _, found in sized], bool)
    covered = [found.interval[0] <= truth <= found.interval[1] for truth, found in sized]
    widths = [np.ptp(found.interval) / truth for truth, found in sized]
    return {
        "Scene": f"{'Movie' if filmed else 'Tracks'}, {name}",
        "Runs": len(results),
        "Gives a radius": len(sized),
        "`together`": sum(found.verdict == "together" for _, found in results),
        "`edge`": edges.sum(),
        "`edge` within 5% (tracks) or 12%": (edges & (errors <= (0.12 if filmed else 0.05))).sum(),
        "Error: median, worst": f"{np.median(errors):.1%}, {errors.max():.1%}" if sized else "",
        "Interval covers": sum(covered),
        "Its width": f"{np.median(widths):.0%}" if sized else "",
    }


def known_radii(runs):
    yield summary("60 frames", runs, 100, False)
    yield summary("60 frames", runs, 100, True)
    yield summary("120 frames", runs, 40, True, frames=120)


def needs(runs):
    """One thing changed at a time, from 260 cells and 60 frames."""
    changes = {f"{n} frames": {"frames": n} for n in (10, 20, 30)}
    changes |= {f"{n} cells": {"n_agents": n} for n in (30, 100, 800)}
    changes |= {f"η = {n}π": {"noise": n * np.pi} for n in (0.2, 1.7)}
    changes |= {f"radius {a}-{b} px": {"radii": (a, b)} for a, b in ((15, 30), (80, 120))}
    changes |= {f"{n:.0%} drop-outs": {"lost": n} for n in (0.1, 0.3)}
    for filmed in (False, True):
        for name, change in changes.items():
            yield summary(name, runs, 20, filmed, **change)


def _pair_errors(seed):
    pair = nif.simulate(2, 200_000, 10, [2, 4], 0.3, seed=seed)
    both = [nif.interaction_radius(pair).radii, nif.agent_radii(pair)["radius"]]
    return [abs(np.divide(r, [2, 4]) - 1).max() if len(r) == 2 else 1 for r in both]


def _mixed_radius(seed):
    return answer(nif.simulate(260, 60, radius=52, radius_spread=0.2, seed=seed)).radius or 0


def mixed_radii(runs):
    errors = runs(10, _pair_errors)
    for name, worst in zip(("`radii`", "`agent_radii`"), np.max(errors, axis=0), strict=True):
        scene = f"Two agents with radii 2 and 4: {name}"
        yield {"Scene": scene, "Runs": len(errors), "Error": f"{worst:.1%} at worst"}
    radii = runs(20, _mixed_radius)
    error = f"{np.median(radii) / 52 - 1:+.1%} in the median"
    yield {"Scene": "Gaussian radii, 52 px ± 20%", "Runs": len(radii), "Error": error}


def _walkers(seed):
    return scenes.walkers(seed, noise=NOISES[seed % len(NOISES)])


NULLS = {
    "independent walkers": _walkers,
    "with stage drift": lambda seed: scenes.drifting(_walkers(seed), seed),
    "tracers in a smooth flow": scenes.tracers,
    "with a constant flow": lambda seed: scenes.flowing(_walkers(seed)),
    "with 1 px of position noise": lambda seed: scenes.jittered(_walkers(seed), 1, seed),
    "with whole-pixel positions": lambda seed: scenes.whole_pixels(_walkers(seed)),
    "spreading in straight lines, with noise": scenes.steady_walkers,
    "cut into tracks of 6 frames": lambda seed: scenes.cut(_walkers(seed)),
}


def _null_verdict(name, filmed, seed):
    tracks = NULLS[name](seed)
    return answer(nif.piv(nif.render(tracks, seed=seed)) if filmed else tracks).verdict


def nulls(runs):
    for filmed, names, count in ((False, list(NULLS), 100), (True, list(NULLS)[:3], 60)):
        for name in sorted(names, key=lambda name: "tracers" in name):
            verdicts = runs(count, _null_verdict, name, filmed)
            scene = f"{'Movie' if filmed else 'Tracks'}, {name}"
            yield {"Scene": scene, "Runs": len(verdicts)} | verdict_counts(verdicts)
