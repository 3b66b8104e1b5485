"""A live plot that follows napari's theme."""

import html
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari.components import ViewerModel
from napari.utils.theme import get_theme
from numpy.typing import ArrayLike
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QWheelEvent

# Told apart by colour-blind readers, and visible in the light and the dark theme.
COLOURS = ("#2f9bdb", "#e69f00", "#1fb087", "#cc79a7", "#d55e00", "#8c8c8c")
BLUE, ORANGE, GREEN, PINK, RED, GREY = COLOURS
LEGEND_ROW = 20


class Plot(pg.PlotWidget):
    """A pyqtgraph plot of fixed height. It is hidden until `start` is called."""

    clicked = Signal(float, float)

    def __init__(self, viewer: ViewerModel, *, height: int = 200) -> None:
        super().__init__(enableMenu=False)
        self._viewer = viewer
        self._legend = self.plotItem.legend = pg.LegendItem(colCount=2, verSpacing=-8, frame=False)
        self._legend.layout.setContentsMargins(0, 0, 0, 0)
        self.plotItem.layout.addItem(self._legend, 4, 0, 1, 3)  # below, where it hides no curve
        self._bar: Any = None
        self.setFixedHeight(height)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.plotItem.setContentsMargins(0, 6, 8, 4)
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
        self.scene().sigMouseClicked.connect(self._click)
        viewer.events.theme.connect(self._follow_theme)
        self.hide()

    def start(self, x_label: str, y_label: str) -> None:
        """Clear the plot, name its axes and show it."""
        self.plotItem.clear()
        self._legend.setMaximumHeight(0)
        for side, label in (("bottom", x_label), ("left", y_label)):
            self.setLabel(side, html.escape(label))
            self.getAxis(side).setTicks(None)
        if self._bar is not None:
            self._bar.hide()
        self.enableAutoRange()
        self._follow_theme()
        self.show()

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        colour: str = BLUE,
        name: str | None = None,
        dashed: bool = False,
        dots: bool = False,
    ) -> pg.PlotDataItem:
        """Draw a curve, broken at NaN. A `name` puts it in the legend."""
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        marks = {"symbol": "o", "symbolSize": 5, "symbolBrush": colour, "symbolPen": None}
        if name:
            self._legend.setMaximumHeight(LEGEND_ROW * (len(self._legend.items) // 2 + 1))
        return self.plotItem.plot(
            np.asarray(x, float),
            np.asarray(y, float),
            pen=pg.mkPen(colour, width=2, style=style),
            name=name and html.escape(name),
            connect="finite",
            antialias=True,
            **(marks if dots and np.isfinite(np.asarray(y, float)).any() else {}),
        )

    def shade(self, start: float, stop: float, *, colour: str = GREY) -> pg.LinearRegionItem:
        """Tint a range of x."""
        band = pg.LinearRegionItem((start, stop), brush=f"{colour}44", pen=(0,) * 4, movable=False)
        band.setZValue(-10)
        self.addItem(band)
        return band

    def marker(self, x: float, *, colour: str = ORANGE, movable: bool = False) -> pg.InfiniteLine:
        """Draw an upright line. A movable one signals ``sigDragged``."""
        line = pg.InfiniteLine(x, pen=pg.mkPen(colour, width=2), movable=movable)
        self.addItem(line)
        return line

    def heat_map(
        self,
        values: ArrayLike,
        x: ArrayLike,
        y: ArrayLike,
        *,
        limits: tuple[float, float],
        colormap: str = "viridis",
    ) -> None:
        """Draw ``values[y, x]`` on evenly spaced centres, with a colour bar. NaN stays clear."""
        image = pg.ImageItem(np.asarray(values, float), axisOrder="row-major", levels=limits)
        (left, width), (bottom, height) = _span(x), _span(y)
        image.setRect(QRectF(left, bottom, width, height))
        self.addItem(image)
        if self._bar is None:
            self._bar = pg.ColorBarItem(width=10, interactive=False, colorMapMenu=False)
            self._bar.getAxis("right").setWidth(54)
            self.plotItem.layout.addItem(self._bar, 2, 5)
        self._bar.setColorMap(pg.colormap.get(colormap, source="matplotlib"))
        self._bar.setImageItem(image)
        self._bar.setLevels(limits)
        self._bar.show()
        self._follow_theme()

    def name_ticks(self, side: str, names: list[str]) -> None:
        """Label 0, 1, 2... on the "bottom" or the "left" axis."""
        self.getAxis(side).setTicks([list(enumerate(names))])

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # the dock scrolls instead

    def _click(self, event: Any) -> None:
        box = self.plotItem.vb
        if box.sceneBoundingRect().contains(event.scenePos()):
            point = box.mapSceneToView(event.scenePos())
            self.clicked.emit(point.x(), point.y())

    def _follow_theme(self) -> None:
        theme = get_theme(self._viewer.theme)
        text = theme.text.as_hex()
        self.setBackground(theme.background.as_hex())
        bar = [] if self._bar is None else [self._bar.getAxis("right")]
        for axis in (self.getAxis("left"), self.getAxis("bottom"), *bar):
            axis.setPen(text)
            axis.setTextPen(text)
        self._legend.setLabelTextColor(text)
        for _, label in self._legend.items:
            label.setText(label.text, color=text)


def _span(centres: ArrayLike) -> tuple[float, float]:
    """Where a row of cells starts, and how long it is."""
    centres = np.asarray(centres, float)
    step = centres[1] - centres[0] if len(centres) > 1 else 1.0
    return centres[0] - step / 2, step * len(centres)
