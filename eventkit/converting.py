"""Events or a recording into a file of another format, streamed."""

import importlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from eventkit.aliases import PathLike
from eventkit.deriving import ends_of
from eventkit.errors import EventkitError, about, counted, warn
from eventkit.events import Columns, Events
from eventkit.options import WRITTEN_FORMATS
from eventkit.output import whole_file
from eventkit.recording import Recording
from eventkit.slicing import Slicing
from eventkit.writers import PIECE_EVENTS


def write(
    source: Events | Recording,
    path: PathLike,
    *,
    format: str | None = None,
    start_us: int | None = None,
    end_us: int | None = None,
    relative: bool = False,
    from_zero: bool = False,
    overwrite: bool = False,
    progress: Callable[[float, float], None] | None = None,
) -> int:
    """Write events as HDF5, AEDAT 4, AEDAT 2, EVT3, npz or CSV. Returns how many.

    The format follows the suffix (.h5, .aedat4, .aedat, .raw, .npz, .csv) unless it is given.
    `start_us`, `end_us` and `relative` choose a part, as in `Slicing`. `from_zero` moves the
    first event written to time 0. What the format leaves behind is raised as a warning.

    >>> ek.write(ek.open("raw.aedat4"), "events.h5")
    """
    if isinstance(source, str | os.PathLike) and isinstance(path, Events | Recording):
        raise EventkitError("ek.write takes the events first and the path second.")
    if not isinstance(source, Events | Recording):
        raise EventkitError(
            f"cannot write a {type(source).__name__}. Pass ek.Events(x, y, t, p) or ek.open(path)."
        )
    path = Path(path)
    format = _format_of(path, format)
    Slicing(start_us=start_us, end_us=end_us)  # checks them
    if isinstance(source, Recording) and path.exists() and path.samefile(source.path):
        raise EventkitError(f"{path} is the input itself. Choose another name for the output.")

    n_written, notes = 0, []

    def pieces() -> Iterator[Columns]:
        nonlocal n_written
        origin_us = 0
        ends = source.guess_ends() if progress and isinstance(source, Recording) else None
        for piece in _even(_between(source, start_us, end_us, relative)):
            if from_zero and not n_written and (origin_us := int(piece.t[0])):
                notes.append(f"times count from {origin_us} us on the source's clock")
            n_written += piece.size
            yield piece._replace(t=piece.t - origin_us) if origin_us else piece
            if progress and ends:
                progress(int(piece.t[-1]) - ends[0], ends[1] - ends[0])

    writer = importlib.import_module(f"eventkit.writers.{format}")
    steps = source.steps if isinstance(source, Recording) else []
    blamed = about(source.path) if isinstance(source, Recording) else nullcontext()
    with blamed, whole_file(path, overwrite=overwrite, sync=False) as partial:
        are_views = isinstance(source, Events) and not from_zero
        settings = json.dumps({"steps": steps}) if steps else ""
        given = list(pieces()) if are_views else pieces()
        writer.write(partial, given, source.width, source.height, settings)
        left_out = (len(source) if isinstance(source, Events) else source.n_events) - n_written
        if left_out and not n_written:
            raise EventkitError("there are no events between the start and the end.")

    if left_out:
        notes.append(f"left out {counted(left_out, 'event')} before the start or after the end")
    behind = source.other_content() if isinstance(source, Recording) else []
    if format == "csv":
        behind.append(f"the sensor's size, {source.width} x {source.height}")
        behind += ["the filters' settings, which the other formats keep"] * bool(steps)
    if behind:
        notes.append(f"holds only events, and leaves behind {'; '.join(behind)}")
    warn(notes, path)
    return n_written


def _format_of(path: Path, format: str | None) -> str:
    by_suffix = {suffix: name for name, suffixes in WRITTEN_FORMATS.items() for suffix in suffixes}
    chosen = format or by_suffix.get(path.suffix.lower())
    if chosen not in WRITTEN_FORMATS:
        raise EventkitError(
            f"{path}: cannot write {format or path.suffix or 'a name with no suffix'}. End the "
            f"name in {', '.join(by_suffix)}, or give --format (Python: format=) as one of "
            f"{', '.join(WRITTEN_FORMATS)}."
        )
    return chosen


def _between(
    source: Events | Recording, start_us: int | None, end_us: int | None, relative: bool
) -> Iterable[Events]:
    if relative:
        origin_us = ends_of(source)[0] if isinstance(source, Events) else source.origin_us()
        start_us, end_us = (None if us is None else origin_us + us for us in (start_us, end_us))
    if isinstance(source, Events):
        return [source.between(start_us, end_us)]
    return source.chunks(start_us, end_us)


def _even(chunks: Iterable[Events]) -> Iterator[Columns]:
    """Pieces of one size, so that a file's bytes do not depend on how its source was chunked."""
    waiting: list[Columns] = []
    room = PIECE_EVENTS
    for chunk in chunks:
        rest = chunk.columns
        while rest.size >= room:
            head, rest = rest.take(slice(room)), rest.take(slice(room, None))
            yield Columns.join([*waiting, head]) if waiting else head
            waiting, room = [], PIECE_EVENTS
        if rest.size:
            waiting.append(rest)
            room -= rest.size
    if waiting:
        yield Columns.join(waiting)
