"""Finds the samples that a name in a table means, however a spreadsheet has spelt it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from eventkit.sources.folders import FILE_SUFFIXES
from eventkit.tables import BLANKS, number

Parts = tuple[str, ...]


def parts_of(name: str) -> Parts:
    name = unicodedata.normalize("NFC", name)  # macOS takes accents apart in file names
    return tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


def loose(part: str) -> str:
    """Without case, a file's suffix or a number's extra zeros: `007.JPG` and `7.0` are `7`."""
    part = part.casefold()
    stem, dot, suffix = part.rpartition(".")
    if dot + suffix in FILE_SUFFIXES:
        part = stem
    whole = re.fullmatch(r"0*(\d+)(?:[.,]0{1,2})?", part)
    return whole[1] if whole else part


def identity(cell: str) -> str:
    """The person or track that a cell names, or empty for `n/a`, -1, `#REF!` and their like."""
    name = loose(unicodedata.normalize("NFKC", cell))
    is_nobody = name in BLANKS or number(name) == -1 or re.fullmatch(r"#.+[!?]", name)
    return "" if is_nobody else name


class Names:
    """The samples' paths, and the folders above them, by each of their endings."""

    def __init__(self, names: Iterable[str]) -> None:
        self.samples_in: dict[Parts, list[str]] = defaultdict(list)
        self.samples: set[Parts] = set()
        for name in names:
            parts = parts_of(name)
            self.samples.add(parts)
            for depth in range(1, len(parts) + 1):
                self.samples_in[parts[:depth]].append(name)
        self._by_ending: dict[Parts, list[Parts]] = defaultdict(list)
        for path in self.samples_in:
            key = tuple(map(loose, path))
            for start in range(len(key)):
                self._by_ending[key[start:]].append(path)

    def find(self, name: str) -> list[Parts]:
        """The paths that end in `name`, or else the sample whose whole path `name` ends in."""
        parts = parts_of(name)
        key = tuple(map(loose, parts))
        for start in range(len(key)):
            found = self._by_ending.get(key[start:], [])
            if start:
                found = [p for p in found if p in self.samples and len(p) == len(key) - start]
            if found:
                return [p for p in found if p[start - len(key) :] == parts[start:]] or found
        return []
