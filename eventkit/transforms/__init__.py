"""tonic's transforms by their own names and arguments, on eventkit's kernels.

>>> from eventkit import transforms
>>> transforms.Compose([transforms.Denoise(10_000), transforms.ToFrame((34, 34, 2), n_time_bins=5)])

None changes its input. docs/tonic.md lists where a result differs from tonic's, and why.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
