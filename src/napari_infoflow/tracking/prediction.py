"""The flow that carries cells to the next frame, read from their own pattern.

A cell could have stepped to any spot nearby, but only its true step is shared by its neighbours.
No image is needed, so masks and volumes are served alike, and PIV stays an independent check.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.kernels import kernel
from ..core.neighbours import build_cells, gather
from ..core.rows import length
from .spots import Spots

NEIGHBOURS = 10  # that vote on a cell's step, and spots that it chooses from: 1.8 spacings round
FEWEST = 6  # cells: fewer show no flow, and their steps are predicted from their own past
SHARED = 0.35  # spacings: steps that differ by more do not support each other
UNLIKE = 0.5  # the log of the ratio of two masses at which a vote counts half
NEARNESS = 0.04  # of all votes, for each spacing stepped: in a lattice, the shortest step wins
WEAK_SUPPORT, BETTER_SUPPORT = 0.5, 0.1  # shares of the votes: when to look for a stage's jump
PROBES = 48  # cells that vote on such a jump


class Crowding(NamedTuple):
    """The cells around each cell."""

    neighbours: np.ndarray  # (n, k) indices, without itself
    spacing: np.ndarray  # the side of the square, or the cube, that holds one of them

    @classmethod
    def of(cls, points: np.ndarray, ndim: int, diameter: float) -> "Crowding":
        count = min(NEIGHBOURS, len(points) - 1)
        if count + 1 < FEWEST:
            return cls(np.empty((len(points), 0), int), np.full(len(points), FEWEST * diameter))
        neighbours, apart = nearest(points, points, count + 1)
        ball = np.pi if ndim == 2 else 4 * np.pi / 3
        spacing = apart[:, -1] * (ball / count) ** (1 / ndim)
        return cls(np.ascontiguousarray(neighbours[:, 1:]), spacing.clip(diameter / 2))


@kernel
def nearest(spots: np.ndarray, points: np.ndarray, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """The (n, k) indices of the `spots` that are nearest to each of `points`, and how far they are.

    This takes a third of the time of scipy's tree, which would be most of that of linking.
    """
    most = min(wanted, len(spots))
    indices, apart = np.empty((len(points), most), np.int64), np.full((len(points), most), np.inf)
    area = (np.ptp(spots[:, 1]) + 1) * (np.ptp(spots[:, 2]) + 1)
    reach = float(np.sqrt(area * most / len(spots) / 2))
    cells = build_cells(spots, reach, np.zeros(3))
    found, squared = np.empty(len(spots) + 1, np.int32), np.empty(len(spots) + 1)
    for i in range(len(points)):
        count = gather(cells, points[i], reach, found, squared)
        while count < most:
            reach *= 1.4
            count = gather(cells, points[i], reach, found, squared)
        for n in range(count):
            k = min(n, most)
            while k and squared[n] < apart[i, k - 1]:
                if k < most:
                    indices[i, k], apart[i, k] = indices[i, k - 1], apart[i, k - 1]
                k -= 1
            if k < most:
                indices[i, k], apart[i, k] = found[n], squared[n]
        reach = 0.5 * reach + 0.65 * np.sqrt(apart[i, most - 1]) + 1e-3
    return indices, np.sqrt(apart)


def voted_steps(cells: Spots, crowding: Crowding, spots: Spots) -> np.ndarray:
    """Each cell's likeliest (n, 3) step to one of the `spots`."""

    def vote(shift: np.ndarray) -> tuple[np.ndarray, float]:
        options = nearest(spots.points, cells.points + shift, NEIGHBOURS)[0]
        steps = spots.points[options] - (cells.points + shift)[:, None]
        alike = 1 / (1 + (np.log(spots.mass[options] / cells.mass[:, None]) / UNLIKE) ** 2)
        chosen, support = _vote(steps.transpose(0, 2, 1).copy(), alike, *crowding)
        return chosen + shift, support

    steps, support = vote(np.zeros(3))
    if support < WEAK_SUPPORT and crowding.neighbours.size:
        spacing = float(np.median(crowding.spacing))
        jump = _commonest_shift(cells.points, spots.points, SHARED * spacing / 2)
        if np.linalg.norm(jump) > spacing:
            other, backing = vote(jump)
            if backing > support + BETTER_SUPPORT:
                return other
    return steps


@kernel(fastmath=True)
def _vote(
    steps: np.ndarray, alike: np.ndarray, neighbours: np.ndarray, spacing: np.ndarray
) -> tuple[np.ndarray, float]:
    """Of each cell's (3, k) `steps`, the one that most neighbours share, and their mean share."""
    cells, _, options = steps.shape
    chosen, support = np.empty((cells, 3)), 0.0
    votes, best = np.empty(options), np.empty(options)
    for i in range(cells):
        own, sharpness = steps[i], 1 / (SHARED * spacing[i]) ** 2
        votes[:] = 0
        for j in neighbours[i]:
            best[:] = 0
            for other in range(options):
                z, y, x = steps[j, 0, other], steps[j, 1, other], steps[j, 2, other]
                for k in range(options):
                    squared = (own[0, k] - z) ** 2 + (own[1, k] - y) ** 2 + (own[2, k] - x) ** 2
                    best[k] = max(best[k], alike[j, other] * (1 - squared * sharpness))
            votes += best
        top, winner = -np.inf, 0
        for k in range(options):
            far = np.sqrt(own[0, k] ** 2 + own[1, k] ** 2 + own[2, k] ** 2) / spacing[i]
            share = (votes[k] + alike[i, k]) / (neighbours.shape[1] + 1) * (1 + alike[i, k]) / 2
            if k == 0 or share - NEARNESS * far > top:
                top, winner = share - NEARNESS * far, k
        chosen[i] = own[:, winner]
        support += top / cells
    return chosen, support


def _commonest_shift(points: np.ndarray, later: np.ndarray, tolerance: float) -> np.ndarray:
    """The shift in y and x, however large, that lays most `points` on `later` ones."""
    shifts = (later[:, 1:] - points[:: 1 + len(points) // PROBES, None, 1:]).reshape(-1, 2)
    low = shifts.min(0)
    tolerance = max(tolerance, np.ptp(shifts) / (40 * np.sqrt(len(later))))  # for stray points
    rows, columns = ((shifts - low) / tolerance).astype(int).T
    shape = (rows.max() + 1, columns.max() + 1)
    counts = np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1])
    counts = counts.reshape(shape).astype(np.float32)
    peaks = ndimage.uniform_filter(counts, 2) - ndimage.uniform_filter(counts, 8)
    return np.array([0, *low + np.array(np.unravel_index(peaks.argmax(), shape)) * tolerance])


def common_step(steps: np.ndarray) -> np.ndarray:
    """The step of the whole picture, from (n, 3) `steps` that are NaN where unknown."""
    known = steps[np.isfinite(steps[:, 0])]
    return np.median(known, axis=0) if len(known) >= FEWEST else np.zeros(3)


@kernel
def local_flow(steps: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The mean of the neighbours' `steps` without the strays, or 0 where none is known."""
    flow = np.zeros_like(steps)
    known, apart = np.empty(NEIGHBOURS, np.int64), np.empty((NEIGHBOURS, NEIGHBOURS))
    for i in range(len(steps)):
        count = 0
        for j in neighbours[i]:
            if np.isfinite(steps[j, 0]):
                known[count], count = j, count + 1
        middle, least = 0, np.inf
        for a in range(count):
            total = 0.0
            for b in range(count):
                squared = 0.0
                for axis in range(3):
                    squared += (steps[known[a], axis] - steps[known[b], axis]) ** 2
                apart[a, b] = np.sqrt(squared)
                total += apart[a, b]
            if total < least:
                middle, least = a, total
        used = 0
        for b in range(count):
            if apart[middle, b] <= 1.5 * least / count:
                used += 1
                for axis in range(3):
                    flow[i, axis] += (steps[known[b], axis] - flow[i, axis]) / used
    return flow


def fit_weights(cues: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How far to trust each of (n, 3, k) `cues` to the `steps`, starting from the last `weights`.

    So the flow predicts a cell only as far as cells really move with their neighbours.
    """
    errors = steps - cues @ weights
    if not (known := np.isfinite(errors[:, 0])).any():
        return weights
    cues, errors = cues[known], errors[known]
    squared = length(errors) ** 2
    usual = np.median(squared) + 1e-12
    trusted = (cues / (usual + squared / 4)[:, None, None]).reshape(-1, len(weights)).T
    gram = trusted @ cues.reshape(-1, len(weights)) + NEIGHBOURS * np.eye(len(weights))
    return (weights + np.linalg.solve(gram, trusted @ errors.ravel())).clip(-1, 1.2)
