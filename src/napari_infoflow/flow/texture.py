"""Which windows hold something to follow."""

from typing import NamedTuple

import numpy as np

from ..work import kernel
from .frames import PAD, Grid
from .lanes import LANES, load, spread, total

# Contrasts, as fractions of that of the frame's well-textured windows.
FAINT = 0.08  # below this a window is background, whatever it looks like
FAINT_GRAIN = 0.25  # the same, for a window that looks like camera noise
PERIPHERAL = 0.0
GRAINY = 0.26  # squared curvature over squared slope: about half that of smoothed white noise


class Texture(NamedTuple):
    """(rows, columns) flags."""

    empty: np.ndarray
    grainy: np.ndarray  # either noise or very fine texture: only the next frame can tell which


def find_texture(smooth: np.ndarray, grid: Grid, wanted: np.ndarray) -> Texture:
    """Sort the `wanted` windows of a smoothed frame by what they hold."""
    taper = np.zeros((2, grid.window + LANES), np.float32)
    taper[0, : grid.window] = np.sin(np.pi * (np.arange(grid.window) + 0.5) / grid.window)
    taper[0] /= taper.sum()
    taper[1, : grid.window] = 1 / grid.window**2
    slope, curvature, untapered = energies = np.zeros((3, *wanted.shape), np.float32)
    _energies(smooth, grid, taper, energies)
    grainy = curvature > GRAINY * slope
    clear = slope[wanted & ~grainy & (slope > 0)]
    strong = np.partition(clear, rank := int(0.95 * clear.size))[rank] if clear.size else 0
    faint = slope <= strong * np.where(grainy, FAINT_GRAIN, FAINT) ** 2
    return Texture(faint | (slope < PERIPHERAL * untapered), grainy)


@kernel
def row_stride(window: int) -> int:
    """After smoothing, every second row of a large window holds nearly all its information."""
    return 2 if window >= 24 else 1


@kernel(fastmath=True)
def _energies(smooth: np.ndarray, grid: Grid, taper: np.ndarray, energies: np.ndarray) -> None:
    """Each window's variance of slope, which ignores shading, and its mean squared curvature.

    The taper keeps a cell just outside from counting, and so from linking distant windows.
    """
    pitch, stride = smooth.shape[1], row_stride(grid.window)
    for row in range(grid.rows):
        for column in range(grid.columns):
            corner = (row * grid.step + PAD) * pitch + column * grid.step + PAD
            mean_y = mean_x = slope = curvature = untapered = mass = spread(0)
            for x in range(0, grid.window, LANES):
                for y in range(0, grid.window, stride):
                    at, weight = corner + y * pitch + x, load(taper, x) * taper[0, y]
                    up, down = load(smooth, at - pitch), load(smooth, at + pitch)
                    left, right = load(smooth, at - 1), load(smooth, at + 1)
                    gy, gx = down - up, right - left
                    bend = (up + down) + (left + right) - load(smooth, at) * 4
                    mass += weight
                    mean_y += weight * gy
                    mean_x += weight * gx
                    slope += weight * (gy * gy + gx * gx)
                    untapered += load(taper, taper.shape[1] + x) * (gy * gy + gx * gx)
                    curvature += weight * bend * bend
            shading = (total(mean_y) ** 2 + total(mean_x) ** 2) / total(mass)
            energies[0, row, column] = total(slope) - shading
            energies[1, row, column] = total(curvature)
            energies[2, row, column] = total(untapered)
