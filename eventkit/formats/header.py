"""The text lines in front of binary records, where the records can look like text too."""

import re
from pathlib import Path

from eventkit.errors import EventkitError
from eventkit.limits import MAX_HEADER_BYTES

_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_SHORTEST_SURE_LINE = 9  # records seldom pass for text this long, but often for "#A\n"


def read_header(path: Path, marker: bytes, last_line: bytes) -> tuple[list[str], int]:
    """The lines that start with `marker`, without it, and the byte at which the data starts.

    Newer files close the header with `last_line`; older ones just stop.
    """
    lines: list[str] = []
    sure_lines = sure_bytes = position = 0
    with path.open("rb") as file:
        while file.peek(1).startswith(marker[:1]):
            line = file.readline(MAX_HEADER_BYTES + 1)
            if not line.startswith(marker) or _CONTROL.search(line):
                break
            position += len(line)
            if position > MAX_HEADER_BYTES:
                raise EventkitError(
                    f"the header is longer than the limit of {MAX_HEADER_BYTES >> 20} MB, "
                    "so the file is damaged. Copy it again."
                )
            if not line.endswith(b"\n") and len(line) >= _SHORTEST_SURE_LINE:
                raise EventkitError(
                    "the file is cut short inside its header, so it has no events. Copy it again."
                )
            lines.append(line[len(marker) :].decode("latin-1").strip())
            if line.endswith(b"\n") and line.rstrip() == last_line:
                return lines, position
            if len(line) >= _SHORTEST_SURE_LINE or line.endswith(b"\r\n"):
                sure_lines, sure_bytes = len(lines), position
    return lines[:sure_lines], sure_bytes
