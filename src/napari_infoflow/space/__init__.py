"""Neighbour search, in open space or a periodic box."""

from .cells import Cells, as_box, as_points, build_cells, gather, nearest_image

__all__ = ["Cells", "as_box", "as_points", "build_cells", "gather", "nearest_image"]
