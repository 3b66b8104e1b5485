import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QPushButton


@pytest.fixture
def page(open_page):
    return open_page("Analyse movie")


def test_the_whole_workflow_by_its_buttons(
    real_viewer, qtbot, finish, choose, flock_file, tmp_path
):
    viewer = real_viewer
    viewer.window.resize(1366, 768)

    def open_page(name):
        return viewer.window.add_plugin_dock_widget("napari-infoflow", name)[1].bench.page

    def press(page, text):
        (button,) = (b for b in page.state.parent().findChildren(QPushButton) if b.text() == text)
        qtbot.waitUntil(lambda: button.isVisible() and button.height() > 20)
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        finish(page)
        qtbot.wait(20)
        return page.message.text()

    analyse = open_page("Analyse movie")
    choose(flock_file)
    press(analyse, "Open file…")
    analyse.movie.form.put(channel=1)
    assert not press(analyse, "Analyse movie")
    assert analyse.state.shown.result.radius.radius == pytest.approx(28, rel=0.05)
    assert "so they were tracked" in analyse.answer.text() and "flock tracks" in viewer.layers
    analyse.route.put(track_cells=False)
    press(analyse, "Analyse movie")
    result = analyse.state.shown.result
    assert "flock cell leader score" not in viewer.layers
    viewer.layers.remove("flock tracks")
    assert result.radius.radius == pytest.approx(28, rel=0.12)
    assert str(result.radius) in analyse.answer.text() and "µm/min" in analyse.answer.text()
    circle = viewer.layers["flock radius"]
    assert circle.size * circle.scale[-1] == pytest.approx([2 * result.radius.radius])
    assert not viewer.layers["flock leader score"].colorbar.visible  # nobody leads

    press(analyse, "Plots, table and more")
    influence = open_page("Influence")
    qtbot.waitUntil(lambda: influence.plots.isVisible())
    layers = list(viewer.layers)
    press(influence, "Find radius and leaders")
    assert list(viewer.layers) == layers and influence.shown.result is not result
    assert influence.shown.result.leaders.equals(result.leaders)

    plot = influence.plots.profile
    influence.reveal(plot)
    qtbot.wait(150)
    start = plot.mapFromScene(plot.plotItem.vb.mapViewToScene(influence.plots.lines[0].pos()))
    start.setY(60)
    qtbot.mouseMove(plot.viewport(), start)
    qtbot.wait(50)
    qtbot.mousePress(plot.viewport(), Qt.MouseButton.LeftButton, pos=start)
    for shift in (10, 30):
        qtbot.wait(30)
        qtbot.mouseMove(plot.viewport(), start + QPoint(shift, 0))
    qtbot.mouseRelease(plot.viewport(), Qt.MouseButton.LeftButton, pos=start + QPoint(30, 0))
    assert influence.plots.cutoff > 1.1 * result.radius.radius
    assert circle.size * circle.scale[-1] == pytest.approx([2 * influence.plots.cutoff])

    modes = open_page("Modes")
    modes.pair.expand()
    press(modes, "Click a pair")
    canvas, camera = viewer.window.main_menu.window().centralWidget(), viewer.scene.camera
    canvas = next(w for w in canvas.findChildren(object) if hasattr(w, "makeCurrent"))
    for offset in (0, 20):  # µm to the right of the middle
        place = canvas.rect().center() + QPoint(round(offset * camera.zoom), 0)
        qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=place)
        qtbot.wait(500)  # or it is a double click
    finish(modes)
    ends = modes.pair.decomposition.positions[["y", "x"]].to_numpy()
    np.testing.assert_allclose(ends[:2], [(96, 96), (96, 116)], atol=4)

    saved = choose(tmp_path / "flock.nc")
    assert "Saved" in press(open_page("Save"), "Save result…")
    answer = influence.answer.text()
    viewer.layers.clear()
    qtbot.waitUntil(lambda: not influence.answer.text())
    viewer.open(saved, plugin="napari-infoflow")
    qtbot.waitUntil(lambda: influence.answer.text() == answer)
    assert [layer.name for layer in viewer.layers] == [layer.name for layer in layers]
    assert not influence.jobs.busy
    picture = viewer.screenshot(flash=False)[..., :3].astype(int)
    assert (abs(picture - [255, 179, 0]).max(-1) < 25).sum() > 100  # the circle


@pytest.mark.parametrize(
    ("movie", "message"),
    [
        (None, "Open a movie"),
        (np.ones((64, 64)), "single"),
        (np.zeros((5, 64, 64)), "No motion|blank"),
        (np.random.default_rng(0).random((5, 6, 6)), "window|small"),
    ],
)
def test_bad_input_gets_a_message_and_no_layer(page, viewer, finish, movie, message):
    if movie is not None:
        viewer.add_image(movie)
    finish(page, page.run_button)
    assert any(words in page.message.text() for words in message.split("|")), page.message.text()
    assert len(viewer.layers) == (movie is not None) and not page.answer.text()


@pytest.mark.parametrize(
    ("name", "unit"), [("fly_epithelium", "µm"), ("sparse_cells", "px"), ("bacteria_droplet", "px")]
)
def test_real_movies(bench, page, viewer, finish, real_data, name, unit):
    folder = real_data / "movies" / name
    files = sorted(folder.glob("*.tif"))
    bench.opener.open(files[0] if len(files) == 1 else folder)
    finish(page)
    if name == "sparse_cells":
        page.movie.form.put(frames=(0, 20))
    finish(page, page.run_button)
    assert not page.message.text() and f" {unit}/" in page.answer.text()
    movie, flow = viewer.layers[0], viewer.layers[f"{viewer.layers[0].name} flow"]
    assert ((flow.data[:, 0] >= 0) & (flow.data[:, 0] < movie.data.shape)).all()
    np.testing.assert_allclose(flow.scale[1:], movie.scale[1:])
