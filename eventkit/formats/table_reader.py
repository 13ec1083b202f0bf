"""The reader for events held in arrays, whichever file the arrays are in."""

import copy
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from posixpath import basename

import numpy as np
from numpy.typing import NDArray

from eventkit.errors import EventkitError
from eventkit.events import Columns
from eventkit.formats.reader import Reader, Room, Span
from eventkit.formats.table_arrays import Fetch
from eventkit.formats.table_layouts import Column, Contents, find_layout
from eventkit.formats.table_meaning import (
    ROLES,
    SAMPLE_ROWS,
    UNIT_OPTION,
    interpret,
    oriented,
    stated_order,
)
from eventkit.formats.table_values import MICROSECONDS, BadValue, Converter
from eventkit.options import ReadOptions
from eventkit.threads import thread_map
from eventkit.tidying import DISORDER_US

BLOCK_ROWS = 1 << 17
SEARCH_STEP_ROWS = 1 << 12
ORDER_PROBES = 16


class ArrayTable(Reader):
    def __init__(self, path: Path, options: ReadOptions, format: str, contents: Contents) -> None:
        super().__init__(path, options)
        self.format = format
        layout = find_layout(contents, options.camera)
        self.rows, self.milliseconds = range(layout.rows), layout.milliseconds
        if layout.unit not in (None, *MICROSECONDS) and not options.time_unit:
            raise EventkitError(f"it gives {layout.unit!r} as its unit. Use {UNIT_OPTION}.")

        names = [column.name for column in layout.columns]
        order = stated_order(names, options.columns if layout.has_order else None)
        for role, place in order.items():
            if not layout.columns[place].is_numeric:
                raise EventkitError(f"{role} ({names[place]}) does not hold numbers. Convert it.")
        sample = _sample(layout.columns, min(layout.rows, SAMPLE_ROWS))
        meaning = interpret(names, order, sample, options, layout.unit)
        if not self.size and layout.size:
            self.size = (
                oriented(layout.size, sample, meaning) if layout.size_is_bare else layout.size
            )
        self.notes |= meaning.notes
        self.columns = {role: layout.columns[meaning.order[role]] for role in ROLES}
        self.converter = Converter(meaning, offset_us=layout.offset_us)
        if format.startswith("mat") and basename(layout.place) == "TD" and self._never_zero():
            self.converter.origin = 1
            self.notes["origin"] = "took x and y to count from 1, as is usual in a TD struct"

    def spans(self, parts: int) -> list[Span]:
        splits = all(column.array.splits for column in self.columns.values())
        blocks = -(-len(self.rows) // BLOCK_ROWS)
        parts = max(1, min(parts, blocks)) if splits else 1
        cuts = [blocks * part // parts * BLOCK_ROWS for part in range(parts + 1)]
        pieces = [self.rows[start:stop] for start, stop in pairwise(cuts)]
        return [Span(partial(self._chunks, rows), rows.__len__) for rows in pieces]

    def ends_us(self) -> tuple[int, int] | None:
        time = self.columns["t"]
        if not (self.rows and time.array.seeks):
            return None
        with time.array.open(time.axis) as fetch:
            first, last = self.rows[:SEARCH_STEP_ROWS], self.rows[-SEARCH_STEP_ROWS:]
            return int(self._times(fetch, first).min()), int(self._times(fetch, last).max())

    def narrowed(self, start_us: int, end_us: int) -> tuple[Reader, int]:
        time = self.columns["t"]
        seeks = all(column.array.seeks for column in self.columns.values())
        if not seeks or len(self.rows) <= BLOCK_ROWS:
            return self, 0
        window = start_us - DISORDER_US, end_us + DISORDER_US
        with time.array.open(time.axis) as fetch:
            time_at = cache(lambda row: int(self._times(fetch, range(row, row + 1))[0]))
            rows = self._look_up(time_at, *window)
            rows = self._search(time_at, *window) if rows is None else rows
        narrow = copy.copy(self)
        narrow.rows = rows
        return narrow, len(self.rows) - len(rows)

    def _look_up(self, time_at: Callable[[int], int], start_us: int, end_us: int) -> range | None:
        """A window's rows by the file's index, if the times on either side bear it out."""
        index, total = self.milliseconds, len(self.rows)
        if not index or len(index.shape) != 1 or index.dtype.kind not in "iu" or not index.seeks:
            return None
        with index.open(0) as fetch:

            def row_at(time_us: int) -> int:
                entry = (time_us - self.converter.offset_us) // 1000
                if 0 <= entry < index.shape[0]:
                    return min(max(int(fetch(entry, entry + 1)[0]), 0), total)
                return 0 if entry < 0 else total

            first, stop = row_at(start_us), row_at(end_us + 999)
        if (first and time_at(first - 1) >= start_us) or (stop < total and time_at(stop) < end_us):
            return None
        return range(first, stop)

    def _search(self, time_at: Callable[[int], int], start_us: int, end_us: int) -> range:
        """A window's rows by bisection, or all rows if probes show that time goes back."""
        marks = self.rows[::SEARCH_STEP_ROWS]
        probes = [*marks[:: -(-len(marks) // ORDER_PROBES)], self.rows[-1]]
        if any(time_at(row) > time_at(later) for row, later in pairwise(probes)):
            return self.rows
        first, stop = (bisect_left(marks, time, key=time_at) for time in (start_us, end_us))
        return self.rows[max(first - 1, 0) * SEARCH_STEP_ROWS : stop * SEARCH_STEP_ROWS]

    def _times(self, fetch: Fetch, rows: range) -> NDArray[np.int64]:
        times = np.empty(len(rows), np.int64)
        self._convert("t", fetch(rows.start, rows.stop), times, rows.start)
        return times

    def _convert(self, role: str, block: NDArray, out: NDArray, start: int) -> None:
        try:
            self.converter.convert(role, _pick(self.columns[role], block), out)
        except BadValue as bad:
            raise EventkitError(f"event {start + bad.row:,}: {bad}") from None

    def _chunks(self, rows: range, room: Room) -> Iterator[Columns]:
        def fill(block_rows: range, out: Columns, job: tuple[Fetch, list[str]]) -> None:
            fetch, roles = job
            block = fetch(block_rows.start, block_rows.stop, getattr(out, roles[0]))
            for role in roles:
                self._convert(role, block, getattr(out, role), block_rows.start)

        with ExitStack() as stack:
            jobs: dict[object, tuple[Fetch, list[str]]] = {}
            for role in "txyp":  # time is the most work, so it starts first
                _, array, axis, _ = self.columns[role]
                if array not in jobs:
                    jobs[array] = stack.enter_context(array.open(axis)), []
                jobs[array][1].append(role)
            for block_rows in _blocks(rows):
                out = room(len(block_rows)).take(slice(len(block_rows)))
                thread_map(partial(fill, block_rows, out), jobs.values())
                yield out

    def _never_zero(self) -> bool:
        for column in (self.columns["x"], self.columns["y"]):
            with column.array.open(column.axis) as fetch:
                for rows in _blocks(self.rows):
                    if not _pick(column, fetch(rows.start, rows.stop)).all():
                        return False
        return True


def _blocks(rows: range) -> Iterator[range]:
    return (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))


def _pick(column: Column, block: NDArray) -> NDArray:
    if column.part is None:
        return block.reshape(-1)
    return block[column.part] if isinstance(column.part, str) else block[:, column.part]


def _sample(columns: list[Column], rows: int) -> dict[int, NDArray[np.float64]]:
    blocks = {}
    for array, axis in {column.array: column.axis for column in columns}.items():
        with array.open(axis) as fetch:
            blocks[array] = fetch(0, rows)
    return {
        place: _pick(column, blocks[column.array]).astype(np.float64)
        for place, column in enumerate(columns)
        if column.is_numeric
    }
