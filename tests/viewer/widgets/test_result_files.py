import numpy as np
import pytest
from qtpy.QtWidgets import QApplication

import napari_infoflow as nif
from napari_infoflow.cli import main
from napari_infoflow.viewer.widgets.analyse import AnalyseWidget
from napari_infoflow.viewer.widgets.flow import FlowWidget
from napari_infoflow.viewer.widgets.influence import InfluenceWidget


def same_numbers(one, other):
    return (
        one.field.equals(other.field)
        and one.leaders.equals(other.leaders)
        and one.radius.curve.equals(other.radius.curve)
        and one.radius.interval == other.radius.interval
    )


def test_widget_script_and_command_line_agree(
    open_dock, viewer, finish, choose, flock_file, tmp_path
):
    flow, dock = open_dock(FlowWidget), open_dock(InfluenceWidget)
    movie = viewer.open(flock_file, plugin="napari")[0]
    viewer.add_shapes(
        [[(20, 30), (20, 300), (330, 300), (330, 30)]], shape_type="ellipse", name="mask"
    )
    flow.movie.mask_picker.value = viewer.layers["mask"]
    flow.movie.form.put(channel=1, frames=(2, 40), crop=(10, 5, 360, 350))
    flow.form.put(window=20)
    finish(flow, flow.run_button)
    dock.choice.form.put(signal="intensity", target_signal="heading", seed=4)
    dock.choice.channels["signal"].number.value = 0
    finish(dock, dock.run_button)
    shown = dock.shown.result
    assert 0.3 < shown.mask.mean() < 0.7 and shown.calibration.unit == "µm"

    choose(tmp_path / "it's.toml")
    finish(dock, dock.files.script_button)
    script = {}
    exec(QApplication.clipboard().text(), script)
    assert same_numbers(script["result"], shown)

    settings = choose(tmp_path / "tuned.toml")
    finish(dock, dock.files.save_settings_button)
    with pytest.raises(SystemExit, match="0"):
        main(["run", str(flock_file), "-o", str(tmp_path / "out"), "--settings", str(settings)])
    assert same_numbers(nif.load(tmp_path / "out" / "result.nc"), shown)

    viewer.layers.clear()
    viewer.add_layer(movie)
    one_click = open_dock(AnalyseWidget)
    flow.form.put(window=32)
    flow.movie.form.put(channel=0)
    dock.choice.form.put(signal="speed", seed=9)
    finish(one_click, one_click.files.load_settings_button)
    finish(flow, flow.run_button)
    finish(dock, dock.run_button)
    assert same_numbers(dock.shown.result, shown) and dock.shown.result is not shown
    finish(one_click, one_click.run_button)
    assert same_numbers(one_click.shown.result, shown)


def test_save_open_export_and_report(
    open_dock, viewer, finish, choose, qtbot, add_tracks, led_tracks, tmp_path
):
    dock = open_dock(InfluenceWidget)
    finish(dock, dock.files.save_button)
    assert "no result yet" in dock.message.text()
    add_tracks(led_tracks[led_tracks["t"] < 60], name="it's \"<b>")
    finish(dock, dock.run_button)
    result, answer = dock.shown.result, dock.answer.text()

    finish(dock, dock.files.script_button)
    script = {"viewer": viewer}
    exec(QApplication.clipboard().text(), script)
    assert script["result"].leaders.equals(result.leaders)

    choose(tmp_path / "saved")
    finish(dock, dock.files.save_button)
    assert nif.load(tmp_path / "saved.nc") == result
    finish(dock, dock.files.save_button)  # the dialog did not ask about this name
    assert "exists already" in dock.message.text()
    finish(dock, dock.files.report_button)
    assert str(result.radius).split(" (")[0] in (tmp_path / "saved.html").read_text("utf-8")
    finish(dock, dock.files.export_button)
    assert (tmp_path / "saved" / "leaders.csv").exists()

    viewer.layers.clear()
    qtbot.waitUntil(lambda: not dock.answer.text())
    choose(tmp_path / "saved.nc")
    finish(dock, dock.files.open_button)
    qtbot.waitUntil(lambda: dock.answer.text() == answer)
    assert dock.plots.isVisible()


def test_a_signal_movie_with_no_file_is_not_saved_as_settings(
    open_dock, viewer, finish, choose, add_tracks, led_tracks, tmp_path
):
    dock = open_dock(InfluenceWidget)
    viewer.add_image(np.zeros((200, 40, 40)))
    add_tracks(led_tracks)
    dock.choice.form.put(signal="intensity")
    choose(tmp_path / "settings.toml")
    finish(dock, dock.files.save_settings_button)
    assert "not a whole file" in dock.message.text() and not list(tmp_path.iterdir())
