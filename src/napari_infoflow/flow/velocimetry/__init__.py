"""From pairs of frames to shifts in pixels, by either of two engines.

frames      the grid of windows, and the `Arithmetic` that is done on a frame's pixels
plain       that arithmetic in numpy: the definition, which the OpenPIV engine uses
vectorised  the same in compiled vector code, which the numba engine uses
judging     which windows hold something, and which matches to believe
engines     how each engine finds its matches
"""

from .engines import Engine, Vectors, measure_frames, named_engine, own_method
from .frames import Grid, filled
from .judging import common_shift, quantile

__all__ = [
    "Engine",
    "Grid",
    "Vectors",
    "common_shift",
    "filled",
    "measure_frames",
    "named_engine",
    "own_method",
    "quantile",
]
