"""Agents: rows with their signals, linked through time and cut into blocks of time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ...core.rows import Rows, frame_steps, length, running_mean, take, windows_apart
from ...core.signals import SIGNALS, signal_kind
from ...core.words import count, quantity
from ...settings.influence import AgentInputs, SignalSettings
from ...work import map_chunks
from .artefacts import confusion_distance, repeats_note, trusted_motion, without_repeats
from .measuring import measured_rows
from .nearby import FrameRun
from .scales import is_crowd, neighbour_distance
from .signals import Signal, as_signal

T = TypeVar("T")
MOST_BLOCKS = 24
FEWEST_BLOCKS = 6  # with fewer, the spread between blocks is no measure of error
MOST_SAMPLES = 1_000_000  # more would add time, and no precision that matters
_CHUNK_ROWS = 50_000
_THIN_FROM = 300_000
AGENT_NOUNS = {"cells": "cell", "regions": "region", "labels": "label"}
_ORIGINS = {"motion": "from motion", "image": "from the image", "column": "from its column"}
_FIRST_NEIGHBOURS = 72
_TILE_AGENTS = 200  # so that a tile is much wider than the reach of any influence
_RIM = 2  # diameters from the picture's edge, within which a cell may touch one that is not seen
_BLUR_STEPS = 2  # within which two cells may pass each other between frames, and be linked wrongly


class TimedSettings(SignalSettings):
    """Settings whose time step has been chosen."""

    lag: int
    stride: int


@dataclass(frozen=True, eq=False)
class Agents:
    """What every influence measure works on. Make them with `as_agents`."""

    rows: Rows
    source: Signal
    target: Signal
    steps: np.ndarray | None  # of tracked cells whose signal is their heading, less shared motion
    settings: TimedSettings
    drift_removed: bool
    notes: tuple[str, ...]  # on what was found in the data, and done about it
    data: Any  # what they were made of, and with which `inputs`, for further options
    inputs: AgentInputs

    @property
    def workers(self) -> int | None:
        return self.inputs.workers

    @cached_property
    def footprint(self) -> float:
        """The distance within which two agents may be one cell: such pairs are never evidence."""
        further = self.settings.lag * self.settings.stride + self.settings.stride - 2
        if not (self.rows.footprint and further):
            return self.rows.footprint
        # A cell that walks from one window to another within the lag is not an influence.
        speed = np.nanquantile(np.r_[0, length(frame_steps(self.rows))], 0.9)
        return float(self.rows.footprint + further * speed)

    @cached_property
    def typical_step(self) -> float:
        """The root mean square of `steps`; 0 without them."""
        if self.steps is None or np.isnan(lengths := length(self.steps)).all():
            return 0.0
        return float(np.sqrt(np.nanmean(lengths**2, dtype=float)))

    @cached_property
    def confusion(self) -> tuple[float, tuple[str, ...]]:
        """The distance within which the tracker mixes up cells, or 0, and a note on it."""
        return confusion_distance(self.rows) if self.rows.kind == "cells" else (0.0, ())

    @cached_property
    def resolution(self) -> float:
        """The distance within which no law is sought: the footprint, or the tracker's limit."""
        blur = _BLUR_STEPS * self.typical_step / np.sqrt(self.settings.stride)
        return float(max(self.footprint, self.confusion[0] + blur, self.spot_width))

    @property
    def spot_width(self) -> float:
        """The diameter of the spots that were tracked, or 0 if it is not known."""
        return self.data.attrs.get("diameter", 0.0) if self.rows.kind == "cells" else 0.0

    @cached_property
    def reach(self) -> float:
        """How far to look for influence at first."""
        return self.reach_of(_FIRST_NEIGHBOURS)

    def reach_of(self, neighbours: int) -> float:
        """The distance that holds so many neighbours.

        Once the frame's mean is removed, all the others add up to minus the agent itself. Some must
        stay out of reach, as the zero that weights are measured from.
        """
        share = 0.7 if self.drift_removed else 1
        return max(neighbour_distance(self.rows, neighbours, share), 2 * self.resolution)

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
    def regressed(self) -> tuple[np.ndarray, np.ndarray]:
        """The source and the target for a regression: whole steps, in typical ones, if any."""
        if self.steps is None:
            return self.source.values, self.target.values
        steps = self.steps / np.float32(self.typical_step or 1)
        return steps, steps

    @cached_property
    def habits(self) -> list[np.ndarray]:
        """The target's own recent and lifelong mean signal.

        One noisy step says little about a steady course, which neighbours would then seem to add.
        """
        return [running_mean(self.rows, self.regressed[1], memory) for memory in (0.8, 1.0)]

    @cached_property
    def strayed(self) -> np.ndarray:
        """How far each cell is from its own mean place, by its `steps`, when a step has ended."""
        moves = pd.DataFrame(np.nan_to_num(self.regressed[1]) * self.typical_step)
        path = moves.groupby(self.rows.agent).cumsum() / self.settings.stride
        return (path - path.groupby(self.rows.agent).transform("mean")).to_numpy(np.float32)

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

        That is every sample, except in a large field, where overlapping windows add little, and
        at the edge of a tracked movie.
        """
        rows, chosen = self.rows, self.responses >= 0
        if rows.grid is not None and chosen.sum() > _THIN_FROM:
            every = windows_apart(rows.footprint, rows.pitch)
            y, x = np.divmod(rows.agent, len(rows.grid[1]))
            chosen &= ((y + rows.frame) % every == 0) & ((x + rows.frame // every) % every == 0)
        if self.spot_width and not rows.box.any():
            # Unseen cells push those at the picture's edge inward, which would look like a pull.
            inside, rim = np.ones(len(rows), bool), _RIM * self.spot_width
            for places, (low, high) in zip(rows.points.T[1:], rows.bounds.T[1:], strict=True):
                inside &= (places > low + rim) & (places < high - rim)
            if inside.mean() > 0.5:
                chosen &= inside
        return chosen

    def sample(self, most: int = MOST_SAMPLES, among: np.ndarray | bool = True) -> np.ndarray:
        """Whether each row is one of about `most` of the `targets`, `among` some rows."""
        chosen = self.targets & among
        if (number := np.count_nonzero(chosen)) > 1.5 * most:
            draws = np.random.default_rng(self.settings.seed).random(number, np.float32)
            chosen[chosen] = draws < most / number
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

    @cached_property
    def tiles(self) -> np.ndarray:
        """Each row's part of the field. Where time gives few blocks, many agents give more."""
        rows = self.rows
        agents = np.median(np.diff(rows.starts))
        agents /= windows_apart(rows.footprint, rows.pitch) ** 2 if rows.grid else 1
        wanted = max(1, int(min(MOST_BLOCKS // self.n_blocks, agents // _TILE_AGENTS)))
        tiles = np.zeros(len(rows), np.int8)
        if wanted > 1:
            down = int(np.sqrt(wanted))
            for places, parts in zip(rows.points[:, 1:].T, (down, wanted // down), strict=True):
                cuts = np.quantile(places[:: 1 + len(rows) // 10**5], np.arange(1, parts) / parts)
                tiles = tiles * parts + cuts.searchsorted(places).astype(np.int8)
        return tiles

    def map(
        self, function: Callable[..., T], arguments: Callable[[slice], tuple[Any, ...]], label: str
    ) -> Iterator[tuple[int, slice, T]]:
        """Run ``function(run, *arguments(rows))`` on runs of frames within each block.

        Yields each run's block, its slice of rows, and the result, in order.
        """
        starts, chunks = self.rows.starts, []
        for block, (first, last) in enumerate(pairwise(self.block_starts)):
            part = (starts[first:last] - starts[first]) // _CHUNK_ROWS
            cuts = np.r_[first, first + np.flatnonzero(np.diff(part)) + 1, last]
            chunks += [(block, slice(starts[a], starts[b]), a, b) for a, b in pairwise(cuts)]
        points, box = self.rows.points, self.rows.box
        calls = (
            (FrameRun(starts[a : b + 1] - starts[a], points[rows], box), *arguments(rows))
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
            "signal_origin": self.source.kind.origin,
            "target_signal_origin": self.target.kind.origin,
            **settings.model_dump(include={"lag", "history", "stride", "bins", "seed"}),
        }

    @property
    def wording(self) -> str:
        """For a sentence: which signal was compared, and at what lag.

        Where the tracks have a column with the name of a built-in signal, it says which was used.
        """
        ambiguous = SIGNALS.keys() & numeric_columns(self.data)
        signals = (
            f"{kind.name} {_ORIGINS[kind.origin]}" if kind.name in ambiguous else kind.name
            for kind in dict.fromkeys([self.source.kind, self.target.kind])
        )
        frames, calibration = self.settings.lag * self.settings.stride, self.rows.calibration
        lag = count(frames, "frame")
        if calibration.time_unit != "frame":
            lag += f", {quantity(frames * calibration.frame_interval, calibration.time_unit)}"
        return f"{' → '.join(signals)}, lag {lag}"


def prepare(
    data: Any, settings: TimedSettings, inputs: AgentInputs, like: Agents | None = None
) -> Agents:
    """Make agents of `data`, or of the rows that were measured for others `like` them."""
    source, target = (
        signal_kind(name, numeric_columns(data), inputs.image is not None)
        for name in (settings.signal, settings.target_signal or settings.signal)
    )
    kinds = dict.fromkeys([source, target])
    rows = like.rows if like else without_repeats(measured_rows(data, kinds, settings, inputs))
    moving = any(kind.origin == "motion" for kind in kinds)
    raw = frame_steps(rows, settings.stride) if moving else rows.columns[source.label][:, None]
    crowd = settings.remove_drift
    crowd = is_crowd(rows, np.isfinite(raw[:, 0])) if crowd is None else crowd
    motion = trusted_motion(rows, raw, settings.stride, crowd) if moving else None
    signals = {k: as_signal(rows, k, motion, crowd, settings.bins, settings.stride) for k in kinds}
    steps = None
    if motion and rows.kind == "cells" and source == target and source.is_direction:
        steps = motion.own.astype(np.float32)
        if not crowd and np.isfinite(steps).any():
            steps -= np.nanmean(motion.own, axis=0)
    notes = repeats_note(rows) + (motion.notes if motion else ())
    return Agents(
        rows, signals[source], signals[target], steps, settings, crowd, notes, data, inputs
    )


def numeric_columns(data: Any) -> set[Any]:
    dtypes = data.dtypes.items() if isinstance(data, pd.DataFrame) else ()
    return {name for name, dtype in dtypes if pd.api.types.is_numeric_dtype(dtype)}
