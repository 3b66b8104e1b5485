import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr

import napari_infoflow as nif
from napari_infoflow.viewer.layers.showing import record_of


@pytest.fixture
def flow(open_page):
    return open_page("Flow")


def names(viewer):
    return [layer.name for layer in viewer.layers]


def test_typed_calibration_gives_the_speed_on_screen(flow, viewer, finish, drifting):
    viewer.add_image(np.stack([np.roll(drifting[0], 3 * t, 1) for t in range(3)]), name="cells")
    finish(flow)
    assert "no pixel size" in flow.movie.description.text()
    flow.movie.form.put(pixel_size=0.5, frame_interval=30)
    finish(flow, flow.run_button)
    assert "0.5 µm/px, a frame every 30 s" in flow.movie.description.text()
    assert "3 µm/min" in flow.answer.text() and "µm/min" in flow.legend.ticks[-1].text()
    np.testing.assert_allclose(np.median(viewer.layers[-1].data[:, 1], 0), (0, 0, 3), atol=0.02)

    flow.movie.picker.value = viewer.add_image(drifting)
    assert flow.movie.form.get().pixel_size is None
    flow.movie.picker.value = viewer.layers["cells"]
    assert flow.movie.form.get().pixel_size == 0.5


def test_a_rerun_updates_the_layer_and_its_record_replays(
    bench, flow, viewer, finish, drifting, tmp_path
):
    tifffile.imwrite(tmp_path / "cells.tif", drifting.astype("f4"))
    bench.opener.open(tmp_path / "cells.tif")
    finish(flow)
    finish(flow, flow.run_button)
    layer = viewer.layers["cells flow"]
    flow.movie.form.put(frames=(2, 5), crop=(40, 10, 80, 64))
    flow.form.put(window=24, equalise=True)
    finish(flow, flow.run_button)
    assert list(viewer.layers)[1:] == [layer]
    starts, steps = layer.data.transpose(1, 0, 2)
    assert (starts >= (2, 10, 40)).all() and (starts < (4, 74, 120)).all()
    np.testing.assert_allclose(np.median(steps, axis=0), (0, 2, -3), atol=0.05)
    record = record_of(layer)
    stack = nif.read_stack(record["source"], **dict(record["settings"]["stack"]))
    xr.testing.assert_identical(nif.piv(stack, **dict(record["settings"]["flow"])), record["data"])
    flow.colours.value = "direction"
    assert np.ptp(layer.edge_color, axis=0).max() < 0.3 and flow.legend.ticks[1].text() == "down"


def test_arrows_stay_inside_a_drawn_mask(flow, viewer, finish, drifting):
    viewer.add_image(drifting)
    flow.movie.mask_picker.value = viewer.add_shapes(
        [[[10, 60], [50, 120]]], shape_type="rectangle"
    )
    finish(flow, flow.run_button)
    starts = viewer.layers[-1].data[:, 0, 1:]
    assert len(starts) > 20 and (starts >= (9, 59)).all() and (starts <= (51, 121)).all()


@pytest.mark.parametrize(
    ("case", "shown"),
    [
        ("nothing", "Open a movie"),
        ("one frame", "single image"),
        ("blank", "blank"),
        ("large window", "256"),
        ("missing file", "does not exist"),
        ("unnamed axes", "Set Axes"),
    ],
)
def test_bad_input_gets_a_message_and_no_layer(bench, flow, viewer, finish, drifting, case, shown):
    movies = {
        "one frame": drifting[0],
        "blank": 0 * drifting,
        "large window": drifting,
        "unnamed axes": drifting.reshape(3, 2, 96, 128),
    }
    if case in movies:
        viewer.add_image(movies[case])
    flow.form.put(window=256 if case == "large window" else None)
    before = names(viewer)
    if case == "missing file":
        bench.opener.open("no such movie.tif")
    finish(flow, None if case == "missing file" else flow.run_button)
    message = (bench.opener if case == "missing file" else flow).message.text()
    assert shown in message and "unexpected" not in message
    assert names(viewer) == before
    assert flow.movie.form.fold.isExpanded() == (case == "unnamed axes")


@pytest.mark.parametrize("equalise", [False, True])
def test_the_preview_shows_what_the_run_will_give(flow, viewer, finish, drifting, qtbot, equalise):
    movie = viewer.add_image(drifting[[0, 1, 2, 1, 0]], name="cells")
    flow.form.put(equalise=equalise)
    viewer.dims.set_current_step(0, 0)
    finish(flow, flow.preview.tick.native)
    preview = viewer.layers["Preview"]
    assert viewer.layers.selection.active is movie and np.median(preview.data[:, 1, 1]) > 1.9
    for frame in (1, 4, 3):
        viewer.dims.set_current_step(0, frame)
    finish(flow)
    assert "Frame 3" in flow.preview.answer.text() and "% of the" in flow.preview.answer.text()
    previewed = preview.data

    flow.form.put(window=40)
    finish(flow)
    assert np.ptp(viewer.layers["Preview window"].data[:, 0], axis=0).tolist() == [40, 40]
    flow.form.put(window=None)
    finish(flow, flow.run_button)
    qtbot.waitUntil(lambda: names(viewer) == ["cells", "cells flow"])
    whole = viewer.layers["cells flow"].data
    np.testing.assert_array_equal(previewed, whole[whole[:, 0, 0] == 3])


def test_a_preview_that_cannot_be_made_leaves_no_old_arrows(flow, viewer, finish, drifting, qtbot):
    viewer.add_image(drifting, name="cells")
    finish(flow, flow.preview.tick.native)
    flow.form.put(window=256)
    finish(flow)
    qtbot.waitUntil(lambda: names(viewer) == ["cells"])
    assert "256" in flow.preview.answer.text()
    flow.form.put(window=32)
    finish(flow)
    viewer.layers.remove("cells")
    qtbot.waitUntil(lambda: not viewer.layers)


def test_suggest_uses_tracks_where_there_are_any(flow, viewer, finish, drifting):
    viewer.add_image(drifting)
    finish(flow, flow.suggest_button)
    assert "images" in flow.message.text() and flow.form.get().window
    spots = [(y, x) for y in (24, 72) for x in (16, 48, 80, 112)]
    viewer.add_tracks([(n, t, y + t, x) for n, (y, x) in enumerate(spots) for t in range(6)])
    finish(flow, flow.suggest_button)
    assert flow.form.get().window == round(np.sqrt(96 * 128 / 8))


def test_maps_and_plots(flow, viewer, finish, drifting, qtbot, ask):
    assert "Measure the flow first" in ask(flow, "speed")
    viewer.add_image(drifting, name="cells")
    finish(flow, flow.run_button)
    for kind, value in {
        "speed": np.hypot(2, 3),
        "divergence": 0,
        "vorticity": 0,
        "order": 1,
    }.items():
        assert f"The map shows the {kind}" in ask(flow, kind)
        layer = viewer.layers[f"cells flow {kind}"]
        assert np.nanmedian(layer.data) == pytest.approx(value, abs=0.02)
    assert [layer.name for layer in viewer.layers if layer.visible][1:] == [
        layer.name,
        "cells flow",
    ]
    flow.questions.forms["kymograph"].put(quantity="order")
    ask(flow, "kymograph")
    (plot,) = flow.questions.finding.plots
    assert np.nanmedian(plot.plotItem.items[0].image) == pytest.approx(1, abs=0.01)
    assert "correlation length" in ask(flow, "velocity_correlation")
    assert plot.listDataItems()[0].yData[0] == 1
    flow.questions.expand()
    rows = flow.questions.rows
    qtbot.waitUntil(
        lambda: plot.mapTo(rows, plot.rect().bottomLeft()).y() < rows.height()
    )  # not cut off


def test_unknown_columns_are_mapped_in_a_dialog(bench, flow, viewer, finish, tmp_path):
    rows = [[1, 0, 5, 6], [1, 1, 6, 8], [2, 0, 20, 30], [2, 1, 21, 31]]
    pd.DataFrame(rows, columns=["who", "frame", "down", "across"]).to_csv(tmp_path / "mine.csv")
    bench.opener.open(tmp_path / "mine.csv")
    finish(flow)
    dialog = bench.opener.dialog
    assert dialog.columns() == {"t": "frame"} and not dialog.ok_button.isEnabled()
    for role, name in {"track_id": "who", "y": "down", "x": "across"}.items():
        dialog.choices[role].value = name
    finish(flow, dialog.ok_button)
    np.testing.assert_array_equal(viewer.layers["mine"].data, rows)
    assert record_of(viewer.layers["mine"])["settings"]["tracks"].columns["x"] == "across"


def test_another_programs_field_lies_on_the_movie_with_its_calibration(
    bench, flow, viewer, finish, drifting, tmp_path
):
    from openpiv import pyprocess, tools

    first, second = drifting[:2]
    u, v, _ = pyprocess.extended_search_area_piv(
        first, second, 32, 16, correlation_method="linear", normalized_correlation=True
    )
    x, y = pyprocess.get_coordinates(first.shape, 32, 16)
    tools.save(tmp_path / "theirs.txt", *tools.transform_coordinates(x, y, u, v))
    viewer.add_image(drifting, scale=(30, 0.5, 0.5), units=("s", "um", "um"))
    bench.opener.open(tmp_path / "theirs.txt")
    finish(flow)
    layer = viewer.layers["theirs"]
    np.testing.assert_allclose(np.median(layer.data[:, 1], axis=0), (0, 2, -3), atol=0.3)
    np.testing.assert_allclose(layer.data[:, 0].mean(axis=0), (0, 47.5, 63.5), atol=1)
    assert "µm/min" in flow.answer.text() and layer.scale.tolist() == [30, 0.5, 0.5]


def test_a_closed_dock_previews_no_more(flow, viewer, finish, drifting, qtbot):
    viewer.add_image(drifting, name="cells")
    finish(flow, flow.preview.tick.native)
    flow.state.parent().close()
    viewer.dims.set_current_step(0, 0)
    assert not flow.preview.jobs.busy
    qtbot.waitUntil(lambda: names(viewer) == ["cells"])


def test_unclear_file_names_are_asked_about(bench, flow, viewer, finish, drifting, tmp_path):
    for dish, t in np.ndindex(2, 3):
        tifffile.imwrite(tmp_path / f"{dish}_{t}.tif", drifting[t] + dish)
    bench.opener.open(tmp_path)
    finish(flow)
    dialog = bench.opener.dialog
    assert not dialog.ok_button.isEnabled()
    dialog.choices[0].value, dialog.choices[1].value = "pt"
    finish(flow, dialog.ok_button)
    bench.opener.dialog.setIntValue(1)
    bench.opener.dialog.accept()
    finish(flow)
    finish(flow, flow.run_button)
    np.testing.assert_array_equal(viewer.layers[0].data, drifting[:3] + 1)
    chosen = record_of(viewer.layers[-1])["settings"]["stack"]
    assert (chosen.names, chosen.scene) == ("pt", 1)


def test_a_scene_is_chosen_and_recorded(bench, flow, viewer, finish, drifting, tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as file:
        for scene in (drifting, drifting[::-1]):
            file.write(scene.astype("f4"), metadata={"axes": "TYX"})
    bench.opener.open(tmp_path / "two.ome.tif")
    finish(flow)
    bench.opener.dialog.setIntValue(1)
    bench.opener.dialog.accept()
    finish(flow)
    finish(flow, flow.run_button)
    assert np.median(viewer.layers[-1].data[:, 1, 2]) == pytest.approx(3, abs=0.05)
    assert record_of(viewer.layers[-1])["settings"]["stack"].scene == 1


@pytest.mark.parametrize(
    ("movie", "unit"),
    [("fly_epithelium", "µm/"), ("sparse_cells", "px/frame"), ("bacteria_droplet", "px/frame")],
)
def test_real_movies(bench, flow, viewer, finish, real_data, movie, unit):
    bench.opener.open(real_data / "movies" / movie)
    finish(flow)
    flow.movie.form.put(frames=(0, 8))
    finish(flow, flow.run_button)
    assert unit in flow.answer.text() and not flow.message.text()
    image, arrows = viewer.layers
    assert arrows.units == image.units and len(arrows.data) > 200
    if movie != "fly_epithelium":  # most of the frame is background, and has no arrows
        assert record_of(arrows)["data"]["vy"].notnull().mean() < 0.6
