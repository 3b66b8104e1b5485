import numpy as np
import pyqtgraph as pg
import pytest

from napari_infoflow.core.plot import Marker, Matrix, Plot, Series
from napari_infoflow.viewer.widgets.plots import PlotView


@pytest.fixture
def view(open_page):
    page = open_page("Simulate")
    return page.add(PlotView(page))


def drawn(view, kind):
    return [item for item in view.plotItem.items if isinstance(item, kind)]


def test_bars_stand_on_their_names_with_their_error_bars(view):
    view.draw(Plot("", "", (Series(["a", "b"], [1, np.nan], [0.5, 0.5], "bars"),)))
    (bars,), (errors,) = drawn(view, pg.BarGraphItem), drawn(view, pg.ErrorBarItem)
    assert bars.opts["x"].tolist() == [0, 1] and bars.opts["height"].tolist() == [1, 0]
    assert errors.opts["height"].tolist() == [1]


def test_a_matrix_covers_its_cells_and_the_next_plot_replaces_it(view):
    cells = Matrix([10, 20, 30], [4], [[0, 1, 2]], "", starred=[[False, False, True]])
    view.draw(Plot("", "", matrix=cells))
    (image,), (star,) = drawn(view, pg.ImageItem), drawn(view, pg.TextItem)
    assert image.mapRectToParent(image.boundingRect()).getRect() == (5, 3.5, 30, 1)
    assert (star.x(), star.y()) == (30, 4)
    view.draw(Plot("", "", (Series([0, 1], [1, 2], [1, 1]),)))
    assert not drawn(view, pg.ImageItem | pg.TextItem) and drawn(view, pg.FillBetweenItem)


def test_a_marker_is_dragged_only_where_that_is_allowed(view):
    plot = Plot("", "", markers=(Marker(2, (1, 3)), Marker(span=(0, 1))))
    view.draw(plot)
    assert [line.movable for line in view.lines] == [False]
    view.draw(plot, drag_within=(1, 5))
    (line,) = view.lines
    line.setValue(9)
    assert line.movable and line.value() == 5
