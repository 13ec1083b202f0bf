"""The PFM-VEPAR network. In shapes, B is the batch, F the event frames, N the patches, D the width.

docs/model.md gives the equations.
"""

from vepar.model.network import Network

__all__ = ["Network"]
