"""Between napari layers and stacks, fields and tracks. No Qt: a ``ViewerModel`` is enough."""
