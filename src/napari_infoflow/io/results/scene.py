"""A result's arrows, tracks and drawings at one frame, for a figure on paper or for a movie."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.patches import Circle
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from skimage.segmentation import find_boundaries

from ...analyses import AgentValues, Drawing, GridMap, Lines, Links, Outlines, Places, ScaleCircle
from ...core.grid import grid_spacing
from ...core.plot import CLEAR_SCALES, colour_limits, mark_width, round_size
from ...core.words import clock, digits, quantity, readable_label
from ...result import Result
from .canvas import COLOURS, SIGNED, TEXT, THIN, UNSIGNED
from .tables import maps_in

MOST_PIXELS, MOST_ARROWS, MOST_TRACKS, MOST_POINTS = 1024, 32, 2000, 20_000
MOST_MOMENTS, MOST_CAPTIONS = 24, 20
GREY_STEP = 3  # of 255; the eye sees no finer one, and noise is slow to compress
TRAIL = 20  # frames
FAINT = 0.15  # of a colour scale that is clear at 0; less than this cannot be seen
ON_PAPER = COLOURS | {"ink": "black", "ground": "white", "motion": COLOURS["blue"], "ring": "black"}
ON_BLACK = {
    **{"blue": "#56b4e9", "orange": "#e69f00", "green": "#2fd6a5", "pink": "#f0a0d0"},
    **{"grey": "#c8c8c8", "ink": "white", "ground": "black", "motion": "#2fd6a5"},
    "ring": "#f0e442",
}
LINE_COLOURS = ListedColormap(colormaps[UNSIGNED](np.linspace(0, 0.75, 64)))  # no pale yellow
SCALES: dict[str, Colormap] = {
    name: LinearSegmentedColormap.from_list(name, stops, 65) for name, stops in CLEAR_SCALES.items()
} | {UNSIGNED: colormaps[UNSIGNED].resampled(64), SIGNED: colormaps[SIGNED].resampled(65)}


class Key(NamedTuple):
    """What a colour bar shows."""

    colours: ScalarMappable
    label: str


@dataclass(frozen=True, eq=False)
class Scene:
    """Draws on axes that it has opened, in the data's unit and with y downward."""

    result: Result
    extent: tuple[float, float, float, float]  # left, right, bottom, top
    is_movie: bool = False  # bright colours, on the movie as it is

    @classmethod
    def of(cls, result: Result, drawings: Sequence[Drawing] = (), is_movie: bool = False) -> Self:
        """Over the background, or else over all that has a place."""
        if (frame := result.background) is not None:
            return cls(result, extent_of(frame, result.calibration.pixel_size), is_movie)
        parts: list[Any] = [result.field, result.tracks]
        parts += [getattr(one, "table", getattr(one, "values", None)) for one in drawings]
        ends = [
            [[float(part[axis].min()), float(part[axis].max())] for axis in "xy"]
            for part in parts
            if part is not None and "x" in getattr(part, "coords", part) and part["x"].size
        ]
        low, high = (
            np.nan_to_num([np.fmin.reduce(ends)[:, 0], np.fmax.reduce(ends)[:, 1]])
            if ends
            else np.zeros((2, 2))
        )
        side = (high - low).max() or 1
        room = np.maximum(0.04 * side, (side / 4 - (high - low)) / 2)  # a strip has a scale bar too
        (left, top), (right, bottom) = low - room, high + room
        return cls(result, (left, right, bottom, top), is_movie)

    @property
    def colours(self) -> dict[str, str]:
        return ON_BLACK if self.is_movie else ON_PAPER

    @cached_property
    def frames(self) -> np.ndarray:
        """The numbers of the frames that have tracks or arrows."""
        data = self.result.field if self.result.tracks is None else self.result.tracks
        return np.zeros(1, int) if data is None else np.sort(pd.unique(data["t"].values))

    @cached_property
    def middle(self) -> int:
        """The frame that a figure shows: the background's, or the nearest one with data."""
        frame, frames = self.result.background, self.frames
        if frame is None or "t" not in frame.coords:
            return int(frames[len(frames) // 2])
        if self.result.tracks is None:
            return int(frame["t"])
        return int(frames[abs(frames - int(frame["t"])).argmin()])

    def cells(self, t: int) -> pd.DataFrame:
        """The ``x`` and ``y`` of the tracked cells of one frame, by id."""
        tracks: Any = self.result.tracks
        return tracks[tracks["t"].to_numpy() == t].set_index("track_id")[["x", "y"]].dropna()

    def at(self, table: pd.DataFrame, t: int) -> pd.DataFrame:
        """The rows of a table by agent that are in a frame, at their places there."""
        if "t" in table:
            return table[table["t"].to_numpy() == t]
        if not self._is_of_cells(table):
            return table
        cells = self.cells(t)
        cells = cells[cells.index.isin(table.index)]
        return table.loc[cells.index].assign(x=cells["x"].to_numpy(), y=cells["y"].to_numpy())

    def moves(self, drawing: Drawing) -> bool:
        """Whether a drawing differs from frame to frame."""
        if isinstance(drawing, GridMap):
            return "t" in drawing.values.dims
        if isinstance(drawing, Places | ScaleCircle):
            return False
        table = drawing.table
        return "t" in table or self._is_of_cells(table) or self._is_painted(table)

    def duration(self, frames: int) -> str:
        calibration = self.result.calibration
        return quantity(frames * calibration.frame_interval, calibration.time_unit)

    def open(self, axes: Axes) -> None:
        """Set the view. On paper, the background is inverted and pale, so that colours show."""
        axes.set(xlim=self.extent[:2], ylim=self.extent[2:], autoscale_on=False)
        axes.set_axis_off()
        if self.is_movie:
            return
        axes.set_aspect("equal", anchor="NW")
        if (frame := self.result.background) is not None:
            frame = frame.thin(-(-max(frame.shape) // MOST_PIXELS)).astype(np.float32).fillna(0)
            low, high = np.percentile(frame, (0.5, 99.8))
            dark = np.interp(frame, (low, max(high, low + 1e-9)), (0, 130))
            grey = (255 - GREY_STEP * np.rint(dark / GREY_STEP)).astype(np.uint8)
            self._image(axes, np.dstack([grey] * 3), self.extent)
        if (labels := self._labels(self.middle)) is not None:
            y, x = np.nonzero(find_boundaries(labels, mode="inner"))
            size = self.result.calibration.pixel_size
            axes.plot(x * size, y * size, ",", color=COLOURS["grey"], rasterized=True)
        border = np.take(self.extent, [0, 1, 1, 0, 0]), np.take(self.extent, [2, 2, 3, 3, 2])
        axes.plot(*border, color=COLOURS["grey"], lw=THIN, clip_on=False)

    def scale_bar(self, axes: Axes) -> None:
        size = round_size((self.extent[1] - self.extent[0]) / 6)
        style = {"size_vertical": size / 25, "color": self.colours["ink"], "label_top": True}
        label = f"{digits(size)} {self.result.calibration.unit}"
        room = {"pad": 0.3, "borderpad": 0.4, "fontproperties": {"size": TEXT}}
        bar = AnchoredSizeBar(axes.transData, size, label, "lower right", **style, **room)
        bar.patch.set(**self._backing)
        axes.add_artist(bar)

    def clock(self, axes: Axes, t: int | None) -> None:
        """The time since frame 0. With None, that of the first and the last frame."""
        calibration, shown = self.result.calibration, self.frames[[0, -1]] if t is None else [t]
        step = calibration.frame_interval
        if calibration.time_unit == "s":
            text = " to ".join(clock(n * step, step, self.frames[-1] * step) for n in shown)
        else:
            text = f"Frame{'s' * (t is None)} {' to '.join(map(str, shown))}"
        self._text(axes, text, (0, 1), (4, -4), xycoords="axes fraction", va="top")

    def arrows(self, axes: Axes, t: int) -> Key | None:
        """In a movie they have one colour, and their lengths have one scale in all frames."""
        field: Any = self.result.field
        if t not in field["t"].values:
            return None
        every = -(-max(field.sizes["y"], field.sizes["x"]) // MOST_ARROWS)
        frame = field[["vy", "vx"]].sel(t=t).thin(y=every, x=every).transpose("y", "x")
        x, y = np.meshgrid(frame["x"], frame["y"])
        speed = np.hypot(vy := frame["vy"].values, vx := frame["vx"].values)
        known, (usual, fast) = np.isfinite(speed), self._speeds
        scale = fast / (1.4 * grid_spacing(frame["y"], frame["x"]).max())
        factor, label = readable_label(f"Speed ({self.result.calibration.speed_unit})", usual)
        key = Key(ScalarMappable(Normalize(0, factor * fast), LINE_COLOURS), label)
        colour = (
            self.colours["motion"] if self.is_movie else key.colours.to_rgba(factor * speed[known])
        )
        style: Any = {"angles": "xy", "scale_units": "xy", "pivot": "middle", "width": 0.004}
        if known.any():
            axes.quiver(
                x[known], y[known], vx[known], vy[known], scale=scale, color=colour, **style
            )
        return key if known.any() and not self.is_movie else None

    def trails(self, axes: Axes, t: int) -> None:
        """The paths that lead up to a frame. Of many cells, the same share is drawn in each."""
        tracks: Any = self.result.tracks
        heads, frames = self.cells(t), tracks["t"].to_numpy()
        heads = heads[pd.util.hash_array(heads.index.to_numpy()) % self._every_track == 0]
        rows = tracks[(frames >= t - TRAIL) & (frames <= t)]
        rows = rows[rows["track_id"].isin(heads.index)].sort_values(["track_id", "t"])
        points, ids = rows[["x", "y"]].to_numpy(float), rows["track_id"].to_numpy()
        sides = np.abs(np.diff(self.extent)[::2])
        wraps = (abs(np.diff(points, axis=0)) > sides / 2).any(1) & (len(heads) > 2)
        x, y = np.insert(points, 1 + np.flatnonzero(wraps | (ids[1:] != ids[:-1])), np.nan, 0).T
        axes.plot(x, y, color=self.colours["motion"], lw=0.4, rasterized=len(x) > MOST_TRACKS)
        axes.plot(heads["x"], heads["y"], ".", color=self.colours["motion"], ms=3, mew=0)

    def draw(self, axes: Axes, drawing: Drawing, t: int) -> None:
        """A drawing as it is in one frame."""
        match drawing:
            case GridMap(values=values) if "t" not in values.dims or t in values["t"].values:
                scale = SIGNED if drawing.signed else UNSIGNED
                colours = _colours(scale, drawing.limits)
                self._map(axes, values.sel(t=t) if "t" in values.dims else values, colours, 0.7)
            case AgentValues():
                self._values(axes, drawing, t)
            case Outlines():
                self._outlines(axes, drawing, t)
            case Lines():
                curves = _curves(drawing.table[drawing.table["t"] == t])
                axes.add_collection(
                    LineCollection(curves, color=self.colours[drawing.colour], lw=1.2)
                )
            case Links():
                self._links(axes, drawing.table, t)
            case Places():
                x, y, captions = (drawing.table[name] for name in ("x", "y", "caption"))
                axes.plot(x, y, "X", color=self.colours[drawing.colour], mec="white", mew=THIN)
                for *place, caption in list(zip(x, y, captions, strict=True))[:MOST_CAPTIONS]:
                    self._text(axes, caption, place, (4, 4))
            case ScaleCircle():
                self.circle(axes, drawing, np.reshape(self.extent, (2, 2)).mean(1))

    def circle(self, axes: Axes, circle: ScaleCircle, centre: np.ndarray) -> None:
        (x, y), side = centre, 1 if circle.below else -1
        colour = self.colours[circle.colour]
        axes.add_artist(Circle((x, y), circle.radius, fill=False, ec=colour, lw=1.2, zorder=3))
        axes.plot(x, y, ".", color=self.colours["ink"], ms=4)
        text = (
            f"{circle.label or circle.name} {quantity(circle.radius, self.result.calibration.unit)}"
        )
        align = {"ha": "center", "va": "top" if circle.below else "bottom"}
        self._text(axes, text, (x, y + side * circle.radius), (0, -3 * side), **align)

    def history(self, axes: Axes, lines: Lines) -> Key | None:
        """The curves of evenly spread frames, coloured by their time."""
        table, calibration = lines.table, self.result.calibration
        if not len(frames := np.sort(table["t"].unique())):
            return None
        table = table[table["t"].isin(frames[:: 1 + len(frames) // MOST_MOMENTS])]
        times = table.groupby(["t", "line"])["t"].first() * calibration.frame_interval
        factor, label = readable_label(f"Time ({calibration.time_unit})", times)
        curves = LineCollection(_curves(table), array=factor * times, cmap=LINE_COLOURS, lw=0.8)
        axes.add_collection(curves)
        return Key(curves, label)

    def absent(self, axes: Axes, outlines: Outlines, t: int) -> bool:
        """Mark the usual places of the outlined cells that are not in a frame, if there are any."""
        table = outlines.table
        if not self._is_of_cells(table):
            return False
        rows = table[table[outlines.column] & ~table.index.isin(self.cells(t).index)]
        self._dots(
            axes, rows, 1.6 * self._dot(self.cells(t)), fc="none", ec="black", ls=":", lw=0.8
        )
        return not rows.empty

    def _values(self, axes: Axes, drawing: AgentValues, t: int) -> None:
        colours = _colours(drawing.colours, drawing.limits)
        opacity = 0.85 if drawing.colours in CLEAR_SCALES else 0.6
        rows = self.at(drawing.table.assign(shown=drawing.shown), t)
        if self._is_painted(rows):
            self._map(axes, self._painted(rows["shown"], t), colours, opacity)
        elif maps := maps_in(rows[["y", "x", "shown"]]):
            self._map(axes, maps["shown"], colours, opacity)
        else:
            size, rows = self._dot(rows), rows.dropna(subset="shown")
            rows = rows.iloc[np.argsort(rows["shown"].abs().to_numpy())[-MOST_POINTS:]]
            faces = colours.to_rgba(rows["shown"].to_numpy(float))
            self._dots(
                axes, rows, size, fc=faces, ec="#8c8c8c80", lw=0.3 * (len(rows) < MOST_POINTS)
            )

    def _outlines(self, axes: Axes, drawing: Outlines, t: int) -> None:
        rows, colour = self.at(drawing.table, t), self.colours["ring"]
        if not (maps := maps_in(rows[["y", "x", drawing.column]])):
            size = 1.6 * self._dot(rows)
            self._dots(axes, rows[rows[drawing.column]], size, fc="none", ec=colour, lw=0.8)
        elif (flags := maps[drawing.column].fillna(0)).any():
            gaps = grid_spacing(flags["y"], flags["x"])
            y, x = (
                float(flags[axis][0]) + gap * np.arange(-1, flags.sizes[axis] + 1)
                for axis, gap in zip("yx", gaps, strict=True)
            )
            axes.contour(x, y, np.pad(flags, 1), [0.5], colors=colour, linewidths=0.8)

    def _links(self, axes: Axes, links: pd.DataFrame, t: int) -> None:
        """Between cells, an arrow shows while the two are near."""
        start, end = (
            self.cells(t).reindex(links[role]).to_numpy(float)
            if self._is_of_cells(links)
            else links[[f"{role}_x", f"{role}_y"]].to_numpy(float)
            for role in ("source", "target")
        )
        near = np.linalg.norm(end - start, axis=1) <= links.attrs["radius"]
        firm = links.get("is_significant", pd.Series(True, links.index)).to_numpy()[near]
        colours = np.where(firm, self.colours["ring"], self.colours["grey"])
        style: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.005}
        if near.any():
            axes.quiver(*start[near].T, *(end - start)[near].T, color=colours, **style)

    def _is_of_cells(self, table: pd.DataFrame) -> bool:
        by_cell = table.attrs.get("kind") == "cells" or table.index.name == "track_id"
        return self.result.tracks is not None and by_cell

    def _is_painted(self, table: pd.DataFrame) -> bool:
        return (
            self.result.regions is not None
            and table.attrs.get("kind") == "labels"
            and "t" not in table
        )

    def _labels(self, t: int) -> np.ndarray | None:
        labels = self.result.regions
        return labels if labels is None or labels.ndim == 2 else labels[min(t, len(labels) - 1)]

    def _painted(self, values: pd.Series, t: int) -> xr.DataArray:
        labels: Any = self._labels(t)
        every = -(-max(labels.shape) // MOST_PIXELS)
        labels, size = labels[::every, ::every], every * self.result.calibration.pixel_size
        coords = {axis: size * np.arange(n) for axis, n in zip("yx", labels.shape, strict=True)}
        return xr.DataArray(values.reindex(labels.ravel()).to_numpy().reshape(labels.shape), coords)

    def _map(self, axes: Axes, values: xr.DataArray, scale: ScalarMappable, opacity: float) -> None:
        if not values.size:
            return
        colours = scale.to_rgba(np.ma.masked_invalid(values.transpose("y", "x").values))
        colours[..., 3] *= opacity
        self._image(axes, (255 * colours).astype(np.uint8), extent_of(values))

    def _image(self, axes: Axes, colours: np.ndarray, extent: Any) -> None:
        """Vector files hold its own pixels, which is quicker and smaller than resampled ones."""
        axes.imshow(colours, extent=extent, interpolation="none", aspect=axes.get_aspect())

    def _dot(self, rows: pd.DataFrame) -> float:
        """The width of an agent's mark, as in the viewer unless that is too small to print."""
        across = self.extent[1] - self.extent[0]
        if self.is_movie and self.result.tracks is not None:  # the same in all frames
            rows = self.cells(self.middle)
        return max(mark_width(rows[["x", "y"]].dropna().to_numpy(float), across), across / 300)

    def _dots(self, axes: Axes, rows: pd.DataFrame, width: float, **style: Any) -> None:
        places = {"offsets": rows[["x", "y"]].to_numpy(float), "offset_transform": axes.transData}
        if len(rows):
            dots = EllipseCollection(width, width, 0, units="xy", **places)
            dots.set(rasterized=len(rows) > MOST_TRACKS, **style)
            axes.add_collection(dots, autolim=False)

    def _text(self, axes: Axes, text: str, at: Any, shift: Any, **style: Any) -> None:
        style |= {"size": TEXT, "color": self.colours["ink"], "bbox": self._backing | {"pad": 1.5}}
        axes.annotate(text, at, shift, textcoords="offset points", parse_math=False, **style)

    @property
    def _backing(self) -> dict[str, Any]:
        return {"facecolor": self.colours["ground"], "alpha": 0.75, "linewidth": 0}

    @cached_property
    def _speeds(self) -> tuple[float, float]:
        """A usual one, and a fast one."""
        field: Any = self.result.field
        some = field.thin(t=1 + field.sizes["t"] // 20)
        speeds = np.hypot(some["vy"].values, some["vx"].values)
        return colour_limits(speeds, percentile=50)[1], colour_limits(speeds)[1]

    @cached_property
    def _every_track(self) -> int:
        return 1 + len(self.cells(self.middle)) // MOST_TRACKS


def key_of(drawing: Drawing) -> Key | None:
    """The key to a drawing's colours, if it has any that can be seen."""
    if isinstance(drawing, GridMap):
        scale, seen = SIGNED if drawing.signed else UNSIGNED, bool(drawing.values.notnull().any())
    elif isinstance(drawing, AgentValues):
        least = FAINT * max(map(abs, drawing.limits)) if drawing.colours in CLEAR_SCALES else -1
        scale, seen = drawing.colours, bool((drawing.shown.abs() > least).any())
    else:
        return None
    return Key(_colours(scale, drawing.limits), drawing.label) if seen else None


def _colours(scale: str, limits: tuple[float, float]) -> ScalarMappable:
    return ScalarMappable(Normalize(*limits), SCALES[scale])


def extent_of(values: xr.DataArray, size: float = 1) -> tuple[float, float, float, float]:
    """The outer edges of a grid whose coordinates count steps of this size."""
    (top, bottom), (left, right) = (
        size * (values[axis].values[[0, -1]] + np.array([-gap, gap]) / 2)
        for axis, gap in zip("yx", grid_spacing(values["y"], values["x"]), strict=True)
    )
    return left, right, bottom, top


def _curves(table: pd.DataFrame) -> list[np.ndarray]:
    points = table[["x", "y"]].to_numpy(float)
    return [points[rows] for _, rows in sorted(table.groupby(["t", "line"]).indices.items())]
