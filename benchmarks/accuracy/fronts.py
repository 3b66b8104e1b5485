"""Fronts, on sheets and colonies whose speed, depth and leaders are known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import napari_infoflow as nif

from . import scenes, tissues
from .runs import goal

SHAPES = ("straight", "double", "round")
# What makes a scene harder, as arguments of `sheet`.
TROUBLES = {
    "plain": {},
    "rough edge": {"rough": 1.3},
    "noisy cells": {"wander": 0.5, "error": 1.0},
    "drift": {"drift": 0.3},
    "gaps and strays": {"gaps": True},
    "dividing cells": {"divide": True},
}


def sheet(
    shape,
    seed,
    *,
    rough=0.0,
    wander=0.2,
    error=0.3,
    drift=0.0,
    gaps=False,
    divide=False,
    closes=False,
    heed=0.0,
    weight=1.0,
    **given,
):
    """Tracks of cells that are carried towards an edge at speed × exp(-distance / depth).

    The edge is `rough` by so many cell spacings. Cells `wander` and the stage may `drift`, at that
    share of the speed; a single sheet drifts along its edge. Cells `heed` the wandering of their
    neighbours, in which the front row has this `weight`. Returns the tracks and the truth.
    """
    rng = scenes.chance(seed, f"front {shape}")
    spacing, frames = rng.uniform(14, 24), int(rng.integers(50, 90))
    drawn = {
        "speed": spacing * rng.uniform(3.5, 5.5) / frames,
        "depth": spacing * rng.uniform(4, 7),
    }
    drawn["speed"] *= 1.8 if closes else 1
    true = SimpleNamespace(**drawn | {"frames": frames} | given)
    travel, bulk = true.speed * true.frames, spacing * rng.uniform(11, 15)
    room = 0.7 * travel if closes else travel + spacing * rng.uniform(3, 5)
    size = np.array([1 + (shape != "straight"), 2]) * (bulk + room)
    if shape != "round":
        size[1] = spacing * rng.uniform(20, 32)
    waves, phases = rng.integers(2, 8, 3), rng.uniform(0, 7, 3)

    def geometry(places, advance):
        """The distance behind the edge, and the direction of advance."""
        y, x = (places - size / 2).T
        if shape == "round":
            out, along = np.hypot(y, x), np.arctan2(y, x)
            distance, direction = bulk - out, np.column_stack([y, x]) / out[:, None]
        else:
            side = np.sign(y) if shape == "double" else -np.ones_like(y)
            distance = abs(y) - room if shape == "double" else bulk - places[:, 0]
            along, direction = np.pi * x / size[1] + side, np.column_stack([-side, 0 * y])
        bumps = np.sin(along[:, None] * waves + phases).sum(1) / np.sqrt(3)
        return distance + advance + rough * spacing * bumps, direction

    margin = 2 * spacing + drift * travel + true.speed * true.frames * np.exp(-bulk / true.depth)
    axes = (np.arange(-margin, side + margin, spacing) for side in size)
    places = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
    places += rng.uniform(-0.4, 0.4, places.shape) * spacing
    places = places[geometry(places, 0)[0] > 0]
    strays = rng.uniform(0, size, (8 * gaps, 2))
    for hole in rng.permutation(places[geometry(places, 0)[0] > 7 * spacing])[: 2 * gaps]:
        places = places[np.hypot(*(places - hole).T) > 2.8 * spacing]
    weights = np.where(geometry(places, 0)[0] < spacing, weight, 1.0)
    own = rng.normal(size=places.shape)
    course = np.array([0, 1]) if shape == "straight" else np.sqrt([0.5, 0.5])
    tables = []
    for t in range(true.frames):
        seen = np.vstack([strays, places]) + t * drift * true.speed * course
        seen += rng.normal(0, error, seen.shape)
        table = pd.DataFrame(
            {"track_id": range(len(seen)), "t": t, "y": seen[:, 0], "x": seen[:, 1]}
        )
        in_view = ((seen >= 0) & (seen < size)).all(1)
        tables.append(table[in_view & (rng.random(len(seen)) > 0.05 * gaps)])

        distance, direction = geometry(places, true.speed * t)
        pace = true.speed * np.exp(-distance.clip(0) / true.depth) * (true.speed * t < room)
        own = (0.8 - heed) * own + heed * _heeded(places, own, weights, 2.2 * spacing * bool(heed))
        own += 0.6 * rng.normal(size=own.shape)
        places = places + pace[:, None] * direction + wander * true.speed * own
        if divide:  # as fast as the sheet stretches
            mothers = rng.random(len(places)) < pace / true.depth
            daughters = places[mothers] + rng.normal(0, 0.2 * spacing, (mothers.sum(), 2))
            places, own = np.vstack([places, daughters]), np.vstack([own, own[mothers]])
            weights = np.r_[weights, weights[mothers]]
    true.shape, true.spacing = tuple(size.astype(int).tolist()), spacing
    return pd.concat(tables, ignore_index=True), true


def _heeded(places, own, weights, reach):
    tree = KDTree(places)
    near = tree.sparse_distance_matrix(tree, reach, output_type="coo_matrix").tocsr() > 0
    return near @ (weights[:, None] * own) / (near @ weights).clip(1)[:, None]


def _measured(shape, film, changes, seed):
    tracks, true = sheet(shape, seed, **changes)
    found = nif.front(nif.render(tracks, true.shape, seed=seed) if film else tracks, workers=1)
    figures = {"leads": found.leads}
    for name in ("speed", "depth"):
        value, interval = getattr(found, name), getattr(found, f"{name}_interval") or (0, 0)
        figures[name] = (value or np.inf) / getattr(true, name) - 1
        figures[f"{name} covered"] = interval[0] <= getattr(true, name) <= interval[1]
    return figures


def known_fronts(runs):
    cases = [(name, SHAPES, changes) for name, changes in TROUBLES.items()]
    for name, shapes, changes in [*cases, ("wound that closes", ["double"], {"closes": True})]:
        for film in (False, True):
            count = 6 // len(shapes)
            found = pd.DataFrame(
                [one for shape in shapes for one in runs(count, _measured, shape, film, changes)]
            )
            row, met = (
                {"Scene": name, "From": "movie" if film else "tracks", "Runs": len(found)},
                True,
            )
            for figure, limit in (("speed", 0.1), ("depth", 0.2)):
                errors = found[figure]
                met &= (errors.abs() <= limit).all()
                row[f"Error of the {figure}"] = f"{errors.min():+.0%} to {errors.max():+.0%}"
                row[f"Within {limit:.0%}"] = (errors.abs() <= limit).sum()
                row[f"In the {figure}'s interval"] = found[f"{figure} covered"].sum()
            yield row | {"Falsely leads": found["leads"].sum()} | goal(met)


def leading_fronts(runs):
    cases = {
        "Front row of weight 5": {"heed": 0.5, "weight": 5},
        "Equals that heed each other": {"heed": 0.5},
        "Independent cells": {},
    }
    for name, changes in cases.items():
        for film, count in ((False, 10), (True, 3)):
            changes = changes | {"wander": 0.6, "error": 0.1}
            found = [
                one for shape in SHAPES for one in runs(count, _measured, shape, film, changes)
            ]
            share = np.mean([one["leads"] for one in found])
            row = {"Scene": name, "From": "movie" if film else "tracks", "Runs": len(found)}
            met = share >= 0.9 if "weight" in changes else share <= 0.05
            yield row | {"The front leads": f"{share:.0%}"} | goal(met)


def _cut(tracks, inside):
    """Without the box, and with a new track wherever a cell has wrapped round it."""
    leaps = tracks.groupby("track_id")[["y", "x"]].diff().abs().max(axis=1) > 100
    ids = 1000 * tracks["track_id"] + leaps.groupby(tracks["track_id"]).cumsum()
    tracks = tracks.assign(track_id=ids)
    tracks.attrs = {}
    return tracks[inside(tracks["y"] - tracks["y"].mean(), tracks["x"] - tracks["x"].mean())]


def _tissue(seed, inside=lambda y, x: np.isfinite(y), preset="Sheet"):
    return _cut(tissues.tissue(preset, seed)[0], inside)


NO_FRONT = {
    "Confluent sheet": _tissue,
    "Confluent sheet, filmed": lambda seed: nif.render(tissues.tissue("Sheet", seed)[0][:12_000]),
    "Confluent sheet that drifts": lambda seed: (
        _tissue(seed).eval("y = y + t").eval("x = x - t / 2")
    ),
    "Round field of view": lambda seed: _tissue(seed, lambda y, x: np.hypot(y, x) < 190),
    "Hole that stays": lambda seed: _tissue(seed, lambda y, x: np.hypot(y, x) > 100),
    "Dense bands in a periodic box": lambda seed: nif.simulate(600, 100, 500, 20, 3, 1, seed=seed),
    "Cells that gather": lambda seed: tissues.tissue("Attract", seed)[0],
    "Sparse cells, filmed": lambda seed: nif.render(scenes.walkers(seed, 40, 50)),
}


def _has_front(name, seed):
    return nif.front(NO_FRONT[name](seed), workers=1).found


def no_fronts(runs):
    for name in NO_FRONT:
        found = runs(6, _has_front, name)
        yield {"Scene": name, "Runs": len(found), "Fronts": sum(found)} | goal(not any(found))
