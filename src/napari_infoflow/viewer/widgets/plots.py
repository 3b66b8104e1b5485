"""The one way in which a `Plot` is drawn on screen, and the key to the arrows' colours."""

import html
import textwrap
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from napari.layers import Layer
from napari.utils.theme import get_theme
from numpy.typing import ArrayLike
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QImage, QPixmap, QResizeEvent, QWheelEvent
from qtpy.QtWidgets import QHBoxLayout, QLabel, QWidget

from ...core.data import Calibration
from ...core.grid import grid_spacing
from ...core.plot import Colour, Marker, Matrix, Plot, Series, colour_limits
from ...core.words import digits, readable
from ..layers.showing import record_of
from .page import Page
from .parts import column, set_tooltip
from .saving import PICTURES, ask_path, write_with_numbers

# Told apart by colour-blind readers, and visible in the light and the dark theme.
COLOURS: dict[Colour, str] = {
    "blue": "#2f9bdb",
    "orange": "#e69f00",
    "green": "#1fb087",
    "pink": "#cc79a7",
    "grey": "#8c8c8c",
}
LEGEND_ROW = 20
LINE, TWO_LINES, AXIS_WIDTH = 16, 40, 46  # px
MOST_NAMES = 12  # on one axis
MANY_DOTS = 40
POINTS = ("dots", "rings")  # the styles with no line
SHADES = 128
DIRECTIONS = ("left", "down", "right", "up", "left")


class PlotView(pg.PlotWidget):
    """Draws a `Plot` in napari's theme, at a fixed height. It is hidden until then."""

    clicked = Signal(float, float)  # x and y; names on an axis count as 0, 1, 2...

    def __init__(self, page: Page, *, height: int = 200) -> None:
        self.save_button = page.button(
            "Save…", "This plot as SVG, PDF or PNG, with its numbers as CSV beside it.", self.save
        )
        super().__init__(enableMenu=False)
        self.save_button.setParent(self)
        self.save_button.setStyleSheet("font-size: 8pt; padding: 1px 4px;")
        self._page, self._viewer, self._height = page, page.viewer, height  # without the legend
        self._drawn = Plot("", "")
        self.lines: list[pg.InfiniteLine] = []  # of the markers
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
        self._viewer.events.theme.connect(self._follow_theme)
        self.hide()

    def draw(self, plot: Plot, *, drag_within: tuple[float, float] | None = None) -> None:
        """Replace what is shown. With `drag_within`, the markers' `lines` can be dragged."""
        plot = plot.readable()
        self._drawn = plot
        self.plotItem.clear()
        self.enableAutoRange()
        self.lines = []
        set_tooltip(self, plot.caption)
        for side, label in (("bottom", plot.x_label), ("left", plot.y_label)):
            self.setLabel(side, self._wrapped(label) if side == "left" else html.escape(label))
            self.getAxis(side).setTicks(None)
        lines = self.getAxis("left").labelText.count("<br>") + 1
        self.getAxis("left").setWidth(AXIS_WIDTH + LINE * lines)
        self.setTitle(plot.matrix and html.escape(plot.matrix.label))  # what the colours are
        # pyqtgraph leaves out a name of two lines, unless there is room for it already.
        self.getAxis("bottom").setHeight(TWO_LINES if plot.x_names and not plot.x_label else None)
        if self._bar is not None:
            self._bar.hide()
        if plot.matrix is not None:
            self._draw_matrix(plot.matrix)
        if plot.zero_line:  # it stays in view, so that noise is not stretched into a trend
            self.addItem(pg.InfiniteLine(0, angle=0, pen=pg.mkPen(COLOURS["grey"])))
        for series in plot.series:
            x, y = self._places("bottom", series.x), np.asarray(series.y, float)
            self._draw_values(series, x, y)
            if series.margin is not None:
                self._draw_margin(series, x, y, np.asarray(series.margin, float))
        if plot.x_names:
            self._places("bottom", plot.x_names)
        for marker in plot.markers:
            self._draw_marker(marker, drag_within)
        if plot.x_limits:
            self.setXRange(*plot.x_limits, padding=0.01)
        if plot.y_limits:
            self.setYRange(*plot.y_limits, padding=0.03)
        legend = LEGEND_ROW * ((len(self._legend.items) + 1) // 2)
        self._legend.setMaximumHeight(legend)
        self.setFixedHeight(self._height + legend)
        self._follow_theme()
        self.show()

    def save(self) -> None:
        if path := ask_path(self, "Save the plot and its numbers", "plot", *PICTURES):
            work = partial(write_with_numbers, self._drawn, path)
            self._page.run(work, lambda table: self._page.say(f"Saved to {path} and {table.name}"))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event is not None:  # in the corner that both axes leave free
            self.save_button.adjustSize()
            self.save_button.move(0, self._height - self.save_button.height() - 2)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # the dock scrolls instead

    def _wrapped(self, label: str) -> str:
        """In as many lines as it takes to fit beside the plot."""
        room = (self._height - AXIS_WIDTH) / max(self.fontMetrics().horizontalAdvance(label), 1)
        lines = textwrap.wrap(label, max(int(room * len(label)), 1), break_long_words=False)
        return "<br>".join(map(html.escape, lines))

    def _draw_values(self, series: Series, x: np.ndarray, y: np.ndarray) -> None:
        colour, name = COLOURS[series.colour], html.escape(series.name) or None
        if series.style == "bars":
            width = 0.8 * (np.diff(x).min() if len(x) > 1 else 1)
            shape = {"x": x, "height": np.nan_to_num(y), "width": width}
            self.addItem(pg.BarGraphItem(**shape, brush=colour, pen=colour, name=name))
            return
        dashes = Qt.PenStyle.DashLine if series.style == "dashed" else Qt.PenStyle.SolidLine
        pen = None if series.style in POINTS else pg.mkPen(colour, width=2, style=dashes)
        dots = {}
        if series.style in (*POINTS, "dotted line") and np.isfinite(y).any():
            size = 5 if pen else 3 if len(y) > MANY_DOTS else 8
            fill, rim = (None, colour) if series.style == "rings" else (colour, None)
            dots = {"symbol": "o", "symbolSize": size, "symbolBrush": fill, "symbolPen": rim}
        self.plotItem.plot(x, y, pen=pen, name=name, connect="finite", antialias=True, **dots)

    def _draw_margin(self, series: Series, x: np.ndarray, y: np.ndarray, half: np.ndarray) -> None:
        known = np.isfinite(y + half)
        x, y, half = x[known], y[known], np.broadcast_to(half, known.shape)[known]
        if series.style not in (*POINTS, "bars") and len(x) > 1:
            edges = [pg.PlotCurveItem(x, y + side) for side in (-half, half)]
            self.addItem(pg.FillBetweenItem(*edges, brush=f"{COLOURS[series.colour]}40"))
        elif len(x):
            pen = pg.mkPen(COLOURS["grey"], width=2)
            self.addItem(pg.ErrorBarItem(x=x, y=y, height=2 * half, pen=pen))

    def _draw_marker(self, marker: Marker, drag_within: tuple[float, float] | None) -> None:
        colour = COLOURS[marker.colour]
        if marker.span is not None:
            tint = pg.LinearRegionItem(
                marker.span, brush=f"{colour}44", pen=(0,) * 4, movable=False
            )
            tint.setZValue(-10)
            self.addItem(tint)
        if marker.at is not None:
            pen = pg.mkPen(colour, width=2)
            line = pg.InfiniteLine(
                marker.at, pen=pen, movable=bool(drag_within), bounds=drag_within
            )
            self.addItem(line)
            self.lines.append(line)

    def _draw_matrix(self, matrix: Matrix) -> None:
        values = np.asarray(matrix.values, float)
        limits = matrix.limits or colour_limits(values, signed=matrix.signed)
        x, y = self._places("bottom", matrix.x), self._places("left", matrix.y)
        height, width = (grid_spacing(axis, axis)[0] for axis in (y, x))  # each in its own unit
        image = pg.ImageItem(values, axisOrder="row-major", levels=limits)
        image.setRect(QRectF(x[0] - width / 2, y[0] - height / 2, width * len(x), height * len(y)))
        self.addItem(image)
        if self._bar is None:
            self._bar = pg.ColorBarItem(width=10, interactive=False, colorMapMenu=False)
            self._bar.getAxis("right").setWidth(54)
            self.plotItem.layout.addItem(self._bar, 2, 5)
        colormap = "RdBu_r" if matrix.signed else "viridis"
        self._bar.setColorMap(pg.colormap.get(colormap, source="matplotlib"))
        self._bar.setImageItem(image)
        self._bar.setLevels(limits)
        self._bar.show()
        if matrix.starred is not None and max(values.shape) <= MOST_NAMES:
            for row, place in np.argwhere(matrix.starred):
                bright = values[row, place] > np.mean(limits)
                star = pg.TextItem("★", "black" if bright else "white", anchor=(0.5, 0.5))
                star.setPos(x[place], y[row])
                self.addItem(star, ignoreBounds=True)

    def _places(self, side: str, axis: ArrayLike) -> np.ndarray:
        """Where numbers or names are along the "bottom" or the "left" axis."""
        values = np.asarray(axis)
        if values.dtype.kind in "iu" and len(values) <= MOST_NAMES:  # there is no lag of 1.5
            self.getAxis(side).setTicks([[(n, str(n)) for n in values.tolist()]])
        if values.dtype.kind not in "OUS":
            return values.astype(float)
        every = -(-len(values) // MOST_NAMES)
        self.getAxis(side).setTicks([list(enumerate(map(str, values)))[::every]])
        return np.arange(len(values), dtype=float)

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
        title = self.plotItem.titleLabel
        title.setText(title.text, color=text)
        self._legend.setLabelTextColor(text)
        for _, label in self._legend.items:
            label.setText(label.text, color=text)


class ArrowLegend(QWidget):
    """A strip of the arrows' colours, with what they stand for. It is hidden at first."""

    def __init__(self) -> None:
        super().__init__()
        self._strip = QLabel()
        self._strip.setScaledContents(True)
        self._strip.setFixedHeight(8)
        self.ticks = [QLabel() for _ in DIRECTIONS]
        row = QWidget()
        layout = QHBoxLayout(row)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for index, tick in enumerate(self.ticks):
            tick.setTextFormat(Qt.TextFormat.PlainText)
            if index:
                layout.addStretch()
            layout.addWidget(tick)
        column(self, self._strip, row)
        self.hide()

    def describe(self, layer: Layer) -> None:
        style, field = record_of(layer)["style"], record_of(layer)["data"]
        low, high = style.limits
        colours = (255 * style.colours(np.linspace(low, high, SHADES))).astype(np.uint8)
        pixels = colours.tobytes()
        image = QImage(pixels, SHADES, 1, QImage.Format.Format_RGBA8888)
        self._strip.setPixmap(QPixmap.fromImage(image.copy()))
        texts = DIRECTIONS
        if style.colour_by == "speed":
            usual = layer.features["speed"].median()  # so that the unit is that of the answer
            factor, unit = readable(Calibration.of(field).speed_unit, usual)
            texts = ("0", "", "speed of the arrows", "", f"{digits(factor * high)} {unit}")
        for tick, text in zip(self.ticks, texts, strict=True):
            tick.setText(text)
        set_tooltip(self, f"An arrow is as long as {style.length:.2g} frames of travel.")
        self.show()
