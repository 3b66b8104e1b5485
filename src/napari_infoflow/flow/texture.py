"""Which windows hold something to follow."""

from typing import NamedTuple

import numpy as np

from .frames import PAD, Grid
from .lanes import LANES, lane_kernel, load, spread, total
from .refine import row_stride
from .validation import quantile

# Contrasts, as fractions of that of the frame's well-textured windows.
INVISIBLE = 0.02
FAINT, FAINT_GRAIN = 0.12, 0.2  # for smooth and for grainy windows
DIM = 0.25  # of the noise

ABOVE_FLOOR = 2.5  # a faint cell counts if it has this many times the background's contrast
GRAINY, NOISE = 0.27, 0.4  # squared curvature over squared slope; white noise has about 0.47
PERIPHERAL = 0.4  # tapered over plain slope energy: below it, a cell only grazes the window


class Texture(NamedTuple):
    """(rows, columns) flags."""

    empty: np.ndarray
    faint: np.ndarray  # either background or dim cells; not among the empty
    grainy: np.ndarray  # either noise or very fine texture: only the next frame can tell which
    dim: bool  # whether cells barely stand out of the noise


def find_texture(smooth: np.ndarray, grid: Grid, wanted: np.ndarray) -> Texture:
    """Sort the windows of a smoothed frame by what they hold, compared with the `wanted` ones."""
    weights = np.zeros((2, grid.window + LANES), np.float32)
    weights[0, : grid.window] = np.sin(np.pi * (np.arange(grid.window) + 0.5) / grid.window)
    weights[1, : grid.window] = 1
    weights /= weights.sum(1, keepdims=True)
    slope, curvature, untapered = energies = np.zeros((3, *wanted.shape), np.float32)
    _energies(smooth, grid, weights, energies)

    grainy = curvature > GRAINY * slope
    strong = quantile(slope[wanted & ~grainy & (slope > 0)], 0.95)
    floor = quantile(slope[slope > 0], 0.25)
    level = np.where(grainy, FAINT_GRAIN, FAINT) ** 2 * strong
    faint = slope < np.minimum(level, ABOVE_FLOOR**2 * floor)
    empty = (slope <= INVISIBLE**2 * strong) | (slope < PERIPHERAL * untapered)
    dim = 0 < DIM**2 * strong < quantile(slope[wanted & (curvature > NOISE * slope)], 0.5)
    return Texture(empty, faint & ~empty, grainy, bool(dim))


@lane_kernel
def _energies(smooth: np.ndarray, grid: Grid, weights: np.ndarray, energies: np.ndarray) -> None:
    """Each window's tapered variance of slope, squared curvature, and plain variance of slope.

    Variances ignore shading. The taper keeps a cell just outside from linking distant windows.
    """
    pitch, stride = smooth.shape[1], row_stride(grid.window)
    for row in range(grid.rows):
        for column in range(grid.columns):
            corner = (row * grid.step + PAD) * pitch + column * grid.step + PAD
            mass = mean_y = mean_x = slope = curvature = untapered = spread(0)
            for x in range(0, grid.window, LANES):
                taper, plain = load(weights, x), load(weights, weights.shape[1] + x) * weights[1, 0]
                for y in range(0, grid.window, stride):
                    at, weight = corner + y * pitch + x, taper * weights[0, y]
                    up, down = load(smooth, at - pitch), load(smooth, at + pitch)
                    left, right = load(smooth, at - 1), load(smooth, at + 1)
                    gy, gx = down - up, right - left
                    bend = (up + down) + (left + right) - load(smooth, at) * 4
                    mass += weight
                    mean_y += weight * gy
                    mean_x += weight * gx
                    slope += weight * (gy * gy + gx * gx)
                    untapered += plain * (gy * gy + gx * gx)
                    curvature += weight * bend * bend
            shading = (total(mean_y) ** 2 + total(mean_x) ** 2) / total(mass)
            energies[0, row, column] = total(slope) - shading
            energies[1, row, column] = total(curvature)
            energies[2, row, column] = total(untapered) - shading
