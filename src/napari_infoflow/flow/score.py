"""The alignment score: do the vectors point the way that nearby cells move?"""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core.data import Calibration, as_stack
from ..core.errors import InputError
from ..core.grid import components, grid_spacing
from ..core.kernels import kernel
from ..core.neighbours import build_cells, gather
from ..core.rows import Rows, length
from ..settings.flow import LARGEST_WINDOW, SMALLEST_WINDOW, EngineName, FlowSettings
from ..settings.options import with_options
from ..work import map_chunks, tell_progress
from .field import piv
from .maps import as_map
from .movie import cell_spacing, cells_over, local_spacing, planar_steps, spacing_in_pixels

WINDOW_RATIOS = (0.5, 0.75, 1.0, 1.5, 2.0, 3.0)
RADIUS_RATIOS = (0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0)
CLUMPED = 0.8  # of the mean spacing: cells that are strewn at random are not this close


def alignment(
    field: xr.Dataset,
    tracks: pd.DataFrame,
    radius: float | None = None,
    *,
    box: ArrayLike | None = None,
    workers: int | None = None,
) -> xr.DataArray:
    """The mean cosine between each vector and the cells near it, in each frame.

    Parameters
    ----------
    field : Dataset
        ``vy`` and ``vx`` over (t, y, x).
    tracks : DataFrame
        ``track_id``, ``t``, ``y`` and ``x``.
    radius : float, optional
        How near a cell must be, in the field's unit. By default R0, that of a circle which
        holds one cell on average. Where cells are clumped, it holds one cell of a clump.
    box : float or (2,), optional
        The side of a periodic box, in the tracks' unit. By default ``tracks.attrs["box"]``.
    workers : int, optional
        How many threads to use. By default one for each processor.

    Returns
    -------
    DataArray
        Over ``t``: 1 where vectors and cells agree, 0 where unrelated, -1 where opposed. Zero
        vectors and those with no moving cell nearby are left out; the coordinate ``coverage``
        is the share of measured vectors that counted. ``attrs["radius"]`` is the radius used.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> tracks = nif.simulate(100, 3, 256, noise=0.1)
    >>> field = nif.piv(nif.render(tracks))
    >>> bool(alignment(field, tracks).mean() > 0.8)
    True
    """
    terms = alignment_map(field, tracks, radius, box=box, workers=workers)
    measured = np.isfinite(np.hypot(*components(field))).sum((1, 2))
    coverage = terms.count(("y", "x")).values / np.maximum(measured, 1)
    return terms.mean(("y", "x"), keep_attrs=True).assign_coords(coverage=("t", coverage))


def alignment_map(
    field: xr.Dataset,
    tracks: pd.DataFrame,
    radius: float | None = None,
    *,
    box: ArrayLike | None = None,
    workers: int | None = None,
) -> xr.DataArray:
    """Each vector's own term of `alignment`.

    Parameters
    ----------
    field, tracks, radius, box, workers
        As for `alignment`.

    Returns
    -------
    DataArray
        Over (t, y, x), and NaN where a vector is zero, missing, or has no moving cell nearby.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> tracks = nif.simulate(100, 3, 256, noise=0.1)
    >>> field = nif.piv(nif.render(tracks))
    >>> alignment_map(field, tracks).shape == field.vx.shape
    True
    """
    cells = cells_over(field, tracks, box)
    if radius is None:
        radius, local = _one_cell_radius(field, cells), local_spacing(cells) / np.sqrt(np.pi)
        radius = local if 0 < local < CLUMPED * radius else radius
    (terms,) = _terms(field, cells, [radius], workers)
    return as_map(field, terms, "alignment", "").assign_attrs(radius=float(radius))


def alignment_vs_radius(
    field: xr.Dataset,
    tracks: pd.DataFrame,
    radii: ArrayLike | None = None,
    *,
    box: ArrayLike | None = None,
    workers: int | None = None,
) -> xr.DataArray:
    """The mean of `alignment` over time, against the radius.

    Parameters
    ----------
    field, tracks, box, workers
        As for `alignment`.
    radii : sequence of float, optional
        In the field's unit. By default 0.5 to 4 times R0.

    Returns
    -------
    DataArray
        Over ``radius``, with the coordinates ``coverage`` and ``radius_ratio`` (R / R0).
        ``attrs["R0"]`` is R0.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> tracks = nif.simulate(100, 3, 256, noise=0.1)
    >>> field = nif.piv(nif.render(tracks))
    >>> alignment_vs_radius(field, tracks, [10, 20]).radius.values
    array([10, 20])
    """
    cells = cells_over(field, tracks, box)
    one_cell = _one_cell_radius(field, cells)
    radii = np.multiply(RADIUS_RATIOS, one_cell) if radii is None else np.ravel(radii)
    score, coverage = _scores(field, cells, radii, workers)
    along = {"radius": radii, "radius_ratio": radii / one_cell, "coverage": coverage}
    coords = {name: ("radius", values) for name, values in along.items()}
    attrs = {"R0": one_cell, "unit": Calibration.of(field).unit}
    return xr.DataArray(score, coords, "radius", "alignment", attrs)


class FieldOptions(TypedDict, total=False):
    """The `FlowSettings` besides the window, as keywords."""

    overlap: float
    engine: EngineName
    remove_background: bool
    equalise: bool


@with_options(FlowSettings)
def alignment_landscape(
    stack: Any,
    tracks: pd.DataFrame,
    window_ratios: Sequence[float] = WINDOW_RATIOS,
    radius_ratios: Sequence[float] = RADIUS_RATIOS,
    *,
    pairs: int = 10,
    mask: Any = None,
    box: ArrayLike | None = None,
    workers: int | None = None,
    **options: Unpack[FieldOptions],
) -> xr.DataArray:
    """The alignment score for a range of windows and radii, to choose a window by.

    Parameters
    ----------
    stack : (t, y, x) array
    tracks : DataFrame
    window_ratios, radius_ratios : sequence of float
        Windows in units of γ0 = sqrt(area / cells), and radii in units of R0 = γ0 / √π.
        Windows that are too small, or do not fit the image, are left out.
    pairs : int
        How many pairs of frames to use, spread over the time that the tracks cover.
    mask : (y, x) array, optional
        Non-zero where to analyse.
    box, workers
        As for `alignment`.
    **options

    Returns
    -------
    DataArray
        Over (window_ratio, radius_ratio), with the coordinates ``window`` (px), ``radius`` and
        ``coverage``. ``attrs`` hold ``gamma0`` and ``R0``, in ``attrs["unit"]``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> tracks = nif.simulate(100, 3, 256, noise=0.1)
    >>> alignment_landscape(nif.render(tracks), tracks, [1, 2]).window.values
    array([26, 51])
    """
    stack = as_stack(stack)
    calibration, cells = Calibration.of(stack), cells_over(stack, tracks, box)
    spacing = spacing_in_pixels(stack, cells)
    ratios = np.asarray(window_ratios, float)
    windows = np.rint(ratios * spacing).astype(int)
    fits = (windows >= SMALLEST_WINDOW) & (windows <= min(*stack.shape[1:], LARGEST_WINDOW))
    if not fits.any():
        raise InputError(
            f"The cells are {spacing:.3g} px apart, and no such window fits the movie."
        )
    shared = np.flatnonzero(np.isin(stack["t"][:-1], cells.frame[cells.later(1) >= 0]))
    if not shared.size or pairs < 1:
        raise InputError("The tracks make no step within the frames of the movie.")
    starts = shared[np.linspace(0, len(shared) - 1, min(pairs, len(shared)), dtype=int)]
    gamma0 = spacing * calibration.pixel_size
    radii = np.multiply(radius_ratios, gamma0 / np.sqrt(np.pi))

    def score_window(window: int) -> np.ndarray:
        fields = [
            piv(stack[t : t + 2], window, mask=mask, workers=workers, **options) for t in starts
        ]
        return _scores(xr.concat(fields, "t"), cells, radii, workers)

    results = []
    for window in windows[fits]:
        results.append(score_window(int(window)))
        tell_progress("Trying windows", len(results), int(fits.sum()))
    score, coverage = np.stack(results, 1)
    dims = ("window_ratio", "radius_ratio")
    coords = {
        "window_ratio": ratios[fits],
        "radius_ratio": list(radius_ratios),
        "window": ("window_ratio", windows[fits]),
        "radius": ("radius_ratio", radii),
        "coverage": (dims, coverage),
    }
    attrs = {"gamma0": gamma0, "R0": gamma0 / np.sqrt(np.pi), "unit": calibration.unit}
    return xr.DataArray(score, coords, dims, "alignment", attrs)


def _one_cell_radius(field: xr.Dataset, cells: Rows) -> float:
    """R0, from the density of cells in the area that the field's windows cover."""
    window = field.attrs.get("window", 0) * Calibration.of(field).pixel_size
    margin = np.maximum(grid_spacing(field["y"], field["x"]), window)
    low, high = (np.array([end(field[axis].values) for axis in "yx"]) for end in (np.min, np.max))
    return cell_spacing(cells, low - margin / 2, high - low + margin) / np.sqrt(np.pi)


def _scores(field: xr.Dataset, cells: Rows, radii: np.ndarray, workers: int | None) -> np.ndarray:
    """(2, radii): the score averaged over frames, and the coverage."""
    measured = max(np.isfinite(np.hypot(*components(field))).sum(), 1)
    maps = map(xr.DataArray, _terms(field, cells, radii, workers))
    return np.array([(m.mean(m.dims[1:]).mean(), m.count() / measured) for m in maps]).T


def _terms(field: xr.Dataset, cells: Rows, radii: Any, workers: int | None) -> Iterator[np.ndarray]:
    """The (t, y, x) terms at each radius."""
    vy, vx = components(field)
    t, y, x = (field[axis].values for axis in "tyx")
    first, last = (np.searchsorted(cells.frame, t, side) for side in ("left", "right"))
    if not (last > first).any():
        raise InputError("The tracks and the flow have no frame in common.")
    if np.isnan(steps := planar_steps(cells)).all():
        raise InputError("No track is seen in two frames in a row, so there is no step to compare.")
    for radius in radii:
        if not 0 < radius < np.inf:
            raise InputError(f"The radius must be positive, not {radius}.")
        frames = (
            (vy[n], vx[n], y, x, cells.points[rows], steps[rows], radius, cells.box)
            for n, rows in enumerate(map(slice, first, last))
        )
        label = "Scoring the alignment"
        yield np.stack([*map_chunks(_frame, frames, total=len(t), label=label, workers=workers)])


def _frame(
    vy: np.ndarray,
    vx: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
    points: np.ndarray,
    steps: np.ndarray,
    radius: float,
    box: np.ndarray,
) -> np.ndarray:
    """The (y, x) terms of one frame."""
    lengths = length(steps)
    moving = np.flatnonzero(lengths > 0)
    headings = steps.take(moving, 0) / lengths.take(moving)[:, None]
    vy, vx, y, x = (np.array(each, float, order="C") for each in (vy, vx, y, x))
    terms = np.empty(vy.shape)
    _cosines(vy, vx, y, x, points.take(moving, 0), headings, float(radius), box, terms)
    return terms


@kernel
def _cosines(
    vy: np.ndarray,
    vx: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
    points: np.ndarray,
    headings: np.ndarray,
    radius: float,
    box: np.ndarray,
    terms: np.ndarray,
) -> None:
    """The mean cosine between each vector and the cells within `radius` of it, or NaN."""
    cells, origin = build_cells(points, radius, box), np.zeros(3)
    found, squared = np.empty(len(points) + 1, np.int32), np.empty(len(points) + 1)
    for row in range(len(y)):
        for column in range(len(x)):
            down, across, origin[1], origin[2] = vy[row, column], vx[row, column], y[row], x[column]
            speed, total = np.sqrt(down * down + across * across), 0.0
            count = gather(cells, origin, radius, found, squared) if speed > 0 else 0
            for near in range(count):
                total += down * headings[found[near], 0] + across * headings[found[near], 1]
            terms[row, column] = total / (count * speed)
