"""Leaders, on scenes in which they are known."""

import numpy as np

import napari_infoflow as nif
from napari_infoflow.simulation import PRESETS, zone_labels

from . import scenes, tissues
from .runs import goal


def _pooled(results):
    """Who is flagged, who leads, and each run's AUC, from (leader table, who leads) pairs."""
    flagged = np.concatenate([table["is_leader"] for table, _ in results])
    leads = np.concatenate([truth for _, truth in results])
    aucs = [scenes.auc(table["net"], truth) for table, truth in results if truth.any()]
    return flagged, leads, aucs


def summary(name, results):
    flagged, leads, aucs = _pooled(results)
    return {
        "Scene": name,
        "Runs": len(results),
        "Mean AUC": f"{np.mean(aucs):.3f}" if aucs else "",
        "Leaders flagged": f"{flagged[leads].mean():.0%}" if aucs else "",
        "Others flagged": f"{flagged[~leads].mean():.2%}",
        "False flags": f"{(flagged & ~leads).sum()} of {flagged.sum()}",
        "Runs with a flag": sum(table["is_leader"].any() for table, _ in results),
    }


def _crawling_run(preset, seed, jitter=0.0, **changes):
    tracks, settings = tissues.tissue(preset, seed, **changes)
    table = nif.leaders(scenes.jittered(tracks, jitter, seed, 0.3))
    return table, table.index.to_numpy() < settings.leaders


def _meets_goal(results):
    """A mean AUC of 0.9, a third of the leaders flagged, and at most a tenth of the flags false."""
    flagged, leads, aucs = _pooled(results)
    enough = np.mean(aucs) >= 0.9 and flagged[leads].mean() >= 1 / 3
    return enough and (~leads[flagged]).mean() <= 0.1


def crawling_cells(runs):
    overall = []
    for preset in ("Heeded leaders", "Heedless leaders", "Attracting leaders"):
        overall += (results := runs(30, _crawling_run, preset))
        yield summary(preset, results) | goal(np.mean(_pooled(results)[2]) >= 0.9)
    yield summary("All three", overall) | goal(_meets_goal(overall))
    changes = {
        "Heeded leaders, with exclusion": {"exclusion_radius": 18},
        "Equals": {"leaders": 0},
        "Equals, 30% with 1 px more position noise": {"leaders": 0, "jitter": 1},
    }
    for name, change in changes.items():
        yield summary(name, runs(20, _crawling_run, "Heeded leaders", **change)) | goal(None)


def _flock_run(frames, weight, jitter, seed):
    tracks = scenes.jittered(scenes.leader_flock(seed, frames, weight), jitter, seed, 0.3)
    return nif.leaders(tracks), (np.arange(100) < 10) & (weight > 1)


def cells(runs):
    for frames, weight in ((60, 5), (200, 2), (200, 5), (200, 1)):
        name = f"{frames} frames, " + f"weight {weight}".replace("weight 1", "equals")
        yield summary(name, runs(20, _flock_run, frames, weight, 0))
    for sigma in (0.1, 0.3):
        name = f"200 frames, equals, 30% with position noise {sigma}"
        yield summary(name, runs(20, _flock_run, 200, 1, sigma))


def _zones_run(change, seed):
    settings = PRESETS["Leader zones"].model_copy(update=change | {"seed": seed})
    table = nif.leaders(nif.piv(nif.render(nif.simulate(**settings.model_dump()), seed=seed)))
    return table, zone_labels(settings)[*table[["y", "x"]].round().astype(int).to_numpy().T] > 0


def zones(runs):
    changes = {
        "two zones": {},
        "no zones": {"zones": ()},
        "no zones, η = π/2": {"zones": (), "noise": np.pi / 2},
    }
    for name, change in changes.items():
        yield summary(f"Movie, {name}", runs(10, _zones_run, change))
