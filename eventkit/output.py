"""Files that appear whole or not at all."""

import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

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

    The hidden name keeps the suffix, for libraries that choose a format by it. What a killed
    writer of the same path left behind is removed.
    """
    with _writing(path, overwrite), _partial_for(path) as partial:
        yield partial
        if sync:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        check_writable(path, overwrite=overwrite)  # a long job may have been overtaken
        partial.replace(path)


def write_quickly(path: Path, content: bytes, *, overwrite: bool = False) -> None:
    """For small files by the thousand, where a lock and a sync each would take most of the time.

    A killed process leaves the file whole or absent, but a power cut may leave it damaged.
    """
    partial = path.with_name(f"{_partial_stem(path)}-quick")
    with _writing(path, overwrite):
        partial.unlink(missing_ok=True)
        try:
            with partial.open("xb") as file:
                file.write(content)
            partial.replace(path)
        except BaseException:
            _remove_if_allowed(partial)
            raise


@contextmanager
def _writing(path: Path, overwrite: bool) -> Iterator[None]:
    check_writable(path, overwrite=overwrite)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise EventkitError(
            f"{path} could not be written: {cause}. Check the folder and its free space, "
            "or write somewhere else."
        ) from error


def remove_partials(folder: Path) -> None:
    """For a folder that nothing else is writing to."""
    for partial in folder.glob(".partial-*"):
        partial.unlink(missing_ok=True)


def _partial_stem(path: Path) -> str:
    return f".partial-{zlib.crc32(os.fsencode(path.name)):08x}"


@contextmanager
def _partial_for(path: Path) -> Iterator[Path]:
    """A new file. A lock beside it that nobody holds shows that an earlier writer was killed."""
    stem = _partial_stem(path)
    partial = path.with_name(f"{stem}-{secrets.token_hex(6)}{path.suffix}")
    claim = path.with_name(stem)
    was_left = claim.exists()
    with ExitStack() as stack:
        with suppress(filelock.Timeout, NotImplementedError):  # a living writer has it, or no locks
            stack.enter_context(filelock.FileLock(claim, timeout=0))
            stack.callback(_remove_if_allowed, claim)
            for leftover in path.parent.glob(f"{stem}-*") if was_left else ():
                leftover.unlink(missing_ok=True)
        partial.touch(exist_ok=False)
        stack.callback(partial.unlink, missing_ok=True)
        yield partial


def _remove_if_allowed(path: Path) -> None:
    with suppress(OSError):  # Windows removes no open file, and there filelock does it later
        path.unlink()
