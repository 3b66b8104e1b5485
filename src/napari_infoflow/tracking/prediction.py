"""The flow that carries cells to the next frame, read from their own pattern.

A cell could have stepped to any spot nearby, but only its true step is shared by its neighbours.
No image is needed, so masks and volumes are served alike, and PIV stays an independent check.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core.kernels import kernel
from ..core.neighbours import Cells, build_cells, gather
from ..core.rows import length
from .spots import Spots

NEIGHBOURS = 10  # that vote on a cell's step, and spots that it chooses from: 1.8 spacings round
FEWEST = 6  # cells: fewer show no flow, and their steps are predicted from their own past
SHARED = 0.35  # spacings: steps that differ by more do not support each other
UNLIKE = 0.5  # the log of the ratio of two masses at which a vote counts half
NEARNESS = 0.04  # of all votes, for each spacing stepped: in a lattice, the shortest step wins
WEAK_SUPPORT, BETTER_SUPPORT = 0.5, 0.1  # shares of the votes: when to look for a stage's jump
PROBES = 48  # cells that vote on such a jump
JUMP_CELLS = 20_000  # round the middle, among which it is sought: that allows 80 spacings
BLOCK = 8192  # cells whose arrays stay in the processor's cache
LANES = 128  # cells whose votes are counted side by side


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


def nearest(spots: np.ndarray, points: np.ndarray, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """The (n, k) indices of the `spots` that are nearest to each of `points`, and how far they are.

    This takes a third of the time of scipy's tree, which would be most of that of linking.
    """
    most = min(wanted, len(spots))
    indices, apart = np.empty((len(points), most), np.int64), np.full((len(points), most), np.inf)
    area = (np.ptp(spots[:, 1]) + 1) * (np.ptp(spots[:, 2]) + 1)
    reach = float(np.sqrt(area * most / len(spots) / 2))
    buffers = np.empty(len(spots) + 1, np.int32), np.empty(len(spots) + 1)
    _search(build_cells(spots, reach, np.zeros(3)), points, reach, *buffers, indices, apart)
    return indices, np.sqrt(apart, out=apart)


@kernel
def _search(
    cells: Cells,
    points: np.ndarray,
    reach: float,
    found: np.ndarray,
    squared: np.ndarray,
    indices: np.ndarray,
    apart: np.ndarray,
) -> None:
    most = indices.shape[1]
    for i in range(len(points)):
        while True:
            count = gather(cells, points[i], reach, found, squared)
            if count >= most:
                break
            reach *= 1.4
        for n in range(count):
            k = min(n, most)
            while k and squared[n] < apart[i, k - 1]:
                if k < most:
                    indices[i, k], apart[i, k] = indices[i, k - 1], apart[i, k - 1]
                k -= 1
            if k < most:
                indices[i, k], apart[i, k] = found[n], squared[n]
        reach = 0.5 * reach + 0.65 * np.sqrt(apart[i, most - 1]) + 1e-3


def voted_steps(cells: Spots, crowding: Crowding, spots: Spots) -> np.ndarray:
    """Each cell's likeliest (n, 3) step to one of the `spots`."""
    along = np.ascontiguousarray(spots.points.T)

    def vote(shift: np.ndarray) -> tuple[np.ndarray, float]:
        places = cells.points + shift
        options, apart = nearest(spots.points, places, NEIGHBOURS)
        ballots, votes = np.empty((4, *options.shape), np.float32), np.zeros_like(apart, np.float32)
        blocks = [slice(start, start + BLOCK) for start in range(0, len(places), BLOCK)]
        for rows in blocks:
            for axis in range(3):
                ballots[axis, rows] = along[axis].take(options[rows]) - places[rows, axis, None]
            change = np.log(spots.mass.take(options[rows]) / cells.mass[rows, None])
            ballots[3, rows] = 1 / (1 + (change / UNLIKE) ** 2)
        sharpness = (1 / (SHARED * crowding.spacing) ** 2).astype(np.float32)
        lanes = np.empty((4, options.shape[1] + 1, LANES), np.float32)
        _vote(ballots, crowding.neighbours, sharpness, lanes, votes)
        for rows in blocks:
            alike = ballots[3, rows]
            share = (votes[rows] + alike) * (1 + alike) / (2 * (crowding.neighbours.shape[1] + 1))
            votes[rows] = share - apart[rows] * (NEARNESS / crowding.spacing[rows, None])
        winner = np.arange(len(votes)), votes.argmax(1)
        return spots.points.take(options[winner], 0) - cells.points, votes[winner].mean()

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
    ballots: np.ndarray,
    neighbours: np.ndarray,
    sharpness: np.ndarray,
    lanes: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add to the (n, k) `votes` for each step the backing of each neighbour's most similar one.

    `ballots` are (4, n, k): the steps in z, y and x, and how alike cell and spot are. `lanes` hold
    the steps of a run of cells and their best backing, and in the last row a neighbour's ballot.
    """
    _, cells, options = ballots.shape
    last, one = lanes.shape[1] - 1, np.float32(1)
    for start in range(0, cells, LANES):
        run, sharp = min(LANES, cells - start), sharpness[start:]
        for i in range(run):
            for k in range(options):
                for axis in range(3):
                    lanes[axis, k, i] = ballots[axis, start + i, k]
                lanes[3, k, i] = 0
        for slot in range(neighbours.shape[1]):
            for other in range(options):
                for i in range(run):
                    j = np.uint64(neighbours[start + i, slot])
                    for part in range(4):
                        lanes[part, last, i] = ballots[part, j, other]
                for k in range(options):
                    for i in range(run):
                        z = lanes[0, k, i] - lanes[0, last, i]
                        y = lanes[1, k, i] - lanes[1, last, i]
                        x = lanes[2, k, i] - lanes[2, last, i]
                        backing = lanes[3, last, i] * (one - (z * z + y * y + x * x) * sharp[i])
                        lanes[3, k, i] = max(lanes[3, k, i], backing)
            for i in range(run):
                for k in range(options):
                    votes[start + i, k] += lanes[3, k, i]
                    lanes[3, k, i] = 0


def _commonest_shift(points: np.ndarray, later: np.ndarray, tolerance: float) -> np.ndarray:
    """The shift in y and x, however large, that lays most `points` on `later` ones."""
    if len(later) > JUMP_CELLS:
        middle = np.median(points, axis=0)
        points, later = (
            each[np.argsort(length(each - middle))[:most]]
            for each, most in ((points, JUMP_CELLS // 4), (later, JUMP_CELLS))
        )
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
    known = steps.compress(np.isfinite(steps[:, 0]), 0)
    return np.median(known, axis=0) if len(known) >= FEWEST else np.zeros(3)


def local_flow(steps: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """The mean of the neighbours' `steps` without the strays, or 0 where none is known."""
    flow = np.zeros_like(steps)
    known, apart = np.empty((NEIGHBOURS, 3)), np.zeros((NEIGHBOURS, NEIGHBOURS))
    _average(steps, neighbours, known, apart, flow)
    return flow


@kernel
def _average(
    steps: np.ndarray,
    neighbours: np.ndarray,
    known: np.ndarray,
    apart: np.ndarray,
    flow: np.ndarray,
) -> None:
    """The steps that count are those near the medoid, the one that is nearest to all the others."""
    for i in range(len(steps)):
        count = 0
        for slot in range(neighbours.shape[1]):
            j = neighbours[i, slot]
            for axis in range(3):
                known[count, axis] = steps[j, axis]
            count += np.isfinite(steps[j, 0])
        for a in range(count):
            for b in range(a):
                squared = 0.0
                for axis in range(3):
                    squared += (known[a, axis] - known[b, axis]) ** 2
                apart[a, b] = apart[b, a] = np.sqrt(squared)
        middle, least = 0, np.inf
        for a in range(count):
            total = 0.0
            for b in range(count):
                total += apart[a, b]
            if total < least:
                middle, least = a, total
        used = 0
        for b in range(count):
            near = apart[middle, b] <= 1.5 * least / count
            used += near
            for axis in range(3):
                flow[i, axis] += near * known[b, axis]
        for axis in range(3):
            flow[i, axis] /= max(used, 1)


def fit_weights(cues: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How far to trust each of (k, n, 3) `cues` to the `steps`, starting from the last `weights`.

    So the flow predicts a cell only as far as cells really move with their neighbours.
    """
    errors = steps - np.tensordot(weights, cues, 1)
    squared = length(errors) ** 2
    if not (known := np.isfinite(squared)).any():
        return weights
    usual = np.median(squared[known]) + 1e-12
    errors[~known], squared[~known] = 0, np.inf
    cues = cues.reshape(len(weights), -1)
    trusted = cues * np.repeat(1 / (usual + squared / 4), 3)
    gram = np.einsum("in,kn->ik", trusted, cues) + NEIGHBOURS * np.eye(len(weights))
    return (weights + np.linalg.solve(gram, trusted @ errors.ravel())).clip(-1, 1.2)
