"""Where a table's bytes are: in a plain file, a deflated stretch of one, or a member of a zip."""

import io
import struct
import zipfile
from collections import deque
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, cast

from isal import isal_zlib

from eventkit.errors import EventkitError

DEFLATE, ZLIB, GZIP = -15, 15, 31  # as zlib numbers its wrappers
BEST_DEFLATE_RATIO = 1032
PIECE_BYTES = 1 << 18
MOST_STRETCHES = 1024

InflateError = cast(type[Exception], isal_zlib.error)


def damaged(what: str) -> EventkitError:
    return EventkitError(f"{what} is cut short or damaged. Copy the file again from its source.")


class Checksum:
    """A zip member's size and CRC, once unpacked. Threads may each read a stretch of it."""

    def __init__(self, size: int, crc: int) -> None:
        self.size, self._crc = size, crc
        self._stretches: deque[tuple[int, int, int]] = deque(maxlen=MOST_STRETCHES)

    def add(self, start: int, end: int, crc: int) -> None:
        """Raises if the stretches so far make up the member, and it is not what was written."""
        self._stretches.append((start, end, crc))
        up_to = {0: 0}
        for start, end, crc in sorted(self._stretches.copy()):
            if start in up_to:
                up_to[end] = isal_zlib.crc32_combine(up_to[start], crc, end - start)
        if up_to.get(self.size, self._crc) != self._crc:
            raise damaged("a member of the archive")


@dataclass(frozen=True)
class Source:
    """`length` bytes of a file from `start`, and how they are packed."""

    path: Path
    start: int
    length: int
    packing: int | None = None
    checksum: Checksum | None = None

    @classmethod
    def whole(cls, path: Path, packing: int | None = None) -> "Source":
        return cls(path, 0, path.stat().st_size, packing)

    @property
    def splits(self) -> bool:
        """Whether threads may each read a part."""
        return self.packing is None

    def open(self) -> BinaryIO:
        return cast(BinaryIO, _Stream(self))


class CutShort(EventkitError):
    """Packed data ended early. Everything before that has been delivered."""


class _Stream(io.RawIOBase):
    """Reads fill their buffer unless the data ends. Packed data seeks forward only.

    gzip and zipfile would do, but they inflate at under half of isal's speed.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._file = source.path.open("rb", buffering=0)
        self._file.seek(source.start)
        self._unread, self._position = source.length, 0
        self._inflater = isal_zlib.decompressobj(source.packing) if source.packing else None
        self._pending = b""
        self._crc_start = self._crc = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        was_open = hasattr(self, "_file") and not self.closed
        super().close()
        if was_open:
            self._file.close()
            if self._source.checksum:
                self._source.checksum.add(self._crc_start, self._position, self._crc)

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        sums_header = self._source.checksum and not self._position and position <= PIECE_BYTES
        if position != self._position and self._inflater is None and not sums_header:
            self._file.seek(self._source.start + position)
            self._unread = max(self._source.length - position, 0)
            self._position, self._crc_start, self._crc = position, position, 0
        assert position >= self._position
        while self._position < position and self.read(min(position - self._position, PIECE_BYTES)):
            pass
        return self._position

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        if self._inflater is None:
            filled = self._file.readinto(view[: self._unread])
            self._unread -= filled
        else:
            filled = self._inflate_into(view)
        self._position += filled
        if checksum := self._source.checksum:
            self._crc = isal_zlib.crc32(view[:filled], self._crc)
            left = checksum.size - self._position
            if left < 0 or (left and filled < len(view)):
                raise damaged("a member of the archive")
        return filled

    def _inflate_into(self, view: memoryview) -> int:
        assert self._inflater is not None
        filled = 0
        while filled < len(view):
            if not self._pending:
                self._pending = self._file.read(min(self._unread, PIECE_BYTES // 4))
                self._unread -= len(self._pending)
            starved = not self._pending
            if self._inflater.eof:
                if starved or self._source.packing != GZIP:
                    break
                self._pending = self._pending.lstrip(b"\0")  # padding, or the next gzip member
                if not self._pending:
                    continue
                self._inflater = isal_zlib.decompressobj(GZIP)
            try:
                most = min(len(view) - filled, PIECE_BYTES)
                piece = self._inflater.decompress(self._pending, most)
            except InflateError:
                raise damaged("its compressed data") from None
            ended = self._inflater.eof
            self._pending = self._inflater.unused_data if ended else self._inflater.unconsumed_tail
            view[filled : filled + len(piece)] = piece
            filled += len(piece)
            if starved and not piece and not ended:
                if filled:
                    break
                raise CutShort(*damaged("its compressed data").args)
        return filled


def zip_members(path: Path) -> dict[str, Source]:
    """The files in an archive, without the hidden ones that macOS adds."""
    members = {}
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            for info in archive.infolist():
                if info.is_dir() or PurePosixPath(info.filename).name.startswith("."):
                    continue
                if info.flag_bits & 1 or info.compress_type not in (0, zipfile.ZIP_DEFLATED):
                    raise EventkitError(
                        f"{info.filename} in the archive is encrypted, or packed by another "
                        "method than deflate. Unpack it first."
                    )
                file.seek(info.header_offset + 26)
                start = info.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
                packing = DEFLATE if info.compress_type else None
                most = min(info.compress_size, path.stat().st_size - start)
                if info.file_size > most * (BEST_DEFLATE_RATIO if packing else 1):
                    raise damaged(f"{info.filename} in the archive")
                checksum = Checksum(info.file_size, info.CRC)
                members[info.filename] = Source(path, start, info.compress_size, packing, checksum)
    except EventkitError:
        raise
    except (zipfile.BadZipFile, struct.error, NotImplementedError, ValueError, OSError):
        raise damaged("the zip archive") from None
    return members
