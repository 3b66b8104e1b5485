"""Waves in a reporter: where each starts, how fast it spreads, and what the cells do in it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special
from scipy.spatial import KDTree

from ..core.data import AXES, Calibration, as_stack, in_memory
from ..core.errors import InputError
from ..core.rows import Rows, frame_steps, windows_apart
from ..core.signals import DEFAULT_SIGNAL, NO_SIGNALS, signal_kind
from ..core.words import count, digits, moment, quantity, readable
from ..flow import extent, grain_size
from ..influence import AGENT_NOUNS, Agents
from ..influence.agents.measuring import measured_rows
from ..influence.agents.prepared import numeric_columns
from ..influence.agents.scales import spacing
from ..settings.influence import AgentInputs, AgentOptions, SignalSettings, with_agent_options
from ..tracking import track, trackability
from .events import FEWEST_CELLS, WAVE_ALPHA, ConeSearch, Event
from .pulses import Pulses, pulses

COLUMNS = (
    *("start", "duration", "speed", "speed_low", "speed_high", "extent", "cells", "p_value"),
    *("origin_seen", "in_hot_spot", "motion", "motion_error"),
)
_WINDOW_COPIES = 2.5  # a cell on the border of windows lights up as many as four
_SMALLEST_TILE = 8  # px
_SECTORS = 8  # round the origin; neighbours share their errors, and sectors hardly do
_SPREAD_ALPHA = 1e-4  # of a burst passing for a wave; strict, as the origin was placed to suit it
_SAME_PLACE = 2  # cell spacings between origins
_HOT_SPOT_ALPHA = 0.05  # over all places
_MOST_PLOTTED = 1500  # onsets; pandas copies attrs at every step
_NAMED = 3  # waves in the sentence


@dataclass(frozen=True, eq=False)
class Reporter:
    """A signal's values at some rows."""

    rows: Rows
    name: str
    seed: int

    @classmethod
    def of(cls, data: Any, options: AgentOptions) -> "Reporter":
        given: dict[str, Any] = dict(options)
        if isinstance(data, Agents):
            data, given = data.data, dict(data.settings) | dict(data.inputs) | given
        if not isinstance(data, pd.DataFrame | xr.Dataset):
            given["image"] = data if given.get("image") is None else given["image"]
            data = _cells_or_tiles(as_stack(data), given.get("workers"))
        inputs = AgentInputs(**{name: given.pop(name, None) for name in AgentInputs.model_fields})
        settings, columns = SignalSettings(**given), numeric_columns(data) - NO_SIGNALS
        name, has_image = settings.signal, inputs.image is not None
        if name == DEFAULT_SIGNAL and (has_image or len(columns) == 1):
            name = "intensity" if has_image else next(iter(columns))
        if (kind := signal_kind(name, columns, has_image)).origin == "motion":
            choices = ", ".join(["intensity", "ratio", *sorted(map(str, columns))])
            raise InputError(f"Waves need a reporter as the signal. Choose from {choices}.")
        rows = measured_rows(data, [kind], settings, inputs)
        return cls(
            replace(rows, columns={kind.name: rows.columns[kind.label]}), kind.name, settings.seed
        )

    def apart(self) -> "Reporter":
        """Without the windows that overlap others, and would repeat each pulse."""
        if not (grid := (rows := self.rows).grid):
            return self
        every = windows_apart(rows.footprint, rows.pitch)
        y, x = np.divmod(rows.agent, len(grid[1]))
        kept = rows.subset((y % every == 0) & (x % every == 0))
        return replace(self, rows=replace(kept, grid=(grid[0][::every], grid[1][::every])))

    @property
    def values(self) -> np.ndarray:
        return self.rows.columns[self.name]

    @cached_property
    def spacing(self) -> float:
        return spacing(self.rows)

    @property
    def attrs(self) -> dict[str, Any]:
        return self.rows.calibration.attrs | {
            "kind": self.rows.kind,
            "signal": self.name,
            "footprint": self.rows.footprint,
        }

    def cells_at(self, frame: float) -> np.ndarray:
        """The places, in cell spacings, of all that are measured at about that time."""
        rows = self.rows
        at = min(rows.frame[rows.starts[:-1]].searchsorted(frame), len(rows.starts) - 2)
        part = slice(rows.starts[at], rows.starts[at + 1])
        measured = np.isfinite(self.values[part])
        return rows.points[part][measured | ~measured.any()] / self.spacing


def _cells_or_tiles(stack: xr.DataArray, workers: int | None) -> pd.DataFrame | xr.Dataset:
    """Tracks, if cells can be followed also while they are at rest, or else a field of tiles."""
    if trackability(stack).reliable:
        tracks = track(stack, workers=workers)
        if tracks.groupby("track_id")["t"].transform("size").median() > len(stack) / 2:
            return tracks
    calibration = Calibration.of(stack)
    middle = np.nan_to_num(in_memory(stack.data[len(stack) // 2]).astype(np.float32))
    side = max(_SMALLEST_TILE, min(round(1.5 * extent(grain_size(middle))), min(middle.shape) // 8))
    centres = {
        axis: stack[axis].values[side // 2 :: side] * calibration.pixel_size for axis in "yx"
    }
    unknown = xr.DataArray(np.nan, {"t": stack["t"].values, **centres}, AXES)
    footprint = {"footprint": side * calibration.pixel_size}
    return xr.Dataset({"vy": unknown, "vx": unknown}, attrs=calibration.attrs | footprint)


@with_agent_options
def waves(data: Any, **options: Unpack[AgentOptions]) -> pd.DataFrame:
    """Find the waves in a reporter: rises that spread from cell to cell.

    Each is fitted with an origin and a steady speed, and tested against shuffled positions, so
    cells that flicker on their own, or all at once, make none.

    Parameters
    ----------
    data : DataFrame, Dataset, Agents or (t, y, x) array
        Tracks with the reporter as a column, tracks or a field with an ``image``, or a movie of
        the reporter. `signal` is needed only where that leaves a choice.
    **options

    Returns
    -------
    DataFrame
        By wave: its origin ``y``, ``x``; ``start`` and ``duration``; ``speed``, with the 95%
        interval ``speed_low`` to ``speed_high``; the ``extent`` from the origin; how many ``cells``
        (or windows) rose; and ``p_value``. ``origin_seen`` is false for one that came from outside:
        its origin and start are where it enters. ``in_hot_spot`` is true where more start than by
        chance. ``motion`` is the cells' speed in the wave's direction while it passes, with its
        standard ``motion_error``. ``attrs`` hold the ``sentence``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> cells = nif.simulate(200, 60, box=300, radius=0, speed=0)
    >>> cells["erk"] = cells.eval("t > 10 + sqrt((y - 100) ** 2 + (x - 200) ** 2) / 5")
    >>> nif.waves(cells, signal="erk")[["y", "x", "speed"]].round().values.tolist()
    [[100.0, 200.0, 5.0]]
    """
    reporter = Reporter.of(data, options).apart()
    rows = reporter.rows
    found = pulses(rows, reporter.values)
    events = _events(reporter, found)
    velocities = _passing_velocities(rows, found) if events else np.zeros((0, 3))
    figures = [_described(reporter, found, velocities, event) for event in events]
    spreading = list(compress(events, figures))
    columns, numbers = [*"zyx"[-rows.ndim :], *COLUMNS], pd.RangeIndex(1, len(spreading) + 1)
    table = pd.DataFrame(list(filter(None, figures)), numbers.rename("wave"), columns, float)
    table = table.astype({"cells": int, "origin_seen": bool})
    table["in_hot_spot"] = _in_hot_spots(reporter, spreading) & table["origin_seen"]
    table.attrs = reporter.attrs | {
        "length": float(np.ptp(rows.frame) + 1) * rows.calibration.frame_interval,
        "corners": [rows.points[:, 1:].min(0).tolist(), rows.points[:, 1:].max(0).tolist()],
        "centres": [(event.cone.origin[1:] * reporter.spacing).tolist() for event in spreading],
        "onsets": _plotted(reporter, found, spreading, table),
        "sentence": _sentence(table, reporter, found, len(events) - len(spreading)),
    }
    return table


def _events(reporter: Reporter, found: Pulses) -> list[Event]:
    if len(found.time) < FEWEST_CELLS:
        return []
    rows = reporter.rows
    span = float(rows.frame[0]), float(rows.frame[-1])
    onsets = found.time, rows.points[found.row] / reporter.spacing, rows.agent[found.row]
    copies = _WINDOW_COPIES if rows.grid else 1
    return ConeSearch.among(*onsets, reporter.cells_at, span, copies).events(reporter.seed)


def _passing_velocities(rows: Rows, found: Pulses) -> np.ndarray:
    """Each cell's z, y, x velocity through its pulse, less its own mean, in lengths a frame."""
    frames = max(2, round(2 * float(np.median(found.rise))))
    steps, velocities = frame_steps(rows, frames) / frames, np.zeros((len(found.row), 3))
    usual = np.column_stack([rows.mean_by_agent(part) for part in steps.T])
    velocities[:, 3 - rows.ndim :] = steps[found.row] - usual[rows.agent[found.row]]
    return velocities


def _described(
    reporter: Reporter, found: Pulses, velocities: np.ndarray, event: Event
) -> dict[str, Any] | None:
    """A row of the table. None for a burst that cannot be seen to spread."""
    rows, cone, members = reporter.rows, event.cone, event.members
    offsets = rows.points[found.row[members]] / reporter.spacing - cone.origin
    distance = np.linalg.norm(offsets, axis=1) + 1e-9
    direction = offsets / distance[:, None]
    ranks = np.arctan2(offsets[:, 1], offsets[:, 2]).argsort().argsort()
    sector = ranks * _SECTORS // len(ranks)
    slopes = np.column_stack([distance, np.ones(len(members)), direction[:, 3 - rows.ndim :]])
    delay = found.time[members] - cone.start - cone.slowness * distance
    origin_seen = distance.min() < _SAME_PLACE and np.linalg.norm(direction.mean(0)) < 0.8
    error = _error(slopes if origin_seen else slopes[:, :2], delay, sector)
    if cone.slowness < -special.stdtrit(len(members) - 4, _SPREAD_ALPHA) * error:
        return None
    margin = special.stdtrit(_SECTORS - 1, 0.975) * error
    length, time = reporter.spacing, rows.calibration.frame_interval
    speed, low, high = length / time / (cone.slowness + np.array([0, margin, -margin]))
    outward = np.einsum("ij,ij->i", velocities[members], direction) / time
    known, motion, motion_error = np.isfinite(outward), np.nan, np.nan
    if known.sum() >= FEWEST_CELLS:
        motion = outward[known].mean()
        motion_error = _error(np.ones((known.sum(), 1)), outward[known] - motion, sector[known])
    nearest, farthest = distance.min() * (not origin_seen), np.quantile(distance, 0.99)
    origin = cone.origin + nearest * direction[distance.argmin()]
    figures = (
        (cone.start + cone.slowness * nearest) * time,
        cone.slowness * (farthest - nearest) * time,
        *(speed, low, high, (farthest - nearest) * length, len(members), event.p_value),
        *(origin_seen, False, motion, motion_error),
    )
    return dict(zip(("z", "y", "x", *COLUMNS), (*origin * length, *figures), strict=True))


def _error(slopes: np.ndarray, residuals: np.ndarray, sector: np.ndarray) -> float:
    """Of a fit's first coefficient: from single cells or whole sectors, whichever is larger."""
    pulls = np.linalg.pinv(slopes)[0] * residuals
    by_cell = np.sum(pulls**2) * len(pulls) / max(1, len(pulls) - slopes.shape[1])
    by_sector = np.sum(np.bincount(sector, pulls) ** 2) * _SECTORS / (_SECTORS - 1)
    return float(np.sqrt(max(by_cell, by_sector)))


def _in_hot_spots(reporter: Reporter, events: Sequence[Event], draws: int = 999) -> np.ndarray:
    """Which origins have more others beside them than any would have at cells picked by chance."""
    if len(events) < 2:
        return np.zeros(len(events), bool)

    def company(places: np.ndarray) -> np.ndarray:
        return KDTree(places).query_ball_point(places, _SAME_PLACE, return_length=True)

    cells, rng = reporter.cells_at(events[0].cone.start), np.random.default_rng(reporter.seed)
    most = [company(cells[rng.integers(len(cells), size=len(events))]).max() for _ in range(draws)]
    own = company(np.array([event.cone.origin for event in events]))
    return (1 + (np.array(most)[:, None] >= own).sum(0)) / (draws + 1) <= _HOT_SPOT_ALPHA


def _plotted(
    reporter: Reporter, found: Pulses, events: Sequence[Event], table: pd.DataFrame
) -> dict[str, list[float]]:
    """An even share of the waves' onsets, against their distance from the origin."""
    rows, every = reporter.rows, 1 + sum(len(each.members) for each in events) // _MOST_PLOTTED
    plotted: dict[str, list[float]] = {"wave": [], "distance": [], "onset": []}
    for (number, outside), event in zip((~table["origin_seen"]).items(), events, strict=True):
        members = event.members[::every]
        places = rows.points[found.row[members]] / reporter.spacing
        plotted["wave"] += [number] * len(members)
        distance = event.cone.distance(places) * reporter.spacing
        plotted["distance"] += (distance - distance.min() * outside).tolist()
        plotted["onset"] += (found.time[members] * rows.calibration.frame_interval).tolist()
    return plotted


def _sentence(table: pd.DataFrame, reporter: Reporter, found: Pulses, bursts: int) -> str:
    rows = reporter.rows
    noun, calibration = AGENT_NOUNS[rows.kind], rows.calibration
    burst = f" In {count(bursts, 'burst')}, neighbours rise together with no measurable spread."
    if table.empty:
        pulsing = len(np.unique(rows.agent[found.row]))
        if not pulsing:
            return f"There are no waves: {reporter.name} rises clear of its noise in no {noun}."
        return (
            f"No wave was found in {reporter.name}. It rises {count(len(found.time), 'time')} in "
            f"{count(pulsing, noun)}, but spreads over {FEWEST_CELLS} or more no better than it "
            f"would with their positions shuffled.{burst * bool(bursts)}"
        )
    verb = "was" if len(table) == 1 else "were"
    sentences = [f"{count(len(table), 'wave')} {verb} found in {reporter.name}."]
    for wave in table.nlargest(_NAMED, "cells").sort_index().itertuples():
        place = f"{'starts' if wave.origin_seen else 'enters'} at {_place(wave, calibration)}"
        when = moment(wave.start, calibration.time_unit)
        factor, unit = readable(calibration.speed_unit, wave.speed)
        speed, low, high = (
            digits(factor * v) for v in (wave.speed, wave.speed_low, wave.speed_high)
        )
        sentences.append(
            f"Wave {wave.Index} {place} at {when}, and spreads through {count(wave.cells, noun)} "
            f"at {speed} {unit} (95% interval {low} to {high})."
        )
    if len(hot := table[table["in_hot_spot"]]):
        sentences.append(
            f"{len(hot)} start in a hot spot, more often than by chance, such as near "
            f"{_place(next(hot.itertuples()), calibration)}."
        )
    elif len(table) > 2:
        sentences.append("No place starts more of them than chance would.")
    return " ".join([*sentences, _motion_sentence(table, calibration)]).strip() + burst * bool(
        bursts
    )


def _place(wave: Any, calibration: Calibration) -> str:
    return f"y {digits(wave.y)}, x {digits(wave.x)} {calibration.unit}"


def _motion_sentence(table: pd.DataFrame, calibration: Calibration) -> str:
    if (known := table[table["motion_error"] > 0]).empty:
        return ""
    shares = known["cells"] / known["cells"].sum()
    motion, error = shares @ known["motion"], np.linalg.norm(shares * known["motion_error"])
    if 2 * special.stdtr((_SECTORS - 1) * len(known), -abs(motion) / error) > WAVE_ALPHA:
        return "Cells are not seen to move with or against a passing wave."
    return (
        f"Cells move {'with' if motion > 0 else 'against'} a passing wave, at "
        f"{quantity(abs(motion), calibration.speed_unit)}."
    )


@with_agent_options
def traces(
    data: Any, cells: Sequence[Hashable] = (), **options: Unpack[AgentOptions]
) -> pd.DataFrame:
    """The reporter of some cells against time, with bleaching removed.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        As for `waves`.
    cells : sequence of ids
        Of tracks, regions or labels.
    **options

    Returns
    -------
    DataFrame
        ``cell``, ``time`` and ``value``.

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> nif.traces(nif.simulate(3, 2).eval("erk = t + track_id"), [2], signal="erk").values.tolist()
    [[2.0, 0.0, 2.0], [2.0, 1.0, 3.0]]
    """
    reporter = Reporter.of(data, options)
    rows = reporter.rows
    wanted = rows.ids.astype(str).get_indexer(list(map(str, cells)))
    if (wanted < 0).any():
        raise InputError(f"There is no {AGENT_NOUNS[rows.kind]} {cells[wanted.argmin()]!r}.")
    at = np.flatnonzero(np.isin(rows.agent, wanted))
    at = at[np.argsort(rows.agent[at], kind="stable")]
    time = rows.frame[at] * rows.calibration.frame_interval
    table = pd.DataFrame(
        {"cell": rows.ids[rows.agent[at]], "time": time, "value": reporter.values[at]}
    )
    table.attrs = reporter.attrs
    return table
