"""Tracks from movies: their links beside trackpy's, and the laws that `analyze` reads from them."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import napari_infoflow as nif
from napari_infoflow import io

from .. import nuclei
from . import laws, radius, real, tissues
from .runs import goal, plain, verdict_counts

DENSE = {"spacing": 1.3, "speed": 0.1, "drift": 0.7, "cells": 250, "frames": 10}
# Each scene's options for `nuclei_movie`, and the share of links that is to be found.
NUCLEI = {
    "10 px": ({"zoom": 0.42}, 0.95),
    "26 px": ({"zoom": 1.1}, 0.95),
    "58 px": ({"zoom": 2.4, "cells": 80, "frames": 10}, 0.95),
    "Dense sheet, 0.7 spacings a frame": (DENSE | {"zoom": 0.8}, 0.9),
    "The same, equally bright within threefold": (DENSE | {"zoom": 0.8, "contrast": 3}, 0.9),
    "3D, 16 px, planes 2.5 px apart": (
        {"zoom": 0.67, "planes": 22, "depth": 2.5, "cells": 150, "frames": 8},
        0.95,
    ),
}
NULLS = {
    "Crawling, sparse": lambda seed: tissues.tissue("Crawling flock", seed, radius=0, n_agents=50),
    "Crawling, overlapping": lambda seed: tissues.tissue("Crawling flock", seed, radius=0),
    "Vicsek, overlapping": lambda seed: (nif.simulate(200 + seed % 150, 80, radius=0, seed=seed),),
}


def _best_of_trackpy(movie, truth, width, depth, drift):
    """Its best scores over sizes, thresholds and search ranges, chosen with the truth in hand."""
    tried = []
    for size in (0.8, 1.0, 1.25):
        spots = nuclei.trackpy_spots(movie, size * width, depth)
        cells = truth["whole"].sum()
        for kept, reach in product((1.0, 1.1, 1.25), (0.5, 1.2) if drift else (0.6,)):
            brightest = spots.nlargest(round(kept * cells), "mass").sort_values("t")
            tracks = nuclei.trackpy_tracks(brightest, reach * width, predict=bool(drift))
            tried.append(nuclei.link_scores(tracks, truth, width / 2))
    return max(tried, key=lambda scores: scores["found"] - scores["extra"] - scores["wrong"])


def _nuclei_run(name, seed):
    scene = NUCLEI[name][0]
    cutouts = None if "planes" in scene else nuclei.real_nuclei()
    cutouts = cutouts or nuclei.drawn_nuclei(seed, 2 + ("planes" in scene))
    movie, truth = nuclei.nuclei_movie(cutouts, seed, **scene)
    width, depth = nuclei.WIDTH * scene["zoom"], scene.get("depth", 1)
    ours = nuclei.link_scores(nif.track(movie, z_spacing=depth, workers=1), truth, width / 2)
    return ours, _best_of_trackpy(movie, truth, width, depth, scene.get("drift"))


def _shares(scores):
    return ", ".join(f"{share:.1%}" for share in scores)


def links(runs):
    if nuclei.real_nuclei() is None:
        print("Without stardist or STARDIST_WHEEL, drawn nuclei stand in for the real ones.\n")
    for name, (_, wanted) in NUCLEI.items():
        ours, peer = map(pd.DataFrame, zip(*runs(3, _nuclei_run, name), strict=True))
        mean = ours.mean()
        yield {
            "Nuclei": name,
            "Runs": len(ours),
            "Found, extra, wrong": _shares(mean),
            "Least found": f"{ours['found'].min():.1%}",
            "trackpy at its best": _shares(peer.mean()),
        } | goal(mean["found"] >= wanted and mean["extra"] <= 0.05 and mean["wrong"] <= 0.01)
    if real.FOLDER:
        folder = Path(real.FOLDER, "tracks/cell_sheet")
        rng, masks = np.random.default_rng(runs.first_seed), io.open_image(folder / "TRA").values
        masks = [
            np.append(0, rng.permutation(frame.max()) + 1).astype("u2")[frame] for frame in masks
        ]
        scores = nuclei.link_scores(nif.link(masks), nif.read_tracks(folder), 1)
        yield {
            "Nuclei": "Renumbered labels of `cell_sheet`",
            "Runs": 1,
            "Found, extra, wrong": _shares(scores.values()),
            "Least found": "",
            "trackpy at its best": "",
        } | goal(scores["found"] >= 0.98)


def _filmed(tracks, box, seed):
    tracks.attrs["box"] = box
    result = nif.analyze(nif.render(tracks, seed=seed, workers=1), workers=1)
    return plain(result.radius), result.from_tracks


def _tissue_run(name, seed):
    tracks, settings = tissues.tissue(name, seed)
    return _filmed(tracks, settings.box, seed)[0], settings


def filmed_laws(runs):
    yield from laws.known_laws(runs, ("Sheet", "Avoid", "Attract"), _tissue_run, 20)


def _null_run(name, seed):
    tracks = NULLS[name](seed)[0]
    return _filmed(tracks, tracks.attrs["box"], seed)


def filmed_nulls(runs):
    for name in NULLS:
        answers, tracked = zip(*runs(20, _null_run, name), strict=True)
        radii = sum(found.radius is not None for found in answers)
        yield (
            {"Independent cells": name, "Runs": len(answers), "From tracks": sum(tracked)}
            | verdict_counts(found.verdict for found in answers)
            | goal(radii <= 0.05 * len(answers))
        )


def filmed_flocks(runs):
    yield radius.summary("60 frames, by `analyze`", runs, 30, "analysed")
