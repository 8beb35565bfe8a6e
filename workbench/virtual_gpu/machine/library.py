"""libdevice, for PTX that calls it and does not contain it.

NVIDIA's compilers link their own libdevice in, and then this is not used. LLVM alone cannot. These
functions compute in float64 with the host's library, and round once, so their last bits can differ
from NVIDIA's.
"""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.virtual_gpu.machine.formats import decoder, encoder
from workbench.virtual_gpu.machine.handlers import Operation, lanewise
from workbench.virtual_gpu.machine.host import inline, lowest_bit
from workbench.virtual_gpu.machine.integers import extended
from workbench.virtual_gpu.machine.spelling import Spelling

# Functions that are one instruction. {} is f32 for a name that ends in f, and otherwise f64.
_INSTRUCTIONS = {
    "fabs": "abs.{}", "sqrt": "sqrt.rn.{}", "fma": "fma.rn.{}", "fmin": "min.{}", "fmax": "max.{}",
    "floor": "cvt.rmi.{0}.{0}", "ceil": "cvt.rpi.{0}.{0}", "trunc": "cvt.rzi.{0}.{0}",
    "rint": "cvt.rni.{0}.{0}", "nearbyint": "cvt.rni.{0}.{0}", "llrint": "cvt.rni.s64.{}",
    "rsqrt": "rsqrt.approx.{}", "saturate": "cvt.sat.{0}.{0}", "fast_fdivide": "div.approx.{}",
    "fast_sin": "sin.approx.{}", "fast_cos": "cos.approx.{}", "fast_log2": "lg2.approx.{}",
    "fast_tanh": "tanh.approx.{}",
    "abs": "abs.s32", "llabs": "abs.s64", "min": "min.s32", "max": "max.s32", "umin": "min.u32",
    "umax": "max.u32", "llmin": "min.s64", "llmax": "max.s64", "ullmin": "min.u64",
    "ullmax": "max.u64", "clz": "clz.b32", "clzll": "clz.b64", "popc": "popc.b32",
    "popcll": "popc.b64", "brev": "brev.b32", "brevll": "brev.b64", "mulhi": "mul.hi.s32",
    "umulhi": "mul.hi.u32", "mul64hi": "mul.hi.s64", "umul64hi": "mul.hi.u64",
    "mul24": "mul24.lo.s32", "umul24": "mul24.lo.u32", "sad": "sad.s32", "usad": "sad.u32",
    "byte_perm": "prmt.b32", "float_as_int": "mov.b32", "int_as_float": "mov.b32",
    "double_as_longlong": "mov.b64", "longlong_as_double": "mov.b64", "half2float": "cvt.f32.f16",
}  # fmt: skip
_C_TYPES = {"float": "f32", "double": "f64", "half": "f16", "int": "s32", "uint": "u32"}
_C_TYPES |= {"ll": "s64", "ull": "u64"}
_ROUNDINGS = {"rn": "rn", "rz": "rz", "ru": "rp", "rd": "rm"}

_SAME_NAME = """acos acosh asin asinh atan atanh cos cosh erf erfc exp expm1 lgamma log log10 log1p
    log2 sin sinh tan tanh"""


def _of_one(function: Callable[[float], float]) -> Callable[..., Any]:
    return lambda a: function(a)


def _remainder(a: float, b: float) -> float:
    """What is left after the nearest multiple of b, or the even one in a tie."""
    rest, size = np.fmod(abs(a), 2 * abs(b)), abs(b)
    multiple = 0 if 2 * rest <= size else 1 if 2 * (rest - size) < size else 2
    return float(math.copysign(1, a) * (rest - size * multiple if multiple else rest))


@inline
def _round_away(a: float) -> float:
    whole = np.trunc(a)
    return float(whole + math.copysign(1, a) if abs(a - whole) >= 0.5 else whole)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _of_one(getattr(math, name)) for name in _SAME_NAME.split()},
    "atan2": lambda a, b: math.atan2(a, b),
    "cbrt": lambda a: np.cbrt(a),
    "copysign": lambda a, b: math.copysign(a, b),
    "exp10": lambda a: 10.0**a,
    "exp2": lambda a: np.exp2(a),
    "fdim": lambda a, b: 0.0 if a <= b else a - b,
    "fmod": lambda a, b: np.fmod(a, b),
    "frexp": lambda a: math.frexp(a)[0],
    "hypot": lambda a, b: math.hypot(a, b),
    "modf": lambda a: math.copysign(0.0 if math.isinf(a) else a - np.trunc(a), a),
    "normcdf": lambda a: math.erfc(-a / math.sqrt(2)) / 2,
    "pow": lambda a, b: a**b,
    "rcbrt": lambda a: 1 / np.cbrt(a),
    "remainder": _remainder,
    "round": lambda a: _round_away(a),
    "tgamma": lambda a: math.gamma(a),
}
_WITH_INTEGER: dict[str, Callable[..., Any]] = {
    "ldexp": lambda a, n: math.ldexp(a, n),
    "scalbn": lambda a, n: math.ldexp(a, n),
    "powi": lambda a, n: a ** float(n),
}
_TO_INTEGER: dict[str, Callable[..., Any]] = {
    "exponent": lambda a: math.frexp(a)[1],
    "finite": lambda a: math.isfinite(a),
    "isfinite": lambda a: math.isfinite(a),
    "isinf": lambda a: math.isinf(a),
    "isnan": lambda a: math.isnan(a),
    "llround": lambda a: _round_away(a),
    "signbit": lambda a: math.copysign(1, a) < 0,
}
_ALL = {*_INSTRUCTIONS, *_FUNCTIONS, *_WITH_INTEGER, *_TO_INTEGER, "nextafter"}
# Functions that store further results through pointers, and what gives each of those
_THROUGH_POINTERS = {"frexp": ["exponent"], "modf": ["trunc"], "sincos": ["sin", "cos"]}


def spelling_of(symbol: str) -> str | None:
    """The instruction that does what this function does, or None if there is none."""
    name = symbol.removeprefix("__nv_")
    if found := re.fullmatch(r"([fd])(add|sub|mul|div|rcp|sqrt)_(r.)|fma(f?)_(r.)", name):
        kind = "f32" if "f" in (found[1], found[4]) else "f64"
        return f"{found[2] or 'fma'}.{_ROUNDINGS[found[3] or found[5]]}.{kind}"
    if (found := re.fullmatch(r"([a-z]+)2([a-z]+)_(r.)", name)) and found[2] in _C_TYPES:
        to = _C_TYPES[found[2]]
        return f"cvt.{_ROUNDINGS[found[3]]}{'i' * (to[0] != 'f')}.{to}.{_C_TYPES.get(found[1])}"
    if name in ("ffs", "ffsll"):
        return "libdevice.ffs.b64"
    for stem in (name, name.removeprefix("fast_")):
        for base, kind in (stem, "f64"), (stem.removesuffix("f"), "f32"), (stem[:-1], "f64"):
            if base in _ALL:
                return _INSTRUCTIONS.get(base, f"libdevice.{base}.{{}}").format(kind)
    return None


def further_results(symbol: str) -> list[str]:
    """The functions whose results this one stores through its pointers."""
    for name, others in _THROUGH_POINTERS.items():
        if found := re.fullmatch(rf"__nv_(?:fast_)?{name}(f?)", symbol):
            return [f"__nv_{other}{found[1]}" for other in others]
    return []


def operation(spelling: Spelling) -> Operation:
    name, kind = spelling.modifiers.pop(), spelling.types[0].name
    if name == "ffs":
        return lanewise(lambda a: lowest_bit(a) + 1 if a else 0, spelling)
    decode, encode = decoder(kind), encoder(kind)
    if name == "nextafter":
        return lanewise(lambda a, b: encode(np.nextafter(decode(a), decode(b))), spelling)
    function = inline((_FUNCTIONS | _WITH_INTEGER | _TO_INTEGER)[name])
    real: Callable[[int], Any] = inline(lambda a: np.float64(decode(a)))
    if name in _TO_INTEGER:
        return lanewise(lambda a: int(function(real(a))), spelling)
    if name in _WITH_INTEGER:
        return lanewise(lambda a, n: encode(function(real(a), extended(n, 32, True))), spelling)
    if len(spelling.widths) == 2:
        return lanewise(lambda a: encode(function(real(a))), spelling)
    return lanewise(lambda a, b: encode(function(real(a), real(b))), spelling)
