"""The result of an analysis: what was found, in data of what quality, and where that came from."""

import dataclasses
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage
from scipy.spatial import KDTree

from .analyses import LEADERS, RADIUS, Declaration, Settings, declared
from .core.data import Calibration, in_memory, position_columns
from .core.grid import Status, components
from .core.rows import as_rows, frame_steps, length, take
from .flow import summarise
from .influence import LAWS, Radius
from .provenance import Provenance
from .tracking import TrackingQuality, tracking_quality

MOST_ROWS = 500_000  # quality figures need no more
NEIGHBOURS = 6

Extra: TypeAlias = pd.DataFrame | xr.Dataset | xr.DataArray


@dataclass(frozen=True)
class Quality:
    """NaN stands for a figure that the data does not give.

    Attributes
    ----------
    speed
        The median, in unit / time_unit.
    density
        Cells per unit² (unit³ in 3D) around a typical cell. In a movie, bright spots are counted.
    noise
        1 less the correlation of one step with the next: 0 for smooth motion, 1 for a random walk,
        and 1.5 for jitter on the spot.
    valid
        The share of the windows with cells in them, or of the tracked positions, that gave a step.
    """

    speed: float = np.nan
    density: float = np.nan
    noise: float = np.nan
    valid: float = np.nan


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result:
    """What an analysis found. Any part may be missing. ``str()`` gives the answers in sentences.

    Attributes
    ----------
    field, tracks
        What was analysed: the flow of a movie, a table of tracks, or both if a movie was tracked.
    radius, leaders
        As from `interaction_radius` and `leaders`. Of a tracked movie, the radius is that of the
        tracks unless the flow sees more, and the leaders are the flow's map of regions.
    cell_leaders, other_radius
        Of a tracked movie: the leaders among its cells, and the answer that `radius` is not.
    route
        Why a movie was tracked or not, in words.
    extras
        Further tables, curves and maps by name. They are saved and exported with the rest.
    background : (y, x) DataArray
        One frame of the movie to draw on, from `background_of`.
    mask, regions : (y, x) or (t, y, x) array
        The label images that were used.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> tracks = nif.simulate(40, 25, 150, 45, 2)
    >>> round(nif.Result(tracks=tracks).quality.speed, 1)
    2.0
    """

    field: xr.Dataset | None = None
    tracks: pd.DataFrame | None = None
    radius: Radius | None = None
    leaders: pd.DataFrame | None = None
    cell_leaders: pd.DataFrame | None = None
    other_radius: Radius | None = None
    route: str = ""
    extras: Mapping[str, Extra] = dataclasses.field(default_factory=dict)
    settings: Settings = dataclasses.field(default_factory=Settings)
    provenance: Provenance = dataclasses.field(default_factory=Provenance)
    background: xr.DataArray | None = None
    mask: np.ndarray | None = None
    regions: np.ndarray | None = None

    @property
    def calibration(self) -> Calibration:
        curve = self.radius and self.radius.curve
        parts = (self.field, self.tracks, self.leaders, curve, *self.extras.values())
        return Calibration.of(next((part for part in parts if part is not None), None))

    @property
    def is_tracked_movie(self) -> bool:
        return self.field is not None and self.tracks is not None

    @property
    def from_tracks(self) -> bool:
        """Whether the `radius` and the `quality` are those of the tracks."""
        by_cells = self.radius is not None and self.radius.curve.attrs.get("kind") == "cells"
        return self.tracks is not None and (self.field is None or by_cells)

    @property
    def without_cells(self) -> Self:
        """What `leaders` and the `extras` of agents belong to: of a tracked movie, its flow."""
        if not self.is_tracked_movie:
            return self
        radius = self.other_radius if self.from_tracks else self.radius
        return dataclasses.replace(
            self, tracks=None, radius=radius, other_radius=None, cell_leaders=None, route=""
        )

    @property
    def reach(self) -> float | Radius | None:
        """Within which `leaders` are sought. One given for cells may be too short for the flow."""
        given, own = self.settings.influence.radius, self.without_cells.radius
        if given and self.is_tracked_movie and own and given <= own.curve.attrs["footprint"]:
            return own
        return given or own

    def data_for(self, declaration: Declaration) -> Any:
        """The field or the tracks, whichever an analysis is run on."""
        wanted = self.tracks is not None and declaration.takes == "tracks"
        return self.tracks if wanted or self.field is None else self.field

    @cached_property
    def tracking(self) -> TrackingQuality | None:
        """How well the cells of a movie were followed, if they were."""
        if self.field is None or self.tracks is None:
            return None
        return tracking_quality(self.tracks, self.field)

    @property
    def time_step(self) -> dict[str, int | None]:
        """The ``lag`` and the ``stride`` that were used, whether they were given or chosen."""
        made = self.radius.curve if self.radius else self.leaders
        used = dict(self.settings.influence) | ({} if made is None else made.attrs)
        return {name: used[name] for name in ("lag", "stride")}

    @cached_property
    def quality(self) -> Quality:
        """Speed, density, noise and the valid share, over all frames of the field or tracks."""
        if self.field is not None and not self.from_tracks:
            return _field_quality(self.field, self.background)
        if self.tracks is not None:
            return _track_quality(self.tracks, self.settings.influence.box)
        return Quality()

    @cached_property
    def sentences(self) -> dict[str, str]:
        """The answers, under "flow", "cells", "radius", "leaders" and "cell_leaders"."""
        cells = self.route
        if self.tracking:
            origin = "the tracks" if self.from_tracks else "the flow"
            cells += f" {self.tracking}" + f" Influence is read from {origin}." * bool(self.radius)
        answers = {
            "flow": self.field is not None and str(summarise(self.field)),
            "cells": cells.strip(),
            "radius": self.radius and RADIUS.sentence(self.radius),
            "leaders": self.leaders is not None and LEADERS.sentence(self.leaders),
            "cell_leaders": self.cell_leaders is not None
            and f"Among single cells: {LEADERS.sentence(self.cell_leaders)}",
        }
        return {name: str(sentence) for name, sentence in answers.items() if sentence}

    def declaration_of(self, extra: str) -> Declaration | None:
        """The declaration that one of the `extras` was made by; None if it was added by hand."""
        return declared(extra) if extra in self.settings.extras else None

    def summary(self) -> dict[str, Any]:
        """The main figures as plain values, with None for those that are missing."""
        radius, leaders, tracks = self.radius, self.leaders, self.tracks
        cells = self.cell_leaders
        figures = {
            "verdict": radius and radius.verdict,
            "law": radius and radius.law,
            **(RADIUS.measured(radius) if radius else dict.fromkeys(RADIUS.measures)),
            **{
                f"{law}_{name}": radius and radius.laws.loc[law, name]
                for law in LAWS
                for name in ("verdict", "low", "high")
            },
            "interval": radius and radius.interval and list(map(float, radius.interval)),
            "p_value": radius and radius.p_value,
            **self.calibration.attrs,
            "input": "tracks" if self.from_tracks else "flow",
            "dimensions": len(position_columns(tracks)) if self.from_tracks else 2,
            "window": None if self.field is None else self.field.attrs.get("window"),
            **self.settings.influence.model_dump(include={"signal", "seed"}),
            **self.time_step,
            "scored": None if leaders is None else leaders["net"].count(),
            "leaders": None if leaders is None else leaders["is_leader"].sum(),
            "leader_radius": None if leaders is None else leaders.attrs.get("radius"),
            "reliability": None if leaders is None else leaders.attrs.get("reliability"),
            "cell_leaders": None if cells is None else cells["is_leader"].sum(),
            "tracking": self.tracking and {k: _plain(v) for k, v in asdict(self.tracking).items()},
            **asdict(self.quality),
            "sentences": self.sentences,
            **asdict(self.provenance),
        }
        for name, part in self.extras.items():
            if declaration := self.declaration_of(name):
                figures |= declaration.measured(part)
        return {name: _plain(value) for name, value in figures.items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and _same(self, other)

    def __str__(self) -> str:
        return "\n".join(self.sentences.values())

    def __repr__(self) -> str:
        return f"<Result: {' '.join(self.sentences.values())}>"


def background_of(stack: xr.DataArray) -> xr.DataArray:
    """The middle frame of a stack, with its pixel numbers, its calibration and its ``t``."""
    frame = stack.isel(t=len(stack) // 2)
    frame = frame.copy(data=in_memory(frame).copy())
    return frame.rename("background")


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and np.isnan(value) else value


def _same(a: Any, b: Any) -> bool:
    """Deep equality, in which NaN equals NaN and a list equals a tuple."""
    if hasattr(a, "equals"):
        return type(a) is type(b) and a.equals(b) and _same(a.attrs, b.attrs)
    if isinstance(a, Settings):
        return isinstance(b, Settings) and _same(a.model_dump(), b.model_dump())
    if dataclasses.is_dataclass(a):
        names = (field.name for field in dataclasses.fields(a))
        return type(a) is type(b) and all(_same(getattr(a, n), getattr(b, n)) for n in names)
    if isinstance(a, Mapping):
        return isinstance(b, Mapping) and a.keys() == b.keys() and all(_same(a[k], b[k]) for k in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    if a is None or b is None:
        return a is b
    return np.array_equal(
        a, b, equal_nan=np.asarray(a).dtype.kind == np.asarray(b).dtype.kind == "f"
    )


def _field_quality(field: xr.Dataset, background: xr.DataArray | None) -> Quality:
    summary, velocity = summarise(field), np.stack(components(field), -1)
    every = 1 + velocity[..., 0].size // MOST_ROWS
    return Quality(
        summary.median_speed,
        np.nan if background is None else _density(_bright_spots(background, field)),
        _noise(velocity[:-1:every].reshape(-1, 2), velocity[1::every].reshape(-1, 2)),
        summary.valid / ((summary.valid + summary.rejected) or 1),
    )


def _track_quality(tracks: pd.DataFrame, box: Any) -> Quality:
    middle = tracks[tracks["t"] == tracks["t"].quantile(0.5, interpolation="lower")]
    density = _density(middle[position_columns(tracks)].dropna().to_numpy(float))
    if len(tracks) > MOST_ROWS and len(ids := np.sort(tracks["track_id"].dropna().unique())) > 100:
        tracks = tracks[tracks["track_id"].isin(ids[:: min(len(tracks) // MOST_ROWS, 50)])]
    elif tracks["track_id"].nunique() < 2:
        return Quality()
    rows = as_rows(tracks, box=box)
    steps = frame_steps(rows)
    lengths = length(steps)
    lengths = lengths[np.isfinite(lengths)]
    return Quality(
        float(np.median(lengths)) / rows.calibration.frame_interval if len(lengths) else np.nan,
        density,
        _noise(steps, take(steps, rows.later(1))),
        len(lengths) / len(rows),
    )


def _noise(now: np.ndarray, then: np.ndarray) -> float:
    both = np.isfinite(now.sum(1) + then.sum(1))
    now, then = now[both].astype(float), then[both].astype(float)
    power = np.sum(now**2 + then**2)
    return float(np.sum((then - now) ** 2) / power) if power else np.nan


def _density(points: np.ndarray) -> float:
    """From the distance to near neighbours, so that empty space round a colony does not count."""
    if len(points) <= NEIGHBOURS:
        return np.nan
    probes = points[:: 1 + len(points) // 2000]
    reach = np.median(KDTree(points, balanced_tree=False).query(probes, [NEIGHBOURS + 1])[0])
    ball = np.pi * reach**2 if points.shape[1] == 2 else 4 / 3 * np.pi * reach**3
    return float((NEIGHBOURS - 1 / 3) / ball) if ball else np.nan  # the median of a gamma law


def _bright_spots(background: xr.DataArray, field: xr.Dataset) -> np.ndarray:
    """The (n, 2) positions of the peaks of a frame that lie outside the masked windows."""
    from skimage.filters import threshold_otsu

    smooth = ndimage.gaussian_filter(np.nan_to_num(background.values.astype(np.float32)), 1.5)
    peaks = (smooth == ndimage.maximum_filter(smooth, 5)) & (smooth > threshold_otsu(smooth))
    peaks &= np.roll(smooth, 1, 0) < smooth  # a saturated spot counts by its top left corner
    peaks &= np.roll(smooth, 1, 1) < smooth
    y, x = (
        background[axis][xr.DataArray(index)].drop_vars(axis) * Calibration.of(field).pixel_size
        for axis, index in zip("yx", np.nonzero(peaks), strict=True)
    )
    spots = np.column_stack([y, x])
    if "status" not in field:
        return spots
    status = field["status"].isel(t=field.sizes["t"] // 2).sel(y=y, x=x, method="nearest")
    return spots[status.values != Status.MASKED]
