"""What the text parser needs and numba cannot spell: loads of many bytes at once.

They are compiled into `text_parser`'s kernels, whose cache does not notice a change made here.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 64

intrinsic: Callable[[Any], Any] = extending.intrinsic


def _load(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    text, at = context.make_array(signature.args[0])(context, builder, arguments[0]), arguments[1]
    if context.enable_boundscheck:
        for end in (at, builder.add(at, at.type(width - 1))):
            cgutils.do_boundscheck(context, builder, end, text.nitems)
    vector = ir.VectorType(ir.IntType(8), width)
    address = builder.bitcast(builder.gep(text.data, [at]), vector.as_pointer())
    return builder.load(address, align=1)


@intrinsic
def eight_bytes(_: Any, text: Any, at: Any) -> Any:
    """`text[at : at + 8]` as one number, with the first byte lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(_load(context, builder, signature, arguments, 8), ir.IntType(64))

    return types.uint64(text, types.int64), generate


@intrinsic
def between(_: Any, text: Any, at: Any, low: Any, high: Any) -> Any:
    """A bit for each of 64 bytes from `at`, set where it lies from `low` to `high`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _load(context, builder, signature, arguments, LANES)
        zeros = ir.VectorType(ir.IntType(32), LANES)(None)
        firsts = (builder.insert_element(values, end, ir.IntType(32)(0)) for end in arguments[2:])
        lows, highs = (builder.shuffle_vector(first, first, zeros) for first in firsts)
        inside = builder.icmp_unsigned("<=", builder.sub(values, lows), builder.sub(highs, lows))
        return builder.bitcast(inside, ir.IntType(LANES))

    return types.uint64(text, types.int64, types.uint8, types.uint8), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Its place, or 64 if no bit is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


@intrinsic
def borrowed(_: Any, array: Any) -> Any:
    """The same array without its reference count, which every call would update atomically."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), generate
