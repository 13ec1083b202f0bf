"""The numba settings that every kernel shares."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running.

    The cache does not notice a change to a kernel that is called from another file, so keep
    callers and callees together. Indices are not checked: the caller vouches for them.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
        compiled.enable_caching()
    return cast(Function, compiled)
