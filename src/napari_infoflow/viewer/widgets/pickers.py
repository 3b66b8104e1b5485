"""A list of the viewer's layers that keeps itself up to date."""

from collections.abc import Callable
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import Signal

from .editors import Choice

CONTENT = ("data", "paint", "scale", "translate", "affine", "units", "axis_labels")


class LayerPicker(Choice):
    """Picks one of the layers that `accepts` is true for. ``get()`` gives it, or None.

    With `nothing`, that text is the first choice and the default. Otherwise the top layer is.
    """

    layer_changed = Signal()  # the picked layer's data or place

    def __init__(
        self, viewer: ViewerModel, accepts: Callable[[Layer], bool], *, nothing: str | None = None
    ) -> None:
        super().__init__()
        self._layers, self._accepts, self._nothing = viewer.layers, accepts, nothing
        events = viewer.layers.events
        for emitter in (events.inserted, events.removed, events.renamed):
            emitter.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        layers = {layer.name: layer for layer in reversed(self._layers) if self._accepts(layer)}
        for layer in layers.values():
            for name in CONTENT:
                if name in layer.events:
                    layer.events[name].connect(self._relay)  # napari ignores a repeat
        self.offer(({f"({self._nothing})": None} if self._nothing else {}) | layers)

    def _relay(self, event: Any) -> None:
        if event.source is self.get():
            self.layer_changed.emit()
