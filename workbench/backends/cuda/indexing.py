"""Loops and indices with no division, for which a GPU has no instruction."""

from typing import Any

from llvmlite import ir
from numba import types

from workbench.backends.llvm.instructions import I32, I64
from workbench.backends.llvm.vector_types import Call
from workbench.native.numba_internals import cgutils

STRIDES_STATE = ir.LiteralStructType([I64, I64, I64])  # the next number, the stop and the step


class StridesType(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("strides", types.int64)


def in_strides(call: Call) -> Any:
    state = cgutils.alloca_once(call.builder, STRIDES_STATE)
    for k in range(3):
        call.builder.store(call.scalar(k), call.builder.gep(state, [I32(0), I32(k)]))
    return state


def next_stride(call: Call) -> Any:
    """The number for this turn of the loop, and whether there is such a turn."""
    builder = call.builder
    places = [builder.gep(call.values[0], [I32(0), I32(k)]) for k in range(3)]
    number, stop, step = map(builder.load, places)
    builder.store(builder.add(number, step, flags=["nsw"]), places[0])
    pair = call.context.make_helper(builder, call.result)
    pair.first, pair.second = number, builder.icmp_signed("<", number, stop)
    return pair._getvalue()


def divide(call: Call) -> Any:
    builder, (index, size, inverse) = call.builder, map(call.scalar, range(3))
    high_half = call.do.declare("llvm.nvvm.mulhi.ull", I64, [I64, I64])
    guess = builder.call(high_half, [index, builder.shl(inverse, I64(1))])
    rest = builder.sub(index, builder.mul(guess, size))
    is_short = builder.icmp_unsigned(">=", rest, size)
    quotient = builder.add(guess, builder.zext(is_short, I64))
    remainder = builder.sub(rest, builder.select(is_short, size, I64(0)))
    return call.context.make_tuple(builder, call.result, [quotient, remainder])
