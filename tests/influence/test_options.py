"""The options that all measures share: prepared agents take them, and `help` shows them."""

import inspect
from typing import get_type_hints

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import napari_infoflow as nif
from napari_infoflow import influence, info
from napari_infoflow.settings.influence import AgentInputs, AgentOptions, SignalSettings
from napari_infoflow.settings.modes import DecompositionSettings, PairOptions, SearchOptions
from napari_infoflow.settings.simulation import (
    RenderOptions,
    RenderSettings,
    SimulationOptions,
    SimulationSettings,
)
from napari_infoflow.simulation import zone_labels

TRACKS = nif.simulate(40, 60, box=150)
HALVES = np.tile(1 + np.arange(150) // 75, (150, 1))


def functions(package):
    return list(filter(inspect.isfunction, (getattr(package, name) for name in package.__all__)))


@pytest.mark.parametrize(
    "options",
    [
        {"lag": 2, "history": 2},
        {"stride": 2, "bins": 3},
        {"signal": "turn", "frames": range(5, 50)},
        {"remove_drift": False},
        {"regions": HALVES},
        {"signal": "intensity", "image": np.random.default_rng(0).random((60, 150, 150))},
    ],
    ids=list,
)
def test_prepared_agents_take_further_options_and_keep_their_own(options):
    agents = nif.as_agents(TRACKS, bins=4, seed=3)
    before = nif.te_vs_cutoff(agents)
    fresh = nif.te_vs_cutoff(TRACKS, **{"bins": 4, "seed": 3} | options)
    xr.testing.assert_identical(nif.te_vs_cutoff(agents, **options), fresh)
    xr.testing.assert_identical(nif.te_vs_cutoff(agents), before)


def test_another_time_step_reuses_what_it_can():
    agents = nif.as_agents(TRACKS, regions=HALVES)
    assert nif.as_agents(agents, lag=1) is agents
    assert nif.as_agents(agents, lag=3, history=2).source is agents.source
    assert nif.as_agents(agents, stride=2).rows is agents.rows


def test_later_edits_of_the_table_do_not_reach_prepared_agents():
    tracks = TRACKS.copy()
    agents = nif.as_agents(tracks)
    tracks["x"] = 0.0
    again = nif.as_agents(agents, signal="turn")
    np.testing.assert_array_equal(again.rows.points, agents.rows.points)


def test_the_scans_over_time_steps_take_agents():
    agents, tried = nif.as_agents(TRACKS, bins=3), {"strides": [1, 2], "lags": [1, 2]}
    scan = nif.scan_time_steps(TRACKS, bins=3, **tried)
    pd.testing.assert_frame_equal(nif.scan_time_steps(agents, **tried), scan)
    curve = nif.modes_vs_lag(TRACKS, [1, 2], 56, bins=3, stride=2)
    xr.testing.assert_identical(nif.modes_vs_lag(agents, [1, 2], 56, stride=2), curve)


def test_a_scan_needs_values_to_try():
    with pytest.raises(nif.InputError, match="At least one"):
        nif.scan_time_steps(TRACKS, lags=[])


def test_an_extra_takes_its_own_lag():
    settings = {"influence": {"radius": 56}, "extras": {"influence_by_direction": {"lag": 2}}}
    extra = nif.analyze(TRACKS, settings).extras["influence_by_direction"]
    pd.testing.assert_frame_equal(extra, nif.influence_by_direction(TRACKS, 56, lag=2))


@pytest.mark.parametrize(
    ("options", "models", "own"),
    [
        (AgentOptions, [SignalSettings, AgentInputs], ""),
        (PairOptions, [SignalSettings, AgentInputs, DecompositionSettings], ""),
        (SearchOptions, [DecompositionSettings], "order"),
        (SimulationOptions, [SimulationSettings], "n_agents frames box radius speed noise memory"),
        (RenderOptions, [RenderSettings], ""),
    ],
)
def test_what_editors_see_is_in_step_with_the_models(options, models, own):
    fields = {k: v.annotation for model in models for k, v in model.model_fields.items()}
    hints = get_type_hints(options)
    assert hints.keys() == fields.keys() - set(own.split())
    converted = {"frames", "zones", "relay", "waves"}  # take more than they keep
    assert {name for name in hints if hints[name] != fields[name]} <= converted


@pytest.mark.parametrize("function", functions(influence))
def test_every_measure_shows_the_shared_options(function):
    parameters = inspect.signature(function).parameters
    for name, field in (SignalSettings.model_fields | AgentInputs.model_fields).items():
        assert parameters[name].default == field.default
        assert field.description in " ".join(function.__doc__.split())


@pytest.mark.parametrize(
    "function", [*functions(influence), *functions(info), nif.simulate, nif.render, zone_labels]
)
def test_help_describes_every_parameter_the_result_and_an_example(function):
    _, rest = inspect.getdoc(function).split("\nParameters\n----------\n")
    described, rest = rest.split("\nReturns\n-------\n")
    entries = (line.split(" : ")[0] for line in described.splitlines() if line[0] != " ")
    names = {name for entry in entries for name in entry.split(", ")}
    assert names == set(inspect.signature(function).parameters)
    assert "\nExamples\n--------\n>>> " in rest
