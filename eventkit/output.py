"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eventkit.errors import EventkitError


def check_writable(path: Path, *, overwrite: bool) -> None:
    """Refuse a path that holds something which the user has not asked to replace."""
    if path.is_dir():
        raise EventkitError(f"{path} is a folder. Name a file to write instead.")
    if path.exists() and not overwrite:
        raise EventkitError(
            f"{path} already exists. Replace it with --overwrite (Python: overwrite=True), "
            "or choose another name."
        )


@contextmanager
def whole_file(path: Path, *, overwrite: bool = False, sync: bool = True) -> Iterator[Path]:
    """Yield a hidden path to write to. It becomes `path` if the block ends without an error.

    The hidden name keeps the suffix, for libraries that choose a format by it.
    """
    check_writable(path, overwrite=overwrite)
    partial = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(exist_ok=False)
        try:
            yield partial
            if sync:
                with partial.open("rb+") as file:
                    os.fsync(file.fileno())
            check_writable(path, overwrite=overwrite)  # a long job may have been overtaken
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise EventkitError(
            f"{path} could not be written: {cause}. Check the folder and its free space, "
            "or write somewhere else."
        ) from error
