"""CSV with the header `t_us,x,y,p`, and nothing else, so that any program reads it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eventkit.events import Columns
from eventkit.kernel import kernel
from eventkit.threads import thread_stream

LONGEST_LINE = 20 + 5 + 5 + 3 + 8  # and room for the last store to reach past it

# Numbers below 10,000 as text packed into an integer, so that one store writes all their digits.
_TEXTS = np.arange(10_000).astype("S4")
_PLAIN = _TEXTS.view("<u4")
_PADDED = np.strings.zfill(_TEXTS, 4).view("<u4")
_LENGTH = np.strings.str_len(_TEXTS).astype(np.uint8)


def write(path: Path, pieces: Iterable[Columns], width: int, height: int, settings: str) -> None:
    with path.open("wb") as file:
        file.write(b"t_us,x,y,p\n")
        for text in thread_stream(_text, pieces):
            file.write(text.data)


def _text(piece: Columns) -> NDArray[np.uint8]:
    text = np.empty(LONGEST_LINE * piece.size, np.uint8)
    return text[: _encode(*piece, text)]


@kernel
def _encode(x: NDArray, y: NDArray, t: NDArray, p: NDArray, text: NDArray) -> int:
    def put(at: np.uint64, characters: int, length: int) -> np.uint64:
        for j in range(4):
            text[at + np.uint64(j)] = characters >> 8 * j
        return at + np.uint64(length)

    at, comma = np.uint64(0), ord(",")
    for i in range(t.size):
        at = put(at, ord("-"), t[i] < 0)
        rest, groups = np.uint64(abs(t[i])), np.uint64(0)
        n_groups = 0
        while rest >= 10_000:  # peel off groups of four digits, to be written in reverse
            groups = groups << np.uint64(16) | rest % np.uint64(10_000)
            rest //= np.uint64(10_000)
            n_groups += 1
        at = put(at, _PLAIN[rest], _LENGTH[rest])
        for _ in range(n_groups):
            at = put(at, _PADDED[groups & np.uint64(0xFFFF)], 4)
            groups >>= np.uint64(16)
        at = put(put(at, comma, 1), _PLAIN[x[i]], _LENGTH[x[i]])
        at = put(put(at, comma, 1), _PLAIN[y[i]], _LENGTH[y[i]])
        at = put(at, comma | (ord("0") + p[i]) << 8 | ord("\n") << 16, 3)
    return int(np.int64(at))
