"""The second engine: OpenPIV's multi-pass correlation with window deformation."""

import numpy as np
from scipy import ndimage

from .frames import Grid
from .validation import compare

PASSES = 4
PREDICTOR_REACH = 1  # grid steps by which deforming the image widens the footprint
FEWEST = 4  # windows each way that OpenPIV's splines need


def openpiv_shifts(
    first: np.ndarray, second: np.ndarray, grid: Grid, occupied: np.ndarray
) -> np.ndarray:
    """The (rows, columns, 2) shifts in pixels, y downward, with none filled in.

    The first pass has windows of twice the size, on the same centres.
    """
    from openpiv import windef
    from openpiv.settings import PIVSettings

    nothing = np.full((*occupied.shape, 2), np.nan, np.float32)
    if not occupied.any():
        return nothing
    half = grid.window // 2
    sizes = (grid.window + 2 * half, *[grid.window] * (PASSES - 1))
    settings = PIVSettings(
        windowsizes=sizes,
        overlap=tuple(size - grid.step for size in sizes),
        deformation_method="second image",
        precision="f32",
        # Both engines share our validation, so OpenPIV's must not replace anything.
        sig2noise_validate=False,
        min_max_u_disp=(-np.inf, np.inf),
        min_max_v_disp=(-np.inf, np.inf),
        std_threshold=1e9,
        median_threshold=np.inf,
    )
    extra = [(0, max(FEWEST - count, 0)) for count in occupied.shape]
    occupied = np.pad(occupied, extra)
    # Without this high-pass filter, cells cut by a window's edge pull the peak towards zero.
    sharp = (frame - ndimage.gaussian_filter(frame, grid.window / 8) for frame in (first, second))
    frames = [np.pad(frame, np.multiply(extra, grid.step)) for frame in sharp]
    wide = (np.pad(frame, half) for frame in frames)
    try:
        x, y, u, v, _ = windef.first_pass(*wide, settings)
        x, y = x - half, y - half
        for n in range(1, PASSES):
            shift = np.stack([np.ma.filled(v, np.nan), np.ma.filled(u, np.nan)], -1)
            v, u = np.ma.array(_predictor(shift, occupied, grid)).transpose(2, 0, 1)
            x, y, u, v, _, flags = windef.multipass_img_deform(*frames, n, x, y, u, v, settings)
    except ValueError:  # how OpenPIV says that no window has a peak, as in a blank frame
        return nothing
    shift = np.where(np.asarray(flags)[..., None], np.nan, np.stack([v, u], -1))
    return np.ascontiguousarray(shift[: grid.rows, : grid.columns], np.float32)


def _predictor(shift: np.ndarray, occupied: np.ndarray, grid: Grid) -> np.ndarray:
    """The shifts to deform the image by: the neighbours' where a window has no sound one."""
    good = occupied & np.isfinite(shift).all(-1)
    expected, odd = compare(shift, good, grid)
    return np.nan_to_num(np.where((good & ~odd)[..., None], shift, expected))
