"""A cell list that other kernels call, so that no table of pairs is ever built.

::

    cells = build_cells(points, reach, box)
    found, squared = np.empty(len(points) + 1, np.int32), np.empty(len(points) + 1)
    for point in points:
        for n in range(gather(cells, point, reach, found, squared)):
            ...  # points[found[n]] is sqrt(squared[n]) away; the point itself is among them
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError
from .kernels import kernel


class Cells(NamedTuple):
    """Points sorted into a grid that wraps round, so that far outliers cost no cells."""

    order: np.ndarray  # each sorted point's index in the input; searching in this order is fastest
    zyx: np.ndarray  # (3, n) sorted coordinates
    starts: np.ndarray  # first sorted point of each cell
    shape: tuple[int, int, int]
    per_length: tuple[float, float, float]  # cells per unit length
    box: tuple[float, float, float]


def as_points(positions: ArrayLike) -> np.ndarray:
    """(n, 2) or (n, 3) positions as the (n, 3) z, y, x array that the kernels take."""
    positions = np.asarray(positions, float)
    points = np.zeros((len(positions), 3))
    points[:, 3 - positions.shape[1] :] = positions
    return points


def as_box(box: ArrayLike | None, ndim: int = 2) -> np.ndarray:
    """A periodic box (one side, or one per axis) as z, y, x sides, where 0 means open."""
    sides = np.zeros(3)
    if box is not None:
        given = np.asarray(box, float).ravel()
        if len(given) not in (1, ndim) or not (given > 0).all():
            raise InputError(f"The box needs one positive side, or {ndim} of them, not {box}.")
        sides[3 - ndim :] = given
    return sides


@kernel
def nearest_image(offset: float, side: float) -> float:
    """The shortest equivalent of `offset` along an axis of period `side` (0 for none)."""
    return offset - side * np.rint(offset * (1 / side if side > 0 else 0.0))


@kernel
def _axis(coordinates: np.ndarray, reach: float, side: float, most: int) -> tuple[int, float]:
    """The number of cells along one axis, and the cells per unit length."""
    if side > 0:
        count = max(1, int(min(2 * side / reach, most)))
        return count, count / side
    low, high = np.inf, -np.inf
    for coordinate in coordinates:
        low, high = min(low, coordinate), max(high, coordinate)
    return (int(min(2 * (high - low) / reach + 2, most)) if high > low else 1), 2 / reach


@kernel
def build_cells(points: np.ndarray, reach: float, box: np.ndarray) -> Cells:
    """Sort finite (n, 3) `points` for searches of about `reach`, which must be positive."""
    n = len(points)
    most = int(2 * np.sqrt(n)) + 1 if n > 16 else 1
    ny, per_y = _axis(points[:, 1], reach, box[1], most)
    nx, per_x = _axis(points[:, 2], reach, box[2], most)
    nz, per_z = _axis(points[:, 0], reach, box[0], min(most, 8 * n // (ny * nx) + 1))
    cell = np.empty(n, np.int64)
    starts = np.zeros(nz * ny * nx + 2, np.int64)
    for i in range(n):
        z = int(np.floor(points[i, 0] * per_z)) % nz
        y = int(np.floor(points[i, 1] * per_y)) % ny
        x = int(np.floor(points[i, 2] * per_x)) % nx
        cell[i] = (z * ny + y) * nx + x
        starts[cell[i] + 2] += 1
    for c in range(2, len(starts)):
        starts[c] += starts[c - 1]
    order, zyx = np.empty(n, np.int32), np.empty((3, n))
    for i in range(n):
        slot = starts[cell[i] + 1]
        starts[cell[i] + 1] += 1
        order[slot] = i
        for axis in range(3):
            zyx[axis, slot] = points[i, axis]
    return Cells(order, zyx, starts, (nz, ny, nx), (per_z, per_y, per_x), (box[0], box[1], box[2]))


@kernel
def _span(centre: float, reach: float, per_length: float, count: int) -> tuple[int, int]:
    """The cells that a search touches along one axis; the end may wrap past `count`."""
    if count == 1 or 2 * reach * per_length + 1 >= count:
        return 0, count
    first = int(np.floor((centre - reach) * per_length))
    length = int(np.floor((centre + reach) * per_length)) - first + 1
    return first % count, first % count + min(length, count)


@kernel
def gather(
    cells: Cells, point: np.ndarray, reach: float, found: np.ndarray, squared: np.ndarray
) -> int:
    """Write the indices and squared distances of the points within `reach`; return their number.

    Both buffers need one slot more than there are points.
    """
    order, zyx, starts, (nz, ny, nx), per_length, box = cells
    pz, py, px = point[0], point[1], point[2]
    z0, z1 = _span(pz, reach, per_length[0], nz)
    y0, y1 = _span(py, reach, per_length[1], ny)
    x0, x1 = _span(px, reach, per_length[2], nx)
    periodic = box[0] + box[1] + box[2] > 0
    count = np.uint64(0)
    for z in range(z0, z1):
        for y in range(y0, y1):
            row = ((z - nz * (z >= nz)) * ny + y - ny * (y >= ny)) * nx
            for first, last in ((x0, min(x1, nx)), (0, max(x1 - nx, 0))):
                for j in range(np.uint64(starts[row + first]), np.uint64(starts[row + last])):
                    dz, dy, dx = zyx[0, j] - pz, zyx[1, j] - py, zyx[2, j] - px
                    if periodic:
                        dz = nearest_image(dz, box[0])
                        dy = nearest_image(dy, box[1])
                        dx = nearest_image(dx, box[2])
                    # Always write, and advance only on a hit: there is no branch to mispredict.
                    distance = dz * dz + dy * dy + dx * dx
                    found[count], squared[count] = order[j], distance
                    count += np.uint64(distance <= reach * reach)
    return int(np.int64(count))
