"""The plugin in napari: layers, which need no Qt, and widgets, which hold no science."""
