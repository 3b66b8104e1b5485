import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from napari.utils._proxies import PublicOnlyProxy
from npe2 import PluginManifest

import napari_infoflow as nif

MANIFEST = PluginManifest.from_distribution("napari-infoflow")


def test_the_manifest_names_only_what_exists():
    MANIFEST.validate_imports()
    assert not any("tif" in p for r in MANIFEST.contributions.readers for p in r.filename_patterns)


def test_each_menu_entry_opens_its_page_of_one_dock_which_draws_through_every_change(
    real_viewer, finish, qtbot, ask, tmp_path
):
    viewer = real_viewer
    viewer.window.resize(1366, 768)
    movie, _ = viewer.open_sample("napari-infoflow", "flock")
    for widget in MANIFEST.contributions.widgets:
        bench = viewer.window.add_plugin_dock_widget(MANIFEST.name, widget.display_name)[1].bench
        qtbot.waitUntil(lambda: list(viewer.window.dock_widgets) == ["InfoFlow"])
        assert bench.pages[widget.display_name].isVisible()
    assert len(bench.pages) == len(bench.tabs.buttons())
    assert bench.minimumSizeHint().height() < 300

    flow, proxy = bench.open("Flow"), PublicOnlyProxy(viewer)
    flow.movie.form.put(frames=(58, 62))
    finish(flow, flow.preview.tick.native)
    qtbot.wait(50)
    for window in (16, 48, 24):  # fewer and more arrows in one layer
        flow.form.put(window=window)
        finish(flow, flow.run_button)
        qtbot.wait(50)
        assert not flow.message.text()
    ask(flow, "speed")  # after the preview's removal, napari alone crashes here
    ask(flow, "velocity_correlation")
    (plot,) = flow.questions.finding.plots
    dark = plot.backgroundBrush().color().lightness()
    viewer.theme = "light"
    assert plot.backgroundBrush().color().lightness() > dark + 100
    picture = viewer.screenshot(flash=False)[..., :3].astype(int)
    assert (np.ptp(picture, axis=-1) > 50).mean() > 0.01  # colour on the grey movie

    (tmp_path / "dropped.csv").write_text(
        "TRACK_ID,FRAME,POSITION_X,POSITION_Y\n1,0,5,6\n1,1,7,8\n"
    )
    movie.translate = (0, 10, 20)
    (dropped,) = viewer.open(tmp_path / "dropped.csv", plugin="napari-infoflow")
    assert dropped.data_to_world(dropped.data[1, 1:]) == pytest.approx((1, 18, 27))

    viewer.layers.clear()
    result = nif.analyze(nif.simulate(100, 60, 40, 3, 0.3))
    added = nif.add_to_viewer(proxy, result)
    assert added == list(viewer.layers) and nif.add_to_viewer(proxy, result) == added[1:]
    assert nif.analyze(proxy.layers[0]).leaders.equals(result.leaders)


def lines_printed_by(script, **environment):
    command = [sys.executable, Path(__file__).with_name(script)]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0 and "Traceback" not in run.stderr, run.stderr
    return run.stdout.splitlines()


def test_interruptions_under_numbas_workqueue(screen):
    printed = lines_printed_by("interrupt.py", NUMBA_THREADING_LAYER="workqueue")
    assert printed == [*["cancel"] * 2, *["remove"] * 2, *["undock"] * 2, "close"]


def test_napari_survives_the_closing_of_every_dock(screen):
    names = [widget.display_name for widget in MANIFEST.contributions.widgets]
    expected = [f"{name} {state} freed" for name in names for state in ("idle", "running")]
    assert len(names) == 10 and lines_printed_by("closing.py") == expected
