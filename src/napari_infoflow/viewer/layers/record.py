"""What our layers carry in ``layer.metadata["infoflow"]``, for other widgets and for scripts.

kind
    "movie", "field", "tracks", "map", "preview", ...
data
    The stack, field, table or result that the layer shows, in its own units.
settings
    The settings that made it, by step: ``{"stack": StackSettings, "flow": FlowSettings}``.
source
    The path of the input file, or None.
placement
    The `Placement` that lines it up with its movie. Layers derived from it use the same.
stack, mask
    For a field that was measured here: the stack, and the mask or None.
"""

from typing import Any

from napari.layers import Layer

KEY = "infoflow"


def record_of(layer: Layer) -> dict[str, Any]:
    """The layer's record. It is empty for a layer that is not ours."""
    return layer.metadata.get(KEY, {})


def kind_of(layer: Layer) -> str | None:
    return record_of(layer).get("kind")


def metadata(kind: str, data: Any = None, **more: Any) -> dict[str, Any]:
    """The ``metadata`` of a new layer."""
    return {KEY: {"kind": kind, "data": data, "settings": {}, "source": None} | more}
