"""Prophesee EVT3, one word for each event and others where the row or the time changes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.formats.evt3 import EVENT, ROW, TIME_LOW
from eventkit.formats.raw import TIME_HIGH
from eventkit.kernel import kernel
from eventkit.threads import thread_stream
from eventkit.writers import check_times

MAX_SIDE = 2048
LIMIT_US = 2**37  # 38 hours. The format has 24 bits, and every wrap since zero must be spelt out.
WRAP = (1024, 2048, 3072, 4095, 0)  # TIME_HIGH values that any decoder takes for one wrap
HEADER = "% evt 3.0\n% format EVT3;height={1};width={0}\n% geometry {0}x{1}\n{2}% end\n"


def write(path: Path, pieces: Iterable[Columns], width: int, height: int, settings: str) -> None:
    if max(width, height) > MAX_SIDE:
        raise EventkitError(
            f"EVT3 holds sensors of up to {MAX_SIDE} pixels a side, not {width}x{height}. "
            "Write .aedat4 or .h5."
        )

    def with_previous_time() -> Iterator[tuple[Columns, int]]:
        previous_us = 0
        for piece in pieces:
            check_times(piece, "EVT3", LIMIT_US)
            yield piece, previous_us
            previous_us = int(piece.t[-1])

    def encode(item: tuple[Columns, int]) -> NDArray:
        piece, previous_us = item
        wraps = (int(piece.t[-1]) >> 24) - (previous_us >> 24)
        words = np.empty(4 * piece.size + len(WRAP) * wraps + 1, np.uint16)
        return words[: _encode(*piece, previous_us, words)]

    line = settings and f"% eventkit_settings {settings}\n"
    with path.open("wb") as file:
        file.write(HEADER.format(width, height, line).encode())
        for words in thread_stream(encode, with_previous_time()):
            file.write(words.data)


@kernel
def _encode(x: NDArray, y: NDArray, t: NDArray, p: NDArray, previous: int, words: NDArray) -> int:
    n, one = np.uint64(0), np.uint64(1)
    high, now, row = previous >> 12, -1, -1
    for i in range(t.size):
        if t[i] >> 12 != high or i == 0:
            for _ in range((t[i] >> 24) - (high >> 12)):
                for step in WRAP:
                    if step > high & 0xFFF or step == 0:
                        words[n] = TIME_HIGH << 12 | step
                        n += one
                        high = step
            high = t[i] >> 12
            words[n] = TIME_HIGH << 12 | high & 0xFFF
            n += one
        # Each word is stored and then kept only if needed, which spares two random branches.
        words[n] = TIME_LOW << 12 | t[i] & 0xFFF
        n += np.uint64(t[i] != now)
        words[n] = ROW << 12 | y[i]
        n += np.uint64((y[i] != row) | (t[i] != now))
        words[n] = EVENT << 12 | p[i] << 11 | x[i]
        n += one
        now, row = t[i], y[i]
    return int(np.int64(n))
