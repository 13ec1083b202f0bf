"""PFM-VEPAR: pedestrian attributes from an RGB picture and event frames.

>>> import vepar
>>> model = vepar.load("duke.run")
>>> model.predict("tracklet/")
"""

import lazy_loader

# Names load on first use from the list in __init__.pyi, since importing torch takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
