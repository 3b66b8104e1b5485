"""The result of an analysis."""

import dataclasses
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from ..analyses import Settings
from ..core.data import Calibration, in_memory, position_columns
from ..flow import summarise
from ..influence import Radius
from .provenance import Provenance
from .quality import Quality, field_quality, track_quality

Extra: TypeAlias = pd.DataFrame | xr.Dataset | xr.DataArray


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result:
    """What an analysis found. Any part may be missing. ``str()`` gives the answers in sentences.

    Attributes
    ----------
    field, tracks
        What was analysed: the flow of a movie, or a table of tracks.
    radius, leaders
        As from `interaction_radius` and `leaders`.
    extras
        Further tables, curves and maps by name. They are saved and exported with the rest.
    background : (y, x) DataArray
        One frame of the movie to draw on, from `background_of`.
    mask, regions : (y, x) or (t, y, x) array
        The label images that were used.
    """

    field: xr.Dataset | None = None
    tracks: pd.DataFrame | None = None
    radius: Radius | None = None
    leaders: pd.DataFrame | None = None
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

    @cached_property
    def quality(self) -> Quality:
        """Speed, density, noise and the valid share, over all frames of the field or tracks."""
        if self.field is not None:
            return field_quality(self.field, self.background)
        if self.tracks is not None:
            return track_quality(self.tracks, self.settings.influence)
        return Quality()

    @cached_property
    def sentences(self) -> dict[str, str]:
        """The answers that there are, under "flow", "radius" and "leaders"."""
        answers = {
            "flow": self.field is not None and str(summarise(self.field)),
            "radius": self.radius and str(self.radius),
            "leaders": self.leaders is not None and self.leaders.attrs.get("sentence"),
        }
        return {name: str(sentence) for name, sentence in answers.items() if sentence}

    def summary(self) -> dict[str, Any]:
        """The main figures as plain values, with None for those that are missing."""
        radius, leaders, tracks = self.radius, self.leaders, self.tracks
        figures = {
            "verdict": radius and radius.verdict,
            "radius": radius and radius.radius,
            "interval": radius and radius.interval and list(map(float, radius.interval)),
            "p_value": radius and radius.p_value,
            **self.calibration.attrs,
            "input": "flow" if tracks is None else "tracks",
            "dimensions": 2 if tracks is None else len(position_columns(tracks)),
            "window": None if self.field is None else self.field.attrs.get("window"),
            **self.settings.influence.model_dump(include={"signal", "lag", "stride", "seed"}),
            "scored": None if leaders is None else leaders["net"].count(),
            "leaders": None if leaders is None else leaders["is_leader"].sum(),
            "leader_radius": None if leaders is None else leaders.attrs.get("radius"),
            "reliability": None if leaders is None else leaders.attrs.get("reliability"),
            **asdict(self.quality),
            "sentences": self.sentences,
            **asdict(self.provenance),
        }
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in figures.items()}
        return {k: None if isinstance(v, float) and np.isnan(v) else v for k, v in plain.items()}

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
