"""Each analysis, declared once, and the settings that choose among them.

`declared(name)` gives a `Declaration`: how to run the analysis, and how to say, draw and tabulate
what it found. `extras()` gives all that ``Settings.extras`` can name.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
