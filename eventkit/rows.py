"""Picking and ordering the rows of columns. Long columns are shared out among the threads."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import NDArray

from eventkit.events import Columns
from eventkit.kernel import kernel
from eventkit.threads import thread_count, thread_map

ROWS_WORTH_A_THREAD = 1 << 18
LANES = 64  # rows that `_pack` takes at once

intrinsic: Callable[[Any], Any] = extending.intrinsic


def is_short(size: int) -> bool:
    """Whether so many rows are best left to one thread."""
    return size < 2 * ROWS_WORTH_A_THREAD


def parts_of(size: int) -> list[slice]:
    """`size` rows as one stretch for each thread that they are worth."""
    if is_short(size):
        return [slice(0, size)]
    parts = max(1, min(thread_count(), size // ROWS_WORTH_A_THREAD))
    return [slice(*ends) for ends in pairwise(size * part // parts for part in range(parts + 1))]


def rowwise(function: Callable[..., object], *arguments: object) -> None:
    """Call a kernel that treats each row by itself. The arrays as long as the first are its rows.

    It gets the number of its first row as a last argument.
    """
    first = arguments[0]
    assert isinstance(first, np.ndarray)
    if is_short(first.size):
        function(*arguments, 0)
        return

    def run(rows: slice) -> None:
        has_rows = [isinstance(a, np.ndarray) and a.shape == first.shape for a in arguments]
        cut = [a[rows] if is_cut else a for a, is_cut in zip(arguments, has_rows, strict=True)]  # type: ignore[index]
        function(*cut, rows.start)

    thread_map(run, parts_of(first.size))


def mapped(function: np.ufunc, *operands: Any) -> NDArray:
    """`function(*operands)` of one column and some numbers, in the column's type."""
    column = operands[0] if isinstance(operands[0], np.ndarray) else operands[1]
    if is_short(column.size):
        return function(*operands)
    out = np.empty_like(column)
    rowwise(lambda out, *cut: function(*cut[:-1], out), out, *operands)
    return out


def selected(
    columns: Columns, keep: NDArray[np.bool_], corner: tuple[int, int] = (0, 0)
) -> Columns:
    """The rows where `keep` is set, with x and y counted from `corner`.

    A column that this does not change is shared.
    """
    left, top = corner[0] % 2**16, corner[1] % 2**16
    if is_short(keep.size):
        if (count := int(np.count_nonzero(keep))) < keep.size:
            out = Columns.empty(count)
            _select(keep, *columns, *out, left, top)
            return out
    else:
        parts = parts_of(keep.size)
        starts = [0, *accumulate(int(np.count_nonzero(keep[rows])) for rows in parts)]
        if starts[-1] < keep.size:
            out = Columns.empty(starts[-1])
            jobs = [
                (keep[rows], *columns.take(rows), *out.take(slice(*ends)), left, top)
                for rows, ends in zip(parts, pairwise(starts), strict=True)
            ]
            thread_map(lambda job: _select(*job), jobs)
            return out
    x, y, t, p = columns
    x = mapped(np.subtract, x, left) if left else x
    return Columns(x, mapped(np.subtract, y, top) if top else y, t, p)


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


def _has_packing(context: Any) -> bool:
    return "+avx512vbmi2" in context.codegen().magic_tuple()[2]


@intrinsic
def _can_pack(_: Any) -> Any:
    """Whether the processor does `_pack` itself. LLVM's stand-in is slower than a plain loop."""
    return types.boolean(), lambda context, *_: ir.IntType(1)(int(_has_packing(context)))


@intrinsic
def _pack(_: Any, values: Any, keep: Any, at: Any, out: Any, done: Any) -> Any:
    """Store the kept ones of `LANES` values from `at`, and give `done` plus their number.

    It may write to all `LANES` places from `done`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def vector_at(argument: int, index: Any, kind: Any) -> Any:
            array = context.make_array(signature.args[argument])
            data = array(context, builder, arguments[argument]).data
            return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())

        bits, end = values.dtype.bitwidth, arguments[4]
        count = 512 // bits
        vector, flags, mask = (ir.VectorType(ir.IntType(n), count) for n in (bits, 8, 1))
        for first in range(0, LANES, count) if _has_packing(context) else ():
            name = f"llvm.experimental.vector.compress.v{count}i{bits}"
            kind = ir.FunctionType(vector, [vector, mask, vector])
            compress = cgutils.get_or_insert_function(builder.module, kind, name)
            row = builder.add(arguments[2], end.type(first))
            flagged = builder.load(vector_at(1, row, flags), align=1)
            chosen = builder.icmp_unsigned("!=", flagged, flags(None))
            loaded = builder.load(vector_at(0, row, vector), align=1)
            packed = builder.call(compress, [loaded, chosen, vector(ir.Undefined)])
            builder.store(packed, vector_at(3, end, vector), align=1)
            chosen = builder.zext(builder.bitcast(chosen, ir.IntType(count)), end.type)
            end = builder.add(end, builder.ctpop(chosen))
        return end

    return types.uint64(values, keep, types.uint64, out, types.uint64), generate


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
    left: int,
    top: int,
) -> None:
    """`keep` has as many rows set as the outputs are long, which keeps both loops in bounds."""
    i = done = np.uint64(0)
    size, lanes = np.uint64(to_t.size), np.uint64(LANES)
    while _can_pack() and done + lanes <= size:
        _pack(x, keep, i, to_x, done)
        _pack(y, keep, i, to_y, done)
        _pack(t, keep, i, to_t, done)
        done, i = _pack(p, keep, i, to_p, done), i + lanes
    # Every row is written and the next kept one overwrites it, so no branch is mispredicted.
    while done < size:
        to_x[done], to_y[done], to_t[done], to_p[done] = x[i], y[i], t[i], p[i]
        done, i = done + np.uint64(keep[i] != 0), i + np.uint64(1)
    if left or top:
        for row in range(to_x.size):
            to_x[row] -= left
            to_y[row] -= top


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
