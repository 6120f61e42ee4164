"""Which keyword-spotting model should go on this phone?

The public names are listed in `__init__.pyi`. Each is imported on first use, so that a program
pays for TensorFlow only when it needs it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
