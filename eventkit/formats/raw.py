"""What Prophesee's RAW encodings share: words whose top four bits give their type."""

from itertools import chain
from pathlib import Path

import numpy as np

from eventkit.errors import counted
from eventkit.events import Columns
from eventkit.formats.words import PROBE_WORDS, WordReader
from eventkit.options import ReadOptions

TIME_HIGH, TRIGGER = 8, 10


class RawReader(WordReader):
    """Starts where events first have a time and a place, since recording begins in mid-stream."""

    needed_first: tuple[int, ...] = (TIME_HIGH,)

    def __init__(self, path: Path, options: ReadOptions, offset: int) -> None:
        super().__init__(path, options, offset)
        lead_in = max(map(self._words_through_first, self.needed_first))
        dropped = sum(
            self.decode(words, self.first_state, Columns.empty).size
            for words in self.blocks(0, lead_in)
        )
        self.skip(lead_in)
        if dropped:
            self.notes["lead-in"] = (
                f"dropped {counted(dropped, 'event')} from before the first full time and address"
            )

    def kinds(self, words: np.ndarray) -> np.ndarray:
        return words >> (8 * self.word.itemsize - 4)

    def other_content(self) -> list[str]:
        triggered = any((self.kinds(words) == TRIGGER).any() for words in self.blocks())
        return ["triggers"] if triggered else []

    def _words_through_first(self, kind: int) -> int:
        position, near = 0, min(PROBE_WORDS, self.n_words)  # nearly always far enough
        for words in chain(self.blocks(0, near), self.blocks(near)):
            found = self.kinds(words) == kind
            if found.any():
                return position + int(found.argmax()) + 1
            position += words.size
        return position
