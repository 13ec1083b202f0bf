"""One row of `ek.read` against other readers of the same file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import eventkit as ek
from benchmarks import limits
from benchmarks.harness import Limit, compare, repeated

Peer = Callable[[Path], Any]


def race_readers(
    title: str,
    path: Path,
    peers: dict[str, Peer],
    limit: Limit | None = None,
    *,
    agree: Callable[[ek.Events, Any], bool],
    rounds: int,
    why: str = "",
    reads: int = 1,
) -> None:
    """Each round has `reads` readings. The file is removed afterwards."""
    n_events = len(ek.read(path))
    if limit is None and reads == 1:
        limit = limits.reading(path, n_events * limits.EVENT_BYTES)
    compare(
        f"read {title}",
        repeated(partial(ek.read, path), reads),
        {name: repeated(partial(peer, path), reads) for name, peer in peers.items()},
        agree=agree,
        amount=reads * n_events / 1e6,
        unit="M events/s",
        goal=2,
        rounds=rounds,
        limit=limit,
        why=why,
    )
    path.unlink()
