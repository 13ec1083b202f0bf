"""Runs a filter or an augmentation on Events at once, or on a Recording as it streams.

Each is written once, as a step: a function from a source to its changed chunks.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from eventkit.errors import EventkitError
from eventkit.events import Columns, Events
from eventkit.formats.reader import Image, Reader, Room, Span
from eventkit.recording import Recording
from eventkit.threads import one_ahead

Source = TypeVar("Source", Events, Recording)
Step = Callable[..., Iterator[Columns]]

MOVE_TIME = frozenset({"reverse time", "skew time"})
MOVE_PLACE = frozenset({"crop", "downsample", "flip x", "flip y", "shift"})


def check_source(source: object) -> None:
    if not isinstance(source, (Events, Recording)):
        raise EventkitError(
            f"expected events, not a {type(source).__name__}. Pass ek.Events(x, y, t, p) or "
            "ek.open(path). For structured arrays there is eventkit.transforms."
        )


def chunks_of(source: Events | Recording) -> Iterable[Columns]:
    """Tidy chunks, none of them empty."""
    if isinstance(source, Events):
        return (source.columns,) if len(source) else ()
    return one_ahead(source.stream())


def ends_of(source: Events | Recording) -> tuple[int, int]:
    """The first and last time, or zeros where there are no events."""
    if isinstance(source, Events):
        return (int(source.t[0]), int(source.t[-1])) if len(source) else (0, 0)
    ends = source.ends(sure=True)
    return (ends.first_us, ends.last_us) if ends else (0, 0)


def derive(  # noqa: UP047  (a dozen functions share `Source`)
    source: Source, name: str, step: Step, size: tuple[int, int] | None = None, /, **settings: Any
) -> Source:
    """`step(source, **settings)` as a source of the same kind, on a sensor of `size`.

    The step vouches for its chunks: they are in order and within the sensor.
    """
    if isinstance(source, Events):
        parts = list(step(source, **settings))
        columns = parts[0] if len(parts) == 1 else Columns.join(parts)
        return source.owning(columns, *(size or (source.width, source.height)))
    check_source(source)
    return Derived(source, name, step, size or (source.width, source.height), settings)


class Derived(Recording):
    """A recording whose events pass through one more step."""

    def __init__(
        self,
        parent: Recording,
        name: str,
        step: Step,
        size: tuple[int, int],
        settings: dict[str, Any],
    ) -> None:
        reader = _StepReader(parent, partial(step, **settings), size)
        super().__init__(parent.path, parent.options, reader=reader)
        self._parent, self._name = parent, name
        self.steps = [*parent.steps, {"step": name, **settings}]

    @property
    def notes(self) -> list[str]:
        return self._parent.notes

    @property
    def removed(self) -> dict[str, int]:
        left = self.n_events  # its pass counts the parent's too
        before = self._parent.removed
        return before | {self._name: before.get(self._name, 0) + self._parent.n_events - left}

    def origin_us(self) -> int:
        return super().origin_us() if self._name in MOVE_TIME else self._parent.origin_us()

    def images(self) -> Iterator[Image]:
        if self._name in MOVE_TIME | MOVE_PLACE:
            raise EventkitError(
                f"{self.path}: after {self._name}, its pictures no longer line up with the "
                "events. Take them from the recording as it was opened."
            )
        return self._parent.images()

    def fresh_notes(self) -> list[str]:
        return self._parent.fresh_notes()

    def other_content(self) -> list[str]:
        return self._parent.other_content()


class _StepReader(Reader):
    def __init__(self, parent: Recording, step: Step, size: tuple[int, int]) -> None:
        super().__init__(parent.path, parent.options)
        self._parent, self._step = parent, step
        self.format, self.size = parent.format, size

    def spans(self, parts: int) -> list[Span]:
        return [Span(self._chunks)]  # a step may carry state from one chunk to the next

    def _chunks(self, room: Room) -> Iterator[Columns]:
        return self._step(self._parent)

    def count_images(self) -> int:
        return self._parent._reader.count_images()
