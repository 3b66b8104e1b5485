"""What can be read off a measured flow: maps, the correlation length and a kymograph."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ...core.data import Calibration
from ...core.errors import InputError
from ...flow import MAP_KINDS, flow_map, kymograph, velocity_correlation
from ..layers.arrows import is_field
from ..layers.images import colour_limits, map_layer
from ..layers.showing import record_of, show_finding
from .dock import Dock
from .editors import Choice
from .parts import Answer, Fold, side_by_side
from .pickers import LayerPicker
from .plot import Plot

MEANINGS = {
    "speed": "",
    "divergence": "Red is where cells spread out, and blue where they crowd together.",
    "vorticity": "Red is where cells turn anticlockwise, and blue clockwise.",
    "order": "1 is where neighbours all move the same way.",
}
UNSIGNED = ("speed", "order")


class FlowViews(Fold):
    def __init__(self, dock: Dock) -> None:
        super().__init__("Maps and plots of the flow")
        self._dock = dock
        self.picker = self.add(LayerPicker(dock.viewer, is_field), "Flow", "A layer of arrows.")
        self.quantity = self.add(Choice(MAP_KINDS), "Quantity", "For the map and the kymograph.")
        self.axis = self.add(Choice("xy"), "Kymograph along", "The other axis is averaged.")
        self.map_button = dock.button("Map", "Add the quantity as a layer.", self.add_map)
        self.kymograph_button = dock.button(
            "Kymograph", "Plot the quantity against place and time.", self.plot_kymograph
        )
        self.correlation_button = dock.button(
            "Correlation", "Plot how far apart cells still move alike.", self.plot_correlation
        )
        self.add(side_by_side(self.map_button, self.kymograph_button, self.correlation_button))
        self.answer = self.add(Answer())
        self.plot = self.add(Plot(dock.viewer))

    def add_map(self) -> None:
        kind, layer = self.quantity.get(), self.picker.get()

        def show(values: xr.DataArray) -> None:
            layer_data = map_layer(
                values,
                record_of(layer)["placement"],
                name=f"{layer.name} {kind}",
                signed=kind not in UNSIGNED,
                limits=(0, 1) if kind == "order" else None,
            )
            show_finding(self._dock.viewer, layer_data, under=layer)
            self._explain(f"The map shows {_named(kind, values)}. {MEANINGS[kind]}")

        self._run(partial(flow_map, kind=kind), show)

    def plot_kymograph(self) -> None:
        kind, axis = self.quantity.get(), self.axis.get()

        def show(values: xr.DataArray) -> None:
            signed = kind not in UNSIGNED
            self.plot.start(f"{axis} ({Calibration.of(values).unit})", "Frame")
            self.plot.heat_map(
                values,
                values[axis],
                values["t"],
                limits=colour_limits(values.to_numpy(), signed=signed),
                colormap="RdBu_r" if signed else "viridis",
            )
            self._explain(f"Mean {_named(kind, values)} along {axis}. {MEANINGS[kind]}")

        self._run(partial(kymograph, axis=axis, quantity=kind), show)

    def plot_correlation(self) -> None:
        self._run(
            lambda field: (velocity_correlation(field), field.attrs.get("footprint", 0)),
            lambda result: self._show_correlation(*result),
        )

    def _show_correlation(self, curve: xr.DataArray, footprint: float) -> None:
        length, unit = curve.attrs["length"], curve.attrs["unit"]
        self.plot.start(f"Distance ({unit})", "Velocity correlation")
        self.plot.line(curve["distance"], curve)
        self.plot.shade(0, footprint)
        if np.isnan(length):
            self._explain("The correlation length is longer than this field can show.")
            return
        self.plot.marker(length)
        caveat = (
            "It is not the interaction radius, since order spreads from neighbour to neighbour."
            if length > footprint
            else "That is in the grey range, where arrows are alike because they see the same cell."
        )
        self._explain(f"The correlation length is {length:.3g} {unit}. {caveat}")

    def _explain(self, text: str) -> None:
        self.answer.setText(text.strip())
        self._dock.reveal(self)

    def _run(self, work: Callable[[xr.Dataset], Any], done: Callable[[Any], None]) -> None:
        if (layer := self.picker.get()) is None:
            raise InputError("Measure the flow first.")
        self._dock.run(partial(work, record_of(layer)["data"]), done, inputs=[layer])


def _named(kind: str, values: xr.DataArray) -> str:
    return f"{kind} in {units}" if (units := values.attrs["units"]) else kind
