"""Pictures to events: the pixel model, interpolation, steadying, stills and degradation."""

import lazy_loader

# Names load on first use, so that `settings` can be imported without numba or OpenCV.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
