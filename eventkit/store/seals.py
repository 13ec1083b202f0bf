"""HDF5 files that end in a checksum of themselves. HDF5 ignores what follows its own end."""

from collections.abc import Iterable
from pathlib import Path

from isal import isal_zlib

from eventkit.output import whole_file

REPAIR = "Run the build again to repair it."
_SEAL_BYTES, _BLOCK_BYTES = 4, 2**20


def checksum(blocks: Iterable[bytes], start: int = 0) -> int:
    """The CRC-32 of the blocks together."""
    for block in blocks:
        start = isal_zlib.crc32(block, start)
    return start


def _seal(blocks: Iterable[bytes], identity: str) -> bytes:
    return checksum(blocks, checksum([identity.encode()])).to_bytes(_SEAL_BYTES, "little")


def write_sealed(path: Path, image: bytes, identity: str) -> None:
    """`identity` goes into the checksum, so a sound file in the wrong place fails it too."""
    with whole_file(path, overwrite=True) as partial, partial.open("wb") as file:
        file.write(image)
        file.write(_seal([image], identity))


def is_sound(path: Path, identity: str) -> bool:
    size = path.stat().st_size - _SEAL_BYTES
    with path.open("rb") as file:
        blocks = (file.read(min(_BLOCK_BYTES, size - at)) for at in range(0, size, _BLOCK_BYTES))
        return _seal(blocks, identity) == file.read()
