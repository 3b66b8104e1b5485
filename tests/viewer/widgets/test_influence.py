import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt

import napari_infoflow as nif
from napari_infoflow.viewer.layers.showing import record_of
from napari_infoflow.viewer.widgets.table import AgentTable


@pytest.fixture
def page(open_page):
    return open_page("Influence")


@pytest.fixture
def analysed(page, finish, add_tracks, led_tracks):
    add_tracks(led_tracks)
    page.choice.form.put(box=40)
    finish(page, page.run_button)
    assert not page.message.text()
    return page


def names(viewer):
    return {layer.name for layer in viewer.layers}


def test_tracks_give_the_radius_to_scale_and_rings_on_the_leaders(analysed, viewer, led_tracks):
    radius = analysed.shown.result.radius
    assert radius.radius == pytest.approx(3, rel=0.05) and str(radius) in analysed.answer.text()
    assert viewer.layers["cells radius"].size == pytest.approx(2 * radius.radius)
    rings = viewer.layers["cells leaders"]
    flagged = set(rings.features["track_id"])
    assert len(flagged & set(range(10))) >= 7 and len(flagged - set(range(10))) <= 1
    true = led_tracks.set_index(["track_id", "t"])
    at = list(zip(rings.features["track_id"], rings.data[:, 0], strict=True))
    np.testing.assert_allclose(rings.data[:, 1:], true.loc[at, ["y", "x"]])


def test_dragging_resizes_the_circle_without_counting_again(analysed, viewer, finish):
    circle, found = viewer.layers["cells radius"], analysed.shown
    analysed.plots.lines[1].setValue(4.5)
    assert circle.size == pytest.approx(9) and "cutoff" in str(circle.text.values)
    assert not analysed.jobs.busy and analysed.shown is found
    assert [line.value() for line in analysed.plots.lines] == [4.5] * 3
    analysed.reset_button.click()
    assert circle.size == pytest.approx(2 * found.result.radius.radius)

    analysed.plots.lines[0].setValue(4.5)
    finish(analysed, analysed.use_button)
    assert analysed.shown.result.leaders.attrs["radius"] == 4.5
    assert viewer.layers["cells radius"] is circle


def test_a_rerun_updates_layers_and_drops_what_no_longer_holds(analysed, viewer, finish, ask):
    assert "20 links" in ask(analysed, "strongest_links")
    score = viewer.layers["cells leader score"]
    assert score.face_color[:, 3].max() > 0.9
    analysed.choice.form.put(lag=40)
    finish(analysed, analysed.run_button)
    assert "no reliable leaders" in analysed.answer.text()
    assert names(viewer) == {"cells", "cells leader score"}
    assert viewer.layers["cells leader score"] is score and score.face_color[:, 3].max() < 0.01


def test_the_selected_row_shows_in_the_viewer(analysed, viewer):
    analysed.table_fold.expand()
    analysed.table.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    analysed.table.selectRow(2)
    cells = viewer.layers["cells"].data
    np.testing.assert_allclose(viewer.layers["cells selected"].data, cells[cells[:, 0] == 97, 1:])


def test_each_reach_is_drawn_round_the_cell_that_is_clicked(analysed, viewer):
    cells = viewer.layers["cells"].data
    path = cells[cells[:, 0] == 42, 1:]
    viewer.dims.set_point(0, 0)
    analysed.pick_button.click()
    listening = len(viewer.mouse_drag_callbacks)
    analysed.pick(path[0])
    np.testing.assert_allclose(viewer.layers["cells radius"].data, path)
    assert len(viewer.mouse_drag_callbacks) == listening - 1


def test_the_table_sorts_a_million_rows_with_missing_values_last(qtbot):
    net = np.random.default_rng(0).normal(size=10**6)
    net[5] = np.nan
    table = AgentTable()
    qtbot.addWidget(table)
    table.fill(pd.DataFrame({"net": net, "is_leader": net > 4}).rename_axis("track_id"))
    table.selectRow(0)
    assert table.selected() == np.nanargmax(net)
    table.sortByColumn(2, Qt.SortOrder.AscendingOrder)
    assert [table.agents.value(row, 0) for row in (0, 10**6 - 1)] == [np.nanargmin(net), 5]


def test_further_questions_join_the_result_and_replay(analysed, viewer, ask):
    assert "circular" in ask(analysed, "influence_by_direction")
    assert "30 frames" in ask(analysed, "leader_movie")
    assert not viewer.layers["cells leader score"].visible
    assert "need an intensity" in ask(analysed, "onset_times")
    assert "at most 40" in ask(analysed, "region_matrix")
    ask(analysed, "strongest_links")
    arrows = viewer.layers["cells links"]
    links = analysed.shown.result.extras["strongest_links"]
    assert (links["source"] < 10).mean() > 0.7 and set(arrows.features["source"]) == set(
        links.source
    )
    assert np.linalg.norm(arrows.data[:, 1], axis=1).max() <= 3.2
    result = analysed.shown.result
    again = nif.analyze(result.tracks, result.settings)
    assert again.extras.keys() == {"influence_by_direction", "leader_movie", "strongest_links"}
    assert all(again.extras[name].equals(extra) for name, extra in result.extras.items())


def test_two_cells_get_their_own_circles(page, viewer, finish, add_tracks, ask):
    options = {"leaders": 1, "leader_radius": 2, "leader_weight": 1}
    add_tracks(nif.simulate(2, 20_000, 10, 4, 0.3, **options))
    page.choice.form.put(box=10)
    finish(page, page.run_button)
    assert "2 of 2 cells" in ask(page, "agent_radii")
    circles = viewer.layers["cells own radii"]
    radii = pd.Series(circles.size / 2).groupby(circles.features["track_id"]).first()
    assert radii.tolist() == pytest.approx([2, 4], rel=0.1)
    assert "highest within" in ask(page, "te_vs_cutoff")
    pooled, pairs = page.shown.result.radius.curve, page.shown.result.extras["te_vs_cutoff"]
    for view, name, scale in ((page.plots.te, "te", 1), (page.plots.slope, "slope", 1000)):
        *_, blue, pink = view.listDataItems()
        assert pink.name() == "Single pairs"
        np.testing.assert_allclose(blue.yData, scale * pooled[name])
        np.testing.assert_allclose(pink.yData, scale * pairs[name])
        assert 0.5 < np.nanmax(np.abs(pink.yData)) / np.nanmax(np.abs(blue.yData)) < 2


@pytest.fixture
def relay():
    """Cells on a 6 x 6 grid. The left half's signal appears in the right half 3 frames later."""
    rng = np.random.default_rng(0)
    t, cell = np.divmod(np.arange(300 * 36), 36)
    y, x = np.divmod(cell, 6)
    drive = rng.normal(size=303)
    calcium = 10 + np.where(x < 3, drive[t + 3], drive[t]) + rng.normal(0, 0.5, len(t))
    columns = {"track_id": cell, "t": t, "y": 10.0 * y + 5, "x": 10.0 * x + 5, "calcium": calcium}
    return pd.DataFrame(columns)


@pytest.mark.parametrize("signal", ["calcium", "ratio"])
def test_drawn_regions_give_a_matrix_for_any_signal(
    page, viewer, finish, add_tracks, relay, signal
):
    reporter = relay["calcium"].to_numpy().reshape(300, 6, 6).repeat(10, 1).repeat(10, 2)
    flicker = np.random.default_rng(1).uniform(1, 9, (300, 1, 1)) * np.ones_like(reporter)
    above, below = viewer.add_image(reporter * flicker), viewer.add_image(flicker)
    add_tracks(relay)
    halves = viewer.add_shapes([[(0, 0), (59, 29)], [(0, 30), (59, 59)]])
    page.choice.form.put(signal=signal, lag=3)
    assert page.choice.channels["ratio"].isVisible() == (signal == "ratio")
    page.choice.channels["signal"].movie.value = above
    page.choice.channels["ratio"].movie.value = below
    page.choice.regions.value = halves
    finish(page, page.run_button)
    assert "largest from 1 to 2" in page.questions.finding.answer.text(), page.message.text()
    painted = viewer.layers["cells leader score"].data
    assert painted[30, 10] > 0 >= painted[30, 45]


def test_the_scan_fills_in_its_suggestion(page, finish, add_tracks, relay):
    calcium = np.random.default_rng(0).normal(size=(300, 36))
    calcium[3:, 1::2] = calcium[:-3, ::2]  # every second cell copies its neighbour
    add_tracks(relay.assign(calcium=calcium.ravel()))
    page.choice.form.put(signal="calcium")
    assert not page.scan.use_button.isEnabled()
    finish(page, page.scan.scan_button)
    page.scan.use_button.click()
    assert page.choice.form.get().lag == 3


def test_3d_tracks_are_drawn_at_their_depth(page, viewer, finish, add_tracks):
    rng = np.random.default_rng(0)
    walks = rng.uniform(0, 50, (1, 40, 3)) + rng.normal(size=(30, 40, 3)).cumsum(0)
    t, cell = np.divmod(np.arange(30 * 40), 40)
    tracks = pd.DataFrame(walks.reshape(-1, 3), columns=[*"zyx"]).assign(track_id=cell, t=t)
    add_tracks(tracks)
    finish(page, page.run_button)
    score = viewer.layers["cells leader score"]
    at = score.data[:, 0].astype(int), score.features["track_id"].astype(int)
    np.testing.assert_allclose(score.data[:, 1:], walks[at])
    assert viewer.dims.ndisplay == 3


def test_the_answer_follows_the_picked_layer_and_a_script(analysed, viewer, qtbot, led_tracks):
    first = analysed.shown
    result = nif.analyze(led_tracks[led_tracks["t"] < 60], {"influence": {"lag": 2}})
    nif.add_to_viewer(viewer, result, name="early")
    qtbot.waitUntil(lambda: analysed.shown.result is result)
    assert analysed.choice.form.get().lag == 2 and analysed.choice.form.get().box is None
    np.testing.assert_array_equal(
        analysed.plots.te.listDataItems()[-1].yData, result.radius.curve.te
    )

    analysed.choice.picker.value = viewer.layers["cells"]
    qtbot.waitUntil(lambda: analysed.shown is first)
    for layer in [layer for layer in viewer.layers if record_of(layer).get("analysis") is first]:
        viewer.layers.remove(layer)
    qtbot.waitUntil(lambda: analysed.shown is None)
    assert not analysed.answer.text() and not analysed.plots.isVisible()


def test_bad_input_gets_a_message_and_no_layer(page, viewer, finish, add_tracks, led_tracks):
    finish(page, page.run_button)
    assert "no tracks yet" in page.message.text()
    add_tracks(led_tracks[led_tracks["track_id"] == 0])
    finish(page, page.run_button)
    assert "at least 2 tracks" in page.message.text()
    page.choice.form.put(signal="intensity")
    finish(page, page.run_button)
    assert "read from a movie" in page.message.text() and names(viewer) == {"cells"}


@pytest.mark.parametrize("how", ["cancel", "remove", "close"])
def test_an_interrupted_run_leaves_nothing(page, viewer, finish, add_tracks, led_tracks, how):
    layer = add_tracks(led_tracks)
    page.run_button.click()
    assert page.jobs.busy
    {
        "cancel": page.cancel_button.click,
        "remove": viewer.layers.clear,
        "close": page.state.parent().close,
    }[how]()
    finish(page)
    assert set(viewer.layers) <= {layer} and page.shown is None
