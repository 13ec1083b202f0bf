"""The numba settings that every kernel shares."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _Cache(FunctionCache):
    """numba readies its whole compiler before it loads cached code, which takes 0.4 s and imports
    scipy. Running that code needs only the memory allocator, unless it hashes strings."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        loaded = None
        with self._guard_against_spurious_io_errors():
            loaded = self._load_overload(sig, target_context)
        if loaded is None:
            _announce_compiling()
        return loaded


@cache
def _announce_compiling() -> None:
    logging.getLogger("eventkit").info(
        "compiling what this job needs, which takes a few seconds. Later runs reuse it."
    )


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running.

    The cache does not notice a change to a kernel that is called from another file, so keep
    callers and callees together. Indices are not checked: the caller vouches for them.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
        compiled._cache = _Cache(function)  # type: ignore[attr-defined]
    return cast(Function, compiled)
