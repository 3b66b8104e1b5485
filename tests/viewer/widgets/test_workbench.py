"""One state behind all the pages: nothing is lost between them, and nothing is left over."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QAbstractButton, QApplication, QLabel

import napari_infoflow as nif
from napari_infoflow.analyses import declared
from napari_infoflow.viewer.layers.showing import record_of
from napari_infoflow.viewer.widgets.parts import gist
from napari_infoflow.viewer.widgets.plots import PlotView
from napari_infoflow.viewer.widgets.questions import FindingView
from napari_infoflow.viewer.widgets.workbench import PAGES, open_workbench


class User:
    """Presses only what can be seen."""

    def __init__(self, bench, qtbot, finish):
        self.bench, self.qtbot, self.finish = bench, qtbot, finish

    def press(self, text):
        (button,) = (
            button
            for button in self.bench.findChildren(QAbstractButton)
            if button.isVisible()
            and button.text().lstrip("▸▾ ") == text
            and button not in self.bench.tabs.buttons()
        )
        self.finish(self.bench.page, button)
        assert not self.bench.page.message.styleSheet(), self.bench.page.message.text()

    def go(self, name):
        self.finish(self.bench.page, self.bench.tabs.buttons()[list(PAGES).index(name)])
        return self.bench.page

    def type(self, editor, text):
        line = getattr(editor, "line", editor.native)
        line.selectAll()
        self.qtbot.keyClick(line, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(line, text)
        self.qtbot.keyClick(line, Qt.Key.Key_Return)
        self.finish(self.bench.page)

    def ask(self, name):
        self.bench.page.questions.expand()
        self.bench.page.questions.choice.value = name
        self.press("Show")

    def on_pages(self):
        """The pages that show an answer or a plot."""
        showing = []
        for name in PAGES:
            page = self.go(name)
            texts = [page.answer.text()] if hasattr(page, "answer") else []
            texts += [found.answer.text() for found in page.findChildren(FindingView)]
            if any(texts) or any(plot.isVisible() for plot in page.findChildren(PlotView)):
                showing.append(name)
        return showing


@pytest.fixture
def user(bench, qtbot, finish):
    bench.open("Analyse movie")
    return User(bench, qtbot, finish)


@pytest.fixture(scope="module")
def flock():
    return np.asarray(nif.render(nif.simulate(120, 40, 256, 48, 2, seed=1)))


def names(viewer):
    return {layer.name for layer in viewer.layers}


def through_every_page(user):
    """Yields each page once its main button has been pressed."""
    steps = {
        "Analyse movie": "Analyse movie",
        "Flow": "Measure flow",
        "Cells": "Track cells",
        "Alignment": "Score",
        "Influence": "Find radius and leaders",
        "Modes": "Map the kinds of influence",
        "Fronts and waves": "Find waves",
    }
    for name, button in steps.items():
        page = user.go(name)
        if name == "Influence":
            page.choice.picker.value = page.state.flow
        user.press(button)
        yield page
    yield user.go("Save")


def test_one_calibration_a_new_window_and_another_movie_leave_nothing_stale(
    user, viewer, flock, drifting, choose, tmp_path
):
    state, bench = user.bench.state, user.bench
    movie = viewer.add_image(flock, name="a")
    state.movie.mask_picker.value = viewer.add_shapes([[(2, 2), (250, 250)]], name="mask")
    user.type(state.movie.form.editors["pixel_size"], "0.5")
    user.type(state.movie.form.editors["frame_interval"], "30 min")
    assert "0.5 µm/px, a frame every 30 min" in state.movie.description.text()
    list(through_every_page(user))
    for layer in (state.flow, state.tracks):
        attrs = record_of(layer)["data"].attrs
        assert (attrs["pixel_size"], attrs["frame_interval"]) == (0.5, 1800)
    assert "µm/h" in user.go("Flow").answer.text() and not bench.notice.text()
    for question in ("divergence", "kymograph", "velocity_correlation"):
        user.ask(question)
    user.go("Cells")
    user.ask("track_statistics")
    user.go("Influence")
    user.type(state.choice.form.editors["lag"], "2")
    assert "“Lag” changed" in bench.notice.text()
    assert user.on_pages() == list(PAGES)[:8]

    user.go("Save")
    folder = choose(tmp_path / "all")
    user.press("Export all…")
    files = {path.name for path in folder.rglob("*")}
    assert files >= {"leaders.csv", "kymograph.csv", "kymograph.svg", "divergence.tif"}
    assert files >= {"velocity_correlation.csv", "mode_map.csv", "alignment.csv", "waves.csv"}
    assert "track_statistics_of_tracks.csv" in files

    user.go("Flow")
    user.type(state.flow_form.editors["window"], "40")
    assert "“Window (px)” changed" in bench.notice.text()
    user.press("Measure flow")
    assert names(viewer) == {"a", "mask", "a flow", "a tracks", "a tracks cell speed"}
    assert user.on_pages() == ["Flow", "Cells", "Save"] and not bench.notice.text()
    assert "40 px" in user.go("Flow").answer.text()
    assert not bench.page.questions.finding.answer.text()

    viewer.add_image(drifting, name="b")
    assert user.on_pages() == []
    assert state.movie.mask_picker.value is None and state.settings() == nif.Settings()
    user.go("Flow")
    user.press("Measure flow")
    assert "px/frame" in bench.page.answer.text() and state.choice.form.get().lag is None

    state.movie.picker.value = movie
    assert "µm/h" in user.go("Flow").answer.text()
    assert (state.flow_form.get().window, state.choice.form.get().lag) == (40, 2)
    assert state.movie.mask_picker.value.name == "mask" and not bench.notice.text()
    viewer.layers.remove("a tracks")
    user.go("Cells")
    assert "a tracks cell speed (input removed)" in viewer.layers and not bench.page.answer.text()


def test_at_1366_by_768_nothing_is_cut_off_or_out_of_sight(
    real_viewer, qtbot, finish, flock, choose, tmp_path
):
    real_viewer.window.set_geometry(0, 0, 1366, 768)
    real_viewer.add_image(flock, name="a", scale=(600, 0.5, 0.5), units=("s", "um", "um"))
    bench = open_workbench(real_viewer, "Analyse movie")
    user = User(bench, qtbot, finish)

    def check(page):
        qtbot.wait(120)
        view = bench.rows.parentWidget().parentWidget()
        view.parentWidget().verticalScrollBar().setValue(0)
        assert bench.window().height() <= 768 and bench.width() <= 400
        main = page.buttons["waves"] if hasattr(page, "buttons") else page.run_button
        answer = page.finding.answer if hasattr(page, "buttons") else page.answer
        for part in (main, getattr(answer, "lines", answer)):
            assert part.isVisible(), page
            assert part.mapTo(view, QPoint(0, part.height())).y() <= view.height(), page
        for part in bench.findChildren((QLabel, QAbstractButton)):
            if part.text() and not part.visibleRegion().isEmpty():
                wraps = isinstance(part, QLabel) and part.wordWrap()
                assert part.mapTo(bench, QPoint(part.width(), 0)).x() <= bench.width(), part.text()
                if wraps:
                    assert part.height() >= part.heightForWidth(part.width()), part.text()
                else:
                    assert part.width() >= part.sizeHint().width(), part.text()
        for plot in filter(PlotView.isVisible, page.findChildren(PlotView)):
            label = plot.getAxis("left").label
            assert label.boundingRect().width() <= plot.plotItem.vb.height() + 20, (
                label.toPlainText()
            )

    for page in through_every_page(user):
        check(page)
    user.go("Simulate").form.put(frames=3)
    user.press("Simulate")
    check(bench.page)
    (inputs := choose(tmp_path / "inputs")).mkdir()
    nif.simulate(60, 20, 200, 40, 2).to_csv(inputs / "cells.csv", index=False)
    user.go("Batch")
    user.press("Add folder…")
    choose(tmp_path / "results")
    user.press("choose…")
    user.press("Run batch")
    check(bench.page)


@pytest.mark.parametrize("stated", ["in the file", "typed"])
def test_the_scale_bar_shows_microns_and_everything_stays_on_the_movie(
    user, viewer, drifting, tmp_path, stated
):
    path, state = tmp_path / "cells.tif", user.bench.state
    scale = {"imagej": True, "resolution": (2, 2), "metadata": {"axes": "TYX", "unit": "um"}}
    tifffile.imwrite(path, drifting.astype("f4"), **(scale if stated == "in the file" else {}))
    (movie,) = viewer.open(path, plugin="napari")
    spot = viewer.add_points([(2, 40, 60)])
    user.go("Flow")
    if stated == "typed":
        assert not viewer.canvas.overlays.scale_bar.visible
        for size in ("3", "0.5"):
            user.type(state.movie.form.editors["pixel_size"], size)
    user.press("Measure flow")
    assert viewer.canvas.overlays.scale_bar.visible
    for layer in (movie, spot, state.flow):
        assert str(layer.units[-1]) == "micrometer"
        assert layer.data_to_world((2, 40, 60)) == pytest.approx((2, 20, 30))
    assert float(record_of(state.flow)["data"]["vy"].median()) == pytest.approx(1, abs=0.02)

    user.type(state.movie.form.editors["pixel_size"], "")
    assert movie.scale[-1] == spot.scale[-1] == (1 if stated == "typed" else 0.5)
    assert ("“Pixel size" in user.bench.notice.text()) == (stated == "typed")


def test_tracks_that_were_opened_first_take_the_typed_calibration(user, viewer, flock, tmp_path):
    tracks = nif.simulate(120, 40, 256, 48, 2, seed=1)
    tracks.to_csv(tmp_path / "spots.csv", index=False)
    viewer.add_image(flock)
    user.bench.opener.open(tmp_path / "spots.csv")
    user.go("Flow")
    for size in ("3", "0.5"):
        user.type(user.bench.state.movie.form.editors["pixel_size"], size)
    page = user.go("Influence")
    user.press("Find radius and leaders")
    assert page.shown.result.radius.radius == pytest.approx(24, rel=0.1)
    circle = viewer.layers["spots radius"]
    cell = tracks[tracks["track_id"] == circle.features["track_id"][0]].iloc[0]
    assert circle.data_to_world(circle.data[0])[1:] == pytest.approx(list(cell[["y", "x"]] / 2))


def test_a_saved_result_brings_back_the_calibration_that_was_typed(user, viewer, flock, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", flock[:12])
    settings = nif.Settings(stack={"pixel_size": 0.5}, tracking={"track_cells": False})
    nif.add_to_viewer(viewer, nif.analyze(tmp_path / "a.tif", settings))
    page = user.go("Influence")
    user.finish(page)
    assert viewer.canvas.overlays.scale_bar.visible and not user.bench.notice.text()
    user.press("Find radius and leaders")
    assert viewer.layers["a"].scale[-1] == viewer.layers["a flow"].scale[-1] == 0.5
    assert viewer.layers["a leader score"].extent.world[1, -1] == pytest.approx(128, abs=10)


def test_an_error_is_beside_its_cause(user, viewer, drifting, qtbot):
    def gap(message, control):
        qtbot.wait(20)
        assert message.isVisible()
        return (
            message.mapToGlobal(QPoint()).y() - control.mapToGlobal(QPoint(0, control.height())).y()
        )

    page = user.go("Flow")
    page.run_button.click()
    assert "Open a movie" in page.message.text() and 0 <= gap(page.message, page.run_button) < 10
    viewer.add_image(drifting)
    form = page.movie.form
    user.type(form.editors["frame_interval"], "30 parsecs")
    page.run_button.click()
    assert "Frame interval" in form.problem.text() and not page.message.text()
    assert 0 <= gap(form.problem, form.editors["frame_interval"].native) < 10
    user.type(form.editors["frame_interval"], "0,5 h")
    assert form.get().frame_interval == 1800 and not form.problem.isVisible()


def test_a_colour_bar_has_a_caption_and_an_empty_map_neither(user, viewer, drifting, add_tracks):
    viewer.add_image(drifting, name="a", scale=(1800, 0.5, 0.5), units=("s", "um", "um"))
    user.go("Flow")
    user.press("Measure flow")
    user.ask("speed")
    speed, caption = viewer.layers["a flow speed"], viewer.canvas.overlays["infoflow"]
    assert speed.colorbar.visible and caption.visible and caption.text == "Speed (µm/h)"
    assert np.nanmedian(speed.data) == pytest.approx(np.hypot(2, 3), abs=0.05)
    assert float(record_of(speed)["data"].median()) == pytest.approx(
        np.hypot(2, 3) / 3600, rel=0.02
    )
    speed.visible = False
    assert not caption.visible

    viewer.layers.clear()
    add_tracks(nif.simulate(60, 30, 200, 0, 2))
    user.go("Influence")
    user.press("Find radius and leaders")
    assert not viewer.layers["cells leader score"].face_colorbar.visible and not caption.visible


def test_a_plot_is_saved_with_its_numbers(user, viewer, drifting, choose, tmp_path):
    viewer.add_image(drifting)
    page = user.go("Flow")
    user.press("Measure flow")
    page.questions.forms["kymograph"].put(quantity="vx")
    user.ask("kymograph")
    picture = choose(tmp_path / "kymograph.svg")
    user.press("Save…")
    table = pd.read_csv(tmp_path / "kymograph.svg.csv")
    assert "<svg" in picture.read_text("utf-8") and "(px/frame)" in table.columns[-1]
    assert table.iloc[:, -1].median() == pytest.approx(-3, abs=0.05)

    user.ask("velocity_correlation")
    user.press("Save…")
    curve = page.state.found(page.state.flow)["velocity_correlation"]
    table = pd.read_csv(tmp_path / "kymograph.svg.csv")
    np.testing.assert_allclose(table.iloc[: len(curve), 2], curve, rtol=1e-4)


@pytest.mark.parametrize(("page", "button"), [("Flow", "Measure flow"), ("Cells", "Track cells")])
def test_a_figure_and_a_movie_of_what_is_there(user, viewer, flock, choose, tmp_path, page, button):
    viewer.add_image(flock[:8])
    user.bench.state.movie.form.put(pixel_size=0.5, frames=(2, 7), crop=(20, 10, 200, 180))
    user.go(page)
    user.press(button)
    user.go("Save")
    figure = choose(tmp_path / "summary.svg")
    user.press("Summary figure…")
    assert "µm" in figure.read_text("utf-8")
    path = choose(tmp_path / "movie.gif")
    user.press("Movie…")
    with Image.open(path) as movie:
        assert movie.n_frames == 5


def test_clicked_cells_show_their_traces(user, viewer, add_tracks):
    tracks = nif.simulate(20, 12, 200, 0, 1).eval("erk = 5 + track_id + t % 2")
    add_tracks(tracks)
    viewer.dims.set_point(0, 0)
    page = user.go("Fronts and waves")
    page.reporter.value = "erk"
    user.press("Click cells for traces")
    for cell in (3, 7, 9, 7):  # a second click takes it away
        page.pick((0, *tracks.query("t == 0").set_index("track_id").loc[cell, ["y", "x"]]))
        user.finish(page)
    curves = [curve.yData.mean() for curve in page.finding.plots[0].listDataItems()]
    assert curves == pytest.approx([8.5, 14.5], rel=0.05)
    assert set(viewer.layers["cells traced"].features["track_id"]) == {3, 9}
    user.go("Flow")
    assert page.pick_button.text() == "Click cells for traces"


def test_the_script_reads_a_reporter_from_the_same_channel(user, viewer, flock_file):
    user.bench.opener.open(flock_file)
    user.go("Flow").movie.form.put(channel=1, frames=(0, 12))
    user.press("Measure flow")
    page = user.go("Fronts and waves")
    page.channels[0].number.value = 0
    page.ask(declared("traces"), cells=[300])
    user.go("Save")
    user.press("Copy as script")
    exec(QApplication.clipboard().text(), script := {})
    trace = page.state.found(page.state.flow)["traces"]
    assert len(trace) and trace["value"].mean() == pytest.approx(24.5, abs=2)  # channel 0's noise
    pd.testing.assert_frame_equal(script["result"].extras["traces"], trace)


def test_the_gist_keeps_the_interval_and_the_doubt_and_drops_the_method():
    doubtful = "Cells move together over 3 µm. A drift would do the same."
    assert gist(f"{doubtful} Measured on heading, lag 1 frame.") == doubtful
    whole = "It reaches 4.5 µm (95% interval 4.1 to 5 µm; heading, lag 1 frame), and drops. More."
    assert gist(whole) == "It reaches 4.5 µm (95% interval 4.1 to 5 µm), and drops."
    assert gist("2 of 9 cells lead (heading, lag 2 frames). 3 may.") == "2 of 9 cells lead."
