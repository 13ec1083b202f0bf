"""Event-camera recordings and simulated events, turned into frame stacks.

>>> import eventkit as ek
>>> stack = ek.to_frames(ek.open("raw.aedat"), frames=5)
"""

import lazy_loader

# Names load on first use from the list in __init__.pyi, since importing numba takes a while.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
