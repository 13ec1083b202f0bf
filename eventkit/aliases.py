"""Types that many public functions take."""

import os
from collections.abc import Callable

PathLike = str | os.PathLike[str]
Progress = Callable[[float, float], None]  # how much is done, and of how much
