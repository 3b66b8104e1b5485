import napari_infoflow as nif
from napari_infoflow.viewer.widgets.batch import CONDITION, OUTCOME, BatchWidget


def test_a_batch_compares_typed_conditions_past_a_bad_file(
    open_dock, viewer, finish, choose, tmp_path
):
    dock = open_dock(BatchWidget)
    finish(dock, dock.run_button)
    assert "Add some movies" in dock.message.text()
    (inputs := choose(tmp_path / "inputs")).mkdir()
    for seed, radius in enumerate((40, 40, 60, 60)):
        nif.simulate(260, 40, 384, radius, 2, seed=seed).to_csv(inputs / f"{seed}.csv", index=False)
    (inputs / "broken.csv").write_text("a,b\n1,2\n")
    finish(dock, dock.folder_button)
    finish(dock, dock.folder_button)
    assert dock.table.rowCount() == 5
    for row, condition in enumerate(["near", "near", "far", "far", "far"]):
        dock.table.item(row, CONDITION).setText(condition)
    choose(tmp_path / "settings.toml").write_text("[influence]\nbox = 384\n")
    dock.settings_button.click()
    choose(tmp_path / "results")
    dock.output_button.click()
    finish(dock, dock.run_button)
    assert dock.batch.settings.influence.box == 384
    assert "4 of 5" in dock.answer.text() and "larger in “far”" in dock.answer.text()
    assert dock.table.text(4, OUTCOME) == "failed" and dock.plot.isVisible()
    drawn = [item.yData.tolist() for item in dock.plot.listDataItems()]
    assert all(ends in drawn for ends in dock.batch.table[["low", "high"]][:4].to_numpy().tolist())

    dock.table.selectRow(2)
    finish(dock, dock.show_button)
    assert abs(viewer.layers["2 radius"].size[0] - 120) < 6
    dock.table.selectRow(4)
    dock.remove_button.click()
    finish(dock, dock.run_button)
    assert "4 unchanged" in dock.answer.text()
