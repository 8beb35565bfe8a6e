"""Floating-point arithmetic and comparisons, from sections 9.7.3 and 9.7.4 of the PTX manual."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.virtual_gpu.checks.undefined import HALVES, MIX
from workbench.virtual_gpu.machine import approximations
from workbench.virtual_gpu.machine.formats import FORMATS, decoder, encoder
from workbench.virtual_gpu.machine.handlers import Meaning, Operation, lanewise
from workbench.virtual_gpu.machine.host import ROUNDINGS, as_float64, float64_bits, fma, inline
from workbench.virtual_gpu.machine.integers import outcomes
from workbench.virtual_gpu.machine.spelling import Spelling, Type

_RELATIONS = "eq ne lt le gt ge equ neu ltu leu gtu geu num nan".split()


def _fma_to_odd(a: float, b: float, c: float) -> float:
    """For 16-bit floats, whose product is exact. An inexact sum gets an odd last bit, so that
    rounding it again gives what one rounding would (Boldo and Melquiond, IEEE Transactions on
    Computers 57(4), 2008)."""
    total = a * b + c
    share_of_c = total - a * b
    error = (a * b - (total - share_of_c)) + (c - share_of_c)
    if not abs(error) > 0:
        return total
    odd: float = as_float64(float64_bits(total) - ((error > 0) != (total > 0)) | 1)
    return odd


@inline
def _is_below(a: float, b: float) -> bool:
    """Here -0 is below +0."""
    return a < b or (a == b and float64_bits(a) < float64_bits(b))


def _extreme(spelling: Spelling) -> Callable[..., Any]:
    """A NaN loses to a number, unless .NaN is asked for."""
    is_max, keeps_nan = spelling.opcode == "max", spelling.has("NaN")

    def extreme(a: float, b: float) -> float:
        if math.isnan(a) or math.isnan(b):
            return a if math.isnan(a) == keeps_nan else b
        return b if _is_below(a, b) == is_max else a

    if not (spelling.has("xorsign") and spelling.has("abs")):
        return extreme
    inline(extreme)
    return lambda a, b: math.copysign(extreme(abs(a), abs(b)), math.copysign(1, a) * b)


def _function(spelling: Spelling, kind: Type) -> Callable[..., Any]:
    """What the instruction computes, before its result is rounded."""
    if precision := spelling.take("approx", "full"):
        return approximations.function(spelling, kind, precision)
    if spelling.opcode in ("min", "max"):
        return _extreme(spelling)
    one = np.float32(1)
    multiply_add = _fma_to_odd if kind.bits == 16 else lambda a, b, c: fma(a, b, c)
    functions: dict[str, Callable[..., Any]] = {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul": lambda a, b: a * b,
        "div": lambda a, b: a / b,
        "fma": multiply_add,
        "mad": multiply_add,
        "rcp": lambda a: one / a,
        "sqrt": lambda a: np.sqrt(a),
        "neg": lambda a: -a,
        "abs": lambda a: abs(a),
    }
    if spelling.opcode not in functions:
        raise spelling.unknown()
    return functions[spelling.opcode]


def on_bits(
    function: Callable[..., Any], sources: int, decode: Callable[..., Any], encode: Meaning
) -> Meaning:
    inline(function)

    def meaning(a: int, b: int = 0, c: int = 0) -> int:
        return encode(function(*(decode(a), decode(b), decode(c))[:sources]))

    return meaning


def in_pairs(meaning: Meaning) -> Meaning:
    """For f16x2 and bf16x2."""
    inline(meaning)

    def on_both(a: int, b: int = 0, c: int = 0) -> int:
        return meaning(a, b, c) & 0xFFFF | meaning(a >> 16, b >> 16, c >> 16) << 16

    return on_both


def _compare(spelling: Spelling, kind: Type) -> Meaning:
    relation, decode = spelling.take(*_RELATIONS) or "", decoder(kind.name, spelling.has("ftz"))
    if_nan = relation.endswith("u") or relation == "nan"
    if_less, if_equal, if_greater = outcomes(relation.removesuffix("u"))

    def meaning(a: int, b: int) -> int:
        x, y = decode(a), decode(b)
        holds = if_less & (x < y) | if_equal & (x == y) | if_greater & (x > y)
        return -int(holds | if_nan & (math.isnan(x) | math.isnan(y)))

    return meaning


def _test(spelling: Spelling, kind: Type) -> Meaning:
    decode, least = decoder(kind.name), FORMATS[kind.name].smallest_normal
    tests: dict[str, Callable[[float], bool]] = {
        "finite": lambda x: math.isfinite(x),
        "infinite": lambda x: math.isinf(x),
        "number": lambda x: not math.isnan(x),
        "notanumber": lambda x: math.isnan(x),
        "normal": lambda x: x == 0 or least <= abs(x) < math.inf,  # the manual counts zero
        "subnormal": lambda x: 0 < abs(x) < least,
    }
    test = inline(tests[spelling.take(*tests) or "number"])
    return lambda a: -int(test(decode(a)))


def _copy_sign(spelling: Spelling, kind: Type) -> Meaning:
    sign = -1 << kind.bits - 1
    return lambda a, b: a & sign | b & ~sign


_ON_BITS = {"setp": _compare, "testp": _test, "copysign": _copy_sign}


def operation(spelling: Spelling) -> Operation:
    kind = spelling.types[0]
    if spelling.opcode in _ON_BITS:
        return lanewise(_ON_BITS[spelling.opcode](spelling, kind), spelling)
    flushes, rounding = spelling.has("ftz"), spelling.take(*ROUNDINGS) or "rn"
    encode = encoder(kind.name, flushes, spelling.take("sat", "relu"))
    sources = len(spelling.widths) - 1
    meaning = on_bits(_function(spelling, kind), sources, decoder(kind.name, flushes), encode)
    if kind.is_pair:
        return lanewise(in_pairs(meaning), spelling, HALVES)
    return lanewise(meaning, spelling, MIX, rounding)
