"""The colour key that napari's Vectors layer lacks."""

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QHBoxLayout, QLabel, QWidget

from ...core.data import Calibration
from ..layers.showing import record_of
from .parts import column, set_tooltip

SHADES = 128
DIRECTIONS = ("left", "down", "right", "up", "left")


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
            texts = ("0", "", "", "", f"{high:.3g} {Calibration.of(field).speed_unit}")
        for tick, text in zip(self.ticks, texts, strict=True):
            tick.setText(text)
        set_tooltip(self, f"An arrow is as long as {style.length:.2g} frames of travel.")
        self.show()
