import numpy as np
import pytest
from qtpy.QtWidgets import QApplication

import napari_infoflow as nif
from napari_infoflow.cli import main


def same_numbers(one, other):
    return (
        one.field.equals(other.field)
        and one.leaders.equals(other.leaders)
        and one.radius.curve.equals(other.radius.curve)
        and one.radius.interval == other.radius.interval
    )


def test_widget_script_and_command_line_agree(
    open_page, viewer, finish, choose, flock_file, tmp_path
):
    flow, page, files = map(open_page, ("Flow", "Influence", "Save"))
    movie = viewer.open(flock_file, plugin="napari")[0]
    viewer.add_shapes(
        [[(20, 30), (20, 300), (330, 300), (330, 30)]], shape_type="ellipse", name="mask"
    )
    flow.movie.mask_picker.value = viewer.layers["mask"]
    flow.movie.form.put(channel=1, frames=(2, 40), crop=(10, 5, 360, 350))
    flow.form.put(window=20)
    finish(flow, flow.run_button)
    page.choice.form.put(signal="intensity", target_signal="heading", seed=4)
    page.choice.channels["signal"].number.value = 0
    finish(page, page.run_button)
    shown = page.shown.result
    assert 0.3 < shown.mask.mean() < 0.7 and shown.calibration.unit == "µm"

    choose(tmp_path / "it's.toml")
    finish(page, files.script_button)
    script = {}
    exec(QApplication.clipboard().text(), script)
    assert same_numbers(script["result"], shown)

    settings = choose(tmp_path / "tuned.toml")
    finish(page, files.save_settings_button)
    with pytest.raises(SystemExit, match="0"):
        main(["run", str(flock_file), "-o", str(tmp_path / "out"), "--settings", str(settings)])
    assert same_numbers(nif.load(tmp_path / "out" / "result.nc"), shown)

    viewer.layers.clear()
    viewer.add_layer(movie)
    one_click = open_page("Analyse movie")
    flow.form.put(window=32)
    flow.movie.form.put(channel=0)
    page.choice.form.put(signal="speed", seed=9)
    finish(one_click, files.load_settings_button)
    finish(flow, flow.run_button)
    finish(page, page.run_button)
    assert same_numbers(page.shown.result, shown) and page.shown.result is not shown
    finish(one_click, one_click.run_button)
    assert same_numbers(one_click.state.shown.result, shown)


def test_save_open_export_and_report(
    open_page, viewer, finish, choose, qtbot, add_tracks, led_tracks, tmp_path
):
    files, page = map(open_page, ("Save", "Influence"))
    finish(page, files.save_button)
    assert "no result yet" in files.message.text()
    add_tracks(led_tracks[led_tracks["t"] < 60], name="it's \"<b>")
    finish(page, page.run_button)
    result, answer = page.shown.result, page.answer.text()

    finish(page, files.script_button)
    script = {"viewer": viewer}
    exec(QApplication.clipboard().text(), script)
    assert script["result"].leaders.equals(result.leaders)

    choose(tmp_path / "saved")
    finish(page, files.save_button)
    assert nif.load(tmp_path / "saved.nc") == result
    finish(page, files.save_button)  # the dialog did not ask about this name
    assert "exists already" in files.message.text()
    finish(page, files.report_button)
    assert str(result.radius).split(" (")[0] in (tmp_path / "saved.html").read_text("utf-8")
    finish(page, files.export_button)
    assert (tmp_path / "saved" / "leaders.csv").exists()

    viewer.layers.clear()
    qtbot.waitUntil(lambda: not page.answer.text())
    choose(tmp_path / "saved.nc")
    finish(page, files.open_button)
    qtbot.waitUntil(lambda: page.answer.text() == answer)
    assert page.plots.isVisible()


def test_a_signal_movie_with_no_file_is_not_saved_as_settings(
    open_page, viewer, finish, choose, add_tracks, led_tracks, tmp_path
):
    files, page = map(open_page, ("Save", "Influence"))
    viewer.add_image(np.zeros((200, 40, 40)))
    add_tracks(led_tracks)
    page.choice.form.put(signal="intensity")
    choose(tmp_path / "settings.toml")
    finish(page, files.save_settings_button)
    assert "not a whole file" in files.message.text() and not list(tmp_path.iterdir())
