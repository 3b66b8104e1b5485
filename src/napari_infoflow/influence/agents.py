"""Agents: rows with their signals, linked through time and cut into blocks of time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..core.errors import InputError
from ..core.rows import Rows, as_rows, frame_steps, length, running_mean, take, windows_apart
from ..settings.influence import IMAGE_SIGNALS, MOTION_SIGNALS, SignalSettings
from ..work import map_chunks
from .brightness import brightness
from .labels import pool_by_label
from .motion import is_crowd, less_frame_mean, speeds, turns, unit_vectors
from .reach import neighbour_distance
from .signals import Signal, direction_symbols, scalar_symbols, standardise, without_bleaching

T = TypeVar("T")
MOST_BLOCKS = 24
_CHUNK_ROWS = 50_000
_THIN_FROM = 300_000


class Scene(NamedTuple):
    """Where the rows of a run of whole frames are: the first argument of every kernel."""

    starts: np.ndarray  # first row of each frame, and then the number of rows
    points: np.ndarray
    box: np.ndarray


@dataclass(frozen=True, eq=False)
class Agents:
    """What every influence measure works on. Make them with `as_agents`."""

    rows: Rows
    source: Signal
    target: Signal
    settings: SignalSettings
    drift_removed: bool
    workers: int | None

    @cached_property
    def footprint(self) -> float:
        """The resolution limit: closer pairs are never evidence."""
        further = self.settings.lag * self.settings.stride + self.settings.stride - 2
        if not (self.rows.footprint and further):
            return self.rows.footprint
        # A cell that walks from one window to another within the lag is not an influence.
        speed = np.nanquantile(np.r_[0, length(frame_steps(self.rows))], 0.9)
        return float(self.rows.footprint + further * speed)

    def reach(self, neighbours: int = 72) -> float:
        """How far to look for influence.

        Once the frame's mean is removed, all the others add up to minus the agent itself. Some must
        stay out of reach, as the zero that weights are measured from.
        """
        share = 0.7 if self.drift_removed else 1
        return max(neighbour_distance(self.rows, neighbours, share), 2 * self.footprint)

    @cached_property
    def ahead(self) -> np.ndarray:
        """Each row's row after the lag, or -1."""
        return self.rows.later(self.settings.lag * self.settings.stride)

    @property
    def behind(self) -> np.ndarray:
        """Each row's row before the lag, or -1."""
        return self.rows.later(-self.settings.lag * self.settings.stride)

    def past(self, backward: bool = False) -> list[np.ndarray]:
        """The rows 1, 2, ... steps before each row that the history takes in."""
        stride = self.settings.stride * (1 if backward else -1)
        return [self.rows.later(step * stride) for step in range(1, self.settings.history)]

    @cached_property
    def habits(self) -> list[np.ndarray]:
        """The target's own recent and lifelong mean signal.

        One noisy step says little about a steady course, which neighbours would then seem to add.
        """
        return [running_mean(self.rows, self.target.values, memory) for memory in (0.8, 1.0)]

    @cached_property
    def responses(self) -> np.ndarray:
        """Each row's (future, present) as one index into a count table; -1 if it is no sample."""
        return self.response_codes(self.ahead, self.past())

    def response_codes(self, future: np.ndarray, past: list[np.ndarray]) -> np.ndarray:
        symbols = self.target.symbols
        codes = take(symbols, future).astype(np.int32)
        for state in (symbols, *(take(symbols, rows) for rows in past)):
            codes = np.where((codes < 0) | (state < 0), -1, codes * self.settings.bins + state)
        return codes

    @property
    def table_shape(self) -> tuple[int, int, int]:
        """The axes of a count table: source, target's future, target's present and history."""
        return self.settings.bins, self.settings.bins, self.settings.bins**self.settings.history

    @cached_property
    def targets(self) -> np.ndarray:
        """The rows that pooled measures take as targets.

        That is every sample, except in a large field, where overlapping windows add little.
        """
        rows, chosen = self.rows, self.responses >= 0
        if rows.grid is not None and chosen.sum() > _THIN_FROM:
            every = windows_apart(rows.footprint, rows.pitch)
            y, x = np.divmod(rows.agent, len(rows.grid[1]))
            chosen &= ((y + rows.frame) % every == 0) & ((x + rows.frame // every) % every == 0)
        return chosen

    @cached_property
    def block_starts(self) -> np.ndarray:
        """Indices into ``rows.starts`` that cut time into blocks with equal numbers of samples.

        Samples share agents and follow each other, so all tests and intervals compare blocks.
        """
        counts = np.add.reduceat(self.responses >= 0, self.rows.starts[:-1], dtype=np.int64)
        shortest = 2 * self.settings.lag * self.settings.stride - 1
        wanted = int(np.clip(np.count_nonzero(counts) // shortest, 1, MOST_BLOCKS))
        block = (counts.cumsum() - counts / 2) * wanted // max(1, counts.sum())
        block = np.maximum.accumulate(np.where(counts > 0, block, block[(counts > 0).argmax()]))
        return np.r_[0, np.flatnonzero(np.diff(block)) + 1, len(counts)]

    @property
    def n_blocks(self) -> int:
        return len(self.block_starts) - 1

    @property
    def block(self) -> np.ndarray:
        """The block of each row."""
        sizes = np.diff(self.rows.starts[self.block_starts])
        return np.repeat(np.arange(self.n_blocks, dtype=np.int8), sizes)

    def map(
        self, function: Callable[..., T], arguments: Callable[[slice], tuple[Any, ...]], label: str
    ) -> Iterator[tuple[int, slice, T]]:
        """Run ``function(scene, *arguments(rows))`` on runs of frames within each block.

        Yields each run's block, its slice of rows, and the result, in order.
        """
        starts, chunks = self.rows.starts, []
        for block, (first, last) in enumerate(pairwise(self.block_starts)):
            part = (starts[first:last] - starts[first]) // _CHUNK_ROWS
            cuts = np.r_[first, first + np.flatnonzero(np.diff(part)) + 1, last]
            chunks += [(block, slice(starts[a], starts[b]), a, b) for a, b in pairwise(cuts)]
        points, box = self.rows.points, self.rows.box
        calls = (
            (Scene(starts[a : b + 1] - starts[a], points[rows], box), *arguments(rows))
            for _, rows, a, b in chunks
        )
        results = map_chunks(function, calls, total=len(chunks), label=label, workers=self.workers)
        for result, (block, rows, _, _) in zip(results, chunks, strict=True):
            yield block, rows, result

    @property
    def attrs(self) -> dict[str, Any]:
        """What every result states about how it was made."""
        settings = self.settings
        return self.rows.calibration.attrs | {
            "kind": self.rows.kind,
            "footprint": self.footprint,
            "signal": settings.signal,
            "target_signal": settings.target_signal or settings.signal,
            **settings.model_dump(include={"lag", "history", "stride", "bins", "seed"}),
        }


def as_agents(
    data: Any, *, image: Any = None, regions: Any = None, workers: int | None = None, **options: Any
) -> Agents:
    """Prepare a track table or a vector field for the influence measures.

    Every measure takes these options, and takes the result in place of `data`, to save the work.

    Parameters
    ----------
    data : DataFrame or Dataset
        Tracks, or a field from `piv`.
    image : (t, y, x) array, or a pair of them
        What the signals "intensity" and "ratio" are read from.
    regions : (y, x) or (t, y, x) integer array
        A label image, in pixels. Each label becomes one agent.
    workers : int
        Threads; all cores by default.
    **options
        The fields of `SignalSettings`.
    """
    if isinstance(data, Agents):
        if options or image is not None or regions is not None:
            raise InputError("These agents are prepared already, and take no further options.")
        return data
    settings = SignalSettings(**options)
    names = [settings.signal, settings.target_signal or settings.signal]
    rows = _measured_rows(data, set(names), settings, image, regions)
    moving = not set(names).isdisjoint(MOTION_SIGNALS)
    raw = frame_steps(rows, settings.stride) if moving else rows.columns[names[0]][:, None]
    crowd = settings.remove_drift
    crowd = is_crowd(rows, np.isfinite(raw[:, 0])) if crowd is None else crowd
    signals = {name: _signal(rows, name, raw, crowd, settings) for name in set(names)}
    return Agents(rows, signals[names[0]], signals[names[1]], settings, crowd, workers)


def _measured_rows(
    data: Any, names: set[str], settings: SignalSettings, image: Any, regions: Any
) -> Rows:
    """The rows of `data`, with a column for each named signal that is not motion."""
    rows = as_rows(data, names - {*MOTION_SIGNALS}, settings.frames, settings.box)
    if len(rows.ids) < 2:
        raise InputError(f"Influence needs at least 2 tracks, and there is {len(rows.ids)}.")
    columns, footprint = dict(rows.columns), rows.footprint
    for name in sorted(names - {*MOTION_SIGNALS}):
        if name in IMAGE_SIGNALS and (image is not None or name not in columns):
            columns[name], footprint = brightness(rows, name, image)
        if name not in columns:
            raise InputError(
                f"There is no signal {name!r}. Choose {', '.join(MOTION_SIGNALS + IMAGE_SIGNALS)}, "
                "or a numeric column of the tracks."
            )
        finite = np.where(np.isfinite(columns[name]), columns[name], np.nan)
        columns[name] = without_bleaching(rows, finite)
    rows = replace(rows, columns=columns, footprint=footprint)
    return rows if regions is None else pool_by_label(rows, regions, settings.remove_drift is None)


def _signal(
    rows: Rows, name: str, raw: np.ndarray, crowd: bool, settings: SignalSettings
) -> Signal:
    if name == "speed":
        values = speeds(rows, raw, crowd)
    elif name in MOTION_SIGNALS:
        values = unit_vectors(less_frame_mean(rows, raw) if crowd else raw, raw)
        if name == "turn":
            values = turns(take(values, rows.later(-settings.stride)), values)
    else:
        values = rows.columns[name]
    if name == "heading":
        symbols = direction_symbols(values, settings.bins)
    else:
        standardised = standardise(rows, values)
        symbols = scalar_symbols(values, standardised, settings.bins)
        values = standardised[:, None]
    values = values.astype(np.float32)
    if crowd:  # what a whole frame has in common is no influence either
        values = less_frame_mean(rows, values)
    elif (symbols >= 0).any():
        values -= values[symbols >= 0].mean(0, dtype=float)
    symbols[np.isnan(values[:, 0])] = -1
    return Signal(values, symbols)
