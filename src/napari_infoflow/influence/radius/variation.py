"""Whether one circle fits all: each agent's own radius, and influence by direction."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from ...core.rows import frame_steps
from ...settings.influence import AgentOptions, with_agent_options
from ..agents.choosing import as_agents
from ..agents.columns import Model
from ..agents.groups import GroupSamples, map_groups
from ..agents.prepared import FEWEST_BLOCKS, Agents
from ..agents.regression import Coefficients, regress
from ..agents.signals import unit_vectors
from .estimate import OBSTACLES, Radius, interaction_radius, neighbourhood, speed_of_weight
from .laws import CAUSED, Finding, Survey, headline, ring_edges, surveyed

SECTORS = ("ahead", "side", "behind")
_MAP_SECTORS, _MAP_RINGS, _MAP_PIXELS = 6, 6, 61
_MAP_REACH = 1.5  # radii, so that the end of the domain is seen
_SAMPLES_PER_COLUMN = 2  # with fewer, a fit to one agent follows its noise
_DIRECTION_ALPHA = 0.01  # the chance of doubting a circle that is true
_ALIKE = 0.1  # in large data a lesser difference is significant, but of no consequence


@with_agent_options
def agent_radii(data: Any, **options: Unpack[AgentOptions]) -> pd.DataFrame:
    """How far each agent listens: `interaction_radius` for the influence on that agent alone.

    One cell needs some hundreds of frames; with fewer, its verdict is "unresolved". The regions of
    a field are pooled in tiles three resolution limits wide.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    **options

    Returns
    -------
    DataFrame
        By agent: ``y``, ``x``, ``radius`` and its 95% interval ``low`` to ``high`` (NaN where
        there is none), and ``verdict``, all for the ``law`` in ``attrs``, the common radius's.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> list(nif.agent_radii(nif.simulate(30, 100, box=130)))
    ['y', 'x', 'radius', 'low', 'high', 'verdict']
    """
    agents = as_agents(data, **options)
    rows, group = agents.rows, _groups(agents)
    samples = np.bincount(group, rows.sum_by_agent(agents.responses >= 0))
    findings = np.full(len(samples), None)
    findings.fill(Finding("unresolved"))
    whole = surveyed([agents])
    law = headline(whole.findings)
    if law == "follow" and whole.findings["push"].verdict not in CAUSED:
        agents = replace(agents, steps=None)  # headings alone take far fewer columns
    # Far enough for agents whose radius is well above the common one.
    edges = ring_edges([agents], np.clip(agents.reach, whole.reach, 1.5 * whole.reach))
    model = Model(agents, edges)
    worthwhile = samples * rows.ndim >= _SAMPLES_PER_COLUMN * model.n_columns

    def judged(batch: GroupSamples) -> list[Finding]:
        return list(Survey([agents], edges, batch, whole).each(law, whole.findings, []))

    of_rows = np.where(worthwhile[group], group, -1)[rows.agent]
    for n, finding in map_groups(judged, model, of_rows, "Fitting each radius"):
        findings[n] = finding
    sizes = np.array([(f.reach, f.low, f.high) for f in findings], float)
    verdicts = np.array([finding.verdict for finding in findings])
    radius, low, high = np.where(np.isin(verdicts, CAUSED), sizes.T, np.nan)[:, group]
    verdict = verdicts[group]
    table = rows.table(radius=radius, low=low, high=high, verdict=verdict)
    table.attrs = agents.attrs | {"law": law}
    return table


def _groups(agents: Agents) -> np.ndarray:
    """The regression that each agent belongs to."""
    index = np.arange(len(agents.rows.ids))
    if not (grid := agents.rows.grid):
        return index
    side = max(3 * agents.footprint / agents.rows.pitch, 1)
    tiles = [np.arange(len(axis)) * max(1, round(len(axis) / side)) // len(axis) for axis in grid]
    return (tiles[0][:, None] * (tiles[1][-1] + 1) + tiles[1]).ravel()


@with_agent_options
def influence_by_direction(
    data: Any, radius: float | Radius | None = None, **options: Unpack[AgentOptions]
) -> pd.DataFrame:
    """The direct weight of one neighbour within the radius, by where it is as seen by the target.

    Ahead and behind are within 60° of the target's direction of travel, or of its opposite.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    radius : float or Radius, optional
        Agents this close are neighbours, as for `leaders`.
    **options

    Returns
    -------
    DataFrame
        By direction: ``weight`` and its standard ``error``, which for a push or a pull are speeds
        towards the neighbour. ``attrs`` hold that ``law``, the ``p_value`` of any difference
        between directions, and a ``sentence``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.influence_by_direction(nif.simulate(), 56).index.tolist()
    ['ahead', 'side', 'behind']
    """
    agents = as_agents(data, **options)
    law, reach, verdict = _main_law(agents, radius)
    table = pd.DataFrame(np.nan, pd.Index(SECTORS, name="direction"), ["weight", "error"])
    p_value = np.nan
    if fit := _by_sector(agents, law, np.array([reach]), len(SECTORS)):
        table["weight"], table["error"] = fit.value, fit.error
        differences = fit.combine(np.eye(3) - np.roll(np.eye(3), 1, axis=0))
        p_value = min(1.0, 3 * float(differences.p.min()))
    sentence = _direction_sentence(table["weight"].abs(), p_value, OBSTACLES.get(verdict, ""))
    found = {"law": law, "radius": reach, "p_value": p_value, "sentence": sentence}
    table.attrs = agents.attrs | found
    return table


@with_agent_options
def influence_map(
    data: Any, radius: float | Radius | None = None, **options: Unpack[AgentOptions]
) -> xr.Dataset:
    """Where a cell's neighbours matter: the weight of one, by where it is as seen by the cell.

    It is measured in rings and sectors of 30°, with left and right pooled.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a vector field.
    radius : float or Radius, optional
        As for `leaders`. The map is half as wide again.
    **options

    Returns
    -------
    Dataset
        ``weight`` and its standard ``error``, as from `influence_by_direction`, over the distances
        ``ahead`` of the cell and ``beside`` it. They are NaN where too few neighbours ever are.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> weight = nif.influence_map(nif.simulate(), 56)["weight"].sel(beside=0, method="nearest")
    >>> near, far = weight.sel(ahead=[30, 80], method="nearest").values
    >>> bool(near > 5 * abs(far))
    True
    """
    agents = as_agents(data, **options)
    law, reach, _ = _main_law(agents, radius)
    edges = np.linspace(min(agents.resolution, reach / 2), _MAP_REACH * reach, _MAP_RINGS + 1)
    cells = np.full((2, _MAP_RINGS + 2, _MAP_SECTORS), np.nan)
    if fit := _by_sector(agents, law, edges[1:], _MAP_SECTORS):
        # A place that holds hardly any neighbours would set the colour scale.
        seen = (fit.error > 0) & (fit.error < 5 * np.median(fit.error))
        cells[:, 1:-1] = np.where(seen, [fit.value, fit.error], np.nan).reshape(2, _MAP_RINGS, -1)
    along = np.linspace(-edges[-1], edges[-1], _MAP_PIXELS)
    ring = edges.searchsorted(np.hypot(along[:, None], along))
    angle = np.arctan2(abs(along), along[:, None])
    sector = (angle * _MAP_SECTORS / np.pi).astype(int).clip(max=_MAP_SECTORS - 1)
    maps = zip(("weight", "error"), cells[:, ring, sector], strict=True)
    return xr.Dataset(
        {name: (("ahead", "beside"), values) for name, values in maps},
        {"ahead": along, "beside": along},
        agents.attrs | {"law": law, "radius": reach},
    )


def _main_law(agents: Agents, radius: float | Radius | None) -> tuple[str, float, str]:
    """The law that reaches farthest, and its `neighbourhood`."""
    found = radius if isinstance(radius, Radius) else None
    if agents.steps is None:
        return "follow", *neighbourhood(agents, radius)
    found = found or interaction_radius(agents)
    reaches = found.laws["reach"].fillna(0)[::-1]
    return str(reaches.idxmax()), *neighbourhood(agents, found if radius is None else radius)


def _by_sector(agents: Agents, law: str, edges: np.ndarray, sectors: int) -> Coefficients | None:
    """A law's weights by ring and then sector, beyond the resolution limit; None without data."""
    steps = frame_steps(agents.rows, agents.settings.stride)
    facing, inner = unit_vectors(steps, steps), min(agents.resolution, edges[0] / 1.05)
    model = Model(agents, np.r_[inner / 2, inner, edges], facing, sectors)
    grams = model.grams(agents.sample(among=np.isfinite(facing[:, 0])))
    if grams.n_blocks < FEWEST_BLOCKS:
        return None
    columns = (grams.signal if law == "follow" else grams.towards)[2 * sectors :]
    scale = 1 if law == "follow" else speed_of_weight(agents, agents.typical_step)
    return regress(grams.of(columns), np.eye(len(columns))).combine(scale * np.eye(len(columns)))


def _direction_sentence(weights: pd.Series, p_value: float, obstacle: str) -> str:
    if obstacle or np.isnan(p_value):
        return f"Directions cannot be compared: {obstacle or 'there are too few frames'}."
    if p_value > _DIRECTION_ALPHA:
        return "No direction stands out, so a circular domain fits this data."
    if weights.min() > (1 - _ALIKE) * weights.max():
        return (
            f"All directions are within {_ALIKE:.0%} of each other, so a circular domain fits "
            "this data."
        )
    source = {"ahead": "ahead", "side": "the side", "behind": "behind"}
    return (
        f"Influence is strongest from {source[weights.idxmax()]}; from {source[weights.idxmin()]} "
        f"it is {weights.min() / weights.max():.0%} of that, so it is not the same all round."
    )
