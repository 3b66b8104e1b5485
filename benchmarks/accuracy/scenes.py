"""Scenes with a known answer, for the accuracy sweep and the tests."""

import numpy as np
import pandas as pd

import napari_infoflow as nif

BOX = 384.0


def as_tracks(positions, **columns):
    """A track table from (time, agent, axis) positions and (time, agent) columns."""
    frames, n, ndim = positions.shape
    table = {"track_id": np.tile(np.arange(n), frames), "t": np.repeat(np.arange(frames), n)}
    table |= dict(zip("zyx"[-ndim:], positions.reshape(-1, ndim).T, strict=True))
    return pd.DataFrame(table | {name: values.ravel() for name, values in columns.items()})


def walkers(seed, frames=60, n_agents=260, **options):
    return nif.simulate(n_agents, frames, radius=0, seed=seed, **options)


def steady_walkers(seed, frames=60):
    """Cells that leave a patch in straight lines, measured with noise.

    As they spread, a cell's place tells a little about its velocity, as in a shared flow.
    """
    rng = np.random.default_rng(seed)
    start, velocity = rng.uniform(0, BOX, (260, 2)), rng.normal(0, 1.5, (260, 2))
    path = start + np.arange(frames)[:, None, None] * velocity
    return as_tracks(path + rng.normal(0, 0.5, path.shape))


def drifting(tracks, seed):
    """A stage that wanders by about the cells' own speed, and keeps its direction for a while."""
    rng = np.random.default_rng(seed)
    angle = rng.normal(0, 0.4, tracks["t"].max() + 1).cumsum()
    path = 1.5 * np.column_stack([np.sin(angle), np.cos(angle)]).cumsum(0)
    return moved(tracks, path[tracks["t"]])


def flowing(tracks):
    return moved(tracks, np.outer(tracks["t"], [1.0, 2.5]))


def moved(tracks, offsets):
    tracks = tracks.copy()
    tracks[["y", "x"]] = (tracks[["y", "x"]] + offsets) % tracks.attrs["box"]
    return tracks


def jittered(tracks, sigma, seed, share=1.0):
    """Position noise on a share of the tracks, which the column `jittered` marks."""
    rng = np.random.default_rng(seed)
    ids = tracks["track_id"].unique()
    noisy = tracks["track_id"].isin(rng.permutation(ids)[: round(share * len(ids))])
    tracks = tracks.assign(jittered=noisy)
    tracks[["y", "x"]] += rng.normal(0, sigma, (len(tracks), 2)) * noisy.to_numpy()[:, None]
    return tracks


def whole_pixels(tracks):
    return tracks.round({"y": 0, "x": 0})


def cut(tracks, length=6):
    piece = (tracks["t"] + tracks["track_id"]) // length
    return tracks.assign(track_id=tracks["track_id"] * (piece.max() + 1) + piece)


def dropped(tracks, share, seed):
    return tracks[np.random.default_rng(seed).random(len(tracks)) >= share]


def tracers(seed, frames=60, n_agents=260):
    """Passive tracers in a smooth random flow, whose scale, memory and noise vary with the seed."""
    rng = np.random.default_rng(seed)
    scale, memory = rng.uniform(20, 70), rng.choice([0.5, 0.8, 0.95, 1.0])
    noise, swirling = rng.choice([0.2, 0.6, 1.5]), rng.random() < 0.6
    orders = np.mgrid[-10:11, 1:11].reshape(2, -1).T
    waves = 2 * np.pi / BOX * np.vstack([orders, [(k, 0) for k in range(1, 11)]])
    strength = np.exp(-(waves**2).sum(1) * scale**2 / 4)
    strength *= 2 / np.sqrt(2 * (strength**2).sum())
    across = waves[:, ::-1] * [1, -1] / np.linalg.norm(waves, axis=1, keepdims=True)

    def draw():
        modes = rng.normal(size=(len(waves), 2, 2)) @ [1, 1j] * strength[:, None]
        return modes[:, :1] * across * np.sqrt(2) if swirling else modes

    modes, positions = draw(), [rng.uniform(0, BOX, (n_agents, 2))]
    for _ in range(frames - 1):
        flow = (np.exp(1j * positions[-1] @ waves.T) @ modes).real
        positions.append((positions[-1] + flow + rng.normal(0, noise, flow.shape)) % BOX)
        modes = memory * modes + np.sqrt(1 - memory**2) * draw()
    tracks = as_tracks(np.array(positions))
    tracks.attrs["box"] = BOX
    return tracks


def leader_flock(seed, frames, weight):
    """100 agents, of which the first 10 are leaders."""
    weights = np.where(np.arange(100) < 10, weight, 1.0)
    return nif.simulate(100, frames, 40, 3, 0.3, np.pi, weights=weights, seed=seed)


def relay_of_waves(seed, frames=300, side=12):
    """Still cells that fire after a neighbour does, and the index of the one that starts it."""
    rng = np.random.default_rng(seed)
    places = np.mgrid[:side, :side].reshape(2, -1).T + 1 + rng.uniform(-0.25, 0.25, (side**2, 2))
    places *= 20
    near = np.linalg.norm(places[:, None] - places, axis=2) < 32
    pacemaker = int(rng.integers(2, side - 2, 2) @ [side, 1])
    since, levels = np.full(side**2, 99.0), []
    for _ in range(frames):
        fires = (near @ (since == 0)) & (rng.random(side**2) < 0.9)
        fires[pacemaker] |= rng.random() < 0.2
        since = np.where(fires & (since > 8), 0, since + 1)
        levels.append(np.exp(-since / 2))
    glow = (1 + np.array(levels) + rng.normal(0, 0.05, (frames, side**2))) * rng.uniform(
        1, 3, side**2
    )
    return as_tracks(np.broadcast_to(places, (frames, *places.shape)), glow=glow), pacemaker


def auc(scores, positive):
    """The chance that a positive outscores a negative, among those with a score."""
    scores, positive = np.asarray(scores), np.asarray(positive)
    above, below = (scores[np.isfinite(scores) & side] for side in (positive, ~positive))
    return (above[:, None] > below).mean() + (above[:, None] == below).mean() / 2
