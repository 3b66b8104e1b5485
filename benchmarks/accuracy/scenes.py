"""Scenes with a known answer, for the accuracy sweep and the tests."""

import numpy as np
import pandas as pd

import napari_infoflow as nif

BOX = 384.0


def chance(seed, purpose):
    """Random numbers that are unrelated to those of the same seed for any other purpose."""
    return np.random.default_rng([seed, *purpose.encode()])


def about(rng, value, size=None):
    """Within 20% of `value`."""
    return value * rng.uniform(0.8, 1.2, size)


def as_tracks(positions, box=None, **columns):
    """A track table from (time, agent, axis) positions and (time, agent) columns."""
    frames, n, ndim = positions.shape
    positions = positions if box is None else positions % box
    table = {"track_id": np.tile(np.arange(n), frames), "t": np.repeat(np.arange(frames), n)}
    table |= dict(zip("zyx"[-ndim:], positions.reshape(-1, ndim).T, strict=True))
    tracks = pd.DataFrame(table | {name: values.ravel() for name, values in columns.items()})
    tracks.attrs = {} if box is None else {"box": float(box)}
    return tracks


def as_array(tracks):
    """A copy of the (time, agent, axis) positions of complete tracks, listed frame after frame."""
    return np.array(tracks[["y", "x"]]).reshape(tracks["t"].max() + 1, -1, 2).copy()


def bare(tracks):
    """Simulated tracks without the columns and attrs that give their truth away."""
    return as_tracks(as_array(tracks), box=tracks.attrs["box"])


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


class SmoothFlow:
    """A periodic random flow with an RMS `speed`: "eddies", "sources" (and sinks) or "mixed"."""

    ORDERS = np.vstack([np.mgrid[-10:11, 1:11].reshape(2, -1).T, [(k, 0) for k in range(1, 11)]])

    def __init__(self, rng, box, scale, speed, kind):
        self.rng, self.box, self.kind = rng, box, kind
        strength = np.exp(-((2 * np.pi / box * self.ORDERS) ** 2).sum(1) * scale**2 / 4)
        self.strength = strength * speed / np.sqrt(2 * (strength**2).sum())
        self.modes = self._draw()

    def _draw(self):
        modes = self.rng.normal(size=(len(self.ORDERS), 2, 2)) @ [1, 1j] * self.strength[:, None]
        if self.kind == "mixed":
            return modes
        along = self.ORDERS / np.linalg.norm(self.ORDERS, axis=1, keepdims=True)
        direction = along if self.kind == "sources" else along[:, ::-1] * [1, -1]
        return modes[:, :1] * direction * np.sqrt(2)

    def at(self, places):
        phases = np.exp(2j * np.pi / self.box * places[..., None] * np.arange(-10, 11))
        down, across = self.ORDERS.T + 10
        return ((phases[:, 0, down] * phases[:, 1, across]) @ self.modes).real

    def age(self, memory):
        """Become a flow whose correlation with the present one is `memory`."""
        self.modes = memory * self.modes + np.sqrt(1 - memory**2) * self._draw()


def tracers(seed, frames=60, n_agents=260):
    """Passive tracers in a smooth random flow, whose scale, memory and noise vary with the seed."""
    rng = np.random.default_rng(seed)
    scale, memory = rng.uniform(20, 70), rng.choice([0.5, 0.8, 0.95, 1.0])
    noise, swirling = rng.choice([0.2, 0.6, 1.5]), rng.random() < 0.6
    flow = SmoothFlow(rng, BOX, scale, 2, "eddies" if swirling else "mixed")
    positions = [rng.uniform(0, BOX, (n_agents, 2))]
    for _ in range(frames - 1):
        places = positions[-1]
        positions.append(places + flow.at(places) + rng.normal(0, noise, places.shape))
        flow.age(memory)
    return as_tracks(np.array(positions), box=BOX)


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


def delayed_signal(seed, lag, coupling=0.3, frames=120):
    """Still cells whose `glow` takes on that of their neighbours within 14, `lag` frames later."""
    rng = np.random.default_rng(seed)
    places, glow = rng.uniform(0, 100, (120, 2)), rng.normal(size=(frames, 120))
    distance = np.linalg.norm(places[:, None] - places, axis=2)
    near = (distance < 14) & (distance > 0)
    for t in range(lag, frames):
        glow[t] += coupling * glow[t - lag] @ near / np.sqrt(near.sum(0).max())
    return as_tracks(np.broadcast_to(places, (frames, *places.shape)), glow=glow)


def auc(scores, positive):
    """The chance that a positive outscores a negative, among those with a score."""
    scores, positive = np.asarray(scores), np.asarray(positive)
    above, below = (scores[np.isfinite(scores) & side] for side in (positive, ~positive))
    return (above[:, None] > below).mean() + (above[:, None] == below).mean() / 2
