import inspect

import numpy as np
import pandas as pd
import pytest

import napari_infoflow as nif
from napari_infoflow import InputError, Settings, analyses, cli
from napari_infoflow.analyses import AgentValues, Column, Declaration, Measure
from napari_infoflow.core.plot import Plot, Series
from napari_infoflow.core.rows import frame_steps, length
from napari_infoflow.pipeline import Sample, exports
from napari_infoflow.settings.base import SettingsModel, option


class Factor(SettingsModel):
    factor: float = option(1.0, "Factor", "What the paces are multiplied by.", essential=True)


def paces(agents, factor=1.0):
    return agents.rows.table(
        pace=factor * agents.rows.mean_by_agent(length(frame_steps(agents.rows)))
    )


PACE = Column("Pace", "{length}")
TOY = Declaration(
    name="paces",
    title="Length of a pace",
    question="How far does each cell go in a frame?",
    function=paces,
    options=Factor,
    columns={"pace": PACE},
    sentence=lambda table: f"A typical pace is {table['pace'].median():.1f} long.",
    layers=lambda table: [AgentValues("paces", table, "pace", PACE.heading(table), (0, 9))],
    plots=lambda table: {
        "": Plot(
            "Cell", PACE.heading(table), (Series(table.index, table["pace"]),), caption="By id"
        )
    },
    measures={"pace": Measure(PACE, lambda table: table["pace"].median())},
)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    analyses.register(TOY)
    yield
    analyses.unregister("paces")


@pytest.fixture(scope="module")
def tracks():
    return nif.simulate(70, 40, 192, 48, 2, seed=1)


def infoflow(*arguments):
    with pytest.raises(SystemExit) as stop:
        cli.main(arguments)
    return stop.value.code or 0


def test_one_declaration_reaches_settings_command_export_and_report(toy, tracks, tmp_path, capsys):
    infoflow("run", "--help")
    assert "paces" in capsys.readouterr().out
    with pytest.raises(InputError, match="Did you mean factor"):
        Settings.parse("[extras.paces]\nfactr = 3")
    Settings(extras={"paces": {"factor": 3}}).to_toml("s.toml")
    tracks.to_csv("t.csv", index=False)
    options = "--settings", "s.toml", "--extra", "paces", "--pixel-size", "0.5"
    assert infoflow("run", "t.csv", "-o", "out", *options) == 0

    assert Settings.from_toml("out/settings.toml").extras == {"paces": {"factor": 3}}
    np.testing.assert_allclose(pd.read_csv("out/paces.csv")["pace (µm)"], 3 * 2 * 0.5)
    for name in ("paces", "paces_pace"):
        assert "Pace (µm)" in (tmp_path / f"out/plots/{name}.svg").read_text("utf-8")
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "A typical pace is 3.0 long." in page
    assert "Length of a pace. By id" in page


def test_a_batch_compares_a_declared_measure(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "figures", lambda result: {})
    samples = []
    for seed, speed in enumerate([1.0, 1.2, 3.0, 3.2]):
        nif.simulate(40, 25, 150, 45, speed, seed=seed).to_csv(f"{seed}.csv", index=False)
        samples.append(Sample(f"{seed}.csv", "fast" if speed > 2 else "slow"))
    batch = nif.run_batch(samples, "out", Settings(extras={"paces": {}}))
    assert pd.read_csv("out/movies.csv")["pace (px)"].tolist() == pytest.approx([1, 1.2, 3, 3.2])
    assert "The pace is 2 px larger in “fast” than in “slow”" in str(batch)
    assert (tmp_path / "out/comparison_pace.svg").exists()
    assert 'alt="pace"' in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_name_is_registered_once_and_can_be_taken_back(toy):
    with pytest.raises(InputError, match="already"):
        analyses.register(TOY)
    analyses.unregister("paces")
    with pytest.raises(InputError, match="not one of the extras"):
        Settings(extras={"paces": {}})
    assert infoflow("run", "t.csv", "-o", "out", "--extra", "paces")
    analyses.register(TOY)


@pytest.mark.parametrize("name", analyses.extra_names())
def test_a_declaration_has_its_functions_options_and_defaults(name):
    found = analyses.declared(name)
    _, *parameters = inspect.signature(found.function).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.kind is not p.VAR_KEYWORD}
    assert (found.name, found.takes_radius) == (name, "radius" in defaults)
    own = {k: tuple(v) if isinstance(v, range) else v for k, v in defaults.items()}
    shared = {"radius", "kind", *inspect.signature(nif.as_agents).parameters}
    assert found.options().model_dump() == {k: own[k] for k in own.keys() - shared}


def test_a_misspelt_or_misplaced_option_is_refused():
    for extras, message in [
        ({"strongest_links": {"cuont": 5}}, "Did you mean count"),
        ({"agent_radii": {"radius": 5}}, "radius is not an option"),
        ({"speed": {"lag": 2}}, "It has none"),
        ({"mode_map": {"history": 4}}, "states"),
    ]:
        with pytest.raises(InputError, match=message):
            Settings(extras=extras)
    assert Settings(influence={"bins": 3}, extras={"mode_map": {"history": 4}})


def test_options_survive_their_file():
    options = {"lags": range(1, 3), "frames": range(3, 9), "pair": (1, 2), "radius": np.float32(9)}
    settings = Settings(extras={"modes_vs_lag": options, "te_vs_cutoff": {"cutoffs": np.r_[1, 2]}})
    assert Settings.parse(settings.to_toml()) == settings
    assert settings.extras["modes_vs_lag"]["frames"] == [3, 9]


def test_an_extra_takes_the_shared_options(tracks):
    options = {"lag": 2, "radius": 40, "workers": 1}
    result = nif.analyze(tracks, Settings(extras={"influence_by_direction": options}))
    expected = nif.influence_by_direction(tracks, **options)
    pd.testing.assert_frame_equal(result.extras["influence_by_direction"], expected)
    assert not expected.equals(nif.influence_by_direction(tracks, 40))


def test_single_pairs_are_plotted_on_the_scale_of_the_pooled_curves(tracks):
    radius = nif.interaction_radius(tracks)
    plots = analyses.radius_plots(radius, radius.curve)
    for name in ("te_vs_cutoff", "slope"):
        *_, pooled, pairs = plots[name].series
        assert pairs.colour == "pink"
        np.testing.assert_array_equal(pairs.y, pooled.y)
    assert plots["slope"].y_label == "Slope (millibit/px)"
    np.testing.assert_allclose(pooled.y, 1000 * radius.curve["slope"])
