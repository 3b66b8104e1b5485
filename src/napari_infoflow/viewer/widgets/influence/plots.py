"""The three plots behind a radius, which share one cutoff line that can be dragged."""

from typing import Any

import numpy as np
import xarray as xr
from napari.components import ViewerModel
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from ....core.words import digits
from ....influence import Radius
from ..parts import Answer, column, set_tooltip
from ..plot import GREEN, GREY, PINK, Plot
from .drawing import band, focus, zero_line

HEIGHT = 160
TOOLTIPS = (
    "How much one neighbour at each distance steers a cell, with all other neighbours allowed for. "
    "The radius is where the fitted step (dashed) drops. The band is a 95% interval.",
    "Transfer entropy: how much a neighbour within the cutoff tells about a cell's next step, "
    "beyond chance. It stays above zero past the radius, since far pairs dilute the near ones.",
    "How the transfer entropy changes with the cutoff. It dips just past the radius.",
)


class RadiusPlots(QWidget):
    """Direct influence, TE against cutoff, and its slope. Hidden until they `draw`."""

    dragged = Signal(float)

    def __init__(self, viewer: ViewerModel, buttons: QWidget) -> None:
        super().__init__()
        self.plots = [Plot(viewer, height=HEIGHT) for _ in TOOLTIPS]
        self.profile, self.te, self.slope = self.plots
        self.lines: list[Any] = []
        self.reading, self.opinions = Answer(), Answer()
        self._curve = xr.Dataset()
        self._compared: list[tuple[Plot, Any]] = []
        for plot, tooltip in zip(self.plots, TOOLTIPS, strict=True):
            set_tooltip(plot, tooltip)
            plot.getAxis("left").setWidth(62)
        column(self, self.profile, self.reading, buttons, self.te, self.slope, self.opinions)
        self.hide()

    @property
    def cutoff(self) -> float | None:
        return float(self.lines[0].value()) if self.lines else None

    def draw(self, radius: Radius) -> None:
        self._curve = curve = radius.curve
        profile, unit, limit = radius.profile, radius.unit, curve.attrs["footprint"]
        self.profile.start(f"Distance ({unit})", "Direct influence")
        band(self.profile, profile["distance"], profile["weight"], 2 * profile["error"])
        focus(self.profile, profile["weight"], 2 * profile["error"])
        self.profile.line(profile["distance"], profile["weight"], dots=True)
        if radius.radius is not None:
            inside, outside = profile["step"].to_numpy()[[0, -1]]
            corners = [limit, radius.radius, radius.radius, float(profile["distance"][-1])]
            levels = [inside, inside, outside, outside]
            self.profile.line(corners, levels, colour=GREEN, dashed=True)
        self.te.start(f"Cutoff ({unit})", "TE (bit)")
        chance = 2 * curve["baseline_spread"].where(np.isfinite(curve["te"]))
        band(self.te, curve["cutoff"], 0 * chance, chance, colour=GREY)
        self.te.line(curve["cutoff"], curve["te"])
        self.slope.start(f"Cutoff ({unit})", f"Slope (millibit/{unit})")
        slope, margin = 1e3 * curve["slope"], 2e3 * curve["slope_error"]
        band(self.slope, curve["cutoff"], slope, margin)
        focus(self.slope, slope, margin)
        self.slope.line(curve["cutoff"], slope)

        self.lines, farthest = [], float(curve["cutoff"][-1])
        for plot in self.plots:
            zero_line(plot)
            plot.setXRange(0, farthest, padding=0.01)
            if limit:
                plot.shade(0, limit)
            if radius.radius is not None:
                self.lines.append(line := plot.marker(radius.radius, movable=True))
                line.setBounds((float(curve["cutoff"][0]), farthest))
                line.sigPositionChanged.connect(self._follow)
        shaded = f"Grey: closer than the resolution limit of {digits(limit)} {unit}. " * bool(limit)
        self.reading.setText(shaded + "Drag the orange line to try a cutoff." * bool(self.lines))
        self.opinions.setText(_second_opinions(radius))
        self.setVisible(bool(profile["weight"].notnull().any() or curve["te"].notnull().any()))

    def compare(self, curve: xr.Dataset) -> None:
        """Draw the average over single pairs beside the pooled estimate."""
        for plot, item in self._compared:
            plot.removeItem(item)
        self._compared = [
            (plot, plot.line(curve["cutoff"], curve[name], colour=PINK, name="single pairs"))
            for plot, name in ((self.te, "te"), (self.slope, "slope"))
        ]

    def _follow(self, moved: Any) -> None:
        cutoff = float(moved.value())
        for line in self.lines:
            line.blockSignals(True)
            line.setValue(cutoff)
            line.blockSignals(False)
        te = np.interp(cutoff, self._curve["cutoff"], self._curve["te"])
        value = f"TE is {te:.3g} bit" if np.isfinite(te) else "TE cannot be measured"
        self.reading.setText(f"Within {digits(cutoff)} {self._curve.attrs['unit']}, {value}.")
        self.dragged.emit(cutoff)


def _second_opinions(radius: Radius) -> str:
    if radius.radius is None:
        return ""
    minima = " and ".join(f"{digits(size)} {radius.unit}" for size in radius.radii)
    text = (
        f"Second opinions, from the slope: {f'it dips at {minima}' if minima else 'no clear dip'}"
    )
    if radius.convexity_radius is not None:
        text += f"; it is most convex at {digits(radius.convexity_radius)} {radius.unit}"
    return text + "."
