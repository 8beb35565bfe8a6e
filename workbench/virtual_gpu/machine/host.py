"""What the machine needs of the host's processor, as functions for numba."""

import contextlib
import ctypes
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from llvmlite import ir
from numba import extending, types

from workbench.native.code import Code, code_of
from workbench.native.float_rules import default_float_rules
from workbench.native.numba_internals import call_inner, compiler_lock, machine
from workbench.virtual_gpu.machine.structs import intrinsic
from workbench.virtual_gpu.specs import WARP

F = TypeVar("F", bound=Callable[..., Any])

_WORD, _MASK = ir.IntType(64), ir.IntType(WARP)
_FLAGS = ir.VectorType(ir.IntType(1), WARP)
_SOURCES = "native", "virtual_gpu/machine", "virtual_gpu/checks"
PATIENCE = 2  # seconds
_MESSAGE = (
    "The virtual GPU is compiling instructions that it has not met. They are kept for next time."
)
_loaded: dict[str, Code] = {}


def inline(function: F) -> F:
    """Let numba code call this function. It is compiled when first needed, and inlined."""
    options = {"error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
    extending.register_jitable(_nrt=False, **options)(function)
    return function


def compiled(name: str, function: Callable[..., None], parameters: Sequence[Any]) -> Code:
    """The function's machine code. `name` must tell it from every other."""
    with compiler_lock:  # a second copy would replace the first, and free code that is in use
        if name not in _loaded:
            _announce()
            _loaded[name] = code_of(
                function, [each.numba_type for each in parameters], name, _SOURCES
            )
    return _loaded[name]


@contextlib.contextmanager
def announcing() -> Iterator[None]:
    """Once the compiling inside has taken a while, say why, but only once in a process."""
    _Wait.began = time.monotonic()
    try:
        yield
    finally:
        _Wait.began = math.inf


class _Wait:
    began, is_announced = math.inf, False


def _announce() -> None:
    if time.monotonic() - _Wait.began > PATIENCE and not _Wait.is_announced:
        _Wait.is_announced = True
        if not os.environ.get("WORKBENCH_QUIET"):
            print(_MESSAGE, file=sys.stderr, flush=True)


def lanes_in(mask: int) -> list[int]:
    return [lane for lane in range(WARP) if mask >> lane & 1]


def as_callable(code: Code) -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(code.address)


def _llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in args])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), args)


@intrinsic
def call(context: Any, address: Any, warp: Any, instruction: Any) -> Any:
    """call(address, warp, instruction): run a handler."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        call_inner(builder, args[0], args[1:])
        return context.get_dummy_value()

    return types.none(types.int64, warp, instruction), lower


@intrinsic
def call_as_ieee(context: Any, address: Any, argument: Any) -> Any:
    """Call a function with subnormals switched on, whatever another library has left set."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        restore = default_float_rules(builder, machine()[0])
        call_inner(builder, args[0], args[1:])
        restore()
        return context.get_dummy_value()

    return types.none(types.int64, argument), lower


ROUNDINGS = {"rz": 0, "rn": 1, "rp": 2, "rm": 3}  # PTX's names, and C's FLT_ROUNDS for them


@intrinsic
def set_rounding(context: Any, mode: Any) -> Any:
    """Choose how the host's floating-point instructions round."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _llvm(builder, "llvm.set.rounding", ir.VoidType(), builder.trunc(args[0], ir.IntType(32)))
        return context.get_dummy_value()

    return types.none(types.int64), lower


def _on_bits(name: str, *more: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _llvm(builder, f"llvm.{name}.i64", _WORD, args[0], *more)

    return intrinsic(lambda context, x: (types.int64(types.int64), lower))


count_bits = _on_bits("ctpop")
leading_zeros = _on_bits("ctlz", ir.IntType(1)(0))
lowest_bit = _on_bits("cttz", ir.IntType(1)(0))
reverse_bits = _on_bits("bitreverse")


@intrinsic
def fma(context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _llvm(builder, f"llvm.fma.f{a.bitwidth}", args[0].type, *args)

    return a(a, a, a), lower


def _reinterpret(given: Any, between: Any, result: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(given, types.Float):
            bits = builder.bitcast(args[0], context.get_value_type(between))
            return context.cast(builder, bits, between, result)
        bits = context.cast(builder, args[0], given, between)
        return builder.bitcast(bits, context.get_value_type(result))

    return intrinsic(lambda context, x: (result(given), lower))


as_float32 = _reinterpret(types.int64, types.uint32, types.float32)
as_float64 = _reinterpret(types.int64, types.int64, types.float64)
float32_bits = _reinterpret(types.float32, types.uint32, types.int64)
float64_bits = _reinterpret(types.float64, types.int64, types.int64)


@intrinsic
def opaque_one(context: Any) -> Any:
    """1, though LLVM cannot tell."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.asm(ir.FunctionType(_WORD, [_WORD]), "", "=r,0", [_WORD(1)], False)

    return types.int64(), lower


@inline
def vectorised(count: int) -> range:
    """range(count). LLVM would unroll a short loop of known length, and not vectorise it."""
    return range((opaque_one() & 0xFF | 1) * count)


def _whole_row(context: Any, builder: Any, elements: Any, row: Any) -> Any:
    return builder.bitcast(
        row, ir.VectorType(context.get_value_type(elements.stored), WARP).as_pointer()
    )


@intrinsic
def nonzero_lanes(context: Any, row: Any) -> Any:
    """A mask of the lanes that are not 0, in a row of 32 integers."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_whole_row(context, builder, row, args[0]), align=1)
        flags = builder.icmp_unsigned("!=", values, values.type(None))
        return builder.zext(builder.bitcast(flags, _MASK), _WORD)

    return types.int64(row), lower


@intrinsic
def copy_lanes(context: Any, target: Any, source: Any, mask: Any) -> Any:
    """copy_lanes(target, source, mask): copy those lanes of one row to another."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        into, out_of = (_whole_row(context, builder, target, each) for each in args[:2])
        values, mask = builder.load(out_of, align=1), builder.trunc(args[2], _MASK)
        with builder.if_else(builder.icmp_signed("==", mask, _MASK(-1))) as (every, some):
            with every:
                builder.store(values, into, align=1)
            with some:
                flags, old = builder.bitcast(mask, _FLAGS), builder.load(into, align=1)
                builder.store(builder.select(flags, values, old), into, align=1)
        return context.get_dummy_value()

    return types.none(target, target, types.int64), lower
