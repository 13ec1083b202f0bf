"""ROS 2 bags in SQLite: a table of topics and one of messages. Nothing beside it is written.

It is read with apsw, rosbags' SQLite binding. rosbags' own reader refuses a file that is cut
short, and overlooks the log in which a recorder that died leaves its last messages.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from eventkit.errors import EventkitError, UnknownFormat
from eventkit.formats.pieces import PIECE_BYTES, written_bytes
from eventkit.formats.ros_containers import Batch, Channel, Container, batch_of, ros1_spelling
from eventkit.limits import MAX_PACKET_BYTES

LAST_ROW = 2**63 - 1


class Db3(Container):
    format = "ros2_db3"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        path, size = path.resolve(), path.stat().st_size
        log = path.with_name(f"{path.name}-wal")
        self.uri = f"{path.as_uri()}?immutable=1"
        if log.exists() and log.stat().st_size:
            self.uri = f"{path.as_uri()}?readonly_shm=1"
        elif (end := _end_if_cut(path)) is not None:
            self.cut, self.uri = True, f"{self.uri}&vfs={_CUT_FILES.name}&end={end}"
        with self._connect() as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            if not {("topics",), ("messages",)} <= set(tables):
                raise UnknownFormat("this SQLite database is no ROS 2 bag. Name a recording.")
            for number, topic, kind in database.execute("SELECT rowid, name, type FROM topics"):
                self.channels[number] = Channel(str(topic), ros1_spelling(str(kind)))
            rows = 0 if self.cut else database.execute("SELECT max(rowid) FROM messages").get or 0
        pieces = min(rows, size // PIECE_BYTES)
        self.borders = [0, *(rows * index // pieces for index in range(1, pieces)), LAST_ROW]

    def batches(self, channels: set[int], start: int, stop: int) -> Iterator[Batch]:
        query = (
            "SELECT CAST(ifnull(data, '') AS BLOB) FROM messages NOT INDEXED "
            f"WHERE rowid >= ? AND rowid < ? AND topic_id IN ({', '.join(map(str, channels))}) "
            "ORDER BY rowid"
        )
        held, n_bytes = [], 0
        with self._connect() as database:
            try:
                for (data,) in database.execute(query, (self.borders[start], self.borders[stop])):
                    held.append(data)
                    if (n_bytes := n_bytes + len(data) + 1) >= PIECE_BYTES:
                        yield batch_of(held)
                        held, n_bytes = [], 0
            except apsw.CorruptError:
                if not self.cut:
                    raise
        if held:
            yield batch_of(held)

    @contextmanager
    def _connect(self) -> Iterator[apsw.Connection]:
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        try:
            with closing(apsw.Connection(self.uri, flags)) as database:
                database.limit(apsw.SQLITE_LIMIT_LENGTH, MAX_PACKET_BYTES)
                database.execute("PRAGMA writable_schema = ON")  # accepts a file that is too short
                yield database
        except (apsw.Error, UnicodeDecodeError) as error:
            raise EventkitError(
                f"SQLite cannot read it ({error}). Copy it again, or rescue it with "
                "`sqlite3 OLD.db3 .recover | sqlite3 NEW.db3`."
            ) from None


def _end_if_cut(path: Path) -> int | None:
    """Where the whole pages end, if that is short of what the header counts."""
    with path.open("rb") as file:
        header = file.read(32)
    page = max(512, int.from_bytes(header[16:18], "big"))
    page = 1 << 16 if header[16:18] == b"\x00\x01" else page
    size, written = path.stat().st_size, written_bytes(path)
    end = written if size - written >= page else size  # a sound page may end in zeros
    return end - end % page if end < page * int.from_bytes(header[28:32], "big") else None


class _CutFile(apsw.VFSFile):
    """Ends at the URI's `end`. Else SQLite would fill a page with zeros and hand it out."""

    def __init__(self, name: apsw.URIFilename, flags: list[int]) -> None:
        super().__init__("", name, flags)
        self.end = name.uri_int("end", 0)

    def xFileSize(self) -> int:
        return self.end


class _CutFiles(apsw.VFS):
    name = "eventkit-cut"

    def xOpen(self, name: Any, flags: list[int]) -> apsw.VFSFile:
        return _CutFile(name, flags)


_CUT_FILES = _CutFiles(_CutFiles.name, "")
