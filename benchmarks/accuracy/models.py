"""Two models that share no code with the simulator, and have no set radius. Places are x + iy."""

import numpy as np
from scipy.spatial import Delaunay, KDTree

from .scenes import about, as_tracks, chance

SETTLING = 20  # frames
SUBSTEPS, TIME_STEP = 5, 0.05  # of the Voronoi sheet, whose unit of length is the cell spacing
MARGIN = 3  # spacings of periodic copies, enough to close the cells beside the outermost ones


def nearest_followers(seed):
    """Cells that take the mean heading of themselves and their 4 to 10 nearest, however far.

    Returns the tracks, and the median distance to the last of those neighbours.
    """
    rng = chance(seed, "nearest")
    n, k, speed, noise = rng.integers(200, 500), rng.integers(4, 11), about(rng, 1.5), about(rng, 1)
    box = np.sqrt(n) * about(rng, 23)
    place, heading = box * rng.random((n, 2)) @ [1, 1j], np.exp(2j * np.pi * rng.random(n))
    path, reach = [], []
    for _ in range(SETTLING + 100):
        points = _as_points(place) % box
        distance, nearest = KDTree(points, boxsize=box).query(points, k + 1)
        path.append(place)
        reach.append(distance[:, -1])
        place = place + speed * heading
        heading = np.exp(1j * (np.angle(heading[nearest].sum(1)) + rng.normal(0, noise, n)))
    return _measured(path, box, rng), np.median(reach[SETTLING:])


def voronoi_sheet(seed):
    """Self-propelled cells that each keep the area and perimeter of their Voronoi polygon.

    Only cells that touch, or share a neighbour, push or pull, and none follows another. Returns the
    tracks, and the cell spacing.
    """
    rng = chance(seed, "voronoi")
    side, spacing, perimeter = rng.integers(14, 21), about(rng, 23), rng.uniform(3.7, 3.9)
    speed, wander = about(rng, 0.4), np.sqrt(2 / about(rng, 6) / SUBSTEPS)
    grid = np.mgrid[:side, :side].reshape(2, -1).T
    place = (grid + rng.uniform(0.2, 0.8, grid.shape)) @ [1, 1j]
    polarity, path = rng.uniform(-np.pi, np.pi, len(place)), []
    for _ in range(SETTLING + 80):
        path.append(place * spacing)
        for _ in range(SUBSTEPS):
            velocity = shape_forces(place, side, perimeter) + speed * np.exp(1j * polarity)
            place = place + TIME_STEP * velocity
            polarity += rng.normal(0, wander, len(place))
    return _measured(path, side * spacing, rng), spacing


def shape_forces(place, box, perimeter):
    """Minus the gradient of Σ (area - 1)² + (length of outline - `perimeter`)² over the cells."""
    n, shifts = len(place), box * (np.array([0, -1, 1])[:, None] + [0, -1j, 1j]).ravel()
    copies = (shifts[:, None] + place.real % box + 1j * (place.imag % box)).ravel()
    kept = np.flatnonzero(abs(_as_points(copies) - box / 2).max(1) < box / 2 + MARGIN)
    mesh = Delaunay(np.column_stack([copies[kept].real, copies[kept].imag]))  # anticlockwise
    copy = kept[mesh.simplices]  # (triangle, corner); those under n are the cells themselves
    corner = copies[copy]
    a, b = (corner[:, 1:] - corner[:, :1]).T
    twice_area = _cross(a, b)
    vertex = corner[:, 0] + 1j * (abs(b) ** 2 * a - abs(a) ** 2 * b) / (2 * twice_area)

    inner = (copy < n).any(1)
    copy, corner, beside = copy[inner], corner[inner], vertex[mesh.neighbors[inner]]
    vertex, twice_area = vertex[inner, None], twice_area[inner, None]
    after, before = np.roll(beside, -1, 1), np.roll(beside, -2, 1)  # round each corner's polygon

    def by_cell(values):
        return np.bincount(copy[copy < n], values[copy < n], n)

    tension = 2 * (by_cell(abs(after - vertex)) - perimeter)[copy % n]
    pressure = 2 * (by_cell(_cross(vertex - corner, after - corner)) / 2 - 1)[copy % n]
    on_vertex = pressure * 0.5j * (before - after)
    on_vertex += tension * (np.sign(vertex - after) + np.sign(vertex - before))
    opposite = np.roll(corner, -2, 1) - np.roll(corner, -1, 1)
    force = _cross(opposite, on_vertex.sum(1, keepdims=True)) / twice_area * (vertex - corner)
    return by_cell(force.real) + 1j * by_cell(force.imag)


def _cross(a, b):
    return (a.conj() * b).imag


def _as_points(place):
    return np.stack([place.imag, place.real], axis=-1)


def _measured(path, box, rng):
    places = _as_points(np.array(path[SETTLING:]))
    return as_tracks(places + rng.normal(0, about(rng, 0.3), places.shape), box=box)
