"""What a format module provides. A format's own conventions end here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.options import ReadOptions

# Asked for n events, it gives columns at least that long for a decoder to fill.
Room = Callable[[int], Columns]


class Image(NamedTuple):
    """A picture from the camera: grey (H, W) or RGB (H, W, 3), uint8 or uint16."""

    pixels: NDArray
    t_us: int
    exposure_start_us: int
    exposure_end_us: int


@dataclass(frozen=True)
class Span:
    """A stretch of a file that one thread can decode without the others.

    `chunks(room)` yields its events in file order: origin top left, microseconds with wraps
    undone, p 0 or 1. Order and coordinates are checked later, in `eventkit.tidying`.
    `count()` gives their number where that is cheap, so that they are decoded into place.
    """

    chunks: Callable[[Room], Iterator[Columns]]
    count: Callable[[], int | None] = lambda: None


class Misjudged(Exception):
    """A shortcut through a file proved wrong. The job starts again without it."""


class Reader(ABC):
    """One file. It keeps no open handle, so it pickles and serves any number of threads.

    Errors and notes leave out the file's name. Only `format` and `spans` are required.
    """

    format: str
    size_is_guess = False  # a size that decoding needs, and that the file does not state

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self.size = options.size  # (width, height), or None for the events' extent
        self.notes: dict[str, str] = {}  # by topic, so that a second pass repeats none

    @abstractmethod
    def spans(self, parts: int) -> list[Span]:
        """The file as up to `parts` consecutive spans. One span never raises `Misjudged`."""

    def ends_us(self) -> tuple[int, int] | None:
        """The first and last time, where they can be had without a pass. A pass checks them."""
        return None

    def narrowed(self, start_us: int, end_us: int) -> tuple["Reader", int]:
        """A reader that may skip events outside these times, and how many it skips."""
        return self, 0

    def images(self) -> Iterator[Image]:
        return iter(())

    def count_images(self) -> int:
        return sum(1 for _ in self.images())

    def other_content(self) -> list[str]:
        """What the file holds besides events and pictures, such as "IMU samples"."""
        return []

    def note_cut(self, where: str) -> None:
        self.notes["cut"] = f"the file is cut short {where}; everything before that is read"


def choose_camera(names: list[str], wanted: str | int | None) -> int:
    """The index of the camera to read, given by name or number. One camera needs no choice."""
    if wanted is None and len(names) == 1:
        return 0
    for matches in (
        [i for i, name in enumerate(names) if name == str(wanted)],
        [i for i in range(len(names)) if str(i) == str(wanted)],
        [i for i, name in enumerate(names) if str(wanted).lower() in name.lower()],
    ):
        if wanted is not None and len(matches) == 1:
            return matches[0]
    problem = "several cameras" if wanted is None else f"no one camera named {wanted!r}"
    listed = ", ".join(f"{i} ({name})" for i, name in enumerate(names))
    raise EventkitError(
        f"the file has {problem}. Choose with --camera (Python: camera=) from: {listed}."
    )
