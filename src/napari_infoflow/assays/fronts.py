"""A wound or a colony: its free edge, how fast that advances, and what the cells behind it do."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from ..core.data import Calibration
from ..core.statistics import errors_in_interval
from ..core.words import digits, moment, p_text, quantity
from ..flow import piv
from ..influence import Agents, Radius, as_agents
from ..influence.agents.space import OpenSpace
from ..influence.radius.estimate import neighbourhood
from ..settings.influence import AgentOptions, with_agent_options
from .front_depth import Depth, behind, by_depth, lead_p_value
from .front_edge import N_BLOCKS, Advance, advance_of, moving, trace

LEAD_ALPHA = 0.025  # one-sided: the lead's 95% interval is above zero
_NEIGHBOURS = 2.5  # cell spacings: the two shells of cells in which a lead shows most
_LEAST_ADVANCE = 0.75  # cell spacings, in the whole movie: a still edge wavers by less
# Cell spacings by which the outermost nuclei trail the margin. Where the sheet stretches, the
# margin is faster than they are, as the profile of the speed says.
_LAG = 0.3
_LEAST_AGREEMENT = 0.7  # below, the cells leave about as much ground as they take
_LEAST_WITH_EDGE = 0.1  # of the frames; an edge that is seen more rarely is a passing gap
FIGURES = [f"{name}{end}" for name in ("speed", "depth") for end in ("", "_low", "_high")]


@dataclass(frozen=True, eq=False)
class Front:
    """The free edge of a tissue. ``str()`` says it in sentences.

    Attributes
    ----------
    found : bool
        Whether there is an edge that advances. If not, the figures are None and the tables empty.
    speed, speed_interval
        How fast one edge advances, with a 95% interval. A gap between two closes twice as fast.
    depth, depth_interval
        How far behind the edge the speed towards it has fallen to 1/e. Where it does not fall that
        far, `depth` is None, and the interval runs from a lower bound to infinity.
    leads, lead_p_value
        Whether the front rows lead the bulk, and the p-value of that; None where it is untested.
    edge : DataFrame
        ``y`` and ``x`` along each ``line`` in each frame ``t``.
    area : DataFrame
        By frame: the ``open_area``, the ``covered_area``, and the ``area_margin`` of both. Tracks
        do not say where the image ends, so open area is counted in the rectangle that holds them.
    profile : DataFrame
        By ``depth``: the ``speed`` towards the edge, and its standard error ``speed_error``.
    kymograph : DataArray
        That speed over (t, depth).
    data : Dataset
        All of this in one, as a `Result` holds it.
    """

    data: xr.Dataset

    @property
    def found(self) -> bool:
        return self.data.attrs["verdict"] == "advancing"

    @property
    def speed(self) -> float | None:
        return self._figure("speed")

    @property
    def speed_interval(self) -> tuple[float, float] | None:
        return self._interval("speed")

    @property
    def depth(self) -> float | None:
        return self._figure("depth")

    @property
    def depth_interval(self) -> tuple[float, float] | None:
        return self._interval("depth")

    @property
    def lead_p_value(self) -> float | None:
        return self._figure("lead_p_value")

    @property
    def leads(self) -> bool:
        return bool(self.data.attrs["lead_p_value"] < LEAD_ALPHA)

    @property
    def edge(self) -> pd.DataFrame:
        names = {f"edge_{name}": name for name in ("t", "line", "y", "x")}
        return self._table(*names).rename(columns=names).reset_index(drop=True)

    @property
    def area(self) -> pd.DataFrame:
        return self._table("open_area", "covered_area", "area_margin")

    @property
    def profile(self) -> pd.DataFrame:
        return self._table("speed", "speed_error")

    @property
    def kymograph(self) -> xr.DataArray:
        return self.data["kymograph"].assign_attrs(Calibration.of(self.data).attrs)

    def _figure(self, name: str) -> float | None:
        return float(value) if self.found and np.isfinite(value := self.data.attrs[name]) else None

    def _interval(self, name: str) -> tuple[float, float] | None:
        low, high = self._figure(f"{name}_low"), self._figure(f"{name}_high")
        return None if low is None else (low, np.inf if high is None else high)

    def _table(self, *names: str) -> pd.DataFrame:
        table = self.data[list(names)].to_dataframe()
        table.attrs = Calibration.of(self.data).attrs
        return table

    def __str__(self) -> str:
        return str(self.data.attrs["sentence"])

    def __repr__(self) -> str:
        return f"<Front: {self}>"


@with_agent_options
def front(
    data: Any, radius: float | Radius | None = None, **options: Unpack[AgentOptions]
) -> Front:
    """Find the free edge of one sheet, two facing sheets or a colony, and measure its advance.

    The edge faces open space that is at least five cells wide at first, and it moves: the border
    of the image, a wall and a hole that stays are no front. Speeds are over the ground, so a stage
    that drifts adds to that of a single sheet. Tracks in 3D are seen from above.

    Parameters
    ----------
    data : DataFrame, Dataset, (t, y, x) array or Agents
        Tracks, a vector field, or a movie, whose flow is measured with the default settings.
    radius : float or Radius, optional
        Agents this close are neighbours in the test of who leads; by default two shells of cells.
        A `Radius` only saves finding out again whether cells act on each other at all.
    **options

    Returns
    -------
    Front

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> from napari_infoflow.simulation import PRESETS
    >>> wound = nif.front(nif.simulate(**PRESETS["Wound"].model_dump()))
    >>> round(wound.speed, 1), round(wound.depth, -1)
    (1.2, 60.0)
    """
    if not isinstance(data, Agents | pd.DataFrame | xr.Dataset):
        data = piv(data, workers=options.get("workers"))
    agents = as_agents(data, **options)
    space = OpenSpace.among(agents.rows)
    points, areas, tissue = trace(space)
    found = _nothing(agents)
    edge = moving(points) if len(points) else points
    often = len(edge) and edge["t"].nunique() >= _LEAST_WITH_EDGE * len(areas)
    if not (often and (advance := advance_of(edge, space.cell))):
        return Front(found)
    if not _advances(advance, space.cell):
        return Front(_not_advancing(found, advance_of(points, space.cell) or advance))

    cells = behind(agents.rows, tissue, edge)
    profile, depth = by_depth(cells, space.cell)
    if np.isfinite(depth.value):
        advance = advance._replace(speed=advance.speed * np.exp(_LAG * space.cell / depth.value))
    reach = max(_NEIGHBOURS * space.cell, 1.5 * agents.footprint)
    if radius is not None and not isinstance(radius, Radius):
        reach = neighbourhood(agents, radius)[0]
    p_value = lead_p_value(agents, cells, space.cell, reach)
    figures = dict(zip(FIGURES, (*_speeds(advance, found), *depth), strict=True))
    width = edge.groupby("t")["width"].sum().reindex(areas.index, fill_value=0)
    parts = [
        areas.assign(area_margin=width * space.cell / 2).to_xarray(),
        profile or _nothing(agents)[["speed", "speed_error", "kymograph"]],
        {f"edge_{name}": ("point", edge[name].to_numpy()) for name in ("t", "line", "y", "x")},
    ]
    found = xr.merge(parts, join="outer").assign_attrs(found.attrs | figures)
    closed = areas.index[areas.index > points["t"].max()]
    sentences = [
        f"The front advances {_speed_words(found)}.",
        _area_sentence(found, closed[0] if len(closed) else None),
        _depth_sentence(depth, found.attrs["unit"]),
        _lead_sentence(p_value, agents, radius),
    ]
    sentence = " ".join(sentences)
    return Front(found.assign_attrs(verdict="advancing", lead_p_value=p_value, sentence=sentence))


def _nothing(agents: Agents) -> xr.Dataset:
    """The answer where there is no edge, with every part in place."""
    parts = {
        ("t",): ("open_area", "covered_area", "area_margin"),
        ("depth",): ("speed", "speed_error"),
        ("t", "depth"): ("kymograph",),
        ("point",): ("edge_t", "edge_line", "edge_y", "edge_x"),
    }
    empty = {name: (dims, np.empty([0] * len(dims))) for dims in parts for name in parts[dims]}
    attrs = agents.attrs | dict.fromkeys([*FIGURES, "lead_p_value"], np.nan)
    sentence = "There is no front: no open space lasts beside the cells, as far as the data shows."
    coords = {"t": np.empty(0, int), "depth": np.empty(0)}
    return xr.Dataset(empty, coords, attrs | {"verdict": "none", "sentence": sentence})


def _margin(advance: Advance) -> float:
    return advance.error * errors_in_interval(min(N_BLOCKS - 1, advance.duration))


def _advances(advance: Advance, cell: float) -> bool:
    far = advance.speed * advance.duration > _LEAST_ADVANCE * cell
    return far and advance.speed > _margin(advance) and advance.agreement > _LEAST_AGREEMENT


def _speeds(advance: Advance, found: xr.Dataset) -> list[float]:
    """The speed and its interval, in the data's units."""
    by_frame = advance.speed + np.array([0, -1, 1]) * _margin(advance)
    return (by_frame / Calibration.of(found).frame_interval).tolist()


def _not_advancing(found: xr.Dataset, advance: Advance) -> xr.Dataset:
    """The speed is kept, since a wound that a drug has stopped belongs in a comparison."""
    found = found.assign_attrs(dict(zip(FIGURES, _speeds(advance, found), strict=False)))
    sentence = (
        "There is no front: the cells border on open space, but that edge does not clearly advance "
        f"as a whole. On average it moves {_speed_words(found)}."
    )
    return found.assign_attrs(verdict="still", sentence=sentence)


def _speed_words(found: xr.Dataset) -> str:
    speed, low, high = (found.attrs[name] for name in FIGURES[:3])
    return quantity(speed, Calibration.of(found).speed_unit, (low, high))


def _area_sentence(found: xr.Dataset, closed: int | None) -> str:
    first, last = (digits(area) for area in found["open_area"].values[[0, -1]])
    if closed is not None:
        scale = Calibration.of(found)
        when = moment(closed * scale.frame_interval, scale.time_unit)
        return f"The open area of {first} {scale.unit}² is closed by {when}."
    return f"The open area goes from {first} to {last} {found.attrs['unit']}²."


def _depth_sentence(depth: Depth, unit: str) -> str:
    if np.isfinite(depth.value):
        return f"The motion reaches {quantity(depth.value, unit, depth[1:])} behind the edge."
    if np.isfinite(depth.low):
        return f"The motion reaches at least {quantity(depth.low, unit)} behind the edge."
    return "How deep the motion reaches cannot be told from these cells."


def _lead_sentence(p_value: float, agents: Agents, radius: float | Radius | None) -> str:
    if np.isnan(p_value):
        return f"There is too little data to test whether the front rows lead ({agents.wording})."
    details = f"{p_text(p_value)}; {agents.wording}"
    if p_value >= LEAD_ALPHA:
        return f"The front rows were not found to lead the bulk ({details})."
    if neighbourhood(agents, radius)[1]:  # no law has its cause shown
        return (
            f"The front rows change first ({details}). A shared flow or stimulus may arrive there "
            "first, so that shows no steering."
        )
    return f"The front rows lead the bulk ({details})."
