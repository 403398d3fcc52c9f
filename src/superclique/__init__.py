"""Match lines in radar images to vector maps, and match any attributed graphs or point sets."""

from lazy_loader import attach_stub

__version__ = "0.1.0"

# Names load on first use, so that a graph match pays for no GIS library. `__init__.pyi` lists them.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
