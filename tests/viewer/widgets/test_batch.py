import napari_infoflow as nif
from napari_infoflow.viewer.widgets.batch import CONDITION, OUTCOME


def test_a_batch_compares_typed_conditions_past_a_bad_file(
    open_page, viewer, finish, choose, tmp_path
):
    page = open_page("Batch")
    finish(page, page.run_button)
    assert "Add some movies" in page.message.text()
    (inputs := choose(tmp_path / "inputs")).mkdir()
    for seed, radius in enumerate((40, 40, 60, 60)):
        nif.simulate(260, 40, 384, radius, 2, seed=seed).to_csv(inputs / f"{seed}.csv", index=False)
    (inputs / "broken.csv").write_text("a,b\n1,2\n")
    finish(page, page.folder_button)
    finish(page, page.folder_button)
    assert page.table.rowCount() == 5
    for row, condition in enumerate(["near", "near", "far", "far", "far"]):
        page.table.item(row, CONDITION).setText(condition)
    choose(tmp_path / "settings.toml").write_text("[influence]\nbox = 384\n")
    page.settings_button.click()
    choose(tmp_path / "results")
    page.output_button.click()
    finish(page, page.run_button)
    assert page.batch.settings.influence.box == 384
    assert "4 of 5" in page.answer.text() and "larger in “far”" in page.answer.text()
    assert page.table.text(4, OUTCOME) == "failed" and page.plot.isVisible()
    drawn = [item.yData.tolist() for item in page.plot.listDataItems()]
    assert all(ends in drawn for ends in page.batch.table[["low", "high"]][:4].to_numpy().tolist())

    page.table.selectRow(2)
    finish(page, page.show_button)
    assert abs(viewer.layers["2 radius"].size[0] - 120) < 6
    page.table.selectRow(4)
    page.remove_button.click()
    finish(page, page.run_button)
    assert "4 unchanged" in page.answer.text()
