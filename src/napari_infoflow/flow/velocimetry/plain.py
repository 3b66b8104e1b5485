"""The `Arithmetic` in plain numpy, which defines what the vectorised kernels compute."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from . import frames
from .frames import PAD, Grid, Matches

BATCH_PIXELS = 2**17  # windows are fitted in batches that stay in the processor's cache


def smooth(pixels: np.ndarray, shrink: int) -> tuple[np.ndarray, np.ndarray]:
    """Filter by 1 4 6 4 1 each way. Each shrunken pixel sums nine, against aliasing."""
    image = np.pad(pixels.astype(np.float32), 2, "edge")
    for _ in "yx":
        image = (image[:-4] + image[4:] + 4 * (image[1:-3] + image[3:-1]) + 6 * image[2:-2]).T
    padded = np.pad(np.ascontiguousarray(image / 256), PAD, "edge")
    small = padded
    for size in pixels.shape:
        near = shrink // 2
        small = np.sum([small[PAD + n : PAD + n + size : shrink] for n in (-near, 0, near)], 0).T
    return padded, small


def energies(smooth: np.ndarray, grid: Grid) -> np.ndarray:
    """Variances of slope ignore shading. The taper discounts a cell that only grazes a window."""
    up, down, left, right, here = (
        smooth[PAD + dy : dy - PAD, PAD + dx : dx - PAD]
        for dy, dx in ((-1, 0), (1, 0), (0, -1), (0, 1), (0, 0))
    )
    gy, gx, bend = down - up, right - left, (up + down) + (left + right) - 4 * here
    taper, flat = frames.window_weights(grid.window)

    def total(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
        rows = sliding_window_view(image, grid.window, 0)[:: grid.step, :, :: grid.row_stride]
        lines = rows @ weights[:: grid.row_stride]
        return sliding_window_view(lines, grid.window, 1)[:, :: grid.step] @ weights

    shading = (total(gy, taper) ** 2 + total(gx, taper) ** 2) / taper[:: grid.row_stride].sum()
    slope = gy**2 + gx**2
    return np.array(
        [total(slope, taper) - shading, total(bend**2, taper), total(slope, flat) - shading]
    )


def search(
    first: np.ndarray, second: np.ndarray, grid: Grid, wanted: np.ndarray, around: tuple[int, ...]
) -> np.ndarray:
    """A shift scores twice the covariance of the two patches over the sum of their variances.

    That is their correlation where they have the same contrast, and less where a cell meets noise.
    """
    size, cost = grid.window // grid.shrink, frames.search_costs(grid.reach)
    target = frames.search_target(second, cost.shape, np.subtract(around, grid.reach))
    corners = tuple((index * (grid.step / grid.shrink)).astype(int) for index in np.nonzero(wanted))
    wide = (size + 2 * grid.reach,) * 2
    windows = sliding_window_view(first, (size, size))[corners].astype(float)
    areas = sliding_window_view(target, wide)[corners].astype(float)

    def means(patches: np.ndarray, weights: np.ndarray) -> np.ndarray:
        spectrum = fft.rfft2(patches) * fft.rfft2(weights / size**2, wide).conj()
        return fft.irfft2(spectrum, wide)[:, : len(cost), : len(cost)]

    def variance(mean: np.ndarray, square: np.ndarray) -> np.ndarray:
        return np.maximum(square - mean**2, square * frames.ROUNDING + frames.TINY)

    own = [np.mean(windows**power, (1, 2), keepdims=True) for power in (1, 2)]
    other = [means(areas**power, np.ones((size, size))) for power in (1, 2)]
    score = 2 * (means(areas, windows) - own[0] * other[0]) / (variance(*own) + variance(*other))
    y, x = np.divmod((score - cost).reshape(-1, cost.size).argmax(1), len(cost))
    n, shifts = np.arange(len(score)), np.zeros((*wanted.shape, 2), np.float32)
    for axis, (dy, dx) in enumerate(np.eye(2, dtype=int)):  # the vertex of a parabola
        before, peak, after = (score[n, y + k * dy, x + k * dx] for k in (-1, 0, 1))
        bend = 2 * peak - before - after
        offset = (after - before) / np.where(bend > 0, 2 * bend, np.inf)
        shifts[wanted, axis] = (y, x)[axis] + offset.clip(-1, 1)
    return (shifts + np.subtract(around, grid.reach, dtype=np.float32)) * grid.shrink


def refine(
    first: np.ndarray,
    second: np.ndarray,
    usable: np.ndarray | None,
    grid: Grid,
    seeds: np.ndarray,
    wanted: np.ndarray,
    *,
    margin: int = 0,
    gain: float = 1.0,
    rounds: int = frames.ROUNDS,
) -> Matches:
    """Regress the second frame, moved back by the current shift, on eight terms of the first.

    ====  ======================================  ===========================================
    0, 1  a constant, and the window itself       changes of background and brightness
    2, 3  its slopes along y and x                the shift that remains (Lucas-Kanade)
    4-7   those slopes, each times y and times x  stretch and shear, so that the shift is the
                                                  one at the centre, wherever the cells lie
    ====  ======================================  ===========================================
    """
    side, pitch, stride = grid.window + 2 * margin, first.shape[1], grid.row_stride
    places, seeds = np.argwhere(wanted), seeds[wanted].astype(float)
    corner, whole = places * grid.step - margin + PAD, np.rint(seeds).astype(int)
    low = np.maximum(corner, frames.RIM - np.minimum(whole, 0))  # in view in both frames
    span = np.minimum(corner + side, first.shape - np.maximum(whole, 0) - frames.RIM) - low
    visible = np.flatnonzero(span.min(1) >= frames.LEAST_IN_VIEW * side)
    y, x = np.ogrid[:side:stride, : side + side % 2]
    slopes = [np.roll(first, -n) - np.roll(first, n) for n in (pitch, 1)]

    found = np.full((*wanted.shape, 5), np.nan, np.float32)
    for batch in np.array_split(visible, len(visible) * y.size * x.size // BATCH_PIXELS + 1):
        height, width = span[batch].T[..., None, None]
        at = (low[batch] @ [pitch, 1])[:, None, None] + (y * pitch + x)
        weights = ((y | stride) < height) * (x < width).astype(np.float32)  # whole pairs of rows
        if usable is not None:
            jump = (whole[batch] @ [pitch, 1])[:, None, None]
            weights *= usable[0].take(at, mode="clip") * usable[1].take(at + jump, mode="clip")
        start = (low - corner - (side - 1) / 2)[batch].T[..., None, None]
        down, across = (np.float32(n / side) for n in (start[0] + y, start[1] + x[:, ::2] + 0.5))
        gy, gx = (_paired(slope.take(at, mode="clip") * weights) / 2 for slope in slopes)
        window = _paired(_levelled(first.take(at, mode="clip")) * weights)
        terms = [_paired(weights), window, gy, gx, gy * down, gy * across, gx * down, gx * across]
        design = np.stack(terms, 1).reshape(len(batch), len(terms), y.size * x.size // 2)
        fits = _fit(design, second, at, weights, seeds[batch], gain, rounds, stride)
        found[tuple(places[batch].T)] = fits
    return Matches.of(found.transpose(2, 0, 1))


def _fit(
    terms: np.ndarray,
    second: np.ndarray,
    at: np.ndarray,
    weights: np.ndarray,
    seeds: np.ndarray,
    usual_gain: float,
    rounds: int,
    stride: int,
) -> np.ndarray:
    """Each window's dy, dx, quality, error and gain, or NaNs. `at` has its flat pixel indices.

    Where frames are little alike, a fitted move covers only part of the way. So it is divided by
    its response: at first the quality, and then how much it shrank for each pixel of the last step.
    """
    gram = (terms @ terms.transpose(0, 2, 1)).astype(float)
    count, total, slope = gram[:, 0, 0].clip(1), gram[:, 0, 1], gram[:, 2, 2] + gram[:, 3, 3]
    spread = gram[:, 1, 1] - total**2 / count
    live = (count > frames.LEAST_WEIGHT) & (spread > 0) & (slope > 0)
    ridge = np.outer(slope, [0, 0, *[frames.SHIFT_RIDGE] * 2, *[frames.STIFFNESS] * 4])
    ridge[:, 1] = frames.STEADINESS * spread
    solver = np.zeros((len(gram), 2, 8))  # the two rows of the inverse that give the shift
    solver[live] = np.linalg.inv((gram + ridge[..., None] * np.eye(8))[live])[:, 2:4]

    shift, found = seeds.copy(), np.full((len(gram), 5), np.nan)
    step, before = np.zeros_like(shift), np.zeros_like(shift)  # the last step, and its move
    for left in range(rounds, -1, -1):
        if not len(n := np.flatnonzero(live)):
            break
        moved = _paired(_levelled(_moved(second, at[n], shift[n])) * weights[n])
        moved = moved.reshape(len(n), -1, 1)
        sums = (terms[n] @ moved)[..., 0].astype(float)
        mean = sums[:, 0] / count[n]
        with np.errstate(all="ignore"):  # a blank match has no gain, and is dropped
            gain = np.sqrt((np.square(moved).sum((1, 2)) - mean * sums[:, 0]) / spread[n])
            quality = np.minimum((sums[:, 1] - total[n] * mean) / (gain * spread[n]), 1)
            sums[:, 1] += ridge[n, 1] * usual_gain
            move = -np.einsum("nik,nk->ni", solver[n], sums) / gain[:, None]
            length = np.hypot(*move.T)
            if left:
                shrunk = ((before[n] - move) * step[n]).sum(1) / np.square(step[n]).sum(1)
                response = (shrunk if left < rounds else quality).clip(1 / frames.BOLDEST, 1)
                step[n] = move / np.maximum(response, length / frames.LONGEST_MOVE)[:, None]
                shift[n], before[n] = shift[n] + step[n], move
            noise = 4 * (1 - quality) * spread[n] / count[n] * frames.NOISE_AREA / stride
            error = np.sqrt(noise * (solver[n, 0, 2] + solver[n, 1, 3]))
        held = (gain > frames.LEAST_GAIN) & (np.abs(shift - seeds)[n].max(1) < frames.LEASH)
        settled = length < (frames.SETTLED * error).clip(frames.FINEST, frames.ROUGHEST)
        done = held & (settled | (left == 0))
        found[n[done]] = np.column_stack([shift[n], quality, error, gain])[done]
        live[n] = held & ~done
    return found


def _moved(image: np.ndarray, at: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The pixels that each window's shift lays under it, by linear interpolation."""
    whole, pitch = np.floor(shift).astype(int), image.shape[1]
    fy, fx = (shift - whole).astype(np.float32).T[..., None, None]
    at = at + (whole @ [pitch, 1])[:, None, None]
    a, b, c, d = (image.ravel()[n:].take(at, mode="clip") for n in (0, 1, pitch, pitch + 1))
    upper, lower = a + (b - a) * fx, c + (d - c) * fx
    return upper + (lower - upper) * fy


def _paired(patches: np.ndarray) -> np.ndarray:
    """After smoothing, little is lost by summing pixels in pairs along x."""
    return patches[..., ::2] + patches[..., 1::2]


def _levelled(patches: np.ndarray) -> np.ndarray:
    """Less one of their own pixels, which keeps float32 sums small."""
    return patches - patches[:, :1, :1]
