"""Workers on other machines, by way of a Dask scheduler."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager
from pathlib import Path

from eventkit.aliases import PathLike
from eventkit.errors import EventkitError

CONNECT_WITHIN_S = 10


@contextmanager
def dask_executor(address: str, needed: Iterable[PathLike] = ()) -> Iterator[Executor]:
    """An executor on a scheduler whose workers have this eventkit and see the `needed` paths."""
    from importlib.metadata import version

    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_WITHIN_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EventkitError(
            f"no Dask scheduler answers at {address}. Give the address that `dask scheduler` "
            "prints, such as tcp://10.0.0.5:8786."
        ) from error

    # Nested, so that it travels whole and runs on a worker that lacks eventkit.
    def look(paths: list[str]) -> tuple[str, list[str]]:
        from importlib import metadata
        from pathlib import Path

        found = next(iter(metadata.distributions(name="eventkit-vepar")), None)
        return found.version if found else "", [path for path in paths if not Path(path).exists()]

    with client:
        ours = version("eventkit-vepar")
        paths = [str(Path(path).absolute()) for path in needed if Path(path).exists()]
        client.wait_for_workers(1)  # a queue may take its time to start them
        for worker, (theirs, unseen) in client.run(look, paths).items():
            if theirs != ours:
                has = f"eventkit {theirs}" if theirs else "no eventkit"
                raise EventkitError(f"the worker {worker} has {has}. Install version {ours} there.")
            if unseen:
                raise EventkitError(
                    f"the worker {worker} cannot see {unseen[0]}. Sources and outputs must lie on "
                    "shared storage, under the same path on every machine."
                )
        logging.getLogger("distributed.client").setLevel(logging.ERROR)
        yield client.get_executor(pure=False)


@contextmanager
def lost_workers(doing: str) -> Iterator[None]:
    """Turn the death of workers, local or Dask's, into an error that says how to go on."""
    try:
        yield
    except Exception as error:
        is_dasks = type(error).__module__.startswith("distributed")
        if not (is_dasks or isinstance(error, BrokenExecutor | MemoryError | CancelledError)):
            raise
        raise EventkitError(
            f"a worker died or was lost while {doing}, perhaps for lack of memory. "
            "Run it again to resume, with fewer --workers or more memory for each."
        ) from error
