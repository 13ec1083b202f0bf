"""Picking and ordering the rows of columns. Long columns are shared out among the threads."""

from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from eventkit.events import Columns
from eventkit.kernel import kernel
from eventkit.threads import thread_count, thread_map

ROWS_WORTH_A_THREAD = 1 << 18
BLOCK = 1024


def parts_of(size: int) -> list[slice]:
    """`size` rows as one stretch for each thread that they are worth."""
    if size < 2 * ROWS_WORTH_A_THREAD:
        return [slice(0, size)]
    parts = max(1, min(thread_count(), size // ROWS_WORTH_A_THREAD))
    return [slice(*ends) for ends in pairwise(size * part // parts for part in range(parts + 1))]


def rowwise(function: Callable[..., object], *arguments: object) -> None:
    """Call a kernel that treats each row by itself. The arrays as long as the first are its rows.

    It gets the number of its first row as a last argument.
    """
    first = arguments[0]
    assert isinstance(first, np.ndarray)
    if first.size < 2 * ROWS_WORTH_A_THREAD:
        function(*arguments, 0)
        return

    def run(rows: slice) -> None:
        has_rows = [isinstance(a, np.ndarray) and a.shape == first.shape for a in arguments]
        cut = [a[rows] if is_cut else a for a, is_cut in zip(arguments, has_rows, strict=True)]  # type: ignore[index]
        function(*cut, rows.start)

    thread_map(run, parts_of(first.size))


def selected(columns: Columns, keep: NDArray[np.bool_]) -> Columns:
    """The rows where `keep` is set: the columns themselves if that is all of them."""
    if keep.size < 2 * ROWS_WORTH_A_THREAD:
        count = np.count_nonzero(keep)
        if count == keep.size:
            return columns
        out = Columns.empty(int(count))
        _select(keep, *columns, *out)
        return out
    parts = parts_of(keep.size)
    starts = [0, *accumulate(int(np.count_nonzero(keep[rows])) for rows in parts)]
    if starts[-1] == keep.size:
        return columns
    out = Columns.empty(starts[-1])
    jobs = zip(parts, map(slice, starts, starts[1:]), strict=True)
    thread_map(lambda job: _select(keep[job[0]], *columns.take(job[0]), *out.take(job[1])), jobs)
    return out


def time_order(t: NDArray[np.int64]) -> NDArray[np.intp]:
    """The stable order of times."""
    if (
        t.dtype.kind == "i"
        and t.size
        and (span := int(t.max()) - int(low := t.min()) + 1) <= 4 * t.size
    ):
        return _counting_order(t, int(low), span)
    return np.argsort(t, kind="stable")


def in_time_order(columns: Columns) -> Columns:
    order = time_order(columns.t)
    return Columns._make(np.take(column, order) for column in columns)


@kernel
def _gather(values: NDArray, picks: NDArray, out: NDArray) -> None:
    for i in range(picks.size):
        out[i] = values[picks[i]]


@kernel
def _select(
    keep: NDArray,
    x: NDArray,
    y: NDArray,
    t: NDArray,
    p: NDArray,
    to_x: NDArray,
    to_y: NDArray,
    to_t: NDArray,
    to_p: NDArray,
) -> None:
    # Listing a block's rows first needs no branch, which random masks would mispredict.
    listed, done = np.empty(BLOCK, np.uint32), 0
    for start in range(0, keep.size, BLOCK):
        block, count = keep[start : start + BLOCK], np.uint64(0)
        for i in range(block.size):
            listed[count] = i
            count += np.uint64(block[i])
        picks = listed[:count]
        _gather(x[start:], picks, to_x[done:])
        _gather(y[start:], picks, to_y[done:])
        _gather(t[start:], picks, to_t[done:])
        _gather(p[start:], picks, to_p[done:])
        done += picks.size


@kernel
def _counting_order(t: NDArray, low: int, span: int) -> NDArray:
    places = np.zeros(span + 1, np.intp)
    for i in range(t.size):
        places[t[i] - low + 1] += 1
    for k in range(span):
        places[k + 1] += places[k]
    order = np.empty(t.size, np.intp)
    for i in range(t.size):
        order[places[t[i] - low]] = i
        places[t[i] - low] += 1
    return order
