"""Who influences whom: from a field or tracks to a radius, leaders and kinds of influence."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
