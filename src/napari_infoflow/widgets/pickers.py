"""A list of the viewer's layers that keeps itself up to date."""

from collections.abc import Callable

from napari.components import ViewerModel
from napari.layers import Layer

from .editors import Choice


class LayerPicker(Choice):
    """Picks one of the layers that `accepts` is true for. ``get()`` gives it, or None.

    With `nothing`, that text is the first choice and the default. Otherwise the top layer is.
    """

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
        self.offer(({f"({self._nothing})": None} if self._nothing else {}) | layers)
