"""A movie with a result drawn on it, written frame by frame as MP4 or GIF."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from ...analyses import LEADERS, AgentValues, Drawing, GridMap, Lines, Places, readable_drawing
from ...core.data import in_memory
from ...core.errors import InputError
from ...core.plot import colour_limits
from ...core.signals import signal_kind
from ...core.words import digits
from ...result import Result
from ...work import tell_progress
from .canvas import TEXT, drawing_lock
from .drawing import declarations
from .scene import Key, Scene, extent_of, key_of
from .writing import replacing

KINDS = ("mp4", "gif")
# The longer side in pixels: text needs the first, and every player copes with the second.
SMALLEST, LARGEST = 640, 1920
INCHES = 4.5  # of the longer side, which sets the size of text and lines against the picture
CONTRAST_FRAMES = 5
H264 = {"crf": "18", "preset": "veryfast"}  # no loss that the eye can see
# One palette for all frames of a GIF, so that nothing flickers: many greys, and a cube of colours.
PALETTE = np.array(
    [*np.linspace([0] * 3, [255] * 3, 76), *product(*(np.linspace(0, 255, n) for n in (6, 6, 5)))]
).astype(np.uint8)


def overlays_of(result: Result) -> dict[str, list[Drawing]]:
    """All that a movie can show, by name. The scene draws "arrows" and "tracks" by itself."""
    found: dict[str, list[Drawing]] = {}
    parts = {"arrows": result.field, "tracks": result.tracks}
    found |= {name: [] for name, part in parts.items() if part is not None}
    for name in ("leaders", "cell_leaders"):
        if (table := getattr(result, name)) is not None:
            found[name] = list(LEADERS.layers(table))
    for name, declaration, part in declarations(result):
        if drawings := declaration.layers(part):
            found.setdefault(name, list(drawings))
    if (tracks := result.tracks) is not None:
        signals = [part.attrs.get("signal") for part in result.extras.values()]
        names = filter(None, (*signals, result.settings.influence.signal))
        kinds = (signal_kind(name, tracks.columns) for name in names)
        columns = (kind.name for kind in kinds if kind.origin == "column" and kind.name in tracks)
        if column := next(columns, None):
            low = float(np.nan_to_num(tracks[column].quantile(0.01)))
            limits = low, low + colour_limits(tracks[column] - low, percentile=99.5)[1]
            found.setdefault("signal", [AgentValues("signal", tracks, column, column, limits)])
    return found


def usual_overlays(result: Result, has_movie: bool) -> list[str]:
    """The motion, the fronts and waves, and the leaders, where their colours have the picture."""
    offered = overlays_of(result)
    marks = [
        name
        for name, drawings in offered.items()
        if any(isinstance(drawing, Lines | Places) for drawing in drawings)
    ]
    if "signal" in offered and not has_movie:
        return ["signal", *marks]
    cells = result.cell_leaders
    leaders = ["leaders"] + ["cell_leaders"] * (
        cells is not None and bool(cells["is_leader"].any())
    )
    motion = "tracks" if result.from_tracks else "arrows"
    return [name for name in (*leaders, motion, *marks) if name in offered]


def pictures(
    result: Result, stack: xr.DataArray | None, pixel_size: float, show: Sequence[str]
) -> Iterator[Image.Image]:
    """Each frame of the `stack`, or else of the data on black, with what `show` names."""
    offered = overlays_of(result)
    for name in show:
        if name not in offered:
            raise InputError(
                f"This result has no {name} to show. Choose from {', '.join(offered)}."
            )
    drawings = [readable_drawing(drawing) for name in show for drawing in _one_map(offered[name])]
    if stack is None:
        scene = Scene.of(result, drawings, is_movie=True)
        frames = np.arange(scene.frames[0], scene.frames[-1] + 1)
    else:
        scene, frames = Scene(result, extent_of(stack, pixel_size), True), stack["t"].values
    size = _size(scene, 0 if stack is None else max(stack.shape[1:]))
    sheet = _Sheet(scene, size)
    still = {one: partial(scene.draw, drawing=one, t=0) for one in drawings if not scene.moves(one)}
    maps = [still.pop(one) for one in list(still) if isinstance(one, AgentValues | GridMap)]
    moving: list[Callable[..., Any]] = [
        *[scene.arrows] * ("arrows" in show),
        *[scene.trails] * ("tracks" in show),
        *(partial(scene.draw, drawing=one) for one in drawings if scene.moves(one)),
        scene.clock,
    ]
    keys = [partial(_colour_key, *row) for row in enumerate(filter(None, map(key_of, drawings)))]
    below = sheet.drawn(maps) if maps else None
    above = sheet.drawn([*still.values(), scene.scale_bar, *keys])
    grounds = _grounds(stack, size, len(frames))
    for done, (t, picture) in enumerate(zip(frames, grounds, strict=True)):
        tell_progress("Writing the movie", done, len(frames))
        for layer in filter(None, (below, sheet.drawn([partial(f, t=t) for f in moving]), above)):
            picture.paste(layer, mask=layer)
        yield picture


def encode(frames: Iterator[Image.Image], path: Path, fps: float) -> None:
    """Only a few frames are in memory at a time."""
    import av

    kind = path.suffix.lower().lstrip(".")
    palette = Image.new("P", (1, 1))
    palette.putpalette(PALETTE.tobytes())
    argb = np.insert(PALETTE, 0, 255, axis=1)
    options = {"movflags": "faststart"} if kind == "mp4" else {}
    with replacing(path) as temporary, av.open(str(temporary), "w", kind, options) as file:
        rate = Fraction(fps).limit_denominator(1000)
        stream: Any = file.add_stream(*(("gif", rate) if kind == "gif" else ("h264", rate, H264)))
        codec = stream.codec_context
        codec.pix_fmt = "pal8" if kind == "gif" else "yuv420p"
        for number, picture in enumerate(frames):
            if not number:
                codec.width, codec.height = picture.size
            if kind == "gif":
                indices = np.asarray(picture.quantize(palette=palette, dither=Image.Dither.NONE))
                frame = av.VideoFrame.from_ndarray((indices, argb), "pal8")
            else:
                frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
            frame.pts = number
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


class _Sheet:
    """Clear film of a picture's size, which is drawn on again and again."""

    def __init__(self, scene: Scene, size: tuple[int, int]) -> None:
        dpi = max(size) / INCHES
        figure = Figure(((size[0] + 0.01) / dpi, (size[1] + 0.01) / dpi), dpi, facecolor="none")
        self._canvas, self._axes = FigureCanvasAgg(figure), figure.add_axes((0, 0, 1, 1))
        scene.open(self._axes)

    def drawn(self, steps: Sequence[Callable[[Axes], Any]]) -> Image.Image:
        before = set(self._axes.get_children())
        for step in steps:
            step(self._axes)
        with drawing_lock:
            self._canvas.draw()
        for artist in set(self._axes.get_children()) - before:
            artist.remove()
        return Image.fromarray(np.array(self._canvas.buffer_rgba()))


def _one_map(drawings: Sequence[Drawing]) -> list[Drawing]:
    """Of an analysis's maps only the first, as in the viewer."""
    hidden = [one for one in drawings if isinstance(one, AgentValues | GridMap)][1:]
    return [one for one in drawings if one not in hidden]


def _size(scene: Scene, pixels: int) -> tuple[int, int]:
    """A small movie is enlarged a whole number of times. H.264 needs even sides."""
    sides = np.abs(np.diff(scene.extent)[::2])
    longer = min(pixels * -(-SMALLEST // pixels), LARGEST) if pixels else 1.5 * SMALLEST
    width, height = 2 * np.maximum(1, np.rint(sides * longer / sides.max() / 2)).astype(int)
    return int(width), int(height)


def _grounds(
    stack: xr.DataArray | None, size: tuple[int, int], count: int
) -> Iterator[Image.Image]:
    """The frames in grey. They share their contrast, so that a reporter's changes are kept."""
    if stack is None:
        yield from (Image.new("RGB", size) for _ in range(count))
        return
    every = 1 + max(stack.shape[1:]) // 512
    spread = np.unique(np.linspace(0, count - 1, CONTRAST_FRAMES).astype(int))
    sample = np.array([in_memory(stack.data[t])[::every, ::every].astype(float) for t in spread])
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, (0.5, 99.8)) if sample.size else (0, 1)
    span = (high - low) or (sample.max() - low) or 1
    for t in range(count):
        grey = (in_memory(stack.data[t]).astype(np.float32) - float(low)) * float(255 / span)
        image = Image.fromarray(np.nan_to_num(grey).clip(0, 255).astype(np.uint8))
        yield image.resize(size, Image.Resampling.BILINEAR).convert("RGB")


def _colour_key(number: int, key: Key, axes: Axes) -> None:
    """A colour bar with its ends and its label, in the lower left corner."""
    inches: Any = axes.figure.dpi_scale_trans
    left, foot, width = 0.08, 0.06 + 0.4 * number, 1.25
    backing = Rectangle((left - 0.04, foot - 0.02), width + 0.08, 0.36, color="black", lw=0)
    axes.add_artist(backing).set(transform=inches, alpha=0.75, zorder=0)
    norm: Any = key.colours.norm
    shades = np.linspace(norm.vmin, norm.vmax, 64)[None]
    edges = np.linspace(left, left + width, 65), [foot + 0.12, foot + 0.19]
    axes.pcolormesh(*edges, shades, cmap=key.colours.cmap, norm=norm, transform=inches)
    style = {"transform": inches, "size": TEXT - 1, "color": "white", "parse_math": False}
    axes.text(left, foot + 0.23, key.label, **style)
    axes.text(left, foot + 0.02, digits(norm.vmin), **style)
    axes.text(left + width, foot + 0.02, digits(norm.vmax), ha="right", **style)
