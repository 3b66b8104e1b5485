"""From data and options to agents, with the lag and the stride that the data calls for."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from ...settings.influence import AgentInputs, AgentOptions, SignalSettings, with_agent_options
from .columns import ring_grams
from .prepared import FEWEST_BLOCKS, Agents, TimedSettings, prepare
from .regression import correlation, pooled, regress
from .scales import neighbour_distance, shortest_stride

STRIDES, LAGS = (1, 2, 3, 4, 6, 8), (1, 2, 3, 4, 5, 6, 8, 10, 14)
_KEEP_SIGNALS = {"lag", "history", "seed", "workers"}  # options that change no signal
_KEEP_ROWS = _KEEP_SIGNALS | {"stride", "bins"}
_PLAIN = 1e-5  # a p-value that leaves no need for a longer step, which would only blur distances
_STRONG = 0.2, 0.1  # a correlation and p that leave none either, as where a few blocks dominate
_CHOICE_ALPHA = 0.005  # over all tries, so that choosing adds little to the tests' own 1%
NEAR_PEAK = 0.75  # of the most information; a longer step for less gain only blurs the distances
_TRIAL_SAMPLES = 30_000
_MANY_NEIGHBOURS = 60


@with_agent_options
def as_agents(data: Any, **options: Unpack[AgentOptions]) -> Agents:
    """Prepare a track table or a vector field for the influence measures.

    Every measure takes these options, and takes the result in place of `data`, to save the work.

    Parameters
    ----------
    data : DataFrame, Dataset or Agents
        Tracks, or a field from `piv`. Agents keep their own options but for those that are given.
    **options

    Returns
    -------
    Agents

    Examples
    --------
    >>> import napari_infoflow as nif
    >>> agents = nif.as_agents(nif.simulate(30, 20), bins=4)
    >>> later = nif.as_agents(agents, lag=2)
    >>> later.attrs["bins"], later.attrs["lag"]
    (4, 2)
    """
    before = data if isinstance(data, Agents) else None
    given: dict[str, Any] = (
        dict(before.settings) | dict(before.inputs) if before else {}
    ) | options
    inputs = AgentInputs(**{name: given.pop(name, None) for name in AgentInputs.model_fields})
    asked = SignalSettings(**given)
    settings = TimedSettings(**dict(asked) | {"lag": asked.lag or 1, "stride": asked.stride or 1})
    if before:
        agents = _changed(before, settings, inputs)
    else:
        # A shallow copy costs nothing, and later edits of the user's table do not reach it.
        own = data.copy(deep=False) if isinstance(data, pd.DataFrame | xr.Dataset) else data
        agents = prepare(own, settings, inputs)
    if asked.lag or asked.stride:
        return agents
    return _timed(agents, **best_time_step(agents) or {"stride": shortest_stride(agents.rows)})


def _changed(before: Agents, settings: TimedSettings, inputs: AgentInputs) -> Agents:
    changed = {name for name, value in settings if value != getattr(before.settings, name)}
    changed |= {name for name, value in inputs if value is not getattr(before.inputs, name)}
    if changed <= _KEEP_SIGNALS:
        return replace(before, settings=settings, inputs=inputs) if changed else before
    return prepare(before.data, settings, inputs, before if changed <= _KEEP_ROWS else None)


def _timed(agents: Agents, **step: int) -> Agents:
    return _changed(agents, agents.settings.model_copy(update=step), agents.inputs)


def best_time_step(agents: Agents) -> dict[str, int] | None:
    """The shortest step, unless that shows little and a longer one clearly shows more.

    It is None where no step shows anything.
    """
    shortest = {"lag": 1, "stride": shortest_stride(agents.rows)}
    agents = _timed(agents, **shortest)
    near = neighbour_distance(agents.rows, 6)
    # A tracker's mix-ups show at every step, and best at long ones.
    mixed = agents.resolution if agents.confusion[0] else 0.0
    first = _evidence(agents, near, mixed)
    # Where each cell heeds a great many others, the nearest few say little at any step.
    if _is_plain(*first) or _is_plain(
        *_evidence(agents, neighbour_distance(agents.rows, _MANY_NEIGHBOURS, 0.5), mixed)
    ):
        return shortest
    steps = [shortest | {"lag": lag} for lag in LAGS]
    if "motion" in (agents.source.kind.origin, agents.target.kind.origin):
        steps += [{"lag": 1, "stride": n * shortest["stride"]} for n in STRIDES[1:]]
    steps.sort(key=lambda step: step["lag"] * step["stride"])
    trials = [first, *(_evidence(_timed(agents, **step), near, mixed) for step in steps[1:])]
    informations, p_values = np.transpose(trials)
    if p_values.min() * len(trials) > _CHOICE_ALPHA:
        return None
    informations[p_values > _CHOICE_ALPHA] = 0
    return steps[np.argmax(informations >= NEAR_PEAK * informations.max())]


def _is_plain(information: float, p_value: float) -> bool:
    return p_value < _PLAIN or (p_value < _STRONG[1] and information > _STRONG[0] ** 2)


def _evidence(agents: Agents, near: float, mixed: float) -> tuple[float, float]:
    """The squared correlation and the p-value of the clearest law from `mixed` out to `near`."""
    if agents.n_blocks * (agents.tiles.max() + 1) < FEWEST_BLOCKS:
        return 0.0, 1.0
    inner = max(agents.footprint, mixed)
    outer = max(near + agents.footprint - agents.rows.footprint, 1.5 * inner)
    edges = np.array([inner, (inner + outer) / 2, outer])
    grams = pooled([ring_grams(agents, edges, _TRIAL_SAMPLES)])
    if grams.n_blocks < FEWEST_BLOCKS:
        return 0.0, 1.0
    trials = []
    for columns in (grams.signal, grams.towards)[: 1 + bool(len(grams.towards))]:
        matrices = grams.of(columns[1:], ignoring=columns[:1])
        for shape in np.array([[1.0, 0], [1, 1]]):
            fit = regress(matrices, shape[None])
            # Steps that neighbours take back again are a shake of the picture, and no law.
            shake = columns is grams.signal and agents.source.kind.is_direction and fit.value[0] < 0
            trials.append((1.0 if shake else fit.p[0], correlation(matrices.sum(0), shape) ** 2))
    p_value, information = min(trials)
    return information, float(len(trials) * p_value)
