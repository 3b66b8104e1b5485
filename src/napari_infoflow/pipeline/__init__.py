"""The whole analysis: of one input or of a batch, with its exports and its report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
