"""Spots joined into tracks, frame by frame.

Each link is weighed by how much likelier it is than a cell that vanishes and another that appears.
The best set of links is taken, less those that another set nearly equals.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..core.rows import length, take
from .assignment import assign, margins, owners
from .prediction import Crowding, common_step, fit_weights, local_flow, nearest, voted_steps
from .spots import Spots

OPTIONS = 4  # spots round its predicted place that a cell may link to
TAILS = 4  # degrees of freedom of the error of a prediction: cells now and then dash
JITTER = 0.05  # diameters: no place is predicted better than this
TURNOVER = 0.003  # the chance that one cell vanishes and another appears in its place
MISSED = 1.5  # log odds against a cell having been missed
DOUBT = 1.5  # log odds: a link that beats its rival by less is not made
STEADIEST_MASS = 0.05  # no cell's mass is taken to vary by less
RESHAPED = 0.1  # the share of steps in which a cell's mass says nothing about it
PARTS = (0.25, 0.72)  # of the whole: the mass of each daughter, or of each cell in a clump
WHOLE = 0.45  # the log of the ratio by which their sum may differ from the whole
TWINS = 1.4  # times: the most that a daughter outweighs its sister, or its mother
CENTRED, FARTHEST_PART = 0.6, 2.0  # diameters from the whole: to their middle, and to each
NO_PARENT = -1

# What is known of each track that may go on.
OPEN = np.dtype(
    [
        ("id", np.int64),
        ("point", float, 3),  # where it was last seen, or is thought to be
        ("mass", float),
        ("own", float, 3),  # its last step less its neighbours'
        ("flow", float, 3),  # their last step less the whole picture's
        ("error", float),  # its usual squared error, relative to all cells'
        ("age", np.int64),
        ("missed", np.int64),
        ("parent", np.int64),
        ("clump", bool),  # it began as two cells that could no longer be told apart
    ],
    align=True,
)
RAW = np.dtype((np.void, OPEN.itemsize))  # numpy copies these at once, and records field by field


class Linked(NamedTuple):
    """For each spot of all frames, in order."""

    track: np.ndarray
    parent: np.ndarray
    doubtful: np.ndarray  # a link to it was possible, but too close a call
    overlaps: np.ndarray  # 1 where two cells have run together, and -1 where they part again


class GrowingColumns:
    """Columns that grow in place. Pieces that are joined at the end would take twice the memory,
    and the allocator would keep theirs."""

    def __init__(self) -> None:
        self._bytes: dict[tuple[str, np.dtype], bytearray] = defaultdict(bytearray)

    def extend(self, columns: dict[str, np.ndarray]) -> None:
        for name, values in columns.items():
            self._bytes[name, values.dtype] += values.tobytes()

    def arrays(self) -> dict[str, np.ndarray]:
        """Hand them over, and keep nothing."""
        held, self._bytes = self._bytes, defaultdict(bytearray)
        return {name: np.frombuffer(data, dtype) for (name, dtype), data in held.items()}


class _Match(NamedTuple):
    """For each open track."""

    predicted: np.ndarray
    spot: np.ndarray  # -1 for none
    doubtful: np.ndarray
    options: np.ndarray


def link_spots(frames: Iterable[Spots], ndim: int, diameter: float, max_gap: int) -> Linked:
    """Follow spots through `frames`. Tracks are numbered in the order in which they start."""
    linker = _Linker(ndim, diameter, max_gap)
    links = GrowingColumns()
    for spots in frames:
        links.extend(linker.add(spots)._asdict())
    return Linked(**links.arrays())


class _Linker:
    """The open tracks, and what has been learnt of how cells move and change."""

    def __init__(self, ndim: int, diameter: float, max_gap: int) -> None:
        self.ndim, self.diameter, self.max_gap = ndim, diameter, max_gap
        self.open, self.started = np.zeros(0, OPEN), 0
        self.weights = np.array([0.8, 0.5, 0.0])  # of the flow, a cell's last step, the last flow
        self.error = self.change = np.nan  # of a prediction along one axis; of the log of a mass

    def add(self, spots: Spots) -> Linked:
        """Link the next frame."""
        tracks, new = self.open, np.zeros(len(spots.mass), OPEN)
        new["id"], new["parent"], new["error"] = -1, NO_PARENT, 1
        doubtful, waiting = np.zeros(len(new), bool), tracks["missed"] < self.max_gap
        shown, overlaps = np.ones(len(new), bool), np.zeros(len(new), np.int8)
        if len(tracks) and len(new):
            match = self._match(spots)
            linked = match.spot >= 0
            parent, young = tracks["parent"], tracks["age"] <= self.max_gap
            for one, other, whole in self._merges(match, spots):
                linked[one] = linked[other] = False
                if parent[one] == parent[other] != NO_PARENT and young[one]:
                    new["id"][whole] = parent[one]  # it never divided
                elif waiting[one] and waiting[other]:
                    shown[whole] = False
                    continue
                else:
                    new["clump"][whole] = overlaps[whole] = True
                waiting[one] = waiting[other] = False
            mothers, daughters = self._divisions(match, spots, linked)
            linked[mothers] = waiting[mothers] = False
            named = np.where(tracks["clump"][mothers], NO_PARENT, tracks["id"][mothers])
            new["parent"][daughters] = named[:, None]
            overlaps[daughters[named == NO_PARENT, 0]] -= 1
            doubtful[match.spot[linked & match.doubtful]] = True
            waiting &= ~linked
            linked &= ~match.doubtful
            new.view(RAW)[match.spot[linked]] = tracks.view(RAW)[linked]
            tracks["point"] = match.predicted
        fresh = new["id"] < 0
        new["id"][fresh] = self.started + np.arange(fresh.sum())
        self.started += fresh.sum()
        new["point"], new["missed"] = spots.points, 0
        new["mass"] = np.where(new["age"] > 0, np.sqrt(new["mass"] * spots.mass), spots.mass)
        new["age"] += 1
        tracks["missed"] += 1
        self.open = np.concatenate([new.view(RAW)[shown], tracks.view(RAW)[waiting]]).view(OPEN)
        return Linked(new["id"], new["parent"], doubtful, overlaps)

    def _match(self, spots: Spots) -> _Match:
        """Predict and assign twice: from the voted steps, and then from the assigned ones."""
        tracks, count = self.open, len(spots.mass)
        cells = Spots(tracks["point"].copy(), tracks["mass"].copy())
        crowding = Crowding.of(cells.points, self.ndim, self.diameter)
        steps = voted_steps(cells, crowding, spots)
        seen, spot = tracks["missed"] == 0, np.empty(0, int)
        for again in False, True:
            steps[~seen] = np.nan
            common = common_step(steps)
            flow = local_flow(steps - common, crowding.neighbours)
            cues = np.stack([flow, tracks["own"], tracks["flow"]])
            self.weights = fit_weights(cues, steps - common, self.weights)
            predicted = cells.points + common + np.tensordot(self.weights, cues, 1)
            options, errors = nearest(spots.points, predicted, OPTIONS)
            changes = np.log(spots.mass[options] / cells.mass[:, None])
            taken = options == (spot if again else options[:, 0])[:, None]
            self._learn(errors[taken & seen[:, None]], changes[taken & seen[:, None]], errors[:, 0])
            odds = self._odds(errors, changes, np.log(spots.mass).std(), crowding.spacing)
            spot = assign(odds, options, count)
            steps = take(spots.points, spot) - cells.points
        known = seen & (spot >= 0)
        tracks["own"] = np.where(
            known[:, None], steps - common - flow, tracks["own"] * self.weights[1]
        )
        tracks["flow"] = flow
        error = length(cells.points + steps - predicted)[known] ** 2 / (self.ndim * self.error**2)
        tracks["error"][known] += 0.25 * (error.clip(0.5, 16) - tracks["error"][known])
        return _Match(predicted, spot, margins(odds, options, spot, count) < DOUBT, options)

    def _learn(self, errors: np.ndarray, changes: np.ndarray, closest: np.ndarray) -> None:
        """Take in the errors and the changes in mass of some likely links."""
        if not len(errors):
            errors, changes = closest, np.zeros(1)
        error = max(np.median(errors) / np.sqrt(self.ndim - 0.5), JITTER * self.diameter)
        change = max(1.4 * np.median(abs(changes)), STEADIEST_MASS)
        share = len(errors) / (len(errors) + 10)
        self.error = error if np.isnan(self.error) else self.error ** (1 - share) * error**share
        self.change = (
            change if np.isnan(self.change) else self.change + share * (change - self.change)
        )

    def _odds(
        self, errors: np.ndarray, changes: np.ndarray, variety: float, spacing: np.ndarray
    ) -> np.ndarray:
        """The log odds of each track's link to each of its options."""
        tracks = self.open
        unsure = tracks["error"] * (1 + tracks["missed"]) ** 1.5 * np.where(tracks["age"] > 1, 1, 2)
        scale = self.error * np.sqrt(unsure)[:, None]
        place = _log_density(errors, scale, self.ndim) + self.ndim * np.log(
            spacing[:, None] / np.sqrt(2 * np.pi)
        )
        stranger = np.hypot(np.sqrt(2) * variety, self.change)
        mass = _log_density(changes, self.change, 1) - _log_density(changes, stranger, 1)
        mass = np.log(RESHAPED + (1 - RESHAPED) * np.exp(mass))
        return place + mass - np.log(TURNOVER) - MISSED * (tracks["missed"] > 0)[:, None]

    def _merges(self, match: _Match, spots: Spots) -> list[list[int]]:
        """Two tracks, and the one spot that they have run together in."""
        owner = owners(match.spot, len(spots.mass))
        lost = np.flatnonzero(match.spot < 0)
        whole = match.options[lost, 0]
        pairs = np.column_stack([lost, owner[whole]])
        parts = Spots(match.predicted, self.open["mass"])
        fits = (owner[whole] >= 0) & self._compare(parts, pairs, spots, whole)[0]
        return np.column_stack([pairs, whole])[fits].tolist()

    def _divisions(
        self, match: _Match, spots: Spots, linked: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tracks, and the (n, 2) spots that they have become."""
        free = owners(match.spot, len(spots.mass)) < 0
        first = np.where(match.spot < 0, match.options[:, 0], match.spot)
        able = (linked | (match.spot < 0) & free[first]) & (self.open["missed"] == 0)
        mothers, k = np.nonzero(
            able[:, None] & free[match.options] & (match.options != first[:, None])
        )
        pairs = np.column_stack([first[mothers], match.options[mothers, k]])
        cells = Spots(match.predicted, self.open["mass"])
        fits = np.logical_or(*self._compare(spots, pairs, cells, mothers))
        used: set[int] = set()
        for n, pair in zip(np.flatnonzero(fits), pairs[fits].tolist(), strict=True):
            if used.isdisjoint(pair):
                used.update(pair)
            else:
                fits[n] = False
        return mothers[fits], pairs[fits]

    def _compare(
        self, parts: Spots, pairs: np.ndarray, wholes: Spots, which: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whether (n, 2) `pairs` of `parts` add up to `wholes`, and whether they flank them.

        A mask's area is not always shared out at a division, but the daughters still fly apart.
        """
        shares = parts.mass[pairs] / wholes.mass[which, None]
        offsets = (parts.points[pairs] - wholes.points[which, None]) / self.diameter
        middle = length((offsets * shares[..., None]).sum(1)) / shares.sum(1)
        near, far = np.sort(np.linalg.norm(offsets, axis=-1)).T
        (small, large), slack = np.sort(shares).T, self.error / self.diameter
        close = (middle < CENTRED + slack) & (far < FARTHEST_PART) & (small > PARTS[0])
        add_up = (large < PARTS[1]) & (abs(np.log(small + large)) < WHOLE)
        flank = (near > np.maximum(middle, 2 * slack)) & (large < TWINS * np.minimum(small, 1))
        return close & add_up, close & flank


def _log_density(distance: np.ndarray, scale: np.ndarray | float, ndim: int) -> np.ndarray:
    """That of Student's t, but for its constant."""
    density = np.square(distance / (scale * np.sqrt(TAILS)))
    np.log1p(density, out=density)  # in place: fresh memory for a million cells is slow
    density *= -(TAILS + ndim) / 2
    density -= ndim * np.log(scale)
    return density
