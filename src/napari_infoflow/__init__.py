"""Flow, interaction radius and leaders of moving cells, from a time-lapse or from tracks."""

import lazy_loader

# The public names are listed in __init__.pyi, and load on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
