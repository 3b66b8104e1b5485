"""Leaders, on scenes in which they are known."""

import numpy as np

import napari_infoflow as nif
from napari_infoflow.simulation import PRESETS, zone_labels

from . import scenes


def summary(name, runs):
    """`runs` pairs each leader table with the mask of its true leaders."""
    tables, truths = zip(*runs, strict=True)
    flagged = np.concatenate([table["is_leader"] for table in tables])
    leads = np.concatenate(truths)
    aucs = [scenes.auc(table["net"], truth) for table, truth in runs if truth.any()]
    return {
        "Scene": name,
        "Runs": len(runs),
        "Mean AUC": f"{np.mean(aucs):.3f}" if aucs else "",
        "Leaders flagged": f"{flagged[leads].mean():.0%}" if aucs else "",
        "Others flagged": f"{flagged[~leads].mean():.2%}",
        "Runs with a flag": sum(table["is_leader"].any() for table in tables),
    }


def cells(seeds):
    for frames, weight in ((60, 5), (200, 2), (200, 5), (200, 1)):
        truth = (np.arange(100) < 10) & (weight > 1)
        runs = [(nif.leaders(scenes.leader_flock(s, frames, weight)), truth) for s in seeds(20)]
        yield summary(f"{frames} frames, " + f"weight {weight}".replace("weight 1", "equals"), runs)
    for sigma in (0.1, 0.3):
        noisy = [scenes.jittered(scenes.leader_flock(s, 200, 1), sigma, s, 0.3) for s in seeds(20)]
        runs = [(nif.leaders(tracks), np.zeros(100, bool)) for tracks in noisy]
        yield summary(f"200 frames, equals, 30% with position noise {sigma}", runs)


def zones(seeds):
    preset = PRESETS["Leader zones"]
    changes = {
        "two zones": {},
        "no zones": {"zones": ()},
        "no zones, η = π/2": {"zones": (), "noise": np.pi / 2},
    }
    for name, change in changes.items():
        inside, runs = zone_labels(preset.model_copy(update=change)) > 0, []
        for seed in seeds(10):
            tracks = nif.simulate(**preset.model_dump() | change | {"seed": seed})
            table = nif.leaders(nif.piv(nif.render(tracks, seed=seed)))
            runs.append((table, inside[*table[["y", "x"]].round().astype(int).to_numpy().T]))
        yield summary(f"Movie, {name}", runs)
