"""Push, pull and follow: where they act, where nothing does, and where the tracks are spoiled."""

from functools import partial

import numpy as np
import pandas as pd

import napari_infoflow as nif

from . import artefacts, models, scenes, tissues
from .runs import answer, goal, verdict_counts

LAWS = ("push", "pull", "follow")
CAUSE_SHOWN = ("edge", "gradual")
REPORTED = (*CAUSE_SHOWN, "together")
TISSUES = ("Crawling flock", "Sheet", "Crowd", "Avoid", "Attract")


def _spoiled_walkers(artefact, seed):
    return artefact(tissues.walkers(seed), seed)


# Each makes, from a seed, tracks of cells that do not interact.
CAUSELESS = {
    "Independent walkers": tissues.walkers,
    "Eddies": tissues.eddies,
    "Sources and sinks": tissues.sources_and_sinks,
    "Drawn to one point": tissues.drawn_to_a_point,
    "Spreading colony": tissues.spreading_colony,
    "Wound": tissues.wound,
    "Anchored on a lattice": tissues.anchored,
    "Confined to islands": tissues.islands,
    "Pulses in patches": tissues.pulsed_patches,
    "Pulses as waves": tissues.imposed_waves,
    "Swapped identities": partial(_spoiled_walkers, artefacts.swapped_identities),
    "Merged spots": partial(_spoiled_walkers, artefacts.merged_spots),
    "Tracked by trackpy": partial(_spoiled_walkers, artefacts.tracked_by_trackpy),
    "Debris among drifting cells": partial(_spoiled_walkers, artefacts.debris),
    "Camera dirt, jittering stage": partial(_spoiled_walkers, artefacts.camera_dirt),
    "Mosaic": partial(_spoiled_walkers, artefacts.mosaic),
}
# Each spoils the tracks of a flock, given a seed.
TRAPS = {
    "Unspoiled, with no box": lambda tracks, seed: artefacts.opened(tracks),
    "Wobbling zoom": artefacts.wobbling_zoom,
    "Wobbling rotation": artefacts.wobbling_rotation,
    "Mosaic": artefacts.mosaic,
    "Every frame twice": artefacts.repeated_frames,
    "A fifth of the frames twice": partial(artefacts.repeated_frames, share=0.2),
    "Wraps in an undeclared box": artefacts.undeclared_box,
}
AS_ONE = "Moving as one"
MODELS = {"Voronoi sheet": models.voronoi_sheet, "Nearest followers": models.nearest_followers}


def trapped_flock(name, seed):
    """A Vicsek flock in one of the `TRAPS`, or `AS_ONE`, and its radius."""
    rng = scenes.chance(seed, "flock")
    n_agents, radius = round(rng.uniform(160, 440)), scenes.about(rng, 52)
    box, speed = np.sqrt(n_agents / scenes.about(rng, 260)) * scenes.BOX, scenes.about(rng, 2)
    noise = np.pi * (rng.uniform(0.05, 0.2) if name == AS_ONE else rng.uniform(0.5, 1.2))
    settling, frames = 200 * (name == AS_ONE), round(scenes.about(rng, 80))
    flock = nif.simulate(n_agents, settling + frames, box, radius, speed, noise, seed=seed)
    tracks = scenes.as_tracks(scenes.as_array(flock)[settling:], box=box)
    return (tracks if name == AS_ONE else TRAPS[name](tracks, seed)), radius


def _tissue_run(name, seed):
    tracks, settings = tissues.tissue(name, seed)
    return answer(tracks), settings


def _causeless_run(name, seed):
    tracks = CAUSELESS[name](seed)
    return answer(tracks, signal="glow") if "glow" in tracks else answer(tracks)


def _trap_run(name, seed):
    tracks, radius = trapped_flock(name, seed)
    return answer(tracks), radius


def _model_run(name, seed):
    tracks, length = MODELS[name](seed)
    return answer(tracks), length


def _by_run(answers, law):
    return pd.DataFrame([found.laws.loc[law] for found in answers]).reset_index(drop=True)


def _spread(ratios):
    if ratios.empty:
        return ""
    return "{:.2f} ({:.2f} to {:.2f})".format(*ratios.quantile([0.5, 0.1, 0.9]))


def known_laws(runs, names=TISSUES, run=_tissue_run, count=40):
    """A true law is found when its reach is right, and a push or pull has its cause shown."""
    for name in names:
        answers, settings = zip(*runs(count, run, name), strict=True)
        nones = sum(found.verdict == "none" for found in answers)
        for law in LAWS:
            table, acts = _by_run(answers, law), law in settings[0].reaches
            truth = np.array([each.reaches.get(law, np.nan) for each in settings])
            reported, caused = (table["verdict"].isin(kind) for kind in (REPORTED, CAUSE_SHOWN))
            tolerance = 0.25 if law == "push" and settings[0].exclusion_radius else 0.15
            ratio = table["reach"] / truth
            right = (reported if law == "follow" else caused) & (abs(ratio - 1) <= tolerance)
            covers = reported & (table["low"] <= truth) & (truth <= table["high"])
            met = right.mean() >= 0.8 and covers.mean() >= 0.85 and not nones
            yield {
                "Scene": name,
                "Law": law if acts else f"no {law}",
                "Runs": len(table),
                "Headline `none`": nones,
                "Reported": reported.sum(),
                "Cause shown": caused.sum(),
                "Found within 15% (exclusion: 25%)": right.sum() if acts else "",
                "Interval covers": covers.sum() if acts else "",
                "Reach / truth: median (10% to 90%)": _spread(ratio[reported].dropna()),
            } | goal(met if acts else reported.mean() <= 0.1)


def causeless(runs):
    for name in CAUSELESS:
        answers = runs(40, _causeless_run, name)
        verdicts = np.array([found.verdict for found in answers])
        sized = np.array([found.radius is not None for found in answers])
        wrong = verdicts != "none" if name == "Independent walkers" else sized
        row = {"Scene": name, "Runs": len(answers), "Gives a radius": sized.sum()}
        row |= verdict_counts(verdicts) | {"With a note": sum(bool(a.notes) for a in answers)}
        yield row | goal(wrong.mean() <= 0.05)


def spoiled_flocks(runs):
    """A wobble must leave the radius right. Other traps may also withhold it, and say why."""
    for name in (*TRAPS, AS_ONE):
        answers, truth = zip(*runs(30, _trap_run, name), strict=True)
        radius = np.array([found.radius for found in answers], float)
        verdicts = np.array([found.verdict for found in answers])
        noted = np.array([bool(found.notes) for found in answers])
        right, withheld = abs(radius / truth - 1) <= 0.1, np.isnan(radius)
        explained = withheld & noted & (verdicts != "none")
        fair = right if name.startswith(("Wobbling", "Unspoiled")) else right | explained
        met = (name == AS_ONE or fair.mean() >= 0.9) and (verdicts == "none").mean() <= 0.05
        yield (
            {
                "Scene": name,
                "Runs": len(answers),
                "Radius within 10%": right.sum(),
                "Wrong radius": (~right & ~withheld).sum(),
                "No radius, and says why": explained.sum(),
                "With a note": noted.sum(),
            }
            | verdict_counts(verdicts)
            | goal(met)
        )


def other_models(runs):
    """Reaches against the cell spacing, or the median distance to the last neighbour followed."""
    for name in MODELS:
        answers, lengths = zip(*runs(30, _model_run, name), strict=True)
        for law in LAWS:
            table = _by_run(answers, law)
            ratio = (table["reach"] / lengths)[table["verdict"].isin(REPORTED)].dropna()
            row = {"Model": name, "Law": law, "Runs": len(table)} | verdict_counts(table["verdict"])
            yield row | {"Reach / natural length: median (10% to 90%)": _spread(ratio)}
