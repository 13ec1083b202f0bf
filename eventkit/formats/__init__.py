"""The table that picks a format from a file's first bytes."""

import importlib
import re
import stat
from functools import cache
from pathlib import Path
from types import ModuleType

from eventkit.errors import EventkitError, UnknownFormat
from eventkit.formats.reader import Reader
from eventkit.limits import check_sensor_size
from eventkit.options import ReadOptions

# Each module has `open_reader(path, options)`, which may look closer and return None.
# They are tried in order, and imported only then.
FORMATS = [
    (rb"#!AER-DAT4\.", "aedat4"),
    (rb"#!AER-DAT3\.", "aedat3"),
    (rb"#!AER-DAT[12]\.", "aedat2"),
    (rb"% ", "prophesee"),
    (rb"Event Stream", "event_stream"),
    (rb"#ROSBAG V|SQLite format 3|\x89MCAP0", "ros"),
    (rb"(.{512})?\x89HDF\r\n\x1a\n", "hdf5"),  # MATLAB 7.3 puts 512 bytes in front
    (rb"MATLAB 5\.0", "matlab"),
    (rb"\x93NUMPY|PK", "npy"),
    # Packed, or in UTF-16 or -32, or with no control code at the very start.
    (rb"\x1f\x8b|PK|\xff\xfe|\xfe\xff|.?\0|(?!.{0,15}[\x01-\x08\x0e-\x19])", "text"),
    (rb"", "nmnist"),
    (rb"", "aedat2"),  # the oldest files have no version line
]

# What people get in place of a recording.
IMPOSTORS = [
    (rb"\Z", "the file is empty (0 bytes). Record or copy it again."),
    (
        rb"version https://git-lfs",
        "this is a Git LFS pointer, not the recording. Fetch the data with `git lfs pull`.",
    ),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head)",
        "this is an HTML web page, not a recording. The download failed; fetch the file again.",
    ),
]


def open_reader(path: Path, options: ReadOptions) -> Reader:
    """The reader for a file, whatever its name says."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise EventkitError("this is a folder. Name a recording in it.")
    if not stat.S_ISREG(mode):
        raise EventkitError("this is a pipe or a device. Save the recording to a file first.")
    with path.open("rb", buffering=0) as file:
        head = file.read(1024)
    for pattern, message in IMPOSTORS:
        if _compiled(pattern).match(head):
            raise UnknownFormat(message)
    for pattern, module in FORMATS:
        if _compiled(pattern).match(head):
            reader = _module(module).open_reader(path, options)
            if reader is not None:
                if reader.size is not None:
                    check_sensor_size(*reader.size)
                return reader
    raise UnknownFormat(
        f"unknown format: the file starts with {head[:16]!r}. "
        "docs/recordings.md lists the formats that eventkit reads."
    )


@cache
def _compiled(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.DOTALL)


@cache
def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
